"""`coefficient_table`: the regression table that papers print, with a column for each model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.errors import ArgumentError, as_list, counted, listing, probability, whole_number
from regformula.models.covariance import VcovLike, with_vcov
from regformula.models.estimate_rows import estimate_rows
from regformula.models.model import Model, fits_of
from regformula.models.table_column import ModelColumn
from regformula.models.table_notes import caveats, how_to_read
from regformula.models.table_rows import (
    Labels,
    Omission,
    in_order,
    omitted_places,
    rows_by_place,
)
from regformula.models.table_statistics import Statistic, StatisticName, is_absent, statistic_rows
from regformula.tables.markup import one_line
from regformula.tables.paper import PaperGrid, Stars, fixed
from regformula.tables.table import Part, Reworded, Table

# One value for all models, or one for each: in their order, or by their headings.
type Each[T] = T | Sequence[T] | Mapping[str, T]


class CoefficientTable(Table):
    """Estimates over measures of fit. Index it by heading, as in `table["(1)"]["estimate"]`.

    Attributes
    ----------
    statistics : DataFrame
        The unrounded rows below the rule, with a column for each model.
    """

    def __init__(self, grid: PaperGrid, numbers: pd.DataFrame, statistics: pd.DataFrame) -> None:
        super().__init__(list(numbers.index), {})
        self._grid, self._numbers = grid, numbers
        self.statistics: pd.DataFrame = statistics

    def to_frame(self) -> pd.DataFrame:
        """Give each model's unrounded estimates, standard errors, tests and any limits."""
        return self._numbers.copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self.statistics.columns)

    def _parts(self) -> list[Part]:
        return [self._grid]


@public
def coefficient_table(
    models: Model | Iterable[Model] | Mapping[str, Model],
    *,
    vcov: Each[VcovLike | None] = None,
    exponentiate: Each[bool] = False,
    conf_int: bool = False,
    conf_level: float = 0.95,
    omit: Omission | Iterable[Omission] = (),
    labels: Mapping[str, str] | None = None,
    statistics: StatisticName | Iterable[StatisticName] | None = None,
    stars: bool | Iterable[float] = True,
    digits: int = 3,
    notes: str | Iterable[str] = (),
) -> CoefficientTable:
    """Set models side by side, as papers do. Each is shown as it was fitted, on its own rows.

    Parameters
    ----------
    models : Model, list of Model, or dict
        Of any kinds, rows and responses. The keys of a dict head the columns.
    vcov : optional
        The covariance, as `summary` takes it. A list, or a dict by heading, has one for each model.
    exponentiate : bool
        Shows ratios, such as odds ratios. This too may be a list or a dict.
    conf_int : bool
        Shows `confint`'s intervals, at `conf_level`, in the place of the standard errors.
    conf_level : float
    omit : str, re.Pattern, or a list of them
        The coefficients or whole terms to leave out.
    labels : dict, optional
        What to call coefficients, factors, statistics and responses. Interactions follow their
        parts.
    statistics : list of str, optional
        The rows below the rule: any of response, model, nobs, df_residual, r_squared,
        adj_r_squared, sigma, theta, concordance, deviance, log_lik, aic, aicc and bic.
    stars : bool or list of float
        R's marks, none, or a star for each of some levels, such as `[0.1, 0.05, 0.01]`.
    digits : int
        The decimals to show. Small values keep two significant digits.
    notes : str or list of str
        Further lines to put under the table.

    Examples
    --------
    >>> fits = {"Manual": lm("mpg ~ wt", mtcars, subset="am == 1"), "All": lm("mpg ~ wt", mtcars)}
    >>> coefficient_table(fits, omit="(Intercept)", labels={"wt": "Weight"}, statistics=["nobs"])
                   Manual      All
    Weight       -9.084*** -5.344***
                 (1.257)   (0.559)
    Observations 13        32
    <BLANKLINE>
    Standard errors in parentheses. Covariance: model-based.
    Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1
    """
    headings, given = _headed(models)
    fits = fits_of(given, "coefficient_table")
    level = probability("conf_level", conf_level) if _flag("conf_int", conf_int) else None
    marks, digits = Stars.of(stars), whole_number("digits", digits, 0)
    measures = statistic_rows(given, None if statistics is None else as_list(statistics))
    titles = [text for each in measures for text in (each.name, each.title)]
    responses = [fit.recipe.formula.response_label for fit in fits]
    naming = Labels({} if labels is None else labels)
    naming.check(fits, [*titles, *responses])
    omitted = omitted_places(fits, as_list(omit))

    columns = []
    for heading, model, own_vcov, as_ratios, own_rows, left_out in zip(
        headings,
        given,
        _for_each("vcov", vcov, headings, None),
        _for_each("exponentiate", exponentiate, headings, False),
        rows_by_place(fits, naming),
        omitted,
    ):
        shown = with_vcov(model, own_vcov)
        places = [place for place in range(len(own_rows)) if place not in left_out]
        as_ratios = _flag("exponentiate", as_ratios)
        numbers = estimate_rows(shown, places, level=level, exponentiate=as_ratios)
        rows = [own_rows[place] for place in places]
        columns.append(ModelColumn(heading, shown, as_ratios, rows, numbers, left_out))

    footnotes: list[str | Reworded] = [
        *how_to_read(columns, level, measures),
        *marks.legend(),
        *caveats(columns, has_stars=bool(marks.marks)),
        *map(str, as_list(notes)),
    ]
    return _laid_out(columns, measures, footnotes, naming, marks, digits)


