"""Generalized linear models by iteratively reweighted least squares.

The start and the stopping rule are R's, and so are the weights behind the standard errors: those of
the last iteration, not of the final means. All three show in printed digits.

R always takes the full step, which can overshoot for good, swing for ever, or come to rest on a
plateau or against an edge of the valid means. Only then do we leave its path, for `descent`.
A user who lowers `maxit` gets R's path as far as it went.
"""

from dataclasses import dataclass, replace

import numpy as np

from regformula.errors import DataError
from regformula.kinds.glm.descent import descend
from regformula.kinds.glm.problem import HALVINGS, Ending, Point, Problem, with_coefficients
from regformula.numerics.families import Family
from regformula.numerics.least_squares import LeastSquares, least_squares

_TOLERANCE = 1e-8


@dataclass(frozen=True)
class IrlsFit:
    """Where the iterations ended."""

    linear: LeastSquares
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


def irls(problem: Problem, start: np.ndarray | None = None) -> IrlsFit:
    """Fit a model from R's starting values, or from the linear predictor `start`."""
    ending, best = _full_steps(problem, start)
    fit, concave = _result(problem, ending), problem.family.concave
    finished = fit.converged or fit.separated is not None
    if problem.control.stops_early and not fit.converged and np.isfinite(fit.deviance):
        return replace(fit, at_boundary=False)
    if not problem.family.distribution.has_deviance(problem.y) and np.isfinite(fit.deviance):
        # There is nothing to descend.
        return fit
    # A deviance that has all but vanished may rise by rounding error.
    rounding = 1e-9 if problem.family.fixed_dispersion else 0
    has_risen = _is_above(fit.deviance - rounding, best.deviance)
    trusted = finished and not fit.at_boundary and not has_risen
    if problem.family.linear or (trusted and concave):
        return fit
    flat = Point.at(problem, _flat_fit(problem, fit.linear))
    if trusted and not _is_above(fit.deviance, flat.deviance):
        return fit
    starts = [point for point in (flat, best) if np.isfinite(point.deviance)]
    if not starts:
        raise _no_valid_fit(problem)
    endings = [descend(problem, point) for point in (starts[:1] if concave else starts)]
    lowest = _result(problem, min(endings, key=lambda each: each.point.deviance))
    if lowest.separated is None:
        lowest = replace(lowest, separated=_fitted_perfectly(problem, lowest))
    if finished and not _is_above(fit.deviance, lowest.deviance, problem.control.epsilon):
        separated = lowest.separated if fit.separated is None else fit.separated
        return replace(fit, at_boundary=lowest.at_boundary, separated=separated)
    return lowest


def _is_above(deviance: float, other: float, epsilon: float = _TOLERANCE) -> bool:
    return deviance - other > 10 * max(epsilon, _TOLERANCE) * abs(other)


def _full_steps(problem: Problem, start: np.ndarray | None) -> tuple[Ending, Point]:
    """Follow R's path. Also gives the best point along it."""
    family, y, prior = problem.family, problem.y, problem.weights
    eta = problem.usual_start() if start is None else start
    if start is None and not np.isfinite(eta).all():
        eta = _flat_start(problem)
    mu = family.curves.mean(eta)
    deviance = float(family.deviance(y, mu, prior))
    epsilon, maxit = problem.control
    previous: LeastSquares | None = None
    best: Point | None = None
    for iteration in range(1, maxit + 1):  # noqa: B007
        triangle, weights = problem.linearised(eta, mu)
        point = Point.at(problem, least_squares(triangle, problem.intercept))
        for _ in range(HALVINGS):
            if np.isfinite(point.deviance) or family.linear:
                break
            previous = previous or _first_retreat(problem, start, point.linear)
            point = point.halfway_from(problem, previous)
        best = point if best is None or point.deviance < best.deviance else best
        converged = abs(point.deviance - deviance) < epsilon * (abs(point.deviance) + 0.1)
        if family.distribution.has_units:
            # These deviances have units, and in some R's 0.1 would pass any first iteration.
            change = np.abs(point.mu - mu).max() / (np.abs(point.mu).max() or 1)
            converged = (converged and change < max(1e-2, epsilon**0.25)) or change == 0
        eta_before, fit_before = eta, previous or point.linear
        previous, eta, mu, deviance = point
        if converged or not (np.isfinite(deviance) or family.linear):
            break
    assert best is not None
    moved, step = eta - eta_before, point.linear.slopes - fit_before.slopes
    at_boundary = not family.linear and _feels_an_edge(family, eta, moved)
    return Ending(point, weights, moved, step, iteration, converged, at_boundary), best


