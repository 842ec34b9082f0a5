import numpy as np
import pytest
from scipy import stats

import regformula as rf
from regformula.inference import selective as module
from regformula.numerics import truncated
from tests.support import numbers, synthetic

FORMULA = "y ~ x0 + x1 + x2 + x3 + a + b + x0:a"
SEARCHES = [
    lambda d: rf.step(rf.lm(FORMULA, d), trace=0),
    lambda d: rf.step(rf.lm("y ~ x3", d, weights="w"), "~ x0 + x1 + x2 + x3 + a", k=1, trace=0),
    lambda d: rf.step(rf.lm(FORMULA, d), direction="both", steps=2, trace=0),
    lambda d: rf.step(
        rf.lm("y ~ x0 + x1 + I(x0 + x1) + x2", d), scale=2, direction="both", trace=0
    ),
    lambda d: rf.select(FORMULA, d, method="forward", criterion="aicc").best,
    lambda d: rf.select(FORMULA, d, method="both", criterion="adj_r2").best,
    lambda d: rf.select(FORMULA, d, method="both", criterion="p", alpha=(0.3, 0.4)).best,
    lambda d: rf.select(FORMULA, d, criterion="p", alpha=0.3).best,
    lambda d: rf.select("y ~ 0 + a + b + x0 + x1", d, criterion="cp").best,
    lambda d: rf.best_subsets(FORMULA, d, criterion="aic").best,
    lambda d: rf.best_subsets(FORMULA, d, exclusive=[("x0", "x2", "b")], min_terms=3).best,
    lambda d: rf.step(
        rf.lm(FORMULA, d), direction="both", exclusive=[("x0", "x1")], max_terms=2, trace=0
    ),
    lambda d: rf.select(FORMULA, d, method="forward", criterion="p", min_terms=4).best,
]


@pytest.mark.parametrize("case", range(len(SEARCHES)))
def test_the_truncation_set_is_where_rerunning_the_search_gives_the_same_model(case, monkeypatch):
    sets = []
    monkeypatch.setattr(module, "p_value", lambda intervals, mean: sets.append(intervals) or 0)
    search, data = SEARCHES[case], synthetic(case, n=40, rho=0.7, noise=1.5)
    data["y"] += data["x0"] + data["x1"]
    best = search(data)
    rf.selective(best, sigma=1.5)
    X = rf.model_matrix(best).loc[:, best.coef.notna().to_numpy()].to_numpy()
    inverse = np.linalg.inv(X.T @ (X * best._fit.row_values.weights[:, None]))

    def key(fit):
        return {frozenset(term.split(":")) for term in fit.terms}

    outside = 0
    for j in {0, len(sets) // 2, len(sets) - 1}:
        direction = X @ inverse[j] * 1.5 / np.sqrt(inverse[j, j])
        edges = sets[j][np.abs(sets[j]) < 50]
        for t in np.concatenate([np.linspace(-9, 9, 19) + 0.13, edges - 1e-4, edges + 1e-4]):
            inside = bool(((sets[j][:, 0] <= t) & (t <= sets[j][:, 1])).any())
            assert (key(search(data.assign(y=data["y"] + t * direction))) == key(best)) == inside
            outside += not inside
    assert outside


def test_true_nulls_are_rejected_at_the_nominal_rate():
    data, rng, tables = synthetic(n=40), np.random.default_rng(0), []
    for _ in range(400):
        best = rf.step(rf.lm(f"y ~ {numbers(5)}", data.assign(y=rng.normal(size=40))), trace=0)
        tables.append(rf.selective(best, sigma=1).to_frame().to_numpy()[1:])
    _, lower, upper, naive, p = np.concatenate(tables).T
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert 0.02 < np.mean(p < 0.05) < 0.08 < 0.2 < np.mean(naive < 0.05)
    assert np.array_equal(p < 0.05, (lower > 0) | (upper < 0))


def test_without_a_choice_the_intervals_are_the_usual_normal_ones(cars):
    best = rf.select("mpg ~ wt + hp", cars, force=["wt", "hp"]).best
    table = rf.selective(best, level=0.9)
    half = stats.norm.ppf(0.95) * rf.summary(best).coefficients["Std. Error"]
    np.testing.assert_allclose(table["upper"], best.coef + half, rtol=1e-8)
    assert "every candidate (29 df)" in str(table)


def test_far_tails():
    # Given a draw beyond 40 standard deviations, one beyond 40.5 has this chance.
    expected = np.exp(stats.norm.logsf(40.5) - stats.norm.logsf(40))
    assert truncated.p_value(np.array([[-0.5, np.inf]]), -40.5) == pytest.approx(2 * expected)
    lower, upper = truncated.confidence_limits(np.array([[-1e-3, np.inf]]), 0.95)
    assert lower == pytest.approx(np.log(0.025) / 1e-3, rel=1e-3)
    assert upper == pytest.approx(np.log(0.975) / 1e-3, rel=1e-2)


@pytest.mark.parametrize(
    "choose, message",
    [
        (lambda d: rf.lm("y ~ x0", d), "no search"),
        (lambda d: rf.select("y ~ x0 + x1", d, criterion="cv"), "cannot follow"),
        (lambda d: rf.select("y ~ x0 + x1", d, criterion="press"), "cannot follow"),
        (lambda d: rf.select("event ~ x0 + x1", d, family="binomial"), "linear models"),
        (lambda d: rf.select(FORMULA, d).models[0], "did not choose"),
        (lambda d: rf.select(FORMULA, d[:9], method="forward", criterion="aicc"), "Give `sigma`"),
    ],
)
def test_what_cannot_be_followed_is_refused(choose, message):
    with pytest.raises(rf.ModelError, match=message):
        rf.selective(choose(synthetic()))


@pytest.mark.parametrize("method", ["forward", "both"])
def test_a_search_that_recodes_its_factors_in_any_order_is_followed(method, cars):
    selection = rf.select("mpg ~ 0 + factor(vs) + factor(am)", cars, method=method)
    table = rf.selective(selection).to_frame()
    assert (table["lower"] < table["upper"]).all() and table["p"].between(0, 1).all()
