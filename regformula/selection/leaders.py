"""The best models seen so far in a search of subsets, and the cut that a newcomer has to make."""

import bisect
from collections.abc import Sequence

import numpy as np

from regformula.selection.scope import Candidate

# The ties kept for the final ranking, beyond the models asked for. Exact fits tie by the million.
_MOST_TIES = 2000


class Leaders:
    """Keeps all within a margin of the cut, since the final ranking is by more careful scores."""

    def __init__(self, nbest: int, per_size: bool, terms: int, most: int) -> None:
        self.nbest, self.per_size, self.most = nbest, per_size, most
        self.margin = 1e-7
        self._sizes = np.arange(terms + 2)
        self._lists: list[list[tuple[float, Candidate]]] = [[] for _ in range(most + 1)]
        self._seen: set[Candidate] = set()
        self.cuts = np.where(self._sizes <= most, np.finfo(float).max, -np.inf)

    def offer(self, model: Candidate, worth: float) -> None:
        """Consider a model, whose terms are in order."""
        if worth <= self.cuts[len(model)] and model not in self._seen:
            self._seen.add(model)
            best = self._lists[len(model) * self.per_size]
            bisect.insort(best, (worth, model))
            del best[self.nbest + _MOST_TIES :]
            if len(best) >= self.nbest:
                last = best[self.nbest - 1][0]
                sizes = len(model) if self.per_size else slice(self.most + 1)
                self.cuts[sizes] = last + self.margin * abs(last)

    def offer_masks(
        self, fixed: Sequence[int], free: np.ndarray, members: np.ndarray, worths: np.ndarray
    ) -> None:
        """Consider models given by which of the free terms they have."""
        sizes = len(fixed) + members.sum(axis=1)
        hopeful = np.flatnonzero(worths <= self.cuts[sizes])
        for i in hopeful[np.argsort(worths[hopeful], kind="stable")].tolist():
            if worths[i] <= self.cuts[sizes[i]]:
                self.offer(tuple(sorted([*fixed, *free[members[i]].tolist()])), float(worths[i]))

    def models(self) -> list[Candidate]:
        return [m for best in self._lists for worth, m in best if worth <= self.cuts[len(m)]]
