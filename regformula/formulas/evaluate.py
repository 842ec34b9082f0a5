"""Evaluates R expressions on a table, by walking their trees."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from regformula.errors import FormulaError, suggestion
from regformula.formulas import operators
from regformula.formulas.deparse import deparse
from regformula.formulas.functions import FUNCTIONS, Function
from regformula.formulas.screening import missing_column_hint
from regformula.formulas.source import Source, read_python
from regformula.formulas.syntax import Call, Chain, Constant, Expression, Name, Prefix, fault
from regformula.formulas.values import Categories, Logical, Matrix, Unusable, Value, numbers

CONSTANTS: dict[str, Value] = {
    "pi": np.array([np.pi]),
    "np.pi": np.array([np.pi]),
    "np.inf": np.array([np.inf]),
    "T": Logical(np.ones(1)),
    "F": Logical(np.zeros(1)),
}
# What each column and call has learned from the data of the fit, by its label.
States = dict[str, dict[str, Any]]


def find_function(name: str) -> Function | None:
    """Look up one of R's functions, with or without its package."""
    package, _, bare = name.rpartition("::")
    known = package in ("", "base", "stats", "splines")
    return FUNCTIONS.get(bare.replace("numpy.", "np.")) if known else None


@cache
def _signature(function: Function) -> inspect.Signature:
    return inspect.signature(function)


def learns(function: Function) -> bool:
    return "state" in _signature(function).parameters


def _text(value: str) -> Categories:
    return Categories(np.zeros(1, dtype=np.int32), (value,), is_text=True)


class Evaluator:
    """Names are looked up in the data, then among R's, then among the caller's."""

    def __init__(self, source: Source, captured: Mapping[str, Any], states: States) -> None:
        self.source = source
        self.captured = captured
        self.states = states
        self._columns: dict[str, Value] = {}

    def __call__(self, node: Expression) -> Value:
        try:
            return self._evaluate(node)
        except Unusable as problem:
            raise fault(f"Cannot evaluate {deparse(node)}: {problem}.", node) from None

    def numbers(self, node: Expression) -> np.ndarray:
        """Evaluate what has to be one column of numbers."""
        try:
            return numbers(self(node))
        except Unusable as problem:
            raise fault(f"Cannot use {deparse(node)}: {problem}.", node) from None

    def _evaluate(self, node: Expression) -> Value:
        match node:
            case Name():
                return self._look_up(node)
            case Constant(value=str(text)):
                return _text(text)
            case Constant(value=value) if value is not None:
                number = np.array([value], dtype=float)
                return Logical(number) if isinstance(value, bool) or value != value else number
            case Prefix():
                return operators.unary(node.operator, self(node.operand))
            case Chain():
                result = self(node.operands[0])
                for operator, operand in zip(node.operators, node.operands[1:]):
                    result = operators.binary(operator, result, self(operand))
                return result
            case Call():
                return self._call(node)
        raise Unusable("it stands for no value here")

    def _look_up(self, node: Name) -> Value:
        name = node.name
        captured = self.captured.get(name)
        if captured is None and name in self.source:
            if name not in self._columns:
                state = self.states.setdefault(f"column {name}", {})
                self._columns[name] = self.source.read(name, state)
            return self._columns[name]
        # New data must not fall back on R's `T` for a column of that name which they lack.
        if captured is None and name in CONSTANTS and f"column {name}" not in self.states:
            return CONSTANTS[name]
        if captured is None or callable(captured):
            hint = missing_column_hint(name, self.source)
            raise fault(f"No column {name!r} in the data.{hint}", node)
        return captured

    def _call(self, node: Call) -> Value:
        function = find_function(node.function)
        if function is None:
            return self._call_python(node)
        if function is FUNCTIONS["cbind"]:
            names = (
                keyword or (argument.name if isinstance(argument, Name) else "")
                for keyword, argument in zip(node.keywords, node.arguments)
            )
            return function(*zip(names, map(self, node.arguments)))
        positional: list[Any] = [self.states.setdefault(deparse(node), {})] * learns(function)
        named: dict[str, Value | None] = {}
        for i, (keyword, argument) in enumerate(zip(node.keywords, node.arguments)):
            parameter = keyword and _parameter(function, keyword, node)
            value: Value | None = None
            if (
                function is FUNCTIONS["C"]
                and isinstance(argument, Name)
                and (parameter == "contr" or (i == 1 and not keyword))
            ):
                value = _text(argument.name)
            elif argument != Constant(None) or not keyword:
                value = self(argument)
            if not parameter:
                positional.append(value)
            elif value is not None:
                named[parameter] = value
        return _apply(function, positional, named)

    def _call_python(self, node: Call) -> Value:
        """Call one of the user's own functions, on NumPy arrays and plain scalars."""
        function = self.captured.get(node.function + "()")
        if function is None:
            hint = suggestion(node.function, FUNCTIONS, 0.8) or " Compute it as a column instead."
            raise fault(f"No function {node.function!r} is known in formulas.{hint}", node)
        values = [_to_python(self(argument), len(self.source)) for argument in node.arguments]
        positional = [value for keyword, value in zip(node.keywords, values) if not keyword]
        named = {keyword: value for keyword, value in zip(node.keywords, values) if keyword}
        try:
            result = function(*positional, **named)
        except Exception as error:
            raise FormulaError(f"{deparse(node)} raised {type(error).__name__}: {error}") from error
        return read_python(result, deparse(node))


def _parameter(function: Function, keyword: str, node: Call) -> str:
    """Match an argument's name, which R lets the user shorten."""
    known = [
        name
        for name, parameter in _signature(function).parameters.items()
        if name != "state" and parameter.kind is not parameter.VAR_POSITIONAL
    ]
    wanted = keyword.replace(".", "_")
    matches = [wanted] if wanted in known else [name for name in known if name.startswith(wanted)]
    if len(matches) != 1:
        shown = ", ".join(name.strip("_").replace("_", ".") for name in known) or "all unnamed"
        raise Unusable(f"{node.function}() has no argument {keyword!r}. Its arguments are {shown}")
    return matches[0]


def _apply(function: Function, positional: list[Any], named: dict[str, Any]) -> Value:
    """Call as R does: named arguments first, then the unnamed fill the places that are left."""
    signature = _signature(function)
    rest, ordered = list(positional), []
    for name, parameter in signature.parameters.items():
        if not rest or parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            break
        ordered.append(named.pop(name) if name in named else rest.pop(0))
    try:
        signature.bind(*ordered, *rest, **named)
    except TypeError as error:
        raise Unusable(str(error)) from None
    return function(*ordered, *rest, **named)


def _to_python(value: Value, n: int) -> Any:
    if isinstance(value, Categories):
        column = pd.Categorical.from_codes(value.codes, list(value.levels), value.ordered)
        return column[0] if len(value) == 1 != n else column
    if isinstance(value, Matrix):
        return value.values.T.copy()
    array = numbers(value).copy()
    if isinstance(value, Logical) and not np.isnan(array).any():
        array = array.astype(bool)
    if len(array) == 1 != n:
        whole = array.dtype == float and array[0].is_integer()
        return int(array[0]) if whole else array.item()
    return array
