"""Fits the generalized linear models one move away from a peak, all together.

Each candidate starts from the quadratic approximation at the peak, which also gives its approximate
inverse Hessian: the peak's own, less the directions that a drop takes away or plus those that an
addition brings. Limited-memory BFGS corrects that from there, so an iteration needs only predictors
and gradients, which are two matrix products for a whole batch of candidates.

A result counts only once it is shown to be the optimum. The log-likelihood must be concave, so that
a level point is the peak. A gradient also vanishes where means run to an edge, but so does the
curvature there: if each row keeps at least a share c of the curvature that it has in the current
fit, a Newton step can gain at most 1/c times what the current fit's Hessian predicts.

The iterations measure the change from the peak's parameters in units in which their covariance is
the identity. A drop is then a projection. Subtracting from the covariance itself would square the
condition number, and rounding would let a dropped term back in.

In shapes, g counts candidates, d a move's directions, k the peak's parameters and n the rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regformula.kinds.glm.peak import Peak, Standardised
from regformula.kinds.glm.problem import Problem
from regformula.numerics.arrays import Numbers
from regformula.numerics.quasi_newton import quasi_newton_steps
from regformula.numerics.system import by_length, clear_residual
from regformula.numerics.triangle import inverses, orthonormal

# A candidate that is slower than this is separated or far away, and is left to IRLS.
_ITERATIONS = 12
# The predicted fall in scaled deviance at which a candidate is done. That fall is then credited.
_TOLERANCE = 1e-6
# The most that may be left to gain, by the bound above.
_BOUND = 1e-3
_BATCH_CELLS = 2**16
# Past this condition number of the peak's columns, rounding in a projection shows in a deviance.
_CONDITION = 1e7

type Groups = Sequence[Sequence[int]]


class _Batch(NamedTuple):
    """Moves of one sign and width. Their parameters are the k changes, then any that they add."""

    positions: np.ndarray
    parameters: np.ndarray  # (g, k) for drops and (g, k + d) for additions
    directions: np.ndarray  # (g, d, parameters)
    # The rows of the standardised `X` that each adds, and their values. A drop has none.
    own: np.ndarray
    added: np.ndarray

    def take(self, some: np.ndarray) -> _Batch:
        return _Batch(*[array[some] for array in self])


class Settled(NamedTuple):
    """Candidates that are shown to be at their peaks."""

    positions: np.ndarray  # among the drops, then the additions
    rank_change: int
    deviances: np.ndarray
    parameters: np.ndarray  # for every row of the standardised `X`


def fit_candidates(
    data: Standardised, peak: Peak, dropped: Groups, added: Groups
) -> Iterator[Settled]:
    """Drop or add each group of rows of `X`, and yield the candidates that settle."""
    if np.vdot(peak.root, peak.root) * peak.weights.sum() > _CONDITION**2:
        return
    size = min(max(8, _BATCH_CELLS // len(peak.score)), 64)
    for batch in _drops(peak, dropped, size):
        yield from _advance(data.problem, peak, batch, sign=-1)
    for positions, own in _stacks(added, size):
        # More parameters than rows are bound to be aliased.
        if len(peak.kept) + own.shape[1] <= len(peak.score):
            batch = _additions(data, peak, len(dropped) + positions, own)
            yield from _advance(data.problem, peak, batch, sign=1)


def _stacks(groups: Groups, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Stack groups of one width, so many at a time. Empty groups are passed over."""
    for positions, stack in by_length(groups):
        for first in range(0, len(stack) if stack.size else 0, size):
            yield positions[first : first + size], stack[first : first + size]


def _drops(peak: Peak, groups: Groups, size: int) -> Iterator[_Batch]:
    """Start each drop, but for those whose place an aliased column might take."""
    place = {row: i for i, row in enumerate(peak.kept.tolist())}

    def places(group: Sequence[int]) -> list[int]:
        for aliased, parts in peak.aliases.items():
            if aliased not in group and not parts.isdisjoint(group):
                return []
        return [place[row] for row in group if row in place]

    for positions, stack in _stacks(list(map(places, groups)), size):
        directions, L = orthonormal(peak.root[stack])
        effects = np.matvec(inverses(L), peak.parameters[stack])
        start = -np.vecmat(effects, directions)
        yield _Batch(positions, start, directions, stack[:, :0], np.empty((len(stack), 0, 0)))


