"""Confidence intervals for coefficients: by t for `lm`, by the profile likelihood for `glm`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, DataError, listing, probability, suggestion, warn
from regformula.models.model import Model, check_model
from regformula.numerics.distributions import critical_value
from regformula.numerics.irls import Problem, irls
from regformula.tables.numbers import format_numbers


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
    wanted = names if parm is None else list(parm) if isinstance(parm, list | tuple) else [parm]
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
        limits = _profile_limits(fit, chosen, critical_value(level, np.inf))
    shares = format_numbers([50 * (1 - level), 50 * (1 + level)], 3)
    return pd.DataFrame(limits, wanted, [f"{share.strip()} %" for share in shares])


def _profile_limits(fit: Model, chosen: list[int], critical: float) -> np.ndarray:
    linear, whole = fit.linear, fit.design.problem()
    X = whole.X[linear.kept]
    if linear.intercept:
        X = np.concatenate([np.ones((1, fit.nobs)), X])
    limits = np.full((len(chosen), 2), np.nan)
    for row, coefficient in enumerate(chosen):
        for j in np.flatnonzero(linear.estimable == coefficient):
            intercept = linear.intercept and j > 0
            others = np.delete(X, [0, j] if intercept else j, axis=0)
            problem = whole._replace(X=others, intercept=intercept)
            # How the predictor moves, to first order, when the others follow this coefficient.
            path = linear.root @ linear.root[j] @ X / (linear.root[j] @ linear.root[j])
            for side, sign in enumerate((-1, 1)):
                limits[row, side] = _limit(fit, problem, X[j], path, coefficient, sign * critical)
    unreached = np.isnan(limits).any(axis=1) & ~np.isnan(linear.coefficients[chosen])
    if unreached.any():
        names = np.array(fit.design.names)[chosen][unreached]
        warn(
            f"The likelihood of {listing(names)} does not fall far enough on one side for a limit."
        )
    return limits


def _limit(
    fit: Model, problem: Problem, x: np.ndarray, path: np.ndarray, position: int, critical: float
) -> float:
    """Find where the signed root of the rise in deviance is `critical`, by guarded Newton steps."""
    assert fit.glm is not None
    estimate, family = fit.linear.coefficients[position], fit.family
    step = critical * fit.standard_errors[position]
    inside, outside = 0.0, np.inf
    share = 1.0 if np.isfinite(step) else np.nan
    for _ in range(60 if np.isfinite(step) else 0):
        fixed = problem._replace(offset=problem.offset + (estimate + share * step) * x)
        start = fit.glm.eta + share * step * path
        usable = np.isfinite(family.deviance(problem.y, family.curves.mean(start), problem.weights))
        try:
            result = irls(fixed, start if usable and fit.glm.separated is None else None)
            rise = max(result.deviance - fit.deviance, 0) if result.converged else np.inf
        except DataError:
            rise = np.inf
        root = np.sqrt(rise) / fit.noise_scale
        if abs(root - abs(critical)) < 1e-6 or outside - inside < 1e-10 * share:
            return estimate + share * step if abs(root - abs(critical)) < 0.01 else np.nan
        inside, outside = (share, outside) if root < abs(critical) else (inside, share)
        if inside > 100:
            break
        if np.isfinite(rise):
            score = family.score(problem.y, result.eta, result.mu) * problem.weights @ x
            share += (abs(critical) - root) * root * fit.noise_scale**2 / (-score * step)
        if not inside < share < min(outside, 4 * max(inside, 1)):
            share = (inside + outside) / 2 if np.isfinite(outside) else 4 * inside
    return np.nan
