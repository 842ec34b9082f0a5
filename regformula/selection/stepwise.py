"""The one stepwise loop. The trace of `step` and the report of `select` are views of its rounds."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

import numpy as np

from regformula.errors import ModelError
from regformula.language.terms import Formula, term_label
from regformula.numerics.arrays import Numbers
from regformula.protocols.nested_tests import Result
from regformula.protocols.scorer import Scorer
from regformula.protocols.scores import Scores
from regformula.selection.criteria import Criterion, Penalised, ranked
from regformula.selection.method import Method, Position, Trail
from regformula.selection.scope import Candidate, Scope

type Direction = Literal["both", "backward", "forward"]
# "refit" scores each candidate as a fresh fit. "columns" does as R's `step` does: it deletes or
# adds columns without recoding the other terms, and keeps a glm's dispersion as it is.
type Scoring = Literal["refit", "columns"]


class Aim(Enum):
    """What a round wants of its best move."""

    IMPROVE = auto()
    # The model breaks a constraint, so one of the moves that mend it is taken, however bad.
    MEND = auto()
    # The search is past the point where it would stop, so any finite criterion will do.
    GO_ON = auto()


class Moves(NamedTuple):
    drops: list[int]  # the places in a model of the terms that may leave
    adds: list[int]  # the terms that may join it
    aim: Aim = Aim.IMPROVE


class Round(NamedTuple):
    """A model and its legal moves, drops first."""

    model: Candidate
    current: Scores
    terms: Sequence[int]
    adding: np.ndarray
    # What each move is measured against: nearly always `current`.
    before: Scores
    after: Scores
    # Whether a move may code the other terms anew, and so give another fit of the same rank.
    recodes: bool
    aim: Aim = Aim.IMPROVE
    choice: int = -1
    # The move to this model turned out to make things worse.
    is_setback: bool = False
    # The moves' tests, if they do not follow from the scores.
    tests: Result | None = None

    @property
    def changes_fit(self) -> Numbers:
        """Tell which moves lead to another fit."""
        if not self.recodes:
            return self.after.rank != self.before.rank
        is_same = self.after.fits_like(self.before)
        return ~np.all(is_same, axis=tuple(range(1, is_same.ndim)), keepdims=True)

    @property
    def idle_drop(self) -> int:
        """Find the last term that adds nothing to the model, which leaves first, as in R."""
        idle = (~(self.changes_fit | self.adding)).nonzero()[0]
        return int(idle[-1]) if len(idle) else -1


# Is shown each round, with the formula of its model.
type Watcher = Callable[[Formula, Round], None]


def membership(model: Candidate) -> int:
    """Give a model's set of terms as the bits of a number."""
    return sum(1 << term for term in model)


