"""The rows of a Dask DataFrame. Each pass turns every partition into a `Frame` on its worker.

Levels and bases must be the same everywhere, so they are learned first: from the distinct values
of text and factors, and from whole columns for calls such as `poly` and `scale`.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, DataError
from regformula.formulas.coding import Codings
from regformula.formulas.evaluate import Evaluator, States, find_function, learns
from regformula.formulas.frame import Filter, Frame, Inputs, Recipe, Rows
from regformula.formulas.functions import LEARN_LEVELS
from regformula.formulas.scan import Census, Scan
from regformula.formulas.source import Source
from regformula.formulas.syntax import Call, Expression, Name, names_in, walk
from regformula.formulas.terms import Formula

T = TypeVar("T")


def _expressions(formula: Formula, inputs: Inputs) -> list[Expression]:
    vectors = [node for node in (inputs.weights, inputs.subset, inputs.offset) if node is not None]
    variables = [*formula.variables.values(), *inputs.also_complete]
    return [formula.response, *variables, *formula.offsets, *vectors]


def _select(source: Source, expressions: Sequence[Expression]) -> Any:
    names = dict.fromkeys(name for node in expressions for name in names_in(node))
    return source.table[[source.key(name) for name in names if name in source]]


def _run(table: Any, tasks: Sequence[Callable[[pd.DataFrame], T]]) -> list[T]:
    """Run one task on each partition."""
    import dask

    parts = table.to_delayed()
    return list(dask.compute(*(dask.delayed(task)(part) for task, part in zip(tasks, parts))))


def _lessons(
    expressions: Sequence[Expression], source: Source
) -> Iterator[tuple[Expression, bool]]:
    """List what has a state to learn, and whether its distinct rows are enough."""
    dtypes = source.table.dtypes
    for node in dict.fromkeys(part for expression in expressions for part in walk(expression)):
        if isinstance(node, Name) and node.name in source:
            if dtypes[source.key(node.name)].kind not in "iufbm":
                yield node, True
        elif isinstance(node, Call) and any(name in source for name in names_in(node)):
            function = find_function(node.function)
            if function is not None and learns(function):
                yield node, node.function in LEARN_LEVELS


def _gather(wanted: list[tuple[list[Any], bool]], part: pd.DataFrame) -> list[pd.DataFrame]:
    return [part[keys].drop_duplicates() if distinct else part[keys] for keys, distinct in wanted]


def _learn(expressions: Sequence[Expression], inputs: Inputs) -> States:
    source = inputs.source
    lessons = list(_lessons(expressions, source))
    states: States = {}
    if lessons:
        wanted = [(list(_select(source, [node]).columns), distinct) for node, distinct in lessons]
        table = _select(source, [node for node, _ in lessons])
        parts = _run(table, [partial(_gather, wanted)] * table.npartitions)
        for (node, _), pieces in zip(lessons, zip(*parts)):
            Evaluator(Source(pd.concat(pieces, ignore_index=True)), inputs.captured, states)(node)
    return states


def _scan(formula: Formula, inputs: Inputs, states: States, part: pd.DataFrame) -> Scan:
    return Scan(formula, replace(inputs, source=Source(part)), states)


@public
def _census(formula: Formula, inputs: Inputs, states: States, part: pd.DataFrame) -> Census:
    return _scan(formula, inputs, states, part).census()


def _detached(inputs: Inputs) -> Inputs:
    """Leave the whole table's graph out of what is sent with each task."""
    return replace(inputs, source=Source(pd.DataFrame()))


def survey(formula: Formula, inputs: Inputs) -> tuple[States, list[Census]]:
    """Learn the states, then count each partition's rows and levels."""
    if inputs.family is not None:
        raise ArgumentError(
            "glm() passes over the rows at every iteration, and does not take a Dask DataFrame. "
            "Fit on data.compute(), or on data.sample(frac=...).compute()."
        )
    expressions = _expressions(formula, inputs)
    for name in (name for node in expressions for name in names_in(node)):
        if name not in inputs.source:
            Evaluator(inputs.source, inputs.captured, {})(Name(name))
    states = _learn(expressions, inputs)
    table = _select(inputs.source, expressions)
    task = partial(_census, formula, _detached(inputs), states)
    return states, _run(table, [task] * table.npartitions)


@dataclass(frozen=True, eq=False)
class _Reader:
    """Makes one partition's frame."""

    formula: Formula
    inputs: Inputs
    recipe: Recipe
    # Each filter sees the partition's place among the rows that the filters before it left.
    filters: tuple[tuple[Filter, tuple[int, int]], ...]
    place: tuple[int, int]

    @public
    def apply(self, function: Callable[[Frame], T], part: pd.DataFrame) -> list[T]:
        frame = _scan(self.formula, self.inputs, self.recipe.states, part).frame(self.recipe)
        for keep, place in self.filters:
            frame = replace(frame, place=place).where(keep) if frame.n else frame
        return [function(replace(frame, place=self.place))] if frame.n else []


@dataclass(frozen=True, eq=False)
class Partitions(Rows):
    """Rows that are read again on every pass."""

    formula: Formula
    inputs: Inputs
    recipe: Recipe
    sizes: tuple[int, ...]
    incomplete: int
    filters: tuple[tuple[Filter, tuple[int, ...]], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", sum(self.sizes))

    @classmethod
    def of(
        cls, formula: Formula, inputs: Inputs, recipe: Recipe, censuses: Sequence[Census]
    ) -> "Partitions":
        sizes = tuple(census.n for census in censuses)
        rows = cls(formula, inputs, recipe, sizes, sum(census.incomplete for census in censuses))
        for keep, n in inputs.holdouts:
            if rows.n != n:
                raise DataError(
                    f"The model was fitted to the training part of {n:,} rows of a Dask DataFrame, "
                    f"and this change leaves {rows.n:,}, so the holdout cannot be repeated. "
                    "Drop the incomplete rows before the search."
                )
            rows = rows.where(keep)
        return rows

    @property
    def holdouts(self) -> tuple[tuple[Filter, int], ...]:
        return tuple((keep, sum(sizes)) for keep, sizes in self.filters)

    def _each(self, function: Callable[[Frame], T]) -> list[list[T]]:
        def places(sizes: Sequence[int]) -> list[tuple[int, int]]:
            total = sum(sizes)
            return [(start, total) for start in itertools.accumulate(sizes[:-1], initial=0)]

        inputs = _detached(self.inputs)
        stages = [[(keep, place) for place in places(sizes)] for keep, sizes in self.filters]
        readers = (
            _Reader(self.formula, inputs, self.recipe, tuple(stage[i] for stage in stages), place)
            for i, place in enumerate(places(self.sizes))
        )
        table = _select(self.inputs.source, _expressions(self.formula, self.inputs))
        return _run(table, [partial(reader.apply, function) for reader in readers])

    def map(self, function: Callable[[Frame], T]) -> list[T]:
        return [result for part in self._each(function) for result in part]

    def where(self, keep: Filter) -> "Partitions":
        sizes = tuple(map(sum, self._each(lambda frame: int(keep(frame).sum()))))
        return replace(self, sizes=sizes, filters=(*self.filters, (keep, self.sizes)))

    def recoded(self, codings: Codings) -> "Partitions":
        return replace(self, recipe=replace(self.recipe, codings=codings))
