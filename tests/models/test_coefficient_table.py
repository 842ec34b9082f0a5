import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from tests.support import quiet, synthetic


@pytest.fixture
def pair(cars):
    return {
        "Manual": rf.lm("mpg ~ wt", cars, subset="am == 1"),
        "All": rf.lm("mpg ~ wt * hp + factor(cyl)", cars),
    }


def every_kind():
    data = synthetic(n=120).assign(time=lambda d: np.exp(d.y), grade=lambda d: pd.qcut(d.y, 3))
    data.loc[3, "x1"] = np.nan
    with quiet():
        return [
            rf.lm("y ~ x0 + a", data, weights="w"),
            rf.aov("y ~ a + b", data),
            rf.glm("event ~ x0 + x1", data, family="binomial"),
            rf.glm("count ~ x0 + offset(log(w))", data, family="quasipoisson"),
            rf.glm_nb("count ~ x0", data),
            rf.polr("grade ~ x0 + a", data),
            rf.multinom("a ~ x0", data),
            rf.coxph("Surv(time, event) ~ x0 + strata(b)", data),
        ]


def test_every_kind_shows_its_own_estimates_and_limits():
    fits = every_kind()
    table = rf.coefficient_table(fits, conf_int=True, conf_level=0.9)
    for heading, fit in zip(table, fits, strict=True):
        own, limits = table[heading].dropna(subset="estimate"), rf.confint(fit, level=0.9)
        np.testing.assert_allclose(own.loc[limits.index, ["conf_low", "conf_high"]], limits)
        errors = np.sqrt(np.diag(rf.vcov(fit)))
        np.testing.assert_allclose(own.loc[rf.vcov(fit).index, "std_error"], errors)
    np.testing.assert_allclose(table.statistics.loc["AIC"].astype(float), list(map(rf.AIC, fits)))
    assert list(table.statistics.loc["Observations"]) == [120, 120, 119, 120, 120, 120, 120, 120]
    assert table.statistics.loc["Events", "(8)"] == fits[-1].nobs
    assert table.statistics.loc["Model", "(3)"] == "binomial, logit"
    rows = list(table.to_frame().index)
    assert rows[0] == "(Intercept)" and "|" in rows[-1]
    assert "The baseline class in (7) is p." in str(table)


def test_saved_models_need_no_rows(tmp_path):
    fits, saved = every_kind(), []
    for fit in fits:
        fit.save(tmp_path / "model.json")
        saved.append(rf.read_model(tmp_path / "model.json"))
    table = rf.coefficient_table(saved, conf_int=True)
    for heading, own in zip(table, fits):
        pd.testing.assert_frame_equal(
            table[heading].dropna().iloc[:, :4], rf.coefficient_table(own)["(1)"], check_like=True
        )
    logit = table["(3)"].dropna()
    np.testing.assert_allclose(logit.conf_high - logit.estimate, 1.959964 * logit.std_error)
    assert "The intervals are Wald's" in str(table)


def test_each_model_may_have_its_own_covariance(cars):
    fit = rf.lm("mpg ~ wt", cars)
    table = rf.coefficient_table([fit] * 3, vcov=[None, "HC3", rf.clustered("carb")])
    # From R's sandwich package.
    errors = table.to_frame().xs("std_error", axis=1, level=1).loc["wt"]
    np.testing.assert_allclose(errors, [0.55910105, 0.73810645, 0.84752782], rtol=1e-6)
    assert "model-based in (1); HC3 in (2); clustered by carb" in table.to_markdown()
    assert "Covariance: HC3." in str(rf.coefficient_table([fit, fit], vcov="HC3"))
    by_name = rf.coefficient_table({"a": fit, "b": fit}, vcov={"b": rf.vcovHC(fit)})
    assert by_name["b"].loc["wt", "std_error"] == pytest.approx(errors.iloc[1])
    assert fit.summary().coefficients.iloc[1, 1] == errors.iloc[0]


def test_sampling_weights_are_not_called_model_based():
    fit = rf.coxph("Surv(exp(y), event) ~ x0", synthetic(), weights="w")
    assert "Covariance: robust." in str(rf.coefficient_table(fit))


def test_ratios_keep_their_tests_and_say_what_their_errors_are(cars):
    fit = rf.glm("am ~ wt", cars, family="binomial")
    table = rf.coefficient_table([fit, fit], exponentiate=[False, True])
    plain, ratios = table["(1)"], table["(2)"]
    np.testing.assert_allclose(ratios.estimate, np.exp(plain.estimate))
    np.testing.assert_allclose(ratios.std_error, ratios.estimate * plain.std_error)
    np.testing.assert_allclose(ratios.p_value, plain.p_value)
    assert "Estimates in (2) are exponentiated, with standard errors by the delta" in str(table)
    limits = rf.coefficient_table(fit, exponentiate=True, conf_int=True)["(1)"].iloc[:, -2:]
    np.testing.assert_allclose(limits, np.exp(rf.confint(fit)))


