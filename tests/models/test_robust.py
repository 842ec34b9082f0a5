import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regformula import (
    Anova,
    ArgumentError,
    DataError,
    FitWarning,
    FormulaError,
    LimitError,
    ModelError,
    aov,
    clustered,
    coeftest,
    confint,
    coxph,
    datasets,
    glm,
    glm_nb,
    lm,
    model_matrix,
    multinom,
    polr,
    predict,
    residuals,
    step,
    summary,
    tidy,
    vcov,
    vcovCL,
    vcovHC,
)


def panel(seed, n=90):
    """Synthetic rows of firms and years, whose errors grow with x."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data["firm"], data["year"] = rng.integers(14, size=n), rng.choice(list("abcdefgh"), n)
    data["g"], data["w"] = rng.choice(list("pqr"), n), rng.uniform(0.5, 3, n)
    data["y"] = data.x + rng.normal(size=14)[data.firm] + rng.normal(size=n) * np.exp(data.x / 2)
    return data


def by_hand(fit, weights):
    X = model_matrix(fit).to_numpy()
    bread = np.linalg.inv(X.T @ (weights[:, None] * X))
    leverages = weights * np.einsum("ij,jk,ik->i", X, bread, X)
    return (weights * residuals(fit).to_numpy())[:, None] * X @ bread, leverages


@pytest.mark.parametrize("seed", range(4))
def test_every_type_equals_its_definition(seed):
    data = panel(seed)
    fit = lm("y ~ x * g + z" if seed % 2 else "y ~ 0 + x + z", data, weights="w")
    moves, h = by_hand(fit, data.w.to_numpy())
    n, k = moves.shape
    inflation = [1, n / (n - k), 1 / (1 - h), (1 - h) ** -2, (1 - h) ** -np.minimum(4, n * h / k)]
    for number, factor in enumerate(inflation):
        assert np.allclose(vcovHC(fit, f"HC{number}"), (moves.T * factor) @ moves, 1e-9, 1e-14)

    def one_way(*labels):
        sums = pd.DataFrame(moves).groupby([data[label] for label in labels]).sum().to_numpy()
        return sums.T @ sums * len(sums) / (len(sums) - 1) * (n - 1) / (n - k)

    both = one_way("firm") + one_way("year") - one_way("firm", "year")
    assert np.allclose(vcovCL(fit, "firm"), one_way("firm"), 1e-9, 1e-14)
    assert np.allclose(vcovCL(fit, "interaction(firm, year)"), one_way("firm", "year"), 1e-9, 1e-14)
    assert np.allclose(vcovCL(fit, "firm + year"), both, 1e-9, 1e-14)


def test_chunks_of_rows_add_up():
    data = panel(0, 15_000)
    data["firm"] = np.where(data.z > 0, data.firm, 100 + np.arange(len(data)))
    fit = lm("y ~ x + g", data)
    moves, h = by_hand(fit, np.ones(len(data)))
    sums = pd.DataFrame(moves).groupby(data.firm).sum().to_numpy()
    assert np.allclose(vcovCL(fit, "firm", "HC0", cadjust=False), sums.T @ sums, 1e-9, 0)
    assert np.allclose(vcovHC(fit), (moves.T / (1 - h) ** 2) @ moves, 1e-9, 0)


def test_other_kinds_give_sandwich_s_errors(cars):
    counts = glm_nb("Days ~ Eth + Sex", datasets.quine())
    times = coxph("Surv(time, status) ~ karno + age", datasets.veteran())
    cases = [
        (vcovHC(counts), [0.02597440, 0.02698655]),
        (vcovCL(counts, "Age"), [0.0989959711, 0.0427022044]),
        (vcovCL(times, "celltype"), [2.160162e-05, 6.032352e-05]),
        (vcovCL(times, "celltype", cadjust=False), [1.620122e-05, 4.524264e-05]),
        (vcovCL(polr("ordered(gear) ~ wt + qsec", cars), "carb"), [98.500006, 93.686380]),
        (vcovCL(multinom("gear ~ wt", cars), "carb"), [71.77035, 6.365759]),
        (vcovCL(aov("mpg ~ wt", cars), "cyl"), [14.885193, 0.8925076]),
    ]
    for matrix, expected in cases:
        assert np.allclose(np.diag(matrix)[-2:], expected, 1e-4, 0)


def test_counted_observations_are_each_independent():
    table = datasets.housing()
    rows = table.loc[table.index.repeat(table.Freq)]
    for kind in (polr, multinom):
        counted, listed = kind("Sat ~ Infl", table, weights="Freq"), kind("Sat ~ Infl", rows)
        assert np.allclose(vcovHC(counted, "HC1"), vcovHC(listed, "HC1"))
        assert np.allclose(vcovCL(counted, "Type", "HC1"), vcovCL(listed, "Type", "HC1"))


def test_clusters_in_any_form_follow_the_rows_used():
    data = panel(1)
    data.loc[[3, 8], "x"], data.loc[3, "firm"] = np.nan, np.nan
    clean = data.dropna()
    expected = vcovCL(lm("y ~ x", clean), "firm + year")
    fit = lm("y ~ x", data)
    forms = [
        "~ firm + year",
        "(firm + year)",
        ["firm", "year"],
        data[["firm", "year"]].to_numpy(),
        pd.MultiIndex.from_frame(data[["firm", "year"]]),
        data[["firm", "year"]][::-1],
        [data.firm.to_numpy(), clean.year.to_numpy()],
        pl.from_pandas(data[["firm", "year"]]),
    ]
    for form in forms:
        assert np.allclose(vcovCL(fit, form), expected)
    assert np.allclose(vcovCL(lm("y ~ x", pl.from_pandas(data)), "firm + year"), expected)
    renamed = lm("y ~ x", data.rename(columns={"firm": "firm + id"}))
    assert np.allclose(vcovCL(renamed, "firm + id"), vcovCL(fit, data.firm))


def test_one_covariance_feeds_every_table():
    data, by_firm = panel(2), clustered("firm")
    fit = lm("y ~ x + g", data)
    matrix, tests = vcovCL(fit, "firm"), coeftest(fit, by_firm)
    errors = np.sqrt(np.diag(matrix))
    assert np.allclose(tests["Std. Error"], errors)
    assert np.allclose(summary(fit, vcov=by_firm).coefficients, tests.to_frame())
    assert np.allclose(tidy(fit, vcov=by_firm).p_value, tests["Pr(>|t|)"])
    assert Anova(fit, vcov=by_firm).loc["x", "Pr(>F)"] == pytest.approx(tests.loc["x", "Pr(>|t|)"])
    # 2.160369 is the quantile of t on 13 degrees of freedom, and 1.987934 that on 86.
    assert np.allclose(confint(fit, vcov=by_firm).iloc[:, 1] - fit.coef, 2.160369 * errors)
    assert np.allclose(confint(fit, vcov=matrix).iloc[:, 1] - fit.coef, 1.987934 * errors)
    X = model_matrix(fit).to_numpy()
    predicted = predict(fit, interval="confidence", se_fit=True, vcov=by_firm)
    assert np.allclose(predicted.se_fit**2, np.einsum("ij,jk,ik->i", X, matrix, X))
    assert np.allclose(predicted.upr - predicted.fit, 2.160369 * predicted.se_fit)
    slopes = fit.coef[1:]
    wald = slopes @ np.linalg.solve(matrix.iloc[1:, 1:], slopes)
    assert summary(fit, vcov=by_firm).fstatistic == pytest.approx((wald / 3, 3, 13))
    for result in (tests, summary(fit, vcov=by_firm), Anova(fit, vcov=by_firm), predicted):
        assert "clustered by firm (14 clusters)" in str(result)
    assert "HC1" in str(confint(fit, vcov="HC1"))
    assert np.allclose(summary(fit).coefficients["Std. Error"] ** 2, np.diag(vcov(fit)))


def test_every_form_of_vcov_gives_one_answer(cars):
    fit = glm("carb ~ wt + I(2 * wt) + hp", cars, "poisson")
    matrix, expected = vcovHC(fit), coeftest(fit, "HC3").to_frame()
    padded = matrix.reindex(index=fit.coef.index, columns=fit.coef.index)
    forms = [vcovHC, matrix, matrix.to_numpy(), matrix.iloc[::-1, [1, 0, 2]], padded, "hc3"]
    for form in forms:
        pd.testing.assert_frame_equal(coeftest(fit, form).to_frame(), expected)
    assert np.allclose(confint(fit, "hp", vcov="HC3").mean(axis=1), fit.coef["hp"])


def test_a_predictor_far_from_zero_or_a_huge_response_loses_nothing():
    data = panel(3)
    plain = lm("y ~ x", data)
    far = lm("I(1e200 * y) ~ I(x + 1e8)", data)
    for choice in ("HC3", clustered("firm + year")):
        errors = [predict(fit, se_fit=True, vcov=choice).se_fit for fit in (plain, far)]
        assert np.allclose(errors[0], errors[1] / 1e200, 1e-6)


def test_collinear_or_tiny_columns_lose_no_digits_to_clusters():
    data = panel(5).assign(t=lambda d: 2000 + 3 * d.x)
    forms = ("poly(t, 3)", "t + I(t^2) + I(t^3)", "I(1e-200 * poly(t, 3))")
    fits = [lm(f"y ~ {form} + z", data) for form in forms[::2]]
    with pytest.warns(FitWarning, match="almost a combination"):
        fits.append(lm(f"y ~ {forms[1]} + z", data))
    errors = [coeftest(fit, clustered("firm + year")).loc["z", "Std. Error"] for fit in fits]
    assert np.allclose(errors, errors[0], 1e-5, 0)


def test_a_variance_of_zero_gives_no_test(cars):
    with pytest.warns(FitWarning, match="is 0, so there is no standard error"):
        tests = coeftest(lm("mpg ~ factor(cyl)", cars), clustered("cyl"))
        predicted = predict(lm("mpg ~ factor(cyl)", cars), se_fit=True, vcov=clustered("cyl"))
    assert tests["Pr(>|t|)"].isna().all() and predicted.se_fit.isna().all()


def test_the_hour_that_a_clock_repeats_is_two_clusters():
    data = panel(4)
    hours = pd.Timestamp("2020-10-24 21:00", tz="UTC") + pd.to_timedelta(data.firm, "h")
    fit = lm("y ~ x", data)
    assert np.allclose(vcovCL(fit, hours.dt.tz_convert("Europe/Paris")), vcovCL(fit, "firm"))


def test_a_model_with_no_coefficients():
    fit = coxph("Surv(time, status) ~ strata(trt)", datasets.veteran())
    assert vcovCL(fit, "celltype").shape == vcovHC(fit, "HC0").shape == (0, 0)


def test_more_constraints_than_clusters_give_no_test(cars):
    fit = lm("mpg ~ wt + poly(hp, 3)", cars)
    result, table = summary(fit, vcov=clustered("cyl")), Anova(fit, vcov=clustered("cyl"))
    assert np.isnan(result.fstatistic.value) and "There is no F test" in str(result)
    assert table["F"].notna().tolist() == [True, False, False]
    assert "no test of 'poly(hp, 3)'" in str(table)


def test_a_negative_variance_is_named_and_can_be_fixed():
    data = pd.DataFrame({"a": np.repeat(range(4), 4), "b": np.tile(range(4), 4)})
    fit = lm("y ~ 1", data.assign(y=(-1.0) ** (data.a + data.b)))
    with pytest.warns(FitWarning, match="is negative"):
        assert vcovCL(fit, "a + b").iloc[0, 0] == pytest.approx(-1 / 15)
    with pytest.warns(FitWarning, match="is 0"):
        assert vcovCL(fit, "a + b", fix=True).iloc[0, 0] == 0


def test_a_row_of_leverage_one(cars):
    fit = lm("mpg ~ factor(carb)", cars)
    with pytest.raises(ModelError, match="leverage is 1 in row 'Ferrari Dino'"):
        vcovHC(fit)
    with pytest.warns(FitWarning, match="understates"):
        assert vcovHC(fit, "HC1").iloc[1, 1] == pytest.approx(8.744795)


def test_a_search_is_still_named(cars):
    assert "p-values are too small" in str(coeftest(step(lm("mpg ~ .", cars), trace=0), "HC1"))


def test_an_aov_shows_its_coefficients(cars):
    fit = aov("mpg ~ factor(cyl)", cars)
    assert np.allclose(summary(fit, vcov="HC1").to_frame(), coeftest(fit, "HC1").to_frame())


def test_bad_input(cars):
    fit, gaps = lm("mpg ~ wt", cars), cars.cyl.where(cars.mpg < 33)
    cases = [
        (lambda: coeftest(fit, "cyl"), ArgumentError, r"write clustered\('cyl'\)"),
        (lambda: coeftest(fit, np.eye(3)), ArgumentError, "3 by 3"),
        (lambda: coeftest(fit, [[1, 0.5], [0, 1]]), ArgumentError, "not symmetric"),
        (lambda: coeftest(fit, np.full((2, 2), np.nan)), ArgumentError, "missing or infinite"),
        (lambda: coeftest(fit, vcov(lm("mpg ~ hp", cars))), ArgumentError, "not the covariance"),
        (lambda: coeftest(fit, True), ArgumentError, "not bool"),
        (lambda: vcovHC(fit, "HC5"), ArgumentError, "'HC0' to 'HC4'"),
        (lambda: vcovHC(multinom("gear ~ wt", cars)), ModelError, "Use 'HC0' or 'HC1'"),
        (lambda: vcovHC(fit, cluster="cyl"), ArgumentError, "cluster"),
        (lambda: vcovCL(fit, gaps), DataError, "missing in 1 row of the fit: 'Toyota Corolla'"),
        (lambda: vcovCL(fit, np.ones(32)), DataError, "one cluster"),
        (lambda: vcovCL(fit, np.ones(31)), DataError, "31 values"),
        (lambda: vcovCL(fit, "cyl * am"), FormulaError, "interaction"),
        (lambda: vcovCL(fit, "cyl:am"), FormulaError, "interaction"),
        (lambda: vcovCL(fit, "cbind(cyl, am)"), DataError, "several columns"),
        (lambda: vcovHC(glm("y ~ 1", {"y": [3]}, "poisson"), "HC1"), ModelError, "exactly"),
        (lambda: vcovCL(fit, cars), LimitError, "11 ways"),
        (lambda: vcovCL(pickle.loads(pickle.dumps(fit)), "cyl"), DataError, "pickled"),
        (lambda: Anova(fit, vcov="HC1", test_statistic="LR"), ArgumentError, "no place"),
        (lambda: summary(fit, vcov="HC1", dispersion=1), ArgumentError, "one or the other"),
    ]
    for call, error, message in cases:
        with pytest.raises(error, match=message):
            call()
