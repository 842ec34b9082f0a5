"""The held-out deviance and accuracy of models that give each class a probability."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from regformula.design.rows import Frame
from regformula.kinds.binary_measures import binary_measures
from regformula.numerics.arrays import Numbers
from regformula.protocols.loss import Baseline, HeldOut, Loss, Measures, Predictor, Refit, Tested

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

    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        weight, correct, deviance = sums
        return {"deviance": deviance / repeats, "accuracy": correct / weight}

    def by_row(self, part: HeldOut) -> Numbers:
        rows, predictor = part.rows, part.predictor
        own = rows.y.astype(int), np.arange(rows.n)
        models = zip(predictor.of_rows(rows), predictor.ancillary)
        return -2 * rows.prior_weights * [self._log_probabilities(*each)[own] for each in models]

    def _logs(self, part: HeldOut) -> np.ndarray:
        return self._log_probabilities(part.eta, part.predictor.ancillary[0])

    def predictions(self, part: HeldOut) -> dict[str, Numbers]:
        logs, encoding = self._logs(part), part.rows.encoding
        labels = pd.CategoricalDtype(list(encoding.classes), encoding.ordered)
        return {
            "observed": pd.Categorical.from_codes(part.rows.y.astype(int), dtype=labels),
            "predicted": pd.Categorical.from_codes(logs.argmax(axis=0), dtype=labels),
            **{f"prob_{name}": np.exp(each) for name, each in zip(encoding.classes, logs)},
        }

    def further_measures(self, tested: Tested, refit: Refit) -> dict[str, float]:
        parts = tested.map(lambda part: part)
        if all(len(part.rows.encoding.classes) == 2 for part in parts):
            return binary_measures([(p.rows, np.diff(self._logs(p), axis=0)[0]) for p in parts])
        thresholds = [part.predictor.ancillary[0] for part in parts]
        if not thresholds[0].size:
            return {}
        # A predictor has no intercept, and means the same in each fold only beside its thresholds.
        # Those beyond a class that a training part lacks are infinite.
        if len({len(each) for each in thresholds}) > 1:
            return {"calibration_slope": np.nan}
        is_finite = np.isfinite(thresholds).all(axis=0)
        columns = [
            (part.rows, part.eta - part.rows.offsets - own[is_finite].sum() / is_finite.sum())
            for part, own in zip(parts, thresholds)
        ]
        return {"calibration_slope": refit(columns)}
