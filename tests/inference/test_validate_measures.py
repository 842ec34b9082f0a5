"""Held-out predictions, discrimination and calibration equal their slow definitions."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import regformula as rf
from regformula import datasets
from tests.validation.kinds import FITS, expanded, predicted, table

DATA = table()
LABELS = np.resize(["north", "east", "south"], len(DATA))


@pytest.mark.parametrize("name", FITS)
def test_predictions_are_those_of_each_training_part(name):
    data = DATA.assign(x0=DATA.x0.mask(np.arange(len(DATA)) == 4))
    found = rf.validate(FITS[name](data), rf.folds(LABELS)).predictions
    assert list(found.index) == list(data.dropna().index)
    assert list(found["fold"]) == list(np.delete(LABELS, 4))
    for label, ours in found.groupby("fold"):
        model, rows = FITS[name](data[label != LABELS]), data.loc[ours.index]
        on_new_rows = rf.validate(model, rows).predictions
        for each in (ours, on_new_rows):
            assert list(each["predicted"]) == pytest.approx(list(predicted(model, rows)), abs=1e-6)
        assert list(ours["observed"]) == list(on_new_rows["observed"])
        if "prob_0" in ours:
            chances = rf.predict(model, rows, type="probs")
            np.testing.assert_allclose(ours.filter(like="prob_"), chances, atol=1e-7)


def test_predictions_list_each_repeat_and_give_the_error():
    result = rf.validate(rf.step(rf.lm("y ~ x0 + x1 + x2", DATA), trace=0), rf.kfold(4, repeats=2))
    for each in (result, pickle.loads(pickle.dumps(result)).naive):
        found = each.predictions
        assert list(found.index) == 2 * list(DATA.index)
        assert list(found["observed"]) == 2 * list(DATA.y)
        assert set(zip(found["fold"], found["repeat"])) == {
            (f, r) for f in (1, 2, 3, 4) for r in (1, 2)
        }
        assert each.rmse**2 == pytest.approx(np.mean((found.observed - found.predicted) ** 2))


def test_polars_rows_are_numbered():
    lazy = pl.DataFrame({name: DATA[name].to_numpy() for name in ("event", "x0")})
    ours, theirs = (rf.validate(rf.glm("event ~ x0", d, "binomial")) for d in (lazy, DATA))
    pd.testing.assert_frame_equal(ours.predictions, theirs.predictions.reset_index(drop=True))


def binary_by_hand(found):
    """Give each trial a row, and look at every pair."""
    trials = found.get("weight", pd.Series(1, found.index)).to_numpy(int)
    hits = np.round(trials * found["observed"].to_numpy())
    each = found.iloc[np.repeat(np.arange(len(found)), trials)].reset_index(drop=True)
    each["y"] = np.concatenate([np.arange(n) < k for n, k in zip(trials, hits)]) * 1
    pairs = each[each.y == 1].merge(each[each.y == 0], on=["fold", "repeat"])
    auc = np.mean(np.sign(np.round(pairs.predicted_x - pairs.predicted_y, 12)) / 2 + 0.5)
    line = rf.glm("y ~ logit", each.assign(logit=special.logit(each.predicted)), "binomial").coef
    return [auc, np.mean((each.y - each.predicted) ** 2), *line]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "make",
    [
        FITS["trials"],
        lambda d: rf.glm("event ~ a + I(x0 > 0)", d, "quasibinomial", weights="freq"),
        lambda d: rf.step(FITS["logit"](d), trace=0),
    ],
)
def test_binary_measures_count_each_trial_and_each_pair_in_a_fold(make, seed):
    model, scheme = make(table(seed)), rf.kfold(4, seed, repeats=2, groups="family")
    for result in (rf.validate(model, scheme), rf.validate(model, table(9))):
        ours = [result.auc, result.brier, result.calibration_intercept, result.calibration_slope]
        assert ours == pytest.approx(binary_by_hand(result.predictions), abs=1e-6)


def test_calibration_is_that_of_r():
    """R refits the kind to the held-out predictors, and for a Cox model stratifies by fold."""

    def validated(fit, formula, data, **options):
        return rf.validate(fit(formula, data, **options), rf.folds(np.arange(len(data)) % 5))

    births = datasets.birthwt()
    probit = validated(rf.glm, "low ~ age + lwt + smoke + ht", births, family=rf.binomial("probit"))
    assert list(probit.to_frame().iloc[0, -4:]) == pytest.approx(
        [0.668513690, 0.202472178, 0.749000534, -0.175565257]
    )
    others = [
        validated(rf.glm_nb, "Days ~ Eth + Age", datasets.quine()),
        validated(rf.coxph, "Surv(time, status) ~ karno + age + strata(trt)", datasets.veteran()),
        validated(rf.polr, "factor(pmin(ftv, 2)) ~ age + lwt", births),
    ]
    slopes = [each.calibration_slope for each in others]
    assert slopes == pytest.approx([0.784228941, 0.937856468, 0.595448238])
    assert np.isnan([each.auc for each in others]).all()


def test_the_slope_of_other_means_leaves_the_offset_alone():
    def held_out(name):
        result = rf.validate(FITS[name](DATA), rf.kfold(3))
        return result.calibration_slope, DATA.assign(mu=result.predictions["predicted"])

    slope, data = held_out("lm")
    by_hand = rf.lm("y ~ I(mu - 0.3 * x1) + offset(0.3 * x1)", data, weights="w")
    assert slope == pytest.approx(by_hand.coef.iloc[1])
    slope, data = held_out("poisson")
    by_hand = rf.glm("count ~ log(mu / w) + offset(log(w))", data, "poisson")
    assert slope == pytest.approx(by_hand.coef.iloc[1])


def test_two_classes_are_binary_and_bare_shares_are_not():
    logit, classes = rf.glm("event ~ x0", DATA, "binomial"), rf.multinom("factor(event) ~ x0", DATA)
    ours, theirs = (rf.validate(fit).to_frame().iloc[0, -4:] for fit in (classes, logit))
    pd.testing.assert_series_equal(ours, theirs, atol=1e-6)
    shares = rf.validate(rf.glm("I(w / 2) ~ x0", DATA, "quasibinomial"))
    assert np.isnan(shares.auc) and np.isfinite(shares.calibration_slope)


def test_counted_observations_are_measured_as_their_rows_would_be():
    fits = (rf.polr("factor(grade) ~ x0", d, weights="freq") for d in (DATA, expanded(DATA)))
    ours, theirs = (rf.validate(fit, rf.kfold(3, stratify=True)) for fit in fits)
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())
    pd.testing.assert_frame_equal(ours.predictions, theirs.predictions.drop(columns="weight"))


@pytest.mark.parametrize("name", ["logit", "trials"])
def test_leaving_one_out_has_no_pairs(name):
    result = rf.validate(FITS[name](DATA[:30]), rf.kfold(30))
    assert np.isnan(result.auc) and np.isfinite([result.brier, result.calibration_slope]).all()
    assert "The auc is NA" in str(result)


def test_a_calibration_line_that_does_not_exist_is_nan():
    model = rf.glm("event ~ x0", DATA, "binomial")
    separated = rf.validate(model, DATA.assign(event=(DATA.x0 > 0) * 1))
    assert separated.auc == 1 and np.isnan(separated.calibration_slope)
    for fit in (model, rf.lm("y ~ x0", DATA), rf.coxph("Surv(time, dead) ~ x0", DATA)):
        assert np.isnan(rf.validate(fit, DATA.assign(x0=0.3)).calibration_slope)


def test_a_cox_model_saved_or_not_sets_a_new_stratum_against_its_own_mean(tmp_path):
    model = rf.coxph("Surv(time, dead) ~ x0 + strata(a)", DATA[DATA.a != "p"])
    model.save(tmp_path / "cox.json")
    new = DATA[10:]
    is_seen, unseen = new.a != "p", new.x0[new.a == "p"]
    for each in (model, rf.read_model(tmp_path / "cox.json")):
        found = rf.validate(each, new).predictions["predicted"]
        assert list(found[is_seen]) == pytest.approx(list(rf.predict(model, new[is_seen])))
        assert list(found[~is_seen]) == pytest.approx(
            list(model.coef["x0"] * (unseen - unseen.mean()))
        )


def test_matched_sets_have_predictions_though_they_are_held_out_whole():
    data = DATA.assign(matched=np.arange(90) // 3)
    formula, labels = "Surv(time, dead) ~ x0 + strata(matched)", data.matched % 2
    found = rf.validate(rf.coxph(formula, data), rf.folds(labels)).predictions["predicted"]
    slopes = np.array([rf.coxph(formula, data[labels != fold]).coef["x0"] for fold in (0, 1)])
    centred = data.x0 - data.groupby("matched").x0.transform("mean")
    assert list(found) == pytest.approx(list(slopes[labels] * centred), abs=1e-6)


def test_a_cox_search_with_a_holdout_predicts_from_the_rows_that_it_fitted():
    def make(rows):
        return rf.select(rf.coxph("Surv(time, dead) ~ x0 + x1", rows), validation=rf.holdout()).best

    found = rf.validate(make(DATA), rf.folds(LABELS)).predictions["predicted"]
    is_out = LABELS == "east"
    assert list(found[is_out]) == pytest.approx(list(rf.predict(make(DATA[~is_out]), DATA[is_out])))


@pytest.mark.parametrize("scheme", [rf.folds(LABELS), rf.bootstrap(3)])
@pytest.mark.parametrize("method, position", [("forward", 3), ("backward", 1)])
def test_a_path_has_an_honest_error_for_each_size(method, position, scheme):
    full = rf.lm("y ~ x0 + x1 + x2 + x3", DATA)
    curve = rf.validate(rf.select(full, method=method), scheme).by_size()
    assert list(curve.index) == [0, 1, 2, 3, 4]
    three = rf.validate(rf.select(full, method=method, stop=False).models[position], scheme)
    assert list(curve.loc[3, ["rmse", "se"]]) == pytest.approx([three.rmse, three.se], nan_ok=True)


def test_only_a_repeated_search_has_sizes():
    with pytest.raises(rf.ModelError, match="repeated a search"):
        rf.validate(rf.lm("y ~ x0", DATA)).by_size()


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("logit", {"event": DATA.event + 1}, "new data.*from 0 to 1"),
        ("poisson", {"count": DATA["count"] - 1}, "new data.*down to -1"),
        ("glm_nb", {"count": DATA["count"] - 1}, "new data.*down to -1"),
        ("lm", {"y": np.inf}, "'y' is infinite"),
        ("poisson", {"w": 0}, "'offset' is infinite"),
        ("coxph", {"x0": DATA.x0.mask(DATA.index == "r7", np.inf)}, "'x0' is infinite in row 'r7'"),
    ],
)
def test_new_rows_that_no_fit_would_take_are_refused(name, change, message):
    with pytest.raises(rf.DataError, match=message):
        rf.validate(FITS[name](DATA), DATA.assign(**change))


def test_new_rows_need_no_events():
    assert np.isfinite(rf.validate(FITS["glm_nb"](DATA), DATA.assign(count=0)).deviance)
    report = str(rf.validate(FITS["coxph"](DATA), DATA.assign(dead=0)))
    assert "concordance is NA" in report and "folds" not in report
