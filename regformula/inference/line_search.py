"""Follows a search while the response moves along a line, y + t d.

Every model's residual sum of squares is a quadratic in t, so each round's choice changes only at
points that can be solved for. Splitting the line round by round gives all the t whose search ends
at a given model, by whatever path (as in Duy and Takeuchi's 2022 parametric programming).
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from regformula import limits
from regformula.design.coding import Block
from regformula.kinds.mean.squares import SquaresScorer
from regformula.numerics.arrays import Numbers
from regformula.protocols.scorer import Blocks
from regformula.selection.criteria import Penalised
from regformula.selection.method import Method
from regformula.selection.scope import Candidate, Scope
from regformula.selection.space import every_model
from regformula.selection.stepwise import Aim, Round, Stepwise, membership
from regformula.selection.subsets import Subsets

type Intervals = list[tuple[float, float]]
# A model, and those visited on the way to it.
type State = tuple[Candidate, frozenset[int]]
# Marks a stretch of the line that the search does not reach with the model at hand.
_UNREACHED = -2


class _Quadratics(NamedTuple):
    """Some models, each with its RSS as a function of t."""

    kept: np.ndarray  # the columns that are not aliased
    n_terms: np.ndarray
    rss: np.ndarray  # by model, power of t, and line


class _Options(NamedTuple):
    """A model's legal moves. Its quadratics are its own, and then those of the moves."""

    terms: list[int]
    adding: np.ndarray
    aim: Aim
    quadratics: _Quadratics


def _roots(quadratics: np.ndarray) -> np.ndarray:
    """Give the real roots of each row of coefficients, as two columns with NaN for none."""
    c, b, a = quadratics.T
    q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    return np.column_stack([q / a, c / q])


def _probes(edges: np.ndarray) -> Numbers:
    """Pick a point inside each cell between sorted edges, however far they reach."""
    return np.sinh(np.convolve(np.arcsinh(np.clip(edges, -1e9, 1e9)), [0.5, 0.5], "valid"))


