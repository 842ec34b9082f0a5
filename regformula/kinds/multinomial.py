"""`multinom`: baseline-category logit models for classes with no order.

Each class after the first has a linear predictor, which is the log of its odds against the first.
With p a row's probabilities of those classes and y its indicators, the derivative of its
log-likelihood by the predictors is y - p, and minus the second is diag(p) - p p'.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regformula import limits
from regformula.boundary import public
from regformula.design.coding import factors_of
from regformula.design.design import Design
from regformula.design.response import Response
from regformula.design.rows import Frame, NaAction
from regformula.errors import ArgumentError, DataError, LimitError, listing
from regformula.frames.caller import Env
from regformula.kinds.anova_tables import likelihood_ratios, residual_columns
from regformula.kinds.class_loss import ClassLoss
from regformula.kinds.likelihood.estimates import LikelihoodEstimates
from regformula.kinds.likelihood.kind import LikelihoodFit, LikelihoodKind
from regformula.kinds.likelihood.likelihood import Evaluation, Likelihood
from regformula.kinds.likelihood.maximum import Maximizer, Maximum
from regformula.kinds.mean.checks import powers
from regformula.kinds.panels import binned_panels
from regformula.kinds.printing import call_text, deviance_lines
from regformula.kinds.problems import Ends, infinite_estimates, moving_blocks, pure_levels
from regformula.language.deparse import deparse
from regformula.language.syntax import Expression
from regformula.language.terms import FormulaLike
from regformula.language.values import Matrix, Value, as_categories
from regformula.models.collinearity import collinearity_check
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.model import Model
from regformula.models.predicting import labelled
from regformula.numerics.arrays import Numbers
from regformula.numerics.least_squares import least_squares
from regformula.numerics.newton import inverse_root
from regformula.numerics.triangle import reduce_arrays, row_slices
from regformula.protocols.estimates import INTERCEPT, Estimates, Parameter
from regformula.protocols.kind import NO_DATA, Fit, Kind, Stored
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, Result
from regformula.protocols.scorer import Blocks
from regformula.protocols.views import Check, Panel
from regformula.tables.cells import Format
from regformula.tables.table import Part, Table, Vector, note_lines

# A class that a resample lacks starts with this share of the rows, from which it only falls.
_NO_SHARE = 1e-12


def _log_probabilities(eta: np.ndarray, ancillary: np.ndarray | None = None) -> Numbers:
    """Give an array row for each class."""
    logs = np.concatenate([np.zeros((1, eta.shape[1])), eta])
    logs -= logs.max(axis=0)
    return logs - np.log(np.exp(logs).sum(axis=0))


class _MultinomialEvaluation(Evaluation):
    def __init__(self, likelihood: _MultinomialLikelihood, eta: np.ndarray) -> None:
        self._weights, self._counts, self._eta = likelihood.weights, likelihood.counts, eta
        self._largest = eta.max(axis=-2, initial=0)
        self._p = eta - self._largest[..., None, :]
        np.exp(self._p, out=self._p)
        self._total = self._p.sum(axis=-2) + np.exp(-self._largest)
        self._p /= self._total[..., None, :]

    @property
    def log_likelihood(self) -> Numbers:
        own = np.einsum("...mn,mn->...n", self._eta, self._counts) - self._largest * self._weights
        return own.sum(axis=-1) - np.log(self._total) @ self._weights

    @property
    def by_eta(self) -> Numbers:
        return self._counts - self._weights * self._p

    def information(self, Z: np.ndarray) -> np.ndarray:
        m, k = len(self._p), len(Z)
        information, own = np.zeros((m * k, m * k)), np.zeros((m * k, k))
        for rows in row_slices(Z.shape[1], m * k + 2):
            weighted = Z[:, rows] * np.sqrt(self._weights[rows])
            stacked = (self._p[:, None, rows] * weighted).reshape(m * k, weighted.shape[1])
            information -= stacked @ stacked.T
            own += stacked @ weighted.T
        information.reshape(m, k, m, k)[range(m), :, range(m)] += own.reshape(m, k, k)
        return information


class _MultinomialLikelihood(Likelihood):
    def __init__(self, frame: Frame) -> None:
        y, count = frame.y.astype(int), len(frame.encoding.classes)
        self.weights, self.shape = frame.prior_weights, (count - 1,)
        self.counts = (y == np.arange(1, count)[:, None]) * self.weights
        shares = np.maximum(np.bincount(y, self.weights, count) / self.weights.sum(), _NO_SHARE)
        self.guesses = [np.log(shares[1:, None] / shares[0])]

    def at(self, eta: np.ndarray, own: np.ndarray) -> Evaluation:
        return _MultinomialEvaluation(self, eta)


@dataclass(frozen=True, eq=False)
class _MultinomialEstimates(LikelihoodEstimates):
    def response(self, eta: np.ndarray) -> Numbers:
        return np.exp(_log_probabilities(eta))

    def predictor_errors(self, X: np.ndarray) -> Numbers:
        raise ArgumentError(
            "A multinomial model has a predictor for each class, and gives no intervals or "
            "standard errors for them. Work them out from vcov() and model_matrix()."
        )


@dataclass(frozen=True, eq=False)
class _MultinomialFit(LikelihoodFit):
    @property
    def classes(self) -> tuple[str, ...]:
        return self.recipe.encoding.classes

    @property
    def indicators(self) -> Numbers:
        return self.frame.y == np.arange(len(self.classes))[:, None]

    def by_class(self, values: np.ndarray) -> pd.DataFrame:
        """Lay out a value for each parameter, with a row for each class after the first."""
        rows = values.reshape(len(self.classes) - 1, -1)
        names = [each.short_name(self.recipe.columns) for each in self.parameters[: rows.shape[1]]]
        return pd.DataFrame(rows, list(self.classes[1:]), names, copy=True)

    def residuals(self, type: str) -> Numbers:
        return self.indicators - self.fitted

    def checks(self) -> Mapping[str, Check]:
        return {"Curvature": self._link_test(), "Collinearity": collinearity_check(self)}

    def _link_test(self) -> Check:
        """Do the score test of adding the squares of the linear predictors."""
        maximizer, span = self.maximizer(self.recipe.blocks), self.maximum.span
        if not (len(span.kept) and self.maximum.sound):
            return Check("Link test", np.nan)
        squares = [powers(eta, 2, centre=span.intercept) for eta in self.maximum.start.predictor]
        X = np.concatenate([maximizer.X[span.kept], *squares])
        wider = least_squares(
            reduce_arrays(X, self.frame.y, maximizer.weights, None), span.intercept
        )
        df = len(squares) * (wider.rank - span.rank)
        if not 0 < df <= limits.PARAMETERS:
            return Check("Link test", np.nan)
        Z, point = wider.basis(X), maximizer.likelihood.at(self.linear_predictor, np.empty(0))
        whitened = (point.by_eta @ Z.T).ravel() @ inverse_root(point.information(Z))
        result = Result(LIKELIHOOD_RATIO, whitened @ whitened, df, np.inf)
        finding = "The fit misses a curve. Try a power or an interaction."
        return Check("Link test", result.statistic, result.df, result.p, finding)

    def panels(self) -> list[Panel]:
        chances, weights = self.fitted, self.frame.prior_weights
        log_odds = np.log(chances) - np.log1p(-chances)
        calibration, binned = binned_panels(
            self.classes, log_odds, chances, self.indicators, weights, "Fitted share of a class"
        )
        return [calibration, binned._replace(x_label="Log odds of a class")]

    def coefficient_table(self) -> Table:
        return Table(self.names, self.estimates.test_columns(), digits=4, missing="NA")

    def _laid_out(self, body: Sequence[Part], notes: Sequence[str]) -> list[Part]:
        call = call_text(self.design, "formula data weights subset na.action contrasts offset")
        body = ["Coefficients:", *body] if self.names else ["No coefficients"]
        return ["Call:", call, "", *body, "", *deviance_lines(self.estimates), *note_lines(notes)]

    def printed(self, notes: Sequence[str]) -> list[Part]:
        values = self.by_class(self.estimates.values)
        if len(values) == 1:
            return self._laid_out([Vector.of(values.columns.tolist(), values.iloc[0], 7)], notes)
        return self._laid_out(_matrix(values), notes)

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        values, errors = map(self.by_class, (self.estimates.values, self.estimates.standard_errors))
        if len(values) == 1:
            both = pd.concat([values, errors]).set_axis(["Values", "Std. Err."])
            return self._laid_out(_matrix(both.T), notes)
        return self._laid_out([*_matrix(values), "", "Std. Errors:", *_matrix(errors)], notes)


def _matrix(values: pd.DataFrame) -> list[Part]:
    columns = {str(name): (Format.NUMBER, each.to_numpy()) for name, each in values.items()}
    return Table(list(values.index), columns, digits=7, missing="NA")._parts() if columns else []


class Multinomial(LikelihoodKind):
    function, description = "multinom", "a multinomial model"
    header = ("Model: multinomial",)
    options = ()
    prediction_types = ("class", "probs", "link")
    residual_types = ("response",)
    needs_every_class = weights_are_counts = True
    loss = ClassLoss(_log_probabilities)

    def changed(self, **options: Any) -> Kind:
        return self

    def restored(self, stored: Stored) -> Fit:
        estimates = _MultinomialEstimates.restored(stored)
        return _MultinomialFit(self, stored.recipe, estimates, stored.remembered, NO_DATA)

    def shared_with(self, other: Kind) -> Kind | None:
        return self if isinstance(other, Multinomial) else None

    def parameters(self, width: int, intercept: bool, classes: tuple[str, ...]) -> list[Parameter]:
        columns = [None, *range(width)] if intercept else range(width)
        return [
            Parameter(column, INTERCEPT if column is None else "", outcome=outcome)
            for outcome in classes[1:]
            for column in columns
        ]

    def likelihood(self, frame: Frame, strata: tuple[str, ...]) -> Likelihood:
        count = len(frame.encoding.classes)
        if frame.offset is not None and count > 2:
            raise DataError(
                "One offset cannot serve three or more classes, as each has its own predictor. "
                "Leave it out, or make it a term."
            )
        if count * frame.n > limits.PROBABILITIES:
            raise LimitError(
                f"{frame.n:,} rows of {count:,} classes are past the limit of "
                f"{limits.PROBABILITIES:,} probabilities. Merge classes, or use fewer rows."
            )
        return _MultinomialLikelihood(frame)

    def estimates(self, maximum: Maximum, maximizer: Maximizer, blocks: Blocks) -> Estimates:
        return _MultinomialEstimates.of(maximum, self.observations(maximizer.frame))

    def assembled(self, design: Design, maximum: Maximum, maximizer: Maximizer) -> Fit:
        estimates = self.estimates(maximum, maximizer, design.blocks)
        return _MultinomialFit(self, design.recipe, estimates, design, maximum)

    def ends(self, frame: Frame) -> Ends:
        return {int(y): repr(frame.encoding.classes[int(y)]) for y in np.unique(frame.y)}

    def warning(self, maximum: Maximum, frame: Frame, blocks: Blocks) -> str:
        classes, factors = frame.encoding.classes, factors_of(frame.codings)
        if absent := [name for i, name in enumerate(classes) if not np.any(frame.y == i)]:
            return f"No row of this fit has the class {listing(absent)}. Merge it with another."
        causes = [
            f"the response is never {name!r} where {where}"
            for block in moving_blocks(maximum.next_step, frame, blocks)
            if factors.issuperset(block.term)
            for i, name in enumerate(classes)
            if (where := pure_levels(block, frame, frame.y != i))
        ]
        if causes:
            return infinite_estimates(f"Separation: {'; '.join(causes[:3])}")
        return super().warning(maximum, frame, blocks)

    def between_models(self, fits: Sequence[Fit], *, tested: bool) -> Table:
        rows = fits[0].design.rows
        columns = partial(residual_columns, n=rows.n * (len(rows.encoding.classes) - 1))
        return likelihood_ratios(fits, "Multinomial Models", tested=tested, of_fits=columns)

    def check_type(self, value: Value, node: Expression, library: str) -> None:
        label = deparse(node)
        if isinstance(value, Matrix):
            raise DataError(
                f"The response {label!r} has several columns. Give one column of classes, with a "
                "row for each class and its count as `weights`."
            )
        if isinstance(value, np.ndarray) and np.any(value % 1 > 0):
            raise DataError(
                f"The response {label!r} holds numbers that are not whole. To take each as a "
                f"class, write factor({label}); to group them, cut({label}, breaks)."
            )

    def converted(self, value: Value) -> Value:
        return as_categories(value)

    def check_classes(self, label: str, classes: tuple[str, ...]) -> None:
        if len(classes) < 2:
            raise DataError(
                f"The response {label!r} has only the class {listing(classes)} in the rows used, "
                "so there is nothing to tell apart. Check `subset` and the missing values."
            )
        if len(classes) > limits.CLASSES:
            raise LimitError(
                f"The response {label!r} has {len(classes):,} classes, and the limit is "
                f"{limits.CLASSES:,}. Merge the rare ones."
            )

    def read(self, value: Value, label: str, classes: tuple[str, ...]) -> Response:
        return Response.of_classes(value, classes)


class MultinomialModel(Model):
    """A model from `multinom`."""

    _fit: _MultinomialFit

    @property
    def coef(self) -> pd.DataFrame:  # type: ignore[override]
        """The coefficients, with a row for each class after the first. An aliased one is NaN."""
        return self._fit.by_class(self._fit.estimates.values)

    @property
    def fitted(self) -> pd.DataFrame:  # type: ignore[override]
        """The probability of each class, in the rows used."""
        return self.predict(type="probs")

    @property
    @public
    def residuals(self) -> pd.DataFrame:  # type: ignore[override]
        """Each class's indicator less its probability."""
        fit = self._fit
        return labelled(fit.residuals("response"), fit.classes, fit.frame, None)


@public
def multinom(
    formula: FormulaLike,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    env: Env = None,
) -> MultinomialModel:
    """Fit a model for classes with no order, as nnet does. The first class is the baseline.

    Parameters
    ----------
    formula, data, subset, contrasts, na_action, env
        As for `lm`. The response is a factor, text, logical or whole numbers.
    weights : array or str, optional
        How many observations each row stands for.
    offset : array or str, optional
        Only for two classes.

    Examples
    --------
    >>> multinom("gear ~ wt", mtcars).coef.round(2)
       (Intercept)    wt
    4        11.04 -3.46
    5        10.07 -3.43
    """
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    fit = fit_formula(Multinomial(), formula, data, env, na_action=na_action, **arguments)
    return MultinomialModel(fit)
