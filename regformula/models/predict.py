"""`predict`."""

from typing import Any, Literal, Unpack, overload

import pandas as pd
from numpy.typing import ArrayLike

from regformula.boundary import public
from regformula.frames.caller import Env
from regformula.models.covariance import VcovLike
from regformula.models.model import not_a_model
from regformula.models.predicting import (
    Interval,
    OneColumn,
    Predicting,
    Predictions,
    PredictionType,
    PredictOptions,
    SeveralColumns,
)


# fmt: off
@overload
def predict(fit: Predicting, newdata: Any = None, *, interval: None = None,
            se_fit: Literal[False] = False, type: OneColumn | None = None,
            **options: Unpack[PredictOptions]) -> "pd.Series[Any]": ...
@overload
def predict(fit: Predicting, newdata: Any = None, *, interval: Interval, se_fit: bool = False,
            type: OneColumn | None = None, **options: Unpack[PredictOptions]) -> pd.DataFrame: ...
@overload
def predict(fit: Predicting, newdata: Any = None, *, interval: Interval | None = None,
            se_fit: Literal[True], type: OneColumn | None = None,
            **options: Unpack[PredictOptions]) -> pd.DataFrame: ...
@overload
def predict(fit: Predicting, newdata: Any = None, *, type: SeveralColumns,
            **options: Unpack[PredictOptions]) -> pd.DataFrame: ...
@overload
def predict(fit: Predicting, newdata: Any = None, *, interval: Interval | None = None,
            se_fit: bool = False, type: PredictionType | None = None,
            **options: Unpack[PredictOptions]) -> Predictions: ...
# fmt: on


@public
def predict(
    fit: Predicting,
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
    """Predict the rows of the fit, or new ones.

    Parameters
    ----------
    fit : Model or Average
    newdata : DataFrame or dict, optional
        Each row gets a prediction, which is NaN if a predictor is missing.
    interval : {"confidence", "prediction"}, optional
        A glm has only confidence intervals, made on the scale of the link.
    level : float
    se_fit : bool
        Adds the column `se_fit`.
    type : {"link", "response", "terms", "class", "probs", "lp", "risk", "survival"}, optional
        As in R, a glm predicts on the scale of the link by default. A model of classes gives the
        likeliest `"class"` by default, or the `"probs"` of all. A Cox model gives its linear
        predictor `"lp"` by default, the relative `"risk"`, or the chance of `"survival"`.
    weights : array or str, optional
        The new rows' weights, for the prediction intervals of a weighted fit. A Series is aligned
        by index.
    times : number or list of numbers, optional
        For `type="survival"`, which has a column for each.
    vcov : optional
        As for `coeftest`. It sets the error of the fitted mean. A prediction interval still adds
        one variance for all new rows.
    env : dict, optional
        As for `lm`.

    Returns
    -------
    Series or DataFrame
        With `interval`, the columns are `fit`, `lwr` and `upr`.

    Examples
    --------
    >>> predict(lm("mpg ~ wt", mtcars), {"wt": [3]}, interval="prediction").round(2)
         fit    lwr    upr
    0  21.25  14.93  27.57
    """
    if not isinstance(fit, Predicting):
        raise not_a_model(fit, "predict")
    return fit.predict(
        newdata,
        interval=interval,
        level=level,
        se_fit=se_fit,
        type=type,
        weights=weights,
        times=times,
        vcov=vcov,
        env=env,
    )
