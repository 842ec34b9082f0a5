"""The text of a selection."""

from collections.abc import Sequence

import numpy as np

from regformula.errors import listing
from regformula.models.influence import leverages
from regformula.models.model import Model
from regformula.protocols.kind import Columns
from regformula.selection.criteria import CrossValidation, Press
from regformula.selection.gap import shortfall_lines
from regformula.selection.measure_tables import measure_tables, preference_lines, scale_note
from regformula.selection.measures import TEST_COLUMNS
from regformula.selection.outcome import Outcome
from regformula.selection.search import origin_of
from regformula.tables.cells import Format
from regformula.tables.numbers import format_number
from regformula.tables.table import Part, note_lines, wrapped

_MOST_SHOWN = 60
_WIDEST_MOVE = 18
_NULL_TITLES = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "rmse": "RMSE", "mae": "MAE"}


def shown_models(outcome: Outcome) -> np.ndarray:
    """Pick the start and the end of a long path, or the best of many subsets."""
    count = len(outcome.trail.models)
    if outcome.trail.moves is None:
        return np.sort(outcome.by_criterion[:_MOST_SHOWN])
    return np.unique([0, *range(max(0, count - _MOST_SHOWN), count)])


def report(outcome: Outcome, models: Sequence[Model], best: Model) -> list[Part]:
    trail, measures = outcome.trail, outcome.all_measures
    choices = outcome.preferred(measures)
    validated = choices.get(CrossValidation)
    shown = np.union1d(shown_models(outcome), [trail.best, *choices.values()]).astype(int)
    width = len(str(shown[-1] + 1))
    illegal = [i for i in shown if not trail.scope.constraints.allows(trail.models[i])]
    marked: dict[str, Sequence[int | None]] = {"*": [trail.best], "v": [validated], "x": illegal}
    labels = [f"{i + 1:{width}}" + "".join(m for m in marked if i in marked[m]) for i in shown]
    follows_its_neighbour = np.diff(shown, prepend=-2) == 1
    columns = {name: values[shown] for name, values in measures.items()}
    for name in columns.keys() & TEST_COLUMNS:
        columns[name] = np.where(follows_its_neighbour, columns[name], np.nan)

    # Short moves make a column of the table. Long ones, and subsets, are listed above it.
    described = {i: trail.moves[i - 1] if trail.moves and i else trail.formula(i) for i in shown}
    first: Columns = {}
    if trail.moves is not None:
        moves = ["start", *(trail.moves[i - 1] for i in shown[1:])]
        if max(map(len, moves)) <= _WIDEST_MOVE:
            first, described = {"Step": (Format.LEFT_TEXT, moves)}, {0: described[0]}
    parts = [*_header(outcome), ""]
    for i, text in described.items():
        parts += wrapped(f"Model {i + 1:{width}}: {text}", 8 + width)
    parts += measure_tables(labels, columns, type(outcome.run.criterion), first)
    parts += ["", *wrapped(f"* Best{' found' if trail.shortfall else ''}: {trail.winner}", 4)]
    if validated is not None:
        parts += wrapped(f"v Best by validation: {trail.formula(validated)}", 4)
    if illegal:
        parts.append("x Breaks the constraints")
    notes = _notes(outcome, models, best, len(shown))
    return [*parts, *preference_lines(choices), "", *note_lines(notes)]


def _header(outcome: Outcome) -> list[Part]:
    run, scope = outcome.run, outcome.trail.scope
    held = f", {run.rows.n - run.training.n:,} held out" if run.search.holds_out else ""
    if run.scorer.n != run.training.n:
        held = f" ({run.scorer.n:,.15g} {run.search.kind.observation_name}s){held}"
    forced = f" ({len(scope.forced)} forced)" if scope.forced else ""
    parts: list[Part] = [
        *(outcome.title, ""),
        *wrapped(f"Response: {scope.formula.response_label}", 4),
        *run.search.kind.header,
        f"Rows: {run.training.n:,} used{held}, {run.rows.incomplete:,} dropped as incomplete",
        f"Terms: {len(scope.terms):,}{forced}. Models evaluated: {outcome.trail.n_evaluated:,}",
    ]
    if constraints := run.search.plan.constraints.description:
        parts += wrapped(f"Constraints: {constraints}", 4)
    if (shortfall := outcome.trail.shortfall) is not None:
        parts += shortfall_lines(run, outcome.trail, shortfall)
    if outcome.splits is not None:
        parts += [f"Validation: {run.search.scheme}", outcome.splits.count_line()]
    no_terms = [run.search.design.recipe.strata_blocks]
    null = outcome.measures_of(no_terms, run.scorer.many(no_terms))
    known = [
        f"{title} {format_number(null[name][0], 5)}"
        for name, title in _NULL_TITLES.items()
        if name in null and not np.isnan(null[name][0])
    ]
    return [*parts, f"Null model: {', '.join(known)}"] if known else parts


def _is_capped(outcome: Outcome, best: Model) -> bool:
    """Tell whether some term would take the best model past EBIC's limit."""
    run, scope = outcome.run, outcome.trail.scope
    if not run.criterion.counts_terms:
        return False
    model = outcome.trail.models[outcome.trail.best]
    absent = [term for term in scope.addable(model) if scope.constraints.allows((*model, term))]
    widest = max((run.scorer.width([scope.full_blocks[i]]) for i in absent), default=0)
    return bool(run.criterion.too_large(best.rank + widest * run.scorer.parameters_per_column))


def _notes(outcome: Outcome, models: Sequence[Model], best: Model, n_shown: int) -> list[str]:
    run, trail, notes = outcome.run, outcome.trail, []
    if defaults := run.search.wide_defaults:
        notes.append("There are as many columns as rows, so some would always fit the noise.")
        notes.append(f"The default is therefore {' and '.join(defaults)}.")
    if _is_capped(outcome, best):
        notes.append(f"EBIC allows {run.scorer.n // 2:,.0f} coefficients, which kept a term out.")
    elif len(best.terms) == len(trail.scope.forced) < trail.scope.constraints.max_terms:
        base = "the forced terms" if trail.scope.forced else "the null model"
        notes.append(f"No term improves on {base} by {run.criterion.title}.")
    if n_shown < len(models):
        notes.append(f"Showing {n_shown} of {len(models):,} models; to_frame() has all.")
    press = outcome.all_measures.get(Press.name, 0)
    if (infinite := np.isinf(press) & (trail.scores.rank < run.scorer.n)).any():
        fit = models[int(infinite.argmax())]._fit
        rows = listing(fit.row_labels[leverages(fit) == 1], 3)
        notes.append(f"PRESS is infinite where row {rows} has leverage 1.")
    notes += outcome.splits.notes() if outcome.splits else []
    notes += best._refit_notes + run.criterion.notes
    if run.search.kind.has_likelihood:
        notes.append(scale_note(best._fit.estimates))
    origin = origin_of(best)
    assert origin is not None
    notes.append(f"P-values after selection are optimistic. {origin.remedy}")
    if run.criterion.by_prediction:
        notes.append("The validation error is optimistic too, as it chose the model.")
    elif run.splits is not None and not run.search.holds_out:
        notes.append("So is the validation error: its rows helped to choose these models.")
    return notes
