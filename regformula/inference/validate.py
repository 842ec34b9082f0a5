"""`validate`: prediction error, with the whole search repeated in each training part."""

import math
import numbers
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.design.new_data import new_source
from regformula.errors import ArgumentError, ModelError
from regformula.frames.caller import Env
from regformula.inference.assessment import Assessment, Findings
from regformula.inference.new_rows import OnNewRows
from regformula.inference.remaking import Remaker, remaker
from regformula.inference.selected import chosen_model
from regformula.models.model import Model
from regformula.selection.repeat import Repeater
from regformula.selection.search import origin_of
from regformula.selection.selection import Selection
from regformula.tables.cells import Format
from regformula.tables.numbers import format_numbers
from regformula.tables.table import Part, Report, Table, note_lines
from regformula.validation.external import is_splitter
from regformula.validation.scheme import Scheme
from regformula.validation.schemes import check_scheme, kfold

_HONEST, _NAIVE = "search repeated", "formula fixed"
_FLATTERED = "The formula comes from a search that saw the held-out rows: optimistic."
_OF_PAIRS = ("auc", "concordance")


class _Repetition(NamedTuple):
    """What repeating a search adds to a validation."""

    repeater: Repeater
    remaker: Remaker
    inclusion: "pd.Series[float]"


class Validation(Report):
    """How well a model predicts rows that it has not seen.

    The measures are pooled over the held-out rows, or corrected by the bootstrap, and weighted if
    the fit is. They account for the search if it was repeated. One that does not apply is NaN.

    Attributes
    ----------
    rmse, mae, r2_pred, deviance, accuracy, concordance : float
        Every model has a deviance. With it, a model of a mean has the first three, one of classes
        an accuracy, and a Cox model a concordance.
    nobs : float
        How many rows were validated, on average over the repeats.
    inclusion : Series or None
        If the search was repeated, the share of training parts in which it chose each term.
    """

    def __init__(self, assessment: Assessment, repetition: _Repetition | None = None) -> None:
        errors, nobs = assessment.errors, assessment.nobs
        self.rmse: float = errors.get("rmse", np.nan)
        self.mae: float = errors.get("mae", np.nan)
        self.r2_pred: float = errors.get("r2_pred", np.nan)
        self.deviance: float = errors.get("deviance", np.nan)
        self.accuracy: float = errors.get("accuracy", np.nan)
        self.concordance: float = errors.get("concordance", np.nan)
        self.nobs: float = int(nobs) if nobs % 1 == 0 else nobs
        self.inclusion: pd.Series[float] | None = repetition.inclusion if repetition else None
        self._assessment, self._repetition = assessment, repetition

    @public
    def _further(self, name: str) -> float:
        return self._assessment.further.get(name, np.nan)

    @property
    def auc(self) -> float:
        """How often an event has a higher chance than a non-event that was held out with it."""
        return self._further("auc")

    @property
    def brier(self) -> float:
        """The mean squared error of an event's predicted chance, over all trials."""
        return self._further("brier")

    @property
    def calibration_slope(self) -> float:
        """The slope of the response on its linear predictor, and so the factor to shrink by."""
        return self._further("calibration_slope")

    @property
    def calibration_intercept(self) -> float:
        """For a binary response, the intercept that goes with `calibration_slope`."""
        return self._further("calibration_intercept")

    @property
    @public
    def se(self) -> float:
        """The standard error of `rmse` for a linear model, or else of `deviance`."""
        return self._assessment.standard_error

    @cached_property
    @public
    def predictions(self) -> pd.DataFrame:
        """The `observed` and `predicted` values, `fold` and `repeat`, on the data's index.

        `predicted` is a mean or chance, a class, or a Cox model's linear predictor. Classes add
        `prob_<class>` for each, times add `time` and any `start` and `stratum`, and weights or
        trials `weight`. Under the bootstrap, each repeat has the rows that its resample left out.
        """
        return self._assessment.predictions()

    @cached_property
    @public
    def naive(self) -> Validation | None:
        """If the search was repeated, the optimistic result of refitting only its formula."""
        if self._repetition is None:
            return None
        return Validation(self._repetition.remaker.formula_fixed([_FLATTERED]))

    @property
    def apparent(self) -> "pd.Series[float] | None":
        """Under the bootstrap, the measures of the model on its own rows."""
        correction = self._assessment.correction
        return None if correction is None else self._in_order(correction.apparent)

    @property
    def optimism(self) -> "pd.Series[float] | None":
        """Under the bootstrap, what is taken from each apparent measure to correct it."""
        correction = self._assessment.correction
        return None if correction is None else self._in_order(correction.optimism)

    def _in_order(self, findings: Findings) -> "pd.Series[float]":
        return pd.Series(findings, list(self._assessment.shown), float)

    @public
    def to_frame(self) -> pd.DataFrame:
        """Give the measures, in a row with the search repeated and one with the formula fixed.

        Under the bootstrap each measure is a row, with `apparent`, `optimism` and `corrected`.
        """
        own, naive = self._assessment, self.naive
        fixed = {} if naive is None else {_NAIVE: naive._assessment.shown}
        if own.correction is None:
            rows = {_HONEST if fixed else _NAIVE: own.shown, **fixed}
            return pd.DataFrame(list(rows.values()), list(rows))
        columns = {**own.correction._asdict(), "corrected": own.shown, **fixed}
        return pd.DataFrame(columns, list(own.shown))

    def _table(self) -> Table:
        frame = self.to_frame()
        cells_format, cells = Format.NUMBER, frame.to_numpy()
        if self._assessment.correction is not None:
            cells_format, cells = Format.TEXT, np.array([_on_one_scale(row) for row in cells])
        contents = {name: (cells_format, each) for name, each in zip(frame.columns, cells.T)}
        return Table(list(frame.index), contents, missing="NA")

    @public
    def by_size(self) -> pd.DataFrame:
        """Give the errors of the search's model of each size, chosen anew in each training part.

        That is the best subset, or the model on a stepwise path that goes on to its end. A size is
        listed if every training part reaches it. The column `se` is as the attribute.
        """
        if self._repetition is None:
            raise ModelError(
                "by_size() needs validate() to have repeated a search. "
                "Validate the result of best_subsets(), select() or step(), on its own rows."
            )
        sizes = dict(sorted(self._repetition.remaker.by_size(self._repetition.repeater).items()))
        rows = [each.errors | {"se": each.standard_error} for each in sizes.values()]
        columns = [*self._assessment.fit.kind.loss.names, "se"]
        return pd.DataFrame(rows, pd.Index(list(sizes), int, name="n_terms"), columns)

    def _notes(self) -> list[str]:
        own = self._assessment
        fixed = [] if self.naive is None else self.naive._assessment.notes
        notes = list(dict.fromkeys([*fixed, *own.notes]))
        return notes + [
            f"The {name} is NA, as {own.no_pairs}"
            for name in _OF_PAIRS
            if np.isnan(own.shown.get(name, 0))
        ]

    def _parts(self) -> list[Part]:
        own = self._assessment
        parts: list[Part] = [*own.heading, "", "Model:", *own.fit.recipe.formula.lines(), ""]
        parts += self._table()._parts()
        if self.inclusion is not None:
            ever = self.inclusion[self.inclusion > 0]
            shares = Table(list(ever.index), {"share": (Format.CRITERION, ever.to_numpy())})
            parts += ["", "Terms chosen, by share of training parts:", *shares._parts()]
        return parts + note_lines(self._notes())


