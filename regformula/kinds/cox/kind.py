"""`coxph`."""

from collections.abc import Sequence
from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from regformula.boundary import public
from regformula.design.coding import factors_of
from regformula.design.design import Design
from regformula.design.response import Response
from regformula.design.rows import Frame, NaAction, Rows
from regformula.errors import DataError, FormulaError, ModelError, one_of
from regformula.frames.caller import Env
from regformula.kinds.cox.estimates import CoxEstimates, has_sampling_weights
from regformula.kinds.cox.fit import CoxFit
from regformula.kinds.cox.likelihood import PartialLikelihood, Ties
from regformula.kinds.cox.loss import CoxLoss
from regformula.kinds.cox.tables import between_models, terms_in_order
from regformula.kinds.likelihood.kind import LikelihoodKind
from regformula.kinds.likelihood.likelihood import Likelihood
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.kinds.problems import (
    infinite_estimates,
    moving_blocks,
    parting_threshold,
    pure_levels,
    term_listing,
)
from regformula.language.deparse import deparse
from regformula.language.survival import is_survival
from regformula.language.syntax import Call, Expression
from regformula.language.terms import Formula, FormulaLike
from regformula.language.values import Value, array_of
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.model import Model
from regformula.protocols.estimates import Parameter, plain_slopes
from regformula.protocols.kind import NO_DATA, Fit, Kind, Stored
from regformula.protocols.nested_tests import AnovaTest
from regformula.protocols.scorer import Blocks
from regformula.tables.table import Table


