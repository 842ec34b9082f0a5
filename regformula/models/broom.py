"""`tidy`, `glance` and `augment`: broom's data frames, with its column names in snake case."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.design.new_data import bind_new, new_source
from regformula.errors import ArgumentError, one_of
from regformula.language.syntax import names_in
from regformula.models.combined import Combined
from regformula.models.covariance import VcovLike, titled, with_vcov
from regformula.models.intervals import confint
from regformula.models.model import Model, fit_of
from regformula.models.predicting import OneColumn
from regformula.models.prediction import by_row
from regformula.protocols.kind import Fit
from regformula.tables.table import Table

_TABLE_NAMES = {
    "Df": "df", "Sum Sq": "sumsq", "Sum of Sq": "sumsq", "Mean Sq": "meansq", "RSS": "rss",
    "F": "statistic", "F value": "statistic", "LR Chisq": "statistic", "Res.Df": "df_residual",
    "Resid. Df": "df_residual", "Resid. Dev": "residual_deviance", "Pr(>F)": "p_value",
    "Pr(>Chi)": "p_value", "Pr(>Chisq)": "p_value", "scaled dev.": "scaled_deviance",
    "#Df": "n_parameters", "LogLik": "log_lik", "Chisq": "statistic", "LR stat.": "statistic",
    "Resid. df": "df_residual", "Pr(Chi)": "p_value", "Pr(>|Chi|)": "p_value",
    "loglik": "log_lik", "2 x log-lik.": "twice_log_lik", "Rao": "rao", "Rao score": "rao",
    "scaled Rao sc.": "rao", "Std. Error": "std_error", "t value": "statistic",
    "z value": "statistic", "Pr(>|t|)": "p_value", "Pr(>|z|)": "p_value",
}  # fmt: skip


def coefficient_tests(fit: Fit) -> pd.DataFrame:
    """Give each parameter's estimate, standard error and Wald test."""
    columns = (values for _, values in fit.estimates.test_columns().values())
    names = ("estimate", "std_error", "statistic", "p_value")
    return pd.DataFrame(dict(zip(names, columns)), fit.names)


