"""The distributions of a glm's response, after McCullagh and Nelder's Generalized Linear Models."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from regformula.numerics.arrays import Numbers
from regformula.numerics.distributions import normal_constant
from regformula.numerics.saturated_counts import perfect_fit


class Distribution(ABC):
    """A variance function, and the deviance and likelihood that go with it."""

    # The means lie strictly between these.
    low: ClassVar[float] = 0
    high: ClassVar[float] = np.inf
    # The responses at an end of that range, towards which a mean can run for ever.
    ends: ClassVar[tuple[int, ...]] = ()
    canonical_link: ClassVar[str]
    # The links under which the log-likelihood has one peak: it is concave in the predictor.
    concave_links: ClassVar[tuple[str, ...]]
    # Whether the likelihood has a dispersion among its parameters.
    has_dispersion: ClassVar[bool] = True
    # Whether the deviance changes with the units of the response.
    has_units: ClassVar[bool] = False
    # Whether responses are shares of some trials.
    has_trials: ClassVar[bool] = False

    @abstractmethod
    def variance(self, mu: np.ndarray) -> Numbers: ...

    @abstractmethod
    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers: ...

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        """Give R's starting means, which decide the count of iterations that it prints."""
        return y

    def can_give(self, y: np.ndarray) -> bool:
        """Tell whether responses that are in range have any likelihood."""
        return True

    def has_deviance(self, y: np.ndarray) -> bool:
        """Tell whether the deviance of some responses is least at the estimates."""
        return True

    def exact_deviance(self, y: np.ndarray, weights: np.ndarray) -> float:
        """Give the deviance below which a fit is exact, but for rounding."""
        return float(self.unit_deviance(y, y * (1 + 1e-11)) @ weights) if self.has_units else 0.0

    def profile(self, deviance: Numbers, n: int, total_weight: float) -> Numbers:
        """Give the part of -2 log L that changes with the deviance.

        As in R, a dispersion is taken to be the mean deviance.
        """
        return deviance

    @abstractmethod
    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        """Give the rest of -2 log L. Any fit's means serve."""