@dataclass(frozen=True)
class Stepwise(Method):
    """Takes the best single move, until none improves the model.

    Unless it is to `stop` there, it then goes on: dropping if it is backward, and otherwise adding.
    """

    start: Formula
    _: KW_ONLY
    direction: Direction
    max_steps: int | None
    scoring: Scoring
    stop: bool = True

    @property
    def title(self) -> str:
        return f"{'Stepwise' if self.direction == 'both' else self.direction.title()} selection"

    @property
    def first_model(self) -> Candidate:
        return self.scope.find(self.start.terms)

    @property
    def stops_at_first_optimum(self) -> bool:
        return self.stop

    @property
    def recodes(self) -> bool:
        return self.scoring == "refit" and not self.scope.stable

    @property
    def entrants(self) -> Collection[int]:
        return () if self.direction == "backward" else self.scope.entrants

    def moves(self, model: Candidate) -> Moves:
        """List the moves that keep to the constraints, or that lead towards them."""
        constraints = self.scope.constraints
        drops = [] if self.direction == "forward" else self.scope.droppable(model)
        adds = [] if self.direction == "backward" else self.scope.addable(model)
        adds = constraints.compatible(adds, model)
        if not constraints.allows(model):
            return self._mending(model, drops, adds)
        return Moves(
            drops if len(model) > constraints.min_terms else [],
            adds if len(model) < constraints.max_terms else [],
        )

    def _mending(self, model: Candidate, drops: list[int], adds: list[int]) -> Moves:
        """Part rivals, then shed or add terms, by moves that leave a legal model within reach."""
        constraints, forced = self.scope.constraints, self.scope.forced
        if constraints.can_complete(model, self.entrants):
            adds = [t for t in adds if constraints.can_complete((*model, t), self.entrants)]
            return Moves([], adds, Aim.MEND)
        # Terms that no legal model has go first, so that nothing else leaves on their account.
        hopeless = set(model).difference(constraints.compatible(model, forced))
        at_fault = hopeless or set(constraints.clashing(model))
        if not at_fault:
            is_too_large = len(model) > constraints.max_terms
            at_fault = set(model if is_too_large else constraints.rivals)

        def can_leave(term: int) -> bool:
            others = (i for i in {*model, *self.entrants} if i != term)
            return not constraints.min_terms or constraints.can_complete(forced, others)

        drops = [place for place in drops if model[place] in at_fault and can_leave(model[place])]
        return Moves(drops, [], Aim.MEND)

    def _onward(self, model: Candidate) -> Moves:
        drops, adds, _ = self.moves(model)
        return Moves(drops if self.direction == "backward" else [], adds, Aim.GO_ON)

    def score(
        self, scorer: Scorer, model: Candidate, drops: Sequence[int], adds: Sequence[int]
    ) -> Round:
        """Score dropping the terms at some places of a model, and adding some others."""
        scope = self.scope
        terms = [*(model[place] for place in drops), *adds]
        before = None
        if scope.stable:
            scores = scorer.around(scope.blocks(model), drops, scope.blocks(tuple(adds)))
        elif self.recodes:
            models = [model, *(scope.toggled(model, term) for term in terms)]
            scores = scorer.many([scope.blocks(each) for each in models])
        else:
            widest = scope.in_order([*model, *adds])
            coded = dict(zip(widest, scope.blocks(widest)))
            smaller = scorer.around(scope.blocks(model), drops, [])
            larger = scorer.around([coded[i] for i in model], [], [coded[i] for i in adds])
            scores = Scores.joined([smaller, larger.take(slice(1, None))])
            before = Scores.joined([smaller.take([0] * len(drops)), larger.take([0] * len(adds))])
        current, after = scores.take(0), scores.take(slice(1, None))
        before = before or current
        if self.scoring == "columns":
            before, after = scorer.as_r_steps(current, before, after)
        adding = np.arange(len(terms)) >= len(drops)
        return Round(model, current, terms, adding, before, after, self.recodes)

    def _round(self, scorer: Scorer, criterion: Criterion, model: Candidate, moves: Moves) -> Round:
        round_ = self.score(scorer, model, moves.drops, moves.adds)
        return round_._replace(aim=moves.aim, tests=criterion.tests_of(model, round_.terms))

    def choose(self, criterion: Criterion, round_: Round, barred: Collection[int]) -> Numbers:
        """Give the position of the move to take, or -1. Scores may have a further axis.

        `barred` has the `membership` of the models that the search must not go to.
        """
        if not len(round_.terms):
            return -1
        if (idle := round_.idle_drop) >= 0:
            return idle
        allowed = round_.changes_fit
        if barred:
            here = membership(round_.model)
            is_open = [here ^ (1 << term) not in barred for term in round_.terms]
            allowed = allowed & np.reshape(is_open, round_.adding.shape)
        criterion = criterion.given_tests(round_.tests)
        keys = criterion.keys(round_.current, round_.after, round_.adding, allowed)
        if not (keys > -np.inf).all() or np.any(criterion.too_large(round_.current.rank)):
            keys = _keys_from_infinity(criterion, round_)
        best = keys.min(axis=0)
        first = (keys <= best + criterion.tolerance).argmax(axis=0)
        if round_.aim is Aim.MEND:
            return first
        return np.where(
            best < (np.inf if round_.aim is Aim.GO_ON else -criterion.tolerance), first, -1
        )

    def rounds(
        self, scorer: Scorer, criterion: Criterion, *, every_move: bool = False
    ) -> Iterator[Round]:
        """Yield each round. Unless `every_move` is wanted, some that cannot win go unscored."""
        for round_ in self._until_no_gain(scorer, criterion, every_move=every_move):
            if round_.choice >= 0 or self.stop:
                yield round_
        if not self.stop:
            yield from self._going_on(round_.model, scorer, criterion)

    def _going_on(self, model: Candidate, scorer: Scorer, criterion: Criterion) -> Iterator[Round]:
        while True:
            round_ = self._round(scorer, criterion, model, self._onward(model))
            choice = int(self.choose(criterion, round_, ()))
            yield round_._replace(choice=choice)
            if choice < 0:
                return
            model = self.scope.toggled(model, round_.terms[choice])

    def _until_no_gain(
        self, scorer: Scorer, criterion: Criterion, *, every_move: bool
    ) -> Iterator[Round]:
        model, history = self.first_model, _History(self, scorer, criterion)
        floors = None if every_move else _Floors.if_valid(self.scope, scorer, criterion)
        for taken in itertools.count():
            drops, adds, aim = self.moves(model)
            if taken == self.max_steps:
                drops, adds = [], []
            if aim is Aim.MEND and not (drops or adds):
                raise ModelError(
                    "The search ended before it met `min_terms`, `max_terms` and `exclusive`. "
                    "Allow it more `steps`, or start from a model that meets them."
                )
            if floors is not None and aim is Aim.IMPROVE:
                drops = [place for place in drops if model[place] not in floors.staying]
            round_ = self._round(scorer, criterion, model, Moves(drops, adds, aim))
            if history.is_setback(round_):
                yield round_._replace(is_setback=True)
                return
            choice = int(self.choose(criterion, round_, history.barred))
            if choice >= 0 and not history.is_return(model, round_.terms[choice]):
                round_ = round_._replace(choice=choice)
            yield round_
            if round_.choice < 0:
                return
            if floors is not None:
                floors.update(round_)
            model = self.scope.toggled(model, round_.terms[round_.choice])

    def search(
        self,
        scorer: Scorer,
        criterion: Criterion,
        *,
        quiet: bool = False,
        watcher: Watcher | None = None,
    ) -> Trail:
        path, formulas, moves = [], [self.start], []
        for round_ in self.rounds(scorer, criterion, every_move=watcher is not None):
            if watcher is not None:
                watcher(formulas[-1], round_)
            if not round_.is_setback:
                path.append(round_)
            if round_.choice >= 0:
                moves.append(self.move_label(formulas[-1], round_, round_.choice))
                formulas.append(self._edited(formulas[-1], round_))
        return Trail(
            self.scope,
            models=[round_.model for round_ in path],
            scores=Scores.stacked(round_.current for round_ in path),
            best=_best_on(path, criterion),
            n_evaluated=1 + sum(len(round_.terms) for round_ in path),
            formulas=formulas,
            moves=moves,
            tests=_tests_on(path),
        )

    def overlooked(self, trail: Trail, scorer: Scorer, criterion: Criterion) -> Candidate | None:
        """Look further back, if it ended where the charge for terms rises as they leave."""
        scope, model = self.scope, trail.models[trail.best]
        has_most_terms = 2 * len(model) > len(scope.terms) + len(scope.forced)
        could_drop = self.direction != "forward" and trail.best != self.max_steps
        if not (criterion.counts_terms and has_most_terms and could_drop):
            return None
        backward = replace(self, direction="backward")
        path = list(backward._going_on(model, scorer, criterion))
        best = _best_on(path, criterion)
        return path[best].model if best else None

    def position_of(self, trail: Trail, i: int) -> Position:
        return Position(i)

    def model_at(
        self, position: Position | None, scorer: Scorer, criterion: Criterion
    ) -> Candidate:
        rounds = self.rounds(scorer, criterion)
        if position is not None:
            return list(itertools.islice(rounds, position.level + 1))[-1].model
        path = list(rounds)
        return path[_best_on(path, criterion)].model

    def best_of_each_size(self, scorer: Scorer, criterion: Criterion) -> dict[int, Candidate]:
        trail = self.search(scorer, criterion, quiet=True)
        best_last = ranked(criterion.value(trail.scores), criterion.tolerance)[::-1]
        return {len(trail.models[i]): trail.models[i] for i in best_last}

    def obstacle_to_following(self, criterion: Criterion) -> str | None:
        if not (self.stop or criterion.tests_moves):
            return (
                "with stop=False its choice depends on the whole path. Use stop=True or "
                "best_subsets(), or else validate() or stability()."
            )
        if self.scoring == "columns" and not self.scope.stable:
            return (
                "step() recodes factors between rounds where a formula lacks margins or an "
                "intercept. Choose the model with select() instead."
            )
        return None

    def move_label(self, formula: Formula, round_: Round, move: int) -> str:
        term = round_.terms[move]
        if round_.adding[move]:
            return f"+ {term_label(self.scope.entrants[term])}"
        return f"- {term_label(formula.terms[round_.model.index(term)])}"

    def _edited(self, formula: Formula, round_: Round) -> Formula:
        """Apply a round's move to its formula, as R's `update` would."""
        term = round_.terms[round_.choice]
        if round_.adding[round_.choice]:
            formula = formula.widened([self.scope.terms[term]], self.scope.formula.variables)
            return formula.rewritten(formula.terms)
        place = round_.model.index(term)
        return formula.rewritten(formula.terms[:place] + formula.terms[place + 1 :])


