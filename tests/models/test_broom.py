import numpy as np
import pytest

import regformula as rf
from regformula import datasets


def test_tidy(cars):
    fit = rf.glm("am ~ wt", cars, "binomial")
    table = rf.tidy(fit, conf_int=True, exponentiate=True).set_index("term")
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], np.exp(rf.confint(fit)))
    assert table.loc["wt", "std_error"] == pytest.approx(np.sqrt(rf.vcov(fit).loc["wt", "wt"]))
    assert list(rf.tidy(rf.anova(rf.lm("mpg ~ wt", cars)))) == [
        "term",
        "df",
        "sumsq",
        "meansq",
        "statistic",
        "p_value",
    ]


def test_glance(cars):
    # The values are broom's.
    row = rf.glance(rf.lm("mpg ~ wt", cars)).iloc[0]
    expected = [
        0.7528,
        0.7446,
        3.0459,
        91.3753,
        0,
        1,
        -80.0147,
        166.0294,
        170.4266,
        278.3219,
        30,
        32,
    ]
    assert list(row) == pytest.approx(expected, abs=5e-5)
    assert list(rf.glance(rf.glm("am ~ wt", cars, "binomial")))[:3] == [
        "null_deviance",
        "df_null",
        "log_lik",
    ]


def test_augment_lines_up_with_the_rows_used():
    air = datasets.airquality().rename(columns={"Wind": "hat"})
    fit = rf.lm("log(Ozone) ~ hat", air)
    table = rf.augment(fit)
    assert table["hat"].equals(air["hat"][air["Ozone"].notna()])
    np.testing.assert_allclose(table[".hat"], rf.hatvalues(fit))
    np.testing.assert_allclose(table["fitted"] + table["resid"], np.log(table["Ozone"]))
    np.testing.assert_allclose(rf.augment(fit, air)["resid"].dropna(), table["resid"])
