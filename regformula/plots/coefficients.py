"""Draws a model's coefficients with their intervals."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib import ticker
lazy from matplotlib.axes import Axes

from regformula.errors import ArgumentError, LimitError, ModelError, listing, suggestion
from regformula.models.estimate_rows import estimate_rows, names_by_place, names_meant
from regformula.models.model import Model
from regformula.plots.canvas import FAINT, INK, Canvas
from regformula.protocols.kind import Fit

_MOST_ROWS = 250


def interval_text(model: Model, level: float) -> str:
    """Say what a plot's intervals are."""
    name = model._fit.estimates.covariance_name
    method = "" if model._fit.has_rows else " Wald"
    covariance = "" if name is None else f" (covariance: {name})"
    caveat = "" if model._origin is None else ", optimistic after a search"
    return f"{100 * level:g}%{method} intervals{covariance}{caveat}"


def places_named(names: Sequence[set[str]], which: Sequence[object]) -> list[int]:
    """Find what answers to each of some names, in the order in which they are asked for."""
    known = sorted(set().union(*names))
    places: list[int] = []
    for name in which:
        if not (meant := names_meant(name, known)):
            raise ArgumentError(
                f"`which` has {name!r}, which is not in this plot.{suggestion(str(name), known)} "
                f"It takes names such as {listing(known, 3)}."
            )
        places += [i for i, own in enumerate(names) if own & meant]
    return list(dict.fromkeys(places))


def _slopes(fit: Fit) -> list[int]:
    """Leave out constants, which would set the scale, unless the model has nothing else."""
    slopes = [place for place, each in enumerate(fit.parameters) if each.column is not None]
    return slopes or list(range(len(fit.parameters)))


def coefficients(
    canvas: Canvas, model: Model, which: Sequence[object] | None, level: float, exponentiate: bool
) -> None:
    fit = model._fit
    places = _slopes(fit) if which is None else places_named(names_by_place(fit), which)
    if not places:
        raise ModelError("The model has no coefficients to plot.")
    if len(places) > _MOST_ROWS:
        raise LimitError(
            f"There are {len(places):,} coefficients, and a plot holds {_MOST_ROWS}. "
            "Name some coefficients or terms in `which`."
        )
    table = estimate_rows(model, places, level=level, exponentiate=exponentiate)
    values, low, high = table[["estimate", "conf_low", "conf_high"]].to_numpy().T
    is_bounded = np.isfinite(low + high)
    remarks = np.where(np.isnan(values), " (aliased)", np.where(is_bounded, "", " (no interval)"))
    axes = canvas.rows([name + remark for name, remark in zip(table.index, remarks)], 5.5)
    rows = np.arange(len(places))
    axes.plot(values, rows, "o", color=INK, markersize=5)
    axes.hlines(rows[is_bounded], low[is_bounded], high[is_bounded], color=INK, linewidth=1.4)
    axes.axvline(1 if exponentiate else 0, color=FAINT, linewidth=1, zorder=0)
    axes.grid(axis="y", color=FAINT, alpha=0.2)
    if exponentiate:
        axes.set_xscale("log")
        _plain_log_ticks(axes)
    what = "exp(coefficient)" if exponentiate else "Coefficient"
    axes.set_xlabel(f"{what}, with {interval_text(model, level)}", wrap=True, parse_math=False)
    canvas.title(fit.recipe.formula)


def _plain_log_ticks(axes: Axes) -> None:
    """Mark ratios as 0.5, 1 and 2 are written, with enough marks for a narrow range."""
    decades = np.ptp(np.log10(axes.get_xlim()))
    if decades < 1:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif decades < 3.5:
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(ticker.NullLocator())
