"""A formula as a list of terms, which searches edit without ever going back to text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Protocol, TypeGuard

import formulaic

from regformula import limits
from regformula.errors import ArgumentError, FormulaError, LimitError
from regformula.language.algebra import Expansion
from regformula.language.deparse import deparse, deparse_lines
from regformula.language.formulaic_text import formula_text
from regformula.language.syntax import (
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
type Term = tuple[str, ...]


class _FormulaicFormula(Protocol):
    """Stands for `formulaic.Formula`, which type checkers take for `Any`."""

    def get_model_matrix(self, data: Any) -> Any: ...


# What users may give as a formula.
type FormulaLike = str | _FormulaicFormula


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
    # Clues that the user may have meant something else: the variables that only `.` brought in,
    # those that were raised to a power to no effect, and the response among the terms.
    from_dot: frozenset[str] = frozenset()
    raised: tuple[str, ...] = ()
    repeats_response: bool = False
    # The right side before its dots were expanded.
    typed: Expression | None = None

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(term_label, self.terms))

    @cached_property
    def used(self) -> dict[str, Expression]:
        """Give the variables that are in some term."""
        in_terms = {label for term in self.terms for label in term}
        return {label: node for label, node in self.variables.items() if label in in_terms}

    @property
    def expressions(self) -> list[Expression]:
        """List what a fit evaluates."""
        return [self.response, *self.used.values(), *self.offsets]

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.expressions for name in names_in(node)))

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
        """Give the formula as a report's lines: one, with breaks in it where R's console has."""
        return ["\n".join(deparse_lines(self.tree))]

    def rewritten(self, terms: Sequence[Term]) -> Formula:
        """Write out some terms as R's `update` does. The new text decides the new labels."""
        written = tuple(sorted(terms, key=len))
        variables = {label: self.variables[label] for term in written for label in term}
        return self._with(written, _ordered(written, variables), variables)

    def mapped(self, change: Callable[[Expression], Expression]) -> Formula:
        """Change each expression into one that is spelt the same."""
        return replace(
            self,
            response=change(self.response),
            written=self.written if isinstance(self.written, tuple) else change(self.written),
            variables={label: change(node) for label, node in self.variables.items()},
            offsets=tuple(map(change, self.offsets)),
            typed=self.typed and change(self.typed),
        )

    def with_clues(self, other: Formula) -> Formula:
        return replace(self, raised=other.raised, repeats_response=other.repeats_response)

    def simplified(self) -> Formula:
        """Write out this formula's own terms."""
        return self.rewritten(self.terms).with_clues(self)

    def widened(self, terms: Sequence[Term], known: Mapping[str, Expression]) -> Formula:
        """Append terms, keeping this formula's order of variables."""
        variables = {**self.variables, **{label: known[label] for term in terms for label in term}}
        merged = tuple(sorted([*self.terms, *_ordered(terms, variables)], key=len))
        return self._with(merged, merged, variables)

    def _with(
        self, written: tuple[Term, ...], terms: tuple[Term, ...], variables: dict[str, Expression]
    ) -> Formula:
        return Formula(
            self.response, written, terms, variables, self.offsets, self.intercept, self.from_dot
        )


def is_formula(value: object) -> TypeGuard[FormulaLike]:
    return isinstance(value, str | formulaic.Formula)


def _text_of(formula: object) -> str:
    if not is_formula(formula):
        raise ArgumentError(
            "A formula is text, such as 'y ~ x + z', or a formulaic Formula, "
            f"not {type(formula).__name__}."
        )
    return formula if isinstance(formula, str) else formula_text(formula)


def parse_formula(text: object) -> Expression:
    """Read text, or a formulaic `Formula`, with one side or two."""
    return parse(_text_of(text))


def _sides(tree: Expression) -> tuple[Expression | None, Expression]:
    match tree:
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
    used_offsets = dict.fromkeys(
        label for term in expansion.terms for label in term if label in offsets
    )
    response_term = [deparse(response)]
    predictors = [term for term in terms if term != response_term]
    return Formula(
        response=response,
        written=right,
        terms=_ordered(predictors, dict.fromkeys([*response_term, *variables])),
        variables=variables,
        offsets=tuple(expansion.variables[label] for label in used_offsets),
        intercept=expansion.intercept,
        from_dot=frozenset(dotted),
        raised=tuple(expansion.raised),
        repeats_response=response_term in terms,
    )


