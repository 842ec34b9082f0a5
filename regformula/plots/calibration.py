"""Held-out predictions set against what was observed, in groups of rows with like predictions.

Everything comes from the columns of `Validation.predictions`. A row that was held out in several
repeats is still one row, so `copies` widens the intervals to what one repeat would give.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.errors import ModelError, silenced
from regformula.kinds.cox.kind import coxph
from regformula.kinds.panels import equal_groups
from regformula.numerics.distributions import critical_value

LEVEL = 0.95
_ROWS_IN_GROUP, _FEWEST_GROUPS, _MOST_GROUPS = 15, 3, 10


class Groups(NamedTuple):
    """Each group's mean prediction, what was observed in it, and the limits of that."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def weights_of(rows: pd.DataFrame) -> np.ndarray:
    return rows["weight"].to_numpy(float) if "weight" in rows else np.ones(len(rows))


def _numbered(predicted: np.ndarray, weights: np.ndarray, n: float) -> np.ndarray:
    """Number groups of equal weight from 0, with as many groups as n observations can fill."""
    count = int(np.clip(n // _ROWS_IN_GROUP, _FEWEST_GROUPS, _MOST_GROUPS))
    return np.unique(equal_groups(predicted, weights, count), return_inverse=True)[1]


def _means(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(np.bincount(groups, weights * values) / np.bincount(groups, weights))


def mean_groups(
    predicted: np.ndarray, observed: np.ndarray, weights: np.ndarray, copies: float
) -> Groups:
    """The t intervals go by the spread of each group's errors."""
    groups = _numbered(predicted, weights, len(predicted) / copies)
    x, y = _means(groups, predicted, weights), _means(groups, observed, weights)
    shares = weights / np.bincount(groups, weights)[groups]
    about_mean = observed - predicted - (y - x)[groups]
    n = np.bincount(groups) / copies
    variances = np.bincount(groups, (shares * about_mean) ** 2) * copies * n / (n - 1)
    half = np.sqrt(variances) * [critical_value(LEVEL, size - 1) for size in n]
    return Groups(x, y, y - half, y + half)


def share_groups(
    chances: np.ndarray, events: np.ndarray, weights: np.ndarray, copies: float
) -> Groups:
    """The intervals are Wilson's. Whole weights are counts, and others give Kish's effective n."""
    if np.any(weights % 1):
        weights = weights * weights.sum() / (weights @ weights)
    groups = _numbered(chances, weights, weights.sum() / copies)
    share, n = _means(groups, events, weights), np.bincount(groups, weights) / copies
    pull = critical_value(LEVEL, np.inf) ** 2 / n
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return Groups(_means(groups, chances, weights), share, centre - half, centre + half)


def hazard_groups(rows: pd.DataFrame, copies: float, *, stratified: bool) -> Groups:
    """Give log relative hazards, in groups with equal numbers of events.

    A Cox model with the prediction as its offset finds how far each group is from that prediction
    (Grønnesby and Borgan 1996). The baseline is estimated anew, so these gaps average zero.
    """
    predicted, events = rows["predicted"].to_numpy(float), rows["observed"].to_numpy(float)
    weights = weights_of(rows)
    groups = _numbered(predicted, weights * events, events.sum() / copies) if events.any() else [0]
    if (count := max(groups) + 1) < 2:
        raise ModelError("These rows have too few events, or too few predictions, to plot.")
    times = "start, time" if "start" in rows else "time"
    formula = f"Surv({times}, observed) ~ factor(group) + offset(predicted)"
    with silenced():
        table = rows.reset_index(drop=True).assign(group=groups, weight=weights)
        fit = coxph(formula + (" + strata(stratum)" if stratified else ""), table, weights="weight")
    estimates = fit._fit.estimates
    about_mean = (np.eye(count) - 1 / count)[1:]
    x = _means(np.asarray(groups), predicted, weights)
    y = x + estimates.values @ about_mean
    errors = estimates.covariance.errors_of(np.arange(count - 1), about_mean) * np.sqrt(copies)
    half = critical_value(LEVEL, np.inf) * errors
    return Groups(x, y, y - half, y + half)
