"""The rows below the rule of a coefficient table: what each model is, and how well it fits."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from regformula.errors import one_of
from regformula.models.likelihood import AICc
from regformula.models.model import Model

type StatisticName = Literal[
    "response", "model", "nobs", "df_residual", "r_squared", "adj_r_squared", "sigma", "theta",
    "concordance", "deviance", "log_lik", "aic", "aicc", "bic",
]  # fmt: skip


class Statistic(NamedTuple):
    """One row. A model that lacks the statistic has NaN."""

    name: StatisticName
    title: str
    of: Callable[[Model], float | str]
    is_count: bool = False


def _kind(model: Model) -> str:
    kind = model._fit.kind
    if kind.has_sums_of_squares:
        return kind.python_name
    if kind.family is None:
        return ", ".join([kind.python_name, *kind.settings.values()])
    return f"{kind.family.name}, {kind.family.link}"


def _counts_events(model: Model) -> bool:
    return model._fit.kind.observation_name == "event"


_STATISTICS = (
    Statistic("response", "Response", lambda model: model._fit.recipe.formula.response_label),
    Statistic("model", "Model", _kind),
    Statistic("nobs", "Observations", lambda model: model._fit.n_observations, is_count=True),
    Statistic(
        "nobs",
        "Events",
        lambda model: model.nobs if _counts_events(model) else math.nan,
        is_count=True,
    ),
    Statistic("df_residual", "Residual df", lambda model: model.df_residual, is_count=True),
    Statistic("r_squared", "R-squared", lambda model: model._fit.estimates.explained.r_squared),
    Statistic(
        "adj_r_squared",
        "Adj. R-squared",
        lambda model: model._fit.estimates.explained.adj_r_squared,
    ),
    Statistic("sigma", "Residual std. error", lambda model: model._fit.estimates.explained.sigma),
    Statistic("theta", "Theta", lambda model: getattr(model, "theta", math.nan)),
    Statistic("concordance", "Concordance", lambda model: getattr(model, "concordance", math.nan)),
    Statistic("deviance", "Deviance", lambda model: model.deviance),
    Statistic("log_lik", "Log-likelihood", lambda model: model.log_lik),
    Statistic("aic", "AIC", lambda model: model.aic),
    Statistic("aicc", "AICc", AICc),
    Statistic("bic", "BIC", lambda model: model.bic),
)
_BY_DEFAULT = ("nobs", "r_squared", "adj_r_squared", "theta", "deviance", "aic")


def statistic_rows(
    models: Sequence[Model], names: Sequence[object] | None
) -> dict[Statistic, list[float | str]]:
    """Give the statistics that are named, or the usual ones, less any that no model has."""
    known = list(dict.fromkeys(each.name for each in _STATISTICS))
    wanted = _usual(models) if names is None else [one_of("statistics", x, known) for x in names]
    chosen = [each for name in wanted for each in _STATISTICS if each.name == name]
    rows = {each: [each.of(model) for model in models] for each in chosen}
    return {each: row for each, row in rows.items() if not all(map(is_absent, row))}


def is_absent(value: float | str) -> bool:
    return not isinstance(value, str) and math.isnan(value)


def _usual(models: Sequence[Model]) -> list[str]:
    """Name what the models are only where they differ, and a deviance only beside no R-squared."""
    differing = [each.name for each in _STATISTICS[:2] if len(set(map(each.of, models))) > 1]
    has_r_squared = all(model._fit.kind.has_sums_of_squares for model in models)
    return [*differing, *(name for name in _BY_DEFAULT if name != "deviance" or not has_r_squared)]
