"""The effect of dropping or adding each of several groups of columns, without a refit.

A move takes away or adds a few orthonormal directions. For a drop they come from the group's rows
of the inverse factor; for an addition, from the group's residuals on the model. The response's
components along them give the change in the residual sum of squares, and their images on other
rows give the change in predictions and leverages there.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regformula.numerics.system import Solution, System, by_length

# An added column with less than this left after projection gets the full rank rule instead.
_CLEARLY_NEW = 1e-6


class Moves(NamedTuple):
    """Moves of one sign and width d. Arrays have one entry per move on their first axis."""

    positions: np.ndarray
    sign: int
    effects: np.ndarray  # (moves, d)
    rss: np.ndarray
    # The directions are (own columns - model's basis @ along) @ mix, or just the latter for drops.
    along: np.ndarray  # (moves, d, k)
    columns: np.ndarray | None = None
    mix: np.ndarray | None = None  # (moves, d, d)

    @property
    def rank_change(self) -> int:
        return self.sign * self.effects.shape[1]

    def take(self, part: slice) -> "Moves":
        return Moves(*(f[part] if isinstance(f, np.ndarray) else f for f in self))  # type: ignore[arg-type]

    def images(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Give the directions on other rows, on which the model's basis is `basis`."""
        moves, d, k = self.along.shape
        images = (self.along.reshape(moves * d, k) @ basis.T).reshape(moves, d, len(rows))
        if self.columns is None or self.mix is None:
            return images
        images = rows.T[self.columns] - images
        return self.mix * images if d == 1 else self.mix @ images


def _orthonormal(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factor each stack of row vectors as L Q, with L lower triangular. Gives Q and L."""
    if vectors.shape[1] == 1:
        norms = np.sqrt(np.einsum("gdk,gdk->gd", vectors, vectors))[..., None]
        return vectors / norms, norms
    Q, R = np.linalg.qr(vectors.transpose(0, 2, 1))
    return Q.transpose(0, 2, 1), R.transpose(0, 2, 1)


def drops(
    system: System, fit: Solution, columns: Sequence[int], groups: Sequence[Sequence[int]]
) -> Iterator[Moves]:
    """Drop each group from the model. Skips those whose place an aliased column might take."""
    place = np.full(system.A.shape[1], -1)
    place[fit.kept] = np.arange(len(fit.kept))
    plain = np.arange(len(groups))
    if len(fit.kept) < len(columns):
        aliased, weights = system.aliases(fit, columns)
        tied = np.abs(weights) > 1e-11
        own = [[column for column in group if place[column] >= 0] for group in groups]
        plain = np.flatnonzero(
            [
                bool(kept) and not tied[place[kept]][:, ~np.isin(aliased, group)].any()
                for kept, group in zip(own, groups)
            ]
        )
        groups = [own[i] for i in plain]
    for positions, stack in by_length(groups):
        along, _ = _orthonormal(fit.inverse[place[stack]])
        effects = along @ fit.effects
        yield Moves(plain[positions], -1, effects, fit.rss + (effects**2).sum(axis=1), along)


def additions(system: System, fit: Solution, groups: Sequence[Sequence[int]]) -> Iterator[Moves]:
    """Add each group to the model. Skips those that may be partly aliased."""
    k = len(fit.kept)
    for positions, stack in by_length(groups):
        moves, d = stack.shape
        if k + d > len(system.A):
            continue
        rotated = fit.rotate(system.A.T.take(np.append(stack, -1), axis=0).T).T
        residual, blocks = rotated[-1, k:], rotated[:-1].reshape(moves, d, -1)
        Q, L = _orthonormal(blocks[:, :, k:])
        rounding = system.rounding[stack].max(axis=1) + system.rounding[fit.kept].max(initial=0)
        clear = np.abs(L.diagonal(axis1=1, axis2=2)).min(axis=1) > _CLEARLY_NEW + 1e4 * rounding
        if not clear.all():
            positions, stack, blocks, Q, L = (a[clear] for a in (positions, stack, blocks, Q, L))
        if len(positions):
            effects = Q @ residual
            # Subtracting the effects from the old sum would lose a nearly perfect fit to rounding.
            left = residual - np.einsum("gd,gdr->gr", effects, Q)
            mix = 1 / L if d == 1 else np.linalg.inv(L)
            rss = np.einsum("gr,gr->g", left, left)
            yield Moves(positions, 1, effects, rss, blocks[:, :, :k], stack, mix)
