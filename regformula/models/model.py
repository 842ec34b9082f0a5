"""The fitted model that users hold. Its insides are a `Fit`."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, one_of
from regformula.models.covariance import VcovLike, titled, with_vcov
from regformula.models.hints import no_attribute
from regformula.models.predicting import Predicting, Predictions, Request
from regformula.models.prediction import by_row, predict_fit
from regformula.models.provenance import Provenance, refit_notes
from regformula.models.summary import Summary
from regformula.models.without_rows import printed_without_rows
from regformula.numerics.families import Family
from regformula.protocols.kind import Fit
from regformula.storage.file import PathLike
from regformula.storage.saving import save_fit
from regformula.tables.table import Part, Report, Table


class Model(Report, Predicting):
    """A fitted model of any kind."""

    def __init__(self, fit: Fit, origin: Provenance | None = None) -> None:
        self._fit, self._origin = fit, origin
        self._path: Table | None = None

    @property
    def formula(self) -> str:
        """The formula, with `.` written out."""
        return str(self._fit.recipe.formula)

    @property
    def terms(self) -> tuple[str, ...]:
        """The labels of the terms."""
        return self._fit.terms

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients. An aliased one is NaN."""
        fit, places = self._fit, self._fit.coefficient_places
        return pd.Series(fit.estimates.values[places], [fit.names[i] for i in places])

    @property
    @public
    def fitted(self) -> "pd.Series[float]":
        """The fitted means of the rows used."""
        return by_row(self._fit, self._fit.fitted)

    @property
    @public
    def residuals(self) -> "pd.Series[float]":
        """What `residuals` gives by default."""
        if not self._fit.kind.residual_types:
            raise AttributeError("residuals")
        return by_row(self._fit, self._fit.residuals(residual_type(self._fit, None)))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return cast(int, self._fit.estimates.nobs)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._fit.estimates.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self.nobs - self.rank

    @property
    def deviance(self) -> float:
        """The deviance, which for a linear model is the residual sum of squares."""
        return self._fit.estimates.deviance

    @property
    def log_lik(self) -> float:
        """The log-likelihood."""
        return self._fit.estimates.log_likelihood

    @property
    def aic(self) -> float:
        """What `AIC` gives."""
        return self._fit.estimates.criterion(2)

    @property
    def bic(self) -> float:
        """What `BIC` gives."""
        return self._fit.estimates.criterion(np.log(self.nobs))

    @property
    def family(self) -> Family:
        """The error distribution and link of an `lm`, a `glm` or a `glm_nb`."""
        if self._fit.family is None:
            raise AttributeError("family")
        return self._fit.family

    @property
    def event(self) -> str | None:
        """The label whose probability is modelled, for a binomial response given as labels."""
        return self._fit.event

    @property
    def anova(self) -> Table:
        """The path, if `step` chose this model. Other models have no such attribute."""
        if self._path is None:
            raise AttributeError("anova")
        return self._path

    @public
    def summary(
        self,
        *,
        correlation: bool = False,
        dispersion: float | None = None,
        vcov: VcovLike | None = None,
    ) -> Summary:
        """Do `summary(self)`."""
        if dispersion is not None and vcov is not None:
            raise ArgumentError("`vcov` takes the place of `dispersion`. Give one or the other.")
        return Summary(with_vcov(self, vcov)._fit, self._summary_notes, correlation, dispersion)

    @public
    def save(self, path: PathLike, *, vcov: VcovLike | None = None) -> None:
        """Write the model, without its rows, as JSON for `read_model`.

        Parameters
        ----------
        path : str or Path
            If writing fails, a file that was there stays as it was.
        vcov : optional
            As for `coeftest`. The saved model's errors and intervals then go by that covariance.
        """
        save_fit(with_vcov(self, vcov)._fit, path, is_selected=self._origin is not None)

    def to_frame(self) -> pd.DataFrame:
        """Give the coefficient table."""
        return self.summary().to_frame()

    @cached_property
    def _refit_notes(self) -> list[str]:
        return refit_notes(self._fit, self._origin) if self._fit.has_rows else []

    @property
    def _search_notes(self) -> list[str]:
        return [] if self._origin is None else [self._origin.p_value_note]

    def _summary_notes(self) -> list[str]:
        return self._search_notes + self._refit_notes

    def _parts(self) -> list[Part]:
        if not self._fit.has_rows:
            return printed_without_rows(self._fit)
        return self._fit.printed(self._refit_notes)

    @property
    def _prediction_types(self) -> Sequence[str]:
        return self._fit.kind.prediction_types

    def _predict(self, request: Request) -> Predictions:
        predictions = predict_fit(self._fit, request)
        if request.needs_errors and isinstance(predictions, pd.DataFrame):
            return titled(predictions, self._fit)
        return predictions

    def _predict_by(self, vcov: VcovLike, request: Request) -> Predictions:
        return with_vcov(self, vcov)._predict(request)

    def __dir__(self) -> list[str]:
        kind = self._fit.kind
        optional = {
            "anova": self._path is not None,
            "family": self._fit.family,
            "event": self.event,
        }
        optional["residuals"] = bool(kind.residual_types)
        return [name for name in super().__dir__() if optional.get(name, True)]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise no_attribute(self, "A model", name)


# The class of the models in a result. It is declared here, because a type parameter in brackets
# would be inferred as invariant, and a `Selection[CoxModel]` would not pass for a `Selection`.
M = TypeVar("M", bound=Model, default=Model, covariant=True)


def not_a_model(value: object, function: str) -> ArgumentError:
    hint = " Pass its `.best`." if hasattr(value, "best") else ""
    if isinstance(value, str):
        hint = " For a model with other terms, use update(fit, '. ~ . - x')."
    return ArgumentError(
        f"{function}() takes a fitted model, such as lm() gives, not {type(value).__name__}.{hint}"
    )


def fit_of(model: object, function: str) -> Fit:
    """Give the insides of a model, and refuse anything else."""
    if not isinstance(model, Model):
        raise not_a_model(model, function)
    return model._fit


def fits_of(models: Sequence[object], function: str) -> list[Fit]:
    if not models:
        raise ArgumentError(f"{function}() needs at least one model.")
    return [fit_of(model, function) for model in models]


def residual_type(fit: Fit, name: str | None) -> str:
    """Check a type of residual, or give the default."""
    types = fit.kind.residual_types
    if not types:
        raise fit.undefined("A residual")
    return one_of("type", name or types[0], types)
