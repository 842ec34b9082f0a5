"""The diagnostic panels that suit any kind of residual."""

from collections.abc import Callable, Sequence

import numpy as np

from regformula.numerics.arrays import sums_by
from regformula.protocols.views import Line, Panel

_BINS = 10


def residual_panel(x_label: str, y_label: str, x: np.ndarray, residuals: np.ndarray) -> Panel:
    zero = Line(x=float(np.mean(x)), y=0, slope=0)
    title = "Residuals vs Fitted"
    return Panel(title, x_label, y_label, x, residuals, np.abs(residuals), reference=zero)


def quantile_panel(
    label: str, values: np.ndarray, quantile: Callable[[np.ndarray], np.ndarray]
) -> Panel:
    """Set values against a distribution's quantiles, with a line through their quartiles."""
    known = np.isfinite(values)
    count = known.sum()
    offset = 3 / 8 if count <= 10 else 1 / 2
    expected = quantile((np.argsort(np.argsort(values)) + 1 - offset) / (count + 1 - 2 * offset))
    line = None
    if count > 3:
        x, y = (np.quantile(each[known], [0.25, 0.75]) for each in (expected, values))
        line = Line(x[0], y[0], slope=(y[1] - y[0]) / (x[1] - x[0]))
    return Panel(
        "Q-Q Residuals",
        "Theoretical quantiles",
        label,
        expected,
        values,
        extremity=np.abs(values),
        has_trend=False,
        reference=line,
    )


def equal_groups(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Put rows in order into groups of about equal weight. Ties stay together."""
    _, ties = np.unique(values, return_inverse=True)
    totals = np.bincount(ties, weights)
    middles = (np.cumsum(totals) - totals / 2) / totals.sum()
    groups: np.ndarray = np.minimum((middles * count).astype(int), count - 1)
    return groups.take(ties)


def binned_panels(
    names: Sequence[str],
    along: np.ndarray,
    chances: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    chance_label: str,
) -> list[Panel]:
    """Set the shares of some outcomes against the fit, in groups of rows with like predictors.

    The three arrays have an array row for each name.
    """
    labels, groups = [], []
    for name, eta, chance, outcome in zip(names, along, chances, outcomes):
        bins = equal_groups(eta, weights, _BINS)
        values = np.array([np.ones(len(eta)), eta, chance, outcome, chance * (1 - chance)])
        sums = sums_by(bins, values * weights, _BINS)
        groups.append(sums[:, sums[0] > 0])
        labels += [name] * groups[-1].shape[1]
    size, eta, expected, observed, variance = np.hstack(groups)
    residuals = (observed - expected) / np.sqrt(variance)
    binned = residual_panel("Linear predictor", "Binned Pearson residuals", eta / size, residuals)
    calibration = Panel(
        "Calibration",
        chance_label,
        "Observed share",
        expected / size,
        observed / size,
        extremity=np.abs(residuals),
        labels=labels,
        has_trend=False,
        reference=Line(0.5, 0.5, slope=1),
    )
    return [calibration, binned._replace(labels=labels)]
