"""The colours, figures and labels that all plots share."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from regformula.errors import ArgumentError, RegformulaError, counted

INK, ACCENT, FAINT = "#30628f", "#c8502a", "#9aa3ab"
# For the lines of one panel, which also differ in their markers or dashes.
SERIES = (INK, ACCENT, "#2e8b6a", "#d9a021", "#8a5fa8", "#56b4e9", "#cc79a7", "#444444")
MARKERS = "osD^vPX*"
ROW_INCHES = 0.22
_CHARACTERS_PER_INCH = 11


def plain_text(label: object, most: int = 48) -> str:
    """Shorten a long label in the middle, and keep matplotlib from reading dollars as maths."""
    text = str(label)
    if len(text) > most:
        text = f"{text[: most // 2]}\u2026{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


class Canvas:
    """Where a plot goes: on the user's axes, or else on a new figure."""

    def __init__(self, ax: object) -> None:
        try:
            from matplotlib import pyplot
        except ImportError:
            raise RegformulaError(
                "plot() needs matplotlib. Install regformula's `plot` extra."
            ) from None
        self._subplots = pyplot.subplots
        self._is_own = ax is None
        self._axes: list[Axes] = [] if ax is None else list(np.ravel(np.array(ax, dtype=object)))
        if not all(isinstance(each, Axes) for each in self._axes):
            raise ArgumentError(
                f"`ax` takes matplotlib axes, or a list of them, not {type(ax).__name__}."
            )

    @property
    def figure(self) -> Figure:
        return cast(Figure, self._axes[0].get_figure(root=True))

    def panels(
        self, count: int, width: float, height: float, across: int = 2, **options: Any
    ) -> list[Axes]:
        """Give axes for so many panels. A new figure has up to `across` in a row, each so large."""
        if not self._is_own:
            if len(self._axes) != count:
                raise ArgumentError(
                    f"This plot has {counted(count, 'panel')}, and `ax` has {len(self._axes)}. "
                    "Give axes for each panel, or pick among a model's panels with `which`."
                )
            return self._axes
        rows = math.ceil(count / across)
        columns = math.ceil(count / rows)
        size = width * columns, height * rows
        _, grid = self._subplots(
            rows, columns, figsize=size, layout="constrained", squeeze=False, **options
        )
        self._axes = list(grid.flat[:count])
        for spare in grid.flat[count:]:
            spare.remove()
        for each in self._axes:
            each.spines[["top", "right"]].set_visible(False)
        return self._axes

    def rows(self, labels: Iterable[object], width: float, margin: float = 1.6) -> Axes:
        """Give one panel, which grows to give each label a row of its own, the first on top."""
        texts = [plain_text(label) for label in labels]
        width += 0.075 * max(map(len, texts), default=0)
        (axes,) = self.panels(1, width, margin + ROW_INCHES * max(len(texts), 4))
        axes.set_yticks(range(len(texts)), texts, fontsize=9)
        axes.set_ylim(max(len(texts), 1) - 0.5, -0.5)
        return axes

    def title(self, *lines: object) -> None:
        """Head a new figure. The user's own is left as it is."""
        if self._is_own:
            width = int(self.figure.get_figwidth() * _CHARACTERS_PER_INCH)
            texts = [textwrap.fill(plain_text(line, 2 * width - 20), width) for line in lines]
            self.figure.suptitle("\n".join(texts), fontsize=10)


def series_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str], title: str) -> None:
    """Name each series. Left to itself, matplotlib would skip a label that starts with `_`."""
    legend = axes.legend(
        handles,
        ["label"] * len(handles),
        title=plain_text(title, 40) or None,
        fontsize=8,
        title_fontsize=8,
        framealpha=0.7,
        edgecolor="none",
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set_text(plain_text(label, 32))
