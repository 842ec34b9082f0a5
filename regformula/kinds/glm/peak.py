"""The peak of a generalized linear model's likelihood, in the form that its neighbours start from.

A search moves from one peak to the next, so most are all but known when they are asked for. One
Newton step on the information matrix then confirms the peak, at a fraction of the cost of IRLS.
That matrix squares the condition number, so it serves only where no column is near to aliased and
the steps die out. Every other model is left to IRLS, with its rank rule and its warnings.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from regformula.kinds.glm.irls import IrlsFit
from regformula.kinds.glm.problem import Problem
from regformula.numerics.arrays import Numbers
from regformula.numerics.system import clear_residual, precisions
from regformula.numerics.triangle import weighted_gram

_ITERATIONS = 12
# A step is the last if it predicts less than this fall in deviance, which is then credited.
_TOLERANCE = 1e-7
# It must also move no linear predictor by this much. Under separation some move by 1 for ever.
_LAST_MOVE = 1e-3
# The root of one over a variance inflation at which the information keeps half of its digits.
_LEAST_OWN_PART = 1e-4


class Standardised(NamedTuple):
    """A problem whose `X` has a constant, and then the predictors, centred and scaled.

    The copies of an observation, such as a bootstrap sample has, are merged into one.
    """

    problem: Problem
    firsts: np.ndarray  # where each observation's copies start
    # By row of that `X`. `rounding` is a column's rounding error, over its spread.
    center: np.ndarray
    scale: np.ndarray
    rounding: np.ndarray

    @classmethod
    def of(cls, problem: Problem, sources: np.ndarray) -> Standardised:
        """Standardise observations that come from these rows of a table."""
        firsts = np.append(True, sources[1:] != sources[:-1]).nonzero()[0]
        problem = problem.merged(firsts)
        width, n = problem.X.shape
        center, Z = np.zeros(1 + width), np.empty((1 + width, n))
        if problem.intercept:
            center[1:] = problem.X @ (problem.weights / problem.weights.sum())
        Z[0] = 1
        np.subtract(problem.X, center[1:, None], out=Z[1:])
        # BLAS's norm does not overflow, whatever the data's units.
        scale = np.array([blas.dnrm2(column) for column in Z]) / np.sqrt(n)
        scale[scale == 0] = 1
        Z *= 1 / scale[:, None]
        rounding = np.append(0, precisions(problem.precision, width)) * np.hypot(1, center / scale)
        return cls(problem._replace(X=Z), firsts, center, scale, rounding)

    def with_constant(self, columns: list[int] | np.ndarray) -> np.ndarray:
        """Give the rows of `X` in a model of some predictors."""
        return np.array([0, *columns] if self.problem.intercept else columns, dtype=np.intp)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Give some rows of `X`, with no copy if they are its first."""
        X = self.problem.X
        return X[: len(rows)] if rows.tolist() == list(range(len(rows))) else X[rows]

    def parameters(self, constant: float, slopes: np.ndarray) -> np.ndarray:
        """Standardise coefficients that are in the data's units."""
        return np.concatenate([[constant + slopes @ self.center[1:]], slopes * self.scale[1:]])

    def coefficients(self, parameters: np.ndarray) -> tuple[Numbers, np.ndarray]:
        """Give the constant and slopes in the data's units. There may be a row for each model."""
        unscaled = parameters / self.scale
        return parameters[..., 0] - unscaled @ self.center, unscaled[..., 1:]


class Peak(NamedTuple):
    """A sound fit, on some rows of a standardised `X`."""

    kept: np.ndarray  # the rows that are not aliased
    Z: np.ndarray  # their values
    parameters: np.ndarray
    root: np.ndarray  # L, with L L' the inverse of the information
    deviance: float
    dispersion: float
    # By observation: its weight in that information, and the log-likelihood's slope.
    weights: np.ndarray
    score: np.ndarray
    # For each aliased row, the kept ones that make it up.
    aliases: dict[int, set[int]]

    def moved(self, changes: np.ndarray) -> Numbers:
        """Give the parameters after each change, which is in the coordinates of `root`."""
        return self.parameters + changes @ self.root.T

    @classmethod
    def of(cls, data: Standardised, columns: list[int], fit: IrlsFit) -> Peak:
        """Express an IRLS fit of some predictors."""
        problem, linear, places = data.problem, fit.linear, np.array(columns, dtype=np.intp)
        kept, center = data.with_constant(places[linear.kept]), data.center[places]
        level = linear.predict(center[:, None])[: problem.intercept]
        root = replace(linear, center=linear.center - center).root
        eta, mu = fit.eta[data.firsts], fit.mu[data.firsts]
        return cls(
            kept,
            data.values(kept),
            parameters=np.append(level, linear.slopes[linear.kept]) * data.scale[kept],
            root=root * data.scale[kept, None],
            deviance=fit.deviance,
            dispersion=1.0 if problem.family.fixed_dispersion else fit.pearson / len(fit.mu),
            weights=np.add.reduceat(fit.working_weights, data.firsts),
            score=problem.weights * problem.family.score(problem.y, eta, mu),
            aliases={
                columns[aliased]: set(places[parts].tolist())
                for aliased, parts in linear.aliases().items()
            },
        )


def newton_peak(
    data: Standardised, columns: list[int], start: np.ndarray | None
) -> tuple[Peak, np.ndarray] | None:
    """Find a peak and its means, from some parameters or else from R's starting means.

    The link must be canonical and the dispersion 1. Gives None if the model needs IRLS.
    """
    problem, kept = data.problem, data.with_constant(columns)
    if not len(kept):
        return None
    family, y, prior, Z = problem.family, problem.y, problem.weights, data.values(kept)
    least_own_part = max(_LEAST_OWN_PART, clear_residual(2 * data.rounding[kept].max()))
    parameters = np.zeros(len(kept)) if start is None else start[kept]
    eta = problem.usual_start() if start is None else parameters @ Z + problem.offset
    for _ in range(_ITERATIONS):
        mu = family.curves.mean(eta)
        weights, score = prior * family.information(eta, mu), prior * family.score(y, eta, mu)
        root = _inverse_root(weighted_gram(Z, weights), least_own_part)
        if root is None:
            return None
        if start is None:
            # No parameters give R's means, so the first step goes all the way from zero.
            start = parameters = root @ (Z @ (score + weights * (eta - problem.offset)) @ root)
            eta = parameters @ Z + problem.offset
            continue
        effects = Z @ score @ root
        step, fall = root @ effects, effects @ effects
        parameters, moved = parameters + step, step @ Z
        if fall < _TOLERANCE and np.abs(moved).max() < _LAST_MOVE:
            deviance = max(float(family.deviance(y, mu, prior) - fall), 0.0)
            return Peak(kept, Z, parameters, root, deviance, 1.0, weights, score, {}), mu
        eta += moved
    return None


def _inverse_root(information: np.ndarray, least_own_part: float) -> np.ndarray | None:
    """Give L, with L L' the inverse, if each column is clear of the span of the others."""
    R, failed = lapack.dpotrf(information, clean=True)
    if failed:
        return None
    root: np.ndarray = lapack.dtrtri(R, overwrite_c=True)[0]
    inflation = (np.vecdot(root, root) * information.diagonal()).max()
    return root if inflation * least_own_part**2 < 1 else None
