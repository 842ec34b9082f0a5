"""`waldtest`: tests between nested models that use only the larger one's estimates."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from regformula.boundary import public
from regformula.errors import ArgumentError, ModelError
from regformula.models.clusters import Clustered
from regformula.models.common_rows import check_comparable
from regformula.models.covariance import VcovLike, with_vcov
from regformula.models.in_a_row import models_in_a_row
from regformula.models.model import Model
from regformula.models.neighbours import Neighbours, after_first
from regformula.models.nesting import further_terms
from regformula.models.wald import (
    TOO_MANY_CONSTRAINTS,
    parameters_of,
    wald_columns,
    wald_form,
    wald_test,
)
from regformula.protocols.kind import Columns, Fit
from regformula.protocols.nested_tests import Result
from regformula.tables.cells import Format
from regformula.tables.table import Table


@public
def waldtest(
    *fits: Model | str | list[str],
    vcov: VcovLike | None = None,
    test: Literal["F", "Chisq"] | None = None,
) -> Table:
    """Test each model against the one before by Wald's test, with any covariance, as lmtest does.

    Parameters
    ----------
    *fits : Model, str or list of str
        As for `lrtest`. Of each pair, one must be the other with more terms.
    vcov : optional
        As for `coeftest`. It is that of the larger model of each pair.
    test : {"F", "Chisq"}, optional
        By default F for an `lm`, a `glm`, a `glm_nb` and `clustered` errors, and otherwise Chisq.

    Examples
    --------
    >>> waldtest(lm("mpg ~ wt + drat", mtcars), "drat", vcov="HC3")
    Wald test
    <BLANKLINE>
    Model 1: mpg ~ wt + drat
    Model 2: mpg ~ wt
      Res.Df Df      F Pr(>F)
    1     29
    2     30 -1 1.0155 0.3219
    Note: Covariance: HC3.
    """
    models = models_in_a_row(fits, "waldtest")
    inner = [model._fit for model in models]
    kind = check_comparable(inner)
    if len(models) > 2 and not (isinstance(vcov, str | Clustered | None) or callable(vcov)):
        raise ArgumentError(
            "One matrix cannot serve several pairs of models. Give `vcov` as a name, such as "
            "'HC3', as clustered(...) or as a function of the fit."
        )
    statistics, counts, dfs = [], [], []
    for number, pair in enumerate(pairwise(models), 1):
        small, large = sorted(pair, key=lambda model: (model.rank, len(model.terms)))
        tested = _tested(small._fit, large._fit, number)
        fit = with_vcov(large, vcov)._fit
        statistic, count = wald_test(fit, tested)
        covariance = fit.estimates.covariance
        if np.isnan(statistic) and fit.estimates.robust:
            raise ModelError(TOO_MANY_CONSTRAINTS)
        statistics.append(statistic if count else np.nan)
        counts.append(count)
        dfs.append(covariance.df if covariance.sets_df else fit.estimates.df_residual)
    form = wald_form(test, fit, kind.tests.wald)
    residual_dfs = np.array([each.estimates.df_residual for each in inner])
    columns: Columns = {
        "Res.Df": (Format.COUNT, residual_dfs),
        "Df": (Format.COUNT, after_first(-np.diff(residual_dfs))),
        **wald_columns(Result(form, *map(after_first, (statistics, counts, dfs)))),
    }
    heading = ["Wald test", "", *Neighbours.of(inner).model_lines()]
    notes = [*covariance.notes, *_search_notes(models)]
    return Table(range(1, len(models) + 1), columns, heading, notes)


def _search_notes(models: Sequence[Model]) -> list[str]:
    return [note for model in models for note in model._search_notes][:1]


def _tested(smaller: Fit, larger: Fit, number: int) -> list[int]:
    """List the parameters that only the larger model has."""
    if (terms := further_terms(smaller.design, larger.design)) is None:
        raise ModelError(
            f"Neither of models {number} and {number + 1} is the other with more terms, coded "
            "alike and with the same offset. Use linearHypothesis() on the larger, or anova()."
        )
    has_own_constant = larger.recipe.formula.intercept and not smaller.recipe.formula.intercept
    return parameters_of(larger, terms, constant=has_own_constant)
