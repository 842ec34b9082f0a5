"""The bootstrap equals making the model on each resample, and measuring it twice."""

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula import datasets
from regformula.numerics import draws
from tests.support import quiet
from tests.validation.kinds import FITS, expanded, predicted, table

DATA = table()
LEARNED = "y ~ ns(x0, 3) + I(x1 > median(x1)) + x2 + x3 + a"
RECIPES = FITS | {
    "step": lambda d: rf.step(rf.glm("event ~ x0 + x1 + x2 + x3", d, "binomial"), trace=0),
    "two searches": lambda d: rf.step(rf.step(rf.lm(LEARNED, d), trace=0, k=1), trace=0, k=4),
    "inner folds": lambda d: rf.select(LEARNED, d, criterion="cv", validation=rf.folds("b")).best,
}


def resamples(data, count, groups=None):
    """Yield each resample. In the column `copy`, each copy of a group has its own number."""
    units = np.arange(len(data)) if groups is None else np.unique(groups, return_inverse=True)[1]
    source = draws.stream(12345)
    for _ in range(count):
        drawn = enumerate(np.sort(draws.with_replacement(source, units.max() + 1)))
        rows, copies = zip(
            *((row, i) for i, unit in drawn for row in np.flatnonzero(units == unit))
        )
        yield data.iloc[list(rows)].assign(copy=copies)


def measured(model, data, n):
    """R-squared is left out, as that of new data is about the training mean."""
    found = rf.validate(model, data).to_frame().iloc[0].drop("r2_pred", errors="ignore")
    return found * np.where(found.index == "deviance", n / len(data), 1)


def with_cox_gain(model, data, n):
    """Set a Cox model's deviance against that of its strata alone."""
    found = measured(model, data, n)
    if "concordance" in found:
        strata = [term for term in model.terms if term.startswith("strata")]
        null = rf.coxph(f"Surv(time, dead) ~ {' + '.join(['1', *strata])}", data)
        found["deviance"] += 2 * null.log_lik * n / len(data)
    return found


def check(result, make, data, samples):
    n, apparent = len(data), measured(make(data), data, len(data))
    optimism = pd.DataFrame(
        with_cox_gain(model := make(each), each, n) - with_cox_gain(model, data, n)
        for each in samples
    ).mean()
    expected = np.transpose([apparent, optimism, apparent - optimism])
    np.testing.assert_allclose(
        result.to_frame().loc[apparent.index].iloc[:, :3], expected, atol=2e-5
    )


@pytest.mark.parametrize("name", RECIPES)
def test_the_optimism_is_that_of_doing_it_by_hand(name):
    make = RECIPES[name]
    check(rf.validate(make(DATA), rf.bootstrap(2)), make, DATA, resamples(DATA, 2))


def test_groups_are_drawn_whole_and_the_formula_can_be_fixed():
    model = RECIPES["step"](DATA)
    result = rf.validate(model, rf.bootstrap(3, groups="family"))
    samples = list(resamples(DATA, 3, DATA.family))
    check(result, RECIPES["step"], DATA, samples)
    check(result.naive, lambda d: rf.glm(model.formula, d, "binomial"), DATA, samples)
    assert result.auc == result.apparent["auc"] - result.optimism["auc"]
    assert result.to_frame().loc["auc", "formula fixed"] == result.naive.auc
    assert result.inclusion["x2"] == np.mean(["x2" in RECIPES["step"](d).terms for d in samples])


def test_rows_outside_a_subset_count_towards_a_median_as_in_the_fit():
    def make(rows):
        return rf.lm("y ~ I(x0 > median(x0))", rows, subset="x0 > -0.5")

    inside, outside = DATA[DATA.x0 > -0.5], DATA[DATA.x0 <= -0.5]
    found = rf.validate(make(DATA), rf.bootstrap(2)).predictions
    for (_, ours), drawn in zip(found.groupby("repeat"), resamples(inside, 2), strict=True):
        expected = rf.predict(make(pd.concat([drawn, outside])), inside.drop(drawn.index))
        assert list(ours["predicted"]) == pytest.approx(list(expected))


