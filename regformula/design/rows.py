"""The model frame: every variable evaluated once, and the positions of the rows in use.

No design matrix is stored. Columns are coded a chunk of rows at a time, when they are needed, so a
model costs little memory beyond the user's own data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from regformula import limits
from regformula.design.coding import (
    Block,
    Codings,
    cell_shape,
    column_precisions,
    column_ranges,
    fill,
    strata_of,
    with_levels_of,
)
from regformula.design.response import ResponseReader
from regformula.errors import DataError, LimitError, ModelError
from regformula.frames.evaluate import Evaluator, States
from regformula.frames.source import Source
from regformula.language.contrasts import Contrast
from regformula.language.syntax import Expression, names_in
from regformula.language.terms import Formula
from regformula.language.values import Categories, Value
from regformula.numerics.triangle import Chunk, Triangle, merge, reduce_rows, row_slices

type NaAction = Literal["na.omit", "na.fail", "na.exclude"]
type Filter = Callable[[Frame], np.ndarray]
# Evaluates a frame's variables again, with what a training part has learned.
type Reevaluation = Callable[[Frame], Frame]
# What is held out of a table. In memory, a mask of its rows, or if rows stand for several
# observations, the share of each that is held out. In Dask, each filter that keeps the other rows,
# and the count of rows that it split.
type Holdouts = np.ndarray | tuple[tuple[Filter, int], ...] | None


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that a fit takes besides its formula. An array is a name that is bound to it."""

    source: Source
    reader: ResponseReader
    data_name: str
    weights: Expression | None = None
    subset: Expression | None = None
    offset: Expression | None = None
    contrasts: Mapping[str, Contrast] = field(default_factory=dict)
    na_action: NaAction = "na.omit"
    # A selected model keeps the rows of its search: those complete in these further variables.
    also_complete: tuple[Expression, ...] = ()
    # Likewise it keeps to its training part, and learns nothing from the rows held out.
    holdouts: Holdouts = None

    @property
    def expressions(self) -> list[Expression]:
        vectors = (self.weights, self.subset, self.offset)
        return [*self.also_complete, *(node for node in vectors if node is not None)]

    def names_with(self, formula: Formula) -> list[str]:
        """List every name that a fit reads."""
        own = (name for node in self.expressions for name in names_in(node))
        return list(dict.fromkeys([*formula.names, *own]))


@dataclass(frozen=True, eq=False)
class Encoding:
    """What other rows need in order to be coded as the rows of a fit were."""

    states: States
    variables: Mapping[str, Expression]
    codings: Codings
    # Of a response given as labels: its levels, and whether they have an order.
    classes: tuple[str, ...]
    ordered: bool


class Resample(NamedTuple):
    """A draw with replacement from a table's rows, in a form that any variables of it can take."""

    # By row of the table: how often it is repeated, and whether it took no part in the draw.
    times: np.ndarray
    is_unused: np.ndarray
    # By row of the table, if the draw changes each row's weight instead of repeating the row.
    weights: np.ndarray | None = None
    # As a `Frame` has them.
    originals: np.ndarray | None = None
    copies: np.ndarray | None = None


class Rows(ABC):
    """The rows of a model, in memory or in partitions."""

    encoding: Encoding
    n: int
    incomplete: int
    # What these rows have been through, if they are a training part.
    relearning: Reevaluation | None

    @property
    def codings(self) -> Codings:
        return self.encoding.codings

    @property
    @abstractmethod
    def holdouts(self) -> Holdouts:
        """Tell which rows are held out, in a form that other variables of the table can take."""

    @abstractmethod
    def map[T](self, function: Callable[[Frame], T]) -> list[T]:
        """Apply a function to each partition that has rows: one pass over the data."""

    @abstractmethod
    def where(self, keep: Filter) -> Self:
        """Keep the rows that a function marks, and hold out the others. No factor is recoded."""

    @abstractmethod
    def without(self, holdouts: Holdouts) -> Self:
        """Hold out the same rows as some other rows of the table do."""

    @abstractmethod
    def evaluator(self, names: Sequence[str], states: States) -> Evaluator:
        """Give an evaluator of some columns in every row of the table that is not held out."""

    @abstractmethod
    def reevaluated(self, relearning: Reevaluation, encoding: Encoding) -> Self:
        """Evaluate the variables again, which leads to this encoding."""

    @abstractmethod
    def recoded(self, codings: Codings) -> Self:
        """Code the factors with other levels."""

    def in_memory(self, purpose: str) -> Frame:
        if isinstance(self, Frame):
            return self
        raise ModelError(
            f"{purpose} needs the rows in memory, and these are in a Dask DataFrame. "
            "Fit on data.compute(), or on data.sample(frac=...).compute()."
        )

    def triangle(self, blocks: Sequence[Block]) -> Triangle:
        """Reduce the blocks' columns and the response, less its offset."""
        return merge(self.map(lambda part: part.own_triangle(blocks)))

    def over_chunks[T](self, blocks: Sequence[Block], function: Callable[[Chunk], T]) -> list[T]:
        """Apply a function to each chunk of rows."""
        parts = self.map(lambda part: [function(chunk) for chunk in part.chunks(blocks)])
        return [result for part in parts for result in part]

    def level_counts(self) -> dict[str, np.ndarray]:
        """Count the rows at each level of each factor."""
        parts = self.map(Frame.own_level_counts)
        return {label: np.sum([part[label] for part in parts], axis=0) for label in parts[0]}


