"""Validation equals running all that made a model on the training rows, and predicting the rest."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from tests.support import numbers, quiet, synthetic

LABELS = np.arange(72) % 3
PLAIN = "y ~ x0 + x1 + x2 + x3 + a"
LEARNED = "y ~ ns(x0, 3) + I(x1 > median(x1)) + bs(x2, 4) + x3 + scale(x4):a"
INNER = rf.folds("group")


def step(fit, *scope, **options):
    return rf.step(fit, *scope, trace=0, **options)


def listed(models, i):
    return models[min(i, len(models) - 1)]


# Each goes from a formula and a table to a model.
RECIPES = {
    "lm": rf.lm,
    "weighted": lambda f, d: rf.lm(f, d, weights="w / (1 + abs(x3 - median(x3)))"),
    "step": lambda f, d: step(rf.lm(f, d)),
    "step twice": lambda f, d: step(step(rf.lm(f, d)), k=5),
    "step to interactions": lambda f, d: step(step(rf.lm(f, d), k=4), "~ .^2 + x4 + b"),
    "step within a selected scope": lambda f, d: step(rf.lm("y ~ 1", d), step(rf.lm(f, d)), k=1),
    "subsets of a step": lambda f, d: rf.best_subsets(step(rf.lm(f, d), k=1), max_terms=2).best,
    "step from a holdout": lambda f, d: step(rf.select(f, d, validation=rf.holdout()).best, k=5),
    "holdout": lambda f, d: rf.select(f, d, criterion="cv", validation=rf.holdout()).best,
    "by cv": lambda f, d: rf.select(f, d, criterion="cv", validation=INNER).best,
    "subsets by cv": lambda f, d: rf.best_subsets(f, d, criterion="cv", validation=INNER).best,
    "best by validation": lambda f, d: rf.select(f, d, validation=INNER).best_by_validation,
    "on a path": lambda f, d: listed(rf.select(f, d, method="backward").models, 1),
    "second of its size": lambda f, d: rf.best_subsets(f, d, nbest=2).models[4],
    "glm": lambda f, d: (
        rf.select(
            f.replace("y ~", "count ~"), d, family="poisson", criterion="cv", validation=INNER
        ).best
    ),
}


@pytest.fixture(scope="module")
def data():
    return synthetic(6, n=72, noise=2).assign(group=np.arange(72) // 18)


def errors_by_hand(make, data, labels=LABELS, response="y"):
    parts = []
    for out in (labels == label for label in np.unique(labels)):
        predicted = rf.predict(make(data[~out]), data[out], type="response")
        parts.append(data[response][out] - predicted)
    return pd.concat(parts).dropna()


@pytest.mark.parametrize("formula", [PLAIN, LEARNED], ids=["plain", "learned"])
@pytest.mark.parametrize("name", RECIPES)
def test_validate_and_compare_equal_doing_it_by_hand(name, formula, data):
    recipe, scheme = RECIPES[name], rf.folds(LABELS)
    with quiet():
        model = recipe(formula, data)
        results = [
            rf.validate(recipe(formula, data[~out]), data[out])
            for out in (label == LABELS for label in range(3))
        ]
        ours = rf.validate(model, scheme)
        if name == "weighted":
            middles = [data.x3[label != LABELS].median() for label in LABELS]
            shares = (data.w / (1 + np.abs(data.x3 - middles))).groupby(LABELS).sum()
        else:
            shares = [each.nobs for each in results]
        assert ours.mae == pytest.approx(np.average([r.mae for r in results], weights=shares), 1e-5)
        assert rf.validate(pickle.loads(pickle.dumps(model)), scheme).mae == pytest.approx(ours.mae)
        if model.nobs == len(data):
            compared = rf.compare(model, validation=scheme).to_frame()
            assert compared["mae"][0] == pytest.approx(ours.mae)


@pytest.mark.parametrize("method", ["backward", "all"])
@pytest.mark.parametrize("family, response", [(None, "y"), ("poisson", "count")])
def test_a_search_s_own_folds_learn_their_terms(method, family, response, data):
    formula = f"{response} ~ ns(x0, 3) + cut(x1, c(-Inf, median(x1), Inf)) + x2"
    options = {"family": family, "method": method, "criterion": "cv"}
    result = rf.select(formula, data, validation=rf.folds(LABELS), **options)
    for fit, rmse in zip(result.models, result.to_frame()["rmse"]):
        errors = errors_by_hand(lambda d, fit=fit: rf.update(fit, data=d), data, response=response)
        assert rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize(
    "formula", ["y ~ cut(x0, 3)", "y ~ cut(x0, quantile(x0))", "y ~ cut(exp(x0), 12) + x1"]
)
def test_rows_outside_a_training_part_s_intervals_are_left_out(formula):
    data, labels = synthetic(1, n=300), np.arange(300) % 4
    errors = []
    with quiet():
        for out in (labels == label for label in range(4)):
            fit = rf.lm(formula, data[~out])
            for i in np.flatnonzero(out):
                with contextlib.suppress(rf.DataError):
                    errors += list((data.y[i] - rf.predict(fit, data[i : i + 1])).dropna())
        fit = rf.lm(formula, data, subset="x0 > min(x0)" if "quantile" in formula else None)
        ours = rf.validate(fit, rf.folds(labels))
        swept = rf.best_subsets(fit, criterion="cv", validation=rf.folds(labels)).to_frame()
    assert ours.nobs == len(errors) < 300
    assert ours.mae == pytest.approx(np.mean(np.abs(errors)))
    assert swept["mae"].iloc[-1] == pytest.approx(ours.mae)


def test_incomplete_rows_go_as_they_would_in_each_search(data):
    gappy = data.assign(x3=data.x3.mask(data.index % 7 == 0), x4=data.x4.mask(data.index % 5 == 0))

    def make(table):
        return step(step(rf.lm("y ~ ns(x0, 2) + x1 + x2 + x3", table), k=3), "~ . + x4", k=0.01)

    with quiet():
        errors = errors_by_hand(make, gappy).loc[gappy.dropna().index]
        assert rf.validate(make(gappy), rf.folds(LABELS)).mae == pytest.approx(errors.abs().mean())


def test_a_response_is_learned_from_the_training_part(data):
    fit = rf.glm("I(y > median(y)) ~ x0", data, "binomial")
    parts = [
        rf.validate(rf.update(fit, data=data[k != LABELS]), data[k == LABELS]) for k in range(3)
    ]
    assert rf.validate(fit, rf.folds(LABELS)).deviance == pytest.approx(
        sum(p.deviance for p in parts)
    )


def test_each_listed_subset_repeats_the_search_up_to_its_own_size(cars):
    subsets = rf.best_subsets("mpg ~ wt + hp + qsec + am", cars)
    errors = [rf.validate(fit).rmse for fit in subsets.models]
    assert errors == pytest.approx(list(rf.validate(subsets).by_size()["rmse"]))
    assert errors[0] == pytest.approx(6.183, abs=5e-4)


@pytest.fixture(scope="module")
def chosen_on_noise():
    data = synthetic(n=50, p=20, rho=0).assign(y=np.random.default_rng(3).normal(size=50))
    return step(rf.lm(f"y ~ {numbers(20)}", data))


def test_a_second_search_does_not_hide_the_first(chosen_on_noise):
    again = step(chosen_on_noise)
    assert rf.validate(again).r2_pred == pytest.approx(rf.validate(chosen_on_noise).r2_pred)
    for call in (rf.stability, rf.selective):
        with pytest.raises(rf.ModelError, match="built on the result of another"):
            call(again)
    assert "See validate()." in str(rf.summary(again))


def test_an_edited_model_says_that_it_comes_from_a_search(chosen_on_noise):
    edited = rf.update(chosen_on_noise, ". ~ . + w")
    for report in (rf.validate(edited), rf.summary(edited)):
        assert "comes from a search" in str(report) and "optimistic" in str(report)
    assert "both results are optimistic" in str(rf.validate(step(edited)))
    assert "search" not in str(rf.summary(rf.update(chosen_on_noise, "y ~ w")))


def test_a_search_s_folds_are_the_default_outer_ones(data):
    scheme = rf.kfold(4, groups="group")
    result = rf.select(PLAIN, data, validation=scheme)
    for model in (
        result.best,
        step(result.best),
        rf.update(result.best, ". ~ . + x4"),
        rf.update(result.best, data=data[::-1]),
        rf.update(result.best, f"{result.best.formula} + x4"),
    ):
        assert rf.validate(model).rmse == rf.validate(model, scheme).rmse
        assert rf.validate(model).rmse != rf.validate(model, rf.kfold()).rmse


@pytest.mark.parametrize("lone, is_refused", [(3, False), (7, False), (8, True)])
def test_reports_count_the_rows_validated_and_refuse_to_lose_many(lone, is_refused, data):
    table = data.assign(a=data.a.mask(data.index < lone, "own" + data.index.astype(str)))
    fit = rf.lm("y ~ x0 + a", table)
    reports = [
        lambda: rf.validate(fit),
        lambda: rf.select(fit, criterion="cv"),
        lambda: rf.compare(fit, validation=rf.kfold()),
        lambda: step(fit, validation=rf.kfold()).anova,
    ]
    for report in reports:
        if is_refused:
            with pytest.raises(rf.DataError, match=r"cannot predict 8 of its 72 rows.*'a'"):
                report()
        else:
            with quiet():
                assert f"Rows validated: {72 - lone} of 72" in str(report())


def test_new_data_need_the_weights_of_a_weighted_fit(data):
    old, new = data[:40], data[40:]
    by_name, by_array = (rf.lm("y ~ x0", old, weights=w) for w in ("w", old.w.to_numpy()))
    for fit, table in ((by_array, new), (by_name, new.drop(columns="w"))):
        with pytest.raises(rf.ArgumentError, match="Pass `weights`"):
            rf.validate(fit, table)
        expected = np.average((new.y - rf.predict(fit, new)).abs(), weights=new.w)
        assert rf.validate(fit, table, weights=new.w[::-1]).mae == pytest.approx(expected)
    assert rf.validate(by_name, new).mae == pytest.approx(expected)


@pytest.mark.parametrize("terms", ["x0 + own + other", "x0 + rest + other", "x0 * thin"])
def test_rows_that_hang_on_a_coefficient_that_training_cannot_estimate(terms, data):
    table = data.assign(own=1 * data.index.isin([0, 3]), other=1 * (data.index > 40))
    table = table.assign(rest=1 - table.own - table.other)
    table = table.assign(thin=np.where(data.index.isin([0, 3, 4]), "yes", "no"))
    fit, scheme = rf.lm(f"y ~ {terms}", table), rf.folds(LABELS)
    with quiet():
        errors = errors_by_hand(lambda d: rf.update(fit, data=d), table)
        for result in (rf.validate(fit, scheme), rf.validate(step(fit, k=0), scheme).naive):
            assert (result.nobs, result.mae) == pytest.approx((70, errors.abs().mean()))
    with pytest.warns(rf.DataWarning, match="2 rows left out"):
        assert rf.select(fit, validation=scheme).to_frame()["mae"][0] == pytest.approx(result.mae)


def test_a_selected_scope_that_dropped_rows_is_kept_fixed(data):
    gappy = data.assign(x3=data.x3.mask(data.index < 30), y=data.y + 3 * data.x0)
    model = step(rf.lm("y ~ 1", gappy), step(rf.lm("y ~ x0 + x3", gappy), k=20))
    result = rf.compare(model, rf.lm("y ~ x0", gappy), validation=rf.folds(LABELS))
    assert result.to_frame()["rmse"][0] == pytest.approx(result.to_frame()["rmse"][1])
    assert "cannot be repeated, so its error is optimistic" in str(result)


def test_a_wide_search_and_then_its_interactions():
    table = synthetic(n=60, p=500, rho=0).assign(y=lambda d: 3 * d.x0 + 3 * d.x1 + d.w)

    def make(d):
        return step(rf.select(f"y ~ {numbers(500)}", d).best, "~ .^2")

    errors = errors_by_hand(make, table, LABELS[:60])
    assert rf.validate(make(table), rf.folds(LABELS[:60])).mae == pytest.approx(errors.abs().mean())


def test_inner_runs_may_lose_many_rows(cars):
    formula = "mpg ~ (wt + hp + factor(cyl) + am)^2"
    with quiet():
        found = rf.select(formula, cars, method="forward", criterion="cv")
        assert len(rf.stability(found, n_boot=30).draws) == 30
        assert "Rows validated: 32\n" in str(rf.validate(found, rf.kfold(5)))


@pytest.mark.parametrize("method", ["forward", "all"])
def test_a_term_in_no_listed_model_costs_a_report_no_rows(method, cars):
    formula, scheme = "mpg ~ (wt + hp + qsec + am + vs + cyl)^2", rf.kfold(5)
    if method == "all":
        found = rf.best_subsets(formula, cars, max_terms=2, validation=scheme)
    else:
        found = rf.select(formula, cars, method=method, validation=scheme)
    alone = [rf.validate(rf.lm(m.formula, cars), scheme).rmse for m in found.models]
    assert found.to_frame()["rmse"].tolist() == pytest.approx(alone)
    assert "Rows validated: 32\n" in str(found)


def test_a_basis_that_a_training_part_cannot_give_is_kept_with_a_note(cars):
    spline = "bs(hp, knots=c(100, 200, 300), degree=1"
    with quiet():
        result = rf.validate(rf.lm(f"mpg ~ {spline})", cars))
        fixed = rf.validate(rf.lm(f"mpg ~ {spline}, Boundary.knots=c(52, 335))", cars))
    assert result.rmse == pytest.approx(fixed.rmse)
    assert "cannot be learned from 1 training part" in " ".join(str(result).split())


def test_other_failures_to_learn_name_the_training_part(cars):
    fit = rf.lm("mpg ~ I(scale(carb == 8) * wt)", cars)
    with pytest.raises(rf.FormulaError, match="In a training part of the validation"):
        rf.validate(fit)


def test_a_fixed_formula_ignores_the_candidates_that_lost(cars):
    best = rf.select(
        "mpg ~ wt + hp + I(scale(carb == 8) * drat)", cars, criterion="bic", method="forward"
    )
    best = best.models[2]
    assert rf.validate(best, reselect=False).rmse == pytest.approx(
        rf.validate(rf.lm(best.formula, cars)).rmse
    )
