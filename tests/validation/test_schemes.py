import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.validation import labelling
from tests.support import held_out_predictions, synthetic


def assigned(scheme, n=53):
    design = rf.lm("y ~ x0", synthetic(n=n))._fit.design
    return scheme.bound(design).assign(design.rows)


@pytest.mark.parametrize("k", [2, 7, 10, 53, 200])
def test_fold_sizes_differ_by_at_most_one(k, monkeypatch):
    monkeypatch.setattr(labelling, "_RUN", 16)
    sizes = np.bincount(assigned(rf.kfold(k))[0])
    assert len(sizes) == min(k, 53)
    assert np.ptp(sizes) <= 1


def test_the_seed_alone_fixes_the_split():
    np.random.seed(1)
    first, second = assigned(rf.kfold(5, seed=3, repeats=2))
    np.random.seed(2)
    assert np.array_equal(first, assigned(rf.kfold(5, seed=3))[0])
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, assigned(rf.kfold(5, seed=4))[0])


def test_groups_stay_together():
    groups = np.arange(53) // 4
    labels = assigned(rf.kfold(3, groups=groups))[0]
    assert all(len(set(labels[groups == group])) == 1 for group in groups)
    assert len(set(labels)) == 3


@pytest.mark.parametrize("percent, held", [(30, 16), (5, 3), (90, 48), (50, 27)])
def test_a_holdout_is_rounded_to_whole_rows(percent, held):
    assert (assigned(rf.holdout(percent))[0] == 0).sum() == held


def test_with_a_holdout_everything_uses_the_training_rows():
    data = synthetic(2, n=53)
    out = assigned(rf.holdout())[0] == 0
    formula = "y ~ x0 + x1 + x2 + a"
    result = rf.select(formula, data, validation=rf.holdout())
    alone = rf.select(formula, data[~out])
    columns = ["rss", "aic", "cp", "press", "p"]
    np.testing.assert_allclose(result.to_frame()[columns], alone.to_frame()[columns])
    assert result.best.nobs == rf.update(result.best, ". ~ . + x3").nobs == 37
    expected = rf.validate(alone.best, data[out])
    last = result.to_frame().iloc[-1]
    assert list(last[["rmse", "mae", "r2_pred"]]) == pytest.approx(
        [expected.rmse, expected.mae, expected.r2_pred]
    )
    assert rf.step(rf.lm(formula, data), validation=rf.holdout(), trace=0).nobs == 37
    both = rf.compare(
        rf.lm(formula, data), rf.lm(result.best.formula, data), validation=rf.holdout()
    )
    np.testing.assert_allclose(
        both.to_frame().loc[1, ["aic", "rmse"]].astype(float), last[["aic", "rmse"]].astype(float)
    )


def test_leave_one_out_is_press():
    fit = rf.lm("y ~ x0 + a", synthetic(n=30))
    assert 30 * rf.validate(fit, rf.kfold(99)).rmse ** 2 == pytest.approx(rf.PRESS(fit))


def test_repeats_are_pooled():
    data, scheme = synthetic(n=53), rf.kfold(4, repeats=3)
    fit = rf.lm("y ~ x0", data)
    errors = [data["y"] - held_out_predictions(fit, data, labels) for labels in assigned(scheme)]
    assert rf.validate(fit, scheme).mae == pytest.approx(np.abs(errors).mean())


def test_labels_may_be_for_all_rows_or_for_the_complete_ones():
    data, labels = synthetic(), np.arange(60) % 3
    data.loc[[4, 9], "x0"] = np.nan
    fit = rf.lm("y ~ x0", data)
    whole = rf.validate(fit, rf.folds(labels)).rmse
    assert rf.validate(fit, rf.folds(np.delete(labels, [4, 9]))).rmse == whole
    with pytest.raises(rf.DataError, match="7 values"):
        rf.validate(fit, rf.folds(labels[:7]))


@pytest.mark.parametrize("scheme", [rf.holdout(5), rf.holdout(90), rf.kfold(2)])
def test_too_few_rows(scheme):
    with pytest.raises(rf.DataError, match="too few rows"):
        rf.select("y ~ x0 + x1 + x2 + x3", synthetic(n=8), validation=scheme)


