"""Calls to the user's own functions, and what they mean for other rows.

A function such as `zscore` looks at the whole column, and would give new data another meaning than
it gave the fit's. It is found out at the fit, by trying it on a few of those rows alone.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regformula.errors import FormulaError
from regformula.frames.precision import stored_precision
from regformula.frames.python_values import (
    Argument,
    at_rows,
    columns_among,
    read_result,
    run,
    to_numpy,
)
from regformula.frames.stateful import call_stateful, is_built_in
from regformula.language.deparse import deparse
from regformula.language.syntax import Call, Expression, fault
from regformula.language.values import (
    Categories,
    State,
    Value,
    array_of,
    labels,
    missing,
    take,
)


def is_stateful(node: Call) -> bool:
    """Tell whether the function is one of formulaic's transforms, which keep what they learn."""
    return node.bound is not None and hasattr(node.bound.value, "__is_stateful_transform__")


class _Sample(NamedTuple):
    """A few rows of the fit, by which to tell that a function is still the same."""

    arguments: list[Argument]
    result: Value
    tolerance: np.ndarray


def _call(node: Call, arguments: Sequence[Argument], state: State) -> Value:
    if is_stateful(node):
        return call_stateful(node, arguments, state)
    return read_result(run(node, arguments, to_numpy), node)


def call_python(node: Call, arguments: Sequence[Argument], state: State) -> Value:
    """Call a function. The first call notes in `state` how its result depends on the rows."""
    if (sample := state.get("sample")) is not None:
        again = _call(node, sample.arguments, state)
        if not _agree(again, sample.result, sample.tolerance):
            raise fault(
                f"{deparse(node)} no longer gives the values that it gave the fit, so something "
                "that it reads has changed. Pass that to it as an argument, and fit again.",
                node,
            )
    result = _call(node, arguments, state)
    if "was_called" not in state:
        state["was_called"] = True
        if not is_built_in(node):
            _note_dependence(node, arguments, result, state)
    return result


def _note_dependence(
    node: Call, arguments: Sequence[Argument], result: Value, state: State
) -> None:
    """Find out whether a result is a summary, treats each row alone, or sees other rows."""
    columns = columns_among(arguments)
    n = len(columns[0]) if columns else 0
    if n > 1 and len(result) == 1:
        state["summary"] = result
    if n <= 1 or len(result) != n:
        return
    rows = _telling_rows([result, *columns])
    tolerance = _rounding(result, rows)

    def agrees_on(some: np.ndarray) -> bool:
        alone = _call(node, at_rows(arguments, some), state)
        return _agree(alone, take(result, some), tolerance)

    if _holds_on_few(agrees_on, rows):
        state["sample"] = _Sample(at_rows(arguments, rows), take(result, rows), tolerance)
    else:
        state["sees_other_rows"] = True


def _telling_rows(values: Sequence[Value]) -> np.ndarray:
    """Pick the extreme rows and the gaps, where clipping, ranking, scaling and imputing show."""
    n = len(values[0])
    picks = {0, n // 2, n - 1}
    for value in values:
        array = np.atleast_2d(array_of(value))[0].astype(float)
        picks.add(int(missing(value).argmax()))
        if not np.isnan(array).all():
            picks |= {int(np.nanargmin(array)), int(np.nanargmax(array))}
    return np.array(sorted(picks, reverse=True))


def _holds_on_few(agrees_on: Callable[[np.ndarray], bool], rows: np.ndarray) -> bool:
    """Try some rows alone, and then together."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return all(map(agrees_on, (*rows[:, None], rows, rows[1:], rows[:-1])))
        except ValueError:
            return False


def _rounding(result: Value, rows: np.ndarray) -> np.ndarray:
    """Allow for sums that are rounded otherwise in a batch of another size, as in `x @ w`."""
    sizes = np.abs(array_of(take(result, rows)).astype(float))
    largest = sizes.max(axis=-1, keepdims=True, where=np.isfinite(sizes), initial=0)
    return np.asarray(largest * max(30 * stored_precision(result), 1e-14))


def _agree(a: Value, b: Value, tolerance: np.ndarray) -> bool:
    if isinstance(a, Categories) or isinstance(b, Categories):
        return labels(a) == labels(b)
    x, y = array_of(a).astype(float), array_of(b).astype(float)
    if x.shape != y.shape:
        return False
    return np.allclose(x, y, rtol=1e-7, atol=tolerance, equal_nan=True)


def refusal(node: Expression, purpose: str) -> FormulaError:
    """Make the error for an expression that looks at other rows, where only one is at hand."""
    return fault(
        f"{deparse(node)} gives a row a value that depends on the other rows, so it cannot be "
        f"used {purpose}. Write it with functions that keep what they learn, such as scale(x), "
        "I(x - mean(x)) or cut(x, 4), or make it a formulaic @stateful_transform.",
        node,
    )
