"""A formula as a list of terms, which searches edit without ever going back to text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeAlias

from regformula import limits
from regformula.errors import ArgumentError, FormulaError, LimitError
from regformula.formulas.algebra import Expansion
from regformula.formulas.deparse import deparse, deparse_lines
from regformula.formulas.syntax import (
    Call,
    Chain,
    Constant,
    Dot,
    Expression,
    Name,
    Prefix,
    fault,
    names_in,
    parse,
    replace_dot,
    walk,
)

# The labels of a term's variables, in the order of their first appearance in the formula.
Term: TypeAlias = tuple[str, ...]


def term_label(term: Term) -> str:
    return ":".join(term)


def _joined(parts: Sequence[Expression], operator: str) -> Expression:
    if len(parts) == 1:
        return parts[0]
    return Chain(tuple(parts), (operator,) * (len(parts) - 1))


def _enclosed(node: Expression) -> Expression:
    return Prefix("(", node) if isinstance(node, Chain | Prefix) else node


def _ordered(terms: Iterable[Sequence[str]], variables: Iterable[str]) -> tuple[Term, ...]:
    position = {label: i for i, label in enumerate(variables)}
    order = position.__getitem__
    return tuple([tuple(sorted(term, key=order) if len(term) > 1 else term) for term in terms])


@dataclass(frozen=True, eq=False)
class Formula:
    """A response, terms and offsets. `variables` also holds those that were only subtracted."""

    response: Expression
    # The right side as the user wrote it, or the terms that stand for it once it is rewritten.
    written: Expression | tuple[Term, ...]
    terms: tuple[Term, ...]
    variables: Mapping[str, Expression]
    offsets: tuple[Expression, ...]
    intercept: bool
    # Clues that the user may have meant something else.
    from_dot: frozenset[str] = frozenset()
    raised: tuple[str, ...] = ()
    repeats_response: bool = False
    # The right side before its dots were expanded.
    typed: Expression | None = None

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(term_label, self.terms))

    @cached_property
    def response_label(self) -> str:
        return deparse(self.response)

    @cached_property
    def right(self) -> Expression:
        if not isinstance(self.written, tuple):
            return self.written
        parts = [
            _joined([_enclosed(self.variables[v]) for v in term], ":") for term in self.written
        ]
        parts = [*parts, *self.offsets] or [Constant(1.0)]
        if self.intercept:
            return _joined(parts, "+")
        return Chain((*parts, Constant(1.0)), ("+",) * (len(parts) - 1) + ("-",))

    @property
    def tree(self) -> Expression:
        return Chain((self.response, self.right), ("~",))

    def __str__(self) -> str:
        return deparse(self.tree)

    def lines(self) -> list[str]:
        return deparse_lines(self.tree)

    def rewritten(self, terms: Sequence[Term]) -> "Formula":
        """Write out some terms as R's `update` does. The new text decides the new labels."""
        written = tuple(sorted(terms, key=len))
        variables = {label: self.variables[label] for term in written for label in term}
        return self._with(written, _ordered(written, variables), variables)

    def with_clues(self, other: "Formula") -> "Formula":
        return replace(self, raised=other.raised, repeats_response=other.repeats_response)

    def simplified(self) -> "Formula":
        """Write out this formula's own terms."""
        return self.rewritten(self.terms).with_clues(self)

    def widened(self, terms: Sequence[Term], known: Mapping[str, Expression]) -> "Formula":
        """Append terms, keeping this formula's order of variables."""
        variables = {**self.variables, **{label: known[label] for term in terms for label in term}}
        merged = tuple(sorted([*self.terms, *_ordered(terms, variables)], key=len))
        return self._with(merged, merged, variables)

    def _with(
        self, written: tuple[Term, ...], terms: tuple[Term, ...], variables: dict[str, Expression]
    ) -> "Formula":
        return Formula(
            self.response, written, terms, variables, self.offsets, self.intercept, self.from_dot
        )


def _sides(text: object) -> tuple[Expression | None, Expression]:
    if not isinstance(text, str):
        raise ArgumentError(f"A formula is text, such as 'y ~ x + z', not {type(text).__name__}.")
    match tree := parse(text):
        case Chain(operands=(left, right), operators=("~",)):
            return left, right
        case Chain(operators=("~", *_)):
            raise fault("A formula has only one `~`.", tree)
        case Prefix(operator="~"):
            return None, tree.operand
    return None, tree


def _build(response: Expression, right: Expression, dotted: Iterable[str] = ()) -> Formula:
    expansion = Expansion(right)
    offsets = {
        label
        for label, node in expansion.variables.items()
        if isinstance(node, Call) and node.function == "offset"
    }
    variables = {k: v for k, v in expansion.variables.items() if k not in offsets}
    terms = [term for term in expansion.terms if offsets.isdisjoint(term)]
    used = dict.fromkeys(label for term in expansion.terms for label in term if label in offsets)
    own = [deparse(response)]
    return Formula(
        response,
        right,
        _ordered((term for term in terms if term != own), dict.fromkeys([*own, *variables])),
        variables,
        tuple(expansion.variables[label] for label in used),
        expansion.intercept,
        frozenset(dotted),
        tuple(expansion.raised),
        own in terms,
    )


def read_formula(text: object, columns: Sequence[str]) -> Formula:
    """Read a model's formula. Its `.` stands for the columns that the response does not use."""
    _sides(text)
    return _read(text, tuple(columns) if "." in str(text) else ())


@lru_cache(maxsize=64)
def _read(text: str, columns: tuple[str, ...]) -> Formula:
    response, right = _sides(text)
    if response is None:
        raise FormulaError(f"The formula {text[:60]!r} has no response. Write it as 'y ~ x + z'.")
    if not any(isinstance(node, Dot) for node in walk(right)):
        return _build(response, right)
    for call in walk(right):
        if isinstance(call, Call) and any(isinstance(node, Dot) for node in walk(call)):
            raise fault("`.` cannot stand inside a call. Name the column.", call)
    used = set(names_in(response))
    others = [Name(name) for name in dict.fromkeys(columns) if name not in used]
    value = _joined(others, "+") if others else Constant(1.0)
    expanded = _substituted(right, value)
    dotted = set(map(deparse, others)) - set(_written(right))
    return replace(_build(response, expanded, dotted), typed=right)


def _written(right: Expression) -> list[str]:
    return [deparse(Name(name)) for name in names_in(right)]


def _substituted(node: Expression, value: Expression) -> Expression:
    dots = sum(isinstance(part, Dot) for part in walk(node))
    if dots > 1 and dots * sum(1 for _ in walk(value)) > 4 * limits.TERMS:
        raise LimitError("The formula repeats `.` too often for so many variables. Write it once.")
    return replace_dot(node, value)


def edit_formula(old: Formula, text: object) -> Formula:
    """Read a formula whose dots stand for the two sides of an older one. It is not simplified."""
    response, right = _sides(text)
    new_response = old.response if response is None else _substituted(response, old.response)
    return _build(new_response, _substituted(right, old.right), old.from_dot - set(_written(right)))
