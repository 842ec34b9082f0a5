"""Draws a validation: its calibration, and its error by the size of the model."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from regformula.errors import ModelError
from regformula.inference.validate import Validation
from regformula.plots.calibration import (
    LEVEL,
    Groups,
    hazard_groups,
    mean_groups,
    share_groups,
    weights_of,
)
from regformula.plots.canvas import ACCENT, FAINT, INK, Canvas, plain_text
from regformula.plots.searches import HELD_OUT_TITLES
from regformula.protocols.loss import held_out_column

_CHANCE = "prob_"
_MOST_POINTS = 3000
_MEASURES = {
    "calibration_slope": "Slope",
    "calibration_intercept": "Intercept",
    "auc": "AUC",
    "concordance": "Concordance",
}


def _title(canvas: Canvas, result: Validation, intervals: str) -> None:
    own = result._assessment
    how = "Formula fixed" if result.inclusion is None else "Search repeated"
    canvas.title(own.fit.recipe.formula, own.heading[0], f"{how}; {intervals}")


def _copies(result: Validation, rows: pd.DataFrame) -> float:
    """Tell how often an observation was held out, on average."""
    if rows["repeat"].nunique() == 1:
        return 1
    totals = result._assessment.fit.design.rows.map(lambda part: part.prior_weights.sum())
    return max(1, float(weights_of(rows).sum() / sum(totals)))


def calibration(canvas: Canvas, result: Validation) -> None:
    fit, rows = result._assessment.fit, result.predictions
    classes = [name.removeprefix(_CHANCE) for name in rows.columns if name.startswith(_CHANCE)]
    rows = rows if classes else rows[np.isfinite(rows["predicted"].to_numpy(float))]
    if rows.empty:
        raise ModelError("No held-out row has a prediction, so there is nothing to plot.")
    weights, copies = weights_of(rows), _copies(result, rows)
    if classes:
        # Of two classes, each is the mirror image of the other.
        shown = classes[1:] if len(classes) == 2 else classes
        grid = canvas.panels(len(shown), *((5.5, 5.5) if len(shown) == 1 else (3.9, 4.3)), 3)
        for axes, name in zip(grid, shown):
            events = (rows["observed"] == name).to_numpy(float)
            _shares(axes, rows[_CHANCE + name].to_numpy(), events, weights, copies)
            axes.set_title(plain_text(name, 32), fontsize=10)
    elif "time" in rows:
        groups = hazard_groups(rows, copies, stratified=bool(fit.recipe.strata))
        grid = canvas.panels(1, 5.5, 5.5)
        _groups(grid[0], groups, INK)
        _on_one_scale(grid[0])
        grid[0].set(xlabel="Predicted log relative hazard", ylabel="Observed log relative hazard")
    else:
        grid = canvas.panels(1, 5.5, 5.5)
        predicted, observed = rows[["predicted", "observed"]].to_numpy(float).T
        draw = _shares if np.isin(observed, (0, 1)).all() else _values
        draw(grid[0], predicted, observed, weights, copies)
    measures = {title: getattr(result, name) for name, title in _MEASURES.items()}
    text = "\n".join(f"{title} {x:.2f}" for title, x in measures.items() if np.isfinite(x))
    intervals = f"{LEVEL:.0%} intervals"
    if result._assessment.correction is not None:
        # The measures and the points come from different rows, and need not agree.
        text = text and f"Corrected for optimism:\n{text}"
        intervals = f"rows left out; {intervals}"
    grid[0].text(0.04, 0.92, text.replace("-", "\u2212"), transform=grid[0].transAxes, va="top")
    _title(canvas, result, intervals)


def _groups(axes: Axes, groups: Groups, color: str) -> None:
    axes.plot(groups.predicted, groups.observed, "o-", color=color, markersize=5, linewidth=1)
    axes.vlines(groups.predicted, groups.low, groups.high, color=color, linewidth=1.2)
    middle = float(np.mean(groups.predicted))
    axes.axline((middle, middle), slope=1, color=FAINT, linestyle=":", zorder=0)


def _on_one_scale(axes: Axes) -> None:
    """Make the diagonal run from corner to corner."""
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    axes.set(xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)))


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // _MOST_POINTS + 1]


def _shares(
    axes: Axes, chances: np.ndarray, events: np.ndarray, weights: np.ndarray, copies: float
) -> None:
    _groups(axes, share_groups(chances, events, weights, copies), INK)
    # The rows with the event are marked along the top, and the others along the foot.
    for outcome, height in ((0, 0.015), (1, 0.985)):
        x = _thinned(chances[events == outcome])
        at_edge = axes.get_xaxis_transform()
        axes.plot(x, np.full(len(x), height), "|", color=FAINT, alpha=0.5, transform=at_edge)
    _on_one_scale(axes)
    axes.set(xlabel="Predicted chance", ylabel="Observed share")


def _values(
    axes: Axes, predicted: np.ndarray, observed: np.ndarray, weights: np.ndarray, copies: float
) -> None:
    _groups(axes, mean_groups(predicted, observed, weights, copies), ACCENT)
    x, y = _thinned(predicted), _thinned(observed)
    axes.scatter(x, y, s=5 if len(x) > 500 else 14, color=INK, alpha=0.35, linewidths=0, zorder=0)
    axes.set(xlabel="Predicted", ylabel="Observed, and the means of groups")


def by_size(canvas: Canvas, result: Validation) -> None:
    decisive, table = result._assessment.fit.kind.loss.decisive, result.by_size()
    table = table[np.isfinite(table[decisive])]
    if table.empty:
        raise ModelError(
            "No size of model has an error in every fold, so there is nothing to plot."
        )
    sizes, errors, spread = (
        each.to_numpy() for each in (table.index, table[decisive], table["se"])
    )
    (axes,) = canvas.panels(1, 6.5, 4.5)
    axes.plot(sizes, errors, "o-", color=INK, markersize=4)
    axes.vlines(sizes, errors - spread, errors + spread, color=INK, linewidth=1)
    best = errors.argmin()
    axes.plot(sizes[best], errors[best], "o", color=ACCENT, markersize=8, label="least")
    if np.isfinite(limit := errors[best] + spread[best]):
        axes.axhline(limit, color=FAINT, linestyle=":", label="a standard error above it")
    axes.locator_params("x", integer=True)
    axes.set(xlabel="Number of terms", ylabel=HELD_OUT_TITLES[held_out_column(decisive)])
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    _title(canvas, result, "bars of one standard error")


OF_VALIDATION = {"calibration": calibration, "size": by_size}
