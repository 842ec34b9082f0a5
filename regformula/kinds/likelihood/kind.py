"""A kind of model that is given by its likelihood, and a fit of it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from regformula.design.design import Design
from regformula.design.rows import Frame
from regformula.errors import ArgumentError
from regformula.kinds.anova_tables import terms_in_order
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.kinds.likelihood.scorer import HasLikelihood, LikelihoodScorer
from regformula.kinds.problems import near_aliasing
from regformula.models.prediction import linear_predictor
from regformula.numerics.arrays import Numbers
from regformula.protocols.covariance import RowScores
from regformula.protocols.kind import Fit, Kind, Profile
from regformula.protocols.nested_tests import AnovaTest, Test
from regformula.protocols.scorer import Blocks, Folds, Scorer
from regformula.tables.table import Table


class LikelihoodKind(HasLikelihood, Kind):
    scorer_class = LikelihoodScorer

    def fit(self, design: Design, scorer: Scorer | None = None) -> Fit:
        recipe = design.recipe
        maximizer = self.maximizer(design.rows, recipe.blocks, recipe.formula.intercept)
        maximum = maximizer.fit(range(len(recipe.columns)))
        return self.assembled(design, maximum, maximizer)

    @abstractmethod
    def assembled(self, design: Design, maximum: Maximum, maximizer: Maximizer) -> Fit:
        """Make the fit of a design, whose columns are all the maximizer's."""

    def scorer(
        self,
        design: Design,
        scope: Blocks,
        *,
        folds: Folds | None = None,
        press: bool = False,
        fit: Fit | None = None,
    ) -> Scorer:
        return self.scorer_class(self, design, scope, folds)

    def check_test(self, test: Test) -> None:
        if test.has_residual_df:
            raise ArgumentError(
                f"There is no F test for {self.description}, which has no dispersion. "
                "Use test='Chisq'."
            )

    def anova(self, fits: Sequence[Fit], test: AnovaTest | None) -> Table:
        if test == "Cp":
            raise ArgumentError(f"There is no Cp for {self.description}. Use test='Chisq'.")
        if len(fits) > 1:
            return self.between_models(fits, tested=test is not None)
        return self.terms_in_order(fits[0], test)

    @abstractmethod
    def between_models(self, fits: Sequence[Fit], *, tested: bool) -> Table: ...

    def terms_in_order(self, fit: Fit, test: AnovaTest | None) -> Table:
        return terms_in_order(fit, test, ", ".join(self.header))


@dataclass(frozen=True, eq=False)
class LikelihoodFit(Fit):
    kind: LikelihoodKind
    maximum: Maximum

    @property
    def frame(self) -> Frame:
        return self.design.rows.in_memory(f"{self.kind.function}()")

    @property
    def row_labels(self) -> pd.Index:
        return self.frame.row_labels

    @cached_property
    def linear_predictor(self) -> Numbers:
        return linear_predictor(self.recipe, self.estimates, self.frame)

    def maximizer(self, blocks: Blocks) -> Maximizer:
        return self.kind.maximizer(self.frame, blocks, self.recipe.formula.intercept)

    def row_scores(self) -> Iterator[RowScores]:
        scores = self.maximizer(self.recipe.blocks).row_scores(self.maximum)
        yield RowScores(scores, np.ones(self.frame.n), self.maximum.optimum.root.T)

    @cached_property
    def null_deviance(self) -> float:
        return self.maximizer([]).fit([]).deviance

    def problems(self) -> list[str]:
        if self.maximum.sound:
            return near_aliasing(self.recipe, self.maximum.span)
        return [self.kind.warning(self.maximum, self.frame, self.recipe.blocks)]

    def profile(self, parameter: int) -> Profile | None:
        return None

    def statistics(self) -> Mapping[str, float]:
        return {"edf": self.estimates.rank}
