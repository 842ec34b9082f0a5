"""Plots of coefficients and of terms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import regformula as rf
from tests.support import synthetic


def texts(labels):
    return [label.get_text() for label in labels]


def segments(axes):
    return np.array(axes.collections[0].get_segments())


def band(axes, x):
    """Give the lower and upper limit at some x."""
    corners = axes.collections[0].get_paths()[0].vertices
    heights = corners[corners[:, 0] == x, 1]
    return heights.min(), heights.max()


@pytest.mark.parametrize("vcov", [None, "HC1"])
def test_coefficients_have_confint_s_limits(cars, vcov):
    fit = rf.glm("am ~ wt + hp", cars, family="binomial")
    (axes,) = rf.plot(fit, "coefficients", vcov=vcov, level=0.9, exponentiate=True).axes
    assert texts(axes.get_yticklabels()) == ["wt", "hp"] and axes.get_xscale() == "log"
    np.testing.assert_allclose(axes.lines[0].get_xdata(), np.exp(fit.coef[1:]))
    limits = rf.confint(fit, level=0.9, vcov=vcov)[1:]
    np.testing.assert_allclose(segments(axes)[:, :, 0], np.exp(limits))
    assert ("HC1" in axes.get_xlabel()) == (vcov is not None)


def test_a_saved_model_has_wald_s_limits(cars, tmp_path):
    fit = rf.glm("am ~ wt", cars, family="binomial")
    fit.save(tmp_path / "model.json")
    (axes,) = rf.plot(rf.read_model(tmp_path / "model.json"), "coefficients").axes
    np.testing.assert_allclose(segments(axes)[:, :, 0], rf.confint(fit, "wt", vcov=rf.vcov(fit)))
    assert "Wald" in axes.get_xlabel()


def test_coefficients_are_picked_by_name_or_by_term(cars):
    fit = rf.lm("mpg ~ wt + I(2 * wt) + factor(cyl)", cars)
    (axes,) = rf.plot(fit, "coefficients", which=["factor(cyl)", "I(2 * wt)"]).axes
    assert texts(axes.get_yticklabels()) == ["factor(cyl)6", "factor(cyl)8", "I(2 * wt) (aliased)"]


def test_terms_agree_with_termplot(cars):
    fit = rf.lm("mpg ~ ns(wt, 3) + factor(cyl)", pl.from_pandas(cars))
    spline, factor = rf.plot(fit, "terms").axes
    t = stats.t.ppf(0.975, fit.df_residual)
    # From R's termplot(fit, se = TRUE, plot = FALSE).
    height, error = 8.8221464, 1.8098812
    assert band(spline, 1.513) == pytest.approx((height - t * error, height + t * error), rel=1e-6)
    assert texts(factor.get_xticklabels()) == ["4", "6", "8"]
    heights, errors = [3.4136414, 0.3416903, -2.8529919], [1.0723823, 0.87115687, 0.89308699]
    np.testing.assert_allclose(factor.lines[0].get_ydata(), heights, rtol=1e-6)
    np.testing.assert_allclose(np.ptp(segments(factor)[:, :, 1], axis=1) / 2 / t, errors, rtol=1e-6)


@pytest.mark.parametrize(
    ("fitter", "response", "type"),
    [
        (rf.lm, "y", "response"),
        (lambda *args: rf.glm(*args, family="poisson", weights="w"), "count", "link"),
        (rf.polr, "ordered(a)", "link"),
        (rf.multinom, "a", "link"),
        (rf.coxph, "Surv(exp(y), event)", "lp"),
    ],
)
def test_a_curve_is_the_prediction_with_all_else_fixed(fitter, response, type):
    data = synthetic(n=100)
    data.loc[data.x0.idxmax(), "x1"] = np.nan
    fit = fitter(f"{response} ~ x0 + x1 + I(x0^2) + b", data)
    (axes,) = rf.plot(fit, "terms", which="x0").axes
    x = axes.lines[0].get_xdata()
    np.testing.assert_array_equal(x, np.sort(data.dropna().x0))
    predicted = pd.DataFrame(fit.predict({"x0": x, "x1": 0, "b": "s"}, type=type))
    for line, (_, expected) in zip(axes.lines, predicted.items()):
        np.testing.assert_allclose(line.get_ydata(), expected - expected.mean(), atol=1e-9)


def test_a_band_goes_by_the_covariance(cars):
    fit = rf.lm("mpg ~ wt + hp", cars)
    axes, _ = rf.plot(fit, "terms", vcov=rf.clustered("carb")).axes
    limits = rf.confint(fit, "wt", vcov=rf.clustered("carb")).iloc[0]
    assert band(axes, cars.wt.max()) == pytest.approx(
        list(limits * (cars.wt.max() - cars.wt.mean()))
    )


def test_an_interaction_has_a_curve_for_each_level(cars):
    fit = rf.lm("mpg ~ factor(cyl) * wt + wt * hp", cars)
    axes, by_power = rf.plot(fit, "terms").axes
    assert (axes.get_xlabel(), axes.get_title()) == ("wt", "hp = 123")
    assert texts(axes.get_legend().get_texts()) == ["4", "6", "8"]
    assert texts(by_power.get_legend().get_texts()) == ["66", "123", "245"]
    for line, cyl in zip(axes.lines, (4, 6, 8)):
        expected = fit.predict({"wt": line.get_xdata(), "cyl": cyl, "hp": 123}) - cars.mpg.mean()
        np.testing.assert_allclose(line.get_ydata(), expected)


def test_an_empty_cell_has_no_point(cars):
    (axes,) = rf.plot(rf.lm("mpg ~ factor(am) * factor(gear)", cars), "terms").axes
    drawn = [line.get_ydata() for line in axes.lines[:2]]
    means = cars.pivot_table("mpg", "am", "gear") - cars.mpg.mean()
    np.testing.assert_allclose(drawn, means)


def test_a_term_that_cannot_be_drawn_is_named(cars):
    fit = rf.lm("mpg ~ wt + twice + polym(hp, qsec, degree = 2)", cars.assign(twice=2 * cars.wt))
    with pytest.warns(rf.RegformulaWarning, match="leaves out 'twice', 'polym"):
        assert len(rf.plot(fit, "terms").axes) == 1
    with pytest.raises(rf.ModelError, match="Cannot plot 'twice'"):
        rf.plot(fit, "terms", which="twice")
    with pytest.raises(rf.ModelError, match="no terms"):
        rf.plot(rf.lm("mpg ~ 1", cars), "terms")


def test_odd_names_dates_and_many_rows_are_drawn():
    data = synthetic(n=5000).assign(day=pd.date_range("2020-01-01", periods=5000))
    data[r"$\bad$"] = data.a.map({"p": "_p", "q": r"$\q$", "r": "r"})
    figure = rf.plot(rf.lm(r"y ~ day * `$\\bad$`", data), "terms")
    figure.canvas.draw()
    (axes,) = figure.axes
    days = axes.lines[0].get_xdata()
    assert len(days) <= 200 and (days[0], days[-1]) == (data.day.min(), data.day.max())
    assert "_p" in texts(axes.get_legend().get_texts())
