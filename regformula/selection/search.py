"""A search as a value, with the call that asks for it and the record that it leaves on a model.

A search may start from the result of another, so each of the three holds the next.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

from regformula.design.design import Design
from regformula.design.rows import Frame
from regformula.frames.source import Source
from regformula.language.terms import Formula
from regformula.models.model import Model
from regformula.models.provenance import Provenance
from regformula.protocols.kind import Kind
from regformula.selection.constraints import Constraints
from regformula.selection.criteria import Criterion
from regformula.selection.criterion_text import check_criterion
from regformula.selection.method import Method, Position
from regformula.selection.named_constraints import NamedConstraints
from regformula.selection.scope import Scope
from regformula.selection.space import has_at_most
from regformula.selection.subsets import Subsets
from regformula.selection.widening import has_columns
from regformula.validation.scheme import Scheme
from regformula.validation.schemes import kfold

# Names the starting model among the models that a search is given.
START = "start"
# `selective` follows a scope whose factors can be recoded if it has up to this many models.
_MOST_RECODINGS = 2**12


@dataclass(frozen=True, eq=False)
class Plan(ABC):
    """What the user asked for."""

    kind: Kind
    start: Formula
    # By argument, the origins of the selected models that were given.
    earlier: Mapping[str, Origin]
    scheme: Scheme | None
    power_hierarchy: bool
    constraints: NamedConstraints
    # Only for best subsets.
    time_limit: float | None = field(default=None, kw_only=True)

    @abstractmethod
    def search(self, given: Mapping[str, Formula], widen: Callable[[Formula], Design]) -> Search:
        """Make the search, given the formulas of its models by argument.

        `widen` gives the starting model's design with some more terms.
        """


@dataclass(frozen=True, eq=False)
class Search:
    """Which models to try, how to judge them, and the design that holds every candidate."""

    plan: Plan
    design: Design
    method: Method
    criterion: Criterion
    scheme: Scheme | None
    # The arguments that took another default than usual, because the design is wide.
    wide_defaults: tuple[str, ...] = ()

    @classmethod
    def of(cls, plan: Plan, design: Design, method: Method, criterion: Criterion) -> Search:
        """Check a user's choices against the model."""
        check_criterion(criterion, plan.kind, design)
        plan.kind.check_deviance(design)
        if plan.scheme is not None:
            plan = replace(plan, scheme=plan.scheme.bound(design))
        scheme = plan.scheme or (kfold().bound(design) if criterion.needs_folds else None)
        # The columns of earlier searches count as in use, so that a pickle can repeat them.
        for earlier in filter(None, (origin.search for origin in plan.earlier.values())):
            source = design.inputs.source.also_using(earlier.design.inputs.source)
            design = replace(design, inputs=replace(design.inputs, source=source))
        return cls(plan, design, method, criterion, scheme)

    def stopping_after(self, seconds: float) -> Search:
        """Give an interrupted search of subsets a time limit, by which it can be repeated."""
        assert isinstance(self.method, Subsets)
        plan, method = (
            replace(self.plan, time_limit=seconds),
            replace(self.method, time_limit=seconds),
        )
        return replace(self, plan=plan, method=method)

    @property
    def kind(self) -> Kind:
        return self.plan.kind

    @property
    def scope(self) -> Scope:
        return self.method.scope

    @property
    def earlier(self) -> Mapping[str, Origin]:
        return self.plan.earlier

    @property
    def is_wide(self) -> bool:
        return has_columns(self.design, self.scheme)

    @property
    def holds_out(self) -> bool:
        return self.scheme is not None and self.scheme.percent is not None

    @property
    def folds(self) -> Scheme | None:
        """Give the folds of this search, or else of one that it built on. Groups come first."""
        own = [] if self.holds_out else [self.plan.scheme]
        schemes = [s for s in (*own, *(each.folds for each in self.earlier.values())) if s]
        return min(schemes, key=lambda scheme: scheme.groups is None, default=None)


class Pick(NamedTuple):
    """Takes one model from a search: its winner, unless it has a position or goes by validation."""

    position: Position | None = None
    by_validation: bool = False
    # By validation, the smallest model within a standard error of the least.
    within_one_se: bool = False


WINNER = Pick()


@dataclass(frozen=True, eq=False)
class Origin(Provenance):
    """A search, and the rule that took this model from it.

    Once a person has edited the model, nothing can repeat what made it, and `search` is None.
    """

    search: Search | None
    pick: Pick = WINNER
    is_winner: bool = False
    # A holdout took every row of some level.
    lost_levels: bool = False
    # A time limit or Ctrl-C stopped the search.
    is_cut_short: bool = False
    # The folds of the last search that had any. They know which rows belong together.
    folds: Scheme | None = None

    @property
    def design(self) -> Design | None:
        return None if self.search is None else self.search.design

    def edited(self) -> Self:
        return type(self)(None, folds=self.folds)

    def moved(self, old: Source, new: Source) -> Self:
        """Follow the model to another table. Its groups follow by their name, or with its rows."""
        folds = self.folds
        if folds is not None and isinstance(folds.groups, str) and folds.groups in new:
            folds = replace(folds, codes=None)
        elif not new.has_rows_of(old):
            folds = None
        return type(self)(None, folds=folds)

    @property
    def p_value_note(self) -> str:
        if self.search is None:
            return "This model comes from a search. On its rows, these p-values are optimistic."
        return f"After selection these p-values are too small. {self.remedy}"

    @property
    def remedy(self) -> str:
        """Name the calls that allow for this search."""
        search, calls = self.search, ["validate()"]
        assert search is not None
        if not (self.obstacle_to_selective() or search.is_wide):
            calls.insert(0, "selective()")
        elif not self.obstacle() and isinstance(search.design.rows, Frame):
            calls.insert(0, "stability()")
        return f"See {', '.join(calls)}."

    def obstacle(self) -> str | None:
        """Say why no one search made the model."""
        if self.search is None:
            return (
                "this model was changed after its search, or read from a file. "
                "Pass the result of step(), select() or best_subsets(), before any update()."
            )
        if self.search.earlier:
            return (
                "this search built on the result of another. "
                "Choose the model in one search, or use validate(), which repeats them all."
            )
        return None

    def obstacle_to_selective(self) -> str | None:
        if self.search is None or self.search.earlier:
            return self.obstacle()
        search, scope = self.search, self.search.scope
        if not search.kind.has_sums_of_squares:
            return "it is defined for linear models. Use validate() or stability() instead."
        if search.criterion.by_prediction:
            return (
                f"it is by {search.criterion.title}, not AIC, AICc, BIC, EBIC, Cp, adjusted "
                "R-squared or p. Use validate() or stability() instead."
            )
        if search.criterion.covariance is not None:
            return "its tests are robust, and selective() assumes one variance. Use stability()."
        if not self.is_winner:
            return "it passed this model but did not choose it. Pass its `.best`."
        if self.lost_levels:
            return "its holdout took every row of some level. Use another seed, or kfold()."
        if self.is_cut_short:
            return (
                "it was stopped early, so its choice depends on the machine's speed. Let it "
                "finish, or use validate() or stability()."
            )
        if obstacle := search.method.obstacle_to_following(search.criterion):
            return obstacle
        if not scope.stable and not has_at_most(scope.within(Constraints()), _MOST_RECODINGS):
            return "its formula lacks margins or an intercept, and has too many terms. Add them."
        return None


def origin_of(model: Model) -> Origin | None:
    """Give the record of the search that chose a model, if one did."""
    return cast(Origin | None, model._origin)
