"""`vcovHC`, `vcovCL` and `coeftest`, as the sandwich and lmtest packages define them."""

from typing import Any

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, positive
from regformula.frames.caller import Env
from regformula.models.clusters import ClusterType, clustered
from regformula.models.covariance import (
    VcovLike,
    hc_type,
    warn_of_lost_errors,
    with_covariance,
    with_vcov,
)
from regformula.models.model import Model, fit_of
from regformula.models.sandwich import HcType, by_row
from regformula.protocols.covariance import Covariance
from regformula.protocols.kind import Fit
from regformula.tables.table import Part, Table


def _as_frame(fit: Fit, covariance: Covariance) -> pd.DataFrame:
    warn_of_lost_errors(with_covariance(fit, covariance))
    estimable = np.flatnonzero(~np.isnan(fit.estimates.values))
    names = [fit.names[i] for i in estimable]
    return pd.DataFrame(covariance.matrix[np.ix_(estimable, estimable)], names, names)


@public
def vcovHC(fit: Model, type: HcType = "HC3") -> pd.DataFrame:
    """Give a covariance matrix that holds when the rows' variances are not as the model says.

    Parameters
    ----------
    fit : Model
    type : {"HC0", "HC1", "HC2", "HC3", "HC4"}
        HC0 is White's, and HC1 is Stata's `robust`. The others correct for leverage, which only
        `lm`, `glm` and `glm_nb` have.

    Returns
    -------
    DataFrame
        Without the aliased coefficients.

    Examples
    --------
    >>> float(vcovHC(lm("mpg ~ wt", mtcars)).loc["wt", "wt"].round(4))
    0.5448
    """
    inner = fit_of(fit, "vcovHC")
    return _as_frame(inner, by_row(inner, hc_type(str(type), "type")))


@public
def vcovCL(
    fit: Model,
    cluster: Any = None,
    type: ClusterType | None = None,
    *,
    cadjust: bool = True,
    fix: bool = False,
    env: Env = None,
) -> pd.DataFrame:
    """Give a covariance matrix that holds when rows of one cluster depend on each other.

    As `vcov=`, this matrix leaves the tests on the model's degrees of freedom, as in R. With few
    clusters, `clustered` is safer.

    Parameters
    ----------
    fit : Model
    cluster, type, cadjust, fix, env
        As for `clustered`. By default each row is a cluster.

    Examples
    --------
    >>> float(vcovCL(lm("mpg ~ wt", mtcars), cluster="cyl").loc["wt", "wt"].round(4))
    0.9223
    """
    inner = fit_of(fit, "vcovCL")
    choice = clustered(cluster, type, cadjust=cadjust, fix=fix, env=env)
    return _as_frame(inner, choice._covariance(inner))


class _CoefficientTests(Table):
    def _parts(self) -> list[Part]:
        return [*super()._parts(), ""]


@public
def coeftest(fit: Model, vcov: VcovLike | None = None, df: float | None = None) -> Table:
    """Test each coefficient against 0, by any covariance.

    Parameters
    ----------
    fit : Model
    vcov : str, matrix, function or clustered(...), optional
        A name from `"HC0"` to `"HC4"`, a matrix, a function that makes one from the fit, or
        `clustered("firm")`. By default, the model's own.
    df : float, optional
        The degrees of freedom of t; infinite or 0 for z. As in lmtest, the default is t for `lm`
        and `polr` and z for the others, unless `clustered` sets it.

    Examples
    --------
    >>> coeftest(lm("mpg ~ wt", mtcars), vcov="HC1")["Std. Error"].round(4).to_dict()
    {'(Intercept)': 2.195, 'wt': 0.6545}
    """
    fit_of(fit, "coeftest")
    inner = with_vcov(fit, vcov)._fit
    estimates, covariance = inner.estimates, inner.estimates.covariance
    if df is not None:
        df = np.inf if np.ndim(df) == 0 and df in (0, np.inf) else positive("df", df)
        covariance = covariance._replace(df=df)
    elif covariance.sets_df:
        df = covariance.df
    else:
        df = estimates.df_residual if inner.kind.coeftest_uses_t else np.inf
    is_shown = np.full(len(inner.names), True) if vcov is None else ~np.isnan(estimates.values)
    places = [place for place in inner.coefficient_places if is_shown[place]]
    if not places:
        raise ArgumentError("The model has no coefficients to test.")
    columns = estimates.test_columns(df, places)
    return _CoefficientTests(
        [inner.names[place] for place in places],
        columns,
        ["", f"{'z' if np.isinf(df) else 't'} test of coefficients:", ""],
        [*covariance.notes, *fit._search_notes],
        missing="NA",
    )
