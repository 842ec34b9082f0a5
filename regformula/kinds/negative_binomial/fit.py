"""A fitted negative binomial model: the glm at its theta, with MASS's printed forms."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np

from regformula.errors import DataError
from regformula.kinds.glm.fit import GlmFit
from regformula.kinds.glm.irls import IrlsFit, irls
from regformula.kinds.glm.kind import Glm
from regformula.kinds.glm.problem import Problem
from regformula.kinds.glm.results import glm_estimates
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.kinds.mean.estimates import MeanEstimates
from regformula.kinds.negative_binomial.likelihood import CountLikelihood, CountLink
from regformula.kinds.printing import call_text
from regformula.language.syntax import Constant, Name
from regformula.numerics.distributions import chi_square_tail
from regformula.numerics.families import Family, negative_binomial
from regformula.numerics.links import LINKS
from regformula.protocols.scorer import Blocks
from regformula.protocols.scores import Scores
from regformula.protocols.views import Check
from regformula.tables.numbers import format_number
from regformula.tables.table import Part, note_lines

# The square of a mean has to be finite.
_LARGEST_MEAN = 1e140
_NO_OVERDISPERSION = (
    "The counts are not overdispersed, so theta is infinite and this is the Poisson fit. "
    "Use glm(..., family='poisson')."
)


@dataclass(frozen=True, eq=False)
class CountEstimates(MeanEstimates):
    """Its one ancillary parameter is theta."""

    theta_error: float

    @property
    def theta(self) -> float:
        return float(self.ancillary[0])

    @property
    def neg2_log_lik(self) -> float:
        # The AIC that R's `step` prints does not charge for theta.
        return -2 * self.log_likelihood

    @property
    def particulars(self) -> dict[str, Any]:
        return super().particulars | {"theta": self.theta, "theta_error": self.theta_error}

    def scores(self, n_terms: int) -> Scores:
        # Deviances at different thetas cannot be compared, and likelihoods can.
        return super().scores(n_terms)._replace(root_deviance=np.sqrt(max(self.neg2_log_lik, 0)))


def family_at(theta: float, link: CountLink) -> Family:
    if np.isposinf(theta):
        return Family("poisson", link)
    return replace(negative_binomial(theta, link), unit_dispersion=True)


def at_theta(
    maximum: Maximum, maximizer: Maximizer, blocks: Blocks
) -> tuple[CountEstimates, IrlsFit]:
    """Finish with the glm at the estimated theta, whose standard errors are those that R gives."""
    likelihood, frame = cast(CountLikelihood, maximizer.likelihood), maximizer.frame
    theta, eta = maximum.coefficients.ancillary, maximum.start.predictor + frame.offsets
    if LINKS[likelihood.link].mean(eta).max() > _LARGEST_MEAN:
        raise DataError(
            "The best fit has means too large to work with, so the model is far from these counts. "
            "Give it an intercept, and check the scale of any offset."
        )
    family, error = family_at(float(theta.values[0]), likelihood.link), np.nan
    if family.theta is not None:
        curvature = likelihood.at(eta, maximum.start.own).information(np.empty((0, frame.n)))
        error = float(np.abs(theta.by_own[0, 0]) / np.sqrt(curvature[0, 0]))
    fit = irls(Problem.of(family, frame, blocks, maximizer.intercept), eta)
    plain = glm_estimates(family, frame, fit)
    values = {field.name: getattr(plain, field.name) for field in fields(plain)}
    values |= {"ancillary": theta.values, "n_parameters": plain.rank + 1}
    if maximum.optimum.converged:
        values["log_likelihood"] = maximum.optimum.log_likelihood
    return CountEstimates(**values, theta_error=error), fit


@dataclass(frozen=True, eq=False)
class CountFit(GlmFit):
    estimates: CountEstimates
    # What went wrong in the search for theta, if anything did.
    trouble: str | None = None

    @property
    def family(self) -> Family:
        return self.estimates.family

    def with_known_shape(self) -> GlmFit:
        plain = glm_estimates(self.estimates.family, self._frame, self.irls)
        return GlmFit(Glm(plain.family), self.recipe, plain, self.design, self.irls)

    def problems(self) -> list[str]:
        found = super().problems() or ([self.trouble] if self.trouble else [])
        return found + self._limit_notes()

    def _limit_notes(self) -> list[str]:
        return [_NO_OVERDISPERSION] if np.isinf(self.estimates.theta) else []

    def _dispersion(self) -> Check:
        """Test against the Poisson. That is on a boundary, which halves p (Lawless 1987)."""
        poisson = Glm(Family("poisson", self.estimates.family.link)).fit(self.design).estimates
        gain = max(2 * (self.estimates.log_likelihood - poisson.log_likelihood), 0)
        if not np.isfinite(gain):
            return Check("LRT of Poisson", np.nan, 1)
        if np.isinf(self.estimates.theta):
            return Check("LRT of Poisson", 0, 1, 1)
        return Check("LRT of Poisson", gain, 1, chi_square_tail(gain, 1) / 2)

    def _link_test(self) -> Check:
        return self.with_known_shape()._link_test()

    def _call(self) -> str:
        theta, link = self.estimates.theta, Name(self.estimates.family.link)
        start = {"init.theta": Constant(float(f"{theta:.10g}"))} if np.isfinite(theta) else {}
        order = "formula data weights subset na.action offset contrasts init.theta link"
        return call_text(self.design, order, link=link, **start)

    def printed(self, notes: Sequence[str]) -> list[Part]:
        return super().printed([*self._limit_notes(), *notes])

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        theta, error = self.estimates.theta, self.estimates.theta_error
        decimals = max(2 - int(np.floor(np.log10(error))), 0) if 0 < error < np.inf else 0

        twice = round(2 * self.estimates.log_likelihood, 3)

        def rounded(value: float) -> str:
            return f"{value:.{decimals}f}" if np.isfinite(value) else format_number(value)

        return [
            *super().summarised([]),
            "",
            f"              Theta:  {rounded(theta)}",
            f"          Std. Err.:  {rounded(error)}",
            "",
            f" 2 x log-likelihood:  {twice:.{max(decimals, 3)}f}",
            *note_lines([*self._limit_notes(), *notes]),
        ]
