"""Error distributions and links, after McCullagh and Nelder's Generalized Linear Models.

Probabilities are kept a machine epsilon inside their range, so that a separated fit stays finite
and stops at the same iteration as R's.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from regformula.errors import ArgumentError, one_of

_EPS = sys.float_info.epsilon
Curve: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Link(NamedTuple):
    """A link, its inverse, and the slope of the mean given both the predictor and the mean."""

    predictor: Curve
    mean: Curve
    slope: Callable[[np.ndarray, np.ndarray], np.ndarray]


def _inside(probability: np.ndarray) -> np.ndarray:
    return np.clip(probability, _EPS, 1 - _EPS, out=probability)


def _logistic(eta: np.ndarray) -> np.ndarray:
    odds = np.negative(eta)
    np.exp(odds, out=odds)
    odds += 1
    return _inside(np.divide(1, odds, out=odds))


_LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta)),
    "log": Link(np.log, lambda eta: np.maximum(np.exp(eta), 1e-150), lambda eta, mu: mu),
    "sqrt": Link(np.sqrt, lambda eta: np.where(eta > 0, eta**2, np.nan), lambda eta, mu: 2 * eta),
    "inverse": Link(lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -(mu**2)),
    "1/mu^2": Link(lambda mu: mu**-2.0, lambda eta: eta**-0.5, lambda eta, mu: -(mu**3) / 2),
    "logit": Link(special.logit, _logistic, lambda eta, mu: mu * (1 - mu)),
    "probit": Link(
        special.ndtri,
        lambda eta: _inside(special.ndtr(eta)),
        lambda eta, mu: np.maximum(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), _EPS),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _inside(0.5 + np.arctan(eta) / np.pi),
        lambda eta, mu: np.maximum(1 / (np.pi * (1 + eta**2)), _EPS),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _inside(-np.expm1(-np.exp(eta))),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(eta)), _EPS),
    ),
}


def _binomial_deviance(y: np.ndarray, mu: np.ndarray) -> np.ndarray:
    if np.all((y == 0) | (y == 1)):
        return -2 * np.log(np.abs(1 - y - mu))
    return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))


def _poisson_deviance(y: np.ndarray, mu: np.ndarray) -> np.ndarray:
    return 2 * (y * np.log(np.where(y > 0, y, 1) / mu) - (y - mu))


def are_counts(y: np.ndarray) -> bool:
    """Tell whether responses are whole enough to have a Poisson likelihood."""
    return np.allclose(y, np.round(y), 0, 1e-7)


def _gamma_profile(shape: Any) -> Any:
    """Give ln Gamma(s) + s - s ln s, by Stirling's series where the parts would cancel."""
    series = np.log(2 * np.pi / shape) / 2 + 1 / (12 * shape)
    return np.where(shape > 1e4, series, special.gammaln(shape) + shape * (1 - np.log(shape)))


class _Distribution(NamedTuple):
    variance: Curve
    deviance: Callable[[np.ndarray, np.ndarray], np.ndarray]
    low: float
    high: float
    canonical_link: str
    # The links under which the log-likelihood has one peak: it is concave in the predictor.
    concave_links: tuple[str, ...]


_DISTRIBUTIONS = {
    "gaussian": _Distribution(
        np.ones_like, lambda y, mu: (y - mu) ** 2, -np.inf, np.inf, "identity", ("identity",)
    ),
    "binomial": _Distribution(
        lambda mu: mu * (1 - mu), _binomial_deviance, 0, 1, "logit",
        ("logit", "probit", "cloglog", "log", "identity"),
    ),
    "poisson": _Distribution(
        lambda mu: mu, _poisson_deviance, 0, np.inf, "log", ("log", "identity", "sqrt")
    ),
    "Gamma": _Distribution(
        np.square, lambda y, mu: 2 * ((y - mu) / mu - np.log(y / mu)), 0, np.inf, "inverse",
        ("inverse", "log"),
    ),
    "inverse.gaussian": _Distribution(
        lambda mu: mu**3, lambda y, mu: (y - mu) ** 2 / (y * mu**2), 0, np.inf, "1/mu^2",
        ("1/mu^2", "inverse"),
    ),
}  # fmt: skip


