"""The bootstrap: samples, drawn with replacement, of rows, counted observations or whole groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Never, Self

import numpy as np

from regformula.design.design import Design
from regformula.design.groups import by_table_row
from regformula.design.rows import Frame, Resample
from regformula.errors import ArgumentError, DataError
from regformula.numerics import draws
from regformula.validation.observations import matched_sets, rows_of_observations
from regformula.validation.scheme import Scheme, marked


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Scheme):
    """Draws `repeats` resamples."""

    def __repr__(self) -> str:
        return f"bootstrap{self._grouping}, {self.repeats:,} resamples, seed {self.seed}"

    def bound(self, design: Design) -> Self:
        frame, scheme = design.rows.in_memory("The bootstrap"), super().bound(design)
        if (groups := scheme.group_numbers(frame)) is not None and not groups.any():
            raise DataError("`groups` has one value, so every resample would be the same.")
        return scheme

    def cut(self, frame: Frame) -> Never:
        raise no_folds()

    def resamples(self, design: Design, *, half: bool = False) -> Iterator[Resample]:
        """Draw from the rows that the scheme is bound to. Each call gives the same resamples.

        `half` draws half as many, without replacement.
        """
        frame, source = design.rows.in_memory("The bootstrap"), draws.stream(self.seed)
        owners, units = rows_of_observations(design), self.group_numbers(frame)
        if units is None:
            units = np.arange(frame.n if owners is None else len(owners))
        elif owners is not None:
            units = units[owners]
        count, has_sets = int(units.max()) + 1, matched_sets(design) is not None
        draw = draws.half if half else draws.with_replacement
        is_unused = ~marked(frame, np.arange(frame.n))
        for _ in range(self.repeats):
            times = np.bincount(draw(source, count), minlength=count)[units]
            if owners is not None:
                yield _of_observations(frame, owners, times, is_unused)
            elif has_sets:
                yield _of_sets(frame, times, is_unused)
            else:
                yield Resample(by_table_row(times, frame, 0), is_unused)


def no_folds() -> ArgumentError:
    return ArgumentError(
        "bootstrap() corrects one model's measures for optimism, and has no folds for several "
        "models to share. Use kfold() here, and then validate(model, bootstrap())."
    )


def _of_observations(
    frame: Frame, owners: np.ndarray, times: np.ndarray, is_unused: np.ndarray
) -> Resample:
    """Each row counts its observations that were drawn."""
    counts = by_table_row(np.bincount(owners, times), frame, 0)
    originals = np.repeat(np.arange(len(owners)), times)
    return Resample((counts > 0).astype(int), is_unused, weights=counts, originals=originals)


def _of_sets(frame: Frame, times: np.ndarray, is_unused: np.ndarray) -> Resample:
    """Copies of a matched set would make one larger set, so it takes more weight instead."""
    copies = by_table_row(times, frame, 0)
    weights = by_table_row(times * frame.prior_weights, frame, 0)
    return Resample(copies, is_unused, weights=weights, copies=copies)
