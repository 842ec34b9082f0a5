import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula import datasets
from tests.support import synthetic


@pytest.mark.parametrize("family, response", [(None, "y"), ("poisson", "count")])
def test_the_definitions(family, response):
    data = synthetic(2)
    selection = rf.best_subsets(
        f"{response} ~ x0 * a + x1", data, family=family, criterion="aicc", nbest=None
    )
    result, fits = rf.average(selection), list(selection.models)
    aicc = np.array([rf.AICc(fit) for fit in fits])
    weights = np.exp((aicc.min() - aicc) / 2)
    weights /= weights.sum()
    estimates = pd.DataFrame([fit.coef for fit in fits]).fillna(0)
    errors = pd.DataFrame([rf.summary(fit).coefficients["Std. Error"] for fit in fits]).fillna(0)
    mean = weights @ estimates
    spread = np.sqrt(weights @ (errors.to_numpy() ** 2 + (estimates - mean) ** 2))
    assert result.coef.to_dict() == pytest.approx(mean.to_dict())
    assert result.se.to_dict() == pytest.approx(spread.to_dict())
    assert result.importance["a"] == pytest.approx(weights @ ["a" in fit.terms for fit in fits])
    each = [rf.predict(fit, data[:5], type="response") for fit in fits]
    np.testing.assert_allclose(
        rf.predict(result, data[:5], type="response"), weights @ np.array(each)
    )
    assert "Models: 10 of 10 (100%)" in str(result)


def test_delta_keeps_the_close_models_and_says_their_share(cars):
    selection = rf.best_subsets("mpg ~ wt + hp + qsec + drat", cars, criterion="bic", nbest=None)
    bic = selection.to_frame()["bic"]
    result = rf.average(selection, delta=2)
    assert list(result.weights.index) == list(bic.index[bic <= bic.min() + 2])
    assert result.share == len(result.weights) / 16 < 1


def test_a_factor_that_is_coded_in_two_ways_keeps_both_apart():
    selection = rf.best_subsets("y ~ 0 + a + b", synthetic(), nbest=None)
    result = rf.average(selection)
    alone = next(i for i, fit in enumerate(selection.models) if fit.terms == ("b",))
    assert result.coef.index.is_unique
    expected = result.weights[alone] * selection.models[alone].coef["bt"]
    assert result.coef["bt [all levels of b]"] == pytest.approx(expected)


SWISS = ["Education + Catholic", "Examination + Infant.Mortality"]
SWISS += ["Education + Infant.Mortality + Agriculture"]


def test_models_given_agree_with_mumin():
    fits = [rf.lm(f"Fertility ~ {side}", datasets.swiss()) for side in SWISS]
    full, subset = rf.average(*fits), rf.average(fits, full=False)
    assert list(full.to_frame().loc["Catholic"]) == pytest.approx(
        [0.0845234, 0.053929112, 0.054287866, 1.556948, 0.1194828], rel=1e-6
    )
    assert list(subset.to_frame().loc["Catholic"][:3]) == pytest.approx(
        [0.11092095, 0.02980965, 0.03065230], rel=1e-6
    )
    assert list(full.confint().loc["Education"]) == pytest.approx([-1.2594112, -0.17678041])
    limits = subset.tidy(conf_int=True, conf_level=0.8).loc[0, ["conf_low", "conf_high"]]
    assert list(limits) == pytest.approx([55.63365227, 82.82945631])
    assert rf.average(rf.compare(*fits)).coef.equals(full.coef)
    assert "Examination + Infant.Mortality" in str(rf.summary(full))


def test_each_kind_has_mumin_s_adjusted_error(cars):
    housing, veteran = datasets.housing(), datasets.veteran()
    for fit, sides, name, expected in [
        (lambda s: rf.glm(f"am ~ {s}", cars, "binomial"), ["wt", "drat + qsec"], "wt", 1.7109412),
        (lambda s: rf.lm(f"mpg ~ {s}", cars), ["wt * hp", "hp * wt + qsec"], "wt:hp", 0.007708936),
        (
            lambda s: rf.polr(f"Sat ~ {s}", housing, weights="Freq"),
            ["Infl", "Infl + Cont"],
            "ContHigh",
            0.1058037,
        ),
        (
            lambda s: rf.coxph(f"Surv(time, status) ~ {s}", veteran),
            ["karno", "karno + age"],
            "age",
            0.004829565,
        ),
    ]:
        table = rf.average([fit(side) for side in sides]).to_frame()
        assert table.loc[name, "adjusted_se"] == pytest.approx(expected, rel=2e-5)


