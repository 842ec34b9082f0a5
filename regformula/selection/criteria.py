"""What a search prefers. A criterion gives each move a key; the lowest wins if it is below zero."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy import special

from regformula.design.design import Design
from regformula.errors import (
    ModelError,
)
from regformula.kinds.glm.overdispersion import can_be_overdispersed, overdispersion
from regformula.models.covariance import VcovLike
from regformula.models.likelihood import small_sample_penalty
from regformula.numerics.arrays import Numbers
from regformula.protocols.kind import Kind
from regformula.protocols.loss import Loss, Measures, held_out_column
from regformula.protocols.nested_tests import Result
from regformula.protocols.scorer import Scorer
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits
from regformula.selection.scope import Candidate, Scope
from regformula.tables.cells import Format

type InformationName = Literal["aic", "aicc", "bic", "ebic", "qaic", "qaicc"]
type RankingName = InformationName | Literal["cp", "adj_r2", "press", "cv"]
type CriterionName = RankingName | Literal["p"]
type Alpha = float | tuple[float, float]

_LARGEST_EXPONENT = 600


class Shown(NamedTuple):
    """A criterion as users know it."""

    heading: str
    values: Numbers
    less_is_better: bool = True
    format: Format = Format.AMOUNT


@dataclass(frozen=True)
class Criterion(ABC):
    """A rule that ranks models. `on` fills in what it needs to know of the data."""

    # Its name is also that of its column in a report.
    name: ClassVar[str]
    title: ClassVar[str]

    needs_likelihood: ClassVar[bool] = False
    needs_sums_of_squares: ClassVar[bool] = False
    # What the scorer's error has to be.
    needs_press: ClassVar[bool] = False
    needs_folds: ClassVar[bool] = False
    # Whether it charges for terms as well as for parameters.
    counts_terms: ClassVar[bool] = False
    # Whether it judges moves by a test, and so cannot rank models that are not nested.
    tests_moves: ClassVar[bool] = False
    # Whether it is shown on the scale of -2 log L, where two decimals are enough.
    is_like_aic: ClassVar[bool] = True
    # Whether a difference of d in it makes one model exp(d / 2) times as likely as another.
    gives_weights: ClassVar[bool] = False

    n: float = field(default=0, kw_only=True)
    n_dispersions: int = field(default=0, kw_only=True)
    needs_residuals: bool = field(default=False, kw_only=True)

    @abstractmethod
    def _unlimited(self, scores: Scores) -> Numbers:
        """Give `value`, were no model too large."""

    def value(self, scores: Scores) -> Numbers:
        """Give the criterion where it has a standard scale, and else n times a log, as AIC is."""
        return np.where(self.too_large(scores.rank), np.inf, self._unlimited(scores))

    def keys(
        self, before: Scores, after: Scores, adding: np.ndarray, allowed: Numbers = True
    ) -> Numbers:
        values = self.value(after)
        return np.where(allowed & ~np.isnan(values), values - self.value(before), np.inf)

    def fitting(self, kind: Kind, design: Design, scope: Scope, scorer: Scorer) -> Self:
        """Take in what it needs to fit models in full, if their scores are not enough."""
        return self

    def tests_of(self, model: Candidate, terms: Sequence[int]) -> Result | None:
        """Test moving each of some terms, if that takes more than scores."""
        return None

    def given_tests(self, tests: Result | None) -> Self:
        """Give the criterion for a round, with what `tests_of` gave."""
        return self

    def thresholds(self, adding: np.ndarray) -> np.ndarray | None:
        """Give the p-value that decides each move, if moves are tested."""
        return None

    def trace_keys(self, current: Scores, after: Scores, adding: np.ndarray) -> np.ndarray:
        """Give the keys that order a trace's table, the current model's first."""
        return np.append(self.value(current), self.value(after))

    def shown(self, scorer: Scorer, scores: Scores) -> Shown:
        return Shown(self.title, self.value(scores))

    @classmethod
    def in_report(cls, measures: Measures, loss: Loss, n: float) -> np.ndarray | None:
        """Give `value`, or what ranks alike, from a report's columns if they allow it."""
        return measures.get(cls.name)

    @property
    def by_prediction(self) -> bool:
        return self.needs_press or self.needs_folds

    @property
    def covariance(self) -> VcovLike | None:
        """Give the robust covariance that its tests go by, if they have one."""
        return None

    @property
    def description(self) -> str:
        return self.title

    @property
    def notes(self) -> list[str]:
        """Say what a reader must know to interpret its values."""
        return []

    @property
    def known_variance(self) -> float:
        """Give the error variance that the user has set, or 0."""
        return 0

    @property
    def fixed_sigma(self) -> float | None:
        """Give the one sigma by which it judges all models, if it has one."""
        return None

    @property
    def tolerance(self) -> float:
        return tie_tolerance(self.n)

    def too_large(self, rank: Numbers) -> Numbers:
        """Tell which models have too many coefficients to be judged at all."""
        return (rank >= self.n) & self.needs_residuals

    @classmethod
    def applies_to(cls, kind: Traits) -> bool:
        lacks_squares = cls.needs_sums_of_squares and not kind.has_sums_of_squares
        return not (lacks_squares or (cls.needs_likelihood and not kind.has_likelihood))

    def check(self, kind: Traits, design: Design) -> None:
        """Refuse rows that it cannot judge, of a kind of model that it applies to."""
        if self.needs_likelihood:
            kind.check_likelihood(design, self.title)

    def sized(self, scorer: Scorer) -> Self:
        """Take in the count of observations, which is all that most criteria need."""
        kind = scorer.kind
        return replace(
            self,
            n=scorer.n,
            n_dispersions=kind.n_dispersions,
            needs_residuals=kind.estimates_dispersion,
        )

    def on(self, scorer: Scorer, scope: Scope) -> Self:
        return self.sized(scorer)


