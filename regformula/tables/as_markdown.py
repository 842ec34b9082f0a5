"""Markdown, whose pipe tables tabulate lays out."""

import html
import re
from collections.abc import Sequence

lazy from tabulate import tabulate

from regformula.tables.markup import Markup, Passage, Sheet

_ALIGNMENTS = {"left": "left", "right": "right", "point": "center"}


class Markdown(Markup):
    def escape(self, text: str) -> str:
        text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(text, quote=False))
        # A line must not open a list or underline the line above.
        return re.sub(r"^(\d+(?=[.)] )|(?=[-+] |[-=]+$))", r"\1\\", text)

    def paragraph(self, lines: Sequence[str]) -> str:
        return "  \n".join(map(self.escape, lines))

    def sheet(self, sheet: Sheet) -> str:
        columns = sheet.columns
        rows = list(zip(*(map(self.escape, column.cells) for column in columns)))
        table = tabulate(
            rows,
            [self.escape(column.heading) for column in columns],
            tablefmt="pipe",
            disable_numparse=bool(rows),
            colalign=[_ALIGNMENTS[column.align] for column in columns] if rows else None,
        )
        return f"{table}\n\n{self.paragraph(sheet.footnotes)}" if sheet.footnotes else table

    def document(self, passages: Sequence[Passage]) -> str:
        return "\n\n".join(self.each(passages)) + "\n"
