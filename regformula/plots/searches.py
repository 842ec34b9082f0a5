"""Draws paths, subsets and the stability of a search."""

from collections.abc import Sequence

import numpy as np

from regformula.inference.stability import Stability
from regformula.plots.canvas import ACCENT, FAINT, INK, ROW_INCHES, Canvas
from regformula.protocols.loss import held_out_column
from regformula.selection.criteria import Shown
from regformula.selection.outcome import Outcome

_MOST_TILES = 40
HELD_OUT_TITLES = {"rmse": "Validation RMSE", "cv_deviance": "Held-out deviance"}


def path(
    canvas: Canvas, moves: Sequence[str], criterion: Shown, title: str, best: int = -1
) -> None:
    steps, values = ["start", *moves], criterion.values
    axes = canvas.rows(steps, 6)
    axes.plot(values, range(len(steps)), "o-", color=INK, markersize=4)
    axes.plot(values[best], range(len(steps))[best], "o", color=ACCENT, markersize=8)
    axes.grid(axis="y", color=FAINT, alpha=0.25)
    axes.set(xlabel=criterion.heading, title=title)


def _criterion(outcome: Outcome) -> Shown:
    """Give the criterion as the report has it. The p rule has none, so its plots show the fit."""
    criterion, scorer, scores = outcome.run.criterion, outcome.run.scorer, outcome.trail.scores
    if criterion.needs_folds:
        return _validation(outcome)
    if not (scorer.kind.has_likelihood or criterion.gives_weights):
        return Shown("Deviance", scores.deviance)
    shown = criterion.shown(scorer, scores)
    heading = shown.heading if criterion.tests_moves else criterion.title
    scale = " (on step()'s scale)" if criterion.needs_likelihood or criterion.tests_moves else ""
    return shown._replace(heading=heading[0].upper() + heading[1:] + scale)


def _title(outcome: Outcome) -> str:
    return (
        f"{outcome.title} (stopped early: not exact)" if outcome.trail.shortfall else outcome.title
    )


def _validation(outcome: Outcome) -> Shown:
    column = held_out_column(outcome.run.search.kind.loss.decisive)
    return Shown(HELD_OUT_TITLES[column], outcome.measures[column])


def selection_path(canvas: Canvas, outcome: Outcome) -> None:
    path(canvas, outcome.trail.moves or [], _criterion(outcome), outcome.title, outcome.trail.best)


def _tick(value: float) -> str:
    """Keep two decimals of a large criterion, as only its differences matter."""
    return f"{value:.2f}" if 100 <= abs(value) < 1e8 else f"{value:.5g}"


def tiles(canvas: Canvas, outcome: Outcome) -> None:
    criterion, trail, order = _criterion(outcome), outcome.trail, outcome.by_criterion[:_MOST_TILES]
    labels = trail.scope.formula.labels
    members = np.array([[term in trail.models[i] for i in order] for term in range(len(labels))])
    terms = np.flatnonzero(members.any(axis=-1)) if len(labels) > 60 else np.arange(len(labels))
    width = 2.5 + ROW_INCHES * max(len(order), 10)
    axes = canvas.rows([labels[term] for term in terms], width, margin=2.1)
    for column in range(len(order) if len(terms) else 0):
        rows = np.flatnonzero(members[terms, column])
        color = ACCENT if order[column] == trail.best else INK
        axes.bar(column, 0.88, 0.88, rows - 0.44, color=color, alpha=1 - 0.6 * column / len(order))
    axes.set_xticks(
        range(len(order)),
        [_tick(value) for value in criterion.values[order]],
        rotation=90,
        fontsize=8,
    )
    axes.set(
        xlim=(-0.5, len(order) - 0.5),
        xlabel=f"{criterion.heading} of each model, best first",
        title=_title(outcome),
    )


def by_size(canvas: Canvas, outcome: Outcome) -> None:
    panels = [_criterion(outcome)]
    if outcome.run.splits is not None and not outcome.run.criterion.needs_folds:
        panels.append(_validation(outcome))
    axes = canvas.panels(len(panels), 5.5, 4)
    sizes = outcome.trail.scores.n_terms
    for each, shown in zip(axes, panels):
        values = shown.values
        keys = np.nan_to_num(values if shown.less_is_better else -values, nan=np.inf)
        best = [
            np.flatnonzero(sizes == size)[keys[sizes == size].argmin()] for size in np.unique(sizes)
        ]
        each.scatter(sizes, values, s=10, color=FAINT, linewidths=0)
        each.plot(sizes[best], values[best], "o-", color=INK, markersize=4)
        each.plot(
            sizes[keys.argmin()],
            values[keys.argmin()],
            "o",
            color=ACCENT,
            markersize=8,
            label="best",
        )
        each.locator_params("x", integer=True)
        each.set(xlabel="Number of terms", ylabel=shown.heading)
        each.legend(frameon=False)
    canvas.title(_title(outcome))


def inclusion_bars(canvas: Canvas, result: Stability) -> None:
    order = np.argsort(-result.inclusion.to_numpy(), kind="stable")[:100]
    axes = canvas.rows(result.inclusion.index[order], 6)
    for chosen, color, label in (
        (True, INK, "in the selected model"),
        (False, FAINT, "left out"),
    ):
        rows = np.flatnonzero(result._was_selected[order] == chosen)
        if len(rows):
            axes.barh(rows, result.inclusion.to_numpy()[order][rows], color=color, label=label)
    axes.set(xlim=(0, 1), xlabel="Share of resamples that chose the term")
    if len(order):
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)


OF_SELECTION = {"path": selection_path, "tiles": tiles, "size": by_size}