def _first_retreat(problem: Problem, start: np.ndarray | None, like: LeastSquares) -> LeastSquares:
    """Give the fit to go back towards if the very first step leaves the range.

    R goes back to its start, and gives up if it was given none. We then take a flat fit.
    """
    if start is not None:
        triangle = problem.reduced(start - problem.offset, problem.weights)
        at_start = least_squares(triangle, problem.intercept)
        if np.isfinite(Point.at(problem, at_start).deviance):
            return at_start
    return _flat_fit(problem, like)


def _feels_an_edge(family: Family, eta: np.ndarray, moved: np.ndarray) -> bool:
    """Tell whether a row's last step was still a fair share of its distance from an edge."""
    gaps = (np.abs(eta - end) for end, _ in family.edges)
    return any(np.any(100 * np.abs(moved) + 1e-10 * gap.mean() > gap) for gap in gaps)


def _result(problem: Problem, ending: Ending) -> IrlsFit:
    linear, eta, mu, deviance = ending.point
    working_residuals = (problem.y - mu) / problem.family.curves.slope(eta, mu)
    return IrlsFit(
        linear=linear,
        eta=eta,
        mu=mu,
        working_weights=ending.weights,
        deviance=max(deviance, 0.0),
        pearson=float(ending.weights @ working_residuals**2),
        iterations=ending.iterations if linear.rank else 0,
        converged=ending.converged,
        at_boundary=ending.at_boundary,
        separated=_separated(problem, ending.moved, mu),
        last_step=ending.last_step,
    )


def _flat_start(problem: Problem) -> np.ndarray:
    mean = np.average(problem.y, weights=problem.weights)
    eta = problem.family.curves.predictor(np.full(len(problem.y), mean))
    if not np.isfinite(eta[0]):
        raise _no_valid_fit(problem)
    return eta


def _flat_fit(problem: Problem, like: LeastSquares) -> LeastSquares:
    """Give the fit that is nearest to a constant, with its means in range if that can be."""
    flat, offset = _flat_start(problem), problem.offset
    for shift in (offset.mean(), offset.min(), offset.max()):
        level = np.full(len(offset), flat[0] - shift)
        mu = problem.family.curves.mean(level + offset)
        if np.isfinite(problem.family.deviance(problem.y, mu, problem.weights)):
            break
    if not problem.intercept:
        return least_squares(problem.reduced(level, problem.weights), intercept=False)
    center = np.nan_to_num(like.center, posinf=0, neginf=0)
    return with_coefficients(replace(like, center=center), np.zeros(len(center)), float(level[0]))


def _no_valid_fit(problem: Problem) -> DataError:
    family = problem.family
    return DataError(
        f"No coefficients were found that keep the means in range for the {family.name} family "
        f"with the {family.link} link. Try another link"
        f"{'' if problem.intercept else ', or add an intercept'}."
    )


def _separated(problem: Problem, step: np.ndarray, mu: np.ndarray) -> np.ndarray | None:
    """Find the rows that the last step still moved, if it moved each towards a 0 or 1 it holds.

    The likelihood then rises for ever in that direction, so some estimates are infinite.
    """
    family, y = problem.family, problem.y
    largest = np.abs(step).max()
    if not family.distribution.ends or not 0.01 <= largest < np.inf:
        return None
    moving = np.abs(step) > 1e-3 * largest
    at_edge = np.where(step < 0, y == 0, (y == 1) & (1 in family.distribution.ends))
    nearly_there = np.abs(y - mu)[moving].min() < 1e-3
    return moving if nearly_there and at_edge[moving].all() else None


def _fitted_perfectly(problem: Problem, fit: IrlsFit) -> np.ndarray | None:
    """Find the rows whose means have reached their 0 or 1, if only they settle some coefficient.

    This is separation as it looks at the end of a long descent, whose last steps show nothing.
    """
    family, y = problem.family, problem.y
    if not family.distribution.ends:
        return None
    # A mean that the link reaches at a finite predictor is an edge, not an infinite estimate.
    reached = (np.abs(family.curves.predictor(y)) > 1e15) & (np.abs(y - fit.mu) < 1e-7)
    if reached.all() or not reached.any():
        return reached if reached.any() else None
    weights = np.where(reached, 1e-300, 1.0)
    others = least_squares(problem.reduced(fit.eta, weights), problem.intercept)
    return reached if others.rank < fit.linear.rank else None
