"""The columns of a selection or a comparison, and the model that each criterion prefers."""

from collections.abc import Iterator, Sequence

import numpy as np

from regformula.design.rows import Rows
from regformula.models.neighbours import after_first
from regformula.protocols.loss import Loss, Measures, held_out_column
from regformula.protocols.nested_tests import Dispersion, Result
from regformula.protocols.scorer import Blocks, Scorer
from regformula.protocols.scores import Scores
from regformula.protocols.traits import Traits
from regformula.selection.criteria import (
    Aic,
    Aicc,
    Bic,
    Cp,
    Criterion,
    Press,
    ranked,
    tie_tolerance,
)
from regformula.selection.criterion_text import CRITERIA
from regformula.validation.splits import Splits

_BATCH = 8192
_ORDER = "n_terms n_coef deviance rss r2 adj_r2 sigma aic aicc bic ebic qaic qaicc cp press"
# The columns that test a model against the one before.
TEST_COLUMNS = ("f", "lrt", "chisq", "df1", "df2", "p")
type Choices = dict[type[Criterion], int]


def in_order(measures: Measures) -> Measures:
    """Order columns as users see them."""
    names = [*_ORDER.split(), *TEST_COLUMNS]
    return {name: measures[name] for name in names if name in measures} | measures


def fit_measures(scorer: Scorer, scores: Scores, sigma: float) -> Measures:
    """Give what needs no look at the rows. `sigma` is Cp's."""
    criteria: list[Criterion] = [Aic(), Aicc(), Bic()]
    if Cp.applies_to(scorer.kind):
        criteria.append(Cp(sigma=sigma))
    return {
        "n_terms": scores.n_terms,
        "n_coef": scores.rank,
        **scorer.measures(scores),
        **{criterion.name: criterion.sized(scorer).value(scores) for criterion in criteria},
    }


def _batches(models: Sequence[Blocks]) -> Iterator[Sequence[Blocks]]:
    return (models[start : start + _BATCH] for start in range(0, len(models), _BATCH))


def press_measure(scorer: Scorer, models: Sequence[Blocks]) -> Measures:
    parts = [part for batch in _batches(models) if (part := scorer.press(batch)) is not None]
    return {Press.name: np.concatenate(parts)} if parts else {}


def validation_measures(
    scorer: Scorer, splits: Splits | None, models: Sequence[Blocks], rank: np.ndarray
) -> Measures:
    loss = scorer.kind.loss
    if splits is None:
        return held_out_measures(loss.unknown(len(models)), loss)
    parts = [splits.errors(scorer.predictors(batch, splits), loss) for batch in _batches(models)]
    return {
        name: np.where(rank > splits.least_training, np.nan, values)
        for name, values in held_out_measures(joined(parts), loss).items()
    }


def held_out_measures(errors: Measures, loss: Loss) -> Measures:
    return {held_out_column(name): errors[name] for name in loss.names}


def joined(parts: Sequence[Measures]) -> Measures:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def neighbour_tests(
    scores: Scores, nested: Sequence[bool], kind: Traits, n: float, rows: Rows
) -> Measures:
    """Test each model against the one before, where one nests in the other, as `anova` does."""
    a, b = scores.neighbours()
    larger = Dispersion(np.where(b.rank > a.rank, b.sigma, a.sigma), n - np.maximum(a.rank, b.rank))
    result = kind.tests.nested.between(a, b, n, larger)
    valid = np.array(nested, dtype=bool) & (result.df > 0) & (not kind.ratio_caveat(rows))
    return test_columns(result, valid, "lrt")


def test_columns(result: Result, valid: np.ndarray, chi_square: str) -> Measures:
    """Give the columns of some tests between neighbours. `chi_square` names such a statistic."""
    columns = {chi_square: result.statistic, "df1": result.df, "p": result.p}
    if result.test.has_residual_df:
        columns |= {"f": columns.pop(chi_square), "df2": result.residual_df}
    return {name: after_first(np.where(valid, values, np.nan)) for name, values in columns.items()}


def preferred(measures: Measures, loss: Loss, n: float) -> Choices:
    """Find the model that each criterion prefers. A tie goes to the smaller model."""
    by_size, choices = np.argsort(measures["n_coef"], kind="stable"), {}
    for criterion in CRITERIA.values():
        values = criterion.in_report(measures, loss, n)
        if values is not None and np.any(values < np.inf):
            keys = np.nan_to_num(values, nan=np.inf, posinf=np.inf)[by_size]
            choices[criterion] = int(by_size[ranked(keys, tie_tolerance(n))[0]])
    return choices
