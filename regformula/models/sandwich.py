"""Covariances that trust the estimates and not the model's account of their spread.

With s the rows' scores and B the inverse of the information, each is B M B. Rows that are
independent give M = sum of s s', each times a correction for its leverage (MacKinnon and White
1985; Cribari-Neto 2004). Clusters sum their rows' scores first, and several ways of clustering
combine by inclusion and exclusion (Cameron, Gelbach and Miller 2011).

M is summed a chunk of rows at a time, in the coordinates in which B is the identity.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd
lazy from scipy import sparse

from regformula.design.rows import Frame
from regformula.errors import ModelError, listing, warn
from regformula.numerics.arrays import Numbers
from regformula.numerics.held_out import FULL_LEVERAGE
from regformula.numerics.triangle import GRAM_INFLATION, row_slices
from regformula.protocols.covariance import Covariance, RowScores, signed_root
from regformula.protocols.kind import Fit

type HcType = Literal["HC0", "HC1", "HC2", "HC3", "HC4"]


def _frame(fit: Fit) -> Frame:
    frame = fit.design.rows.in_memory("A robust covariance")
    if fit.n_observations <= fit.estimates.rank and fit.kind.has_leverages:
        raise ModelError(
            "The model fits its rows exactly, so it has no residuals to make a robust covariance "
            "from. Use fewer terms."
        )
    return frame


def _counts(fit: Fit, frame: Frame) -> np.ndarray:
    """Give how many independent observations each row stands for."""
    are_counts = fit.kind.weights_are_counts and not np.any(frame.prior_weights % 1)
    return frame.prior_weights if are_counts else np.ones(frame.n)


def _chunks(fit: Fit) -> Iterator[tuple[slice, RowScores]]:
    done = 0
    for scores in fit.row_scores():
        yield slice(done, done + len(scores.factors)), scores
        done += len(scores.factors)


def _around(fit: Fit, meat: np.ndarray, name: str) -> Covariance:
    own = fit.estimates.own_covariance
    if not np.isfinite(meat).all():
        raise ModelError(
            "The model has as many parameters as rows, so use type='HC0' or fewer terms."
        )
    root, signs = signed_root(meat)
    return own._replace(root=own.root @ root, signs=signs, name=name)


def _inflation(type: HcType, leverages: np.ndarray | None, n: float, rank: int) -> Numbers:
    """Give what a row's squared score is multiplied by."""
    if type in ("HC0", "HC1"):
        return 1 if type == "HC0" else np.divide(n, n - rank)
    assert leverages is not None
    power = {"HC2": 1, "HC3": 2}.get(type) or np.minimum(4, n * leverages / rank)
    return 1 / (1 - leverages) ** power


def by_row(fit: Fit, type: HcType) -> Covariance:
    """Allow each row a variance of its own."""
    frame, rank = _frame(fit), fit.estimates.root.shape[1]
    needs_leverages = type not in ("HC0", "HC1")
    if needs_leverages and not fit.kind.has_leverages:
        raise ModelError(
            f"{type} corrects for leverage, which is not defined for {fit.kind.description}. "
            "Use 'HC0' or 'HC1'."
        )
    counts = _counts(fit, frame)
    n, meat, is_alone = counts.sum(), np.zeros((rank, rank)), np.zeros(frame.n, dtype=bool)
    for rows, (directions, factors, whitening, weights) in _chunks(fit):
        scores, leverages = whitening @ directions, None
        if weights is not None:
            leverages = weights * np.einsum("ij,ij->j", scores, scores)
            is_alone[rows] = leverages > FULL_LEVERAGE
        scores *= factors * np.sqrt(_inflation(type, leverages, n, rank) / counts[rows])
        meat += scores @ scores.T
    if is_alone.any():
        cause = f"the leverage is 1 in row {listing(frame.row_labels[is_alone])}"
        remedy = "Merge the levels that have one row, or drop those rows"
        if needs_leverages:
            raise ModelError(f"{type} is undefined: {cause}. {remedy}, or use 'HC1'.")
        warn(f"{type} understates the errors of coefficients that rest on one row: {cause}.")
    return _around(fit, meat, type)


