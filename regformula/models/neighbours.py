"""Some models in a row, each set against the one before it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula.errors import warn
from regformula.models.nesting import nested_neighbours
from regformula.numerics.arrays import Numbers
from regformula.protocols.kind import Fit
from regformula.protocols.nested_tests import Result
from regformula.protocols.scores import Scores

# Deviances that differ by more than this share are those of two peaks.
CLEARLY_LOWER = 1e-5
SEVERAL_PEAKS = (
    "A model fits worse than a smaller one within it, so this likelihood has several peaks and a "
    "fit has stopped at a lower one. Try another link."
)


def has_lower_peak(a: Scores, b: Scores) -> Numbers:
    """Tell for each nested pair whether the larger model fits clearly worse."""
    rise = b.deviance_above(a) * np.sign(b.rank - a.rank)
    return np.isfinite(rise) & (rise > CLEARLY_LOWER * a.deviance)


def after_first(values: Numbers) -> np.ndarray:
    """Make a column of a table from values that its first row lacks."""
    return np.append(np.nan, values)


class Neighbours(NamedTuple):
    """The arrays have a value for each model, and so start with NaN."""

    fits: Sequence[Fit]
    nested: np.ndarray  # for each pair
    # The changes from the model before: the rise in rank, and the fall in deviance.
    df: np.ndarray
    fall: np.ndarray

    @classmethod
    def of(cls, fits: Sequence[Fit]) -> Neighbours:
        before, after = Scores.stacked(fit.scores for fit in fits).neighbours()
        nested, df = np.array(nested_neighbours(fits)), after.rank - before.rank
        is_one_kind = all(fit.kind.shared_with(fits[0].kind) for fit in fits)
        if (
            is_one_kind
            and not fits[0].kind.has_one_peak
            and np.any(has_lower_peak(before, after) & nested)
        ):
            warn(SEVERAL_PEAKS)
        # Nested models of one rank are the same fit, whatever the rounding says.
        fall = np.where(nested & (df == 0), 0, before.deviance_above(after))
        return cls(fits, nested, after_first(df), after_first(fall))

    def tested(self, result: Result) -> Result:
        """Keep the tests of the pairs that have one."""
        applies = self.nested & (result.df > 0) & (result.gain >= 0)
        gain = np.where(applies, result.gain, np.nan)
        return result._replace(gain=after_first(gain), df=after_first(result.df))

    def model_lines(self) -> list[str]:
        width = len(str(len(self.fits)))
        return [
            f"Model {i:{width}}: {line}"
            for i, fit in enumerate(self.fits, 1)
            for line in fit.recipe.formula.lines()
        ]

    def notes(self) -> list[str]:
        return [not_nested(i, i + 1) for i, nested in enumerate(self.nested, 1) if not nested]


def not_nested(first: object, second: object) -> str:
    return f"Models {first} and {second} are not nested, so no test applies. Compare their AIC."
