"""R's small questions to a model."""

from typing import Any, Literal, Protocol, overload

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError
from regformula.models.covariance import VcovLike
from regformula.models.model import Model, fit_of, not_a_model, residual_type
from regformula.models.predicting import labelled
from regformula.models.prediction import by_row, term_contributions
from regformula.models.summary import Summary

type ResidualType = Literal["response", "deviance", "pearson", "working", "martingale"]


class _HasCoef[T](Protocol):
    @property
    def coef(self) -> T: ...


class _HasFitted[T](Protocol):
    @property
    def fitted(self) -> T: ...


class _HasResiduals[T](Protocol):
    @property
    def residuals(self) -> T: ...


class _HasSummary[T](Protocol):
    def summary(self) -> T: ...


@overload
def summary(
    fit: Model,
    *,
    correlation: bool = False,
    dispersion: float | None = None,
    vcov: VcovLike | None = None,
) -> Summary: ...
@overload
def summary[T](fit: _HasSummary[T]) -> T: ...


@public
def summary(
    fit: _HasSummary[object],
    *,
    correlation: bool = False,
    dispersion: float | None = None,
    vcov: VcovLike | None = None,
) -> object:
    """Summarise a model as R does. Of a selection or a comparison, give the full report.

    Parameters
    ----------
    fit : Model, Selection or Comparison
    correlation : bool
        Also prints the correlations between a model's estimates.
    dispersion : float, optional
        A known dispersion for an `lm` or a `glm`, which then gets z tests.
    vcov : optional
        As for `coeftest`. The F test of a linear model is then a Wald test.

    Examples
    --------
    >>> result = summary(lm("mpg ~ wt + hp", mtcars))
    >>> round(result.r_squared, 4), round(result.fstatistic.value, 2)
    (0.8268, 69.21)
    """
    if isinstance(fit, Model):
        return fit.summary(correlation=correlation, dispersion=dispersion, vcov=vcov)
    if not hasattr(fit, "summary"):
        raise not_a_model(fit, "summary")
    if correlation or dispersion is not None or vcov is not None:
        raise ArgumentError(
            "`correlation`, `dispersion` and `vcov` are for one model, not a "
            f"{type(fit).__name__}. Pass its `.best`."
        )
    return fit.summary()


@overload
def coef(fit: Summary) -> pd.DataFrame: ...
@overload
def coef[T](fit: _HasCoef[T]) -> T: ...


@public
def coef(fit: Summary | _HasCoef[object]) -> object:
    """Give the coefficients, with NaN for the aliased. Of a summary, give their table.

    Examples
    --------
    >>> coef(lm("mpg ~ wt", mtcars)).round(3).to_dict()
    {'(Intercept)': 37.285, 'wt': -5.344}
    """
    if isinstance(fit, Summary):
        return fit.coefficients
    if not hasattr(fit, "coef"):
        raise not_a_model(fit, "coef")
    return fit.coef


@public
def vcov(fit: Model) -> pd.DataFrame:
    """Give the covariance matrix of the coefficients.

    Examples
    --------
    >>> float(vcov(lm("mpg ~ wt", mtcars)).loc["wt", "wt"].round(4))
    0.3126
    """
    inner = fit_of(fit, "vcov")
    unknown = np.isnan(inner.estimates.values)
    covariance = np.where(unknown | unknown[:, None], np.nan, inner.estimates.covariance.matrix)
    return pd.DataFrame(covariance, inner.names, inner.names)


@public
def fitted[T](fit: _HasFitted[T]) -> T:
    """Give the fitted means of the rows used, or the probabilities of their classes.

    Examples
    --------
    >>> fitted(lm("mpg ~ wt", mtcars)).head(1).round(2).to_dict()
    {'Mazda RX4': 23.28}
    """
    fit_of(fit, "fitted")
    return fit.fitted


@overload
def residuals[T](fit: _HasResiduals[T], type: None = None) -> T: ...
@overload
def residuals(fit: Model, type: ResidualType) -> "pd.Series[float]": ...
@overload
def residuals(fit: Model, type: Literal["partial"]) -> pd.DataFrame: ...


@public
def residuals(fit: Any, type: str | None = None) -> object:
    """Give the residuals of the rows used.

    Parameters
    ----------
    fit : Model
    type : {"response", "deviance", "pearson", "working", "partial", "martingale"}, optional
        By default `"response"` for `lm`, `"deviance"` for `glm` and `"martingale"` for `coxph`.
        Partial residuals have a column for each term, and those of `multinom` for each class.

    Examples
    --------
    >>> residuals(lm("mpg ~ wt", mtcars)).head(1).round(2).to_dict()
    {'Mazda RX4': -2.28}
    """
    inner = fit_of(fit, "residuals")
    if (name := residual_type(inner, type)) == inner.kind.residual_types[0]:
        return fit.residuals
    if name != "partial":
        return by_row(inner, inner.residuals(name))
    frame = inner.design.rows.in_memory("A table of partial residuals")
    values = term_contributions(inner, frame) + inner.residuals("working")
    return labelled(values, fit.terms, frame, None)


resid = residuals


@public
def formula(fit: Model) -> str:
    """Give the formula as text, with `.` written out.

    Examples
    --------
    >>> formula(lm("mpg ~ .", mtcars[["mpg", "wt", "hp"]]))
    'mpg ~ wt + hp'
    """
    return str(fit_of(fit, "formula").recipe.formula)


@public
def nobs(fit: Model) -> int:
    """Count the rows used. Where weights count observations, as in `polr`, sum those.

    Of a Cox model, count the events.

    Examples
    --------
    >>> nobs(lm("mpg ~ wt", mtcars, subset="cyl > 4"))
    21
    """
    fit_of(fit, "nobs")
    return fit.nobs


@public
def df_residual(fit: Model) -> int:
    """Give the residual degrees of freedom.

    Examples
    --------
    >>> df_residual(lm("mpg ~ wt", mtcars))
    30
    """
    fit_of(fit, "df_residual")
    return fit.df_residual


@public
def deviance(fit: Model) -> float:
    """Give the deviance, which for a linear model is the residual sum of squares.

    Examples
    --------
    >>> round(deviance(lm("mpg ~ wt", mtcars)), 2)
    278.32
    """
    return fit_of(fit, "deviance").estimates.deviance


@public
def sigma(fit: Model) -> float:
    """Give the residual standard error. For a glm, it is the root of the dispersion.

    Examples
    --------
    >>> round(sigma(lm("mpg ~ wt", mtcars)), 3)
    3.046
    """
    return float(fit_of(fit, "sigma").estimates.dispersion.sigma)
