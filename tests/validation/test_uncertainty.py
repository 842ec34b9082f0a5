import numpy as np
import pytest
from scipy import stats

import regformula as rf
from tests.validation.kinds import FITS, expanded, table

DATA = table()
LABELS = np.arange(90) % 3


def standard_error_of_sum(values):
    return np.std(values, ddof=1) * np.sqrt(len(values))


def deviances(model, scheme):
    """Give each row's deviance, on average over the repeats."""
    found = rf.validate(model, scheme).predictions
    losses = -2 * np.log(found["predicted"].where(found["observed"] == 1, 1 - found["predicted"]))
    return losses.groupby(level=0).mean()


@pytest.mark.parametrize("groups", [None, "family"])
def test_a_deviance_and_its_differences_go_by_row_or_group_over_all_repeats(groups):
    fits = [rf.glm(f, DATA, "binomial") for f in ("event ~ x2", "event ~ x0 + x1")]
    fits.append(rf.step(FITS["logit"](DATA), trace=0))
    scheme = rf.kfold(3, repeats=2, groups=groups)
    losses = [deviances(fit, scheme) for fit in fits]
    best = min(losses, key=sum)

    def by_hand(values):
        units = values.index if groups is None else DATA[groups]
        return standard_error_of_sum((values - values.mean()).groupby(units).sum())

    assert rf.validate(fits[0], scheme).se == pytest.approx(by_hand(losses[0]))
    frame = rf.compare(fits, validation=scheme).to_frame()
    assert list(frame["difference"]) == pytest.approx([sum(each - best) for each in losses])
    assert list(frame["difference_se"]) == pytest.approx([by_hand(each - best) for each in losses])


def test_an_rmse_goes_by_the_delta_method():
    def influences(model):
        found = rf.validate(model, rf.folds(LABELS)).predictions
        weights, squares = found["weight"], (found["observed"] - found["predicted"]) ** 2
        mean = np.average(squares, weights=weights)
        return weights * (squares - mean) / weights.sum() / (2 * np.sqrt(mean))

    fits = [rf.lm(f, DATA, weights="w") for f in ("y ~ x0 + x1", "y ~ x0")]
    best, other = map(influences, fits)
    assert rf.validate(fits[0], rf.folds(LABELS)).se == pytest.approx(standard_error_of_sum(best))
    ours = rf.compare(fits, validation=rf.folds(LABELS)).to_frame()["difference_se"]
    assert list(ours) == pytest.approx([0, standard_error_of_sum(other - best)])


def test_a_negative_binomial_goes_by_each_model_s_own_theta():
    model, new = FITS["glm_nb"](DATA), table(2)
    chance = model.theta / (model.theta + rf.predict(model, new, type="response"))
    losses = -2 * stats.nbinom.logpmf(new["count"], model.theta, chance)
    result = rf.validate(model, new)
    assert [result.deviance, result.se] == pytest.approx(
        [sum(losses), standard_error_of_sum(losses)]
    )


@pytest.mark.parametrize("scheme", [rf.kfold(3), rf.folds("b"), rf.kfold(3, groups="family")])
def test_counted_observations_are_each_a_unit(scheme):
    fits = (rf.multinom("factor(grade) ~ x0", d, weights="freq") for d in (DATA, expanded(DATA)))
    ours, theirs = (rf.validate(fit, scheme).se for fit in fits)
    assert ours == pytest.approx(theirs)


def test_a_cox_deviance_goes_by_its_slope_in_each_row_s_weight():
    model, new = rf.coxph("Surv(time, dead) ~ x0", DATA, ties="breslow"), table(2, n=30)
    eta, time = rf.predict(model, new).to_numpy(), new["time"].to_numpy()

    def deviance(weights):
        at_risk = (time >= time[:, None]) @ (weights * np.exp(eta))
        return -2 * (weights * new["dead"]) @ (eta - np.log(at_risk))

    slopes = [(deviance(1 + step) - deviance(1 - step)) / 2e-5 for step in 1e-5 * np.eye(30)]
    assert rf.validate(model, new).se == pytest.approx(standard_error_of_sum(slopes))


@pytest.mark.parametrize("scheme", [rf.kfold(3, stratify=True), rf.holdout()])
def test_counted_observations_are_paired_across_tables_in_other_orders(scheme):
    data = table()
    fits = [rf.polr("factor(grade) ~ x0", d, weights="freq") for d in (data, data[::-1])]
    found = rf.compare(fits, validation=scheme).to_frame()
    assert list(found["cv_deviance"]) == pytest.approx([rf.validate(fits[0], scheme).deviance] * 2)
    assert list(found["difference_se"]) == pytest.approx([0, 0], abs=1e-6)
