"""Formulas, and searches of their terms, as scikit-learn estimators.

scikit-learn's rules hold at the edge: `X`, `y` and `sample_weight` pair up by position, and results
are arrays. Inside, `X` and `y` become one table for `lm`, `glm`, `multinom` or `select`.

A fit is often called by scikit-learn's own code, or in another process, where the user's variables
are out of view. So those that a formula mentions are read when it is given, and travel with it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from regformula import limits
from regformula.boundary import public
from regformula.design.new_data import bind_new
from regformula.design.rows import Frame
from regformula.design.scan import evaluate_variable
from regformula.errors import (
    ArgumentError,
    DataError,
    DataWarning,
    FormulaError,
    LimitError,
    RegformulaError,
    counted,
    listing,
    one_of,
    user_frame,
    warn,
)
from regformula.frames.caller import Env, variable
from regformula.frames.capture import variables_in
from regformula.frames.evaluate import Evaluator, copy_states, find_function
from regformula.frames.source import Source
from regformula.kinds.glm.kind import glm
from regformula.kinds.linear.kind import lm
from regformula.kinds.multinomial import multinom
from regformula.language.deparse import deparse
from regformula.language.formulaic_text import formula_text
from regformula.language.syntax import Call, Chain, Name, Prefix, names_in, spelt, walk
from regformula.language.terms import FormulaLike, parse_formula
from regformula.language.values import as_categories, missing
from regformula.models.covariance import VcovLike
from regformula.models.fitting import Contrasts
from regformula.models.model import Model
from regformula.models.prediction import linear_predictor
from regformula.numerics.families import FamilyLike
from regformula.protocols.kind import Fit
from regformula.selection.constraint_text import Exclusive
from regformula.selection.criteria import Alpha, CriterionName
from regformula.selection.plans import MethodName
from regformula.selection.scope_text import TermsLike
from regformula.selection.select import select
from regformula.selection.selection import Selection
from regformula.validation.schemes import SchemeLike

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "regformula.sklearn needs scikit-learn. Install regformula's `sklearn` extra."
    ) from error

__all__ = ["FormulaClassifier", "FormulaRegressor"]

# The parameters that go to `select` as they are.
_SEARCH = (
    "method", "criterion", "alpha", "vcov", "chat", "stop", "validation", "force", "min_terms",
    "max_terms", "exclusive", "power_hierarchy",
)  # fmt: skip


def _with_response(formula: FormulaLike, y: object, table: pd.DataFrame) -> tuple[str, str]:
    """Give the response a name that nothing else has, and put it on a formula's left side."""
    tree = parse_formula(formula)
    if isinstance(tree, Chain) and "~" in tree.operators:
        raise FormulaError(
            "An estimator's formula has no left side, because `y` is the response. "
            f"Write '~ {deparse(tree.operands[-1])}'."
        )
    name = _name_of(y)
    while name in table or name in names_in(tree):
        name += "_"
    text = formula if isinstance(formula, str) else formula_text(formula)
    has_tilde = isinstance(tree, Prefix) and tree.operator == "~"
    return name, f"{spelt(name)} {text if has_tilde else f'~ {text}'}"


def _name_of(y: object) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def _callers_values(formula: FormulaLike) -> dict[str, Any]:
    """Look up a formula's functions and constants at the user's line. Only `X` has rows."""
    found: dict[str, Any] = {}
    if str(user_frame().frame.f_globals.get("__name__")).partition(".")[0] == "sklearn":
        return found
    # scikit-learn leaves all complaints about parameters to `fit`.
    with suppress(RegformulaError):
        tree = parse_formula(formula)
        by_row = {node.name for node in variables_in(tree)}
        for node in walk(tree):
            if isinstance(node, Call) and not find_function(node.function):
                found[node.function] = _in_view(node.function)
            elif isinstance(node, Name):
                value = _in_view(node.name)
                if node.name not in by_row or np.isscalar(value):
                    found[node.name] = value
    return {name: value for name, value in found.items() if value is not None}


def _in_view(name: str) -> Any:
    """Give one of the caller's variables, or None if it is unclear. It may yet be a column."""
    with suppress(FormulaError):
        return variable(name, None)


