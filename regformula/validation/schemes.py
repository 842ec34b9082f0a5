"""Ways to hold rows out: `kfold`, `holdout` and `folds`."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regformula.boundary import public
from regformula.design.design import Design
from regformula.design.rows import Frame, Rows, require_fixed_order
from regformula.errors import ArgumentError, DataError, counted, number_in, whole_number
from regformula.frames.columns import read_python
from regformula.frames.screening import missing_column_hint
from regformula.frames.source import Source, aligned
from regformula.language.values import as_categories
from regformula.numerics import draws
from regformula.validation.observations import matched_sets, rows_of_observations

# Rows are shuffled in runs of this many, each with its own stream of the seed. A partition can then
# work out its own share, and the split is the same in memory and in Dask.
_RUN = 2**16
_LEAST_TRAINING = 3


@dataclass(frozen=True, eq=False, repr=False)
class Scheme:
    """A rule that splits rows into folds. Made by `kfold`, `holdout` or `folds`."""

    k: int | None = None
    percent: float | None = None
    seed: int = 0
    repeats: int = 1
    groups: Any = None
    # Each table row's group as a code, once the scheme is bound to data.
    codes: np.ndarray | None = None
    # Whether the groups are the model's matched sets, since the user gave none.
    by_strata: bool = False

    def __repr__(self) -> str:
        grouped = "" if self.groups is None else " by group"
        if self.by_strata:
            grouped = " by stratum"
        if self.percent is not None:
            return f"{self.percent:g}% holdout{grouped}, seed {self.seed}"
        if self.k is None:
            return "the given folds"
        repeated = f", {self.repeats} repeats" if self.repeats > 1 else ""
        return f"{self.k}-fold{grouped}{repeated}, seed {self.seed}"

    def __dir__(self) -> list[str]:
        return ["groups", "k", "percent", "repeats", "seed"]

    @property
    def has_groups(self) -> bool:
        """Tell whether rows depend on each other within some groups. Labels only name folds."""
        return self.by_strata or (self.groups is not None and self.k is not None)

    def bound(self, design: Design) -> Scheme:
        """Pair the groups or labels with the rows of the data, and drop the folds left empty."""
        if self.groups is None and (sets := matched_sets(design)) is not None:
            codes = _spread(sets, design.rows.in_memory("A split of matched sets"))
            k = self.k and min(self.k, int(sets.max()) + 1)
            return replace(self, codes=codes, k=k, by_strata=True)
        if self.groups is None:
            owners = rows_of_observations(design)
            n = design.rows.n if owners is None else len(owners)
            return replace(self, k=self.k and min(self.k, n))
        source, frame = design.inputs.source, design.rows.in_memory("A split by labels or groups")
        name = "labels" if self.k is None else "groups"
        codes = self._read_groups(source, frame, name) if self.codes is None else self.codes
        if np.any(unlabelled := codes[frame.positions] < 0):
            row = frame.row_labels[unlabelled.argmax()]
            raise DataError(f"`{name}` is missing in row {str(row)!r}. Give one for each row.")
        count = len(np.unique(codes[frame.positions]))
        return replace(self, codes=codes, k=self.k and min(self.k, count))

    def _read_groups(self, source: Source, frame: Frame, name: str) -> np.ndarray:
        if isinstance(self.groups, str):
            if self.groups not in source:
                hint = missing_column_hint(self.groups, source)
                raise DataError(f"No column {self.groups!r} in the data, for `{name}`.{hint}")
            value = source.read(self.groups)
        else:
            value = read_python(aligned(self.groups, source, name), name)
        codes = as_categories(value).codes
        if len(codes) == frame.n != len(source):
            return _spread(codes, frame)
        if len(codes) != len(source):
            raise DataError(
                f"`{name}` has {counted(len(codes), 'value')} and the data have "
                f"{counted(len(source), 'row')}. Give one for each row."
            )
        return codes

    def paired(self, first: Rows, other: Rows) -> Scheme:
        """Give the bound scheme that splits the same rows, as they lie in another table, alike."""
        if not (isinstance(first, Frame) and isinstance(other, Frame)):
            return self
        if len(first.index) == len(other.index) and np.array_equal(
            first.positions, other.positions
        ):
            return self
        keys = first.positions if self.codes is None else self.codes[first.positions]
        return replace(self, codes=_spread(keys, other))

    def held_out(self, frame: Frame, rows: np.ndarray) -> np.ndarray:
        """Mark in the table some rows in use, and the unused rows of their groups."""
        if self.codes is not None:
            return np.isin(self.codes, self.codes[frame.positions[rows]], kind="table")
        mask = np.zeros(len(frame.index), dtype=bool)
        mask[rows if frame.used is None else frame.used[rows]] = True
        return mask

    def n_fitted(self, n: int) -> int:
        """Count the rows that reported models are fitted on."""
        return n if self.percent is None else n - int(n * self.percent / 100 + 0.5)

    def assign(self, frame: Frame) -> np.ndarray:
        """Give each row's fold, counted from 0, in each repeat. -1 is never held out."""
        if frame.place is not None:
            require_fixed_order(frame.shuffled)
            start, total = frame.place
            return self._shuffle(start, start + frame.n, total)
        if self.codes is None and np.all(np.diff(frame.positions) > 0):
            return self._shuffle(0, frame.n, frame.n)
        # Copies of one row in a bootstrap sample stay together, as a group does.
        keys = frame.positions if self.codes is None else self.codes[frame.positions]
        distinct, units = np.unique(keys, return_inverse=True)
        if self.k is None and self.percent is None:
            return units[None]
        return self._shuffle(0, len(distinct), len(distinct))[:, units]

    def _shuffle(self, start: int, stop: int, total: int) -> np.ndarray:
        runs = []
        for first in range(start - start % _RUN, stop, _RUN):
            places = np.arange(first, min(first + _RUN, total) + 1)
            if self.percent is None:
                labels = places[:-1] % (self.k or 1)
            else:
                labels = np.diff(np.floor(places * self.percent / 100 + 0.5)).astype(int) - 1
            streams = (draws.stream([self.seed, i, first]) for i in range(self.repeats))
            runs.append([stream.permutation(labels).astype(np.int32) for stream in streams])
        return np.concatenate(runs, axis=1)[:, start % _RUN :][:, : stop - start]

    def check_sizes(self, n: int, sizes: np.ndarray) -> None:
        """Refuse a split, given the sizes of its folds, that leaves nothing to fit or to test."""
        if len(sizes) == 1 and self.groups is not None:
            raise DataError(
                f"This validation ({self}) finds one label or group in its {counted(n, 'row')}. "
                "It needs two, and three if it is to run inside another validation."
            )
        if len(sizes) == 0 or n - sizes.max() < (_LEAST_TRAINING if self.percent else 2):
            raise DataError(
                f"There are too few rows for this validation ({self}): of {n:,}, it would hold out "
                f"{sizes.max(initial=0):,} at a time. Use more rows, or more and smaller folds."
            )


