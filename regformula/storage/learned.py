"""What columns and calls have learned: the part that new rows need, and its form in a file.

The keys below are part of the format. A function that renames one needs a migration here.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any

import numpy as np

from regformula.language.contrasts import Contrast
from regformula.language.functions import SUMMARIES, lookup_name
from regformula.language.syntax import Call, Chain, Expression, Prefix, children
from regformula.language.transforms import Transform
from regformula.language.values import Categories, State
from regformula.protocols.record import Damaged, Record
from regformula.storage import values


class Need(IntEnum):
    """Whose levels have to stay numbered as they were. Most expressions go by labels alone."""

    NONE = 0
    FACTORS = 1
    TEXT_TOO = 2


def needs_of_parts(node: Expression, need: Need) -> Iterator[tuple[Expression, Need]]:
    """Yield a node's direct parts, each with what the node needs of its levels."""
    name = lookup_name(node.function) if isinstance(node, Call) else None
    if isinstance(node, Call) and node.bound and not isinstance(node.bound.value, Transform):
        need = Need.TEXT_TOO
    elif name in ("as.numeric", "as.double", "as.integer"):
        need = Need.FACTORS
    elif isinstance(node, Chain):
        need = Need.NONE if {"<", ">", "<=", ">="}.isdisjoint(node.operators) else Need.FACTORS
    elif not (isinstance(node, Prefix) or name == "I"):
        need = Need.NONE
    return ((part, need) for part in children(node))


def needed_levels(value: Any, need: Need) -> Any:
    """Drop a factor's unused levels, unless they count. They could name every row of the table."""
    if not isinstance(value, Categories) or need >= (
        Need.TEXT_TOO if value.is_text else Need.FACTORS
    ):
        return value
    return value.with_levels(value.used())


def written_state(node: Call, state: State, need: Need) -> dict[str, Any]:
    name = lookup_name(node.function)
    # Labels are given to the levels by position. With `levels`, the state has only those given.
    others = [key for key in node.keywords if not (key and "ordered".startswith(key))]
    has_labels = name in ("factor", "ordered") and len(others) > 1
    gives_text = name in ("as.character", "ifelse", "np.where")
    keeps_levels = has_labels or need >= (Need.TEXT_TOO if gives_text else Need.FACTORS)

    def fields(state: State) -> dict[str, Any]:
        found = {}
        for key, value in state.items():
            if key.isdigit():
                found[key] = fields(value)
            elif key == "levels":
                found[key] = values.written(value if keeps_levels else ())
            elif key in ("like", "no_rows", "summary"):
                found[key] = values.written(needed_levels(value, need))
            # The sample by which a function is checked is some rows of the fit.
            elif key != "sample":
                found[key] = values.written(value)
        return found

    return fields(state)


def _is_labels(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(label, str) for label in value)


def _is_numbers(value: object, least: int = 0, most: float = np.inf) -> bool:
    is_array = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuf"
    return is_array and least <= np.size(value) <= most  # type: ignore[arg-type]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.floating | np.integer)


def _is_recurrence(value: object) -> bool:
    """Check formulaic's state of `poly`: two tables of numbers, by degree."""
    if not (isinstance(value, dict) and value.keys() == {"alpha", "norms2"}):
        return False
    return all(
        isinstance(table, dict)
        and table.keys() == set(range(len(table)))
        and all(map(_is_number, table.values()))
        for table in value.values()
    )


_FLAGS = ("ordered", "is_short", "was_called", "skips_gaps", "sees_other_rows")
_FORMS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_FLAGS, lambda value: isinstance(value, bool)),
    **dict.fromkeys(("levels", "given"), _is_labels),
    **dict.fromkeys(("value", "summary", "like", "no_rows"), values.is_vector),
    **dict.fromkeys(("center", "scale"), lambda value: value is None or _is_number(value)),
    **dict.fromkeys(("width", "ddof", "censored"), _is_number),
    "knots": _is_numbers,
    "ends": lambda value: _is_numbers(value, 2, 2),
    "edges": lambda value: _is_numbers(value, 2),
    "recurrence": _is_recurrence,
    "contrast": lambda value: isinstance(value, Contrast),
    "memory": lambda value: isinstance(value, dict),
}
# Without these, a call would learn from the new rows instead.
_REQUIRED = {
    **dict.fromkeys(SUMMARIES, ("value",)),
    **dict.fromkeys(("bs", "ns"), ("knots", "ends")),
    **dict.fromkeys(("poly", "polym", "interaction"), ("0",)),
    **dict.fromkeys(("relevel", "as.character"), ("levels",)),
    **dict.fromkeys("factor as.factor droplevels ordered as.ordered C".split(), ("ordered",)),
    "scale": ("center", "scale", "ddof"),
    "cut": ("edges",),
    "strata": ("is_short", "levels"),
}
_OF_POLYNOMIAL = {"center", "width", "recurrence"}


def read_state(node: Call, record: Record) -> State:
    name = lookup_name(node.function)

    def fields(record: Record, *, is_nested: bool) -> State:
        state: State = {}
        for key in record.keys:
            if key.isdigit() and not is_nested:
                state[key] = part = fields(record.record(key), is_nested=True)
                if name != "interaction" and part and part.keys() != _OF_POLYNOMIAL:
                    raise Damaged(f"{name}() lacks what it learned")
                continue
            state[key] = values.read(record.raw(key))
            if not (key in _FORMS and _FORMS[key](state[key])):
                raise Damaged(f"{name}() cannot have learned this {key!r:.40}")
        return state

    state, bound = fields(record, is_nested=False), node.bound
    required: tuple[str, ...] = _REQUIRED.get(name, ()) if bound is None else ()
    if bound is not None and isinstance(bound.value, Transform):
        required = ("memory",)
    if not state.keys() >= set(required):
        raise Damaged(f"{name}() lacks what it learned")
    return state