@dataclass(frozen=True)
class Penalised(Criterion):
    """A measure of fit plus a charge for size. A model's fit then bounds the smaller models."""

    @abstractmethod
    def penalty(self, rank: Numbers) -> Numbers: ...

    def term_penalty(self, n_terms: Numbers) -> Numbers:
        return 0

    def lack_of_fit(self, neg2_log_lik: Numbers, deviance: Numbers) -> Numbers:
        """Give the part of the value that can only rise as terms leave."""
        return neg2_log_lik

    def _unlimited(self, scores: Scores) -> Numbers:
        fit = self.lack_of_fit(scores.neg2_log_lik, scores.deviance)
        return fit + self.penalty(scores.rank) + self.term_penalty(scores.n_terms)

    def line(self, rank: np.ndarray, n_terms: Numbers, unit: float) -> tuple[Numbers, Numbers]:
        """Give a slope and a shift under which RSS / unit^2 ranks models as `value` does."""
        penalty = self.penalty(rank) + self.term_penalty(n_terms)
        slope = np.exp(np.minimum(penalty / self.n, _LARGEST_EXPONENT))
        return slope, np.where(self.too_large(rank), np.inf, 0.0)


class Information(Penalised):
    """-2 log L plus a charge for each parameter. Its differences give models their weights."""

    needs_likelihood = gives_weights = True

    @property
    def charge(self) -> float:
        return 2

    def penalty(self, rank: Numbers) -> Numbers:
        return self.charge * rank

    def log_likelihood(self, scores: Scores, of_kind: Numbers) -> Numbers:
        """Give the log-likelihoods that it judges, given those that the models have."""
        return of_kind

    def df(self, rank: Numbers) -> Numbers:
        """Count the parameters of the likelihood, as `logLik` does."""
        return rank + self.n_dispersions

    @property
    def whole_scale_note(self) -> str:
        return f"{self.title} is on the scale of AIC(), with the likelihood's constants."

    def whole_value(self, scores: Scores, log_lik: Numbers) -> Numbers:
        """Give `value` on the scale of `AIC`, which has every constant and every parameter."""
        return self.value(
            scores._replace(neg2_log_lik=self.charge * self.n_dispersions - 2 * log_lik)
        )