def _as_table(X: Any) -> pd.DataFrame:
    """Read a table of any library, or an array."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(type(X), "columns") or (isinstance(X, Mapping) and not sparse.issparse(X)):
        source = Source(X, kept=False)
        if source.lazy:
            raise ArgumentError("`X` must be in memory. Pass X.compute().")
        return source.whole()
    if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
        # NumPy would make text of the numbers beside the labels.
        X = np.asarray(X, dtype=object)
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > limits.DESIGN_CELLS:
            raise LimitError(
                f"A sparse `X` is made dense, and this one would pass the limit of "
                f"{limits.DESIGN_CELLS:,} numbers in memory. Pass its factors as labels."
            )
        X = X.toarray()
    return pd.DataFrame(X, copy=False)


def _one_for_each_row(values: Any, name: str, table: pd.DataFrame) -> np.ndarray:
    if values is None:
        raise ArgumentError(f"fit() requires {name} to be passed, but the target {name} is None.")
    column: np.ndarray = column_or_1d(values, input_name=name, warn=True)
    if len(column) != len(table):
        raise DataError(
            f"`X` has {counted(len(table), 'row')} and `{name}` has {len(column):,}. "
            "Give one value for each row."
        )
    return column


def _check_for_leak(fit: Fit, data: pd.DataFrame, name: str, y: np.ndarray) -> None:
    """Warn if the response was left in `X`, and has become a predictor."""
    is_predictor = any(name in names_in(node) for node in fit.recipe.formula.used.values())
    if is_predictor and name in data and pd.Series(data[name].to_numpy()).equals(pd.Series(y)):
        warn(
            f"The column {name!r} of `X` is the response itself, so the model only seems to "
            "predict it. Drop that column from `X`.",
            DataWarning,
        )


def _with_commonest_levels(fit: Fit, source: Source) -> Frame:
    """Code new rows, reading each level that a fit never saw as the commonest one that it did."""
    recipe, encoding = fit.recipe, fit.recipe.encoding
    evaluator = Evaluator(source, copy_states(encoding.states), new_rows=True)
    counts, widened = fit.design.rows.level_counts(), dict(encoding.codings)
    factors = [label for label in recipe.formula.used if widened[label].contrast is not None]
    for label in factors:
        new = as_categories(evaluate_variable(evaluator, recipe.formula.used[label]))
        widened[label] = replace(widened[label], names=new.after(widened[label].names).levels)
    frame = bind_new(replace(recipe, encoding=replace(encoding, codings=widened)), source)
    values = dict(frame.values)
    for label in factors:
        known, new = encoding.codings[label].names, as_categories(values[label])
        codes = np.where(new.codes < len(known), new.codes, counts[label].argmax())
        values[label] = replace(new, codes=codes.astype(new.codes.dtype), levels=known)
    return replace(frame, encoding=encoding, values=values)


class _FormulaEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """What the two estimators share: their parameters, and the way to and from a `Model`."""

    model_: Model
    selection_: Selection | None

    def __init__(
        self,
        formula: FormulaLike = "~ .",
        *,
        method: MethodName | None = None,
        criterion: CriterionName | None = None,
        family: FamilyLike | None = None,
        alpha: Alpha = 0.05,
        vcov: VcovLike | None = None,
        chat: float | None = None,
        stop: bool = True,
        validation: SchemeLike | None = None,
        force: TermsLike | None = None,
        min_terms: int | None = None,
        max_terms: int | None = None,
        exclusive: Exclusive | None = None,
        power_hierarchy: bool = True,
        contrasts: Contrasts = None,
        handle_unknown: Literal["error", "most_frequent"] = "error",
        env: Env = None,
    ) -> None:
        self.formula = formula
        self.method = method
        self.criterion = criterion
        self.family = family
        self.alpha = alpha
        self.vcov = vcov
        self.chat = chat
        self.stop = stop
        self.validation = validation
        self.force = force
        self.min_terms = min_terms
        self.max_terms = max_terms
        self.exclusive = exclusive
        self.power_hierarchy = power_hierarchy
        self.contrasts = contrasts
        self.handle_unknown = handle_unknown
        self.env = env
        self._callers_values = _callers_values(formula) if env is None else {}

    def set_params(self, **params: Any) -> Self:
        """Change some parameters. A new formula reads the caller's variables, as the first did."""
        super().set_params(**params)
        if "formula" in params and self.env is None:
            self._callers_values = self._callers_values | _callers_values(self.formula)
        return self

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        clone._callers_values = self._callers_values
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """Give `X` with the names of the fit: its own, or else x0, x1 and so on."""
        table = _as_table(X)
        validate_data(self, table, reset=reset, skip_check_array=True)
        numbered = [f"x{i}" for i in range(table.shape[1])]
        return table.set_axis(list(getattr(self, "feature_names_in_", numbered)), axis=1)

    def _response(self, y: np.ndarray, has_weight: np.ndarray) -> np.ndarray | pd.Categorical:
        """Give the column that the model is to explain."""
        return y

    @abstractmethod
    def _fitted(self, formula: str, data: pd.DataFrame, **arguments: Any) -> Model:
        """Fit a formula as it is."""

    @abstractmethod
    def _searched(self, formula: str, data: pd.DataFrame, **arguments: Any) -> Selection:
        """Search a formula's terms."""

    def _select(self, formula: str | Model, **arguments: Any) -> Selection:
        return select(formula, **arguments, **{name: getattr(self, name) for name in _SEARCH})

    @public
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the formula, or search its terms. Incomplete rows are left out.

        Parameters
        ----------
        X : DataFrame or array
            Columns that have no names are `x0`, `x1` and so on.
        y : array
            It pairs with the rows of `X` by position, whatever its index.
        sample_weight : array, optional
            The model's `weights`, also by position.
        """
        one_of("handle_unknown", self.handle_unknown, ("error", "most_frequent"))
        data = self._table(X, reset=True)
        values = _one_for_each_row(y, "y", data)
        has_weight = np.ones(len(data), dtype=bool)
        if isinstance(sample_weight, int | float):
            sample_weight = np.full(len(data), sample_weight)
        if sample_weight is not None:
            sample_weight = _one_for_each_row(sample_weight, "sample_weight", data)
            has_weight = sample_weight != 0
            if not has_weight.any():
                raise DataError("Every `sample_weight` is zero. Give some rows a weight.")
        name, formula = _with_response(self.formula, y, data)
        data[name] = self._response(values, has_weight)
        if self.method is not None and len(data) == 1:
            raise DataError("`X` has one sample, and a search needs several. Give more rows.")
        env = self._callers_values if self.env is None else self.env
        arguments = {"weights": sample_weight, "contrasts": self.contrasts, "env": env}
        try:
            if self.method is None:
                self.selection_, self.model_ = None, self._fitted(formula, data, **arguments)
            else:
                self.selection_ = self._searched(formula, data, **arguments)
                self.model_ = self.selection_.best
        except FormulaError as error:
            if self.env is None:
                error.add_note(
                    "A formula that scikit-learn sets, as in a grid, cannot see your functions "
                    "and constants. If it has any, pass them in `env`."
                )
            raise
        _check_for_leak(self.model_._fit, data, _name_of(y), values)
        return self

    def _means(self, X: Any) -> NDArray[np.float64]:
        """Predict on the response's scale, with the rows last. An incomplete row gets NaN."""
        check_is_fitted(self)
        source, fit = Source(self._table(X, reset=False), kept=False), self.model_._fit
        if self.handle_unknown == "most_frequent":
            frame = _with_commonest_levels(fit, source)
        else:
            frame = bind_new(fit.recipe, source)
        if frame.n < len(source):
            gaps = [label for label, value in frame.values.items() if missing(value).any()]
            warn(
                f"Values are missing from {listing(gaps) or 'the offset'}, so there is no "
                f"prediction for {counted(len(source) - frame.n, 'row')}. Drop those rows, or put "
                "an imputer before this step.",
                DataWarning,
            )
        known = fit.estimates.response(linear_predictor(fit.recipe, fit.estimates, frame))
        means = np.full((*known.shape[:-1], len(source)), np.nan)
        means[..., frame.positions] = known
        return means


