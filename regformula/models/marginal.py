"""`Anova`: the tests of types II and III, as the car package defines them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from regformula.boundary import public
from regformula.design.coding import factors_of
from regformula.errors import ArgumentError, ModelError, listing, one_of
from regformula.language.deparse import deparse_lines
from regformula.language.syntax import Name
from regformula.language.terms import Formula
from regformula.models.covariance import VcovLike, with_vcov
from regformula.models.model import Model, fit_of
from regformula.models.wald import (
    TOO_MANY_CONSTRAINTS,
    Wald,
    parameters_of,
    wald_columns,
    wald_form,
    wald_test,
)
from regformula.protocols.estimates import INTERCEPT
from regformula.protocols.kind import Columns, Fit
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, Dispersion, F, Result, Test
from regformula.protocols.scores import Scores
from regformula.tables.cells import Format
from regformula.tables.table import Part, Reworded, Table

_TYPES = {"2": "II", "II": "II", "3": "III", "III": "III"}
KNOWN_SHAPE = "As in R, these tests hold theta fixed. drop1() and lrtest() estimate it anew."


def response_line(formula: Formula, cutoff: int = 500) -> Reworded:
    """Name the response in the heading of a table, broken where R breaks it."""
    node = formula.response
    lines = [node.name] if isinstance(node, Name) else deparse_lines(node, cutoff)
    console = "\n".join(f"Response: {line}" for line in lines)
    return Reworded(console, page=f"Response: {' '.join(lines)}")


@public
def Anova(
    fit: Model,
    type: Literal[2, 3, "2", "3", "II", "III"] = 2,
    *,
    test_statistic: Literal["LR", "F", "Wald"] | None = None,
    vcov: VcovLike | None = None,
) -> Table:
    """Test each term given the others: by F for an lm, and otherwise by the likelihood ratio.

    Parameters
    ----------
    fit : Model
    type : {2, 3}
        Type 2 leaves out the interactions that contain the term. Type 3 keeps them, and so needs
        contrasts that sum to zero.
    test_statistic : {"LR", "F", "Wald"}, optional
        F takes its dispersion from the Pearson residuals, and Wald refits nothing. For an lm all
        three are the one F test.
    vcov : optional
        As for `coeftest`. The tests are then Wald's: against F for an lm, for `clustered` errors
        or if F is asked for, and otherwise against chi-squared.

    Examples
    --------
    >>> Anova(lm("mpg ~ wt * hp", mtcars))["F value"].round(2).dropna().to_dict()
    {'wt': 54.51, 'hp': 17.97, 'wt:hp': 14.09}
    """
    inner = fit_of(fit, "Anova")
    if (numeral := _TYPES.get(str(type))) is None:
        raise ArgumentError(f"`type` must be 2 or 3, not {type!r}. For type 1, use anova().")
    if numeral == "III" and inner.aliased:
        raise ModelError(
            f"Type 3 tests are undefined with aliased coefficients: {listing(inner.aliased)}. "
            "Use type=2."
        )
    if not inner.terms:
        # As in car, the intercept is then tested.
        numeral = "III"
    notes = _coding_notes(inner) if numeral == "III" else []
    caveat = inner.kind.ratio_caveat(inner.design.rows)
    default = "LR" if caveat is None and vcov is None else "Wald"
    name = one_of("test_statistic", test_statistic or default, ("LR", "F", "Wald"))
    if vcov is not None:
        if name == "LR":
            raise ArgumentError(
                "A likelihood ratio test has no place for `vcov`. Use test_statistic='Wald'."
            )
        inner = with_vcov(fit, vcov)._fit
        form = wald_form("F" if name == "F" else None, inner, inner.kind.tests.marginal)
        return _wald_table(inner, numeral, notes, form)
    if caveat and name == "LR":
        raise ModelError(caveat)
    if (known := inner.with_known_shape()) is not inner:
        inner, notes = known, [*notes, KNOWN_SHAPE]
    if inner.kind.tests.marginal.has_residual_df:
        return _variance_table(inner, numeral, notes)
    tables = {"LR": _ratio_table, "F": _pearson_table, "Wald": _wald_table}
    return tables[name](inner, numeral, notes)


def _heading(fit: Fit, numeral: str) -> list[Part]:
    title = f"Analysis of Deviance Table (Type {numeral} tests)"
    return [title, "", response_line(fit.recipe.formula)]


def _left_out(fit: Fit, numeral: str) -> dict[int, list[int]]:
    """Give, for each term that has columns, the terms that its test leaves out.

    In type II they are its relatives: the interactions that contain it.
    """
    variables = [set(block.term) for block in fit.recipe.blocks]
    return {
        i: [j for j, other in enumerate(variables) if numeral == "II" and own < other]
        for i, own in enumerate(variables)
        if fit.recipe.ranges[i]
    }


class _Refitted(NamedTuple):
    """Each term's test, and the rise in deviance without it."""

    labels: list[str]
    result: Result
    sums: np.ndarray