@dataclass(frozen=True)
class Aic(Information):
    name, title = "aic", "AIC"
    k: float = 2

    @property
    def charge(self) -> float:
        return self.k


class _SmallSample(Information):
    """Adds the correction of Hurvich and Tsai (1989)."""

    def penalty(self, rank: Numbers) -> Numbers:
        return 2 * rank + small_sample_penalty(rank + self.n_dispersions, self.n)

    def too_large(self, rank: Numbers) -> Numbers:
        return rank + self.n_dispersions + 1 >= self.n


class Aicc(_SmallSample):
    name, title = "aicc", "AICc"


@dataclass(frozen=True)
class Qaic(Information):
    """-2 log L / chat + 2 K, where K counts chat as a parameter if it is above 1, as in MuMIn."""

    name, title, needs_likelihood = "qaic", "QAIC", False
    # The user's chat, if any, and the one in use.
    given: float | None = None
    chat: float = np.nan
    # What -2 log L adds to the deviance, if the counts have a likelihood.
    constant: float | None = None
    # Whether the models' standard errors allow for overdispersion, as a quasi family's do.
    widens_errors: bool = False

    @classmethod
    def applies_to(cls, kind: Traits) -> bool:
        return can_be_overdispersed(kind)

    @property
    def notes(self) -> list[str]:
        source = "as given" if self.given else "from the dispersion of the largest model"
        notes = [f"{self.title} uses chat = {self.chat:.5g}, {source}."]
        if self.chat > 1 and not self.widens_errors:
            notes.append("Standard errors ignore chat. A quasi family widens them.")
        return notes

    def on(self, scorer: Scorer, scope: Scope) -> Self:
        # With a chat from the user any model serves, and the smallest is the quickest to fit.
        pearson, constant = overdispersion(scorer, [] if self.given else scope.full_blocks)
        chat = self.given or float(np.maximum(pearson, 1))
        if not np.isfinite(chat):
            raise ModelError(
                f"{self.title} needs the dispersion of the model with every candidate, and that "
                "has as many coefficients as rows. Give `chat`."
            )
        return replace(
            self,
            n=scorer.n,
            n_dispersions=int(chat > 1),
            chat=chat,
            constant=constant,
            widens_errors=scorer.kind.estimates_dispersion,
        )

    def lack_of_fit(self, neg2_log_lik: Numbers, deviance: Numbers) -> Numbers:
        return (deviance + (self.constant or 0)) / self.chat + self.charge * self.n_dispersions

    def log_likelihood(self, scores: Scores, of_kind: Numbers) -> Numbers:
        return -(scores.deviance + (self.constant or 0)) / 2

    def df(self, rank: Numbers) -> Numbers:
        return rank

    @property
    def whole_scale_note(self) -> str:
        if self.constant is None:
            return "The counts are not whole, so the deviance stands for -2 log L."
        return super().whole_scale_note


class Qaicc(Qaic, _SmallSample):
    name, title = "qaicc", "QAICc"


class Bic(Information):
    name, title = "bic", "BIC"

    @property
    def charge(self) -> float:
        return float(np.log(self.n))


@dataclass(frozen=True)
class Ebic(Bic):
    """BIC, plus twice the log of the ways to choose so many terms (Chen and Chen 2008)."""

    name, title, counts_terms = "ebic", "EBIC", True
    # How many terms a search may choose among, and how many more are always in.
    free: int = 0
    forced: int = 0

    def on(self, scorer: Scorer, scope: Scope) -> Self:
        forced = len(scope.forced)
        return replace(self.sized(scorer), free=len(scope.terms) - forced, forced=forced)

    def term_penalty(self, n_terms: Numbers) -> Numbers:
        chosen = np.maximum(n_terms - self.forced, 0)
        return -2 * (np.log1p(self.free) + special.betaln(chosen + 1, self.free - chosen + 1))

    def too_large(self, rank: Numbers) -> Numbers:
        return 2 * rank > self.n


