"""The criteria that judge each move by a test: the usual one, or a robust Wald test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regformula.design.design import Design
from regformula.errors import ModelError
from regformula.models.covariance import VcovLike, vcov_name
from regformula.numerics.arrays import Numbers
from regformula.protocols.kind import Kind
from regformula.protocols.loss import Loss, Measures
from regformula.protocols.nested_tests import F, Result, Test
from regformula.protocols.scorer import Scorer
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits
from regformula.selection.criteria import Aic, Shown
from regformula.selection.scope import Candidate, Scope
from regformula.selection.wald_moves import WaldMoves


@dataclass(frozen=True)
class PRule(Aic):
    """Adds a term whose p-value is below `enter`, and drops one whose p-value is above `remove`.

    It has no value of its own, so tables show AIC.
    """

    name, title, needs_likelihood, tests_moves = "p", "p-value", False, True
    gives_weights = False
    enter: float = 0.05
    remove: float = 0.05
    test: Test = F

    @property
    def description(self) -> str:
        return f"{self.title} (enter below {self.enter:g}, leave above {self.remove:g})"

    def check(self, kind: Traits, design: Design) -> None:
        if caveat := kind.ratio_caveat(design.rows):
            raise ModelError(f"{caveat} To search, use criterion='cv'.")

    def on(self, scorer: Scorer, scope: Scope) -> Self:
        return replace(self.sized(scorer), test=scorer.kind.tests.p_rule)

    def _result(self, before: Scores, after: Scores) -> Result:
        return self.test.of_moves(before, after, self.n)

    def keys(
        self, before: Scores, after: Scores, adding: np.ndarray, allowed: Numbers = True
    ) -> Numbers:
        result = self._result(before, after)
        log_p = result.test.log_p(result)
        keys = np.where(adding, log_p - np.log(self.enter), np.log(self.remove) - log_p)
        keys = np.where(allowed & ~np.isnan(keys), keys, np.inf)
        # A term leaves whenever one can, and only otherwise does one enter.
        can_leave = ((keys < -self.tolerance) & ~adding).any(axis=0)
        return np.where(adding & can_leave, np.inf, keys)

    def thresholds(self, adding: np.ndarray) -> np.ndarray:
        return np.where(adding, self.enter, self.remove)

    def trace_keys(self, current: Scores, after: Scores, adding: np.ndarray) -> np.ndarray:
        return np.append(0, self.keys(current, after, adding))

    def shown(self, scorer: Scorer, scores: Scores) -> Shown:
        return Shown(Aic.title, self.value(scores))

    @classmethod
    def in_report(cls, measures: Measures, loss: Loss, n: float) -> None:
        return None


@dataclass(frozen=True, eq=False)
class RobustPRule(PRule):
    """Goes by Wald's tests with a robust covariance."""

    vcov: VcovLike = "HC3"
    moves: WaldMoves | None = None
    tests: Result | None = None

    @property
    def covariance(self) -> VcovLike:
        return self.vcov

    @property
    def notes(self) -> list[str]:
        return [f"Moves are tested by Wald's test. Covariance: {vcov_name(self.vcov)}."]

    def check(self, kind: Traits, design: Design) -> None:
        """Wald's tests hold where the likelihood ratio does not."""

    def fitting(self, kind: Kind, design: Design, scope: Scope, scorer: Scorer) -> Self:
        return replace(self, moves=WaldMoves(kind, design, scope, scorer, self.vcov))

    def tests_of(self, model: Candidate, terms: Sequence[int]) -> Result | None:
        return None if self.moves is None else self.moves(model, terms)

    def given_tests(self, tests: Result | None) -> Self:
        return replace(self, tests=tests)

    def _result(self, before: Scores, after: Scores) -> Result:
        assert self.tests is not None
        return self.tests