def test_terms_are_omitted_whole_and_named_below(pair):
    for omit in ("factor(cyl)", re.compile("cyl")):
        table = rf.coefficient_table(pair, omit=[omit, "(Intercept)"])
        assert list(table.to_frame().index) == ["wt", "hp", "wt:hp"]
        assert "Not shown: factor(cyl) in All." in str(table)


def test_rows_meet_by_their_labels_and_whatever_the_order_of_an_interaction(cars):
    cars = cars.assign(**{"dry weight": cars.wt})
    formulas = ["mpg ~ wt * hp", "mpg ~ hp * wt", "mpg ~ `dry weight`"]
    labels = {"wt": "Weight", "dry weight": "Weight", "nobs": "Cars"}
    table = rf.coefficient_table([rf.lm(each, cars) for each in formulas], labels=labels)
    assert list(table.to_frame().index) == ["(Intercept)", "Weight", "hp", "Weight:hp"]
    np.testing.assert_allclose(table["(1)"], table["(2)"])
    assert table.statistics.index[0] == "Cars"


def test_coefficients_with_like_names_keep_their_own_rows():
    data = synthetic().assign(aq=lambda d: d.x0)
    data["t"] = data.b.map({"s": "0:0:0", "t": "1:2:3", "u": "1:3:2", "v": "2:0:0"})
    fit = rf.lm("y ~ a + aq + t", data)
    frame = rf.coefficient_table(fit, conf_int=True)["(1)"]
    pd.testing.assert_series_equal(frame.estimate, fit.coef, check_names=False)
    np.testing.assert_allclose(frame.iloc[:, -2:], rf.confint(fit))


def test_notes_own_up_to_a_search_and_to_aliasing(cars):
    plain, best = rf.lm("mpg ~ wt + I(2 * wt)", cars), rf.step(rf.lm("mpg ~ .", cars), trace=0)
    text = str(rf.coefficient_table([plain, best], notes="Source: Motor Trend."))
    assert "search chose the terms in (2), so the stars are optimistic" in text
    assert "aliased" in text and "AIC is on the scale of AIC()." in text and text.endswith("Trend.")
    text = str(rf.coefficient_table(rf.lm("mpg ~ wt", cars), statistics=[], stars=False))
    assert not re.search(r"search|aliased|AIC|\*", text)


def test_stars_may_follow_other_levels(cars):
    fit = rf.lm("mpg ~ wt + disp", cars)  # The p-value of disp is 0.064.
    assert "-0.018." in str(rf.coefficient_table(fit))
    assert r"$-$0.018$^{\dagger}$" in rf.coefficient_table(fit).to_latex()
    text = str(rf.coefficient_table(fit, stars=[0.1, 0.05, 0.01]))
    assert "-0.018*\n" in text and "*** p < 0.01; ** p < 0.05; * p < 0.1" in text


@pytest.mark.parametrize("seed", range(5))
def test_decimal_points_line_up_in_text_and_latex(seed):
    data = synthetic(seed)
    data.iloc[:, :5] *= 10.0 ** np.random.default_rng(seed).integers(-3, 4, 5)
    table = rf.coefficient_table(rf.lm("y ~ x0 + x1 + x2 + x3 + x4", data))
    lines = str(table).split("\n\n")[0].splitlines()
    assert len({found.start() for line in lines if (found := re.search(r"\d\.\d", line))}) == 1

    cells = re.findall(r"& (.*\d\.\d.*) \\\\", table.to_latex())
    shapes = set()
    for cell in cells:
        glyphs = re.sub(r"\\phantom|[{}$^]", "", re.sub(r"\d", "0", cell))
        shapes.add(tuple("".join(sorted(side)) for side in glyphs.split(".")))
    assert len(cells) == 15 and len(shapes) == 1


def test_a_page_has_true_minus_signs_raised_stars_and_a_rule(pair):
    table = pickle.loads(pickle.dumps(rf.coefficient_table(pair)))
    latex = table.to_latex(caption="Fuel", label="tab:fuel")
    assert "$-$9.084$^{***}$" in latex and "\\midrule\nObservations" in latex
    page = ElementTree.fromstring(table.to_html().replace("<br>", "<br/>"))
    assert "\u22129.084***" in "".join(page.itertext()) and page.find(".//sup").text == "***"
    ruled = [row[0].text for row in page.find(".//tbody") if "border-top" in row.get("style", "")]
    assert ruled == ["(Intercept)", "Observations"]


