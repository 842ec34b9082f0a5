"""Everything that we show is a sequence of text and tables, rendered in one of four ways.

Only the console has a width. A string is one line, and any line breaks within it are the console's
alone. Tables of the same rows, with only blank lines between them, are one table on a page.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from regformula.boundary import public
from regformula.errors import ArgumentError
from regformula.tables.as_html import Html
from regformula.tables.as_latex import Latex
from regformula.tables.as_markdown import Markdown
from regformula.tables.cells import Format, format_columns
from regformula.tables.markup import Column, Markup, Sheet, is_numeric, one_line, passages
from regformula.tables.numbers import format_numbers, stars
from regformula.tables.text import matrix_lines, vector_lines, wrap

if TYPE_CHECKING:
    from pandas.core.frame import _iLocIndexerFrame, _LocIndexerFrame

LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_LEGEND_ON_PAGE = "Signif. codes: *** p < 0.001; ** p < 0.01; * p < 0.05; . p < 0.1"
# On a page, a longer vector runs downwards.
_MOST_ACROSS = 6


@dataclass(frozen=True)
class Grid:
    """Formatted columns, each with its header on top. The first holds the row labels."""

    columns: Sequence[Sequence[str]]
    left: Sequence[bool]  # which columns are flush left

    def lines(self) -> list[str]:
        return matrix_lines(self.columns, self.left)

    def on_page(self) -> Sheet:
        columns = []
        for place, (column, left) in enumerate(zip(self.columns, self.left)):
            heading, *cells = map(one_line, column)
            # At the console, numbers that are padded to one width may be set flush left.
            has_numbers = place > 0 and all(is_numeric(cell) for cell in cells if cell)
            columns.append(Column(heading, cells, "left" if left and not has_numbers else "right"))
        return Sheet(columns)


@dataclass(frozen=True)
class Vector(Grid):
    """A grid of one row, which the console wraps as R wraps a named vector."""

    gap: int = 1

    @classmethod
    def of(cls, names: Sequence[str], values: Iterable[float], digits: int, gap: int = 1) -> Vector:
        cells = format_numbers(values, digits)
        columns = [[str(name), cell] for name, cell in zip(names, cells)]
        return cls(columns, left=[False] * len(cells), gap=gap)

    def lines(self) -> list[str]:
        names, cells = zip(*self.columns)
        return vector_lines(names, cells, self.gap)

    def on_page(self) -> Sheet:
        if len(self.columns) <= _MOST_ACROSS:
            return super().on_page()
        names, cells = zip(*self.columns)
        return Grid([["", *names], ["Value", *cells]], left=[True, False]).on_page()


@dataclass(frozen=True)
class Reworded:
    """A line that a page words otherwise than R's console does, or does without."""

    console: str
    page: str = ""

    def lines(self) -> list[str]:
        return [self.console]

    def on_page(self) -> str:
        return self.page


type Part = str | Grid | Reworded


def note_lines(notes: Sequence[str]) -> list[Part]:
    """Mark what we say beyond R."""
    return [f"Note: {note}" for note in notes]


def wrapped(text: str, indent: int) -> list[Part]:
    """Break a long line, such as a formula, for the console."""
    return [wrap(text, indent)]


def _optional_text(name: str, value: object) -> str | None:
    if value is not None and not isinstance(value, str):
        raise ArgumentError(f"`{name}` must be text, not {type(value).__name__}.")
    return value and one_line(value)


class Report(ABC):
    """A result that shows as R's text at the console and as HTML in a notebook."""

    @abstractmethod
    def _parts(self) -> list[Part]:
        """List the lines and grids to show, in order."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Give the main table's unrounded numbers."""

    @public
    def __repr__(self) -> str:
        pieces = ([part] if isinstance(part, str) else part.lines() for part in self._parts())
        return "\n".join(line for piece in pieces for line in piece)

    def _render(self, markup: Markup) -> str:
        pieces = (part if isinstance(part, str) else part.on_page() for part in self._parts())
        return markup.document(passages(pieces))

    @public
    def to_html(self, *, caption: str | None = None) -> str:
        """Write an HTML fragment, which takes its colours from the page."""
        return self._render(Html(_optional_text("caption", caption)))

    @public
    def to_markdown(self) -> str:
        """Write Markdown with pipe tables."""
        return self._render(Markdown())

    @public
    def to_latex(
        self, *, caption: str | None = None, label: str | None = None, longtable: bool = False
    ) -> str:
        """Write a LaTeX fragment, which needs the booktabs package.

        If the document also loads graphicx, a table that is too wide shrinks to fit.

        Parameters
        ----------
        caption : str, optional
            Plain text. With it, the result is a numbered `table` that floats.
        label : str, optional
            The key by which to refer to its number.
        longtable : bool
            Lets tables run over several pages, and needs the longtable package too.
        """
        texts = _optional_text("caption", caption), _optional_text("label", label)
        return self._render(Latex(*texts, longtable))

    def _repr_html_(self) -> str:
        return self.to_html()


