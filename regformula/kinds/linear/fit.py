"""A fitted linear model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from regformula.design.rows import Frame, require_fixed_order
from regformula.kinds.anova_tables import VARIANCE
from regformula.kinds.mean.checks import checks_of_mean, checks_of_squares
from regformula.kinds.mean.fit import MeanFit, RowValues
from regformula.kinds.mean.panels import mean_panels
from regformula.kinds.printing import call_text, missingness_lines
from regformula.kinds.problems import near_aliasing
from regformula.models.marginal import response_line
from regformula.models.wald import TOO_MANY_CONSTRAINTS
from regformula.numerics.least_squares import LeastSquares
from regformula.numerics.triangle import Chunk, Triangle
from regformula.protocols.kind import Columns
from regformula.protocols.nested_tests import F, Result
from regformula.protocols.scorer import Blocks
from regformula.protocols.views import Check, Panel
from regformula.tables.cells import Format
from regformula.tables.numbers import format_number, format_p_values, format_rounded, zap_small
from regformula.tables.table import Part, Table, Vector, note_lines


@dataclass(frozen=True, eq=False)
class LinearFit(MeanFit):
    triangle: Triangle

    @cached_property
    def row_values(self) -> RowValues:
        solution, blocks = self.estimates.span, self.recipe.blocks

        def evaluate(part: Frame) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray, bool]:
            residuals = _residuals(solution, blocks, part)
            return part.row_labels, part.y, part.prior_weights, residuals, part.shuffled

        (first, *others), *columns, shuffled = zip(*self.design.rows.map(evaluate))
        y, weights, residuals = (np.concatenate(each) if others else each[0] for each in columns)
        labels, fitted = first.append(others) if others else first, y - residuals
        return RowValues(labels, y, weights, fitted, fitted, residuals, any(shuffled))

    def leverage_weights(self) -> np.ndarray:
        require_fixed_order(self.row_values.shuffled)
        return self.row_values.weights

    def _working(self, rows: slice, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        residuals = self.estimates.span.residuals(chunk.columns)
        return np.ones(len(residuals)) if chunk.weights is None else chunk.weights, residuals

    @property
    def null_deviance(self) -> float:
        solution = self.estimates.span
        return float(np.hypot(solution.residual_norm, solution.explained_norm) ** 2)

    def problems(self) -> list[str]:
        return self._exactness() + near_aliasing(self.recipe, self.estimates.span)

    def profile(self, parameter: int) -> None:
        return None

    def statistics(self) -> Mapping[str, float]:
        r_squared, adjusted, sigma, test = self.estimates.explained
        return {
            "r_squared": r_squared,
            "adj_r_squared": adjusted,
            "sigma": sigma,
            "statistic": test.value if test else np.nan,
            "p_value": test.p_value if test else np.nan,
            "df": test.numdf if test else np.nan,
        }

    def checks(self) -> Mapping[str, Check]:
        return checks_of_mean(self, partial(checks_of_squares, self))

    def panels(self) -> list[Panel]:
        return mean_panels(self, normal_errors=True)

    def variance_rows(self) -> tuple[list[str], Columns]:
        """Give the analysis of variance, in which each term joins those before it."""
        estimates, solution, count = self.estimates, self.estimates.span, len(self.terms)
        owners = np.repeat(np.arange(count), list(map(len, self.recipe.ranges)))[solution.kept]
        shown, dfs = np.unique(owners, return_counts=True)
        sigma = np.nan if solution.constant_response else estimates.dispersion.sigma
        sums = np.bincount(owners, solution.effects**2, count)[shown]
        # In an exact fit, the terms that add nothing still have effects of rounding error.
        is_noise = solution.exact & (np.abs(solution.effects) <= solution.noise)
        gains = np.bincount(owners, (np.where(is_noise, 0, solution.effects) / sigma) ** 2, count)[
            shown
        ]
        result = Result(F, gains, dfs, estimates.df_residual)
        sums, dfs = np.append(sums, estimates.deviance), np.append(dfs, estimates.df_residual)
        columns: Columns = {
            "Df": (Format.COUNT, dfs),
            "Sum Sq": (Format.AMOUNT, sums),
            "Mean Sq": (Format.AMOUNT, np.where(dfs > 0, sums / dfs, np.nan)),
            "F value": (Format.STATISTIC, np.append(result.statistic, np.nan)),
            "Pr(>F)": (Format.P_VALUE, np.append(result.p, np.nan)),
        }
        return [*(self.terms[i] for i in shown), "Residuals"], columns

    def sums_of_squares(self) -> Table:
        labels, columns = self.variance_rows()
        is_term = np.arange(len(labels)) < len(labels) - 1
        return Table(
            labels,
            columns,
            [VARIANCE.title, "", response_line(self.recipe.formula, 60)],
            undefined={"Mean Sq": True, "F value": is_term, "Pr(>F)": is_term},
        )

    def _call(self) -> list[Part]:
        order = "formula data subset weights na.action offset contrasts"
        return ["", "Call:", call_text(self.design, order), ""]

    def printed(self, notes: Sequence[str]) -> list[Part]:
        coefficients = self._printed_coefficients() if self.names else ["No coefficients"]
        return [*self._call(), *coefficients, *note_lines(notes), ""]

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        body = [*self._residual_parts(), *self._summarised_coefficients(), *self._footer()]
        if np.isinf(self.estimates.dispersion.df):
            given = format_number(np.square(self.estimates.dispersion.sigma))
            notes = [
                f"The coefficients' errors and tests take the dispersion to be {given}.",
                *notes,
            ]
        test = self.estimates.explained.fstatistic
        if self.estimates.robust and test is not None and np.isnan(test.value):
            notes = [*notes, f"There is no F test. {TOO_MANY_CONSTRAINTS}"]
        return [*self._call(), *body, *note_lines(notes), ""]

    def _residual_parts(self) -> list[Part]:
        estimates, blocks = self.estimates, self.recipe.blocks
        solution = estimates.span

        def weighted(part: Frame) -> tuple[np.ndarray, float, float]:
            values = _residuals(solution, blocks, part)
            if part.weights is None:
                return values, 1, 1
            return values * np.sqrt(part.weights), part.weights.min(), part.weights.max()

        pieces, least, most = zip(*self.design.rows.map(weighted))
        values = np.concatenate(pieces)
        body: Part = f"ALL {estimates.rank} residuals are 0: no residual degrees of freedom!"
        if estimates.df_residual > 5:
            quartiles = np.quantile(values, np.linspace(0, 1, 5), overwrite_input=True)
            body = Vector.of(["Min", "1Q", "Median", "3Q", "Max"], zap_small(quartiles, 5), 4)
        elif estimates.df_residual:
            body = Vector.of(list(self.row_labels), values, 4)
        return ["Weighted Residuals:" if min(least) < max(most) else "Residuals:", body, ""]

    def _footer(self) -> list[Part]:
        r_squared, adjusted, sigma, test = self.estimates.explained
        error, df = format_rounded(sigma, 4, "NaN"), self.estimates.df_residual
        parts: list[Part] = ["", f"Residual standard error: {error} on {df} degrees of freedom"]
        parts += missingness_lines(self.design)
        if test is not None:
            dendf = f"{test.dendf:.15g}"
            r2, adj_r2, f = map(_four_digits, (r_squared, adjusted, test.value))
            p = format_p_values([test.p_value], 4)[0]
            parts.append(f"Multiple R-squared:  {r2},\tAdjusted R-squared:  {adj_r2}")
            parts.append(f"F-statistic: {f} on {test.numdf} and {dendf} DF,  p-value: {p}")
        return parts


def _residuals(solution: LeastSquares, blocks: Blocks, part: Frame) -> np.ndarray:
    return np.concatenate(part.over_chunks(blocks, lambda chunk: solution.residuals(chunk.columns)))


def _four_digits(value: float) -> str:
    return f"{value:5.4g}".replace("nan", "NaN").replace("inf", "Inf")
