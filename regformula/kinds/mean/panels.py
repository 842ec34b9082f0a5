"""R's diagnostic panels: the four that it draws, and two more that `which` can ask for."""

from functools import partial

import numpy as np
from scipy import special

from regformula.kinds.mean.fit import MeanFit
from regformula.kinds.panels import quantile_panel, residual_panel
from regformula.models.influence import Influence
from regformula.numerics.arrays import Numbers
from regformula.protocols.views import Panel


def mean_panels(fit: MeanFit, *, normal_errors: bool) -> list[Panel]:
    """Give the panels of `lm`, or else those of `glm`."""
    influence, eta = Influence(fit), fit.linear_predictor
    standard, pearson = influence.standardized(), influence.standardized("pearson")
    if normal_errors:
        along, standardized = "Fitted values", "Std. residuals"
        name, residuals = "Residuals", fit.residuals("response")
        quantiles = quantile_panel("Standardized residuals", standard, special.ndtri)
    else:
        along, standardized = "Predicted values", "Std. Pearson residuals"
        name, residuals = "Pearson residuals", influence.pearson
        quantiles = quantile_panel("|Std. deviance residuals|", np.abs(standard), _half_normal)
    contours = {
        f"Cook's distance {level}": partial(_cooks_contour, level * fit.estimates.rank)
        for level in (0.5, 1)
    }
    sizes, cooks, hat = np.abs(pearson), influence.cooks(), influence.hat
    by_row = np.arange(1.0, len(cooks) + 1)
    distance = "Cook's distance"
    return [
        residual_panel(along, name, eta, residuals),
        quantiles,
        Panel("Scale-Location", along, f"\u221a|{standardized}|", eta, np.sqrt(sizes), sizes),
        Panel(
            distance,
            "Observation number",
            distance,
            by_row,
            cooks,
            extremity=cooks,
            has_trend=False,
            has_stems=True,
            by_default=False,
        ),
        Panel(
            "Residuals vs Leverage",
            "Leverage",
            standardized,
            hat,
            pearson,
            extremity=cooks,
            contours=contours,
        ),
        Panel(
            f"{distance} vs Leverage",
            "Leverage / (1 \u2212 Leverage)",
            distance,
            hat / (1 - hat),
            cooks,
            extremity=cooks,
            has_trend=False,
            by_default=False,
        ),
    ]


def _half_normal(shares: np.ndarray) -> Numbers:
    return special.ndtri((1 + shares) / 2)


def _cooks_contour(scaled_distance: float, hat: np.ndarray) -> Numbers:
    return np.sqrt(scaled_distance * (1 - hat) / hat)
