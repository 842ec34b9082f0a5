"""Best subsets by PRESS or validation error, which have no useful bound, so all are scored."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regformula import limits
from regformula.kinds.mean.squares import FoldSystem, SquaresScorer, aligned_rows
from regformula.numerics.held_out import ScoredSubsets, every_error
from regformula.selection.deadline import Deadline
from regformula.selection.incumbents import Incumbents
from regformula.selection.scope import Scope
from regformula.selection.space import check_count, count_bound, every_model, without_rivals
from regformula.selection.tree import Left

# Stands for the error of a model that has none, and still sorts.
_HUGE = 1e300
# About how many models are grown here in the time that one is fitted by itself.
_SPEED = 8


def _grown_through(scope: Scope) -> Scope:
    """Give the models that are met on the way, since each grows from a smaller one."""
    return scope.within(replace(scope.constraints, min_terms=0))


def is_quicker_to_list(scope: Scope) -> bool:
    """Tell whether `min_terms` leaves so few models that they are better fitted one by one."""
    count = count_bound(scope)
    return count <= limits.MODELS_LISTED and _SPEED * count < count_bound(_grown_through(scope))


class EveryError:
    """Offers the incumbents each model's held-out squared error."""

    def __init__(self, scope: Scope, scorer: SquaresScorer) -> None:
        self._scope, self._scorer, self.tried = scope, scorer, 0
        system = scorer.system
        self._leverage: np.ndarray | None = None
        if scorer.folds is None:
            self._rows_per_model = self._most_rank = scorer.rows.n
            frame = scorer.rows.in_memory("A search by PRESS")
            parts = [aligned_rows(system, chunk) for chunk in frame.chunks(list(scorer.pool))]
            rows, self._leverage = map(np.concatenate, zip(*parts))
            self._folds = [FoldSystem(system, rows, scorer.pool)]
            return
        self._folds = folds = [
            fold._replace(held_out=fold.held_out * (fold.system.scale[-1] / scorer.response_norm))
            for fold in scorer.fold_systems(scorer.folds).values()
        ]
        self._rows_per_model = sum(len(fold.system.A) + len(fold.held_out) for fold in folds)
        self._most_rank = scorer.folds.least_training
        if len(system.scale) > self._most_rank:
            # Some models may outgrow a training part. A fold of all rows tells their ranks.
            folds.insert(0, FoldSystem(system, np.zeros((1, len(system.scale))), scorer.pool))

    def check_limit(self) -> None:
        scope = _grown_through(self._scope)
        count, limit = count_bound(scope), limits.HELD_OUT_WORK // max(self._rows_per_model, 64)
        if count > limit and (legal := every_model(scope, min(limit, limits.MODELS_LISTED))):
            count = len(legal)
        subject = "On these rows, a search by PRESS or validation"
        check_count(scope, count, limit, subject, ", or use AICc or a `time_limit`")

    def _batches(self) -> Iterator[tuple[np.ndarray, ScoredSubsets]]:
        """Yield some terms, and scored subsets of them."""
        scope, in_order = self._scope, self._scope.margins_first()
        for fixed, free in without_rivals(scope):
            order = [*fixed, *(term for term in in_order if term in free)]
            place = {term: i for i, term in enumerate(order)}
            blocks = [scope.full_blocks[term] for term in order]
            folds = [(f.system, f.held_out, [f.pool[b] for b in blocks]) for f in self._folds]
            margins = [[place[j] for j in scope.margins[term]] for term in order]
            most = scope.constraints.max_terms
            for batch in every_error(folds, self._leverage, margins, len(fixed), most):
                yield np.array(order, dtype=int), batch

    def walk(self, incumbents: Incumbents, deadline: Deadline) -> Left | None:
        scorer, count = self._scorer, count_bound(_grown_through(self._scope))
        for terms, (members, ranks, errors) in self._batches():
            if deadline.has_passed():
                return Left(None, 1 - self.tried / count)
            errors = np.clip(errors, scorer.least_error, _HUGE)
            errors[ranks + scorer.intercept > self._most_rank] = _HUGE
            incumbents.offer_masks((), terms, members, errors)
            self.tried += len(errors)
            deadline.show(lambda: 1 - self.tried / count)
        return None
