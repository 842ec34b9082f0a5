"""Evaluates R expressions on a table, by walking their trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from regformula.errors import FormulaError, Unusable, suggestion
from regformula.frames.column_types import as_in_fit
from regformula.frames.contrast_argument import read_contrast
from regformula.frames.python_calls import call_python, is_stateful, refusal
from regformula.frames.python_values import Argument, is_changed_by_reading
from regformula.frames.r_arguments import apply, match_keyword, signature_of
from regformula.frames.screening import missing_column_hint, screen_text
from regformula.frames.source import Source
from regformula.frames.stateful import is_built_in
from regformula.language import operators
from regformula.language.contrast_calls import CONTRAST_MAKERS, contrast_argument
from regformula.language.contrasts import Contrast
from regformula.language.deparse import deparse
from regformula.language.functions import FUNCTIONS, SUMMARIES, Function, lookup_name
from regformula.language.survival import Surv, Written, strata
from regformula.language.syntax import (
    Call,
    Chain,
    Constant,
    Expression,
    Extract,
    Name,
    Prefix,
    children,
    fault,
    spelt,
    walk,
)
from regformula.language.time_operators import in_one_unit
from regformula.language.values import (
    Categories,
    Logical,
    LongIntegers,
    State,
    Value,
    numbers,
    take,
)

CONSTANTS: dict[str, Value] = {
    "pi": np.array([np.pi]),
    "np.pi": np.array([np.pi]),
    "np.e": np.array([np.e]),
    "np.inf": np.array([np.inf]),
    "T": Logical(np.ones(1)),
    "F": Logical(np.zeros(1)),
}
# What each column and call has learned from the data of the fit, by its label.
type States = dict[str, State]
# What comes before a column's name in its label there.
COLUMN = "column "
_SMOOTH = "Smooths that choose their own flexibility are not supported. Write a spline: ns(x, 4)."
_FRAILTY = "Frailties are not supported. For a baseline hazard in each group, write strata(g)."
_UNSUPPORTED = {
    "Error": (
        "Error strata are not supported. For blocks, add their factor as the first term. "
        "Split plots and repeated measures need a mixed model, such as statsmodels' MixedLM."
    ),
    "cluster": (
        "Clusters in a formula are not supported. The estimates are the same without the term. "
        "For their standard errors, use summary(fit, vcov=clustered('id'))."
    ),
    "tt": (
        "Time transforms are not supported. Split each subject's time into rows, compute the "
        "term as a column, and write Surv(start, stop, event)."
    ),
    **dict.fromkeys(["frailty", "frailty.gamma", "frailty.gaussian", "frailty.t"], _FRAILTY),
    **dict.fromkeys(["s", "te", "ti", "t2", "lo", "pspline"], _SMOOTH),
}
_INSTEAD = {
    "rcs": "For a restricted cubic spline with k knots, write ns(x, df) with df = k - 1.",
    "pol": "Write poly(x, 2, raw = TRUE).",
    "Q": 'Q takes the name of a column in quotes, as in Q("a b").',
    **{name: f"It makes a contrast, so write C(f, {name}(...))." for name in CONTRAST_MAKERS},
    "exp2": "Write np.exp2(x).",
}


def find_function(name: str) -> Function | None:
    """Look up one of R's functions, with or without its package."""
    return FUNCTIONS.get(lookup_name(name))


def learns(function: Function) -> bool:
    """Tell whether one of R's functions keeps a state."""
    return "state" in signature_of(function).parameters


def _text(value: str) -> Categories:
    return Categories(np.zeros(1, dtype=np.int32), (value,), is_text=True)


def _only_for_old_rows(node: Extract) -> FormulaError:
    if node.attribute is None:
        remedy = f"Fit again with {spelt(node.path[-1])} in its place, and its table as `data`."
    else:
        remedy = "Make it a column of both tables, and fit again with that column in its place."
    return fault(
        f"{node.name} has values for the rows of the fit, not for new data. {remedy}", node
    )


def state_key(node: Expression) -> str:
    """Name a call's state. The same text has another for other values of the caller's."""
    parts = (part for part in walk(node) if isinstance(part, Name | Call))
    return deparse(node) + "".join(part.bound.token for part in parts if part.bound)


