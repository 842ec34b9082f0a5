"""What models and averages of models share: the call to `predict`, and the form of its answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regformula.boundary import public
from regformula.design.new_data import new_source
from regformula.design.rows import Frame, Rows
from regformula.errors import ArgumentError, one_of, probability
from regformula.frames.caller import Env
from regformula.frames.source import Source
from regformula.models.covariance import VcovLike
from regformula.numerics.arrays import Numbers
from regformula.protocols.estimates import Estimates

type Interval = Literal["confidence", "prediction"]
# The types that give one value for each row, and those that give several.
type OneColumn = Literal["link", "response", "class", "lp", "risk"]
type SeveralColumns = Literal["terms", "probs", "survival"]
type PredictionType = OneColumn | SeveralColumns
type Predictions = pd.Series[Any] | pd.DataFrame
# A Cox model's names for the two scales.
_SYNONYMS = {"lp": "link", "risk": "response"}


class PredictOptions(TypedDict, total=False):
    """The arguments of `predict` that do not change the type of its result."""

    level: float
    weights: Any
    times: ArrayLike | None
    vcov: VcovLike | None
    env: Env


class Request(NamedTuple):
    """The arguments of `predict`, checked."""

    source: Source | None
    type: str
    interval: str | None
    level: float
    se_fit: bool
    weights: Any
    times: np.ndarray
    env: Env

    @property
    def needs_errors(self) -> bool:
        return self.se_fit or self.interval is not None

    def rescaled(self, estimates: Estimates, eta: np.ndarray, rows: Frame) -> Numbers:
        """Bring linear predictors to the scale that is asked for."""
        if self.type == "survival":
            return estimates.survival(eta, rows, self.times)
        return eta if self.type == "link" else estimates.response(eta)


def _read_times(times: Any, type: str) -> np.ndarray:
    if (times is None) == (type == "survival"):
        raise ArgumentError("type='survival' and `times` go together, as in times=[30, 365].")
    values = np.atleast_1d(() if times is None else times)
    if times is not None and not (
        values.ndim == 1
        and values.size
        and values.dtype.kind in "iuf"
        and np.isfinite(values).all()
    ):
        raise ArgumentError(
            "`times` is a number or a list of numbers, in the response's units. "
            "Durations count in days, and dates in days from 1970."
        )
    return values


class Predicting(ABC):
    """A result that predicts."""

    @property
    @abstractmethod
    def _prediction_types(self) -> Sequence[str]: ...

    @abstractmethod
    def _predict(self, request: Request) -> Predictions: ...

    def _predict_by(self, vcov: VcovLike, request: Request) -> Predictions:
        """Give predictions with errors, which go by some covariance."""
        raise ArgumentError(
            f"`vcov` is for one model, not for {type(self).__name__}. Leave it out."
        )

    # fmt: off
    @overload
    def predict(self, newdata: Any = None, *, interval: None = None, se_fit: Literal[False] = False,
                type: OneColumn | None = None,
                **options: Unpack[PredictOptions]) -> "pd.Series[Any]": ...
    @overload
    def predict(self, newdata: Any = None, *, interval: Interval, se_fit: bool = False,
                type: OneColumn | None = None,
                **options: Unpack[PredictOptions]) -> pd.DataFrame: ...
    @overload
    def predict(self, newdata: Any = None, *, interval: Interval | None = None,
                se_fit: Literal[True], type: OneColumn | None = None,
                **options: Unpack[PredictOptions]) -> pd.DataFrame: ...
    @overload
    def predict(self, newdata: Any = None, *, type: SeveralColumns,
                **options: Unpack[PredictOptions]) -> pd.DataFrame: ...
    @overload
    def predict(self, newdata: Any = None, *, interval: Interval | None = None,
                se_fit: bool = False, type: PredictionType | None = None,
                **options: Unpack[PredictOptions]) -> Predictions: ...
    # fmt: on

    @public
    def predict(
        self,
        newdata: Any = None,
        *,
        interval: Interval | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        type: PredictionType | None = None,
        weights: Any = None,
        times: ArrayLike | None = None,
        vcov: VcovLike | None = None,
        env: Env = None,
    ) -> Predictions:
        """Do `predict(self, newdata, ...)`."""
        types = self._prediction_types
        band = one_of("interval", interval or "none", ("none", "confidence", "prediction"))
        name = one_of("type", type or types[0], types)
        request = Request(
            source=None if newdata is None else new_source(newdata),
            type=_SYNONYMS.get(name, name),
            interval=None if band == "none" else band,
            level=probability("level", level),
            se_fit=se_fit,
            weights=weights,
            times=_read_times(times, name),
            env=env,
        )
        if request.needs_errors and request.type not in ("link", "response"):
            link = next(each for each in types if _SYNONYMS.get(each, each) == "link")
            raise ArgumentError(
                f"type={name!r} gives no intervals or standard errors. Ask for type={link!r}."
            )
        if vcov is not None and request.needs_errors:
            return self._predict_by(vcov, request)
        return self._predict(request)


def padded[Labelled: (pd.Series, pd.DataFrame)](values: Labelled, rows: Rows) -> Labelled:
    """Under na.exclude, put NaN among a fit's values by row for each incomplete row."""
    if not isinstance(rows, Frame) or rows.excluded is None:
        return values
    return values.set_axis(rows.positions).reindex(rows.shown).set_axis(rows.index[rows.shown])


def labelled(
    values: Numbers, names: Sequence[Any], frame: Frame, source: Source | None
) -> pd.DataFrame:
    """Give a frame's rows, with an array row for each name, their index. Other rows get NaN."""
    if source is None:
        table = np.reshape(values, (len(names), frame.n))
        return padded(pd.DataFrame(table.T, frame.row_labels, list(names), copy=True), frame)
    table = np.full((len(names), len(source)), np.nan)
    table[:, frame.positions] = values
    return pd.DataFrame(table.T, source.index, list(names), copy=False)


def presented(
    values: np.ndarray, others: Mapping[str, np.ndarray], frame: Frame, request: Request
) -> Predictions:
    """Label predictions, which have one value a row or several, and columns that go beside."""
    source, classes = request.source, frame.encoding.classes
    if values.ndim == 1:
        table = labelled([values, *others.values()], ["fit", *others], frame, source)
        return table if others else table["fit"].rename(None)
    if request.type == "survival":
        return labelled(values, request.times.tolist(), frame, source)
    if request.type == "link":
        return labelled(values, classes[1:], frame, source)
    table = labelled(values, classes, frame, source)
    if request.type == "probs":
        return table
    chances = table.to_numpy()
    codes = np.where(np.isnan(chances).any(axis=1), -1, chances.argmax(axis=1))
    # Ordered, so that it compares with a response that is.
    dtype = pd.CategoricalDtype(list(classes), ordered=frame.encoding.ordered)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), table.index)
