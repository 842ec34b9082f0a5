"""The estimates of `lm` and `glm`, which both end in a least-squares fit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from regformula.numerics.arrays import Numbers
from regformula.numerics.distributions import normal_constant
from regformula.numerics.families import GAUSSIAN, Family
from regformula.numerics.least_squares import LeastSquares
from regformula.numerics.system import column_norms
from regformula.numerics.triangle import Triangle
from regformula.protocols.estimates import Estimates, Explained, FStatistic
from regformula.protocols.kind import Stored
from regformula.protocols.nested_tests import Dispersion
from regformula.protocols.record import Damaged
from regformula.protocols.scores import Scores


@dataclass(frozen=True, eq=False)
class MeanEstimates(Estimates):
    # For a glm, this is the weighted fit of the last iteration.
    span: LeastSquares
    family: Family

    @classmethod
    def of(
        cls,
        solution: LeastSquares,
        family: Family,
        n: int,
        *,
        root_deviance: float,
        root_pearson: float,
        log_likelihood: float,
    ) -> Self:
        df = n - solution.rank
        estimated = Dispersion(root_pearson / np.sqrt(df) if df else np.nan, df)
        return cls(
            span=solution,
            level=solution.level,
            slopes=solution.slopes,
            ancillary=np.empty(0),
            nobs=n,
            rank=solution.rank,
            root_deviance=root_deviance,
            log_likelihood=log_likelihood,
            dispersion=Dispersion(1.0) if family.fixed_dispersion else estimated,
            n_parameters=solution.rank + (family.quasi or family.distribution.has_dispersion),
            family=family,
        )

    @classmethod
    def restored(cls, stored: Stored, family: Family, **more: Any) -> Self:
        fields, particulars = stored.fields, stored.particulars
        span, skip = fields["span"], int(stored.recipe.formula.intercept)
        if span.rank != fields["rank"]:
            raise Damaged("'covariance_root' has the wrong size for this model")
        solution = LeastSquares(
            **vars(span) | {"inverse": stored.root[span.kept + skip, skip:]},
            level=fields["level"],
            slopes=fields["slopes"],
            constant=float(stored.values[0]) if skip else 0.0,
            effects=particulars.array("effects", [len(span.kept)]),
            residual_norm=particulars.number("residual_norm"),
            noise=particulars.number("noise"),
        )
        fields = {**fields, "span": solution, "ancillary": np.empty(0), **more}
        return cls(**fields, family=family)

    @property
    def particulars(self) -> dict[str, Any]:
        span = self.span
        return {"effects": span.effects, "residual_norm": span.residual_norm, "noise": span.noise}

    @property
    def values(self) -> np.ndarray:
        return self.span.coefficients

    @cached_property
    def root(self) -> np.ndarray:
        if not self.span.null_space.size:
            return self.span.root
        root = np.full((len(self.values), self.rank), np.nan)
        root[self.span.estimable] = self.span.root
        return root

    def predictor_errors(self, X: np.ndarray) -> Numbers:
        span = self.span
        if self.robust is None:
            return column_norms(span.basis(X)) * self.dispersion.sigma
        constant = np.ones((int(span.intercept), X.shape[1]))
        return self.errors_of(span.estimable, np.concatenate([constant, X[span.kept]]))

    def response(self, eta: np.ndarray) -> Numbers:
        return self.family.curves.mean(eta)

    def response_slope(self, eta: np.ndarray) -> Numbers:
        return self.family.curves.slope(eta, self.response(eta))

    def scores(self, n_terms: int) -> Scores:
        scores = super().scores(n_terms)
        # All exact fits tie, so that no test is made of rounding error.
        is_exact = self.family.linear and self.span.exact
        return scores._replace(root_deviance=0.0) if is_exact else scores

    @property
    def explained(self) -> Explained:
        if not self.family.linear:
            return Explained()
        solution, df = self.span, int(self.df_residual)
        ratio = np.divide(solution.explained_norm, solution.residual_norm) ** 2
        unexplained = np.nan if solution.constant_response else 1 / (1 + ratio)
        # Each form keeps the digits that the other would lose.
        r_squared = ratio * unexplained if ratio < 1 else 1 - unexplained
        adjusted = 1 - unexplained * (self.nobs - solution.intercept) / (df or np.nan)
        test = None
        if terms_df := len(solution.kept):
            value = ratio * df / terms_df if df and not solution.constant_response else np.nan
            test = FStatistic(float(value), terms_df, df)
            if self.robust is not None:
                wald = self.wald_statistic(solution.estimable[solution.intercept :])
                test = FStatistic(wald / terms_df, terms_df, self.robust.df)
        sigma = solution.residual_norm / np.sqrt(df) if df else np.nan
        return Explained(float(r_squared), float(adjusted), float(sigma), test)


def profile_of_squares(root_rss: Numbers, n: float) -> Numbers:
    """Give n ln(RSS / n), the part of -2 log L that differs between least-squares fits."""
    return n * (2 * np.log(root_rss) - math.log(n))


def normal_log_likelihood(root_rss: float, n: int, log_weights: float) -> float:
    return float(-(profile_of_squares(root_rss, n) + normal_constant(n, log_weights)) / 2)


class SquaresEstimates(MeanEstimates):
    """Those of `lm`, whose `step` prints AIC without its constant."""

    @classmethod
    def of_triangle(cls, solution: LeastSquares, triangle: Triangle) -> Self:
        norm, n = solution.residual_norm, triangle.n
        log_likelihood = normal_log_likelihood(norm, n, triangle.log_weights)
        return cls.of(
            solution,
            GAUSSIAN,
            n,
            root_deviance=norm,
            root_pearson=norm,
            log_likelihood=log_likelihood,
        )

    @property
    def neg2_log_lik(self) -> float:
        return float(profile_of_squares(self.root_deviance, self.nobs))
