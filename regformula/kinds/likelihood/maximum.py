"""Maximises a likelihood over any subset of some columns.

Newton's method runs on an orthonormal basis of the centred columns, so that their scales and their
correlations cost it no digits. The rank rule decides which columns count, as it does for `lm`.
Its parameters are each predictor's slopes on that basis, and then the likelihood's own.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.design.coding import column_precisions
from regformula.design.rows import Frame
from regformula.errors import DataError, LimitError
from regformula.kinds.likelihood.likelihood import Ancillary, Evaluation, Likelihood
from regformula.numerics.arrays import Numbers
from regformula.numerics.least_squares import LeastSquares, least_squares
from regformula.numerics.newton import Derivatives, Optimum, maximize
from regformula.numerics.system import System
from regformula.numerics.triangle import reduce_arrays, row_slices
from regformula.protocols.scorer import Blocks

# At a true peak, another step would move no linear predictor by anything like this much.
_STILL_MOVING = 1e-3
_SAFE_OFFSET = 3


class Start(NamedTuple):
    """A fit for another to start from: its predictor, less the offset, and its own parameters."""

    predictor: np.ndarray
    own: np.ndarray


class Coefficients(NamedTuple):
    """A fit in the units of the data. Its linear predictor is `constant + slopes @ x`."""

    constant: Numbers
    slopes: np.ndarray  # zero where aliased
    ancillary: Ancillary


class Maximum(NamedTuple):
    """One model, fitted."""

    columns: list[int]  # among the maximizer's
    span: LeastSquares
    optimum: Optimum
    deviance: float
    coefficients: Coefficients
    # For each predictor, the rows of its intercept, if it has one, and of its kept slopes in a
    # root of the inverse information.
    root: np.ndarray
    # The change in the slopes that one more step would make.
    next_step: np.ndarray
    start: Start
    is_separated: bool
    # Whether any start would have led to it.
    is_sure: bool

    @property
    def rank(self) -> int:
        return len(self.optimum.parameters)

    @property
    def sound(self) -> bool:
        return self.optimum.converged and not self.is_separated

    @property
    def slope_root(self) -> np.ndarray:
        return self.root[..., self.root.shape[-2] - len(self.span.kept) :, :]


class Basis(NamedTuple):
    """A likelihood as a function of the slopes on some array rows `Z`."""

    likelihood: Likelihood
    Z: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Part one model's parameters, or several's, into the slopes and the likelihood's own."""
        count = parameters.shape[-1] - len(self.likelihood.start)
        shape = (*parameters.shape[:-1], *self.likelihood.shape, len(self.Z))
        return parameters[..., :count].reshape(shape), parameters[..., count:]

    def predictor(self, parameters: np.ndarray) -> Numbers:
        slopes = self.split(parameters)[0]
        flat = slopes.reshape(math.prod(slopes.shape[:-1]), len(self.Z)) @ self.Z
        return flat.reshape(*slopes.shape[:-1], -1)

    def gradient(self, point: Evaluation, models: tuple[int, ...] = ()) -> np.ndarray:
        by_slope = point.by_eta.reshape(-1, len(self.weights)) @ self.Z.T
        parts = by_slope.reshape(*models, -1), np.reshape(point.by_own, (*models, -1))
        return np.concatenate(parts, axis=-1)

    def nearest_to(self, predictor: np.ndarray) -> Numbers:
        """Give the slopes, if `Z` is orthonormal."""
        each = np.broadcast_to(predictor, (*self.likelihood.shape, len(self.weights)))
        return ((each * self.weights) @ self.Z.T).ravel()

    def at(self, parameters: np.ndarray) -> Evaluation:
        eta = self.predictor(parameters) + self.offset
        return self.likelihood.at(eta, self.split(parameters)[1])

    def _derivatives(self, parameters: np.ndarray) -> Derivatives:
        point = self.at(parameters)
        value = float(point.log_likelihood)
        return Derivatives(value, self.gradient(point), point.information(self.Z))

    def climb(self, slopes: np.ndarray, own: np.ndarray) -> Optimum | None:
        return maximize(self._derivatives, np.append(slopes, own), float(self.weights.mean()))

    def climb_held(self, slopes: np.ndarray, own: np.ndarray) -> Optimum | None:
        """Climb with the likelihood's own parameters held, and then with them free."""

        def by_slopes(parameters: np.ndarray) -> Derivatives:
            value, gradient, information = self._derivatives(np.append(parameters, own))
            k = len(parameters)
            return Derivatives(value, gradient[:k], information[:k, :k])

        held = maximize(by_slopes, slopes, float(self.weights.mean()))
        return held and self.climb(held.parameters, own)

    def is_sure(self, peak: Optimum | None) -> bool:
        if peak is None or not peak.converged:
            return False
        return not self.likelihood.other_starts or bool(self.at(peak.parameters).is_sure)


