"""Recognises columns that were misread from a file, before they silently become factors.

Only bare text columns are screened. `factor(x)`, or a categorical dtype, says what the user means.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from regformula.errors import DataError, DataWarning, listing, suggestion, warn
from regformula.formulas.source import Source

_DIGITS = r"[-+\u2212(]?[$\u20ac\u00a3\u00a5]?\s?-?(?:\d[\d.,'\u2019\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"{_DIGITS}\s?[%$\u20ac\u00a3)]?")
_WITH_UNIT = re.compile(rf"{_DIGITS}\s?([^\d\s][^\d]{{0,7}})")
_MONTH = r"(?:\d\d?|[^\W\d]{3,9}\.?)"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/. ]){_MONTH}\2(?:\d\d|\d{{4}})"
    r"|[^\W\d]{3,9}\.? \d\d?,? \d{4})(?:[ T].*)?"
)
_NO_VALUE = re.compile(r"|[-\u2013\u2014.?*]+|na|n/a|n\.a\.?|nan|null|#.*[!?a]", re.IGNORECASE)
_SAVED_INDEX = re.compile(r"Unnamed: \d+|__UNNAMED__\d+|__index_level_\d+__|_duplicated_\d+|\s*")
_FEW = 12


def screen_text(label: str, levels: Sequence[str], counts: np.ndarray) -> None:
    """Refuse text that is really numbers or dates."""
    rows = {level: count for level, count in zip(levels, counts) if count}
    present = [level for level in rows if not _NO_VALUE.fullmatch(level.strip())]
    remedy = f"If these are labels, write factor({label})."
    dates = [level for level in present if _DATE.fullmatch(level.strip())]
    if 2 * len(dates) > len(present):
        raise DataError(
            f"Column {label!r} holds dates as text, such as {dates[0]!r}. "
            f"Convert it with pandas.to_datetime. {remedy}"
        )
    numeric = [level for level in present if _NUMBER.fullmatch(level.strip())]
    units = [match[1] for level in present if (match := _WITH_UNIT.fullmatch(level.strip()))]
    if len(units) > _FEW and len(units) > 0.9 * len(present) and len(set(units)) <= 2:
        raise DataError(
            f"Column {label!r} holds numbers with a unit, such as {present[0]!r}. "
            f"Strip the unit and convert it with pandas.to_numeric. {remedy}"
        )
    if numeric and _mostly_numbers(numeric, set(present) - set(numeric), rows):
        raise DataError(f"Column {label!r} holds numbers as text: {_cause(numeric, rows)} {remedy}")


def _mostly_numbers(numeric: list[str], words: set[str], rows: dict[str, int]) -> bool:
    if not words:
        return True
    if len(numeric) < len(words):
        return False
    if len(numeric) > _FEW or not all(level.strip().isdigit() for level in numeric):
        return True
    # A few whole numbers beside "3+" or a common "more" are a factor; beside a rare word, not.
    bands = any(
        re.fullmatch(r"[<>\u2264\u2265].*\d|\d+\s?[-+\w].*", word.strip()) for word in words
    )
    rare = sum(rows[word] for word in words) <= max(1, 0.1 * sum(rows.values()))
    return rare and not bands


def _cause(numeric: list[str], rows: dict[str, int]) -> str:
    numbers = set(numeric)
    stray = [level for level in rows if level not in numbers]
    styled = [level for level in numeric if re.search(r"[^-+\d.eE]|\..*\.", level.strip())]
    causes = []
    if styled:
        causes.append(
            f"{styled[0]!r} has a decimal comma, a thousands separator or a symbol. Read the file "
            "with decimal=',' or thousands=',', or strip the symbol."
        )
    if stray:
        causes.append(
            f"{listing(stray, 3)} cannot be read as a number. Correct it, or read the file with "
            "na_values=[...] if it means missing, or with skiprows= if it is a title or a unit."
        )
    return " ".join(causes) or f"{numeric[0]!r} is quoted. Convert it with pandas.to_numeric."


def screen_labels(label: str, levels: Sequence[str]) -> None:
    """Warn of labels that are probably one label, or no label at all."""
    alike = defaultdict(list)
    for level in levels:
        alike[unicodedata.normalize("NFKC", level).casefold().strip().strip(".\0")].append(level)
    if twins := [level for group in alike.values() if len(group) > 1 for level in group]:
        warn(
            f"{label!r} has labels that differ only in case, edge spaces or the like: "
            f"{listing(twins, 6)}. "
            "Each is a level of its own. To merge them, try .str.strip().str.lower().",
            DataWarning,
        )
    if blanks := [level for level in levels if level.strip() in ("", "NA", "N/A", "n/a", "nan")]:
        warn(
            f"{label!r} has the label {listing(blanks)}, which is a level like any other. "
            "If it means missing, read the file with it among the missing values.",
            DataWarning,
        )


def screen_dotted(name: str, label: str, levels: int | None, n: int) -> None:
    """Refuse a column that `.` brought in and that cannot be meant as a predictor."""
    if _SAVED_INDEX.fullmatch(name):
        raise DataError(
            f"Column {name!r} has no header, so it is probably a saved row index or an empty "
            f"column. Read the file with index_col=0, drop the column, or write `. - {label}`."
        )
    if levels is not None and n >= 8 and levels > 0.9 * n:
        raise DataError(
            f"Column {name!r} has {levels:,} different labels in {n:,} rows, like an ID, and would "
            f"fit any response perfectly. Make it the index, or write `. - {label}`."
        )


def missing_column_hint(name: str, source: Source) -> str:
    """Say why a column may be absent, after a space."""
    for other in source.names:
        if other.strip("\ufeff\xa0 \t\r\n\"'") == name:
            return (
                f" Did you mean {other!r}? Its header is padded: "
                "use data.rename(columns=str.strip)."
            )
    for other in source.names:
        for separator in ";\t|,":
            if name in (part.strip(" \"'") for part in other.split(separator)):
                return (
                    f" The header {other[:40]!r} holds several names: "
                    f"read the file with the separator {separator!r}, as in sep={separator!r}."
                )
    if not source.lazy:
        if name in source.index.names:
            return " It is the index: use data.reset_index()."
        top = source.table.head(10).reset_index().astype(str).to_numpy().ravel()
        if any(name in map(str.strip, re.split("[;\t|,]", str(cell))) for cell in top):
            return (
                " It is among the first rows' values, so the file probably has a title above its "
                "header: read it with skiprows= or header=."
            )
    return suggestion(name, source.names) or f" Its columns are {listing(source.names, 10)}."
