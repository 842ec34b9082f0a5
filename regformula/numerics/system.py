"""Least squares on any subset of a triangle's columns, with the rank rule.

Columns are taken left to right, as in R; LAPACK's pivoting would alias other columns than R does.
Let e be a column's residual norm on the columns kept so far, and b its coefficients on them. It is
aliased if e is within rounding error of the uncentred columns that make it up,
r |x| + sum r_i |b_i| |x_i|, where r is 1e-13 for doubles and a coarser column's own precision. It
is also aliased if e is under 1e-9 of its spread, which catches sums saved with 10 to 12 digits.

Updates that do not know b get their tolerances from here too: `System.alias_tolerance` stands in
for the rule, and `clear_residual` tells when it need not be asked.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import lapack

from regformula.numerics.arrays import Numbers
from regformula.numerics.triangle import Triangle, householder, upper

# The two tolerances of the rank rule.
_ROUNDING = 1e-13
_SPREAD = 1e-9
# Models that are nested to this many digits can be tested as such, whatever rounded their columns.
_NESTED = 1e-7
# Without b, the rounding error in a residual is taken to be this many times the column's own.
_ROUNDING_MULTIPLE = 10
# A residual norm is far from the rule if it passes this, plus so many times the rounding error.
_CLEAR_RESIDUAL = 1e-6
_CLEAR_ROUNDING_MULTIPLE = 1e4
# An aliased column depends on a kept one if its coefficient on that one is above this.
NONZERO_COEFFICIENT = 1e-11

# An exact fit's residuals come from storing the response, which is relative to its uncentred
# length, and from the arithmetic, which is relative to its length in the system.
_STORAGE_ERROR = 1e-15
_ARITHMETIC_ERROR = 1e-12

# The most numbers in a stack of models that are solved together.
_STACK_CELLS = 2**20
# Fewer models than these are solved faster one by one than as a stack, or as a chain.
_LEAST_STACK = 3
_LEAST_CHAIN = 4
# A triangle with a smaller diagonal entry is not safe to invert.
_SINGULAR = 1e-30

# LAPACK applies reflections in panels of this many, and `dormqr` sets aside 65 by 64 cells for one.
_PANEL = 32
_PANEL_WORKSPACE = 65 * 64


def column_norms(matrix: np.ndarray) -> np.ndarray:
    """Measure columns whose squares may overflow or underflow."""
    largest = np.abs(matrix).max(axis=0, initial=1e-300)
    scaled = matrix / largest
    norms: np.ndarray = largest * np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return norms


def precisions(stored: np.ndarray | None, width: int) -> np.ndarray:
    """Give each predictor's r in the rank rule, from the precision that it was stored with."""
    return np.full(width, _ROUNDING) if stored is None else np.maximum(stored, _ROUNDING)


def clear_residual(rounding: Numbers) -> Numbers:
    """Give the residual norm past which a column of length 1 is far from aliased."""
    return _CLEAR_RESIDUAL + _CLEAR_ROUNDING_MULTIPLE * rounding


