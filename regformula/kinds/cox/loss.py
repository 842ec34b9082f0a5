"""The held-out deviance and concordance of Cox models.

A fold alone has small risk sets, so its deviance is that of it and its training rows together, less
that of the training rows (Verweij and van Houwelingen 1993). New data stand alone. Concordance
counts only the pairs that were held out together, in one stratum.
"""

from collections.abc import Sequence

import numpy as np

from regformula.design.coding import strata_of
from regformula.design.rows import Frame
from regformula.kinds.cox.likelihood import PartialLikelihood, Ties, stratum_numbers, times_of
from regformula.numerics.arrays import Numbers
from regformula.numerics.concordance import count_pairs
from regformula.numerics.risk_sets import RiskSets
from regformula.protocols.loss import Baseline, Loss, Measures, Predictor

_BATCH_CELLS = 2**18
_TINY_WEIGHT = 0.1


class CoxLoss(Loss):
    names, decisive, title = ("deviance", "concordance"), "deviance", "CV Dev"
    needs_training = True

    def __init__(self, ties: Ties) -> None:
        self._ties = ties

    def _likelihood(
        self, frames: Sequence[Frame], predictor: Predictor
    ) -> PartialLikelihood | None:
        """Give that of some frames' rows together, or None if they have no event."""
        labels = strata_of((block.term for block in predictor.blocks), frames[0].codings)
        parts = [(times_of(f), f.y, f.cells(labels), f.prior_weights) for f in frames]
        times, y, cells, weights = (np.concatenate(each, axis=-1) for each in zip(*parts))
        if not y.any():
            return None
        return PartialLikelihood(RiskSets(times, y, stratum_numbers(cells)), weights, self._ties)

    def sums(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> np.ndarray:
        _, *training = frames = _with_training(frame, baseline)
        own, both = self._likelihood([frame], predictor), self._likelihood(frames, predictor)
        rest = self._likelihood(training, predictor) if training else None
        _, _, deviance = sums = np.zeros((3, len(predictor.level)))
        count = max(1, _BATCH_CELLS // sum(each.n for each in frames))
        for first in range(0, len(deviance), count):
            some = slice(first, first + count)
            eta = np.hstack([predictor.take(some).of_rows(each) for each in frames])
            if both is not None:
                lift = _lift(both.weights.mean()) * (frame.prior_weights @ frame.y)
                deviance[some] = 2 * (lift - both.at(eta).log_likelihood)
            if rest is not None:
                deviance[some] += 2 * rest.at(eta[:, frame.n :]).log_likelihood
            if own is not None and baseline.all_measures:
                pairs = [
                    count_pairs(own.sets, own.weights, risk, by_both=False)
                    for risk in eta[:, : frame.n]
                ]
                sums[:2, some] = np.sum(pairs, axis=2).T
        return sums

    def by_row(self, frame: Frame, predictor: Predictor, baseline: Baseline) -> Numbers:
        """Give the slope of the deviance in each row's log weight, moved to have the fold's sum."""
        frames = _with_training(frame, baseline)
        if (both := self._likelihood(frames, predictor)) is None:
            return np.zeros((len(predictor.level), frame.n))
        eta = np.hstack([predictor.of_rows(each) for each in frames])
        shares = -2 * np.array([_by_log_weight(both, each)[: frame.n] for each in eta])
        shares += 2 * _lift(both.weights.mean()) * frame.prior_weights * frame.y
        *_, deviance = self.sums(frame, predictor, baseline._replace(all_measures=False))
        left_over = deviance - shares.sum(axis=1)
        return shares + np.outer(left_over, frame.prior_weights / frame.prior_weights.sum())

    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        compared, surplus, deviance = sums
        return {"deviance": deviance / repeats, "concordance": (1 + surplus / compared) / 2}


def _with_training(frame: Frame, baseline: Baseline) -> list[Frame]:
    return [frame] if baseline.training is None else [frame, baseline.training.in_memory("coxph()")]


def _by_log_weight(likelihood: PartialLikelihood, eta: np.ndarray) -> Numbers:
    """A row adds the log of its share of the risk at its event, less its expected events."""
    point, sets = likelihood.at(eta), likelihood.sets
    log_totals = np.log(likelihood.mean_weights) - point.log_hazards
    of_moment = sets.of_events(log_totals) / np.bincount(sets.event_moments)
    log_shares = np.zeros(len(eta))
    log_shares[sets.events] = eta[sets.events] - of_moment[sets.event_moments]
    return likelihood.event_weights * log_shares - point.expected


def _lift(mean_weight: float) -> float:
    """Tiny weights would make the deviance negative, so it is then in proportion to larger ones."""
    return float(-np.log(mean_weight)) if mean_weight < _TINY_WEIGHT else 0
