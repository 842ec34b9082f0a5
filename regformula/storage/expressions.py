"""Expressions as JSON trees, in which each call holds what it has learned.

A tree needs no parser, so it means the same in every version. All that is written here is what new
rows need: nothing that has a value for each row of the fit.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from regformula import limits
from regformula.errors import ArgumentError, ModelError, Unusable, suggestion
from regformula.frames.evaluate import (
    COLUMN,
    States,
    find_function,
    known_summary,
    learns,
    state_key,
)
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
)
from regformula.language.transforms import Transform, is_transform
from regformula.protocols.record import Damaged, Record
from regformula.storage import values
from regformula.storage.learned import (
    Need,
    needed_levels,
    needs_of_parts,
    read_state,
    written_state,
)

_PREFIXES = ("(", "-", "+", "!")
# Each level of a formula's nesting can hold a chain of each precedence.
_DEEPEST = 3 * limits.FORMULA_DEPTH


class MissingFunction(ArgumentError):
    """The file is sound, and `env` lacks one of its functions."""


class TreeWriter:
    """Writes some expressions, and the types of the columns that they read."""

    def __init__(self, nodes: Iterable[Expression], states: States) -> None:
        self._states = states
        self._tokens: dict[str, int] = {}
        # The caller's functions, which `read_model` has to be given again.
        self.functions: dict[str, Any] = {}
        # By state. One that serves in several places has to serve them all.
        self._needs: dict[str, Need] = {}
        for node in nodes:
            self._note(node, Need.NONE)

    def _note(self, node: Expression, need: Need) -> None:
        if isinstance(node, Name | Call):
            key = COLUMN + node.name if isinstance(node, Name) else state_key(node)
            self._needs[key] = max(need, self._needs.get(key, need))
            if known_summary(node, self._states) is not None:
                return
        for part, of_part in needs_of_parts(node, need):
            self._note(part, of_part)

    def columns(self) -> dict[str, Any]:
        columns = {}
        for key, need in self._needs.items():
            if key.startswith(COLUMN) and "like" in self._states.get(key, ()):
                name, like = key.removeprefix(COLUMN), self._states[key]["like"]
                try:
                    columns[name] = values.written(needed_levels(like, need))
                except Unusable as problem:
                    raise Unusable(f"{problem}, in the column {name!r}") from None
        return columns

    def tree(self, node: Expression, *, is_shown_only: bool = False) -> Any:
        """Write an expression. One that is never to be evaluated gets none of its values."""
        parts = partial(self.tree, is_shown_only=is_shown_only)
        match node:
            case Name():
                return self._name(node, is_shown_only)
            case Constant():
                return {"constant": values.written(node.value)}
            case Prefix():
                return {"prefix": node.operator, "operand": parts(node.operand)}
            case Chain():
                return {"operators": node.operators, "operands": list(map(parts, node.operands))}
            case Call():
                return self._call(node, is_shown_only)
            case Dot():
                raise Unusable("a dot")

    def _token(self, bound: Bound) -> int:
        """Number the caller's values, so that the same text with other values stays apart."""
        return self._tokens.setdefault(bound.token, len(self._tokens))

    def _name(self, node: Name, is_shown_only: bool) -> Any:
        tree: dict[str, Any] = {"name": node.name}
        if node.is_quoted:
            tree["quoted"] = True
        if isinstance(node, Extract):
            tree |= {"path": node.path, "attribute": node.attribute}
        if node.bound is not None:
            tree["token"] = self._token(node.bound)
            if not (is_shown_only or node.bound.per_row):
                need = self._needs[COLUMN + node.name]
                tree["value"] = values.written(needed_levels(node.bound.value, need))
        return tree if len(tree) > 1 else node.name

    def _call(self, node: Call, is_shown_only: bool) -> dict[str, Any]:
        key = state_key(node)
        state = None if is_shown_only else self._states.get(key)
        is_spent = is_shown_only or known_summary(node, self._states) is not None
        tree: dict[str, Any] = {
            "call": node.function,
            "arguments": [self.tree(each, is_shown_only=is_spent) for each in node.arguments],
            "keywords": node.keywords,
        }
        if node.bound is not None and not is_shown_only:
            tree |= self._function(node.function, node.bound.value)
        if state is not None:
            tree["learned"] = written_state(node, state, self._needs[key])
        return tree

    def _function(self, name: str, function: object) -> dict[str, Any]:
        if isinstance(function, Transform):
            return {"transform": function.name}
        if self.functions.setdefault(name, function) != function:
            raise ModelError(
                f"Cannot save a model that calls two different functions named {name!r}, as a "
                "file knows a function only by its name. Give each its own name, and fit again."
            )
        return {"own": True}


class TreeReader:
    """Reads expressions, and gathers their states. Functions come from `env` and nowhere else."""

    def __init__(self, columns: Record, env: Mapping[str, Any]) -> None:
        self._env = env
        self.states: States = {
            COLUMN + name: {"like": values.read_vector(columns.raw(name))} for name in columns.keys
        }

    def read(self, tree: Any, *, is_shown_only: bool = False, depth: int = 0) -> Expression:
        if isinstance(tree, str):
            return Name(tree)
        if depth > _DEEPEST:
            raise Damaged("an expression is nested too deeply")
        record = Record(tree, "an expression")

        def parts(key: str, *, is_spent: bool = is_shown_only) -> tuple[Expression, ...]:
            trees = [record.raw(key)] if key == "operand" else record.items(key)
            return tuple(self.read(each, is_shown_only=is_spent, depth=depth + 1) for each in trees)

        if record.has("name"):
            return self._name(record)
        if record.has("call"):
            learned = record.record("learned").keys if record.has("learned") else []
            is_spent = is_shown_only or not {"value", "summary"}.isdisjoint(learned)
            return self._call(record, parts("arguments", is_spent=is_spent), is_shown_only)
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
        if record.has("token"):
            value = record.raw("value") if record.has("value") else None
            found = None if value is None else values.read_vector(value, or_contrast=True)
            # A vector that was not saved has to be a column of the new data.
            bound = Bound(f"#{record.count('token')}", found, per_row=found is None)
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
        known = find_function(name)
        # The caller's function has no state if it makes a contrast.
        has_state = (
            record.has("learned") if record.has("own") else call.bound or (known and learns(known))
        )
        if has_state and not is_shown_only:
            self.states[state_key(call)] = read_state(call, record.record("learned"))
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
