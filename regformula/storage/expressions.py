"""Expressions as JSON trees, in which each call holds what it has learned.

A tree needs no parser, so it means the same in every version. All that is written here is what new
rows need: nothing that has a value for each row of the fit.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from regformula import limits
from regformula.errors import ArgumentError, Unusable, suggestion
from regformula.frames.evaluate import States, find_function, learns, state_key
from regformula.language.contrasts import Contrast
from regformula.language.functions import LEARN_LEVELS, SUMMARIES, lookup_name
from regformula.language.syntax import (
    PRECEDENCE,
    Bound,
    Call,
    Chain,
    Constant,
    Dot,
    Expression,
    Extract,
    Name,
    Prefix,
    children,
)
from regformula.language.transforms import Transform, is_transform
from regformula.language.values import NO_ROWS, Categories, State, take
from regformula.protocols.record import Damaged, Record
from regformula.storage import values

_PREFIXES = ("(", "-", "+", "!")
# Each level of a formula's nesting can hold a chain of each precedence.
_DEEPEST = 3 * limits.FORMULA_DEPTH


class MissingFunction(ArgumentError):
    """The file is sound, and `env` lacks one of its functions."""


def written_tree(node: Expression, states: States | None, *, is_spent: bool = False) -> Any:
    """Write an expression. With no `states` it is only to be shown, and gets none of its values.

    A spent expression is within a summary such as `mean(d$x)`, whose result is already known.
    """
    match node:
        case Name():
            return _written_name(node, node.bound if states is not None else None, is_spent)
        case Constant():
            return {"constant": values.written(node.value)}
        case Prefix():
            operand = written_tree(node.operand, states, is_spent=is_spent)
            return {"prefix": node.operator, "operand": operand}
        case Chain():
            operands = [written_tree(each, states, is_spent=is_spent) for each in node.operands]
            return {"operators": node.operators, "operands": operands}
        case Call():
            return _written_call(node, states, is_spent)
        case Dot():
            raise Unusable("a dot")


def _written_name(node: Name, bound: Bound | None, is_spent: bool) -> Any:
    tree: dict[str, Any] = {"name": node.name}
    if node.is_quoted:
        tree["quoted"] = True
    if isinstance(node, Extract):
        tree |= {"path": node.path, "attribute": node.attribute}
    if bound is not None and bound.per_row:
        tree["per_row"] = True
    elif bound is not None:
        is_vector = not isinstance(bound.value, Contrast) and len(bound.value) > 1
        value = take(bound.value, NO_ROWS) if is_spent and is_vector else bound.value
        tree["value"] = values.written(value)
    return tree if len(tree) > 1 else node.name


def _written_call(node: Call, states: States | None, is_spent: bool) -> dict[str, Any]:
    state = None if states is None else states.get(state_key(node))
    is_summary = lookup_name(node.function) in SUMMARIES or "summary" in (state or ())
    is_spent = is_spent or is_summary
    tree: dict[str, Any] = {
        "call": node.function,
        "arguments": [written_tree(each, states, is_spent=is_spent) for each in node.arguments],
        "keywords": node.keywords,
    }
    if states is not None and node.bound is not None:
        function = node.bound.value
        tree |= {"transform": function.name} if isinstance(function, Transform) else {"own": True}
    if state is not None:
        # The sample by which a function is checked is some rows of the fit.
        tree["learned"] = {k: values.written(v) for k, v in state.items() if k != "sample"}
    return tree


def written_columns(nodes: list[Expression], states: States) -> dict[str, Any]:
    """Write the type of each column that some expressions read."""
    uses = [use for node in nodes for use in _names(node, is_numbered=False)]
    numbered = {name for name, is_numbered in uses if is_numbered}
    columns = {}
    for name, _ in uses:
        like = states.get(f"column {name}", {}).get("like")
        if isinstance(like, Categories) and (
            like.is_text or not (like.ordered or name in numbered)
        ):
            # They may name every row, and the levels that the model uses are kept with its terms.
            like = replace(like, levels=())
        try:
            if like is not None:
                columns[name] = values.written(like)
        except Unusable as problem:
            raise Unusable(f"{problem}, in the column {name!r}") from None
    return columns


def _names(node: Expression, *, is_numbered: bool) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it is within a call that may go by a factor's numbering."""
    if isinstance(node, Name):
        yield node.name, is_numbered
    if isinstance(node, Call):
        is_numbered |= lookup_name(node.function) not in (*LEARN_LEVELS, "I", "is.na")
    for child in children(node):
        yield from _names(child, is_numbered=is_numbered)


