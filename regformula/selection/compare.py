"""`compare`: the measures of a selection report, for models chosen by hand."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.design.design import Design
from regformula.errors import ArgumentError, counted, listing, probability
from regformula.models.coefficient_table import CoefficientTable, Each, coefficient_table
from regformula.models.common_rows import check_comparable, on_common_rows, refit
from regformula.models.covariance import VcovLike
from regformula.models.influence import PRESS
from regformula.models.model import M, Model, fits_of
from regformula.models.neighbours import not_nested
from regformula.models.nesting import nested_neighbours
from regformula.models.table_rows import Omission
from regformula.models.table_statistics import StatisticName
from regformula.protocols.kind import Fit
from regformula.protocols.loss import Measures, held_out_column
from regformula.protocols.scores import Scores
from regformula.selection.criteria import Aic, Criterion, CrossValidation, Press
from regformula.selection.measure_tables import measure_heading, measure_tables, preference_lines
from regformula.selection.measures import (
    fit_measures,
    held_out_measures,
    in_order,
    joined,
    neighbour_tests,
    preferred,
)
from regformula.selection.ranking import Ranking, rank_models
from regformula.selection.search import origin_of
from regformula.selection.shared_folds import SharedFolds
from regformula.tables.cells import Format
from regformula.tables.numbers import format_p_values
from regformula.tables.table import Part, Report, Sections, Table, note_lines, wrapped
from regformula.validation.scheme import Scheme
from regformula.validation.schemes import SchemeLike, check_scheme


class _Validation(NamedTuple):
    """What a comparison keeps of its folds, beyond the errors."""

    heading: list[str]
    # Each model's error less the least, and the standard error of that.
    columns: Measures
    unit: str
    notes: list[str]


class TableOptions(TypedDict, total=False):
    """The keywords of `coefficient_table` that a comparison passes on."""

    vcov: Each[VcovLike | None]
    exponentiate: Each[bool]
    conf_int: bool
    conf_level: float
    omit: Omission | Iterable[Omission]
    labels: Mapping[str, str] | None
    statistics: StatisticName | Iterable[StatisticName] | None
    stars: bool | Iterable[float]


class Comparison(Report, Generic[M]):  # noqa: UP046
    """Models side by side.

    Attributes
    ----------
    models : list of Model
        Refitted on their common rows where that was needed.
    best : Model
        The one with the least AIC, or None for a quasi family.
    best_by_validation : Model or None
    """

    def __init__(
        self, given: Sequence[M], names: list[str] | None, scheme: Scheme | None, alpha: float
    ) -> None:
        self.models: Sequence[M] = on_common_rows(given)
        self._kind, self._alpha, self._names = check_comparable(self._fits), alpha, names
        # What tables and sentences call each model.
        self._labels = names or [str(i + 1) for i in range(len(given))]
        self._mentions = list(map(repr, names)) if names else self._labels
        origins = [origin_of(model) for model in given]
        self._selected = [i for i, origin in enumerate(origins) if origin]
        designs, self._refit_notes = [fit.design for fit in self._fits], []
        if lost := max(model._fit.design.rows.n for model in given) - designs[0].rows.n:
            self._refit_notes.append(
                f"Refitted on the common rows, dropping {counted(lost, 'row')}."
            )
        elif any(model.nobs > self.models[0].nobs for model in given):
            self._refit_notes.append("Refitted on the common observations.")
        loss = self._kind.loss
        folds = None if scheme is None else SharedFolds(self._fits, origins, scheme, loss)
        if folds is not None and folds.scheme.percent is not None:
            self._refit_notes.append("Refitted on the training rows of the holdout.")
            # For scoring, the training rows keep the levels that only the held-out rows have.
            designs = [replace(d, rows=each.training()) for d, each in zip(designs, folds.splits)]
            pairs = zip(self.models, designs)
            self.models = [refit(model, d.restricted(d.rows)) for model, d in pairs]
        self._nested = nested_neighbours(self._fits)
        errors = [loss.unknown()] * len(given) if folds is None else folds.errors()
        self._measures = self._measure(designs, errors)
        self._choices = preferred(self._measures, loss, self.models[0].nobs)
        self.best: M | None = self._preferred_by(Aic)
        self.best_by_validation: M | None = self._preferred_by(CrossValidation)
        self._validation = None if folds is None else self._validated(folds)

    @property
    def _fits(self) -> list[Fit]:
        return [model._fit for model in self.models]

    def _preferred_by(self, criterion: type[Criterion]) -> M | None:
        return self.models[self._choices[criterion]] if criterion in self._choices else None

    def _validated(self, folds: SharedFolds) -> _Validation:
        errors = self._measures[held_out_column(self._kind.loss.decisive)]
        differences = standard_errors = np.full(len(errors), np.nan)
        if (best := self._choices.get(CrossValidation)) is not None:
            differences = errors - errors[best]
            standard_errors = folds.influence().of_differences_from(best)
        splits = folds.splits[0]
        return _Validation(
            heading=[f"Validation: {folds.scheme}", splits.count_line()],
            columns={"difference": differences, "difference_se": standard_errors},
            unit=splits.unit_name,
            notes=folds.notes(self._mentions),
        )

    def _measure(self, designs: Sequence[Design], errors: Sequence[Measures]) -> Measures:
        kind, rows, scores = self._kind, [], []
        largest = max((fit.estimates for fit in self._fits), key=lambda estimates: estimates.rank)
        for model, design, own_errors in zip(self.models, designs, errors):
            scorer = kind.scorer(design, design.blocks, fit=model._fit)
            scores.append(scorer.many([design.blocks]))
            rows.append(fit_measures(scorer, scores[-1], largest.dispersion.sigma))
            if Press.applies_to(kind):
                rows[-1][Press.name] = np.array([PRESS(model)])
            rows[-1] |= held_out_measures(own_errors, kind.loss)
        tests = neighbour_tests(
            Scores.joined(scores), self._nested, kind, largest.nobs, designs[0].rows
        )
        return in_order(joined(rows) | tests)

    def to_frame(self) -> pd.DataFrame:
        """Give one row of measures for each model, under its name if it has one.

        With validation, `difference` is the model's `rmse`, or else its `cv_deviance`, less that of
        `best_by_validation`. `difference_se` is its standard error, paired by row or by group.
        """
        differences = {} if self._validation is None else self._validation.columns
        formulas = [model.formula for model in self.models]
        return pd.DataFrame({"formula": formulas, **self._measures, **differences}, self._names)

    @public
    def coefficient_table(
        self,
        names: Sequence[str] | None = None,
        digits: int = 3,
        *,
        notes: str | Iterable[str] = (),
        **options: Unpack[TableOptions],
    ) -> CoefficientTable:
        """Give the table that papers print: estimates, standard errors and stars, a model a column.

        Parameters
        ----------
        names : list of str, optional
            The columns' headings. By default, the names that the models were given.
        digits, notes, **options
            As for the function `coefficient_table`.
        """
        models: Sequence[Model] | Mapping[str, Model] = self.models
        if (headings := self._names if names is None else list(map(str, names))) is not None:
            if not len(set(headings)) == len(headings) == len(self.models):
                raise ArgumentError(
                    f"`names` needs {len(self.models)} different headings, one for each model."
                )
            models = dict(zip(headings, self.models))
        remarks = [f"Note: {note}" for note in self._refit_notes]
        remarks += [notes] if isinstance(notes, str) else notes
        return coefficient_table(models, digits=digits, notes=remarks, **options)

    @public
    def ranking(
        self, delta: float | None = None, *, criterion: str | None = None, chat: float | None = None
    ) -> Ranking:
        """Give MuMIn's table: the models in order of a criterion, with their deltas and weights.

        Parameters
        ----------
        delta : float, optional
            Keeps the models within this of the best.
        criterion : {"aicc", "aic", "bic", "qaic", "qaicc"}, optional
            By default AICc, or QAICc for a quasi family. It is on the scale of `AIC()`.
        chat : float, optional
            The dispersion of QAIC and QAICc. By default, that of the largest model.

        Examples
        --------
        >>> fits = {"weight": lm("mpg ~ wt", mtcars), "both": lm("mpg ~ wt + hp", mtcars)}
        >>> compare(fits).ranking().to_frame()["delta"].round(2).to_dict()
        {'both': 0.0, 'weight': 8.75}
        """
        notes = [*self._refit_notes, *self._search_notes("the weights are")]
        return rank_models(
            self.models, criterion, delta=delta, chat=chat, names=self._names, notes=notes
        )

    @public
    def summary(self) -> Report:
        """Give the comparison, followed by the coefficient table."""
        return Sections([*self._parts(), "", *self.coefficient_table()._parts()], self.to_frame())

    def _search_notes(self, what: str) -> list[str]:
        if not self._selected:
            return []
        labels = ", ".join(self._mentions[i] for i in self._selected)
        models = f"Model {labels} comes" if len(self._selected) == 1 else f"Models {labels} come"
        return [f"{models} from a search: {what} optimistic."]

    def _scale_notes(self) -> list[str]:
        """Set the report's AIC against that of `AIC()`, which has the likelihood's constants."""
        shifts = [model.aic - own for model, own in zip(self.models, self._measures["aic"])]
        if (shift := next(filter(np.isfinite, shifts), None)) is None:
            return []
        if abs(shift) < 0.005:
            return ["AIC, AICc and BIC are on the scale of AIC()."]
        return [f"AIC, AICc and BIC are on step()'s scale. AIC() is this AIC {_plus(shift)}."]

    def _verdict(self, i: int) -> str:
        """Say what the test of a model against the one before it finds."""
        p, ranks = self._measures["p"][i], self._measures["n_coef"]
        before, own = self._mentions[i - 1 : i + 1]
        pair = f"{before} and {own}"
        if not self._nested[i - 1]:
            return not_nested(before, own)
        if caveat := self._kind.ratio_caveat(self._fits[0].design.rows):
            return f"Models {pair} are not tested. {caveat}"
        if np.isnan(p) and ranks[i] == ranks[i - 1]:
            return f"Models {pair} are the same fit."
        if np.isnan(p):
            return f"Models {pair} leave no residuals to test with."
        if {i - 1, i}.intersection(self._selected):
            return f"The test of models {pair} gives no verdict: it ignores the search."
        larger, smaller = (own, before) if ranks[i] > ranks[i - 1] else (before, own)
        shown, verb = format_p_values([p], 4)[0], "is" if p < self._alpha else "is not"
        return (
            f"Model {larger} {verb} significantly better than model {smaller} "
            f"at alpha = {self._alpha:g} (p {shown if shown.startswith('<') else '= ' + shown})."
        )

    def _difference_table(self, validation: _Validation) -> list[Part]:
        if len(self.models) == 1 or (best := self._choices.get(CrossValidation)) is None:
            return []
        others = [i for i in range(len(self.models)) if i != best]
        columns = {
            title: (Format.ESTIMATE, values[others])
            for title, values in zip(("Difference", "Std. Error"), validation.columns.values())
        }
        measure = measure_heading(held_out_column(self._kind.loss.decisive))
        title = f"{measure} less that of model {self._mentions[best]}, paired by {validation.unit}:"
        labels = [self._labels[i] for i in others]
        return Table(labels, columns, ["", title], digits=4, missing="NA")._parts()

    def _parts(self) -> list[Part]:
        count, validation = len(self.models), self._validation
        parts: list[Part] = ["Comparison of models", ""]
        parts += [f"Rows: {self._fits[0].design.rows.n:,} used"]
        parts += [*(validation.heading if validation else []), ""]
        for label, model in zip(self._mentions, self.models):
            parts += wrapped(f"Model {label}: {model.formula}", 9)
        parts += measure_tables(self._labels, self._measures, Press, {})
        if validation is not None:
            parts += self._difference_table(validation)
        if count > 1:
            parts += ["", *(line for i in range(1, count) for line in wrapped(self._verdict(i), 4))]
        notes = [
            *self._refit_notes,
            *(validation.notes if validation else []),
            *self._search_notes("criteria and tests are"),
            *self._scale_notes(),
        ]
        return parts + preference_lines(self._choices, self._mentions) + note_lines(notes)


def _plus(shift: float) -> str:
    return f"{'plus' if shift > 0 else 'less'} {abs(shift):.2f}"


def _named(fits: tuple[Any, ...]) -> tuple[list[Any], list[str] | None]:
    """Read models that come one by one, in a list or in a dict."""
    only = fits[0] if len(fits) == 1 else None
    if isinstance(only, Mapping):
        names = list(map(str, only))
        if len(set(names)) < len(names):
            raise ArgumentError(f"The models need different names, not {listing(names)}.")
        return list(only.values()), names
    return list(only if isinstance(only, Iterable) and not isinstance(only, str) else fits), None


@public
def compare[M: Model](
    *fits: M | Iterable[M] | Mapping[str, M],
    validation: SchemeLike | None = None,
    alpha: float = 0.05,
) -> Comparison[M]:
    """Compare models by every criterion, and test each against the one before if they are nested.

    Parameters
    ----------
    *fits : Model
        Models of one response, or one list of them, or a dict of them by name. They are refitted
        on their common rows if need be.
    validation : Scheme or splitter, optional
        Adds held-out errors, from one split that all the models share, and each one's difference
        from the least, with its standard error. A selected model's search is repeated in each
        training part.
    alpha : float
        The level at which the report calls a larger model significantly better.

    Examples
    --------
    >>> result = compare(lm("mpg ~ wt + drat", mtcars), lm("mpg ~ wt", mtcars))
    >>> result.to_frame()[["formula", "aic", "p"]].round(3)
               formula     aic      p
    0  mpg ~ wt + drat  74.156    NaN
    1         mpg ~ wt  73.217  0.331
    """
    models, names = _named(fits)
    fits_of(models, "compare")
    return Comparison(models, names, check_scheme(validation), probability("alpha", alpha))
