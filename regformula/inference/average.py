"""`average`: model averaging by Akaike weights, after Burnham and Anderson (2002, 2004).

A coefficient's unconditional variance is the weighted mean of v + (b - mean)^2 over the models.
For its adjusted error, each model's v is first widened by (t / z)^2, the squared ratio of the
critical values on that model's residual degrees of freedom and on infinitely many.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from regformula.boundary import public
from regformula.design.rows import Frame
from regformula.errors import ArgumentError, probability
from regformula.inference.members import Candidates, Fitted, Members
from regformula.models.broom import as_ratios
from regformula.models.combined import Combined
from regformula.models.intervals import limits_frame, read_parm
from regformula.models.model import Model, fits_of
from regformula.models.predicting import Predicting, Predictions, Request, presented
from regformula.numerics.distributions import critical_value, two_sided_tail
from regformula.numerics.system import column_norms
from regformula.selection.compare import Comparison
from regformula.selection.criteria import Information, InformationName
from regformula.selection.ranking import Weights, criterion_for, entrants_of
from regformula.selection.selection import Selection
from regformula.selection.space import Count
from regformula.tables.cells import Format
from regformula.tables.table import Part, Report, Sections, Table, note_lines

_BATCH_CELLS = 2**22


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average over the first axis, with a weight for each model, or for each of its values."""
    return np.asarray(np.einsum("i...,i...->...", weights, values))


