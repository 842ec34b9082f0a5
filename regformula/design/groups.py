"""Labels that put a model's rows into groups, such as clusters or folds."""

from typing import Any

import numpy as np
import pandas as pd

from regformula.design.rows import Frame
from regformula.errors import DataError, counted
from regformula.frames.columns import read_python
from regformula.frames.screening import missing_column_hint
from regformula.frames.source import Source, aligned
from regformula.language.times import Times
from regformula.language.values import Matrix, Value, as_categories


def read_labels(groups: Any, source: Source, name: str) -> Value:
    """Read the argument `name`, which names a column or has a label for each row."""
    if not isinstance(groups, str):
        return read_python(aligned(groups, source, name), name)
    if groups not in source:
        hint = missing_column_hint(groups, source)
        raise DataError(f"No column {groups!r} in the data, for `{name}`.{hint}")
    return source.read(groups)


def read_groups(groups: Any, frame: Frame, name: str) -> np.ndarray:
    return group_codes(read_labels(groups, frame.source, name), frame, name)


def group_codes(labels: Value, frame: Frame, name: str) -> np.ndarray:
    """Number the group of each row of the table. A row with no label gets -1."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iu":
        # Identifiers can be many, and need no labels as text.
        codes = pd.factorize(labels, sort=True)[0]
    elif isinstance(labels, Times):
        # A clock shows one hour twice when summer time ends.
        codes = pd.factorize(labels.values, sort=True)[0]
    elif isinstance(labels, Matrix):
        raise DataError(f"`{name}` has several columns where it needs one label for each row.")
    else:
        codes = as_categories(labels).codes
    n = len(frame.source)
    if len(codes) == frame.n != n:
        return by_table_row(codes, frame)
    if len(codes) != n:
        raise DataError(
            f"`{name}` has {counted(len(codes), 'value')} and the data have {counted(n, 'row')}. "
            "Give one for each row."
        )
    return codes


def by_table_row(values: np.ndarray, frame: Frame, fill: int = -1) -> np.ndarray:
    """Place a value for each row in use among the table's rows. The others get `fill`."""
    spread = np.full(len(frame.index), fill, np.result_type(values, int))
    spread[frame.positions] = values
    return spread
