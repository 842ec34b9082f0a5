"""A call to `step`, `select` or `best_subsets`, kept so that it can be made again on other rows.

A search's scope can follow from its starting model, and its defaults from the count of rows. Both
may be different in a training part, so it is the call that is repeated and not the search.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from regformula.design.coding import factors_of, strata_of, stratifying_terms
from regformula.design.design import Design
from regformula.errors import ModelError, listing
from regformula.language.terms import Formula
from regformula.models.model import Model
from regformula.selection.criteria import Aic, Criterion, Ebic
from regformula.selection.method import Method
from regformula.selection.named_constraints import check_attainable
from regformula.selection.scope import Scope
from regformula.selection.scope_text import Terms, terms_within
from regformula.selection.search import START, Origin, Plan, Search, origin_of
from regformula.selection.stepwise import Direction, Scoring, Stepwise
from regformula.selection.subsets import Subsets
from regformula.selection.widening import has_columns

type MethodName = Direction | Literal["all"]
# By argument, the formulas of the models that a call is given. `START` is always among them.
type Given = Mapping[str, Formula]


def origins(arguments: Mapping[str, Model | Terms | None]) -> dict[str, Origin]:
    """Pick out the arguments that are themselves the result of a search."""
    found = {
        name: origin_of(value) if isinstance(value, Model) else value.origin
        for name, value in arguments.items()
        if value is not None
    }
    return {name: origin for name, origin in found.items() if origin is not None}


def _read(terms: Terms | None, argument: str, given: Given) -> Formula:
    if argument in given:
        return given[argument]
    return given[START].rewritten([]) if terms is None else terms.beside(given[START])


@dataclass(frozen=True, eq=False)
class StepPlan(Plan):
    criterion: Criterion
    lower: Terms | None
    upper: Terms | None
    direction: Direction
    max_steps: int
    scoring: Scoring

    def search(self, given: Given, widen: Callable[[Formula], Design]) -> Search:
        start = upper = given[START]
        if self.direction == "backward":
            upper = start.rewritten([])
        elif self.upper is not None:
            upper = _read(self.upper, "upper", given)
        design = widen(upper)
        codings = design.rows.codings
        if new := set(strata_of(upper.terms, codings)) - set(strata_of(start.terms, codings)):
            raise ModelError(
                f"`scope` has {listing(sorted(new))}, and models with other strata have "
                "likelihoods that cannot be compared. Start with it, or leave it out."
            )
        lower = terms_within(_read(self.lower, "lower", given), start, "lower")
        scope = Scope(
            design.formula,
            factors_of(codings),
            forced=[*lower, *stratifying_terms(start.terms, codings)],
            upper=upper.terms,
            start=start.terms,
            power_hierarchy=self.power_hierarchy,
        )
        scope = self.constraints.on(scope)
        method = Stepwise(
            scope,
            replace(start, typed=None),
            direction=self.direction,
            max_steps=self.max_steps,
            scoring=self.scoring,
        )
        if self.direction == "forward":
            staying = set(method.first_model)
            remedy = "A forward search drops nothing, so use direction='both', or another start."
        else:
            staying = set(scope.closure(scope.forced)).intersection(method.first_model)
            remedy = "Put fewer terms in `lower`, or loosen the constraint."
        check_attainable(scope, staying, {*method.first_model, *method.entrants}, remedy)
        return Search.of(self, design, method, self.criterion)


@dataclass(frozen=True, eq=False)
class SelectPlan(Plan):
    """A criterion or a method of None is the default, which depends on the shape of the design."""

    criterion: Criterion | None
    method: MethodName | None
    force: Terms | None
    # For a stepwise method:
    stop: bool = True
    # For the method "all":
    nbest: int | None = 1
    per_size: bool = True

    def _scope(self, design: Design, given: Given) -> Scope:
        formula, factors = design.formula, factors_of(design.rows.codings)
        scope = Scope(formula, factors, power_hierarchy=self.power_hierarchy)
        wanted = stratifying_terms(formula.terms, design.rows.codings)
        if self.force is not None:
            wanted += terms_within(_read(self.force, "force", given), formula, "force")
        if not wanted:
            return scope
        forced = [scope.terms[i] for i in scope.closure(scope.find(wanted))]
        return Scope(formula, factors, forced=forced, power_hierarchy=self.power_hierarchy)

    def _method(self, name: MethodName, scope: Scope) -> Method:
        scope = self.constraints.on(scope)
        remedy = "Force fewer terms, or loosen the constraint."
        check_attainable(scope, scope.forced, range(len(scope.terms)), remedy)
        if name == "all":
            return Subsets(
                scope, nbest=self.nbest, per_size=self.per_size, time_limit=self.time_limit
            )
        start = replace(scope.formula, typed=None)
        if name != "backward":
            start = scope.formula_of(tuple(sorted(scope.forced)))
        return Stepwise(
            scope, start, direction=name, max_steps=None, scoring="refit", stop=self.stop
        )

    def search(self, given: Given, widen: Callable[[Formula], Design]) -> Search:
        design = widen(given[START].rewritten([]))
        wide = has_columns(design, self.scheme)
        criterion = self.criterion or (Ebic() if wide else Aic())
        # EBIC charges least at both ends, so going backward it is apt never to leave the start.
        is_forward = wide or criterion.counts_terms
        name: MethodName = self.method or ("forward" if is_forward else "backward")
        search = Search.of(self, design, self._method(name, self._scope(design, given)), criterion)
        choices = {"criterion": (self.criterion, criterion.name), "method": (self.method, name)}
        defaults = [f"{key}={new!r}" for key, (asked, new) in choices.items() if asked is None]
        return replace(search, wide_defaults=tuple(defaults) if wide else ())
