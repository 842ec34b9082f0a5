"""Other ways to take a model from a search: past its stop, and by one standard error."""

import numpy as np
import pytest

import regformula as rf
from tests.support import held_out_predictions, numbers, synthetic


@pytest.mark.parametrize("method", ["forward", "both"])
def test_going_on_finds_what_stopping_misses(method):
    # The predictors x0 and z help only together.
    data = synthetic(rho=0).assign(y=lambda d: d.x1 + 0.1 * d.x3, z=lambda d: d.x0 + 0.02 * d.x1)
    call = {"formula": "y ~ x0 + z + x2", "data": data, "method": method}
    stopped, whole = (rf.select(**call, criterion="bic", stop=stop) for stop in (True, False))
    frame = whole.to_frame()
    assert stopped.best.terms == ()
    assert list(frame["n_terms"]) == [0, 1, 2, 3]
    assert whole.best.formula == frame["formula"][frame["bic"].idxmin()]
    assert {"x0", "z"} <= set(whole.best.terms)
    assert rf.stability(whole, n_boot=5).inclusion["z"] == 1
    with pytest.raises(rf.ModelError, match="stop=False"):
        rf.selective(whole)


@pytest.mark.parametrize("criterion", ["aic", "cv", "p"])
def test_a_whole_backward_path_starts_as_the_short_one_does(cars, criterion):
    stopped, whole = (
        rf.select("mpg ~ .", cars, criterion=criterion, stop=stop, force=["am"])
        for stop in (True, False)
    )
    short, long = (list(each.to_frame()["formula"]) for each in (stopped, whole))
    assert long[: len(short)] == short and long[-1] == "mpg ~ am"
    assert whole.best.formula == stopped.best.formula


def test_a_path_ends_at_max_terms_or_with_the_rows(cars):
    path = rf.select("am ~ wt + hp + qsec", cars, method="forward", stop=False, max_terms=2)
    assert list(path.to_frame()["n_terms"]) == [0, 1, 2]
    with pytest.warns(rf.FitWarning, match="saturated.*stop=True"):
        wide = rf.select(f"y ~ {numbers(200)}", synthetic(n=20, p=200), stop=False)
    assert wide.to_frame()["n_coef"].max() == 10


def test_one_standard_error_by_hand_and_repeated():
    data, formula = synthetic(3, n=48, p=4, noise=2), f"y ~ {numbers(4)}"
    labels = np.arange(48) % 4
    result = rf.best_subsets(formula, data, validation=rf.folds(labels))
    squares = [(data.y - held_out_predictions(m, data, labels)) ** 2 for m in result.models]
    rmse = np.sqrt(np.mean(squares, axis=1))
    margin = squares[rmse.argmin()].std() / np.sqrt(48) / (2 * rmse.min())
    assert (
        result.best_by_one_se.terms == result.models[(rmse <= rmse.min() + margin).argmax()].terms
    )
    assert result.best_by_one_se.rank < result.best_by_validation.rank

    def choose(model):
        return rf.best_subsets(model, validation=rf.kfold(3)).best_by_one_se

    full = rf.lm(formula, data)
    errors = data.y - held_out_predictions(full, data, labels, choose)
    assert rf.validate(choose(full), rf.folds(labels)).rmse == pytest.approx(
        np.sqrt(np.mean(errors**2))
    )
    assert rf.select(full).best_by_one_se is None


@pytest.mark.parametrize(
    "fit, scale",
    [
        (lambda d: rf.lm("y ~ x0 + x1", d), "extractAIC()"),
        (lambda d: rf.glm("y ~ x0 + x1", d), "AIC()"),
        (lambda d: rf.glm_nb("I(count^2) ~ x0 + x1", d), "extractAIC()"),
        (lambda d: rf.multinom("a ~ x0 + x1", d), "AIC()"),
    ],
)
def test_reports_name_the_scale_of_their_aic(fit, scale, capsys):
    full, note = fit(synthetic()), f"Note: AIC is on the scale of {scale}"
    result, path = rf.select(full), rf.step(full).anova
    assert note in str(result) and note in str(path) and note in capsys.readouterr().out
    named = rf.AIC(full) if scale == "AIC()" else rf.extractAIC(full).aic
    assert result.to_frame()["aic"][0] == path["AIC"].iloc[0] == pytest.approx(named)