class Maximizer:
    """Holds the coded columns of some blocks."""

    def __init__(self, likelihood: Likelihood, frame: Frame, blocks: Blocks, intercept: bool):
        self.likelihood, self.frame, self.intercept = likelihood, frame, intercept
        self.has_constant = intercept and not likelihood.absorbs_constant
        self.weights, self.X = frame.prior_weights, frame.matrix(blocks)
        if (seen := likelihood.informative(self.X)) is None:
            self._triangle = frame.triangle(blocks)
        else:
            precision = column_precisions(blocks, frame.codings)
            self.X, self._triangle = seen, reduce_arrays(seen, frame.y, self.weights, precision)

    @cached_property
    def system(self) -> System:
        return System(self._triangle, self.intercept)

    def _mean_offset(self, offset: np.ndarray) -> float:
        """Give the part of an offset that the likelihood is left to absorb."""
        absorbs = self.likelihood.absorbs_constant
        return float(self.weights @ offset / self.weights.sum()) if absorbs else 0.0

    def basis(
        self, span: LeastSquares, columns: Sequence[int], offset: np.ndarray | None = None
    ) -> Basis:
        offset = self.frame.offsets if offset is None else offset
        Z = np.empty((self.has_constant + len(span.kept), len(offset)))
        Z[: self.has_constant] = 1 / span.root_weight
        for rows in row_slices(len(offset), len(columns) + 2):
            Z[self.has_constant :, rows] = span.orthonormal(self.X[list(columns), rows])
        return Basis(self.likelihood, Z, self.weights, offset - self._mean_offset(offset))

    def row_scores(self, maximum: Maximum) -> Numbers:
        """Give each row's part of the gradient, in the parameters of the optimum."""
        basis = self.basis(maximum.span, maximum.columns)
        return basis.at(maximum.optimum.parameters).row_scores(basis.Z)

    def coefficients(
        self, level: Numbers, slopes: np.ndarray, center: np.ndarray, own: np.ndarray
    ) -> Coefficients:
        """Undo the centring of a fit `level + slopes @ (x - center)`."""
        shift = slopes @ center
        if self.likelihood.absorbs_constant:
            shift = shift + self._mean_offset(self.frame.offsets)
            return Coefficients(0.0, slopes, self.likelihood.reported(own, shift))
        return Coefficients(level - shift, slopes, self.likelihood.reported(own, 0.0))

    def level_and_slopes(
        self, span: LeastSquares, on_basis: np.ndarray
    ) -> tuple[Numbers, np.ndarray]:
        """Turn slopes on a model's basis into a level, and slopes on its columns."""
        slopes = np.zeros((*on_basis.shape[:-1], len(span.center)))
        slopes[..., span.kept] = on_basis[..., self.has_constant :] @ span.inverse.T
        return on_basis[..., : self.has_constant].sum(axis=-1) / span.root_weight, slopes

    def fit(
        self,
        columns: Sequence[int],
        *,
        start: Start | None = None,
        offset: np.ndarray | None = None,
    ) -> Maximum:
        """Fit some columns, perhaps from the nearest that they can come to another fit."""
        span = least_squares(self._triangle.take(columns), self.intercept)
        if (count := span.rank * math.prod(self.likelihood.shape)) > limits.PARAMETERS:
            raise LimitError(
                f"The model has {count:,} coefficients, and the limit for its kind is "
                f"{limits.PARAMETERS:,}. Use fewer terms, or merge levels or classes."
            )
        basis = self.basis(span, columns, offset)
        optimum = _highest_peak(basis, start)
        on_basis, own = basis.split(optimum.parameters)
        root = np.moveaxis(basis.split(optimum.root.T)[0], 0, -1)
        return Maximum(
            list(columns),
            span,
            optimum,
            deviance=max(2 * (self.likelihood.ceiling - optimum.log_likelihood), 0.0),
            coefficients=self.coefficients(
                *self.level_and_slopes(span, on_basis), span.center, own
            ),
            root=(span.root if self.has_constant else span.inverse) @ root,
            next_step=self.level_and_slopes(span, basis.split(optimum.next_step)[0])[1],
            start=Start(basis.predictor(optimum.parameters), own),
            is_separated=bool(np.abs(basis.predictor(optimum.next_step)).max() > _STILL_MOVING),
            is_sure=basis.is_sure(optimum),
        )


