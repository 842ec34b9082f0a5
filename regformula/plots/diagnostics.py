"""Draws the diagnostic panels that a fit supplies."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from regformula.errors import ArgumentError
from regformula.plots.canvas import ACCENT, FAINT, INK, Canvas, plain_text
from regformula.protocols.kind import Fit
from regformula.protocols.views import Panel

_MOST_POINTS = 20_000


def _trend(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smooth by local lines with tricube weights over two thirds of the points."""
    grid = np.unique(np.quantile(x, np.linspace(0, 1, 40)))
    heights = []
    for at in grid:
        distance = np.abs(x - at)
        weights = (
            np.clip(1 - (distance / (np.quantile(distance, 2 / 3) * 1.001 or 1)) ** 3, 0, 1) ** 3
        )
        dx = x - np.average(x, weights=weights)
        spread = weights @ dx**2
        slope = weights @ (dx * y) / spread if spread > 1e-12 * np.ptp(x) ** 2 else 0
        heights.append(
            np.average(y, weights=weights) + slope * (at - np.average(x, weights=weights))
        )
    return grid, np.array(heights)


def _points(axes: Axes, panel: Panel, row_labels: pd.Index) -> None:
    x, y, labels = panel.x, panel.y, panel.labels or row_labels
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    worst = rows[np.argsort(-np.nan_to_num(panel.extremity[rows]))]
    if len(rows) > _MOST_POINTS:
        rows = np.union1d(rows[:: len(rows) // _MOST_POINTS + 1], worst[:1000])
    crowded = len(rows) > 1000
    axes.scatter(
        x[rows],
        y[rows],
        s=4 if crowded else 16,
        color=INK,
        alpha=0.3 if crowded else 0.75,
        linewidths=0,
    )
    if panel.has_stems:
        axes.vlines(x[rows], 0, y[rows], color=INK, linewidth=0.8)
    if panel.has_trend and len(rows) > 3:
        axes.plot(*_trend(x[rows], y[rows]), color=ACCENT, linewidth=1.2)
    axes.margins(0.06, 0.1)
    taken: list[np.ndarray] = []
    for row in sorted(worst[:3], key=lambda row: -y[row]):
        spot = np.array([(v[row] - v[rows].min()) / (np.ptp(v[rows]) or 1) for v in (x, y)])
        below = sum(bool(np.all(np.abs(spot - other) < [0.45, 0.05])) for other in taken)
        taken.append(spot)
        side = -1 if spot[0] > 0.6 else 1
        axes.annotate(
            plain_text(labels[row], 24), (x[row], y[row]), ((5 + 9 * below) * side, 3 - 12 * below),
            arrowprops={"arrowstyle": "-", "color": FAINT, "linewidth": 0.6} if below else None,
            textcoords="offset points", fontsize=8, ha="right" if side < 0 else "left",
        )  # fmt: skip


def _contours(axes: Axes, panel: Panel) -> None:
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim())
    x = np.linspace(0.01, 1, 100) * min(axes.get_xlim()[1], 1)
    for (label, curve), style in zip(panel.contours.items(), ("--", "-.")):
        axes.plot(x, curve(x), style, color=FAINT, linewidth=0.9, label=label)
        axes.plot(x, -curve(x), style, color=FAINT, linewidth=0.9)
    axes.legend(fontsize=8, frameon=False)


def _chosen(panels: Sequence[Panel], which: Sequence[object] | None) -> list[Panel]:
    if which is None:
        return [panel for panel in panels if panel.by_default]
    numbered: dict[object, Panel] = dict(enumerate(panels, 1))
    for number in which:
        if isinstance(number, bool) or not isinstance(number, Integral) or number not in numbered:
            choices = ", ".join(f"{i} ({panel.title})" for i, panel in numbered.items())
            raise ArgumentError(f"`which` takes {choices}, not {number!r}.")
    return [numbered[number] for number in which]


def diagnostics(canvas: Canvas, fit: Fit, which: Sequence[object] | None) -> None:
    panels = _chosen(fit.panels(), which)
    grid = canvas.panels(len(panels), 4.75, 3.75, across=3 if len(panels) % 3 == 0 else 2)
    for axes, panel in zip(grid, panels):
        _points(axes, panel, fit.row_labels)
        if (line := panel.reference) is not None:
            axes.axline((line.x, line.y), slope=line.slope, color=FAINT, linestyle=":")
        if panel.contours:
            _contours(axes, panel)
        axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    canvas.title(fit.recipe.formula)
