"""What HTML, Markdown and LaTeX share: paragraphs and sheets, which know nothing of any width."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

# The significance mark that stands for R's dot, which would pass for a decimal point.
DAGGER = "\u2020"

_NUMBER = r"-?(?:\d+(?:\.\d+)?(?:e[-+]\d+)?|Inf|NaN|NA)"
_NUMERIC_CELL = re.compile(rf"(?:< ?)?{_NUMBER}|\[{_NUMBER}, {_NUMBER}\]")
_SIGN = re.compile("(?<!e)-")
_NUMERAL = re.compile(rf"(\(?-?\d+)(\.\d+)?((?:e[-+]\d+)?\)?)([*{DAGGER}]*)")


class Numeral(NamedTuple):
    """A written number, in the pieces by which a column is aligned."""

    whole: str  # with any sign or opening parenthesis
    decimals: str  # with the point
    tail: str  # an exponent or a closing parenthesis
    mark: str  # of significance

    @property
    def rest(self) -> str:
        """Give all that follows the whole part."""
        return self.decimals + self.tail + self.mark

    @classmethod
    def read(cls, cell: str) -> Numeral | None:
        found = _NUMERAL.fullmatch(cell)
        return cls(*found.groups("")) if found else None


class Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    # A column that is aligned on the decimal point centres its heading and any text.
    align: Literal["left", "right", "point"]

    def numerals(self) -> list[Numeral | None]:
        """Give the numbers to align on their points, and None for each other cell."""
        return [Numeral.read(cell) if self.align == "point" else None for cell in self.cells]


class Sheet(NamedTuple):
    """A table for a page."""

    columns: Sequence[Column]
    # The row that has a rule above it.
    ruled_row: int | None = None
    footnotes: Sequence[str] = ()

    def is_continued_by(self, other: Sheet) -> bool:
        """Tell whether another sheet has further columns for the same rows."""
        labels, other_labels = self.columns[0], other.columns[0]
        headings = {column.heading for column in self.columns[1:]}
        are_new = headings.isdisjoint(column.heading for column in other.columns[1:])
        return labels == other_labels and not labels.heading and are_new


class Paragraph(NamedTuple):
    lines: Sequence[str]


type Passage = Paragraph | Sheet


def one_line(text: str) -> str:
    """Drop the spaces and line breaks that fitted text to the console."""
    return " ".join(text.split())


def is_numeric(cell: str) -> bool:
    return _NUMERIC_CELL.fullmatch(cell) is not None


def passages(pieces: Iterable[str | Sheet]) -> list[Passage]:
    """Gather lines into paragraphs, and join the tables that were split to fit the console."""
    gathered: list[Passage] = []
    is_open = False  # whether a line would go on with the last paragraph
    for piece in pieces:
        last = gathered[-1] if gathered else None
        if isinstance(piece, Sheet):
            if isinstance(last, Sheet) and last.is_continued_by(piece):
                gathered[-1] = last._replace(columns=[*last.columns, *piece.columns[1:]])
            else:
                gathered.append(piece)
        elif line := one_line(piece):
            if is_open and isinstance(last, Paragraph):
                gathered[-1] = Paragraph([*last.lines, line])
            else:
                gathered.append(Paragraph([line]))
        is_open = isinstance(piece, str) and bool(piece.strip())
    return gathered


class Markup(ABC):
    """One output language. All text reaches it through `escape`."""

    minus = "-"

    @abstractmethod
    def escape(self, text: str) -> str: ...

    @abstractmethod
    def paragraph(self, lines: Sequence[str]) -> str: ...

    @abstractmethod
    def sheet(self, sheet: Sheet) -> str: ...

    @abstractmethod
    def document(self, passages: Sequence[Passage]) -> str: ...

    def each(self, passages: Sequence[Passage]) -> Iterator[str]:
        for passage in passages:
            if isinstance(passage, Sheet):
                yield self.sheet(passage)
            else:
                yield self.paragraph(passage.lines)

    def signed(self, number: str) -> str:
        """Write a number with true minus signs."""
        return self.minus.join(map(self.escape, _SIGN.split(number)))

    def cell(self, text: str, column: Column) -> str:
        is_number = column.align != "left" and is_numeric(text)
        return self.signed(text) if is_number else self.escape(text)
