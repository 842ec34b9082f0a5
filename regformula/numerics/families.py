"""R's families: an error distribution with a link."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Literal

import numpy as np

from regformula.errors import ArgumentError, one_of
from regformula.numerics import error_distributions
from regformula.numerics.arrays import Numbers
from regformula.numerics.error_distributions import Distribution
from regformula.numerics.links import EPSILON, LINKS, Link, LinkName

type VarianceName = Literal["constant", "mu(1-mu)", "mu", "mu^2", "mu^3"]

_DISTRIBUTIONS: dict[str, Distribution] = {
    "gaussian": error_distributions.Gaussian(),
    "binomial": error_distributions.Binomial(),
    "poisson": error_distributions.Poisson(),
    "Gamma": error_distributions.Gamma(),
    "inverse.gaussian": error_distributions.InverseGaussian(),
}
_VARIANCES: dict[str, Distribution] = {
    "constant": error_distributions.Gaussian(),
    "mu(1-mu)": error_distributions.QuasiProportion(),
    "mu": error_distributions.QuasiCount(),
    "mu^2": error_distributions.QuasiAmount(),
    "mu^3": error_distributions.InverseGaussian(),
}


@dataclass(frozen=True, repr=False)
class Family:
    """An error distribution and a link, by R's names."""

    name: str
    link: str
    # Only a negative binomial has a theta, which its name rounds, and only `quasi` has a variance.
    theta: float | None = None
    variance: str | None = None
    # R estimates a dispersion for a negative binomial, unless theta is itself estimated.
    unit_dispersion: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", one_of("link", self.link, list(LINKS)))

    def __repr__(self) -> str:
        return f"\nFamily: {self.name}\nLink function: {self.link}\n"

    def __dir__(self) -> list[str]:
        optional = {"theta": self.theta, "variance": self.variance}
        return ["link", "name", *(name for name, value in optional.items() if value is not None)]

    @property
    def curves(self) -> Link:
        return LINKS[self.link]

    @property
    def distribution(self) -> Distribution:
        if self.theta is not None:
            return error_distributions.NegativeBinomial(self.theta)
        if self.variance is not None:
            return _VARIANCES[self.variance]
        return _DISTRIBUTIONS[self.name.removeprefix("quasi")]

    @property
    def quasi(self) -> bool:
        """Tell whether the family has only a variance function, and no likelihood."""
        return self.name.startswith("quasi")

    @property
    def fixed_dispersion(self) -> bool:
        if self.theta is not None:
            return self.unit_dispersion
        return not (self.quasi or self.distribution.has_dispersion)

    @property
    def quasi_name(self) -> str:
        """Name the nearest family that estimates its dispersion, for one that does not."""
        return "quasibinomial" if self.distribution.has_trials else "quasipoisson"

    @property
    def normal(self) -> bool:
        return self.name == "gaussian"

    @property
    def canonical(self) -> bool:
        return self.link == self.distribution.canonical_link

    @property
    def linear(self) -> bool:
        """Tell whether the fit is plain least squares."""
        return self.normal and self.canonical

    @property
    def concave(self) -> bool:
        """Tell whether every start that converges leads to the same fit."""
        return self.link in self.distribution.concave_links

    @cached_property
    def edges(self) -> list[tuple[float, int]]:
        """List the finite ends of the valid linear predictors, each with the side that is valid."""
        law = self.distribution
        low = max(law.low, 0) if self.curves.needs_positive_mean else law.low
        ends = np.sort(self.curves.predictor(np.array([low, law.high], dtype=float)))
        if self.curves.has_pole and low < 0:
            return []
        return [(float(end), side) for end, side in zip(ends, (1, -1)) if np.isfinite(end)]

    def deviance(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray) -> Numbers:
        """Sum the deviance over the last axis. It is NaN where a mean is out of range."""
        law = self.distribution
        valid = (mu.min(axis=-1) > law.low) & (mu.max(axis=-1) < law.high)
        return np.where(valid, law.unit_deviance(y, mu) @ weights, np.nan)

    @cached_property
    def _slope_is_variance(self) -> bool:
        """Tell whether the mean's slope is its variance, as under logit and log."""
        return self.canonical and not self.distribution.has_dispersion

    def score(self, y: np.ndarray, eta: np.ndarray, mu: np.ndarray) -> Numbers:
        """Give the log-likelihood's slope in each linear predictor, for unit weights."""
        if self._slope_is_variance:
            return y - mu
        return (y - mu) * self.curves.slope(eta, mu) / self.distribution.variance(mu)

    def information(self, eta: np.ndarray, mu: np.ndarray) -> Numbers:
        """Give the log-likelihood's expected curvature in each predictor, for unit weights."""
        law = self.distribution
        if self._slope_is_variance:
            return law.variance(mu)
        information = self.curves.slope(eta, mu) ** 2 / law.variance(mu)
        # Separated rows must keep some weight, or their columns would look aliased.
        return np.maximum(information, EPSILON / 2) if law.has_trials else information


