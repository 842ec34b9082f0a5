"""A fitted generalized linear model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from regformula.design.rows import Frame
from regformula.errors import DataError
from regformula.kinds.glm.irls import IrlsFit, irls
from regformula.kinds.glm.problem import Problem
from regformula.kinds.glm.results import glm_warning
from regformula.kinds.mean.checks import checks_of_mean, checks_of_squares, powers
from regformula.kinds.mean.fit import MeanFit, RowValues
from regformula.kinds.mean.panels import mean_panels
from regformula.kinds.printing import call_text, missingness_lines
from regformula.kinds.problems import near_aliasing
from regformula.language.syntax import Call, Constant, Expression
from regformula.numerics.distributions import chi_square_tail
from regformula.numerics.families import Family, as_family
from regformula.numerics.triangle import Chunk
from regformula.protocols.kind import Profile
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO
from regformula.protocols.scorer import Blocks
from regformula.protocols.views import Check, Panel
from regformula.tables.numbers import format_number, format_numbers, format_rounded
from regformula.tables.table import Part, note_lines


def _family_call(family: Family) -> Expression:
    """Write a family as R code."""
    link = Constant(family.link)
    if family.theta is not None:
        if family.link == "log":
            return Call("negative.binomial", (Constant(family.theta),), (None,))
        return Call("negative.binomial", (Constant(family.theta), link), (None, "link"))
    if as_family(family.name) == family:
        return Constant(family.name)
    if family.variance is not None:
        return Call(family.name, (link, Constant(family.variance)), ("link", "variance"))
    return Call(family.name, (link,), ("link",))


@dataclass(frozen=True, eq=False)
class GlmFit(MeanFit):
    irls: IrlsFit
    # The arguments of its call that steered the iterations.
    steering: Mapping[str, Expression] = field(default_factory=dict)

    @property
    def _frame(self) -> Frame:
        return self.design.rows.in_memory("A glm")

    def _problem(self, blocks: Blocks) -> Problem:
        return Problem.of(self.estimates.family, self._frame, blocks, self.recipe.formula.intercept)

    @cached_property
    def row_values(self) -> RowValues:
        frame, eta, mu = self._frame, self.irls.eta, self.irls.mu
        return RowValues(frame.row_labels, frame.y, frame.prior_weights, eta, mu, frame.y - mu)

    def leverage_weights(self) -> np.ndarray:
        return self.irls.working_weights

    def _working(self, rows: slice, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        chunk.X[:] -= self.estimates.span.center[:, None]
        eta, mu = self.irls.eta[rows], self.irls.mu[rows]
        residuals = (self._frame.y[rows] - mu) / self.estimates.family.curves.slope(eta, mu)
        return self.irls.working_weights[rows], residuals

    @cached_property
    def null_deviance(self) -> float:
        family, null = self.estimates.family, self._problem([])
        if not null.intercept:
            return float(family.deviance(null.y, family.curves.mean(null.offset), null.weights))
        if null.offset.any():
            return irls(null, self.irls.eta).deviance
        mean = np.full(len(null.y), np.average(null.y, weights=null.weights))
        return float(family.distribution.unit_deviance(null.y, mean) @ null.weights)

    @property
    def _null_df(self) -> int:
        return self.design.rows.n - self.recipe.formula.intercept

    def problems(self) -> list[str]:
        if self.irls.sound:
            return self._exactness() + near_aliasing(self.recipe, self.estimates.span)
        # Under separation the weights vanish, and columns look alike for that reason alone.
        warning = glm_warning(self.estimates.family, self.irls, self._frame, self.recipe.blocks)
        return [warning, *self._exactness()]

    def profile(self, parameter: int) -> Profile | None:
        solution, family = self.estimates.span, self.estimates.family
        if not family.distribution.has_deviance(self._frame.y):
            return None
        whole = self._problem(self.recipe.blocks)
        X = whole.X[solution.kept]
        if solution.intercept:
            X = np.concatenate([np.ones((1, X.shape[1])), X])
        j = int(np.searchsorted(solution.estimable, parameter))
        intercept = solution.intercept and j > 0
        rest = np.delete(X, [0, j] if intercept else [j], 0)
        problem = whole._replace(X=rest, intercept=intercept, precision=None)
        # How the predictor moves, to first order, when the others follow this coefficient.
        covariances = solution.root @ solution.root[j]
        direction = covariances / covariances[j] @ X

        def deviance(change: float) -> float:
            start = self.irls.eta + change * direction
            at_start = family.deviance(whole.y, family.curves.mean(start), whole.weights)
            usable = start if np.isfinite(at_start) and self.irls.sound else None
            offset = whole.offset + (self.estimates.values[parameter] + change) * X[j]
            try:
                return irls(problem._replace(offset=offset), usable).deviance
            except DataError:
                return np.nan

        return deviance

    def statistics(self) -> Mapping[str, float]:
        return {"null_deviance": self.null_deviance, "df_null": self._null_df}

    def checks(self) -> Mapping[str, Check]:
        if self.estimates.family.linear:
            return checks_of_mean(self, partial(checks_of_squares, self))
        return checks_of_mean(
            self, lambda: {"Dispersion": self._dispersion(), "Curvature": self._link_test()}
        )

    def _dispersion(self) -> Check:
        family, pearson, df = self.estimates.family, self.irls.pearson, self.estimates.df_residual
        single_trials = family.distribution.has_trials and np.isin(self._frame.y, (0, 1)).all()
        if not family.fixed_dispersion or single_trials:
            return Check("Pearson / df", pearson / df, df)
        with_likelihood = "" if family.distribution.has_trials else "glm_nb(), or "
        finding = (
            f"The response is overdispersed. Try {with_likelihood}family='{family.quasi_name}'."
        )
        return Check("Pearson / df", pearson / df, df, chi_square_tail(pearson, df), finding)

    def _link_test(self) -> Check:
        """Do Pregibon's test: whether the square of the linear predictor adds anything."""
        estimates, problem = self.estimates, self._problem(self.recipe.blocks)
        X = problem.X[estimates.span.kept]
        if len(X):
            square = powers(self.irls.eta - problem.offset, 2, centre=problem.intercept)
            X = np.concatenate([X, square])
        larger = irls(problem._replace(X=X, precision=None))
        scores = self.scores._replace(rank=larger.linear.rank, root_deviance=larger.deviance**0.5)
        result = LIKELIHOOD_RATIO.between(self.scores, scores, estimates.nobs, estimates.dispersion)
        if not result.df:
            return Check("Link test", np.nan, 0)
        finding = "The fit misses a curve. Try another link, a power or an interaction."
        return Check("Link test", result.statistic, result.df, result.p, finding)

    def panels(self) -> list[Panel]:
        return mean_panels(self, normal_errors=False)

    def _call(self) -> str:
        order = "formula family data weights subset na.action start offset control contrasts"
        family = _family_call(self.estimates.family)
        return call_text(self.design, order, family=family, **self.steering)

    def printed(self, notes: Sequence[str]) -> list[Part]:
        estimates = self.estimates
        null, residual, aic = (
            format_rounded(value, 4, missing)
            for value, missing in (
                (self.null_deviance, "NaN"),
                (estimates.deviance, "NaN"),
                (estimates.criterion(2), "NA"),
            )
        )
        return [
            *("", f"Call:  {self._call()}", ""),
            *(self._printed_coefficients() if self.names else ["No coefficients", ""]),
            "",
            f"Degrees of Freedom: {self._null_df} Total (i.e. Null);  "
            f"{estimates.df_residual} Residual",
            *missingness_lines(self.design),
            f"Null Deviance:\t    {null}",
            f"Residual Deviance: {residual} \tAIC: {aic}",
            *note_lines(notes),
        ]

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        estimates = self.estimates
        null, residual = format_numbers([self.null_deviance, estimates.deviance], 5, "NaN")
        df = str(estimates.df_residual).rjust(len(str(self._null_df)))
        dispersion = format_number(np.square(estimates.dispersion.sigma), missing="NaN")
        return [
            *("", "Call:", self._call(), ""),
            *self._summarised_coefficients(),
            "",
            f"(Dispersion parameter for {estimates.family.name} family taken to be {dispersion})",
            "",
            f"    Null deviance: {null}  on {self._null_df}  degrees of freedom",
            f"Residual deviance: {residual}  on {df}  degrees of freedom",
            *missingness_lines(self.design),
            f"AIC: {format_number(estimates.criterion(2), 5)}",
            "",
            f"Number of Fisher Scoring iterations: {self.irls.iterations}",
            *note_lines(notes),
            "",
        ]
