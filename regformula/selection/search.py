"""A search as a value, which can be run again on other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regformula.errors import DataWarning, ModelError, counted, warn
from regformula.formulas.design import Design, glm_problem
from regformula.formulas.frame import Rows
from regformula.formulas.terms import Formula, Term
from regformula.models.fitting import fit_design
from regformula.models.model import Model
from regformula.numerics.families import are_counts, gaussian
from regformula.numerics.irls import irls
from regformula.numerics.least_squares import LinearFit, least_squares
from regformula.selection.criteria import Criterion
from regformula.selection.glm_scorer import GlmScorer
from regformula.selection.linear_scorer import LinearScorer
from regformula.selection.prediction_error import Predictor
from regformula.selection.schemes import Scheme, check_scheme, kfold
from regformula.selection.scope import Candidate, Scope
from regformula.selection.scorer import Blocks, Scorer
from regformula.selection.splits import Splits
from regformula.selection.stepwise import Stepwise
from regformula.selection.subsets import Subsets


def make_scorer(
    design: Design,
    scope: Blocks,
    splits: Splits | None = None,
    press: bool = False,
    fit: Model | None = None,
) -> Scorer:
    """Make the scorer for a design's family. A fit on the same rows lends its factor."""
    rows, family, intercept = design.rows, design.family, design.formula.intercept
    if family is not None and not family.linear:
        return GlmScorer(rows, family, intercept, scope, splits)
    known = (
        (fit.design.blocks, fit.factor) if fit and fit.factor and fit.design.rows is rows else None
    )
    constant = 0.0
    if family is not None:
        # A gaussian glm's `step` prints the full AIC, where an lm's leaves out a constant.
        weights = rows.in_memory("A glm").prior_weights
        constant = rows.n * (np.log(2 * np.pi) + 1) + 2 - np.log(weights).sum()
    return LinearScorer(rows, intercept, scope, splits, press, known, constant)


def with_candidates(fit: Model, terms: Sequence[Term], known: Formula) -> Design:
    """Extend a model's design to more terms, dropping once the rows that any of them lacks."""
    design = fit.design
    present = set(map(frozenset, design.formula.terms))
    new = [term for term in terms if frozenset(term) not in present]
    formula = design.formula.widened(new, known.variables)
    if all(label in design.rows.recipe.codings for term in new for label in term):
        return replace(design, formula=formula)
    wider = Design.of(
        formula.with_clues(known),
        design.inputs,
    )
    if lost := design.rows.n - wider.rows.n:
        warn(
            f"Dropped {counted(lost, 'more row')} with missing values in the candidate terms. "
            f"Every model here is fitted to the remaining {wider.rows.n:,}.",
            DataWarning,
        )
    return wider


@dataclass(frozen=True, eq=False)
class Search:
    """Which models to try, how to judge them, and the design that holds every candidate."""

    design: Design
    method: Stepwise | Subsets
    criterion: Criterion
    scheme: Scheme | None

    @classmethod
    def of(
        cls, design: Design, method: Stepwise | Subsets, criterion: Criterion, validation: object
    ) -> "Search":
        """Check a user's choices against the model."""
        criterion.check(design.family or gaussian())
        counts = criterion.by_likelihood and design.family and design.family.name == "poisson"
        if counts and not are_counts(design.rows.in_memory("A glm").y):
            raise ModelError(
                f"Every model's {criterion.title} is infinite, because the poisson response "
                f"{design.formula.response_label!r} is not whole numbers. Model the counts with "
                "an offset, or use the quasipoisson family with criterion='p' or 'cv'."
            )
        scheme = check_scheme(validation) or (kfold() if criterion.name == "cv" else None)
        return cls(design, method, criterion, scheme and scheme.bound(design))

    @property
    def scope(self) -> Scope:
        return self.method.scope

    @property
    def remedy(self) -> str:
        """Name the calls that allow for this search."""
        linear = (self.design.family or gaussian()).linear
        followed = linear and not self.criterion.by_prediction
        return f"See {'selective' if followed else 'stability'}(), validate()."

    @property
    def holds_out(self) -> bool:
        return self.scheme is not None and self.scheme.percent is not None


