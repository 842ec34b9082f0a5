"""`linearHypothesis`: Wald tests of equations in the coefficients, as car makes them."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regformula.boundary import public
from regformula.errors import ArgumentError, ModelError, counted, listing
from regformula.language.hypotheses import EquationReader
from regformula.models.covariance import VcovLike, with_vcov
from regformula.models.model import Model, fit_of
from regformula.models.wald import TOO_MANY_CONSTRAINTS, wald_columns, wald_form
from regformula.protocols.kind import Columns, Fit
from regformula.protocols.nested_tests import Result
from regformula.tables.cells import Format
from regformula.tables.numbers import format_number
from regformula.tables.table import Table


@public
def linearHypothesis(
    fit: Model,
    hypothesis: str | Sequence[str] | ArrayLike,
    rhs: ArrayLike | None = None,
    *,
    vcov: VcovLike | None = None,
    test: Literal["F", "Chisq"] | None = None,
    singular_ok: bool = False,
) -> Table:
    """Test that the coefficients meet one or more linear equations.

    Parameters
    ----------
    fit : Model
    hypothesis : str, list of str or matrix
        Equations such as `"a = 2 * b"`, in the names of `vcov(fit)`. A name alone is set to 0.
        A matrix has a row for each equation and a column for each parameter, by name if it is a
        DataFrame.
    rhs : list of numbers, optional
        What the rows of a matrix equal. By default 0.
    vcov : optional
        As for `coeftest`.
    test : {"F", "Chisq"}, optional
        By default F for an `lm` and for `clustered` errors, and otherwise Chisq.
    singular_ok : bool
        Allows a model with aliased coefficients, which are then taken to be 0.

    Examples
    --------
    >>> test = linearHypothesis(lm("mpg ~ wt + drat", mtcars), "wt = -2 * drat", vcov="HC1")
    >>> round(float(test.loc[2, "F"]), 3)
    0.331
    """
    fit_of(fit, "linearHypothesis")
    inner = with_vcov(fit, vcov)._fit
    estimates, covariance = inner.estimates, inner.estimates.covariance
    weights, targets = _read(inner, hypothesis, rhs)
    places = np.flatnonzero(weights.any(axis=0))
    _check_testable(inner, weights[:, places], places, singular_ok=singular_ok)
    statistic, count = estimates.wald_statistic(places, weights[:, places], targets), len(weights)
    if np.isnan(statistic) and estimates.robust:
        raise ModelError(TOO_MANY_CONSTRAINTS)
    form = wald_form(test, inner, inner.kind.tests.marginal)
    df = covariance.df if covariance.sets_df else inner.n_observations - estimates.rank
    columns: Columns = {"Res.Df": (Format.COUNT, [df + count, df])}
    change: Columns = {"Df": (Format.COUNT, [np.nan, count])}
    if inner.kind.tests.marginal.has_residual_df and estimates.robust is None:
        rise = statistic * estimates.dispersion.sigma**2
        columns["RSS"] = Format.AMOUNT, [estimates.deviance + rise, estimates.deviance]
        change["Sum of Sq"] = Format.AMOUNT, [np.nan, rise]
    columns |= change | wald_columns(Result(form, np.array([np.nan, statistic]), count, df))
    heading = ["", "Linear hypothesis test:"]
    heading += [_equation(inner.names, *each) for each in zip(weights, targets)]
    model = "\n".join(inner.recipe.formula.lines())
    heading += ["", "Model 1: restricted model", f"Model 2: {model}", ""]
    if vcov is not None:
        heading += ["Note: Coefficient covariance matrix supplied.", ""]
    return Table([1, 2], columns, heading, [*covariance.notes, *fit._search_notes])


def _read(fit: Fit, hypothesis: Any, rhs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give a row of weights for each equation, and what each sum equals."""
    if isinstance(hypothesis, Mapping | Set):
        raise ArgumentError(
            f"`hypothesis` cannot be a {type(hypothesis).__name__}. Give a list of equations, such "
            "as ['a = 1', 'b = 0']."
        )
    hypothesis = list(hypothesis) if isinstance(hypothesis, Iterator) else hypothesis
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    is_list = np.iterable(texts) and not hasattr(texts, "columns")
    if is_list and all(isinstance(text, str) for text in texts):
        if not (texts := list(texts)):
            raise ArgumentError("`hypothesis` is empty. Give an equation, such as 'a = b'.")
        reader = EquationReader(fit.names)
        weights, targets = map(np.array, zip(*map(reader.read, texts)))
        if rhs is not None and (targets.any() or any("=" in text for text in texts)):
            raise ArgumentError("These equations have their right sides. Leave out `rhs`.")
    else:
        weights = np.atleast_2d(_numbers(_by_name(fit, hypothesis), "hypothesis"))
        if weights.ndim != 2 or weights.shape[1] != len(fit.names) or not weights.size:
            raise ArgumentError(
                f"A hypothesis matrix needs a column for each of the model's "
                f"{counted(len(fit.names), 'parameter')}: {listing(fit.names, 10)}."
            )
        targets = np.zeros(len(weights))
    if rhs is not None:
        if (given := _numbers(rhs, "rhs").ravel()).size not in (1, len(weights)):
            raise ArgumentError(f"`rhs` needs {counted(len(weights), 'number')}, one an equation.")
        targets = targets + given
    return weights, targets


