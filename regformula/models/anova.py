"""`anova` and `lrtest`: tests within one model, and between several."""

from typing import Literal, cast

import numpy as np

from regformula.boundary import public
from regformula.errors import ModelError, one_of
from regformula.models.common_rows import check_comparable
from regformula.models.in_a_row import models_in_a_row
from regformula.models.model import Model, fits_of
from regformula.models.neighbours import Neighbours, after_first
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, TESTS, AnovaTest
from regformula.protocols.score_test import checked_test
from regformula.protocols.scores import Scores
from regformula.tables.cells import Format
from regformula.tables.table import Table


@public
def anova(*fits: Model, test: AnovaTest | Literal[False] | None = None) -> Table:
    """Test the terms of one model in order, or several models against each other.

    Parameters
    ----------
    *fits : Model
        Several models may come in either order, and must share their rows, response and weights.
        Neighbours that are not nested get no test.
    test : {"F", "Chisq", "LRT", "Rao", "Cp"} or False, optional
        By default F if the model estimates a dispersion, and otherwise Chisq. Rao is the score
        test of a glm.

    Examples
    --------
    >>> anova(lm("mpg ~ wt", mtcars), lm("mpg ~ wt + drat", mtcars))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: mpg ~ wt
    Model 2: mpg ~ wt + drat
      Res.Df    RSS Df Sum of Sq      F Pr(>F)
    1     30 278.32
    2     29 269.24  1    9.0806 0.9781 0.3309
    """
    inner = fits_of(fits, "anova")
    kind, names = inner[0].kind, (*TESTS, "Cp")
    if test is False or (test is None and not kind.anova_tests_by_default):
        name = None
    else:
        name = cast(AnovaTest, one_of("test", test or kind.tests.nested.name, names))
    if name in TESTS:
        checked_test(name, kind)
    check_comparable(inner)
    return kind.anova(inner, name)


@public
def lrtest(*fits: Model | str | list[str]) -> Table:
    """Test each model against the one before by the likelihood ratio, as lmtest does.

    Parameters
    ----------
    *fits : Model, str or list of str
        As for `anova`. Text stands for the model before, less the terms named, or changed
        by a formula such as `". ~ . - x"`. One model alone is tested against the model with no
        terms. A Poisson glm can also be tested against a `glm_nb`.

    Examples
    --------
    >>> lrtest(lm("mpg ~ wt", mtcars), lm("mpg ~ wt + drat", mtcars))
    Likelihood ratio test
    <BLANKLINE>
    Model 1: mpg ~ wt
    Model 2: mpg ~ wt + drat
      #Df  LogLik Df  Chisq Pr(>Chisq)
    1   3 -80.015
    2   4 -79.484  1 1.0615     0.3029
    """
    inner = [model._fit for model in models_in_a_row(fits, "lrtest")]
    first = inner[0]
    check_comparable(inner, across_kinds=True)
    if not first.kind.has_likelihood:
        raise ModelError(f"There is no likelihood for {first.kind.description}. Use anova().")
    first.kind.check_likelihood(first.design, "deviance")
    log_likelihoods = np.array([fit.estimates.log_likelihood for fit in inner])
    counts = np.array([fit.estimates.n_parameters for fit in inner])
    scores = Scores.stacked(fit.scores for fit in inner)
    scores = scores._replace(rank=counts, neg2_log_lik=-2 * log_likelihoods)
    pairs = Neighbours.of(inner)
    before, after = scores.neighbours()
    result = LIKELIHOOD_RATIO.between(before, after, first.estimates.nobs)
    # Between exact fits, the likelihoods differ only by rounding.
    result = pairs.tested(
        result._replace(
            gain=np.where(np.equal(before.root_deviance, after.root_deviance), 0, result.gain)
        )
    )
    columns = {
        "#Df": (Format.COUNT, counts),
        "LogLik": (Format.NUMBER, log_likelihoods),
        "Df": (Format.COUNT, after_first(np.diff(counts))),
        "Chisq": (Format.STATISTIC, result.statistic),
        "Pr(>Chisq)": (Format.P_VALUE, result.p),
    }
    heading = ["Likelihood ratio test", "", *pairs.model_lines()]
    notes = pairs.notes()
    if caveat := first.kind.ratio_caveat(first.design.rows):
        notes.append(caveat)
    if any(a.kind.extends(b.kind) for a in inner for b in inner):
        notes.append("The Poisson is at the edge of theta's range. For theta alone, halve p.")
    return Table(range(1, len(inner) + 1), columns, heading, notes)
