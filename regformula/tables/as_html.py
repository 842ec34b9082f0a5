"""HTML. Its styles are inline, as notebooks drop style sheets, and its colours are the page's."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regformula.tables.markup import Column, Markup, Passage, Sheet

_TABLE = "color: inherit; border-collapse: collapse; font-variant-numeric: tabular-nums;"
_CELL = "padding: 0.2em 0.6em;"
_RULE = "1px solid"
# Notebooks align cells to the right unless told otherwise. Only text may wrap.
_ALIGNMENTS = {
    "left": "text-align: left;",
    "right": "text-align: right; white-space: nowrap;",
    "point": "text-align: center; white-space: nowrap;",
}


@dataclass(frozen=True)
class Html(Markup):
    caption: str | None = None

    minus = "\u2212"

    def escape(self, text: str) -> str:
        # Notebooks typeset whatever stands between two dollars, or in \( \), in one run of text.
        return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))

    def paragraph(self, lines: Sequence[str], style: str = "") -> str:
        opening = f'<p style="{style}">' if style else "<p>"
        return opening + "<br>\n".join(map(self.escape, lines)) + "</p>"

    def sheet(self, sheet: Sheet) -> str:
        columns = sheet.columns
        styles = [f"{_ALIGNMENTS[column.align]} {_CELL}" for column in columns]

        def row(tag: str, cells: Sequence[str], *, ruled: bool) -> str:
            opening = f'<tr style="border-top: {_RULE};">' if ruled else "<tr>"
            tagged = (
                f'<{tag} style="{style}">{cell}</{tag}>' for style, cell in zip(styles, cells)
            )
            return f"{opening}{''.join(tagged)}</tr>"

        headings = [self.escape(column.heading) for column in columns]
        body = zip(*map(self._cells, columns))
        lines = [
            f'<table style="{_TABLE} border-bottom: {_RULE};">',
            f"<thead>{row('th', headings, ruled=True)}</thead>",
            "<tbody>",
            *(row("td", cells, ruled=i in (0, sheet.ruled_row)) for i, cells in enumerate(body)),
            "</tbody>",
            "</table>",
        ]
        if sheet.footnotes:
            lines.append(self.paragraph(sheet.footnotes, "font-size: smaller;"))
        return "\n".join(lines)

    def _cells(self, column: Column) -> Iterator[str]:
        """Give each number a box of one width, in which its point has one place."""
        numerals = column.numerals()
        known = [each for each in numerals if each]
        # The unit, ch, is the width of a digit. A minus sign is wider, and a raised star narrower.
        before = max((len(each.whole) + 1 for each in known), default=0)
        after = max((len(each.rest) for each in known), default=0)
        for cell, numeral in zip(column.cells, numerals):
            if numeral is None:
                yield self.cell(cell, column)
                continue
            # So is the point, which a whole number lacks.
            rest = after - len(numeral.decimals) - (0 if numeral.decimals else 0.5)
            mark = f'<sup style="line-height: 0;">{numeral.mark}</sup>' if numeral.mark else ""
            digits = self.signed(numeral.whole + numeral.decimals)
            yield _box(digits + _box(numeral.tail + mark, rest, "left"), before + after, "right")

    def document(self, passages: Sequence[Passage]) -> str:
        title = [self.paragraph([self.caption], "font-weight: bold;")] if self.caption else []
        body = "\n\n".join([*title, *self.each(passages)])
        return f'<div class="regformula">\n{body}\n</div>\n'


def _box(contents: str, digits: float, align: str) -> str:
    style = f"display: inline-block; width: {max(digits, 0):g}ch; text-align: {align};"
    return f'<span style="{style}">{contents}</span>'
