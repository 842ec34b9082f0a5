"""The space that a model's columns span: which of them count, and which rows they can predict."""

from dataclasses import dataclass

import numpy as np

from regformula.numerics.arrays import Numbers


@dataclass(frozen=True, eq=False)
class Span:
    """Some weighted columns, about their centre. Indices count predictors, not the intercept.

    Working about the centre keeps predictions and leverages accurate for predictors such as
    timestamps.
    """

    intercept: bool
    kept: np.ndarray  # the predictors that are not aliased
    center: np.ndarray
    inverse: np.ndarray  # of the kept, centred columns' triangle
    root_weight: float  # the square root of the sum of the weights
    scale: np.ndarray  # each column's length
    precision: np.ndarray  # each predictor's relative rounding
    # One column for each aliased predictor: its product with an estimable, centred row is zero.
    null_space: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.kept) + self.intercept

    @property
    def aliased(self) -> np.ndarray:
        return np.delete(np.arange(len(self.center)), self.kept)

    @property
    def nearly_aliased(self) -> np.ndarray:
        """Give the kept predictors whose own part is little more than their last digits."""
        scale = self.scale[self.kept]
        size = np.hypot(scale, self.root_weight * self.center[self.kept])
        own_part = 1 / np.abs(self.inverse.diagonal())
        # R aliases under 1e-7 of the size. A mere offset, as a timestamp has, is no cause to.
        dropped_by_r = (own_part < 1e-7 * size) & (own_part < 1e-4 * scale)
        near_rounding = (self.precision[self.kept] * size) @ np.abs(self.inverse) > 0.03
        return np.compress(dropped_by_r | near_rounding, self.kept)

    def orthonormal(self, X: np.ndarray) -> Numbers:
        """Express rows in a basis of the centred columns that is orthonormal under the weights."""
        return self.inverse.T @ (X[self.kept] - self.center[self.kept, None])

    def basis(self, X: np.ndarray) -> Numbers:
        """Do the same, with the constant: a row's squared length is x'(X'WX)^-1 x."""
        if not self.intercept:
            return self.orthonormal(X)
        return np.concatenate([np.full((1, X.shape[1]), 1 / self.root_weight), self.orthonormal(X)])

    @property
    def whitening(self) -> np.ndarray:
        """Give the matrix that makes `basis` of a constant and all the centred columns."""
        matrix = np.zeros((self.rank, 1 + len(self.center)))
        matrix[: self.intercept, 0] = 1 / self.root_weight
        matrix[self.intercept :, 1 + self.kept] = self.inverse.T
        return matrix

    def can_predict(self, X: np.ndarray) -> Numbers:
        """Tell which rows have a prediction that does not hang on the aliased coefficients."""
        return ~self._leaves_span(X).any(axis=0)

    def hangs_on(self, X: np.ndarray) -> np.ndarray:
        """Give the first aliased predictor that each row's prediction hangs on, or -1."""
        leaves = self._leaves_span(X)
        return np.where(leaves.any(axis=0), self.aliased[leaves.argmax(axis=0)], -1)

    def _leaves_span(self, X: np.ndarray) -> Numbers:
        centred = X - self.center[:, None]
        sizes = np.abs(centred) + (self.scale / self.root_weight)[:, None]
        rounding = 1e-6 * sizes + 10 * self.precision[:, None] * np.abs(X)
        return np.abs(self.null_space.T @ centred) > np.abs(self.null_space.T) @ rounding
