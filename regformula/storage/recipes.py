"""A recipe as JSON: the formula, the type of each column, and the coding of each variable."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regformula import limits
from regformula.design.coding import Coding
from regformula.design.recipe import Recipe
from regformula.design.response import ResponseReader
from regformula.design.rows import Encoding
from regformula.errors import ModelError, Unusable, listing, warn
from regformula.frames.capture import is_array
from regformula.frames.evaluate import evaluated_parts, state_key
from regformula.language.deparse import deparse
from regformula.language.syntax import Call, Chain, Expression, Extract
from regformula.language.terms import Formula
from regformula.protocols.record import Damaged, Record, whole_numbers
from regformula.storage.expressions import TreeReader, TreeWriter
from regformula.storage.file import as_read
from regformula.storage.values import read_contrast, written_contrast

# Coding a term takes time that grows with the square of its count of variables.
_MOST_CROSSINGS = 200_000


def written_recipe(recipe: Recipe) -> dict[str, Any]:
    formula, encoding = recipe.formula, recipe.encoding
    arguments = [node for node in (recipe.weights, recipe.offset) if node is not None]
    writer = TreeWriter([*formula.expressions, *arguments], encoding.states)

    def tree(node: Expression | None) -> Any:
        try:
            return None if node is None else writer.tree(node)
        except Unusable as problem:
            assert node is not None
            raise ModelError(
                f"Cannot save {deparse(node)}: it keeps {problem}. A file holds numbers, text, and "
                "lists, dicts, arrays and Series of those. Keep such values, or make it a column."
            ) from None

    try:
        columns = writer.columns()
    except Unusable as problem:
        raise ModelError(f"Cannot save {problem}. Convert the column, and fit again.") from None
    places = {label: i for i, label in enumerate(formula.used)}
    written = {
        "response": tree(formula.response),
        "classes": encoding.classes,
        "ordered": encoding.ordered,
        "right_side": writer.tree(formula.right, is_shown_only=True),
        "intercept": formula.intercept,
        "variables": [
            {"expression": tree(node), **_written_coding(encoding.codings[label])}
            for label, node in formula.used.items()
        ],
        "terms": [[places[label] for label in term] for term in formula.terms],
        "offsets": list(map(tree, formula.offsets)),
        "offset": tree(recipe.offset),
        "weights": tree(recipe.weights),
        "columns": columns,
    }
    _check_readable(written, recipe.reader, writer.functions)
    _warn_unless_it_predicts(recipe)
    return written


def _check_readable(
    written: Mapping[str, Any], reader: ResponseReader, functions: Mapping[str, Any]
) -> None:
    """Refuse what the reader would, such as a formula past its limits, while the rows are here."""
    try:
        read_recipe(Record(as_read(written), "recipe"), reader, functions)
    except Damaged as problem:
        raise ModelError(
            f"Cannot save this model, as its file could not be read: {problem}. "
            "Make the formula's terms columns of the data, with short names, and fit again."
        ) from None


def _warn_unless_it_predicts(recipe: Recipe) -> None:
    """Say now what would otherwise come out when the rows are gone."""
    states, formula = recipe.encoding.states, recipe.formula
    nodes = [*formula.used.values(), *formula.offsets, *filter(None, [recipe.offset])]
    obstacles = [
        deparse(part)
        for node in nodes
        for part in evaluated_parts(node, states)
        if (isinstance(part, Extract) and part.bound and part.bound.per_row)
        or (isinstance(part, Call | Chain) and "sees_other_rows" in states.get(state_key(part), ()))
    ]
    if is_array(recipe.offset, "offset"):
        obstacles.append("offset")
    if obstacles:
        warn(
            f"The saved model cannot predict, as {listing(dict.fromkeys(obstacles))} has values "
            "only for the rows of the fit. Make it a column of the data, and fit again."
        )


def _written_coding(coding: Coding) -> dict[str, Any]:
    contrast = coding.contrast and written_contrast(coding.contrast)
    return {"names": coding.names, "contrast": contrast, "precision": coding.precision}


def _read_coding(record: Record, label: str, *, stratifies: bool) -> Coding:
    coding = Coding(record.texts("names"), precision=record.number("precision"))
    count = len(coding.names)
    if not record.has("contrast"):
        if not count or stratifies:
            raise Damaged(f"{label!r:.60} has no columns")
        return coding
    contrast = read_contrast(record.record("contrast"))
    contrast.check(label, count)
    if (
        not (1 if stratifies else 2) <= len(set(coding.names)) == count > (contrast.base or 0)
        or len(contrast.column_names) not in (0, count - 1)
        or (contrast.name == "matrix" and not contrast.matrix)
    ):
        raise Damaged(f"the contrast of {label!r:.60} does not suit its levels")
    return replace(coding, contrast=contrast, stratifies=stratifies)


def read_recipe(record: Record, reader: ResponseReader, env: Mapping[str, Any]) -> Recipe:
    trees = TreeReader(record.record("columns"), env)
    variables, codings = {}, {}
    for each in record.records("variables"):
        label = deparse(node := trees.read(each.raw("expression")))
        variables[label] = node
        codings[label] = _read_coding(each, label, stratifies=reader.stratifies(node))
    formula = Formula(
        response=trees.read(record.raw("response")),
        written=trees.read(record.raw("right_side"), is_shown_only=True),
        terms=_read_terms(record, codings),
        variables=variables,
        offsets=tuple(map(trees.read, record.items("offsets"))),
        intercept=record.flag("intercept"),
    )
    reader.check_formula(formula)
    weights, offset = (
        trees.read(record.raw(key)) if record.has(key) else None for key in ("weights", "offset")
    )
    classes = record.texts("classes")
    if classes or reader.needs_every_class:
        reader.check_classes(formula.response_label, classes)
    if len(set(classes)) < len(classes):
        raise Damaged("'classes' repeats a label")
    encoding = Encoding(trees.states, variables, codings, classes, record.flag("ordered"))
    recipe = Recipe(formula, encoding, reader, weights, offset)
    _check_names(recipe)
    return recipe


def _read_terms(record: Record, codings: Mapping[str, Coding]) -> tuple[tuple[str, ...], ...]:
    labels, terms = list(codings), record.items("terms")
    if len(terms) > 2 * limits.DESIGN_COLUMNS or sum(len(t) ** 2 for t in terms) > _MOST_CROSSINGS:
        raise Damaged("it has too many terms")
    places = [whole_numbers(np.array(term, float), "terms", len(labels)) for term in terms]
    if not all(0 < len(term) == len(set(term.tolist())) for term in places):
        raise Damaged("a term is empty or repeats a variable")
    return tuple(tuple(labels[place] for place in term) for term in places)


def _check_names(recipe: Recipe) -> None:
    """Refuse a short file whose columns' names, once written out, would fill the memory."""
    codings = recipe.encoding.codings
    lengths = {
        label: len(label)
        + max(map(len, (*c.names, *(c.contrast.column_names if c.contrast else ()))))
        for label, c in codings.items()
    }
    total = sum(
        max(len(columns), 1) * sum(lengths[label] for label in term)
        for term, columns in zip(recipe.formula.terms, recipe.ranges)
    )
    if total > limits.SAVED_BYTES // 16:
        raise Damaged("its columns' names are too long")
