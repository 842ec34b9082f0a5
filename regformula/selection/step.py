"""`step`: R's stepwise search."""

from collections.abc import Mapping
from functools import partial
from typing import cast

from regformula.boundary import public
from regformula.design.design import Design
from regformula.errors import (
    ArgumentError,
    FormulaWarning,
    counted,
    listing,
    one_of,
    warn,
    whole_number,
)
from regformula.frames.caller import Env
from regformula.language.deparse import deparse
from regformula.language.syntax import Name, names_in
from regformula.models.covariance import VcovLike
from regformula.models.model import Model, fit_of
from regformula.protocols.kind import Fit
from regformula.protocols.nested_tests import TestName
from regformula.protocols.traits import Traits
from regformula.selection.constraint_text import Exclusive, check_exclusive, read_constraints
from regformula.selection.criteria import Alpha, Criterion, CriterionName
from regformula.selection.criterion_text import (
    CHAT_NEEDS_QAIC,
    r_criterion,
    read_criterion,
    with_robust_tests,
)
from regformula.selection.measure_tables import scale_note
from regformula.selection.plans import StepPlan, origins
from regformula.selection.round_table import for_moves, read_test
from regformula.selection.run import Run
from regformula.selection.scope_text import Terms, TermsLike
from regformula.selection.search import START, WINNER
from regformula.selection.single_terms import r_scoring
from regformula.selection.step_tables import PathTable, Tracer
from regformula.selection.stepwise import Direction, Stepwise
from regformula.selection.widening import with_candidates
from regformula.tables.table import note_lines
from regformula.validation.schemes import SchemeLike, check_scheme

_DIRECTIONS: tuple[Direction, ...] = ("both", "backward", "forward")


class _Default(int):
    """A default that can be told from the same number given by the user."""


@public
def step[M: Model](
    fit: M,
    scope: TermsLike | Mapping[str, TermsLike | None] | None = None,
    *,
    direction: Direction | None = None,
    k: float = _Default(2),
    trace: int = 1,
    steps: int = 1000,
    scale: float = 0,
    test: TestName | None = None,
    criterion: CriterionName | None = None,
    alpha: Alpha | None = None,
    vcov: VcovLike | None = None,
    chat: float | None = None,
    validation: SchemeLike | None = None,
    min_terms: int | None = None,
    max_terms: int | None = None,
    exclusive: Exclusive | None = None,
    power_hierarchy: bool = False,
    env: Env = None,
) -> M:
    """Choose a model by adding and dropping whole terms, as R's `step` does.

    Parameters
    ----------
    fit : Model
        The starting model.
    scope : str, Model or dict, optional
        The largest model, or `dict(lower=, upper=)`. A dot stands for the starting model's terms.
    direction : {"both", "backward", "forward"}, optional
        By default `"both"` with a scope and `"backward"` without.
    k : float
        The penalty per coefficient: 2 for AIC, `log(n)` for BIC.
    trace : int or bool
        Prints each round unless it is 0.
    steps : int
        The most moves to take.
    scale : float
        A known error variance, which turns AIC into Mallows' Cp.
    test : {"F", "Chisq", "LRT", "Rao"}, optional
        Adds a test to the trace.
    criterion, alpha, vcov, chat, validation, power_hierarchy, env
        As for `select`. `criterion` takes the place of `k`.
    min_terms, max_terms, exclusive
        As for `select`. If the starting model breaks them, the first moves mend it.

    Returns
    -------
    Model
        Its `.anova` is the path. It is fitted to the rows that are complete in every candidate.

    Examples
    --------
    >>> best = step(lm("mpg ~ wt + drat + qsec", mtcars), k=4, trace=0)
    >>> best.anova
        Step Df Deviance Resid. Df Resid. Dev      AIC
    1        NA       NA        28   183.5216 71.89108
    2 - drat  1 11.94206        29   195.4636 69.90843
    Note: AIC is on the scale of extractAIC(), not that of AIC().
    """
    inner = fit_of(fit, "step")
    kind, start = inner.kind, inner.recipe.formula
    rule = _read_criterion(kind, k, scale, criterion, alpha, chat)
    rule, shown_test = with_robust_tests(rule, vcov, inner.design), read_test(test, kind)
    if vcov is not None and shown_test is not None:
        raise ArgumentError("With `vcov` the trace shows Wald's tests. Leave out `test`.")
    if rule.tests_moves and shown_test is None:
        shown_test = kind.tests.p_rule
    default = "backward" if scope is None else "both"
    lower, upper = _read_scope(inner.design, scope, env)
    plan = StepPlan(
        kind=kind,
        start=start,
        earlier=origins({START: fit, "lower": lower, "upper": upper}),
        scheme=check_scheme(validation),
        power_hierarchy=power_hierarchy,
        constraints=read_constraints(min_terms, max_terms, exclusive, inner.design, env),
        criterion=rule,
        lower=lower,
        upper=upper,
        direction=one_of("direction", direction or default, _DIRECTIONS),
        max_steps=whole_number("steps", steps, 0),
        scoring=r_scoring(kind) if criterion is None else "refit",
    )
    search = plan.search({START: start}, partial(with_candidates, inner.design))
    check_exclusive(plan.constraints, search.scope)
    method = cast(Stepwise, search.method)
    must_add = plan.direction == "forward" or (plan.direction == "both" and not start.terms)
    if must_add and not search.scope.addable(method.first_model):
        _warn_nothing_to_add(inner.design)
    run = Run(search, fit=inner)
    run.check_start()

    notes = []
    if incomplete := search.design.rows.incomplete:
        notes.append(f"Dropped {counted(incomplete, 'incomplete row')} before the search.")
    if constraints := plan.constraints.description:
        notes.append(f"The constraints are: {constraints}.")
    if not search.scope.constraints.allows(method.first_model):
        notes.append("The starting model breaks them, so the first moves need not improve it.")
    notes += _criterion_notes(run.criterion, inner)
    tracer = Tracer(run, method, for_moves(shown_test, method), notes) if trace else None
    trail = method.search(run.scorer, run.criterion, watcher=tracer)
    best = run.model(type(fit), trail.winner, WINNER, is_winner=True)
    splits = run.splits_for(trail.models)
    run.check_result(trail, best._fit, splits)
    if trace and best._refit_notes:
        print(*note_lines(best._refit_notes), sep="\n")
    best._path = PathTable(run, trail, splits, notes + best._refit_notes)
    return best


