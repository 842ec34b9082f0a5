"""The estimates that a table or a plot shows: picking them by name, and their limits."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from regformula.models.broom import as_ratios, coefficient_tests
from regformula.models.intervals import confint
from regformula.models.model import Model
from regformula.numerics.distributions import critical_value
from regformula.protocols.kind import Fit


def _unquoted(name: str) -> str:
    return name.replace("`", "")


def bare(name: str) -> str:
    """Drop backticks and the spaces beside signs, so that `ns(x,3)` meets `ns(x, 3)`."""
    return re.sub(r" ?([^\w ]) ?", r"\1", _unquoted(name))


def names_meant(name: object, known: Collection[str]) -> set[str]:
    """Find a name as it prints, or failing that as it may have been typed in the formula."""
    if not isinstance(name, str):
        return set()
    return {name} if name in known else {each for each in known if bare(each) == bare(name)}


def names_by_place(fit: Fit) -> list[set[str]]:
    """Give the names that each parameter answers to: its own, its column's and its term's."""
    recipe = fit.recipe
    terms = [term for term, columns in zip(fit.terms, recipe.ranges) for _ in columns]
    names = []
    for name, parameter in zip(fit.names, fit.parameters):
        own = {name, parameter.short_name(recipe.columns)}
        if parameter.column is not None:
            own.add(terms[parameter.column])
        names.append(own | set(map(_unquoted, own)))
    return names


def estimate_rows(
    model: Model, places: Sequence[int], *, level: float | None, exponentiate: bool
) -> pd.DataFrame:
    """Give some parameters' estimates and tests, and with a level their limits.

    The standard error of an exponentiated estimate is that of the delta method.
    """
    rows = coefficient_tests(model._fit).iloc[list(places)].copy()
    if level is not None:
        rows[["conf_low", "conf_high"]] = _limits(model, places, level)
    if exponentiate:
        rows = as_ratios(rows)
        rows["std_error"] *= rows["estimate"].to_numpy()
    return rows


def _limits(model: Model, places: Sequence[int], level: float) -> np.ndarray:
    """Give `confint`'s limits, or Wald's where it has none: for a threshold, or with no rows."""
    fit, estimates = model._fit, model._fit.estimates
    half = critical_value(level, estimates.covariance.df) * estimates.standard_errors
    limits = np.column_stack([estimates.values - half, estimates.values + half])
    if not fit.has_rows:
        return limits[list(places)]
    wanted = [place for place in places if fit.parameters[place].is_coefficient]
    if len(set(fit.names)) < len(fit.names):
        # Names cannot tell these coefficients apart.
        limits[fit.coefficient_places] = confint(model, level=level).to_numpy()
    elif wanted:
        limits[wanted] = confint(model, [fit.names[place] for place in wanted], level).to_numpy()
    return limits[list(places)]
