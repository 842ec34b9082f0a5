"""Lays out the measures of a selection or a comparison in 80 columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula.protocols.estimates import Estimates
from regformula.protocols.kind import Columns
from regformula.protocols.loss import Measures
from regformula.selection.criteria import Criterion
from regformula.selection.measures import TEST_COLUMNS, Choices
from regformula.tables.cells import Format
from regformula.tables.table import Part, Table


class _Heading(NamedTuple):
    title: str
    format: Format


_HEADINGS = {
    "n_terms": _Heading("Terms", Format.COUNT),
    "deviance": _Heading("Deviance", Format.NUMBER),
    "adj_r2": _Heading("Adj.R2", Format.STATISTIC),
    "sigma": _Heading("Sigma", Format.NUMBER),
    "aic": _Heading("AIC", Format.CRITERION),
    "aicc": _Heading("AICc", Format.CRITERION),
    "bic": _Heading("BIC", Format.CRITERION),
    "ebic": _Heading("EBIC", Format.CRITERION),
    "qaic": _Heading("QAIC", Format.CRITERION),
    "qaicc": _Heading("QAICc", Format.CRITERION),
    "cp": _Heading("Cp", Format.CRITERION),
    "press": _Heading("PRESS", Format.NUMBER),
    "cv_deviance": _Heading("CV Dev", Format.NUMBER),
    "accuracy": _Heading("Accuracy", Format.STATISTIC),
    "concordance": _Heading("Concord.", Format.STATISTIC),
    "rmse": _Heading("RMSE", Format.NUMBER),
    "mae": _Heading("MAE", Format.NUMBER),
    "r2_pred": _Heading("Pred.R2", Format.STATISTIC),
    "f": _Heading("F", Format.STATISTIC),
    "lrt": _Heading("LRT", Format.STATISTIC),
    "chisq": _Heading("Chisq", Format.STATISTIC),
    "df1": _Heading("Df1", Format.COUNT),
    "df2": _Heading("Df2", Format.COUNT),
    "p": _Heading("p", Format.P_VALUE),
}
_OF_FIT = ("n_terms", "deviance", "adj_r2", "sigma", "aic", "aicc", "bic")
_HELD_OUT = ("cv_deviance", "accuracy", "concordance", "rmse", "mae", "r2_pred")


def measure_heading(name: str) -> str:
    return _HEADINGS[name].title


def measure_tables(
    labels: Sequence[str], measures: Measures, also: type[Criterion], first: Columns
) -> list[Part]:
    """Lay out the fits, with one more criterion, in one table, and validation and tests in another.

    `first` are columns to put before all others.
    """

    def table(names: Sequence[str], leading: Columns) -> list[Part]:
        columns = {
            _HEADINGS[name].title: (_HEADINGS[name].format, measures[name])
            for name in names
            if name in measures and not np.isnan(measures[name]).all()
        }
        return ["", *Table(labels, leading | columns, starred=False)._parts()] if columns else []

    own_column = [] if also.tests_moves else [also.name]
    return table([*_OF_FIT, *own_column], first) + table([*_HELD_OUT, *TEST_COLUMNS], {})


def scale_note(estimates: Estimates) -> str:
    """Say which of R's two scales the AIC of a search among such models is on."""
    whole = estimates.criterion(2)
    if np.isfinite(whole) and np.isclose(estimates.neg2_log_lik + 2 * estimates.rank, whole, 1e-12):
        return "AIC is on the scale of AIC()."
    return "AIC is on the scale of extractAIC(), not that of AIC()."


def preference_lines(choices: Choices, names: Sequence[str] | None = None) -> list[Part]:
    by_model = defaultdict(list)
    for criterion, model in choices.items():
        by_model[model].append(criterion.title)
    lines = [
        f"  Model {names[i] if names else i + 1}: {', '.join(by_model[i])}"
        for i in sorted(by_model)
    ]
    return ["", "Preferred, among these models:", *lines] if lines else []