stepAIC = step


def _read_criterion(
    kind: Traits, k: float, scale: float, name: object, alpha: Alpha | None, chat: float | None
) -> Criterion:
    if name is None:
        if chat is not None:
            raise ArgumentError(CHAT_NEEDS_QAIC)
        rule = r_criterion(kind, k, scale)
    elif isinstance(k, _Default) and not scale:
        rule = read_criterion(name, 0.05 if alpha is None else alpha, chat)
    else:
        raise ArgumentError(
            "`criterion` takes the place of `k` and `scale`. Give one or the other."
        )
    if alpha is not None and not rule.tests_moves:
        raise ArgumentError("`alpha` is the threshold of criterion='p'. Give that too.")
    return rule


def _criterion_notes(criterion: Criterion, fit: Fit) -> list[str]:
    """Say what the AIC of a trace is, if it shows one."""
    if criterion.known_variance:
        return ["With `scale`, AIC is Mallows' Cp, as extractAIC() gives it."]
    if fit.kind.has_likelihood and (criterion.needs_likelihood or criterion.tests_moves):
        return [*criterion.notes, scale_note(fit.estimates)]
    return criterion.notes


def _read_scope(design: Design, scope: object, env: Env) -> tuple[Terms | None, Terms | None]:
    if not isinstance(scope, Mapping):
        return None, None if scope is None else Terms.read(scope, design, "scope", env)
    if unknown := scope.keys() - {"lower", "upper"}:
        raise ArgumentError(f"`scope` has the keys 'lower' and 'upper', not {listing(unknown)}.")
    lower, upper = (
        Terms.read([] if scope.get(end) is None else scope[end], design, end, env)
        for end in ("lower", "upper")
    )
    return lower, upper


def _warn_nothing_to_add(design: Design) -> None:
    used = set(names_in(design.formula.tree))
    others = [deparse(Name(name)) for name in design.inputs.source.names if name not in used]
    if len(others) > 12:
        others[12:] = ["..."]
    meant = " + ".join([".", *others] if design.formula.terms else others)
    warn(
        "The search has no term to add: in `scope` a dot means the model's own terms, not the "
        f"data's columns. You may have meant scope='~ {meant if others else '.^2'}'.",
        FormulaWarning,
    )
