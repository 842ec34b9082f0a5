"""R's ways of writing numbers, as its help pages and its output define them.

R formats a vector as a whole. Each number needs some count of significant digits, up to `digits`;
all get the layout that serves the neediest, fixed unless scientific is narrower.
"""

import math
import sys
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

_EPSILON = sys.float_info.epsilon


def _significant(value: float, digits: int) -> tuple[int, int]:
    """Count the digits that `value` needs, and give its power of ten."""
    mantissa, _, exponent = f"{abs(value):.{digits - 1}e}".partition("e")
    return max(len(mantissa.rstrip("0")) - 1, 1), int(exponent)


def format_numbers(values: Iterable[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """Write numbers in one layout and one width, as `format(x, digits)` does."""
    numbers = [float(value) + 0.0 for value in values]
    shapes = [(x < 0, *_significant(x, digits)) for x in numbers if math.isfinite(x)]
    layout = ".0f"
    if shapes:
        decimals = max(max(needed - power - 1, 0) for _, needed, power in shapes)
        whole = max(negative + max(power + 1, 1) for negative, _, power in shapes)
        most = max(needed for _, needed, _ in shapes)
        exponent = 5 if any(abs(power) >= 100 for *_, power in shapes) else 4
        scientific = any(negative for negative, *_ in shapes) + most + (most > 1) + exponent
        fixed = whole + decimals + (decimals > 0)
        layout = f".{decimals}f" if fixed <= scientific else f".{most - 1}e"
    special = {"nan": missing, "inf": "Inf", "-inf": "-Inf"}
    cells = [format(x, layout) if math.isfinite(x) else special[str(x)] for x in numbers]
    width = max(map(len, cells), default=0)
    return [cell.rjust(width) for cell in cells]


def format_number(value: float, digits: int = 7, missing: str = "NA") -> str:
    """Write one number as `format(x, digits)` does."""
    return format_numbers([value], digits, missing)[0]


def format_rounded(value: float, digits: int, missing: str = "NA") -> str:
    """Write one number with zeros, not digits, past its precision: `format(signif(x, digits))`."""
    return format_number(float(f"{value:.{digits}g}"), 7, missing)


def round_decimals(values: ArrayLike, decimals: int) -> np.ndarray:
    """Round as R does: to the nearer of the two neighbouring decimals as doubles, else the even."""
    x = np.asarray(values, dtype=float)
    if decimals > 300:
        return x
    with np.errstate(all="ignore"):
        size, power = np.abs(x), 10.0**decimals
        steps = np.floor(size * power)
        down, up = steps / power, np.ceil(size * power) / power
        below, above = size - down, up - size
        nearer = np.where((below < above) | ((below == above) & (steps % 2 == 0)), down, up)
        return np.where(steps < 1e15, np.copysign(nearer, x), x)


def zap_small(values: ArrayLike, digits: int) -> np.ndarray:
    """Round away what is negligible beside the largest value, as `zapsmall` does."""
    x = np.asarray(values, dtype=float)
    largest = np.abs(x[np.isfinite(x)]).max(initial=0)
    decimals = max(0, digits - math.log10(largest)) if largest > 0 else digits
    return round_decimals(x, math.floor(decimals + 0.5))


def format_p_values(values: Iterable[float], digits: int, missing: str = "NA") -> list[str]:
    """Write p-values as `format.pval` does: large and small apart, and a floor under the tiny."""
    numbers = [float(value) for value in values]
    cells = [missing] * len(numbers)
    boundary = 1e-4 if digits > 1 else 1e-3
    widest = 0
    for low, high in ((boundary, math.inf), (_EPSILON, boundary)):
        group = [i for i, p in enumerate(numbers) if low <= p < high]
        for i, cell in zip(group, format_numbers([numbers[i] for i in group], digits)):
            cells[i] = cell
            widest = max(widest, len(cell))
    # The floor gives up digits, and then its space, so as not to widen the column.
    shown = max(1, digits - 2)
    if widest and shown + 6 > widest:
        shown = max(1, widest - 7)
    floor = ("<" if shown == 1 and widest <= 6 else "< ") + format_number(_EPSILON, shown)
    return [floor if p < _EPSILON else cell for p, cell in zip(numbers, cells)]


def stars(p: float) -> str:
    """Give the significance mark of a p-value."""
    marks = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
    return next((mark for limit, mark in marks if p <= limit), "")
