"""MuMIn's table of models, the best first, with their Akaike weights.

A model's `delta` is its criterion less the least, and its weight is exp(-delta / 2) over the sum of
those in the table (Burnham and Anderson 2002, section 2.9).
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.design.coding import Block, Codings, column_ranges, factors_of
from regformula.errors import ModelError, counted, number_in
from regformula.language.terms import Term, term_label
from regformula.models.common_rows import check_comparable
from regformula.models.model import Model
from regformula.protocols.estimates import INTERCEPT, Parameter
from regformula.protocols.kind import Columns, Fit
from regformula.protocols.scores import Scores
from regformula.selection.criteria import Information
from regformula.selection.criterion_text import check_criterion, read_information
from regformula.selection.outcome import Outcome
from regformula.selection.scope import Scope
from regformula.tables.cells import Format
from regformula.tables.numbers import format_numbers
from regformula.tables.table import Part, Report, Table, note_lines

# By term, a model's coefficient, or `PRESENT` where it has no single one.
type Cells = Mapping[frozenset[str], float | str]

PRESENT = "+"
_CONSTANT: frozenset[str] = frozenset()
_MOST_SHOWN = 60


class Entrants(NamedTuple):
    """Some models of the same rows."""

    scores: Scores
    # With its constants, as `logLik` gives it.
    log_lik: np.ndarray
    # Every term that any of them may have.
    terms: Sequence[Term]
    # Takes a model's position. It may have to fit the model, so it is called only when needed.
    cells: Callable[[int], Cells]
    # Each one's name, or its position in a longer list.
    labels: Sequence[str] | np.ndarray


class Weights(NamedTuple):
    """The models within some delta of the best, in order."""

    positions: np.ndarray
    deltas: np.ndarray
    weights: np.ndarray
    # The weight that they had before the others were left out.
    share: float

    @classmethod
    def of(cls, values: np.ndarray, title: str, delta: float | None) -> Weights:
        most = np.inf if delta is None else number_in("delta", delta, 0, np.inf)
        values = np.where(np.isnan(values), np.inf, values)
        if not np.isfinite(values.min()):
            raise ModelError(f"The least {title} is not finite, so no model has a weight.")
        order = np.argsort(values, kind="stable")
        deltas = values[order] - values.min()
        support, kept = np.exp(-deltas / 2), deltas <= most
        total = support[kept].sum()
        return cls(order[kept], deltas[kept], support[kept] / total, float(total / support.sum()))


class Ranking(Report):
    """Models in order of an information criterion, with a column for each term.

    A term's cell has its coefficient, or `+` for a factor or a term with several. The weights sum
    to 1 over the table. `to_frame()` is indexed by the models' positions, or by their names.
    """

    def __init__(
        self, entrants: Entrants, criterion: Information, delta: float | None, notes: Sequence[str]
    ) -> None:
        self._entrants, self._criterion = entrants, criterion
        scores = entrants.scores
        self._log_lik = criterion.log_likelihood(scores, entrants.log_lik)
        self._values = criterion.whole_value(scores, self._log_lik)
        self._ranked = Weights.of(self._values, criterion.title, delta)
        self._notes = [*criterion.notes, *notes]
        if len(self) < len(self._values):
            self._notes.append(
                f"Weights are rescaled to the {counted(len(self), 'model')} with delta <= "
                f"{delta:g}, which had {100 * self._ranked.share:.3g}%."
            )

    def __len__(self) -> int:
        return len(self._ranked.positions)

    def _measures(self, count: int) -> dict[str, np.ndarray]:
        ranked, positions = self._ranked, self._ranked.positions[:count]
        return {
            "df": self._criterion.df(self._entrants.scores.rank[positions]),
            "log_lik": self._log_lik[positions],
            self._criterion.name: self._values[positions],
            "delta": ranked.deltas[:count],
            "weight": ranked.weights[:count],
        }

    def _term_columns(self, count: int) -> dict[str, list[float | str]]:
        """Give the first models' cells. A term that is named like a measure gets backticks."""
        rows = [self._entrants.cells(i) for i in self._ranked.positions[:count].tolist()]
        labels = {frozenset(term): term_label(term) for term in self._entrants.terms}
        if any(_CONSTANT in row for row in rows):
            labels = {_CONSTANT: INTERCEPT} | labels
        taken = {*self._measures(0), self._criterion.title}
        return {
            f"`{label}`" if label in taken else label: [row.get(key, np.nan) for row in rows]
            for key, label in labels.items()
        }

    @cached_property
    def _frame(self) -> pd.DataFrame:
        index = np.asarray(self._entrants.labels)[self._ranked.positions]
        return pd.DataFrame(self._term_columns(len(self)) | self._measures(len(self)), index)

    @public
    def to_frame(self) -> pd.DataFrame:
        """Give one row for each model, the best first."""
        return self._frame.copy()

    def _parts(self) -> list[Part]:
        count, title = min(len(self), _MOST_SHOWN), self._criterion.title
        df, log_lik, values, deltas, weights = self._measures(count).values()
        columns: Columns = {
            label: (Format.TEXT, _written(cells))
            for label, cells in self._term_columns(count).items()
        }
        columns |= {
            "df": (Format.COUNT, df),
            "log_lik": (Format.CRITERION, log_lik),
            title: (Format.CRITERION, values),
            "delta": (Format.CRITERION, deltas),
            "weight": (Format.TEXT, [f"{weight:.3f}" for weight in weights]),
        }
        labels = np.asarray(self._entrants.labels)[self._ranked.positions[:count]]
        if labels.dtype.kind == "i":
            labels += 1  # Reports number their models from 1.
        notes = [self._criterion.whole_scale_note]
        if count < len(self):
            notes.append(f"Showing {count} of {len(self):,} models; to_frame() has all.")
        table = Table(list(labels), columns, [f"Models ranked by {title}", ""])
        return [*table._parts(), "", *note_lines([*notes, *self._notes])]