def _crossed(groups: Sequence[np.ndarray]) -> np.ndarray:
    """Number the combinations of some groups that have rows, from 0."""
    codes = groups[0]
    for other in groups[1:]:
        codes = pd.factorize(codes * (other.max() + 1) + other)[0]
    return codes


def _squared(scores: np.ndarray, whitening: np.ndarray) -> Numbers:
    """Whiten some scores, with an array row for each, and sum their outer products.

    To whiten the sum instead is cheaper, and serves unless that cancels too many digits.
    """
    gram = scores.T @ scores
    meat, sizes = whitening @ gram @ whitening.T, np.sqrt(gram.diagonal())
    is_in_range = np.all((sizes < 1e130) & ((sizes > 1e-130) | ~whitening.any(axis=0)))
    if is_in_range and np.all((np.abs(whitening) @ sizes) ** 2 < GRAM_INFLATION * meat.diagonal()):
        return meat
    parts = (scores[rows] @ whitening.T for rows in row_slices(len(scores), len(gram) + 2))
    return sum(part.T @ part for part in parts)


class _ClusterSums:
    """Sums the scores within each cluster. A cluster of one row needs no sum of its own."""

    def __init__(self, codes: np.ndarray, whitening: np.ndarray) -> None:
        sizes = np.bincount(codes)
        self.count, self._codes, self._is_shared = len(sizes), codes, sizes > 1
        self._places = np.cumsum(self._is_shared) - 1
        self._sums = np.zeros((self._places[-1] + 1, whitening.shape[1]))
        self._whitening, self._of_singles = whitening, 0
        self._numbers = np.empty(len(sizes), dtype=np.intp)

    def add(self, rows: slice, directions: np.ndarray, factors: np.ndarray) -> None:
        """Take in some rows, with an array row for each."""
        codes, numbers, order = self._codes[rows], self._numbers, np.arange(len(factors) + 1)
        # Of the rows that write to one cluster's cell, one is left in it.
        numbers[codes] = order[:-1]
        present = codes[numbers[codes] == order[:-1]]
        shared, singles = present[self._is_shared[present]], present[~self._is_shared[present]]
        numbers[np.append(shared, singles)] = order[: len(present)]
        membership = sparse.csc_array((factors, numbers[codes], order), (len(present), len(codes)))
        of_shared, of_singles = np.split(membership @ directions, [len(shared)])
        of_shared += self._sums.take(self._places[shared], axis=0)
        self._sums[self._places[shared]] = of_shared
        if len(singles):
            self._of_singles += _squared(of_singles, self._whitening)

    @property
    def meat(self) -> Numbers:
        return self._of_singles + _squared(self._sums, self._whitening)


def by_cluster(
    fit: Fit, groups: Sequence[np.ndarray], type: HcType, *, cadjust: bool, name: str
) -> Covariance:
    """Allow any dependence between rows that share one of some groups, each numbered from 0."""
    n, rank = _counts(fit, _frame(fit)).sum(), fit.estimates.root.shape[1]
    ways: list[tuple[int, _ClusterSums]] = []
    for rows, scores in _chunks(fit):
        ways = ways or [
            ((-1) ** (size + 1), _ClusterSums(_crossed(some), scores.whitening))
            for size in range(1, len(groups) + 1)
            for some in itertools.combinations(groups, size)
        ]
        directions = np.ascontiguousarray(scores.directions.T)
        for _, sums in ways:
            sums.add(rows, directions, scores.factors)
    meat = np.zeros((rank, rank))
    for sign, sums in ways:
        meat += sign * (sums.count / (sums.count - 1) if cadjust else 1) * sums.meat
    return _around(fit, meat * (np.divide(n - 1, n - rank) if type == "HC1" else 1), name)
