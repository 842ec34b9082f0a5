"""What each predictor adds to the linear predictor, about its mean, as R's `termplot` has it.

A predictor is a column of the data, so `x`, `I(x^2)` and `ns(x, 3)` all belong to `x`. Predictors
that interact are shown together: along one, with a curve for some values of the others. Every
value is taken from a row of the fit, so nothing is evaluated again.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regformula.design.coding import fill
from regformula.frames.evaluate import Evaluator, copy_states
from regformula.language.syntax import Name, walk
from regformula.language.times import Times
from regformula.language.values import Categories, Matrix, Value, array_of, as_column, take
from regformula.protocols.kind import Fit

MOST_CURVES = 8
_POINTS = 100
# A number with no more values than this gets a curve for each.
_FEW = 3


@dataclass(frozen=True, eq=False)
class Predictor:
    """One axis. It is known by the rows of the fit at which it takes its values."""

    name: str
    variables: Sequence[str]  # those of the formula that it decides
    value: Value  # in each row of the fit

    @property
    def is_factor(self) -> bool:
        return isinstance(self.value, Categories)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give its values in order, a row that has each, and their counts."""
        return np.unique(array_of(self.value), return_index=True, return_counts=True)

    @property
    def size(self) -> int:
        return len(self._distinct[0])

    def _at_shares(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        totals = np.cumsum(self._distinct[2])
        return np.unique(np.searchsorted(totals, np.multiply(shares, totals[-1])))

    def rows_along(self) -> np.ndarray:
        """Give rows enough to trace a curve, both where the data are dense and where sparse."""
        values, rows, _ = self._distinct
        if self.is_factor or self.size <= 2 * _POINTS:
            return rows
        evenly = np.searchsorted(values, np.linspace(values[0], values[-1], _POINTS))
        return rows[np.union1d(evenly, self._at_shares(np.linspace(0, 1, _POINTS)))]

    def rows_across(self) -> np.ndarray:
        """Give a row for each level, or for a low, a middle and a high value."""
        rows = self._distinct[1]
        if self.is_factor or self.size <= _FEW:
            return rows
        spread = self._at_shares([0.1, 0.5, 0.9])
        return rows[spread if len(spread) > 1 else [0, -1]]

    def typical_row(self) -> int:
        _, rows, counts = self._distinct
        return int(rows[counts.argmax() if self.is_factor else self._at_shares([0.5])[0]])

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Give its levels, dates or numbers in some rows."""
        value = take(self.value, rows)
        if isinstance(value, Categories):
            return np.take(value.levels, value.codes)
        return value.to_numpy() if isinstance(value, Times) else array_of(value)

    def text(self, row: int) -> str:
        (value,) = self.at(np.array([row]))
        if isinstance(value, np.datetime64):
            return str(np.datetime_as_string(value, unit="auto"))
        return str(value) if self.is_factor else f"{value:.4g}"


class Curve(NamedTuple):
    label: str
    heights: np.ndarray
    errors: np.ndarray


class Effect(NamedTuple):
    """One panel."""

    along: Predictor
    x: np.ndarray
    curves: list[Curve]
    # What the curves differ in, and what else the panel is conditional on.
    legend: str
    conditions: list[str]


class Effects:
    """The effects of one fit."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._frame = fit, fit.design.rows.in_memory("A plot of terms")
        by_variable = {label: each for each in self._predictors() for label in each.variables}
        # The predictors of each term that has columns.
        self._terms = {
            i: tuple(dict.fromkeys(by_variable[label] for label in term))
            for i, term in enumerate(fit.recipe.formula.terms)
            if fit.recipe.ranges[i]
        }

    def _predictors(self) -> Iterator[Predictor]:
        frame, used = self._frame, self._fit.recipe.formula.used
        evaluator = Evaluator(frame.source, copy_states(frame.encoding.states))
        variables, columns = defaultdict(list), {}
        for label, node in used.items():
            parts = (part for part in walk(node) if isinstance(part, Name))
            own = {part.name: part for part in parts if evaluator.has_rows(part)}
            # A variable of several columns, such as I(a / b), is a predictor by itself.
            name = next(iter(own)) if len(own) == 1 else label
            variables[name].append(label)
            columns[name] = own.get(name)
        for name, labels in variables.items():
            value, column = frame.values[labels[0]], columns[name]
            if column is not None and not (len(labels) == 1 and isinstance(value, Categories)):
                value = evaluator(column)
                value = value if isinstance(value, Times) else as_column(value)
            yield Predictor(name, labels, take(value, frame.positions))

    def groups(self) -> list[tuple[Predictor, ...]]:
        """List the predictors that stand alone, and the largest sets that interact."""
        distinct = {frozenset(each): each for each in self._terms.values()}
        joint = [members for members in distinct if len(members) > 1]
        return [each for own, each in distinct.items() if not any(own < other for other in joint)]

    def names(self, group: Sequence[Predictor]) -> set[str]:
        """Give the names that a group answers to: of its predictors, variables and terms."""
        terms = [self._fit.terms[i] for i, own in self._terms.items() if set(own) <= set(group)]
        return {*terms, *(name for each in group for name in (each.name, *each.variables))}

    def can_show(self, group: Sequence[Predictor]) -> bool:
        """Tell whether each predictor that bears on a group has one value in a row."""
        return not any(isinstance(each.value, Matrix) for each in self._related(group)[1])

    def _related(self, group: Sequence[Predictor]) -> tuple[list[int], list[Predictor]]:
        """Give the terms that interactions tie to a group, and all of their predictors.

        The sum of all these terms, unlike that of some, is the same however they are coded.
        """
        terms = [i for i, own in self._terms.items() if not set(own).isdisjoint(group)]
        reached = list(dict.fromkeys(each for i in terms for each in self._terms[i]))
        return (terms, reached) if len(reached) == len(group) else self._related(reached)

    def of(self, group: Sequence[Predictor]) -> list[Effect]:
        """Give a group's panel, or one for each class if it has curves enough without them."""
        along = max(group, key=lambda each: (not each.is_factor and each.size > _FEW, each.size))
        across = [each for each in group if each is not along]
        terms, related = self._related(group)
        held = {each: each.typical_row() for each in related if each not in group}
        conditions = [f"{each.name} = {each.text(row)}" for each, row in held.items()]
        choices = [each.rows_across() for each in across]
        rows = along.rows_along()
        by_class: dict[str | None, list[Curve]] = defaultdict(list)
        for chosen in itertools.islice(itertools.product(*choices), MOST_CURVES):
            fixed = held | dict(zip(across, chosen))
            settings = {along: rows} | {
                each: np.full(len(rows), row) for each, row in fixed.items()
            }
            label = ", ".join(each.text(row) for each, row in zip(across, chosen))
            for outcome, heights, errors in self._contributions(terms, settings):
                by_class[outcome].append(Curve(label, heights, errors))

        legend = ", ".join(each.name for each in across)
        if (count := math.prod(map(len, choices))) > MOST_CURVES:
            conditions.append(f"first {MOST_CURVES} of {count:,} curves")
        effect = Effect(along, along.at(rows), [], legend, conditions)
        if None in by_class:
            return [effect._replace(curves=by_class[None])]
        baseline = self._fit.recipe.encoding.classes[0]
        if across or len(by_class) > MOST_CURVES:
            return [
                effect._replace(curves=own, conditions=[f"{name} against {baseline}", *conditions])
                for name, own in by_class.items()
            ]
        curves = [curve._replace(label=str(name)) for name, (curve,) in by_class.items()]
        return [effect._replace(curves=curves, legend=f"against {baseline}")]

    @cached_property
    def _centre(self) -> np.ndarray:
        fit = self._fit
        if not fit.estimates.span.intercept:
            return np.zeros(len(fit.recipe.columns))
        sums = self._frame.over_chunks(fit.recipe.blocks, lambda chunk: chunk.X.sum(axis=1))
        return np.asarray(np.sum(sums, axis=0) / self._frame.n)

    def _contributions(
        self, terms: Sequence[int], settings: Mapping[Predictor, np.ndarray]
    ) -> Iterator[tuple[str | None, np.ndarray, np.ndarray]]:
        """Sum some terms, with each predictor as it is in some rows. Yields for each class."""
        fit, frame, estimates = self._fit, self._frame, self._fit.estimates
        values = {
            label: take(frame.values[label], frame.positions[rows])
            for predictor, rows in settings.items()
            for label in predictor.variables
        }
        columns = [column for i in terms for column in fit.recipe.ranges[i]]
        count = len(next(iter(settings.values())))
        own = np.empty((len(columns), count))
        fill(own, [fit.recipe.blocks[i] for i in terms], frame.codings, values, slice(None))
        X = np.repeat(self._centre[:, None], count, axis=1)
        X[columns] = own
        # An empty cell, say, has no estimate.
        gaps = np.zeros(count)
        if estimates.span.null_space.size:
            gaps[np.isin(estimates.span.hangs_on(X), columns)] = np.nan
        X -= self._centre[:, None]

        known = set(columns).difference(estimates.span.aliased)
        for outcome in dict.fromkeys(each.outcome for each in fit.parameters):
            used = {
                place: each.column
                for place, each in enumerate(fit.parameters)
                if each.outcome == outcome and each.column in known
            }
            places, weights = np.array(list(used), dtype=int), X[np.array([*used.values()], int)]
            errors = estimates.covariance.errors_of(places, weights)
            yield outcome, estimates.values[places] @ weights + gaps, errors + gaps
