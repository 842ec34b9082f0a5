"""The values that R expressions take. Numbers are plain 1-D arrays, with NaN for NA."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from regformula.errors import listing
from regformula.formulas.contrasts import Contrast
from regformula.tables.numbers import format_number


class Unusable(Exception):
    """A value does not suit an operation. The evaluator adds the place and raises our error."""


@dataclass(frozen=True)
class Logical:
    """Three-valued logic, held as 0, 1 and NaN."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Categories:
    """A factor, or text, which R turns into one. A code of -1 is NA."""

    codes: np.ndarray
    levels: tuple[str, ...]
    ordered: bool = False
    is_text: bool = False
    contrast: Contrast | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def by_level(self, values: Sequence[Any] | np.ndarray, missing: Any = np.nan) -> np.ndarray:
        """Give each row the value of its level."""
        return np.append(values, missing)[self.codes]

    def counts(self, rows: np.ndarray | None = None) -> np.ndarray:
        codes = self.codes if rows is None else self.codes[rows]
        return np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:]

    def used(self) -> list[str]:
        return [level for level, count in zip(self.levels, self.counts()) if count]

    def with_levels(self, levels: Iterable[str]) -> "Categories":
        """Recode by label. A label that is not among the new levels becomes NA."""
        levels = tuple(levels)
        if levels == self.levels:
            return self
        position = {level: i for i, level in enumerate(levels)}
        codes = np.array([*(position.get(level, -1) for level in self.levels), -1], dtype=np.int32)
        return replace(self, codes=codes[self.codes], levels=levels)

    def remembered(self, state: dict[str, Any]) -> "Categories":
        """Number the levels as they were first seen, so that codes mean the same in new data."""
        known = state.setdefault("levels", self.levels)
        return self.with_levels(dict.fromkeys([*known, *self.levels]))


@dataclass(frozen=True)
class Matrix:
    """Several numeric columns, with one array row for each."""

    values: np.ndarray
    names: tuple[str, ...]

    def __len__(self) -> int:
        return self.values.shape[1]

    @classmethod
    def numbered(cls, values: np.ndarray) -> "Matrix":
        return cls(values, tuple(str(i + 1) for i in range(len(values))))


Value: TypeAlias = np.ndarray | Logical | Categories | Matrix

# Spaces, punctuation and symbols sort before digits, in this order, and accents count for nothing.
_SYMBOLS = {ord(char): i for i, char in enumerate("\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")}
_LETTERS = _SYMBOLS | dict.fromkeys(range(0x300, 0x370))


def _collation_key(label: str) -> tuple[str, str, str]:
    """Sort as R does in most locales: by letters first, then by accents, then lower case first."""
    folded = unicodedata.normalize("NFD", label).casefold()
    return folded.translate(_LETTERS), folded, label.swapcase()


def label_of(value: object) -> str:
    """Write a level's label."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).upper()
    if isinstance(value, float | np.floating):
        whole = float(value).is_integer() and abs(float(value)) < 1e15
        return str(int(value)) if whole else format_number(float(str(value)), 15)
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def from_codes(
    codes: np.ndarray, uniques: Iterable[object], ordered: bool = False, is_text: bool = False
) -> Categories:
    """Make a factor, merging the levels whose labels are the same."""
    labels = tuple(map(label_of, uniques))
    categories = Categories(codes.astype(np.int32), labels, ordered, is_text)
    return categories.with_levels(dict.fromkeys(labels))


def from_text(values: Any) -> Categories:
    """Read labels, and sort them as R would."""
    codes, uniques = pd.factorize(values)
    text = from_codes(codes, uniques, is_text=True)
    return text.with_levels(sorted(text.levels, key=_collation_key))


def as_categories(value: Value) -> Categories:
    """Treat any vector as a factor."""
    if isinstance(value, Categories):
        return value
    if isinstance(value, Logical):
        codes = np.where(np.isnan(value.values), -1, value.values).astype(np.int32)
        return Categories(codes, ("FALSE", "TRUE"))
    return from_codes(
        *pd.factorize(value if isinstance(value, np.ndarray) else numbers(value), True)
    )


def labels(value: Value) -> list[str | None]:
    """List a short vector's elements as text."""
    categories = as_categories(value)
    return [categories.levels[code] if code >= 0 else None for code in categories.codes]


def numbers(value: object) -> np.ndarray:
    """Give a vector as doubles, which cannot overflow as integers do."""
    if isinstance(value, np.ndarray):
        return value.astype(float, copy=False)
    if isinstance(value, Logical):
        return value.values
    if isinstance(value, Matrix) and len(value.names) == 1:
        return value.values[0]
    if isinstance(value, Categories):
        kind = "text" if value.is_text else "a factor"
        odd = sorted(value.levels, key=lambda level: level.replace(".", "", 1).isdigit())
        raise Unusable(
            f"it needs numbers but got {kind}, with values such as {listing(odd[:3])}. "
            "Convert the column with pandas.to_numeric"
        )
    raise Unusable("it needs one column of numbers")


def scalar(value: object, name: str) -> float:
    """Read an argument that is one number."""
    vector = numbers(value)
    if len(vector) != 1 or not np.isfinite(vector[0]):
        raise Unusable(f"`{name}` must be one finite number")
    return float(vector[0])


def option(value: object, name: str, default: float) -> float:
    """Read an optional argument that is one number or one logical."""
    return default if value is None else scalar(value, name)


def truth(condition: np.ndarray, unknown: np.ndarray) -> Logical:
    """Make a logical vector that is NA where `unknown` holds."""
    return Logical(np.where(unknown, np.nan, condition))


def missing(value: Value) -> np.ndarray:
    """Tell which rows are NA."""
    if isinstance(value, Categories):
        return value.codes < 0
    if isinstance(value, Matrix):
        return np.isnan(value.values).any(axis=0)
    return np.isnan(value.values if isinstance(value, Logical) else value)
