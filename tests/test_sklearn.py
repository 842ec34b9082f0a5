"""The estimators give what the package's own calls give, wherever scikit-learn puts them."""

import pickle
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import regformula as rf
from regformula.sklearn import FormulaClassifier, FormulaRegressor

FOLDS = KFold(4, shuffle=True, random_state=0)
EXPECTED_FAILURES = {
    "check_dtype_object": "A dict in a cell gets a DataError naming its column, not a TypeError."
}


@pytest.fixture
def X(cars):
    return cars.drop(columns="mpg")


# The checks' classes are separated, and some have more columns than rows or gaps to predict.
@pytest.mark.filterwarnings("ignore::regformula.FitWarning", "ignore::regformula.DataWarning")
@estimator_checks.parametrize_with_checks(
    [FormulaRegressor(), FormulaClassifier()],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_columns_are_checked_by_name():
    estimator_checks.check_dataframe_column_names_consistency("regressor", FormulaRegressor())


def test_scikit_learn_is_loaded_on_use_and_named_if_it_is_missing():
    script = """
import sys, regformula
assert "sklearn" not in sys.modules
sys.modules["sklearn"] = None
import regformula.sklearn
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Install regformula's `sklearn` extra" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("family", [None, "poisson", rf.Gamma("log")], ids=["lm", "poisson", "log"])
@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_regressor_is_the_weighted_fit(cars, table, family):
    right = "~ poly(wt, 2) + factor(cyl) + offset(am / 10)"
    regressor = FormulaRegressor(right, family=family)
    regressor.fit(table(cars.drop(columns="hp")), table(cars)["hp"], sample_weight=cars.carb)
    fit = rf.glm(f"hp {right}", cars, family or "gaussian", weights="carb")
    pd.testing.assert_series_equal(regressor.model_.coef, fit.coef)
    new = cars.drop(columns="hp").head(3)
    for each in (regressor, pickle.loads(pickle.dumps(regressor))):
        np.testing.assert_allclose(each.predict(table(new)), fit.fitted[:3])
    assert regressor.model_.formula == fit.formula


@pytest.mark.parametrize(
    "options",
    [
        {"method": "backward", "criterion": "bic", "force": ["hp"]},
        {"method": "forward", "criterion": "p", "alpha": 0.001},
        {"method": "both", "criterion": "cv", "validation": rf.kfold(3)},
        {"method": "all", "max_terms": 2, "exclusive": [("wt", "cyl")]},
        {"method": "forward", "criterion": "bic", "min_terms": 4},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_search_is_that_of_select(cars, X, options):
    regressor = clone(FormulaRegressor(**options)).fit(X, cars.mpg)
    assert regressor.model_ is regressor.selection_.best
    assert regressor.model_.formula == rf.select("mpg ~ .", cars, **options).best.formula


def test_a_search_takes_a_family_and_chat():
    quine = rf.datasets.quine()
    options = {"method": "backward", "criterion": "qaic", "chat": 40.0, "family": "poisson"}
    regressor = FormulaRegressor(**options).fit(quine.drop(columns="Days"), quine.Days)
    assert regressor.model_.terms == rf.select("Days ~ .", quine, **options).best.terms == ("Eth",)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [10, 2], ["b", "B"], [3.0, -1.0, 20.0], ["no", "Yes", "NA"], [10, 9, 100]],
    ids=str,
)
@pytest.mark.parametrize("method", [None, "backward"])
def test_chances_follow_the_sorted_labels(labels, method):
    rng = np.random.default_rng(len(labels))
    X = pd.DataFrame({"x": rng.normal(size=90), "noise": rng.normal(size=90)})
    codes = (np.outer(X.x, range(len(labels))) + rng.gumbel(size=(90, len(labels)))).argmax(axis=1)
    y = np.array(labels)[codes]
    classifier = FormulaClassifier(method=method, criterion="bic").fit(X, pd.Series(y))
    fit = rf.multinom("code ~ x" if method else "code ~ x + noise", X.assign(code=codes))
    expected = fit.predict(X, type="probs").to_numpy()
    assert classifier.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(classifier.predict_proba(X), expected[:, np.argsort(labels)], 1e-5)
    assert classifier.predict(X).tolist() == [labels[i] for i in expected.argmax(axis=1)]


def test_a_class_with_no_weight_has_no_chance(cars):
    classifier = FormulaClassifier("~ hp").fit(cars, cars.gear, sample_weight=cars.gear != 4)
    fit = rf.glm("gear == 5 ~ hp", cars, "binomial", subset="gear != 4")
    five = fit.predict(cars, type="response")
    np.testing.assert_allclose(classifier.predict_proba(cars).T, [1 - five, 0 * five, five], 1e-6)


def test_only_two_classes_take_a_family(cars):
    classifier = FormulaClassifier("~ wt", family=rf.binomial("probit"))
    expected = rf.glm("am ~ wt", cars, rf.binomial("probit")).fitted
    np.testing.assert_allclose(classifier.fit(cars, cars.am).predict_proba(cars)[:, 1], expected)
    with pytest.raises(rf.ArgumentError, match="for two classes"):
        classifier.fit(cars, cars.gear)


def test_rows_pair_by_position_and_are_left_as_they_were(cars, X):
    y, weights, before = cars.mpg.set_axis(X.index[::-1]), pd.Series(cars.carb.values), X.copy()
    regressor = FormulaRegressor("wt").fit(X, y, sample_weight=weights)
    pd.testing.assert_series_equal(
        regressor.model_.fitted, rf.lm("mpg ~ wt", cars, weights="carb").fitted
    )
    pd.testing.assert_frame_equal(X, before)


def test_a_column_named_like_the_response_is_a_predictor(cars):
    X = pd.DataFrame({"y": cars.wt, "y_": cars.hp})
    regressor = FormulaRegressor().fit(X, cars.mpg.to_numpy())
    assert regressor.model_.formula == "y__ ~ y + y_"
    np.testing.assert_allclose(regressor.predict(X), rf.lm("mpg ~ wt + hp", cars).fitted)
    with pytest.raises(rf.FormulaError, match="'mpg'"):
        FormulaRegressor("~ log(mpg)").fit(X, cars.mpg)
    with pytest.warns(rf.DataWarning, match="'mpg' of `X` is the response"):
        FormulaRegressor("~ log(mpg)").fit(cars, cars.mpg)


def test_a_formula_has_one_side(cars):
    with pytest.raises(rf.FormulaError, match="Write '~ wt \\+ hp'"):
        FormulaRegressor("mpg ~ wt + hp").fit(cars, cars.mpg)
    regressor = FormulaRegressor(formulaic.Formula("~ wt + hp")).fit(cars, cars.mpg)
    assert regressor.model_.terms == ("wt", "hp")


def test_incomplete_rows_are_left_out_and_get_no_prediction():
    air = rf.datasets.airquality()
    fit, gaps = rf.lm("Ozone ~ Solar.R + Wind", air), air["Solar.R"].isna()
    regressor = FormulaRegressor("~ Solar.R + Wind").fit(air, air.Ozone)
    labels = pd.Series(np.where(air.Ozone > 40, "high", "low")).where(air.Ozone.notna().values)
    classifier = FormulaClassifier("~ Solar.R + Wind").fit(air, labels)
    assert regressor.model_.nobs == classifier.model_.nobs == 111
    with pytest.warns(rf.DataWarning, match="missing from 'Solar.R'.* 7 rows"):
        means, classes = regressor.predict(air), classifier.predict(air)
    np.testing.assert_allclose(means, fit.predict(air))
    np.testing.assert_array_equal(pd.isna(classes), gaps)
    assert set(classes[~gaps]) == {"high", "low"}


@pytest.mark.parametrize("right", ["~ wt + g", "~ factor(carb) + wt", "~ wt + C(g, contr.sum)"])
def test_a_level_that_the_fit_never_saw(cars, right):
    cars = cars.assign(g=cars.carb.map("level {}".format))
    known, new = cars[cars.carb < 6].iloc[1:], cars.tail(4)
    regressor = FormulaRegressor(right).fit(known, known.mpg)
    with pytest.raises(rf.DataError, match="never saw"):
        regressor.predict(new)
    expected = regressor.predict(new.assign(carb=[4, 2, 2, 2], g=[f"level {i}" for i in "4222"]))
    regressor.set_params(handle_unknown="most_frequent")
    np.testing.assert_allclose(regressor.predict(new), expected)


def test_the_arrays_of_a_pipeline_have_numbered_columns(cars):
    X, fit = cars[["wt", "cyl"]].astype({"cyl": str}), rf.lm("mpg ~ wt + factor(cyl)", cars)
    encoder = OneHotEncoder(drop="first"), ["cyl"]
    dense = OneHotEncoder(drop="first", sparse_output=False), ["cyl"]
    for step, right in [
        (make_column_transformer(encoder, (StandardScaler(), ["wt"]), sparse_threshold=1), "~ ."),
        (SimpleImputer(strategy="most_frequent"), "~ x0 + factor(x1)"),
        (
            make_column_transformer(dense, remainder="passthrough").set_output(transform="polars"),
            "~ .",
        ),
    ]:
        pipeline = make_pipeline(step, FormulaRegressor(right)).fit(X, cars.mpg)
        np.testing.assert_allclose(pipeline.predict(X), fit.fitted)


def test_each_fold_repeats_the_search(cars, X):
    expected = np.empty(len(cars))
    for training, test in FOLDS.split(cars):
        best = rf.select("mpg ~ .", cars.iloc[training], method="forward").best
        expected[test] = best.predict(cars.iloc[test])
    regressor = FormulaRegressor(method="forward")
    np.testing.assert_allclose(cross_val_predict(regressor, X, cars.mpg, cv=FOLDS), expected)


def test_the_callers_functions_go_to_other_processes(cars, X):
    def bent(x, knot):
        return np.maximum(x - knot, 0)

    # scikit-learn's own code has a variable of this name where it calls `fit`.
    train = 3.0  # noqa: F841
    own = FormulaRegressor("~ wt + bent(wt, train)")
    expected = cross_val_score(FormulaRegressor("~ wt + pmax(wt - 3, 0)"), X, cars.mpg, cv=FOLDS)
    scores = cross_val_score(make_pipeline(own), X, cars.mpg, cv=FOLDS, n_jobs=2)
    np.testing.assert_allclose(scores, expected)

    grid = {"formula": ["~ qsec", "~ wt + bent(wt, 3)"], "method": [None, "backward"]}
    search = GridSearchCV(FormulaRegressor(env={"bent": bent}), grid, cv=FOLDS, n_jobs=2)
    results = search.fit(X, cars.mpg).cv_results_
    assert results["mean_test_score"][2] == pytest.approx(expected.mean())
    assert search.best_params_["formula"] == "~ wt + bent(wt, 3)"

    with pytest.raises(rf.FormulaError, match="pass them in `env`"):
        GridSearchCV(FormulaRegressor(), grid, cv=FOLDS, error_score="raise").fit(X, cars.mpg)
    later = FormulaRegressor().set_params(formula="~ wt + bent(wt, train)")
    np.testing.assert_allclose(cross_val_score(later, X, cars.mpg, cv=FOLDS), expected)


def test_a_column_does_not_bring_along_the_variable_of_its_name(cars):
    wt = (i for i in range(3))  # noqa: F841
    regressor = pickle.loads(pickle.dumps(FormulaRegressor("~ log(wt)")))
    assert regressor.fit(cars, cars.mpg).model_.terms == ("log(wt)",)


def test_the_p_rule_takes_clusters_from_a_column(cars, X):
    options = {"method": "backward", "criterion": "p", "vcov": rf.clustered("carb")}
    right = "~ wt + hp + drat + qsec + am"
    regressor = clone(FormulaRegressor(right, **options)).fit(X, cars.mpg)
    assert regressor.model_.formula == rf.select(f"mpg {right}", cars, **options).best.formula
    assert (
        regressor.model_.formula != regressor.set_params(vcov=None).fit(X, cars.mpg).model_.formula
    )


def test_chances_stay_between_zero_and_one(cars):
    classifier = FormulaClassifier("~ am", family=rf.binomial("log")).fit(cars[["am"]], cars.vs, 2)
    assert classifier.predict_proba(pd.DataFrame({"am": [20]})).tolist() == [[0, 1]]


def test_a_search_of_one_row_says_so():
    estimator_checks.check_fit2d_1sample("regressor", FormulaRegressor(method="forward"))
