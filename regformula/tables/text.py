"""R's console layout: one space between columns, which wrap in groups at 80 characters.

tabulate cannot wrap a table by columns, and once the widths are known only a join is left.
"""

import textwrap
import unicodedata
from collections.abc import Sequence

WIDTH = 80


def display_width(text: str) -> int:
    """Count the terminal cells that text takes."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    combining = sum(unicodedata.combining(char) > 0 for char in text)
    return len(text) + wide - combining


def wrap(text: str, indent: int) -> str:
    """Break a long line at its spaces."""
    at_spaces = textwrap.TextWrapper(
        WIDTH - 1, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
    return at_spaces.fill(text)


def _pad(cells: Sequence[str], *, left: bool = False, width: int | None = None) -> list[str]:
    widths = [display_width(cell) for cell in cells]
    width = max(widths) if width is None else width
    if left:
        return [cell + " " * (width - used) for cell, used in zip(cells, widths)]
    return [" " * (width - used) + cell for cell, used in zip(cells, widths)]


def matrix_lines(columns: Sequence[Sequence[str]], left: Sequence[bool]) -> list[str]:
    """Lay out columns, each with its header on top. The first holds the row labels."""
    labels, *padded = (_pad(column, left=flush) for column, flush in zip(columns, left))
    groups: list[list[list[str]]] = []
    used = WIDTH  # so that the first column opens a group
    for column in padded:
        width = 1 + display_width(column[0])
        if used + width >= WIDTH:
            groups.append([labels])
            used = display_width(labels[0])
        groups[-1].append(column)
        used += width
    return [" ".join(row).rstrip() for group in groups for row in zip(*group)]


def vector_lines(names: Sequence[str], cells: Sequence[str], gap: int) -> list[str]:
    """Lay out a named vector: names above values, all in one width."""
    width = max(map(display_width, [*names, *cells]))
    per_line = max(1, WIDTH // (width + gap))
    return [
        (" " * gap).join(_pad(row[start : start + per_line], width=width))
        for start in range(0, len(names), per_line)
        for row in (names, cells)
    ]
