import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formulaic.utils.stateful_transforms import stateful_transform
from scipy import stats

import regformula as rf
from tests.support import synthetic


def test_one_row_comes_out_for_each_row_in(cars):
    fit, new = rf.lm("mpg ~ poly(wt, 2) + factor(cyl)", cars), cars[:4].astype({"cyl": float})
    new.iloc[1, new.columns.get_loc("wt")] = new.iloc[2, new.columns.get_loc("cyl")] = np.nan
    table = rf.predict(fit, new, interval="confidence", se_fit=True)
    assert list(table) == ["fit", "lwr", "upr", "se_fit"]
    assert list(table["lwr"].isna()) == [False, True, True, False]
    pd.testing.assert_series_equal(
        table["fit"].dropna(), rf.fitted(fit).iloc[[0, 3]], check_names=False
    )
    assert rf.predict(fit, cars[:0]).empty
    assert fit.predict({"wt": 2.62, "cyl": 6}).iloc[0] == pytest.approx(table["fit"].iloc[0])


def test_the_codes_of_a_factor_mean_the_same_in_new_data(cars):
    fit = rf.lm("mpg ~ as.numeric(factor(cyl))", cars)
    eight = cars[cars["cyl"] == 8]
    np.testing.assert_allclose(rf.predict(fit, eight), rf.fitted(fit)[eight.index])


def test_prediction_intervals_of_a_weighted_fit(cars):
    fit = rf.lm("mpg ~ wt", cars, weights="1/disp")
    own = rf.predict(fit, interval="prediction")
    pd.testing.assert_frame_equal(
        rf.predict(fit, cars, interval="prediction", weights="1/disp"), own
    )
    with pytest.warns(rf.FitWarning, match="weight 1"):
        rf.predict(fit, cars, interval="prediction")


def test_a_glm_s_interval_is_that_of_the_link(cars):
    fit = rf.glm("am ~ wt", cars, "binomial")
    link = rf.predict(fit, cars, interval="confidence")
    response = rf.predict(fit, cars, interval="confidence", type="response")
    np.testing.assert_allclose(response, 1 / (1 + np.exp(-link)))


def test_new_data_get_the_columns_of_the_fit(cars):
    fit = rf.lm("mpg ~ ns(wt, 2) + factor(cyl)", cars)
    pd.testing.assert_frame_equal(rf.model_matrix(fit, cars[:2]), rf.model_matrix(fit)[:2])


def test_terms_are_nan_in_an_empty_cell(cars):
    fit = rf.lm("mpg ~ factor(cyl) * factor(gear)", cars)
    with pytest.warns(rf.FitWarning, match="empty cell"):
        terms = rf.predict(fit, {"cyl": [8, 8], "gear": [4, 3]}, type="terms")
    assert list(terms.isna().all(axis=1)) == [True, False]


def test_a_number_that_arrives_as_text_is_refused(cars):
    with pytest.raises(rf.DataError, match="'wt' was numeric"):
        rf.predict(rf.lm("mpg ~ wt", cars), {"wt": ["2,5"]})


@stateful_transform
def shrunk(x, _state=None):
    return x / _state.setdefault("largest", np.abs(x).max())


FUNCTIONS = {
    "zscore": stats.zscore,
    "rank": stats.rankdata,
    "winsor": lambda x: np.clip(x, *np.quantile(x, [0.05, 0.95])),
    "running": np.cumsum,
    "above": lambda x: x > np.median(x),
    "impute": lambda x: np.where(np.isnan(x), np.nanmean(x), x),
    "middle": np.median,
    "month": lambda t: pd.DatetimeIndex(t).month,
    "hinge": lambda x, at: np.maximum(x - at, 0),
    "powers": lambda x, most: np.column_stack([x**k for k in range(1, most + 1)]),
    "side": lambda x: np.where(x > 0, "up", "down"),
    "shrunk": shrunk,
}
SEE_OTHER_ROWS = [
    "zscore(x0)",
    "rank(x0)",
    "winsor(x0)",
    "running(x0)",
    "above(x0)",
    "impute(gappy)",
    "I(count %in% round(x0))",
]
TREAT_ROWS_ALONE = [
    "I(x0 - middle(x0))", "hinge(x0, 0.3)", "hinge(x0, mean(x0))", "powers(x0, 2)", "side(x0)",
    "shrunk(x0)", "ns(x0, 3)", "cut(x0, 3)", "k", "as.numeric(k)", "factor(k)", "I(k == 20)",
    "as.numeric(factor(count))", "flag", "I(2 * flag)", "day", "poly(day, 2)", "I(day - min(day))",
    "I(moment - day)", "as.numeric(grade)", "I(grade > 'low')", "a", "as.numeric(digits)",
    "month(day)", "as.numeric(factor(a, levels = a))",
]  # fmt: skip


@pytest.fixture(scope="module")
def mixed():
    data = synthetic(4)
    data["k"] = pd.Categorical(np.resize([30, 10, 20], 60), [30, 10, 20])
    data["grade"] = pd.Categorical(
        np.resize(["top", "low", "mid", "mid"], 60), ["low", "mid", "top"], True
    )
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60) ** 2 % 97, "D")
    data["moment"] = data["day"] + pd.to_timedelta(np.arange(60) % 7 * 8, "h")
    return data.assign(
        flag=data.x1 > 0, gappy=data.x0.mask(data.index == 17), digits=data["count"].astype(str)
    )


