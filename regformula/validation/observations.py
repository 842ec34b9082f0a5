"""What is split and resampled, where that is not the rows: counted observations, or matched sets.

The rows of a table of counts are not a sample. To hold one out would take every observation of one
class from a cell and leave those of the others, which makes any model look worse than none.
A row of a matched set says nothing apart from the others.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.design.design import Design
from regformula.design.rows import Frame
from regformula.errors import LimitError


def observation_counts(design: Design) -> np.ndarray | None:
    """Count the observations of each row in use, unless the rows are the observations."""
    rows = design.rows
    if not (design.inputs.reader.weights_are_counts and isinstance(rows, Frame)):
        return None
    weights = rows.weights
    return None if weights is None or weights.max() == 1 or np.any(weights % 1) else weights


def rows_of_observations(design: Design) -> np.ndarray | None:
    """Give each observation's row, among those in use, unless the rows are the observations."""
    if (weights := observation_counts(design)) is None:
        return None
    if weights.sum() > limits.OBSERVATIONS:
        raise LimitError(
            f"The weights count {weights.sum():,.0f} observations, and at most "
            f"{limits.OBSERVATIONS:,} can be split or resampled. If they are sampling weights, "
            "divide them by their mean."
        )
    return np.repeat(np.arange(len(weights)), weights.astype(int))


def with_observation_numbers(frame: Frame, owners: np.ndarray) -> Frame:
    """Give a scheme the observations to cut. It goes by their own numbers, not their rows'."""
    numbers = np.arange(len(owners)) if frame.originals is None else frame.originals
    return replace(frame.take(owners), used=numbers)


class Units(NamedTuple):
    """The parts of some rows that are independent of each other."""

    # By row: the number of its unit, and its count of observations.
    numbers: np.ndarray
    observations: np.ndarray
    # By unit: how many alike it stands for.
    copies: np.ndarray

    @classmethod
    def of(cls, n: int, counts: np.ndarray | None, groups: np.ndarray | None = None) -> Units:
        counts = np.ones(n) if counts is None else counts
        if groups is None:
            return cls(np.arange(n), counts, copies=counts)
        return cls(groups, counts, copies=np.ones(groups.max() + 1))


def matched_sets(design: Design) -> np.ndarray | None:
    """Number each row's stratum, if there are more strata than rows in each."""
    rows = design.rows
    if not (design.recipe.strata and isinstance(rows, Frame)):
        return None
    cells, numbers = np.unique(rows.cells(design.recipe.strata), return_inverse=True)
    return numbers if len(cells) ** 2 > rows.n else None
