"""The rows of a Dask DataFrame. Each pass turns every partition into a `Frame` on its worker.

Levels and bases must be the same everywhere, so they are learned first: from the distinct values
of text and factors, and from whole columns for calls such as `poly` and `scale`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
lazy import dask
lazy from dask.dataframe.dispatch import concat

from regformula.boundary import public
from regformula.design.census import Census
from regformula.design.coding import Codings
from regformula.design.rows import Encoding, Filter, Frame, Holdouts, Inputs, Reevaluation, Rows
from regformula.design.scan import Scan
from regformula.design.signature import Signature
from regformula.errors import DataError, RegformulaError, silenced
from regformula.frames.evaluate import Evaluator, States, copy_states, find_function, learns
from regformula.frames.python_calls import is_stateful
from regformula.frames.source import Source
from regformula.language.functions import LEARN_LEVELS
from regformula.language.syntax import Call, Expression, Name, names_in, walk
from regformula.language.terms import Formula


def _keys(source: Source, names: Sequence[str]) -> list[Any]:
    return [source.key(name) for name in dict.fromkeys(names) if name in source]


@contextlib.contextmanager
def _failures_of_dask() -> Iterator[None]:
    try:
        yield
    except RegformulaError:
        raise
    except (AssertionError, KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise DataError(
            f"The Dask DataFrame could not be computed ({type(error).__name__}: {error!s:.300}). "
            "Its partitions must all have the columns and types that its `meta` says. "
            "Correct `meta`, or give read_parquet one schema for all its files. If they do, and "
            "only selecting some columns fails, fit on data.persist()."
        ) from error


def _run[T](table: Any, tasks: Sequence[Callable[[pd.DataFrame], T]]) -> list[T]:
    """Run one task on each partition."""
    with _failures_of_dask():
        parts = table.to_delayed()
        return list(dask.compute(*(dask.delayed(task)(part) for task, part in zip(tasks, parts))))


def _joined(pieces: Sequence[pd.DataFrame]) -> Source:
    """Join partitions' rows as `compute` would, which unites the levels of categoricals."""

    def has_values(piece: pd.DataFrame) -> bool:
        return len(piece) > 0 or any(len(getattr(t, "categories", ())) for t in piece.dtypes)

    with _failures_of_dask():
        table = concat(list(filter(has_values, pieces)) or pieces[:1], ignore_index=True)
    return Source(table, kept=False)


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    # `drop_duplicates` would compare Arrow's integers as doubles if they have gaps.
    codes = pd.DataFrame({i: pd.factorize(table[key])[0] for i, key in enumerate(table)})
    return table[~codes.duplicated().to_numpy()]


def _gather(wanted: list[tuple[list[Any], bool]], part: pd.DataFrame) -> list[pd.DataFrame]:
    return [_distinct(part[keys]) if distinct else part[keys] for keys, distinct in wanted]


class _Learner(NamedTuple):
    """What has a state to learn from the rows, and whether its distinct rows are enough."""

    node: Expression
    by_distinct_rows: bool


def _has_state(node: Call) -> bool:
    function = find_function(node.function)
    return is_stateful(node) if function is None else learns(function)


def _learn(expressions: Sequence[Expression], source: Source) -> States:
    states: States = {}
    learners: list[_Learner] = []
    dtypes = source.table.dtypes
    for node in dict.fromkeys(part for expression in expressions for part in walk(expression)):
        if isinstance(node, Name) and node.name in source and node.bound is None:
            if (dtype := dtypes[source.key(node.name)]).kind in "iufbm":
                Evaluator(Source({node.name: pd.Series(dtype=dtype)}), states)(node)
            else:
                learners.append(_Learner(node, by_distinct_rows=True))
        elif isinstance(node, Call) and _has_state(node):
            if any(name in source for name in names_in(node)):
                learners.append(_Learner(node, by_distinct_rows=node.function in LEARN_LEVELS))
            else:
                Evaluator(source, states)(node)
    if learners:
        wanted = [(_keys(source, names_in(node)), distinct) for node, distinct in learners]
        table = source.table[list(dict.fromkeys(key for keys, _ in wanted for key in keys))]
        parts = _run(table, [partial(_gather, wanted)] * table.npartitions)
        for (node, _), pieces in zip(learners, zip(*parts)):
            Evaluator(_joined(pieces), states)(node)
    return states


def _scan(formula: Formula, inputs: Inputs, states: States, part: pd.DataFrame) -> Scan:
    with silenced():
        return Scan(formula, replace(inputs, source=Source.of_partition(part)), copy_states(states))


@public
def _first_look(
    formula: Formula, inputs: Inputs, states: States, part: pd.DataFrame
) -> tuple[Census, Signature]:
    scan = _scan(formula, inputs, states, part)
    return scan.census(), Signature.of(scan)


def _detached(inputs: Inputs) -> Inputs:
    """Leave the whole table's graph out of what is sent with each task."""
    return replace(inputs, source=Source(pd.DataFrame()))


