"""`polr`: cumulative link models for ordered classes (McCullagh 1980).

A row is in class k or below with probability F(zeta_k - eta), where eta is its linear predictor
and the thresholds zeta rise with k. So its class has probability F(a) - F(b), with a and b the
thresholds above and below it, less eta. That is worked out in logs, in whichever tail is nearer.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from regformula import limits
from regformula.boundary import public
from regformula.design.design import Design
from regformula.design.response import Response
from regformula.design.rows import Frame, NaAction
from regformula.errors import (
    DataError,
    DataWarning,
    FormulaError,
    LimitError,
    listing,
    one_of,
    warn,
)
from regformula.frames.caller import Env
from regformula.kinds.anova_tables import likelihood_ratios
from regformula.kinds.class_loss import ClassLoss
from regformula.kinds.likelihood.estimates import LikelihoodEstimates
from regformula.kinds.likelihood.kind import LikelihoodFit, LikelihoodKind
from regformula.kinds.likelihood.likelihood import Ancillary, Evaluation, Likelihood
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.kinds.panels import binned_panels
from regformula.kinds.printing import call_text, deviance_lines, missingness_lines
from regformula.language.deparse import deparse
from regformula.language.syntax import Constant, Expression
from regformula.language.terms import Formula, FormulaLike
from regformula.language.values import Categories, Logical, Matrix, Value, in_r_order
from regformula.models.collinearity import collinearity_check
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.model import Model
from regformula.numerics.arrays import Numbers, sums_by
from regformula.numerics.newton import inverse_root
from regformula.numerics.triangle import cross_products, row_slices
from regformula.protocols.estimates import Parameter, plain_slopes
from regformula.protocols.kind import NO_DATA, Fit, Kind, Profile, Stored
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, Result
from regformula.protocols.scorer import Blocks
from regformula.protocols.views import Check, Panel
from regformula.tables.cells import Format
from regformula.tables.numbers import format_numbers, round_decimals
from regformula.tables.table import Grid, Part, Table, Vector, note_lines

type OrdinalMethod = Literal["logistic", "probit", "cloglog", "loglog", "cauchit"]

# Stands for the thresholds beyond the first and last class. Its square is still finite.
_FAR = 1e100
# A logistic tail is cut off here, as numbers near underflow are slow.
_TAIL = 200
_HEADINGS = ("Value", "Std. Error", "t value")


class _Latent(NamedTuple):
    """The distribution F."""

    # ln F(x) where `side` is 1, and ln(1 - F(x)) where it is -1.
    log_tail: Callable[[Numbers, Numbers], Numbers]
    log_density: Callable[[Numbers], Numbers]
    log_density_slope: Callable[[Numbers], Numbers]
    quantile: Callable[[Numbers], Numbers]
    # Only then has the likelihood one peak (Pratt 1981).
    is_log_concave: bool = True


def _log_logistic(x: Numbers) -> Numbers:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.minimum(np.abs(x), _TAIL)))


def _log_gumbel_tail(x: Numbers, side: Numbers) -> Numbers:
    hazard = np.exp(x)
    return np.where(side > 0, np.where(x < -40, x, np.log(-np.expm1(-hazard))), -hazard)


_LATENTS: dict[OrdinalMethod, _Latent] = {
    "logistic": _Latent(
        lambda x, side: _log_logistic(side * x),
        lambda x: -np.abs(x) - 2 * np.log1p(np.exp(-np.abs(x))),
        lambda x: -np.tanh(x / 2),
        special.logit,
    ),
    "probit": _Latent(
        lambda x, side: special.log_ndtr(side * x),
        lambda x: -(x * x + np.log(2 * np.pi)) / 2,
        np.negative,
        special.ndtri,
    ),
    "cloglog": _Latent(
        _log_gumbel_tail,
        lambda x: x - np.exp(x),
        lambda x: -np.expm1(np.minimum(x, 700)),
        lambda p: np.log(-np.log1p(-p)),
    ),
    "loglog": _Latent(
        lambda x, side: _log_gumbel_tail(-x, -side),
        lambda x: -x - np.exp(-x),
        lambda x: np.expm1(np.minimum(-x, 700)),
        lambda p: -np.log(-np.log(p)),
    ),
    "cauchit": _Latent(
        lambda x, side: np.log(np.arctan2(1, -side * x) / np.pi),
        lambda x: -np.log(np.pi * (1 + x * x)),
        lambda x: -2 * x / (1 + x * x),
        lambda p: np.tan(np.pi * (p - 0.5)),
        is_log_concave=False,
    ),
}


def _bounds(zeta: np.ndarray) -> Numbers:
    """Give the thresholds, with one beyond each end."""
    far = np.full((*zeta.shape[:-1], 1), _FAR)
    return np.concatenate([-far, np.clip(zeta, -_FAR, _FAR), far], axis=-1)


def _log_between(method: OrdinalMethod, lower: Numbers, upper: Numbers) -> Numbers:
    side, log_tail = np.where(lower + upper > 0, -1.0, 1.0), _LATENTS[method].log_tail
    ends = log_tail(lower, side), log_tail(upper, side)
    near, far = np.maximum(*ends), np.minimum(*ends)
    is_empty = (upper <= lower) | np.isneginf(near)
    return np.where(is_empty, -np.inf, near + np.log(-np.expm1(far - near)))


def _log_probabilities(method: OrdinalMethod, eta: np.ndarray, zeta: np.ndarray) -> Numbers:
    """Give an array row for each class."""
    bounds = _bounds(zeta)[:, None] - np.clip(eta, -np.sqrt(_FAR), np.sqrt(_FAR))
    return _log_between(method, bounds[:-1], bounds[1:])


class _OrdinalEvaluation(Evaluation):
    """a and b are the thresholds above and below each row, less its predictor."""

    def __init__(self, likelihood: _OrdinalLikelihood, eta: np.ndarray, zeta: np.ndarray) -> None:
        self._method, self._y = likelihood.method, likelihood.classes
        self._weights, self._count = likelihood.weights, zeta.shape[-1]
        self._bounds = bounds = _bounds(zeta)
        self._a, self._b = bounds.take(self._y + 1, -1) - eta, bounds.take(self._y, -1) - eta
        self._by_a, self._by_b = self._slopes()

    @cached_property
    def _log_p(self) -> Numbers:
        return _log_between(self._method, self._b, self._a)

    def _slopes(self) -> tuple[Numbers, Numbers]:
        """Give the derivatives of ln p by a and by b."""
        log_density = _LATENTS[self._method].log_density
        return np.exp(log_density(self._a) - self._log_p), -np.exp(
            log_density(self._b) - self._log_p
        )

    @property
    def log_likelihood(self) -> Numbers:
        return self._log_p @ self._weights

    @property
    def by_eta(self) -> Numbers:
        return -self._weights * (self._by_a + self._by_b)

    @property
    def by_own(self) -> Numbers:
        return self._by_threshold(self._weights * self._by_a, self._weights * self._by_b)

    def row_scores(self, Z: np.ndarray) -> np.ndarray:
        by_bound, rows = np.zeros((self._count + 2, len(self._y))), np.arange(len(self._y))
        by_bound[self._y + 1, rows], by_bound[self._y, rows] = self._by_a, self._by_b
        return np.concatenate([self.by_eta * Z, self._weights * by_bound[1:-1]])

    def _by_threshold(self, as_upper: Numbers, as_lower: Numbers) -> Numbers:
        """Sum over the rows that each threshold bounds."""
        upper, lower = (sums_by(self._y, each, self._count + 1) for each in (as_upper, as_lower))
        return upper[..., :-1] + lower[..., 1:]

    def information(self, Z: np.ndarray) -> np.ndarray:
        y, weights, by_a, by_b = self._y, self._weights, self._by_a, self._by_b
        log_density_slope = _LATENTS[self._method].log_density_slope
        # Minus the second derivatives of ln p.
        aa = weights * by_a * (by_a - log_density_slope(self._a))
        bb = weights * by_b * (by_b - log_density_slope(self._b))
        ab = weights * by_a * by_b
        thresholds = np.diag(self._by_threshold(aa, bb))
        if self._count:
            shared = np.bincount(y, ab, self._count + 1)[1:-1]
            thresholds += np.diag(shared, 1) + np.diag(shared, -1)
        # A larger eta lowers both a and b.
        mixed, as_upper, as_lower = np.zeros((len(Z), self._count)), -(aa + ab), -(bb + ab)
        for rows in row_slices(len(y), self._count + 2):
            places = np.arange(rows.stop - rows.start)
            by_row = np.zeros((len(places), self._count + 2))
            by_row[places, y[rows] + 1], by_row[places, y[rows]] = as_upper[rows], as_lower[rows]
            mixed += Z[:, rows] @ by_row[:, 1:-1]
        slopes = cross_products(Z, aa + bb + 2 * ab)
        return np.vstack([np.hstack([slopes, mixed]), np.hstack([mixed.T, thresholds])])


class _LogisticEvaluation(_OrdinalEvaluation):
    """Here p = F(a) (1 - F(b)) (1 - exp(b - a)), whose last factor depends only on the class."""

    @cached_property
    def _log_p(self) -> Numbers:
        log_gaps = np.log(-np.expm1(-np.diff(self._bounds))).take(self._y, -1)
        return _log_logistic(self._a) + _log_logistic(-self._b) + log_gaps

    def _slopes(self) -> tuple[Numbers, Numbers]:
        by_gap = (1 / np.expm1(np.diff(self._bounds))).take(self._y, -1)
        above, below = (1 / (1 + np.exp(np.minimum(x, _TAIL))) for x in (self._a, -self._b))
        return by_gap + above, -by_gap - below


class _OrdinalLikelihood(Likelihood):
    """Its own parameters are the thresholds between the classes that have rows."""

    absorbs_constant = True

    def __init__(self, method: OrdinalMethod, frame: Frame) -> None:
        self.method, self.weights = method, frame.prior_weights
        totals = np.bincount(frame.y.astype(int), self.weights, len(frame.encoding.classes))
        # For each class, how many up to and including it have rows.
        self._present = np.cumsum(totals > 0)
        self.classes = self._present[frame.y.astype(int)] - 1
        shares = totals[totals > 0] / totals.sum()
        self.start = _LATENTS[method].quantile(np.cumsum(shares)[:-1])
        if not _LATENTS[method].is_log_concave:
            self.rough_predictor = 2 * special.logit(np.cumsum(shares) - shares / 2)[self.classes]

    def at(self, eta: np.ndarray, own: np.ndarray) -> Evaluation:
        evaluation = _LogisticEvaluation if self.method == "logistic" else _OrdinalEvaluation
        return evaluation(self, eta, own)

    def reported(self, own: np.ndarray, shift: float) -> Ancillary:
        """A class with no rows has no width, so its thresholds are equal, or one is infinite."""
        places = self._present[:-1]
        values = np.array([-np.inf, *(own + shift), np.inf])[places]
        by_shift = np.where(np.isfinite(values), 1, np.nan)
        return Ancillary(values, np.eye(len(own) + 2)[places, 1:-1], by_shift)


@dataclass(frozen=True, eq=False)
class _OrdinalEstimates(LikelihoodEstimates):
    method: OrdinalMethod

    def response(self, eta: np.ndarray) -> Numbers:
        return np.exp(_log_probabilities(self.method, eta, self.ancillary))


@dataclass(frozen=True, eq=False)
class _OrdinalFit(LikelihoodFit):
    estimates: _OrdinalEstimates

    @property
    def threshold_names(self) -> list[str]:
        return self.names[len(self.recipe.columns) :]

    def problems(self) -> list[str]:
        present = set(np.unique(self.frame.y).tolist())
        absent = [name for i, name in enumerate(self.recipe.encoding.classes) if i not in present]
        if not absent:
            return super().problems()
        return [
            f"No row of this fit has the class {listing(absent)}, so its probability is 0. "
            "Merge it with a neighbour.",
            *super().problems(),
        ]

    def checks(self) -> Mapping[str, Check]:
        return {
            "Proportional odds": _parallel_check(self),
            "Collinearity": collinearity_check(self),
        }

    def panels(self) -> list[Panel]:
        chances = np.cumsum(self.fitted, axis=0)[:-1]
        return binned_panels(
            self.threshold_names,
            np.broadcast_to(self.linear_predictor, chances.shape),
            chances,
            self.frame.y <= np.arange(len(chances))[:, None],
            self.frame.prior_weights,
            "Fitted share below a threshold",
        )

    def profile(self, parameter: int) -> Profile:
        maximizer = self.maximizer(self.recipe.blocks)
        others = [column for column in self.estimates.span.kept if column != parameter]

        def deviance(change: float) -> float:
            fixed = (self.estimates.values[parameter] + change) * maximizer.X[parameter]
            try:
                return maximizer.fit(others, offset=self.frame.offsets + fixed).deviance
            except DataError:
                return np.nan

        return deviance

    def _table_values(self) -> np.ndarray:
        values, errors = self.estimates.values, self.estimates.standard_errors
        return np.array([values, errors, values / errors])

    def _table(self, rows: slice) -> Table:
        columns = zip(_HEADINGS, self._table_values())
        contents = {heading: (Format.NUMBER, values[rows]) for heading, values in columns}
        return Table(self.names[rows], contents, digits=4, missing="NA")

    def coefficient_table(self) -> Table:
        return self._table(slice(None))

    def _laid_out(
        self, coefficients: list[Part], thresholds: Part, notes: Sequence[str]
    ) -> list[Part]:
        method, options = self.estimates.method, {}
        if method != "logistic":
            options["method"] = Constant(method)
        order = "formula data weights subset offset na.action contrasts method"
        return [
            *("Call:", call_text(self.design, order, **options), ""),
            *(["Coefficients:", *coefficients] if self.recipe.columns else ["No coefficients"]),
            *("", "Intercepts:", thresholds, ""),
            *deviance_lines(self.estimates),
            *missingness_lines(self.design, indent=""),
            *note_lines(notes),
        ]

    def printed(self, notes: Sequence[str]) -> list[Part]:
        columns, estimates = self.recipe.columns, self.estimates
        coefficients = Vector.of(columns, estimates.values[: len(columns)], 7)
        thresholds = Vector.of(self.threshold_names, estimates.ancillary, 7)
        return self._laid_out([coefficients], thresholds, notes)

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        # R formats the whole table as one vector, and prints the thresholds' rows of that as text.
        width, values = len(self.recipe.columns), self._table_values()
        cells = np.reshape(format_numbers(round_decimals(values, 4).ravel()), values.shape)
        columns = [[heading, *each[width:].tolist()] for heading, each in zip(_HEADINGS, cells)]
        thresholds = Grid([["", *self.threshold_names], *columns], [True] * 4)
        return self._laid_out(self._table(slice(width))._parts(), thresholds, notes)


def _parallel_check(fit: _OrdinalFit) -> Check:
    """Test whether each threshold needs slopes of its own, by the score test.

    The information is the expected, as in Peterson and Harrell (1990).
    """
    frame, span = fit.frame, fit.estimates.span
    zeta = np.unique(fit.estimates.ancillary[np.isfinite(fit.estimates.ancillary)])
    m, k = len(zeta), len(span.kept)
    if m < 2 or k == 0 or not fit.maximum.sound:
        return Check("Score test", np.nan)
    if m * k > limits.DESIGN_COLUMNS:
        raise LimitError(
            f"The test of proportional odds has {m * k:,} slopes, and the limit is "
            f"{limits.DESIGN_COLUMNS:,}. Merge classes, or use fewer terms."
        )
    X = (frame.matrix(fit.recipe.blocks) - span.center[:, None]) / span.scale[:, None]
    X = np.concatenate([np.full((1, frame.n), 1 / span.root_weight), X[span.kept]])
    score, information = _free_derivatives(fit, zeta, X)

    # Change to each threshold, the common slopes, and each later threshold's departures from them.
    is_slope = np.tile(np.arange(k + 1) > 0, m)
    column, threshold = np.tile(np.append(-1, span.kept), m), np.repeat(np.arange(m), k + 1)
    change = np.eye(m * (k + 1))
    change[:, 1 : k + 1] = column[:, None] == span.kept
    score, information = score @ change, change.T @ information @ change
    is_departure = is_slope & (threshold > 0)

    def tested(columns: range) -> Result:
        own = is_departure & (column >= columns.start) & (column < columns.stop)
        used = own | ~is_departure
        statistic = np.sum((score[used] @ inverse_root(information[np.ix_(used, used)])) ** 2)
        return Result(LIKELIHOOD_RATIO, statistic, own.sum(), np.inf)

    result = tested(range(len(span.center)))
    at_fault = [term for term, own in zip(fit.terms, fit.recipe.ranges) if tested(own).p < 0.05]
    effects = f"The effects of {listing(at_fault)}" if at_fault else "The effects"
    finding = f"{effects} differ between thresholds. Try multinom(), or another `method`."
    return Check("Score test", result.statistic, result.df, result.p, finding)


def _free_derivatives(
    fit: _OrdinalFit, zeta: np.ndarray, X: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the score and expected information when each threshold has a predictor of its own."""
    method, eta, weights = fit.estimates.method, fit.linear_predictor, fit.frame.prior_weights
    y = np.unique(fit.frame.y, return_inverse=True)[1]
    log_p = _log_probabilities(method, eta, zeta)
    log_f = _LATENTS[method].log_density(zeta[:, None] - eta)
    m, width = len(zeta), len(X)
    score, information = np.zeros((m, width)), np.zeros((m, width, m, width))

    def products(log_weights: np.ndarray) -> Numbers:
        return cross_products(X, weights * np.nan_to_num(np.exp(log_weights)))

    for j in range(m):
        below, above = (np.where(y == i, np.exp(log_f[j] - log_p[i]), 0) for i in (j, j + 1))
        score[j] = X @ (weights * (below - above))
        information[j, :, j] = products(2 * log_f[j] + np.logaddexp(-log_p[j], -log_p[j + 1]))
        if j:
            neighbours = -products(log_f[j - 1] + log_f[j] - log_p[j])
            information[j, :, j - 1] = information[j - 1, :, j] = neighbours
    return score.ravel(), information.reshape(m * width, -1)


