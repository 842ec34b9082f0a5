"""The user's table, whatever library holds it, read one column at a time into R's types."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from regformula.errors import ArgumentError, DataError, listing
from regformula.formulas.values import Categories, Logical, Matrix, Value, from_codes, from_text

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_DAY = pd.Timedelta(days=1)


def is_dask(data: object) -> bool:
    return type(data).__module__.startswith("dask") and hasattr(data, "map_partitions")


def snapshot(data: pd.DataFrame) -> pd.DataFrame:
    """Detach a frame from the user's later edits. Under copy-on-write this copies nothing."""
    lazy = int(pd.__version__.split(".")[0]) >= 3 or pd.options.mode.copy_on_write is True
    return data.copy(deep=not lazy)


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: _unwrapped(column) for name, column in data.items()}
    lengths = {name: len(column) for name, column in columns.items() if np.ndim(column)}
    if len(set(lengths.values())) > 1:
        shown = ", ".join(f"{name!r} has {n}" for name, n in list(lengths.items())[:8])
        raise DataError(f"The columns differ in length: {shown}. Give each one value per row.")
    try:
        return pd.DataFrame(columns, index=None if lengths else [0], copy=True)
    except (ValueError, TypeError) as error:
        raise DataError(f"The dict does not make a table of 1-D columns: {error}") from None


def _unwrapped(column: Any) -> Any:
    """Turn a polars or Arrow column into a pandas one. Anything else stays as it is."""
    if not type(column).__module__.startswith(("polars", "pyarrow")):
        return column
    series = nw.from_native(column, series_only=True, pass_through=True)
    return _to_pandas(series) if isinstance(series, nw.Series) else pd.Series(column.to_pandas())


def _to_pandas(series: nw.Series) -> pd.Series:
    if series.implementation.is_pyarrow():
        return series.to_native().to_pandas()
    # polars converts to pandas only through pyarrow, which its users may not have.
    values = series.to_numpy()
    if isinstance(series.dtype, nw.Enum):
        return pd.Series(pd.Categorical(values, list(series.dtype.categories)))
    return pd.Series(values, copy=False)


class Source:
    """A table that later edits by the user cannot reach."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, Mapping):
            data = _from_mapping(data)
        elif isinstance(data, np.ndarray) and data.dtype.names:
            data = pd.DataFrame(data, copy=True)
        elif isinstance(data, pd.DataFrame):
            data = snapshot(data)
        elif is_dask(data):
            data = data.copy()
        else:
            data = _from_narwhals(data)
        self.table = data
        self.lazy = is_dask(data)
        self.names = [str(name) for name in data.columns.tolist()]
        self._keys = dict(zip(self.names, data.columns.tolist()))

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __len__(self) -> int:
        return len(self.table)

    @property
    def index(self) -> pd.Index:
        return self.table.index

    def key(self, name: str) -> Any:
        """Give the table's own key for a column."""
        if len(self._keys) < len(self.names) and Counter(self.names)[name] > 1:
            raise DataError(f"The data have several columns named {name!r}. Rename or drop one.")
        return self._keys[name]

    def read(self, name: str, state: dict[str, Any]) -> Value:
        return read_column(self.table[self.key(name)], name, state)


def _from_narwhals(data: Any) -> pd.DataFrame:
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ArgumentError("`data` is a lazy frame. Call its collect() first, or use Dask.")
    if not isinstance(frame, nw.DataFrame):
        hint = " For one row of a table, write data.iloc[[i]]." * isinstance(data, pd.Series)
        raise ArgumentError(
            "Data must be a pandas, polars, Arrow or Dask table, or a dict of columns, "
            f"not {type(data).__name__}.{hint}"
        )
    # Both libraries' columns are immutable, so numbers can be shared.
    return pd.DataFrame({name: _to_pandas(frame[name]) for name in frame.columns}, copy=False)


def read_column(column: pd.Series, name: str, state: dict[str, Any]) -> Value:
    """Read a column. `state` keeps what new data must share with it."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return column.values
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        column = column.array.__arrow_array__().to_pandas()
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.array
        return from_codes(values.codes, values.categories, ordered=values.ordered).remembered(state)
    kind = pd.api.types.infer_dtype(column)
    if kind in (*_NUMBERS, "boolean"):
        floats = column.to_numpy(dtype=float, na_value=np.nan)
        return Logical(floats) if kind == "boolean" else floats
    if kind in ("datetime64", "datetime", "date"):
        return _read_times(column, state)
    if kind in ("timedelta64", "timedelta"):
        return (pd.to_timedelta(column) / _DAY).to_numpy(dtype=float, na_value=np.nan)
    if kind != "complex":
        try:
            return from_text(column).remembered(state)
        except TypeError:
            pass
    raise DataError(
        f"Column {name!r} holds values such as {listing(column.dropna()[:2])}, which are not real "
        "numbers, labels or dates. Convert it, or leave it out."
    )


def _read_times(column: pd.Series, state: dict[str, Any]) -> np.ndarray:
    """Count days since 1970 for dates, and seconds for times of day, as R does."""
    elapsed = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    seconds = elapsed.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
    return seconds / state.setdefault("unit", 1 if np.any(seconds % 86400 > 0) else 86400)


def read_python(value: Any, name: str) -> Value:
    """Read a copy of one of the caller's variables, or of a function's result."""
    if isinstance(value, Logical | Categories | Matrix):
        return value
    value = _unwrapped(value)
    if isinstance(value, pd.DataFrame | np.ndarray) and value.ndim == 2:
        frame = pd.DataFrame(value)
        if not all(dtype.kind in "iufb" for dtype in frame.dtypes):
            raise DataError(f"The matrix {name!r} must hold only numbers.")
        matrix = Matrix.numbered(frame.to_numpy(dtype=float, copy=True).T)
        named = isinstance(value, pd.DataFrame)
        return Matrix(matrix.values, tuple(map(str, frame.columns))) if named else matrix
    if np.isscalar(value):
        value = [value]
    if not isinstance(
        value, pd.Series | pd.Index | pd.Categorical | np.ndarray | list | tuple | range
    ):
        raise DataError(
            f"{name!r} is a {type(value).__name__}, not a column or a number. "
            "Work out the values in Python, and pass them as a column or an array."
        )
    if isinstance(value, np.ndarray) and value.ndim != 1:
        value = value.ravel()
    return read_column(pd.Series(value, copy=True), name, {})


def aligned(values: Any, source: Source, name: str) -> Any:
    """Put a pandas object in the order of the data's rows, by its index."""
    if not isinstance(values, pd.Series | pd.DataFrame) or source.lazy:
        return values
    index = source.index
    if values.index.equals(index):
        return values
    if index.is_unique and values.index.is_unique and index.isin(values.index).all():
        return values.loc[index]
    raise DataError(
        f"The index of {name!r} does not match the data's, so its rows cannot be paired with them. "
        "Give it the data's index, or pass its .to_numpy() to pair them by position."
    )