class Gaussian(Distribution):
    low = -np.inf
    canonical_link, concave_links = "identity", ("identity",)
    has_units = True

    def variance(self, mu: np.ndarray) -> Numbers:
        return np.ones_like(mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        return (y - mu) ** 2

    def profile(self, deviance: Numbers, n: int, total_weight: float) -> Numbers:
        return n * np.log(deviance / n)

    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        return normal_constant(len(y), np.log(weights).sum())


class InverseGaussian(Distribution):
    canonical_link, concave_links = "1/mu^2", ("1/mu^2", "inverse")
    has_units = True

    def variance(self, mu: np.ndarray) -> Numbers:
        return mu**3

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        return (y - mu) ** 2 / (y * mu**2)

    def profile(self, deviance: Numbers, n: int, total_weight: float) -> Numbers:
        return total_weight * np.log(deviance / total_weight)

    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        return normal_constant(weights.sum(), -3 * np.log(y) @ weights)


class Gamma(Distribution):
    canonical_link, concave_links = "inverse", ("inverse", "log")

    def variance(self, mu: np.ndarray) -> Numbers:
        return np.square(mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        return 2 * ((y - mu) / mu - np.log(y / mu))

    def exact_deviance(self, y: np.ndarray, weights: np.ndarray) -> float:
        return float(1e-14 * weights.sum())

    def profile(self, deviance: Numbers, n: int, total_weight: float) -> Numbers:
        shape = total_weight / deviance
        # ln Gamma(s) + s - s ln s, by Stirling's series where the parts would cancel.
        series = np.log(2 * np.pi / shape) / 2 + 1 / (12 * shape)
        direct = special.gammaln(shape) + shape * (1 - np.log(shape))
        return total_weight * (2 * np.where(shape > 1e4, series, direct) + 1)

    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        return float(2 * np.log(y) @ weights)


def _are_binary(y: np.ndarray) -> bool:
    return not np.count_nonzero(y * y != y)


class Binomial(Distribution):
    high, ends = 1, (0, 1)
    canonical_link, concave_links = "logit", ("logit", "probit", "cloglog", "log", "identity")
    has_dispersion, has_trials = False, True

    def variance(self, mu: np.ndarray) -> Numbers:
        return mu * (1 - mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        if _are_binary(y):
            return -2 * np.log(np.abs(1 - y - mu))
        return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        return (weights * y + 0.5) / (weights + 1)

    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        size = weights if trials is None or trials.max() <= 1 else trials
        total = np.round(size)
        if _are_binary(y) and np.array_equal(size, total):
            return 0.0
        # R rounds counts that are not whole, and only then do the means matter.
        hits = np.round(size * y)
        log_ways = -np.log1p(total) - special.betaln(hits + 1, total - hits + 1)
        log_chances = log_ways + hits * np.log(mu) + (total - hits) * np.log1p(-mu)
        return float(-2 * log_chances @ (weights / size) - self.unit_deviance(y, mu) @ weights)


class Poisson(Distribution):
    ends = (0,)
    canonical_link, concave_links = "log", ("log", "identity", "sqrt")
    has_dispersion = False

    def variance(self, mu: np.ndarray) -> Numbers:
        return mu

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        return 2 * (y * np.log(np.where(y > 0, y, 1) / mu) - (y - mu))

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        return y + 0.1

    def can_give(self, y: np.ndarray) -> bool:
        return bool(np.abs(y - np.round(y)).max() <= 1e-7)

    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        if not self.can_give(y):
            return np.inf
        if y.max() < len(y):
            # Counts repeat, so each is worked out once.
            weights = np.bincount(np.round(y).astype(int), weights)
            y = np.arange(len(weights))
        return float(-2 * (special.xlogy(y, y) - y - special.gammaln(y + 1)) @ weights)


class NegativeBinomial(Distribution):
    """Counts of variance mu + mu^2 / theta. Each form keeps its digits at the Poisson limit."""

    ends = (0,)
    # The canonical link, log(mu / (mu + theta)), is not one of R's.
    canonical_link, concave_links = "", ("log",)
    has_dispersion = False

    def __init__(self, theta: float) -> None:
        self.theta = theta

    def variance(self, mu: np.ndarray) -> Numbers:
        return mu + mu**2 / self.theta

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        theta = self.theta
        # ln((y + theta) / (mu + theta)), from whichever side keeps its digits.
        log_ratio = np.copysign(np.log1p(np.abs(y - mu) / (np.minimum(y, mu) + theta)), y - mu)
        return 2 * (y * np.log(np.where(y > 0, y, 1) / mu) - (y + theta) * log_ratio)

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        return np.where(y == 0, 1 / 6, y)

    def constant(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        counts, inverse = np.unique(y, return_inverse=True)
        return float(-2 * perfect_fit(counts, self.theta) @ np.bincount(inverse, weights))


class QuasiProportion(Binomial):
    """The variance mu(1-mu) of `quasi`, which R starts elsewhere than a binomial."""

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        return np.clip(y, 0.001, 0.999)


class QuasiCount(Poisson):
    """The variance mu of `quasi`, which R starts elsewhere than a Poisson."""

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        return np.where(y == 0, 0.1, y)


class QuasiAmount(Gamma):
    """The variance mu^2 of `quasi`, with R's stand-in for the infinite deviance of a zero."""

    ends = (0,)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> Numbers:
        return np.maximum(2 * ((y - mu) / mu - np.log(np.where(y > 0, y, 1) / mu)), 0)

    def start(self, y: np.ndarray, weights: np.ndarray) -> Numbers:
        return np.where(y == 0, 0.1, y)

    def has_deviance(self, y: np.ndarray) -> bool:
        return bool(y.min() > 0)
