"""How a model that was read from a file is shown. R's printed forms all need the rows."""

from collections.abc import Sequence

from regformula.protocols.kind import Fit
from regformula.tables.numbers import format_number
from regformula.tables.table import Part, Vector, note_lines


def _heading(fit: Fit) -> list[Part]:
    function, count = fit.kind.python_name, f"{fit.estimates.nobs:,.15g}"
    return [
        *("", f"Saved {function} model, fitted to {count} {fit.kind.observation_name}s"),
        *fit.kind.header,
        *("", "Formula:", *fit.recipe.formula.lines(), ""),
        "Coefficients:" if fit.names else "No coefficients",
    ]


def printed_without_rows(fit: Fit) -> list[Part]:
    values = [Vector.of(fit.names, fit.estimates.values, 4, gap=2)] if fit.names else []
    return [*_heading(fit), *values, *note_lines(fit.remembered.warnings), ""]


def summarised_without_rows(fit: Fit, notes: Sequence[str]) -> list[Part]:
    estimates, explained = fit.estimates, fit.estimates.explained
    measures = {"Deviance": estimates.deviance}
    if fit.kind.has_sums_of_squares:
        measures = {"Residual standard error": explained.sigma, "R-squared": explained.r_squared}
    if fit.kind.has_likelihood:
        measures["AIC"] = estimates.criterion(2)
    return [
        *_heading(fit),
        *(fit.coefficient_table()._parts() if fit.names else []),
        "",
        ",  ".join(f"{name}: {format_number(value, 5)}" for name, value in measures.items()),
        *note_lines([*fit.remembered.warnings, *notes]),
        "",
    ]
