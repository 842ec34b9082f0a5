import numpy as np
import pandas as pd
import pytest

import regformula as rf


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
