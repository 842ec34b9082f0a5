"""`compare`: the measures of a selection report, for models chosen by hand."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, DataWarning, ModelError, counted, probability, warn
from regformula.formulas.binding import drop_unused_levels
from regformula.formulas.design import Design
from regformula.formulas.frame import Frame, Rows
from regformula.models.anova import nested_neighbours
from regformula.models.fitting import fit_design
from regformula.models.influence import PRESS
from regformula.models.model import Model, check_model
from regformula.models.nesting import check_comparable
from regformula.models.side_by_side import side_by_side
from regformula.selection import measures as measure
from regformula.selection.report import wrapped
from regformula.selection.schemes import Scheme, check_scheme
from regformula.selection.scorer import Scores
from regformula.selection.search import make_scorer
from regformula.selection.splits import Splits
from regformula.tables.numbers import format_p_values
from regformula.tables.table import Part, Report, Sections, Table, note_lines


class Comparison(Report):
    """Models side by side.

    Attributes
    ----------
    models : list of Model
        Refitted on their common rows where that was needed.
    best : Model
        The one with the least AIC, or None for a quasi family.
    best_by_validation : Model or None
    """

    def __init__(self, fits: Sequence[Model], scheme: Scheme | None, alpha: float) -> None:
        self.models = _on_common_rows(fits)
        check_comparable(self.models)
        self.alpha, self.scheme = alpha, scheme
        self._notes = []
        if lost := max(fit.nobs for fit in fits) - self.models[0].nobs:
            self._notes.append(
                f"Refitted on the common rows, which drops up to {counted(lost, 'row')}."
            )
        splits: Sequence[Splits | None] = [None] * len(fits)
        if scheme is not None:
            splits = shared = Splits.shared(scheme, [fit.design for fit in self.models])
            for note in shared[0].notes():
                warn(f"Validation: {note}", DataWarning)
            self._notes += shared[0].notes()
            shared[0].check_room(max(fit.rank for fit in self.models))
            if scheme.percent is not None:
                self.models = [
                    _refitted(fit, each.training(each.folds[0]))
                    for fit, each in zip(self.models, shared)
                ]
        self._nested = nested_neighbours(self.models)
        self._measures = self._measure(splits)
        self._choices = measure.preferred(self._measures, self.models[0].nobs)
        self.best, self.best_by_validation = (
            self.models[self._choices[name]] if name in self._choices else None
            for name in ("aic", "cv")
        )

    def _measure(self, splits: Sequence[Splits | None]) -> measure.Measures:
        fits = self.models
        # A training part may lack a level that the held-out rows have, so it is coded as all rows are.
        designs = [
            replace(fit.design, rows=each.training(each.folds[0]))
            if each and each.scheme.percent
            else fit.design
            for fit, each in zip(fits, splits)
        ]
        scorers = [
            make_scorer(design, design.blocks, fit=fit) for design, fit in zip(designs, fits)
        ]
        scores = [scorer.many([design.blocks]) for scorer, design in zip(scorers, designs)]
        largest = min(fits, key=lambda fit: fit.df_residual)
        rows = []
        for fit, scorer, score, each in zip(fits, scorers, scores, splits):
            rows.append(
                {"n_terms": np.array([len(fit.terms)])}
                | measure.fit_measures(scorer, score, (largest.noise_scale / scorer.unit) ** 2)
                | ({"press": np.array([PRESS(fit)])} if fit.family.linear else {})
                | measure.validation_measures(scorer, each, [fit.design.blocks], score.rank)
            )
        joined = Scores.joined(
            score._replace(deviance=score.deviance * (scorer.unit / scorers[0].unit) ** 2)
            for score, scorer in zip(scores, scorers)
        )
        tests = measure.neighbour_tests(joined, self._nested, fits[0].nobs, fits[0].family)
        return measure.in_order(
            {name: np.concatenate([row[name] for row in rows]) for name in rows[0]} | tests
        )

    def to_frame(self) -> pd.DataFrame:
        """Give one row of measures for each model."""
        return pd.DataFrame({"formula": [fit.formula for fit in self.models], **self._measures})

    @public
    def coefficient_table(self, names: Sequence[str] | None = None, digits: int = 3) -> Table:
        """Give the table that papers print: estimates, standard errors and stars, a model a column.

        Parameters
        ----------
        names : list of str, optional
            The columns' headings.
        digits : int
            The decimals to show; small values keep at least two significant digits.
        """
        return side_by_side(self.models, names, digits)

    @public
    def summary(self) -> Report:
        """Give the comparison, followed by the coefficient table."""
        return Sections([*self._parts(), "", *self.coefficient_table()._parts()], self.to_frame())

    def _verdict(self, i: int) -> str:
        p, ranks = self._measures["p"][i], self._measures["n_coef"]
        if not self._nested[i - 1]:
            return f"Models {i} and {i + 1} are not nested, so no test applies. Compare their AIC."
        if np.isnan(p):
            reason = (
                "are the same fit"
                if ranks[i] == ranks[i - 1]
                else "leave no residuals to test with"
            )
            return f"Models {i} and {i + 1} {reason}."
        larger, smaller = (i + 1, i) if ranks[i] > ranks[i - 1] else (i, i + 1)
        shown = format_p_values([p], 4)[0]
        return (
            f"Model {larger} is {'' if p < self.alpha else 'not '}significantly better than model "
            f"{smaller} at alpha = {self.alpha:g} (p {shown if shown[0] == '<' else '= ' + shown})."
        )

    def _parts(self) -> list[Part]:
        count = len(self.models)
        parts: list[Part] = ["Comparison of models", "", f"Rows: {self.models[0].nobs:,} used"]
        parts += [f"Validation: {self.scheme}"] * (self.scheme is not None) + [""]
        for i, fit in enumerate(self.models, 1):
            parts += wrapped(f"Model {i}: {fit.formula}", 9)
        parts += measure.measure_tables(
            [str(i + 1) for i in range(count)], self._measures, "press", {}
        )
        parts += [""] * (count > 1) + [
            line for i in range(1, count) for line in wrapped(self._verdict(i), 4)
        ]
        return parts + measure.preference_lines(self._choices) + note_lines(self._notes)


def _refitted(fit: Model, rows: Rows) -> Model:
    return fit_design(replace(fit.design, rows=drop_unused_levels(rows)))


def _on_common_rows(fits: Sequence[Model]) -> list[Model]:
    frames = [fit.design.rows for fit in fits if isinstance(fit.design.rows, Frame)]
    if len(frames) < len(fits):
        if len({fit.nobs for fit in fits}) == 1:
            return list(fits)
        needed = tuple(node for fit in fits for node in fit.design.formula.variables.values())
        inputs = (replace(fit.design.inputs, also_complete=needed) for fit in fits)
        return [fit_design(Design.of(fit.design.formula, each)) for fit, each in zip(fits, inputs)]
    # Rows of one table pair by position. Rows of different tables pair by their labels.
    same_table = all(frame.index.equals(frames[0].index) for frame in frames)
    keys = [pd.Index(frame.positions) if same_table else frame.row_labels for frame in frames]
    if all(key.equals(keys[0]) for key in keys):
        return list(fits)
    common = keys[0]
    for key in keys:
        if not key.is_unique:
            raise ModelError(
                "The models come from different tables whose index repeats, so their rows cannot be paired. Fit them on one table."
            )
        common = common[common.isin(key)]
    if common.empty:
        raise ModelError("The models have no rows in common. Fit them on the same data.")
    return [
        fit
        if key.equals(common)
        else _refitted(
            fit,
            replace(
                frame.take(key.get_indexer(common)),
                incomplete=frame.incomplete + len(key) - len(common),
            ),
        )
        for fit, frame, key in zip(fits, frames, keys)
    ]


@public
def compare(*fits: Model, validation: Scheme | None = None, alpha: float = 0.05) -> Comparison:
    """Compare models by every criterion, and test each against the one before if they are nested.

    Parameters
    ----------
    *fits : Model
        Models of one response. They are refitted on their common rows if need be.
    validation : Scheme, optional
        Adds held-out errors, from one split that all the models share.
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
    if not fits:
        raise ArgumentError("compare() needs at least one model.")
    models = [check_model(fit, "compare") for fit in fits]
    return Comparison(models, check_scheme(validation), probability("alpha", alpha))