# The same rows, as they might come back from a file or another library.
RETYPED = [
    lambda d: d,
    lambda d: d.astype({"k": int, "grade": str, "flag": int, "a": "category"}),
    lambda d: d.astype(
        {"k": float, "count": "category", "digits": int, "flag": "category", "day": "datetime64[s]"}
    ),
    lambda d: pl.from_pandas(d.astype({"k": str}).assign(day=d.day.dt.date)),
    lambda d: d.to_dict("list"),
]


@pytest.mark.parametrize("term", TREAT_ROWS_ALONE)
def test_any_of_the_fit_s_rows_is_predicted_as_it_was_fitted(term, mixed):
    fit, rng = rf.lm(f"y ~ {term}", mixed, env=FUNCTIONS), np.random.default_rng(0)
    for retype, count in itertools.product(RETYPED, (1, 3, 20)):
        rows = rng.choice(60, count, replace=False)
        predicted = rf.predict(fit, retype(mixed.iloc[rows]))
        np.testing.assert_allclose(predicted, rf.fitted(fit).iloc[rows])


@pytest.mark.parametrize("term", SEE_OTHER_ROWS)
def test_a_function_that_sees_other_rows_is_refused_on_new_ones(term, mixed):
    fit = rf.lm(f"y ~ {term}", mixed, env=FUNCTIONS)
    np.testing.assert_allclose(rf.predict(fit, se_fit=True)["fit"], rf.fitted(fit))
    for call in (lambda: rf.predict(fit, mixed[:3]), lambda: rf.validate(fit)):
        with pytest.raises(rf.FormulaError, match=r"depends on the other rows.*scale\(x\)"):
            call()


@pytest.mark.parametrize(
    "term, column, values, message",
    [
        ("x0", "x0", pd.to_datetime(["2024-01-01"]), "was numeric in the fit.*dates"),
        ("log(w)", "w", pd.to_timedelta([3], "D"), "was numeric in the fit.*durations"),
        ("day", "day", [2024], "held dates in the fit.*numbers"),
        ("day", "day", pd.to_datetime(["2024-01-01"]).tz_localize("Asia/Tokyo"), "time zone"),
        ("as.numeric(k)", "k", [40], "'40' was not in the data of the fit"),
        ("I(grade > 'low')", "grade", ["none"], "'none' was not in the data of the fit"),
        ("I(2 * flag)", "flag", [3], "held logicals"),
    ],
)
def test_new_data_of_another_type_are_refused(term, column, values, message, mixed):
    with pytest.raises(rf.RegformulaError, match=message):
        rf.predict(rf.lm(f"y ~ {term}", mixed), {column: values})


def test_the_weights_of_new_rows_are_aligned_and_checked(cars):
    fit, weights = rf.lm("mpg ~ wt", cars, weights="1/disp"), 1 / cars["disp"]
    pd.testing.assert_frame_equal(
        rf.predict(fit, cars, interval="prediction", weights=weights[::-1]),
        rf.predict(fit, interval="prediction"),
    )
    with pytest.raises(rf.RegformulaError, match="needs numbers"):
        rf.predict(fit, cars[:1], interval="prediction", weights=["a"])


def test_b_splines_go_on_past_a_knot_on_the_boundary():
    x = np.array([0.0, 1, 2, 3, 4, 5, 6, 8])
    fit = rf.lm("y ~ 0 + bs(x, knots = c(0, 3))", {"x": x, "y": np.sin(x)})
    with pytest.warns(rf.DataWarning, match="extrapolates"):
        row = rf.model_matrix(fit, {"x": [-1]}).iloc[0]
    in_r = [2.37037037, -1.514467593, 0.1493055556, -0.005208333333, 0]
    np.testing.assert_allclose(row, in_r, atol=1e-8)


def test_a_function_whose_globals_have_changed_is_refused(cars):
    settings = {"at": 3}
    fit = rf.lm("mpg ~ hinge(wt)", cars, env={"hinge": lambda x: np.maximum(x - settings["at"], 0)})
    settings["at"] = 2
    with pytest.raises(rf.FormulaError, match="no longer gives the values"):
        rf.predict(fit, cars)


@pytest.mark.parametrize("seed", range(8))
def test_a_row_wise_function_may_round_otherwise_in_a_batch(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(40, 5)), columns=list("abcdy"))
    loadings = np.float32(rng.normal(size=4))
    env = {"score": lambda *columns: np.float32(np.column_stack(columns)) @ loadings}
    fit = rf.lm("y ~ score(a, b, c, d)", data, env=env)
    assert list(rf.predict(fit, data[:3])) == pytest.approx(list(rf.fitted(fit))[:3], abs=1e-5)


@pytest.mark.parametrize("kind", [list, set, pd.Series])
def test_a_set_of_values_is_not_paired_with_the_rows(kind, cars):
    env = {"ids": kind(range(5, 37)), "cuts": cars.wt.quantile([0.3, 0.6])}
    fit = rf.lm(
        "mpg ~ I(cyl %in% ids) + ns(wt, knots=cuts)", cars, subset="(gear + 2) %in% ids", env=env
    )
    plain = rf.lm("mpg ~ I(cyl > 4) + ns(wt, knots=quantile(wt, c(.3, .6)))", cars)
    assert list(rf.predict(fit, cars[:3])) == pytest.approx(list(rf.predict(plain, cars[:3])))


def test_a_nesting_variable_is_paired_with_the_rows(cars):
    fit = rf.lm("mpg ~ wt %in% g", cars, env={"g": cars.am.map({0: "auto", 1: "manual"})[::-1]})
    assert rf.deviance(fit) == pytest.approx(rf.deviance(rf.lm("mpg ~ wt:factor(am)", cars)))
