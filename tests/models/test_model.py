import pandas as pd
import pytest

import regformula as rf

EXPORTS = {"to_frame", "to_html", "to_latex", "to_markdown"}


def offered(result):
    return {name for name in dir(result) if not name.startswith("_")} - EXPORTS


def test_attributes_are_what_the_functions_give(cars):
    fit = rf.glm("am ~ wt", cars, "binomial")
    pd.testing.assert_series_equal(fit.residuals, rf.residuals(fit, "deviance"))
    pd.testing.assert_series_equal(fit.fitted, rf.predict(fit, type="response"))
    assert (fit.aic, fit.bic, fit.log_lik) == (rf.AIC(fit), rf.BIC(fit), rf.logLik(fit))


def test_completion_offers_no_insides(cars):
    fit = rf.lm("mpg ~ wt + qsec + drat", cars)
    best, selection = rf.step(fit, trace=0), rf.select(fit)
    expected = {
        fit: "aic bic coef deviance df_residual family fitted formula log_lik nobs predict rank "
        "residuals save summary terms",
        selection: "best best_by_one_se best_by_validation bound exact gap models n_evaluated "
        "preferences ranking summary",
        rf.compare(fit, best): "best best_by_validation coefficient_table models ranking summary",
        rf.validate(best): "accuracy apparent auc brier by_size calibration_intercept mae naive "
        "calibration_slope concordance deviance inclusion nobs optimism predictions r2_pred "
        "rmse se",
        rf.stability(best, n_boot=2): "draws inclusion models",
        rf.average(selection): "coef confint importance predict se share summary tidy weights",
        best.anova: "iloc loc",
    }
    assert {result: offered(result) for result in expected} == {
        result: set(names.split()) for result, names in expected.items()
    }
    assert offered(best) == offered(fit) | {"anova"}


@pytest.mark.parametrize(
    "name, value",
    [("rsquared", 0.7528), ("rsquared_adj", 0.7446), ("llf", -80.0147), ("df_resid", 30)],
)
def test_the_hint_for_a_name_of_statsmodels_gives_its_value(name, value, cars):
    fit = rf.lm("mpg ~ wt", cars)
    for owner in (fit, rf.summary(fit)):
        with pytest.raises(AttributeError, match=r"[Uu]se ") as error:
            getattr(owner, name)
        code = str(error.value).partition("se ")[2].removesuffix(".")
        assert eval(code, {**vars(rf), "fit": fit}) == pytest.approx(value, abs=1e-4)


def test_a_slip_gets_a_suggestion(cars):
    with pytest.raises(AttributeError, match="Did you mean 'r_squared'"):
        rf.summary(rf.lm("mpg ~ wt", cars)).r_sqared  # noqa: B018


def test_accessors_take_what_has_their_answer(cars):
    fit = rf.lm("mpg ~ wt + hp", cars)
    result = rf.average(rf.best_subsets(fit, nbest=None))
    pd.testing.assert_series_equal(rf.coef(result), result.coef)
    assert list(rf.confint(fit, fit.coef.index[1:]).index) == ["wt", "hp"]
    assert not hasattr(rf.polr("ordered(gear) ~ wt", cars), "residuals")