@dataclass(frozen=True)
class Cp(Penalised):
    """Mallows' Cp. By default its sigma is that of the model with every candidate."""

    name, title, needs_sums_of_squares = "cp", "Cp", True
    k: float = 2
    variance: float = 0
    sigma: float = np.nan

    @property
    def known_variance(self) -> float:
        return self.variance

    @property
    def fixed_sigma(self) -> float:
        return self.sigma

    def shown(self, scorer: Scorer, scores: Scores) -> Shown:
        return Shown(self.title, self.value(scores), format=Format.STATISTIC)

    def on(self, scorer: Scorer, scope: Scope) -> Self:
        sigma = np.sqrt(self.variance) or scorer.many([scope.full_blocks]).sigma[0]
        if not np.isfinite(sigma):
            raise ModelError(
                "Cp needs the error variance of the model with every candidate, and that has "
                "as many coefficients as rows. Use criterion='aicc' or 'cv'."
            )
        return replace(self.sized(scorer), sigma=sigma)

    def penalty(self, rank: Numbers) -> Numbers:
        return self.k * rank

    def _unlimited(self, scores: Scores) -> Numbers:
        return (scores.root_deviance / self.sigma) ** 2 - self.n + self.penalty(scores.rank)

    def line(self, rank: np.ndarray, n_terms: Numbers, unit: float) -> tuple[Numbers, Numbers]:
        shift = self.penalty(rank) * (self.sigma / unit) ** 2
        return np.ones(len(rank)), np.where(self.too_large(rank), np.inf, shift)


class AdjustedR2(Penalised):
    name, title = "adj_r2", "adjusted R-squared"
    needs_sums_of_squares, is_like_aic = True, False

    def penalty(self, rank: Numbers) -> Numbers:
        return -self.n * np.log(np.maximum(self.n - rank, 0))

    def shown(self, scorer: Scorer, scores: Scores) -> Shown:
        values = 1 - (scores.sigma / scorer.many([[]]).sigma[0]) ** 2
        return Shown("Adj.R2", values, less_is_better=False)

    @classmethod
    def in_report(cls, measures: Measures, loss: Loss, n: float) -> np.ndarray | None:
        return _times_log(n, measures.get("sigma"))


class _HeldOutError(Criterion):
    is_like_aic = False

    def _unlimited(self, scores: Scores) -> Numbers:
        # These have no penalty, so a hair of one settles exact ties for the smaller model.
        return 2 * self.n * np.log(scores.root_error) + 3 * self.tolerance * scores.rank


class Press(_HeldOutError):
    name, title = "press", "PRESS"
    needs_sums_of_squares = needs_press = True

    def shown(self, scorer: Scorer, scores: Scores) -> Shown:
        return Shown(self.title, scores.error)

    @classmethod
    def in_report(cls, measures: Measures, loss: Loss, n: float) -> np.ndarray | None:
        return _times_log(n, measures.get(cls.name))


class CrossValidation(_HeldOutError):
    name, title, needs_folds = "cv", "validation error", True

    def shown(self, scorer: Scorer, scores: Scores) -> Shown:
        return Shown(scorer.kind.loss.title, scores.error)

    @classmethod
    def in_report(cls, measures: Measures, loss: Loss, n: float) -> np.ndarray | None:
        return _times_log(n, measures[held_out_column(loss.decisive)])


def _times_log(n: float, values: np.ndarray | None) -> np.ndarray | None:
    return None if values is None else n * np.log(values)


def tie_tolerance(n: float) -> float:
    """Keys this close are a tie, which goes to the earlier term whatever the rounding."""
    return 1e-9 + 1e-12 * n


def ranked(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Order positions by value, with ties in their original order."""
    order = np.argsort(values, kind="stable")
    ties = np.cumsum(np.diff(values[order], prepend=-np.inf) > tolerance)
    return order[np.lexsort((order, ties))]
