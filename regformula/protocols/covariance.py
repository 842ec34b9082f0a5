"""The covariance of a model's parameters, from which all its errors and Wald tests come.

It is held as a root, V = sigma^2 L diag(signs) L', so that a predictor far from zero loses no more
digits than it does in the fit. The signs are there because clustering in two ways subtracts one
matrix from another, which can leave a negative variance.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from regformula.numerics.arrays import Numbers
from regformula.numerics.system import column_norms

# An error under this share of the model's own is rounding error, in the place of a zero.
NEGLIGIBLE_ERROR = 1e-6


class Covariance(NamedTuple):
    """A matrix and its degrees of freedom."""

    root: np.ndarray  # an aliased parameter's row is NaN
    sigma: float
    df: float  # infinite for z tests
    signs: np.ndarray | None = None  # None if all are 1
    # What a report calls it. None for the one that the model gives by itself.
    name: str | None = None
    # Whether its degrees of freedom are its own, and so hold for tests of any kind of model.
    sets_df: bool = False

    @property
    def matrix(self) -> np.ndarray:
        root = self.root * self.sigma
        return np.asarray(root @ (root if self.signs is None else root * self.signs).T)

    @property
    def notes(self) -> list[str]:
        if self.name is None:
            return []
        df = f", with tests on {self.df:g} df" if self.sets_df else ""
        return [f"Covariance: {self.name}{df}."]

    def _lengths(self, vectors: np.ndarray) -> Numbers:
        lengths = column_norms(vectors)
        if self.signs is not None:
            lengths = lengths * np.sqrt(self.signs @ (vectors / lengths) ** 2)
        return lengths * self.sigma

    @property
    def errors(self) -> Numbers:
        """Give each parameter's standard error, which is NaN if its variance is negative."""
        return self._lengths(self.root.T)

    def errors_of(self, places: np.ndarray, weights: np.ndarray) -> Numbers:
        """Give the errors of sums of some parameters, whose weights are the array's columns."""
        return self._lengths(self.root[places].T @ weights)

    def wald_statistic(
        self, own: Covariance, places: Numbers, weights: np.ndarray | None, distances: np.ndarray
    ) -> float:
        """Give d' (C V C')^-1 d, where the rows of C are `weights` on some parameters.

        It is NaN unless C V C' is positive definite. That is judged in the units of the model's
        `own` covariance, in which a correlation between columns does not count against it.
        """
        reference, root = own.root[places], self.root[places]
        if weights is not None:
            reference, root = weights @ reference, weights @ root
        triangle = np.linalg.qr(reference.T, mode="r")
        z = linalg.solve_triangular(triangle, distances, trans="T", check_finite=False) / self.sigma
        if self.root is own.root:
            return float(z @ z)
        root = linalg.solve_triangular(triangle, root, trans="T", check_finite=False)
        if not np.isfinite(root).all():
            return np.nan
        variances, axes = np.linalg.eigh(
            root @ (root if self.signs is None else root * self.signs).T
        )
        unit = np.nan_to_num(np.square(np.divide(own.sigma, self.sigma)))
        if not variances[0] > NEGLIGIBLE_ERROR**2 * max(variances[-1], unit):
            return np.nan
        return float(np.sum((z @ axes) ** 2 / variances))


def signed_root(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the root and the signs of a symmetric matrix."""
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    root = sizes[:, None] * vectors * np.sqrt(np.abs(values))
    return root, np.sign(values) if np.any(values < 0) else None


class RowScores(NamedTuple):
    """Some rows' parts of the score: `factors * directions`, with a column for each row.

    A row moves the estimates by `sigma * root @ whitening @ score`, in the model's own covariance.
    """

    directions: np.ndarray
    factors: np.ndarray
    whitening: np.ndarray
    # If the rows have leverages, these are their weights times their whitened squared lengths.
    weights: np.ndarray | None = None