def _spread(codes: np.ndarray, frame: Frame) -> np.ndarray:
    """Place a code for each row in use among the table's rows. The others get -1."""
    by_table_row = np.full(len(frame.index), -1)
    by_table_row[frame.positions] = codes
    return by_table_row


@public
def kfold(k: int = 10, seed: int = 12345, *, repeats: int = 1, groups: Any = None) -> Scheme:
    """Hold out each of `k` random folds in turn. Their sizes differ by at most 1.

    Parameters
    ----------
    k : int
        From 2 up. More folds than rows means one row each.
    seed : int
        Alone fixes the split.
    repeats : int
        Pools this many different splits.
    groups : array or column name, optional
        Rows of one group stay in one fold, and the folds' counts of groups differ by at most 1.

    Examples
    --------
    >>> kfold(5, repeats=3)
    5-fold, 3 repeats, seed 12345
    """
    return Scheme(
        k=whole_number("k", k, 2),
        seed=whole_number("seed", seed, 0),
        repeats=whole_number("repeats", repeats, 1),
        groups=groups,
    )


@public
def holdout(percent: float = 30, seed: int = 12345) -> Scheme:
    """Hold out a random 5 to 90 percent of the rows. A search then fits on the rest alone.

    Examples
    --------
    >>> holdout(25, seed=1)
    25% holdout, seed 1
    """
    return Scheme(percent=number_in("percent", percent, 5, 90), seed=whole_number("seed", seed, 0))


@public
def folds(labels: Any) -> Scheme:
    """Hold out the rows of each label in turn. `labels` has one value per row, or names a column.

    Examples
    --------
    >>> round(validate(lm("mpg ~ wt", mtcars), folds("cyl")).rmse, 2)
    4.55
    """
    if labels is None:
        raise ArgumentError("`labels` needs one value for each row, or a column's name.")
    return Scheme(groups=labels)


def check_scheme(validation: object) -> Scheme | None:
    if validation is None or isinstance(validation, Scheme):
        return validation
    meant = ""
    if isinstance(validation, numbers.Integral) and int(validation) > 1:
        meant = f" For that many folds, write kfold({validation})."
    elif isinstance(validation, float) and 0.05 <= validation <= 0.9:
        meant = f" For that share, write holdout({100 * validation:g})."
    elif isinstance(validation, str):
        meant = f" For the labels in a column, write folds({validation!r})."
    elif any(validation is maker for maker in (kfold, holdout, folds)):
        meant = " Call it, with parentheses."
    raise ArgumentError(
        "A validation scheme is kfold(...), holdout(...) or folds(...), "
        f"not {validation!r:.60}.{meant}"
    )


def bootstrap() -> Scheme:
    """Not built yet."""
    raise NotImplementedError