def _headed(models: object) -> tuple[list[str], list[Model]]:
    if isinstance(models, Mapping):
        headings = list(map(str, models))
        if len(set(headings)) < len(headings):
            raise ArgumentError(f"The models need different headings, not {listing(headings)}.")
        return headings, list(models.values())
    several = as_list(models)
    return [f"({i})" for i in range(1, len(several) + 1)], several


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ArgumentError(f"`{name}` must be True or False, not {value!r}.")
    return bool(value)


def _for_each(name: str, value: object, headings: Sequence[str], default: object) -> list[Any]:
    if isinstance(value, Mapping):
        by_heading = {str(key): each for key, each in value.items()}
        if unknown := [key for key in by_heading if key not in headings]:
            raise ArgumentError(
                f"`{name}` names {listing(unknown)}, and the headings are {listing(headings)}."
            )
        return [by_heading.get(heading, default) for heading in headings]
    # Not any tuple: a named one is a single value.
    if type(value) not in (list, tuple):
        return [value] * len(headings)
    if len(values := as_list(value)) != len(headings):
        raise ArgumentError(
            f"`{name}` is a list of {len(values)}, for {counted(len(headings), 'model')}. "
            "Give one for each model, or one for all."
        )
    return values


def _laid_out(
    columns: Sequence[ModelColumn],
    measures: Mapping[Statistic, Sequence[float | str]],
    footnotes: Sequence[str | Reworded],
    labels: Labels,
    stars: Stars,
    digits: int,
) -> CoefficientTable:
    def cell(statistic: Statistic, value: float | str) -> str:
        if isinstance(value, str):
            return labels.of(value)
        if is_absent(value):
            return ""
        # A sum of weights need not be whole.
        return f"{value:.0f}" if statistic.is_count and value % 1 == 0 else fixed(value, digits)

    rows = in_order(row for column in columns for row in column.rows)
    titles = [labels.of(each.name, labels.of(each.title)) for each in measures]
    texts = [["", *(text for row in rows for text in (row.label, "")), *titles]]
    for i, column in enumerate(columns):
        below = [cell(statistic, values[i]) for statistic, values in measures.items()]
        texts.append([one_line(column.heading), *column.cells(rows, stars, digits), *below])
    grid = PaperGrid(
        texts,
        left=[True] + [False] * len(columns),
        ruled_row=2 * len(rows) if measures else None,
        footnotes=footnotes,
    )

    place = {row: i for i, row in enumerate(rows)}
    frames = {
        each.heading: each.numbers.set_axis([place[r] for r in each.rows]) for each in columns
    }
    numbers = pd.concat(frames, axis=1).sort_index().set_axis([row.label for row in rows])
    return CoefficientTable(grid, numbers, pd.DataFrame(measures.values(), titles, list(frames)))