def _highest_peak(basis: Basis, start: Start | None) -> Optimum:
    near = None if start is None else basis.climb(basis.nearest_to(start.predictor), start.own)
    if near is not None and basis.is_sure(near):
        return near
    own = basis.likelihood.start
    peaks = [_first_peak(basis), *(basis.climb(slopes, own) for slopes in _rough_slopes(basis))]
    if not basis.is_sure(peaks[0]):
        peaks += _second_looks(basis)
    if not (found := [peak for peak in peaks if peak is not None]):
        raise DataError(
            "No coefficients were found that give every row a likelihood. Rescale any offset, "
            "and for counts use the log link."
        )
    # The first that converged is kept, unless another is higher by more than rounding.
    best = max(peak.log_likelihood for peak in found)
    highest = [peak for peak in found if peak.log_likelihood >= best - 1e-9 * abs(best)]
    return max(highest, key=lambda peak: peak.converged)


def _second_looks(basis: Basis) -> Iterator[Optimum | None]:
    """Climb from the other starts. If one stalls, approach it by way of easier likelihoods."""
    likelihood = basis.likelihood
    for own in likelihood.other_starts:
        starts = (basis.nearest_to(guess - basis.offset) for guess in likelihood.guesses)
        slopes = next(
            (s for s in starts if np.isfinite(basis.at(np.append(s, own)).log_likelihood)), None
        )
        if slopes is None:
            continue
        yield (peak := basis.climb_held(slopes, own))
        if peak is None or not peak.converged:
            for easier in likelihood.approaches():
                if (peak := basis._replace(likelihood=easier).climb_held(slopes, own)) is None:
                    break
                slopes, own = basis.split(peak.parameters)
            yield peak


def _first_peak(basis: Basis) -> Optimum | None:
    for guess in basis.likelihood.guesses:
        if peak := basis.climb(basis.nearest_to(guess - basis.offset), basis.likelihood.start):
            return peak
    return _from_null(basis)


def _from_null(basis: Basis) -> Optimum | None:
    """Start from slopes that cancel what they can of the offset, and double up to the rest.

    A wide offset would put rows so far in a tail that their derivatives had no digits left.
    """
    slopes, own = -basis.nearest_to(basis.offset), basis.likelihood.start
    left = np.abs(basis.offset + basis.predictor(np.append(slopes, own))).max()
    halvings = int(np.ceil(np.log2(max(left / _SAFE_OFFSET, 1))))
    slopes = slopes / 2**halvings
    for remaining in range(halvings, -1, -1):
        peak = basis._replace(offset=basis.offset / 2**remaining).climb(slopes, own)
        if peak is None:
            break
        slopes, own = basis.split(2 * peak.parameters)
    return peak


def _rough_slopes(basis: Basis) -> Iterator[np.ndarray]:
    """Yield rough slopes, with and without heed to the outlying rows that can make a peak."""
    rough, Z = basis.likelihood.rough_predictor, basis.Z
    if rough is None:
        return
    distances = np.einsum("kn,kn->n", Z, Z) * basis.weights.sum() / max(len(Z), 1)
    X = np.vstack([Z, np.ones(len(rough))])
    for power, stretch in ((0, 1), (2, 1), (2, 4)):
        root_weights = np.sqrt(basis.weights / (1 + distances) ** power)
        target = (stretch * rough - basis.offset) * root_weights
        yield np.linalg.lstsq((X * root_weights).T, target, rcond=None)[0][:-1]
