import numpy as np
import pytest

import regformula as rf
from tests.support import held_out_predictions, numbers, quiet, synthetic

TERMS = "x0 + x1 + x2 + x3 + a"


@pytest.mark.parametrize(
    "response, family, options",
    [
        ("y", None, {}),
        ("y", None, {"method": "forward", "criterion": "p", "alpha": 0.3}),
        ("y", None, {"method": "all", "criterion": "cp"}),
        ("y", None, {"method": "both", "criterion": "cv", "validation": rf.kfold(3)}),
        ("y", None, {"criterion": "press"}),
        ("y", None, {"criterion": "cv", "validation": rf.holdout()}),
        ("count", "poisson", {"criterion": "bic"}),
        ("event", "binomial", {"method": "all"}),
    ],
)
def test_the_whole_search_is_repeated_in_each_training_part(response, family, options):
    data, labels = synthetic(6, n=90, noise=2), np.arange(90) % 3
    formula = f"{response} ~ {TERMS}"
    full = rf.glm(formula, data, family) if family else rf.lm(formula, data)
    chosen = []

    def choose(fit):
        chosen.append(rf.select(fit, **options).best)
        return chosen[-1]

    errors = data[response] - held_out_predictions(full, data, labels, choose)
    selection = rf.select(full, **options)
    result = rf.validate(selection, rf.folds(labels))
    assert (result.rmse, result.mae) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), errors.abs().mean())
    )
    assert result.inclusion.to_dict() == {
        t: np.mean([t in fit.terms for fit in chosen]) for t in full.terms
    }
    fixed = rf.validate(rf.update(full, selection.best.formula), rf.folds(labels))
    assert result.naive.rmse == pytest.approx(fixed.rmse)
    assert rf.validate(selection.best, rf.folds(labels), reselect=False).rmse == result.naive.rmse


def test_on_noise_only_the_naive_error_looks_good():
    data, noises = synthetic(n=50, p=20, rho=0), np.random.default_rng(3).normal(size=(10, 50))
    fits = [rf.lm(f"y ~ {numbers(20)}", data.assign(y=noise)) for noise in noises]
    results = [rf.validate(rf.step(fit, trace=0)).to_frame()["r2_pred"] for fit in fits]
    mean = sum(results) / len(results)
    assert mean["search repeated"] < 0 < mean["formula fixed"]


def test_the_curve_by_size_chooses_each_subset_anew():
    data, labels = synthetic(6, n=90, noise=2), np.arange(90) % 3
    full = rf.lm(f"y ~ {TERMS}", data)
    curve = rf.validate(rf.best_subsets(full), rf.folds(labels)).by_size()
    assert list(curve.index) == list(range(6))
    for size, rmse in curve["rmse"].items():
        predictions = held_out_predictions(
            full, data, labels, lambda fit, size=size: rf.best_subsets(fit).models[size]
        )
        assert rmse == pytest.approx(np.sqrt(np.mean((data["y"] - predictions) ** 2)))


def test_new_data():
    old, new = synthetic(1), synthetic(2)
    new.loc[3, "x0"] = new.loc[5, "y"] = np.nan
    fit = rf.lm("y ~ x0 + a + offset(x1)", old)
    errors = (new["y"] - rf.predict(fit, new)).dropna()
    result = rf.validate(fit, new)
    assert result.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    baseline = new["y"][errors.index] - old["y"].mean()
    assert result.r2_pred == pytest.approx(1 - errors @ errors / (baseline @ baseline))
    assert "Left out 2 new rows" in str(result)


def test_a_search_is_validated_even_if_its_model_outgrows_a_training_part():
    data, labels = synthetic(n=12, p=20), np.arange(12) % 2
    with quiet():
        chosen = rf.select(f"y ~ {numbers(20)}", data, method="forward", criterion="aic")
        result = rf.validate(chosen, rf.folds(labels))
        errors = []
        for out in (labels == 0, labels == 1):
            best = rf.select(
                f"y ~ {numbers(20)}", data[~out], method="forward", criterion="aic"
            ).best
            errors += list(data["y"][out] - best.predict(data[out]))
    assert result.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert np.isnan(result.naive.rmse)