class FormulaRegressor(RegressorMixin, _FormulaEstimator):  # type: ignore[misc]
    """An `lm` or a `glm`, with or without a search of its terms.

    Parameters
    ----------
    formula : str
        One-sided, such as `"~ log(wt) + factor(cyl)"`. A dot stands for every column of `X`.
    method : {"backward", "forward", "both", "all"}, optional
        How each call of `fit` searches. By default it fits the formula as it is.
    family : str or Family, optional
        As for `glm`. By default the model is an `lm`.
    criterion, alpha, vcov, chat, stop, validation
        As for `select`. Without a `method` they have no effect.
    force, min_terms, max_terms, exclusive, power_hierarchy
        The same.
    contrasts : dict, optional
        As for `lm`.
    handle_unknown : {"error", "most_frequent"}
        Whether to refuse a level that the fit never saw, or read it as the fit's commonest.
    env : dict, optional
        The functions and constants that formulas mention. By default they are the caller's, at
        the line that gives the formula.

    Attributes
    ----------
    model_ : Model
        The fitted or selected model, for `summary` and every other call.
    selection_ : Selection or None
        The search, if there was one.

    Examples
    --------
    >>> from regformula.sklearn import FormulaRegressor
    >>> regressor = FormulaRegressor(method="backward", criterion="bic")
    >>> regressor.fit(mtcars.drop(columns="mpg"), mtcars.mpg).model_.formula
    'mpg ~ wt + qsec + am'
    """

    def _fitted(self, formula: str, data: pd.DataFrame, **arguments: Any) -> Model:
        if self.family is None:
            return lm(formula, data, **arguments)
        return glm(formula, data, self.family, **arguments)

    def _searched(self, formula: str, data: pd.DataFrame, **arguments: Any) -> Selection:
        return self._select(formula, data=data, family=self.family, **arguments)

    @public
    def predict(self, X: Any) -> NDArray[np.float64]:
        """Give each row's mean, on the scale of `y`. It is NaN if a predictor is missing."""
        return self._means(X)


