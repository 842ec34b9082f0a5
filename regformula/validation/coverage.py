"""Which held-out rows a training part can predict.

It cannot predict a row for which a term that it has learned, such as `cut(x, 3)`, is undefined.
Nor one whose prediction hangs on a coefficient that it cannot estimate: usually because it lacks
the row's factor level or cell, and that is looked for first, so that it can be named. Some kinds
of model cannot predict a class of the response that they have not seen, either.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.design.coding import Block, Codings, cell_name, cell_shape, factors_of
from regformula.design.relearning import Relearning, undefined_rows
from regformula.design.rows import Frame, Rows
from regformula.errors import counted
from regformula.language.terms import Term, term_label
from regformula.numerics.span import Span

# Validation is refused if it must leave out more than this share of its rows, and this many.
_MOST_LOST_SHARE, _MOST_LOST_ROWS = 0.1, 3


class Cause(NamedTuple):
    """A term, and its level or cell that no training row has, if that is the trouble."""

    term: str
    level: str | None = None
    is_response: bool = False

    def note(self, count: int) -> str:
        rows = counted(count, "row")
        if self.is_response:
            return f"{rows} left out: {self.term} is undefined there, given the training rows."
        if self.level is None:
            return (
                f"{rows} left out: the training rows cannot tell the effect of {self.term} there."
            )
        return f"{rows} with {self.term} = {self.level!r} left out: it is in one fold only."


def too_many_lost(count: float, n: float) -> bool:
    """Tell whether, with so many of n rows left out, the rest would not speak for a model."""
    return count > max(_MOST_LOST_SHARE * n, _MOST_LOST_ROWS)


def absent_classes(response: str, classes: Sequence[str], counts: np.ndarray) -> dict[int, Cause]:
    """Name, by their number, the classes that have a count of 0."""
    return {i: Cause(response, classes[i]) for i in np.flatnonzero(counts == 0).tolist()}


def crossings(terms: Iterable[Term], codings: Codings) -> list[Term]:
    """List the terms' factors, then those that each term crosses, if it is narrow enough to fit.

    Strata are left out, as a row can be scored without any other of its stratum in training.
    """
    factors = factors_of(codings)
    crossed = {
        tuple(sorted(factors.intersection(term)))
        for term in terms
        if not Block(term).is_strata(codings)
    }
    singles = {(label,) for labels in crossed for label in labels}
    crossed = {
        c for c in crossed if c and math.prod(cell_shape(c, codings)) <= limits.DESIGN_COLUMNS
    }
    return sorted(crossed | singles, key=lambda each: (len(each), each))


def cell_counts(wanted: Sequence[Term], frame: Frame) -> list[np.ndarray]:
    """Count the rows in each cell of each crossing."""
    sizes = (math.prod(cell_shape(labels, frame.codings)) for labels in wanted)
    return [np.bincount(frame.cells(labels), minlength=n) for labels, n in zip(wanted, sizes)]


def empty_cells(training: Rows, blocks: Sequence[Block]) -> dict[Term, np.ndarray]:
    wanted = crossings((block.term for block in blocks), training.codings)
    parts = training.map(partial(cell_counts, wanted)) if wanted else []
    empty = {labels: np.sum(counts, axis=0) == 0 for labels, counts in zip(wanted, zip(*parts))}
    return {labels: cells for labels, cells in empty.items() if cells.any()}


class Coverage(NamedTuple):
    """What one training part knows of a model."""

    blocks: Sequence[Block]
    relearning: Relearning | None
    # By crossing of factors, a mask of the cells that no training row is in.
    empty: dict[Term, np.ndarray]
    # The training part's columns, if some are aliased.
    aliased_span: Span | None = None
    # The classes of the response that no training row is in, by their number.
    absent_classes: Mapping[int, Cause] = {}

    @classmethod
    def of_fit(cls, training: Rows, blocks: Sequence[Block], span: Span) -> Coverage:
        relearning = training.relearning if isinstance(training.relearning, Relearning) else None
        if not span.null_space.size:
            return cls(blocks, relearning, {})
        return cls(blocks, relearning, empty_cells(training, blocks), span)

    @property
    def is_whole(self) -> bool:
        return not (self.relearning or self.empty or self.aliased_span or self.absent_classes)

    def gaps(self, frame: Frame) -> Iterator[tuple[Cause, np.ndarray]]:
        """Give the positions of the rows that cannot be predicted, each under its first cause."""
        left = np.arange(frame.n)
        if self.relearning is not None:
            frame = self.relearning(frame)
            needed = {label for block in self.blocks for label in block.term}
            for label, undefined in undefined_rows(frame, self.relearning).items():
                if undefined[left].any() and (
                    label in needed or label not in self.relearning.labels
                ):
                    is_response = label not in self.relearning.labels
                    yield Cause(label, is_response=is_response), left[undefined[left]]
                    left = left[~undefined[left]]
        for number, cause in self.absent_classes.items():
            if (lost := frame.y[left] == number).any():
                yield cause, left[lost]
                left = left[~lost]
        codings = frame.codings
        for labels, empty in self.empty.items():
            cells = frame.take(left).cells(labels)
            lost = empty[cells]
            rows, left = left[lost], left[~lost]
            for cell, some in grouped(cells[lost]):
                yield Cause(term_label(labels), cell_name(labels, codings, cell)), rows[some]
        if (span := self.aliased_span) is not None and len(left):
            parts = frame.take(left).over_chunks(self.blocks, lambda chunk: span.hangs_on(chunk.X))
            columns = np.concatenate(parts)
            owners = np.repeat(range(len(self.blocks)), [b.width(codings) for b in self.blocks])
            rows = left[columns >= 0]
            for owner, some in grouped(owners[columns[columns >= 0]]):
                yield Cause(term_label(self.blocks[owner].term)), rows[some]


def grouped(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each distinct key, of -1 or more, in order and with its positions."""
    if len(keys):
        # NumPy sorts short integers in linear time.
        order = np.argsort(keys.astype(np.int16) if keys.max() < 2**15 else keys, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            yield int(keys[positions[0]]), positions
