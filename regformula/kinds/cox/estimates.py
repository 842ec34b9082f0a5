"""A Cox model's slopes, and each stratum's baseline hazard.

As in R, a row's predictor is relative to a reference: the mean row of its stratum or, with no
strata, the mean row with its indicators at 0.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from regformula.design.coding import Codings, cell_name
from regformula.design.rows import Frame, Reevaluation
from regformula.errors import DataError, listing, warn
from regformula.kinds.cox.likelihood import PartialLikelihood, times_of
from regformula.kinds.likelihood.estimates import LikelihoodEstimates
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.numerics.arrays import Numbers, sums_by
from regformula.numerics.least_squares import least_squares
from regformula.numerics.span import Span
from regformula.numerics.triangle import qr_triangle
from regformula.protocols.kind import Stored
from regformula.protocols.loss import Predictor
from regformula.protocols.record import Damaged
from regformula.protocols.scorer import Blocks


def has_sampling_weights(frame: Frame) -> bool:
    """As in R, weights that are not whole numbers are taken to be sampling weights."""
    return frame.weights is not None and bool(np.any(frame.weights % 1))


class Strata(NamedTuple):
    """The variables that stratify, and what each of their cells in the fit has."""

    codings: Codings
    cells: np.ndarray
    references: np.ndarray  # an array row for each column
    last_times: np.ndarray

    @classmethod
    def of(cls, frame: Frame, labels: tuple[str, ...], X: np.ndarray) -> Self:
        cells, numbers = np.unique(frame.cells(labels), return_inverse=True)
        # With start times and no strata, R leaves the weights out of these means.
        is_weighted = labels or np.isinf(times_of(frame)[0, 0])
        weights = frame.prior_weights if is_weighted else np.ones(frame.n)
        weights = weights / np.bincount(numbers, weights)[numbers]
        references = np.zeros((len(X), len(cells)))
        for x, reference in zip(X, references):
            is_indicator = np.isin(x[:100], (-1, 0, 1)).all() and np.isin(x, (-1, 0, 1)).all()
            if labels or not is_indicator:
                reference[:] = sums_by(numbers, x * weights, len(cells))
        last_times = np.full(len(cells), -np.inf)
        np.maximum.at(last_times, numbers, times_of(frame)[1])
        return cls({label: frame.codings[label] for label in labels}, cells, references, last_times)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.codings)

    def references_for(self, rows: Frame, X: np.ndarray) -> np.ndarray:
        """Give each row's reference. The rows may have other levels, and strata that are new.

        That of a new stratum is its own mean row, as it would be in a fit.
        """
        own = Strata.of(rows, self.labels, X)
        references = own.references[:, own.numbers(rows)]
        rows = rows.recoded({**rows.codings, **self.codings})
        known = np.arange(rows.n)
        for label in self.labels:
            known = known[rows.codes(label)[known] >= 0]
        known = known[np.isin(rows.take(known).cells(self.labels), self.cells)]
        references[:, known] = self.references[:, self.numbers(rows.take(known))]
        return references

    def numbers(self, rows: Frame) -> np.ndarray:
        cells = rows.cells(self.labels)
        numbers = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        if len(unseen := np.unique(cells[self.cells[numbers] != cells])):
            names = listing(cell_name(self.labels, rows.codings, cell) for cell in unseen)
            raise DataError(
                f"The fit has no row in the stratum {names} of {listing(self.labels)}, so it has "
                "no baseline there. Drop those rows."
            )
        return numbers


class Reference(NamedTuple):
    """What a fit sets the linear predictors of other rows against."""

    strata: Strata
    mean_offset: float

    @classmethod
    def of(cls, training: Frame, blocks: Blocks, X: np.ndarray) -> Self:
        labels = training.strata(blocks)
        return cls(Strata.of(training, labels, X), float(training.offsets.mean()))

    def linear_predictor(self, predictor: Predictor, rows: Frame) -> Numbers:
        X = rows.matrix(predictor.blocks)
        centred = X - self.strata.references_for(rows, X)
        return predictor.slopes[0] @ centred + rows.offsets - self.mean_offset


class Hazard(NamedTuple):
    """By moment: its stratum and time, and the log of the reference's cumulative hazard."""

    strata: np.ndarray
    times: np.ndarray
    logs: np.ndarray

    @classmethod
    def of(cls, likelihood: PartialLikelihood, eta: np.ndarray) -> Self:
        sets, logs = likelihood.sets, likelihood.at(eta).log_hazards
        # Each stratum's steps are summed in units of one of its first.
        example = np.empty(len(sets))
        example[sets.event_moments] = logs
        units = example[np.searchsorted(sets.strata, sets.strata)]
        steps = sets.of_events(np.exp(np.minimum(logs - units[sets.event_moments], 600)))
        totals = pd.Series(steps).groupby(sets.strata).cumsum().to_numpy()
        return cls(sets.strata, sets.times, np.log(totals) + units)

    def log_at(self, strata: np.ndarray, times: np.ndarray) -> Numbers:
        """Give an array row for each time, and in it a value for each of some strata."""
        distinct, ranks = np.unique(self.times, return_inverse=True)
        wanted = strata * len(distinct) + np.searchsorted(distinct, times, "right")[:, None]
        latest = np.searchsorted(self.strata * len(distinct) + ranks, wanted) - 1
        return np.where((latest >= 0) & (self.strata[latest] == strata), self.logs[latest], -np.inf)


