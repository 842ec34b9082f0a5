"""The work that validation does on one partition of the rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from regformula.design.coding import Block
from regformula.design.relearning import Relearning
from regformula.design.rows import Frame, Reevaluation, Rows
from regformula.language.terms import Term
from regformula.numerics.triangle import Triangle
from regformula.protocols.loss import Baseline, HeldOut, Predictor
from regformula.protocols.scorer import Fold
from regformula.validation.coverage import Cause, Coverage, cell_counts
from regformula.validation.scheme import Cut, Scheme


class Gap(NamedTuple):
    """Some rows of a fold, numbered among all the rows in use, that cannot be predicted."""

    fold: Fold
    cause: Cause
    rows: np.ndarray


class Piece(NamedTuple):
    """Some rows of a fold, which all count in the measures or all do not."""

    fold: Fold
    rows: Frame
    places: np.ndarray  # among all the rows in use
    is_measured: bool


@dataclass(frozen=True)
class Tally:
    """What some rows add up to."""

    n: int
    weight: float
    weighted_response: float
    absolute_response: float
    # The rows in each cell of some crossings of factors, and in each class of the response.
    cells: list[np.ndarray]
    classes: np.ndarray

    @classmethod
    def of(cls, crossed: Sequence[Term], n_classes: int, frame: Frame) -> Tally:
        y, weights = frame.y, frame.prior_weights
        classes = np.bincount(y.astype(int), minlength=n_classes) if n_classes else np.empty(0)
        cells = cell_counts(crossed, frame)
        return cls(frame.n, weights.sum(), weights @ y, np.abs(y).sum(), cells, classes)

    def _combined(self, other: Tally, sign: int) -> Tally:
        return Tally(
            self.n + sign * other.n,
            self.weight + sign * other.weight,
            self.weighted_response + sign * other.weighted_response,
            self.absolute_response + sign * other.absolute_response,
            [own + sign * more for own, more in zip(self.cells, other.cells)],
            self.classes + sign * other.classes,
        )

    def __add__(self, other: Tally) -> Tally:
        return self._combined(other, 1)

    def __sub__(self, other: Tally) -> Tally:
        return self._combined(other, -1)


def _first_row(frame: Frame) -> int:
    return frame.place[0] if frame.place else 0


class Splitter(NamedTuple):
    """Cuts a partition into folds. It is all that a worker needs to know of the splits."""

    scheme: Scheme
    # By fold, the rows that do not count in the measures, numbered among all the rows in use.
    lost: Mapping[Fold, np.ndarray]
    # Rows in memory are cut only once.
    known: Cut | None = None

    def cut(self, frame: Frame) -> dict[Fold, np.ndarray]:
        """Give the positions of each fold's rows. A fold below 0 is never held out."""
        return (self.known or self.scheme.cut(frame)).held_out

    def tallies(self, tally: Callable[[Frame], Tally], frame: Frame) -> dict[Fold, Tally]:
        return {fold: tally(frame.take(rows)) for fold, rows in self.cut(frame).items()}

    def gaps(self, coverages: Mapping[Fold, Coverage], frame: Frame) -> list[Gap]:
        return [
            Gap(fold, cause, _first_row(frame) + rows[some])
            for fold, rows in self.cut(frame).items()
            if fold in coverages
            for cause, some in coverages[fold].gaps(frame.take(rows))
        ]

    def pieces(self, frame: Frame) -> Iterator[Piece]:
        """Yield each fold's rows that count in the measures, and those that do not."""
        for fold, rows in self.cut(frame).items():
            places = _first_row(frame) + rows
            if fold not in self.lost:
                yield Piece(fold, frame.take(rows), places, is_measured=fold.number >= 0)
                continue
            is_lost = np.isin(places, self.lost[fold])
            if not is_lost.all():
                yield Piece(fold, frame.take(rows[~is_lost]), places[~is_lost], is_measured=True)
            if is_lost.any():
                yield Piece(fold, frame.take(rows[is_lost]), places[is_lost], is_measured=False)

    def tested(
        self, relearnings: Mapping[Fold, Reevaluation | None], frame: Frame
    ) -> Iterator[tuple[Fold, Frame]]:
        """Yield each fold's rows that count, coded as its training part has learned."""
        for fold, piece, _, is_measured in self.pieces(frame):
            if is_measured:
                relearning = relearnings.get(fold)
                yield fold, piece if relearning is None else relearning(piece)

    def triangles(self, blocks: Sequence[Block], frame: Frame) -> list[tuple[Fold, bool, Triangle]]:
        return [(p.fold, p.is_measured, p.rows.triangle(blocks)) for p in self.pieces(frame)]

    def tested_triangles(
        self, relearnings: Mapping[Fold, Relearning], blocks: Sequence[Block], frame: Frame
    ) -> list[tuple[Fold, Triangle]]:
        return [(fold, piece.triangle(blocks)) for fold, piece in self.tested(relearnings, frame)]

    def map_held_out[T](
        self,
        function: Callable[[HeldOut], T],
        predictors: Mapping[Fold, Predictor],
        baselines: Mapping[Fold, Baseline],
        frame: Frame,
    ) -> list[T]:
        results = []
        for fold, rows, places, is_measured in self.pieces(frame):
            if is_measured:
                predictor = predictors[fold]
                coded = rows if predictor.relearning is None else predictor.relearning(rows)
                results.append(function(HeldOut(coded, predictor, baselines[fold], places, *fold)))
        return results


class Predicted(NamedTuple):
    """The rows of some splits that count in the measures, and what predicts each fold."""

    rows: Rows
    splitter: Splitter
    predictors: Mapping[Fold, Predictor]
    baselines: Mapping[Fold, Baseline]
    size: float
    repeats: int

    def map[T](self, function: Callable[[HeldOut], T]) -> list[T]:
        each = partial(self.splitter.map_held_out, function, self.predictors, self.baselines)
        return [result for results in self.rows.map(each) for result in results]
