"""The held-out deviance and concordance of Cox models.

A fold alone has small risk sets, so its deviance is that of it and its training rows together, less
that of the training rows (Verweij and van Houwelingen 1993). New data stand alone. Concordance
counts only the pairs that were held out together, in one stratum.
"""

from collections.abc import Sequence

import numpy as np

from regformula.design.coding import cell_name
from regformula.design.rows import Frame
from regformula.kinds.cox.estimates import Reference
from regformula.kinds.cox.likelihood import PartialLikelihood, Ties, stratum_numbers, times_of
from regformula.kinds.likelihood.maximum import Basis
from regformula.numerics.arrays import Numbers
from regformula.numerics.concordance import count_pairs
from regformula.numerics.risk_sets import RiskSets
from regformula.protocols.loss import Baseline, HeldOut, Loss, Measures, Predictor, Refit, Tested

_BATCH_CELLS = 2**18
_TINY_WEIGHT = 0.1
# At a true peak, another step would move no linear predictor by anything like this much.
_STILL_MOVING = 1e-3


class CoxLoss(Loss):
    names, decisive, title = ("deviance", "concordance"), "deviance", "CV Dev"
    needs_training = True

    def __init__(self, ties: Ties) -> None:
        self._ties = ties

    def _likelihood(
        self, frames: Sequence[Frame], predictor: Predictor
    ) -> PartialLikelihood | None:
        """Give that of some frames' rows together, or None if they have no event."""
        labels = frames[0].strata(predictor.blocks)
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

    def by_row(self, part: HeldOut) -> Numbers:
        """Give the slope of the deviance in each row's log weight, moved to have the fold's sum."""
        frame, predictor, baseline = part.rows, part.predictor, part.baseline
        frames = _with_training(frame, baseline)
        if (both := self._likelihood(frames, predictor)) is None:
            return np.zeros((len(predictor.level), frame.n))
        eta = np.hstack([predictor.of_rows(each) for each in frames])
        shares = -2 * np.array([_by_log_weight(both, each)[: frame.n] for each in eta])
        shares += 2 * _lift(both.weights.mean()) * frame.prior_weights * frame.y
        *_, deviance = self.sums(frame, predictor, baseline._replace(all_measures=False))
        left_over = deviance - shares.sum(axis=1)
        return shares + np.outer(left_over, frame.prior_weights / frame.prior_weights.sum())

    def predictions(self, part: HeldOut) -> dict[str, Numbers]:
        starts, stops = times_of(part.rows)
        labels = part.rows.strata(part.predictor.blocks)
        return {
            "observed": part.rows.y,
            "predicted": _from_reference(part),
            **({"start": starts} if np.isfinite(starts[0]) else {}),
            "time": stops,
            **({"stratum": _stratum_names(part.rows, labels)} if labels else {}),
        }

    def further_measures(self, tested: Tested, refit: Refit) -> dict[str, float]:
        """The slope is that of a Cox model in which each fold has its own baseline hazards."""
        parts = tested.map(_columns)
        times, y, cells, weights, offsets, eta = (np.hstack(each) for each in zip(*parts))
        if not y.any():
            return {"calibration_slope": np.nan}
        folds = np.repeat(np.arange(len(parts)), [len(part[1]) for part in parts])
        sets = RiskSets(times, y, stratum_numbers(folds * (cells.max() + 1) + cells))
        column = sets.centred((eta - offsets)[None])
        if not np.abs(column).max() > 1e-10 * np.abs(eta).max():
            return {"calibration_slope": np.nan}
        basis = Basis(PartialLikelihood(sets, weights, self._ties), column, weights, offsets)
        peak = basis.climb(np.zeros(1), np.empty(0))
        if peak is None or not np.abs(peak.next_step @ column).max() < _STILL_MOVING:
            return {"calibration_slope": np.nan}
        return {"calibration_slope": float(peak.parameters[0])}

    def null_deviance(self, tested: Tested) -> float:
        """It goes by the count of events and of their ties, which sway it more than any slope."""
        return float(sum(tested.map(self._deviance_with_no_slopes))) / tested.repeats

    def _deviance_with_no_slopes(self, part: HeldOut) -> float:
        flat = part.predictor._replace(slopes=np.zeros_like(part.predictor.slopes))
        *_, deviance = self.sums(part.rows, flat, part.baseline._replace(all_measures=False))
        return float(deviance[0])

    def pooled(self, sums: np.ndarray, size: float, repeats: int) -> Measures:
        compared, surplus, deviance = sums
        return {"deviance": deviance / repeats, "concordance": (1 + surplus / compared) / 2}


def _stratum_names(rows: Frame, labels: Sequence[str]) -> np.ndarray:
    cells, numbers = np.unique(rows.cells(labels), return_inverse=True)
    return np.take([cell_name(labels, rows.codings, cell) for cell in cells], numbers)


def _columns(part: HeldOut) -> tuple[np.ndarray, ...]:
    rows = part.rows
    cells = rows.cells(rows.strata(part.predictor.blocks))
    return times_of(rows), rows.y, cells, rows.prior_weights, rows.offsets, part.eta


def _from_reference(part: HeldOut) -> Numbers:
    """Give the linear predictors as `predict` would."""
    predictor = part.predictor
    if predictor.reference is not None:
        return predictor.reference(predictor, part.rows)
    # A scorer gives slopes alone.
    _, training = _with_training(part.rows, part.baseline)
    reference = Reference.of(training, predictor.blocks, training.matrix(predictor.blocks))
    return reference.linear_predictor(predictor, part.rows)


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
