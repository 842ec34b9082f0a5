"""What one validation finds about one way to make a model. The dearer parts wait until asked."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.design.coding import Block, Coding
from regformula.design.design import Design
from regformula.design.rows import Frame, Inputs
from regformula.errors import RegformulaError
from regformula.language.terms import Formula
from regformula.protocols.kind import Fit
from regformula.protocols.loss import HeldOut, Loss, Measures, Predictor, Tested
from regformula.protocols.scorer import Fold
from regformula.validation.splits import Splits
from regformula.validation.uncertainty import standard_errors

# By name, one model's measures.
type Findings = dict[str, float]

_COLUMN = "linear predictor"


class Correction(NamedTuple):
    """The measures of a model on its own rows, and how much those flatter it."""

    apparent: Findings
    optimism: Findings


class Assessment(ABC):
    """`fit` is the model on all its rows."""

    # Why a measure that ranks pairs of rows would be NA.
    no_pairs = "no two of the rows can be ranked. It needs an event, and a row to set against it."

    def __init__(self, fit: Fit, nobs: float, heading: list[str], notes: list[str]) -> None:
        self.fit, self.nobs, self.heading, self.notes = fit, nobs, heading, notes

    @property
    @abstractmethod
    def errors(self) -> Findings:
        """Give the measures that a loss pools."""

    @property
    @abstractmethod
    def further(self) -> Findings:
        """Give the measures of discrimination and calibration."""

    @property
    @abstractmethod
    def standard_error(self) -> float:
        """Give that of the decisive error."""

    @abstractmethod
    def predictions(self) -> pd.DataFrame: ...

    @property
    def correction(self) -> Correction | None:
        return None

    @property
    def shown(self) -> Findings:
        return {name: self.errors[name] for name in self.fit.kind.loss.names} | self.further


class OnFolds(Assessment):
    """Each fold is predicted from its own training part. Without predictors, all is unknown."""

    no_pairs = (
        "no two rows that were held out together can be ranked. "
        "Use larger folds, such as kfold(stratify=True)."
    )

    def __init__(
        self, fit: Fit, splits: Splits, predictors: Mapping[Fold, Predictor], notes: list[str]
    ) -> None:
        heading = [f"Validation by {splits.scheme}", splits.count_line()]
        super().__init__(fit, splits.n_validated, heading, [*splits.notes(), *notes])
        self._splits, self._predictors, self._loss = splits, predictors, fit.kind.loss
        measures = splits.errors(predictors, self._loss) if predictors else self._loss.unknown()
        self._errors = of_one_model(measures)

    @property
    def errors(self) -> Findings:
        return self._errors

    @property
    def _tested(self) -> Tested:
        return self._splits.predicted_by(self._predictors, self._loss)

    @cached_property
    def further(self) -> Findings:
        return further_measures(self.fit, self._tested) if self._predictors else {}

    @cached_property
    def standard_error(self) -> float:
        if not self._predictors:
            return np.nan
        return float(standard_errors(self._splits, self._predictors, self._loss)[0])

    def predictions(self) -> pd.DataFrame:
        if not self._predictors:
            return pd.DataFrame(columns=["observed", "predicted", "fold", "repeat"])
        frame = prediction_frame(self._tested, self._loss)
        return frame.assign(fold=self._splits.fold_names()[frame["fold"].to_numpy() - 1])


def of_one_model(measures: Measures) -> Findings:
    return {name: float(values[0]) for name, values in measures.items()}


def further_measures(fit: Fit, tested: Tested) -> Findings:
    return fit.kind.loss.further_measures(tested, partial(_slope_on, fit))


def design_on(fit: Fit, formula: Formula, rows: Frame) -> Design:
    """Set a fit's kind on other rows. The fit need have none of its own."""
    return Design(formula, Inputs(rows.source, fit.kind, "data"), rows)


def _slope_on(fit: Fit, parts: Sequence[tuple[Frame, np.ndarray]]) -> float:
    """Fit the model's kind to the parts' rows together, with a constant and their one column."""
    frames, column = [rows for rows, _ in parts], np.concatenate([each for _, each in parts])
    if not np.isfinite(column).all():
        return np.nan
    pooled = Frame(
        encoding=replace(frames[0].encoding, codings={_COLUMN: Coding()}),
        values={_COLUMN: column},
        source=frames[0].source,
        used=None,
        y=np.concatenate([rows.y for rows in frames]),
        weights=np.concatenate([rows.prior_weights for rows in frames]),
        offset=np.concatenate([rows.offsets for rows in frames]),
        trials=None,
        times=None,
    )
    design = design_on(fit, replace(fit.recipe.formula, intercept=True), pooled)
    blocks = [Block((_COLUMN,))]
    try:
        estimates = fit.kind.scorer(design, blocks).estimates(blocks)
    except RegformulaError:
        return np.nan
    return float(estimates.slopes[0]) if len(estimates.span.kept) else np.nan


def _part_frame(loss: Loss, part: HeldOut) -> pd.DataFrame:
    rows = part.rows
    weights = {} if rows.weights is None else {"weight": rows.weights}
    where = {"fold": part.number + 1, "repeat": part.repeat + 1, "place": part.places}
    return pd.DataFrame(loss.predictions(part) | weights | where, rows.row_labels)


def prediction_frame(tested: Tested, loss: Loss) -> pd.DataFrame:
    """List each repeat's predictions in the order of the data. Folds and repeats count from 1."""
    frame = pd.concat(tested.map(partial(_part_frame, loss)))
    return frame.take(np.lexsort((frame.pop("place"), frame["repeat"])))
