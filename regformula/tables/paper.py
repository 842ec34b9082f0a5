"""The layout of a table in a paper: numbers aligned on their points, with stars, over a rule."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regformula.errors import ArgumentError, probability
from regformula.tables.markup import DAGGER, Column, Numeral, Sheet, one_line
from regformula.tables.numbers import format_number
from regformula.tables.table import LEGEND, Grid, Reworded
from regformula.tables.text import display_width, matrix_lines, wrap


def fixed(value: float, decimals: int) -> str:
    """Write a number with so many decimals, or with more if it needs them to keep two digits."""
    if not math.isfinite(value):
        return format_number(value)
    if value and not 1e-7 < abs(value) < 1e12:
        return f"{value:.{max(decimals - 1, 1)}e}"
    needed = 1 - math.floor(math.log10(abs(value) or 10))
    return f"{value:z.{max(decimals, needed)}f}"


def decimals_to_show(change: float) -> int:
    """Count the decimals in which a change shows. One that may be mere rounding needs none."""
    return -math.floor(math.log10(change)) if 1e-10 < change < 1 else 0


class Stars(NamedTuple):
    """The marks of significance, each by the p-value that earns it. The least comes first."""

    marks: dict[float, str]

    @classmethod
    def of(cls, levels: bool | Iterable[float]) -> Stars:
        if isinstance(levels, bool):
            return _STARS_OF_R if levels else cls({})
        if isinstance(levels, str) or not isinstance(levels, Iterable):
            raise ArgumentError(
                f"`stars` is True, False or levels such as [0.1, 0.05, 0.01], not {levels!r}."
            )
        ordered = sorted({probability("stars", level) for level in levels})
        return cls({level: "*" * (len(ordered) - i) for i, level in enumerate(ordered)})

    def mark(self, p: float) -> str:
        return next((mark for level, mark in self.marks.items() if p <= level), "")

    def legend(self) -> list[Reworded]:
        text = "; ".join(f"{mark} p < {level:g}" for level, mark in self.marks.items())
        return [Reworded(LEGEND if self == _STARS_OF_R else text, text)] if self.marks else []


_STARS_OF_R = Stars({0.001: "***", 0.01: "**", 0.05: "*", 0.1: DAGGER})


@dataclass(frozen=True)
class PaperGrid(Grid):
    """A grid whose columns are aligned on their decimal points, unless they are flush left."""

    ruled_row: int | None = None
    footnotes: Sequence[str | Reworded] = ()

    def lines(self) -> list[str]:
        columns = [
            column if left else _centred([column[0], *_on_points(column[1:])])
            for column, left in zip(self.columns, self.left)
        ]
        notes = [
            wrap(note, 2) if isinstance(note, str) else note.console for note in self.footnotes
        ]
        return [*matrix_lines(columns, self.left), *([""] if notes else []), *notes]

    def on_page(self) -> Sheet:
        columns = [
            Column(one_line(heading), list(map(one_line, cells)), "left" if left else "point")
            for (heading, *cells), left in zip(self.columns, self.left)
        ]
        notes = [note if isinstance(note, str) else note.page for note in self.footnotes]
        # Centred LaTeX cannot end a line that is empty.
        return Sheet(columns, self.ruled_row, list(filter(None, map(one_line, notes))))


def _on_points(cells: Sequence[str]) -> list[str]:
    """Pad the numbers among some cells to one width, with their points in one place."""
    halves = {
        row: (numeral.whole, numeral.rest.replace(DAGGER, "."))
        for row, cell in enumerate(cells)
        if (numeral := Numeral.read(cell))
    }
    before = max((len(whole) for whole, _ in halves.values()), default=0)
    after = max((len(rest) for _, rest in halves.values()), default=0)
    padded = {row: whole.rjust(before) + rest.ljust(after) for row, (whole, rest) in halves.items()}
    return [padded.get(row, cell) for row, cell in enumerate(cells)]


def _centred(cells: Sequence[str]) -> list[str]:
    """Pad on the right with half of what each cell lacks. The layout adds the other half."""
    width = max(map(display_width, cells))
    return [cell + " " * ((width - display_width(cell)) // 2) for cell in cells]
