"""`compare`: the measures of a selection report, for models chosen by hand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, counted, probability
from regformula.formulas.coding import factors_of
from regformula.formulas.design import Design
from regformula.formulas.frame import Frame
from regformula.formulas.values import Categories
from regformula.models.common_rows import check_comparable, on_common_rows
from regformula.models.fitting import fit_design
from regformula.models.influence import PRESS
from regformula.models.model import Model, check_model
from regformula.models.nesting import nested_neighbours
from regformula.models.side_by_side import side_by_side
from regformula.selection import measures as measure
from regformula.selection.schemes import Scheme, check_scheme
from regformula.selection.scorer import Scores
from regformula.selection.search import make_scorer
from regformula.selection.splits import Splits
from regformula.tables.numbers import format_p_values
from regformula.tables.table import Part, Report, Sections, Table, note_lines, wrapped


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
        self.models = on_common_rows(fits)
        check_comparable(self.models)
        self.alpha, self.scheme, self._notes = alpha, scheme, []
        if lost := max(fit.nobs for fit in fits) - self.models[0].nobs:
            self._notes.append(f"Refitted on the common rows, dropping {counted(lost, 'row')}.")
        designs = [fit.design for fit in self.models]
        splits: Sequence[Splits | None] = [None] * len(fits)
        if scheme is not None:
            splits = shared = _shared_splits(scheme, designs)
            shared[0].warn_of_levels()
            shared[0].check_room(max(fit.rank for fit in self.models))
            self._notes += shared[0].notes()
            if scheme.percent is not None:
                # For scoring, the training rows keep the levels that only the held-out rows have.
                designs = [replace(d, rows=each.training()) for d, each in zip(designs, shared)]
                self.models = [fit_design(design.restricted(design.rows)) for design in designs]
        self._nested = nested_neighbours(self.models)
        self._measures = self._measure(designs, splits)
        self._choices = measure.preferred(self._measures, self.models[0].nobs)
        self.best, self.best_by_validation = (
            self.models[self._choices[name]] if name in self._choices else None
            for name in ("aic", "cv")
        )

    def _measure(
        self, designs: Sequence[Design], splits: Sequence[Splits | None]
    ) -> measure.Measures:
        largest = min(self.models, key=lambda fit: fit.df_residual)
        rows, scores = [], []
        if any(design.family is None for design in designs):
            # A gaussian glm's AIC has a constant that an lm's lacks. Beside an lm it goes without.
            designs = [replace(d, inputs=replace(d.inputs, family=None)) for d in designs]
        for fit, design, each in zip(self.models, designs, splits):
            scorer = make_scorer(design, design.blocks, fit=fit)
            scores.append(scorer.many([design.blocks]))
            rows.append(
                {"n_terms": np.array([len(fit.terms)])}
                | measure.fit_measures(scorer, scores[-1], (largest.noise_scale / scorer.unit) ** 2)
                | ({"press": np.array([PRESS(fit)])} if fit.family.linear else {})
                | measure.validation_measures(scorer, each, [design.blocks], scores[-1].rank)
            )
        columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
        joined = Scores.joined(scores)
        if largest.family.linear:
            # Each scorer has a unit of its own.
            norms = np.array(
                [max(fit.linear.residual_norm, fit.linear.noise) for fit in self.models]
            )
            joined = joined._replace(deviance=(norms / norms.max()) ** 2)
        tests = measure.neighbour_tests(joined, self._nested, largest.nobs, largest.family)
        return measure.in_order(columns | tests)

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


def _shared_splits(scheme: Scheme, designs: Sequence[Design]) -> list[Splits]:
    """Split the rows once, with every design's factors in view, so all lose the same rows."""
    first = designs[0]
    terms = [term for design in designs for term in design.formula.terms]
    frames = [design.rows for design in designs if isinstance(design.rows, Frame)]
    if len(frames) < len(designs):
        formulas = (design.formula for design in designs)
        formula = reduce(lambda a, b: a.widened(b.terms, b.variables), formulas)
        rows = Design.of(formula, first.inputs).rows
        return [Splits(scheme.bound(first), rows, terms)] * len(designs)
    values, codings = {}, {}
    for frame, design in zip(frames, designs):
        used = {label for term in design.formula.terms for label in term}
        for label in used & factors_of(frame.recipe.codings):
            codings[label] = frame.recipe.codings[label]
            codes = np.zeros(len(frames[0].index), dtype=np.int32)
            codes[frames[0].positions] = frame.codes(label)
            values[label] = Categories(codes, codings[label].names)
    union = replace(frames[0], values=values, recipe=replace(frames[0].recipe, codings=codings))
    splits = Splits(scheme.bound(first), union, terms)
    return [splits.on(frame) for frame in frames]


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
