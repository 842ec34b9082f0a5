"""`select` and `best_subsets`."""

from typing import Any, NamedTuple, TypedDict, Unpack, overload

import numpy as np

from regformula.boundary import public
from regformula.design.design import Design, read_design
from regformula.design.rows import NaAction
from regformula.errors import ArgumentError, FormulaWarning, one_of, positive, warn, whole_number
from regformula.frames.caller import Env
from regformula.kinds.glm.kind import Glm
from regformula.kinds.linear.kind import LINEAR
from regformula.language.terms import FormulaLike
from regformula.models.covariance import VcovLike
from regformula.models.fitting import Contrasts
from regformula.models.influence import PRESS
from regformula.models.model import Model
from regformula.numerics.families import FamilyLike, as_family
from regformula.protocols.kind import Kind
from regformula.selection.constraint_text import Exclusive, check_exclusive, read_constraints
from regformula.selection.criteria import Aic, Alpha, CriterionName, RankingName
from regformula.selection.criterion_text import read_criterion, with_robust_tests
from regformula.selection.outcome import Outcome
from regformula.selection.plans import MethodName, SelectPlan, origins
from regformula.selection.run import Run
from regformula.selection.scope_text import Terms, TermsLike
from regformula.selection.search import START
from regformula.selection.selection import SearchInterrupted, Selection
from regformula.validation.schemes import SchemeLike, check_scheme

_METHODS: tuple[MethodName, ...] = ("backward", "forward", "both", "all")


class _SearchOptions(TypedDict, total=False):
    """The arguments that both calls take, with a formula or with a fitted model."""

    validation: SchemeLike | None
    force: TermsLike | None
    min_terms: int | None
    max_terms: int | None
    exclusive: Exclusive | None
    chat: float | None
    power_hierarchy: bool
    env: Env


class _FormulaOptions(_SearchOptions, total=False):
    family: FamilyLike | None
    weights: Any
    subset: Any
    offset: Any
    contrasts: Contrasts
    na_action: NaAction | None


class _Subject(NamedTuple):
    """The model with every candidate, which need not have been fitted."""

    kind: Kind
    design: Design
    model: Model | None

    @classmethod
    def read(cls, formula: FormulaLike | Model, data: Any, env: Env, **given: Any) -> _Subject:
        if not isinstance(formula, Model):
            family = given.pop("family")
            kind = LINEAR if family is None else Glm(as_family(family))
            return cls(kind, read_design(formula, data, kind, env, **given), None)
        for name, value in {"data": data, **given}.items():
            if value is not None:
                raise ArgumentError(
                    f"A fitted model brings its own `{name}`. Change it with update()."
                )
        return cls(formula._fit.kind, formula._fit.design, formula)


def _selection(
    subject: _Subject, validation: object, force: TermsLike | None, env: Env, **choices: Any
) -> Selection:
    kind, design, model = subject
    named = [force] if isinstance(force, str) and force in design.inputs.source else force
    forced = None if force is None else Terms.read(named, design, "force", env)
    plan = SelectPlan(
        kind=kind,
        start=design.formula,
        earlier=origins({START: model, "force": forced}),
        scheme=check_scheme(validation),
        force=forced,
        **choices,
    )
    if plan.method == "all" and plan.criterion and plan.criterion.tests_moves:
        raise ArgumentError(
            "A p-value compares two nested models, so it cannot rank all subsets. "
            "Use criterion='aic' or 'bic', or a stepwise method."
        )
    if plan.method == "all" and not plan.stop:
        raise ArgumentError("`stop` is for a stepwise method. method='all' follows no path.")
    if plan.method != "all" and not design.formula.terms:
        warn(
            "The formula has no terms to choose from. Name them, or write 'y ~ .'.", FormulaWarning
        )
    search = plan.search({START: design.formula}, lambda _: design)
    check_exclusive(plan.constraints, search.scope)
    run = Run(search, fit=None if model is None else model._fit)
    run.check_start()
    outcome = Outcome(run)
    selection = Selection(outcome, Model if model is None else type(model))
    run.check_result(outcome.trail, selection.best._fit, outcome.splits)
    if run.criterion.needs_press and (infinite := np.isinf(outcome.trail.scores.root_error)).any():
        # For its warning, which names the row.
        PRESS(selection.models[int(infinite.argmax())])
    if outcome.trail.is_interrupted:
        raise SearchInterrupted(selection)
    return selection


# fmt: off
@overload
def select[M: Model](formula: M, *, method: MethodName | None = None,
                     criterion: CriterionName | None = None, alpha: Alpha = 0.05,
                     vcov: VcovLike | None = None, stop: bool = True,
                     **options: Unpack[_SearchOptions]) -> Selection[M]: ...
@overload
def select(formula: FormulaLike, data: Any = None, *, method: MethodName | None = None,
           criterion: CriterionName | None = None, alpha: Alpha = 0.05, stop: bool = True,
           vcov: VcovLike | None = None, **options: Unpack[_FormulaOptions]) -> Selection: ...
# fmt: on


