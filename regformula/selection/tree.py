"""The top of the branch-and-bound tree, where each node gets a careful fit.

A node is some fixed terms and some free ones. No subset of them has less deviance than all
together, which bounds the criterion. A node that survives splits on one term: drop it, or fix it
and drop its rivals. A walk that is stopped early gives the bounds of the nodes that it has left.

The tree of a model that is fitted by iteration goes on so to the leaves. That of least squares
goes only until it is rid of aliasing and near-dependence, which the fast loop in `numerics.branch`
cannot take, and then hands the node over.
"""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regformula.kinds.mean.squares import SquaresScorer
from regformula.kinds.refitting import NodeFit, RefittingScorer
from regformula.numerics.arrays import Numbers
from regformula.numerics.branch import new_tree, new_walk
from regformula.numerics.branch.remainder import Floors, floors_left
from regformula.numerics.branch.state import Walk
from regformula.numerics.branch_runner import TreeSearch
from regformula.numerics.system import Solution
from regformula.numerics.triangle import upper
from regformula.protocols.scorer import Scorer
from regformula.protocols.scores import Scores
from regformula.selection.criteria import Penalised
from regformula.selection.deadline import Deadline
from regformula.selection.incumbents import Incumbents
from regformula.selection.scope import Candidate, Scope
from regformula.selection.space import Node, count_bound, models_of_size

# The fast loop works with inverse Gram matrices, whose error grows with the variance inflation.
_MOST_INFLATION = 1e10
_NO_FLOORS = Floors(*np.empty((3, 0), dtype=int))


class Left(NamedTuple):
    """The models that a search did not reach. The fields are as in `Shortfall`."""

    floors: Scores | None
    share: float


def least_ranks(rank: int, widths: Iterable[int], scorer: Scorer) -> Numbers:
    """Bound the rank that is left after dropping 0, 1, ... of some terms."""
    columns = np.cumsum([0, *sorted(widths, reverse=True)])
    return np.maximum(rank - columns * scorer.parameters_per_column, 0)


class _Tree(ABC):
    def __init__(
        self,
        scope: Scope,
        scorer: Scorer,
        criterion: Penalised,
        incumbents: Incumbents,
        deadline: Deadline,
    ) -> None:
        self.scope, self.scorer, self.criterion = scope, scorer, criterion
        self.incumbents, self.deadline, self.tried = incumbents, deadline, 0
        self.groups: list[Sequence[int]] = [scorer.pool[block] for block in scope.full_blocks]
        # The nodes to come, each with floors under its models.
        self._stack: list[tuple[Node, Floors]] = []
        self._floors = _NO_FLOORS  # of the last node visited
        # The fast loop's search of the last node that it was given.
        self._below: TreeSearch | None = None

    def walk(self, hints: Iterable[Candidate]) -> Left | None:
        """Offer the incumbents every model that might be one, unless the deadline comes first.

        `hints` are good models, which set cutoffs to begin with.
        """
        for model in hints:
            if not self.deadline.has_passed():
                self._visit(model, ())
        self._expand(Node.root(self.scope))
        while self._stack and not (self._paused or self.deadline.has_passed()):
            self._expand(self._stack.pop()[0])
            self.deadline.show(self._share_left)
        return self._left() if self._stack or self._paused else None

    def _expand(self, node: Node) -> None:
        if (term := self._visit(node.fixed, () if self._is_full(node) else node.free)) is not None:
            self._stack += [
                (half, self._first_floors(half)) for half in node.split(self.scope, term)
            ]

    def _is_full(self, node: Node) -> bool:
        return len(node.fixed) >= self.scope.constraints.max_terms

    @property
    def _paused(self) -> list[Walk]:
        return [] if self._below is None else self._below.paused

    def _waiting(self) -> Iterator[tuple[Node, Floors]]:
        """Yield the nodes to come, with the floors of the sizes that they have not lost yet."""
        for node, floors in self._stack:
            could_win = (
                self._objective(floors.deviances, floors.ranks)
                <= self.incumbents.cutoffs[floors.sizes]
            )
            is_open = could_win & np.isin(floors.sizes, node.sizes(self.scope))
            yield node, Floors(*(values[is_open] for values in floors))

    def _share_left(self) -> float:
        root = Node.root(self.scope)
        count = sum(node.n_subsets(floors.sizes.tolist()) for node, floors in self._waiting())
        count += 0 if self._below is None else int(self._below.n_left)
        return min(count / root.n_subsets(root.sizes(self.scope)), 1)

    def _left(self) -> Left:
        parts = [floors for walk in self._paused for floors in floors_left(walk)]
        parts += [floors for _, floors in self._waiting()]
        sizes, ranks, deviances = map(np.concatenate, zip(_NO_FLOORS, *parts))
        # The bounds may be too high by as much rounding as the cutoffs allow for.
        deviances = deviances * max(1 - self.incumbents.tolerance, 0)
        return Left(self._scores(Floors(sizes, ranks, deviances)), self._share_left())

    def _floors_under(self, node: Node, floor: float, rank: int) -> Floors:
        """Bound a node's models, the largest first, given the fit of that one."""
        ranks = least_ranks(rank, (len(self.groups[i]) for i in node.free), self.scorer)
        sizes = len(node.fixed) + len(node.free) - np.arange(len(ranks))
        return Floors(sizes, ranks, np.full(len(ranks), floor))

    def _first_floors(self, node: Node) -> Floors:
        """Bound a half of the node that was just visited, for as long as it has to wait."""
        return self._floors

    def _consider(
        self, fixed: Candidate, free: Candidate, deviance: float, floor: float, rank: int
    ) -> bool:
        """Offer a node's largest model, and tell whether any smaller one might meet a cutoff."""
        self._floors = self._floors_under(Node(fixed, free), floor, rank)
        constraints, (sizes, ranks, _) = self.scope.constraints, self._floors
        least_dropped = 1
        if constraints.clashing(free):
            least_dropped = max(len(free) - len(constraints.cliques(free)), 1)
        else:
            objective = float(self._objective(deviance, ranks[:1])[0])
            self.incumbents.offer(tuple(sorted(fixed + free)), objective)
        bounds = self._objective(floor, ranks[least_dropped:])
        return bool(np.any(bounds <= self.incumbents.cutoffs[sizes[least_dropped:]]))

    @abstractmethod
    def _scores(self, floors: Floors) -> Scores:
        """Score models that are no better than some floors."""

    @abstractmethod
    def _objective(self, deviance: Numbers, ranks: np.ndarray) -> Numbers:
        """Give the criterion, on any scale that keeps its order."""

    @abstractmethod
    def _visit(self, fixed: Candidate, free: Candidate) -> int | None:
        """Fit a node. Gives the term to split on, unless the node is done."""


