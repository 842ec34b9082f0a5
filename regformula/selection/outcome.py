"""The measures of the models that a search has listed, each worked out when it is first needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from regformula.errors import ModelError
from regformula.protocols.loss import Measures, held_out_column
from regformula.protocols.scorer import Blocks
from regformula.protocols.scores import Scores
from regformula.selection.criteria import Cp, CrossValidation, Information, Qaic, ranked
from regformula.selection.criterion_text import check_criterion, read_information
from regformula.selection.measures import (
    Choices,
    fit_measures,
    in_order,
    neighbour_tests,
    preferred,
    press_measure,
    test_columns,
    validation_measures,
)
from regformula.selection.run import Run
from regformula.selection.scope import Candidate
from regformula.selection.search import Pick
from regformula.selection.space import Count
from regformula.selection.subsets import Subsets
from regformula.validation.splits import Splits
from regformula.validation.uncertainty import standard_errors


class Outcome:
    def __init__(self, run: Run) -> None:
        self.run, self.trail = run, run.trail()

    @cached_property
    def splits(self) -> Splits | None:
        return self.run.splits_for(self.trail.models)

    @cached_property
    def _full_sigma(self) -> float:
        """Give Cp's sigma, that of the model with every candidate."""
        scorer, blocks = self.run.scorer, self.trail.scope.full_blocks
        if not (Cp.applies_to(scorer.kind) and scorer.can_pool(blocks)):
            return np.nan
        full = scorer.many([blocks]).take(0)
        return float(full.sigma) if full.rank < scorer.n else np.nan

    def measures_of(self, models: Sequence[Blocks], scores: Scores) -> Measures:
        scorer, criterion = self.run.scorer, self.run.criterion
        measures = fit_measures(scorer, scores, self._full_sigma)
        if criterion.gives_weights and criterion.name not in measures:
            measures[criterion.name] = criterion.value(scores)
        return measures | validation_measures(scorer, self.splits, models, scores.rank)

    @cached_property
    def measures(self) -> Measures:
        """Give the measures of each model, but for PRESS and the tests."""
        return self.measures_of(self.trail.blocks, self.trail.scores)

    @cached_property
    def all_measures(self) -> Measures:
        scorer, known = self.run.scorer, self.measures
        if self.trail.tests is not None:
            tests = test_columns(self.trail.tests, self.trail.tests.df > 0, "chisq")
        else:
            tests = neighbour_tests(
                self.trail.scores, self._nested(), scorer.kind, scorer.n, scorer.rows
            )
        return in_order(known | press_measure(scorer, self.trail.blocks) | tests)

    def _nested(self) -> list[bool]:
        """Tell which models nest with the one before."""
        blocks, rank = self.trail.blocks, self.trail.scores.rank
        nested = [a <= b or b <= a for a, b in pairwise(map(set, blocks))]
        doubts = [i for i, sure in enumerate(nested) if not sure and rank[i] != rank[i + 1]]
        if doubts:
            scorer = self.run.scorer
            columns = scorer.columns_of([blocks[j] for i in doubts for j in (i, i + 1)])
            system, width = scorer.system, sum(map(len, scorer.pool.values()))
            # Among independent columns, a model that has one that another lacks is not within it.
            if len(system.solve(range(width)).kept) < width:
                for i, a, b in zip(doubts, columns[::2], columns[1::2]):
                    nested[i] = system.spans(a, b) if rank[i] > rank[i + 1] else system.spans(b, a)
        return nested

    def preferred(self, measures: Measures) -> Choices:
        among = self.trail.contenders
        own = {name: values[among] for name, values in measures.items()}
        choices = preferred(own, self.run.search.kind.loss, self.run.scorer.n)
        return {criterion: int(among[i]) for criterion, i in choices.items()}

    @property
    def best_by_validation(self) -> int | None:
        if self.run.splits is None:
            return None
        return self.preferred(self.measures).get(CrossValidation)

    @property
    def best_by_one_se(self) -> int | None:
        """Find the fewest coefficients, and then the least error, within a standard error."""
        if (least := self.best_by_validation) is None or (splits := self.splits) is None:
            return None
        scorer, among = self.run.scorer, self.trail.contenders
        loss, rank = scorer.kind.loss, self.trail.scores.rank
        errors = self.measures[held_out_column(loss.decisive)]
        predictors = scorer.predictors([self.trail.blocks[least]], splits)
        (margin,) = standard_errors(splits, predictors, loss)
        if not np.isfinite(margin):
            raise ModelError(
                "The validation error has no standard error here. Hold out two or more rows, or "
                "two or more groups."
            )
        close = among[errors[among] <= errors[least] + margin]
        return int(close[np.lexsort((errors[close], rank[close]))[0]])

    def by_validation(self, pick: Pick) -> int | None:
        return self.best_by_one_se if pick.within_one_se else self.best_by_validation

    @property
    def by_criterion(self) -> np.ndarray:
        """Order the models that meet the constraints, the best first."""
        among = self.trail.contenders
        return np.asarray(among[ranked(self.run.criterion.value(self.trail.scores)[among], 0)])

    @cached_property
    def n_legal(self) -> Count:
        """Count the models that the search had to choose from."""
        method = self.run.search.method
        if isinstance(method, Subsets) and method.nbest is None and not self.trail.shortfall:
            return Count(len(self.trail.models), is_exact=True)
        return Count.of(self.trail.scope)

    @property
    def how_to_keep_all(self) -> str:
        if self.trail.shortfall is not None:
            return "best_subsets(nbest=None) keeps them all, if it finishes."
        return "best_subsets(nbest=None) keeps them all."

    def information(self, name: str | None = None, chat: float | None = None) -> Information:
        """Set up a criterion that gives weights: by default the search's own, if that does."""
        run, own = self.run, self.run.criterion
        if name is None and own.gives_weights:
            name = own.name
        criterion = read_information(name, chat, run.search.kind)
        if type(criterion) is type(own) and chat is None:
            return own
        if chat is None and isinstance(own, Qaic) and isinstance(criterion, Qaic):
            criterion = replace(criterion, given=own.given)
        check_criterion(criterion, run.search.kind, run.search.design)
        return criterion.on(run.scorer, self.trail.scope)

    @property
    def title(self) -> str:
        return f"{self.run.search.method.title} by {self.run.criterion.description}"


def picked(run: Run, pick: Pick) -> Candidate:
    """Run a search quietly, and give only the terms of one model."""
    if not pick.by_validation:
        return run.search.method.model_at(pick.position, run.scorer, run.criterion)
    outcome = Outcome(run)
    choice = outcome.by_validation(pick)
    return outcome.trail.models[outcome.trail.best if choice is None else choice]
