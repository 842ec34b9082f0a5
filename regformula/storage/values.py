"""What a formula has learned or taken from its caller, as JSON.

Null, true, false, text and finite floats stand for themselves, and a list for a list. Anything else
is an object whose `type` names one of the few forms below, so reading can make nothing else.
"""

import datetime
import math
import zoneinfo
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from regformula.errors import Unusable
from regformula.language.contrasts import CODERS, Contrast
from regformula.language.times import DAY, Durations, Times
from regformula.language.values import (
    EXACT_IN_DOUBLES,
    Categories,
    Logical,
    LongIntegers,
    Matrix,
)
from regformula.protocols.record import Damaged, Record

_DTYPES = (
    *("bool", "float16", "float32", "float64", "str", "object"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_MOST_CHARACTERS = 2**22
_MAPPINGS: dict[str, type] = {"dict": dict, "frozendict": frozendict}
_VECTORS = (Categories, Logical, Matrix, Durations, Times, LongIntegers)
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def written(value: Any) -> Any:
    """Give the JSON of a value, or raise `Unusable`. A subclass would not come back as it was."""
    kind = type(value)
    if kind is np.ndarray or isinstance(value, np.generic):
        return _written_array(np.asarray(value), is_scalar=kind is not np.ndarray)
    if value is None or kind in (bool, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"type": "float", "value": value}
    if kind is int:
        return {"type": "integer", "value": str(value)}
    if kind is list:
        return list(map(written, value))
    if kind in _COLLECTIONS.values():
        # A set's own order differs from one process to the next.
        items = value if kind is tuple else sorted(_hashed(value), key=repr)
        return {"type": kind.__name__, "items": list(map(written, items))}
    if kind in _MAPPINGS.values():
        pairs = [[written(key), written(value[key])] for key in _hashed(value)]
        return {"type": kind.__name__, "items": pairs}
    if kind in (pd.Index, pd.RangeIndex, pd.CategoricalIndex, pd.Series):
        return _written_labelled(value)
    if kind is pd.Categorical:
        parts = {"categories": written(value.categories), "ordered": value.ordered}
        return {"type": "categorical", "codes": value.codes.astype(int) + 1, **parts}
    if kind is Contrast:
        return {"type": "contrast", **written_contrast(value)}
    return _written_of_r(value)


def _hashed(keys: Iterable[Any]) -> list[Any]:
    """Refuse keys that a file could choose to collide, which would make it slow to read."""
    keys = list(keys)
    if any(type(key) is int and abs(key) >= 2**64 for key in keys):
        raise Unusable("a key of more than 64 bits")
    return keys


def _written_labelled(value: pd.Index | pd.Series) -> dict[str, Any]:
    is_categorical = isinstance(value.dtype, pd.CategoricalDtype)
    if not (is_categorical or isinstance(value.dtype, np.dtype) or str(value.dtype) == "str"):
        raise Unusable(f"a {type(value).__name__} of {value.dtype}")
    array = value.array if is_categorical else value.to_numpy()
    parts = {"name": written(value.name), "values": written(array)}
    if isinstance(value, pd.Index):
        return {"type": "index", **parts}
    return {"type": "series", **parts, "index": written(value.index)}


def _written_array(array: np.ndarray, *, is_scalar: bool) -> dict[str, Any]:
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    if dtype not in _DTYPES:
        raise Unusable(f"an array of {array.dtype}")
    if dtype == "str" and array.nbytes > 4 * _MOST_CHARACTERS:
        raise Unusable("too large an array of text")
    values = array.ravel().tolist()
    if dtype == "object":
        values = list(map(written, values))
    elif array.dtype.kind in "iu":
        values = [each if abs(each) < EXACT_IN_DOUBLES else str(each) for each in values]
    shape = None if is_scalar else array.shape
    return {"type": "array", "dtype": dtype, "shape": shape, "values": values}


def _written_of_r(value: object) -> dict[str, Any]:
    """Write one of R's vectors."""
    match value:
        case Categories():
            flags = {"ordered": value.ordered, "is_text": value.is_text}
            return {"type": "factor", "codes": value.codes + 1, "levels": value.levels, **flags}
        case Logical():
            return {"type": "logical", "values": value.values}
        case Matrix():
            return {"type": "matrix", "values": value.values, "names": value.names}
        case Durations():
            return {"type": "durations", "values": value.values}
        case Times():
            clock = {"is_date": value.unit == DAY, "zone": _written_zone(value.zone)}
            return {"type": "times", "values": value.values, **clock}
        case LongIntegers():
            return {"type": "long integers", "exact": written(value.exact)}
    raise Unusable(f"a value of type {type(value).__name__}")


def _written_zone(zone: datetime.tzinfo | None) -> str | float | None:
    if zone is None:
        return None
    if (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds()
    if str(zone) not in zoneinfo.available_timezones():
        raise Unusable(f"the time zone {zone}, which has no name such as 'Europe/Paris'")
    return str(zone)


def written_contrast(contrast: Contrast) -> dict[str, Any]:
    """Write a contrast as it was fitted to its levels."""
    own = {"matrix": contrast.matrix, "column_names": contrast.column_names}
    return {"name": contrast.name, "base": contrast.base, **own}


def read(value: Any) -> Any:
    """Give the value that some JSON stands for."""
    if not isinstance(value, dict):
        return list(map(read, value)) if isinstance(value, list) else value
    record = Record(value, "a value")
    match name := record.text("type"):
        case "float":
            return record.number("value")
        case "integer":
            return int(record.text("value"))
        case "tuple" | "set" | "frozenset":
            items = map(read, record.items("items"))
            return _COLLECTIONS[name](items if name == "tuple" else _hashed(items))
        case "dict" | "frozendict":
            pairs = [(read(key), read(each)) for key, each in record.items("items")]
            _hashed(key for key, _ in pairs)
            return _MAPPINGS[name](pairs)
        case "array":
            return _read_array(record)
        case "index":
            return pd.Index(_read_column(record.record("values")), name=read(record.raw("name")))
        case "series":
            array, index = _read_column(record.record("values")), read(record.raw("index"))
            return pd.Series(array, index, name=read(record.raw("name")))
        case "categorical":
            return _read_categorical(record)
        case "contrast":
            return read_contrast(record)
    return _read_of_r(name, record)


def is_vector(value: object) -> bool:
    """Tell one of R's values."""
    is_numbers = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf"
    return is_numbers or isinstance(value, _VECTORS)


def read_vector(value: Any, *, or_contrast: bool = False) -> Any:
    found = read(value)
    if not (is_vector(found) or (or_contrast and isinstance(found, Contrast))):
        raise Damaged("a value is not a vector")
    return found


def _read_column(record: Record) -> Any:
    is_categorical = record.text("type") == "categorical"
    return _read_categorical(record) if is_categorical else _read_array(record)


def _read_categorical(record: Record) -> pd.Categorical:
    categories = read(record.raw("categories"))
    if not isinstance(categories, pd.Index):
        raise Damaged("'categories' is not an index")
    _hashed(categories)
    codes = record.places("codes", len(categories) + 1) - 1
    return pd.Categorical.from_codes(codes, categories, record.flag("ordered"))


def _read_array(record: Record) -> Any:
    if (dtype := record.text("dtype")) not in _DTYPES:
        raise Damaged(f"{dtype!r:.40} is not a type of array")
    values = record.items("values")
    if dtype == "str":
        # Each takes the room of the longest.
        if len(values) * max(map(len, record.texts("values")), default=0) > _MOST_CHARACTERS:
            raise Damaged("an array of text is too large")
        array = np.array(values, str)
    else:
        convert = read if dtype == "object" else float if dtype.startswith("float") else int
        array = np.fromiter(map(convert, values), dtype, len(values))
    return array.reshape(record.places("shape")) if record.has("shape") else array.reshape(())[()]


def _read_of_r(name: str, record: Record) -> object:
    match name:
        case "factor":
            levels = record.texts("levels")
            codes = record.places("codes", len(levels) + 1).astype(np.int32) - 1
            return Categories(codes, levels, record.flag("ordered"), record.flag("is_text"))
        case "logical":
            return Logical(record.array("values", [None]))
        case "matrix":
            names = record.texts("names")
            return Matrix(record.array("values", [len(names), None]), names)
        case "durations":
            return Durations(record.array("values", [None]))
        case "times":
            unit = DAY if record.flag("is_date") else 1
            return Times(record.array("values", [None]), unit, _read_zone(record.raw("zone")))
        case "long integers":
            exact = _read_array(record.record("exact"))
            return LongIntegers(exact.astype(float), exact)
    raise Damaged(f"{name!r:.40} is not a type of value")


def _read_zone(zone: Any) -> datetime.tzinfo | None:
    if not isinstance(zone, str):
        return None if zone is None else datetime.timezone(datetime.timedelta(seconds=zone))
    try:
        return zoneinfo.ZoneInfo(zone)
    except KeyError, ValueError, OSError:
        raise Damaged(f"the time zone {zone!r:.60} is not known here") from None


def read_contrast(record: Record) -> Contrast:
    if (name := record.text("name")) not in (*CODERS, "matrix"):
        raise Damaged(f"{name!r:.40} is not a contrast")
    return Contrast(
        name,
        base=record.count("base") if record.has("base") else None,
        matrix=tuple(map(tuple, record.array("matrix", [None, None]).tolist())),
        column_names=record.texts("column_names"),
    )
