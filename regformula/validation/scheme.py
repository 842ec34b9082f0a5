"""What every validation scheme does: meet its groups in the data, and cut rows into folds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from regformula.design.design import Design
from regformula.design.groups import by_table_row, read_groups
from regformula.design.rows import Frame, Rows
from regformula.errors import DataError, counted
from regformula.protocols.scorer import Fold
from regformula.validation.coverage import grouped
from regformula.validation.observations import matched_sets, observation_counts

_LEAST_TRAINING = 3


class Cut(NamedTuple):
    """By fold, positions among some rows. The folds of one repeat have each row once."""

    # A fold below 0 is never held out.
    held_out: dict[Fold, np.ndarray]
    # The other rows that a fold does not train on, if there are any.
    unused: Mapping[Fold, np.ndarray] = {}

    @classmethod
    def of_labels(cls, labels: np.ndarray) -> Cut:
        """Take an array row for each repeat, with each row's fold."""
        return cls(
            {
                Fold(repeat, number): rows
                for repeat, own in enumerate(labels)
                for number, rows in grouped(own)
            }
        )


@dataclass(frozen=True, eq=False, repr=False)
class Scheme(ABC):
    """A rule that holds rows out. Made by `kfold`, `holdout`, `folds` or `bootstrap`."""

    k: int | None = None
    percent: float | None = None
    seed: int = 0
    repeats: int = 1
    groups: Any = None
    # Each table row's group as a code, once the scheme is bound to data.
    codes: np.ndarray | None = None
    # Whether the groups are the model's matched sets, since the user gave none.
    by_strata: bool = False

    # What the user calls `groups`.
    argument = "groups"

    def __dir__(self) -> list[str]:
        return ["groups", "k", "percent", "repeats", "seed"]

    @property
    def has_groups(self) -> bool:
        """Tell whether rows depend on each other within some groups."""
        return self.by_strata or self.groups is not None

    @property
    def _grouping(self) -> str:
        if self.by_strata:
            return " by stratum"
        return "" if self.groups is None else " by group"

    @abstractmethod
    def cut(self, frame: Frame) -> Cut:
        """Split some rows, or a partition's share of them."""

    def bound(self, design: Design) -> Self:
        """Pair the groups or labels with the rows of the data."""
        if self.groups is None:
            if (sets := matched_sets(design)) is None:
                return self
            frame = design.rows.in_memory("A split of matched sets")
            return replace(self, codes=by_table_row(sets, frame), by_strata=True)
        frame = design.rows.in_memory("A split by labels or groups")
        codes = self.codes
        if codes is None:
            codes = read_groups(self.groups, frame, self.argument)
        if np.any(unlabelled := codes[frame.positions] < 0):
            row = str(frame.row_labels[unlabelled.argmax()])
            raise DataError(f"`{self.argument}` is missing in row {row!r}. Give one for each row.")
        return replace(self, codes=codes)

    def _keys(self, frame: Frame) -> np.ndarray:
        """Give one key to rows that stay together: a group, or a row's copies in a resample."""
        return frame.positions if self.codes is None else self.codes[frame.positions]

    def group_numbers(self, frame: Frame) -> np.ndarray | None:
        """Number each row's group from 0, if there are groups."""
        return np.unique(self._keys(frame), return_inverse=True)[1] if self.has_groups else None

    def paired(self, first: Design, other: Design) -> Self:
        """Give the bound scheme that splits the same rows, as they lie in another table, alike."""
        if not (isinstance(first.rows, Frame) and isinstance(other.rows, Frame)):
            return self
        if self.codes is None and observation_counts(first) is not None:
            # Counted observations have the same numbers in any table.
            return self
        return self._paired(first.rows, other.rows)

    def _paired(self, first: Frame, other: Frame) -> Self:
        if len(first.index) == len(other.index) and np.array_equal(
            first.positions, other.positions
        ):
            return self
        if self.codes is None and is_in_order(first) and is_in_order(other):
            return self
        return replace(self, codes=by_table_row(self._keys(first), other))

    def held_out(self, frame: Frame, rows: np.ndarray) -> np.ndarray:
        """Mark in the table some rows in use, and the unused rows of their groups."""
        if self.codes is None:
            return marked(frame, rows)
        return np.isin(self.codes, self.codes[frame.positions[rows]], kind="table")

    def fold_names(self, count: int, rows: Rows) -> np.ndarray:
        """Name the folds of a repeat, as users see them."""
        return np.arange(1, count + 1)

    def n_fitted(self, n: int) -> int:
        """Count the rows that reported models are fitted on."""
        return n if self.percent is None else n - int(n * self.percent / 100 + 0.5)

    def check_sizes(self, n: int, sizes: np.ndarray) -> None:
        """Refuse a split, given the sizes of its folds, that leaves nothing to fit or to test."""
        if self.groups is not None and len(sizes) and sizes.min() == n:
            raise DataError(
                f"This validation ({self}) finds one label or group in its {counted(n, 'row')}. "
                "It needs two, and three if it is to run inside another validation."
            )
        if len(sizes) == 0 or n - sizes.max() < (_LEAST_TRAINING if self.percent else 2):
            raise DataError(
                f"There are too few rows for this validation ({self}): of {n:,}, it would hold out "
                f"{sizes.max(initial=0):,} at a time. Use more rows, or more and smaller folds."
            )


def is_in_order(frame: Frame) -> bool:
    """Tell whether rows are in the order of their table, with no copies."""
    return bool(np.all(np.diff(frame.positions) > 0))


def marked(frame: Frame, rows: np.ndarray) -> np.ndarray:
    """Mark some rows in use among the table's rows."""
    mask = np.zeros(len(frame.index), dtype=bool)
    mask[rows if frame.used is None else frame.used[rows]] = True
    return mask
