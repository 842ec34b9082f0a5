"""Makes a model again on the training rows of a scheme: by its search, or by its formula alone."""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from regformula.design.design import Design
from regformula.design.rows import Frame
from regformula.inference.assessment import Assessment, OnFolds
from regformula.inference.optimism import Bootstrapping, Corrected
from regformula.inference.resampled import Attempt
from regformula.language.terms import Formula, term_label
from regformula.protocols.kind import Fit
from regformula.protocols.loss import Predictor
from regformula.selection.repeat import Repeater, Take, Trained
from regformula.selection.run import Run
from regformula.selection.scope import Candidate
from regformula.selection.stepwise import Stepwise
from regformula.validation.resampling import Bootstrap
from regformula.validation.scheme import Scheme
from regformula.validation.splits import Splits


class Searched(NamedTuple):
    """What repeating a search finds."""

    assessment: Assessment
    inclusion: "pd.Series[float]"


class Remaker(ABC):
    """`design` has every variable that the search behind the fit could meet.

    Each method takes the notes that its assessment is to show.
    """

    def __init__(self, fit: Fit, design: Design) -> None:
        self._fit, self._design = fit, design
        self._chosen = replace(design, formula=fit.recipe.formula)

    @abstractmethod
    def formula_fixed(self, notes: list[str]) -> Assessment: ...

    @abstractmethod
    def search_repeated(self, repeater: Repeater, notes: list[str]) -> Searched: ...

    @abstractmethod
    def by_size(self, repeater: Repeater) -> dict[int, Assessment]:
        """Assess the search's model of each size that it reaches in every training part."""


class _OnFolds(Remaker):
    def __init__(self, fit: Fit, design: Design, scheme: Scheme) -> None:
        super().__init__(fit, design)
        self._scheme = scheme
        # Once a search has been repeated, all else is judged on the rows that it could predict.
        self._searched: Splits | None = None

    def formula_fixed(self, notes: list[str]) -> Assessment:
        fit, design, splits = self._fit, self._chosen, self._searched
        if splits is None:
            splits = Splits(self._scheme, design)
            splits.check_rank(fit.estimates.rank)
            splits.warn_of_levels()
        elif fit.estimates.rank > splits.least_training:
            note = "The chosen formula has more coefficients than a training part has rows."
            return OnFolds(fit, splits, {}, [note])
        predictors = fit.kind.scorer(design, design.blocks).predictors([design.blocks], splits)
        return OnFolds(fit, splits, predictors, notes)

    def search_repeated(self, repeater: Repeater, notes: list[str]) -> Searched:
        splits = Splits(self._scheme, self._design, self._chosen.formula.terms)
        predictors, self._searched = repeater.on_folds(splits)
        self._searched.warn_of_levels()
        inclusion = _inclusion(self._design.formula, predictors[0].values())
        return Searched(OnFolds(self._fit, self._searched, predictors[0], notes), inclusion)

    def by_size(self, repeater: Repeater) -> dict[int, Assessment]:
        assert self._searched is not None
        predictors, splits = repeater.on_folds(self._searched, _each_size)
        splits.warn_of_levels()
        return {
            size: OnFolds(self._fit, splits, each, [])
            for size, each in predictors.items()
            if len(each) == len(splits.folds)
        }


class _OnResamples(Remaker):
    def __init__(self, fit: Fit, design: Design, scheme: Bootstrap) -> None:
        super().__init__(fit, design)
        self._scheme = scheme

    def _refitted(self, training: Frame) -> Attempt[Mapping[int, Trained]]:
        blocks = self._chosen.blocks
        scorer = self._fit.kind.scorer(replace(self._chosen, rows=training), blocks)
        return Attempt({0: Trained.of(training, blocks, scorer.estimates(blocks))}, [])

    def formula_fixed(self, notes: list[str]) -> Assessment:
        return Bootstrapping(self._scheme, self._chosen, self._fit).run(self._refitted, notes)[0]

    def _repeated(
        self, repeater: Repeater, take: Take | None, notes: list[str]
    ) -> dict[int, Corrected]:
        def search(training: Frame) -> Attempt[Mapping[int, Trained]]:
            run = repeater.run(training)
            return Attempt(repeater.trained(run, take), list(run.scorer.problems))

        return Bootstrapping(self._scheme, self._design, self._fit).run(search, notes)

    def search_repeated(self, repeater: Repeater, notes: list[str]) -> Searched:
        found = self._repeated(repeater, None, notes)[0]
        predictors = (trial.predictor for trial in found.trials.values())
        return Searched(found, _inclusion(self._design.formula, predictors))

    def by_size(self, repeater: Repeater) -> dict[int, Assessment]:
        return {**self._repeated(repeater, _each_size, [])}


def remaker(fit: Fit, design: Design, scheme: Scheme) -> Remaker:
    if isinstance(scheme, Bootstrap):
        return _OnResamples(fit, design, scheme.bound(design))
    return _OnFolds(fit, design, scheme.bound(design))


def _each_size(run: Run) -> dict[int, Candidate]:
    """Give the best subset of each size, or the best of each size on the whole of a path."""
    method = run.search.method
    if isinstance(method, Stepwise) and not run.search.is_wide:
        method = replace(method, stop=False)
    return method.best_of_each_size(run.scorer, run.criterion)


def _inclusion(formula: Formula, predictors: Iterable[Predictor]) -> "pd.Series[float]":
    models = [[block.term for block in each.blocks] for each in predictors]
    times = Counter(frozenset(term) for model in models for term in model)
    # A search that starts from another's result can meet terms that it did not on all the rows.
    labels: dict[frozenset[str], str] = {}
    for term in itertools.chain(formula.terms, *models):
        labels.setdefault(frozenset(term), term_label(term))
    return pd.Series([times[key] / len(models) for key in labels], list(labels.values()), float)
