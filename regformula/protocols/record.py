"""JSON objects, written from our values and read with no trust in them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# JSON has no such numbers, so they are written as text.
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class Damaged(Exception):
    """A part of a file is not as the format has it. The reader adds the file's name."""


def plain(value: Any) -> Any:
    """Turn arrays, tuples and numbers, at any depth, into what JSON holds."""
    if isinstance(value, np.ndarray | np.generic):
        is_plain = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if is_plain else plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else _NOT_FINITE[str(value)]
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


class Record:
    """An object of a file, whose numbers have all been read as floats."""

    def __init__(self, fields: object, name: str) -> None:
        if not isinstance(fields, dict):
            raise Damaged(f"{name!r} is not an object")
        self._fields: dict[str, Any] = fields

    @property
    def keys(self) -> list[str]:
        return list(self._fields)

    def has(self, key: str) -> bool:
        return self._fields.get(key) is not None

    def raw(self, key: str) -> Any:
        if key not in self._fields:
            raise Damaged(f"{key!r} is missing")
        return self._fields[key]

    def _typed[T](self, key: str, wanted: type[T], noun: str) -> T:
        if not isinstance(value := self.raw(key), wanted):
            raise Damaged(f"{key!r} is not {noun}")
        return value

    def text(self, key: str) -> str:
        return self._typed(key, str, "text")

    def flag(self, key: str) -> bool:
        return self._typed(key, bool, "true or false")

    def items(self, key: str) -> list[Any]:
        return self._typed(key, list, "a list")

    def texts(self, key: str) -> tuple[str, ...]:
        if not all(isinstance(each, str) for each in self.items(key)):
            raise Damaged(f"{key!r} is not a list of texts")
        return tuple(self.items(key))

    def record(self, key: str) -> Record:
        return Record(self.raw(key), key)

    def records(self, key: str) -> list[Record]:
        return [Record(each, key) for each in self.items(key)]

    def number(self, key: str) -> float:
        return float(self.array(key, ()))

    def count(self, key: str) -> int:
        return int(whole_numbers(self.array(key, ()), key))

    def array(self, key: str, shape: Sequence[int | None]) -> np.ndarray:
        """Read numbers. An axis of None may have any length."""
        try:
            values = np.array(self._typed(key, list, "a list") if shape else self.raw(key), float)
        except TypeError, ValueError:
            raise Damaged(f"{key!r} does not hold numbers") from None
        if values.shape == (0,) and len(shape) > 1 and shape[0] in (0, None):
            values = values.reshape(0, *(length or 0 for length in shape[1:]))
        if values.ndim != len(shape) or any(
            b not in (a, None) for a, b in zip(values.shape, shape)
        ):
            raise Damaged(f"{key!r} has the wrong size for this model")
        return values

    def places(self, key: str, below: float = 2**53) -> np.ndarray:
        """Read a list of positions, counted from 0."""
        return whole_numbers(self.array(key, [None]), key, below)


def whole_numbers(values: np.ndarray, name: str, below: float = 2**53) -> np.ndarray:
    if not np.all((values >= 0) & (values < below) & (values % 1 == 0)):
        raise Damaged(f"{name!r} is out of range")
    return values.astype(np.intp)
