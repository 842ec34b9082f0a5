"""Confidence intervals for coefficients: by the profile likelihood, or from standard errors."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, as_list, listing, probability, suggestion, warn
from regformula.models.combined import Combined
from regformula.models.covariance import VcovLike, titled, with_vcov
from regformula.models.model import Model, fit_of
from regformula.models.neighbours import CLEARLY_LOWER
from regformula.numerics.arrays import Numbers
from regformula.numerics.distributions import critical_value
from regformula.protocols.kind import Fit, Profile
from regformula.tables.numbers import format_numbers

# R's grid: a profile takes up to so many steps each way, five of which reach past the limit.
_STEPS = 9


@public
def confint(
    fit: Model | Combined,
    parm: str | Iterable[str] | None = None,
    level: float = 0.95,
    *,
    vcov: VcovLike | None = None,
) -> pd.DataFrame:
    """Give confidence intervals for coefficients.

    As in R, those of `lm`, `multinom` and `coxph` come from the standard errors, and the others
    from the profile likelihood. A limit that it never reaches is NaN.

    Parameters
    ----------
    fit : Model or Average
    parm : str or list of str, optional
        The coefficients' names. All by default.
    level : float
    vcov : optional
        As for `coeftest`. The intervals of any model then come from its standard errors.

    Examples
    --------
    >>> confint(lm("mpg ~ wt", mtcars), "wt").round(3)
        2.5 %  97.5 %
    wt -6.486  -4.203
    """
    if isinstance(fit, Combined):
        if vcov is not None:
            raise ArgumentError("`vcov` is for one model, not an average.")
        return fit.confint(parm, level)
    fit_of(fit, "confint")
    inner, level = with_vcov(fit, vcov)._fit, probability("level", level)
    chosen = inner.coefficient_places if parm is None else _places(inner, parm)
    names = [inner.names[place] for place in chosen]
    estimates = inner.estimates
    values, errors = estimates.values[chosen], estimates.standard_errors[chosen]
    limits = values[:, None] + np.outer(errors, [-1, 1]) * critical_value(
        level, estimates.covariance.df
    )
    known = np.isfinite(values + errors)
    # A profile has no place for another covariance.
    for row in [] if estimates.robust else np.flatnonzero(known).tolist():
        if (profile := inner.profile(chosen[row])) is not None:
            limits[row] = values[row] + _profile_limits(inner, profile, errors[row], level)
    if (unreached := np.isnan(limits).any(axis=1) & known).any():
        lacking = listing(itertools.compress(names, unreached))
        warn(f"The likelihood of {lacking} does not fall far enough for a limit.")
    return titled(limits_frame(limits, names, level), inner)


def limits_frame(limits: np.ndarray, names: Sequence[str], level: float) -> pd.DataFrame:
    """Head the lower and upper limits as R does."""
    shares = format_numbers([50 * (1 - level), 50 * (1 + level)], 3)
    return pd.DataFrame(limits, list(names), [f"{share.strip()} %" for share in shares])


def _places(fit: Fit, parm: object) -> list[int]:
    places = {fit.names[place]: [place] for place in fit.coefficient_places}
    # Without a class in front, a name stands for that coefficient of every class.
    by_column: dict[str, list[int]] = {}
    for place in fit.coefficient_places:
        short_name = fit.parameters[place].short_name(fit.recipe.columns)
        by_column.setdefault(short_name, []).append(place)
    places |= {name: each for name, each in by_column.items() if name not in places}
    return read_parm(parm, places, "model")


def read_parm(parm: object, places: Mapping[str, list[int]], owner: str) -> list[int]:
    """Give the places of the coefficients that `parm` names, in its order."""
    wanted = as_list(parm)
    for name in wanted:
        if not (isinstance(name, str) and name in places):
            raise ArgumentError(
                f"The {owner} has no coefficient {name!r}.{suggestion(str(name), places)} "
                f"`parm` takes names, such as {listing(places, 3)}."
            )
    return [place for name in wanted for place in places[name]]


def _profile_limits(fit: Fit, profile: Profile, error: float, level: float) -> Numbers:
    """Give the limits less the estimate, interpolated on R's grid so that they agree with R's."""
    reach = critical_value(1 - (1 - level) / 4, fit.estimates.dispersion.df)
    step = error * reach / 5
    below, above = (_roots_of_rise(fit, profile, sign * step, reach) for sign in (-1, 1))
    roots = np.array([*(-root for root in reversed(below)), 0, *above])
    if len(roots) < 4:
        return np.full(2, np.nan)
    critical, places = critical_value(level, np.inf), np.linspace(0, len(roots) - 1, 3 * len(roots))
    found = np.interp([-critical, critical], _spline(roots, places), places, np.nan, np.nan)
    return step * (found - len(below))


def _roots_of_rise(fit: Fit, profile: Profile, step: float, reach: float) -> list[float]:
    """Give the root of the scaled rise in deviance at each step, until it passes `reach`."""
    roots, estimates = [0.0], fit.estimates
    while len(roots) <= _STEPS and roots[-1] < reach:
        rise = profile(len(roots) * step) - estimates.deviance
        if np.isnan(rise):
            break
        if not fit.kind.has_one_peak and rise < -CLEARLY_LOWER * estimates.deviance - 1e-9:
            warn("The profile found a better fit than the model's own. Try another link.")
            return []
        roots.append(np.sqrt(max(rise, 0)) / estimates.dispersion.sigma)
    # Under separation a standard error is huge, and one step leaps far past the limit.
    return roots[1:] if max(np.diff(roots), default=0) < 3 * reach else []


def _spline(values: np.ndarray, places: np.ndarray) -> Numbers:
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
