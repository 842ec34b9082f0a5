"""The argument `vcov`, and the model whose errors go by it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol, get_args

import numpy as np
import pandas as pd

from regformula.errors import ArgumentError, listing, suggestion, warn
from regformula.models.clusters import Clustered
from regformula.models.sandwich import HcType, by_row
from regformula.protocols.covariance import Covariance, signed_root
from regformula.protocols.kind import Fit

type VcovLike = HcType | Clustered | pd.DataFrame | np.ndarray | Callable[[Any], Any]

HC_TYPES: tuple[HcType, ...] = get_args(HcType.__value__)
_FORMS = "a name from 'HC0' to 'HC4', clustered('firm'), a matrix, or a function of the fit"


class _HasFit(Protocol):
    _fit: Fit


def hc_type(name: str, argument: str) -> HcType:
    """Check the name of a covariance."""
    for known in HC_TYPES:
        if name.upper() == known:
            return known
    is_type = name.upper().startswith("HC") or name == "const"
    forms = _FORMS if argument == "vcov" else "a name from 'HC0' to 'HC4'"
    hint = f" To cluster by that column, write clustered({name!r})." if argument == "vcov" else ""
    raise ArgumentError(f"`{argument}` is {forms}, not {name!r}.{'' if is_type else hint}")


def read_covariance(model: _HasFit, vcov: VcovLike) -> Covariance:
    """Work out the covariance that the user asks for."""
    fit = model._fit
    if isinstance(vcov, str):
        return by_row(fit, hc_type(vcov, "vcov"))
    if isinstance(vcov, Clustered):
        return vcov._covariance(fit)
    return _of_matrix(fit, vcov(model) if callable(vcov) else vcov, vcov_name(vcov))


def vcov_name(vcov: VcovLike) -> str:
    """Say what a covariance is, before it is worked out."""
    if isinstance(vcov, str):
        return vcov
    if isinstance(vcov, Clustered):
        return f"clustered by {' and '.join(vcov._codes or ())}"
    if not callable(vcov):
        return "the matrix supplied"
    name = getattr(vcov, "__name__", "")
    return f"from {name}()" if name.isidentifier() else "from the function supplied"


def with_covariance(fit: Fit, covariance: Covariance) -> Fit:
    return replace(fit, estimates=replace(fit.estimates, robust=covariance))


def with_vcov[M: _HasFit](model: M, vcov: VcovLike | None) -> M:
    """Give a model whose standard errors, tests and intervals go by some covariance."""
    if vcov is None:
        return model
    changed = copy.copy(model)
    changed._fit = with_covariance(model._fit, read_covariance(model, vcov))
    warn_of_lost_errors(changed._fit)
    return changed


def warn_of_lost_errors(fit: Fit) -> None:
    estimates = fit.estimates
    lost = np.isnan(estimates.standard_errors) & (estimates.own_covariance.errors > 0)
    lost &= ~np.isnan(estimates.values)
    if not lost.any():
        return
    is_negative = np.isnan(estimates.covariance.errors[lost]).any() and _is_indefinite(fit)
    names = listing(np.array(fit.names)[lost])
    if is_negative:
        warn(
            f"The variance of {names} is negative, as it can be with two ways of clustering, so "
            "there is no standard error. Cluster in one way, or pass fix=True."
        )
    else:
        warn(
            f"The variance of {names} is 0, so there is no standard error. That happens when a "
            "coefficient only fits whole clusters, or single rows."
        )


def _is_indefinite(fit: Fit) -> bool:
    """Tell whether some variance is negative by more than rounding."""
    estimates = fit.estimates
    shares = estimates.covariance.matrix.diagonal() / estimates.own_covariance.errors**2
    return bool(np.any(shares < -1e-10))


def titled(table: pd.DataFrame, fit: Fit) -> pd.DataFrame:
    """Have a plain frame say, in its corner, which covariance it goes by."""
    name = fit.estimates.covariance_name
    return table if name is None else table.rename_axis(columns=f"vcov: {name}")


def _of_matrix(fit: Fit, matrix: Any, name: str) -> Covariance:
    own, estimable = fit.estimates.own_covariance, ~np.isnan(fit.estimates.values)
    values = _estimable_part(fit, matrix, estimable)
    # A parameter that is infinite has no variance of its own, and needs none here.
    known = np.isfinite(own.errors[estimable]) | np.isfinite(values.diagonal())
    values = values[np.ix_(known, known)]
    sizes = np.sqrt(np.abs(values.diagonal()))
    if not np.isfinite(values).all():
        raise ArgumentError("`vcov` has missing or infinite values. Check how it was computed.")
    if np.any(np.abs(values - values.T) > 1e-4 * np.outer(sizes, sizes)):
        raise ArgumentError("`vcov` is not symmetric, so it is not a covariance matrix.")
    root = np.full((len(estimable), len(values)), np.nan)
    root[np.flatnonzero(estimable)[known]], signs = signed_root((values + values.T) / 2)
    return fit.estimates.covariance._replace(root=root, sigma=1.0, signs=signs, name=name)


def _estimable_part(fit: Fit, matrix: Any, estimable: np.ndarray) -> np.ndarray:
    """Give a matrix's rows and columns for the parameters that are not aliased."""
    names = [name for name, is_kept in zip(fit.names, estimable) if is_kept]
    is_named = isinstance(matrix, pd.DataFrame) and not isinstance(matrix.index, pd.RangeIndex)
    if is_named and list(matrix.index) not in (names, fit.names):
        for name in matrix.index.symmetric_difference(names):
            if name in names or name not in fit.names:
                owner = "lacks" if name in names else "has"
                raise ArgumentError(
                    f"`vcov` {owner} the row {name!r}, so it is not the covariance of this model."
                    f"{suggestion(str(name), fit.names) if owner == 'has' else ''} "
                    f"Its parameters are {listing(names)}."
                )
        matrix = matrix.reindex(index=names, columns=names)
    elif is_named and matrix.index.is_unique and set(matrix.columns) == set(matrix.index):
        matrix = matrix[matrix.index]
    try:
        values = np.array(matrix, dtype=float)
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim != 2:
        raise ArgumentError(f"`vcov` is {_FORMS}, not {type(matrix).__name__}.")
    if values.shape == (len(estimable),) * 2:
        return values[np.ix_(estimable, estimable)]
    if values.shape != (len(names),) * 2:
        raise ArgumentError(
            f"`vcov` is {values.shape[0]} by {values.shape[1]}, and the model has {len(names)} "
            f"parameters: {listing(names)}. Give a row and a column for each."
        )
    return values
