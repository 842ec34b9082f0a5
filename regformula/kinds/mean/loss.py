"""RMSE, MAE, predictive R-squared and deviance."""

import numpy as np

from regformula.design.rows import Frame
from regformula.numerics.arrays import Numbers
from regformula.numerics.error_distributions import NegativeBinomial
from regformula.numerics.families import Family
from regformula.numerics.saturated_counts import perfect_fit
from regformula.protocols.loss import Baseline, Loss, Measures, Predictor

# Stands for the Poisson limit.
_LARGEST_THETA = 1e15


class MeanLoss(Loss):
    """The errors of predicted means. Least squares is judged by RMSE, and all else by deviance."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self.names, self.decisive, self.title = ("rmse", "mae", "r2_pred"), "rmse", "CV SSE"
        if not family.linear:
            self.names, self.decisive, self.title = (*self.names, "deviance"), "deviance", "CV Dev"

    def deviances(
        self, rows: Frame, eta: np.ndarray, mu: np.ndarray, ancillary: np.ndarray
    ) -> Numbers:
        return self._family.deviance(rows.y, mu, rows.prior_weights)

    def sums(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> np.ndarray:
        weight, about_mean, squares, absolute, deviance = sums = np.zeros((5, len(predictor.level)))
        for models, rows, eta in predictor.on(frame):
            y, weights, mu = rows.y, rows.prior_weights, self._family.curves.mean(eta)
            errors = np.abs(y - mu) / baseline.size
            weight[models] += weights.sum()
            about_mean[models] += ((y - baseline.mean) / baseline.size) ** 2 @ weights
            squares[models] += errors**2 @ weights
            absolute[models] += errors @ weights
            deviances = self.deviances(rows, eta, mu, predictor.ancillary[models])
            deviance[models] += np.where(np.isnan(deviances), np.inf, deviances)
        return sums

    def by_row(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> Numbers:
        y, mu = frame.y, self._family.curves.mean(predictor.of_rows(frame))
        if self._family.linear:
            losses = ((y - mu) / baseline.size) ** 2
        elif predictor.ancillary.size:
            losses = [_under_theta(y, *each) for each in zip(mu, predictor.ancillary[:, 0])]
        else:
            losses = self._family.distribution.unit_deviance(y, mu)
        return frame.prior_weights * np.asarray(losses)

    def influence(
        self, losses: np.ndarray, weights: np.ndarray, counts: np.ndarray, size: float, repeats: int
    ) -> Numbers:
        if not self._family.linear:
            return super().influence(losses, weights, counts, size, repeats)
        mean_square = losses.sum(axis=1, keepdims=True) / weights.sum()
        on_mean_square = (losses - mean_square * weights) / weights.sum()
        return np.where(mean_square == 0, 0, size * on_mean_square / (2 * np.sqrt(mean_square)))

    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        weight, about_mean, squares, absolute, deviance = sums
        return {
            "rmse": np.sqrt(squares / weight) * size,
            "mae": absolute / weight * size,
            "r2_pred": 1 - squares / about_mean,
            "deviance": deviance / repeats,
        }


def _under_theta(y: np.ndarray, mu: np.ndarray, theta: float) -> Numbers:
    """Give each count's -2 log L, under a theta that its model has estimated."""
    theta = min(theta, _LARGEST_THETA)
    counts, inverse = np.unique(y, return_inverse=True)
    return NegativeBinomial(theta).unit_deviance(y, mu) - 2 * perfect_fit(counts, theta)[inverse]
