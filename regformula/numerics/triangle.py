"""Rows reduced to a small triangle, which holds all that least squares needs of them.

The triangle is the R of a QR decomposition of the weighted columns [1, X - shift, y - shift]. The
shift is only roughly the mean: it keeps a large offset from swamping a small spread, and the
constant column finishes the centring exactly. Triangles merge by stacking them and decomposing
again, which serves chunks, folds and partitions alike.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from regformula.threads import all_threads


class Chunk(NamedTuple):
    """Some rows, few enough to stay in the processor's cache."""

    # One array row for each column: the constant, the predictors, then the response.
    columns: np.ndarray
    weights: np.ndarray | None

    @property
    def X(self) -> np.ndarray:
        """Give the predictors."""
        return self.columns[1:-1]


type Chunks = Callable[[], Iterable[Chunk]]

_CHUNK_CELLS = 2**17
# Rounding error grows with the length of a sum, so narrow chunks are kept short too.
_CHUNK_ROWS = 6000
# The Gram matrix is several times cheaper than QR but squares the condition number. It is used
# where the saving is felt, and kept only if no column's variance inflation passes this.
_GRAM_WORK = 4e6
GRAM_INFLATION = 1e5


def row_slices(n: int, width: int) -> list[slice]:
    """Cut rows into chunks that stay in the processor's cache."""
    step = max(min(_CHUNK_CELLS // width, _CHUNK_ROWS), min(4096, 8 * width))
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


@dataclass(frozen=True)
class Triangle:
    """`n` rows, reduced. Column 0 of `R` is the constant and is zero below its first row."""

    n: int
    shift: np.ndarray
    R: np.ndarray
    from_gram: bool = False
    # Each predictor's relative rounding, if some were stored with less than a double's precision.
    precision: np.ndarray | None = None
    # The sum of the logs of the rows' prior weights, which a normal likelihood needs.
    log_weights: float = 0.0

    def take(self, columns: Sequence[int]) -> Triangle:
        """Keep the constant, some predictors (counted from 0) and the response."""
        index = [0, *(column + 1 for column in columns), -1]
        precision = None if self.precision is None else self.precision[list(columns)]
        shift, R = self.shift[index], self.R[:, index]
        return Triangle(self.n, shift, R, self.from_gram, precision, self.log_weights)

    def about(self, shift: np.ndarray) -> np.ndarray:
        """Give the triangle of the same rows under another shift."""
        R = self.R.copy(order="F")
        R[0] += R[0, 0] * (self.shift - shift)
        return R


def merge(triangles: Iterable[Triangle]) -> Triangle:
    """Give the triangle of all the triangles' rows together."""

    def pair(a: Triangle, b: Triangle) -> Triangle:
        R = qr_triangle(np.concatenate([a.R, b.about(a.shift)]))
        from_gram, log_weights = a.from_gram and b.from_gram, a.log_weights + b.log_weights
        return Triangle(a.n + b.n, a.shift, R, from_gram, a.precision, log_weights)

    return reduce(pair, triangles)


@lru_cache(maxsize=256)
def _upper(rows: int, columns: int) -> np.ndarray:
    return ~np.tri(rows, columns, -1, dtype=bool)


def upper(matrix: np.ndarray) -> np.ndarray:
    """Do what `np.triu` does, without its cost on the small matrices of a search."""
    return np.triu(matrix) if matrix.size > 10_000 else np.where(_upper(*matrix.shape), matrix, 0.0)


def householder(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decompose a matrix in place, leaving LAPACK's packed QR."""
    packed, tau, _, _ = lapack.dgeqrf(matrix, lwork=32 * matrix.shape[1], overwrite_a=True)
    return packed, tau


def qr_triangle(matrix: np.ndarray) -> np.ndarray:
    """Give the R of a matrix's QR decomposition. The matrix may be overwritten."""
    return upper(householder(matrix)[0][: matrix.shape[1]])


def orthonormal(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Write each stack of row vectors as L Q, with L lower triangular. Gives Q and L."""
    if vectors.shape[1] == 1:
        norms = np.sqrt(np.vecdot(vectors, vectors))[..., None]
        return vectors / norms, norms
    Q, R = np.linalg.qr(vectors.transpose(0, 2, 1))
    return Q.transpose(0, 2, 1), R.transpose(0, 2, 1)


def inverses(triangles: np.ndarray) -> np.ndarray:
    """Invert a stack of the triangles that `orthonormal` gives."""
    return 1 / triangles if triangles.shape[1] == 1 else np.linalg.inv(triangles)


def reduce_rows(
    chunks: Chunks, n: int, width: int, precision: np.ndarray | None = None
) -> Triangle:
    """Reduce the rows that `chunks()` yields. The chunks are overwritten."""
    with _threads_for(n, width):
        triangle = _reduce(chunks, n, width)
    return triangle if precision is None else replace(triangle, precision=precision)


def reduce_arrays(
    X: np.ndarray, response: np.ndarray, weights: np.ndarray, precision: np.ndarray | None
) -> Triangle:
    """Reduce rows that are already coded, with one array row per predictor."""
    n, width = len(response), len(X) + 2

    def chunks() -> Iterable[Chunk]:
        for rows in row_slices(n, width):
            Z = np.empty((width, rows.stop - rows.start))
            Z[0], Z[1:-1], Z[-1] = 1, X[:, rows], response[rows]
            yield Chunk(Z, weights[rows])

    return reduce_rows(chunks, n, width, precision)


def cross_products(Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give Z diag(weights) Z', for weights of any sign."""
    products = np.zeros((len(Z), len(Z)))
    for rows in row_slices(len(weights), len(Z) + 2):
        products += (Z[:, rows] * weights[rows]) @ Z[:, rows].T
    return products


def weighted_gram(Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Do the same in half the operations, for weights that are not negative."""
    gram, roots = np.zeros((len(Z), len(Z))), np.sqrt(weights)
    with _threads_for(len(weights), len(Z)):
        for rows in row_slices(len(weights), len(Z) + 2):
            weighted = Z[:, rows] * roots[rows]
            gram += weighted @ weighted.T
    return gram


def _threads_for(n: int, width: int) -> AbstractContextManager[object]:
    return all_threads() if width > 200 and n * width**2 > 1e9 else nullcontext()


def _reduce(chunks: Chunks, n: int, width: int) -> Triangle:
    if n > 2 * width and n * width**2 > _GRAM_WORK:
        shift = np.zeros(width)
        gram = sum(Z @ Z.T for Z in _shifted(chunks(), shift))
        R = _safe_cholesky(np.asarray(gram))
        if R is not None:
            return Triangle(n, shift, R, from_gram=True)
    shift = np.zeros(width)
    R = np.empty((0, width))
    for Z in _shifted(chunks(), shift):
        if len(R) == width:
            R = lapack.dtpqrt(
                0, min(width, 16 if width < 200 else 48), R, Z.T, overwrite_a=True, overwrite_b=True
            )[0]
        else:
            R = qr_triangle(np.concatenate([R, Z.T]) if len(R) else Z.T)
    return Triangle(n, shift, R)


def _shifted(chunks: Iterable[Chunk], shift: np.ndarray) -> Iterable[np.ndarray]:
    """Shift and weight each chunk. The first chunk's means are written into `shift`."""
    for i, (Z, weights) in enumerate(chunks):
        if i == 0:
            share = np.full(Z.shape[1], 1.0) if weights is None else weights
            shift[1:] = Z[1:] @ (share / share.sum())
        Z -= shift[:, None]
        if weights is not None:
            Z *= np.sqrt(weights)
        yield Z


def _safe_cholesky(gram: np.ndarray) -> np.ndarray | None:
    norms = np.sqrt(gram.diagonal())
    if not np.all((norms > 1e-130) & (norms < 1e130)):
        return None
    R, failed = lapack.dpotrf(gram / norms / norms[:, None], clean=True)
    if failed:
        return None
    inverse = lapack.dtrtri(R)[0]
    return R * norms if np.einsum("ij,ij->i", inverse, inverse).max() < GRAM_INFLATION else None