@dataclass(frozen=True, eq=False)
class Frame(Rows):
    """Rows in memory. `values` have an entry per row of the table, and the rest per row in use."""

    encoding: Encoding
    values: Mapping[str, Value]
    source: Source
    used: np.ndarray | None  # None stands for all
    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None
    trials: np.ndarray | None
    times: np.ndarray | None
    incomplete: int = 0
    # For a partition: the count of rows in use before it, and in all partitions.
    place: tuple[int, int] | None = None
    # For a partition: whether its rows have come in another order than on the first pass.
    shuffled: bool = False
    held_out: np.ndarray | None = None  # by row of the table, as `Holdouts` has it
    relearning: Reevaluation | None = None
    # In a resample of counted observations: which original each one is, in the order of the rows.
    originals: np.ndarray | None = None
    # In a resample of whole strata: how often each row of the table was drawn.
    copies: np.ndarray | None = None
    # Under na.exclude: the rows that are incomplete or have no weight. Their values by row are NaN.
    excluded: np.ndarray | None = None
    # The bootstrap sample that these rows are, or are a training part of.
    resample: Resample | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", len(self.y))

    @property
    def index(self) -> pd.Index:
        return self.source.index

    @property
    def holdouts(self) -> Holdouts:
        return self.held_out

    @property
    def visible(self) -> np.ndarray | None:
        """Mark the rows of the table that are not wholly held out. None stands for all."""
        return None if self.held_out is None else self.held_out != 1

    @property
    def positions(self) -> np.ndarray:
        return np.arange(self.n) if self.used is None else self.used

    @property
    def shown(self) -> np.ndarray:
        """Give the positions of the rows that values by row are given for."""
        return (
            self.positions if self.excluded is None else np.union1d(self.positions, self.excluded)
        )

    @cached_property
    def row_labels(self) -> pd.Index:
        return self.index if self.used is None else self.index[self.used]

    @property
    def prior_weights(self) -> np.ndarray:
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def offsets(self) -> np.ndarray:
        return np.zeros(self.n) if self.offset is None else self.offset

    def map[T](self, function: Callable[[Frame], T]) -> list[T]:
        return [function(self)]

    def where(self, keep: Filter) -> Frame:
        mask = np.zeros(len(self.index), dtype=bool)
        mask[self.positions[~keep(self)]] = True
        return self.without(mask)

    def without(self, holdouts: Holdouts) -> Frame:
        if holdouts is None:
            return self
        assert isinstance(holdouts, np.ndarray)
        before = False if self.held_out is None else self.held_out
        held_out = np.maximum(holdouts, before)
        rows = self.take(np.flatnonzero(held_out[self.positions] != 1))
        if held_out.dtype == bool:
            return replace(rows, held_out=held_out)
        share_left = np.divide(1 - held_out, 1 - np.asarray(before, dtype=float))[rows.positions]
        return replace(
            rows, held_out=held_out, weights=np.round(rows.prior_weights * share_left, 6)
        )

    @property
    def shares_held_out(self) -> np.ndarray | None:
        """Give `held_out`, if some rows have lost only part of their observations."""
        return None if self.held_out is None or self.held_out.dtype == bool else self.held_out

    def with_counts(self, counts: np.ndarray) -> Frame:
        """Keep so many of the observations that each row stands for, and hold out the others."""
        held_out = (
            np.zeros(len(self.index)) if self.held_out is None else self.held_out.astype(float)
        )
        held_out[self.positions] = 1 - (1 - held_out[self.positions]) * counts / self.prior_weights
        return self.without(held_out)

    def resampled(self, resample: Resample) -> Frame:
        times = resample.times[self.positions]
        if resample.weights is None:
            return replace(self.take(np.repeat(np.arange(self.n), times)), resample=resample)
        rows = self.take(np.flatnonzero(times))
        return replace(
            rows,
            weights=resample.weights[rows.positions],
            originals=resample.originals,
            copies=resample.copies,
            resample=resample,
        )

    def evaluator(self, names: Sequence[str], states: States) -> Evaluator:
        rows = None if self.visible is None else np.flatnonzero(self.visible)
        if self.resample is not None:
            rows = np.arange(len(self.index)) if rows is None else rows
            # Rows outside a `subset` count towards knots and the like, as they do in any fit.
            rows = np.repeat(rows, (self.resample.times + self.resample.is_unused)[rows])
        return Evaluator(self.source, states, rows=rows)

    def reevaluated(self, relearning: Reevaluation, encoding: Encoding) -> Frame:
        return replace(relearning(self), relearning=relearning)

    def take(self, rows: np.ndarray) -> Frame:
        """Pick rows in use by position, perhaps more than once."""
        weights, offset, trials, times = (
            None if vector is None else vector[..., rows]
            for vector in (self.weights, self.offset, self.trials, self.times)
        )
        used = rows if self.used is None else self.used[rows]
        # `replace` would do, but this is on the path of every fold and resample.
        return Frame(
            self.encoding, self.values, self.source, used, self.y[rows], weights, offset, trials,
            times, self.incomplete, None, self.shuffled, self.held_out, self.relearning,
            copies=self.copies, resample=self.resample,
        )  # fmt: skip

    def recoded(self, codings: Codings) -> Frame:
        values = with_levels_of(codings, self.values)
        return replace(self, encoding=replace(self.encoding, codings=codings), values=values)

    def codes(self, label: str) -> np.ndarray:
        """Give a factor's level in each row in use."""
        value = self.values[label]
        assert isinstance(value, Categories)
        return value.codes if self.used is None else value.codes[self.used]

    def cells(self, labels: Sequence[str]) -> np.ndarray:
        """Number each row's combination of some factors' levels. The last varies fastest."""
        if not labels:
            return np.zeros(self.n, dtype=np.intp)
        shape = cell_shape(labels, self.codings)
        return np.ravel_multi_index([self.codes(label) for label in labels], shape)

    def own_level_counts(self) -> dict[str, np.ndarray]:
        return {
            label: value.counts(self.used)
            for label, value in self.values.items()
            if isinstance(value, Categories)
        }

    def _width(self, blocks: Sequence[Block]) -> int:
        return column_ranges(blocks, self.codings)[-1].stop if blocks else 0

    def _fill(self, out: np.ndarray, blocks: Sequence[Block], rows: slice) -> None:
        where = rows if self.used is None else self.used[rows]
        fill(out, blocks, self.codings, self.values, where)

    def _chunks(self, blocks: Sequence[Block], width: int) -> Iterator[Chunk]:
        self.source.check_unchanged()
        for rows in row_slices(self.n, width):
            Z = np.empty((width, rows.stop - rows.start))
            self._fill(Z[1:-1], blocks, rows)
            Z[0] = 1
            Z[-1] = self.y[rows] if self.offset is None else self.y[rows] - self.offset[rows]
            yield Chunk(Z, None if self.weights is None else self.weights[rows])

    def chunks(self, blocks: Sequence[Block]) -> Iterator[Chunk]:
        """Code the rows a chunk at a time: the constant, the columns, the response less offset."""
        return self._chunks(blocks, self._width(blocks) + 2)

    def strata(self, blocks: Sequence[Block]) -> tuple[str, ...]:
        """List the variables by which some blocks stratify these rows."""
        return strata_of((block.term for block in blocks), self.codings)

    def coded_parts(self, blocks: Sequence[Block]) -> Iterator[tuple[Frame, np.ndarray]]:
        """Yield each chunk's rows, and their columns."""
        done = 0
        for chunk in self.chunks(blocks):
            count = chunk.X.shape[1]
            yield self if count == self.n else self.take(np.arange(done, done + count)), chunk.X
            done += count

    def own_triangle(self, blocks: Sequence[Block]) -> Triangle:
        width = self._width(blocks) + 2
        precision = column_precisions(blocks, self.codings)
        triangle = reduce_rows(lambda: self._chunks(blocks, width), self.n, width, precision)
        if self.weights is None:
            return triangle
        return replace(triangle, log_weights=float(np.log(self.weights).sum()))

    def matrix(self, blocks: Sequence[Block]) -> np.ndarray:
        """Code all rows at once, with one array row per column and no intercept."""
        width = self._width(blocks)
        if width * self.n > limits.DESIGN_CELLS:
            raise LimitError(
                f"The design has {self.n:,} rows and {width:,} columns, past the limit of "
                f"{limits.DESIGN_CELLS:,} numbers in memory. Use fewer rows, terms or levels."
            )
        self.source.check_unchanged()
        X = np.empty((width, self.n))
        for rows in row_slices(self.n, width + 2):
            self._fill(X[:, rows], blocks, rows)
        return X


def require_fixed_order(shuffled: bool) -> None:
    """Refuse to pair rows by their place, if that changes from one pass to the next."""
    if shuffled:
        raise DataError(
            "The rows of this Dask DataFrame come in another order on each pass, as they do after "
            "a merge or a shuffle, so folds and values by row would be mixed up. "
            "Fit on data.persist(), or write it to Parquet and read that."
        )
