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
from functools import partial
from typing import NamedTuple

import numpy as np

from regformula.design.rows import Frame
from regformula.numerics.arrays import sums_by
from regformula.numerics.system import column_norms
from regformula.protocols.loss import HeldOut, Loss, Predictor, Tested
from regformula.protocols.scorer import Fold
from regformula.validation.observations import Units
from regformula.validation.splits import Splits

_BATCH_CELLS = 2**22
# The losses of partitioned rows are gathered in memory, if they are no more than this.
_MOST_GATHERED = 2**25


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


def _row_losses(loss: Loss, part: HeldOut) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return part.places, loss.by_row(part), part.rows.prior_weights


def influence_on(tested: Tested, loss: Loss, units: Units) -> Influence:
    parts = tested.map(partial(_row_losses, loss))
    places, losses, weights = (np.concatenate(each, axis=-1) for each in zip(*parts))
    losses, weights, counts = (
        sums_by(units.numbers[places], by_row, len(units.copies))
        for by_row in (losses, weights, units.observations[places])
    )
    moves = loss.influence(losses, weights, counts, tested.size, tested.repeats)
    n_units = units.copies[counts > 0].sum()
    # A row that counts s observations has s times the influence of each.
    return Influence(moves * np.sqrt(n_units / (n_units - 1) / units.copies))


def influence(splits: Splits, predictors: Mapping[Fold, Predictor], loss: Loss) -> Influence:
    """Predict each fold with its own coefficients. It is NaN for too many partitioned rows."""
    if not isinstance(splits.rows, Frame) and splits.rows.n * splits.repeats > _MOST_GATHERED:
        return Influence(np.full((_n_models(predictors), 1), np.nan))
    return influence_on(splits.predicted_by(predictors, loss), loss, splits.units())


def standard_errors(splits: Splits, predictors: Mapping[Fold, Predictor], loss: Loss) -> np.ndarray:
    """Give the standard error of each model's `splits.errors(predictors, loss)[loss.decisive]`.

    Its memory is bounded however many models there are. The rule of one standard error needs only
    that of the model with the least error.
    """
    batches = _batches(predictors, max(1, _BATCH_CELLS // (splits.rows.n * splits.repeats)))
    return np.concatenate([influence(splits, each, loss).standard_errors for each in batches])


def _n_models(predictors: Mapping[Fold, Predictor]) -> int:
    return len(next(iter(predictors.values())).level)


def _batches(predictors: Mapping[Fold, Predictor], size: int) -> Iterator[dict[Fold, Predictor]]:
    for first in range(0, _n_models(predictors), size):
        yield {fold: each.take(slice(first, first + size)) for fold, each in predictors.items()}
