"""The held-out deviance and accuracy of models that give each class a probability."""

from collections.abc import Callable

import numpy as np

from regformula.design.rows import Frame
from regformula.numerics.arrays import Numbers
from regformula.protocols.loss import Baseline, Loss, Measures, Predictor

# From one model's linear predictors and ancillary parameters, to an array row for each class.
type LogProbabilities = Callable[[np.ndarray, np.ndarray], np.ndarray]


class ClassLoss(Loss):
    names, decisive, title = ("deviance", "accuracy"), "deviance", "CV Dev"

    def __init__(self, log_probabilities: LogProbabilities) -> None:
        self._log_probabilities = log_probabilities

    def sums(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> np.ndarray:
        sums = np.zeros((3, len(predictor.level)))
        for models, rows, predictors in predictor.on(frame):
            classes, weights = rows.y.astype(int), rows.prior_weights
            for i, eta in enumerate(predictors, models.start):
                logs = self._log_probabilities(eta, predictor.ancillary[i])
                deviance = -2 * logs[classes, np.arange(rows.n)] @ weights
                sums[:, i] += weights.sum(), (logs.argmax(axis=0) == classes) @ weights, deviance
        return sums

    def by_row(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> Numbers:
        parts: list[list[np.ndarray]] = [[] for _ in predictor.level]
        for models, rows, predictors in predictor.on(frame):
            for i, eta in enumerate(predictors, models.start):
                logs = self._log_probabilities(eta, predictor.ancillary[i])
                parts[i].append(logs[rows.y.astype(int), np.arange(rows.n)])
        return -2 * frame.prior_weights * np.block(parts)

    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        weight, correct, deviance = sums
        return {"deviance": deviance / repeats, "accuracy": correct / weight}
