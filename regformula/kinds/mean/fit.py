"""What fits of `lm` and `glm` share: their residuals, their warnings and their summary's table."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.errors import counted
from regformula.kinds.mean.estimates import MeanEstimates
from regformula.models.influence import Influence
from regformula.numerics.arrays import Numbers
from regformula.numerics.triangle import Chunk
from regformula.protocols.covariance import RowScores
from regformula.protocols.kind import Fit
from regformula.protocols.nested_tests import Dispersion
from regformula.tables.table import Part, Table, Vector


class RowValues(NamedTuple):
    """A model's values in each of its rows."""

    labels: pd.Index
    y: np.ndarray
    weights: np.ndarray
    eta: np.ndarray
    mu: np.ndarray
    residuals: np.ndarray
    shuffled: bool = False  # Dask gave the rows in another order than on its first pass


@dataclass(frozen=True, eq=False)
class MeanFit(Fit):
    estimates: MeanEstimates

    @property
    @abstractmethod
    def row_values(self) -> RowValues: ...

    @property
    def row_labels(self) -> pd.Index:
        return self.row_values.labels

    @property
    def linear_predictor(self) -> np.ndarray:
        return self.row_values.eta

    @property
    def fitted(self) -> np.ndarray:
        return self.row_values.mu

    @property
    def event(self) -> str | None:
        classes = self.recipe.encoding.classes
        return classes[1] if classes else None

    def with_dispersion(self, dispersion: float) -> Fit:
        known = Dispersion(np.sqrt(dispersion))
        return replace(self, estimates=replace(self.estimates, dispersion=known))

    def residuals(self, type: str) -> Numbers:
        family, rows = self.estimates.family, self.row_values
        if type == "response":
            return rows.residuals
        if type == "working":
            return rows.residuals / family.curves.slope(rows.eta, rows.mu)
        if type == "pearson" or family.linear:
            return rows.residuals * np.sqrt(rows.weights / family.distribution.variance(rows.mu))
        deviances = rows.weights * family.distribution.unit_deviance(rows.y, rows.mu)
        return np.sign(rows.residuals) * np.sqrt(np.maximum(deviances, 0))

    @abstractmethod
    def _working(self, rows: slice, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        """Centre a chunk's predictors, and give its working weights and working residuals."""

    def row_scores(self) -> Iterator[RowScores]:
        span, sigma, done = self.estimates.span, self.estimates.dispersion.sigma, 0
        whitening = span.whitening
        for chunk in self.design.rows.in_memory("A robust covariance").chunks(self.recipe.blocks):
            rows = slice(done, done := done + chunk.X.shape[1])
            weights, residuals = self._working(rows, chunk)
            factors = weights * (residuals / sigma) if sigma > 0 else np.zeros(len(weights))
            yield RowScores(chunk.columns[:-1], factors, whitening, weights)

    def row_diagnostics(self) -> Mapping[str, np.ndarray]:
        influence = Influence(self)
        return {
            "resid": self.residuals(self.kind.residual_types[0]),
            "hat": influence.hat,
            "sigma": influence.sigma,
            "cooksd": influence.cooks(),
            "std_resid": influence.standardized(),
        }

    def _exactness(self) -> list[str]:
        """Say if the fit leaves no residuals to estimate its errors from."""
        estimates, solution = self.estimates, self.estimates.span
        response = self.recipe.formula.response_label
        if estimates.df_residual == 0 and self.kind.estimates_dispersion:
            return [
                f"The model has {counted(len(self.names), 'coefficient')} for "
                f"{counted(self.design.rows.n, 'row')}, so it fits them exactly and has no "
                "standard errors. Use fewer terms, or a forward search."
            ]
        if not (estimates.family.linear and solution.exact):
            return []
        if solution.constant_response and solution.intercept:
            return [f"The response {response!r} is constant, so there is nothing to explain."]
        return [
            "The fit is essentially perfect, so its tests measure only rounding error. "
            f"Check whether {response!r} was computed from the predictors."
        ]

    def coefficient_table(self) -> Table:
        estimates = self.estimates
        columns = estimates.test_columns()
        undefined = dict.fromkeys(columns, ~np.isnan(estimates.values))
        return Table(self.names, columns, digits=4, missing="NA", undefined=undefined)

    def _printed_coefficients(self) -> list[Part]:
        return ["Coefficients:", Vector.of(self.names, self.estimates.values, 4, gap=2)]

    def _summarised_coefficients(self) -> list[Part]:
        if not self.names:
            return ["No Coefficients"]
        heading = "Coefficients:"
        if self.aliased:
            heading += f" ({len(self.aliased)} not defined because of singularities)"
        return [heading, *self.coefficient_table()._parts()]