def _error(values: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Add the spread between the models to each model's own error."""
    root_weights = np.sqrt(weights).reshape(len(weights), -1)
    return column_norms(np.hypot(errors, values - _mean(values, weights)) * root_weights)


class Average(Report, Predicting, Combined):
    """A weighted average of models.

    Attributes
    ----------
    coef, se : Series
        Averaged coefficients, and their unconditional standard errors, which include the spread
        between models. In a full average, a model without a term adds zero.
    importance : Series
        By term, the total weight of the models that have it.
    weights : Series
        Each model's weight, by its position in the selection or among the models given.
    share : float
        The part of a selection's legal models that was averaged over, or of the models given.
    """

    def __init__(
        self,
        members: Members,
        weights: "pd.Series[float]",
        criterion: Information,
        among: Count,
        *,
        full: bool,
        notes: Sequence[str] = (),
    ) -> None:
        self._members, self._criterion, self._among, self._full = members, criterion, among, full
        self._notes = [*criterion.notes, *notes]
        self.weights: pd.Series[float] = weights
        self.share: float = len(weights) / among.number
        importance = np.zeros(len(members.terms))
        for terms, weight in zip(members.own_terms, weights.to_numpy()):
            importance[list(terms)] += weight
        self.importance: pd.Series[float] = pd.Series(importance, members.terms)

        values, errors = np.full((2, len(weights), len(members.names)), np.nan)
        for i, (places, estimates) in enumerate(zip(members.places, members.estimates)):
            values[i, places], errors[i, places] = estimates.values, estimates.standard_errors
        # An aliased coefficient counts as absent too, unless no model can estimate it.
        is_absent = np.isnan(values) & ~np.isnan(values).all(axis=0)
        self._values, self._errors = np.where(is_absent, 0, [values, errors])
        self._shares = weights.to_numpy()
        if not full:
            # The floor keeps a term whose models all have weights too small for a float.
            shares = np.maximum(self._shares, np.finfo(float).tiny)[:, None] * ~is_absent
            self._shares = shares / shares.sum(axis=0)
        self.coef: pd.Series[float] = pd.Series(_mean(self._values, self._shares), members.names)
        self.se: pd.Series[float] = pd.Series(
            _error(self._values, self._errors, self._shares), members.names
        )

    def _adjusted_errors(self, level: float) -> np.ndarray:
        members = self._members
        if not members.has_residual_df:
            return self.se.to_numpy()
        df = np.array([estimates.df_residual for estimates in members.estimates], dtype=float)
        ratios = special.stdtrit(df, (1 + level) / 2) / critical_value(level, np.inf)
        # A saturated model of counts has no degrees of freedom, and needs none.
        widened = self._errors * np.where(df > 0, ratios, 1)[:, None]
        return _error(self._values, widened, self._shares)

    @public
    def confint(self, parm: str | Iterable[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Give normal intervals from the adjusted errors. `parm` names some coefficients."""
        level, names = probability("level", level), self._members.names
        by_name: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            by_name.setdefault(name, []).append(place)
        places = slice(None) if parm is None else read_parm(parm, by_name, "average")
        reach = self._adjusted_errors(level) * critical_value(level, np.inf)
        limits = self.coef.to_numpy()[:, None] + np.outer(reach, [-1, 1])
        return limits_frame(limits, names, level).iloc[places]

    @public
    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """Give one row for each coefficient, as `tidy` does for a model."""
        table = self.to_frame().rename(columns={"z": "statistic", "p": "p_value"})
        if conf_int:
            table[["conf_low", "conf_high"]] = self.confint(level=conf_level).to_numpy()
        if exponentiate:
            table = as_ratios(table)
        return table.rename_axis("term").reset_index()

    @property
    def _prediction_types(self) -> Sequence[str]:
        return [name for name in self._members.kind.prediction_types if name != "terms"]

    def _predict(self, request: Request) -> Predictions:
        if request.interval is not None or request.weights is not None:
            raise ArgumentError("An averaged prediction has no interval. Ask for se_fit=True.")
        frames = self._members.bind(request.source)
        first = frames[0]
        per_row = len(self.weights) * max(len(first.encoding.classes), len(request.times), 1)
        batches = np.array_split(np.arange(first.n), 1 + first.n * per_row // _BATCH_CELLS)
        means, errors = zip(
            *(self._predict_rows([each.take(rows) for each in frames], request) for rows in batches)
        )
        others = {"se_fit": np.concatenate(errors)} if request.se_fit else {}
        return presented(np.concatenate(means, axis=-1), others, first, request)

    def _predict_rows(
        self, frames: Sequence[Frame], request: Request
    ) -> tuple[np.ndarray, np.ndarray | None]:
        values, errors = [], []
        for estimates, (X, rows) in zip(self._members.estimates, self._members.columns(frames)):
            eta = estimates.linear_predictor(X, rows)
            values.append(request.rescaled(estimates, eta, rows))
            if request.se_fit:
                slope = 1 if request.type == "link" else estimates.response_slope(eta)
                errors.append(estimates.link_errors(X, rows) * slope)
        stacked, weights = np.array(values), self.weights.to_numpy()
        error = _error(stacked, np.array(errors), weights) if errors else None
        return _mean(stacked, weights), error

    def _table(self) -> Table:
        adjusted = self._adjusted_errors(0.95)
        z = self.coef.to_numpy() / adjusted
        columns = {
            "estimate": (Format.ESTIMATE, self.coef.to_numpy()),
            "std_error": (Format.ESTIMATE, self.se.to_numpy()),
            "adjusted_se": (Format.ESTIMATE, adjusted),
            "z": (Format.STATISTIC, z),
            "p": (Format.P_VALUE, two_sided_tail(z, np.inf)),
        }
        return Table(list(self.coef.index), columns, digits=4, missing="NA", starred=False)

    @public
    def to_frame(self) -> pd.DataFrame:
        """Give the averaged coefficients, their two errors, and z tests by the adjusted one."""
        return self._table().to_frame()

    @public
    def summary(self) -> Report:
        """Give the report, followed by the weights of the ten models that count most."""
        heaviest = self.weights.reset_index(drop=True).nlargest(10)
        terms, own_terms = self._members.terms, self._members.own_terms
        described = [" + ".join(terms[t] for t in own_terms[i]) or "1" for i in heaviest.index]
        columns = {
            "weight": (Format.STATISTIC, heaviest.to_numpy()),
            "terms": (Format.LEFT_TEXT, described),
        }
        table = Table(list(self.weights.index[heaviest.index] + 1), columns, digits=4)
        return Sections([*self._parts(), "", "Models:", *table._parts()], self.to_frame())

    def _parts(self) -> list[Part]:
        share = f"{'' if self._among.is_exact else 'at least '}{100 * self.share:.3g}%"
        ordered = self.importance.sort_values(ascending=False, kind="stable")
        importance = Table(
            list(ordered.index), {"importance": (Format.STATISTIC, ordered.to_numpy())}, digits=4
        )
        rule = "an absent term counts as zero" if self._full else "over the models that have each"
        return [
            f"Average by {self._criterion.title} weights",
            f"Models: {len(self.weights):,} of {self._among} ({share})",
            *("", f"Coefficients ({rule}):", *self._table()._parts()),
            *("", "Terms:", *importance._parts(), *note_lines(self._notes)),
        ]


@public
def average(
    *models: Selection | Comparison[Model] | Model | Sequence[Model] | Mapping[str, Model],
    criterion: InformationName | None = None,
    full: bool = True,
    delta: float | None = None,
    chat: float | None = None,
) -> Average:
    """Average models, as MuMIn's `model.avg` does.

    Parameters
    ----------
    *models : Selection, Comparison, or Model
        A selection, best from `best_subsets(..., nbest=None)`; or models of the same rows, one by
        one or as a list, a dict or a comparison.
    criterion : {"aic", "aicc", "bic", "ebic", "qaic", "qaicc"}, optional
        Gives the weights. By default it is a selection's own if that is one of these, and
        otherwise AICc, or QAICc for a quasi family.
    full : bool
        Counts an absent term as zero. If False, each coefficient is averaged over the models that
        have it, which overstates weak effects. Predictions are the same either way.
    delta : float, optional
        Keeps only the models whose criterion is within this much of the best.
    chat : float, optional
        As for `select`. Among models given, its default comes from the largest.

    Examples
    --------
    >>> everything = best_subsets("mpg ~ wt + drat + qsec", mtcars, criterion="aicc", nbest=None)
    >>> average(everything).importance.round(2).to_dict()
    {'wt': 1.0, 'drat': 0.4, 'qsec': 0.99}
    >>> pair = lm("mpg ~ wt + hp", mtcars), lm("mpg ~ wt + qsec", mtcars)
    >>> average(*pair).weights.round(2).tolist()
    [0.51, 0.49]
    """
    given: Sequence[object]
    match models:
        case (Selection() as selection,):
            return _of_selection(selection, criterion, chat, delta, full=bool(full))
        case (Comparison() as comparison,):
            given = comparison.models
        case (Mapping() as named,):
            given = list(named.values())
        case (Sequence() as listed,) if not isinstance(listed, str):
            given = listed
        case _:
            given = models
    fits = fits_of(given, "average")
    if len(fits) < 2:
        raise ArgumentError("average() takes two or more models, or the result of a search.")
    rule, entrants = criterion_for(fits, criterion, chat), entrants_of(fits)
    weights = _in_order(
        Weights.of(rule.whole_value(entrants.scores, entrants.log_lik), rule.title, delta)
    )
    members = Fitted([fits[i] for i in weights.index])
    return Average(members, weights, rule, Count(len(fits), is_exact=True), full=bool(full))


def _in_order(weights: Weights) -> "pd.Series[float]":
    """Give the weights by position, without the models whose criterion is infinite."""
    return pd.Series(weights.weights, weights.positions)[np.isfinite(weights.deltas)].sort_index()


def _of_selection(
    selection: Selection, name: str | None, chat: float | None, delta: float | None, *, full: bool
) -> Average:
    outcome = selection._outcome
    trail, criterion = outcome.trail, outcome.information(name, chat)
    values = criterion.value(trail.scores.take(trail.contenders))
    weights = _in_order(Weights.of(values, criterion.title, delta))
    weights.index = pd.Index(trail.contenders[weights.index])
    members, notes = Candidates(outcome.run, [trail.models[i] for i in weights.index]), []
    if len(weights) < outcome.n_legal.number:
        notes.append("Importance depends on which models are averaged.")
    if len(trail.contenders) < outcome.n_legal.number:
        notes.append(outcome.how_to_keep_all)
    return Average(members, weights, criterion, outcome.n_legal, full=full, notes=notes)
