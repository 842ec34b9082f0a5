"""`glm_nb`."""

from collections.abc import Sequence
from typing import Any, cast, get_args

import numpy as np

from regformula.boundary import public
from regformula.design.design import Design
from regformula.design.response import Response
from regformula.design.rows import Frame, NaAction
from regformula.errors import DataError, DataWarning, one_of, warn
from regformula.frames.caller import Env
from regformula.kinds.anova_tables import likelihood_ratios
from regformula.kinds.glm.kind import Glm
from regformula.kinds.likelihood.kind import LikelihoodKind
from regformula.kinds.likelihood.likelihood import Likelihood
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.kinds.likelihood.scorer import LikelihoodScorer
from regformula.kinds.negative_binomial.fit import CountEstimates, CountFit, at_theta, family_at
from regformula.kinds.negative_binomial.likelihood import CountLikelihood, CountLink
from regformula.kinds.negative_binomial.loss import CountLoss
from regformula.kinds.problems import Ends
from regformula.language.syntax import Expression
from regformula.language.terms import FormulaLike
from regformula.language.values import Value
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.marginal import KNOWN_SHAPE
from regformula.models.model import Model
from regformula.numerics.arrays import Numbers
from regformula.numerics.families import poisson
from regformula.protocols.estimates import Estimates, Parameter
from regformula.protocols.kind import NO_DATA, Columns, Fit, Kind, Stored
from regformula.protocols.nested_tests import AnovaTest, F
from regformula.protocols.scorer import Blocks
from regformula.protocols.scores import Scores
from regformula.protocols.traits import DefaultTests
from regformula.tables.cells import Format
from regformula.tables.table import Table


class _CountScorer(LikelihoodScorer):
    def printed_deviances(self, models: Sequence[Blocks], scores: Scores) -> Numbers:
        likelihood = cast(CountLikelihood, self._fitter.likelihood)
        perfect = likelihood.of_perfect_fit(np.array([self.own_of(model) for model in models]))
        return np.maximum(scores.deviance + 2 * perfect, 0)


class NegativeBinomial(LikelihoodKind):
    function, description = "glm.nb", "a negative binomial model"
    options = ("link",)
    prediction_types, residual_types = Glm.prediction_types, Glm.residual_types
    scorer_class, n_dispersions = _CountScorer, 1
    tests, has_leverages = DefaultTests(wald=F), True

    def __init__(self, link: object) -> None:
        self.link: CountLink = one_of("link", link, get_args(CountLink.__value__))
        self.header = (f"Model: negative binomial, link: {self.link}",)
        self.has_one_peak = self.link == "log"
        self.loss, self._counts = CountLoss(self.link), Glm(poisson(self.link))

    def changed(self, **options: Any) -> Kind:
        return NegativeBinomial(options["link"])

    def restored(self, stored: Stored) -> Fit:
        theta, error = map(stored.particulars.number, ("theta", "theta_error"))
        estimates = CountEstimates.restored(
            stored, family_at(theta, self.link), ancillary=np.array([theta]), theta_error=error
        )
        return CountFit(self, stored.recipe, estimates, stored.remembered, NO_DATA)

    def shared_with(self, other: Kind) -> Kind | None:
        return self if isinstance(other, NegativeBinomial) and other.link == self.link else None

    def extends(self, other: Kind) -> bool:
        return other.family == self._counts.family

    def parameters(self, width: int, intercept: bool, classes: tuple[str, ...]) -> list[Parameter]:
        return self._counts.parameters(width, intercept, classes)

    def likelihood(self, frame: Frame, strata: tuple[str, ...]) -> Likelihood:
        return CountLikelihood(frame.y, frame.prior_weights, self.link)

    def ends(self, frame: Frame) -> Ends:
        return {0: "0"}

    def estimates(self, maximum: Maximum, maximizer: Maximizer, blocks: Blocks) -> Estimates:
        return at_theta(maximum, maximizer, blocks)[0]

    def assembled(self, design: Design, maximum: Maximum, maximizer: Maximizer) -> Fit:
        estimates, result = at_theta(maximum, maximizer, design.blocks)
        trouble = None if maximum.sound else self.warning(maximum, maximizer.frame, design.blocks)
        return CountFit(self, design.recipe, estimates, design, result, trouble=trouble)

    def between_models(self, fits: Sequence[Fit], *, tested: bool) -> Table:
        def own_columns(ordered: Sequence[Fit]) -> Columns:
            estimates = [cast(CountEstimates, fit.estimates) for fit in ordered]
            return {
                "theta": (Format.NUMBER, [each.theta for each in estimates]),
                "Resid. df": (Format.NUMBER, [each.df_residual for each in estimates]),
                "2 x log-lik.": (Format.NUMBER, [2 * each.log_likelihood for each in estimates]),
            }

        title = "Negative Binomial Models"
        return likelihood_ratios(fits, title, tested=tested, of_fits=own_columns, df_heading="df")

    def terms_in_order(self, fit: Fit, test: AnovaTest | None) -> Table:
        known = fit.with_known_shape()
        return known.kind.anova([known], test)._with_notes([KNOWN_SHAPE])

    def check_type(self, value: Value, node: Expression, library: str) -> None:
        self._counts.check_type(value, node, library)

    def check_classes(self, label: str, classes: tuple[str, ...]) -> None:
        """Counts have none."""

    def read(self, value: Value, label: str, classes: tuple[str, ...]) -> Response:
        return self._counts.read(value, label, classes)

    def check_values(self, y: np.ndarray, weights: np.ndarray | None, label: str) -> None:
        if y.min() < 0:
            raise DataError(
                f"Counts are 0 or more, and {label!r} goes down to {y.min():g}. "
                "Leave those rows out with `subset`."
            )
        if not y.any():
            raise DataError(
                f"The response {label!r} is 0 in every row, so it has nothing to model."
            )
        if np.any(np.abs(y - np.round(y)) > 1e-3):
            warn(
                f"The counts of {label!r} are not whole numbers, so the likelihood and its AIC do "
                "not hold. Model the counts with an offset, or use a quasipoisson glm.",
                DataWarning,
            )


class NegativeBinomialModel(Model):
    """A model from `glm_nb`."""

    _fit: CountFit

    @property
    def theta(self) -> float:
        """The shape. It is infinite if the counts are not overdispersed."""
        return self._fit.estimates.theta

    @property
    def theta_se(self) -> float:
        """The standard error of theta."""
        return self._fit.estimates.theta_error


@public
def glm_nb(
    formula: FormulaLike,
    data: Any = None,
    *,
    link: CountLink = "log",
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    env: Env = None,
) -> NegativeBinomialModel:
    """Fit counts of variance `mu + mu^2 / theta`, and estimate theta, as MASS's `glm.nb` does.

    Parameters
    ----------
    formula, data, weights, subset, offset, contrasts, na_action, env
        As for `lm`.
    link : {"log", "sqrt", "identity"}

    Examples
    --------
    >>> round(glm_nb("Days ~ Eth + Age", datasets.quine()).theta, 3)
    1.249
    """
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    fit = fit_formula(NegativeBinomial(link), formula, data, env, na_action=na_action, **arguments)
    return NegativeBinomialModel(fit)