class Ordinal(LikelihoodKind):
    function, description = "polr", "an ordinal model"
    options = ("method",)
    prediction_types = ("class", "probs", "link")
    needs_every_class = weights_are_counts = coeftest_uses_t = True

    def __init__(self, method: object) -> None:
        self.method = one_of("method", method, list(_LATENTS))
        self.header = (f"Model: ordinal, method: {self.method}",)
        self.has_one_peak = _LATENTS[self.method].is_log_concave
        self.loss = ClassLoss(partial(_log_probabilities, self.method))

    def changed(self, **options: Any) -> Kind:
        return Ordinal(options["method"])

    def restored(self, stored: Stored) -> Fit:
        n_thresholds = len(stored.recipe.encoding.classes) - 1
        estimates = _OrdinalEstimates.restored(stored, n_thresholds, method=self.method)
        return _OrdinalFit(self, stored.recipe, estimates, stored.remembered, NO_DATA)

    def shared_with(self, other: Kind) -> Kind | None:
        return self if isinstance(other, Ordinal) and other.method == self.method else None

    def parameters(self, width: int, intercept: bool, classes: tuple[str, ...]) -> list[Parameter]:
        names = (f"{lower}|{upper}" for lower, upper in pairwise(classes))
        thresholds = [Parameter(None, name, is_coefficient=False) for name in names]
        return [*plain_slopes(width), *thresholds]

    def likelihood(self, frame: Frame, strata: tuple[str, ...]) -> Likelihood:
        return _OrdinalLikelihood(self.method, frame)

    def estimates(
        self, maximum: Maximum, maximizer: Maximizer, blocks: Blocks
    ) -> _OrdinalEstimates:
        return _OrdinalEstimates.of(maximum, self.observations(maximizer.frame), method=self.method)

    def assembled(self, design: Design, maximum: Maximum, maximizer: Maximizer) -> Fit:
        estimates = self.estimates(maximum, maximizer, design.blocks)
        return _OrdinalFit(self, design.recipe, estimates, design, maximum)

    def between_models(self, fits: Sequence[Fit], *, tested: bool) -> Table:
        return likelihood_ratios(fits, "ordinal regression models", tested=tested)

    def check_formula(self, formula: Formula) -> None:
        if not formula.intercept:
            raise FormulaError(
                "An ordinal model's thresholds are its intercepts, and cannot be removed. "
                "Leave `0 +` or `- 1` out of the formula."
            )

    def check_type(self, value: Value, node: Expression, library: str) -> None:
        label = deparse(node)
        if isinstance(value, Logical | Matrix):
            raise DataError(
                f"The response {label!r} is not a factor of three or more ordered classes. "
                "For two outcomes, use glm(..., family='binomial')."
            )
        if not isinstance(value, Categories):
            raise DataError(
                f"The response {label!r} holds numbers. To take each as a class, write "
                f"ordered({label}); to group them, cut({label}, breaks)."
            )
        in_order = f"ordered({label}, levels = c(...)), with the lowest class first"
        if value.is_text:
            raise DataError(
                f"The response {label!r} is text, such as {listing(value.used(), 3)}, which has "
                f"no order. Write {in_order}."
            )
        if not value.ordered and _may_be_alphabetical(value.used()):
            warn(
                f"The classes of {label!r} are taken in alphabetical order: "
                f"{listing(value.used())}. To set or confirm their order, write {in_order}.",
                DataWarning,
            )

    def check_classes(self, label: str, classes: tuple[str, ...]) -> None:
        if len(classes) < 3:
            raise DataError(
                f"An ordinal response needs three or more classes, and {label!r} has "
                f"{len(classes)} in the rows used: {listing(classes)}. For two, use "
                "glm(..., family='binomial')."
            )
        if len(classes) > limits.CLASSES:
            raise LimitError(
                f"The response {label!r} has {len(classes):,} classes, and the limit is "
                f"{limits.CLASSES:,}. Group them with cut()."
            )

    def read(self, value: Value, label: str, classes: tuple[str, ...]) -> Response:
        return Response.of_classes(value, classes)


