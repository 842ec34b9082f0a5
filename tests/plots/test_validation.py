import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regformula as rf
from tests.support import synthetic


def drawn(axes):
    """Give each group's prediction, observation, and lower and upper limit."""
    limits = np.array(axes.collections[0].get_segments())[:, :, 1]
    return np.column_stack([axes.lines[0].get_xydata(), limits])


def tenths(rows, column="predicted"):
    return [group for _, group in rows.groupby(pd.qcut(rows[column], 10))]


def test_an_event_has_shares_with_wilson_s_limits():
    result = rf.validate(rf.glm("event ~ x0 + x1", synthetic(n=200), family="binomial"))
    (axes,) = rf.plot(result).axes
    for point, rows in zip(drawn(axes), tenths(result.predictions), strict=True):
        limits = stats.binomtest(int(rows.observed.sum()), 20).proportion_ci(method="wilson")
        assert point == pytest.approx([rows.predicted.mean(), rows.observed.mean(), *limits])
    assert f"AUC {result.auc:.2f}" in axes.texts[0].get_text()


def test_a_mean_has_the_t_limits_of_its_errors():
    result = rf.validate(rf.lm("y ~ x0 + x1", synthetic(n=200)))
    for point, rows in zip(drawn(rf.plot(result).axes[0]), tenths(result.predictions), strict=True):
        limits = stats.ttest_1samp(rows.observed - rows.predicted, 0).confidence_interval()
        assert point[2:] - point[0] == pytest.approx(limits)


def test_each_class_has_a_panel_and_weights_count():
    data = rf.datasets.housing()
    fit = rf.polr("Sat ~ Infl + Type", data, weights="Freq")
    counted, listed = (
        rf.plot(rf.validate(fit, new)).axes
        for new in (data, data.loc[data.index.repeat(data.Freq)].assign(Freq=1))
    )
    assert [axes.get_title() for axes in counted] == ["Low", "Medium", "High"]
    for a, b in zip(counted, listed):
        np.testing.assert_allclose(drawn(a), drawn(b))


def test_repeats_do_not_narrow_the_intervals():
    fit = rf.glm("event ~ x0 + x1", synthetic(n=300), family="binomial")
    once, *often = (
        np.ptp(drawn(rf.plot(rf.validate(fit, scheme)).axes[0])[:, 2:], axis=1).mean()
        for scheme in (rf.kfold(5), rf.kfold(5, repeats=4), rf.bootstrap(12))
    )
    assert often == pytest.approx([once, once], rel=0.05)


def survival_times(seed, strength):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=3000), rng.integers(2, size=3000)
    time = rng.exponential(size=3000) * np.exp(-strength * x)
    return pd.DataFrame({"x": x, "g": g, "time": np.minimum(time, 2), "event": time < 2})


@pytest.mark.parametrize("strength", [1, 0.5])
def test_hazards_show_how_far_a_model_overstates_them(strength):
    fit = rf.coxph("Surv(time, event) ~ x", survival_times(0, 1))
    (axes,) = rf.plot(rf.validate(fit, survival_times(1, strength))).axes
    predicted, observed, low, high = drawn(axes).T
    assert np.polyfit(predicted, observed, 1)[0] == pytest.approx(strength, abs=0.08)
    assert np.all((low < predicted) & (predicted < high)) == (strength == 1)


def test_each_stratum_keeps_its_own_baseline():
    data = survival_times(0, 1)
    fits = (
        rf.coxph("Surv(time, event) ~ x + strata(g)", each)
        for each in (data, data.assign(time=data.time * 100.0**data.g))
    )
    plain, stretched = (drawn(rf.plot(rf.validate(fit, rf.kfold(2))).axes[0]) for fit in fits)
    np.testing.assert_allclose(stretched, plain, atol=1e-3)


def test_size_shows_the_honest_errors(cars):
    result = rf.validate(rf.best_subsets("mpg ~ wt + hp + qsec", cars), rf.kfold(4))
    table = result.by_size()
    expected = [table.index, table.rmse, table.rmse - table.se, table.rmse + table.se]
    np.testing.assert_allclose(drawn(rf.plot(result, "size").axes[0]).T, expected)
    with pytest.raises(rf.ModelError, match="search"):
        rf.plot(rf.validate(rf.lm("mpg ~ wt", cars)), "size")


def test_a_bootstrap_says_that_its_points_and_measures_differ(cars):
    figure = rf.plot(rf.validate(rf.lm("mpg ~ wt", cars), rf.bootstrap(5)))
    assert "left out" in figure.get_suptitle()
    assert figure.axes[0].texts[0].get_text().startswith("Corrected for optimism")
