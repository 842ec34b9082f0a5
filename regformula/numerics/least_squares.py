"""A least-squares fit in the data's own units, for reporting."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regformula.numerics.arrays import Numbers
from regformula.numerics.span import Span
from regformula.numerics.system import NONZERO_COEFFICIENT, System, column_norms
from regformula.numerics.triangle import Triangle


@dataclass(frozen=True, eq=False)
class LeastSquares(Span):
    """The fit `level + (x - center) @ slopes`.

    Norms stand in for sums of squares, which can overflow.
    """

    level: float
    slopes: np.ndarray  # zero where aliased
    constant: float
    effects: np.ndarray
    residual_norm: float
    noise: float  # a norm of the response under this is rounding error

    @property
    def estimable(self) -> np.ndarray:
        """Give the positions, among all coefficients, of those that are not aliased."""
        return np.append(0, self.kept + 1) if self.intercept else self.kept

    @property
    def explained_norm(self) -> float:
        return float(column_norms(self.effects[:, None])[0])

    @property
    def exact(self) -> bool:
        return self.residual_norm <= self.noise

    @property
    def constant_response(self) -> bool:
        return self.exact and self.explained_norm <= self.noise

    @property
    def inflation(self) -> float:
        """Give the largest variance inflation among the kept predictors and the response."""
        rows = self.inverse * self.scale[self.kept, None]
        response = np.divide(self.explained_norm, self.residual_norm) ** 2
        return float(np.fmax(np.einsum("ij,ij->i", rows, rows).max(initial=1), response))

    def aliases(self) -> dict[int, np.ndarray]:
        """Give, for each aliased predictor, the kept ones that make it up."""
        sizes = np.abs(self.null_space[self.kept]) * self.scale[self.kept, None]
        return {
            column: self.kept[sizes[:, i] > NONZERO_COEFFICIENT * self.scale[column]]
            for i, column in enumerate(self.aliased.tolist() if sizes.shape[1] else [])
        }

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Place one value per estimable coefficient among all, with NaN for the aliased."""
        full = np.full(len(self.slopes) + self.intercept, np.nan)
        full[self.estimable] = values
        return full

    @cached_property
    def coefficients(self) -> np.ndarray:
        slopes = self.slopes[self.kept]
        return self.spread(np.append(self.constant, slopes) if self.intercept else slopes)

    @cached_property
    def root(self) -> np.ndarray:
        """Give L, with L L' the inverse of X'WX over the estimable coefficients."""
        if not self.intercept:
            return self.inverse
        root = np.zeros((self.rank, self.rank))
        root[0, 0] = 1 / self.root_weight
        root[0, 1:] = -self.center[self.kept] @ self.inverse
        root[1:, 1:] = self.inverse
        return root

    def predict(self, X: np.ndarray) -> Numbers:
        """Predict rows, given with one array row per predictor."""
        return self.level + self.slopes @ (X - self.center[:, None])

    def residuals(self, Z: np.ndarray) -> Numbers:
        """Give the residuals of a chunk's columns, which are overwritten."""
        Z[1:-1] -= self.center[:, None]
        return Z[-1] - self.level - self.slopes @ Z[1:-1]

    def moved(self, step: np.ndarray) -> LeastSquares:
        """Add a step, given in the coordinates of `basis`, to the coefficients."""
        change = self.root @ step
        slopes = self.slopes.copy()
        slopes[self.kept] += change[self.intercept :]
        if not self.intercept:
            return replace(self, slopes=slopes)
        return replace(self, slopes=slopes, constant=self.constant + change[0])


def least_squares(triangle: Triangle, intercept: bool) -> LeastSquares:
    """Fit a triangle's response on all its predictors."""
    system = System(triangle, intercept)
    scale, unit = system.scale[:-1], system.scale[-1]
    columns = range(len(scale))
    solution = system.solve(columns)
    kept = solution.kept
    slopes = np.zeros(len(scale))
    slopes[kept] = solution.slopes * (unit / scale[kept])
    null_space = np.zeros((len(scale), len(scale) - len(kept)))
    if null_space.size:
        aliased, weights = system.aliases(solution, columns)
        null_space[kept] = -weights * scale[aliased] / scale[kept, None]
        null_space[aliased, range(len(aliased))] = 1
        # A constant column has only rounding error for a spread, and depends on no other.
        null_space[np.ix_(kept, system.rounding[aliased] > 0.1)] = 0
    center, level = system.center[:-1], float(system.center[-1])
    return LeastSquares(
        intercept=intercept,
        kept=kept,
        center=center,
        level=level,
        slopes=slopes,
        constant=level - float(center @ slopes),
        inverse=solution.inverse / scale[kept, None],
        root_weight=system.root_weight,
        effects=solution.effects * unit,
        residual_norm=float(np.sqrt(solution.rss) * unit),
        noise=float(np.sqrt(system.floor) * unit),
        scale=scale,
        precision=system.precision[:-1],
        null_space=null_space,
    )
