"""R's layouts of `anova`, among which each kind picks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regformula.errors import warn
from regformula.language.deparse import deparse
from regformula.models.marginal import response_line
from regformula.models.neighbours import SEVERAL_PEAKS, Neighbours, after_first, has_lower_peak
from regformula.protocols.kind import Columns, Fit
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, TESTS, AnovaTest, Dispersion, Result
from regformula.protocols.score_test import ModelColumns, Pair, prepared
from regformula.protocols.scores import Scores
from regformula.tables.cells import Format
from regformula.tables.numbers import format_numbers
from regformula.tables.table import Part, Table


class Wording(NamedTuple):
    """What a table of several models calls itself and its columns."""

    title: str
    residual_df: str
    deviance: str
    change: str


VARIANCE = Wording("Analysis of Variance Table", "Res.Df", "RSS", "Sum of Sq")
DEVIANCE = Wording("Analysis of Deviance Table", "Resid. Df", "Resid. Dev", "Deviance")


def _test_columns(result: Result, df: np.ndarray) -> Columns:
    """Give a test's columns. `df` is each row's change in rank, with its sign."""
    test = result.test
    if test.has_residual_df:
        return {"F": (Format.STATISTIC, result.statistic), "Pr(>F)": (Format.P_VALUE, result.p)}
    columns: Columns = {}
    if test.score_statistics is not None:
        signed = after_first(test.score_statistics) * np.sign(df)
        columns[test.name] = Format.AMOUNT, np.where(np.isnan(result.gain), np.nan, signed)
    return columns | {"Pr(>Chi)": (Format.P_VALUE, result.p)}


def _columns_of(fit: Fit, count: int | None = None) -> ModelColumns:
    """Give a model's columns, or those of its first so many terms."""
    return ModelColumns(fit.design.rows, fit.recipe.blocks[:count], fit.recipe.formula.intercept)


def _cp_column(scores: Scores, dispersion: Dispersion) -> Columns:
    return {"Cp": (Format.STATISTIC, scores.deviance + 2 * dispersion.sigma**2 * scores.rank)}


def terms_in_order(fit: Fit, test: AnovaTest | None, model_line: str) -> Table:
    """Give the table of deviances in which each term joins those before it."""
    blocks, estimates = fit.recipe.blocks, fit.estimates
    scorer = fit.kind.scorer(fit.design, blocks, fit=fit)
    scores = scorer.many([blocks[:count] for count in range(len(blocks) + 1)])
    before, after = scores.neighbours()
    if not fit.kind.has_one_peak and np.any(has_lower_peak(before, after)):
        warn(SEVERAL_PEAKS)
    df = after.rank - before.rank
    falls = np.where(df > 0, np.maximum(before.deviance_above(after), 0), 0)
    columns: Columns = {
        "Df": (Format.COUNT, after_first(df)),
        "Deviance": (Format.AMOUNT, after_first(falls)),
        "Resid. Df": (Format.COUNT, estimates.nobs - scores.rank),
        "Resid. Dev": (Format.AMOUNT, scores.deviance),
    }
    if test == "Cp":
        columns |= _cp_column(scores, estimates.dispersion)
    elif test is not None:
        steps = (Pair(_columns_of(fit, i), _columns_of(fit, i + 1)) for i in range(len(blocks)))
        chosen = prepared(TESTS[test], fit.kind, steps)
        result = chosen.between(before, after, estimates.nobs, estimates.dispersion)
        result = result._replace(gain=after_first(result.gain), df=after_first(df))
        columns |= _test_columns(result, after_first(df))
    heading: list[Part] = [
        *(DEVIANCE.title, ""),
        *(model_line, ""),
        *(response_line(fit.recipe.formula), ""),
        *("Terms added sequentially (first to last)", "", ""),
    ]
    return Table(["NULL", *fit.terms], columns, heading)


def between_models(fits: Sequence[Fit], test: AnovaTest | None, wording: Wording) -> Table:
    """Give the table of R's stats package, whose tests take the largest model's dispersion."""
    pairs, scores = Neighbours.of(fits), Scores.stacked(fit.scores for fit in fits)
    largest = max((fit.estimates for fit in fits), key=lambda estimates: estimates.rank)
    columns: Columns = {
        wording.residual_df: (Format.COUNT, largest.nobs - scores.rank),
        wording.deviance: (Format.AMOUNT, [fit.estimates.deviance for fit in fits]),
        "Df": (Format.COUNT, pairs.df),
        wording.change: (Format.AMOUNT, pairs.fall),
    }
    if test == "Cp":
        columns |= _cp_column(scores, largest.dispersion)
    elif test is not None:
        by_rank = (sorted(two, key=lambda fit: fit.estimates.rank) for two in pairwise(fits))
        steps = (Pair(*map(_columns_of, two)) for two in by_rank)
        chosen = prepared(TESTS[test], fits[0].kind, steps)
        result = chosen.between(*scores.neighbours(), largest.nobs, largest.dispersion)
        columns |= _test_columns(pairs.tested(result), pairs.df)
    heading = [wording.title, "", *pairs.model_lines()]
    return Table(range(1, len(fits) + 1), columns, heading, pairs.notes())


class _MassTable(Table):
    """MASS pads some headings, which we keep out of the columns' names."""

    def _formatted_columns(self) -> Iterator[list[str]]:
        for name, *cells in super()._formatted_columns():
            if name == "Pr(Chi)":
                # It also takes p from 1, so that a tiny one prints as 0.
                rounded = format_numbers(1 - (1 - self._columns[name]), missing="")
                cells = [cell.strip() for cell in rounded]
            yield [f"   {name}" if name in ("Df", "df", "2 x log-lik.") else name, *cells]


def residual_columns(fits: Sequence[Fit], n: float | None = None) -> Columns:
    """Give each model's residual df, out of n or else its observations, and its deviance."""
    estimates = [fit.estimates for fit in fits]
    return {
        "Resid. df": (Format.NUMBER, [(n or each.nobs) - each.rank for each in estimates]),
        "Resid. Dev": (Format.NUMBER, [each.deviance for each in estimates]),
    }


def likelihood_ratios(
    fits: Sequence[Fit],
    models: str,
    *,
    tested: bool,
    of_fits: Callable[[Sequence[Fit]], Columns] = residual_columns,
    df_heading: str = "Df",
) -> Table:
    """Give the table of R's MASS package, which puts the smallest of some `models` first."""
    fits = sorted(fits, key=lambda fit: fit.estimates.rank)
    pairs, scores = Neighbours.of(fits), Scores.stacked(fit.scores for fit in fits)
    first, numbers = fits[0], range(1, len(fits) + 1)
    columns: Columns = {
        "Model": (Format.TEXT, [deparse(fit.recipe.formula.right) for fit in fits]),
        **of_fits(fits),
        "Test": (Format.TEXT, ["", *(f"{a} vs {b}" for a, b in pairwise(numbers))]),
        df_heading: (Format.NUMBER, pairs.df),
        "LR stat.": (Format.NUMBER, pairs.fall),
    }
    if tested:
        result = LIKELIHOOD_RATIO.between(*scores.neighbours(), first.estimates.nobs)
        columns["Pr(Chi)"] = Format.NUMBER, pairs.tested(result).p
    heading: list[Part] = [
        f"Likelihood ratio tests of {models}",
        "",
        response_line(first.recipe.formula),
    ]
    return _MassTable(numbers, columns, heading, pairs.notes(), digits=7)
