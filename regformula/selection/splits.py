"""A scheme applied to rows: its folds, their factors, and the errors of predicting them."""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from regformula import limits
from regformula.errors import DataError, DataWarning, counted, listing, warn
from regformula.formulas.coding import Block, Codings, cell_name, cell_shape, factors_of
from regformula.formulas.frame import Frame, Rows
from regformula.formulas.terms import Term, term_label
from regformula.numerics.factor import Factor, merge
from regformula.numerics.families import Family
from regformula.selection.prediction_error import Errors, Predictor, error_sums
from regformula.selection.schemes import Scheme

Fold = tuple[int, int]  # the repeat, and the fold's number in it
# A fold's rows, by position, and whether they count in the measures.
Piece = tuple[Fold, bool, np.ndarray]
Results = TypeVar("Results", list, dict)


def _fold_rows(scheme: Scheme, frame: Frame) -> Iterator[tuple[Fold, np.ndarray]]:
    for repeat, labels in enumerate(scheme.assign(frame)):
        # NumPy sorts short integers in linear time.
        keys = labels.astype(np.int16) if labels.max() < 2**15 else labels
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            yield (repeat, int(labels[rows[0]])), rows


def _crossings(terms: Iterable[Term], codings: Codings) -> list[Term]:
    """List every factor, then the factors that each term crosses, if it is narrow enough to fit."""
    factors = factors_of(codings)
    crossed = {tuple(sorted(factors.intersection(term))) for term in terms}
    crossed = {
        c for c in crossed if c and math.prod(cell_shape(c, codings)) <= limits.DESIGN_COLUMNS
    }
    return sorted(crossed | {(label,) for label in factors}, key=lambda each: (len(each), each))


def _census(
    scheme: Scheme, crossings: Sequence[Term], frame: Frame
) -> list[tuple[Fold, Term, np.ndarray]]:
    """Count each fold's rows by level or cell, and under no factor total its rows and response."""
    entries: list[tuple[Fold, Term, np.ndarray]] = []
    for fold, rows in _fold_rows(scheme, frame):
        piece = frame.take(rows)
        weights = piece.prior_weights
        totals = [piece.n, weights.sum(), weights @ piece.y, np.abs(piece.y).sum()]
        entries.append((fold, (), np.array(totals)))
        for labels in crossings:
            shape = cell_shape(labels, frame.recipe.codings)
            counts = np.bincount(piece.cells(labels), minlength=math.prod(shape))
            entries.append((fold, labels, counts.reshape(shape)))
    return entries


def _not_within(labels: Term, cells: np.ndarray, known: dict[Term, np.ndarray]) -> np.ndarray:
    """Unmark the cells that lie in a marked level or cell of fewer factors."""
    for others, marked in known.items():
        if set(others) < set(labels):
            rest = [axis for axis, label in enumerate(labels) if label not in others]
            cells = cells & ~np.expand_dims(marked, rest)
    return cells


def _is_training(scheme: Scheme, fold: Fold, frame: Frame) -> np.ndarray:
    return scheme.assign(frame)[fold[0]] != fold[1]


class _Cutter(NamedTuple):
    """Cuts a partition into folds. It is all that a worker needs to know of the splits."""

    scheme: Scheme
    # By fold and factors, the levels or cells that occur in no other fold.
    unseen: dict[Fold, dict[Term, np.ndarray]]
    # Rows in memory are cut only once.
    known: list[Piece] | None = None

    def cut(self, frame: Frame) -> Iterator[Piece]:
        for fold, rows in _fold_rows(self.scheme, frame):
            usable = np.full(len(rows), fold[1] >= 0)
            for labels, cells in self.unseen.get(fold, {}).items():
                usable &= ~cells.ravel()[frame.take(rows).cells(labels)]
            for counts in (True, False):
                if (chosen := usable == counts).any():
                    yield fold, counts, rows[chosen]

    def pieces(self, frame: Frame) -> Iterator[tuple[Fold, bool, Frame]]:
        for fold, counts, rows in self.known or self.cut(frame):
            yield fold, counts, frame.take(rows)

    def factors(self, blocks: Sequence[Block], frame: Frame) -> list[tuple[Fold, bool, Factor]]:
        return [(fold, counts, piece.factor(blocks)) for fold, counts, piece in self.pieces(frame)]

    def sums(
        self,
        predictors: dict[Fold, tuple[Predictor, float]],
        family: Family,
        unit: float,
        frame: Frame,
    ) -> list[np.ndarray]:
        return [
            error_sums(piece, *predictors[fold], family, unit)
            for fold, counts, piece in self.pieces(frame)
            if counts
        ]


