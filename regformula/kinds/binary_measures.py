"""The discrimination and calibration of any model that gives the chance of one event."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from regformula.design.rows import Frame
from regformula.numerics.binary_scores import area_under_curve, calibration_line


def binary_measures(folds: Sequence[tuple[Frame, np.ndarray]]) -> dict[str, float]:
    """Judge the log odds of each fold's rows. A row of several trials counts as those would."""
    log_odds = np.concatenate([each for _, each in folds])
    successes = np.concatenate([rows.prior_weights * rows.y for rows, _ in folds])
    failures = np.concatenate([rows.prior_weights * (1 - rows.y) for rows, _ in folds])
    numbers = np.repeat(np.arange(len(folds)), [rows.n for rows, _ in folds])
    chances = special.expit(log_odds)
    squares = successes @ (1 - chances) ** 2 + failures @ chances**2
    auc = intercept = slope = np.nan
    if np.isfinite(log_odds).all():
        auc = area_under_curve(log_odds, successes, failures, numbers)
        intercept, slope = calibration_line(log_odds, successes, failures)
    return {
        "auc": auc,
        "brier": float(squares / (successes.sum() + failures.sum())),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
    }
