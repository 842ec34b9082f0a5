"""The rows of a generalized linear model, and the points that its fit passes through."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regformula.design.coding import column_precisions
from regformula.design.rows import Frame
from regformula.kinds.glm.control import DEFAULT_CONTROL, Control
from regformula.numerics.arrays import Numbers
from regformula.numerics.families import Family
from regformula.numerics.least_squares import LeastSquares
from regformula.numerics.triangle import Triangle, reduce_arrays, row_slices
from regformula.protocols.scorer import Blocks

# So many halvings leave nothing of any step.
HALVINGS = 60


class Problem(NamedTuple):
    """A model's rows. `X` has one array row per predictor, without the intercept."""

    family: Family
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    intercept: bool
    precision: np.ndarray | None = None
    control: Control = DEFAULT_CONTROL

    @classmethod
    def of(cls, family: Family, frame: Frame, blocks: Blocks, intercept: bool) -> Problem:
        X, precision = frame.matrix(blocks), column_precisions(blocks, frame.codings)
        return cls(family, X, frame.y, frame.prior_weights, frame.offsets, intercept, precision)

    def merged(self, firsts: np.ndarray) -> Problem:
        """Make one row, of their total weight, of each run of equal rows that starts at these."""
        if len(firsts) == len(self.y):
            return self
        X, weights = self.X.take(firsts, axis=1), np.add.reduceat(self.weights, firsts)
        return self._replace(X=X, y=self.y[firsts], weights=weights, offset=self.offset[firsts])

    def usual_start(self) -> np.ndarray:
        """Give the linear predictor of R's starting means."""
        return self.family.curves.predictor(self.family.distribution.start(self.y, self.weights))

    def linearised(self, eta: np.ndarray, mu: np.ndarray) -> tuple[Triangle, np.ndarray]:
        """Reduce the weighted least-squares problem at a fit. Also gives its weights."""
        weights = self.weights * self.family.information(eta, mu)
        step = (self.y - mu) / self.family.curves.slope(eta, mu)
        return self.reduced(eta - self.offset + step, weights), weights

    def reduced(self, response: np.ndarray, weights: np.ndarray) -> Triangle:
        return reduce_arrays(self.X, response, weights, self.precision)


class Point(NamedTuple):
    """Some coefficients, and how they fit. The deviance is NaN if a mean is out of range."""

    linear: LeastSquares
    eta: np.ndarray
    mu: np.ndarray
    deviance: float

    @classmethod
    def at(cls, problem: Problem, linear: LeastSquares) -> Point:
        eta = problem.offset + _predictor(linear, problem.X)
        mu = problem.family.curves.mean(eta)
        return cls(linear, eta, mu, float(problem.family.deviance(problem.y, mu, problem.weights)))

    def halfway_from(self, problem: Problem, other: LeastSquares) -> Point:
        own = self.linear
        slopes, constant = (own.slopes + other.slopes) / 2, (own.constant + other.constant) / 2
        return Point.at(problem, with_coefficients(own, slopes, constant))


class Ending(NamedTuple):
    """How some iterations ended."""

    point: Point
    # The last step: its weights, and its changes in the linear predictor and in the slopes.
    weights: np.ndarray
    moved: np.ndarray
    last_step: np.ndarray
    iterations: int
    converged: bool
    at_boundary: bool


def with_coefficients(fit: LeastSquares, slopes: np.ndarray, constant: float) -> LeastSquares:
    level = constant + float(fit.center @ slopes)
    return replace(fit, slopes=slopes, constant=constant, level=level)


def _predictor(fit: LeastSquares, X: np.ndarray) -> Numbers:
    # Centring costs a copy of the rows, and matters only for predictors far from zero.
    if np.any(np.abs(fit.center) * fit.root_weight > 1e3 * fit.scale):
        return np.concatenate([fit.predict(X[:, rows]) for rows in row_slices(*X.T.shape)])
    return fit.constant + fit.slopes @ X
