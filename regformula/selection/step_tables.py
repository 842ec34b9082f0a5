"""What `step` prints on its way, and the table of the path that it leaves on its result."""

from typing import NoReturn

import numpy as np

from regformula.errors import ArgumentError
from regformula.language.terms import Formula
from regformula.models.neighbours import after_first
from regformula.protocols.kind import Columns
from regformula.protocols.loss import held_out_column
from regformula.protocols.nested_tests import Test
from regformula.selection.criteria import Aic, ranked
from regformula.selection.measure_tables import measure_heading
from regformula.selection.method import Trail
from regformula.selection.round_table import round_columns
from regformula.selection.run import Run
from regformula.selection.stepwise import Round, Stepwise
from regformula.tables.cells import Format
from regformula.tables.numbers import format_number, round_decimals
from regformula.tables.table import Table
from regformula.validation.splits import Splits


class Tracer:
    """Prints each round as R does. Its notes come before the first."""

    def __init__(self, run: Run, method: Stepwise, test: Test | None, notes: list[str]) -> None:
        self._run, self._method, self._test = run, method, test
        self._opening = "".join(f"Note: {note}\n" for note in notes) + "Start"

    def __call__(self, formula: Formula, round_: Round) -> None:
        criterion = self._run.criterion
        shown = criterion.shown(self._run.scorer, round_.current)
        # R calls it AIC here even when the table says Cp.
        title = Aic.title if criterion.known_variance else shown.heading
        value = round_decimals(shown.values, 2) if criterion.is_like_aic else shown.values
        lines = [f"{self._opening}:  {title}={format_number(float(value))}", *formula.lines(), ""]
        if len(round_.terms) and round_.idle_drop < 0 and not round_.is_setback:
            lines.append(str(self._table(formula, round_)))
        print("\n".join(lines))
        self._opening = "\nStep"

    def _table(self, formula: Formula, round_: Round) -> Table:
        criterion = self._run.criterion.given_tests(round_.tests)
        keys = criterion.trace_keys(round_.current, round_.after, round_.adding)
        order = ranked(keys, criterion.tolerance)
        order = order[np.append(True, round_.changes_fit)[order]]
        labels = [self._method.move_label(formula, round_, i - 1) if i else "<none>" for i in order]
        columns = round_columns(round_, self._run.scorer, criterion, self._test)
        return Table(labels, {name: (form, v[order]) for name, (form, v) in columns.items()})


class PathTable(Table):
    """The table of a search's moves."""

    def __init__(self, run: Run, trail: Trail, splits: Splits | None, notes: list[str]) -> None:
        scorer, scores, count = run.scorer, trail.scores, len(trail.models)
        self._moves = (trail.moves or [])[: count - 1]
        self._criterion = run.criterion.shown(scorer, scores)
        heading = self._criterion.heading
        if run.criterion.known_variance and count == 1:
            heading = Aic.title
        before, after = scores.neighbours()
        change = np.where(after.fits_like(before), 0, np.abs(after.deviance_above(before)))
        if (deviances := scorer.printed_deviances(trail.blocks, scores)) is None:
            deviances = scores.deviance
        else:
            change = np.where(change == 0, 0, np.abs(np.diff(deviances)))
        columns: Columns = {
            "Step": (Format.TEXT, ["", *self._moves]),
            "Df": (Format.NUMBER, after_first(before.rank - after.rank)),
            "Deviance": (Format.NUMBER, after_first(change)),
            "Resid. Df": (Format.NUMBER, scorer.n - scores.rank),
            "Resid. Dev": (Format.NUMBER, deviances),
            heading: (Format.NUMBER, self._criterion.values),
        }
        if splits is not None:
            loss = scorer.kind.loss
            errors = splits.errors(scorer.predictors(trail.blocks, splits), loss)
            title = measure_heading(held_out_column(loss.names[0]))
            columns[title] = Format.NUMBER, errors[loss.names[0]]
            notes = [*notes, f"{splits.count_line()}."]
            if not run.search.holds_out or run.criterion.by_prediction:
                notes.append(f"They helped to choose these models, so the {title} is optimistic.")
        super().__init__(range(1, count + 1), columns, notes=notes, digits=7, missing="NA")

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise ArgumentError(
            "`.anova` is the path that step() took, and is not called. For tests, write anova(fit)."
        )