def _narrowed(
    choose: Callable[[np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    at_low: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Close in, by finer and finer grids, on where each choice stops being what it is at `low`."""
    for _ in range(4):
        grid = np.linspace(low, high, 65)
        same = choose(grid.ravel()).reshape(grid.shape) == at_low
        first_other, each = np.maximum(same.argmin(axis=0), 1), np.arange(len(low))
        low, high = grid[first_other - 1, each], grid[first_other, each]
    return low, high


def _merged(intervals: Intervals) -> Intervals:
    merged: Intervals = []
    for low, high in sorted(intervals):
        if merged and low <= merged[-1][1]:
            low, high = merged[-1][0], max(high, merged.pop()[1])
        merged.append((low, high))
    return merged


class Lines:
    """Lines through the response, each with a direction in the scorer's reduced space."""

    def __init__(self, scorer: SquaresScorer, criterion: Penalised, directions: np.ndarray) -> None:
        self.scorer, self.criterion, system = scorer, criterion, scorer.system
        self._responses = np.asfortranarray(np.column_stack([system.A[:, -1], directions]))
        self._lengths = np.einsum("ij,ij->j", directions, directions)
        width = len(system.scale) - 1
        self._full_rank = len(system.solve(range(width)).kept) == width
        self._fitted: dict[frozenset[Block], tuple[int, np.ndarray]] = {}
        self._options: dict[Candidate, _Options] = {}
        self._rivals: _Quadratics | None = None

    def _quadratic(self, blocks: Blocks) -> tuple[int, np.ndarray]:
        key = frozenset(blocks)
        if key not in self._fitted:
            fit = self.scorer.system.solve(self.scorer.columns(blocks))
            residuals = fit.rotate(self._responses.copy(order="F"))[len(fit.kept) :]
            y, d = residuals[:, 0], residuals[:, 1:]
            squares = np.einsum("ij,ij->j", d, d)
            # A model that spans the direction does not change along it, even by rounding.
            changes = squares > 1e-20 * self._lengths
            linear, square = np.where(changes, [2 * y @ d, squares], 0)
            self._fitted[key] = (
                len(fit.kept),
                np.array([np.full(len(linear), y @ y), linear, square]),
            )
        return self._fitted[key]

    def _quadratics(self, scope: Scope, models: Sequence[Candidate]) -> _Quadratics:
        kept, rss = map(np.array, zip(*(self._quadratic(scope.blocks(each)) for each in models)))
        return _Quadratics(kept, np.array(list(map(len, models))), rss)

    def _options_from(self, method: Stepwise, model: Candidate) -> _Options:
        if model not in self._options:
            drops, adds, aim = method.moves(model)
            terms = [*(model[place] for place in drops), *adds]
            models = [model, *(method.scope.toggled(model, term) for term in terms)]
            adding = np.arange(len(terms)) >= len(drops)
            self._options[model] = _Options(
                terms, adding, aim, self._quadratics(method.scope, models)
            )
        return self._options[model]

    def ending_at(self, method: Method, final: Candidate, line: int) -> np.ndarray:
        """Give the intervals of t in which the search chooses the final model."""
        if not isinstance(method, Stepwise):
            return np.array(self._winning(cast(Subsets, method), final, line))
        # Paths that meet go on together. Where that makes the p rule cycle, its ban on revisits
        # has a say, and those stretches are followed again with each path's own memory.
        most_rounds = 3 * len(method.scope.terms) + 3
        found, cycling = self._follow(method, final, line, [(-np.inf, np.inf)], most_rounds)
        if cycling:
            found += self._follow(method, final, line, cycling, None)[0]
        return np.array(_merged(found))

    def _follow(
        self,
        method: Stepwise,
        final: Candidate,
        line: int,
        intervals: Intervals,
        most_rounds: int | None,
    ) -> tuple[Intervals, Intervals]:
        """Give where the search ends at the final model, and where it goes on past `most_rounds`.

        Without a limit to that, each path remembers the models that it has visited.
        """
        scope, goal = method.scope, set(final)
        found: Intervals = []
        states: dict[State, Intervals] = {(method.first_model, frozenset()): intervals}
        # Only aliasing or recoding lets the order of a model's terms sway a choice.
        any_order = scope.stable and self._full_rank
        if method.max_steps is not None and most_rounds and most_rounds >= method.max_steps:
            most_rounds = None
        for taken in itertools.islice(itertools.count(), method.max_steps):
            if not states or taken == most_rounds:
                return found, [interval for some in states.values() for interval in some]
            following: dict[State, Intervals] = {}
            for (model, visited), some in states.items():
                visited = visited if most_rounds else visited | {membership(model)}
                for term, interval in self._choices(method, model, visited, _merged(some), line):
                    if term is None:
                        found += [interval] if goal == set(model) else []
                    elif method.direction == "both" or (term in model) != (term in goal):
                        moved = scope.toggled(model, term)
                        state = tuple(sorted(moved)) if any_order else moved, visited
                        following.setdefault(state, []).append(interval)
            states = following
        ends = [some for (model, _), some in states.items() if goal == set(model)]
        return found + [interval for some in ends for interval in some], []

    def _objectives(self, quadratics: _Quadratics, line: int) -> Numbers:
        """Give quadratics that rank the models as the criterion does."""
        rank, unit = quadratics.kept + self.scorer.intercept, self.scorer.response_norm
        slope, shift = self.criterion.line(rank, quadratics.n_terms, unit)
        objectives = quadratics.rss[:, :, line] * slope[:, None]
        objectives[:, 0] += shift
        return objectives

    def _ties(self, options: _Options, line: int) -> np.ndarray:
        """Solve for the points where two options tie."""
        criterion, kept = self.criterion, options.quadratics.kept
        i, j = np.triu_indices(len(kept), 1)
        if (alpha := criterion.thresholds(options.adding)) is None:
            objectives = self._objectives(options.quadratics, line)
            return _roots(objectives[i] - objectives[j]).ravel()
        rss, adding = options.quadratics.rss[:, :, line], options.adding
        df = np.abs(kept[1:] - kept[0])
        residual_df = criterion.n - self.scorer.intercept - np.maximum(kept[1:], kept[0])
        # A test is at its threshold when the larger model's RSS is this share of the smaller's.
        share = special.betaincinv(residual_df / 2, df / 2, alpha)[:, None]
        thresholds = np.where(adding[:, None], rss[1:] - share * rss[0], rss[0] - share * rss[1:])
        alike = (kept[i] == kept[j]) & (i > 0)
        return _roots(np.concatenate([thresholds, (rss[i] - rss[j])[alike]])).ravel()

    def _choices(
        self,
        method: Stepwise,
        model: Candidate,
        visited: frozenset[int],
        intervals: Intervals,
        line: int,
    ) -> Iterator[tuple[int | None, tuple[float, float]]]:
        """Split intervals by the term that moves next, or None where the search stops."""
        options = self._options_from(method, model)
        kept, n_terms, rss = options.quadratics

        def choose(t: np.ndarray) -> np.ndarray:
            at_t = rss[:, :, line] @ t ** np.arange(3)[:, None]
            scores = self.scorer.scores(kept[:, None], at_t, n_terms[:, None])
            current, after = scores.take(0), scores.take(slice(1, None))
            adding = options.adding[:, None]
            round_ = Round(
                model, current, options.terms, adding, current, after, method.recodes, options.aim
            )
            return np.broadcast_to(method.choose(self.criterion, round_, visited), t.shape)

        ties = self._ties(options, line) if options.terms else np.empty(0)
        # Which of two p-values with different degrees of freedom is less is no quadratic matter.
        needs_grid = self.criterion.tests_moves and np.abs(kept - kept[0]).max() > 1
        if needs_grid:
            ties = np.append(ties, np.sinh(np.linspace(-6, 6, 161)))
        ends = np.array(intervals).ravel()
        edges = np.unique(np.concatenate([ends, ties[np.searchsorted(ends, ties) % 2 == 1]]))
        probes, reached = _probes(edges), np.searchsorted(ends, edges[:-1], "right") % 2 == 1
        choices = np.full(len(probes), _UNREACHED)
        choices[reached] = choose(probes[reached])
        changes = np.flatnonzero(np.diff(choices))
        if needs_grid and len(inner := changes[reached[changes] & reached[changes + 1]]):
            low, high = _narrowed(choose, probes[inner], probes[inner + 1], choices[inner])
            solved = edges[inner + 1]
            edges[inner + 1] = np.where((low <= solved) & (solved <= high), solved, high)
        starts = np.append(0, changes + 1)
        for start, stop in zip(starts, np.append(starts[1:], len(choices))):
            if choices[start] != _UNREACHED:
                term = options.terms[choices[start]] if choices[start] >= 0 else None
                yield term, (float(edges[start]), float(edges[stop]))

    def _winning(self, method: Subsets, final: Candidate, line: int) -> Intervals:
        """Find where the final model beats every other subset."""
        if self._rivals is None:
            models = every_model(method.scope, limits.MODELS_SELECTIVE)
            assert models is not None
            self._rivals = self._quadratics(method.scope, [final, *models])
        objectives = self._objectives(self._rivals, line)
        gaps = objectives[1:] - objectives[0]
        # The final model spans the direction, so each gap opens upwards and is negative between
        # its roots. Rivals that are the same fit as the final model never beat it.
        roots = np.sort(_roots(gaps[gaps[:, 2] > 0]), axis=1)
        beaten = _merged(
            [(low, high) for low, high in roots[~np.isnan(roots).any(axis=1)].tolist()]
        )
        edges = [-np.inf, *(edge for interval in beaten for edge in interval), np.inf]
        return list(zip(edges[::2], edges[1::2]))
