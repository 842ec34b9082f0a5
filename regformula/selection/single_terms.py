"""`drop1` and `add1`: one round of a search, tabulated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula.boundary import public
from regformula.design.coding import factors_of, strata_of
from regformula.design.design import Design
from regformula.errors import ModelError, counted, listing
from regformula.frames.caller import Env
from regformula.language.terms import term_label
from regformula.models.model import Model, fit_of
from regformula.protocols.kind import Fit
from regformula.protocols.nested_tests import Test, TestName
from regformula.protocols.traits import Traits
from regformula.selection.criteria import Criterion
from regformula.selection.criterion_text import r_criterion
from regformula.selection.round_table import for_moves, read_test, round_columns
from regformula.selection.scope import Scope
from regformula.selection.scope_text import Terms, TermsLike, terms_within
from regformula.selection.stepwise import Round, Scoring, Stepwise
from regformula.selection.widening import with_candidates
from regformula.tables.cells import Format
from regformula.tables.numbers import format_number
from regformula.tables.table import Table


def r_scoring(kind: Traits) -> Scoring:
    """Give the way in which R scores a single change to such a model."""
    return "columns" if kind.r_deletes_columns else "refit"


class _Changes(NamedTuple):
    """The terms to try, by their places in the model or in the scope, and their labels."""

    title: str
    scope: Scope
    drops: Sequence[int]
    adds: Sequence[int]
    labels: Sequence[str]


def _restratified(scope: Scope, round_: Round, design: Design) -> np.ndarray:
    """Mark the moves that change the strata."""
    stratified = {i for i, term in enumerate(scope.terms) if strata_of([term], design.rows.codings)}

    def strata(model: set[int]) -> tuple[str, ...]:
        return strata_of((scope.terms[i] for i in model & stratified), design.rows.codings)

    model = stratified.intersection(round_.model)
    return np.array([strata(model ^ {term}) != strata(model) for term in round_.terms], dtype=bool)


def _table(
    fit: Fit, design: Design, changes: _Changes, criterion: Criterion, test: Test | None
) -> Table:
    formula, scorer = fit.recipe.formula, fit.kind.scorer(design, [], fit=fit)
    method = Stepwise(
        changes.scope, formula, direction="both", max_steps=1, scoring=r_scoring(fit.kind)
    )
    round_ = method.score(scorer, method.first_model, changes.drops, changes.adds)
    scorer.warn_of_problems()
    heading = [f"Single term {changes.title}", "", "Model:", *formula.lines()]
    if criterion.known_variance:
        heading += ["", f"scale:  {format_number(criterion.known_variance)}", ""]
    notes = []
    if lost := fit.design.rows.n - design.rows.n:
        notes.append(f"Dropped {counted(lost, 'more row')} with missing values in these terms.")
    criterion = criterion.on(scorer, changes.scope)
    columns = round_columns(round_, scorer, criterion, for_moves(test, method))
    if test is not None and (caveat := fit.kind.ratio_caveat(design.rows)):
        notes.append(caveat)
    if (restratified := _restratified(changes.scope, round_, design)).any():
        notes.append("A model with other strata cannot be compared with this one, and has no test.")
        for name, (form, values) in columns.items():
            if form is Format.P_VALUE:
                columns[name] = form, np.where(np.append(False, restratified), np.nan, values)
    return Table(["<none>", *changes.labels], columns, heading, notes)


@public
def drop1(
    fit: Model,
    scope: TermsLike | None = None,
    *,
    test: TestName | None = None,
    k: float = 2,
    scale: float = 0,
) -> Table:
    """Tabulate the effect of dropping each term.

    Parameters
    ----------
    fit : Model
    scope : str or list of str, optional
        The terms to drop, as a formula or as labels. By default, all that hierarchy allows.
    test : {"F", "Chisq", "LRT", "Rao"}, optional
    k, scale : float
        As for `step`.

    Examples
    --------
    >>> drop1(lm("mpg ~ wt + drat", mtcars))
    Single term deletions
    <BLANKLINE>
    Model:
    mpg ~ wt + drat
           Df Sum of Sq    RSS    AIC
    <none>              269.24 74.156
    wt      1    334.33 603.57 97.988
    drat    1      9.08 278.32 73.217
    """
    inner = fit_of(fit, "drop1")
    design, formula = inner.design, inner.recipe.formula
    criterion, chosen = r_criterion(inner.kind, k, scale), read_test(test, inner.kind)
    terms = Scope(formula, factors_of(design.rows.codings), start=formula.terms)
    places: Sequence[int] = terms.droppable(terms.find(formula.terms))
    if scope is not None:
        # These terms are only named, so none of the caller's values is needed.
        wanted = Terms.read(scope, design, "scope", {}).beside(formula)
        places = terms.find(terms_within(wanted, formula, "scope"))
    changes = _Changes("deletions", terms, places, [], [formula.labels[i] for i in places])
    return _table(inner, design, changes, criterion, chosen)


@public
def add1(
    fit: Model,
    scope: TermsLike | None = None,
    *,
    test: TestName | None = None,
    k: float = 2,
    scale: float = 0,
    env: Env = None,
) -> Table:
    """Tabulate the effect of adding each term.

    Parameters
    ----------
    fit : Model
    scope : str, Model or list of str
        The terms to try, such as `"~ .^2 + x"`. Of a formula's, those that hierarchy allows.
    test : {"F", "Chisq", "LRT", "Rao"}, optional
    k, scale, env
        As for `step`.

    Examples
    --------
    >>> add1(lm("mpg ~ wt", mtcars), "~ . + hp + qsec")["AIC"].round(2).to_dict()
    {'<none>': 73.22, 'hp': 63.84, 'qsec': 63.91}
    """
    inner = fit_of(fit, "add1")
    upper = formula = inner.recipe.formula
    criterion, chosen = r_criterion(inner.kind, k, scale), read_test(test, inner.kind)
    if scope is not None:
        upper = Terms.read(scope, inner.design, "scope", env).beside(formula)
    design = with_candidates(inner.design, upper)
    factors = factors_of(design.rows.codings)
    terms = Scope(design.formula, factors, upper=upper.terms, start=formula.terms)
    model = terms.find(formula.terms)
    adds = terms.addable(model)
    if isinstance(scope, list | tuple):
        adds = [term for term in terms.entrants if term not in model]
        terms.stable = terms.stable and adds == terms.addable(model)
    if not adds:
        raise ModelError(
            f"`scope` has no term to add to {listing(formula.labels) or 'the model'}. "
            "Name the candidates, as in scope='~ . + x + z'."
        )
    labels = [term_label(terms.entrants[term]) for term in adds]
    return _table(inner, design, _Changes("additions", terms, [], adds, labels), criterion, chosen)
