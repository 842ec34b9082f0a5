"""How much better than its best model a search of subsets that was stopped could have done."""

from typing import NamedTuple

import numpy as np

from regformula.selection.method import Shortfall, Trail
from regformula.selection.run import Run
from regformula.tables.numbers import format_number


class Gap(NamedTuple):
    """No legal model has a better criterion than `bound`, which is `size` from the best found."""

    bound: float
    size: float


def gap_of(run: Run, trail: Trail) -> Gap:
    """Work it out on the scale that the criterion is shown on. Both are infinite if unknown."""
    criterion = run.criterion
    shown = criterion.shown(run.scorer, trail.scores.take([trail.best]))
    best, sign = float(shown.values[0]), 1 if shown.less_is_better else -1
    if trail.shortfall is None:
        return Gap(best, 0.0)
    if (floors := trail.shortfall.floors) is None:
        return Gap(-sign * np.inf, np.inf)
    possible = floors.take(~criterion.too_large(floors.rank))
    bound = sign * float(
        np.min(sign * criterion.shown(run.scorer, possible).values, initial=sign * best)
    )
    return Gap(bound, abs(best - bound))


def shortfall_lines(run: Run, trail: Trail, shortfall: Shortfall) -> list[str]:
    """Say that a search is not exact, and what it has proved."""
    cause = "by Ctrl-C" if trail.is_interrupted else "at the time limit"
    lines = [f"Not exact: stopped {cause} with {_ruled_out(shortfall.share_left)} ruled out."]
    (bound, size), title = gap_of(run, trail), run.criterion.title
    if not np.isfinite(size):
        return [*lines, "Nothing bounds the models that were not tried."]
    if size == 0:
        lines.append("No model beats the best, but the others listed may not be the runners-up.")
    else:
        lines.append(
            f"No model has a better {title} than {format_number(bound, 6)}, "
            f"a gap of {format_number(size, 4)}."
        )
    if not run.search.kind.has_one_peak:
        lines.append("This holds only if each fit found the highest peak of its likelihood.")
    return lines


def _ruled_out(share_left: float) -> str:
    """Write a share that never rounds to all or to none."""
    if share_left < 1e-4:
        return "over 99.99% of models"
    if share_left > 1 - 1e-4:
        return "under 0.01% of models"
    return f"{100 * (1 - share_left):.2f}% of models"
