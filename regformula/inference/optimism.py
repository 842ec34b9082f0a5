"""Harrell's bootstrap: a model's measures on its own rows, less the optimism of making it.

The model is made again on each resample, and measured there and on the original rows. The mean
difference is the optimism (Efron 1983; Harrell, Lee and Mark 1996).
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.design.design import Design
from regformula.design.relearning import refuse_model_values, relearned
from regformula.design.rows import Frame, Resample
from regformula.errors import DataError, counted, listing
from regformula.inference.assessment import (
    Assessment,
    Correction,
    Findings,
    further_measures,
    of_one_model,
    prediction_frame,
)
from regformula.inference.resampled import Attempt, on_each_resample
from regformula.protocols.kind import Fit
from regformula.protocols.loss import Baseline, HeldOut, Parts, Predictor
from regformula.selection.repeat import Trained
from regformula.validation.coverage import Cause, absent_classes, too_many_lost
from regformula.validation.observations import observation_counts
from regformula.validation.resampling import Bootstrap

# Does all that makes a model, on some training rows. It may lead to several, each under a key.
type Procedure = Callable[[Frame], Attempt[Mapping[int, Trained]]]

_FAILURE = "The model cannot be made"


class Trial(NamedTuple):
    """A model that was made on one resample."""

    predictor: Predictor
    optimism: Findings
    # The positions of the original rows that it cannot predict.
    gaps: list[tuple[Cause, np.ndarray]]


class Bootstrapping:
    """A scheme on a design's rows. `fit` gives the kind, and the formula to report."""

    def __init__(self, scheme: Bootstrap, design: Design, fit: Fit) -> None:
        refuse_model_values(design.formula, design.inputs)
        self.scheme, self.design, self.fit = scheme, design, fit
        self.frame = frame = design.rows.in_memory("The bootstrap")
        self._size = float(np.abs(frame.y).mean()) or 1.0
        self._weights_count = observation_counts(design) is not None
        self.nobs = self._count([frame])

    def _count(self, frames: Sequence[Frame]) -> float:
        return float(sum(f.prior_weights.sum() if self._weights_count else f.n for f in frames))

    def _part(self, rows: Frame, predictor: Predictor) -> HeldOut:
        """As in Harrell's rms, R-squared is about the mean of the rows that are measured."""
        mean = rows.prior_weights @ rows.y / rows.prior_weights.sum()
        return HeldOut(rows, predictor, Baseline(mean, self._size), rows.positions)

    def _measures(self, frames: Sequence[Frame], predictor: Predictor, *, net: bool) -> Findings:
        """A `net` deviance leaves out the part that differs between samples under any model."""
        parts, loss = Parts([self._part(rows, predictor) for rows in frames]), self.fit.kind.loss
        errors = of_one_model(loss.errors(parts))
        if net:
            errors["deviance"] -= loss.null_deviance(parts)
        # A deviance is a total, and groups of unequal size make resamples of unequal size.
        errors["deviance"] *= self.nobs / self._count(frames)
        return errors | further_measures(self.fit, parts)

    def _gaps(self, model: Trained, training: Frame) -> list[tuple[Cause, np.ndarray]]:
        absent = {}
        if self.design.inputs.reader.needs_every_class:
            classes = training.encoding.classes
            counts = np.bincount(training.y.astype(int), minlength=len(classes))
            absent = absent_classes(self.design.formula.response_label, classes, counts)
        coverage = model.coverage._replace(absent_classes=absent)
        return [] if coverage.is_whole else list(coverage.gaps(self.frame))

    def predictable(self, predictor: Predictor, gaps: list[tuple[Cause, np.ndarray]]) -> Frame:
        """Give the original rows that a model can predict, coded as it needs them."""
        rows = self.frame
        if gaps:
            lost = np.concatenate([positions for _, positions in gaps])
            rows = rows.take(np.delete(np.arange(rows.n), lost))
        return rows if predictor.relearning is None else predictor.relearning(rows)

    def _apparent(self, model: Trained) -> Findings:
        rows = self.predictable(model.predictor, self._gaps(model, self.frame))
        return self._measures([rows], model.predictor, net=False)

    def _trial(self, model: Trained, resample: Resample, training: Frame) -> Trial:
        predictor, gaps = model.predictor, self._gaps(model, training)
        original = self.predictable(predictor, gaps)
        own = self._measures(_as_measured(original, resample), predictor, net=True)
        tested = self._measures([original], predictor, net=True)
        optimism = {name: own.get(name, np.nan) - tested[name] for name in tested}
        return Trial(predictor, optimism, gaps)

    def _on_resample(self, procedure: Procedure, resample: Resample) -> Attempt[dict[int, Trial]]:
        training = self.frame.resampled(resample)
        learned = relearned(self.design.formula, self.design.inputs, training)
        training = learned.in_memory("The bootstrap")
        models, problems = procedure(training)
        trials = {key: self._trial(each, resample, training) for key, each in models.items()}
        return Attempt(trials, problems)

    def run(self, procedure: Procedure, notes: Sequence[str] = ()) -> dict[int, Corrected]:
        """Assess each model that the procedure makes on all rows, and on each resample."""
        whole, count = procedure(self.frame).result, self.scheme.repeats
        job, resamples = partial(self._on_resample, procedure), self.scheme.resamples(self.design)
        found = on_each_resample(job, resamples, count, _FAILURE)
        if lost := count - len(found):
            notes = [f"{_FAILURE} on {counted(lost, 'resample')}, left out here.", *notes]
        return {
            key: Corrected(self, self._apparent(model), {i: found[i][key] for i in found}, notes)
            for key, model in whole.items()
            if all(key in trials for trials in found.values())
        }


