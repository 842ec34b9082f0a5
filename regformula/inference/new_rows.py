"""Judges a fitted model on new data."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regformula.design.new_data import bind_new, given_weights, weights_of_fit
from regformula.design.rows import Frame
from regformula.errors import ArgumentError, DataError, counted, silenced
from regformula.frames.caller import Env
from regformula.frames.source import Source
from regformula.inference.assessment import (
    Assessment,
    Findings,
    design_on,
    further_measures,
    of_one_model,
    prediction_frame,
)
from regformula.language.values import Categories, array_of
from regformula.models.prediction import is_unknown, linear_predictor
from regformula.protocols.kind import Fit
from regformula.protocols.loss import Baseline, HeldOut, Parts
from regformula.validation.observations import Units, matched_sets, observation_counts
from regformula.validation.uncertainty import influence_on


class OnNewRows(Assessment):
    def __init__(self, fit: Fit, source: Source, weights: Any, env: Env) -> None:
        frame, lost = _usable_rows(fit, source, weights, env)
        notes = [f"Left out {counted(lost, 'new row')} with no response or prediction."]
        heading = [f"Validation on {counted(frame.n, 'new row')}"]
        super().__init__(fit, frame.n, heading, notes if lost else [])
        baseline = Baseline(fit.response_mean, float(np.abs(frame.y).mean()) or 1.0)
        predictor = fit.estimates.predictor(fit.recipe.blocks, None)
        self._part = HeldOut(frame, predictor, baseline, np.arange(frame.n))
        self._loss = fit.kind.loss
        self._errors = of_one_model(self._loss.errors(Parts([self._part])))

    @property
    def errors(self) -> Findings:
        return self._errors

    @cached_property
    def further(self) -> Findings:
        return further_measures(self.fit, Parts([self._part]))

    @cached_property
    def standard_error(self) -> float:
        rows = self._part.rows
        design = design_on(self.fit, self.fit.recipe.formula, rows)
        units = Units.of(rows.n, observation_counts(design), matched_sets(design))
        return float(influence_on(Parts([self._part]), self._loss, units).standard_errors[0])

    def predictions(self) -> pd.DataFrame:
        return prediction_frame(Parts([self._part]), self._loss)


def _check_values(fit: Fit, frame: Frame) -> None:
    """Refuse what a fit to these rows would: infinite values, or a response out of its range."""
    response = fit.recipe.formula.response_label
    numbers = {response: frame.y, "offset": frame.offsets} | {
        label: array_of(value)[..., frame.positions]
        for label, value in frame.values.items()
        if not isinstance(value, Categories)
    }
    for label, values in numbers.items():
        if (is_infinite := np.isinf(np.atleast_2d(values)).any(axis=0)).any():
            row = str(frame.row_labels[is_infinite][0])
            raise DataError(
                f"{label!r} is infinite in row {row!r} of the new data. "
                "Look for log(0) or a division by zero, or drop the row."
            )
    # Rows with no event or count cannot be fitted, but can be predicted.
    if frame.y.any():
        try:
            with silenced():
                fit.kind.check_values(frame.y, frame.weights, response)
        except DataError as error:
            raise DataError(f"In the new data: {error}") from None


def _usable_rows(fit: Fit, source: Source, weights: Any, env: Env) -> tuple[Frame, int]:
    """Give the rows that have a response, a weight and a prediction, and count the others."""
    recipe, estimates = fit.recipe, fit.estimates
    frame = bind_new(recipe, source, with_response=True)
    if weights is not None:
        weights = given_weights(weights, frame.encoding, source, env)
    elif (weights := weights_of_fit(recipe, source)) is None:
        raise ArgumentError(
            "The fit is weighted, and the new data do not give its weights. "
            "Pass `weights` for the new rows, or weights=1 to count them alike."
        )
    frame = replace(frame, weights=frame.prior_weights * weights[frame.positions])
    _check_values(fit, frame.take(np.flatnonzero(frame.prior_weights > 0)))
    if recipe.strata:
        # These rows may be in new strata, which have no reference to predict them against.
        usable = estimates.span.can_predict(frame.matrix(recipe.blocks))
    else:
        usable = ~is_unknown(linear_predictor(recipe, estimates, frame))
    usable &= frame.prior_weights > 0
    frame = frame.take(np.flatnonzero(usable))
    if frame.n == 0:
        raise DataError("The new data have no complete row to predict. Check their missing values.")
    if np.all(frame.prior_weights == 1):
        frame = replace(frame, weights=None)
    return frame, int(np.count_nonzero(weights)) - frame.n
