"""Wald tests of terms, from the estimates and their covariance alone.

The statistic of some columns is the squared distance, in units of their covariance, from the
estimates to the model without those columns. A term that is tested while its relatives are left
out gets the statistic of both less that of the relatives, which is car's type II test.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from regformula.errors import one_of
from regformula.protocols.estimates import Parameter
from regformula.protocols.kind import Columns, Fit
from regformula.protocols.nested_tests import TESTS, F, Result, Test
from regformula.tables.cells import Format

# An aliased column's share in another is rounding error below this, in units of their lengths.
_NEGLIGIBLE = 1e-7
TOO_MANY_CONSTRAINTS = (
    "The covariance of the tested coefficients is not positive definite, as happens when there are "
    "as many of them as clusters. Test fewer."
)


class Wald(NamedTuple):
    statistic: float
    df: float


def wald_test(fit: Fit, parameters: Collection[int]) -> Wald:
    """Test that a model can do without some of its parameters."""
    estimates = fit.estimates
    tested = [i for i in parameters if not np.isnan(estimates.values[i])]
    if not tested:
        return Wald(0.0, 0)
    constraints = _constraints(fit, tested, parameters)
    df = len(tested if constraints is None else constraints)
    return Wald(estimates.wald_statistic(tested, constraints) if df else 0.0, df)


def _alike(a: Parameter, b: Parameter) -> bool:
    """Tell whether two parameters are slopes of one predictor."""
    return a.column is not None and a.outcome == b.outcome


def _constraints(fit: Fit, tested: list[int], leaving: Collection[int]) -> np.ndarray | None:
    """Give the combinations of the tested that no aliased parameter which stays could take over."""
    span, parameters = fit.estimates.span, fit.parameters
    place = {column: k for k, column in enumerate(span.aliased.tolist())}
    staying = [p for i, p in enumerate(parameters) if p.column in place and i not in leaving]
    if not staying:
        return None
    own = [parameters[i] for i in tested]
    lengths = np.where(span.scale > 0, span.scale, 1)
    shares = span.null_space * lengths[:, None] / lengths[span.aliased]
    overlap = np.array(
        [
            [shares[p.column, place[other.column]] if _alike(p, other) else 0 for p in own]
            for other in staying
        ]
    )
    _, sizes, directions = np.linalg.svd(overlap)
    free = directions[np.count_nonzero(sizes > _NEGLIGIBLE) :]
    return np.asarray(free * [lengths[p.column] for p in own])


def parameters_of(fit: Fit, terms: Iterable[int], *, constant: bool = False) -> list[int]:
    """List the parameters of some terms, and perhaps of the intercept."""
    columns: set[int | None] = {column for term in terms for column in fit.recipe.ranges[term]}
    columns |= {None} if constant else set()
    return [i for i in fit.coefficient_places if fit.parameters[i].column in columns]


def wald_form(name: str | None, fit: Fit, default: Test) -> Test:
    """Read whether a Wald statistic is to be set against F or against chi-squared."""
    if name is None:
        return F if fit.estimates.covariance.sets_df else default
    return TESTS[one_of("test", name, ("F", "Chisq"))]


def wald_columns(result: Result) -> Columns:
    name = result.test.name
    return {
        name: (Format.STATISTIC, result.statistic),
        f"Pr(>{name})": (Format.P_VALUE, result.p),
    }
