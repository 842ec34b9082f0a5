"""Which held-out rows a training part can predict.

It cannot predict a row whose factor level it lacks, or whose cell in an interaction of factors, or
for which a term that it has learned, such as `cut(x, 3)`, is undefined.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.errors import counted
from regformula.formulas.coding import Codings, cell_name, cell_shape, factors_of
from regformula.formulas.frame import Frame, Rows
from regformula.formulas.lessons import Lesson, undefined_rows
from regformula.formulas.terms import Term, term_label


class Cause(NamedTuple):
    """A term, and its level or cell that no training row has. With none, it is undefined."""

    term: str
    level: str | None = None

    def note(self, count: int) -> str:
        rows = counted(count, "row")
        if self.level is None:
            return f"{rows} left out: as learned from the others, {self.term} is undefined there."
        return f"{rows} with {self.term} = {self.level!r} left out: it is in one fold only."


def crossings(terms: Iterable[Term], codings: Codings) -> list[Term]:
    """List the terms' factors, then those that each term crosses, if it is narrow enough to fit."""
    factors = factors_of(codings)
    crossed = {tuple(sorted(factors.intersection(term))) for term in terms}
    singles = {(label,) for labels in crossed for label in labels}
    crossed = {
        c for c in crossed if c and math.prod(cell_shape(c, codings)) <= limits.DESIGN_COLUMNS
    }
    return sorted(crossed | singles, key=lambda each: (len(each), each))


def cell_counts(wanted: Sequence[Term], frame: Frame) -> list[np.ndarray]:
    """Count the rows in each cell of each crossing."""
    sizes = (math.prod(cell_shape(labels, frame.recipe.codings)) for labels in wanted)
    return [np.bincount(frame.cells(labels), minlength=n) for labels, n in zip(wanted, sizes)]


class Coverage(NamedTuple):
    lesson: Lesson | None
    # By crossing of factors, a mask of the cells that no training row is in.
    empty: dict[Term, np.ndarray]

    @classmethod
    def of(cls, training: Rows, wanted: Sequence[Term]) -> "Coverage":
        parts = training.map(partial(cell_counts, wanted)) if wanted else []
        empty = {labels: np.sum(counts, axis=0) == 0 for labels, counts in zip(wanted, zip(*parts))}
        lesson = training.lesson if isinstance(training.lesson, Lesson) else None
        return cls(lesson, {labels: cells for labels, cells in empty.items() if cells.any()})

    @property
    def is_whole(self) -> bool:
        return self.lesson is None and not self.empty

    def gaps(self, frame: Frame) -> Iterator[tuple[Cause, np.ndarray]]:
        """Give the positions of the rows that cannot be predicted, each under its first cause."""
        left = np.arange(frame.n)
        if self.lesson is not None:
            frame = self.lesson(frame)
            for label, undefined in undefined_rows(frame, self.lesson).items():
                if undefined[left].any():
                    yield Cause(label), left[undefined[left]]
                    left = left[~undefined[left]]
        for labels, empty in self.empty.items():
            cells = frame.take(left).cells(labels)
            lost = empty[cells]
            order = np.argsort(cells[lost], kind="stable")
            found, starts = np.unique(cells[lost][order], return_index=True)
            for cell, rows in zip(found.tolist(), np.split(left[lost][order], starts[1:])):
                yield Cause(term_label(labels), cell_name(labels, frame.recipe.codings, cell)), rows
            left = left[~lost]