# R's three ways to give a family: `"binomial"`, `binomial` and `binomial()`.
type FamilyLike = (
    Family
    | Callable[[], Family]
    | Literal[
        "gaussian", "binomial", "poisson", "Gamma", "inverse_gaussian", "inverse.gaussian",
        "quasibinomial", "quasipoisson", "quasi",
    ]
)  # fmt: skip


def gaussian(link: LinkName = "identity") -> Family:
    """Normal errors."""
    return Family("gaussian", link)


def binomial(link: LinkName = "logit") -> Family:
    """Events or proportions. Other links: `probit`, `cloglog`, `cauchit`, `log`."""
    return Family("binomial", link)


def poisson(link: LinkName = "log") -> Family:
    """Counts. Other links: `identity`, `sqrt`."""
    return Family("poisson", link)


def Gamma(link: LinkName = "inverse") -> Family:
    """Positive amounts whose spread grows with their mean. Other links: `log`, `identity`."""
    return Family("Gamma", link)


def inverse_gaussian(link: LinkName = "1/mu^2") -> Family:
    """Positive, strongly skewed amounts. Other links: `inverse`, `log`, `identity`."""
    return Family("inverse.gaussian", link)


def quasibinomial(link: LinkName = "logit") -> Family:
    """Proportions with an estimated dispersion."""
    return Family("quasibinomial", link)


def quasipoisson(link: LinkName = "log") -> Family:
    """Counts with an estimated dispersion."""
    return Family("quasipoisson", link)


def quasi(link: LinkName = "identity", variance: VarianceName = "constant") -> Family:
    """Any link with a variance of `constant`, `mu(1-mu)`, `mu`, `mu^2` or `mu^3`."""
    name = variance.replace(" ", "") if isinstance(variance, str) else variance
    return Family("quasi", link, variance=one_of("variance", name, list(_VARIANCES)))


def negative_binomial(theta: float, link: Literal["log", "sqrt", "identity"] = "log") -> Family:
    """Counts of variance `mu + mu^2 / theta`, for a known theta."""
    if isinstance(theta, bool) or not isinstance(theta, Real) or not 0 < theta < math.inf:
        raise ArgumentError(
            f"`theta` must be a finite number above 0, not {theta!r}. To estimate it, use glm_nb()."
        )
    chosen = one_of("link", link, ("log", "sqrt", "identity"))
    return Family(f"Negative Binomial({_theta_text(float(theta))})", chosen, theta=float(theta))


def _theta_text(theta: float) -> str:
    """Write theta as R does: to 4 decimals and 7 digits, in the shorter of its two notations."""
    rounded = float(f"{round(theta, 4):.7g}")
    fixed = f"{theta:.0f}" if theta >= 1e7 else np.format_float_positional(rounded, trim="-")
    return min(fixed, np.format_float_scientific(rounded, trim="-"), key=len)


GAUSSIAN = gaussian()
_MAKERS: dict[str, Callable[[], Family]] = {
    maker.__name__: maker
    for maker in (
        gaussian, binomial, poisson, Gamma, inverse_gaussian, quasibinomial, quasipoisson, quasi
    )
}  # fmt: skip


def as_family(family: object) -> Family:
    """Read a family, however it was given."""
    if isinstance(family, Family):
        return family
    name = family.replace(".", "_") if isinstance(family, str) else None
    if family is negative_binomial or name == "negative_binomial":
        raise ArgumentError(
            "The negative binomial family needs a theta. Write family=negative_binomial(2), "
            "or use glm_nb() to estimate it."
        )
    if name is not None:
        return _MAKERS[one_of("family", name, list(_MAKERS))]()
    for maker in _MAKERS.values():
        if family is maker:
            return maker()
    raise ArgumentError(
        f"`family` must be a name such as 'binomial', or binomial(link='probit'), not {family!r}."
    )
