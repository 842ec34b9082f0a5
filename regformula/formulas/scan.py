"""One table's variables, evaluated, and the rows that a model can use.

As in R, expressions see every row; `subset` and missing values take rows away afterwards. Rows of
weight zero go too, so that they are the same as deleted rows in every count and criterion.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from regformula.errors import DataError
from regformula.formulas.deparse import deparse
from regformula.formulas.evaluate import Evaluator, States
from regformula.formulas.frame import Frame, Inputs, Recipe
from regformula.formulas.response import check_response_kind, response_numbers
from regformula.formulas.syntax import Expression, fault
from regformula.formulas.terms import Formula
from regformula.formulas.values import Categories, Logical, Matrix, Value, as_categories, missing


@dataclass
class Census:
    """What is known of a table's rows before any factor is coded. Partitions' censuses add up."""

    n: int
    incomplete: int
    # The variables with no rows: only their types and levels.
    kinds: dict[str, Value]
    counts: dict[str, np.ndarray]
    absent: dict[str, int]

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.n + other.n,
            self.incomplete + other.incomplete,
            self.kinds,
            {label: counts + other.counts[label] for label, counts in self.counts.items()},
            {k: self.absent.get(k, 0) + other.absent.get(k, 0) for k in self.absent | other.absent},
        )


def evaluate_variable(evaluator: Evaluator, node: Expression) -> Value:
    """Evaluate what has to have a value in every row."""
    value, n = evaluator(node), len(evaluator.source)
    if len(value) != n:
        raise fault(
            f"{deparse(node)} has {len(value):,} values, and the data have {n:,} rows.", node
        )
    return value


def total_offset(evaluator: Evaluator, formula: Formula, inputs: Inputs) -> np.ndarray | None:
    nodes = [*formula.offsets, *([] if inputs.offset is None else [inputs.offset])]
    return np.sum([_vector(evaluator, node) for node in nodes], axis=0) if nodes else None


def _vector(evaluator: Evaluator, node: Expression) -> np.ndarray:
    evaluate_variable(evaluator, node)
    return evaluator.numbers(node)


def _emptied(value: Value) -> Value:
    if isinstance(value, Categories):
        return replace(value, codes=value.codes[:0].copy())
    return (
        replace(value, values=value.values[:, :0].copy())
        if isinstance(value, Matrix)
        else np.empty(0)
    )


def _all_finite(value: Value) -> bool:
    """Clear a clean column with one quick sweep. Huge values only cost a second look."""
    if isinstance(value, Categories):
        return bool(value.codes.min(initial=0) >= 0)
    array = value if isinstance(value, np.ndarray) else value.values
    return array.dtype.kind != "f" or bool(np.isfinite(np.vdot(array, array)))


class Scan:
    """A table read through a formula."""

    def __init__(self, formula: Formula, inputs: Inputs, states: States) -> None:
        evaluator = Evaluator(inputs.source, inputs.captured, states)
        self.index = inputs.source.index
        self.response_label = formula.response_label
        self.response = evaluate_variable(evaluator, formula.response)
        check_response_kind(self.response, self.response_label, inputs.family)
        everything = {k: evaluate_variable(evaluator, v) for k, v in formula.variables.items()}
        in_terms = {label for term in formula.terms for label in term}
        self.values = {
            label: as_categories(value) if isinstance(value, Logical) else value
            for label, value in everything.items()
            if label in in_terms
        }
        self.offset = total_offset(evaluator, formula, inputs)
        self.weights = None if inputs.weights is None else _vector(evaluator, inputs.weights)
        checked = {self.response_label: self.response, **self.values}
        for name, vector in (("the offset", self.offset), ("the weights", self.weights)):
            if vector is not None:
                checked[name] = vector
        further = {deparse(node): evaluator(node) for node in inputs.also_complete}
        keep = None if inputs.subset is None else self._subset(evaluator, inputs.subset)
        self._choose_rows(keep, {**further, **everything, **checked}, checked)

    def _subset(self, evaluator: Evaluator, node: Expression) -> np.ndarray:
        chosen = evaluator(node)
        if not isinstance(chosen, Logical):
            raise DataError(
                "`subset` must be true or false for each row, such as 'x > 3'. Row numbers count "
                "from 1 in R and from 0 in Python, so pass data.iloc[rows] for those."
            )
        return _vector(evaluator, node)

    def _choose_rows(
        self, subset: np.ndarray | None, values: Mapping[str, Value], finite: Mapping[str, Value]
    ) -> None:
        suspect = [label for label, value in values.items() if not _all_finite(value)]
        self.absent: dict[str, int] = {}
        self.incomplete, self.used = 0, None
        is_counts = isinstance(self.response, Matrix) and len(self.response.names) == 2
        if not suspect and subset is None and self.weights is None and not is_counts:
            return
        wanted = np.ones(len(self.index), dtype=bool) if subset is None else subset != 0
        keep = wanted.copy() if subset is None else subset == 1
        for label in suspect:
            absent = missing(values[label]) & wanted
            self.absent[label] = int(np.count_nonzero(absent))
            keep &= ~absent
        self.incomplete = int(np.count_nonzero(wanted) - np.count_nonzero(keep))
        if self.weights is not None:
            self._refuse(
                keep & (self.weights < 0), "The weights are negative", "Weights are 0 or more."
            )
            keep &= self.weights != 0
        if isinstance(self.response, Matrix) and is_counts:
            keep &= self.response.values.any(axis=0)
        for label in suspect:
            value = finite.get(label)
            if isinstance(value, np.ndarray | Matrix):
                infinite = (
                    np.isinf(value.values).any(axis=0)
                    if isinstance(value, Matrix)
                    else np.isinf(value)
                )
                self._refuse(
                    keep & infinite,
                    f"{label!r} is infinite",
                    "Look for log(0) or a division by zero, or leave the row out with `subset`.",
                )
        self.used = None if keep.all() else np.flatnonzero(keep)

    def _refuse(self, rows: np.ndarray, problem: str, remedy: str) -> None:
        if rows.any():
            others = f" and {rows.sum() - 1:,} more" if rows.sum() > 1 else ""
            raise DataError(
                f"{problem} in row {str(self.index[rows.argmax()])!r}{others}. {remedy}"
            )

    def census(self) -> Census:
        values = {**self.values, self.response_label: self.response}
        return Census(
            len(self.index) if self.used is None else len(self.used),
            self.incomplete,
            {label: _emptied(value) for label, value in values.items()},
            {k: v.counts(self.used) for k, v in values.items() if isinstance(v, Categories)},
            self.absent,
        )

    def frame(self, recipe: Recipe) -> Frame:
        y, trials = response_numbers(self.response, self.response_label, recipe.outcomes)
        weights = self.weights
        if trials is not None:
            weights = trials if weights is None else weights * trials
        whole = Frame(
            recipe, self.values, self.index, None, y, weights, self.offset, trials, self.incomplete
        )
        return (whole if self.used is None else whole.take(self.used)).recoded(recipe.codings)