class Cox(LikelihoodKind):
    function, description, observation_name = "coxph", "a Cox model", "event"
    options = ("ties",)
    prediction_types = ("lp", "risk", "survival")
    residual_types = ("martingale", "deviance")

    def __init__(self, ties: object) -> None:
        self.ties: Ties = one_of("ties", ties, get_args(Ties.__value__))
        self.header = (f"Model: Cox, ties: {self.ties}",)
        self.loss = CoxLoss(self.ties)

    def changed(self, **options: Any) -> Kind:
        return Cox(options["ties"])

    def restored(self, stored: Stored) -> Fit:
        estimates = CoxEstimates.of_stored(stored)
        return CoxFit(
            self, stored.recipe, estimates, stored.remembered, NO_DATA, self.ties, NO_DATA
        )

    def shared_with(self, other: Kind) -> Kind | None:
        return self if isinstance(other, Cox) and other.ties == self.ties else None

    def observations(self, rows: Rows) -> float:
        def events(part: Frame) -> float:
            copies = 1 if part.copies is None else part.copies[part.positions]
            return float(np.sum(part.y * copies))

        return int(sum(rows.map(events)))

    def parameters(self, width: int, intercept: bool, classes: tuple[str, ...]) -> list[Parameter]:
        return list(plain_slopes(width))

    def likelihood(self, frame: Frame, strata: tuple[str, ...]) -> Likelihood:
        return PartialLikelihood.of(frame, strata, self.ties)

    def estimates(self, maximum: Maximum, maximizer: Maximizer, blocks: Blocks) -> CoxEstimates:
        return CoxEstimates.of_maximum(maximum, maximizer, blocks)

    def assembled(self, design: Design, maximum: Maximum, maximizer: Maximizer) -> Fit:
        estimates = self.estimates(maximum, maximizer, design.blocks)
        likelihood = cast(PartialLikelihood, maximizer.likelihood)
        return CoxFit(self, design.recipe, estimates, design, maximum, self.ties, likelihood)

    def warning(self, maximum: Maximum, frame: Frame, blocks: Blocks) -> str:
        """The log-likelihood is concave, so only an infinite estimate keeps it from a peak."""
        suspects, is_censored = moving_blocks(maximum.next_step, frame, blocks), frame.y == 0
        places = [
            pure_levels(block, frame, is_censored)
            if factors_of(frame.codings).issuperset(block.term)
            else parting_threshold(block, frame, is_censored, others_can_move=False)
            for block in suspects
        ]
        if found := [place for place in places if place]:
            return infinite_estimates(f"There are no events where {'; or where '.join(found[:3])}")
        terms = term_listing(suspects)
        return infinite_estimates(f"The order of some events is predicted perfectly by {terms}")

    def ratio_caveat(self, rows: Rows) -> str | None:
        if not has_sampling_weights(rows.in_memory("coxph()")):
            return None
        return (
            "Weights that are not whole numbers are sampling weights, under which the likelihood "
            "ratio test does not hold. Anova() makes robust Wald tests."
        )

    def anova(self, fits: Sequence[Fit], test: AnovaTest | None) -> Table:
        if caveat := self.ratio_caveat(fits[0].design.rows):
            raise ModelError(caveat)
        return super().anova(fits, test)

    def between_models(self, fits: Sequence[Fit], *, tested: bool) -> Table:
        return between_models(fits, tested=tested)

    def terms_in_order(self, fit: Fit, test: AnovaTest | None) -> Table:
        return terms_in_order(fit, tested=test is not None)

    def stratifies(self, variable: Expression) -> bool:
        return isinstance(variable, Call) and variable.function.rpartition("::")[2] == "strata"

    def check_formula(self, formula: Formula) -> None:
        if not formula.intercept:
            raise FormulaError(
                "A Cox model's baseline hazard is its intercept, and cannot be removed. "
                "Leave `0 +` or `- 1` out of the formula."
            )

    def check_type(self, value: Value, node: Expression, library: str) -> None:
        if not is_survival(value):
            raise DataError(
                f"The response {deparse(node)!r} is not a time to an event. Write "
                "Surv(time, event), or Surv(start, stop, event)."
            )

    def check_classes(self, label: str, classes: tuple[str, ...]) -> None:
        """A time to an event has none."""

    def read(self, value: Value, label: str, classes: tuple[str, ...]) -> Response:
        *starts, stops, events = columns = array_of(value)
        times = np.array([starts[0] if starts else np.full(len(stops), -np.inf), stops])
        return Response(np.where(np.isnan(columns).any(axis=0), np.nan, events), times=times)

    def check_values(self, y: np.ndarray, weights: np.ndarray | None, label: str) -> None:
        if not y.any():
            raise DataError(
                f"{label} has no events in the rows used: all {len(y):,} are censored. Check the "
                "coding of the event, which is TRUE, 1 of 0 and 1, or 2 of 1 and 2."
            )


class CoxModel(Model):
    """A model from `coxph`. Its `nobs` counts the events."""

    _fit: CoxFit

    @property
    @public
    def concordance(self) -> float:
        """Of two rows at risk, how often the one with the event has the higher predictor."""
        return self._fit.concordance

    @property
    def fitted(self) -> "pd.Series[float]":
        """The linear predictors of the rows used."""
        return self.predict(type="lp")


@public
def coxph(
    formula: FormulaLike,
    data: Any = None,
    *,
    ties: Ties = "efron",
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    env: Env = None,
) -> CoxModel:
    """Fit a proportional hazards model, as the survival package does.

    Parameters
    ----------
    formula : str
        The response is `Surv(time, event)` or `Surv(start, stop, event)`. A term `strata(g)` gives
        each level of `g` a baseline hazard of its own.
    data, subset, offset, contrasts, na_action, env
        As for `lm`.
    ties : {"efron", "breslow"}
    weights : array or str, optional
        If any is not a whole number, the standard errors are robust.

    Examples
    --------
    >>> fit = coxph("Surv(time, status) ~ karno + strata(celltype)", datasets.veteran())
    >>> fit.coef.round(4).to_dict(), round(fit.concordance, 3)
    ({'karno': -0.0356}, 0.695)
    """
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    return CoxModel(fit_formula(Cox(ties), formula, data, env, na_action=na_action, **arguments))
