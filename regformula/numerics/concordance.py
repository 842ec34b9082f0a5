"""Harrell's concordance: of two rows at risk, how often the one with the event has more risk.

Two events at one moment are not compared, and a tie in risk counts a half. The standard error is
the infinitesimal jackknife's, as in the vignette on concordance of R's survival package.
"""

from typing import NamedTuple

import numpy as np

from regformula.numerics.arrays import Numbers, sums_by
from regformula.numerics.risk_sets import RiskSets, tied_ranks

# Equal rows can get predictors that differ by rounding.
TIED_RISKS = 1e-13


class Pairs(NamedTuple):
    """By row: the weight of its pairs, and that of the concordant less the discordant."""

    compared: np.ndarray
    surplus: np.ndarray

    @property
    def concordance(self) -> float:
        return float((1 + self.surplus.sum() / self.compared.sum()) / 2)

    @property
    def standard_error(self) -> float:
        total = self.compared.sum()
        influence = (self.surplus - self.compared * self.surplus.sum() / total) / total
        return float(np.sqrt(influence @ influence))


def count_pairs(sets: RiskSets, weights: np.ndarray, risk: np.ndarray, *, by_both: bool) -> Pairs:
    """Count each pair under its survivor, or `by_both` its rows, as the standard error needs."""
    ranks, events = tied_ranks(risk, TIED_RISKS)[0], sets.events
    # A row outlives the events of these moments.
    first, stop = sets.first, sets.stop.copy()
    stop[events] -= 1
    outlived = sets.among_moments(first, stop)
    compared = outlived.by_interval(sets.of_events(weights[events]))
    if by_both:
        compared[events] += outlived.by_place(weights)[sets.event_moments]

    # Line up the events with marks that close and open each row's interval. The events in it are
    # those before its close, less those before its opening.
    closing, opening = (np.flatnonzero((stop > first) & (ends > 0)) for ends in (stop, first))
    rows = np.concatenate([closing, opening, events])
    signs = np.repeat([1.0, -1.0, 0.0], [len(closing), len(opening), len(events)])
    places = np.concatenate([stop[closing], first[opening], sets.event_moments])
    order = np.argsort(places, kind="stable")
    rows, signs = rows[order], signs[order]
    is_event = signs == 0
    as_event, as_mark = weights[rows] * is_event, weights[rows] * signs
    above = _above_earlier(ranks[rows], np.array([as_event, as_mark][: 1 + by_both]))
    surplus = -signs * above[0]
    if by_both:
        by_rank = np.bincount(ranks[rows], as_mark)
        above_all_marks = (2 * np.cumsum(by_rank) - by_rank - by_rank.sum())[ranks[rows]]
        surplus += is_event * (above_all_marks - above[1])
    return Pairs(weights * compared, weights * sums_by(rows, surplus, len(weights)))


def _above_earlier(ranks: np.ndarray, weights: np.ndarray) -> Numbers:
    """For each item, total the weights of the earlier items of lower rank, less those of higher.

    A radix sort, from the highest bit, keeps together and in order the items that agree so far.
    Among those, each whose next bit is 1 outranks each whose next bit is 0.
    """
    order, lower = np.arange(len(ranks), dtype=np.int32), np.zeros_like(weights)
    earlier, ranks = np.cumsum(weights, axis=1) - weights, ranks.astype(np.int32)
    for bit in range(int(ranks.max()).bit_length() - 1, -1, -1):
        is_zero = ranks & (1 << bit) == 0
        below = _running_in_runs(ranks >> (bit + 1), weights * is_zero)
        zeros, ones = np.flatnonzero(is_zero), np.flatnonzero(~is_zero)
        moved = np.concatenate([zeros, ones])
        ranks, order, weights, lower = (a.take(moved, -1) for a in (ranks, order, weights, lower))
        lower[:, len(zeros) :] += below.take(ones, -1)
    result = np.empty_like(lower)
    result[:, order] = 2 * lower + _running_in_runs(ranks, weights.copy()) - weights
    return result - earlier


def _running_in_runs(keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Turn weights, in place, into their running totals within each run of one key."""
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    np.cumsum(weights, axis=1, out=weights)
    if len(starts):
        lengths = np.diff(starts, append=len(keys))
        weights[:, starts[0] :] -= np.repeat(weights.take(starts - 1, -1), lengths, axis=1)
    return weights
