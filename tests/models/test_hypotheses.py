import numpy as np
import pandas as pd
import pytest

from regformula import (
    ArgumentError,
    FormulaError,
    ModelError,
    anova,
    clustered,
    coeftest,
    coxph,
    datasets,
    glm,
    linearHypothesis,
    lm,
    lrtest,
    multinom,
    vcovHC,
    waldtest,
)


def test_equations_are_printed_and_tested_as_car_does(cars):
    equations = ["-wt", "hp / 2 - 0.33333333333 * wt= -2", "(Intercept) = 1e6"]
    test = linearHypothesis(
        lm("mpg ~ wt + hp + factor(cyl)", cars), [*equations, "factor(cyl)6 == factor(cyl)8"]
    )
    assert str(test).splitlines()[1:13] == [
        "Linear hypothesis test:",
        "- wt = 0",
        "- 0.33333333333 wt  + 0.5 hp = - 2",
        "(Intercept) = 1e + 06",
        "factor(cyl)6 - factor(cyl)8 = 0",
        "",
        "Model 1: restricted model",
        "Model 2: mpg ~ wt + hp + factor(cyl)",
        "",
        "  Res.Df        RSS Df  Sum of Sq          F    Pr(>F)",
        "1     31 1.0992e+13",
        "2     27 1.6100e+02  4 1.0992e+13 4.6149e+11 < 2.2e-16 ***",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_hypothesis_equals_refitting_under_it(cars, seed):
    a, b = np.random.default_rng(seed).normal(size=2).round(2).tolist()
    full = lm("mpg ~ wt + drat + qsec", cars, weights="gear")
    restricted = lm(f"mpg ~ I({a} * wt + drat) + qsec + offset({b} * wt)", cars, weights="gear")
    expected = anova(restricted, full).to_frame()
    assert np.allclose(linearHypothesis(full, f"wt = {a} drat + {b}"), expected, equal_nan=True)
    assert np.allclose(linearHypothesis(full, [0, 1, -a, 0], b), expected, equal_nan=True)


def test_a_labelled_matrix_is_read_by_name(cars):
    fit = lm("mpg ~ wt + hp", cars)
    labelled = pd.DataFrame({"hp": [0], "wt": [1], "(Intercept)": [0]})
    for hypothesis in (labelled, pd.Series({"wt": 1}), pd.Series(["wt"]), iter(["wt"])):
        assert round(linearHypothesis(fit, hypothesis).loc[2, "F"], 3) == 37.561
    with pytest.raises(ArgumentError, match="cannot be a dict"):
        linearHypothesis(fit, {"wt": -4})


def test_several_terms_are_tested_together_however_they_are_spelt(cars):
    assert (
        round(waldtest(lm("mpg ~ wt + hp + qsec", cars), ["hp", "qsec"]).loc[2, "F"], 4) == 6.9423
    )
    fit = lm("mpg ~ wt * hp + I(wt^2)", cars)
    assert lrtest(fit, ["hp:wt", "I(wt ^ 2)"]).loc[2, "Df"] == -2


def test_names_may_hold_any_character(cars):
    cars["age band"] = np.where(cars.hp > 150, "18-25", np.where(cars.hp > 100, "18", "0 = none"))
    fit = lm("mpg ~ `age band` + I(wt - 1) + I(am == 1) + poly(qsec, 2)", cars)
    p_values = coeftest(fit)["Pr(>|t|)"]
    for name, p in p_values.items():
        for text in (name, f"2*({name}+1)=2", name.replace(", ", ",")):
            assert linearHypothesis(fit, text).loc[2, "Pr(>F)"] == pytest.approx(p)
    classes = linearHypothesis(multinom("gear ~ wt", cars), "4:wt = 5:wt")
    assert "4:wt - 5:wt = 0" in str(classes)


def test_car_counts_a_cox_model_s_rows_and_lmtest_its_events():
    fit = coxph("Surv(time, status) ~ karno + age", datasets.veteran())
    test = linearHypothesis(fit, "karno = age").loc[2]
    assert (test["Res.Df"], round(test["Chisq"], 3)) == (135, 10.899)
    assert waldtest(fit, "age")["Res.Df"].tolist() == [126, 127]


def test_waldtest_gives_lmtest_s_table(cars):
    models = [lm(f"mpg ~ {right}", cars) for right in ("1", "wt", "wt + hp + factor(cyl)")]
    table = waldtest(*models, vcov=vcovHC)
    assert table["F"][1:].round(4).tolist() == [52.4290, 7.8289]
    assert np.allclose(table["Pr(>F)"][1:], [4.636e-08, 0.0006458], 1e-3, 0)
    counts = waldtest(glm("carb ~ wt + factor(cyl)", cars, "poisson")).loc[2]
    assert counts.round(4).tolist() == [31, -3, 3.0306, 0.0458]


def test_with_its_own_covariance_waldtest_is_anova(cars):
    for small, large in [
        ("hp", "wt + I(2 * wt) + hp"),
        ("0 + wt", "wt"),
        ("am * wt", "wt * am + hp"),
    ]:
        pair = lm(f"mpg ~ {small}", cars), lm(f"mpg ~ {large}", cars)
        assert waldtest(*pair).loc[2, "Pr(>F)"] == pytest.approx(anova(*pair).loc[2, "Pr(>F)"])


def test_clustered_tests_are_f_on_the_clusters(cars):
    fit, by_carb = glm("vs ~ wt + drat", cars, "binomial"), clustered("carb")
    p = coeftest(fit, by_carb).loc["wt", "Pr(>|t|)"]
    assert linearHypothesis(fit, "wt", vcov=by_carb).loc[2, "Pr(>F)"] == pytest.approx(p)
    assert waldtest(fit, "wt", vcov=by_carb).loc[2, "Pr(>F)"] == pytest.approx(p)


def test_a_term_or_a_formula_keeps_to_the_model_s_rows():
    air = datasets.airquality()
    fit, smaller = lm("Temp ~ Ozone + Wind", air), lm("Temp ~ Wind", air.dropna(subset="Ozone"))
    for test in (lrtest, waldtest):
        for change in ("Ozone", ". ~ . - Ozone"):
            assert np.allclose(test(fit, change), test(fit, smaller), equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wt1 = 0", "no coefficient 'wt1'"),
        ("wt * hp = 1", "not linear"),
        ("1 / wt", "not linear"),
        ("wt hp", "'hp' is out of place"),
        ("wt = hp = 0", "'=' is out of place"),
        ("wt > 0", "no coefficient '> 0'"),
        ("wt - wt", "No coefficient is left"),
        ("wt / 0", "not finite"),
        ("(wt", "not closed"),
        ("", "is missing"),
        ("(" * 5000, "too deeply"),
    ],
    ids=range(11),
)
def test_bad_equations(cars, text, message):
    with pytest.raises(FormulaError, match=message):
        linearHypothesis(lm("mpg ~ wt + hp", cars), text)


