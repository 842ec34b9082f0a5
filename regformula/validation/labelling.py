"""The schemes that give each row one fold in each repeat: at random, or by the user's labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regformula.design.design import Design
from regformula.design.groups import read_labels
from regformula.design.rows import Frame, Rows, require_fixed_order
from regformula.language.times import Times, clock_labels
from regformula.language.values import as_categories
from regformula.numerics import draws
from regformula.numerics.arrays import Numbers
from regformula.validation.observations import rows_of_observations
from regformula.validation.scheme import Cut, Scheme, is_in_order

# Rows are shuffled in runs of this many, each with its own stream of the seed. A partition can then
# work out its own share, and the split is the same in memory and in Dask.
_RUN = 2**16
# A response with more values than this is stratified by its quantiles.
_MOST_STRATA = 10


@dataclass(frozen=True, eq=False, repr=False)
class Shuffled(Scheme):
    """`k` random folds, or one that has some `percent` of the rows."""

    stratify: bool = False

    def __repr__(self) -> str:
        name = f"{self.k}-fold" if self.percent is None else f"{self.percent:g}% holdout"
        stratified = ", stratified" if self.stratify else ""
        repeated = f", {self.repeats} repeats" if self.repeats > 1 else ""
        return f"{name}{self._grouping}{stratified}{repeated}, seed {self.seed}"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), "stratify"]

    def bound(self, design: Design) -> Self:
        """Drop the folds that would be empty."""
        scheme, rows = super().bound(design), design.rows
        if self.stratify:
            rows.in_memory("A stratified split")
        if scheme.codes is not None:
            count = len(np.unique(scheme._keys(rows.in_memory("A split by groups"))))
        else:
            owners = rows_of_observations(design)
            count = rows.n if owners is None else len(owners)
        return replace(scheme, k=self.k and min(self.k, count))

    def cut(self, frame: Frame) -> Cut:
        return Cut.of_labels(self.assign(frame))

    def assign(self, frame: Frame) -> np.ndarray:
        """Give each row's fold, counted from 0, in each repeat. -1 is never held out."""
        if frame.place is not None:
            require_fixed_order(frame.shuffled)
            start, total = frame.place
            return self._shuffle(start, start + frame.n, total)
        if self.codes is None and is_in_order(frame) and not self.stratify:
            return self._shuffle(0, frame.n, frame.n)
        distinct, units = np.unique(self._keys(frame), return_inverse=True)
        if self.stratify:
            return self._deal(self._strata(frame, units))[:, units]
        return self._shuffle(0, len(distinct), len(distinct))[:, units]

    def _in_turn(self, start: int, stop: int) -> Numbers:
        """Give some places their folds, so that any run of places has its share of each."""
        places = np.arange(start, stop + 1)
        if self.percent is None:
            return places[:-1] % (self.k or 1)
        return np.diff(np.floor(places * self.percent / 100 + 0.5)).astype(int) - 1

    def _shuffle(self, start: int, stop: int, total: int) -> np.ndarray:
        runs = []
        for first in range(start - start % _RUN, stop, _RUN):
            labels = self._in_turn(first, min(first + _RUN, total))
            streams = (draws.stream([self.seed, i, first]) for i in range(self.repeats))
            runs.append([stream.permutation(labels).astype(np.int32) for stream in streams])
        return np.concatenate(runs, axis=1)[:, start % _RUN :][:, : stop - start]

    def _strata(self, frame: Frame, units: np.ndarray) -> Numbers:
        """Class each row or group by its mean response, which for a Cox model is of the event."""
        means = np.bincount(units, frame.y) / np.bincount(units)
        _, strata, counts = np.unique(means, return_inverse=True, return_counts=True)
        if len(counts) <= max(_MOST_STRATA, len(frame.encoding.classes)):
            return strata
        # Each band is to have some rows for every fold.
        least = self.k or _MOST_STRATA
        n_bands = np.clip(len(means) // least, 1, _MOST_STRATA)
        middles = np.cumsum(counts) - counts / 2
        return (middles * n_bands / len(means)).astype(int)[strata]

    def _deal(self, strata: np.ndarray) -> np.ndarray:
        """Line up the strata, each in a random order, and give out the folds in turn."""
        labels = np.empty((self.repeats, len(strata)), dtype=np.int32)
        for repeat, own in enumerate(labels):
            order = draws.stream([self.seed, repeat]).permutation(len(strata))
            own[order[np.argsort(strata[order], kind="stable")]] = self._in_turn(0, len(strata))
        return labels


@dataclass(frozen=True, eq=False, repr=False)
class Labelled(Scheme):
    """A fold for each label in `groups`."""

    # The label that each code stands for.
    names: np.ndarray | None = None

    argument = "labels"

    def __repr__(self) -> str:
        return "the given folds"

    @property
    def has_groups(self) -> bool:
        """Labels name folds, and say nothing of which rows depend on each other."""
        return False

    def bound(self, design: Design) -> Self:
        scheme = super().bound(design)
        if self.codes is not None:
            return scheme
        labels = read_labels(self.groups, design.inputs.source, self.argument)
        if isinstance(labels, Times):
            seconds = np.unique(labels.values[~np.isnan(labels.values)])
            names = np.array(clock_labels(replace(labels, values=seconds).clock()), dtype=object)
        elif isinstance(labels, np.ndarray):
            names = np.unique(labels[~np.isnan(labels)])
            names = names.astype(int) if np.array_equal(names, names.astype(int)) else names
        else:
            names = np.array(as_categories(labels).levels, dtype=object)
        return replace(scheme, names=names)

    def cut(self, frame: Frame) -> Cut:
        return Cut.of_labels(np.unique(self._keys(frame), return_inverse=True)[1][None])

    def fold_names(self, count: int, rows: Rows) -> Numbers:
        assert self.names is not None
        return self.names[np.unique(self._keys(rows.in_memory("A split by labels")))]