def _tests_on(path: Sequence[Round]) -> Result | None:
    """Give the test of each move that was taken, if the rounds have their own."""
    if (first := path[0].tests) is None:
        return None
    taken = [np.array(r.tests[1:])[:, r.choice] for r in path[:-1] if r.tests is not None]
    return Result(first.test, *np.reshape(taken, (-1, 3)).T)


def _best_on(path: Sequence[Round], criterion: Criterion) -> int:
    """Find where a search would stop, or a better model after that. The p rule knows of none."""
    stop = next((i for i, round_ in enumerate(path) if round_.aim is Aim.GO_ON), len(path) - 1)
    if criterion.tests_moves or stop == len(path) - 1:
        return stop
    values = criterion.value(Scores.stacked(round_.current for round_ in path[stop:]))
    return stop + int(ranked(values, criterion.tolerance)[0])


class _History:
    """Keeps a search from going round in circles.

    The p rule can, so it passes over the models that it has visited. By any other criterion a
    return means that scores contradict each other, as those of a glm that does not converge may,
    and the search stops. Where R's scores are only forecasts of the refits, it takes any move that
    looks good, and stops at a model that turns out to be no better.
    """

    def __init__(self, method: Stepwise, scorer: Scorer, criterion: Criterion) -> None:
        is_exact = method.scope.stable and scorer.kind.has_sums_of_squares
        self._forecasts = method.scoring == "columns" and not is_exact
        self._can_return, self._criterion = method.direction == "both", criterion
        self._visited: set[int] = set()
        self._last_value = np.inf

    @property
    def barred(self) -> Collection[int]:
        return self._visited if self._criterion.tests_moves else ()

    def is_return(self, model: Candidate, term: int) -> bool:
        """Tell whether the search must stop before moving a term."""
        if self._forecasts or not self._visited:
            return False
        return membership(model) ^ (1 << term) in self._visited

    def is_setback(self, round_: Round) -> bool:
        """Take in the next model, and tell whether the search must stop there."""
        has_returned = False
        if self._can_return:
            here = membership(round_.model)
            has_returned = here in self._visited
            self._visited.add(here)
        if not self._forecasts:
            return False
        last, value = self._last_value, self._criterion.value(round_.current)
        # A move that mends a model need not improve it.
        self._last_value = np.inf if round_.aim is Aim.MEND else value
        return has_returned or bool(np.isfinite(last) and value >= last + 1e-7)