class Sections(Report):
    """A report that is already laid out."""

    def __init__(self, parts: list[Part], frame: pd.DataFrame) -> None:
        self._laid_out = parts
        self._frame = frame

    def _parts(self) -> list[Part]:
        return self._laid_out

    def to_frame(self) -> pd.DataFrame:
        """Give the main table's unrounded numbers."""
        return self._frame.copy()


# The keys for which a DataFrame gives a DataFrame: lists of columns, and slices or masks of rows.
type _FrameKey = list[str] | list[bool] | slice | np.ndarray | pd.Index | pd.Series | pd.DataFrame


class Table(Report):
    """Unrounded columns with their formats, under a heading. Index it as you would a DataFrame.

    Parameters
    ----------
    labels : sequence
        One for each row.
    contents : mapping
        By column name, its format and its values.
    heading, notes : sequence of str
        Lines to show above and below.
    digits : int
        The significant digits to show.
    missing : str
        What to show for a value that is absent, which R calls NA and often leaves blank.
    undefined : mapping, optional
        By column name, a mask of the NaN values that are undefined, not absent, and show as NaN.
    starred : bool
        Whether a last column of p-values gets significance stars.
    """

    # A subclass may override `_parts` to change what is shown, and `to_frame` to change the numbers
    # that are exported and indexed.

    def __init__(
        self,
        labels: Sequence[object],
        contents: Mapping[str, tuple[Format, Any]],
        heading: Sequence[Part] = (),
        notes: Sequence[str] = (),
        digits: int = 5,
        missing: str = "",
        undefined: Mapping[str, ArrayLike] | None = None,
        starred: bool = True,
    ) -> None:
        self._labels = labels
        self._formats = [column_format for column_format, _ in contents.values()]
        self._columns = {name: values for name, (_, values) in contents.items()}
        self._heading = heading
        self._notes = notes
        self._digits = digits
        self._missing = missing
        self._undefined = undefined or {}
        self._starred = starred

    def _with_notes(self, notes: Sequence[str]) -> Table:
        self._notes = [*self._notes, *notes]
        return self

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns, index=list(self._labels))

    def to_frame(self) -> pd.DataFrame:
        """Give the unrounded numbers."""
        return self._frame.copy()

    @overload
    def __getitem__(self, key: str | tuple[str, ...]) -> pd.Series: ...

    @overload
    def __getitem__(self, key: _FrameKey) -> pd.DataFrame: ...

    @overload
    def __getitem__(self, key: Callable[[pd.DataFrame], _FrameKey]) -> pd.DataFrame: ...

    def __getitem__(self, key: Any) -> pd.Series | pd.DataFrame:
        selected: pd.Series | pd.DataFrame = self.to_frame()[key]
        return selected

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return self.to_frame().to_numpy(dtype)

    @property
    def loc(self) -> "_LocIndexerFrame[pd.DataFrame]":
        """Select by label."""
        return self.to_frame().loc

    @property
    def iloc(self) -> "_iLocIndexerFrame[pd.DataFrame]":
        """Select by position."""
        return self.to_frame().iloc

    def _parts(self) -> list[Part]:
        columns = [["", *map(str, self._labels)], *self._formatted_columns()]
        left = [True, *(each is Format.LEFT_TEXT for each in self._formats)]
        legend: list[Part] = []
        if self._starred and self._formats[-1] is Format.P_VALUE:
            *_, p_values = self._columns.values()
            if any(p < 0.1 for p in p_values):
                columns.append(["", *map(stars, p_values)])
                left.append(True)
                legend = [Reworded("---"), Reworded(LEGEND, _LEGEND_ON_PAGE)]
        return [*self._heading, Grid(columns, left), *legend, *note_lines(self._notes)]

    def _formatted_columns(self) -> Iterator[list[str]]:
        """Give each column's header and then its cells."""
        formatted = format_columns(list(self._columns.values()), self._formats, self._digits)
        for (name, values), cells in zip(self._columns.items(), formatted):
            is_undefined = np.broadcast_to(self._undefined.get(name, False), len(cells))
            for row, value in enumerate(values):
                if value != value:  # NaN, in a column of any type
                    cells[row] = "NaN" if is_undefined[row] else self._missing
            yield [name, *cells]
