"""`validate`: prediction error, with the whole search repeated in each training part."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import DataError, ModelError, counted, warn
from regformula.formulas.design import Design
from regformula.inference.selected import chosen_model
from regformula.models.model import Model
from regformula.models.predict import linear_predictor, new_frame, new_source
from regformula.progress import progress
from regformula.selection.prediction_error import Errors, Predictor, error_sums
from regformula.selection.schemes import Scheme, kfold
from regformula.selection.search import Run, Search, make_scorer
from regformula.selection.splits import Fold, Splits
from regformula.selection.subsets import Subsets
from regformula.tables.cells import Kind
from regformula.tables.table import Part, Report, Table, note_lines

_HONEST, _NAIVE = "search repeated", "formula fixed"


class Validation(Report):
    """Errors on held-out rows.

    Attributes
    ----------
    rmse, mae, r2_pred, deviance : float
        Pooled over the held-out rows, and weighted if the fit is. They account for the search
        if it was repeated.
    naive : Validation or None
        If the search was repeated, the optimistic errors of refitting only the chosen formula.
    inclusion : Series or None
        If the search was repeated, the share of training parts in which it chose each term.
    """

    def __init__(
        self,
        model: Model,
        title: str,
        errors: Errors,
        notes: list[str],
        naive: "Validation | None" = None,
        inclusion: pd.Series | None = None,
        splits: Splits | None = None,
    ) -> None:
        self._search, self._splits = model.origin, splits
        self.rmse, self.mae, self.r2_pred, self.deviance = (float(values[0]) for values in errors)
        self.naive, self.inclusion = naive, inclusion
        self._formula, self._linear = model.design.formula, model.family.linear
        self._title, self._notes = title, notes

    def _table(self) -> Table:
        rows = {_NAIVE: self} if self.naive is None else {_HONEST: self, _NAIVE: self.naive}
        names = ["rmse", "mae", "r2_pred", "deviance"][: 3 if self._linear else 4]
        columns = {
            name: (Kind.NUMBER, [getattr(row, name) for row in rows.values()]) for name in names
        }
        return Table(list(rows), columns, missing="NA")

    def to_frame(self) -> pd.DataFrame:
        """Give the errors: the honest row first, then the naive, if the search was repeated."""
        return self._table().to_frame()

    @public
    def by_size(self) -> pd.DataFrame:
        """Give the errors of the best subset of each size, chosen anew in each training part."""
        search, splits = self._search, self._splits
        if search is None or splits is None or not isinstance(search.method, Subsets):
            raise ModelError(
                "by_size() needs validate() to have repeated a search of best subsets."
            )
        method, chosen, rows = replace(search.method, nbest=1, per_size=True), {}, {}
        with progress("Validating", "searches", len(splits.folds)) as bar:
            for fold in splits.folds:
                run = Run(search, splits.training(fold))
                models = method.find(run.scorer, run.criterion, quiet=True)[0]
                chosen[fold] = {len(model): run.predictor(model) for model in models}
                bar.update()
        splits = splits.also_for(each for by_size in chosen.values() for each in by_size.values())
        splits.warn_of_levels()
        for size in sorted(set.intersection(*map(set, chosen.values()))):
            each = {fold: by_size[size] for fold, by_size in chosen.items()}
            rows[size] = [values[0] for values in splits.errors(each, run.scorer.family)]
        table = pd.DataFrame.from_dict(rows, "index", columns=Errors._fields)
        return table[self.to_frame().columns].rename_axis("n_terms")

    def _parts(self) -> list[Part]:
        parts: list[Part] = [self._title, "", "Model:", *self._formula.lines(), ""]
        parts += self._table()._parts()
        if self.inclusion is not None:
            ever = self.inclusion[self.inclusion > 0]
            shares = Table(list(ever.index), {"share": (Kind.CRITERION, ever.to_numpy())})
            parts += ["", "Terms chosen, by share of training parts:", *shares._parts()]
        return parts + note_lines(self._notes)


@public
def validate(fit: Any, scheme_or_newdata: Any = None, *, reselect: bool = True) -> Validation:
    """Estimate a model's prediction error.

    Parameters
    ----------
    fit : Model or Selection
    scheme_or_newdata : Scheme or DataFrame, optional
        `kfold()` (the default), `holdout()` or `folds()`, or new data that have the response.
    reselect : bool
        If a search chose the model, repeats it on each training part, with its own inner folds if
        it had any. Otherwise the held-out rows helped to choose the model, and flatter it.

    Examples
    --------
    >>> result = validate(step(lm("mpg ~ .", mtcars), trace=0), kfold(8))
    >>> result.rmse > result.naive.rmse
    True
    """
    model = chosen_model(fit, "validate")
    scheme = kfold() if scheme_or_newdata is None else scheme_or_newdata
    if not isinstance(scheme, Scheme):
        return _on_new_data(model, scheme)
    search = model.origin
    design = (
        model.design if search is None else replace(search.design, formula=model.design.formula)
    )
    scheme = scheme.bound(design)
    splits, title = Splits(scheme, design.rows, design.formula.terms), f"Validation by {scheme}"
    if search is None or not reselect:
        splits.check_room(model.rank)
        return _formula_fixed(model, design, splits, title)
    predictors, inclusion = _reselected(search, splits)
    splits = splits.also_for(predictors.values())
    naive = _formula_fixed(model, design, splits, title)
    errors = splits.errors(predictors, model.family)
    return Validation(model, title, errors, naive._notes, naive, inclusion, splits)


def _formula_fixed(model: Model, design: Design, splits: Splits, title: str) -> Validation:
    splits.warn_of_levels()
    notes = splits.notes()
    if model.rank > splits.least_training:
        notes.append("The chosen formula has more coefficients than a training part has rows.")
        return Validation(model, title, Errors(*np.full((4, 1), np.nan)), notes)
    scorer = make_scorer(design, design.blocks)
    errors = splits.errors(scorer.predictors([design.blocks], splits), model.family)
    if model.origin is not None:
        notes.append("With the formula fixed, the held-out rows helped to choose it: optimistic.")
    return Validation(model, title, errors, notes)


def _reselected(search: Search, splits: Splits) -> tuple[dict[Fold, Predictor], pd.Series]:
    chosen: Counter[int] = Counter()
    problems: dict[str, None] = {}
    predictors = {}
    with progress("Validating", "searches", len(splits.folds)) as bar:
        for fold in splits.folds:
            run = Run(search, splits.training(fold))
            winner = run.winner()
            chosen.update(winner)
            predictors[fold] = run.predictor(winner)
            problems |= run.scorer.problems
            bar.update()
    for problem in list(problems)[:1]:
        warn(f"In a training part: {problem}")
    shares = [chosen[i] / len(splits.folds) for i in range(len(search.scope.terms))]
    return predictors, pd.Series(shares, search.scope.formula.labels, dtype=float)


def _on_new_data(model: Model, newdata: Any) -> Validation:
    source = new_source(newdata)
    frame = new_frame(model, source, outcome=True)
    frame = frame.take(np.flatnonzero(~np.isnan(linear_predictor(model, frame)[0])))
    if frame.n == 0:
        raise DataError("The new data have no complete row to predict. Check their missing values.")
    sums = model.design.rows.map(
        lambda part: (part.prior_weights @ part.y, part.prior_weights.sum())
    )
    mean = float(np.divide(*np.sum(sums, axis=0)))
    predictor = Predictor.of(model.design.blocks, model.linear)
    unit = float(np.abs(frame.y).mean()) or 1.0
    errors = Errors.pooled(error_sums(frame, predictor, mean, model.family, unit), unit)
    lost = len(source) - frame.n
    notes = [f"Left out {counted(lost, 'new row')} with no response or prediction."] * (lost > 0)
    return Validation(model, f"Validation on {counted(frame.n, 'new row')}", errors, notes)
