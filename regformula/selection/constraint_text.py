"""Reads the arguments `min_terms`, `max_terms` and `exclusive`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import cast

from regformula.design.design import Design
from regformula.errors import ArgumentError, FormulaWarning, warn, whole_number
from regformula.frames.caller import Env
from regformula.language.terms import Formula, is_formula
from regformula.selection.named_constraints import NamedConstraints
from regformula.selection.scope import Scope
from regformula.selection.scope_text import Terms, terms_within

type Exclusive = Sequence[Collection[str]]


def read_constraints(
    min_terms: object, max_terms: object, exclusive: object, design: Design, env: Env
) -> NamedConstraints:
    least = 0 if min_terms is None else whole_number("min_terms", min_terms, 0)
    most = None if max_terms is None else whole_number("max_terms", max_terms, 0)
    if most is not None and least > most:
        raise ArgumentError(f"`min_terms` ({least}) is above `max_terms` ({most}).")
    return NamedConstraints(least, most, [_read_group(g, design, env) for g in _groups(exclusive)])


def _groups(exclusive: object) -> list[object]:
    if exclusive is None:
        return []
    if isinstance(exclusive, str | Mapping) or not isinstance(exclusive, Iterable):
        raise ArgumentError(
            f"`exclusive` takes groups of terms, as in [('a', 'b'), ('x', 'z')], not {exclusive!r}."
        )
    items = list(exclusive)
    is_one_group = bool(items) and all(isinstance(item, str) and "~" not in item for item in items)
    return [items] if is_one_group else items


def _read_group(group: object, design: Design, env: Env) -> Formula:
    is_list = isinstance(group, Iterable) and not is_formula(group)
    named = list(cast(Iterable[object], group)) if is_list else group
    formula = Terms.read(named, design, "exclusive", env).beside(design.formula)
    if len(formula.terms) < 2:
        raise ArgumentError(
            f"Each group in `exclusive` needs two or more terms, as in [('a', 'b')], not {group!r}."
        )
    return formula


def check_exclusive(named: NamedConstraints, scope: Scope) -> None:
    """Refuse a term that is no candidate, and warn of one that its own margins shut out."""
    for group in named.exclusive:
        for term in scope.find(terms_within(group, scope.formula, "exclusive")):
            if scope.constraints.clashing([term]):
                warn(
                    f"{scope.listing([term])} is in no model, because it needs "
                    f"{scope.listing(scope.margins[term])}, and `exclusive` keeps them apart. "
                    "A power can stand without its base if power_hierarchy=False.",
                    FormulaWarning,
                )
