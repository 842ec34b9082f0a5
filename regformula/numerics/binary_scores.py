"""How well log odds tell successes from failures, and how near they are to the true ones.

Each row has a weight of successes and one of failures, so that counts give what their trials would.
"""

import numpy as np

from regformula.numerics.concordance import TIED_RISKS
from regformula.numerics.newton import Derivatives, maximize

# At a true peak, another step would change no standardised coefficient by anything like this much.
_STILL_MOVING = 1e-3


def area_under_curve(
    risk: np.ndarray, successes: np.ndarray, failures: np.ndarray, folds: np.ndarray
) -> float:
    """Of a success and a failure in one fold, tell how often the success has more risk.

    A tie counts a half. Folds are numbered from 0. Without such a pair of rows the area is NaN.
    """
    order = np.argsort(risk)
    order = order[np.argsort(folds[order], kind="stable")]
    risk, successes, failures, folds = risk[order], successes[order], failures[order], folds[order]
    begins_fold = folds[1:] != folds[:-1]
    if begins_fold.all():
        return np.nan
    # A level is one risk in one fold.
    begins_level = begins_fold | (risk[1:] - risk[:-1] > TIED_RISKS * np.abs(risk).mean())
    starts = np.flatnonzero(np.append(True, begins_level))
    by_level, by_fold = np.add.reduceat(failures, starts), np.bincount(folds, failures)
    in_earlier_folds = (by_fold.cumsum() - by_fold)[folds[starts]]
    outranked = by_level.cumsum() - by_level / 2 - in_earlier_folds
    pairs = np.bincount(folds, successes) @ by_fold
    return float(np.add.reduceat(successes, starts) @ outranked / pairs) if pairs else np.nan


def calibration_line(
    log_odds: np.ndarray, successes: np.ndarray, failures: np.ndarray
) -> tuple[float, float]:
    """Give the intercept and slope of a logistic regression on predicted log odds (Cox 1958).

    They are NaN if the log odds are all the same, or separate the outcomes.
    """
    trials = successes + failures
    center, spread = log_odds.mean(), log_odds.std()
    if not spread > 1e-10 * abs(center):
        return np.nan, np.nan
    x = (log_odds - center) / spread
    powers = np.array([np.ones(len(x)), x, x * x])

    def derivatives(line: np.ndarray) -> Derivatives:
        eta = line[0] + line[1] * x
        # The odds of the less likely outcome, which cannot overflow.
        odds = np.exp(-np.abs(eta))
        likelier = 1 / (1 + odds)
        chances = np.where(eta > 0, likelier, odds * likelier)
        value = successes @ eta - trials @ (np.maximum(eta, 0) - np.log(likelier))
        moments = powers @ (trials * odds * likelier * likelier)
        gradient = powers[:2] @ (successes - trials * chances)
        return Derivatives(value, gradient, np.array([moments[:2], moments[1:]]))

    # Calibrated predictions need no step from the first start. Wild ones have no curvature there.
    for start in ([center, spread], [0.0, 0.0]):
        peak = maximize(derivatives, np.array(start), float(trials.mean()))
        if peak and peak.converged and np.abs(peak.next_step).max() < _STILL_MOVING:
            level, rise = peak.parameters
            return float(level - rise * center / spread), float(rise / spread)
    return np.nan, np.nan
