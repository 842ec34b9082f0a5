"""New rows, coded with the levels and bases that a fit learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from regformula.design.coding import Coding
from regformula.design.recipe import Recipe
from regformula.design.response import Response
from regformula.design.rows import Encoding, Frame
from regformula.design.scan import evaluate_variable, sum_of
from regformula.errors import ArgumentError, DataError, listing
from regformula.frames.caller import Env
from regformula.frames.capture import is_array, read_vector
from regformula.frames.column_types import wrong_type
from regformula.frames.evaluate import COLUMN, Evaluator, copy_states, evaluated_parts
from regformula.frames.source import Source
from regformula.language.contrasts import Contrast
from regformula.language.deparse import deparse
from regformula.language.syntax import Expression, Name
from regformula.language.values import (
    Categories,
    Logical,
    Matrix,
    Value,
    as_categories,
    as_column,
    missing,
)


def new_source(newdata: Any) -> Source:
    source = Source(newdata, kept=False)
    if source.lazy:
        raise ArgumentError(
            "New data must be in memory. Pass data.compute(), or to predict with Dask, use "
            "data.map_partitions(fit.predict, meta=(None, float))."
        )
    return source


def _evaluator(encoding: Encoding, source: Source) -> Evaluator:
    return Evaluator(source, copy_states(encoding.states), new_rows=True)


def bind_new(recipe: Recipe, source: Source, *, with_response: bool = False) -> Frame:
    """Code new data as the data of a fit were. The frame uses the complete rows."""
    formula, encoding = recipe.formula, recipe.encoding
    if is_array(recipe.offset, "offset"):
        raise DataError(
            "The offset was given as an array, so new data have none. "
            "Refit with it in the formula, as in `+ offset(log(exposure))`."
        )
    n, evaluator = len(source), _evaluator(encoding, source)
    codings = {label: encoding.codings[label] for label in formula.used}
    if with_response:
        codings |= _own_strata(evaluator, recipe)
    values = {k: _conformed(evaluator, node, codings[k]) for k, node in formula.used.items()}
    y, trials, times = _response(evaluator, recipe) if with_response else Response(np.zeros(n))
    offset = sum_of(evaluator, [*formula.offsets, recipe.offset])
    unusable = np.zeros(n, dtype=bool) if trials is None else ~(trials > 0)
    for value in (y, *values.values(), *([] if offset is None else [offset])):
        unusable |= missing(value)
    encoding = replace(encoding, codings=codings)
    frame = Frame(encoding, values, source, None, y, trials, offset, None, times)
    return frame.take(np.flatnonzero(~unusable)) if unusable.any() else frame


def _own_strata(evaluator: Evaluator, recipe: Recipe) -> dict[str, Coding]:
    """Give the strata that no column depends on the new rows' levels. Scoring needs no baseline."""
    formula, codings = recipe.formula, recipe.encoding.codings
    crossed = {label for term in formula.terms if len(term) > 1 for label in term}
    return {
        label: replace(codings[label], names=as_categories(evaluator(formula.used[label])).levels)
        for label in recipe.strata
        if label not in crossed
    }


def _conformed(evaluator: Evaluator, node: Expression, coding: Coding) -> Value:
    value = evaluate_variable(evaluator, node)
    if coding.contrast is not None:
        categories, known = as_categories(value), set(coding.names)
        if unseen := [level for level in categories.used() if level not in known]:
            raise DataError(
                f"{deparse(node)!r} has the level {listing(unseen)} in the new data, which the fit "
                f"never saw. Its levels are {listing(coding.names, 10)}. Recode or drop those rows."
            )
        return categories.with_levels(coding.names)
    if isinstance(value, Categories):
        if value.used():
            name = node.name if isinstance(node, Name) else deparse(node)
            raise wrong_type(name, "numbers", value, evaluator.source.library)
        return np.full(len(value), np.nan)
    width = len(value.names) if isinstance(value, Matrix) else 1
    if width != len(coding.names):
        raise DataError(
            f"{deparse(node)} had {len(coding.names)} columns in the fit, and has {width} in the "
            "new data. Make it give the same columns for any rows."
        )
    return value.values if isinstance(value, Logical) else as_column(value)


def _response(evaluator: Evaluator, recipe: Recipe) -> Response:
    formula, encoding = recipe.formula, recipe.encoding
    if encoding.classes:
        response = _conformed(evaluator, formula.response, Coding(encoding.classes, Contrast()))
    elif isinstance(response := evaluate_variable(evaluator, formula.response), Categories):
        response = _conformed(evaluator, formula.response, Coding())
    return recipe.reader.read(response, formula.response_label, encoding.classes)


def weights_of_fit(recipe: Recipe, source: Source) -> np.ndarray | None:
    """Evaluate a fit's weights on new data. Gives None if those lack what it takes."""
    evaluator = _evaluator(recipe.encoding, source)
    if recipe.weights is None:
        return np.ones(len(source))
    parts = evaluated_parts(recipe.weights, evaluator.states)
    if all(evaluator.knows(node) for node in parts if isinstance(node, Name)):
        return _checked(evaluator.numbers(recipe.weights), source)
    return None


def given_weights(weights: Any, encoding: Encoding, source: Source, env: Env) -> np.ndarray:
    """Read the weights that the user gives for a table's rows."""
    node = read_vector("weights", weights, source, env)
    states = copy_states(encoding.states)
    states.pop(COLUMN + "(weights)", None)
    return _checked(Evaluator(source, states).numbers(node), source)


def _checked(weights: np.ndarray, source: Source) -> np.ndarray:
    if len(weights) not in (1, len(source)) or np.any((weights < 0) | np.isinf(weights)):
        raise ArgumentError("`weights` needs one positive number, or one for each row of the data.")
    return np.broadcast_to(weights, len(source))
