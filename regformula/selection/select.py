"""`select` and `best_subsets`."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from regformula.boundary import public
from regformula.errors import ArgumentError, FormulaWarning, one_of, warn, whole_number
from regformula.formulas.coding import factors_of
from regformula.formulas.design import Design
from regformula.models.fitting import read_design
from regformula.models.health import warn_of_problems
from regformula.models.influence import PRESS
from regformula.models.model import Model
from regformula.numerics.families import as_family
from regformula.selection.criteria import Criterion
from regformula.selection.report import Selection
from regformula.selection.schemes import Scheme
from regformula.selection.scope import Scope
from regformula.selection.scope_text import read_terms, terms_within
from regformula.selection.scorer import Scores
from regformula.selection.search import Run, Search
from regformula.selection.stepwise import Stepwise
from regformula.selection.subsets import Subsets


def _read_model(
    formula: Any, data: Any, family: Any, **arguments: Any
) -> tuple[Design, Model | None]:
    if not isinstance(formula, Model):
        return read_design(
            formula, data, None if family is None else as_family(family), **arguments
        ), None
    for name, value in {"data": data, "family": family, **arguments}.items():
        if value is not None:
            raise ArgumentError(f"A fitted model brings its own `{name}`. Change it with update().")
    return formula.design, formula


def _read_scope(design: Design, force: Any, power_hierarchy: bool) -> Scope:
    formula, factors = design.formula, factors_of(design.rows.recipe.codings)
    scope = Scope(formula, factors, power_hierarchy=power_hierarchy)
    if force is None:
        return scope
    named = [force] if isinstance(force, str) and force in design.inputs.source else force
    wanted = terms_within(read_terms(formula, named, "force"), formula, "force")
    forced = [scope.terms[i] for i in scope.closure(scope.find(wanted))]
    return Scope(formula, factors, forced=forced, power_hierarchy=power_hierarchy)


def _finished(selection: Selection) -> Selection:
    run = selection.run
    run.warn_of_candidates()
    warn_of_problems(selection.best)
    if run.criterion.name == "press" and np.isinf(selection.scores.error).any():
        PRESS(selection.models[int(np.isinf(selection.scores.error).argmax())])
    return selection


@public
def select(
    formula: str | Model,
    data: Any = None,
    *,
    method: str = "backward",
    criterion: str = "aic",
    alpha: float | tuple[float, float] = 0.05,
    validation: Scheme | None = None,
    force: Any = None,
    power_hierarchy: bool = True,
    family: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: dict[str, Any] | None = None,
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
        `best_subsets`.
    criterion : {"aic", "aicc", "bic", "cp", "adj_r2", "press", "cv", "p"}
        A move is taken only if it improves this. `"cv"` without `validation` uses `kfold(10)`.
    alpha : float or (float, float)
        For `"p"`: one threshold, or those to enter and to remove.
    validation : Scheme, optional
        `kfold()`, `holdout()` or `folds()`. Adds held-out errors to the report.
    force : list of str, optional
        Terms that always stay, with their margins.
    power_hierarchy : bool
        Keeps `x` while `I(x^2)` is in.
    family, weights, subset, offset, contrasts
        As for `glm`. Without a family the models are linear.

    Examples
    --------
    >>> result = select("mpg ~ .", mtcars, criterion="bic", validation=kfold(5))
    >>> result.best.formula
    'mpg ~ wt + qsec + am'
    """
    method = one_of("method", method, ("backward", "forward", "both", "all"))
    rule = Criterion.named(criterion, alpha)
    design, fit = _read_model(
        formula, data, family, weights=weights, subset=subset, offset=offset, contrasts=contrasts
    )
    scope = _read_scope(design, force, power_hierarchy)
    if method == "all":
        return _subsets(design, fit, Subsets(scope, 1, True, len(scope.terms)), rule, validation)
    if not scope.terms:
        warn(
            "The formula has no terms to choose from. Name them, or write 'y ~ .'.", FormulaWarning
        )
    first = tuple(range(len(scope.terms)) if method == "backward" else sorted(scope.forced))
    start = replace(design.formula, typed=None) if method == "backward" else scope.formula_of(first)
    stepwise = Stepwise(scope, start, method != "forward", method != "backward", sys.maxsize, False)
    run = Run(Search.of(design, stepwise, rule, validation), fit=fit)
    run.check_start(first)
    formulas, models, scores, evaluated = [start], [], [], 1
    for round_ in stepwise.rounds(run.scorer, run.criterion):
        models.append(round_.model)
        scores.append(round_.current)
        evaluated += len(round_.terms)
        if round_.choice >= 0:
            formulas.append(stepwise.edited(formulas[-1], round_))
    return _finished(
        Selection(run, models, Scores(*map(np.array, zip(*scores))), evaluated, formulas)
    )


@public
def best_subsets(
    formula: str | Model,
    data: Any = None,
    *,
    criterion: str = "aic",
    nbest: int | None = 1,
    per_size: bool = True,
    max_terms: int | None = None,
    validation: Scheme | None = None,
    force: Any = None,
    power_hierarchy: bool = True,
    family: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: dict[str, Any] | None = None,
) -> Selection:
    """Find the exact best models among all that respect hierarchy.

    A long search shows a progress bar. Ctrl-C stops it, and it then returns nothing.

    Parameters
    ----------
    formula, data, criterion
        As for `select`, but for `"p"`.
    nbest : int or None
        How many models to keep. None keeps every model.
    per_size : bool
        Keeps `nbest` for each number of terms, or else `nbest` in all, which is much faster.
    max_terms : int, optional
        The most terms in a model, forced ones included.
    validation, force, power_hierarchy, family, weights, subset, offset, contrasts
        As for `select`.

    Examples
    --------
    >>> best_subsets("mpg ~ .", mtcars, max_terms=2).to_frame()[["formula", "aic"]].round(1)
              formula    aic
    0         mpg ~ 1  115.9
    1        mpg ~ wt   73.2
    2  mpg ~ cyl + wt   63.2
    """
    rule = Criterion.named(criterion, 0.05)
    design, fit = _read_model(
        formula, data, family, weights=weights, subset=subset, offset=offset, contrasts=contrasts
    )
    scope = _read_scope(design, force, power_hierarchy)
    most = len(scope.terms)
    if max_terms is not None:
        most = min(most, whole_number("max_terms", max_terms, len(scope.forced)))
    count = None if nbest is None else whole_number("nbest", nbest, 1)
    return _subsets(design, fit, Subsets(scope, count, bool(per_size), most), rule, validation)


def _subsets(
    design: Design, fit: Model | None, method: Subsets, rule: Criterion, validation: object
) -> Selection:
    if rule.name == "p":
        raise ArgumentError(
            "A p-value compares two nested models, so it cannot rank all subsets. "
            "Use criterion='aic' or 'bic', or a stepwise method."
        )
    run = Run(Search.of(design, method, rule, validation), fit=fit)
    run.check_start(tuple(sorted(method.scope.forced)))
    return _finished(Selection(run, *method.find(run.scorer, run.criterion)))
