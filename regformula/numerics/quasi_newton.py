"""Limited-memory BFGS for a batch of problems that start from nearly one inverse Hessian.

In subscripts, g counts the problems and p their parameters.
"""

from collections.abc import Sequence

import numpy as np

from regformula.numerics.arrays import Numbers


def dots(a: np.ndarray, b: np.ndarray) -> Numbers:
    return np.vecdot(a, b)[:, None]


def quasi_newton_steps(
    gradient: np.ndarray,
    history: Sequence[tuple[np.ndarray, np.ndarray]],
    covariance: np.ndarray,
    sign: int,
    directions: np.ndarray,
) -> Numbers:
    """Apply each problem's inverse Hessian by the two-loop recursion (Nocedal 1980).

    It starts as `covariance + sign * D' D`, where D is the problem's `directions`. `history` has
    each earlier step, and the fall in the gradient that came of it.
    """
    shares = []
    for s, change in reversed(history):
        along, curvature = dots(s, gradient), dots(s, change)
        gradient = gradient - along / curvature * change
        shares.append((along, curvature))
    step = gradient @ covariance + sign * np.vecmat(np.matvec(directions, gradient), directions)
    for (s, change), (along, curvature) in zip(history, reversed(shares)):
        step += (along - dots(change, step)) / curvature * s
    return step
