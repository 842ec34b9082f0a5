import re

import numpy as np
import pandas as pd
import pytest

import regformula as rf


def test_the_call_is_written_as_in_r(cars):
    fit = rf.glm("am ~ wt", cars, rf.binomial("probit"), subset="hp < 300")
    assert 'glm(formula = am ~ wt, family = binomial(link = "probit"), data = cars,' in str(fit)
    assert repr(fit) == str(fit)


def test_update_changes_any_argument(cars):
    fit = rf.lm("mpg ~ wt + offset(qsec)", cars, weights="disp")
    changed = rf.update(
        fit, "log(.) ~ . - offset(qsec)", data=cars[:20], weights=None, subset="hp > 90"
    )
    pd.testing.assert_series_equal(
        changed.coef, rf.lm("log(mpg) ~ wt", cars[:20].query("hp > 90")).coef
    )
    assert rf.update(fit, ". ~ wt - 1", family="Gamma").family == rf.Gamma()


def test_arrays_for_the_old_rows_do_not_follow_new_data(cars):
    with pytest.raises(rf.ArgumentError, match="Give it again"):
        rf.update(rf.lm("mpg ~ wt", cars, weights=cars["hp"].to_numpy()), data=cars[::-1])
    with pytest.raises(rf.DataError, match="offset"):
        rf.predict(rf.lm("mpg ~ wt", cars, offset=cars["hp"].to_numpy()), cars[::-1])
    power = cars["hp"].to_numpy()  # noqa: F841
    with pytest.raises(rf.FormulaError, match="No column 'power'"):
        rf.predict(rf.lm("mpg ~ power", cars), cars[::-1])


def test_contrasts(cars):
    matrix = np.array([[-1, 0], [1, -1], [0, 1]])
    fit = rf.lm("mpg ~ factor(cyl)", cars, contrasts={"factor( cyl )": matrix})
    assert list(rf.model_matrix(fit).loc["Valiant"]) == [1, 1, -1]
    with pytest.raises(rf.ArgumentError, match="'cyl', which is not a factor"):
        rf.lm("mpg ~ cyl", cars, contrasts={"cyl": "contr.sum"})


def test_a_rounded_sum_is_kept_with_a_warning(cars):
    total = (cars["wt"] / 3 + cars["qsec"] / 7).round(8)
    with pytest.warns(rf.FitWarning, match="'total' is almost a combination"):
        rf.lm("mpg ~ wt + qsec + total", cars.assign(total=total))


def test_rows_lost_to_a_function_are_reported(cars):
    with pytest.warns(rf.DataWarning, match=r"log\(wt - 3\) is undefined in 12 rows.* and 7 more"):
        assert rf.lm("mpg ~ log(wt - 3)", cars).nobs == 20


def test_a_glm_that_does_not_converge_says_so():
    x = np.arange(1.0, 11)
    with pytest.warns(rf.FitWarning, match="'x'"):
        rf.glm("y ~ x", {"x": x, "y": [0, 0, 0, 1, 0, 1, 1, 1, 1, 1]}, rf.binomial("log"))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda d: rf.lm(d, "mpg ~ wt"), "formula comes first"),
        (lambda d: rf.glm("am ~ wt", "binomial", d), "data come before the family"),
        (lambda d: rf.glm("am ~ wt", d, "logistic"), "'binomial'"),
        (lambda d: rf.lm("mpg ~ wt", d, subset=[0, 1, 2]), "true or false"),
        (lambda d: rf.lm("mpg ~ wt", d, weights=[1, 2]), "2 values"),
        (lambda d: rf.lm("mpg ~ wt", d, subset="wt > 9"), "No rows"),
        (lambda d: rf.lm("cbind(mpg, hp) ~ wt", d), "one response at a time"),
        (lambda d: rf.lm("factor(am) ~ wt", d), "binomial"),
        (lambda d: rf.glm("I(mpg - 20) ~ wt", d, "Gamma"), "above 0"),
        (lambda d: rf.lm("mpg ~ wt", d.to_numpy()), "not ndarray"),
        (lambda d: rf.summary(d), "not DataFrame"),
        (lambda d: rf.vcov(rf.select("mpg ~ wt", d)), r"\.best"),
    ],
)
def test_mistakes_get_a_remedy(call, message, cars):
    with pytest.raises(rf.RegformulaError, match=message):
        call(cars)


@pytest.mark.parametrize("edit", ["- hp", "+ qsec", "qsec", "~ - hp", ". ~ + qsec"])
def test_an_edit_that_would_silently_replace_every_term_is_refused(edit, cars):
    fit = rf.lm("mpg ~ wt + hp", cars)
    with pytest.raises(rf.FormulaError) as caught:
        rf.update(fit, edit)
    remedy = re.search(r'write "(.*?)"', str(caught.value))[1]
    assert rf.update(fit, remedy).terms == (("wt",) if "hp" in edit else ("wt", "hp", "qsec"))
    assert rf.update(fit, "~ -1 + qsec").formula == "mpg ~ qsec - 1"


def test_a_contrast_frame_keeps_its_labels(cars):
    frame = pd.DataFrame({"1": [0, 1, 0], "3": [1, 0, 0]}, index=["8", "4", "6"])
    fit = rf.lm("mpg ~ a", cars.assign(a=cars.cyl.astype("category")), contrasts={"a": frame})
    means = cars.groupby("cyl")["mpg"].mean()
    assert fit.coef.to_dict() == pytest.approx(
        {"(Intercept)": means[6], "a1": means[4] - means[6], "a3": means[8] - means[6]}
    )
