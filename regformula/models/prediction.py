"""One model's predictions, and their intervals. New rows need only its recipe and estimates."""

from functools import partial

import numpy as np
import pandas as pd

from regformula.design.new_data import bind_new, given_weights
from regformula.design.recipe import Recipe
from regformula.design.rows import Frame
from regformula.errors import ArgumentError, counted, listing, warn
from regformula.models.predicting import Predictions, Request, labelled, padded, presented
from regformula.numerics.arrays import Numbers
from regformula.numerics.distributions import critical_value
from regformula.protocols.estimates import Estimates
from regformula.protocols.kind import Fit


def linear_predictor(recipe: Recipe, estimates: Estimates, frame: Frame) -> np.ndarray:
    """Give each row's linear predictor. It is NaN where it hangs on an aliased coefficient."""
    return _with_errors(recipe, estimates, frame, wanted=False)[0]


def _with_errors(
    recipe: Recipe, estimates: Estimates, frame: Frame, *, wanted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give the linear predictors, and their standard errors if those are wanted."""

    etas, errors = [np.empty((*np.shape(estimates.level), 0))], [np.empty(0)]
    for rows, X in frame.coded_parts(recipe.blocks):
        etas.append(estimates.linear_predictor(X, rows))
        errors.append(estimates.link_errors(X, rows) if wanted else np.full(rows.n, np.nan))
    eta = np.concatenate(etas, axis=-1)
    if (unknown := is_unknown(eta)).any():
        aliased = [recipe.columns[column] for column in estimates.span.aliased]
        warn(
            f"The prediction is NaN in {counted(int(unknown.sum()), 'row')} unlike any in the fit, "
            f"such as an empty cell: {listing(frame.row_labels[unknown])}. It would depend on "
            f"the aliased coefficients {listing(aliased)}."
        )
    return eta, np.where(unknown, np.nan, np.concatenate(errors))


def is_unknown(eta: np.ndarray) -> Numbers:
    """Mark the rows that have no prediction."""
    return np.isnan(np.atleast_2d(eta)[0])


def predict_rows(
    recipe: Recipe, estimates: Estimates, frame: Frame, request: Request
) -> Predictions:
    """Predict a frame on the scale of the link or of the response."""
    eta, errors = _with_errors(recipe, estimates, frame, wanted=request.needs_errors)
    on_link = request.type == "link"
    rescaled = partial(request.rescaled, estimates, rows=frame)
    others = {}
    if request.interval is not None:
        spread = errors
        if request.interval == "prediction":
            weights = _weights_of_rows(recipe, frame, request)
            spread = np.hypot(errors, estimates.dispersion.sigma / np.sqrt(weights))
        half = critical_value(request.level, estimates.covariance.df) * spread
        ends = rescaled(eta - half), rescaled(eta + half)
        others = {"lwr": np.minimum(*ends), "upr": np.maximum(*ends)}
    if request.se_fit:
        others["se_fit"] = errors if on_link else errors * np.abs(estimates.response_slope(eta))
    return presented(rescaled(eta), others, frame, request)


def _weights_of_rows(recipe: Recipe, frame: Frame, request: Request) -> np.ndarray:
    if request.weights is not None:
        weights = given_weights(request.weights, frame.encoding, frame.source, request.env)
        return weights.take(frame.positions)
    if request.source is not None and recipe.weights is not None:
        warn(
            "The fit is weighted, and these prediction intervals are for rows of weight 1, "
            "as in R. Pass `weights` for the new rows."
        )
    return frame.prior_weights


def term_contributions(fit: Fit, frame: Frame) -> np.ndarray:
    """Give each term's part of the linear predictor, about its mean in the rows of the fit."""
    recipe, estimates, rows = fit.recipe, fit.estimates, fit.design.rows
    X = frame.matrix(recipe.blocks)
    if estimates.span.null_space.size:
        X[:, np.isnan(linear_predictor(recipe, estimates, frame))] = np.nan
    if estimates.span.intercept:
        sums = rows.over_chunks(recipe.blocks, lambda chunk: chunk.X.sum(axis=1))
        X -= np.sum(sums, axis=0)[:, None] / rows.n
    X *= estimates.slopes[:, None]
    by_term = [X[columns.start : columns.stop].sum(axis=0) for columns in recipe.ranges]
    return np.reshape(by_term, (-1, frame.n))


def by_row(fit: Fit, values: np.ndarray) -> "pd.Series[float]":
    """Label one value for each row of a fit with the data's index."""
    return padded(pd.Series(values, fit.row_labels, copy=True), fit.design.rows)


def predict_fit(fit: Fit, request: Request) -> Predictions:
    """Answer any request, for new rows or for those of the fit."""
    if request.interval == "prediction" and not fit.kind.has_sums_of_squares:
        raise ArgumentError(
            f"There is no prediction interval for {fit.kind.description}. "
            "Ask for interval='confidence'."
        )
    has_several = np.ndim(fit.estimates.level) > 0
    if request.source is not None:
        frame = bind_new(fit.recipe, request.source)
    elif request.type in ("link", "response") and not (request.needs_errors or has_several):
        return by_row(fit, fit.linear_predictor if request.type == "link" else fit.fitted)
    else:
        frame = fit.design.rows.in_memory("This prediction")
    if request.type == "terms":
        return labelled(term_contributions(fit, frame), fit.terms, frame, request.source)
    return predict_rows(fit.recipe, fit.estimates, frame, request)
