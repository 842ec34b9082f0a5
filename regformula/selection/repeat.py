"""Does again, on training rows alone, all that made a model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regformula.design.design import Design
from regformula.design.relearning import relearned
from regformula.design.rows import Frame, Rows
from regformula.errors import ModelError, silenced, warn
from regformula.language.terms import Formula
from regformula.progress import progress
from regformula.protocols.estimates import Estimates
from regformula.protocols.loss import Predictor
from regformula.protocols.scorer import Blocks, Fold
from regformula.selection.outcome import picked
from regformula.selection.run import Run
from regformula.selection.scope import Candidate
from regformula.selection.search import START, Origin
from regformula.selection.widening import extended, with_candidates
from regformula.validation.coverage import Coverage
from regformula.validation.splits import Splits


class Trained(NamedTuple):
    """A model of some training rows, and which other rows it can predict."""

    predictor: Predictor
    coverage: Coverage

    @classmethod
    def of(cls, training: Rows, blocks: Blocks, estimates: Estimates) -> Trained:
        predictor = estimates.predictor(blocks, training.relearning)
        return cls(predictor, Coverage.of_fit(training, blocks, estimates.span))


# Runs a search, and gives some of its models under keys of its own.
type Take = Callable[[Run], Mapping[int, Candidate]]


class Repeated(NamedTuple):
    """What a search chose in each training part, under each of some keys."""

    predictors: dict[int, dict[Fold, Predictor]]
    # The folds, less any further rows that those models cannot predict.
    splits: Splits


class Repeater:
    """A search and those that it built on.

    Attributes
    ----------
    design : Design
        Has every variable that the search could meet, on the rows from before any search's holdout.
    """

    def __init__(self, origin: Origin) -> None:
        assert origin.search is not None
        self._search, self._pick = origin.search, origin.pick
        self._earlier = {
            name: Repeater(each) for name, each in self._search.earlier.items() if each.search
        }
        self.design = design = self._search.design
        with silenced():
            if START in self._earlier:
                first = self._earlier[START].design
                source, also = design.inputs.source, first.complete_in
                first = replace(
                    first, inputs=replace(first.inputs, source=source, also_complete=also)
                )
                self.design = with_candidates(first, design.formula)
            for name in self._earlier.keys() - {START}:
                wider = with_candidates(self.design, self._earlier[name].design.formula)
                # A scope whose own search dropped some of our rows could not predict them all.
                if wider.rows.n == self.design.rows.n:
                    self.design = wider
                else:
                    del self._earlier[name]

    @property
    def is_whole(self) -> bool:
        """Tell whether every search that shaped this one is repeated too."""
        earlier = self._earlier.values()
        return len(earlier) == len(self._search.earlier) and all(each.is_whole for each in earlier)

    def _rows_like(self, training: Rows) -> Rows:
        """Draw and hold out the design's rows as some others of their table have been."""
        design, rows = self.design, self.design.rows
        if isinstance(training, Frame) and training.resample is not None:
            drawn = rows.in_memory("The bootstrap").resampled(training.resample)
            rows = replace(drawn.without(training.holdouts), originals=training.originals)
        else:
            rows = rows.without(training.holdouts)
        return relearned(design.formula, design.inputs, rows)

    def run(self, training: Rows) -> Run:
        """Set the search up on some of the design's rows, after repeating those before it."""
        chosen, outer, plan = {}, training, self._search.plan
        for name, earlier in self._earlier.items():
            run = earlier.run(earlier._rows_like(outer))
            chosen[name] = run.search.scope.formula_of(picked(run, earlier._pick))
            if name == START and run.training.holdouts is not outer.holdouts:
                training = self._rows_like(run.training)
        given = {START: plan.start, **chosen}

        def widen(additions: Formula) -> Design:
            formula = extended(given[START], additions)
            for label in formula.used.keys() - training.codings.keys():
                raise ModelError(f"it would need {label}. Name that in `scope` by itself too.")
            return Design(formula, self.design.inputs, training)

        try:
            return Run(plan.search(given, widen), inner=True)
        except ModelError as error:
            raise ModelError(f"The search cannot be repeated in a training part: {error}") from None

    def on_rows_of(self, other: Design) -> Design:
        """Give the design on the rows, and in the order, of a model from the same table."""
        design, rows, wanted = self.design, self.design.rows, other.rows
        if isinstance(rows, Frame) and isinstance(wanted, Frame):
            rows = rows.without(wanted.shares_held_out)
            if np.array_equal(rows.positions, wanted.positions):
                return replace(design, rows=rows)
            others = np.ones(len(rows.index), dtype=bool)
            others[wanted.positions] = False
            rows = rows.without(others)
            return replace(
                design, rows=rows.take(np.searchsorted(rows.positions, wanted.positions))
            )
        if rows.n == wanted.n:
            return design
        inputs = replace(other.inputs, source=design.inputs.source)
        with silenced():
            return Design.of(design.formula, inputs)

    def _runs(self, splits: Splits) -> Iterator[tuple[Fold, Run]]:
        problems: dict[str, None] = {}
        with progress("Validating", "searches", len(splits.folds)) as bar:
            for fold in splits.folds:
                run = self.run(splits.training(fold))
                yield fold, run
                problems |= run.scorer.problems
                bar.update()
        for problem in list(problems)[:1]:
            warn(f"In a training part: {problem}")

    def trained(self, run: Run, take: Take | None = None) -> dict[int, Trained]:
        """Search, and fit what is taken: by default the one model that was picked, as key 0."""
        models = {0: picked(run, self._pick)} if take is None else take(run)
        return {
            key: Trained.of(run.training, run.search.scope.blocks(model), run.estimates(model))
            for key, model in models.items()
        }

    def on_folds(self, splits: Splits, take: Take | None = None) -> Repeated:
        """Search each training part."""
        predictors: dict[int, dict[Fold, Predictor]] = defaultdict(dict)
        coverages: dict[int, dict[Fold, Coverage]] = defaultdict(dict)
        for fold, run in self._runs(splits):
            for key, model in self.trained(run, take).items():
                predictors[key][fold], coverages[key][fold] = model
        return Repeated(predictors, splits.within(coverages.values()))
