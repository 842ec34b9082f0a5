"""What the estimates of every kind have in common, as JSON."""

from typing import Any

import numpy as np

from regformula.design.recipe import Recipe
from regformula.numerics.span import Span
from regformula.protocols.covariance import Covariance
from regformula.protocols.kind import Fit, Kind, Remembered, Stored
from regformula.protocols.nested_tests import Dispersion
from regformula.protocols.record import Damaged, Record


def written_estimates(fit: Fit) -> dict[str, Any]:
    estimates, span, robust = fit.estimates, fit.estimates.span, fit.estimates.robust
    return {
        "parameters": fit.names,
        "values": estimates.values,
        "covariance_root": estimates.root,
        "sigma": estimates.dispersion.sigma,
        "df": estimates.dispersion.df,
        "robust": robust and robust._asdict(),
        "nobs": estimates.nobs,
        "n_parameters": estimates.n_parameters,
        "log_likelihood": estimates.log_likelihood,
        "root_deviance": estimates.root_deviance,
        "level": np.atleast_1d(estimates.level),
        "center": span.center,
        "scale": span.scale,
        "precision": span.precision,
        "root_weight": span.root_weight,
        "aliased": span.aliased,
        "null_space": span.null_space,
        **fit.remembered._asdict(),
        "particulars": estimates.particulars,
    }


def _number(record: Record, key: str) -> float:
    """Read a count that need not be whole. It is an int if it is."""
    if not (value := record.number(key)) >= 0:
        raise Damaged(f"{key!r} is negative")
    return int(value) if value.is_integer() and value < 2**53 else value


def read_estimates(record: Record, kind: Kind, recipe: Recipe) -> Stored:
    width, intercept = sum(map(len, recipe.ranges)), recipe.formula.intercept
    # They are counted first, as a short file can claim very many.
    fixed, with_one = (kind.parameters(k, intercept, recipe.encoding.classes) for k in (0, 1))
    n_predictors, has_several = len(with_one) - len(fixed), with_one[0].outcome is not None
    values = record.array("values", [len(fixed) + width * n_predictors])
    root = record.array("covariance_root", [len(values), None])
    parameters = kind.parameters(width, intercept, recipe.encoding.classes)
    aliased = record.places("aliased", width)
    is_aliased = np.isin([-1 if p.column is None else p.column for p in parameters], aliased)
    if np.any(np.diff(aliased) <= 0) or np.any(np.isnan(values) != is_aliased):
        raise Damaged("'aliased' does not match the estimates")
    span = Span(
        intercept=intercept,
        kept=np.delete(np.arange(width), aliased),
        center=record.array("center", [width]),
        inverse=np.empty((0, 0)),
        root_weight=np.float64(record.number("root_weight")),
        scale=record.array("scale", [width]),
        precision=record.array("precision", [width]),
        null_space=record.array("null_space", [width, len(aliased)]),
    )
    is_slope = np.array([parameter.column is not None for parameter in parameters], dtype=bool)
    slopes = np.where(is_aliased, 0, values)[is_slope].reshape(n_predictors, width)
    level = record.array("level", [n_predictors])
    if (nobs := _number(record, "nobs")) > (1e300 if kind.weights_are_counts else 2**53):
        raise Damaged("'nobs' is out of range")
    fields = {
        "span": span,
        "level": level if has_several else float(level[0]),
        "slopes": slopes if has_several else slopes[0],
        "nobs": nobs,
        "rank": root.shape[1],
        "root_deviance": record.number("root_deviance"),
        "log_likelihood": record.number("log_likelihood"),
        "dispersion": Dispersion(np.float64(record.number("sigma")), _number(record, "df")),
        "n_parameters": record.count("n_parameters"),
        "robust": _read_robust(record.record("robust"), len(values))
        if record.has("robust")
        else None,
    }
    remembered = Remembered(record.number("response_mean"), record.texts("warnings"))
    return Stored(recipe, values, root, fields, record.record("particulars"), remembered)


def _read_robust(record: Record, count: int) -> Covariance:
    root = record.array("root", [count, None])
    return Covariance(
        root,
        np.float64(record.number("sigma")),
        _number(record, "df"),
        signs=record.array("signs", [root.shape[1]]) if record.has("signs") else None,
        name=record.text("name") if record.has("name") else None,
        sets_df=record.flag("sets_df"),
    )
