"""What every kind of model promises. A new kind adds one line to `KINDS`."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot

import regformula as rf
from regformula.boundary import public
from regformula.design.coding import Block
from regformula.design.new_data import bind_new, new_source
from regformula.models.broom import coefficient_tests
from regformula.models.prediction import linear_predictor
from tests.support import legal_subsets, quiet, refit, synthetic

# By name: the function that fits it, and a response that suits it.
KINDS = {
    "lm": (rf.lm, "y"),
    "gaussian": (rf.glm, "y"),
    "binomial": (partial(rf.glm, family="binomial"), "event"),
    "poisson": (partial(rf.glm, family="poisson"), "count"),
    "Gamma": (partial(rf.glm, family=rf.Gamma("log")), "exp(y / 4)"),
    "polr": (rf.polr, "cut(y, c(-Inf, -1, 0, 1, Inf))"),
    "probit": (partial(rf.polr, method="probit"), "cut(y, c(-Inf, -1, 1, Inf))"),
    "aov": (rf.aov, "y"),
    "glm_nb": (rf.glm_nb, "round(3 * w * count)"),
    "multinom": (rf.multinom, "cut(y, c(-Inf, -0.7, 0.7, Inf))"),
    "coxph": (partial(rf.coxph, ties="breslow"), "Surv(ceiling(5 * exp(y / 3)), w < 1.7)"),
}
TERMS = ["x0", "x1", "x2", "a", "x0:a"]


@pytest.fixture(params=KINDS)
def fit_to(request):
    function, response = KINDS[request.param]
    return lambda data, terms=TERMS, **more: function(
        f"{response} ~ {' + '.join(terms)}", data, **more
    )


@pytest.fixture
def data():
    return synthetic(2, n=150, noise=1.5)


def link(fit, data=None, **options):
    return rf.predict(fit, data, type="lp" if "lp" in fit._prediction_types else "link", **options)


def wald_tests(fit):
    return coefficient_tests(fit._fit)


@pytest.fixture
def offset(request):
    """An offset, or for the one kind that cannot take one, a term."""
    return "x1" if request.node.callspec.params["fit_to"] == "multinom" else "offset(x1 / 5)"


def test_scores_equal_refits(fit_to, data):
    full = fit_to(data, weights=np.resize([1, 2, 3], len(data)))
    everything = rf.best_subsets(full, nbest=None)
    refits = [refit(full, model.terms) for model in everything.models]
    table = everything.to_frame()
    assert len(table) == len(legal_subsets(TERMS))
    assert table["n_coef"].tolist() == [each.rank for each in refits]
    np.testing.assert_allclose(table["aic"], [rf.extractAIC(m).aic for m in refits], 1e-7)
    bic = [rf.extractAIC(m, k=np.log(m.nobs)).aic for m in refits]
    np.testing.assert_allclose(table["bic"], bic, 1e-7)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "ebic"])
def test_branch_and_bound_equals_enumeration(fit_to, data, criterion):
    full = fit_to(data, [*TERMS, "b"])
    everything = rf.best_subsets(full, nbest=None, criterion=criterion).to_frame()
    found = rf.best_subsets(full, criterion=criterion).to_frame()
    np.testing.assert_allclose(found[criterion], everything.groupby("n_terms")[criterion].min())


def test_a_stepwise_search_ends_where_no_refit_is_better(fit_to, data):
    full = fit_to(data)
    best = rf.select(full, method="both").best
    near = [s for s in legal_subsets(TERMS) if len(set(s) ^ set(best.terms)) == 1]
    assert best.aic < min(refit(full, terms).aic for terms in near)
    assert type(best) is type(rf.step(full, trace=0)) is type(full)


def test_every_table_makes_the_same_test(fit_to, data):
    full = fit_to(data, ["x0", "x1", "a"])
    small = rf.update(full, ". ~ . - a")
    p = rf.tidy(rf.anova(small, full))["p_value"].iloc[1]
    # For glm_nb, R's anova of one model holds theta fixed.
    single = rf.drop1(full, test="Chisq") if hasattr(full, "theta") else rf.anova(full)
    assert rf.tidy(single)["p_value"].dropna().iloc[-1] == pytest.approx(p, rel=1e-5)
    assert rf.compare(small, full).to_frame()["p"].iloc[1] == pytest.approx(p, rel=1e-5)
    assert rf.lrtest(small, full)["Chisq"].iloc[1] == pytest.approx(
        2 * (full.log_lik - small.log_lik)
    )
    assert rf.drop1(full).loc["a", "Df"] == rf.Anova(full).loc["a", "Df"] == full.rank - small.rank
    assert rf.add1(small, "~ . + a").loc["a", "Df"] == full.rank - small.rank


def test_models_that_are_not_nested_get_no_test(fit_to, data):
    a, b = fit_to(data, ["x0"]), fit_to(data, ["x1", "x2"])
    for table in (rf.anova(a, b), rf.lrtest(a, b)):
        assert rf.tidy(table)["p_value"].isna().all() and "not nested" in str(table)
    assert rf.lrtest(a, fit_to(data, ["poly(x0, 2)"]))["Pr(>Chisq)"].notna().iloc[1]


@pytest.mark.parametrize("reselect", [False, True])
def test_validation_equals_doing_it_by_hand(fit_to, data, reselect):
    def made_from(rows):
        fit = fit_to(rows, ["ns(x0, 2)", "x1", "x3", "a"])
        return rf.step(fit, trace=0) if reselect else fit

    def held_out_deviance(training):
        fit = made_from(training)
        return rf.validate(fit, data).deviance - rf.validate(fit, training).deviance

    labels = np.arange(len(data)) % 3
    by_hand = sum(held_out_deviance(data[labels != k]) for k in range(3))
    assert rf.validate(made_from(data), rf.folds(labels)).deviance == pytest.approx(by_hand, 1e-5)


def test_validating_on_its_own_rows_gives_the_deviance(fit_to, data, offset):
    fit = fit_to(data, ["x0", "a", offset])
    expected = -2 * fit.log_lik if hasattr(fit, "theta") else fit.deviance
    assert rf.validate(fit, data).deviance == pytest.approx(expected)


def test_weights_of_two_give_the_estimates_of_doubled_rows(fit_to, data):
    weights = np.resize([0, 1, 2], len(data))
    weighted, doubled = fit_to(data, weights=weights), fit_to(data.loc[data.index.repeat(weights)])
    np.testing.assert_allclose(weighted.coef, doubled.coef, 1e-5)
    assert weighted.deviance == pytest.approx(doubled.deviance)


def test_an_aliased_column_changes_nothing(fit_to, data):
    fit, aliased = fit_to(data), fit_to(data, [*TERMS, "I(x0 - x1)"])
    assert np.isnan(aliased.coef.T.loc["I(x0 - x1)"]).all() and aliased.rank == fit.rank
    pd.testing.assert_frame_equal(wald_tests(aliased).dropna(), wald_tests(fit))
    pd.testing.assert_frame_equal(rf.vcov(aliased).dropna(how="all").dropna(axis=1), rf.vcov(fit))
    assert "Aliased" in str(rf.summary(aliased))


def test_the_units_of_a_column_change_only_its_coefficient(fit_to, data):
    fit, scaled = (
        fit_to(data),
        fit_to(data.assign(x1=1e9 + 1e3 * data["x1"], x2=1e-12 * data["x2"])),
    )
    tests = [wald_tests(m)["statistic"].filter(regex="x[12]$") for m in (fit, scaled)]
    assert len(tests[0]) >= 2
    np.testing.assert_allclose(*tests, 1e-5)
    assert scaled.deviance == pytest.approx(fit.deviance)


def test_its_rows_are_predicted_as_they_were_fitted(fit_to, data, offset):
    fit = fit_to(data, ["poly(x0, 2)", "a", offset])
    np.testing.assert_allclose(link(fit, data), link(fit), atol=1e-10)
    np.testing.assert_allclose(link(fit, pl.DataFrame(data.to_dict("list"))), link(fit), atol=1e-10)
    assert rf.predict(fit, data.head(3).assign(x0=[0, np.nan, 1])).isna().tolist() == [0, 1, 0]


def test_standard_errors_follow_from_the_covariance(fit_to, data):
    fit = fit_to(data)
    limits, covariance = rf.confint(fit), rf.vcov(fit)
    names = limits.index
    errors = np.sqrt(np.diag(covariance.loc[names, names]))
    np.testing.assert_allclose((limits["97.5 %"] - limits["2.5 %"]) / errors, 3.92, 0.06)
    if isinstance(fit, rf.MultinomialModel):
        with pytest.raises(rf.ArgumentError, match="a predictor for each class"):
            link(fit, se_fit=True)
        return
    X = rf.model_matrix(fit)[names]
    if isinstance(fit, rf.CoxModel):
        X -= X.mean() * ~X.isin([0, 1]).all()
    expected = np.sqrt(np.einsum("ij,jk,ik->i", X, covariance.loc[names, names], X))
    np.testing.assert_allclose(link(fit, se_fit=True)["se_fit"], expected)


def test_its_recipe_and_estimates_hold_no_rows_and_are_enough_to_predict(fit_to, data):
    def without_rows(fit):
        return pickle.dumps((fit._fit.recipe, fit._fit.estimates))

    fit = fit_to(data, ["ns(x0, 2)", "a"])
    larger = fit_to(pd.concat([data] * 20, ignore_index=True), ["ns(x0, 2)", "a"])
    assert len(without_rows(larger)) < len(without_rows(fit)) + 100
    recipe, estimates = pickle.loads(without_rows(fit))
    new = synthetic(9, n=20)
    eta = linear_predictor(recipe, estimates, bind_new(recipe, new_source(new)))
    np.testing.assert_allclose(eta.T, link(fit, new))


@pytest.mark.parametrize("seed", range(2))
def test_a_saved_model_predicts_as_the_original(fit_to, offset, seed, tmp_path):
    data, new = synthetic(seed, n=150, noise=1.5), synthetic(9, n=20)
    data.loc[3, "x0"] = new.loc[5, "x0"] = np.nan
    terms = ["ns(x0, 2) * a", "scale(x2)", "I(2 * x2)", offset]
    fit = fit_to(data, terms, weights="ceiling(w)", subset="b != 's'")
    fit.save(tmp_path / "model.json")
    saved = pickle.loads(pickle.dumps(rf.read_model(tmp_path / "model.json")))
    for name in set(fit._prediction_types) - {"terms"}:
        options = {"type": name, "times": [3, 6] if name == "survival" else None}
        assert saved.predict(new, **options).equals(fit.predict(new, **options))
    if fit.coef.ndim == 1:
        np.testing.assert_allclose(*(link(m, new, interval="confidence") for m in (saved, fit)))
    ours, theirs = (rf.validate(model, data) for model in (saved, fit))
    assert str(ours) == str(theirs) and ours.se == pytest.approx(theirs.se)
    pd.testing.assert_frame_equal(rf.coeftest(saved).to_frame(), rf.coeftest(fit).to_frame())


def test_clustered_errors_are_the_spread_of_the_clusters_influence(fit_to, data):
    """A cluster's influence is the slope of the estimates in its weight."""
    weights, parts = np.full(len(data), 1000), []
    fit = fit_to(data, ["x0", "a"], weights=weights)
    for label in "stuv":
        ends = [rf.update(fit, weights=weights + s * (data.b == label)) for s in (1, -1)]
        parts.append(500 * np.subtract(*(wald_tests(end)["estimate"] for end in ends)))
    # A glm with another link takes the expected information, and glm_nb takes theta as known.
    is_rough = hasattr(fit, "family") and not fit.family.canonical
    found = np.diag(rf.vcovCL(fit, "b", "HC0", cadjust=False))
    np.testing.assert_allclose(found, np.square(parts).sum(axis=0), 0.3 if is_rough else 1e-3)


