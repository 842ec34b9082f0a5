"""Whether one model is a special case of another.

This goes by column space, so `x` nests in `poly(x, 3)`, and `offset(x)` in `x`.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from regformula.design.coding import Block
from regformula.design.design import Design
from regformula.design.rows import Frame
from regformula.errors import ModelError
from regformula.language.values import array_of
from regformula.numerics.system import System
from regformula.numerics.triangle import Chunk, Triangle, merge, reduce_rows, row_slices
from regformula.protocols.kind import Fit
from regformula.protocols.scorer import Blocks


def _same_variable(label: str, a: Design, b: Design) -> bool:
    if not (isinstance(a.rows, Frame) and isinstance(b.rows, Frame)):
        return a.formula.variables[label] == b.formula.variables[label]
    if a.rows.codings[label].contrast != b.rows.codings[label].contrast:
        return False

    def array(frame: Frame) -> np.ndarray:
        values = array_of(frame.values[label])
        return values if frame.used is None else values[..., frame.used]

    return np.array_equal(array(a.rows), array(b.rows))


def _lacking(small: Design, large: Design) -> list[Block]:
    """List the blocks of one design that another does not plainly have."""
    present = set(large.blocks)
    return [
        block
        for block in small.blocks
        if block not in present or not all(_same_variable(v, small, large) for v in block.term)
    ]


def _joint_triangle(large: Frame, blocks: Blocks, small: Frame, more: Blocks) -> Triangle:
    """Reduce two models' columns of the same rows, then a constant, then their offsets' gap."""
    parts, weights = [(large, blocks), (small, more)], large.prior_weights
    # One offset written in two ways differs only by rounding.
    is_same = np.allclose(small.offsets, large.offsets, rtol=1e-12, atol=0)
    gap = np.zeros(large.n) if is_same else small.offsets - large.offsets
    precisions = [
        max(frame.codings[label].precision for label in block.term)
        for frame, own in parts
        for block in own
        for _ in range(block.width(frame.codings))
    ]
    width = len(precisions) + 3

    def chunks() -> Iterator[Chunk]:
        for rows in row_slices(large.n, width):
            some, ones = np.arange(rows.start, rows.stop), np.ones(rows.stop - rows.start)
            columns = (frame.take(some).matrix(own) for frame, own in parts)
            yield Chunk(np.vstack([ones, *columns, ones, gap[rows]]), weights[rows])

    return reduce_rows(chunks, large.n, width, np.array([*precisions, 0]))


def _on_partitions(small: Design, large: Design, lacking: Blocks) -> Triangle:
    if _offsets(small) != _offsets(large):
        raise ModelError("Models on a Dask DataFrame can be compared only with the same offset.")
    for label in small.formula.used.keys() & large.formula.used.keys():
        if not _same_variable(label, small, large):
            raise ModelError(
                f"{label} was fitted with other values in each model, and on a Dask DataFrame "
                "such terms cannot be compared. Write the values into the formulas."
            )
    formula, blocks = (
        large.formula.widened(small.formula.terms, small.formula.variables),
        large.blocks,
    )
    both = Design.of(formula, large.inputs).rows
    return merge(both.map(lambda part: _joint_triangle(part, blocks, part, lacking)))


def is_nested(smaller: Fit, larger: Fit) -> bool:
    """Tell whether every fit of one comparable model is also a fit of another."""
    if smaller.kind.extends(larger.kind):
        return False
    small, large = smaller.design, larger.design
    lacking = _lacking(small, large)
    needs_constant = small.formula.intercept and not large.formula.intercept
    has_offsets = any(each.formula.offsets or each.inputs.offset for each in (small, large))
    if not (lacking or needs_constant or has_offsets):
        return True
    if isinstance(small.rows, Frame) and isinstance(large.rows, Frame):
        triangle = _joint_triangle(large.rows, large.blocks, small.rows, lacking)
    else:
        triangle = _on_partitions(small, large, lacking)
    system, width = System(triangle, large.formula.intercept), len(larger.recipe.columns)
    *others, constant, gap = range(width, len(system.scale))
    others += [constant, gap] if needs_constant else [gap]
    return system.spans(range(width), others)


def nested_neighbours(fits: Sequence[Fit]) -> list[bool]:
    """Tell for each model after the first whether it and the one before are nested."""
    by_rank = (sorted(pair, key=lambda fit: fit.estimates.n_parameters) for pair in pairwise(fits))
    return [is_nested(small, large) for small, large in by_rank]


def further_terms(small: Design, large: Design) -> list[int] | None:
    """Give the terms that make one design into another of the same rows, if any do.

    Unlike `is_nested`, this asks that the columns which they share be the very same.
    """

    def unordered(block: Block) -> tuple[frozenset[str], ...]:
        return frozenset(block.term), frozenset(block.indicators)

    own, others = set(map(unordered, small.blocks)), list(map(unordered, large.blocks))
    if not own.issubset(others) or small.formula.intercept > large.formula.intercept:
        return None
    if isinstance(small.rows, Frame) and isinstance(large.rows, Frame):
        same_offset = np.allclose(small.rows.offsets, large.rows.offsets, rtol=1e-12, atol=0)
    else:
        same_offset = _offsets(small) == _offsets(large)
    if not (same_offset and all(_same_variable(v, small, large) for v in small.formula.used)):
        return None
    return [i for i, block in enumerate(others) if block not in own]


def _offsets(design: Design) -> tuple[object, ...]:
    return design.formula.offsets, design.inputs.offset
