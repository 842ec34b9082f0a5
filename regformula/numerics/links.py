"""The links between a mean and a linear predictor.

Probabilities are kept a machine epsilon inside their range, so that a separated fit stays finite
and stops at the same iteration as R's.
"""

import sys
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

type LinkName = Literal[
    "identity", "log", "sqrt", "inverse", "1/mu^2", "logit", "probit", "cauchit", "cloglog"
]
EPSILON = sys.float_info.epsilon
type Curve = Callable[[np.ndarray], np.ndarray]


class Link(NamedTuple):
    """A link, its inverse, and the slope of the mean given both the predictor and the mean."""

    predictor: Curve
    mean: Curve
    slope: Callable[[np.ndarray, np.ndarray], np.ndarray]
    needs_positive_mean: bool = False
    # Whether means of both signs have predictors, but a mean of zero has none.
    has_pole: bool = False


def _inside(probability: np.ndarray) -> np.ndarray:
    probability.clip(EPSILON, 1 - EPSILON, out=probability)
    return probability


def _logistic(eta: np.ndarray) -> np.ndarray:
    odds = np.negative(eta)
    np.exp(odds, out=odds)
    odds += 1
    return _inside(np.divide(1, odds, out=odds))


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta)),
    "log": Link(np.log, lambda eta: np.maximum(np.exp(eta), 1e-150), lambda eta, mu: mu),
    "sqrt": Link(
        np.sqrt,
        lambda eta: np.where(eta > 0, eta**2, np.nan),
        lambda eta, mu: 2 * eta,
        needs_positive_mean=True,
    ),
    "inverse": Link(
        lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -(mu**2), has_pole=True
    ),
    "1/mu^2": Link(
        lambda mu: mu**-2.0,
        lambda eta: eta**-0.5,
        lambda eta, mu: -(mu**3) / 2,
        needs_positive_mean=True,
    ),
    "logit": Link(special.logit, _logistic, lambda eta, mu: mu * (1 - mu)),
    "probit": Link(
        special.ndtri,
        lambda eta: _inside(special.ndtr(eta)),
        lambda eta, mu: np.maximum(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), EPSILON),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _inside(0.5 + np.arctan(eta) / np.pi),
        lambda eta, mu: np.maximum(1 / (np.pi * (1 + eta**2)), EPSILON),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _inside(-np.expm1(-np.exp(eta))),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(eta)), EPSILON),
    ),
}