class RefittingTree(_Tree):
    """Splits on the term that is costliest to drop."""

    scorer: RefittingScorer
    _last: tuple[Candidate, NodeFit] | None = None

    @cached_property
    def _early(self) -> dict[Candidate, NodeFit]:
        """Hold the fits of the nodes to come."""
        return {}

    def _scores(self, floors: Floors) -> Scores:
        sizes, ranks, deviances = floors
        unknown, neg2_log_lik = np.full(len(sizes), np.nan), self.scorer.neg2_log_lik(deviances)
        return Scores(ranks, sizes, np.sqrt(deviances), neg2_log_lik, unknown, unknown)

    def _objective(self, deviance: Numbers, ranks: np.ndarray) -> Numbers:
        fit = self.criterion.lack_of_fit(self.scorer.neg2_log_lik(deviance), deviance)
        objective = fit + self.criterion.penalty(ranks)
        return np.where(self.criterion.too_large(ranks), np.inf, objective)

    def _fit(self, model: Candidate) -> NodeFit:
        # Fixing a term leaves the largest model as it was, unless the term has rivals.
        if self._last is not None and self._last[0] == model:
            return self._last[1]
        self.tried += 1
        return self.scorer.fit_node(self.scope.blocks(model))

    def _first_floors(self, node: Node) -> Floors:
        """Fit it now and not later. Without a strong term, its own fit rules most of it out."""
        if self._is_full(node):
            return self._floors
        model = tuple(sorted(node.fixed + node.free))
        self._early[model] = fit = self._fit(model)
        return self._floors_under(node, fit.floor, fit.rank)

    def _visit(self, fixed: Candidate, free: Candidate) -> int | None:
        model = tuple(sorted(fixed + free))
        self._last = model, self._early.pop(model, None) or self._fit(model)
        deviance, rank, floor, costs = self._last[1]
        if not self._consider(fixed, free, deviance, floor, rank):
            return None
        return max(free, key=lambda term: costs[model.index(term)])


