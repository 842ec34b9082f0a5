"""A scheme that asks a scikit-learn splitter, or anything with the same two methods.

The splitter meets the rows in use, in the order of the table, with the response as `y`. Its test
sets may overlap or miss rows, and its training sets need not be all the other rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, TypeIs

import numpy as np

from regformula.design.design import Design
from regformula.design.groups import by_table_row
from regformula.design.rows import Frame
from regformula.errors import ArgumentError, DataError, LimitError, RegformulaError, counted
from regformula.protocols.scorer import Fold
from regformula.validation.observations import rows_of_observations, with_observation_numbers
from regformula.validation.scheme import Cut, Scheme, marked

# Splits times rows.
_MOST_CELLS = 2**27
_TRAINING, _TEST, _UNUSED = range(3)


class SklearnSplitter(Protocol):
    """Such as `sklearn.model_selection.TimeSeriesSplit(5)`."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Any, Any]]: ...

    def get_n_splits(self, X: Any, y: Any, groups: Any, /) -> int: ...


def is_splitter(value: object) -> TypeIs[SklearnSplitter]:
    return all(callable(getattr(type(value), name, None)) for name in ("split", "get_n_splits"))


class _Split(NamedTuple):
    test: np.ndarray
    unused: np.ndarray


class _Known(NamedTuple):
    """The cut of the rows that a scheme is bound to. A splitter with no seed gives it only once."""

    positions: np.ndarray
    cut: Cut


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class External(Scheme):
    splitter: SklearnSplitter
    known: _Known | None = None

    def __repr__(self) -> str:
        name = " ".join(repr(self.splitter).split())
        if " object at " in name or len(name) > 100:
            name = type(self.splitter).__name__
        return name + ("" if self.groups is None else self._grouping)

    def bound(self, design: Design) -> Self:
        frame = design.rows.in_memory("A scikit-learn splitter")
        scheme = replace(super().bound(design), known=None)
        if scheme.codes is None and (owners := rows_of_observations(design)) is not None:
            frame = with_observation_numbers(frame, owners)
        return replace(scheme, known=_Known(frame.positions, scheme.cut(frame)))

    def _paired(self, first: Frame, other: Frame) -> Self:
        assert self.known is not None
        codes = None if self.codes is None else by_table_row(self._keys(first), other)
        return replace(self, codes=codes, known=self.known._replace(positions=other.positions))

    def held_out(self, frame: Frame, rows: np.ndarray) -> np.ndarray:
        """A splitter need not keep groups together."""
        return marked(frame, rows)

    def cut(self, frame: Frame) -> Cut:
        if self.known is not None and np.array_equal(self.known.positions, frame.positions):
            return self.known.cut
        splits = list(self._splits(frame))
        length = _repeat_length(splits, frame.n)
        labels = np.full((len(splits) // length, frame.n), -1, dtype=np.int32)
        unused = {}
        for i, split in enumerate(splits):
            fold = Fold(*divmod(i, length))
            labels[fold.repeat, split.test] = fold.number
            if len(split.unused):
                unused[fold] = split.unused
        return Cut.of_labels(labels)._replace(unused=unused)

    def _splits(self, frame: Frame) -> Iterator[_Split]:
        # Copies of one row in a resample stay together.
        _, firsts, units = np.unique(frame.positions, return_index=True, return_inverse=True)
        n = len(firsts)
        groups = None if self.groups is None else self._keys(frame)[firsts]
        arguments = np.arange(n)[:, None], frame.y[firsts], groups
        try:
            if (count := self.splitter.get_n_splits(*arguments)) * n > _MOST_CELLS:
                raise LimitError(
                    f"This validation ({self}) makes {count:,} splits of {n:,} rows, and at most "
                    f"{_MOST_CELLS // n:,} can be held. Use fewer splits."
                )
            for training, test in self.splitter.split(*arguments):
                roles = self._roles(np.asarray(training), np.asarray(test), n)[units]
                yield _Split(np.flatnonzero(roles == _TEST), np.flatnonzero(roles == _UNUSED))
        except RegformulaError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise self._failure(error, n) from error

    def _failure(self, error: Exception, n: int) -> RegformulaError:
        if self.groups is None and "groups" in str(error):
            return ArgumentError(
                f"{type(self.splitter).__name__} needs groups. "
                "Write folds(splitter, groups=...), with a column's name or a value for each row."
            )
        return DataError(
            f"This validation ({self}) cannot split its {counted(n, 'row')}: {error} "
            "Change the splitter's arguments, or use kfold() or folds(labels)."
        )

    def _roles(self, training: np.ndarray, test: np.ndarray, n: int) -> np.ndarray:
        """Tell what each row does in one split."""
        for rows in (training, test):
            if not rows.size or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
                raise DataError(
                    f"This validation ({self}) must give each part some positions below {n:,}, as "
                    "it splits only the rows in use, or those of a training part. "
                    "For folds that are fixed in advance, use folds(labels)."
                )
        roles = np.full(n, _UNUSED, dtype=np.int8)
        roles[training], roles[test] = _TRAINING, _TEST
        if np.count_nonzero(roles != _UNUSED) != len(training) + len(test):
            raise DataError(
                f"This validation ({self}) has a row twice in one split, or in both its parts. "
                "To draw rows with replacement, use bootstrap()."
            )
        return roles


def _repeat_length(splits: Sequence[_Split], n: int) -> int:
    """Count the splits of one repeat, in which no row is tested twice.

    Unless every such run of splits tests the same rows, each split is a repeat by itself.
    """
    times, length = np.zeros(n, dtype=int), 0
    while length < len(splits) and not times[splits[length].test].any():
        times[splits[length].test] += 1
        length += 1
    runs = (splits[first : first + length] for first in range(0, len(splits), length or 1))
    tested = (np.concatenate([split.test for split in run]) for run in runs)
    if not length or len(splits) % length:
        return 1
    return length if all(np.array_equal(np.bincount(t, minlength=n), times) for t in tested) else 1
