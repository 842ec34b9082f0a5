"""Tests a search's moves by Wald's test, with a robust covariance of the larger model of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regformula.design.design import Design
from regformula.errors import ArgumentError, ModelError, silenced
from regformula.language.terms import term_label
from regformula.models.clusters import Clustered
from regformula.models.covariance import VcovLike, hc_type, with_vcov
from regformula.models.model import Model
from regformula.models.wald import TOO_MANY_CONSTRAINTS, parameters_of, wald_test
from regformula.protocols.kind import Fit, Kind
from regformula.protocols.nested_tests import F, Result
from regformula.protocols.scorer import Scorer
from regformula.selection.scope import Candidate, Scope


def vcov_for_search(vcov: VcovLike, design: Design) -> VcovLike:
    """Check that a covariance can be made for any model, on any of these rows."""
    frame = design.rows.in_memory("A robust covariance")
    if isinstance(vcov, str):
        return hc_type(vcov, "vcov")
    if isinstance(vcov, Clustered):
        return vcov._bound(frame)
    if not callable(vcov):
        raise ArgumentError(
            "One matrix cannot serve every model of a search. Give `vcov` as a name, such as "
            "'HC3', as clustered(...) or as a function of the fit."
        )
    return vcov


@dataclass(frozen=True, eq=False)
class WaldMoves:
    kind: Kind
    design: Design
    scope: Scope
    scorer: Scorer
    vcov: VcovLike

    def __post_init__(self) -> None:
        if not self.scope.stable:
            raise ModelError(
                "Where a formula lacks margins or an intercept, a move can code the other factors "
                "anew, and then has no Wald test. Add what it lacks, or leave out `vcov`."
            )

    def _fit(self, model: Candidate) -> Fit | None:
        """Fit a model with its robust covariance, unless it leaves no residuals."""
        design = replace(self.design, formula=self.scope.formula_of(model))
        with silenced():
            fit = self.kind.fit(design, self.scorer)
            if fit.n_observations <= fit.estimates.rank:
                return None
            return with_vcov(Model(fit), self.vcov)._fit

    def __call__(self, model: Candidate, terms: Sequence[int]) -> Result:
        """Test each term: in the model if it is there, and otherwise once it is added."""
        current = self._fit(model) if set(model).intersection(terms) else None
        form = F if isinstance(self.vcov, Clustered) else self.kind.tests.p_rule
        columns = np.full((3, len(terms)), np.nan)
        for i, term in enumerate(terms):
            fit = current if term in model else self._fit(self.scope.toggled(model, term))
            if fit is None:
                continue
            place = self.scope.find(fit.recipe.formula.terms).index(term)
            statistic, df = wald_test(fit, parameters_of(fit, [place]))
            covariance = fit.estimates.covariance
            residual_df = covariance.df if covariance.sets_df else fit.estimates.df_residual
            columns[:, i] = statistic, df, residual_df
            if np.isnan(statistic):
                label = term_label(self.scope.terms[term])
                problem = f"{label!r} has no test, so it cannot move. {TOO_MANY_CONSTRAINTS}"
                self.scorer.problems[problem] = None
        return Result(form, *columns)
