"""`plot`: picks the figure for a result."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from regformula.boundary import public
from regformula.errors import ArgumentError, as_list, one_of, probability
from regformula.inference.stability import Stability
from regformula.inference.validate import Validation
from regformula.models.covariance import VcovLike, with_vcov
from regformula.models.model import Model
from regformula.plots import searches
from regformula.plots.canvas import Canvas
from regformula.plots.coefficients import coefficients
from regformula.plots.diagnostics import diagnostics
from regformula.plots.terms import terms
from regformula.plots.validation import OF_VALIDATION
from regformula.selection.selection import Selection
from regformula.selection.step_tables import PathTable
from regformula.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type PlotKind = Literal[
    "diagnostics", "coefficients", "terms", "path", "tiles", "size", "inclusion", "calibration"
]

# The options that each kind of plot takes, beside `ax`.
_OPTIONS = {
    "diagnostics": ("which",),
    "coefficients": ("which", "vcov", "level", "exponentiate"),
    "terms": ("which", "vcov", "level"),
}


@public
def plot(
    x: Model | Table | Selection | Stability | Validation,
    kind: PlotKind | int | Sequence[int] | None = None,
    *,
    which: int | str | Iterable[int] | Iterable[str] | None = None,
    ax: "Axes | Sequence[Axes] | np.ndarray | None" = None,
    vcov: VcovLike | None = None,
    level: float | None = None,
    exponentiate: bool = False,
) -> "Figure":
    """Draw a result, and return the matplotlib figure.

    Parameters
    ----------
    x : Model, Table, Selection, Stability or Validation
        A model gets its diagnostic panels. A stepwise selection, or the `.anova` of a
        stepped model, gets the criterion along its path. Best subsets get the tile map,
        and a validation its calibration.
    kind : str, optional
        For a model, `"coefficients"`, `"terms"`, or after `step` `"path"`. For a selection or a
        validation, `"size"` draws the error against the number of terms. As in R, a number here
        stands for `which`.
    which : int, str, or a list of them
        The diagnostic panels, numbered as in R, or the names of the coefficients or terms to draw.
    ax : Axes or list of Axes, optional
        Where to draw, with one for each panel.
    vcov : optional
        The covariance of the intervals, as `summary` takes it.
    level : float, optional
        The level of the intervals, which is 0.95 by default.
    exponentiate : bool
        Draws coefficients as ratios, on a log scale.

    Examples
    --------
    >>> fit = lm("mpg ~ wt + hp", mtcars)
    >>> len(plot(fit).axes), len(plot(fit, which=5).axes), len(plot(fit, "terms").axes)
    (4, 1, 2)
    """
    kinds = _kinds(x)
    name: object = kind
    if which is None and not isinstance(kind, str) and isinstance(x, Model):
        name, which = None, kind
    elif kind is None and isinstance(which, str) and which in kinds:
        name, which = which, None
    chosen = one_of("kind", kinds[0] if name is None else name, kinds)
    given = {"which": which, "vcov": vcov, "level": level, "exponentiate": exponentiate or None}
    for option, value in given.items():
        if value is not None and option not in _OPTIONS.get(chosen, ()):
            others = " and ".join(repr(each) for each, own in _OPTIONS.items() if option in own)
            raise ArgumentError(f"`{option}` is for a model's {others}, not for {chosen!r}.")
    level = 0.95 if level is None else probability("level", level)

    canvas = Canvas(ax)
    match x, chosen:
        case Model() as model, "diagnostics":
            diagnostics(canvas, model._fit, _listed(which))
        case Model() as model, "coefficients":
            coefficients(canvas, with_vcov(model, vcov), _listed(which), level, exponentiate)
        case Model() as model, "terms":
            terms(canvas, with_vcov(model, vcov), _listed(which), level)
        case (Model(anova=PathTable() as table), _) | (PathTable() as table, _):
            searches.path(canvas, table._moves, table._criterion, "Stepwise path")
        case Selection() as selection, _:
            searches.OF_SELECTION[chosen](canvas, selection._outcome)
        case Stability() as stability, _:
            searches.inclusion_bars(canvas, stability)
        case Validation() as validation, _:
            OF_VALIDATION[chosen](canvas, validation)
    return canvas.figure


def _kinds(x: object) -> list[str]:
    """List the plots that a result has. The first is its default."""
    match x:
        case Model():
            return [*_OPTIONS, *([] if x._path is None else ["path"])]
        case PathTable():
            return ["path"]
        case Selection():
            has_path = x._outcome.trail.moves is not None
            return [name for name in searches.OF_SELECTION if has_path or name != "path"]
        case Stability():
            return ["inclusion"]
        case Validation():
            return list(OF_VALIDATION)
    raise ArgumentError(
        "plot() draws a model, a path, a selection, a validation or a stability result, "
        f"not {type(x).__name__}."
    )


def _listed(which: object) -> list[object] | None:
    if which is None:
        return None
    if not (several := as_list(which)):
        raise ArgumentError("`which` is empty. Leave it out to draw the usual panels.")
    return several
