"""Scores the models of any likelihood. Each fit starts from one that is near it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from regformula.design.coding import Block
from regformula.design.rows import Frame, Rows
from regformula.errors import DataError
from regformula.kinds.likelihood.candidates import Neighbourhood, Settled
from regformula.kinds.likelihood.likelihood import Likelihood
from regformula.kinds.likelihood.maximum import Maximizer, Maximum, Start
from regformula.kinds.problems import (
    Ends,
    moving_blocks,
    no_convergence,
    separating_causes,
    separation,
)
from regformula.kinds.refitting import Fitter, Refit, Refits, RefittingScorer
from regformula.numerics.arrays import Numbers
from regformula.protocols.estimates import Estimates
from regformula.protocols.loss import Measures
from regformula.protocols.scorer import Blocks, columns_in, one_move_away
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits


class HasLikelihood(Traits):
    """What the scorer needs of a kind."""

    @abstractmethod
    def likelihood(self, frame: Frame, strata: tuple[str, ...]) -> Likelihood: ...

    @abstractmethod
    def estimates(self, maximum: Maximum, maximizer: Maximizer, blocks: Blocks) -> Estimates: ...

    def maximizer(self, rows: Rows, blocks: Blocks, intercept: bool) -> Maximizer:
        frame = rows.in_memory(f"{self.function}()")
        return Maximizer(self.likelihood(frame, frame.strata(blocks)), frame, blocks, intercept)

    def ends(self, frame: Frame) -> Ends:
        """Name the responses that a row can be predicted to have for certain."""
        classes = frame.encoding.classes
        return {int(end): repr(classes[int(end)]) for end in (frame.y.min(), frame.y.max())}

    def warning(self, maximum: Maximum, frame: Frame, blocks: Blocks) -> str:
        """Say why a fit is not sound, with the terms or levels at fault."""
        suspects, ends = moving_blocks(maximum.next_step, frame, blocks), self.ends(frame)
        # With heavy tails, a separated likelihood rises too slowly for the iterations to end.
        if maximum.optimum.converged or separating_causes(frame, suspects, ends):
            return separation(frame, suspects, ends, "some rows")
        return no_convergence(maximum.optimum.iterations, suspects)


class _LikelihoodFitter(Fitter):
    scorer: LikelihoodScorer

    def __init__(self, scorer: LikelihoodScorer, frame: Frame) -> None:
        super().__init__(scorer, frame)
        self._maximizers: dict[tuple[str, ...], Maximizer] = {}
        self.likelihood = likelihood = self.maximizer(list(self.pool)).likelihood
        self.n_ancillary = len(likelihood.reported(likelihood.start, 0).values)
        self.shape = likelihood.shape
        # The last fit, and the best of the last round, which is likely to be the next base.
        self._last: Start | None = None
        # The likelihood's own parameters in each model that has been a base.
        self.own: dict[frozenset[Block], np.ndarray] = {}

    def maximizer(self, blocks: Blocks) -> Maximizer:
        """Give what fits a model. It holds the whole pool, in that model's strata."""
        scorer, strata = self.scorer, self.frame.strata(blocks)
        if strata not in self._maximizers:
            likelihood = scorer.kind.likelihood(self.frame, strata)
            maximizer = Maximizer(likelihood, self.frame, list(self.pool), scorer.intercept)
            self._maximizers[strata] = maximizer
        return self._maximizers[strata]

    def maximum(self, blocks: Blocks, start: Start | None) -> Maximum:
        kind, maximizer = self.scorer.kind, self.maximizer(blocks)
        # Only with one peak does the start not matter.
        start = start if kind.has_one_peak else None
        maximum = maximizer.fit(columns_in(self.pool, blocks), start=start)
        # A separated fit is too far from any other.
        self._last = maximum.start if maximum.sound else None
        if not maximum.sound and self.reports_problems:
            self.scorer.problems[kind.warning(maximum, self.frame, blocks)] = None
        return maximum

    def _refit(self, maximum: Maximum) -> Refit:
        constant, slopes, ancillary = maximum.coefficients
        return Refit(
            rank=maximum.rank - self.scorer.kind.n_dispersions,
            deviance=maximum.deviance,
            sigma=1.0,
            converged=maximum.optimum.converged,
            constant=constant,
            slopes=slopes,
            ancillary=ancillary.values,
            kept=maximum.span.kept,
            root=maximum.slope_root,
        )

    def _tried(self, blocks: Blocks, start: Start | None) -> Maximum | None:
        try:
            return self.maximum(blocks, start)
        except DataError as error:
            self.scorer.problems[str(error)] = None
            return None

    def fit(self, blocks: Blocks) -> Refit | None:
        maximum = self._tried(blocks, self._last)
        return maximum and self._refit(maximum)

    def around(self, base: Blocks, drops: Sequence[int], adds: Blocks) -> Refits:
        models = [base, *one_move_away(base, drops, adds)]
        fits, maximum = self.blank(len(models)), self._tried(base, self._last)
        self.record(fits, 0, base, maximum and self._refit(maximum))
        if maximum is not None:
            self.own[frozenset(base)] = maximum.start.own
        start, likeliest, least = self._last, self._last, np.inf
        if maximum is not None and maximum.sound and self.scorer.kind.has_one_peak:
            for i, each in self._settled(maximum, models, [base[place] for place in drops], adds):
                constant, slopes, ancillary = each.coefficients
                fits.rank[i], fits.deviance[i] = fits.rank[0] + each.rank_change, each.deviance
                fits.constant[i], fits.slopes[i], fits.ancillary[i] = (
                    constant,
                    slopes,
                    ancillary.values,
                )
                if (aic := each.deviance + 2 * each.rank_change) < least:
                    likeliest, least = each.start, aic
        for i in np.flatnonzero(np.isnan(fits.deviance)).tolist():
            other = self._tried(models[i], start)
            self.record(fits, i, models[i], other and self._refit(other))
        self._last = likeliest
        return fits

    def _settled(
        self, maximum: Maximum, models: Sequence[Blocks], dropped: Blocks, added: Blocks
    ) -> Iterator[tuple[int, Settled]]:
        """Fit a model's neighbours together. Yields those that settle, by their place."""
        base, moved = models[0], [*dropped, *added]
        if not (moved and maximum.is_sure):
            return
        maximizer = self.maximizer(base)
        near = Neighbourhood(maximizer, maximum)
        usable = [
            i
            for i, block in enumerate(moved)
            if self.pool[block]
            and (not self.frame.strata([block]) or self.maximizer(models[1 + i]) is maximizer)
        ]
        for move, places in (
            (near.dropping, [i for i in usable if i < len(dropped)]),
            (near.adding, [i for i in usable if i >= len(dropped)]),
        ):
            for each in move([self.pool[moved[i]] for i in places]):
                yield 1 + places[each.position], each


class LikelihoodScorer(RefittingScorer):
    kind: HasLikelihood
    _fitter: _LikelihoodFitter

    def _fitter_on(self, frame: Frame) -> Fitter:
        return _LikelihoodFitter(self, frame)

    def neg2_log_lik(self, deviance: Numbers) -> Numbers:
        return deviance - 2 * self._fitter.likelihood.ceiling

    def measures(self, scores: Scores) -> Measures:
        return {"deviance": scores.neg2_log_lik}

    def printed_deviances(self, models: Sequence[Blocks], scores: Scores) -> Numbers:
        return scores.neg2_log_lik

    def own_of(self, blocks: Blocks) -> np.ndarray:
        """Give the likelihood's own parameters in a model."""
        self.require(blocks)
        known = self._fitter.own.get(frozenset(blocks))
        return self._fitter.maximum(blocks, None).start.own if known is None else known

    def estimates(self, blocks: Blocks) -> Estimates:
        self.require(blocks)
        maximizer = self._fitter.maximizer(blocks)
        return self.kind.estimates(maximizer.fit(self.columns(blocks)), maximizer, blocks)
