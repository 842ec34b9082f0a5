"""A search on particular rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from regformula.design.coding import factors_of
from regformula.design.design import Design
from regformula.design.rows import Rows
from regformula.errors import ModelError, counted, warn
from regformula.language.terms import Formula, Term
from regformula.models.fitting import warn_of_problems
from regformula.models.model import Model
from regformula.protocols.estimates import Estimates
from regformula.protocols.kind import Fit
from regformula.selection.criteria import Ebic
from regformula.selection.method import Trail
from regformula.selection.scope import Candidate
from regformula.selection.search import Origin, Pick, Search
from regformula.selection.widening import has_columns
from regformula.validation.splits import Splits


class Run:
    """An `inner` run, on a resample or a training part, is not shown."""

    def __init__(
        self,
        search: Search,
        rows: Rows | None = None,
        fit: Fit | None = None,
        *,
        inner: bool = False,
    ) -> None:
        self.search, self._inner, self._is_cut_short = search, inner, False
        self.rows = self.training = rows or search.design.rows
        criterion = search.criterion
        if criterion.needs_press:
            self.rows.in_memory("A search by PRESS")
        if search.holds_out and self.splits is not None:
            self.training = self.splits.training()
        design = replace(search.design, rows=self.training)
        self.scorer = search.kind.scorer(
            design,
            search.scope.full_blocks,
            folds=self.splits if criterion.needs_folds else None,
            press=criterion.needs_press,
            fit=fit,
        )
        criterion = criterion.on(self.scorer, search.scope)
        self.criterion = criterion.fitting(search.kind, design, search.scope, self.scorer)

    @cached_property
    def splits(self) -> Splits | None:
        """Give the folds, with the rows that every candidate can predict."""
        return self._split(None, reported=self.search.criterion.needs_folds)

    def splits_for(self, models: Iterable[Candidate]) -> Splits | None:
        """Give the folds for a report on some models. Other candidates' terms cost it no rows.

        The levels and ranges of every variable still count, as all candidates are coded together.
        """
        splits = self.splits
        if splits is None or self.criterion.needs_folds or splits.suits_any_submodel:
            return splits
        learned = {label for each in splits.relearnings.values() for label in each.labels}
        coded = learned | factors_of(self.rows.codings)
        terms = self.search.scope.formula.terms
        singles = [(label,) for label in self.search.scope.formula.used if label in coded]
        listed = [terms[i] for i in sorted({i for model in models for i in model})]
        return self._split(list(dict.fromkeys([*singles, *listed])), reported=True)

    def _split(self, terms: Sequence[Term] | None, *, reported: bool) -> Splits | None:
        if (scheme := self.search.scheme) is None:
            return None
        design = replace(self.search.design, rows=self.rows)
        return Splits(scheme, design, terms, reported=reported and not self._inner)

    def trail(self) -> Trail:
        trail = self.search.method.search(self.scorer, self.criterion, quiet=self._inner)
        if trail.shortfall is not None:
            self._is_cut_short = True
            if trail.is_interrupted:
                self.search = self.search.stopping_after(trail.shortfall.seconds)
        return trail

    def estimates(self, model: Candidate) -> Estimates:
        """Fit a candidate as the search codes it."""
        return self.scorer.estimates(self.search.scope.blocks(model))

    @cached_property
    def _reported(self) -> Design:
        design = self.search.design
        if design.rows.incomplete:
            design = replace(
                design, inputs=replace(design.inputs, also_complete=design.complete_in)
            )
        return design.restricted(self.training) if self.search.holds_out else design

    def model[M: Model](
        self, of_class: type[M], formula: Formula, pick: Pick, *, is_winner: bool
    ) -> M:
        """Make an ordinary model of a candidate, on the rows of the search."""
        design = replace(self._reported, formula=formula)
        same_levels = design.rows.codings == self.training.codings
        fit = self.search.kind.fit(design, self.scorer if same_levels else None)
        origin = Origin(
            self.search,
            pick,
            is_winner,
            lost_levels=not same_levels,
            is_cut_short=self._is_cut_short,
            folds=self.search.folds,
        )
        return of_class(fit, origin)

    def check_result(self, trail: Trail, best: Fit, splits: Splits | None) -> None:
        """Pass on the trouble that the winner or any candidate ran into."""
        least = self.search.scope.constraints.min_terms
        if least and self.criterion.too_large(best.estimates.rank):
            raise ModelError(
                f"The search found no model of {counted(least, 'term')} or more that has a finite "
                f"{self.criterion.title} on these rows. Lower `min_terms`."
            )
        if splits is not None:
            splits.warn_of_levels()
        if not self._has_saturated(best.estimates):
            self.scorer.warn_of_problems()
            warn_of_problems(best)
            self._warn_of_overlooked(trail)
            return
        remedy = "criterion='ebic', which allows for their number"
        if self.criterion.counts_terms:
            remedy = "EBIC with stop=True, or set `max_terms`"
        elif not Ebic.applies_to(best.kind):
            remedy = "criterion='p' with a small `alpha`"
        warn(
            f"The search by {self.criterion.title} has saturated, with {best.estimates.rank:,} "
            f"coefficients for {best.design.rows.n:,} rows. With about as many candidate columns "
            f"as rows, some will always fit the noise. Use a forward search by {remedy}."
        )

    def _warn_of_overlooked(self, trail: Trail) -> None:
        better = self.search.method.overlooked(trail, self.scorer, self.criterion)
        if better is not None:
            warn(
                f"The search stopped at {counted(len(trail.models[trail.best]), 'term')}, but a "
                f"model with {len(better)} has a lower {self.criterion.title}, whose penalty rises "
                "as the first half of the terms leave. Search forward, or use "
                "select(method='backward', stop=False)."
            )

    def _has_saturated(self, best: Estimates) -> bool:
        search = self.search
        is_perfect = not search.kind.estimates_dispersion and best.deviance < 1e-3
        if self.criterion.counts_terms:
            # EBIC falls again as a fit nears its limit, if a search looks that far.
            is_large = 4 * best.rank > best.nobs and not search.method.stops_at_first_optimum
        else:
            is_large = 2 * best.rank > best.nobs or is_perfect
        return is_large and has_columns(search.design, search.scheme, 0.9)

    def check_start(self) -> None:
        """Look at the model that a search starts from, before it moves."""
        scope, scorer = self.search.scope, self.scorer
        if self.criterion.counts_terms:
            forced = scorer.many([scope.blocks(tuple(sorted(scope.forced)))])
            if self.criterion.too_large(forced.rank[0]):
                raise ModelError(
                    f"EBIC, the default with as many columns as rows, allows {scorer.n // 2:,.0f} "
                    "coefficients here, and the terms that must stay have more. Force fewer, or "
                    "use criterion='bic'."
                )
        blocks, rows = scope.blocks(self.search.method.first_model), self.training.n
        count = scorer.count_parameters(scorer.width(blocks))
        if count < min(rows, self.splits.least_training if self.splits else rows):
            return
        rank = int(scorer.many([blocks]).rank[0])
        if self.splits is not None:
            self.splits.check_rank(rank + 1 if self.search.holds_out else rank)
        if rank >= rows and scorer.kind.estimates_dispersion:
            warn(
                f"The starting model has {counted(count, 'coefficient')} for "
                f"{counted(rows, 'row')}, so the first terms to leave are arbitrary. "
                "A forward search is sounder."
            )
