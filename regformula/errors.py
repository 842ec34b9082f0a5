"""The package's errors and warnings, and the checks on arguments that raise them."""

import contextlib
import difflib
import itertools
import numbers
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple


class RegformulaError(ValueError):
    """The root of every error that regformula raises."""


class FormulaError(RegformulaError):
    """A formula or an R expression cannot be read or evaluated."""


class DataError(RegformulaError):
    """The data cannot give a meaningful fit."""


class ModelError(RegformulaError):
    """The models at hand cannot answer the question asked of them."""


class ArgumentError(RegformulaError, TypeError):
    """An argument has a name, type or value that the function does not take."""


class LimitError(RegformulaError):
    """The job is past one of the limits in `regformula.limits`."""


class Unusable(Exception):
    """A value does not suit an operation. The evaluator adds the place and raises our error."""


class RegformulaWarning(UserWarning):
    """The root of every warning that regformula gives."""


class FormulaWarning(RegformulaWarning):
    """A formula probably does not say what was meant."""


class DataWarning(RegformulaWarning):
    """Something in the data deserves a look."""


class FitWarning(RegformulaWarning):
    """A fit or a search finished, but part of its result cannot be trusted."""


# Ourselves, and the libraries that make a call for the user, as `data.pipe(...)` does.
_NOT_THE_USER = frozenset(
    "regformula functools contextlib threading concurrent multiprocessing "
    "numpy pandas polars narwhals dask toolz cytoolz joblib".split()
)
_SILENCED = ContextVar("silenced", default=False)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


class UserFrame(NamedTuple):
    """Where the user's line is running."""

    depth: int  # how many calls above the caller of `user_frame`
    frame: FrameType


def user_frame() -> UserFrame:
    """Find the innermost frame that is the user's, or else the outermost of all."""
    # The first frame is this function's own.
    for depth, frame in enumerate(_frames(), start=-1):
        package, _, _ = str(frame.f_globals.get("__name__")).partition(".")
        if package not in _NOT_THE_USER:
            return UserFrame(depth, frame)
    return UserFrame(depth, frame)


def warn(message: str, category: type[RegformulaWarning] = FitWarning) -> None:
    """Give a warning that points at the user's line."""
    if not _SILENCED.get():
        warnings.warn(message, category, stacklevel=user_frame().depth + 1)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Give no warnings, while repeating on some rows what has been done on all."""
    token = _SILENCED.set(True)
    try:
        yield
    finally:
        _SILENCED.reset(token)


def listing(items: Iterable[object], most: int = 5, total: int = 0) -> str:
    """Quote the first few items for a message. They may be the first of a greater `total`."""
    items = items if isinstance(items, Collection) else list(items)
    total = max(total, len(items))
    rest = f" and {total - most:,} more" if total > most else ""
    return ", ".join(repr(str(item)) for item in itertools.islice(items, most)) + rest


def counted(count: int, noun: str) -> str:
    """Write `1 row` or `2 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Iterable[str], closeness: float = 0.6) -> str:
    """Ask `Did you mean ...?` if one of the known names is close, after a space."""
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=closeness)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def one_of[Option: str](name: str, value: object, allowed: Sequence[Option]) -> Option:
    """Check an option. As in R, any unambiguous start of it will do, in either case."""
    if isinstance(value, str) and value in allowed:
        return allowed[allowed.index(value)]
    if isinstance(value, str) and value:
        given = value.lower()
        whole = [option for option in allowed if option.lower() == given]
        matches = whole or [option for option in allowed if option.lower().startswith(given)]
        if len(matches) == 1:
            return matches[0]
    raise ArgumentError(f"`{name}` must be one of {listing(allowed, most=20)}, not {value!r}.")


def as_list(value: object) -> list[Any]:
    """Read an argument that is one value or several. Text is one."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def whole_number(name: str, value: object, least: int) -> int:
    """Check a count."""
    if isinstance(value, numbers.Real) and float(value).is_integer() and float(value) >= least:
        return int(float(value))
    raise ArgumentError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")


def number_in(name: str, value: object, low: float, high: float = sys.float_info.max) -> float:
    """Check a number against a range that includes its ends."""
    if isinstance(value, numbers.Real) and low <= float(value) <= high:
        return float(value)
    span = f"{low:g} or more" if high == sys.float_info.max else f"from {low:g} to {high:g}"
    raise ArgumentError(f"`{name}` must be a number, {span}, not {value!r}.")


def positive(name: str, value: object) -> float:
    if isinstance(value, numbers.Real) and 0 < float(value) < float("inf"):
        return float(value)
    raise ArgumentError(f"`{name}` must be a number above 0, not {value!r}.")


def probability(name: str, value: object) -> float:
    """Check a confidence level or a significance threshold."""
    if isinstance(value, numbers.Real) and 0 < float(value) < 1:
        return float(value)
    raise ArgumentError(f"`{name}` must lie between 0 and 1, such as 0.05 or 0.95, not {value!r}.")
