"""A way to search: it runs a scorer and a criterion, and leaves a trail of models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regformula.language.terms import Formula
from regformula.protocols.nested_tests import Result
from regformula.protocols.scorer import Blocks, Scorer
from regformula.protocols.scores import Scores
from regformula.selection.criteria import Criterion
from regformula.selection.scope import Candidate, Scope


class Position(NamedTuple):
    """Where a model stands on a trail, in terms that the same search on other rows can follow."""

    level: int  # the moves that led to it, or its terms
    rivals: int = 0  # the better models on the same level


class Shortfall(NamedTuple):
    """What a search of subsets had left to do when it was stopped."""

    # The scores of no real model: every model that it did not reach is at least as bad as one of
    # them. None if nothing is known of those models.
    floors: Scores | None
    share_left: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Trail:
    """The models that a search lists."""

    scope: Scope
    models: list[Candidate]
    scores: Scores
    best: int
    n_evaluated: int
    # Only on a path: each model's formula, and the moves between them, such as "- x". After a
    # setback there is one more of each, for the model that R's `step` gives but does not list.
    formulas: list[Formula] | None = None
    moves: list[str] | None = None
    # Only on a path whose moves had robust tests.
    tests: Result | None = None
    # Only for subsets.
    shortfall: Shortfall | None = None
    is_interrupted: bool = False

    def formula(self, i: int) -> Formula:
        return self.scope.formula_of(self.models[i]) if self.formulas is None else self.formulas[i]

    @property
    def winner(self) -> Formula:
        had_setback = self.formulas is not None and len(self.formulas) > len(self.models)
        return self.formula(-1 if had_setback else self.best)

    @cached_property
    def contenders(self) -> np.ndarray:
        """Give the positions of the models that meet the constraints, each model once."""
        if self.moves is None:
            return np.arange(len(self.models))
        first: dict[frozenset[int], int] = {}
        for i, model in enumerate(self.models):
            if self.scope.constraints.allows(model):
                first.setdefault(frozenset(model), i)
        return np.array(list(first.values()))

    @cached_property
    def blocks(self) -> list[Blocks]:
        return [self.scope.blocks(model) for model in self.models]


@dataclass(frozen=True)
class Method(ABC):
    """Which models of a scope to try, and in what order."""

    scope: Scope

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def first_model(self) -> Candidate: ...

    @property
    def stops_at_first_optimum(self) -> bool:
        return False

    @abstractmethod
    def search(self, scorer: Scorer, criterion: Criterion, *, quiet: bool = False) -> Trail: ...

    def overlooked(self, trail: Trail, scorer: Scorer, criterion: Criterion) -> Candidate | None:
        """Find a better model that a charge for terms kept the search from reaching."""
        return None

    @abstractmethod
    def position_of(self, trail: Trail, i: int) -> Position: ...

    @abstractmethod
    def model_at(
        self, position: Position | None, scorer: Scorer, criterion: Criterion
    ) -> Candidate:
        """Search quietly for the winner alone, or for the model nearest to a position."""

    @abstractmethod
    def obstacle_to_following(self, criterion: Criterion) -> str | None:
        """Say why `selective` cannot follow this search while the response moves."""

    @abstractmethod
    def best_of_each_size(self, scorer: Scorer, criterion: Criterion) -> dict[int, Candidate]:
        """Search quietly for the best model of each number of terms."""