def test_what_cannot_be_tested(cars):
    fit, aliased = lm("mpg ~ wt + hp + drat", cars), lm("mpg ~ wt + I(2 * wt)", cars)
    cases = [
        (lambda: linearHypothesis(fit, ["wt", "2 * wt = 1"]), ArgumentError, "follows from"),
        (lambda: linearHypothesis(fit, [1, 0]), ArgumentError, "4 parameters"),
        (lambda: linearHypothesis(fit, "wt = 1", 2), ArgumentError, "Leave out `rhs`"),
        (lambda: linearHypothesis(aliased, "wt"), ModelError, "singular_ok"),
        (lambda: linearHypothesis(aliased, "I(2 * wt)"), ModelError, "no estimate"),
        (lambda: waldtest(fit, vcov=clustered("cyl")), ModelError, "as many of them as clusters"),
        (lambda: waldtest(fit, lm("mpg ~ qsec", cars)), ModelError, "Neither"),
        (lambda: waldtest(fit, lm("mpg ~ wt + offset(hp)", cars)), ModelError, "same offset"),
        (lambda: waldtest(fit, "wt", "hp", vcov=vcovHC(fit)), ArgumentError, "One matrix"),
        (lambda: waldtest(fit, "wtt"), ArgumentError, "Did you mean 'wt'"),
    ]
    for call, error, message in cases:
        with pytest.raises(error, match=message):
            call()
