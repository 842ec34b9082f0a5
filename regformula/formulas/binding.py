"""Binds a formula to data: checks the variables, fixes the factors' levels, and gives the rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regformula.errors import (
    ArgumentError,
    DataError,
    DataWarning,
    FormulaWarning,
    counted,
    listing,
    suggestion,
    warn,
)
from regformula.formulas.coding import Coding, Codings
from regformula.formulas.contrasts import Contrast
from regformula.formulas.evaluate import Evaluator, States
from regformula.formulas.frame import Inputs, Recipe, Rows
from regformula.formulas.partitions import Partitions, survey
from regformula.formulas.response import check_outcomes, check_range
from regformula.formulas.scan import Census, Scan
from regformula.formulas.screening import screen_dotted, screen_labels, screen_text
from regformula.formulas.syntax import Call, Name, names_in, walk
from regformula.formulas.terms import Formula
from regformula.formulas.values import Categories, Matrix, missing

_NUMBERS = Coding()


def bind(formula: Formula, inputs: Inputs) -> Rows:
    """Evaluate a formula's variables on the data of a fit."""
    if formula.repeats_response:
        warn(
            f"The response {formula.response_label!r} is also on the right, and was dropped there.",
            FormulaWarning,
        )
    if inputs.source.lazy:
        states, censuses = survey(formula, inputs)
        recipe = _recipe(formula, inputs, states, sum(censuses[1:], censuses[0]))
        rows = Partitions.of(formula, inputs, recipe, censuses)
        return drop_unused_levels(rows) if inputs.holdouts else rows
    states = {}
    scan = Scan(formula, inputs, states)
    frame = scan.frame(_recipe(formula, inputs, states, census := scan.census()))
    _report_undefined(formula, inputs, states, census)
    if inputs.family is not None:
        check_range(frame.y, frame.weights, formula.response_label, inputs.family)
    return frame


def _recipe(formula: Formula, inputs: Inputs, states: States, census: Census) -> Recipe:
    in_terms = {label for term in formula.terms for label in term}
    labels = [label for label in formula.variables if label in in_terms]
    for label in labels:
        node, kind = formula.variables[label], census.kinds[label]
        if isinstance(node, Name) and census.n:
            counts = census.counts.get(label)
            if isinstance(kind, Categories) and kind.is_text and counts is not None:
                screen_text(label, kind.levels, counts)
            if label in formula.from_dot:
                levels = None if counts is None else int(np.count_nonzero(counts))
                screen_dotted(node.name, label, levels, census.n)
    if census.n == 0:
        raise _no_rows(census)
    codings = {label: _coding(label, census, inputs.contrasts) for label in labels}
    for label in formula.raised:
        if label in codings and codings[label].contrast is None:
            warn(
                f"In a formula, {label}^2 is just {label}. For its square, write I({label}^2).",
                FormulaWarning,
            )
    response = census.kinds[formula.response_label]
    outcomes: tuple[str, ...] = ()
    if isinstance(response, Categories):
        outcomes = _present(response.levels, census.counts[formula.response_label])
        check_outcomes(formula.response_label, outcomes)
    return Recipe(states, codings, outcomes)


def _no_rows(census: Census) -> DataError:
    if not census.incomplete:
        return DataError("No rows are left to fit. Check the data, `subset` and `weights`.")
    worst = sorted(filter(census.absent.get, census.absent), key=lambda k: -census.absent[k])
    shown = ", ".join(f"{label!r} in {counted(census.absent[label], 'row')}" for label in worst[:4])
    return DataError(
        f"None of the {census.incomplete:,} rows is complete. Values are missing from "
        f"{shown or '`subset`'}. Drop an empty column, or leave it out of the formula."
    )


def _present(levels: tuple[str, ...], counts: np.ndarray) -> tuple[str, ...]:
    return tuple(level for level, count in zip(levels, counts) if count)


def _coding(label: str, census: Census, contrasts: Mapping[str, Contrast]) -> Coding:
    kind = census.kinds[label]
    if not isinstance(kind, Categories):
        return Coding(kind.names) if isinstance(kind, Matrix) else _NUMBERS
    default = Contrast("poly" if kind.ordered else "treatment")
    coding = Coding(kind.levels, contrasts.get(label) or kind.contrast or default)
    coding = _narrowed(label, coding, census.counts[label])
    screen_labels(label, coding.names)
    return coding


def _narrowed(label: str, coding: Coding, counts: np.ndarray) -> Coding:
    """Drop a factor's unused levels. A logical keeps both of its own, as in R."""
    assert coding.contrast is not None
    levels = coding.names if coding.names == ("FALSE", "TRUE") else _present(coding.names, counts)
    if len(levels) < 2:
        raise DataError(
            f"The factor {label!r} has only the level {levels[0]!r} in the rows used, so it has "
            "nothing to compare. Leave it out of the formula."
        )
    coding.contrast.check(label, len(levels))
    return replace(coding, names=levels)


def drop_unused_levels(rows: Rows) -> Rows:
    """Code some of a frame's rows as if they were all the data."""
    codings = dict(rows.recipe.codings)
    if any(coding.contrast for coding in codings.values()):
        for label, counts in rows.level_counts().items():
            codings[label] = _narrowed(label, codings[label], counts)
    return rows.recoded(codings)


def check_contrasts(contrasts: Mapping[str, Contrast], codings: Codings) -> None:
    """Refuse contrasts for what is not a factor of the model, which R would ignore."""
    factors = [label for label, coding in codings.items() if coding.contrast is not None]
    for label in contrasts:
        if label not in factors:
            raise ArgumentError(
                f"`contrasts` names {label!r}, which is not a factor in the formula."
                f"{suggestion(label, factors)} Its factors are {listing(factors) or 'none'}."
            )


def _report_undefined(formula: Formula, inputs: Inputs, states: States, census: Census) -> None:
    """Warn of rows lost to a call, such as the log of a negative number, not to missing data."""
    nodes = {formula.response_label: formula.response, **formula.variables}
    for label, node in nodes.items():
        if census.absent.get(label) and not isinstance(node, Name):
            if any(isinstance(part, Call) and part.function == "ifelse" for part in walk(node)):
                continue
            evaluator = Evaluator(inputs.source, inputs.captured, states)
            undefined = missing(evaluator(node))
            for name in names_in(node):
                if name in inputs.source:
                    undefined &= ~missing(evaluator(Name(name)))
            if inputs.subset is not None:
                undefined &= evaluator.numbers(inputs.subset) == 1
            if undefined.any():
                warn(
                    f"{label} is undefined in {counted(int(undefined.sum()), 'row')}, which the "
                    f"fit leaves out: {listing(inputs.source.index[undefined])}.",
                    DataWarning,
                )
