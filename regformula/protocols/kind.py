"""A kind of model, and one fit of it. Each makes the other, so they are defined together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from regformula.design.design import Design
from regformula.design.recipe import Recipe
from regformula.errors import ModelError
from regformula.numerics.arrays import Numbers
from regformula.numerics.families import Family
from regformula.protocols.covariance import RowScores
from regformula.protocols.estimates import Estimates, Parameter
from regformula.protocols.nested_tests import AnovaTest
from regformula.protocols.record import Record
from regformula.protocols.scorer import Blocks, Folds, Scorer
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits
from regformula.protocols.views import Check, Panel
from regformula.tables.cells import Format
from regformula.tables.table import Part, Table

type Columns = dict[str, tuple[Format, Any]]
# Gives the least deviance with one parameter moved so far from its estimate, or NaN if none.
type Profile = Callable[[float], float]


def _no_rows() -> ModelError:
    return ModelError(
        "This needs the rows of the fit, and a model that was read from a file has none. It takes "
        "predict(fit, newdata), summary(), linearHypothesis() and confint(fit, vcov=vcov). For the "
        "rest, fit its formula to the data again."
    )


class _NoData:
    """Stands for each part of a fit that a saved model lacks."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else _no_rows()


NO_DATA: Any = _NoData()


class Remembered(NamedTuple):
    """What a saved model knows of its rows."""

    response_mean: float
    warnings: tuple[str, ...]


class Stored(NamedTuple):
    """A saved model, checked as far as all kinds are alike."""

    recipe: Recipe
    values: np.ndarray
    root: np.ndarray
    # The fields of `Estimates`, but for the ancillary parameters. The span has no `inverse`.
    fields: dict[str, Any]
    # What `Estimates.particulars` gave.
    particulars: Record
    remembered: Remembered