def known_summary(node: Expression, states: States) -> Value | None:
    """Give a summary that has been learned. Its arguments are never evaluated again."""
    if not (isinstance(node, Call) and (node.bound or lookup_name(node.function) in SUMMARIES)):
        return None
    return states.get(state_key(node), {}).get("summary" if node.bound else "value")


def evaluated_parts(node: Expression, states: States) -> Iterator[Expression]:
    """Visit the nodes that other rows have to evaluate, each after its parts."""
    if known_summary(node, states) is None:
        for part in children(node):
            yield from evaluated_parts(part, states)
    yield node


def copy_states(states: States) -> States:
    """Give states to which other rows can add nothing."""
    return {key: dict(state) for key, state in states.items()}


class Evaluator:
    """Evaluates on a table, or on some `rows` of it.

    With `new_rows` the table is not that of the fit, so the caller's vectors do not apply to it.
    """

    def __init__(
        self,
        source: Source,
        states: States,
        *,
        new_rows: bool = False,
        rows: np.ndarray | None = None,
    ) -> None:
        self.source, self.states = source, states
        self._new_rows, self._rows = new_rows, rows
        self._columns: dict[object, Value] = {}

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
            case Constant(value=int(whole)) if not isinstance(whole, bool):
                return LongIntegers(np.array([float(whole)]), np.array([whole], dtype=object))
            case Constant(value=value) if value is not None:
                number = np.array([value], dtype=float)
                return Logical(number) if isinstance(value, bool) or value != value else number
            case Prefix():
                return operators.unary(node.operator, self(node.operand))
            case Chain():
                result = self(node.operands[0])
                for operator, operand in zip(node.operators, node.operands[1:]):
                    if operator == "%in%" and self.has_rows(operand):
                        self._note_other_rows(node)
                    result = operators.binary(operator, result, self(operand))
                return result
            case Call():
                return self._call(node)
        raise Unusable("it stands for no value here")

    def knows(self, node: Name) -> bool:
        """Tell whether a name has a value here, without reading it."""
        if node.name in self.source or (node.bound and not (node.bound.per_row and self._new_rows)):
            return True
        # New data must not fall back on R's `T` for a column of that name which they lack.
        return node.name in CONSTANTS and COLUMN + node.name not in self.states

    def check_names(self, node: Expression) -> None:
        for part in walk(node):
            if isinstance(part, Extract) and self._new_rows and not self.knows(part):
                raise _only_for_old_rows(part)
            if isinstance(part, Name) and not self.knows(part):
                hint = missing_column_hint(part.name, self.source)
                raise fault(f"No column {part.name!r} in the data.{hint}", part)

    def has_rows(self, node: Expression) -> bool:
        """Tell whether an expression has a value for each row, even where there is only one."""
        if isinstance(node, Name):
            return node.bound.per_row if node.bound else node.name in self.source
        if isinstance(node, Call) and (
            lookup_name(node.function) in SUMMARIES or known_summary(node, self.states) is not None
        ):
            return False
        return any(map(self.has_rows, children(node)))

    def _look_up(self, node: Name) -> Value:
        name, bound = node.name, node.bound
        if bound is not None and not bound.per_row:
            if isinstance(bound.value, Contrast):
                raise Unusable(f"it is a contrast, so write C(f, {name})")
            constant: Value = bound.value
            return constant
        if name not in self.source and (bound is None or self._new_rows):
            self.check_names(node)
            return CONSTANTS[name]
        key = name, bound and bound.token
        if key not in self._columns:
            value = self.source.read(name) if bound is None or self._new_rows else bound.value
            state = self.states.setdefault(COLUMN + name, {})
            value = as_in_fit(value, state, name, self.source.library)
            self._columns[key] = value if self._rows is None else take(value, self._rows)
        return self._columns[key]

    def _call(self, node: Call) -> Value:
        if (summary := known_summary(node, self.states)) is not None:
            return summary
        function = find_function(node.function)
        if function is None or node.bound is not None:
            return self._call_python(node)
        if function is FUNCTIONS["cbind"]:
            names = (
                keyword or (argument.name if isinstance(argument, Name) else "")
                for keyword, argument in zip(node.keywords, node.arguments)
            )
            return function(*zip(names, map(self, node.arguments)))
        if function in (Surv, strata):
            return self._call_survival(function, node)
        positional: list[Any] = []
        named: dict[str, Any] = {}
        contrast = contrast_argument(node) if function is FUNCTIONS["C"] else None
        for keyword, argument in zip(node.keywords, node.arguments):
            if argument is contrast:
                named["contr"] = read_contrast(argument, self)
            elif not keyword:
                positional.append(self(argument))
            else:
                parameter = match_keyword(function, keyword, node)
                if argument != Constant(None):
                    named[parameter] = self(argument)
        values: list[Any] = in_one_unit([*positional, *named.values()])
        positional, named = values[: len(positional)], dict(zip(named, values[len(positional) :]))
        if learns(function):
            positional.insert(0, self.states.setdefault(state_key(node), {}))
        return apply(function, positional, named)

    def _call_survival(self, function: Function, node: Call) -> Value:
        """Call `Surv` or `strata`. A keyword of the second may be the label of a variable."""
        positional: list[Written] = []
        named: dict[str, Written] = {}
        for keyword, argument in zip(node.keywords, node.arguments):
            written = Written(deparse(argument), self(argument), keyword)
            if keyword and (function is Surv or keyword in ("shortlabel", "sep", "na.group")):
                named[match_keyword(function, keyword, node)] = written
            else:
                positional.append(written)
        try:
            state = self.states.setdefault(state_key(node), {})
            return apply(function, [state, *positional], named)
        except Unusable:
            if function is Surv:
                self._screen_text(node)
            raise

    def _screen_text(self, node: Call) -> None:
        """Refuse an argument that is a column of numbers or dates held as text."""
        for part in node.arguments:
            if isinstance(part, Name) and isinstance(x := self(part), Categories) and x.is_text:
                screen_text(deparse(part), part.name, x.levels, x.counts(), self.source.library)

    def _note_other_rows(self, node: Expression) -> None:
        """Let an expression look at other rows only where they are all the rows of the fit."""
        if self.source.library == "dask":
            raise refusal(node, "on the partitions of a Dask DataFrame")
        if self._new_rows:
            raise refusal(node, "on new data")
        self.states.setdefault(state_key(node), {})["sees_other_rows"] = True

    def _call_python(self, node: Call) -> Value:
        if node.bound is None:
            if reason := _UNSUPPORTED.get(node.function.rpartition("::")[2]):
                raise fault(f"Cannot use {node.function}(). {reason}", node)
            hint = _INSTEAD.get(node.function) or suggestion(node.function, FUNCTIONS, 0.8).strip()
            raise fault(
                f"No function {node.function!r} is known in formulas. "
                f"{hint or 'Define it in Python, or compute it as a column.'}",
                node,
            )
        state = self.states.setdefault(state_key(node), {})
        is_first = not state
        result = call_python(node, self._python_arguments(node), state)
        is_own_summary = is_first and "summary" in state and self.source.library == "dask"
        if state.get("sees_other_rows") or is_own_summary:
            self._note_other_rows(node)
        return as_in_fit(result, state, deparse(node), "pandas")

    def _own_column(self, node: Expression) -> pd.Series | None:
        if not (isinstance(node, Name) and node.bound is None and node.name in self.source):
            return None
        column = self.source.column(node.name)
        like = self.states[COLUMN + node.name]["like"]
        was_whole = isinstance(like, np.ndarray) and like.dtype.kind in "iu"
        if was_whole and column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
            # A gap turns integers into floats, which must not change the other rows.
            column = column.astype("Int64")
        elif not is_changed_by_reading(column):
            return None
        return column if self._rows is None else column.take(self._rows)

    def _python_arguments(self, node: Call) -> list[Argument]:
        given = [part for part in node.arguments if part != Constant(None)]
        values = iter(in_one_unit([self(part) for part in given]))
        takes_series = is_stateful(node) and not is_built_in(node)
        return [
            Argument(
                keyword,
                None if part == Constant(None) else next(values),
                per_row=self.has_rows(part),
                is_list=isinstance(part, Call) and part.function == "c",
                column=self._own_column(part) if takes_series else None,
            )
            for keyword, part in zip(node.keywords, node.arguments)
        ]
