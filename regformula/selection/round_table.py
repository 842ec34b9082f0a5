"""The table of one round of a search, which `drop1`, `add1` and the trace of `step` all print."""

from collections.abc import Iterator

import numpy as np

from regformula.errors import one_of
from regformula.models.neighbours import after_first
from regformula.models.wald import wald_columns
from regformula.protocols.kind import Columns
from regformula.protocols.nested_tests import TESTS, Dispersion, Result, ScoreTest, Test
from regformula.protocols.score_test import ModelColumns, Pair, checked_test, prepared
from regformula.protocols.scorer import Scorer
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits
from regformula.selection.criteria import Criterion
from regformula.selection.stepwise import Round, Stepwise
from regformula.tables.cells import Format


def read_test(name: object, kind: Traits) -> Test | None:
    chosen = one_of("test", name or "none", ("none", *TESTS))
    return None if chosen == "none" else checked_test(chosen, kind)


class _ScoreTestOfMoves(ScoreTest):
    """Knows the search, by which it turns a round's terms into columns."""

    def __init__(self, method: Stepwise) -> None:
        self._method = method

    def pairs(self, round_: Round, scorer: Scorer) -> Iterator[Pair]:
        """Code the two ends of each move as `Stepwise.score` does."""
        scope, model = self._method.scope, round_.model
        widest = scope.in_order(list({*model, *round_.terms}))
        coded, own = dict(zip(widest, scope.blocks(widest))), scope.blocks(model)
        for term, adding in zip(round_.terms, round_.adding):
            if round_.recodes:
                other = scope.blocks(scope.toggled(model, term))
                ends = (own, other) if adding else (other, own)
            elif adding:
                ends = [coded[i] for i in model], [coded[i] for i in (*model, term)]
            else:
                ends = [block for i, block in zip(model, own) if i != term], own
            yield Pair(*(ModelColumns(scorer.rows, blocks, scorer.intercept) for blocks in ends))


def for_moves(test: Test | None, method: Stepwise) -> Test | None:
    """Make a test ready for the rounds of a search."""
    return _ScoreTestOfMoves(method) if test is not None and test.needs_scores else test


def round_columns(
    round_: Round, scorer: Scorer, criterion: Criterion, test: Test | None
) -> Columns:
    """Give the columns, whose first row is the current model."""
    kind, before, after = scorer.kind, round_.before, round_.after
    df, every_row = np.abs(after.rank - before.rank), Scores(*map(np.append, round_.current, after))
    columns: Columns = {"Df": (Format.COUNT, after_first(df))}
    if kind.headings.change:
        change = np.where(round_.changes_fit, np.abs(after.deviance_above(before)), 0)
        columns[kind.headings.change] = Format.AMOUNT, after_first(change)
    if kind.headings.deviance:
        columns[kind.headings.deviance] = Format.AMOUNT, every_row.deviance
    if kind.has_likelihood or (criterion.applies_to(kind) and not criterion.tests_moves):
        shown = criterion.shown(scorer, every_row)
        columns[shown.heading] = shown.format, shown.values
    if (tests := round_.tests) is not None:
        return columns | wald_columns(Result(tests.test, *map(after_first, tests[1:])))
    return columns if test is None else columns | _test_columns(round_, scorer, criterion, test)


def _test_columns(round_: Round, scorer: Scorer, criterion: Criterion, test: Test) -> Columns:
    kind, dispersion = scorer.kind, None
    if test.has_residual_df:
        result = test.between(round_.before, round_.after, scorer.n)
        return {
            "F value": (Format.STATISTIC, after_first(result.statistic)),
            "Pr(>F)": (Format.P_VALUE, after_first(result.p)),
        }
    heading = kind.headings.likelihood_ratio
    if isinstance(test, _ScoreTestOfMoves):
        test = prepared(test, kind, test.pairs(round_, scorer))
        heading = "scaled Rao sc." if kind.estimates_dispersion else "Rao score"
    if criterion.fixed_sigma is not None:
        dispersion = Dispersion(criterion.fixed_sigma)
    elif test.needs_scores or not kind.r_profiles_dispersion:
        dispersion = Dispersion(round_.current.sigma)
    result = test.between(round_.before, round_.after, scorer.n, dispersion)
    if not round_.recodes:
        # Other strata change the likelihood and not the rank. R shows that change.
        shifted = (result.df == 0) & ~round_.after.fits_like(round_.before)
        change = np.abs(round_.after.neg2_log_lik - round_.before.neg2_log_lik)
        result = result._replace(gain=np.where(shifted, change, result.gain))
    # Another fit of the same rank is not nested with this one.
    statistic = np.where((result.df == 0) & round_.changes_fit, np.nan, result.statistic)
    columns: Columns = {}
    if heading:
        columns[heading] = Format.AMOUNT, after_first(statistic)
    return columns | {"Pr(>Chi)": (Format.P_VALUE, after_first(result.p))}
