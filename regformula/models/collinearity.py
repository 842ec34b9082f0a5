"""Generalized variance inflation (Fox and Monette 1992).

A term's inflation is det(C_tt) det((C^-1)_tt), where C is the correlation matrix of the slopes and
t are the term's own. The other parameters, such as the intercept, are left out of C.
"""

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ModelError, listing, warn
from regformula.models.model import Model, fit_of
from regformula.numerics.system import column_norms
from regformula.numerics.triangle import qr_triangle
from regformula.protocols.kind import Fit
from regformula.protocols.views import Check

_LARGE_INFLATION = 10


def _terms_with_columns(fit: Fit) -> list[str]:
    return [term for term, columns in zip(fit.terms, fit.recipe.ranges) if columns]


def _inflation(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Give each term's inflation and its count of parameters. None may be aliased."""
    slopes = [i for i, parameter in enumerate(fit.parameters) if parameter.column is not None]
    columns = np.array([fit.parameters[i].column for i in slopes])
    root = fit.estimates.covariance.root[slopes]
    root = qr_triangle(root.T / column_norms(root.T)).T
    inverse = np.linalg.inv(root)
    correlation, precision = root @ root.T, inverse.T @ inverse
    owners = np.searchsorted([term.stop for term in fit.recipe.ranges], columns, "right")
    owners = np.unique(owners, return_inverse=True)[1]
    counts = np.bincount(owners)
    # A term of one parameter has a correlation of 1 with itself.
    factors = np.bincount(owners, precision.diagonal())
    for term in np.flatnonzero(counts > 1):
        own = np.ix_(owners == term, owners == term)
        logs = (np.linalg.slogdet(matrix[own]).logabsdet for matrix in (correlation, precision))
        factors[term] = np.exp(sum(logs))
    return factors, counts


def collinearity_check(fit: Fit) -> Check:
    name = "Largest VIF"
    if fit.aliased:
        return Check(name, np.inf, finding=f"Aliased: {listing(fit.aliased)}.")
    if not (terms := _terms_with_columns(fit)):
        return Check(name, 1)
    factors, df = _inflation(fit)
    per_df = factors ** (1 / df)
    large = [term for term, factor in zip(terms, per_df) if factor > _LARGE_INFLATION]
    finding = f"Variance inflation is above {_LARGE_INFLATION} for {listing(large)}."
    return Check(name, per_df.max(initial=1), finding=finding if large else "")


@public
def vif(fit: Model) -> "pd.Series[float] | pd.DataFrame":
    """Give variance inflation factors, as car does.

    Returns
    -------
    Series or DataFrame
        If a term has several columns: `GVIF`, `Df` and `GVIF^(1/(2*Df))`.

    Examples
    --------
    >>> vif(lm("mpg ~ wt + hp + disp", mtcars)).round(2).to_dict()
    {'wt': 4.84, 'hp': 2.74, 'disp': 7.32}
    """
    inner = fit_of(fit, "vif")
    terms = _terms_with_columns(inner)
    if inner.aliased:
        raise ModelError(
            f"Inflation is infinite for the aliased {listing(inner.aliased)}. "
            "Leave their terms out."
        )
    if len(terms) < 2:
        raise ModelError("Variance inflation needs a model with at least two terms.")
    if not inner.estimates.span.intercept:
        warn("The model has no intercept, so its variance inflation factors may not be sensible.")
    factors, df = _inflation(inner)
    if df.max() == 1:
        return pd.Series(factors, terms)
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return pd.DataFrame(columns, terms)
