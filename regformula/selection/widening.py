"""The design that holds every candidate: how a model's is widened to it, and how wide it is."""

from dataclasses import replace

import numpy as np

from regformula.design.coding import Block, factors_of
from regformula.design.design import Design
from regformula.design.rows import Rows
from regformula.errors import DataWarning, counted, warn
from regformula.language.terms import Formula
from regformula.validation.scheme import Scheme


def extended(formula: Formula, additions: Formula) -> Formula:
    """Append the terms that a formula lacks. Its own variables keep their values."""
    present = set(map(frozenset, formula.terms))
    new = [term for term in additions.terms if frozenset(term) not in present]
    return formula.widened(new, {**additions.variables, **formula.used}) if new else formula


def with_candidates(design: Design, additions: Formula) -> Design:
    """Extend a design to more terms, dropping once the rows that any of them lacks."""
    formula, known = extended(design.formula, additions), design.rows.encoding.variables
    if all(
        known.get(label) is node or known.get(label) == node for label, node in formula.used.items()
    ):
        return replace(design, formula=formula)
    wider = Design.of(formula.with_clues(additions), design.inputs)
    if lost := design.rows.n - wider.rows.n:
        warn(
            f"Dropped {counted(lost, 'more row')} with missing values in the candidate terms. "
            f"Every model here is fitted to the remaining {wider.rows.n:,}.",
            DataWarning,
        )
    return wider


def _occupied_width(block: Block, rows: Rows) -> int:
    """Count a block's columns, less those of cells with no rows, of which nesting has many."""
    codings = rows.codings
    factors = sorted(factors_of(codings).intersection(block.term))
    if len(factors) < 2:
        return block.width(codings)
    cells = np.unique(np.concatenate(rows.map(lambda part: np.unique(part.cells(factors)))))
    numbers = Block(tuple(label for label in block.term if label not in factors))
    return min(block.width(codings), len(cells) * numbers.width(codings))


def has_columns(design: Design, scheme: Scheme | None, per_row: float = 1) -> bool:
    """Tell whether the candidates have so many columns for each row that a search fits."""
    rows, blocks = design.rows, design.blocks
    n = rows.n if scheme is None else scheme.n_fitted(rows.n)
    least = per_row * n - design.formula.intercept
    if sum(block.width(rows.codings) for block in blocks) < least:
        return False
    return sum(_occupied_width(block, rows) for block in blocks) >= least
