"""What a user demands of a model beyond hierarchy: its size, and terms that must not meet.

Two terms are rivals if they, or margins that they need, are in one exclusive group. A term is its
own rival if it needs two of a group, as `a:b` may. Since a margin's rivals are rivals of all that
need it, the most terms that can be together is the largest independent set of this graph.
"""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

# Finding that set is NP-hard, so after looking at this many terms a bound has to serve.
_MOST_EFFORT = 100_000


def rivals_of(
    groups: Iterable[Collection[int]], margins: Sequence[frozenset[int]]
) -> dict[int, frozenset[int]]:
    rivals: dict[int, set[int]] = defaultdict(set)
    for group in groups:
        needing = {t: {t, *(i for i, own in enumerate(margins) if t in own)} for t in group}
        for member in group:
            others = set().union(*(needing[other] for other in group if other != member))
            for term in needing[member]:
                rivals[term] |= others
    return {term: frozenset(others) for term, others in rivals.items() if others}


@dataclass(frozen=True, eq=False)
class Constraints:
    """Terms are positions in a scope. Sizes count forced terms too."""

    min_terms: int = 0
    max_terms: int = sys.maxsize
    # Only the terms that have any.
    rivals: Mapping[int, frozenset[int]] = field(default_factory=dict)

    def allows(self, model: Collection[int]) -> bool:
        return self.min_terms <= len(model) <= self.max_terms and not self.clashing(model)

    def clashing(self, terms: Collection[int]) -> list[int]:
        """List the terms that have a rival among them."""
        if not self.rivals:
            return []
        present = set(terms)
        return [term for term in terms if not present.isdisjoint(self.rivals.get(term, ()))]

    def compatible(self, terms: Iterable[int], model: Iterable[int]) -> list[int]:
        """List the terms of which any one could join a model."""
        if not self.rivals:
            return list(terms)
        barred = set().union(*(self.rivals.get(term, ()) for term in model))
        return [t for t in terms if t not in barred and t not in self.rivals.get(t, ())]

    def cliques(self, terms: Iterable[int]) -> list[list[int]]:
        """Divide terms into lists of mutual rivals. A model has at most one term of each."""
        alone: list[list[int]] = []
        cliques: list[list[int]] = []
        for term in terms:
            if (rivals := self.rivals.get(term)) is None:
                alone.append([term])
            elif home := next((each for each in cliques if rivals.issuperset(each)), None):
                home.append(term)
            else:
                cliques.append([term])
        return alone + cliques

    def most_together(self, terms: Sequence[int], enough: int = sys.maxsize) -> int:
        """Give the most of some terms that can meet, or `enough` if so many can.

        Where rivalries are too tangled to settle quickly, it may be too high.
        """
        best, effort, stack = 0, 0, [(0, self.compatible(terms, ()))]
        while stack and best < enough and effort < _MOST_EFFORT:
            taken, rest = stack.pop()
            clashing = self.clashing(rest)
            taken, effort = taken + len(rest) - len(clashing), effort + len(rest)
            best = max(best, taken)
            if taken + len(self.cliques(clashing)) > best:
                among = set(clashing)
                term = min(clashing, key=lambda each: len(self.rivals[each] & among))
                clashing.remove(term)
                stack += [(taken, clashing), (taken + 1, self.compatible(clashing, [term]))]
        unsettled = [taken + len(self.cliques(rest)) for taken, rest in stack]
        return min(max([best, *unsettled]), enough)

    def can_complete(self, model: Collection[int], others: Iterable[int]) -> bool:
        """Tell whether a model is allowed, or would be with some other terms added."""
        if len(model) > self.max_terms or self.clashing(model):
            return False
        if (wanted := self.min_terms - len(model)) <= 0:
            return True
        present = set(model)
        joining = self.compatible((term for term in others if term not in present), model)
        return self.most_together(joining, wanted) == wanted