def _may_be_alphabetical(levels: list[str]) -> bool:
    """Tell whether levels look sorted as text, and not as the numbers that they may be."""
    as_numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    if as_numbers.notna().all() and as_numbers.is_monotonic_increasing:
        return False
    return levels in (sorted(levels), in_r_order(levels))


class OrdinalModel(Model):
    """A model from `polr`."""

    _fit: _OrdinalFit

    @property
    def zeta(self) -> "pd.Series[float]":
        """The thresholds between the classes."""
        return pd.Series(self._fit.estimates.ancillary, self._fit.threshold_names, copy=True)

    @property
    def fitted(self) -> pd.DataFrame:  # type: ignore[override]
        """The probability of each class, in the rows used."""
        return self.predict(type="probs")


@public
def polr(
    formula: FormulaLike,
    data: Any = None,
    *,
    method: OrdinalMethod = "logistic",
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    env: Env = None,
) -> OrdinalModel:
    """Fit a model for ordered classes, as MASS does. By default it has proportional odds.

    Parameters
    ----------
    formula, data, subset, offset, contrasts, na_action, env
        As for `lm`. The response is a factor of three or more classes, the lowest first.
    method : {"logistic", "probit", "cloglog", "loglog", "cauchit"}
    weights : array or str, optional
        How many observations each row stands for.

    Examples
    --------
    >>> fit = polr("ordered(gear) ~ wt", mtcars)
    >>> fit.coef.round(2).to_dict(), fit.zeta.round(2).to_dict()
    ({'wt': -1.83}, {'3|4': -5.91, '4|5': -3.3})
    """
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    return OrdinalModel(
        fit_formula(Ordinal(method), formula, data, env, na_action=na_action, **arguments)
    )