def test_an_average_is_the_weighted_mean_of_its_models(fit_to, data):
    selection = rf.best_subsets(fit_to(data, ["x0", "x3", "a"]), nbest=None)
    result = rf.average(selection)
    pairs = list(zip(result.weights, selection.models))
    estimates = [w * wald_tests(m)["estimate"] for w, m in pairs]
    expected = pd.concat(estimates, axis=1).sum(axis=1)[result.coef.index]
    np.testing.assert_allclose(result.coef, expected, 1e-6)
    np.testing.assert_allclose(link(result, data), sum(w * link(m, data) for w, m in pairs), 1e-6)


def test_stability_draws_the_parameters_of_the_model(fit_to, data):
    best = rf.step(fit_to(data, ["x0", "x1", "x3"]), trace=0)
    with quiet():
        table = rf.stability(best, n_boot=15).to_frame()
    own = wald_tests(best)["estimate"]
    np.testing.assert_allclose(table.loc[own.index, "estimate"], own, 1e-6)
    assert table.loc[own.index, "lower"].le(table["upper"][own.index]).all()


def test_every_result_shows_and_pickles(fit_to, data):
    fit = fit_to(data, ["x0", "x1", "a"])
    selection = rf.select(fit, criterion="cv", validation=rf.kfold(3))
    stepped = rf.step(fit, criterion="p", validation=rf.holdout(), trace=0)
    comparison = rf.compare(fit, stepped, validation=rf.kfold(3))
    for result in (
        *(fit, rf.summary(fit), rf.diagnose(fit), stepped.anova, rf.validate(selection)),
        *(selection, rf.summary(selection), comparison, comparison.coefficient_table()),
    ):
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
        assert "<table" in result.to_html() and len(result.to_frame())
    assert rf.glance(fit)["aic"].item() == rf.AIC(fit)
    assert rf.augment(fit)["fitted"].tolist() == rf.predict(fit).tolist()
    assert len(rf.plot(fit).axes) >= 2 and rf.plot(selection, "size").axes
    pyplot.close("all")


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_of_neighbours_equal_refits(fit_to, seed):
    data = synthetic(seed, n=200, noise=2)
    weights = np.resize([1, 3, 2], len(data))
    fit = fit_to(data, ["x0", "a", "x1", "I(x0 + x1)", "ns(x2, 2)"], weights=weights)
    more = ["x3", "b", "x0:a", "I(2 * x1)", "x0:x1"]
    scorer = fit._fit.kind.scorer(rf.update(fit, f". ~ . + {' + '.join(more)}")._fit.design, [])
    blocks = dict(zip(fit.terms, fit._fit.recipe.blocks))
    added = [Block(tuple(term.split(":"))) for term in more]
    scores = public(scorer.around)(list(blocks.values()), range(len(blocks)), added)
    edits = ["", *(f"- {term}" for term in blocks), *(f"+ {term}" for term in more)]
    refits = [rf.update(fit, f". ~ . {edit}")._fit.scores for edit in edits]
    assert scores.rank.tolist() == [each.rank for each in refits]
    np.testing.assert_allclose(scores.deviance, [each.deviance for each in refits], 1e-7)


def test_incomplete_rows_are_dropped_refused_or_padded(fit_to, data):
    data = data.set_axis(np.arange(len(data)) // 2).copy()
    gaps = np.arange(len(data)) % 30 == 3
    data["x1"] = data["x1"].mask(gaps)
    omitted, padded = fit_to(data), fit_to(data, na_action="na.exclude")
    assert padded.deviance == omitted.deviance and len(omitted.fitted) == (~gaps).sum()
    for by_row in (rf.fitted, link, lambda fit: rf.augment(fit)["fitted"]):
        assert by_row(padded).index.equals(data.index)
        assert by_row(padded)[~gaps].equals(by_row(omitted))
        assert by_row(padded)[gaps].isna().to_numpy().all()
    assert len(rf.step(padded, trace=0).fitted) == len(data)
    assert len(rf.update(padded, weights=np.resize([1, 1, 1, 0, 1], len(data))).fitted) == len(data)
    with pytest.raises(rf.DataError, match="missing from 'x1' in 5 rows"):
        fit_to(data, na_action="na.fail")