def as_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Exponentiate the estimates and any limits."""
    names = [name for name in ("estimate", "conf_low", "conf_high") if name in table]
    return table.assign(**{name: np.exp(table[name]) for name in names})


@public
def tidy(
    fit: Model | Table | Combined,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    *,
    vcov: VcovLike | None = None,
) -> pd.DataFrame:
    """Give one row per coefficient of a model, or per line of a table such as `anova`'s.

    Parameters
    ----------
    fit : Model, Table or Average
    conf_int : bool
        Adds `conf_low` and `conf_high`, at `conf_level`.
    conf_level : float
    exponentiate : bool
        Turns estimates and limits into ratios, such as odds ratios.
    vcov : optional
        As for `coeftest`.

    Examples
    --------
    >>> list(tidy(lm("mpg ~ wt", mtcars)))
    ['term', 'estimate', 'std_error', 'statistic', 'p_value']
    """
    if isinstance(fit, Table):
        if vcov is not None:
            raise ArgumentError("`vcov` is for a model. Give it to the call that made this table.")
        return _tidy_table(fit)
    if isinstance(fit, Combined):
        if vcov is not None:
            raise ArgumentError("`vcov` is for one model, not an average.")
        return fit.tidy(conf_int, conf_level, exponentiate)
    fit_of(fit, "tidy")
    fit = with_vcov(fit, vcov)
    inner = fit._fit
    if (terms := inner.term_table()) is not None and not (conf_int or exponentiate):
        return _tidy_table(terms)
    table = coefficient_tests(inner)
    if conf_int:
        limits = np.full((len(table), 2), np.nan)
        limits[inner.coefficient_places] = confint(fit, level=conf_level).to_numpy()
        table[["conf_low", "conf_high"]] = limits
    if exponentiate:
        table = as_ratios(table)
    if len(inner.coefficient_places) < len(table):
        table["coef_type"] = [
            "coefficient" if p.is_coefficient else "scale" for p in inner.parameters
        ]
    table.index = pd.Index([each.short_name(inner.recipe.columns) for each in inner.parameters])
    table = table.rename_axis("term").reset_index()
    if any(outcomes := [each.outcome for each in inner.parameters]):
        table.insert(0, "y_level", outcomes)
    return titled(table, inner)


def _tidy_table(table: Table) -> pd.DataFrame:
    frame = table.to_frame().rename(columns=lambda name: _TABLE_NAMES.get(name, name.lower()))
    return frame.rename_axis("term").reset_index()


@public
def glance(fit: Model) -> pd.DataFrame:
    """Give one row of measures of fit.

    Examples
    --------
    >>> glance(lm("mpg ~ wt", mtcars))[["r_squared", "aic", "nobs"]].round(2)
       r_squared     aic  nobs
    0       0.75  166.03    32
    """
    inner = fit_of(fit, "glance")
    row = dict(inner.statistics())
    row |= {"log_lik": fit.log_lik, "aic": fit.aic, "bic": fit.bic}
    row |= {"deviance": fit.deviance, "df_residual": fit.df_residual, "nobs": fit.nobs}
    return titled(pd.DataFrame([row]), inner)


@public
def augment(
    fit: Model, newdata: Any = None, *, type: OneColumn | Literal["probs"] | None = None
) -> pd.DataFrame:
    """Give the model's columns of the data, with its fitted values and diagnostics beside them.

    Parameters
    ----------
    fit : Model
    newdata : DataFrame, optional
        Gets `fitted`, and for a linear model `resid` if it has the response.
    type : {"link", "response", "class", "probs"}, optional
        As for `predict`. The last gives a column `fitted_<class>` for each class.

    Returns
    -------
    DataFrame
        Adds `fitted`, `resid`, `hat`, `sigma`, `cooksd` and `std_resid`. Where the data already
        have one of those names, the new column keeps broom's leading dot.

    Examples
    --------
    >>> list(augment(lm("mpg ~ wt", mtcars)))
    ['mpg', 'wt', 'fitted', 'resid', 'hat', 'sigma', 'cooksd', 'std_resid']
    """
    inner = fit_of(fit, "augment")
    if type is not None:
        one_of(
            "type",
            type,
            [name for name in inner.kind.prediction_types if name not in ("terms", "survival")],
        )
    predicted = fit.predict(newdata, type=type)
    formula = inner.recipe.formula
    added: dict[str, Any]
    if isinstance(predicted, pd.DataFrame):
        added = {f"fitted_{name}": column.to_numpy() for name, column in predicted.items()}
    else:
        added = {"fitted": predicted.array}
    if newdata is None:
        source, frame = inner.design.inputs.source, inner.design.rows.in_memory("augment()")
        names = [name for name in names_in(formula.tree) if name in formula.names]
        table = source.frame(name for name in names if name in source).iloc[frame.shown].copy()
        added |= {k: by_row(inner, v).to_numpy() for k, v in inner.row_diagnostics().items()}
    else:
        source = new_source(newdata)
        table = source.whole()
        has_response = all(name in source for name in names_in(formula.response))
        # Of all residuals, only the plain difference means the same in new rows.
        is_plain = inner.kind.has_sums_of_squares and inner.kind.residual_types[0] == "response"
        if has_response and is_plain:
            frame = bind_new(inner.recipe, source, with_response=True)
            added["resid"] = np.full(len(source), np.nan)
            added["resid"][frame.positions] = frame.y - predicted.to_numpy()[frame.positions]
    lower_levels = [""] * (table.columns.nlevels - 1)
    for name, values in added.items():
        key = "." + name if name in table.columns else name
        table[(key, *lower_levels) if lower_levels else key] = values
    return table