def _additions(data: Standardised, peak: Peak, positions: np.ndarray, own: np.ndarray) -> _Batch:
    """Start each addition, but for those that may be partly aliased."""
    added, root_weights = data.problem.X[own], np.sqrt(peak.weights)
    columns = added.reshape(own.size, -1)
    along = (columns * peak.weights) @ peak.Z.T @ peak.root
    residuals = along @ peak.root.T @ peak.Z
    np.subtract(columns, residuals, out=residuals)
    residuals *= root_weights
    lengths = np.sqrt(np.vecdot(along, along) + np.vecdot(residuals, residuals)).reshape(own.shape)
    basis, L = orthonormal(residuals.reshape(added.shape))
    effects = basis @ (peak.score / root_weights)
    along = along.reshape(*own.shape, len(peak.kept))

    own_parts = np.abs(L.diagonal(axis1=1, axis2=2)) / lengths
    rounding = data.rounding[own].max(axis=1) + data.rounding[peak.kept].max(initial=0)
    is_new = own_parts.min(axis=1) > clear_residual(rounding)
    if not is_new.all():
        positions, own, added, L, effects, along = (
            array[is_new] for array in (positions, own, added, L, effects, along)
        )
    # Move each new parameter, and let the peak's follow as they would.
    mix = inverses(L)
    directions = np.concatenate([-mix @ along, mix], axis=2)
    return _Batch(positions, np.vecmat(effects, directions), directions, own, added)


def _advance(problem: Problem, peak: Peak, batch: _Batch, sign: int) -> Iterator[Settled]:
    """Take a batch uphill, and yield its candidates as they settle."""
    family, k, parameters = problem.family, len(peak.kept), batch.parameters
    covariance = np.eye(parameters.shape[1])
    covariance[k:] = 0
    has_offset = problem.offset.any()
    history: list[tuple[np.ndarray, np.ndarray]] = []
    step = previous = parameters
    for iteration in range(_ITERATIONS if len(parameters) else 0):
        eta = peak.moved(parameters[:, :k]) @ peak.Z
        if has_offset:
            eta += problem.offset
        if sign > 0:
            eta += np.einsum("gd,gdn->gn", parameters[:, k:], batch.added)
        mu = family.curves.mean(eta)
        score = family.score(problem.y, eta, mu)
        score *= problem.weights
        gradient = score @ peak.Z.T @ peak.root
        if sign > 0:
            gradient = np.concatenate([gradient, np.matvec(batch.added, score)], axis=1)
        if iteration:
            history.append((step, previous - gradient))
        first_hessian = covariance, sign, batch.directions
        step, previous = quasi_newton_steps(gradient, history, *first_hessian), gradient
        parameters, fall = parameters + step, np.vecdot(gradient, step)
        if fall.min() >= _TOLERANCE * peak.dispersion:
            continue
        going = fall > 0
        done = (np.abs(fall) < _TOLERANCE * peak.dispersion).nonzero()[0]
        if len(done):
            # An overshoot teaches BFGS a huge curvature, and with it a tiny step far from the top.
            plain = quasi_newton_steps(gradient, [], *first_hessian) if history else step
            plain_falls = np.vecdot(gradient, plain)[done]
            deviances = _if_optimal(problem, peak, eta[done], mu[done], plain_falls)
            is_optimal = np.isfinite(deviances)
            done = done[is_optimal]
            going[done] = False
            on_all = np.zeros((len(done), len(problem.X)))
            on_all[:, peak.kept] = peak.moved(parameters[done, :k])
            if sign > 0:
                np.put_along_axis(on_all, batch.own[done], parameters[done, k:], axis=1)
            change = sign * batch.directions.shape[1]
            yield Settled(batch.positions[done], change, deviances[is_optimal] - fall[done], on_all)
        left = going.nonzero()[0]
        if not len(left):
            return
        batch, parameters = batch.take(left), parameters[left]
        step, previous = step[left], previous[left]
        history = [(s[left], change[left]) for s, change in history]


def _if_optimal(
    problem: Problem, peak: Peak, eta: np.ndarray, mu: np.ndarray, predicted_falls: np.ndarray
) -> Numbers:
    """Give the deviance of each fit that is shown to be at its peak, and NaN for the others."""
    family = problem.family
    deviances = family.deviance(problem.y, mu, problem.weights)
    least_shares = (family.information(eta, mu) * (problem.weights / peak.weights)).min(axis=1)
    allowed = np.minimum(10 * _TOLERANCE, _BOUND * least_shares)
    if not family.fixed_dispersion:
        allowed *= np.minimum(peak.dispersion, deviances / len(problem.y))
    return np.where(predicted_falls < allowed, deviances, np.nan)