class FormulaClassifier(ClassifierMixin, _FormulaEstimator):  # type: ignore[misc]
    """A logistic `glm` for two classes, or a `multinom` for more, with or without a search.

    Parameters
    ----------
    formula, method, contrasts, handle_unknown, env
        As for `FormulaRegressor`.
    family : str or Family, optional
        Only for two classes: another family than `binomial`, such as `binomial("probit")`.
    criterion, alpha, vcov, chat, stop, validation
        As for `select`. Without a `method` they have no effect.
    force, min_terms, max_terms, exclusive, power_hierarchy
        The same.

    Attributes
    ----------
    classes_ : array
        The labels, sorted. The first is the baseline of the coefficients.
    model_, selection_
        As for `FormulaRegressor`.

    Examples
    --------
    >>> from regformula.sklearn import FormulaClassifier
    >>> classifier = FormulaClassifier("~ wt").fit(mtcars, mtcars.gear)
    >>> classifier.predict(mtcars.head(5))
    array([4, 4, 4, 3, 3])
    """

    classes_: NDArray[Any]

    def _response(self, y: np.ndarray, has_weight: np.ndarray) -> pd.Categorical:
        is_known = ~pd.isna(y)
        # Without their gaps, labels that were held as objects may be numbers.
        labels = pd.Series(y[is_known]).infer_objects().to_numpy()
        check_classification_targets(labels)
        codes = np.full(len(y), -1)
        self.classes_, codes[is_known] = np.unique(labels, return_inverse=True)
        if len(np.unique(codes[is_known & has_weight])) < 2:
            raise DataError(
                "`y` has no more than one class in the rows that have a label and some weight, "
                "so there is nothing to tell apart. Give rows of two classes or more."
            )
        if len(self.classes_) > 2 and self.family is not None:
            raise ArgumentError(
                f"`family` is for two classes, and `y` has {len(self.classes_)}. Leave it out."
            )
        return pd.Categorical.from_codes(codes, pd.Index(self._levels, dtype=object))

    @property
    def _levels(self) -> list[str]:
        return [str(label) for label in self.classes_]

    def _fitted(self, formula: str, data: pd.DataFrame, **arguments: Any) -> Model:
        if len(self.classes_) > 2:
            return multinom(formula, data, **arguments)
        return glm(formula, data, self.family or "binomial", **arguments)

    def _searched(self, formula: str, data: pd.DataFrame, **arguments: Any) -> Selection:
        if len(self.classes_) > 2:
            return self._select(multinom(formula, data, **arguments), env=arguments["env"])
        return self._select(formula, data=data, family=self.family or "binomial", **arguments)

    @public
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give each row's chance of each of `classes_`. They are NaN if a predictor is missing."""
        # With a log or an identity link, the mean of a new row can pass 0 or 1.
        means = self._means(X).clip(0, 1)
        chances = np.array([1 - means, means]) if means.ndim == 1 else means
        # A class whose rows were all left out of the fit has no chance.
        fitted = list(map(self._levels.index, self.model_._fit.recipe.encoding.classes))
        table = np.zeros((chances.shape[1], len(self.classes_)))
        table[:, fitted] = chances.T
        table[np.isnan(chances[0])] = np.nan
        return table

    @public
    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's likeliest class. It is NaN if a predictor is missing."""
        chances = self.predict_proba(X)
        labels, is_unknown = self.classes_[chances.argmax(axis=1)], np.isnan(chances[:, 0])
        if not is_unknown.any():
            return labels
        are_numbers = labels.dtype.kind in "iuf"
        return np.where(is_unknown, np.nan, labels if are_numbers else labels.astype(object))
