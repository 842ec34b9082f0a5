"""The variables of the code that called us, which a formula may mention as R's may."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from regformula.errors import user_frame
from regformula.formulas.evaluate import CONSTANTS, find_function
from regformula.formulas.source import Source, aligned, read_python
from regformula.formulas.syntax import Call, Expression, Name, walk

_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")


def caller_variables() -> ChainMap[str, Any]:
    """Give the variables in view at the user's line."""
    frame = user_frame()[1]
    scopes = [frame.f_locals]
    while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back is not None:
        frame = frame.f_back
        scopes.append(frame.f_locals)
    return ChainMap(*scopes, frame.f_globals)


def name_of(value: object, default: str) -> str:
    """Find what the user calls an object, to show it as R would."""
    for scope in caller_variables().maps:
        for name, other in list(scope.items()):
            if other is value and name.isidentifier() and not name.startswith("_"):
                return name
    return default


def capture(
    expressions: Iterable[Expression], source: Source, known: Mapping[str, Any]
) -> dict[str, Any]:
    """Copy what some expressions need from the caller, beyond what is known already.

    A function is stored under its name and `()`, apart from a value of that name, as in R.
    """
    captured = dict(known)
    nodes = [node for expression in expressions for node in walk(expression)]
    values = {n.name for n in nodes if isinstance(n, Name) and n.name not in source}
    functions = {n.function for n in nodes if isinstance(n, Call) and not find_function(n.function)}
    if values or functions:
        variables = caller_variables()
        for name in values - CONSTANTS.keys() - known.keys():
            value = variables.get(name)
            if value is not None and not callable(value) and not isinstance(value, ModuleType):
                captured[name] = read_python(aligned(value, source, name), name)
        for name in functions:
            if callable(variables.get(name)):
                captured.setdefault(name + "()", variables[name])
    return captured