class Kind(Traits):
    """One way to model a response. It holds its options, such as a link, and no data."""

    # The arguments of its function that `update` can change, beyond those of `lm`.
    options: tuple[str, ...]
    # The error distribution and link, for users who ask a model for them.
    family: Family | None = None
    # Whether R's `anova` makes a test when none is named.
    anova_tests_by_default = True

    @abstractmethod
    def changed(self, **options: Any) -> Kind:
        """Give the kind that some other options make."""

    @property
    def settings(self) -> dict[str, Any]:
        """Give the options that a saved model keeps."""
        return {name: getattr(self, name) for name in self.options}

    @classmethod
    def of_settings(cls, settings: Record) -> Self:
        return cls(**{name: settings.text(name) for name in cls.options})

    @abstractmethod
    def restored(self, stored: Stored) -> Fit:
        """Make the fit of a saved model, with `NO_DATA` for each part that has a value by row."""

    def shared_with(self, other: Kind) -> Kind | None:
        """Give the kind as which models of both are judged, or None if they have none."""
        return self if self == other else None

    def extends(self, other: Kind) -> bool:
        """Tell whether another kind is this one with a parameter at the edge of its range."""
        return False

    @abstractmethod
    def fit(self, design: Design, scorer: Scorer | None = None) -> Fit:
        """Fit a design, and give no warnings. A scorer of the same rows may save some work."""

    @abstractmethod
    def scorer(
        self,
        design: Design,
        scope: Blocks,
        *,
        folds: Folds | None = None,
        press: bool = False,
        fit: Fit | None = None,
    ) -> Scorer:
        """Make a scorer of models within some blocks. A fit to the same rows may save some work.

        Its error is the loss on `folds`, PRESS if the kind has sums of squares, or absent.
        """

    @abstractmethod
    def anova(self, fits: Sequence[Fit], test: AnovaTest | None) -> Table:
        """Test the terms of one model in order, or several comparable models against each other."""


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    """A recipe and estimates, which are all that prediction needs, and the rows behind them."""

    kind: Kind
    recipe: Recipe
    estimates: Estimates
    _design: Design | Remembered

    @property
    def has_rows(self) -> bool:
        return isinstance(self._design, Design)

    @property
    def design(self) -> Design:
        if isinstance(self._design, Remembered):
            raise _no_rows()
        return self._design

    @property
    def response_mean(self) -> float:
        if isinstance(self._design, Remembered):
            return self._design.response_mean
        sums = self._design.rows.map(lambda p: (p.prior_weights @ p.y, p.prior_weights.sum()))
        return float(np.divide(*np.sum(sums, axis=0)))

    @property
    def remembered(self) -> Remembered:
        if isinstance(self._design, Remembered):
            return self._design
        return Remembered(self.response_mean, tuple(self.problems()))

    @cached_property
    def parameters(self) -> list[Parameter]:
        recipe = self.recipe
        width, classes = len(recipe.columns), recipe.encoding.classes
        return self.kind.parameters(width, recipe.formula.intercept, classes)

    @cached_property
    def names(self) -> list[str]:
        columns = self.recipe.columns
        return [parameter.name(columns) for parameter in self.parameters]

    @property
    def coefficient_places(self) -> list[int]:
        return [i for i, parameter in enumerate(self.parameters) if parameter.is_coefficient]

    @property
    def aliased(self) -> list[str]:
        """Name the columns that have no estimate."""
        return [self.recipe.columns[column] for column in self.estimates.span.aliased]

    @property
    def terms(self) -> tuple[str, ...]:
        return self.recipe.formula.labels

    @property
    def scores(self) -> Scores:
        return self.estimates.scores(len(self.terms))

    @property
    def family(self) -> Family | None:
        return self.kind.family

    @property
    def event(self) -> str | None:
        """Name the class whose chance is modelled, if there is one such."""
        return None

    @property
    def n_observations(self) -> float:
        """Count the observations, which for most kinds is what `nobs` does."""
        return self.estimates.nobs

    def undefined(self, what: str) -> ModelError:
        return ModelError(f"{what} is not defined for {self.kind.description}.")

    def with_dispersion(self, dispersion: float) -> Fit:
        """Give the same fit, with standard errors and z tests that take a dispersion as known."""
        raise ModelError(
            f"There is no dispersion to set for {self.kind.description}. Leave out `dispersion`."
        )

    # By row.

    @property
    @abstractmethod
    def row_labels(self) -> pd.Index:
        """Give the labels of the rows used, in the order of the values below."""

    @property
    @abstractmethod
    def linear_predictor(self) -> np.ndarray: ...

    @property
    def fitted(self) -> Numbers:
        return self.estimates.response(self.linear_predictor)

    def residuals(self, type: str) -> np.ndarray:
        """Give residuals of one of the kind's types."""
        raise self.undefined("A residual")

    def leverage_weights(self) -> np.ndarray:
        """Give the weights of the least-squares problem that the estimates solve."""
        raise self.undefined("Leverage, on which the measures of influence rest,")

    @abstractmethod
    def row_scores(self) -> Iterator[RowScores]:
        """Give the rows' scores in order, a chunk at a time."""

    def row_diagnostics(self) -> Mapping[str, np.ndarray]:
        """Give the columns that `augment` adds after the fitted values."""
        return {}

    # Of the whole.

    @property
    @abstractmethod
    def null_deviance(self) -> float: ...

    @abstractmethod
    def problems(self) -> list[str]:
        """Say why the fit cannot be taken at its word."""

    @abstractmethod
    def profile(self, parameter: int) -> Profile | None:
        """Give a coefficient's profile, or None if its interval is Wald's."""

    @abstractmethod
    def statistics(self) -> Mapping[str, float]:
        """Give the measures of `glance` that come before the likelihood."""

    @abstractmethod
    def checks(self) -> Mapping[str, Check]:
        """Give the rows of `diagnose`."""

    @abstractmethod
    def panels(self) -> list[Panel]:
        """Give the panels of `plot`."""

    # As R lays it out.

    @abstractmethod
    def printed(self, notes: Sequence[str]) -> list[Part]: ...

    @abstractmethod
    def coefficient_table(self) -> Table:
        """Give the table of the summary, with a row for each parameter."""

    def with_known_shape(self) -> Fit:
        """Give the fit whose terms R tests in `anova` and `Anova`, which hold any theta fixed."""
        return self

    def term_table(self) -> Table | None:
        """Give a table of terms, if the summary shows that in the place of the coefficients."""
        return None

    @abstractmethod
    def summarised(self, notes: Sequence[str]) -> list[Part]: ...