class _Floors:
    """Spares a search the drops that cannot win, which are also the slowest to fit.

    While terms only leave, -2 log L without a term can only rise, so its last value is a floor.
    """

    def __init__(self, scope: Scope, scorer: Scorer, criterion: Penalised) -> None:
        self._scope, self._scorer, self._criterion = scope, scorer, criterion
        self._floors: dict[int, float] = {}
        # By term, the parameters that leave with it.
        self._saved: dict[int, int] = {}
        self.staying: set[int] = set()

    @classmethod
    def if_valid(cls, scope: Scope, scorer: Scorer, criterion: Criterion) -> _Floors | None:
        kind = scorer.kind
        is_monotone = scope.stable and kind.has_one_peak and not kind.estimates_dispersion
        if is_monotone and criterion.needs_likelihood and isinstance(criterion, Penalised):
            return cls(scope, scorer, criterion)
        return None

    def update(self, round_: Round) -> None:
        """Take in a round whose move has been chosen."""
        scorer, n_drops = self._scorer, int(np.count_nonzero(~round_.adding))
        self._floors.update(zip(round_.terms[:n_drops], round_.after.neg2_log_lik))
        if round_.adding[round_.choice] or scorer.problems:
            self._floors.clear()
        for term in self._floors.keys() - self._saved.keys():
            width = scorer.width([self._scope.full_blocks[term]])
            self._saved[term] = width * scorer.parameters_per_column
        chosen = round_.after.take(round_.choice)
        ranks = chosen.rank - np.array([self._saved[term] for term in self._floors])
        least = np.array(list(self._floors.values())) + self._criterion.penalty(ranks)
        cannot_win = least > self._criterion.value(chosen) + 1e-3
        self.staying = set(itertools.compress(self._floors, cannot_win.tolist()))


def _keys_from_infinity(criterion: Criterion, round_: Round) -> Numbers:
    """Rank moves away from a model whose criterion is infinite."""
    values = criterion.value(round_.after)
    if not np.isfinite(values).any() and criterion.too_large(round_.current.rank):
        by_fit = 2 * criterion.n * np.log(round_.after.root_deviance)
        values = np.where(round_.adding, np.inf, by_fit)
    return values - values[np.isfinite(values)].max(initial=0) - 1
