"""The result of `select` and `best_subsets`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Generic, overload

import pandas as pd

from regformula.boundary import public
from regformula.errors import counted
from regformula.models.covariance import with_vcov
from regformula.models.model import M
from regformula.selection.criteria import InformationName
from regformula.selection.gap import Gap, gap_of
from regformula.selection.outcome import Outcome
from regformula.selection.ranking import Ranking, rank_listed
from regformula.selection.report import report, shown_models
from regformula.selection.search import WINNER, Pick
from regformula.tables.table import Part, Report, Sections, note_lines, wrapped


class _Models(Sequence[M]):
    """Makes each model when it is first asked for."""

    def __init__(self, outcome: Outcome, of_class: type[M]) -> None:
        self._outcome, self._class = outcome, of_class
        self._made: dict[int, M] = {}

    def __len__(self) -> int:
        return len(self._outcome.trail.models)

    @overload
    def __getitem__(self, index: int) -> M: ...
    @overload
    def __getitem__(self, index: slice) -> list[M]: ...

    @public
    def __getitem__(self, index: int | slice) -> M | list[M]:
        i = range(len(self))[index]
        if isinstance(i, range):
            return [self[each] for each in i]
        if i not in self._made:
            run, trail = self._outcome.run, self._outcome.trail
            pick = Pick(run.search.method.position_of(trail, i))
            self._made[i] = run.model(
                self._class, trail.formula(i), pick, is_winner=i == trail.best
            )
        return self._made[i]

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'model')}>"


class Selection(Report, Generic[M]):  # noqa: UP046
    """The models on a search's path, or the best subsets.

    Attributes
    ----------
    models : sequence of Model
        In the order of `to_frame()`. Each is fitted when it is first used. `validate` repeats the
        search up to that model's own size, or its own step on the path.
    best : Model
        The model with the best criterion. A path ends with it, unless `stop` was False.
    best_by_validation : Model or None
        The listed model with the least held-out error, if the search had a validation scheme.
    best_by_one_se : Model or None
        The one with the fewest coefficients whose error is within a standard error of that least.
    n_evaluated : int
        How many models were scored.
    exact : bool
        Whether the models are proved to be the best. It is False for a stepwise search, and for a
        search of subsets that was stopped early.
    bound, gap : float or None
        For subsets, no legal model has a better criterion than `bound`, on the scale of
        `to_frame()`. `gap` is its distance from that of `best`, and is infinite if none is known.
    """

    def __init__(self, outcome: Outcome, of_class: type[M]) -> None:
        self._outcome, self._class = outcome, of_class
        self.models: Sequence[M] = _Models(outcome, of_class)
        self.n_evaluated: int = outcome.trail.n_evaluated
        self.best: M = outcome.run.model(of_class, outcome.trail.winner, WINNER, is_winner=True)
        self.exact: bool = outcome.trail.moves is None and outcome.trail.shortfall is None

    @cached_property
    @public
    def _gap(self) -> Gap | None:
        run, trail = self._outcome.run, self._outcome.trail
        return gap_of(run, trail) if trail.moves is None else None

    @property
    def bound(self) -> float | None:
        return None if self._gap is None else self._gap.bound

    @property
    def gap(self) -> float | None:
        return None if self._gap is None else self._gap.size

    @cached_property
    @public
    def best_by_validation(self) -> M | None:
        return self._by_validation(Pick(by_validation=True))

    @cached_property
    @public
    def best_by_one_se(self) -> M | None:
        return self._by_validation(Pick(by_validation=True, within_one_se=True))

    def _by_validation(self, pick: Pick) -> M | None:
        outcome = self._outcome
        if (choice := outcome.by_validation(pick)) is None:
            return None
        return outcome.run.model(self._class, outcome.trail.formula(choice), pick, is_winner=False)

    @public
    def ranking(
        self,
        delta: float | None = None,
        *,
        criterion: InformationName | None = None,
        chat: float | None = None,
    ) -> Ranking:
        """Give MuMIn's table: the listed models in order, with their deltas and Akaike weights.

        Parameters
        ----------
        delta : float, optional
            Keeps the models within this much of the best, and rescales their weights.
        criterion : {"aic", "aicc", "bic", "ebic", "qaic", "qaicc"}, optional
            By default the search's own if it is one of these, and otherwise AICc, or QAICc for a
            quasi family.
        chat : float, optional
            As for `select`.

        Examples
        --------
        >>> every = best_subsets("mpg ~ wt + hp + am", mtcars, criterion="aicc", nbest=None)
        >>> every.ranking(delta=4).to_frame()[["df", "delta", "weight"]].round(2)
           df  delta  weight
        4   4   0.00    0.54
        7   5   0.31    0.46
        """
        return rank_listed(self._outcome, self._outcome.information(criterion, chat), delta)

    @public
    def to_frame(self) -> pd.DataFrame:
        """Give one row of measures for each of `models`."""
        formulas = [str(self._outcome.trail.formula(i)) for i in range(len(self.models))]
        return pd.DataFrame({"formula": formulas, **self._outcome.all_measures})

    @public
    def preferences(self) -> pd.DataFrame:
        """Show which of `models` each criterion prefers: its position and its formula."""
        choices = self._outcome.preferred(self._outcome.all_measures)
        formulas = [str(self._outcome.trail.formula(i)) for i in choices.values()]
        columns = {"position": list(choices.values()), "formula": formulas}
        return pd.DataFrame(columns, [criterion.name for criterion in choices])

    @public
    def summary(self) -> Report:
        """Give the full report, with the coefficients of every model shown."""
        parts, vcov = self._parts(), self._outcome.run.criterion.covariance
        if vcov is not None:
            parts += note_lines(["The standard errors below go by the covariance of the tests."])
        for i in shown_models(self._outcome):
            model = self.models[i]
            parts += ["", *wrapped(f"Model {i + 1}: {model.formula}", 4)]
            if model.rank:
                # A model with no residuals has no robust covariance.
                own = vcov if model._fit.n_observations > model.rank else None
                parts += with_vcov(model, own)._fit.coefficient_table()._parts()
        return Sections(parts, self.to_frame())

    def _parts(self) -> list[Part]:
        return report(self._outcome, self.models, self.best)


class SearchInterrupted(KeyboardInterrupt):
    """Ctrl-C has stopped a search of subsets.

    Attributes
    ----------
    selection : Selection
        The best models that it had found, with their `bound` and `gap`.
    """

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.selection = selection

    def __str__(self) -> str:
        return (
            "The best models so far are in this exception's `selection`. "
            "At a prompt, that is sys.last_exc.selection."
        )