def read_formula(
    text: FormulaLike, columns: Sequence[str], bind: Callable[[Expression], Expression]
) -> Formula:
    """Read a model's formula. Its `.` stands for the columns that the response does not use."""
    text = _text_of(text)
    tree = parse(text)
    bound = bind(tree)
    if bound is tree:
        return _read_text(text, tuple(columns) if "." in text else ())
    return _read(bound, columns)


@lru_cache(maxsize=64)
def _read_text(text: str, columns: tuple[str, ...]) -> Formula:
    return _read(parse(text), columns)


def _read(tree: Expression, columns: Sequence[str]) -> Formula:
    response, right = _sides(tree)
    if response is None:
        raise FormulaError(
            f"The formula {deparse(tree)[:60]!r} has no response. Write it as 'y ~ x + z'."
        )
    if not any(isinstance(node, Dot) for node in walk(right)):
        return _build(response, right)
    for call in walk(right):
        if isinstance(call, Call) and any(isinstance(node, Dot) for node in walk(call)):
            raise fault("`.` cannot stand inside a call. Name the column.", call)
    used = set(names_in(response))
    others = [Name(name) for name in dict.fromkeys(columns) if name not in used]
    value = _joined(others, "+") if others else Constant(1.0)
    expanded = _substituted(right, value)
    dotted = set(map(deparse, others)) - set(_column_labels(right))
    return replace(_build(response, expanded, dotted), typed=right)


def _column_labels(right: Expression) -> list[str]:
    return [deparse(Name(name)) for name in names_in(right)]


def _substituted(node: Expression, value: Expression) -> Expression:
    dots = sum(isinstance(part, Dot) for part in walk(node))
    if dots > 1 and dots * sum(1 for _ in walk(value)) > 4 * limits.TERMS:
        raise LimitError("The formula repeats `.` too often for so many variables. Write it once.")
    return replace_dot(node, value)


def has_dot(tree: Expression) -> bool:
    """Tell whether the right side carries over what a formula had before."""
    return any(isinstance(node, Dot) for node in walk(_sides(tree)[1]))


def check_edit(tree: Expression) -> None:
    """Refuse an edit such as `- x`, which would silently replace every term."""
    response, right = _sides(tree)
    first = right
    while isinstance(first, Chain):
        first = first.operands[0]
    signed = first.operand if isinstance(first, Prefix) and first.operator in "+-" else None
    # With a tilde, `~ -1 + x` is R's usual way to write a whole right side.
    starts_as_change = signed is not None and not isinstance(signed, Constant)
    lacks_tilde = tree is right
    looks_like_change = lacks_tilde or (starts_as_change and not isinstance(response, Name))
    if looks_like_change and not has_dot(tree):
        text = deparse(right)
        change = f"+ {text}" if signed is None else f"{text[0]} {text[1:]}"
        raise FormulaError(
            f'This would replace every term. To change the terms, write ". ~ . {change}". '
            'To replace them, write the new ones after ". ~".'
        )


def edit_formula(old: Formula, tree: Expression) -> Formula:
    """Read a formula whose dots stand for the two sides of an older one. It is not simplified."""
    response, right = _sides(tree)
    new_response = old.response if response is None else _substituted(response, old.response)
    new = _build(
        new_response, _substituted(right, old.right), old.from_dot - set(_column_labels(right))
    )
    if not any(getattr(node, "bound", None) for node in walk(right)):
        return new
    # A term that is both carried over and written again takes the caller's values of now.
    written = Expansion(replace_dot(right, Constant(None)))
    if has_dot(tree):
        _check_same_values(old, new, written)
    variables = {label: written.added.get(label, node) for label, node in new.variables.items()}
    return replace(new, variables=variables)


def _check_same_values(old: Formula, new: Formula, written: Expansion) -> None:
    """Refuse new text for a variable that a carried-over term has with other values."""
    written_terms = set(map(frozenset, written.terms))
    carried_over = [term for term in new.terms if frozenset(term) not in written_terms]
    for term in carried_over:
        for label in written.added.keys() & term:
            if label in old.used and old.used[label] != written.added[label]:
                raise fault(
                    f"The model has {label} with other values of the caller's than those of now. "
                    "To use those of now throughout, write the whole formula, with no dot.",
                    written.added[label],
                )