def _refitted(fit: Fit, numeral: str, test: Test, dispersion: Dispersion) -> _Refitted:
    left_out = _left_out(fit, numeral)
    with_term, without = _pairs(fit, left_out)
    result = test.between(with_term, without, fit.estimates.nobs, dispersion)
    result = result._replace(gain=np.where(result.df > 0, result.gain, np.nan))
    sums = np.where(result.df > 0, np.maximum(without.deviance_above(with_term), 0), np.nan)
    return _Refitted([fit.terms[i] for i in left_out], result, sums)


def _ratio_table(fit: Fit, numeral: str, notes: Sequence[str]) -> Table:
    labels, result, _ = _refitted(fit, numeral, LIKELIHOOD_RATIO, fit.estimates.dispersion)
    columns = {
        "LR Chisq": (Format.AMOUNT, result.statistic),
        "Df": (Format.COUNT, result.df),
        "Pr(>Chisq)": (Format.P_VALUE, result.p),
    }
    return Table(labels, columns, _heading(fit, numeral), notes)


def _wald_table(
    fit: Fit, numeral: str, notes: Sequence[str], form: Test = LIKELIHOOD_RATIO
) -> Table:
    tests, covariance = {}, fit.estimates.covariance
    if numeral == "III" and (constants := parameters_of(fit, [], constant=True)):
        tests[INTERCEPT] = wald_test(fit, constants)
    for term, others in _left_out(fit, numeral).items():
        both, rest = (
            wald_test(fit, parameters_of(fit, terms)) for terms in ([*others, term], others)
        )
        tests[fit.terms[term]] = Wald(both.statistic - rest.statistic, both.df - rest.df)
    notes = [*covariance.notes, *notes]
    untested = [label for label, test in tests.items() if np.isnan(test.statistic)]
    if untested and fit.estimates.robust:
        notes.append(f"There is no test of {listing(untested)}. {TOO_MANY_CONSTRAINTS}")
    residual_df = np.inf
    if form.has_residual_df:
        residual_df = covariance.df if covariance.sets_df else _residual_df(fit)
        tests["Residuals"] = Wald(np.nan, residual_df)
    gain, df = np.reshape(list(tests.values()), (-1, 2)).T
    result = Result(form, np.where(df > 0, gain, np.nan), df, residual_df)
    columns = {"Df": (Format.COUNT, df), **wald_columns(result)}
    return Table(list(tests), columns, _heading(fit, numeral), notes)


def _residual_df(fit: Fit) -> float:
    if fit.estimates.df_residual == 0:
        raise ModelError("The model has no residual degrees of freedom to test against.")
    return fit.estimates.df_residual


