"""`min_terms`, `max_terms` and `exclusive` as given, and the check that they can be met."""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from regformula.errors import ArgumentError, counted
from regformula.language.terms import Formula
from regformula.selection.constraints import Constraints, rivals_of
from regformula.selection.scope import Scope


@dataclass(frozen=True, eq=False)
class NamedConstraints:
    """Constraints as the user named them, before there is a scope."""

    min_terms: int
    max_terms: int | None
    exclusive: Sequence[Formula]

    @property
    def description(self) -> str:
        """Put them in words. It is empty if there are none."""
        parts = [f"at least {counted(self.min_terms, 'term')}"] if self.min_terms else []
        if self.max_terms is not None:
            parts.append(f"at most {counted(self.max_terms, 'term')}")
        parts += [f"at most one of {', '.join(group.labels)}" for group in self.exclusive]
        return "; ".join(parts)

    def on(self, scope: Scope) -> Scope:
        """Constrain a scope, which in a training part may lack some of the terms named."""
        if not self.description:
            return scope
        groups = [scope.find(filter(scope.has, group.terms)) for group in self.exclusive]
        most = sys.maxsize if self.max_terms is None else self.max_terms
        return scope.within(Constraints(self.min_terms, most, rivals_of(groups, scope.margins)))


def check_attainable(
    scope: Scope, staying: Collection[int], others: Iterable[int], remedy: str
) -> None:
    """Refuse constraints that no model meets, of those with all of `staying` and any `others`."""
    constraints = scope.constraints
    if clashing := constraints.clashing(staying):
        raise ArgumentError(
            f"`exclusive` cannot be met, because {scope.listing(clashing)} must stay. {remedy}"
        )
    if len(staying) > constraints.max_terms:
        raise ArgumentError(
            f"`max_terms` is {constraints.max_terms}, and {counted(len(staying), 'term')} must "
            f"stay: {scope.listing(staying)}. {remedy}"
        )
    if not constraints.can_complete(staying, others := list(others)):
        joining = constraints.compatible((term for term in others if term not in staying), staying)
        most = len(staying) + constraints.most_together(joining)
        under = " under `exclusive`" if constraints.rivals else ""
        raise ArgumentError(
            f"`min_terms` is {constraints.min_terms}, and{under} this search can reach no model "
            f"with more than {counted(most, 'term')}. Lower it, or offer more terms."
        )