def test_models_given_predict_the_rows_that_all_of_them_can():
    data = synthetic(1)
    fits = [rf.glm(f"count ~ {side}", data, "poisson") for side in ("x0 + a", "poly(x1, 2)")]
    result, new = rf.average(fits), data[:4].assign(x1=[0, np.nan, 1, 2])
    each = np.array([rf.predict(fit, new, type="response") for fit in fits])
    np.testing.assert_allclose(rf.predict(result, new, type="response"), result.weights @ each)


def test_models_that_cannot_be_averaged_are_refused():
    data = synthetic()
    plain = rf.lm("y ~ a", data)
    for other in (rf.lm("y ~ 0 + a", data), rf.lm("y ~ a", data, contrasts={"a": "contr.sum"})):
        with pytest.raises(rf.ModelError, match="code 'a' differently"):
            rf.average(plain, other)
    with pytest.raises(rf.ModelError, match="different rows"):
        rf.average(plain, rf.lm("y ~ a", data[1:]))
    with pytest.raises(rf.ArgumentError, match="two or more"):
        rf.average(plain)


def test_negative_binomial_errors_are_adjusted_as_in_mumin():
    quine = datasets.quine()
    fits = [rf.glm_nb(f"Days ~ {side}", quine) for side in ("Eth + Sex", "Eth + Lrn", "Sex * Eth")]
    adjusted = rf.average(dict(zip("abc", fits))).to_frame()["adjusted_se"]
    assert adjusted[["EthN", "SexM:EthN"]].tolist() == pytest.approx([0.194586, 0.237636], abs=1e-6)


def test_columns_are_matched_by_meaning_and_not_by_name():
    data = synthetic(3)
    clock = np.resize(["0:00:00", "0:15:30", "0:30:15"], len(data))
    data = data.assign(t=clock, f=np.resize(["a", "b"], len(data)), fb=data.x2)
    for first, second, column in [("t", "t + x0", "t0:15:30"), ("f", "fb", "fb")]:
        fits = [rf.lm(f"y ~ {side}", data) for side in (first, second)]
        result = rf.average(fits)
        own = result.weights.to_numpy() * [fit.coef[column] for fit in fits]
        assert result.coef[[column]].tolist() == pytest.approx(own if first == "f" else [own.sum()])
        assert len(rf.confint(result)) == len(result.coef)
    # The same model, with its interaction spelled both ways.
    twins = [
        rf.lm(f"y ~ {side}", data.assign(g=data.t.sort_values().to_numpy()))
        for side in ("t * g", "g * t")
    ]
    assert rf.average(twins).coef.to_dict() == pytest.approx(twins[0].coef.to_dict())


def test_one_name_for_different_values_is_refused():
    cars = datasets.mtcars()
    in_pounds = rf.lm("mpg ~ wt + hp", cars.assign(wt=1000 * cars.wt))
    with pytest.raises(rf.ModelError, match="Models 1 and 2 have different values of 'wt'"):
        rf.average(rf.lm("mpg ~ wt", cars), in_pounds)
    assert len(rf.average(rf.lm("mpg ~ hp", cars), in_pounds).coef) == 3


@pytest.mark.parametrize("full", [True, False])
def test_a_coefficient_that_no_model_can_estimate_is_missing(full):
    fits = [rf.lm(f"mpg ~ wt + I(2 * wt){more}", datasets.mtcars()) for more in ("", " + hp")]
    result = rf.average(fits, full=full)
    assert result.to_frame().isna().all(axis=1).tolist() == [False, False, True, False]
    with pytest.raises(rf.ArgumentError, match="takes names"):
        rf.confint(result, 1)
