"""What a fit has learned, apart from its rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from regformula.design.coding import Block
from regformula.design.rows import Frame, Reevaluation
from regformula.numerics.arrays import Numbers
from regformula.numerics.distributions import two_sided_tail
from regformula.numerics.span import Span
from regformula.protocols.covariance import NEGLIGIBLE_ERROR, Covariance
from regformula.protocols.loss import Predictor
from regformula.protocols.nested_tests import Dispersion, F, Result
from regformula.protocols.scores import Scores
from regformula.tables.cells import Format

INTERCEPT = "(Intercept)"


class Parameter(NamedTuple):
    """What one estimate stands for. One that has no column has a label."""

    column: int | None
    label: str = ""
    # Whether `coef` gives it. A threshold, say, is not a coefficient.
    is_coefficient: bool = True
    # The class whose predictor it belongs to, if each class has its own.
    outcome: str | None = None

    def short_name(self, columns: Sequence[str]) -> str:
        return self.label if self.column is None else columns[self.column]

    def name(self, columns: Sequence[str]) -> str:
        name = self.short_name(columns)
        return name if self.outcome is None else f"{self.outcome}:{name}"


@lru_cache(maxsize=64)
def plain_slopes(width: int) -> tuple[Parameter, ...]:
    """Give each column one parameter, which takes its name."""
    return tuple(map(Parameter, range(width)))


class FStatistic(NamedTuple):
    """The test of all terms together."""

    value: float
    numdf: int
    dendf: float

    @property
    def p_value(self) -> float:
        return float(Result(F, self.value * self.numdf, self.numdf, self.dendf).p)


class Explained(NamedTuple):
    """The measures that only sums of squares have."""

    r_squared: float = np.nan
    adj_r_squared: float = np.nan
    sigma: float = np.nan
    fstatistic: FStatistic | None = None


def _unless_zero(robust_errors: Numbers, own_errors: Numbers) -> Numbers:
    return np.where(robust_errors < NEGLIGIBLE_ERROR * own_errors, np.nan, robust_errors)


@dataclass(frozen=True, eq=False)
class Estimates(ABC):
    """The parameters, their information and their likelihood. It holds no rows.

    A row's linear predictor is `level + slopes @ (x - span.center)`, plus its offset. Where a row
    has several, they lie along a first axis of `level`, `slopes` and the predictors.
    """

    span: Span
    level: Numbers
    slopes: np.ndarray  # zero where aliased
    # The parameters that turn a linear predictor into a prediction, such as thresholds.
    ancillary: np.ndarray
    # R's count of observations, and of the parameters that they have to support.
    nobs: float
    rank: int
    root_deviance: float
    log_likelihood: float
    # The root of the dispersion, and the degrees of freedom of t statistics: infinite for z.
    dispersion: Dispersion
    # The rank, and a dispersion if the likelihood has one.
    n_parameters: int
    # What standard errors and Wald tests go by, if that is not the model's own covariance.
    robust: Covariance | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """Give the parameters, in the order that their kind lists them. An aliased one is NaN."""

    @property
    @abstractmethod
    def root(self) -> np.ndarray:
        """Give L, with L L' the inverse of the information. An aliased parameter's row is NaN."""

    @abstractmethod
    def predictor_errors(self, X: np.ndarray) -> Numbers:
        """Give the standard error of each row's linear predictor."""

    @abstractmethod
    def response(self, eta: np.ndarray) -> Numbers:
        """Turn linear predictors into means, or into an array row of chances for each class."""

    def response_slope(self, eta: np.ndarray) -> Numbers:
        """Give the slope of `response`, if that is one mean for each row."""
        raise NotImplementedError

    def survival(self, eta: np.ndarray, rows: Frame, times: np.ndarray) -> Numbers:
        """Give an array row for each time, if the response is a time to an event."""
        raise NotImplementedError

    @property
    def deviance(self) -> float:
        return self.root_deviance * self.root_deviance

    @property
    def df_residual(self) -> float:
        return self.nobs - self.rank

    @property
    def neg2_log_lik(self) -> float:
        """Give AIC less twice the rank, on the scale that `step` prints."""
        return 2 * (self.n_parameters - self.rank - self.log_likelihood)

    @property
    def explained(self) -> Explained:
        return Explained()

    @property
    def particulars(self) -> dict[str, Any]:
        """Give the numbers that a saved model of this kind needs, beyond those of all kinds."""
        return {}

    def criterion(self, penalty: float) -> float:
        """Give -2 log L, plus a penalty for each parameter."""
        return float(penalty * self.n_parameters - 2 * self.log_likelihood)

    @cached_property
    def own_covariance(self) -> Covariance:
        """Give the covariance that holds if the model is right."""
        return Covariance(self.root, *self.dispersion)

    @property
    def covariance(self) -> Covariance:
        return self.robust or self.own_covariance

    @property
    def covariance_name(self) -> str | None:
        return self.covariance.name

    @cached_property
    def standard_errors(self) -> Numbers:
        errors = self.covariance.errors
        errors[np.isnan(self.values)] = np.nan
        return errors if self.robust is None else _unless_zero(errors, self.own_covariance.errors)

    def errors_of(self, places: np.ndarray, weights: np.ndarray) -> Numbers:
        """Give the errors of sums of some parameters, whose weights are the array's columns."""
        own = self.own_covariance.errors_of(places, weights)
        return (
            own
            if self.robust is None
            else _unless_zero(self.robust.errors_of(places, weights), own)
        )

    def wald_statistic(
        self, places: Numbers, weights: np.ndarray | None = None, targets: Numbers = 0
    ) -> float:
        """Test that some parameters, or the sums that `weights` make of them, equal targets."""
        values = self.values[places] if weights is None else weights @ self.values[places]
        return self.covariance.wald_statistic(
            self.own_covariance, places, weights, values - targets
        )

    def test_columns(
        self, df: float | None = None, places: Numbers = slice(None)
    ) -> dict[str, tuple[Format, Any]]:
        """Give R's four columns: the estimates, their errors, t or z, and p."""
        df = self.covariance.df if df is None else df
        values, errors = self.values[places], self.standard_errors[places]
        letter = "z" if np.isinf(df) else "t"
        return {
            "Estimate": (Format.ESTIMATE, values),
            "Std. Error": (Format.ESTIMATE, errors),
            f"{letter} value": (Format.STATISTIC, values / errors),
            f"Pr(>|{letter}|)": (Format.P_VALUE, two_sided_tail(values / errors, df)),
        }

    def scores(self, n_terms: int) -> Scores:
        sigma = self.dispersion.sigma
        return Scores(self.rank, n_terms, self.root_deviance, self.neg2_log_lik, sigma, np.nan)

    def linear_predictor(self, X: np.ndarray, rows: Frame) -> Numbers:
        """Predict rows, whose columns are the array rows of X. Those outside the span get NaN."""
        centred = X - self.span.center[:, None]
        eta = np.asarray(self.level)[..., None] + self.slopes @ centred + rows.offsets
        return np.where(self.span.can_predict(X), eta, np.nan) if self.span.null_space.size else eta

    def link_errors(self, X: np.ndarray, rows: Frame) -> Numbers:
        """Give the standard errors of `linear_predictor`."""
        return self.predictor_errors(X)

    def predictor(self, blocks: Sequence[Block], relearning: Reevaluation | None) -> Predictor:
        level, slopes, ancillary = np.array([self.level]), self.slopes[None], self.ancillary[None]
        return Predictor(blocks, self.span.center, level, slopes, ancillary, relearning)