class TreeReader:
    """Reads expressions, and gathers their states. Functions come from `env` and nowhere else."""

    def __init__(self, columns: Record, env: Mapping[str, Any]) -> None:
        self._env = env
        self.states: States = {
            f"column {name}": {"like": values.read_column(columns.raw(name))}
            for name in columns.keys
        }
        self._tokens: dict[str, str] = {}

    def read(self, tree: Any, *, is_shown_only: bool = False, depth: int = 0) -> Expression:
        if isinstance(tree, str):
            return Name(tree)
        if depth > _DEEPEST:
            raise Damaged("an expression is nested too deeply")
        record = Record(tree, "an expression")

        def parts(key: str) -> tuple[Expression, ...]:
            trees = [record.raw(key)] if key == "operand" else record.items(key)
            return tuple(self.read(t, is_shown_only=is_shown_only, depth=depth + 1) for t in trees)

        if record.has("name"):
            return self._name(record)
        if record.has("call"):
            return self._call(record, parts("arguments"), is_shown_only)
        if record.has("prefix"):
            if (operator := record.text("prefix")) not in _PREFIXES:
                raise Damaged(f"{operator!r:.40} is not an operator")
            return Prefix(operator, *parts("operand"))
        if record.has("operators"):
            operators, operands = record.texts("operators"), parts("operands")
            if not (
                PRECEDENCE.keys() >= set(operators) and 0 < len(operators) == len(operands) - 1
            ):
                raise Damaged("an expression has the wrong operators")
            return Chain(operands, operators)
        if not isinstance(
            constant := values.read(record.raw("constant")), float | int | str | None
        ):
            raise Damaged("a constant is not a number or text")
        return Constant(constant)

    def _name(self, record: Record) -> Name:
        bound = None
        if record.has("per_row"):
            bound = Bound("", None, per_row=True)
        elif record.has("value"):
            # Equal values share a token, as they did in the fit.
            text = json.dumps(record.raw("value"), sort_keys=True)
            token = self._tokens.setdefault(text, f"#{len(self._tokens)}")
            bound = Bound(token, values.read_column(record.raw("value"), or_contrast=True))
        name, is_quoted = record.text("name"), record.has("quoted")
        if not record.has("path"):
            return Name(name, bound, is_quoted=is_quoted)
        if not (path := record.texts("path")):
            raise Damaged("'path' is empty")
        attribute = record.text("attribute") if record.has("attribute") else None
        return Extract(name, bound, path=path, attribute=attribute)

    def _call(self, record: Record, arguments: tuple[Expression, ...], is_shown_only: bool) -> Call:
        name, keywords = record.text("call"), tuple(record.items("keywords"))
        if len(keywords) != len(arguments) or not all(isinstance(k, str | None) for k in keywords):
            raise Damaged("a call has the wrong keywords")
        call = Call(name, arguments, keywords, self._function(record))
        if record.has("learned"):
            learned = record.record("learned")
            state: State = {key: values.read(learned.raw(key)) for key in learned.keys}
            self.states[state_key(call)] = state
        elif not is_shown_only and (function := find_function(name)) and learns(function):
            # It would learn from the new rows instead.
            raise Damaged(f"{name}() lacks what it learned")
        return call

    def _function(self, record: Record) -> Bound | None:
        name = record.text("call")
        if record.has("transform"):
            if not is_transform(transform := record.text("transform")):
                raise Damaged(f"{transform!r:.40} is not a transform")
            return Bound(transform, Transform(transform))
        if not record.has("own"):
            return None
        if not callable(function := self._env.get(name)):
            raise MissingFunction(
                f"The model's formula calls your function {name!r:.80}, and a file holds no code."
                f"{suggestion(name[:80], map(str, self._env.keys() - {name}))} "
                f"Pass it again: read_model(path, env={{{name!r:.80}: ...}})."
            )
        return Bound(name, function)