def _on_one_scale(values: np.ndarray) -> list[str]:
    """Write one measure and its optimism to the decimals that give the largest five digits."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    rounded = np.round(values, 4 - math.floor(math.log10(largest))) + 0.0
    return ["NA" if np.isnan(x) else cell for x, cell in zip(values, format_numbers(rounded, 5))]


@public
def validate(
    fit: Model | Selection,
    scheme_or_newdata: Any = None,
    *,
    reselect: bool = True,
    weights: Any = None,
    env: Env = None,
) -> Validation:
    """Estimate a model's prediction error, discrimination and calibration.

    Parameters
    ----------
    fit : Model or Selection
    scheme_or_newdata : Scheme, splitter or DataFrame, optional
        `kfold()`, `holdout()`, `folds()`, `bootstrap()`, a scikit-learn splitter, or new data that
        have the response. By default, the folds of the search that chose the model, or `kfold()`.
    reselect : bool
        If a search chose the model, repeats it on each training part, with its own inner folds if
        it had any. Otherwise the held-out rows helped to choose the model, and flatter it.
    weights : array or str, optional
        The weights of new data. They are needed if the fit's own cannot be evaluated there.
    env : dict, optional
        As for `lm`.

    Examples
    --------
    >>> result = validate(step(lm("mpg ~ .", mtcars), trace=0), kfold(8))
    >>> result.rmse > result.naive.rmse
    True
    """
    model, scheme = chosen_model(fit, "validate"), scheme_or_newdata
    inner, origin = model._fit, origin_of(model)
    if isinstance(scheme, numbers.Number | str) or callable(scheme) or is_splitter(scheme):
        scheme = check_scheme(scheme)
    if scheme is not None and not isinstance(scheme, Scheme):
        return Validation(OnNewRows(inner, new_source(scheme), weights, env))
    if weights is not None:
        raise ArgumentError("`weights` is for new data. Held-out rows keep those of the fit.")
    repeater = Repeater(origin) if origin and origin.search else None
    design = inner.design if repeater is None else repeater.design
    again = remaker(inner, design, scheme or (origin and origin.folds) or kfold())
    if repeater is None or not reselect:
        return Validation(again.formula_fixed([_FLATTERED] if origin else []))
    partly = "An earlier search could not be repeated, so both results are optimistic."
    assessment, inclusion = again.search_repeated(repeater, [] if repeater.is_whole else [partly])
    return Validation(assessment, _Repetition(repeater, again, inclusion))
