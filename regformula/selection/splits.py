"""A scheme applied to rows: its folds, their factors, and the errors of predicting them."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from regformula.errors import DataError, DataWarning, counted, listing, warn
from regformula.formulas.coding import Block, Codings
from regformula.formulas.design import Design
from regformula.formulas.frame import Frame, Rows, Teacher, require_fixed_order
from regformula.formulas.lessons import Lesson, after_lesson, depends_on_rows, learn
from regformula.formulas.terms import Term
from regformula.numerics.factor import Factor, merge
from regformula.numerics.families import Family
from regformula.selection.coverage import Cause, Coverage, cell_counts, crossings
from regformula.selection.prediction_error import Errors, Predictor, error_sums
from regformula.selection.schemes import Scheme

Fold = tuple[int, int]  # the repeat, and the fold's number in it
# Some rows of a fold, numbered among all the rows in use, that cannot be predicted.
Gap = tuple[Fold, Cause, np.ndarray]
Key = TypeVar("Key")
# Validation is refused if it must leave out more than this share of its rows, and this many.
_MOST_LOST_SHARE, _MOST_LOST_ROWS = 0.1, 3


def _is_training(scheme: Scheme, fold: Fold, frame: Frame) -> np.ndarray:
    return scheme.assign(frame)[fold[0]] != fold[1]


def _totals(frame: Frame) -> np.ndarray:
    """Count some rows, and sum their weights, their weighted response and its size."""
    weights = frame.prior_weights
    return np.array([frame.n, weights.sum(), weights @ frame.y, np.abs(frame.y).sum()])


def _united(pairs: Iterable[tuple[Key, np.ndarray]]) -> dict[Key, np.ndarray]:
    groups = defaultdict(list)
    for key, rows in pairs:
        groups[key].append(rows)
    return {key: np.unique(np.concatenate(some)) for key, some in groups.items()}


def _first_row(frame: Frame) -> int:
    return frame.place[0] if frame.place else 0


class _Cutter(NamedTuple):
    """Cuts a partition into folds. It is all that a worker needs to know of the splits."""

    scheme: Scheme
    # By fold, the rows that do not count in the measures, numbered among all the rows in use.
    lost: Mapping[Fold, np.ndarray]
    # Rows in memory are cut only once.
    known: dict[Fold, np.ndarray] | None = None

    def cut(self, frame: Frame) -> dict[Fold, np.ndarray]:
        """Give the positions of each fold's rows. A fold below 0 is never held out."""
        if self.known is not None:
            return self.known
        folds = {}
        for repeat, labels in enumerate(self.scheme.assign(frame)):
            # NumPy sorts short integers in linear time.
            keys = labels.astype(np.int16) if labels.max() < 2**15 else labels
            order = np.argsort(keys, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
                folds[repeat, int(labels[rows[0]])] = rows
        return folds

    def census(self, wanted: Sequence[Term], frame: Frame) -> dict[Fold, list[np.ndarray]]:
        pieces = ((fold, frame.take(rows)) for fold, rows in self.cut(frame).items())
        return {fold: [_totals(piece), *cell_counts(wanted, piece)] for fold, piece in pieces}

    def gaps(self, coverages: Mapping[Fold, Coverage], frame: Frame) -> list[Gap]:
        return [
            (fold, cause, _first_row(frame) + rows[some])
            for fold, rows in self.cut(frame).items()
            if fold in coverages
            for cause, some in coverages[fold].gaps(frame.take(rows))
        ]

    def pieces(self, frame: Frame) -> Iterator[tuple[Fold, bool, Frame]]:
        """Yield each fold's rows that count in the measures, and those that do not."""
        for fold, rows in self.cut(frame).items():
            if fold not in self.lost:
                yield fold, fold[1] >= 0, frame.take(rows)
                continue
            is_lost = np.isin(_first_row(frame) + rows, self.lost[fold])
            for counts, some in ((True, rows[~is_lost]), (False, rows[is_lost])):
                if len(some):
                    yield fold, counts, frame.take(some)

    def tested(
        self, lessons: Mapping[Fold, Teacher | None], frame: Frame
    ) -> Iterator[tuple[Fold, Frame]]:
        """Yield each fold's rows that count, coded as its training part has learned."""
        for fold, counts, piece in self.pieces(frame):
            if counts:
                lesson = lessons.get(fold)
                yield fold, piece if lesson is None else lesson(piece)

    def factors(self, blocks: Sequence[Block], frame: Frame) -> list[tuple[Fold, bool, Factor]]:
        return [(fold, counts, piece.factor(blocks)) for fold, counts, piece in self.pieces(frame)]

    def tested_factors(
        self, lessons: Mapping[Fold, Lesson], blocks: Sequence[Block], frame: Frame
    ) -> list[tuple[Fold, Factor]]:
        return [(fold, piece.factor(blocks)) for fold, piece in self.tested(lessons, frame)]

    def sums(
        self,
        predictors: Mapping[Fold, Predictor],
        means: Mapping[Fold, float],
        family: Family,
        unit: float,
        frame: Frame,
    ) -> list[np.ndarray]:
        lessons = {fold: predictor.lesson for fold, predictor in predictors.items()}
        return [
            error_sums(piece, predictors[fold], means[fold], family, unit)
            for fold, piece in self.tested(lessons, frame)
        ]


class Splits:
    """The folds of a design's rows.

    A held-out row that its training part cannot predict is left out of every model's measures, and
    still trains the other folds' fits.
    """

    def __init__(self, scheme: Scheme, design: Design, terms: Sequence[Term] | None = None) -> None:
        """Heed the levels of every factor, and the cells of some terms: by default, of all."""
        self.scheme, self.rows = scheme, (rows := design.rows)
        self._cutter = _Cutter(scheme, {})
        if isinstance(rows, Frame):
            self._cutter = _Cutter(scheme, {}, self._cutter.cut(rows))
        self._gaps: list[Gap] = []
        terms = design.formula.terms if terms is None else terms
        singles = [(label,) for label in design.formula.used]
        self._crossings = crossings([*singles, *terms], rows.recipe.codings)
        learns = depends_on_rows(design.formula, design.inputs, rows.recipe.states)
        census = self._census([] if learns else self._crossings)
        overall = [
            np.sum(each, axis=0) for each in zip(*(v for fold, v in census.items() if fold[0] == 0))
        ]
        self.folds = sorted(fold for fold in census if fold[1] >= 0)
        self._sizes = {fold: int(census[fold][0][0]) for fold in self.folds}
        scheme.check_sizes(rows.n, np.array(list(self._sizes.values()), dtype=int))
        self.least_training = rows.n - max(self._sizes.values())
        self._unit = float(overall[0][3] / rows.n) or 1.0
        self._response_sums = np.array([census[fold][0][2] for fold in self.folds])
        self.lessons: dict[Fold, Lesson] = {}
        self._training_means, coverages = {}, {}
        for fold in self.folds:
            totals, *counts = (whole - own for whole, own in zip(overall, census[fold]))
            if learns:
                self.lessons[fold] = learn(design.formula, design.inputs, self._rest(fold))
                training = self.training(fold)
                totals = np.sum(training.map(_totals), axis=0)
                coverages[fold] = Coverage.of(training, self._crossings)
            else:
                lone = ((rest == 0) & (whole > 0) for rest, whole in zip(counts, overall[1:]))
                empty = {
                    labels: cells for labels, cells in zip(self._crossings, lone) if cells.any()
                }
                coverages[fold] = Coverage(None, empty)
            self._training_means[fold] = totals[2] / totals[1]
        self._lose(self._gaps_in(coverages))

    def _census(self, wanted: Sequence[Term]) -> dict[Fold, list[np.ndarray]]:
        parts = defaultdict(list)
        for part in self.rows.map(partial(self._cutter.census, wanted)):
            for fold, counts in part.items():
                parts[fold].append(counts)
        return {fold: [np.sum(each, axis=0) for each in zip(*some)] for fold, some in parts.items()}

    def _gaps_in(self, coverages: Mapping[Fold, Coverage]) -> list[Gap]:
        partial_ones = {fold: each for fold, each in coverages.items() if not each.is_whole}
        parts = self.rows.map(partial(self._cutter.gaps, partial_ones)) if partial_ones else []
        return [gap for part in parts for gap in part]

    def _lose(self, gaps: Sequence[Gap]) -> None:
        """Leave more rows out of the measures, unless that leaves too few to speak for the rest."""
        self._gaps = [*self._gaps, *gaps]
        self._causes = _united((cause, rows) for _, cause, rows in self._gaps)
        lost = _united((fold, rows) for fold, _, rows in self._gaps)
        self._cutter = self._cutter._replace(lost=lost)
        count = self.n_held_out - self.n_validated
        if count > max(_MOST_LOST_SHARE * self.n_held_out, _MOST_LOST_ROWS) or not self.n_validated:
            raise self._too_many_lost(count)

    def _too_many_lost(self, count: float) -> DataError:
        by_term: Counter[str] = Counter()
        for cause, rows in self._causes.items():
            by_term[cause.term] += len(rows)
        terms = listing(term for term, _ in by_term.most_common())
        return DataError(
            f"This validation ({self.scheme}) cannot predict {count:,.0f} of its "
            f"{self.n_held_out:,} rows, so the rest would not speak for the model: their level or "
            f"range of {terms} is in no training row. Leave that term out, merge its rare levels, "
            "or split the rows across its levels."
        )

    @property
    def n_held_out(self) -> int:
        return sum(self._sizes.values()) // self.scheme.repeats

    @property
    def n_validated(self) -> float:
        """Count the held-out rows that are in the measures, on average over the repeats."""
        return self.n_held_out - sum(map(len, self._cutter.lost.values())) / self.scheme.repeats

    def coverage(self, fold: Fold, training: Rows, terms: Sequence[Term]) -> Coverage:
        """Tell what else a model cannot predict, if it has other terms or fewer training rows."""
        wanted = crossings(terms, training.recipe.codings)
        if training.n == self.rows.n - self._sizes[fold] and set(wanted) <= set(self._crossings):
            return Coverage(None, {})
        return Coverage.of(training, wanted)

    def within(self, coverages: Mapping[Fold, Coverage]) -> "Splits":
        """Give the same folds, less the rows that some more models cannot predict."""
        narrower = copy.copy(self)
        narrower._lose(self._gaps_in(coverages))
        return narrower

    def shared_with(self, others: Sequence["Splits"]) -> "Splits":
        """Give the same folds, less the rows that other designs on them cannot predict."""
        for other in others if not isinstance(self.rows, Frame) else ():
            slack = 1e-9 * self._unit * self.rows.n
            require_fixed_order(np.abs(self._response_sums - other._response_sums).max() > slack)
        narrower = copy.copy(self)
        narrower._lose([gap for other in others for gap in other._gaps])
        return narrower

    def count_line(self) -> str:
        """Say how many rows the measures come from."""
        count = f"{self.n_validated:,.1f}".removesuffix(".0")
        whole = f" of {self.n_held_out:,}" if self._cutter.lost else ""
        return f"Rows validated: {count}{whole}"

    def notes(self) -> list[str]:
        """Name the levels whose rows are left out."""
        notes = [cause.note(len(rows)) for cause, rows in self._causes.items()]
        rest = [f"So are the rows of {counted(len(notes) - 5, 'more level')}."] * (len(notes) > 5)
        return notes[:5] + rest

    def warn_of_levels(self) -> None:
        if self._causes:
            warn("In validation, " + " ".join(self.notes()), DataWarning)

    def check_room(self, rank: int) -> None:
        """Refuse a model that some training part is too small to fit."""
        if rank > self.least_training:
            raise DataError(
                f"There are too few rows for this validation ({self.scheme}): a training part has "
                f"{self.least_training:,}, and the model needs {rank:,}. "
                "Hold out fewer rows at a time, or use fewer terms."
            )

    def _rest(self, fold: Fold) -> Rows:
        if self._cutter.known is None:
            return self.rows.where(partial(_is_training, self.scheme, fold))
        frame = self.rows.in_memory("This validation")
        return frame.without(self.scheme.held_out(frame, self._cutter.known[fold]))

    def training(self, fold: Fold | None = None) -> Rows:
        """Give the rows outside a fold: by default the first, which is a holdout's only one."""
        fold = fold or self.folds[0]
        rest = self._rest(fold)
        return after_lesson(rest, self.lessons[fold]) if fold in self.lessons else rest

    def codings(self, fold: Fold) -> Codings:
        return (self.lessons.get(fold) or self.rows).recipe.codings

    def tested(self) -> dict[Fold, Frame]:
        """Give the rows of each fold that count in the measures."""
        return dict(self._cutter.tested(self.lessons, self.rows.in_memory("This validation")))

    def factors(self, blocks: Sequence[Block]) -> dict[Fold, tuple[Factor, Factor]]:
        """Give each fold's training and held-out factors.

        Unless each fold learns its own columns, that takes one pass over the rows.
        """
        own, tested = defaultdict(list), defaultdict(list)
        training: dict[Fold, Factor] = {}
        if self.lessons:
            for pairs in self.rows.map(partial(self._cutter.tested_factors, self.lessons, blocks)):
                for fold, factor in pairs:
                    tested[fold].append(factor)
            training = {fold: self.training(fold).factor(blocks) for fold in tested}
        else:
            for part in self.rows.map(partial(self._cutter.factors, blocks)):
                for fold, counts, factor in part:
                    own[fold].append(factor)
                    if counts:
                        tested[fold].append(factor)
            for repeat in range(self.scheme.repeats):
                folds = sorted(fold for fold in own if fold[0] == repeat)
                training |= zip(folds, _all_but_each([merge(own[fold]) for fold in folds]))
        return {fold: (training[fold], merge(tested[fold])) for fold in sorted(tested)}

    def errors(self, predictors: Mapping[Fold, Predictor], family: Family) -> Errors:
        """Predict each fold with its own coefficients, in one pass over the rows."""
        sums = partial(self._cutter.sums, predictors, self._training_means, family, self._unit)
        parts = [each for part in self.rows.map(sums) for each in part]
        return Errors.pooled(np.sum(parts, axis=0), self._unit, self.scheme.repeats)


def _all_but_each(factors: list[Factor]) -> list[Factor]:
    """Merge all factors but the first, all but the second, and so on, in linear time."""
    before, after = [factors[0]], [factors[-1]]
    for i in range(1, len(factors) - 1):
        before.append(merge([before[-1], factors[i]]))
        after.append(merge([after[-1], factors[-1 - i]]))
    return [after[-1], *map(merge, zip(before[:-1], after[-2::-1])), before[-1]]
