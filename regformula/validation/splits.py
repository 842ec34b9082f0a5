"""A scheme applied to rows: its folds, their triangles, and the errors of predicting them."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from regformula.design.coding import Block, Codings, code_terms, factors_of
from regformula.design.design import Design
from regformula.design.relearning import (
    Relearning,
    after_relearning,
    depends_on_rows,
    learn,
    refuse_model_values,
)
from regformula.design.rows import Frame, Rows, require_fixed_order
from regformula.errors import DataError, DataWarning, counted, listing, warn
from regformula.language.terms import Term
from regformula.numerics.arrays import Numbers
from regformula.numerics.least_squares import least_squares
from regformula.numerics.triangle import Triangle, merge
from regformula.protocols.loss import Baseline, Loss, Measures, Predictor, Tested
from regformula.protocols.scorer import WHOLE_SCOPE, Fold, FoldTriangles
from regformula.validation.coverage import (
    Coverage,
    absent_classes,
    crossings,
    empty_cells,
    too_many_lost,
)
from regformula.validation.observations import (
    Units,
    observation_counts,
    rows_of_observations,
    with_observation_numbers,
)
from regformula.validation.scheme import Scheme
from regformula.validation.splitter import Gap, Predicted, Splitter, Tally


def _is_training(scheme: Scheme, fold: Fold, frame: Frame) -> Numbers:
    is_training = np.ones(frame.n, dtype=bool)
    is_training[scheme.cut(frame).held_out.get(fold, [])] = False
    return is_training


def _united[Key](pairs: Iterable[tuple[Key, np.ndarray]]) -> dict[Key, np.ndarray]:
    groups = defaultdict(list)
    for key, rows in pairs:
        groups[key].append(rows)
    return {key: np.unique(np.concatenate(some)) for key, some in groups.items()}


def _n_classes(design: Design, rows: Rows) -> int:
    """Count the classes of the response that a training part must have."""
    return len(rows.encoding.classes) if design.inputs.reader.needs_every_class else 0


class Splits:
    """The folds of a design's rows.

    A held-out row that its training part cannot predict is left out of every model's measures, and
    still trains the other folds' fits.
    """

    def __init__(
        self,
        scheme: Scheme,
        design: Design,
        terms: Sequence[Term] | None = None,
        *,
        reported: bool = True,
    ) -> None:
        """Count the rows that the design's terms, or only some of them, can predict.

        Splits whose errors are not `reported`, such as inner folds, may lose all rows but one.
        """
        self.scheme, self.rows, self._is_reported = scheme, design.rows, reported
        # Groups and labels belong to whole rows.
        self._owners = rows_of_observations(design) if scheme.codes is None else None
        self._table_rows = design.rows
        self._counts = observation_counts(design) if self._owners is None else None
        self._splitter = Splitter(scheme, {})
        if isinstance(frame := design.rows, Frame):
            if self._owners is not None:
                self.rows = replace(frame.take(self._owners), weights=None)
                frame = with_observation_numbers(frame, self._owners)
            self._splitter = Splitter(scheme, {}, scheme.cut(frame))
        self._unused = self._splitter.known.unused if self._splitter.known else {}
        self.relearnings: dict[Fold, Relearning] = {}
        self._gaps: list[Gap] = []
        # The last that were asked for, by their blocks.
        self._triangles: dict[tuple[Block, ...], dict[Fold, FoldTriangles]] = {}

        formula, codings = design.formula, self.rows.codings
        terms = formula.terms if terms is None else terms
        blocks = code_terms(terms, formula.intercept, factors_of(codings))
        coverages = self._survey(design, blocks)
        self._lose(self._gaps_in(coverages))
        # With as many columns as rows every part is aliased, which says nothing of smaller models.
        width = formula.intercept + sum(block.width(codings) for block in blocks)
        is_narrow = width <= min(self.least_training, WHOLE_SCOPE)
        if blocks and is_narrow:
            self._lose(self._gaps_in(self._with_aliasing(coverages, blocks, formula.intercept)))
        self.suits_any_submodel = is_narrow and not self._gaps

    def _survey(self, design: Design, blocks: Sequence[Block]) -> dict[Fold, Coverage]:
        """Size up the folds, and find what each training part knows."""
        formula, inputs, encoding = design.formula, design.inputs, self.rows.encoding
        refuse_model_values(formula, inputs)
        relearns = depends_on_rows(formula, inputs, encoding.states)
        crossed = [] if relearns else crossings((b.term for b in blocks), encoding.codings)
        tally_of = partial(Tally.of, crossed, _n_classes(design, self.rows))
        held_out = self._tallies(tally_of)
        whole = reduce(Tally.__add__, (each for fold, each in held_out.items() if fold.repeat == 0))
        self.folds = sorted(fold for fold in held_out if fold.number >= 0)
        self._held_out = {fold: held_out[fold] for fold in self.folds}
        left_out = [held_out[fold].n + len(self._unused.get(fold, ())) for fold in self.folds]
        self.scheme.check_sizes(whole.n, np.array(left_out, int))
        self._least_training = whole.n - max(left_out)
        self._size = float(whole.absolute_response / whole.n) or 1.0
        self._baselines: dict[Fold, Baseline] = {}
        coverages = {}
        for fold in self.folds:
            tally, training = whole - held_out[fold], self.rows
            if fold in self._unused:
                tally -= tally_of(training.in_memory("This validation").take(self._unused[fold]))
            lone = ((rest == 0) & (every > 0) for rest, every in zip(tally.cells, whole.cells))
            empty = {labels: cells for labels, cells in zip(crossed, lone) if cells.any()}
            if relearns:
                rest = self._rest(fold)
                self.relearnings[fold] = learn(formula, inputs, rest)
                training = after_relearning(rest, self.relearnings[fold])
                parts = training.map(partial(Tally.of, [], _n_classes(design, training)))
                tally, empty = reduce(Tally.__add__, parts), empty_cells(training, blocks)
            classes = training.encoding.classes
            absent = absent_classes(formula.response_label, classes, tally.classes)
            mean = tally.weighted_response / tally.weight
            self._baselines[fold] = Baseline(mean, self._size)
            coverages[fold] = Coverage(blocks, self.relearning(fold), empty, absent_classes=absent)
        return coverages

    def _with_aliasing(
        self, coverages: Mapping[Fold, Coverage], blocks: Sequence[Block], intercept: bool
    ) -> dict[Fold, Coverage]:
        """Find the training parts that cannot estimate all that the whole can, such as a dummy."""
        return {
            fold: coverages[fold]._replace(aliased_span=span)
            for fold, triangles in self.triangles(blocks).items()
            if (span := least_squares(triangles.training, intercept)).null_space.size
        }

    def _tallies(self, tally: Callable[[Frame], Tally]) -> dict[Fold, Tally]:
        totals: dict[Fold, Tally] = {}
        for part in self.rows.map(partial(self._splitter.tallies, tally)):
            for fold, each in part.items():
                totals[fold] = totals[fold] + each if fold in totals else each
        return totals

    def _gaps_in(self, coverages: Mapping[Fold, Coverage]) -> list[Gap]:
        partial_ones = {fold: each for fold, each in coverages.items() if not each.is_whole}
        parts = self.rows.map(partial(self._splitter.gaps, partial_ones)) if partial_ones else []
        return [gap for part in parts for gap in part]

    def _lose(self, gaps: Sequence[Gap]) -> None:
        """Leave more rows out of the measures, unless that leaves too few to speak for the rest."""
        self._gaps = [*self._gaps, *gaps]
        self._causes = _united((cause, rows) for _, cause, rows in self._gaps)
        lost = _united((fold, rows) for fold, _, rows in self._gaps)
        if sum(map(len, lost.values())) > sum(map(len, self._splitter.lost.values())):
            self._splitter, self._triangles = self._splitter._replace(lost=lost), {}
        count = self.n_held_out - self.n_validated
        if (self._is_reported and too_many_lost(count, self.n_held_out)) or not self.n_validated:
            raise self._too_many_lost(count)

    def _too_many_lost(self, count: float) -> DataError:
        by_term: Counter[str] = Counter()
        for cause, rows in self._causes.items():
            by_term[cause.term] += len(rows)
        terms = listing(term for term, _ in by_term.most_common())
        return DataError(
            f"This validation ({self.scheme}) cannot predict {count:,.0f} of its "
            f"{self.n_held_out:,.0f} rows, so the rest would not speak for the model: their level "
            f"or range of {terms} is in no training row. Leave that term out, merge its rare "
            "levels, or split the rows across its levels."
        )

    @property
    def repeats(self) -> int:
        return self.folds[-1].repeat + 1

    @property
    def least_training(self) -> int:
        return self._least_training

    @property
    def n_held_out(self) -> float:
        """Count the held-out rows, on average over the repeats."""
        return sum(tally.n for tally in self._held_out.values()) / self.repeats

    @property
    def n_validated(self) -> float:
        """Count the held-out rows that are in the measures, on average over the repeats."""
        return self.n_held_out - sum(map(len, self._splitter.lost.values())) / self.repeats

    def within(self, coverages: Iterable[Mapping[Fold, Coverage]]) -> Splits:
        """Give the same folds, less the rows that some more models cannot predict."""
        narrower = copy.copy(self)
        narrower._lose([gap for each in coverages for gap in self._gaps_in(each)])
        return narrower

    def shared_with(self, others: Sequence[Splits]) -> Splits:
        """Give the same folds, less the rows that other designs on them cannot predict."""
        if not isinstance(self.rows, Frame):
            sums = [[t.weighted_response for t in each._held_out.values()] for each in others]
            spread = float(np.ptp(sums, axis=0).max())
            require_fixed_order(spread > 1e-9 * self._size * self.rows.n)
        narrower = copy.copy(self)
        narrower._lose([gap for other in others for gap in other._gaps])
        return narrower

    def count_line(self) -> str:
        """Say how many rows the measures come from."""
        count = f"{self.n_validated:,.1f}".removesuffix(".0")
        whole = f" of {self.n_held_out:,.0f}" if self._splitter.lost else ""
        return f"{'Rows' if self._owners is None else 'Observations'} validated: {count}{whole}"

    def notes(self) -> list[str]:
        """Name the levels whose rows are left out, and the terms that were not learned again."""
        notes = [cause.note(len(rows)) for cause, rows in self._causes.items()]
        if len(notes) > 5:
            notes[5:] = [f"So are the rows of {counted(len(notes) - 5, 'more level')}."]
        kept = Counter(
            label for relearning in self.relearnings.values() for label in relearning.kept
        )
        unlearned = [
            f"{label} cannot be learned from {counted(count, 'training part')}, where it keeps "
            "what it learned from all rows."
            for label, count in kept.items()
        ]
        return notes + unlearned

    def warn_of_levels(self) -> None:
        if self._causes:
            warn("In validation, " + " ".join(self.notes()), DataWarning)

    def check_rank(self, rank: int) -> None:
        """Refuse a model that some training part is too small to fit."""
        if rank > self.least_training:
            raise DataError(
                f"There are too few rows for this validation ({self.scheme}): a training part has "
                f"{self.least_training:,}, and the model needs {rank:,}. "
                "Hold out fewer rows at a time, or use fewer terms."
            )

    def _rest(self, fold: Fold) -> Rows:
        if self._splitter.known is None:
            return self.rows.where(partial(_is_training, self.scheme, fold))
        frame = self._table_rows.in_memory("This validation")
        held_out = self._splitter.known.held_out[fold]
        if fold in self._unused:
            held_out = np.concatenate([held_out, self._unused[fold]])
        if self._owners is None:
            return frame.without(self.scheme.held_out(frame, held_out))
        counts = np.bincount(self._owners[held_out], minlength=frame.n)
        rest = frame.with_counts(frame.prior_weights - counts)
        if frame.originals is None:
            return rest
        return replace(rest, originals=np.delete(frame.originals, held_out))

    def training(self, fold: Fold | None = None) -> Rows:
        """Give the rows outside a fold: by default the first, which is a holdout's only one."""
        fold = fold or self.folds[0]
        rest = self._rest(fold)
        return after_relearning(rest, self.relearnings[fold]) if fold in self.relearnings else rest

    def relearning(self, fold: Fold) -> Relearning | None:
        return self.relearnings.get(fold)

    def codings(self, fold: Fold) -> Codings:
        return (self.relearnings.get(fold) or self.rows).encoding.codings

    def tested(self) -> dict[Fold, Frame]:
        """Give the rows of each fold that count in the measures."""
        return dict(self._splitter.tested(self.relearnings, self.rows.in_memory("This validation")))

    def triangles(self, blocks: Sequence[Block]) -> dict[Fold, FoldTriangles]:
        """Give each fold's training and held-out triangles.

        Unless each fold learns its own columns, or leaves some rows unused, that takes one pass
        over the rows.
        """
        if (key := tuple(blocks)) not in self._triangles:
            self._triangles = {key: self._reduce(blocks)}
        return self._triangles[key]

    def _reduce(self, blocks: Sequence[Block]) -> dict[Fold, FoldTriangles]:
        own, tested = defaultdict(list), defaultdict(list)
        training: dict[Fold, Triangle] = {}
        if self.relearnings or self._unused:
            for pairs in self.rows.map(
                partial(self._splitter.tested_triangles, self.relearnings, blocks)
            ):
                for fold, triangle in pairs:
                    tested[fold].append(triangle)
            training = {fold: self.training(fold).triangle(blocks) for fold in tested}
        else:
            for part in self.rows.map(partial(self._splitter.triangles, blocks)):
                for fold, is_measured, triangle in part:
                    own[fold].append(triangle)
                    if is_measured:
                        tested[fold].append(triangle)
            for repeat in range(self.repeats):
                folds = sorted(fold for fold in own if fold.repeat == repeat)
                training |= zip(folds, _all_but_each([merge(own[fold]) for fold in folds]))
        return {fold: FoldTriangles(training[fold], merge(tested[fold])) for fold in sorted(tested)}

    def predicted_by(self, predictors: Mapping[Fold, Predictor], loss: Loss) -> Tested:
        baselines = self._baselines
        if loss.needs_training:
            baselines = {k: v._replace(training=self.training(k)) for k, v in baselines.items()}
        return Predicted(self.rows, self._splitter, predictors, baselines, self._size, self.repeats)

    def errors(self, predictors: Mapping[Fold, Predictor], loss: Loss) -> Measures:
        """Predict each fold with its own coefficients, in one pass over the rows."""
        return loss.errors(self.predicted_by(predictors, loss))

    def units(self) -> Units:
        groups = self.scheme.group_numbers(self.rows) if isinstance(self.rows, Frame) else None
        return Units.of(self.rows.n, self._counts, groups)

    @property
    def unit_name(self) -> str:
        if self.scheme.has_groups:
            return "stratum" if self.scheme.by_strata else "group"
        return "row" if self._owners is None and self._counts is None else "observation"

    def fold_names(self) -> np.ndarray:
        """Name the folds of a repeat, as users see them."""
        return self.scheme.fold_names(1 + max(fold.number for fold in self.folds), self.rows)


def _all_but_each(triangles: list[Triangle]) -> list[Triangle]:
    """Merge all triangles but the first, all but the second, and so on, in linear time."""
    before, after = [triangles[0]], [triangles[-1]]
    for i in range(1, len(triangles) - 1):
        before.append(merge([before[-1], triangles[i]]))
        after.append(merge([after[-1], triangles[-1 - i]]))
    return [after[-1], *map(merge, zip(before[:-1], after[-2::-1])), before[-1]]
