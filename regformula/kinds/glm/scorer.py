"""Scores generalized linear models by IRLS, and a model's neighbours all together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula.design.coding import Block, column_ranges
from regformula.design.design import Design
from regformula.design.rows import Frame
from regformula.errors import DataError
from regformula.kinds.glm.candidates import fit_candidates
from regformula.kinds.glm.irls import IrlsFit, irls
from regformula.kinds.glm.peak import Peak, Standardised, newton_peak
from regformula.kinds.glm.problem import Problem
from regformula.kinds.glm.results import DevianceScale, glm_estimates, glm_warning
from regformula.kinds.glm.solver import Solver
from regformula.kinds.refitting import Fitter, Refit, Refits, RefittingScorer
from regformula.numerics.arrays import Numbers
from regformula.protocols.estimates import Estimates
from regformula.protocols.scorer import Blocks, Folds, Pool, columns_in, one_move_away
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits

# Standardised columns are kept from round to round, unless they have more cells than this.
_KEPT_CELLS = 2**20


class _Start(NamedTuple):
    constant: float
    slopes: np.ndarray  # for every column of the pool


class _Columns(NamedTuple):
    """Some blocks of the pool, standardised."""

    data: Standardised
    rows: Pool  # each block's, in that `X`
    in_pool: np.ndarray  # each predictor's place


class _Round(NamedTuple):
    """A model and its neighbours, one of which is likely to be asked for next."""

    base: frozenset[Block]
    moved: list[Block]
    fits: Refits
    # Whether each fit is known to be at a finite peak.
    is_sound: np.ndarray

    def start_for(self, blocks: Blocks) -> _Start | None:
        moves = list(self.base.symmetric_difference(blocks))
        if len(moves) > 1 or (moves and moves[0] not in self.moved):
            return None
        i = 1 + self.moved.index(moves[0]) if moves else 0
        return _Start(self.fits.constant[i], self.fits.slopes[i]) if self.is_sound[i] else None


class _GlmFitter(Fitter):
    scorer: GlmScorer

    def __init__(self, scorer: GlmScorer, frame: Frame) -> None:
        super().__init__(scorer, frame)
        self._family = family = scorer.family
        self._takes_short_cuts = (
            family.concave
            and scorer.solver.control.allows_short_cuts
            and family.distribution.has_deviance(frame.y)
        )
        # Other fits converge slowly enough for the start to show in print, so they start as R's do.
        self._is_quick = self._takes_short_cuts and family.fixed_dispersion and family.canonical
        self._last_round: _Round | None = None
        self._kept: _Columns | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": None}

    def _problem(self, blocks: Blocks) -> Problem:
        return self.scorer.solver.problem(self.frame, blocks, self.scorer.intercept)

    def _columns(self, blocks: Blocks) -> _Columns:
        """Standardise at least some blocks."""
        if self._kept is not None and all(block in self._kept.rows for block in blocks):
            return self._kept
        ranges = column_ranges(blocks, self.frame.codings)
        columns = _Columns(
            Standardised.of(self._problem(blocks), self.frame.positions),
            rows={block: range(r.start + 1, r.stop + 1) for block, r in zip(blocks, ranges)},
            in_pool=np.array(columns_in(self.pool, blocks), dtype=np.intp),
        )
        if self.frame is self.scorer.rows and columns.data.problem.X.size <= _KEPT_CELLS:
            self._kept = columns
        return columns

    def _start(self, blocks: Blocks) -> _Start | None:
        last = self._last_round
        return last.start_for(blocks) if last is not None and self._is_quick else None

    @property
    def _lacks_scale(self) -> bool:
        return self.scorer.scale is None and self.frame is self.scorer.rows

    def solve(self, blocks: Blocks) -> IrlsFit:
        """Fit one model as `glm` would, but from where the last round left it, if it did."""
        if (known := self._start(blocks)) is None:
            return self.scorer.solver.fit(self.frame, blocks, self.scorer.intercept)
        problem, slopes = self._problem(blocks), known.slopes[columns_in(self.pool, blocks)]
        return irls(problem, known.constant + slopes @ problem.X + problem.offset)

    def _irls(self, blocks: Blocks) -> IrlsFit | None:
        """Fit one model, and report any trouble."""
        scorer = self.scorer
        try:
            fit = self.solve(blocks)
        except DataError as error:
            scorer.problems[str(error)] = None
            return None
        if self._lacks_scale:
            scorer.scale = DevianceScale(self._family, self.frame, fit.mu)
        if not fit.sound and self.reports_problems:
            scorer.problems[glm_warning(self._family, fit, self.frame, blocks)] = None
        return fit

    def _refit(self, fit: IrlsFit | None) -> Refit | None:
        if fit is None:
            return None
        solution = fit.linear
        return Refit(
            rank=solution.rank,
            deviance=fit.deviance,
            sigma=np.sqrt(np.divide(fit.pearson, self.frame.n - solution.rank)),
            converged=fit.converged,
            constant=solution.constant,
            slopes=solution.slopes,
            ancillary=np.empty(0),
            kept=solution.kept,
            root=solution.inverse,
        )

    def fit(self, blocks: Blocks) -> Refit | None:
        return self._refit(self._irls(blocks))

    def around(self, base: Blocks, drops: Sequence[int], adds: Blocks) -> Refits:
        if not self._takes_short_cuts:
            return self.many([base, *one_move_away(base, drops, adds)])
        moved = [*(base[place] for place in drops), *adds]
        fits, columns = self.blank(1 + len(moved)), self._columns([*base, *adds])
        is_sound = np.zeros(1 + len(moved), dtype=bool)
        if (peak := self._fit_base(fits, base, columns)) is not None:
            is_sound[0] = True
            groups = [columns.rows[block] for block in moved]
            dropped, added = groups[: len(drops)], groups[len(drops) :]
            for each in fit_candidates(columns.data, peak, dropped, added):
                places = 1 + each.positions
                fits.rank[places] = len(peak.kept) + each.rank_change
                fits.deviance[places], is_sound[places] = each.deviances, True
                fits.constant[places], slopes = columns.data.coefficients(each.parameters)
                fits.slopes[places[:, None], columns.in_pool] = slopes
        self._last_round = _Round(frozenset(base), moved, fits, is_sound)
        if not is_sound[1:].all():
            for i, blocks in enumerate(one_move_away(base, drops, adds), start=1):
                if not is_sound[i]:
                    self.record(fits, i, blocks, self.fit(blocks))
        return fits

    def _fit_base(self, fits: Refits, base: Blocks, columns: _Columns) -> Peak | None:
        """Write a model at the first place. Also gives its peak, if it has a sound one."""
        data, rows, known = columns.data, columns_in(columns.rows, base), self._start(base)
        start = known and data.parameters(known.constant, known.slopes[columns.in_pool])
        if self._is_quick and (found := newton_peak(data, rows, start)) is not None:
            peak, mu = found
            if self._lacks_scale:
                mu = mu.repeat(np.diff(data.firsts, append=self.frame.n))
                self.scorer.scale = DevianceScale(self._family, self.frame, mu)
            parameters = np.zeros(len(data.scale))
            parameters[peak.kept] = peak.parameters
            fits.rank[0], fits.deviance[0] = len(peak.kept), peak.deviance
            fits.constant[0], fits.slopes[0, columns.in_pool] = data.coefficients(parameters)
            return peak
        fit = self._irls(base)
        self.record(fits, 0, base, self._refit(fit))
        return Peak.of(data, rows, fit) if fit is not None and fit.sound else None


class GlmScorer(RefittingScorer):
    _fitter: _GlmFitter

    def __init__(
        self, kind: Traits, solver: Solver, design: Design, scope: Blocks, folds: Folds | None
    ) -> None:
        super().__init__(kind, design, scope, folds)
        self.solver, self.family = solver, solver.family
        # Any one fit gives the part of -2 log L that all models share.
        self.scale: DevianceScale | None = None

    def _fitter_on(self, frame: Frame) -> Fitter:
        return _GlmFitter(self, frame)

    def neg2_log_lik(self, deviance: Numbers) -> Numbers:
        if self.scale is None:
            return deviance
        return self.scale(deviance) + (2 if self.family.distribution.has_dispersion else 0)

    def estimates(self, blocks: Blocks) -> Estimates:
        frame = self.rows.in_memory("A glm")
        fitter = self._fitter if self._built else _GlmFitter(self, frame)
        return glm_estimates(self.family, frame, fitter.solve(blocks))

    def as_r_steps(self, current: Scores, before: Scores, after: Scores) -> tuple[Scores, Scores]:
        if self.kind.r_profiles_dispersion:
            rise = after.neg2_log_lik - before.neg2_log_lik
        else:
            rise = after.deviance_above(before) / before.sigma**2
        start = current.neg2_log_lik
        return before._replace(neg2_log_lik=start), after._replace(neg2_log_lik=start + rise)
