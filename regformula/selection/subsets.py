"""Best subsets: picks the algorithm that suits the problem, and ranks what it finds."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.errors import ModelError
from regformula.kinds.mean.squares import SquaresScorer
from regformula.numerics.arrays import Numbers
from regformula.protocols.scorer import Scorer
from regformula.protocols.scores import Scores
from regformula.selection import space
from regformula.selection.criteria import Criterion, Penalised, ranked
from regformula.selection.deadline import Deadline, deadline
from regformula.selection.every_error import EveryError, is_quicker_to_list
from regformula.selection.incumbents import Incumbents
from regformula.selection.method import Method, Position, Shortfall, Trail
from regformula.selection.scope import Candidate, Scope
from regformula.selection.stepwise import Aim, Stepwise
from regformula.selection.tree import Left, RefittingTree, SquaresTree, least_ranks

# Where a likelihood can have several peaks, a model's fit may be worse than a smaller one's, and
# so is no sure bound. Searches of up to this many models then fit them all.
_REFITTED_FOR_SAFETY = 2**10
# A list of scored models is cut back to its winners when it has grown by this many.
_MOST_UNSORTED = 2**17
_CUT_SHORT = (
    "The search stopped at its `time_limit`, so this result depends on the machine's speed and "
    "may differ on another run."
)


class _Found(NamedTuple):
    """Some models that include the best of those tried."""

    models: list[Candidate]
    scores: list[Scores]  # in batches
    n_tried: int
    left: Left | None = None


@dataclass(frozen=True)
class Subsets(Method):
    """Keeps the `nbest` models, or all, of each size or overall. Its trail is in order of size."""

    _: KW_ONLY
    nbest: int | None
    per_size: bool
    time_limit: float | None = None

    @property
    def title(self) -> str:
        return "Best subsets"

    @property
    def first_model(self) -> Candidate:
        return tuple(sorted(self.scope.forced))

    @cached_property
    def attainable(self) -> Scope:
        """Give the scope without the sizes that no model has, whose cutoffs would prune nothing."""
        fixed, free = space.Node.root(self.scope)
        return self.scope.up_to(len(fixed) + self.scope.constraints.most_together(free))

    def search(self, scorer: Scorer, criterion: Criterion, *, quiet: bool = False) -> Trail:
        with deadline(self.time_limit, quiet=quiet) as timer:
            found = _Attempt(self, scorer, criterion, timer).run()
        if not found.models:
            if timer.is_interrupted:
                raise KeyboardInterrupt
            raise ModelError(
                f"No model has a finite {criterion.title}. Force fewer terms, or add rows."
            )
        shortfall = None
        if found.left is not None:
            shortfall = Shortfall(*found.left, timer.elapsed)
            if quiet:
                scorer.problems[_CUT_SHORT] = None
        models, scores = self.winners(found.models, found.scores, criterion)
        best = int(ranked(criterion.value(scores), criterion.tolerance)[0])
        return Trail(
            self.scope,
            models,
            scores,
            best,
            found.n_tried,
            shortfall=shortfall,
            is_interrupted=timer.is_interrupted,
        )

    def winners(
        self, models: Sequence[Candidate], parts: Iterable[Scores], criterion: Criterion
    ) -> tuple[list[Candidate], Scores]:
        """Pick the models to list. A tie goes to the one with the earlier terms."""
        order = np.array(sorted(range(len(models)), key=models.__getitem__))
        scores = Scores.joined(parts).take(order)
        kept = self._kept(scores, criterion)
        return [models[i] for i in order[kept].tolist()], scores.take(kept)

    def _kept(self, scores: Scores, criterion: Criterion) -> Numbers:
        """Give the positions of the models to list, by size and then by criterion."""
        sizes = scores.n_terms
        order = np.argsort(sizes, kind="stable")
        order = order[ranked(criterion.value(scores)[order], criterion.tolerance)]
        if self.nbest is None:
            return order[np.argsort(sizes[order], kind="stable")]
        order = order[~(criterion.too_large(scores.rank[order]) & (sizes[order] > sizes.min()))]
        order = order if self.per_size else order[: self.nbest]
        order = order[np.argsort(sizes[order], kind="stable")]
        place_in_size = np.arange(len(order)) - np.searchsorted(sizes[order], sizes[order])
        return order[place_in_size < self.nbest]

    def position_of(self, trail: Trail, i: int) -> Position:
        size = len(trail.models[i])
        return Position(size, i - bisect.bisect_left(trail.models, size, key=len))

    def model_at(
        self, position: Position | None, scorer: Scorer, criterion: Criterion
    ) -> Candidate:
        if position is None:
            # Seeking the winner alone is quicker, so in a limited time it would be another search.
            method = self if self.time_limit else self._for_winner
            trail = method.search(scorer, criterion, quiet=True)
            return trail.models[trail.best]
        scope = self.scope.up_to(max(position.level, len(self.scope.forced)))
        method = replace(self, scope=scope, nbest=position.rivals + 1, per_size=True)
        return method.search(scorer, criterion, quiet=True).models[-1]

    @cached_property
    def _for_winner(self) -> Subsets:
        return replace(self, nbest=1, per_size=False)

    def best_of_each_size(self, scorer: Scorer, criterion: Criterion) -> dict[int, Candidate]:
        trail = replace(self, nbest=1, per_size=True).search(scorer, criterion, quiet=True)
        return {len(model): model for model in trail.models}

    def obstacle_to_following(self, criterion: Criterion) -> str | None:
        if space.has_at_most(self.scope, limits.MODELS_SELECTIVE):
            return None
        return (
            f"it has more than {limits.MODELS_SELECTIVE:,} subsets. Use a stepwise method, or "
            f"max_terms={space.most_terms_within(self.scope, limits.MODELS_SELECTIVE)}."
        )


class _Attempt:
    """One search of subsets. With a time limit it needs no limit on their number."""

    def __init__(
        self, method: Subsets, scorer: Scorer, criterion: Criterion, timer: Deadline
    ) -> None:
        self._method, self._scorer, self._criterion, self._timer = method, scorer, criterion, timer
        self._scope, self._is_timed = method.attainable, method.time_limit is not None
        self._count = space.count_bound(self._scope)
        self._hints = self._stepwise_models() if self._is_timed else []

    def run(self) -> _Found:
        if isinstance(self._scorer, SquaresScorer):
            return self._by_squares(self._scorer)
        return self._by_refits()

    def _by_squares(self, scorer: SquaresScorer) -> _Found:
        scope, criterion, count = self._scope, self._criterion, self._count
        if reason := self._reason_to_list():
            return self._listed(limits.MODELS_LISTED, reason)
        incumbents = self._incumbents()
        limit = limits.MODELS_BY_SIZE if incumbents.per_size else limits.MODELS_OVERALL
        if count > limit and (self._is_too_wide or not self._is_timed):
            return self._past(limit)
        scorer.require(scope.full_blocks)
        if not isinstance(criterion, Penalised):
            return self._by_every_error(scorer, incumbents)
        rank = len(scorer.system.solve(scorer.columns(scope.full_blocks)).kept) + scorer.intercept
        if rank >= scorer.n:
            reason = "With as many columns as rows, no model can be ruled out, so the search"
            self._scope = scope.up_to(max(scorer.rows.n - 1, incumbents.sizes.start))
            return self._listed(limits.MODELS_LISTED, reason)
        if len(scope.terms) > 100 and count <= limits.MODELS_LISTED:
            # The tree reaches small models by dropping terms, which is a long way from so many.
            return self._listed(limits.MODELS_LISTED, "This search")
        tree = SquaresTree(scope, scorer, criterion, incumbents, self._timer)
        left = tree.walk(self._hints)
        return self._found(incumbents, tree.tried, left)

    def _by_every_error(self, scorer: SquaresScorer, incumbents: Incumbents) -> _Found:
        if is_quicker_to_list(self._scope):
            return self._listed(limits.MODELS_LISTED, "This search")
        errors = EveryError(self._scope, scorer)
        if not self._is_timed:
            errors.check_limit()
        left = errors.walk(incumbents, self._timer)
        return self._found(incumbents, errors.tried, left)

    def _by_refits(self) -> _Found:
        scope, scorer, criterion, count = self._scope, self._scorer, self._criterion, self._count
        if reason := self._reason_to_list():
            return self._listed(limits.MODELS_REFITTED, reason)
        if not isinstance(criterion, Penalised):
            return self._listed(limits.MODELS_REFITTED, "Validating every such model")
        if not scorer.kind.has_one_peak and count <= _REFITTED_FOR_SAFETY:
            return self._listed(limits.MODELS_REFITTED, "This search")
        if count > limits.MODELS_ITERATED and (self._is_too_wide or not self._is_timed):
            return self._past(limits.MODELS_ITERATED)
        scorer.require(scope.full_blocks)
        incumbents = self._incumbents()
        tree = RefittingTree(scope, scorer, criterion, incumbents, self._timer)
        left = tree.walk(self._hints)
        return self._found(incumbents, tree.tried, left)

    @property
    def _is_too_wide(self) -> bool:
        return self._scorer.width(self._scope.full_blocks) > limits.TREE_COLUMNS

    def _past(self, limit: int) -> _Found:
        """Deal with more models than a tree can take."""
        if not self._is_timed:
            space.check_count(self._scope, self._count, limit, "This search", self._advice)
        return self._listed(limits.MODELS_LISTED, "This search")

    @property
    def _advice(self) -> str:
        return "" if self._method.nbest is None else ", or set a `time_limit`"

    def _reason_to_list(self) -> str | None:
        if self._method.nbest is None:
            return "Keeping every model (nbest=None)"
        if not self._scope.stable:
            return "A formula that lacks margins or an intercept recodes its factors, so it"
        return None

    def _incumbents(self) -> Incumbents:
        method, scope = self._method, self._scope
        assert method.nbest is not None
        # Bounds know a model's rank, not its number of terms, so sizes that pay for that go apart.
        per_size = method.per_size or self._criterion.counts_terms
        sizes = space.Node.root(scope).sizes(scope)
        return Incumbents(method.nbest, len(scope.terms), sizes, per_size=per_size)

    def _stepwise_models(self) -> list[Candidate]:
        """Find good legal models quickly, and at least one, in case the time runs out."""
        scope, models = self._scope, set()
        start, stop = scope.formula_of(self._method.first_model), not self._method.per_size
        path = Stepwise(scope, start, direction="both", max_steps=None, scoring="refit", stop=stop)
        for round_ in path.rounds(self._scorer, self._criterion):
            if round_.aim is not Aim.MEND:
                models.add(tuple(sorted(round_.model)))
                if self._timer.has_passed(0.25 if round_.aim is Aim.GO_ON else 1):
                    break
        return sorted(models)

    def _scored(self, models: Sequence[Candidate]) -> Scores:
        return self._scorer.many(list(map(self._scope.blocks, models)))

    def _batches(self, models: Iterable[Candidate]) -> Iterator[Sequence[Candidate]]:
        size = 4096 if isinstance(self._scorer, SquaresScorer) else 8
        return itertools.batched(models, size, strict=False)

    def _found(self, incumbents: Incumbents, n_tried: int, left: Left | None) -> _Found:
        models = sorted({*incumbents.models(), *self._hints})
        scores = [self._scored(batch) for batch in self._batches(models)]
        return _Found(models, scores, max(n_tried, len(models)), left)

    def _listed(self, limit: int, subject: str) -> _Found:
        """Score the models one after another."""
        scope, method, timer = self._scope, self._method, self._timer
        queue: Iterable[Candidate]
        if self._is_timed and method.nbest is not None:
            queue, count = space.smallest_first(scope), space.count_bound(scope)
        else:
            listed = space.every_model(scope, limit)
            space.check_count(
                scope, limit + 1 if listed is None else 0, limit, subject, self._advice
            )
            queue, count = listed or [], len(listed or [])
        models, hints = list(self._hints), set(self._hints)
        scores, tried = [self._scored(models)] if models else [], len(models)
        held = 0
        for batch in self._batches(model for model in queue if model not in hints):
            if timer.has_passed():
                return _Found(models, scores, tried, Left(self._floors_of_all(), 1 - tried / count))
            models += batch
            scores.append(self._scored(batch))
            tried += len(batch)
            timer.show(lambda: 1 - tried / count)  # noqa: B023
            if method.nbest is not None and len(models) > held + _MOST_UNSORTED:
                models, kept = method.winners(models, scores, self._criterion)
                scores, held = [kept], len(models)
        return _Found(models, scores, tried)

    def _floors_of_all(self) -> Scores | None:
        """Bound every model by the fit of the one with every candidate, where that holds."""
        scope, scorer = self._scope, self._scorer
        is_bound = isinstance(self._criterion, Penalised) and scorer.kind.has_one_peak
        if not (is_bound and scope.stable and scorer.can_pool(scope.full_blocks)):
            return None
        full = scorer.many([scope.full_blocks])
        if scorer.problems or full.rank[0] >= scorer.n:
            return None
        widths = [scorer.width([block]) for block in scope.full_blocks]
        sizes = np.array(space.Node.root(scope).sizes(scope))
        ranks = least_ranks(full.rank[0], widths, scorer)[len(widths) - sizes]
        floors = full.take(np.zeros(len(sizes), dtype=int))
        sigma = floors.root_deviance / np.sqrt(scorer.n - ranks)
        return floors._replace(rank=ranks, n_terms=sizes, sigma=sigma)
