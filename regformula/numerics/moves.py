"""The effect of dropping or adding each of several groups of columns, without a refit.

A move takes away or adds a few orthonormal directions. For a drop they come from the group's rows
of the inverse triangle; for an addition, from the group's residuals on the model. The response's
components along them give the change in the residual sum of squares, and their images on other
rows give the change in predictions and leverages there.

In subscripts, g counts moves, d a move's directions, k the model's columns and r residual rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regformula.numerics.system import NONZERO_COEFFICIENT, Solution, System, by_length
from regformula.numerics.triangle import inverses, orthonormal


class Moves(NamedTuple):
    """Moves of one sign and width d. Arrays have one entry per move on their first axis."""

    positions: np.ndarray  # among the groups that were asked for
    sign: int  # -1 for drops and 1 for additions
    effects: np.ndarray  # (moves, d): the response's components along the directions
    rss: np.ndarray  # after the move
    # With B the model's orthonormal basis, as rows, a drop's directions are `along @ B`. An
    # addition's are `mix @ (X - along @ B)`, where the rows of X are its `columns`.
    along: np.ndarray  # (moves, d, k)
    columns: np.ndarray | None = None  # (moves, d)
    mix: np.ndarray | None = None  # (moves, d, d)

    @property
    def rank_change(self) -> int:
        width: int = self.effects.shape[1]
        return self.sign * width

    def take(self, part: slice) -> Moves:
        """Keep some of the moves."""
        return Moves(
            positions=self.positions[part],
            sign=self.sign,
            effects=self.effects[part],
            rss=self.rss[part],
            along=self.along[part],
            columns=None if self.columns is None else self.columns[part],
            mix=None if self.mix is None else self.mix[part],
        )

    def images(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Give the directions on other rows, on which the model's basis is `basis`."""
        n_moves, d, k = self.along.shape
        flat: np.ndarray = self.along.reshape(n_moves * d, k) @ basis.T
        in_model = flat.reshape(n_moves, d, len(rows))
        if self.columns is None or self.mix is None:
            return in_model
        residuals = rows.T[self.columns] - in_model
        images: np.ndarray = self.mix * residuals if d == 1 else self.mix @ residuals
        return images


def drops(
    system: System, fit: Solution, columns: Sequence[int], groups: Sequence[Sequence[int]]
) -> Iterator[Moves]:
    """Drop each group from the model. Skips those whose place an aliased column might take."""
    place = np.full(system.A.shape[1], -1)  # of each column among the kept ones
    place[fit.kept] = np.arange(len(fit.kept))
    droppable = np.arange(len(groups))
    if len(fit.kept) < len(columns):
        aliased, coefficients = system.aliases(fit, columns)
        depends = np.abs(coefficients) > NONZERO_COEFFICIENT  # (kept, aliased)

        def is_droppable(group: Sequence[int], kept: list[int]) -> bool:
            aliased_elsewhere = ~np.isin(aliased, group)
            return bool(kept) and not depends[place[kept]][:, aliased_elsewhere].any()

        kept_groups = [[column for column in group if place[column] >= 0] for group in groups]
        droppable = np.flatnonzero(list(map(is_droppable, groups, kept_groups)))
        groups = [kept_groups[i] for i in droppable]
    for positions, stack in by_length(groups):
        along, _ = orthonormal(fit.inverse[place[stack]])
        effects = along @ fit.effects
        rss = fit.rss + (effects**2).sum(axis=1)
        yield Moves(droppable[positions], sign=-1, effects=effects, rss=rss, along=along)


def additions(system: System, fit: Solution, groups: Sequence[Sequence[int]]) -> Iterator[Moves]:
    """Add each group to the model. Skips those that may be partly aliased."""
    k = len(fit.kept)
    for positions, stack in by_length(groups):
        n_moves, d = stack.shape
        if k + d > len(system.A):
            continue
        # After rotation, a column's first k entries lie in the model and the rest are its residual.
        with_response = system.A.T.take(np.append(stack, -1), axis=0)
        rotated = fit.rotate(with_response.T).T
        residual, added = rotated[-1, k:], rotated[:-1].reshape(n_moves, d, -1)
        Q, L = orthonormal(added[:, :, k:])
        is_new = system.clearly_new(fit, stack, np.abs(L.diagonal(axis1=1, axis2=2)))
        if not is_new.all():
            positions, stack, added, Q, L = (a[is_new] for a in (positions, stack, added, Q, L))
        if len(positions):
            effects = Q @ residual
            # Subtracting the effects from the old sum would lose a nearly perfect fit to rounding.
            new_residuals = residual - np.einsum("gd,gdr->gr", effects, Q)
            yield Moves(
                positions,
                sign=1,
                effects=effects,
                rss=np.einsum("gr,gr->g", new_residuals, new_residuals),
                along=added[:, :, :k],
                columns=stack,
                mix=inverses(L),
            )
