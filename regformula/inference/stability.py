"""`stability`: how much a search's choice depends on the sample."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Literal

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.design.rows import Resample
from regformula.errors import DataError, counted, one_of, probability, whole_number
from regformula.inference.resampled import Attempt, on_each_resample
from regformula.inference.selected import Layout, chosen_model, search_behind
from regformula.language.terms import Formula
from regformula.models.model import Model
from regformula.protocols.estimates import Estimates
from regformula.selection.outcome import picked
from regformula.selection.run import Run
from regformula.selection.scope import Candidate
from regformula.selection.selection import Selection
from regformula.tables.cells import Format
from regformula.tables.table import Part, Report, Table, note_lines, wrapped
from regformula.validation.resampling import Bootstrap


class Stability(Report):
    """The choices of one search on many resamples.

    Attributes
    ----------
    inclusion : Series
        The share of resamples that chose each term.
    models : DataFrame
        Each chosen model's `formula`, `count` and `frequency`, the most frequent first.
    draws : DataFrame
        One row of coefficients per resample. An absent term's are 0, and those that a resample
        could not estimate are NaN.
    """

    def __init__(
        self,
        chosen: Formula,
        run: Run,
        fits: list[tuple[Candidate, np.ndarray]],
        title: str,
        level: float,
    ) -> None:
        search = run.search
        self._scope, self._title, self._level = search.scope, title, level
        self._counts = Counter(tuple(sorted(terms)) for terms, _ in fits)
        labels, selected = list(search.scope.formula.labels), search.scope.find(chosen.terms)
        times = Counter(term for terms, _ in fits for term in terms)
        shares = [times[i] / len(fits) for i in range(len(labels))]
        self.inclusion: pd.Series[float] = pd.Series(shares, labels, float)
        self._was_selected = np.isin(np.arange(len(labels)), selected)
        # A term that no resample chose still gets its row, unless there are very many such.
        everything = tuple(range(len(labels) if len(labels) <= 1000 else 0))
        layout = Layout(run, [everything, selected, *{terms for terms, _ in fits}])
        table = np.zeros((len(fits), len(layout.names)))
        self._present, self._estimates = np.zeros((2, len(layout.names)))
        for row, (terms, coefficients) in zip(table, fits):
            places = layout.places(terms)
            row[places] = coefficients
            self._present[places] += 1
        self._present /= len(fits)
        self._estimates[layout.places(selected)] = run.estimates(selected).values
        self.draws: pd.DataFrame = pd.DataFrame(table, columns=layout.names)

    @property
    def models(self) -> pd.DataFrame:
        return self._most_common(None)

    def _most_common(self, most: int | None) -> pd.DataFrame:
        rows = [
            (str(self._scope.formula_of(terms)), count, count / len(self.draws))
            for terms, count in self._counts.most_common(most)
        ]
        return pd.DataFrame(rows, columns=["formula", "count", "frequency"])

    def _table(self) -> Table:
        lower, median, upper = self.draws.quantile(
            [(1 - self._level) / 2, 0.5, (1 + self._level) / 2]
        ).to_numpy()
        numbers = {"estimate": self._estimates, "median": median, "lower": lower, "upper": upper}
        columns = {"inclusion": (Format.STATISTIC, self._present)}
        columns |= {name: (Format.ESTIMATE, values) for name, values in numbers.items()}
        return Table(list(self.draws.columns), columns, digits=4, missing="NA")

    def to_frame(self) -> pd.DataFrame:
        """Give each coefficient's `inclusion`, `estimate`, `median`, `lower` and `upper`."""
        return self._table().to_frame()

    def _parts(self) -> list[Part]:
        ordered = self.inclusion.sort_values(ascending=False, kind="stable")
        marks = pd.Series(np.where(self._was_selected, "yes", ""), self.inclusion.index)[
            ordered.index
        ]
        terms = {
            "share": (Format.STATISTIC, ordered.to_numpy()),
            "selected": (Format.TEXT, marks.to_numpy()),
        }
        parts: list[Part] = [
            self._title,
            "",
            "Terms:",
            *Table(list(ordered.index), terms, digits=4)._parts(),
        ]
        parts += ["", f"Most frequent of {counted(len(self._counts), 'model')}:"]
        for formula, _, frequency in self._most_common(5).itertuples(index=False):
            parts += wrapped(f"{frequency:6.1%}  {formula}", 10)
        parts += [
            "",
            f"Coefficients, with {100 * self._level:g}% percentile intervals:",
            *self._table()._parts(),
        ]
        return parts + note_lines(
            ["A coefficient counts as 0 in a resample that did not choose its term."]
        )


