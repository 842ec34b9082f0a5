"""`glm`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from regformula.boundary import public
from regformula.design.design import Design
from regformula.design.rows import NaAction
from regformula.errors import ArgumentError, DataError, DataWarning, ModelError, warn
from regformula.frames.caller import Env
from regformula.kinds.anova_tables import DEVIANCE, between_models, terms_in_order
from regformula.kinds.glm.control import DEFAULT_CONTROL, Control, ControlLike, Start
from regformula.kinds.glm.fit import GlmFit
from regformula.kinds.glm.results import glm_estimates
from regformula.kinds.glm.score_test import score_statistics
from regformula.kinds.glm.scorer import GlmScorer
from regformula.kinds.glm.solver import Solver
from regformula.kinds.mean.estimates import MeanEstimates
from regformula.kinds.mean.kind import MeanKind
from regformula.kinds.mean.squares import SquaresScorer
from regformula.language.terms import FormulaLike
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.model import Model
from regformula.numerics.families import Family, FamilyLike, as_family, negative_binomial, quasi
from regformula.protocols.kind import NO_DATA, Fit, Kind, Stored
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, AnovaTest, F
from regformula.protocols.record import Record
from regformula.protocols.score_test import HasScoreTest, Pair
from regformula.protocols.scorer import Blocks, Folds, Scorer
from regformula.protocols.traits import DefaultTests, Headings
from regformula.tables.table import Table


class Glm(MeanKind, HasScoreTest):
    function = "glm"
    options = ("family", "start", "control")
    residual_types = ("deviance", "response", "pearson", "working", "partial")
    has_leverages = True

    def __init__(
        self, family: Family, control: Control = DEFAULT_CONTROL, start: Start | None = None
    ) -> None:
        super().__init__(family)
        self.solver = Solver(family, control, start)
        self._name = name = f"{family.name} ({family.variance})" if family.variance else family.name
        self.description = f"the {name} family with the {family.link} link"
        self.header = (f"Family: {name}, link: {family.link}",)
        self.tests = DefaultTests(
            nested=F if self.estimates_dispersion else LIKELIHOOD_RATIO,
            wald=F,
            p_rule=F if family.linear else LIKELIHOOD_RATIO,
        )
        # R cannot tell whether a negative binomial's dispersion is known.
        self.anova_tests_by_default = family.theta is None or family.fixed_dispersion
        ratio = "scaled dev." if self.estimates_dispersion else "LRT"
        self.headings = Headings(deviance="Deviance", likelihood_ratio=ratio)

    def changed(self, **options: Any) -> Kind:
        _, control, start = self.solver
        return Glm(
            as_family(options.get("family", self.family)),
            Control.read(options["control"]) if "control" in options else control,
            Start.read(options["start"]) if "start" in options else start,
        )

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.family)

    @classmethod
    def of_settings(cls, settings: Record) -> Self:
        link: Any = settings.text("link")
        if settings.has("theta"):
            family = negative_binomial(settings.number("theta"), link)
            return cls(replace(family, unit_dispersion=settings.flag("unit_dispersion")))
        if settings.has("variance"):
            return cls(quasi(link, settings.raw("variance")))
        return cls(replace(as_family(settings.text("name")), link=link))

    def restored(self, stored: Stored) -> Fit:
        estimates = MeanEstimates.restored(stored, self.family)
        return GlmFit(self, stored.recipe, estimates, stored.remembered, NO_DATA)

    def shared_with(self, other: Kind) -> Kind | None:
        return other if other.family == self.family else None

    def check_values(self, y: np.ndarray, weights: np.ndarray | None, label: str) -> None:
        name, law, low, high = self._name, self.family.distribution, y.min(), y.max()
        if law.has_trials and (low < 0 or high > 1):
            raise DataError(
                f"A binomial response lies from 0 to 1, and {label!r} runs from {low:g} to "
                f"{high:g}. Write I({label} == {high:g}) for an event, or "
                "cbind(successes, failures) for counts."
            )
        if low < law.low or (low == law.low and not law.ends):
            raise DataError(
                f"The {name} family needs a response {'of 0 or more' if law.ends else 'above 0'}, "
                f"and {label!r} goes down to {low:g}. Choose another family, or use `subset`."
            )
        if not law.has_deviance(y):
            warn(
                f"{label!r} has zeros, where the {name} family has no true deviance. The estimates "
                "hold, but tests by deviance do not. Use test='Rao', or summary()'s tests.",
                DataWarning,
            )
        if not (self.family.quasi or law.has_dispersion):
            counts = y * weights if law.has_trials and weights is not None else y
            if np.any(np.abs(counts - np.round(counts)) > 1e-3):
                hint = ", or give the numbers of trials as `weights`" if law.has_trials else ""
                warn(
                    f"The counts of {label!r} are not whole numbers, so the {name} likelihood and "
                    f"its AIC do not hold. Use family='{self.family.quasi_name}'{hint}.",
                    DataWarning,
                )

    def check_deviance(self, design: Design) -> None:
        if not self.family.distribution.has_deviance(design.rows.in_memory("A glm").y):
            raise ModelError(
                f"{design.formula.response_label!r} has zeros, where the {self._name} family has "
                "no true deviance to search by. Use glm_nb() or the quasipoisson family."
            )

    def check_likelihood(self, design: Design, criterion: str) -> None:
        if not self.family.distribution.can_give(design.rows.in_memory("A glm").y):
            name = self.family.name
            raise ModelError(
                f"Every model's {criterion} is infinite, because the {name} response "
                f"{design.formula.response_label!r} is not whole numbers. Model the counts with "
                f"an offset, or use the quasi{name} family with criterion='p' or 'cv'."
            )

    def fit(self, design: Design, scorer: Scorer | None = None) -> GlmFit:
        frame = design.rows.in_memory("A glm")
        model = frame, design.blocks, design.formula.intercept
        solver = self.solver.checked(*model)
        kind = self if solver is self.solver else Glm(*solver)
        result = solver.fit(*model)
        estimates = glm_estimates(self.family, frame, result)
        return GlmFit(kind, design.recipe, estimates, design, result, solver.as_code(*model))

    def scorer(
        self,
        design: Design,
        scope: Blocks,
        *,
        folds: Folds | None = None,
        press: bool = False,
        fit: Fit | None = None,
    ) -> Scorer:
        if self.family.linear:
            return SquaresScorer(self, design, scope, folds, press=press, whole_aic=True)
        return GlmScorer(self, self.solver, design, scope, folds)

    def score_statistics(self, pairs: Iterable[Pair]) -> np.ndarray:
        return np.fromiter(score_statistics(self.solver, pairs), float)

    def anova(self, fits: Sequence[Fit], test: AnovaTest | None) -> Table:
        if len(fits) > 1:
            return between_models(fits, test, DEVIANCE)
        return terms_in_order(fits[0], test, f"Model: {self.family.name}, link: {self.family.link}")


@public
def glm(
    formula: FormulaLike,
    data: Any = None,
    family: FamilyLike = "gaussian",
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    start: ArrayLike | None = None,
    control: ControlLike | None = None,
    env: Env = None,
) -> Model:
    """Fit a generalized linear model.

    Parameters
    ----------
    formula, data, weights, subset, offset, contrasts, na_action, env
        As for `lm`. A binomial response is 0/1, logical, two labels (the second is the event),
        a proportion with the trials as `weights`, or `cbind(successes, failures)`.
    family : str or Family
        `gaussian`, `binomial`, `poisson`, `Gamma`, `inverse_gaussian`, `quasibinomial` or
        `quasipoisson`, by name or as `binomial(link="probit")`. Also `quasi(link, variance)` and
        `negative_binomial(theta)`.
    start : array, optional
        A starting value for each coefficient. Models with other coefficients, such as a search
        makes from this one, start as usual.
    control : dict, optional
        `epsilon`, the relative change in deviance that ends the iterations (1e-8), and `maxit`,
        their limit (25).

    Examples
    --------
    >>> glm("am ~ wt", mtcars, "binomial").coef.round(3).to_dict()
    {'(Intercept)': 12.04, 'wt': -4.024}
    """
    if isinstance(data, str | Family) or callable(data):
        raise ArgumentError("The data come before the family: glm('y ~ x', data, 'binomial').")
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    kind = Glm(as_family(family), Control.read(control), Start.read(start))
    return Model(fit_formula(kind, formula, data, env, na_action=na_action, **arguments))