def _written(cells: Sequence[float | str]) -> list[str]:
    numbers = [cell for cell in cells if not isinstance(cell, str) and not np.isnan(cell)]
    texts = dict(zip(numbers, format_numbers(numbers, 4)))
    return [cell if isinstance(cell, str) else texts.get(cell, "") for cell in cells]


def term_cells(
    blocks: Sequence[Block], codings: Codings, parameters: Sequence[Parameter], values: np.ndarray
) -> Cells:
    """Describe one model. A term whose one coefficient is aliased is only marked as present."""
    by_column: dict[int | None, list[float]] = {}
    for parameter, value in zip(parameters, values.tolist()):
        if parameter.is_coefficient:
            by_column.setdefault(parameter.column, []).append(value)

    def cell(own: Sequence[float]) -> float | str:
        return own[0] if len(own) == 1 and not np.isnan(own[0]) else PRESENT

    factors = factors_of(codings)
    cells = {_CONSTANT: cell(by_column[None])} if None in by_column else {}
    for block, columns in zip(blocks, column_ranges(blocks, codings)):
        own = [value for column in columns for value in by_column[column]]
        cells[frozenset(block.term)] = cell(own if factors.isdisjoint(block.term) else [])
    return cells


def rank_listed(outcome: Outcome, criterion: Information, delta: float | None) -> Ranking:
    """Rank the models that a search lists, of those that meet its constraints."""
    run, trail, among = outcome.run, outcome.trail, outcome.trail.contenders
    scope, scores, kind = trail.scope, trail.scores.take(among), run.search.kind
    intercept, classes = scope.formula.intercept, run.training.encoding.classes

    def cells(i: int) -> Cells:
        model = trail.models[among[i]]
        blocks = scope.blocks(model)
        parameters = kind.parameters(run.scorer.width(blocks), intercept, classes)
        return term_cells(blocks, run.training.codings, parameters, run.estimates(model).values)

    # Scores leave out a constant that all models share. The worst fit gives it most surely.
    worst = int(np.argmax(np.nan_to_num(scores.neg2_log_lik, nan=-np.inf, posinf=-np.inf)))
    log_lik = run.estimates(trail.models[among[worst]]).log_likelihood
    log_liks = log_lik + (scores.neg2_log_lik[worst] - scores.neg2_log_lik) / 2
    used = sorted({term for i in among for term in trail.models[i]})
    entrants = Entrants(scores, log_liks, [scope.terms[term] for term in used], cells, among)

    notes = []
    if criterion.name != run.criterion.name:
        notes.append(f"The search itself was by {run.criterion.title}.")
    if len(among) < outcome.n_legal.number:
        notes += [
            f"The search lists only {len(among):,} of {outcome.n_legal} legal models.",
            f"The weights leave out the rest. {outcome.how_to_keep_all}",
        ]
    return Ranking(entrants, criterion, delta, notes)


def criterion_for(fits: Sequence[Fit], name: str | None, chat: float | None) -> Information:
    """Set a criterion up for some models of the same rows. Any `chat` comes from the largest."""
    kind, largest = check_comparable(fits), max(fits, key=lambda fit: fit.estimates.rank)
    criterion, design = read_information(name, chat, kind), largest.design
    check_criterion(criterion, kind, design)
    if criterion.counts_terms:
        raise ModelError(
            f"{criterion.title} counts the candidates of a search, and these models have none. "
            "Use criterion='bic'."
        )
    scope = Scope(design.formula, factors_of(design.rows.codings))
    return criterion.on(kind.scorer(design, design.blocks, fit=largest), scope)


def terms_of(fits: Sequence[Fit]) -> list[Term]:
    """List each term once, however its models spell it, with interactions last."""
    terms: dict[frozenset[str], Term] = {}
    for term in (term for fit in fits for term in fit.recipe.formula.terms):
        terms.setdefault(frozenset(term), term)
    return sorted(terms.values(), key=len)


def entrants_of(fits: Sequence[Fit], names: Sequence[str] | None = None) -> Entrants:
    def cells(i: int) -> Cells:
        fit = fits[i]
        codings = fit.recipe.encoding.codings
        return term_cells(fit.recipe.blocks, codings, fit.parameters, fit.estimates.values)

    return Entrants(
        scores=Scores.stacked(fit.scores for fit in fits),
        log_lik=np.array([fit.estimates.log_likelihood for fit in fits]),
        terms=terms_of(fits),
        cells=cells,
        labels=np.arange(len(fits)) if names is None else names,
    )


@public
def rank_models(
    models: Sequence[Model],
    criterion: str | None = None,
    *,
    delta: float | None = None,
    chat: float | None = None,
    names: Sequence[str] | None = None,
    notes: Sequence[str] = (),
) -> Ranking:
    """Rank fitted models of the same rows: by default by AICc, or QAICc for a quasi family."""
    fits = [model._fit for model in models]
    return Ranking(entrants_of(fits, names), criterion_for(fits, criterion, chat), delta, notes)
