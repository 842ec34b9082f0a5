"""The best subsets seen so far, and the cutoff that a newcomer has to meet."""

import bisect
from collections.abc import Sequence

import numpy as np

from regformula.selection.scope import Candidate

# The ties kept for the final ranking, beyond the models asked for. Exact fits tie by the million.
_MOST_TIES = 2000


class Incumbents:
    """Keeps all within a tolerance of the cutoff, as the final ranking is by finer scores."""

    def __init__(self, nbest: int, terms: int, sizes: range, *, per_size: bool) -> None:
        self.nbest, self.per_size, self.sizes = nbest, per_size, sizes
        self.tolerance = 1e-7
        self._lists: list[list[tuple[float, Candidate]]] = [[] for _ in range(sizes.stop)]
        self._seen: set[Candidate] = set()
        # By size. No model meets the cutoff of a size that is not wanted.
        self.cutoffs = np.full(terms + 2, -np.inf)
        self.cutoffs[sizes.start : sizes.stop] = np.finfo(float).max

    def offer(self, model: Candidate, objective: float) -> None:
        """Consider a model, whose terms are in order."""
        if objective <= self.cutoffs[len(model)] and model not in self._seen:
            self._seen.add(model)
            best = self._lists[len(model) if self.per_size else 0]
            bisect.insort(best, (objective, model))
            del best[self.nbest + _MOST_TIES :]
            if len(best) >= self.nbest:
                last = best[self.nbest - 1][0]
                sizes = len(model) if self.per_size else slice(self.sizes.start, self.sizes.stop)
                self.cutoffs[sizes] = last + self.tolerance * abs(last)

    def offer_masks(
        self, fixed: Sequence[int], free: np.ndarray, members: np.ndarray, objectives: np.ndarray
    ) -> None:
        """Consider models given by which of the free terms they have."""
        sizes = len(fixed) + members.sum(axis=1)
        hopeful = np.flatnonzero(objectives <= self.cutoffs[sizes])
        for i in hopeful[np.argsort(objectives[hopeful], kind="stable")].tolist():
            if objectives[i] <= self.cutoffs[sizes[i]]:
                self.offer(
                    tuple(sorted([*fixed, *free[members[i]].tolist()])), float(objectives[i])
                )

    def models(self) -> list[Candidate]:
        return [
            m for best in self._lists for objective, m in best if objective <= self.cutoffs[len(m)]
        ]
