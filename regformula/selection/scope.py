"""The terms that a search may use, and the only owner of hierarchy.

A candidate model is a tuple of positions in `Scope.terms`, in the order of its formula.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from regformula.design.coding import Block, code_terms
from regformula.errors import listing
from regformula.language.deparse import deparse
from regformula.language.syntax import Call, Chain, Constant, Expression, Prefix
from regformula.language.terms import Formula, Term
from regformula.selection.constraints import Constraints

type Candidate = tuple[int, ...]


def _power(node: Expression) -> tuple[str, float]:
    """Read `I(x^3)` as x to the third, and anything else as itself to the first."""
    match node:
        case Call("I", (Chain((base, Constant(float(power))), ("^",)),)) if power % 1 == 0 < power:
            inner = base.operand if isinstance(base, Prefix) and base.operator == "(" else base
            return deparse(inner), power
        case Call("I", (inner,)):
            return deparse(inner), 1
    return deparse(node), 1


def _lower_powers(formula: Formula) -> dict[str, list[str]]:
    by_base = defaultdict(list)
    for label, node in formula.variables.items():
        base, power = _power(node)
        by_base[base].append((power, label))
    return {
        label: [other for lower, other in powers if lower < power]
        for powers in by_base.values()
        for power, label in powers
    }


class Scope:
    """Every term in play, which of them are forced or may enter, and what each one needs."""

    def __init__(
        self,
        formula: Formula,
        factors: Collection[str],
        *,
        forced: Iterable[Term] = (),
        upper: Sequence[Term] | None = None,
        start: Iterable[Term] = (),
        power_hierarchy: bool = False,
    ) -> None:
        self.formula, self.terms, self.factors = formula, formula.terms, factors
        self._positions = {frozenset(term): i for i, term in enumerate(self.terms)}
        lower = _lower_powers(formula) if power_hierarchy else {}
        self.margins = [self._margins(i, lower) for i in range(len(self.terms))]
        self.forced = frozenset(self.find(forced))
        # As the upper formula spells them, since R labels additions and breaks ties that way.
        upper = self.terms if upper is None else upper
        self.entrants = dict(zip(self.find(upper), upper))
        first = set(self.find(start))
        self.stable = all(self.margins[i] <= first for i in first) and self._codes_alike()
        self.full_blocks = code_terms(self.terms, formula.intercept, factors)
        self.constraints = Constraints()

    def within(self, constraints: Constraints) -> Scope:
        """Give the same terms under other constraints."""
        scope = copy.copy(self)
        scope.constraints = constraints
        return scope

    def up_to(self, max_terms: int) -> Scope:
        most = min(max_terms, self.constraints.max_terms)
        return self.within(replace(self.constraints, max_terms=most))

    def listing(self, terms: Iterable[int]) -> str:
        """Quote some terms for a message."""
        return listing([self.formula.labels[term] for term in sorted(terms)])

    def has(self, term: Term) -> bool:
        return frozenset(term) in self._positions

    def find(self, terms: Iterable[Term]) -> Candidate:
        return tuple(self._positions[frozenset(term)] for term in terms)

    def _margins(self, i: int, lower: dict[str, list[str]]) -> frozenset[int]:
        if len(self.terms[i]) == 1 and not lower.get(self.terms[i][0]):
            return frozenset()
        options = [[None, label, *lower.get(label, ())] for label in self.terms[i]]
        if math.prod(map(len, options)) > max(len(self.terms), 64):
            within = {label for choices in options for label in choices}
            found = {j for key, j in self._positions.items() if key <= within and j < i}
        else:
            keys = (frozenset(choice).difference([None]) for choice in itertools.product(*options))
            found = {self._positions[key] for key in keys if key in self._positions}
        return frozenset(found - {i})

    def _codes_alike(self) -> bool:
        """Tell whether each term gets the same columns in every model that respects hierarchy."""
        with_factors = [
            i for i, term in enumerate(self.terms) if any(v in self.factors for v in term)
        ]
        if not self.formula.intercept and with_factors:
            first, *others = with_factors
            if first not in self.forced and any(first not in self.margins[i] for i in others):
                return False
        for i in with_factors:
            term = frozenset(self.terms[i])
            for rest in (term - {label} for label in term if label in self.factors):
                if (
                    rest
                    and rest not in self._positions
                    and any(
                        j != i and rest <= key and len(key) <= len(term)
                        for key, j in self._positions.items()
                    )
                ):
                    return False
        return True

    def closure(self, terms: Iterable[int]) -> Candidate:
        """Add all that some terms need."""
        return tuple(sorted({j for i in terms for j in (i, *self.margins[i])}))

    def droppable(self, model: Candidate) -> list[int]:
        """List the places in a model of the terms that may leave."""
        held = self.forced.union(*(self.margins[i] for i in model))
        return [place for place, i in enumerate(model) if i not in held]

    def addable(self, model: Candidate) -> list[int]:
        present = set(model)
        return [i for i in self.entrants if i not in present and self.margins[i] <= present]

    def toggled(self, model: Candidate, term: int) -> Candidate:
        """Drop a term, or add it after the others of its degree."""
        if term in model:
            return tuple(i for i in model if i != term)
        return self.in_order([*model, term])

    def in_order(self, terms: Iterable[int]) -> Candidate:
        return tuple(sorted(terms, key=lambda i: len(self.terms[i])))

    def blocks(self, model: Candidate) -> list[Block]:
        """Code a model as a fresh fit would."""
        if self.stable:
            return [self.full_blocks[i] for i in model]
        return code_terms([self.terms[i] for i in model], self.formula.intercept, self.factors)

    def formula_of(self, model: Candidate) -> Formula:
        return self.formula.rewritten([self.terms[i] for i in model])

    def margins_first(self) -> list[int]:
        """Order all terms: the forced, then the rest, each after its margins."""
        ordered = dict.fromkeys(
            j
            for i in range(len(self.terms))
            for j in (*sorted(self.margins[i], key=lambda j: (len(self.margins[j]), j)), i)
        )
        return sorted(ordered, key=lambda i: i not in self.forced)
