"""The legal models of a scope: how to count them, list them and divide them up."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.errors import LimitError
from regformula.selection.scope import Candidate, Scope

# A count beyond this is past every limit, and only takes long to work out.
_COUNTLESS = 2**256


class Node(NamedTuple):
    """The models with all of the fixed terms and any of the free. The fixed have no rivals here."""

    fixed: Candidate
    free: Candidate

    @classmethod
    def root(cls, scope: Scope) -> Node:
        others = (term for term in range(len(scope.terms)) if term not in scope.forced)
        free = scope.constraints.compatible(others, scope.forced)
        return cls(tuple(sorted(scope.forced)), tuple(free))

    def split(self, scope: Scope, term: int) -> list[Node]:
        """Divide the models into those without a free term and those with it, if any are legal."""
        margins, constraints = scope.margins, scope.constraints
        joining = [i for i in self.free if i == term or i in margins[term]]
        rest = constraints.compatible((i for i in self.free if i not in joining), joining)
        halves = [
            Node(self.fixed, tuple(i for i in self.free if i != term and term not in margins[i])),
            Node((*self.fixed, *joining), tuple(rest)),
        ]
        return [
            half
            for half in halves
            if len(half.fixed) <= constraints.max_terms
            and len(half.fixed) + len(half.free) >= constraints.min_terms
        ]

    def sizes(self, scope: Scope) -> range:
        """Give the numbers of terms that `min_terms` and `max_terms` leave to its models."""
        least = max(len(self.fixed), scope.constraints.min_terms)
        return range(least, min(len(self.fixed) + len(self.free), scope.constraints.max_terms) + 1)

    def n_subsets(self, sizes: Iterable[int]) -> int:
        """Count its subsets of some sizes, legal or not."""
        return sum(math.comb(len(self.free), size - len(self.fixed)) for size in sizes)


def without_rivals(scope: Scope) -> Iterator[Node]:
    """Divide the legal models into nodes within which no terms are rivals."""
    stack = [Node.root(scope)]
    while stack:
        node = stack.pop()
        if len(node.fixed) == scope.constraints.max_terms:
            yield Node(node.fixed, ())
        elif clashing := scope.constraints.clashing(node.free):
            stack += node.split(scope, clashing[0])
        else:
            yield node


def models_of_size(scope: Scope, node: Node, size: int) -> Iterator[Candidate]:
    """Yield a node's legal models of one size. Its free terms must come after their margins."""
    constraints = scope.constraints
    # Each entry is a model so far, the terms that may follow, and the place of the next to try.
    stack: list[tuple[Candidate, Sequence[int], int]] = [(node.fixed, node.free, 0)]
    while stack:
        model, free, place = stack.pop()
        if (wanted := size - len(model)) == 0:
            yield tuple(sorted(model))
        elif len(free) - place >= wanted:
            stack.append((model, free, place + 1))
            term = free[place]
            if not scope.margins[term].issubset(model):
                continue
            if wanted == 1 or not constraints.rivals:
                stack.append(((*model, term), free, place + 1))
                continue
            rest = constraints.compatible(free[place + 1 :], [term])
            if len(constraints.cliques(rest)) >= wanted - 1:
                stack.append(((*model, term), rest, 0))


def smallest_first(scope: Scope) -> Iterator[Candidate]:
    """Yield every legal model, however many there are."""
    root = _in_growing_order(scope)
    for size in root.sizes(scope):
        yield from models_of_size(scope, root, size)


def _in_growing_order(scope: Scope) -> Node:
    root = Node.root(scope)
    free = set(root.free)
    return Node(root.fixed, tuple(term for term in scope.margins_first() if term in free))


def every_model(scope: Scope, limit: int) -> list[Candidate] | None:
    """List the legal models, unless they are past a limit."""
    constraints, (forced, free) = scope.constraints, _in_growing_order(scope)
    if count_bound(scope) > limit and not (any(scope.margins) or constraints.rivals):
        return None
    least, most = constraints.min_terms, constraints.max_terms
    models = [forced] if len(forced) >= least else []
    growing = [forced] if len(forced) < most else []
    for place, term in enumerate(free):
        needed, rivals = scope.margins[term], constraints.rivals.get(term)
        grown = [
            (*model, term)
            for model in growing
            if (not needed or needed.issubset(model)) and (not rivals or rivals.isdisjoint(model))
        ]
        models += [model for model in grown if len(model) >= least]
        growing += [model for model in grown if len(model) < most]
        if least:
            to_come = len(constraints.cliques(free[place + 1 :]))
            growing = [model for model in growing if len(model) + to_come >= least]
        if max(len(models), len(growing)) > limit:
            return None
    in_order = np.all(np.diff([*forced, *free]) > 0)
    return models if in_order else [tuple(sorted(model)) for model in models]


def count_bound(scope: Scope) -> int:
    """Count the legal models, or more: it allows for no hierarchy, and for only some rivalries."""
    root = Node.root(scope)
    shared = [len(each) for each in scope.constraints.cliques(root.free) if len(each) > 1]
    # The ways to take 0, 1, ... terms from those cliques.
    ways = [1]
    for choices in shared:
        ways = [same + choices * fewer for same, fewer in zip([*ways, 0], [0, *ways])]
    others, count = len(root.free) - sum(shared), 0
    for size in root.sizes(scope):
        wanted = size - len(root.fixed)
        count += sum(n * math.comb(others, wanted - k) for k, n in enumerate(ways[: wanted + 1]))
        if count > _COUNTLESS:
            break
    return count


class Count(NamedTuple):
    """How many legal models there are, or a number that they do not exceed."""

    number: int
    is_exact: bool

    @classmethod
    def of(cls, scope: Scope) -> Count:
        is_plain = not (any(scope.margins) or scope.constraints.rivals)
        if not is_plain and (models := every_model(scope, limits.MODELS_LISTED)) is not None:
            return cls(len(models), is_exact=True)
        if (count := count_bound(scope)) > _COUNTLESS:
            return cls(2 ** (len(scope.terms) - len(scope.forced)), is_exact=False)
        return cls(count, is_exact=is_plain)

    def __str__(self) -> str:
        power = (self.number - 1).bit_length()
        if self.number < 1e12:
            text, is_exact = f"{self.number:,}", self.is_exact
        else:
            text, is_exact = f"2^{power}", self.is_exact and self.number == 2**power
        return text if is_exact else f"at most {text}"


def has_at_most(scope: Scope, limit: int) -> bool:
    """Tell whether the legal models are within a limit."""
    return count_bound(scope) <= limit or every_model(scope, limit) is not None


def most_terms_within(scope: Scope, limit: int) -> int:
    """Give a `max_terms` under which the legal models are within a limit."""
    most = len(scope.forced)
    while most < len(scope.terms) and count_bound(scope.up_to(most + 1)) <= limit:
        most += 1
    return most


def check_count(scope: Scope, count: int, limit: int, subject: str, advice: str = "") -> None:
    """Refuse a search of more subsets than a limit allows."""
    if count > limit:
        free = len(scope.terms) - len(scope.forced)
        # A search within one limit may still have to list its models, which has a lower one.
        most = most_terms_within(scope, min(limit, limits.MODELS_LISTED))
        fewer = f"max_terms={most}"
        if most < scope.constraints.min_terms:
            fewer += ", min_terms=0"
        raise LimitError(
            f"{subject} is limited to {limit:.3g} models, which is all subsets of "
            f"{limit.bit_length() - 1} terms, and there are {free} free terms. "
            f"Use best_subsets({fewer}), or a stepwise method{advice}."
        )
