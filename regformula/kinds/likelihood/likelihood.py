"""What a kind gives to be fitted: its log-likelihood, and the derivatives of that.

A likelihood sees the rows only through their linear predictors, and may have parameters of its own.
Both can have a first axis that counts models, so that a search evaluates many at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regformula.numerics.arrays import Numbers


class Ancillary(NamedTuple):
    """The parameters other than the coefficients as they are reported, and their derivatives."""

    values: np.ndarray
    by_own: np.ndarray
    by_shift: np.ndarray


class Evaluation(ABC):
    """A likelihood at some parameters."""

    @property
    @abstractmethod
    def log_likelihood(self) -> Numbers: ...

    @property
    @abstractmethod
    def by_eta(self) -> Numbers:
        """Give the derivative by each linear predictor."""

    @property
    def by_own(self) -> Numbers:
        """Give the derivative by each parameter of the likelihood's own, if it has any."""
        return ()

    def row_scores(self, Z: np.ndarray) -> np.ndarray:
        """Give each row's part of one model's gradient, in the order of `information`."""
        return np.reshape(self.by_eta[..., None, :] * Z, (-1, Z.shape[1]))

    @property
    def is_sure(self) -> Numbers:
        """Tell whether, if the gradient is zero here, `other_starts` could find nothing higher."""
        return True

    @abstractmethod
    def information(self, Z: np.ndarray) -> np.ndarray:
        """Give minus one model's Hessian: by each predictor's slopes on `Z`, then by its own."""


class Likelihood(ABC):
    """The likelihood of some rows."""

    # The shape of a row's linear predictor: none, or one axis if it has several.
    shape: tuple[int, ...] = ()
    # Its own parameters, as they are before any term has been fitted.
    start = np.empty(0)
    # Whether it can do without an intercept, as its own parameters take the place of one.
    absorbs_constant = False
    # No log-likelihood is above this. The deviances in scores are measured from it.
    ceiling = 0.0
    # Linear predictors to start near. The first that has a likelihood serves; the last resort is 0.
    guesses: Sequence[np.ndarray] = ()
    # Values of its own parameters from which to look again, if a peak is in doubt.
    other_starts: Sequence[np.ndarray] = ()
    # If there may be several peaks: a guess at each row's predictor from its response alone.
    rough_predictor: np.ndarray | None = None

    @abstractmethod
    def at(self, eta: np.ndarray, own: np.ndarray) -> Evaluation: ...

    def reported(self, own: np.ndarray, shift: Numbers) -> Ancillary:
        """Give the parameters that go with a predictor that is larger by `shift`."""
        return Ancillary(own, np.eye(len(own)), np.zeros(len(own)))

    def distance(self, own: np.ndarray, other: np.ndarray) -> Numbers:
        """Give the log of the most that a change in its own parameters alters the curvature."""
        return 0

    def approaches(self) -> Iterator[Likelihood]:
        """Yield likelihoods that come ever nearer this one, if its peak may be on an edge."""
        return iter(())

    def informative(self, X: np.ndarray) -> np.ndarray | None:
        """Give columns less any part that the likelihood cannot see, or None if it sees all."""
        return None