@public
def select(
    formula: FormulaLike | Model,
    data: Any = None,
    *,
    method: MethodName | None = None,
    criterion: CriterionName | None = None,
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
    family: FamilyLike | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction | None = None,
    env: Env = None,
) -> Selection:
    """Search the terms of a formula, and report on every model along the way.

    Parameters
    ----------
    formula : str or Model
        The model with every candidate term. Rows that are incomplete in it are dropped once.
    data : DataFrame or dict, optional
        Not needed with a fitted model.
    method : {"backward", "forward", "both", "all"}
        Backward starts from the full model; forward and both from the null model. `"all"` is
        `best_subsets`. By default backward, or forward by EBIC or with as many columns as rows.
    criterion : {"aic", "aicc", "bic", "ebic", "qaic", "qaicc", "cp", "adj_r2", "press", "cv", "p"}
        A move is taken only if it improves this. `"cv"` without `validation` uses `kfold(10)`.
        By default `"aic"`, or `"ebic"` with as many columns as rows.
    alpha : float or (float, float)
        For `"p"`: one threshold, or those to enter and to remove.
    vcov : optional
        For `"p"`: as for `coeftest`, but not a matrix. Each move then gets Wald's test.
    chat : float, optional
        For `"qaic"` and `"qaicc"`: the overdispersion. By default it is the Pearson dispersion of
        the model with every candidate, and at least 1.
    stop : bool
        If False, goes on where no move improves, to the end of the path, and marks the best on it.
    validation : Scheme, optional
        `kfold()`, `holdout()`, `folds()` or a scikit-learn splitter. Adds held-out errors.
    force : list of str, optional
        Terms that always stay, with their margins.
    min_terms, max_terms : int, optional
        The fewest and the most terms in a model, forced ones included.
    exclusive : list of tuple of str, optional
        Groups of terms. A model has at most one term of each.
    power_hierarchy : bool
        Keeps `x` while `I(x^2)` is in.
    family, weights, subset, offset, contrasts, na_action, env
        As for `glm`. Without a family the models are linear, or of a fitted model's kind.

    Examples
    --------
    >>> result = select("mpg ~ .", mtcars, criterion="bic", validation=kfold(5))
    >>> result.best.formula
    'mpg ~ wt + qsec + am'
    """
    if method is not None:
        method = one_of("method", method, _METHODS)
    rule = read_criterion(Aic.name if criterion is None else criterion, alpha, chat)
    given = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    subject = _Subject.read(formula, data, env, family=family, na_action=na_action, **given)
    rule = with_robust_tests(rule, vcov, subject.design)
    return _selection(
        subject,
        validation,
        force,
        env,
        method=method,
        criterion=None if criterion is None else rule,
        constraints=read_constraints(min_terms, max_terms, exclusive, subject.design, env),
        power_hierarchy=power_hierarchy,
        stop=bool(stop),
    )


# fmt: off
@overload
def best_subsets[M: Model](formula: M, *, criterion: RankingName | None = None,
                           nbest: int | None = 1, per_size: bool = True,
                           time_limit: float | None = None,
                           **options: Unpack[_SearchOptions]) -> Selection[M]: ...
@overload
def best_subsets(formula: FormulaLike, data: Any = None, *, criterion: RankingName | None = None,
                 nbest: int | None = 1, per_size: bool = True, time_limit: float | None = None,
                 **options: Unpack[_FormulaOptions]) -> Selection: ...
# fmt: on


@public
def best_subsets(
    formula: FormulaLike | Model,
    data: Any = None,
    *,
    criterion: RankingName | None = None,
    nbest: int | None = 1,
    per_size: bool = True,
    time_limit: float | None = None,
    chat: float | None = None,
    validation: SchemeLike | None = None,
    force: TermsLike | None = None,
    min_terms: int | None = None,
    max_terms: int | None = None,
    exclusive: Exclusive | None = None,
    power_hierarchy: bool = True,
    family: FamilyLike | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction | None = None,
    env: Env = None,
) -> Selection:
    """Find the exact best models among all that respect hierarchy and the constraints.

    A long search shows a progress bar. Ctrl-C stops it with a `KeyboardInterrupt` whose
    `selection` has the best models so far.

    Parameters
    ----------
    formula, data, criterion
        As for `select`, but for `"p"`.
    nbest : int or None
        How many models to keep. None keeps every model.
    per_size : bool
        Keeps `nbest` for each number of terms, or else `nbest` in all, which is much faster.
    time_limit : float, optional
        The seconds after which to return the best models found. The result's `exact` is then
        False, and its `bound` and `gap` say how much better a model could be.
    chat, validation, force, min_terms, max_terms, exclusive, power_hierarchy
        As for `select`.
    family, weights, subset, offset, contrasts, na_action, env
        As for `select`.

    Examples
    --------
    >>> best_subsets("mpg ~ .", mtcars, max_terms=2).to_frame()[["formula", "aic"]].round(1)
              formula    aic
    0         mpg ~ 1  115.9
    1        mpg ~ wt   73.2
    2  mpg ~ cyl + wt   63.2
    """
    rule = read_criterion(Aic.name if criterion is None else criterion, chat=chat)
    given = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    subject = _Subject.read(formula, data, env, family=family, na_action=na_action, **given)
    return _selection(
        subject,
        validation,
        force,
        env,
        method="all",
        criterion=None if criterion is None else rule,
        constraints=read_constraints(min_terms, max_terms, exclusive, subject.design, env),
        power_hierarchy=power_hierarchy,
        nbest=None if nbest is None else whole_number("nbest", nbest, 1),
        per_size=bool(per_size),
        time_limit=None if time_limit is None else positive("time_limit", time_limit),
    )