@dataclass(frozen=True, eq=False)
class CoxEstimates(LikelihoodEstimates):
    strata: Strata
    mean_offset: float
    hazard: Hazard
    n_rows: int

    @classmethod
    def of_maximum(cls, maximum: Maximum, maximizer: Maximizer, blocks: Blocks) -> Self:
        frame, slopes = maximizer.frame, maximum.coefficients.slopes
        X = frame.matrix(blocks)
        strata, mean_offset = Reference.of(frame, blocks, X)
        center = X @ frame.prior_weights / frame.prior_weights.sum()
        numbers = strata.numbers(frame)
        for x, reference in zip(X, strata.references):
            x -= reference.take(numbers)
        eta = slopes @ X + frame.offsets - mean_offset
        estimates = cls.of(
            maximum,
            int(frame.y.sum()),
            span=_span_of_rows(replace(maximum.span, center=center), frame, blocks),
            level=0.0,
            strata=strata,
            mean_offset=mean_offset,
            hazard=Hazard.of(cast(PartialLikelihood, maximizer.likelihood), eta),
            n_rows=frame.n,
        )
        if not (has_sampling_weights(frame) and maximum.rank):
            return estimates
        own = estimates.own_covariance
        spread = qr_triangle(maximizer.row_scores(maximum).T @ maximum.optimum.root).T
        return replace(estimates, robust=own._replace(root=own.root @ spread))

    @classmethod
    def of_stored(cls, stored: Stored) -> Self:
        record, recipe = stored.particulars, stored.recipe
        cells = record.places("strata")
        owners = record.places("hazard_strata", len(cells))
        if not len(owners):
            raise Damaged("it has no baseline hazard")
        references = record.array("references", [len(recipe.columns), len(cells)])
        times, logs = (record.array(key, [len(owners)]) for key in ("times", "log_hazards"))
        codings = {label: recipe.encoding.codings[label] for label in recipe.strata}
        return cls.restored(
            stored,
            strata=Strata(codings, cells, references, record.array("last_times", [len(cells)])),
            mean_offset=record.number("mean_offset"),
            hazard=Hazard(owners, times, logs),
            n_rows=record.count("n_rows"),
        )

    @property
    def particulars(self) -> dict[str, Any]:
        return {
            "n_rows": self.n_rows,
            "mean_offset": self.mean_offset,
            "strata": self.strata.cells,
            "references": self.strata.references,
            "last_times": self.strata.last_times,
            "hazard_strata": self.hazard.strata,
            "times": self.hazard.times,
            "log_hazards": self.hazard.logs,
        }

    def predictor(self, blocks: Blocks, relearning: Reevaluation | None) -> Predictor:
        reference = Reference(self.strata, self.mean_offset).linear_predictor
        return super().predictor(blocks, relearning)._replace(reference=reference)

    def _from_reference(self, X: np.ndarray, rows: Frame) -> Numbers:
        return X - self.strata.references[:, self.strata.numbers(rows)]

    def linear_predictor(self, X: np.ndarray, rows: Frame) -> Numbers:
        eta = self.slopes @ self._from_reference(X, rows) + rows.offsets - self.mean_offset
        return np.where(self.span.can_predict(X), eta, np.nan) if self.span.null_space.size else eta

    def link_errors(self, X: np.ndarray, rows: Frame) -> Numbers:
        return self.predictor_errors(self._from_reference(X, rows))

    def response(self, eta: np.ndarray) -> Numbers:
        return np.exp(eta)

    def response_slope(self, eta: np.ndarray) -> Numbers:
        return np.exp(eta)

    def survival(self, eta: np.ndarray, rows: Frame, times: np.ndarray) -> Numbers:
        numbers = self.strata.numbers(rows)
        chances = np.exp(-np.exp(self.hazard.log_at(numbers, times) + eta))
        is_beyond = times[:, None] > self.strata.last_times[numbers]
        if is_beyond.any():
            where = " of a stratum" if self.strata.labels else ""
            late = listing(f"{time:.12g}" for time in times[is_beyond.any(axis=1)])
            warn(f"Survival is NaN at {late}, after the last time{where} in the fit.")
        return np.where(is_beyond, np.nan, chances)


def _span_of_rows(span: Span, frame: Frame, blocks: Blocks) -> Span:
    """Let rows be predicted unless they leave the span of the fit's own rows.

    A column that is constant within each stratum has no estimate, yet keeps no row from that span.
    """
    if not span.null_space.size:
        return span
    whole = least_squares(frame.triangle(blocks), intercept=True)
    null_space = np.zeros((len(span.center),) * 2)
    null_space[:, whole.aliased] = whole.null_space
    return replace(span, null_space=null_space[:, span.aliased], scale=whole.scale)
