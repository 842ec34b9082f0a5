"""A standard normal restricted to a union of intervals, worked in logs for the far tails."""

import numpy as np
from scipy import special


def _log_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Give the log probability of the intervals on the last axis together."""
    # The lower tail is the accurate one, so intervals on the right are mirrored.
    mirror = low + high > 0
    low, high = np.where(mirror, -high, low), np.where(mirror, -low, high)
    top = special.log_ndtr(high)
    each = np.where(high > low, top + np.log(-np.expm1(special.log_ndtr(low) - top)), -np.inf)
    return np.logaddexp.reduce(each, axis=-1)


def log_odds_above(intervals: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Give the log odds of a draw above zero, for each of some means."""
    low, high = intervals.T
    shift = mean[..., None]
    above = _log_mass(np.maximum(low, 0) - shift, np.maximum(high, 0) - shift)
    return above - _log_mass(np.minimum(low, 0) - shift, np.minimum(high, 0) - shift)


def p_value(intervals: np.ndarray, mean: float) -> float:
    """Give the two-sided p-value of a draw at zero."""
    return float(2 * special.expit(-np.abs(log_odds_above(intervals, np.array(mean)))))


def confidence_limits(intervals: np.ndarray, level: float) -> np.ndarray:
    """Give the range of means under which a draw at zero is not in either tail."""
    targets = special.logit([(1 - level) / 2, (1 + level) / 2])
    # Bisect on asinh, as the limits run far off when the draw is near an edge of the set.
    low, high = np.full(2, -15.0), np.full(2, 15.0)
    for _ in range(45):
        middle = (low + high) / 2
        beyond = log_odds_above(intervals, np.sinh(middle)) > targets
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return np.where(np.abs(low) > 14.9, np.sign(low) * np.inf, np.sinh(low))
