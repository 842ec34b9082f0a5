"""What a kind hands over to be shown, as values: checks of assumptions, and panels of a plot."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Check(NamedTuple):
    """One row of `diagnose`."""

    test: str
    statistic: float
    df: float = np.nan
    p: float = np.nan
    # What to tell the user if the check fails; those without a p-value give it only then.
    finding: str = ""


class Line(NamedTuple):
    """A straight line through a point."""

    x: float
    y: float
    slope: float


class Panel(NamedTuple):
    """A scatter plot. Unless it has labels of its own, it has a point for each row."""

    title: str
    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    # The points in which this is largest get their labels.
    extremity: np.ndarray
    labels: Sequence[str] | None = None
    has_trend: bool = True
    reference: Line | None = None
    # By label, curves to draw above and below zero, for x from 0 to 1.
    contours: Mapping[str, Callable[[np.ndarray], np.ndarray]] = {}
    # Whether each point stands on a line from zero.
    has_stems: bool = False
    # Whether it is drawn without being asked for by its number.
    by_default: bool = True
