"""RMSE, MAE, predictive R-squared, deviance and calibration of predicted means."""

import numpy as np
from scipy import special

from regformula.design.rows import Frame
from regformula.kinds.binary_measures import binary_measures
from regformula.numerics.arrays import Numbers
from regformula.numerics.families import Family
from regformula.numerics.least_squares import least_squares
from regformula.numerics.links import EPSILON
from regformula.numerics.triangle import Triangle, merge, reduce_arrays
from regformula.protocols.loss import Baseline, HeldOut, Loss, Measures, Predictor, Refit, Tested


class MeanLoss(Loss):
    """The errors of predicted means, judged by their deviance."""

    names: tuple[str, ...] = ("rmse", "mae", "r2_pred", "deviance")
    decisive, title = "deviance", "CV Dev"

    def __init__(self, family: Family) -> None:
        self._family = family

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

    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        weight, about_mean, squares, absolute, deviance = sums
        return {
            "rmse": np.sqrt(squares / weight) * size,
            "mae": absolute / weight * size,
            "r2_pred": 1 - squares / about_mean,
            "deviance": deviance / repeats,
        }

    def by_row(self, part: HeldOut) -> Numbers:
        losses = self._family.distribution.unit_deviance(part.rows.y, self._means(part))
        return part.rows.prior_weights * losses

    def _means(self, part: HeldOut) -> Numbers:
        return self._family.curves.mean(part.predictor.of_rows(part.rows))

    def predictions(self, part: HeldOut) -> dict[str, Numbers]:
        return {"observed": part.rows.y, "predicted": self._means(part)[0]}

    def further_measures(self, tested: Tested, refit: Refit) -> dict[str, float]:
        columns = tested.map(lambda part: (part.rows, part.eta - part.rows.offsets))
        return {"calibration_slope": refit(columns)}


class SquaresLoss(MeanLoss):
    """Least squares is judged by RMSE."""

    names, decisive, title = ("rmse", "mae", "r2_pred"), "rmse", "CV SSE"

    def by_row(self, part: HeldOut) -> Numbers:
        errors = (part.rows.y - self._means(part)) / part.baseline.size
        return part.rows.prior_weights * errors**2

    def influence(
        self, losses: np.ndarray, weights: np.ndarray, counts: np.ndarray, size: float, repeats: int
    ) -> Numbers:
        mean_square = losses.sum(axis=1, keepdims=True) / weights.sum()
        on_mean_square = (losses - mean_square * weights) / weights.sum()
        return np.where(mean_square == 0, 0, size * on_mean_square / (2 * np.sqrt(mean_square)))

    def further_measures(self, tested: Tested, refit: Refit) -> dict[str, float]:
        """Triangles serve in place of a refit, so that the rows need not be in memory."""
        line = least_squares(merge(tested.map(_calibration_triangle)), intercept=True)
        return {"calibration_slope": float(line.slopes[0]) if len(line.kept) else np.nan}


class BinomialLoss(MeanLoss):
    """Adds the measures of an event's chance, unless the responses are shares with no trials."""

    def further_measures(self, tested: Tested, refit: Refit) -> dict[str, float]:
        folds = tested.map(lambda part: (part.rows, self._log_odds(part.eta)))
        if all(_counts_events(rows) for rows, _ in folds):
            return binary_measures(folds)
        return super().further_measures(tested, refit)

    def _log_odds(self, eta: np.ndarray) -> Numbers:
        if self._family.canonical:
            return eta
        # The log link can predict a chance above 1.
        return special.logit(np.clip(self._family.curves.mean(eta), EPSILON, 1 - EPSILON))


def loss_of(family: Family) -> MeanLoss:
    if family.linear:
        return SquaresLoss(family)
    return BinomialLoss(family) if family.distribution.has_trials else MeanLoss(family)


def _calibration_triangle(part: HeldOut) -> Triangle:
    rows = part.rows
    column, response = part.eta - rows.offsets, rows.y - rows.offsets
    return reduce_arrays(column[None], response, rows.prior_weights, None)


def _counts_events(rows: Frame) -> bool:
    """Tell whether each response is 0 or 1, or a share of whole trials."""
    if rows.trials is not None or np.all((rows.y == 0) | (rows.y == 1)):
        return True
    successes = rows.prior_weights * rows.y
    return bool(np.abs(successes - np.round(successes)).max() < 1e-3)
