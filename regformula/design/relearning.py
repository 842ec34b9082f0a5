"""Learns again, from a training part alone, what depends on the data: knots, cuts, medians.

Factor levels are not learned again: a level that a training part lacks is just a column of zeros
there. Nor are `poly` and `scale` as terms of their own, since beside an intercept they span the
same columns whatever they have learned. A basis that a training part cannot give, as when a knot
lies beyond its rows, stays as it was learned from all rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regformula.design.coding import Coding
from regformula.design.response import ResponseReader
from regformula.design.rows import Encoding, Frame, Inputs, Rows
from regformula.design.scan import sum_of
from regformula.errors import FormulaError, silenced
from regformula.frames.evaluate import (
    Evaluator,
    States,
    copy_states,
    find_function,
    learns,
    state_key,
)
from regformula.frames.python_calls import is_stateful, refusal
from regformula.language.contrasts import Contrast
from regformula.language.functions import LEARN_LEVELS, lookup_name
from regformula.language.syntax import Call, Chain, Expression, Name, fault, names_in, walk
from regformula.language.terms import Formula
from regformula.language.values import Categories, Value, as_column, missing
from regformula.numerics.arrays import Numbers

_ONLY_LEVELS = LEARN_LEVELS | {"ifelse", "np.where", "Surv"}
_SPAN_FIXED = ("poly", "polym", "scale")
_BASES = (*_SPAN_FIXED, "ns", "bs", "cr", "cs", "cc")


def _learning_calls(node: Expression, states: States) -> Iterator[Call]:
    for part in walk(node):
        state = states.get(state_key(part), {}) if isinstance(part, Call | Chain) else {}
        if state.get("sees_other_rows"):
            raise refusal(part, "on held-out rows")
        if not isinstance(part, Call):
            continue
        if (function := find_function(part.function)) is not None:
            if learns(function) and part.function.rpartition("::")[2] not in _ONLY_LEVELS:
                yield part
        elif is_stateful(part) or "summary" in state:
            yield part


def _learns(node: Expression, states: States) -> bool:
    return bool(list(_learning_calls(node, states)))


def _is_plain(node: Expression, functions: Sequence[str], states: States) -> bool:
    """Tell whether a node calls one of some functions on values that learn nothing."""
    is_call = isinstance(node, Call) and node.function.rpartition("::")[2] in functions
    return is_call and list(_learning_calls(node, states)) == [node]


def _outcome_nodes(formula: Formula, inputs: Inputs) -> list[Expression]:
    nodes = [formula.response, inputs.weights, *formula.offsets, inputs.offset]
    return [node for node in nodes if node is not None]


def refuse_model_values(formula: Formula, inputs: Inputs) -> None:
    """Refuse to predict held-out rows from a model that has seen them. Weights may use one."""
    nodes = [formula.response, *formula.used.values(), *formula.offsets, inputs.offset]
    for part in (part for node in nodes if node is not None for part in walk(node)):
        if isinstance(part, Name) and part.bound is not None and part.bound.from_model:
            raise fault(
                f"{part.name} comes from a model that has seen the held-out rows, so validation "
                "would be too optimistic. Put that model's terms in this formula or, if it never "
                "saw this response, make its values a column.",
                part,
            )


def depends_on_rows(formula: Formula, inputs: Inputs, states: States) -> bool:
    """Tell whether other training rows would make other columns of a formula."""
    crossed = {label for term in formula.terms if len(term) > 1 for label in term}
    found = [_learns(node, states) for node in _outcome_nodes(formula, inputs)]
    for label, node in formula.used.items():
        is_fixed = _is_plain(node, _SPAN_FIXED, states) and label not in crossed
        found.append(_learns(node, states) and not (is_fixed and formula.intercept))
    return any(found)


@dataclass(frozen=True, eq=False)
class Relearning:
    """Evaluates a frame's variables with another encoding. Its rows stay, even if undefined."""

    formula: Formula
    encoding: Encoding
    labels: tuple[str, ...]
    # Whether the response, the weights or an offset is learned, and how to read those.
    changes_outcome: bool
    reader: ResponseReader
    weights: Expression | None
    offset: Expression | None
    # The bases that the training part could not give.
    kept: tuple[str, ...]

    def __call__(self, frame: Frame) -> Frame:
        evaluator = Evaluator(frame.source, copy_states(self.encoding.states))
        with silenced():
            values = {k: as_column(evaluator(self.formula.variables[k])) for k in self.labels}
            if self.changes_outcome:
                frame = self._with_outcome(frame, evaluator)
        frame = replace(frame, values={**frame.values, **values}, encoding=self.encoding)
        return frame.recoded({k: v for k, v in self.encoding.codings.items() if k in frame.values})

    def _with_outcome(self, frame: Frame, evaluator: Evaluator) -> Frame:
        formula, classes = self.formula, self.encoding.classes
        response = self.reader.converted(evaluator(formula.response))
        y, trials, times = self.reader.read(response, formula.response_label, classes)
        weights = trials
        if self.weights is not None:
            weights = evaluator.numbers(self.weights) * (1 if trials is None else trials)
        offset = sum_of(evaluator, [*formula.offsets, self.offset])
        whole = replace(
            frame, used=None, y=y, weights=weights, offset=offset, trials=trials, times=times
        )
        rows = replace(whole.take(frame.positions), place=frame.place)
        # A training part may have only some of the observations that a row stands for,
        # and a resample may have several copies of a matched set.
        has_own_weights = self.reader.weights_are_counts or frame.copies is not None
        return replace(rows, weights=frame.weights) if has_own_weights else rows


