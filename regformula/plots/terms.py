"""Draws what each predictor adds to a model, with intervals."""

import math
from collections.abc import Sequence

import numpy as np
lazy from matplotlib import dates
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes

from regformula.errors import LimitError, ModelError, listing, warn
from regformula.models.model import Model
from regformula.numerics.distributions import critical_value
from regformula.plots.canvas import FAINT, MARKERS, SERIES, Canvas, plain_text, series_legend
from regformula.plots.coefficients import interval_text, places_named
from regformula.plots.effects import Effect, Effects

_MOST_PANELS = 60
_MOST_LEVELS_NAMED = 24
_MOST_RUG = 500
_DASHES = ("-", "--", "-.", ":")


def terms(canvas: Canvas, model: Model, which: Sequence[object] | None, level: float) -> None:
    fit = model._fit
    panels = _panels(Effects(fit), which)
    critical = float(critical_value(level, fit.estimates.covariance.df))
    across = 2 if len(panels) == 4 else 3
    grid = canvas.panels(len(panels), 4 if len(panels) > 1 else 6, 3.7, across, sharey=True)
    for axes, effect in zip(grid, panels):
        draw = _levels if effect.along.is_factor else _curves
        handles = draw(axes, effect, critical)
        axes.axhline(0, color=FAINT, linewidth=0.8, linestyle=":", zorder=0)
        if effect.legend:
            series_legend(axes, handles, [each.label for each in effect.curves], effect.legend)
        axes.set_xlabel(plain_text(effect.along.name, 40))
        axes.set_title(plain_text("; ".join(effect.conditions)), fontsize=9)
        if axes.yaxis.get_tick_params()["labelleft"]:
            axes.set_ylabel("Part of the linear predictor")
    canvas.title(fit.recipe.formula, f"With {interval_text(model, level)}")


def _panels(effects: Effects, which: Sequence[object] | None) -> list[Effect]:
    groups = effects.groups()
    if which is not None:
        groups = [groups[i] for i in places_named(list(map(effects.names, groups)), which)]
    if len(groups) > _MOST_PANELS:
        raise LimitError(
            f"These terms need {len(groups):,} panels, and a plot holds {_MOST_PANELS}. "
            "Name some terms in `which`."
        )
    panels, left_out = [], []
    for group in groups:
        own = effects.of(group) if effects.can_show(group) else []
        if any(np.isfinite(curve.heights).sum() > 1 for each in own for curve in each.curves):
            panels += own
        else:
            left_out.append(":".join(each.name for each in group))
    cause = f"{listing(left_out)}, which is aliased or has no single axis"
    if not panels:
        raise ModelError(f"Cannot plot {cause}." if left_out else "The model has no terms to plot.")
    if left_out:
        warn(f"The plot leaves out {cause}.")
    return panels


def _curves(axes: Axes, effect: Effect, critical: float) -> list[Artist]:
    handles: list[Artist] = []
    for i, (curve, color) in enumerate(zip(effect.curves, SERIES)):
        handles += axes.plot(effect.x, curve.heights, _DASHES[i % len(_DASHES)], color=color)
        limits = curve.heights + np.outer([-1, 1], critical * curve.errors)
        axes.fill_between(effect.x, *limits, color=color, alpha=0.16, linewidth=0)
    n = len(effect.along.value)
    rug = effect.along.at(np.arange(0, n, n // _MOST_RUG + 1))
    at_foot = axes.get_xaxis_transform()
    axes.plot(rug, np.full(len(rug), 0.012), "|", color=FAINT, markersize=5, transform=at_foot)
    if effect.x.dtype.kind == "M":
        locator = axes.xaxis.get_major_locator()
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return handles


def _levels(axes: Axes, effect: Effect, critical: float) -> list[Artist]:
    handles: list[Artist] = []
    places, count = np.arange(len(effect.x)), len(effect.curves)
    size = 5 if len(places) * count <= _MOST_LEVELS_NAMED else 2.5
    for i, (curve, color, marker) in enumerate(zip(effect.curves, SERIES, MARKERS)):
        x, half = places + 0.6 * (i - (count - 1) / 2) / count, critical * curve.errors
        handles += axes.plot(x, curve.heights, marker, color=color, markersize=size)
        axes.vlines(x, curve.heights - half, curve.heights + half, color=color, linewidth=size / 4)
    named = places[:: math.ceil(len(places) / _MOST_LEVELS_NAMED)]
    labels = [plain_text(level, 18) for level in effect.x[named]]
    is_crowded = len(labels) * (1 + max(map(len, labels))) > 44
    axes.set_xticks(named, labels, fontsize=8 if is_crowded else None)
    if is_crowded:
        axes.tick_params("x", labelrotation=90)
    axes.set_xlim(-0.6, len(places) - 0.4)
    return handles