class SquaresTree(_Tree):
    """Splits on a term that is part of a dependence."""

    scorer: SquaresScorer

    def __init__(
        self,
        scope: Scope,
        scorer: SquaresScorer,
        criterion: Penalised,
        incumbents: Incumbents,
        deadline: Deadline,
    ) -> None:
        super().__init__(scope, scorer, criterion, incumbents, deadline)
        self.system, self._began = self.scorer.system, time.perf_counter()
        everything = self._columns(range(len(self.groups)))
        ranks = np.arange(len(everything) + 2)
        self.slope, self.shift = self.criterion.line(ranks, 0, self.scorer.response_norm)
        # A column aliased with its own term and margins, as an empty cell's is, never counts.
        kept = set(self.system.solve(everything).kept.tolist())
        for term, group in enumerate(list(self.groups)):
            if not kept.issuperset(group):
                own = self.system.solve([*self._columns(sorted(self.scope.margins[term])), *group])
                self.groups[term] = [column for column in group if column in own.kept]

    def _scores(self, floors: Floors) -> Scores:
        kept = np.maximum(floors.ranks - self.scorer.intercept, 0)
        return self.scorer.scores(kept, floors.deviances, floors.sizes)

    def _columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in self.groups[term]]

    def _objective(self, deviance: Numbers, ranks: np.ndarray) -> Numbers:
        return self.slope[ranks] * np.maximum(deviance, self.system.floor) + self.shift[ranks]

    def _visit(self, fixed: Candidate, free: Candidate) -> int | None:
        self.tried += 1
        columns = self._columns(free)
        owner = np.repeat(free, [len(self.groups[i]) for i in free])
        fit = self.system.solve([*self._columns(fixed), *columns])
        rank = len(fit.kept) + self.scorer.intercept
        if not self._consider(fixed, free, fit.rss, fit.rss, rank):
            return None
        kept = np.isin(columns, fit.kept)
        first = len(fit.kept) - int(kept.sum())
        without_free = fit.rss + float(fit.effects[first:] @ fit.effects[first:])
        if without_free <= self.system.floor:
            self._offer_exact(fixed, free)
            return None
        if not kept.all() or not columns:
            return int(owner[kept.argmin()]) if columns else free[0]
        # The free columns, given the fixed: their inverse Gram matrix S and their coefficients b.
        inverse = fit.inverse[first:, first:]
        S, b = inverse @ inverse.T, inverse @ fit.effects[first:]
        R = upper(fit.packed[first : len(fit.kept), first : len(fit.kept)])
        inflation = S.diagonal() * np.einsum("ij,ij->j", R, R)
        if inflation.max() > _MOST_INFLATION:
            return int(owner[inflation.argmax()])
        # A nearly exact fit would be lost to rounding too, so its strongest term is split on.
        if max(fit.rss - self.system.floor, 0) * _MOST_INFLATION < without_free:
            return int(owner[(b**2 / S.diagonal()).argmax()])
        # What is left of the fast loop's rounding error widens the tolerance of the cutoffs.
        error = inflation.max() + np.sqrt(S.diagonal().max() * without_free / fit.rss)
        self.incumbents.tolerance = max(self.incumbents.tolerance, 1e-14 * error)
        self._descend(fixed, free, fit, S, b)
        return None

    def _offer_exact(self, fixed: Candidate, free: Candidate) -> None:
        """Offer the first and narrowest supersets of an exact fit, which all fit exactly."""
        margins, incumbents = self.scope.margins, self.incumbents
        ordered = sorted(free, key=lambda i: (len(margins[i]), len(self.groups[i]), i))
        node = Node(fixed, tuple(ordered))
        for size in node.sizes(self.scope):
            for model in itertools.islice(models_of_size(self.scope, node, size), incumbents.nbest):
                rank = len(self.system.solve(self._columns(model)).kept) + self.scorer.intercept
                incumbents.offer(model, float(self._objective(0, np.array([rank]))[0]))

    def _descend(
        self, fixed: Candidate, free: Candidate, fit: Solution, S: np.ndarray, b: np.ndarray
    ) -> None:
        incumbents, terms = self.incumbents, np.array(free)
        needs = np.zeros((len(free), len(free)), dtype=bool)
        for place, term in enumerate(free):
            if self.scope.margins[term]:
                needs[:, place] = np.isin(terms, list(self.scope.margins[term]))
        widths = np.array([len(self.groups[i]) for i in free])
        constraints, places = self.scope.constraints, {term: i for i, term in enumerate(free)}
        rivals = [
            (places[term], places[other])
            for term in constraints.clashing(free)
            for other in constraints.rivals[term]
            if term < other and other in places
        ]
        numbers = {term: i for i, clique in enumerate(constraints.cliques(free)) for term in clique}
        tree = new_tree(
            widths,
            needs,
            self.slope,
            self.shift,
            rivals=np.array(rivals),
            cliques=np.array([numbers[term] for term in free]),
            cutoffs=incumbents.cutoffs,
            tolerance=incumbents.tolerance,
            per_size=incumbents.per_size,
        )
        size, rank = len(fixed) + len(free), len(fit.kept) + self.scorer.intercept
        nbest = min(incumbents.nbest, count_bound(self.scope) + 1)
        start = partial(new_walk, tree, S, b, fit.rss, size, rank, nbest)
        self._below = TreeSearch(tree, start, self._began, self.deadline.has_passed)
        for members, objectives, visited in self._below:
            incumbents.offer_masks(fixed, terms, members, objectives)
            self.tried += visited
            self.deadline.show(self._share_left)