def _recoded(coding: Coding, value: Value) -> Coding:
    if not isinstance(value, Categories):
        return coding
    levels = value.levels if len(value.levels) > 1 else (*value.levels, "")
    contrast = coding.contrast if len(levels) == len(coding.names) else Contrast()
    return replace(coding, names=levels, contrast=contrast)


def learn(formula: Formula, inputs: Inputs, training: Rows) -> Relearning:
    """Learn a formula from all the table's rows but those that are held out."""
    old = training.encoding
    variables = {k: node for k, node in formula.used.items() if _learns(node, old.states)}
    outcome = [node for node in _outcome_nodes(formula, inputs) if _learns(node, old.states)]
    nodes, states = [*variables.values(), *outcome], copy_states(old.states)
    for call in (part for node in nodes for part in walk(node)):
        # The coding of events is the whole table's, even beside times that are learned again.
        is_call = isinstance(call, Call) and lookup_name(call.function) != "Surv"
        if is_call and _learns(call, old.states):
            states.pop(state_key(call), None)
    names = list(dict.fromkeys(name for node in nodes for name in names_in(node)))
    evaluator, codings, classes = (
        training.evaluator(names, states),
        dict(old.codings),
        old.classes,
    )
    kept = []
    with silenced():
        for label, node in variables.items():
            try:
                codings[label] = _recoded(codings[label], as_column(evaluator(node)))
            except FormulaError as error:
                if not _is_plain(node, _BASES, old.states):
                    raise FormulaError(f"In a training part of the validation: {error}") from error
                states[state_key(node)] = old.states[state_key(node)]
                kept.append(label)
        for node in outcome:
            value = evaluator(node)
            value = inputs.reader.converted(value) if node is formula.response else value
            if isinstance(value, Categories):
                classes = tuple(value.used())
                inputs.reader.check_classes(formula.response_label, classes)
    encoding, labels = (
        replace(old, states=states, codings=codings, classes=classes),
        tuple(variables),
    )
    return Relearning(
        formula,
        encoding,
        labels,
        bool(outcome),
        inputs.reader,
        inputs.weights,
        inputs.offset,
        tuple(kept),
    )


def undefined_rows(frame: Frame, relearning: Relearning) -> dict[str, np.ndarray]:
    """Mark, by variable, the rows of a reevaluated frame that have no value."""
    marks = {label: missing(frame.values[label])[frame.positions] for label in relearning.labels}
    if relearning.changes_outcome:
        usable = np.isfinite(frame.y + frame.offsets) & (frame.prior_weights > 0)
        marks[relearning.formula.response_label] = ~usable
    return marks


def after_relearning(training: Rows, relearning: Relearning) -> Rows:
    """Code a training part as a fit to it alone would, less the rows that such a fit would drop."""
    rows = training.reevaluated(relearning, relearning.encoding)

    def lost(frame: Frame) -> Numbers:
        return np.any(list(undefined_rows(frame, relearning).values()), axis=0)

    if not any(rows.map(lambda frame: lost(frame).any())):
        return rows
    frame = rows.in_memory("A term that is undefined in some training rows")
    return frame.take(np.flatnonzero(~lost(frame)))


def relearned(formula: Formula, inputs: Inputs, training: Rows) -> Rows:
    """Learn from a training part whatever depends on the rows."""
    if not depends_on_rows(formula, inputs, training.encoding.states):
        return training
    return after_relearning(training, learn(formula, inputs, training))
