"""formulaic's stateful transforms, for the calls to which R gives no meaning."""

import inspect
from dataclasses import dataclass
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS

from regformula.errors import LimitError, Unusable
from regformula.language.bases import check_width
from regformula.language.syntax import Call
from regformula.language.values import State

_NOT_IN_R = ("center", "standardize", "cr", "cs", "cc")
# R has these functions too, but not these arguments.
_KEYWORDS_NOT_IN_R = {
    "bs": {"include_intercept", "lower_bound", "upper_bound", "extrapolation"},
    "scale": {"ddof"},
}


@dataclass(frozen=True)
class Transform:
    """One of formulaic's transforms. It is held by name, because some cannot be pickled."""

    name: str

    # formulaic's mark of a function that takes `_state`.
    __is_stateful_transform__ = True

    def __call__(self, *positional: Any, _state: State, **named: Any) -> Any:
        function = TRANSFORMS[self.name]
        signature = inspect.signature(function)
        try:
            _check_size(signature.bind_partial(*positional, **named).arguments)
            return function(*positional, _state=_state, **named)
        except LimitError:
            raise
        except (TypeError, ValueError, FormulaicError) as error:
            parameters = [name for name in signature.parameters if not name.startswith("_")]
            raise Unusable(
                f"{str(error).rstrip('.')}. "
                f"The arguments of formulaic's {self.name}() are: {', '.join(parameters)}"
            ) from error


def _check_size(arguments: dict[str, Any]) -> None:
    for name in ("df", "degree"):
        if isinstance(arguments.get(name), int | float):
            check_width(arguments[name])
    if hasattr(arguments.get("knots"), "__len__"):
        check_width(len(arguments["knots"]))


def find_transform(call: Call) -> Transform | None:
    """Give the transform that a call means, unless the caller has a function of that name."""
    keywords = _KEYWORDS_NOT_IN_R.get(call.function, set())
    if call.function in _NOT_IN_R or not keywords.isdisjoint(call.keywords):
        return Transform(call.function)
    return None


def is_transform(name: str) -> bool:
    return name in _NOT_IN_R or name in _KEYWORDS_NOT_IN_R


def as_transform(function: object) -> Transform | None:
    """Recognise a transform that the caller has imported, under whatever name."""
    names = (*_NOT_IN_R, *_KEYWORDS_NOT_IN_R)
    return next((Transform(name) for name in names if TRANSFORMS[name] is function), None)
