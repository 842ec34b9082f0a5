"""Generalized linear models by iteratively reweighted least squares.

The start and the stopping rule are R's, and so are the weights behind the standard errors: those of
the last iteration, not of the final means. All three show in printed digits.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regformula.errors import DataError
from regformula.numerics.factor import Factor, RowBlock, reduce_rows, row_slices
from regformula.numerics.families import Family
from regformula.numerics.least_squares import LinearFit, least_squares

_TOLERANCE = 1e-8
MAX_ITERATIONS = 25


class Problem(NamedTuple):
    """A model's rows. `X` has one array row per predictor, without the intercept."""

    family: Family
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    intercept: bool

    def linearised(self, eta: np.ndarray, mu: np.ndarray) -> tuple[Factor, np.ndarray]:
        """Reduce the weighted least-squares problem at a fit. Also gives its weights."""
        slope = self.family.curves.slope(eta, mu)
        weights = self.weights * slope**2 / self.family.distribution.variance(mu)
        response = eta - self.offset + (self.y - mu) / slope
        n, width = len(eta), len(self.X) + 2

        def blocks() -> Iterator[RowBlock]:
            for rows in row_slices(n, width):
                Z = np.empty((width, rows.stop - rows.start))
                Z[0], Z[1:-1], Z[-1] = 1, self.X[:, rows], response[rows]
                yield Z, weights[rows]

        return reduce_rows(blocks, n, width), weights


@dataclass(frozen=True)
class GlmFit:
    """Where the iterations ended."""

    linear: LinearFit
    eta: np.ndarray
    mu: np.ndarray
    working_weights: np.ndarray
    deviance: float
    pearson: float
    iterations: int
    converged: bool
    at_boundary: bool
    # The rows whose means are heading for 0 or 1, and the slopes' last step, under separation.
    separated: np.ndarray | None
    last_step: np.ndarray

    @property
    def sound(self) -> bool:
        return self.converged and self.separated is None and not self.at_boundary


def irls(
    problem: Problem, start: np.ndarray | None = None, iterations: int = MAX_ITERATIONS
) -> GlmFit:
    """Fit a model from R's starting values, or from the linear predictor `start`."""
    fit, least = _iterate(problem, start, iterations, descend=False)
    # R's full steps can overshoot for good. Only then do we leave its path, and shorten them.
    if _has_risen(least, fit.deviance):
        return _iterate(problem, start, iterations, descend=True)[0]
    return fit


def _has_risen(before: float, after: float) -> bool:
    return after - before > 10 * _TOLERANCE * (abs(before) + 0.1)


def _iterate(
    problem: Problem, start: np.ndarray | None, iterations: int, descend: bool
) -> tuple[GlmFit, float]:
    """Give the last fit, and the least deviance along the way."""
    family, X, y, prior, offset, intercept = problem
    link = family.curves
    eta = link.predictor(family.start(y, prior)) if start is None else start
    if start is None and not np.isfinite(eta).all():
        eta = _flat_start(problem)
    mu = link.mean(eta)
    deviance = float(family.deviance(y, mu, prior))
    previous: LinearFit | None = None
    last_step, converged, at_boundary, least = np.zeros(len(X)), False, False, np.inf
    for iteration in range(1, iterations + 1):  # noqa: B007
        factor, weights = problem.linearised(eta, mu)
        fit = least_squares(factor, intercept)
        before, old_mu, old_deviance = eta, mu, deviance
        for halvings in range(60):  # noqa: B007
            eta = offset + _predictor(fit, X)
            mu = link.mean(eta)
            deviance = float(family.deviance(y, mu, prior))
            in_range = np.isfinite(deviance) or family.linear
            if in_range and not (descend and _has_risen(least, deviance)):
                break
            # R gives up if the very first step leaves the range; we retreat towards a flat fit.
            previous = previous or _flat_fit(problem, fit)
            fit, at_boundary = _halfway(previous, fit), at_boundary or not in_range
        else:
            raise _no_valid_fit(family)
        if previous is not None:
            last_step = fit.slopes - previous.slopes
        previous, least = fit, min(least, deviance)
        converged = abs(deviance - old_deviance) < _TOLERANCE * (abs(deviance) + 0.1)
        converged = converged and not (descend and halvings)
        if family.base in ("gaussian", "inverse.gaussian"):
            # These deviances have units, and in some R's 0.1 would pass any first iteration.
            moved = np.abs(mu - old_mu).max() / (np.abs(mu).max() or 1)
            converged = (converged and moved < 1e-2) or moved == 0
        if converged:
            break
    pearson = float(weights @ ((y - mu) / link.slope(eta, mu)) ** 2)
    result = GlmFit(
        linear=fit,
        eta=eta,
        mu=mu,
        working_weights=weights,
        deviance=max(deviance, 0.0),
        pearson=pearson,
        iterations=iteration if fit.rank else 0,
        converged=converged,
        at_boundary=at_boundary,
        separated=_separated(problem, eta - before, mu),
        last_step=last_step,
    )
    return result, least


def _predictor(fit: LinearFit, X: np.ndarray) -> np.ndarray:
    # Centring costs a copy of the rows, and matters only for predictors far from zero.
    if np.any(np.abs(fit.center) * fit.root_weight > 1e3 * fit.scale):
        return fit.predict(X)
    return fit.constant + fit.slopes @ X


def _flat_start(problem: Problem) -> np.ndarray:
    mean = np.average(problem.y, weights=problem.weights)
    eta = problem.family.curves.predictor(np.full(len(problem.y), mean))
    if not np.isfinite(eta[0]):
        raise _no_valid_fit(problem.family)
    return eta


def _flat_fit(problem: Problem, like: LinearFit) -> LinearFit:
    level = float(_flat_start(problem)[0]) if problem.intercept else 0.0
    return replace(like, slopes=np.zeros_like(like.slopes), level=level, constant=level)


def _halfway(a: LinearFit, b: LinearFit) -> LinearFit:
    slopes, constant = (a.slopes + b.slopes) / 2, (a.constant + b.constant) / 2
    return replace(b, slopes=slopes, constant=constant, level=constant + float(b.center @ slopes))


def _no_valid_fit(family: Family) -> DataError:
    return DataError(
        f"No coefficients were found that keep the means in range for the {family.name} family "
        f"with the {family.link} link. Try another link, or add an intercept."
    )


def _separated(problem: Problem, step: np.ndarray, mu: np.ndarray) -> np.ndarray | None:
    """Find the rows that the last step still moved, if it moved each towards a 0 or 1 it holds.

    The likelihood then rises for ever in that direction, so some estimates are infinite.
    """
    family, y = problem.family, problem.y
    largest = np.abs(step).max()
    if family.base not in ("binomial", "poisson") or largest < 0.01:
        return None
    moving = np.abs(step) > 1e-3 * largest
    at_edge = np.where(step < 0, y == 0, (y == 1) & (family.base == "binomial"))
    nearly_there = np.abs(y - mu)[moving].min() < 1e-3
    return moving if nearly_there and at_edge[moving].all() else None