def test_each_copy_of_a_matched_set_is_a_set():
    data = DATA.assign(copy=np.arange(90) // 3, time=1)
    data["dead"] = (data.y == data.groupby("copy").y.transform("max")) * 1

    def make(rows):
        return rf.coxph("Surv(time, dead) ~ x0 + x2 + strata(copy)", rows)

    check(rf.validate(make(data), rf.bootstrap(2)), make, data, resamples(data, 2, data["copy"]))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_cox_model_with_nothing_to_estimate_has_no_optimism(ties):
    model = rf.coxph("Surv(time, dead) ~ offset(x0)", DATA, ties=ties)
    assert rf.validate(model, rf.bootstrap(2)).optimism["deviance"] == pytest.approx(0)


@pytest.mark.parametrize("groups", [None, "family"])
def test_counted_observations_are_drawn_as_their_rows_would_be(groups):
    fits = (rf.polr("factor(grade) ~ x0", d, weights="freq") for d in (DATA, expanded(DATA)))
    ours, theirs = (rf.validate(fit, rf.bootstrap(2, groups=groups)) for fit in fits)
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())
    assert ours.predictions["weight"].sum() == len(theirs.predictions)


def test_copies_of_a_counted_observation_stay_together_through_two_holdouts():
    def made(rows):
        full = rf.polr("factor(grade) ~ x0 + x1", rows, weights="freq")
        first = rf.select(full, validation=rf.holdout(20)).best
        return rf.select(first, validation=rf.holdout(20, seed=2)).best

    ours, theirs = (rf.validate(made(d), rf.bootstrap(2)) for d in (DATA, expanded(DATA)))
    pd.testing.assert_series_equal(ours.optimism, theirs.optimism)


def test_the_corrected_measures_are_those_of_rms():
    """The numbers are those of rms::validate, given the same 20 resamples."""
    scheme = rf.bootstrap(20, seed=1)
    low = rf.glm("low ~ age + lwt + smoke + ht", datasets.birthwt(), "binomial")
    found = rf.validate(low, scheme)
    assert [
        2 * found.auc - 1,
        found.brier,
        found.calibration_slope,
        found.calibration_intercept,
    ] == (pytest.approx([0.3185255673, 0.2101138368, 0.7804797325, -0.1626146390]))
    found = rf.validate(rf.lm("mpg ~ wt + hp + qsec", datasets.mtcars()), scheme)
    assert [found.r2_pred, found.calibration_slope] == pytest.approx([0.808269631, 1.032178968])
    cox = rf.coxph("Surv(time, status) ~ karno + age + celltype", datasets.veteran())
    assert 2 * rf.validate(cox, scheme).concordance - 1 == pytest.approx(0.43588271544)


@pytest.mark.parametrize("name", ["lm", "coxph"])
def test_predictions_are_of_the_rows_that_were_not_drawn(name):
    found = rf.validate(FITS[name](DATA), rf.bootstrap(2)).predictions
    for (_, ours), drawn in zip(found.groupby("repeat"), resamples(DATA, 2), strict=True):
        expected = predicted(FITS[name](drawn), DATA.drop(drawn.index))
        pd.testing.assert_series_equal(ours["predicted"], expected, check_names=False)


def test_rows_that_a_resample_cannot_predict_are_left_out_or_refused():
    data = DATA.assign(a=np.where(np.arange(90) == 1, "rare", DATA.a))
    assert "range of 'a'" in str(rf.validate(rf.lm("y ~ x0 + a", data), rf.bootstrap(10)))
    with pytest.raises(rf.DataError, match=r"cannot predict.*factor\(family\)"):
        rf.validate(rf.lm("y ~ factor(family)", DATA), rf.bootstrap(3, groups="family"))
    rare_class = DATA.assign(grade=np.where(np.arange(90) == 1, 3, DATA.grade))
    with quiet():
        result = rf.validate(rf.polr("factor(grade) ~ x0", rare_class), rf.bootstrap(6))
    assert np.isfinite(result.deviance) and "range of 'factor(grade)'" in str(result)


def test_resamples_with_no_fit_are_counted():
    with quiet():
        model = rf.coxph("Surv(time, dead) ~ x0", DATA.assign(dead=np.arange(90) == 1))
    with pytest.warns(rf.FitWarning, match=r"cannot be made on \d resamples.*censored"):
        rf.validate(model, rf.bootstrap(12))


def test_only_validate_takes_the_bootstrap():
    fit = rf.lm("y ~ x0", DATA)
    for call in (rf.select, rf.step, rf.best_subsets, rf.compare):
        with pytest.raises(rf.ArgumentError, match=r"validate\(model, bootstrap\(\)\)"):
            call(fit, validation=rf.bootstrap())
    with pytest.raises(rf.DataError, match="one value"):
        rf.validate(fit, rf.bootstrap(groups=np.ones(90)))