@dataclass(frozen=True, repr=False)
class Family:
    """An error distribution and a link, by R's names."""

    name: str
    link: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", one_of("link", self.link, list(_LINKS)))

    def __repr__(self) -> str:
        return f"\nFamily: {self.name}\nLink function: {self.link}\n"

    @property
    def base(self) -> str:
        """Name the distribution whose variance function this family has."""
        return self.name.removeprefix("quasi")

    @property
    def quasi(self) -> bool:
        return self.name != self.base

    @property
    def fixed_dispersion(self) -> bool:
        return self.name in ("binomial", "poisson")

    @property
    def canonical(self) -> bool:
        return self.link == self.distribution.canonical_link

    @property
    def concave(self) -> bool:
        """Tell whether every start that converges leads to the same fit."""
        return self.link in self.distribution.concave_links

    @property
    def edges(self) -> list[tuple[float, int]]:
        """List the finite ends of the valid linear predictors, each with the side that is valid."""
        law = self.distribution
        low = max(law.low, 0) if self.link in ("sqrt", "1/mu^2") else law.low
        ends = np.sort(self.curves.predictor(np.array([low, law.high], dtype=float)))
        if self.link == "inverse" and low < 0:
            return []
        return [(float(end), side) for end, side in zip(ends, (1, -1)) if np.isfinite(end)]

    @property
    def linear(self) -> bool:
        """Tell whether the fit is plain least squares."""
        return self.name == "gaussian" and self.link == "identity"

    @property
    def curves(self) -> Link:
        return _LINKS[self.link]

    @property
    def distribution(self) -> _Distribution:
        return _DISTRIBUTIONS[self.base]

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Give R's starting means, which decide the count of iterations that it prints."""
        if self.base == "binomial":
            return (weights * y + 0.5) / (weights + 1)
        return y + 0.1 if self.base == "poisson" else y

    def deviance(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray) -> Any:
        """Sum the deviance over the last axis. It is NaN where a mean is out of range."""
        law = self.distribution
        valid = (mu.min(axis=-1) > law.low) & (mu.max(axis=-1) < law.high)
        return np.where(valid, law.deviance(y, mu) @ weights, np.nan)

    def score(self, y: np.ndarray, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """Give the log-likelihood's slope in each linear predictor, for unit weights."""
        if self.canonical and self.link in ("logit", "log"):
            return y - mu
        return (y - mu) * self.curves.slope(eta, mu) / self.distribution.variance(mu)

    def information(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """Give the log-likelihood's expected curvature in each predictor, for unit weights."""
        if self.canonical and self.link in ("logit", "log"):
            return self.distribution.variance(mu)
        information = self.curves.slope(eta, mu) ** 2 / self.distribution.variance(mu)
        # Separated rows must keep some weight, or their columns would look aliased.
        return np.maximum(information, _EPS / 2) if self.base == "binomial" else information

    def profile(self, deviance: Any, n: int, weight: float) -> Any:
        """Give the part of -2 log L that changes with the deviance, given the total weight."""
        if self.name == "gaussian":
            return n * np.log(deviance / n)
        if self.name == "inverse.gaussian":
            return weight * np.log(deviance / weight)
        if self.name == "Gamma":
            # This deviance has no units, so below a fixed size it is rounding error.
            return weight * (2 * _gamma_profile(weight / np.maximum(deviance, 1e-14 * weight)) + 1)
        return deviance

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        """Give R's log-likelihood, in which a dispersion is estimated by the mean deviance."""
        if self.quasi:
            return np.nan
        if self.name == "binomial":
            size = weights if trials is None or trials.max() <= 1 else trials
            hits, total = np.round(size * y), np.round(size)
            ways = -np.log1p(total) - special.betaln(hits + 1, total - hits + 1)
            each = ways + hits * np.log(mu) + (total - hits) * np.log1p(-mu)
            return float(each @ (weights / size))
        if self.name == "poisson":
            each = y * np.log(mu) - mu - special.gammaln(y + 1)
            return float(each @ weights) if are_counts(y) else -np.inf
        n, weight = len(y), weights.sum()
        if self.name == "gaussian":
            rest = n * (np.log(2 * np.pi) + 1) - np.log(weights).sum()
        elif self.name == "Gamma":
            rest = 2 * np.log(y) @ weights
        else:
            rest = weight * (np.log(2 * np.pi) + 1) + 3 * np.log(y) @ weights
        return float(-(self.profile(self.deviance(y, mu, weights), n, weight) + rest) / 2)


def gaussian(link: str = "identity") -> Family:
    """Normal errors."""
    return Family("gaussian", link)


def binomial(link: str = "logit") -> Family:
    """Events or proportions. Other links: `probit`, `cloglog`, `cauchit`, `log`."""
    return Family("binomial", link)


def poisson(link: str = "log") -> Family:
    """Counts. Other links: `identity`, `sqrt`."""
    return Family("poisson", link)


def Gamma(link: str = "inverse") -> Family:
    """Positive amounts whose spread grows with their mean. Other links: `log`, `identity`."""
    return Family("Gamma", link)


def inverse_gaussian(link: str = "1/mu^2") -> Family:
    """Positive, strongly skewed amounts. Other links: `inverse`, `log`, `identity`."""
    return Family("inverse.gaussian", link)


def quasibinomial(link: str = "logit") -> Family:
    """Proportions with an estimated dispersion."""
    return Family("quasibinomial", link)


def quasipoisson(link: str = "log") -> Family:
    """Counts with an estimated dispersion."""
    return Family("quasipoisson", link)


_MAKERS: dict[str, Callable[[], Family]] = {
    maker.__name__: maker
    for maker in (gaussian, binomial, poisson, Gamma, inverse_gaussian, quasibinomial, quasipoisson)
}


def as_family(family: object) -> Family:
    """Take a family in any of R's three ways: `"binomial"`, `binomial` or `binomial()`."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        return _MAKERS[one_of("family", family.replace(".", "_"), list(_MAKERS))]()
    for maker in _MAKERS.values():
        if family is maker:
            return maker()
    raise ArgumentError(
        f"`family` must be a name such as 'binomial', or binomial(link='probit'), not {family!r}."
    )
