"""The functions that a formula can call.

One whose first parameter is `state` depends on the whole column. It keeps there what it learned
from the data of the fit, so `I(x - mean(x))` means the same in new data and in every partition.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce, wraps
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from regformula.errors import Unusable
from regformula.language import bases, factors, survival
from regformula.language.operators import (
    are_labels,
    binary,
    check_lengths,
    elementwise,
    on_one_scale,
    sequence,
)
from regformula.language.time_operators import as_date, as_times
from regformula.language.times import DAY, Durations, Times
from regformula.language.values import (
    Categories,
    Logical,
    Matrix,
    State,
    Value,
    array_of,
    as_categories,
    flag,
    from_text,
    is_long,
    missing,
    numbers,
    option,
    scalar,
    truth,
)
from regformula.tables.numbers import round_decimals

type Function = Callable[..., Value]


def _mapped(function: Callable[..., Any]) -> Function:
    return lambda x: elementwise(function, x)


def _in_days(function: Function) -> Function:
    """Let a function such as `abs` or `round` give a duration for a duration."""

    @wraps(function)
    def apply(x: Value, *others: Value, **named: Value) -> Value:
        result = function(x, *others, **named)
        return Durations(numbers(result)) if isinstance(x, Durations) else result

    return apply


def _summary(
    function: Callable[[np.ndarray], Any], measures: Literal["location", "spread"] | None = None
) -> Function:
    """Make a summary. The location of some times is a time, and their spread is a duration."""

    def compute(x: Value, *, drop_missing: bool) -> Value:
        is_timed = isinstance(x, Times | Durations) and measures is not None
        values = array_of(x) if is_timed else numbers(x)
        absent = missing(x)
        if absent.all() or (absent.any() and not drop_missing):
            raise Unusable("the values have NA, so the result is NA. Add na.rm = TRUE")
        result = np.array(function(values[~absent]), dtype=float, ndmin=1)
        if isinstance(x, Times) and measures == "spread":
            return Durations(result / DAY)
        if isinstance(x, Times | Durations) and measures is not None:
            return replace(x, values=result)
        return result

    def summarise(state: State, x: Value, *, na_rm: Value | None = None) -> Value:
        learned = state["value"] = compute(x, drop_missing=flag(na_rm, "na.rm"))
        return learned

    return summarise


def _quantile(
    state: State, x: Value, probs: Value | None = None, na_rm: Value | None = None
) -> Value:
    shares = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    if not np.all((shares >= 0) & (shares <= 1)):
        raise Unusable("`probs` must lie from 0 to 1")
    return _summary(lambda values: np.quantile(values, shares), "location")(state, x, na_rm=na_rm)


def _log(x: Value, base: Value | None = None) -> Value:
    if base is None:
        return elementwise(np.log, x)
    return elementwise(lambda values, of: np.log(values) / np.log(of), x, base)


def _round(x: Value, digits: Value | None = None) -> Value:
    decimals = int(np.clip(option(digits, "digits", 0), -300, 300))
    return elementwise(lambda values: round_decimals(values, decimals), x)


def _pairwise(function: np.ufunc) -> Function:
    def apply(x: Value, *others: Value) -> Value:
        if any(isinstance(value, Times | Durations) for value in (x, *others)):
            check_lengths(x, *others)
            arrays, typed = on_one_scale([x, *others])
            return typed(reduce(function, arrays))
        return elementwise(lambda *all_: reduce(function, all_), x, *others)

    return apply


def _text(value: Value) -> np.ndarray:
    categories = as_categories(value)
    return np.array([*categories.levels, None], dtype=object).take(categories.codes)


def _combine(*values: Value) -> Value:
    if are_labels(*values):
        return from_text(np.concatenate([_text(value) for value in values]))
    arrays, typed = on_one_scale(values)
    return typed(np.concatenate([np.empty(0), *arrays]))


def _cbind(*columns: tuple[str, Value]) -> Value:
    check_lengths(*(value for _, value in columns))
    rows: list[np.ndarray] = []
    names: list[str] = []
    for name, value in columns:
        rows += list(value.values) if isinstance(value, Matrix) else [numbers(value)]
        names += value.names if isinstance(value, Matrix) else [name]
    if not rows:
        raise Unusable("it needs at least one column")
    matrix = np.array(np.broadcast_arrays(*rows))
    return Matrix(matrix, tuple(names)) if any(names) else Matrix.numbered(matrix)


def _rbind(*rows: Value) -> Value:
    if len({len(row) for row in rows}) != 1:
        raise Unusable("it needs rows of one length")
    return Matrix.numbered(np.column_stack([numbers(row) for row in rows]))


def _ifelse(state: State, test: Value, yes: Value, no: Value) -> Value:
    check_lengths(test, yes, no)
    chosen, unknown = numbers(test) != 0, missing(test)
    if are_labels(yes, no):
        text = np.where(chosen, _text(yes), _text(no))
        text[np.broadcast_to(unknown, text.shape)] = None
        return from_text(text).remembered(state)
    arrays, typed = on_one_scale([yes, no])
    return typed(np.where(unknown, np.nan, np.where(chosen, arrays[0], arrays[1])))


def _as_numeric(x: Value) -> Value:
    if not isinstance(x, Categories):
        return numbers(x)
    if not x.is_text:
        x.check_known()
        return x.by_level(np.arange(1.0, len(x.levels) + 1))
    parsed = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").to_numpy(float)
    unread = [level for level, number in zip(x.levels, parsed) if np.isnan(number)]
    with_digits = [level for level in unread if any(map(str.isdigit, level))]
    # A few new rows may all be words such as "none". The text of the fit may not.
    if with_digits or len(unread) == len(parsed) > len(x.unseen):
        raise Unusable(
            f"text such as {(with_digits or unread)[0]!r} "
            "is not a plain number, and its rows would be lost. Clean the column first"
        )
    return x.by_level(parsed)


def _seq(
    from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None
) -> Value:
    if isinstance(from_, Times):
        start, end = as_times([from_, to])
        return start.at_count(numbers(_seq(start.count(), end.count(), by, length_out)))
    first, last = scalar(from_, "from"), scalar(to, "to")
    if length_out is not None:
        count = len(sequence(1, scalar(length_out, "length.out"), by=1))
        return np.linspace(first, last, count)
    return sequence(first, last, option(by, "by", 1 if last >= first else -1))


def _numpy(function: np.ufunc) -> Function:
    def apply(*values: Value) -> Value:
        if len(values) != function.nin:
            raise Unusable(f"it takes {function.nin} unnamed arguments")
        return elementwise(function, *values)

    return apply


_ELEMENTWISE = {
    "exp": np.exp, "expm1": np.expm1, "log2": np.log2, "log10": np.log10, "log1p": np.log1p,
    "sqrt": np.sqrt, "abs": np.abs, "sign": np.sign, "floor": np.floor, "ceiling": np.ceil,
    "trunc": np.trunc, "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin,
    "acos": np.arccos, "atan": np.arctan, "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh,
    "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh, "gamma": special.gamma,
    "lgamma": special.gammaln, "plogis": special.expit, "qlogis": special.logit,
    "pnorm": special.ndtr, "qnorm": special.ndtri,
}  # fmt: skip
_LOCATIONS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": np.mean, "median": np.median, "min": np.min, "max": np.max,
    "range": lambda x: [x.min(), x.max()],
    "np.mean": np.mean, "np.median": np.median, "np.min": np.min, "np.max": np.max,
}  # fmt: skip
_SPREADS: dict[str, Callable[[np.ndarray], Any]] = {
    "sd": lambda x: np.sqrt(_variance(x)),
    "IQR": lambda x: np.ptp(np.quantile(x, [0.25, 0.75])),
    "np.std": np.std,
}
# What these give has no rows.
SUMMARIES = frozenset([*_LOCATIONS, *_SPREADS, "sum", "var", "quantile"])


def _variance(x: np.ndarray) -> float:
    sum_of_squares = ((x - x.mean()) ** 2).sum()
    return float(np.divide(sum_of_squares, len(x) - 1))


FUNCTIONS: dict[str, Function] = {
    **{name: _mapped(function) for name, function in _ELEMENTWISE.items()},
    **{name: _in_days(_mapped(_ELEMENTWISE[name])) for name in "abs floor ceiling trunc".split()},
    **{name: _summary(function, "location") for name, function in _LOCATIONS.items()},
    **{name: _summary(function, "spread") for name, function in _SPREADS.items()},
    "sum": _summary(np.sum),
    "var": _summary(_variance),
    **{
        f"np.{name}": _numpy(function)
        for name, function in vars(np).items()
        if isinstance(function, np.ufunc)
        and function.signature is None
        and {"d->d", "dd->d", "d->?", "dd->?"} & set(function.types)
    },
    "I": lambda x: x,
    "offset": lambda object: numbers(object),
    "log": _log,
    "round": _in_days(_round),
    "np.round": _round,
    "pmin": _pairwise(np.minimum),
    "pmax": _pairwise(np.maximum),
    "np.minimum": _pairwise(np.minimum),
    "np.maximum": _pairwise(np.maximum),
    "np.add": lambda x1, x2: binary("+", x1, x2),
    "np.subtract": lambda x1, x2: binary("-", x1, x2),
    "np.clip": lambda a, a_min, a_max: elementwise(np.clip, a, a_min, a_max),
    "quantile": _quantile,
    "c": _combine,
    "seq": _seq,
    "cbind": _cbind,
    "rbind": _rbind,
    "ifelse": _ifelse,
    "np.where": _ifelse,
    "is.na": lambda x: Logical(missing(x).astype(float)),
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda x: x if is_long(x) else np.trunc(numbers(_as_numeric(x))),
    "as.logical": lambda x: truth(numbers(x) != 0, missing(x)),
    "as.character": lambda state, x: from_text(_text(x)).remembered(state),
    "as.Date": as_date,
    "factor": factors.factor,
    "as.factor": lambda state, x: factors.factor(state, x),
    "droplevels": lambda state, x: factors.factor(state, x),
    "ordered": factors.ordered,
    "as.ordered": lambda state, x: factors.ordered(state, x),
    "relevel": factors.relevel,
    "C": factors.C,
    "interaction": factors.interaction,
    "cut": factors.cut,
    "scale": bases.scale,
    "poly": bases.poly,
    "polym": bases.polym,
    "bs": bases.bs,
    "ns": bases.ns,
    "Surv": survival.Surv,
    "strata": survival.strata,
}
# What these learn depends only on which values occur, not on how often.
LEARN_LEVELS = frozenset(
    "factor as.factor droplevels ordered as.ordered relevel C interaction as.character "
    "strata".split()
)
_PACKAGES = ("", "base", "stats", "splines", "survival")


def lookup_name(name: str) -> str:
    """Spell a function's name as `FUNCTIONS` does, without the package of one of R's."""
    package, _, bare = name.rpartition("::")
    return bare.replace("numpy.", "np.") if package in _PACKAGES else name