def _by_name(fit: Fit, matrix: Any) -> Any:
    """Put labelled columns in the order of the parameters. One that is absent has weight 0."""
    if isinstance(matrix, pd.Series):
        matrix = matrix.to_frame().T
    if not isinstance(matrix, pd.DataFrame) or isinstance(matrix.columns, pd.RangeIndex):
        return matrix
    if not matrix.columns.is_unique:
        raise ArgumentError("`hypothesis` has several columns of one name. Give each once.")
    if unknown := [name for name in matrix.columns if fit.names.count(name) != 1]:
        raise ArgumentError(
            f"`hypothesis` has the column {listing(unknown)}, and the model's parameters are "
            f"{listing(fit.names, 10)}."
        )
    return matrix.reindex(columns=fit.names, fill_value=0)


def _numbers(value: Any, name: str) -> np.ndarray:
    try:
        array = np.array(value, dtype=float)
    except TypeError, ValueError:
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        forms = "text such as 'a = b', a list of such, or " if name == "hypothesis" else ""
        raise ArgumentError(f"`{name}` is {forms}an array of finite numbers.")
    return array


def _check_testable(
    fit: Fit, weights: np.ndarray, places: np.ndarray, *, singular_ok: bool
) -> None:
    values = fit.estimates.values
    if absent := [fit.names[place] for place in places if not np.isfinite(values[place])]:
        raise ModelError(
            f"The hypothesis is about {listing(absent)}, which has no estimate. "
            "Leave it out, or drop the terms that it is aliased with."
        )
    if fit.aliased and not singular_ok:
        raise ModelError(
            f"The model has the aliased coefficients {listing(fit.aliased)}, whose effects are "
            "in the others. Drop their terms, or pass singular_ok=True to take them as 0."
        )
    # Neither an equation's scale nor a coefficient's units are to count.
    scaled = weights / np.abs(weights).max(axis=0)
    sizes = np.abs(scaled).max(axis=1, initial=0, keepdims=True)
    if not sizes.all() or np.linalg.matrix_rank(scaled / sizes) < len(weights):
        raise ArgumentError(
            "One of the equations follows from the others, or contradicts them. Leave it out."
        )


def _equation(names: Sequence[str], weights: np.ndarray, target: float) -> str:
    """Write an equation with car's spacing."""

    def number(value: float) -> str:
        return format_number(abs(value), 15).replace("e+", "e + ").replace("e-", "e - ")

    text = ""
    for place in np.flatnonzero(weights).tolist():
        weight = weights[place]
        sign = " - " if weight < 0 else "  + "
        text += sign + ("" if abs(weight) == 1 else f"{number(weight)} ") + names[place]
    return f"{text.removeprefix('  + ').lstrip()} = {'- ' if target < 0 else ''}{number(target)}"
