"""`aov`: a linear model that is shown as an analysis of variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regformula.boundary import public
from regformula.design.rows import NaAction
from regformula.errors import ModelError
from regformula.frames.caller import Env
from regformula.kinds.linear.fit import LinearFit
from regformula.kinds.linear.kind import Linear
from regformula.kinds.printing import call_text, missingness_lines
from regformula.language.terms import FormulaLike
from regformula.models.correlation import correlations
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.model import Model
from regformula.protocols.estimates import INTERCEPT
from regformula.protocols.kind import Columns, Fit
from regformula.tables.numbers import format_number, format_numbers, zap_small
from regformula.tables.table import Grid, Part, Table, note_lines

# Estimates whose correlations are under this count as independent.
_UNCORRELATED = 1e-8


@dataclass(frozen=True, eq=False)
class AovFit(LinearFit):
    def with_dispersion(self, dispersion: float) -> Fit:
        raise ModelError(
            "The F tests of an aov estimate their own dispersion. Leave out `dispersion`, "
            "or fit the model with lm()."
        )

    def _rows_shown(self) -> tuple[list[str], Columns]:
        """Give the analysis of variance, less the residuals and tests if no rows are spare."""
        labels, columns = self.variance_rows()
        if self.estimates.df_residual:
            return labels, columns
        untested = list(columns.items())[:3]
        return labels[:-1], {name: (form, values[:-1]) for name, (form, values) in untested}

    def _table(self, label_width: int) -> Table:
        labels, columns = self._rows_shown()
        is_term = np.arange(len(labels)) < len(labels) - 1
        undefined = {"F value": is_term, "Pr(>F)": is_term}
        padded = [label.ljust(label_width) for label in labels]
        return Table(padded, columns, digits=4, undefined=undefined)

    def term_table(self) -> Table | None:
        # Sums of squares have no place for another covariance.
        return None if self.estimates.robust else self._table(0)

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        if self.estimates.robust:
            return super().summarised([*notes, "For tests of whole terms, use Anova(fit, vcov=)."])
        # R leaves room for the intercept, which it does not show.
        table = self._table(len(INTERCEPT) if self.recipe.formula.intercept else 0)
        return [*table._parts(), *self._missingness(), *note_lines(notes)]

    def printed(self, notes: Sequence[str]) -> list[Part]:
        labels, columns = self._rows_shown()
        (_, dfs), (_, sums) = columns["Df"], columns["Sum Sq"]
        cells = zip(labels, format_numbers(zap_small(sums, 7)), format_numbers(dfs))
        grid = [["", "Sum of Squares", "Deg. of Freedom"], *map(list, cells)]
        call = call_text(self.design, "formula data contrasts weights subset na.action offset")
        parts: list[Part] = ["Call:", f"   {call}", "", "Terms:"]
        parts += [Grid(grid, left=[True] + [False] * len(labels)), ""]
        if self.estimates.df_residual:
            error = format_number(self.estimates.dispersion.sigma)
            parts.append(f"Residual standard error: {error}")
        if len(self.estimates.span.kept):
            parts += self._effect_lines()
        return [*parts, *self._missingness(), *note_lines(notes)]

    def _missingness(self) -> list[str]:
        return [str(line).strip(" ()") for line in missingness_lines(self.design)]

    def _effect_lines(self) -> list[str]:
        lines = []
        if self.aliased:
            lines.append(f"{len(self.aliased)} out of {len(self.names)} effects not estimable")
        is_balanced = np.abs(np.tril(correlations(self), -1)).max() < _UNCORRELATED
        return [
            *lines,
            f"Estimated effects {'are balanced' if is_balanced else 'may be unbalanced'}",
        ]


class Aov(Linear):
    function, fit_class = "aov", AovFit
    cluster_type = "HC0"


@public
def aov(
    formula: FormulaLike,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    env: Env = None,
) -> Model:
    """Fit a linear model whose summary is the analysis of variance, with its terms in order.

    Parameters
    ----------
    formula, data, weights, subset, offset, contrasts, na_action, env
        As for `lm`. The formula takes no `Error()`.

    Examples
    --------
    >>> summary(aov("mpg ~ factor(cyl)", mtcars)).to_frame()["Df"].to_dict()
    {'factor(cyl)': 2, 'Residuals': 29}
    """
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    return Model(fit_formula(Aov(), formula, data, env, na_action=na_action, **arguments))
