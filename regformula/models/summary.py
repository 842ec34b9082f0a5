"""The result of `summary`: the coefficient table and the measures of fit."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, listing, positive
from regformula.models.correlation import correlation_parts, correlations
from regformula.models.hints import no_attribute
from regformula.models.without_rows import summarised_without_rows
from regformula.protocols.estimates import FStatistic
from regformula.protocols.kind import Fit
from regformula.tables.table import Part, Report


class Summary(Report):
    """R's summary of a model.

    Attributes
    ----------
    r_squared, adj_r_squared, sigma : float
        NaN for a model that is not linear.
    fstatistic : (value, numdf, dendf) or None
    dispersion, deviance, df_residual : float
    """

    @public
    def __init__(
        self,
        fit: Fit,
        notes: Callable[[], Sequence[str]],
        correlation: bool = False,
        dispersion: float | None = None,
    ) -> None:
        if not isinstance(correlation, bool | np.bool_):
            raise ArgumentError(f"`correlation` must be True or False, not {correlation!r}.")
        if dispersion is not None:
            fit = fit.with_dispersion(positive("dispersion", dispersion))
        estimates, explained = fit.estimates, fit.estimates.explained
        self._fit, self._notes, self._table = fit, notes, fit.coefficient_table()
        self._shows_correlation = correlation
        self.r_squared: float = explained.r_squared
        self.adj_r_squared: float = explained.adj_r_squared
        self.sigma: float = explained.sigma
        self.fstatistic: FStatistic | None = explained.fstatistic
        self.dispersion: float = float(dispersion or np.square(estimates.dispersion.sigma))
        self.deviance: float = estimates.deviance
        self.df_residual: float = estimates.df_residual

    @property
    @public
    def null_deviance(self) -> float:
        """The deviance of the model with no terms."""
        return self._fit.null_deviance

    @property
    def aic(self) -> float:
        """What `AIC` gives."""
        return self._fit.estimates.criterion(2)

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors and their tests, without the aliased coefficients."""
        table, aliased = self._table.to_frame(), np.isnan(self._fit.estimates.values)
        return table.take(np.flatnonzero(~aliased)) if aliased.any() else table

    @property
    @public
    def correlation(self) -> pd.DataFrame:
        """The correlations between the estimates that are not aliased."""
        return correlations(self._fit)

    @public
    def to_frame(self) -> pd.DataFrame:
        """Give the table shown: the coefficients, with NaN for the aliased, or an aov's terms."""
        terms = self._fit.term_table() if self._fit.has_rows else None
        return (self._table if terms is None else terms).to_frame()

    def _parts(self) -> list[Part]:
        fit = self._fit
        notes = list(fit.estimates.covariance.notes)
        if fit.aliased:
            notes.append(f"Aliased with earlier columns: {listing(fit.aliased)}.")
        if fit.event is not None:
            response = fit.recipe.formula.response_label
            notes.append(f"The model is for the probability that {response} is {fit.event!r}.")
        notes += self._notes()
        parts = fit.summarised(notes) if fit.has_rows else summarised_without_rows(fit, notes)
        if self._shows_correlation:
            # They come before a closing blank line.
            end = len(parts) - 1 if parts[-1] == "" else len(parts)
            parts[end:end] = correlation_parts(self.correlation)
        return parts

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise no_attribute(self, "A summary", name)