def test_many_models_are_split_only_at_the_console(cars):
    table = rf.coefficient_table([rf.lm("mpg ~ wt", cars)] * 9)
    assert str(table).count("Observations") == 2
    for text in (table.to_html(), table.to_latex(), table.to_markdown()):
        assert text.count("Observations") == 1


def test_headings_labels_and_notes_stay_text(cars):
    odd = "<b>50% & $x_1$"
    table = rf.coefficient_table({odd: rf.lm("mpg ~ wt", cars)}, labels={"wt": odd}, notes=odd)
    assert table.to_latex().count(r"\textless{}b\textgreater{}50\% \& \$x\_1\$") == 3
    assert "<b>" not in table.to_html() + table.to_markdown()


def test_a_model_with_no_coefficients_has_only_its_statistics(cars):
    table = rf.coefficient_table(rf.lm("mpg ~ 0", cars), conf_int=True)
    assert table.to_frame().empty and "Observations" in table.to_latex() and "32" in str(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "at least one model"),
        ({"models": ["mpg ~ wt"]}, "takes a fitted model"),
        ({"vcov": ["HC1"]}, "list of 1, for 2 models"),
        ({"vcov": {"Auto": "HC1"}}, "the headings are 'Manual', 'All'"),
        ({"omit": "Intercept"}, r"Did you mean '\(Intercept\)'"),
        ({"labels": {"wtt": "Weight"}}, "Did you mean 'wt'"),
        ({"labels": ["Weight"]}, "is a dict"),
        ({"statistics": ["r2"]}, "r_squared"),
        ({"conf_int": 0.9}, "True or False"),
        ({"stars": [5]}, "stars"),
    ],
)
def test_bad_arguments_are_refused(pair, options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.coefficient_table(**{"models": pair} | options)


def test_a_link_tells_models_of_one_kind_apart(cars):
    fits = [rf.polr("factor(gear) ~ wt", cars, method=name) for name in ("logistic", "probit")]
    kinds = rf.coefficient_table(fits).statistics.loc["Model"]
    assert list(kinds) == ["polr, logistic", "polr, probit"]


def test_a_row_with_two_meanings_is_owned_up_to(cars):
    fits = [rf.lm("mpg ~ factor(cyl)", cars, subset=rows) for rows in (None, "cyl > 4", "am == 1")]
    note = "The baseline of factor(cyl) is 4 in (1), (3); 6 in (2)."
    assert note in str(rf.coefficient_table(fits))
    assert "baseline" not in str(rf.coefficient_table(fits[::2]))
    assert "baseline" not in str(rf.coefficient_table(fits, omit="factor(cyl)"))


def test_an_infinite_estimate_is_named_below(cars, tmp_path):
    with quiet():
        separated = rf.glm("am ~ factor(carb)", cars, family="binomial")
        separated.save(tmp_path / "fit.json")
        fits = [rf.lm("am ~ wt", cars), separated, rf.read_model(tmp_path / "fit.json")]
    assert "Warning in (2), (3): Separation" in str(rf.coefficient_table(fits, exponentiate=True))


def test_a_ratio_for_a_small_unit_is_not_rounded_to_one(cars):
    fit = rf.glm("am ~ I(1000 * disp)", cars, family="binomial")
    words = str(rf.coefficient_table(fit, exponentiate=True, conf_int=True)).split()
    assert {"0.999985**", "[0.999973,", "0.999994]"} <= set(words)


def test_a_sum_of_weights_is_rounded(cars):
    fit = rf.multinom("gear ~ qsec", cars, weights=np.full(32, 1 / 3))
    assert "10.667" in str(rf.coefficient_table(fit)).split()


def test_names_may_be_typed_as_in_the_formula_and_a_factor_labels_its_levels(cars):
    fit = rf.lm("mpg ~ ns(hp,2) + I(qsec/10) + wt*factor(cyl)", cars)
    labels = {"I(qsec/10)": "Time\nto go", "factor(cyl)": "Engine", "factor(cyl)8": "V8"}
    table = rf.coefficient_table(fit, omit=["ns(hp,2)", "(Intercept)"], labels=labels)
    expected = ["Time to go", "wt", "Engine (6)", "V8", "wt:Engine (6)", "wt:V8"]
    assert list(table.to_frame().index) == expected
