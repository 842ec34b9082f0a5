"""New rows, coded with the levels and bases that a fit learned."""

from dataclasses import replace

import numpy as np

from regformula.errors import DataError, listing
from regformula.formulas.coding import Coding
from regformula.formulas.contrasts import Contrast
from regformula.formulas.evaluate import Evaluator
from regformula.formulas.frame import Frame, Inputs, Recipe
from regformula.formulas.response import check_response_kind, response_numbers
from regformula.formulas.scan import evaluate_variable, total_offset
from regformula.formulas.source import Source
from regformula.formulas.syntax import Name, names_in
from regformula.formulas.terms import Formula
from regformula.formulas.values import Categories, Logical, Value, as_categories, missing


def bind_new(
    formula: Formula, inputs: Inputs, recipe: Recipe, source: Source, outcome: bool = False
) -> Frame:
    """Code new data as the data of a fit were. The frame uses the complete rows.

    With `outcome`, the new data also give the response, and the weights if those are an expression.
    """
    captured = inputs.portable()
    if inputs.offset == Name("(offset)"):
        raise DataError(
            "The offset was given as an array, so new data have none. "
            "Refit with it in the formula, as in `+ offset(log(exposure))`."
        )
    n = len(source)
    evaluator = Evaluator(source, captured, {k: dict(v) for k, v in recipe.states.items()})
    codings = {label: recipe.codings[label] for term in formula.terms for label in term}
    values = {
        label: _conformed(label, evaluate_variable(evaluator, formula.variables[label]), coding)
        for label, coding in codings.items()
    }
    y, weights = _outcome(evaluator, formula, inputs, recipe) if outcome else (np.zeros(n), None)
    offset = total_offset(evaluator, formula, inputs)
    unusable = np.zeros(n, dtype=bool) if weights is None else ~(weights > 0)
    for value in (y, *values.values(), *([] if offset is None else [offset])):
        unusable |= missing(value)
    new_recipe = replace(recipe, codings=codings)
    frame = Frame(new_recipe, values, source.index, None, y, weights, offset, None)
    return frame.take(np.flatnonzero(~unusable)) if unusable.any() else frame


def _conformed(label: str, value: Value, coding: Coding) -> Value:
    if coding.contrast is None:
        if isinstance(value, Categories) and value.used():
            raise DataError(
                f"{label!r} was numeric in the fit, but the new data have text such as "
                f"{listing(value.levels[:3])}. Convert it with pandas.to_numeric."
            )
        if isinstance(value, Categories | Logical):
            return value.values if isinstance(value, Logical) else np.full(len(value), np.nan)
        return value
    categories = as_categories(value)
    known = set(coding.names)
    if unseen := [level for level in categories.used() if level not in known]:
        raise DataError(
            f"{label!r} has the level {listing(unseen)} in the new data, which the fit never saw. "
            f"Its levels are {listing(coding.names, 10)}. Recode or drop those rows."
        )
    return categories.with_levels(coding.names)


def _outcome(
    evaluator: Evaluator, formula: Formula, inputs: Inputs, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray | None]:
    label = formula.response_label
    response = evaluate_variable(evaluator, formula.response)
    check_response_kind(response, label, inputs.family)
    if recipe.outcomes:
        response = _conformed(label, response, Coding(recipe.outcomes, Contrast()))
    y, weights = response_numbers(response, label, recipe.outcomes)
    if inputs.weights is not None and all(
        name in evaluator.source or name in evaluator.captured for name in names_in(inputs.weights)
    ):
        weights = evaluator.numbers(inputs.weights) * (1 if weights is None else weights)
    return y, weights