@pytest.mark.parametrize(
    "make",
    [
        lambda: rf.kfold(1),
        lambda: rf.kfold(2.5),
        lambda: rf.holdout(0.3),
        lambda: rf.holdout(95),
        lambda: rf.kfold(seed=None),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(rf.ArgumentError):
        make()


def test_one_label_is_not_a_split():
    with pytest.raises(rf.DataError, match="one label or group in its 8 rows"):
        rf.select("y ~ x0", synthetic(n=8), validation=rf.folds([1] * 8))


def test_the_report_counts_the_folds_that_have_rows(cars):
    fit = rf.lm("mpg ~ wt", cars)
    assert "by 32-fold" in str(rf.validate(fit, rf.kfold(100)))
    assert "by 3-fold by group" in str(rf.validate(fit, rf.kfold(10, groups="cyl")))


@pytest.mark.parametrize("terms", ["a * b", "a:b", "b / a"])
def test_rows_of_a_cell_in_one_fold_are_left_out_whatever_the_coding(terms):
    data = synthetic(3, n=120)
    labels = data.groupby(["a", "b"]).cumcount().to_numpy() % 3
    lone = ((data["a"] == "p") & (data["b"] == "t")).to_numpy()
    labels[lone] = 0
    errors = []
    for label in range(3):
        means = data[labels != label].groupby(["a", "b"])["y"].mean()
        tested = data[(labels == label) & ~lone].set_index(["a", "b"])["y"]
        errors += list(tested - means[tested.index].to_numpy())
    fit, scheme = rf.lm(f"y ~ {terms}", data), rf.folds(labels)
    for rmse in (
        lambda: rf.validate(fit, scheme).rmse,
        lambda: rf.select(fit, validation=scheme).to_frame()["rmse"][0],
        lambda: rf.compare(rf.lm("y ~ a", data), fit, validation=scheme).to_frame()["rmse"][1],
    ):
        with pytest.warns(rf.DataWarning, match=f"{lone.sum()} rows with a:b = 'p:t'"):
            assert rmse() == pytest.approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize("seed", range(3))
def test_stratified_folds_share_out_each_class(seed):
    data = synthetic(seed, n=103).assign(rare=lambda d: (d.y.rank() <= 7) * 1)
    for fit, classes in (
        (rf.glm("rare ~ w", data, "binomial"), data.rare),
        (rf.multinom("b ~ w", data), data.b),
        (rf.coxph("Surv(w, rare) ~ x0", data), data.rare),
        (rf.lm("y ~ w", data), (data.y.rank() - 0.5) * 10 // 103),
    ):
        design = fit._fit.design
        repeats = rf.kfold(5, seed, repeats=2, stratify=True).bound(design).assign(design.rows)
        assert not np.array_equal(*repeats)
        for labels in repeats:
            counts = pd.crosstab(classes, labels).to_numpy()
            assert max(np.ptp(counts, axis=1).max(), np.ptp(counts.sum(axis=0))) <= 1
        held_out = rf.holdout(30, seed, stratify=True).bound(design).assign(design.rows)[0] == 0
        assert held_out.sum() == 31
        assert (held_out - pd.Series(0.3, data.index)).groupby(classes).sum().abs().max() < 1


def test_stratified_groups_stay_together():
    data = synthetic(n=60).assign(group=np.arange(60) // 3, event=np.arange(60) < 12)
    scheme = rf.kfold(4, groups="group", stratify=True)
    found = rf.validate(rf.glm("event ~ x0", data, "binomial"), scheme).predictions
    assert found.groupby(data.group)["fold"].nunique().max() == 1
    assert list(found.groupby("fold")["observed"].sum()) == [3, 3, 3, 3]


def test_options_that_belong_elsewhere_are_refused():
    with pytest.raises(rf.ArgumentError, match="True or False"):
        rf.kfold(stratify="a")
    with pytest.raises(rf.ArgumentError, match=r"kfold\(groups="):
        rf.folds("a", groups="b")
