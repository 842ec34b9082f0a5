"""Standard errors of validation error, and of the differences between models.

The error is the loss's decisive measure: RMSE for least squares, and otherwise the deviance. It is
a smooth function of sums over independent units, so its variance is the sum of the squares of the
units' influences on it, times G / (G - 1) for G units (the infinitesimal jackknife; Efron 1982,
chapter 6). For n plain rows that is sd(losses) * sqrt(n) for a deviance, and
sd(squared errors) / sqrt(n) / (2 RMSE) for an RMSE. Two models meet the same units, so the
influence on their difference is the difference of their influences.

A unit is a row, one of the observations that a row counts, or a group if the scheme has groups.
Repeats meet the same units again, so a unit's losses are added over them before they are squared.

The fitted models are taken as given. Training parts overlap, and no unbiased estimate of the
variance that this adds exists (Bengio and Grandvalet 2004), so these errors are somewhat small.

    predictors = scorer.predictors(models, splits)
    standard_errors(splits, predictors, kind.loss)  # one for each model
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from regformula.numerics.arrays import sums_by
from regformula.numerics.system import column_norms
from regformula.protocols.loss import Loss, Predictor
from regformula.protocols.scorer import Fold
from regformula.validation.splits import Splits

_BATCH_CELLS = 2**22


class Influence(NamedTuple):
    """How each unit moves the errors of some models."""

    # An array row for each model, scaled so that its norm is the standard error.
    by_unit: np.ndarray

    @property
    def standard_errors(self) -> np.ndarray:
        return np.asarray(column_norms(self.by_unit.T))

    def of_differences_from(self, model: int) -> np.ndarray:
        """Give the standard error of each model's error less that of one of them."""
        return Influence(self.by_unit - self.by_unit[model]).standard_errors


def influence(splits: Splits, predictors: Mapping[Fold, Predictor], loss: Loss) -> Influence:
    """Predict each fold with its own coefficients. The rows have to be in memory."""
    units, sizes = splits.units()
    count, n_models = len(sizes), _n_models(predictors)
    losses = np.zeros((n_models, count))
    weights, times = np.zeros((2, count))
    for part in splits.held_out(predictors, loss):
        # Totalling within the fold first keeps leave-one-out linear in the rows.
        met, own = np.unique(units[part.places], return_inverse=True)
        by_row = loss.by_row(part.rows, part.predictor, part.baseline)
        losses[:, met] += sums_by(own, by_row, len(met))
        weights[met] += np.bincount(own, part.rows.prior_weights)
        times[met] += np.bincount(own)
    sizes = np.where(times > 0, sizes, 0)
    moves = loss.influence(losses, weights, times * sizes, splits.response_size, splits.repeats)
    n_units = np.float64(sizes.sum())
    # A row that counts s observations has s times the influence of each.
    return Influence(moves * np.sqrt(n_units / (n_units - 1) / np.maximum(sizes, 1)))


def standard_errors(splits: Splits, predictors: Mapping[Fold, Predictor], loss: Loss) -> np.ndarray:
    """Give the standard error of each model's `splits.errors(predictors, loss)[loss.decisive]`.

    It takes one pass over the rows, in bounded memory however many models there are. The rule of
    one standard error needs only that of the model with the least error.
    """
    batches = _batches(predictors, max(1, _BATCH_CELLS // splits.rows.n))
    return np.concatenate([influence(splits, each, loss).standard_errors for each in batches])


def _n_models(predictors: Mapping[Fold, Predictor]) -> int:
    return len(next(iter(predictors.values())).level)


def _batches(predictors: Mapping[Fold, Predictor], size: int) -> Iterator[dict[Fold, Predictor]]:
    for first in range(0, _n_models(predictors), size):
        yield {fold: each.take(slice(first, first + size)) for fold, each in predictors.items()}