def by_length(items: Sequence[Sequence[int]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Stack the items of each length. Yields their positions and the stack."""
    positions = defaultdict(list)
    for i, item in enumerate(items):
        positions[len(item)].append(i)
    for found in positions.values():
        yield np.array(found), np.array([items[i] for i in found], dtype=np.intp)


class Solution(NamedTuple):
    """The fit of one model, in a system's units."""

    kept: np.ndarray  # the columns that are not aliased
    inverse: np.ndarray  # of their triangle
    effects: np.ndarray  # the response's components in their orthonormal basis
    rss: float
    # LAPACK's QR of the kept columns and the response: the triangle, and the reflections below it.
    packed: np.ndarray
    tau: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        slopes: np.ndarray = self.inverse @ self.effects
        return slopes

    def rotate(self, columns: np.ndarray) -> np.ndarray:
        """Express columns in a basis whose first vectors span the model. Overwrites them."""
        k = len(self.kept)
        if k == 0 or columns.size == 0:
            return columns
        workspace = _PANEL * columns.shape[1] + _PANEL_WORKSPACE
        rotated: np.ndarray
        rotated, _, _ = lapack.dormqr(
            "L", "T", self.packed[:, :k], self.tau[:k], columns, workspace, overwrite_c=True
        )
        return rotated


class Solutions(NamedTuple):
    """The fits of several models of one rank, stacked on the first axis."""

    positions: np.ndarray  # among the models that were asked for
    kept: np.ndarray
    inverse: np.ndarray
    effects: np.ndarray
    rss: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        slopes: np.ndarray = self.inverse @ self.effects[..., None]
        return slopes[..., 0]

    @classmethod
    def of_one(
        cls, position: int, kept: np.ndarray, inverse: np.ndarray, effects: np.ndarray, rss: float
    ) -> Solutions:
        """Make a stack of one fit."""
        return cls(np.array([position]), kept[None], inverse[None], effects[None], np.array([rss]))

    def take(self, part: slice | np.ndarray) -> Solutions:
        """Keep some of the fits."""
        return Solutions(*(field[part] for field in self))


class System:
    """A triangle's columns, centred if there is an intercept, and scaled to length 1.

    The response is the last column of `A`, so every sum of squares is a fraction of the total and
    nothing overflows, whatever the data's units.
    """

    def __init__(self, triangle: Triangle, intercept: bool) -> None:
        R = triangle.R
        self.n = triangle.n
        self.intercept = intercept
        self.root_weight = abs(float(R[0, 0]))
        # A column's mean is the triangle's shift plus a remainder, kept apart for accuracy.
        self._shift, self._remainder = triangle.shift[1:], R[0, 1:] / R[0, 0]
        mean = self._shift + self._remainder
        spread = column_norms(R[1:, 1:])
        size = np.hypot(spread, self.root_weight * mean)
        if intercept:
            A = R[1:, 1:] if len(R) > 1 else np.zeros((1, len(mean)))
            self.center, scale = mean, spread
        else:
            A = np.concatenate([self.root_weight * mean[None], R[1:, 1:]])
            self.center, scale = np.zeros_like(mean), size
        self.scale = np.where(scale > 0, scale, 1.0)
        self.A = np.asfortranarray(A / self.scale)
        # Each column's length in these units: about zero, and about its mean.
        self.size, self.spread = size / self.scale, spread / self.scale
        self.precision = np.full(len(size), _ROUNDING)
        if triangle.precision is not None:
            self.precision[:-1] = precisions(triangle.precision, len(size) - 1)
        # The length of each column's rounding error.
        self.rounding = self.precision * self.size
        # A residual sum of squares under this is rounding error: the fit is exact.
        self.floor = float(_STORAGE_ERROR * self.size[-1] + _ARITHMETIC_ERROR) ** 2

    @property
    def alias_tolerance(self) -> np.ndarray:
        """Give, by column, the residual norm at which it is aliased, whatever its coefficients."""
        tolerance: np.ndarray = _SPREAD * self.spread + _ROUNDING_MULTIPLE * self.rounding
        return tolerance

    def clearly_new(
        self, fit: Solution, groups: np.ndarray, residual_norms: np.ndarray
    ) -> np.ndarray:
        """Tell which groups of columns, one to a row, are far from aliased if added to a fit.

        `residual_norms` has each column's, on the fit and the earlier columns of its group.
        """
        rounding = self.rounding[groups].max(axis=1) + self.rounding[fit.kept].max(initial=0)
        is_new: np.ndarray = residual_norms.min(axis=1) > clear_residual(rounding)
        return is_new

    def align(self, triangle: Triangle) -> np.ndarray:
        """Bring the triangle of other rows into this system's centre and units."""
        if self.intercept:
            R = triangle.about(np.append(0, self._shift))
            R[0, 1:] -= R[0, 0] * self._remainder
        else:
            R = triangle.about(np.zeros_like(triangle.shift))
        aligned: np.ndarray = R[:, 1:] / self.scale
        return aligned

    def align_rows(self, Z: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Do the same to a chunk's columns, in place. Gives one array row per data row."""
        Z = Z[1:]
        Z -= self.center[:, None]
        Z /= self.scale[:, None]
        if weights is not None:
            Z *= np.sqrt(weights)
        return Z.T

    def solve(self, columns: Sequence[int]) -> Solution:
        """Fit the response on some columns, leaving out those that are aliased."""
        solution = self._solve(columns[: len(self.A)])
        sound = self._sound(solution.kept, solution.inverse, solution.packed.diagonal())
        if len(sound) == len(columns) and sound.all():
            return solution
        first_unsound = int(np.argmin(np.append(sound, False)))
        return self._solve(self._independent(columns, trusted=first_unsound))

    def _solve(self, columns: Sequence[int]) -> Solution:
        k = len(columns)
        index = np.array([*columns, -1], dtype=np.intp)
        packed, tau = householder(self.A.T.take(index, axis=0).T)
        return self._solution(index[:k], packed, tau)

    def solve_without(self, larger: Solution, columns: Sequence[int]) -> Solution | None:
        """Fit some of a sound fit's columns from its triangle, by folding in the others' rows.

        This is much cheaper than `solve` for a wide model, but the result cannot `rotate`.
        """
        stays = np.append(np.isin(larger.kept, columns), True)  # The response stays too.
        kept = larger.kept[stays[:-1]]
        if len(larger.packed) < len(stays) or kept.tolist() != list(columns):
            return None
        R = upper(larger.packed[: len(stays)])[:, stays]
        packed, *_ = lapack.dtpqrt(0, min(len(columns) + 1, _PANEL), R[stays], R[~stays])
        return self._solution(kept, packed, tau=np.empty(0))

    @staticmethod
    def _solution(kept: np.ndarray, packed: np.ndarray, tau: np.ndarray) -> Solution:
        k = len(kept)
        inverse = upper(packed[:k, :k])
        if k:
            inverse, singular = lapack.dtrtri(inverse, overwrite_c=True)
            if singular:
                inverse[:] = np.nan
        rss = float(packed[k, k]) ** 2 if k < len(packed) else 0.0
        return Solution(kept, inverse, packed[:k, k], rss, packed, tau)

    def _sound(self, columns: np.ndarray, inverse: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Tell which columns pass the rank rule, in one model or in a stack of them."""
        # A column of the inverse triangle is (-b, 1) / e, so this is the rounding error over e.
        relative_rounding = (self.rounding[columns][..., None, :] @ np.abs(inverse))[..., 0, :]
        e = np.abs(diagonal[..., : columns.shape[-1]])
        sound: np.ndarray = (relative_rounding < 1) & (e > _SPREAD * self.spread[columns])
        return sound

    def _independent(self, columns: Sequence[int], trusted: int) -> list[int]:
        """Keep the first `trusted` columns, and try each of the rest by Gram-Schmidt done twice."""
        most = min(len(self.A), len(columns))
        kept = list(columns[:trusted])
        Q, inverse = np.zeros((most, len(self.A))), np.zeros((most, most))
        if trusted:
            basis, R = np.linalg.qr(self.A[:, kept])
            Q[:trusted] = basis.T
            inverse[:trusted, :trusted], _ = lapack.dtrtri(R)
        rounding = np.append(self.rounding[kept], np.zeros(most - trusted))
        for column in columns[trusted:]:
            k = len(kept)
            if k == most:
                break
            along = Q[:k] @ self.A[:, column]
            rest = self.A[:, column] - along @ Q[:k]
            if rest @ rest <= (_SPREAD * self.spread[column]) ** 2:
                continue
            rest -= (Q[:k] @ rest) @ Q[:k]
            e, b = np.sqrt(rest @ rest), inverse[:k, :k] @ along
            if e > self.rounding[column] + np.abs(b) @ rounding[:k]:
                Q[k], inverse[:k, k], inverse[k, k] = rest / e, -b / e, 1 / e
                rounding[k] = self.rounding[column]
                kept.append(column)
        return kept

    def aliases(self, solution: Solution, columns: Sequence[int]) -> tuple[list[int], np.ndarray]:
        """List a model's aliased columns, with their coefficients on its kept ones."""
        kept = set(solution.kept.tolist())
        aliased = [column for column in columns if column not in kept]
        effects = solution.rotate(self.A[:, aliased])[: len(kept)]
        return aliased, solution.inverse @ effects

    def spans(self, columns: Sequence[int], others: Sequence[int]) -> bool:
        """Tell whether other columns would be aliased after these, or nearly enough to test."""
        fit, others = self.solve(columns), list(others)
        effects, residuals = np.split(fit.rotate(self.A[:, others]), [len(fit.kept)])
        rounding = self.rounding[others] + self.rounding[fit.kept] @ np.abs(fit.inverse @ effects)
        return bool(np.all(column_norms(residuals) <= rounding + _NESTED * self.spread[others]))

    def solve_chain(self, models: Sequence[Sequence[int]]) -> Solution | None:
        """If models nest and none is aliased, fit the largest so that each is its first columns."""
        if not _LEAST_CHAIN <= len(models) <= len(self.A):
            return None
        order: dict[int, None] = {}
        for model in sorted(models, key=len):
            order.update(dict.fromkeys(model))
            if len(order) > len(model):
                return None
        solution = self.solve(list(order))
        return solution if len(solution.kept) == len(order) else None

    def solve_many(self, models: Sequence[Sequence[int]]) -> Iterator[Solutions]:
        """Fit many models: those of one width together, or a nested chain from its largest."""
        if (chain := self.solve_chain(models)) is not None:
            # The first k columns leave unexplained the effects of all the later ones.
            rss = np.cumsum(np.append(chain.rss, chain.effects[::-1] ** 2))[::-1]
            for position, k in enumerate(map(len, models)):
                yield Solutions.of_one(
                    position, chain.kept[:k], chain.inverse[:k, :k], chain.effects[:k], rss[k]
                )
            return
        for positions, stack in by_length(models):
            cells_per_model = len(self.A) * (stack.shape[1] + 1)
            step = max(1, _STACK_CELLS // cells_per_model)
            for start in range(0, len(stack), step):
                part = slice(start, start + step)
                yield from self._solve_stack(positions[part], stack[part])

    def _solve_stack(self, positions: np.ndarray, stack: np.ndarray) -> Iterator[Solutions]:
        """Fit models of one width: together if they pass the rank rule, and otherwise singly."""
        n_models, k = stack.shape
        if n_models >= _LEAST_STACK and 0 < k < len(self.A):
            with_response = np.column_stack([stack, np.full(n_models, -1)])
            matrices = self.A.T[with_response].transpose(0, 2, 1)
            R = cast(np.ndarray, np.linalg.qr(matrices, mode="r"))
            diagonal = R.diagonal(axis1=1, axis2=2).copy()
            # One singular triangle would fail the whole stack. Its diagonal still marks it unsound.
            R[(np.abs(diagonal[:, :k]) < _SINGULAR).any(axis=1)] = np.eye(k + 1)
            inverse = np.linalg.inv(R[:, :k, :k])
            sound = np.asarray(self._sound(stack, inverse, diagonal).all(axis=1))
            if sound.any():
                effects, rss = R[:, :k, k], diagonal[:, k] ** 2
                yield Solutions(positions, stack, inverse, effects, rss).take(sound)
            positions, stack = positions[~sound], stack[~sound]
        for position, columns in zip(positions, stack):
            fit = self.solve(columns.tolist())
            # Copied, since a view would keep the whole of `packed` alive.
            inverse, effects = fit.inverse.copy(), fit.effects.copy()
            yield Solutions.of_one(position, fit.kept, inverse, effects, fit.rss)
