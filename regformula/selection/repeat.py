"""Does again, on training rows alone, all that made a model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regformula.errors import ModelError, silenced, warn
from regformula.formulas.design import Design
from regformula.formulas.frame import Frame, Holdouts, Rows
from regformula.formulas.lessons import relearned
from regformula.formulas.terms import Formula
from regformula.progress import progress
from regformula.selection.origin import Origin
from regformula.selection.prediction_error import Predictor
from regformula.selection.scope import Candidate
from regformula.selection.search import START, Run, extended, with_candidates
from regformula.selection.splits import Fold, Splits
from regformula.selection.subsets import Subsets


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
        Has every term that the search could meet, on the rows from before any search's holdout.
    """

    def __init__(self, origin: Origin) -> None:
        assert origin.search is not None and origin.pick is not None
        self._search, self._pick = origin.search, origin.pick
        earlier = self._search.earlier.items()
        self._earlier = {name: Repeater(each) for name, each in earlier if each.search}
        self.design = self._search.design
        if self._earlier:
            given = self._given({name: r.design.formula for name, r in self._earlier.items()})
            base = self.design
            if START in self._earlier:
                base = self._earlier[START].design
                source, also = self.design.inputs.source, base.complete_in
                base = replace(base, inputs=replace(base.inputs, source=source, also_complete=also))
            with silenced():
                self.design = with_candidates(base, self._search.plan.additions(given))

    @property
    def is_of_subsets(self) -> bool:
        return isinstance(self._search.method, Subsets)

    def _given(self, chosen: Mapping[str, Formula]) -> dict[str, Formula]:
        return {START: self._search.plan.start, **chosen}

    def _rows_without(self, holdouts: Holdouts) -> Rows:
        design = self.design
        return relearned(design.formula, design.inputs, design.rows.without(holdouts))

    def run(self, training: Rows) -> Run:
        """Set the search up on some of the design's rows, after repeating those before it."""
        chosen, holdouts, plan = {}, training.holdouts, self._search.plan
        for name, earlier in self._earlier.items():
            run = earlier.run(earlier._rows_without(holdouts))
            chosen[name] = run.search.scope.formula_of(earlier.pick(run))
            if name == START and run.training.holdouts is not holdouts:
                training = self._rows_without(run.training.holdouts)
        given = self._given(chosen)
        formula = extended(given[START], plan.additions(given))
        try:
            return Run(plan.search(Design(formula, self.design.inputs, training), given))
        except ModelError as error:
            raise ModelError(f"The search cannot be repeated in a training part: {error}") from None

    def pick(self, run: Run) -> Candidate:
        return self._pick(run)

    def on_rows_of(self, other: Design) -> Design:
        """Give the design on the rows, and in the order, of a model from the same table."""
        design, rows, wanted = self.design, self.design.rows, other.rows
        if isinstance(rows, Frame) and isinstance(wanted, Frame):
            if np.array_equal(rows.positions, wanted.positions):
                return design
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

    def on_folds(
        self, splits: Splits, take: Callable[[Run], Mapping[int, Candidate]] | None = None
    ) -> Repeated:
        """Search each training part. By default, take the one model that was picked, as key 0."""
        predictors: dict[int, dict[Fold, Predictor]] = {}
        coverages = {}
        for fold, run in self._runs(splits):
            models = {0: self.pick(run)} if take is None else take(run)
            for key, model in models.items():
                predictors.setdefault(key, {})[fold] = run.predictor(model)
            terms = [run.search.scope.terms[i] for model in models.values() for i in model]
            coverages[fold] = splits.coverage(fold, run.training, terms)
        return Repeated(predictors, splits.within(coverages))
