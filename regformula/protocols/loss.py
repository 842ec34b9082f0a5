"""How far predictions miss rows that their models have not seen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from regformula.design.coding import Block
from regformula.design.rows import Frame, Reevaluation, Rows
from regformula.numerics.arrays import Numbers

# By name, one value for each model.
type Measures = dict[str, np.ndarray]
# Fits the model's own kind to some parts' rows together, with one column, and gives its slope.
type Refit = Callable[[Sequence[tuple[Frame, np.ndarray]]], float]

_MODELS_AT_ONCE = 256


class Predictor(NamedTuple):
    """Several models' linear predictors on the same columns: `level + slopes @ (x - center)`."""

    blocks: Sequence[Block]
    center: np.ndarray
    level: np.ndarray
    slopes: np.ndarray
    # Each model's other parameters, such as thresholds.
    ancillary: np.ndarray
    # What gives other rows these columns, if the training rows have learned their own.
    relearning: Reevaluation | None = None
    # Gives the predictors of rows as `predict` does, if the estimates set them against a reference.
    reference: Callable[[Predictor, Frame], Numbers] | None = None

    def on(self, frame: Frame) -> Iterator[tuple[slice, Frame, Numbers]]:
        """Yield some of the models, some of the rows, and their predictors, until all are done."""
        for rows, X in frame.coded_parts(self.blocks):
            centred = X - self.center[:, None]
            for start in range(0, len(self.level), _MODELS_AT_ONCE):
                some = slice(start, start + _MODELS_AT_ONCE)
                eta = self.level[some, ..., None] + self.slopes[some] @ centred
                yield some, rows, eta + rows.offsets

    def take(self, some: slice) -> Predictor:
        """Keep some of the models."""
        return self._replace(
            level=self.level[some], slopes=self.slopes[some], ancillary=self.ancillary[some]
        )

    def of_rows(self, frame: Frame) -> np.ndarray:
        """Give all the predictors at once. The last axis is of rows."""
        parts = frame.coded_parts(self.blocks)
        eta = np.concatenate([self.slopes @ (X - self.center[:, None]) for _, X in parts], axis=-1)
        return np.asarray(eta + self.level[..., None] + frame.offsets)


class Baseline(NamedTuple):
    """What the errors of a response are set against."""

    mean: float = 0.0  # in the training rows
    # A typical size. Errors are summed in this unit, so that no square overflows.
    size: float = 1.0
    # The training rows, for a loss that needs them. New data have none.
    training: Rows | None = None
    # If not, only the deviance is wanted.
    all_measures: bool = True


class HeldOut(NamedTuple):
    """A fold's rows, or a partition's share of them, coded as their predictor needs."""

    rows: Frame
    predictor: Predictor
    baseline: Baseline
    # Where the rows are among all that are validated.
    places: np.ndarray
    # Which fold it is, from 0.
    repeat: int = 0
    number: int = 0

    @property
    def eta(self) -> Numbers:
        """Give the linear predictors of the only model."""
        return self.predictor.of_rows(self.rows)[0]


class Tested(Protocol):
    """All the held-out rows of a validation."""

    @property
    def size(self) -> float:
        """Give that of every baseline."""

    @property
    def repeats(self) -> int: ...

    def map[T](self, function: Callable[[HeldOut], T]) -> list[T]:
        """Apply a function to each part: one pass over the data."""


class Parts(NamedTuple):
    """Held-out rows that are at hand, and make one repeat."""

    parts: Sequence[HeldOut]
    repeats: int = 1

    @property
    def size(self) -> float:
        return self.parts[0].baseline.size

    def map[T](self, function: Callable[[HeldOut], T]) -> list[T]:
        return [function(part) for part in self.parts]


class Loss(ABC):
    """Sums a fold, or a partition's part of one, and pools such sums into measures."""

    # The measures, in the order shown.
    names: tuple[str, ...]
    # The one that a search minimises, and what a trace calls its total.
    decisive: str
    title: str
    needs_training = False

    @abstractmethod
    def sums(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> np.ndarray:
        """Give an array with a column for each model. Those of several folds add up."""

    @abstractmethod
    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        """Give at least the measures in `names`, and `deviance`."""

    def errors(self, tested: Tested) -> Measures:
        sums = np.sum(tested.map(self._sums_of), axis=0)
        return self.pooled(sums, tested.size, tested.repeats)

    def _sums_of(self, part: HeldOut) -> np.ndarray:
        return self.sums(part.rows, part.predictor, part.baseline)

    @abstractmethod
    def further_measures(self, tested: Tested, refit: Refit) -> dict[str, float]:
        """Give one model's discrimination and calibration, which no search needs."""

    @abstractmethod
    def predictions(self, part: HeldOut) -> dict[str, Numbers]:
        """Give one model's columns for users: `observed`, `predicted`, and any others."""

    @abstractmethod
    def by_row(self, part: HeldOut) -> Numbers:
        """Share out among the rows the sum behind the decisive measure: an array row a model."""

    def influence(
        self, losses: np.ndarray, weights: np.ndarray, counts: np.ndarray, size: float, repeats: int
    ) -> Numbers:
        """Tell how far each unit moves the decisive measure, from its totals over all folds.

        `losses` total `by_row`, and `counts` the observations. The default suits a deviance.
        """
        mean = losses.sum(axis=1, keepdims=True) / counts.sum()
        return (losses - mean * counts) / repeats

    def null_deviance(self, tested: Tested) -> float:
        """Give the deviance with no slopes, if a sample's deviance means little but beside that."""
        return 0.0

    def unknown(self, count: int = 1) -> Measures:
        return {name: np.full(count, np.nan) for name in (*self.names, "deviance")}


def held_out_column(measure: str) -> str:
    """Name a loss's measure in a report, where `deviance` is already that of the fit."""
    return "cv_deviance" if measure == "deviance" else measure