class Splits:
    """The folds of some rows.

    A held-out row cannot be predicted if no training row has its factor level, or its cell in one
    of `terms`. It is left out of every model's measures, and still trains the other folds' fits.
    """

    def __init__(self, scheme: Scheme, rows: Rows, terms: Iterable[Term]) -> None:
        self.scheme, self.rows, codings = scheme, rows, rows.recipe.codings
        self._crossings = crossings = _crossings(terms, codings)
        census: dict[Term, dict[Fold, np.ndarray]] = defaultdict(dict)
        for part in rows.map(partial(_census, scheme, crossings)):
            for fold, label, counts in part:
                census[label][fold] = census[label].get(fold, 0) + counts
        overall = {
            label: np.sum([counts for fold, counts in by_fold.items() if fold[0] == 0], axis=0)
            for label, by_fold in census.items()
        }
        self.folds = sorted(fold for fold in census[()] if fold[1] >= 0)
        sizes = np.array([census[()][fold][0] for fold in self.folds], dtype=int)
        scheme.check_sizes(rows.n, sizes)
        self.least_training = rows.n - int(sizes.max())
        self._unit = float(overall[()][3] / rows.n) or 1.0
        rests = {fold: overall[()] - census[()][fold] for fold in self.folds}
        self._training_means = {fold: rest[2] / rest[1] for fold, rest in rests.items()}
        unseen: dict[Fold, dict[Term, np.ndarray]] = defaultdict(dict)
        self._left_out: Counter[tuple[str, str]] = Counter()
        for labels in crossings:
            everywhere = overall[labels]
            for fold in self.folds:
                if (lone := (census[labels][fold] == everywhere) & (everywhere > 0)).any():
                    unseen[fold][labels] = lone = _not_within(labels, lone, unseen[fold])
                    for cell in np.flatnonzero(lone).tolist():
                        name = term_label(labels), cell_name(labels, codings, cell)
                        self._left_out[name] = everywhere.flat[cell]
        self._cutter = _Cutter(scheme, unseen)
        if isinstance(rows, Frame):
            self._cutter = self._cutter._replace(known=list(self._cutter.cut(rows)))

    def also_for(self, predictors: Iterable[Predictor]) -> "Splits":
        """Give the same folds, less the rows that some more models cannot predict."""
        terms = (block.term for each in predictors for block in each.blocks)
        crossings = _crossings([*self._crossings, *terms], self.rows.recipe.codings)
        return self if crossings == self._crossings else Splits(self.scheme, self.rows, crossings)

    def on(self, frame: Frame) -> "Splits":
        """Split another frame of the same rows in the same way."""
        other = copy.copy(self)
        other.rows = frame
        return other

    def notes(self) -> list[str]:
        """Name the levels whose rows are left out."""
        notes = [
            f"{counted(count, 'row')} with {label} = {level!r} left out: it is in one fold only."
            for (label, level), count in self._left_out.items()
        ]
        rest = [f"So are the rows of {counted(len(notes) - 5, 'more level')}."] * (len(notes) > 5)
        return notes[:5] + rest

    def warn_of_levels(self) -> None:
        if self._left_out:
            warn("In validation, " + " ".join(self.notes()), DataWarning)

    def check_room(self, rank: int) -> None:
        """Refuse a model that some training part is too small to fit."""
        if rank > self.least_training:
            raise DataError(
                f"There are too few rows for this validation ({self.scheme}): a training part has "
                f"{self.least_training:,}, and the model needs {rank:,}. "
                "Hold out fewer rows at a time, or use fewer terms."
            )

    def training(self, fold: Fold | None = None) -> Rows:
        """Give the rows outside a fold: by default the first, which is a holdout's only one."""
        fold = fold or self.folds[0]
        if self._cutter.known is None:
            return self.rows.where(partial(_is_training, self.scheme, fold))
        keep = np.ones(self.rows.n, dtype=bool)
        for other, _, rows in self._cutter.known:
            if other == fold:
                keep[rows] = False
        return self.rows.where(lambda _: keep)

    def tested(self) -> dict[Fold, Frame]:
        """Give the rows of each fold that count in the measures."""
        pieces = self._cutter.pieces(self.rows.in_memory("This validation"))
        return self._some({fold: piece for fold, counts, piece in pieces if counts})

    def _some(self, results: Results) -> Results:
        if not results:
            raise DataError(
                "No held-out row can be predicted: each has a level of "
                f"{listing({label for label, _ in self._left_out})} that its training rows lack. "
                "Leave that term out, or split the rows across its levels."
            )
        return results

    def factors(self, blocks: Sequence[Block]) -> dict[Fold, tuple[Factor, Factor]]:
        """Give each fold's training and held-out factors, from one pass over the rows."""
        own: dict[Fold, list[Factor]] = {}
        tested: dict[Fold, list[Factor]] = {}
        for part in self.rows.map(partial(self._cutter.factors, blocks)):
            for fold, counts, factor in part:
                own.setdefault(fold, []).append(factor)
                if counts:
                    tested.setdefault(fold, []).append(factor)
        training: dict[Fold, Factor] = {}
        for repeat in range(self.scheme.repeats):
            folds = sorted(fold for fold in own if fold[0] == repeat)
            training |= zip(folds, _all_but_each([merge(own[fold]) for fold in folds]))
        return self._some({fold: (training[fold], merge(tested[fold])) for fold in sorted(tested)})

    def errors(self, predictors: dict[Fold, Predictor], family: Family) -> Errors:
        """Predict each fold with its own coefficients, in one pass over the rows."""
        paired = {fold: (each, self._training_means[fold]) for fold, each in predictors.items()}
        parts = self.rows.map(partial(self._cutter.sums, paired, family, self._unit))
        sums = self._some([each for part in parts for each in part])
        return Errors.pooled(np.sum(sums, axis=0), self._unit, self.scheme.repeats)


def _all_but_each(factors: list[Factor]) -> list[Factor]:
    """Merge all factors but the first, all but the second, and so on, in linear time."""
    before, after = [factors[0]], [factors[-1]]
    for i in range(1, len(factors) - 1):
        before.append(merge([before[-1], factors[i]]))
        after.append(merge([after[-1], factors[-1 - i]]))
    return [after[-1], *map(merge, zip(before[:-1], after[-2::-1])), before[-1]]