def _table(formula: Formula, inputs: Inputs) -> Any:
    return inputs.source.table[_keys(inputs.source, inputs.names_with(formula))]


def survey(formula: Formula, inputs: Inputs) -> tuple[States, Census, tuple[Signature, ...]]:
    """Learn the states, then count each partition's rows and levels."""
    expressions = [*formula.expressions, *inputs.expressions]
    for node in expressions:
        if isinstance(node, Name):
            Evaluator(inputs.source, {}).check_names(node)
    states = _learn(expressions, inputs.source)
    table = _table(formula, inputs)
    task = partial(_first_look, formula, _detached(inputs), states)
    censuses, signatures = zip(*_run(table, [task] * table.npartitions))
    return states, sum(censuses[1:], censuses[0]), signatures


@dataclass(frozen=True, eq=False)
class _Reader:
    """Makes one partition's frame."""

    formula: Formula
    inputs: Inputs
    first_encoding: Encoding
    signature: Signature
    # Each filter sees the partition's place among the rows that the filters before it left.
    filters: tuple[tuple[Filter, tuple[int, int]], ...]
    place: tuple[int, int]
    relearning: Reevaluation | None
    codings: Codings

    @public
    def apply[T](self, function: Callable[[Frame], T], part: pd.DataFrame) -> T:
        scan = _scan(self.formula, self.inputs, self.first_encoding.states, part)
        frame = replace(scan.frame(self.first_encoding), shuffled=self.signature.is_shuffled(scan))
        for keep, place in self.filters:
            frame = replace(frame, place=place).where(keep) if frame.n else frame
        if self.relearning is not None:
            frame = self.relearning(frame)
        return function(replace(frame.recoded(self.codings), place=self.place))


def _unless_empty[T](function: Callable[[Frame], T], frame: Frame) -> list[T]:
    return [function(frame)] if frame.n else []


def _visible(names: Sequence[str], frame: Frame) -> pd.DataFrame:
    table = frame.source.frame(name for name in names if name in frame.source)
    return table if frame.visible is None else table[frame.visible]


@dataclass(frozen=True, eq=False)
class Partitions(Rows):
    """Rows that are read again on every pass."""

    formula: Formula
    inputs: Inputs
    encoding: Encoding
    # That of all the rows, which decides what rows are complete.
    first_encoding: Encoding
    signatures: tuple[Signature, ...]
    sizes: tuple[int, ...]
    incomplete: int
    filters: tuple[tuple[Filter, tuple[int, ...]], ...] = ()
    relearning: Reevaluation | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", sum(self.sizes))

    @property
    def holdouts(self) -> Holdouts:
        return tuple((keep, sum(sizes)) for keep, sizes in self.filters) or None

    def _each[T](self, function: Callable[[Frame], T]) -> list[T]:
        def places(sizes: Sequence[int]) -> list[tuple[int, int]]:
            total = sum(sizes)
            return [(start, total) for start in itertools.accumulate(sizes[:-1], initial=0)]

        inputs = _detached(self.inputs)
        stages = [[(keep, place) for place in places(sizes)] for keep, sizes in self.filters]
        readers = (
            _Reader(
                self.formula, inputs, self.first_encoding, self.signatures[i],
                tuple(stage[i] for stage in stages), place, self.relearning, self.codings,
            )
            for i, place in enumerate(places(self.sizes))
        )  # fmt: skip
        tasks = [partial(reader.apply, function) for reader in readers]
        return _run(_table(self.formula, self.inputs), tasks)

    def map[T](self, function: Callable[[Frame], T]) -> list[T]:
        return [result for part in self._each(partial(_unless_empty, function)) for result in part]

    def where(self, keep: Filter) -> Partitions:
        sizes = self._each(lambda frame: int(keep(frame).sum()) if frame.n else 0)
        return replace(self, sizes=tuple(sizes), filters=(*self.filters, (keep, self.sizes)))

    def without(self, holdouts: Holdouts) -> Partitions:
        rows = self
        for keep, n in () if holdouts is None else holdouts[len(self.filters) :]:
            if rows.n != n:
                raise DataError(
                    f"Rows were held out of the {n:,} in a Dask DataFrame that some terms are "
                    f"complete in. Others are complete in {rows.n:,}, so the split cannot be "
                    "repeated. Drop the incomplete rows before the search, with data.dropna()."
                )
            rows = rows.where(keep)
        return rows

    def evaluator(self, names: Sequence[str], states: States) -> Evaluator:
        return Evaluator(_joined(self._each(partial(_visible, names))), states)

    def reevaluated(self, relearning: Reevaluation, encoding: Encoding) -> Partitions:
        return replace(self, relearning=relearning, encoding=encoding)

    def recoded(self, codings: Codings) -> Partitions:
        return replace(self, encoding=replace(self.encoding, codings=codings))
