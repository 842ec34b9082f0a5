"""LaTeX that needs only booktabs. Invisible characters align the decimal points."""

import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from regformula.errors import ArgumentError
from regformula.tables.markup import DAGGER, Column, Markup, Passage, Sheet
from regformula.tables.text import display_width


def _greek(char: str) -> str:
    name = unicodedata.name(char).split()[-1].replace("LAMDA", "LAMBDA")
    return name.title() if char.isupper() else name.lower()


# Characters that are common in names, and that pdfLaTeX has only as mathematics.
_SYMBOLS = {char: _greek(char) for char in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"} | {
    "≤": "leq",
    "≥": "geq",
    "≠": "neq",
    "≈": "approx",
    "∞": "infty",
    "√": "surd",
    "∑": "sum",
    "⋅": "cdot",
    "\u2206": "Delta",
    "ϵ": "epsilon",
    "ς": "varsigma",
    DAGGER: "dagger",
}
# Greek letters that are drawn as Latin ones, and so have no command.
_LOOK_ALIKES = dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX"))  # noqa: RUF001
_RAISED = dict(zip("⁰⁴⁵⁶⁷⁸⁹⁺⁻", [*"0456789+", "$-$"]))
# Latin that LaTeX's default font encoding lacks. Its T1 encoding needs no package.
_ONLY_IN_T1 = {
    char: rf"\UseTextSymbol{{T1}}{{\{name}}}{{}}"
    for char, name in zip(
        "þÞðÐđĐŋŊ«»", "th TH dh DH dj DJ ng NG guillemotleft guillemotright".split()
    )
} | {
    char: rf"\UseTextAccent{{T1}}{{\k}}{{{letter}}}" for char, letter in zip("ąĄęĘįĮųŲ", "aAeEiIuU")
}
_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"$\\{name}$" for char, name in _SYMBOLS.items()}
    | _LOOK_ALIKES
    | _ONLY_IN_T1
    | {char: rf"\textsuperscript{{{text}}}" for char, text in _RAISED.items()}
    | {chr(0x2080 + digit): rf"\textsubscript{{{digit}}}" for digit in range(10)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "\u2212": "$-$",
        "\u2032": "$'$",
        # After a line break, these two would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
    }
)
# Within a word, it is not a quotation mark.
_APOSTROPHE = re.compile(r"(?<=[\w)])\\textquotesingle\{\}(?=\w)")
_ALIGNMENTS = {"left": "l", "right": "r", "point": "c"}
# A table of more characters than this may be wider than the text of a page.
_SURELY_FITS = 60
_SHRINK = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth"
    r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
)


@dataclass(frozen=True)
class Latex(Markup):
    caption: str | None = None
    label: str | None = None
    longtable: bool = False

    minus = "$-$"

    def __post_init__(self) -> None:
        if self.label is None:
            return
        if not self.caption:
            raise ArgumentError("A `label` refers to a caption's number. Give `caption` too.")
        if not re.fullmatch(r"[\w:./+ -]+", self.label):
            raise ArgumentError(
                f"`label` takes letters, digits and any of _:./+-, as in 'tab:wages', "
                f"not {self.label!r}."
            )

    def escape(self, text: str) -> str:
        escaped = unicodedata.normalize("NFC", text).translate(_ESCAPES)
        return re.sub("-(?=-)", "-{}", _APOSTROPHE.sub("'", escaped))

    def paragraph(self, lines: Sequence[str]) -> str:
        return r"\noindent " + "\\\\\n".join(map(self.escape, lines))

    def sheet(self, sheet: Sheet) -> str:
        columns = sheet.columns
        layout = "".join(_ALIGNMENTS[column.align] for column in columns)
        head = [r"\toprule", _row([self.escape(each.heading) for each in columns]), r"\midrule"]
        body = [_row(cells) for cells in zip(*map(self._cells, columns))]
        if sheet.ruled_row:
            body.insert(sheet.ruled_row, r"\midrule")
        environment = "longtable" if self.longtable else "tabular"
        if self.longtable:
            caption = [self._caption() + r"\\"] if self.caption else []
            head = [*caption, *head, r"\endfirsthead", *head, r"\endhead"]
        lines = [rf"\begin{{{environment}}}{{{layout}}}", *head, *body, r"\bottomrule"]
        table = "\n".join([*lines, rf"\end{{{environment}}}"])
        if not self.longtable:
            is_wide = _characters(sheet) > _SURELY_FITS
            table = "\\noindent\n" + (f"{{\\sbox0{{{table}}}{_SHRINK}}}" if is_wide else table)
        if sheet.footnotes:
            table += f"\n\n\\smallskip\n{{\\footnotesize{self.paragraph(sheet.footnotes)}\\par}}"
        return table

    def _cells(self, column: Column) -> Iterator[str]:
        """Pad each number, on both sides of its point, with what the others have and it lacks."""
        numerals = column.numerals()
        befores = [_shapes(each.whole if each else "") for each in numerals]
        afters = [_shapes(each.rest if each else "") for each in numerals]
        most_before, most_after = (
            reduce(operator.or_, side, Counter[str]()) for side in (befores, afters)
        )
        for cell, numeral, before, after in zip(column.cells, numerals, befores, afters):
            if numeral is None:
                yield self.cell(cell, column)
            else:
                number = self.signed(numeral.whole) + _raised(numeral.rest)
                left = self.signed("".join(sorted((most_before - before).elements())))
                right = _raised("".join(sorted((most_after - after).elements())))
                yield _phantom(left) + number + _phantom(right)

    def _caption(self) -> str:
        label = rf"\label{{{self.label}}}" if self.label else ""
        return rf"\caption{{{self.escape(self.caption or '')}}}{label}"

    def document(self, passages: Sequence[Passage]) -> str:
        if self.longtable:
            # Such a table does not float, and holds the caption itself.
            first = next((i for i, each in enumerate(passages) if isinstance(each, Sheet)), -1) + 1
            rest = replace(self, caption=None, label=None).each(passages[first:])
            return _spaced([*self.each(passages[:first]), *rest])
        body = _spaced(list(self.each(passages)))
        if not self.caption:
            return body
        opening = f"\\begin{{table}}[htbp]\n\\centering\n{self._caption()}\n\\smallskip\n"
        return f"{opening}{body}\\end{{table}}\n"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _spaced(passages: Sequence[str]) -> str:
    return "\n\n\\medskip\n".join(passages) + "\n"


def _characters(sheet: Sheet) -> int:
    return sum(2 + max(map(display_width, [each.heading, *each.cells])) for each in sheet.columns)


def _shapes(text: str) -> Counter[str]:
    """Count characters by their width, which is the same for all digits."""
    return Counter(re.sub(r"\d", "0", text))


def _phantom(text: str) -> str:
    return rf"\phantom{{{text}}}" if text else ""


def _raised(text: str) -> str:
    """Put any significance marks last, as a superscript."""
    marks = "*" * text.count("*") + r"\dagger" * text.count(DAGGER)
    plain = text.replace("*", "").replace(DAGGER, "")
    return f"{plain}$^{{{marks}}}$" if marks else plain
