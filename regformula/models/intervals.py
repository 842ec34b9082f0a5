"""Confidence intervals for coefficients: by t for `lm`, by the profile likelihood for `glm`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, DataError, listing, probability, suggestion, warn
from regformula.models.model import Model, check_model
from regformula.numerics.distributions import critical_value
from regformula.numerics.glm_problem import Problem
from regformula.numerics.irls import irls
from regformula.tables.numbers import format_numbers

_STEPS = 9


@public
def confint(
    fit: Model, parm: str | Sequence[str] | None = None, level: float = 0.95
) -> pd.DataFrame:
    """Give confidence intervals for coefficients.

    Those of a glm come from the profile likelihood. A limit that it never reaches is NaN.

    Parameters
    ----------
    fit : Model
    parm : str or list of str, optional
        The coefficients' names. All by default.
    level : float

    Examples
    --------
    >>> confint(lm("mpg ~ wt", mtcars), "wt").round(3)
        2.5 %  97.5 %
    wt -6.486  -4.203
    """
    names = check_model(fit, "confint").design.names
    level = probability("level", level)
    wanted: list[Any] = (
        names if parm is None else list(parm) if isinstance(parm, list | tuple) else [parm]
    )
    position = {name: i for i, name in enumerate(names)}
    for name in wanted:
        if name not in position:
            raise ArgumentError(
                f"The model has no coefficient {name!r}.{suggestion(str(name), names)} "
                f"`parm` takes names, such as {listing(names, 3)}."
            )
    chosen = list(range(len(names))) if parm is None else [position[name] for name in wanted]
    if fit.glm is None:
        half = critical_value(level, fit.test_df) * fit.standard_errors[chosen, None]
        limits = fit.linear.coefficients[chosen, None] + half * [-1, 1]
    else:
        limits = _profile_limits(fit, chosen, level)
    shares = format_numbers([50 * (1 - level), 50 * (1 + level)], 3)
    return pd.DataFrame(limits, wanted, [f"{share.strip()} %" for share in shares])


def _profile_limits(fit: Model, chosen: list[int], level: float) -> np.ndarray:
    """Interpolate each coefficient's profile, on R's grid so that the limits agree with R's."""
    linear, whole = fit.linear, fit.design.problem()
    X = whole.X[linear.kept]
    if linear.intercept:
        X = np.concatenate([np.ones((1, fit.nobs)), X])
    reach, critical = (
        critical_value(1 - (1 - level) / 4, fit.test_df),
        critical_value(level, np.inf),
    )
    limits = np.full((len(chosen), 2), np.nan)
    for row, coefficient in enumerate(chosen):
        for j in np.flatnonzero(linear.estimable == coefficient).tolist():
            intercept = linear.intercept and j > 0
            problem = whole._replace(
                X=np.delete(X, [0, j] if intercept else [j], 0), intercept=intercept, precision=None
            )
            # How the predictor moves, to first order, when the others follow this coefficient.
            path = linear.root @ linear.root[j] @ X / (linear.root[j] @ linear.root[j])
            estimate, step = (
                linear.coefficients[coefficient],
                fit.standard_errors[coefficient] * reach / 5,
            )
            below, above = (
                _trace(fit, problem, X[j], path, estimate, sign * step, reach) for sign in (-1, 1)
            )
            roots = np.array([*(-root for root in reversed(below)), 0, *above])
            if len(roots) >= 4:
                places = np.linspace(0, len(roots) - 1, 3 * len(roots))
                found = np.interp(
                    [-critical, critical], _spline(roots, places), places, np.nan, np.nan
                )
                limits[row] = estimate + step * (found - len(below))
    unreached = np.isnan(limits).any(axis=1) & ~np.isnan(linear.coefficients[chosen])
    if unreached.any():
        names = np.array(fit.design.names)[chosen][unreached]
        warn(f"The likelihood of {listing(names)} does not fall far enough for a limit.")
    return limits


def _trace(
    fit: Model,
    problem: Problem,
    x: np.ndarray,
    path: np.ndarray,
    estimate: float,
    step: float,
    reach: float,
) -> list[float]:
    """Give the root of the scaled rise in deviance at each step, until it passes `reach`."""
    assert fit.glm is not None
    family, roots = fit.family, [0.0]
    while len(roots) <= _STEPS and roots[-1] < reach and np.isfinite(step):
        change = len(roots) * step
        start = fit.glm.eta + change * path
        usable = np.isfinite(family.deviance(problem.y, family.curves.mean(start), problem.weights))
        fixed = problem._replace(offset=problem.offset + (estimate + change) * x)
        try:
            result = irls(fixed, start if usable and fit.glm.sound else None)
        except DataError:
            break
        roots.append(max(result.deviance - fit.deviance, 0) ** 0.5 / fit.noise_scale)
    # Under separation a standard error is huge, and one step leaps far past the limit.
    return roots[1:] if max(np.diff(roots), default=0) < 3 * reach else []


def _spline(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate evenly spaced values by Forsythe, Malcolm and Moler's cubic spline.

    At each end its third derivative is that of the cubic through the last four values.
    """
    n = len(values)
    equations = np.eye(n, k=-1) + 4 * np.eye(n) + np.eye(n, k=1)
    equations[0, :2] = equations[-1, -2:] = -1, 1
    thirds = np.diff(values, 3)
    bends = np.linalg.solve(equations, [thirds[0], *(6 * np.diff(values, 2)), thirds[-1]])
    i = np.minimum(places.astype(int), n - 2)
    ends = ((i, i + 1 - places), (i + 1, places - i))
    return np.sum(
        [values[at] * share + bends[at] * (share**3 - share) / 6 for at, share in ends], 0
    )