def _f_columns(tests: _Refitted, residual_sum: float, residual_df: float) -> Columns:
    return {
        "Sum Sq": (Format.AMOUNT, np.append(tests.sums, residual_sum)),
        "Df": (Format.COUNT, np.append(tests.result.df, residual_df)),
        "F value": (Format.STATISTIC, np.append(tests.result.statistic, np.nan)),
        "Pr(>F)": (Format.P_VALUE, np.append(tests.result.p, np.nan)),
    }


class _PluralTable(Table):
    """In type III car prints the heading `F values`, which we keep out of the column's name."""

    def _formatted_columns(self) -> Iterator[list[str]]:
        for name, *cells in super()._formatted_columns():
            yield ["F values" if name == "F value" else name, *cells]


def _pearson_table(fit: Fit, numeral: str, notes: Sequence[str]) -> Table:
    if "pearson" not in fit.kind.residual_types:
        raise ModelError(
            "An F test takes its dispersion from Pearson residuals, and there are none for "
            f"{fit.kind.description}. Use test_statistic='LR' or 'Wald'."
        )
    df, pearson = _residual_df(fit), float(np.sum(fit.residuals("pearson") ** 2))
    tests = _refitted(fit, numeral, F, Dispersion(np.sqrt(pearson / df), df))
    heading = [*_heading(fit, numeral), "Error estimate based on Pearson residuals", ""]
    table = _PluralTable if numeral == "III" else Table
    return table([*tests.labels, "Residuals"], _f_columns(tests, pearson, df), heading, notes)


def _variance_table(fit: Fit, numeral: str, notes: Sequence[str]) -> Table:
    estimates, df = fit.estimates, _residual_df(fit)
    labels, result, sums = _refitted(fit, numeral, F, estimates.dispersion)
    if numeral == "III" and fit.recipe.formula.intercept:
        t = estimates.values[0] / estimates.standard_errors[0]
        labels, sums = [INTERCEPT, *labels], np.append((t * estimates.dispersion.sigma) ** 2, sums)
        result = result._replace(gain=np.append(t**2, result.gain), df=np.append(1, result.df))
    columns = _f_columns(_Refitted(labels, result, sums), estimates.deviance, df)
    heading: list[Part] = [
        f"Anova Table (Type {numeral} tests)",
        "",
        response_line(fit.recipe.formula, 60),
    ]
    return Table([*labels, "Residuals"], columns, heading, notes)


def _pairs(fit: Fit, left_out: Mapping[int, Sequence[int]]) -> tuple[Scores, Scores]:
    """Score, for each term, a model that has it and that model without it."""
    blocks, by_left_out = fit.recipe.blocks, defaultdict(list)
    for term, others in left_out.items():
        by_left_out[frozenset(others)].append(term)
    # Every model keeps the strata, even if only an interaction names them.
    strata = fit.recipe.strata_blocks
    scorer = fit.kind.scorer(fit.design, [*blocks, *strata], fit=fit)
    with_term, without = np.zeros((2, len(Scores._fields), len(blocks)))
    for absent, terms in by_left_out.items():
        base = [i for i in range(len(blocks)) if i not in absent]
        scores = scorer.around(
            [*(blocks[i] for i in base), *strata], [base.index(i) for i in terms], []
        )
        with_term[:, terms], without[:, terms] = np.split(np.array(scores), [1], axis=1)
    scorer.warn_of_problems()
    return Scores(*with_term[:, list(left_out)]), Scores(*without[:, list(left_out)])


def _coding_notes(fit: Fit) -> list[str]:
    codings = fit.design.rows.codings
    crossed = {label for term in fit.design.formula.terms if len(term) > 1 for label in term}
    unbalanced = [
        label
        for label in sorted(crossed & factors_of(codings))
        if (contrast := codings[label].contrast) and contrast.name in ("treatment", "SAS")
    ]
    note = f"Margins are tested at the baseline of {listing(unbalanced)}. Use 'contr.sum'."
    return [note] if unbalanced else []
