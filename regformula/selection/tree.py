"""The top of the branch-and-bound tree, where each node gets a careful fit.

A node is some fixed terms and some free ones. No subset of them has less deviance than all
together, which bounds the criterion. A node that survives splits on one term: drop it, or fix it.
The tree of a model that is fitted by iteration goes on so to the leaves. That of least squares
goes only until it is rid of aliasing and near-dependence, which the fast loop in `numerics.branch`
cannot take, and then hands the node over.
"""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np

from regformula.kinds.mean.squares import SquaresScorer
from regformula.kinds.refitting import NodeFit, RefittingScorer
from regformula.numerics.arrays import Numbers
from regformula.numerics.branch import new_tree, new_walk
from regformula.numerics.branch_runner import search_tree
from regformula.numerics.system import Solution
from regformula.numerics.triangle import upper
from regformula.progress import Bar
from regformula.protocols.scorer import Scorer
from regformula.selection.criteria import Penalised
from regformula.selection.incumbents import Incumbents
from regformula.selection.scope import Candidate, Scope

# The fast loop works with inverse Gram matrices, whose error grows with the variance inflation.
_MOST_INFLATION = 1e10


class _Tree(ABC):
    def __init__(
        self, scope: Scope, scorer: Scorer, criterion: Penalised, incumbents: Incumbents, bar: Bar
    ) -> None:
        self.scope, self.scorer, self.criterion = scope, scorer, criterion
        self.incumbents, self.bar, self.tried = incumbents, bar, 0
        self.groups: list[Sequence[int]] = [scorer.pool[block] for block in scope.full_blocks]

    def _count(self, models: int) -> None:
        self.tried += models
        self.bar.update(models)

    def walk(self) -> int:
        """Offer the incumbents every model that might be one. Gives the count of models tried."""
        margins, forced = self.scope.margins, tuple(sorted(self.scope.forced))
        stack = [(forced, tuple(i for i in range(len(margins)) if i not in self.scope.forced))]
        while stack:
            fixed, free = stack.pop()
            if len(fixed) > self.incumbents.most:
                continue
            term = self._visit(fixed, free if len(fixed) < self.incumbents.most else ())
            if term is not None:
                kept = [i for i in free if i == term or i in margins[term]]
                stack.append(
                    (fixed, tuple(i for i in free if i != term and term not in margins[i]))
                )
                stack.append(((*fixed, *kept), tuple(i for i in free if i not in kept)))
        return self.tried

    def _consider(
        self, fixed: Candidate, free: Candidate, deviance: float, floor: float, rank: int
    ) -> bool:
        """Offer a node's largest model, and tell whether any smaller one might meet a cutoff."""
        widths = sorted((len(self.groups[i]) for i in free), reverse=True)
        ranks = np.maximum(rank - np.cumsum([0, *widths]) * self.scorer.parameters_per_column, 0)
        bounds, size = self._objective(floor, ranks[1:]), len(fixed) + len(free)
        self.incumbents.offer(
            tuple(sorted(fixed + free)), float(self._objective(deviance, ranks[:1])[0])
        )
        return bool(np.any(bounds <= self.incumbents.cutoffs[len(fixed) : size][::-1]))

    @abstractmethod
    def _objective(self, deviance: float, ranks: np.ndarray) -> Numbers:
        """Give the criterion, on any scale that keeps its order."""

    @abstractmethod
    def _visit(self, fixed: Candidate, free: Candidate) -> int | None:
        """Fit a node. Gives the term to split on, unless the node is done."""


class RefittingTree(_Tree):
    """Splits on the term that is costliest to drop."""

    scorer: RefittingScorer
    _fitted: tuple[Candidate, NodeFit] | None = None

    def _objective(self, deviance: float, ranks: np.ndarray) -> Numbers:
        fit = self.criterion.lack_of_fit(self.scorer.neg2_log_lik(deviance), deviance)
        objective = fit + self.criterion.penalty(ranks)
        return np.where(self.criterion.too_large(ranks), np.inf, objective)

    def _visit(self, fixed: Candidate, free: Candidate) -> int | None:
        model = tuple(sorted(fixed + free))
        # Fixing a term leaves the largest model as it was, and that child comes next.
        if self._fitted is None or self._fitted[0] != model:
            self._fitted = model, self.scorer.fit_node(self.scope.blocks(model))
            self._count(1)
        deviance, rank, floor, costs = self._fitted[1]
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
        bar: Bar,
    ) -> None:
        super().__init__(scope, scorer, criterion, incumbents, bar)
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

    def _columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in self.groups[term]]

    def _objective(self, deviance: float, ranks: np.ndarray) -> Numbers:
        return self.slope[ranks] * max(deviance, self.system.floor) + self.shift[ranks]

    def _visit(self, fixed: Candidate, free: Candidate) -> int | None:
        self._count(1)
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
        for extra in range(min(len(free), incumbents.most - len(fixed)) + 1):
            models = (set(fixed).union(more) for more in itertools.combinations(ordered, extra))
            legal = (model for model in models if all(margins[i] <= model for i in model))
            for model in itertools.islice(legal, incumbents.nbest):
                rank = (
                    len(self.system.solve(self._columns(sorted(model))).kept)
                    + self.scorer.intercept
                )
                incumbents.offer(
                    tuple(sorted(model)), float(self._objective(0, np.array([rank]))[0])
                )

    def _descend(
        self, fixed: Candidate, free: Candidate, fit: Solution, S: np.ndarray, b: np.ndarray
    ) -> None:
        incumbents, terms = self.incumbents, np.array(free)
        needs = np.zeros((len(free), len(free)), dtype=bool)
        for place, term in enumerate(free):
            if self.scope.margins[term]:
                needs[:, place] = np.isin(terms, list(self.scope.margins[term]))
        widths = np.array([len(self.groups[i]) for i in free])
        tree = new_tree(
            widths,
            needs,
            self.slope,
            self.shift,
            cutoffs=incumbents.cutoffs,
            tolerance=incumbents.tolerance,
            per_size=incumbents.per_size,
        )
        size, rank = len(fixed) + len(free), len(fit.kept) + self.scorer.intercept
        nbest = min(incumbents.nbest, self.scope.count(incumbents.most) + 1)
        start = partial(new_walk, tree, S, b, fit.rss, size, rank, nbest)
        for members, objectives, visited in search_tree(tree, start, self._began):
            incumbents.offer_masks(fixed, terms, members, objectives)
            self._count(visited)