def _identified(run: Run, model: Candidate, on_all_rows: Callable[[], Estimates]) -> np.ndarray:
    """Give a resample's estimates, but for those that change meaning because it lacks a level."""
    estimates = run.estimates(model)
    values, span = np.where(np.isinf(estimates.values), np.nan, estimates.values), estimates.span
    if not span.null_space.size:
        return values
    # Each of these columns is a combination of the predictors that is constant in this sample only.
    new = span.null_space[:, np.isin(span.aliased, on_all_rows().span.kept)]
    sizes = np.abs(new) * span.scale[:, None]
    is_involved = (sizes > 1e-6 * sizes.max(axis=0)).any(axis=1)
    constants, rounding = span.center @ new, 1e-6 * np.abs(span.center) @ np.abs(new) + 1e-12
    shifts_baseline = np.any(np.abs(constants) > rounding)
    classes = run.training.encoding.classes
    parameters = run.search.kind.parameters(len(span.center), span.intercept, classes)
    changed = [shifts_baseline if p.column is None else is_involved[p.column] for p in parameters]
    return np.where(changed, np.nan, values)


def _check_levels(run: Run, whole: Run) -> None:
    """Refuse a resample whose holdout has learned a factor with another number of levels."""
    if run.training.relearning is not None:
        for label, coding in whole.training.codings.items():
            if len(run.training.codings[label].names) != len(coding.names):
                raise DataError(f"{label} has other levels there. Give it fixed ones.")
        if len(run.training.encoding.classes) != len(whole.training.encoding.classes):
            raise DataError("The response has other classes there. Give it fixed ones.")


@public
def stability(
    selected: Model | Selection,
    *,
    n_boot: int = 1000,
    seed: int = 12345,
    resample: Literal["bootstrap", "half"] = "bootstrap",
    level: float = 0.95,
) -> Stability:
    """Repeat a search on resamples of its rows.

    Parameters
    ----------
    selected : Model or Selection
        The result of `step`, `select` or `best_subsets`.
    n_boot : int
    seed : int
        Alone fixes the resamples.
    resample : {"bootstrap", "half"}
        Half-samples are drawn without replacement. They repeat no row, so they overfit less.
    level : float
        Of the percentile intervals.

    Examples
    --------
    >>> result = stability(step(lm("mpg ~ wt + drat + qsec", mtcars), trace=0), n_boot=200)
    >>> result.inclusion.idxmax()
    'wt'
    """
    model = chosen_model(selected, "stability")
    search, pick = search_behind(model, "stability")
    count, level = whole_number("n_boot", n_boot, 1), probability("level", level)
    half = one_of("resample", resample, ("bootstrap", "half")) == "half"
    scheme = Bootstrap(repeats=count, seed=whole_number("seed", seed, 0))
    frame = search.design.rows.in_memory("stability()")
    whole = Run(search)
    on_all_rows = cache(whole.estimates)

    def choose(resample: Resample) -> Attempt[tuple[Candidate, np.ndarray]]:
        # No knot or cut is learned from the draw, so that a coefficient keeps its meaning.
        run = Run(search, replace(frame.resampled(resample), resample=None), inner=True)
        _check_levels(run, whole)
        winner = picked(run, pick)
        estimates = _identified(run, winner, partial(on_all_rows, winner))
        return Attempt((winner, estimates), list(run.scorer.problems))

    resamples = scheme.bound(search.design).resamples(search.design, half=half)
    fits = list(on_each_resample(choose, resamples, count, "The search failed").values())
    samples = counted(len(fits), "half-sample" if half else "bootstrap sample")
    title = f"Stability of the search on {samples}"
    return Stability(model._fit.recipe.formula, whole, fits, title, level)