class Run:
    """A search on particular rows."""

    def __init__(self, search: Search, rows: Rows | None = None, fit: Model | None = None) -> None:
        self.search = search
        self.rows = self.training = rows or search.design.rows
        criterion = search.criterion
        if criterion.name == "press":
            self.rows.in_memory("A search by PRESS")
        if search.holds_out and self.splits is not None:
            self.training = self.splits.training()
        self.scorer = make_scorer(
            replace(search.design, rows=self.training),
            search.scope.full_blocks,
            self.splits if criterion.name == "cv" else None,
            criterion.name == "press",
            fit,
        )
        self.criterion = criterion.on(self.scorer, search.scope.full_blocks)

    @cached_property
    def splits(self) -> Splits | None:
        scheme = self.search.scheme
        return None if scheme is None else Splits(scheme, self.rows, self.search.scope.terms)

    def winner(self) -> Candidate:
        """Search quietly, and give only the chosen terms."""
        method = self.search.method
        if isinstance(method, Subsets):
            alone = replace(method, nbest=1, per_size=False)
            return alone.find(self.scorer, self.criterion, quiet=True)[0][0]
        for round_ in method.rounds(self.scorer, self.criterion):
            model = round_.model
        return model

    def estimates_and_scale(self, model: Candidate) -> tuple[LinearFit, float]:
        """Fit a candidate as the search codes it. Also gives the root of its dispersion."""
        blocks, scorer = self.search.scope.blocks(model), self.scorer
        if isinstance(scorer, LinearScorer):
            scorer.require(blocks)
            linear = least_squares(scorer.factor.take(scorer.columns(blocks)), scorer.intercept)
            norm = linear.residual_norm
        else:
            frame = self.training.in_memory("A glm")
            fit = irls(glm_problem(frame, blocks, scorer.family, scorer.intercept))
            linear, norm = fit.linear, fit.pearson**0.5
        spread = np.divide(norm, np.sqrt(scorer.n - linear.rank))
        return linear, 1.0 if scorer.family.fixed_dispersion else float(spread)

    def estimates(self, model: Candidate) -> LinearFit:
        return self.estimates_and_scale(model)[0]

    def predictor(self, model: Candidate) -> Predictor:
        return Predictor.of(self.search.scope.blocks(model), self.estimates(model))

    @cached_property
    def _reported(self) -> Design:
        design = self.search.design
        if design.rows.incomplete:
            design = replace(
                design, inputs=replace(design.inputs, also_complete=design.complete_in)
            )
        return design.restricted(self.training) if self.search.holds_out else design

    def model(self, formula: Formula) -> Model:
        """Make an ordinary model of a candidate, on the rows of the search."""
        design, factor = replace(self._reported, formula=formula), None
        same_levels = design.rows.recipe.codings == self.rows.recipe.codings
        if isinstance(self.scorer, LinearScorer) and same_levels:
            factor = self.scorer.factor_of(design.blocks)
        return replace(fit_design(design, factor), origin=self.search)

    def warn_of_candidates(self) -> None:
        """Pass on the trouble that any candidate ran into, and name the rows left unvalidated."""
        self.scorer.warn_of_problems()
        if self.splits is not None:
            self.splits.warn_of_levels()

    def check_start(self, model: Candidate) -> None:
        """Look at the model that a search starts from, before it moves."""
        scorer, blocks = self.scorer, self.search.scope.blocks(model)
        codings = self.rows.recipe.codings
        columns = scorer.intercept + sum(block.width(codings) for block in blocks)
        tight = min(scorer.n, self.splits.least_training if self.splits else scorer.n) <= columns
        if not tight:
            return
        rank = int(scorer.many([blocks]).rank[0])
        if self.splits is not None:
            self.splits.check_room(rank + self.search.holds_out)
        if rank >= scorer.n and not scorer.family.fixed_dispersion:
            warn(
                f"The starting model has {counted(columns, 'coefficient')} for "
                f"{counted(scorer.n, 'row')}, so the first terms to leave are arbitrary. "
                "A forward search is sounder."
            )