def _as_measured(original: Frame, resample: Resample) -> list[Frame]:
    """Give a resample in parts, such that no part has two copies of a matched set."""
    if resample.copies is None:
        return [original.resampled(resample)]
    times = resample.copies[original.positions]
    return [original.take(np.flatnonzero(times > layer)) for layer in range(times.max())]


class Corrected(Assessment):
    """`trials` are by the number of their resample."""

    def __init__(
        self, job: Bootstrapping, apparent: Findings, trials: dict[int, Trial], notes: Sequence[str]
    ) -> None:
        self._job, self._apparent, self.trials = job, apparent, trials
        self._optimisms = pd.DataFrame(
            [each.optimism for each in trials.values()], columns=[*apparent]
        )
        unit = "Rows" if job.nobs == job.frame.n else "Observations"
        heading = [f"Validation by {job.scheme}", f"{unit} validated: {job.nobs:,.0f}"]
        super().__init__(job.fit, job.nobs, heading, [*self._gap_notes(), *notes])
        self.notes += self._undefined_notes()

    def _gap_notes(self) -> list[str]:
        by_term: Counter[str] = Counter()
        for cause, rows in (gap for trial in self.trials.values() for gap in trial.gaps):
            by_term[cause.term] += len(rows)
        if not by_term:
            return []
        lost, n = by_term.total() / len(self.trials), self._job.frame.n
        terms = listing(term for term, _ in by_term.most_common())
        if too_many_lost(lost, n):
            raise DataError(
                f"A resample cannot predict {lost:,.0f} of the {n:,} rows on average, so the rest "
                f"would not speak for the model: it lacks their level or range of {terms}. "
                "Leave that term out, or merge its rare levels."
            )
        return [
            f"Rows are left out where a resample lacks their level or range of {terms}: "
            f"{lost:,.2f} on average."
        ]

    def _undefined_notes(self) -> list[str]:
        undefined = self._optimisms.isna().sum()
        return [
            f"The optimism of {name} leaves out {counted(count, 'resample')} where it is NA."
            for name, count in zip(self._apparent, undefined)
            if count and not np.isnan(self._apparent[name])
        ]

    @cached_property
    def correction(self) -> Correction:
        return Correction(self._apparent, dict(zip(self._apparent, self._optimisms.mean())))

    @property
    def _corrected(self) -> Findings:
        apparent, optimism = self.correction
        return {name: value - optimism[name] for name, value in apparent.items()}

    @property
    def errors(self) -> Findings:
        pooled = self.fit.kind.loss.unknown()
        return {name: value for name, value in self._corrected.items() if name in pooled}

    @property
    def further(self) -> Findings:
        errors = self.errors
        return {name: value for name, value in self._corrected.items() if name not in errors}

    @property
    def standard_error(self) -> float:
        return np.nan

    def _out_of_bag(self) -> Iterator[HeldOut]:
        job = self._job
        for number, resample in enumerate(job.scheme.resamples(job.design)):
            if (trial := self.trials.get(number)) is None:
                continue
            original = job.predictable(trial.predictor, trial.gaps)
            rows = original.take(np.flatnonzero(resample.times[original.positions] == 0))
            if resample.originals is not None:
                rows = _undrawn_observations(job.frame, original, resample.originals)
            if rows.n:
                yield HeldOut(rows, trial.predictor, Baseline(), rows.positions, repeat=number)

    def predictions(self) -> pd.DataFrame:
        """Give those of the rows that each resample did not draw."""
        return prediction_frame(Parts(list(self._out_of_bag())), self.fit.kind.loss)


def _undrawn_observations(whole: Frame, rows: Frame, drawn: np.ndarray) -> Frame:
    """Give each of some rows the count of its observations that are not among those drawn."""
    owners = np.repeat(whole.positions, whole.prior_weights.astype(int))
    counts = np.bincount(np.delete(owners, drawn), minlength=len(whole.index))[rows.positions]
    return replace(rows.take(np.flatnonzero(counts)), weights=counts[counts > 0].astype(float))
