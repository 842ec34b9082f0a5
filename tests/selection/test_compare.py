import numpy as np
import pytest

import regformula as rf
from regformula import datasets
from tests.support import synthetic


def test_models_are_refitted_on_their_common_rows():
    air = datasets.airquality()
    result = rf.compare(rf.lm("Ozone ~ Wind", air), rf.lm("Ozone ~ Wind + Solar.R", air))
    expected = rf.anova(*(rf.lm(fit.formula, air.dropna()) for fit in result.models))
    assert [fit.nobs for fit in result.models] == [111, 111]
    assert result.to_frame()["p"].iloc[1] == pytest.approx(expected["Pr(>F)"].iloc[1])
    assert "Model 2 is significantly better than model 1" in str(result)
    assert "common rows" in str(result)


def test_rows_of_different_tables_pair_by_label(cars):
    result = rf.compare(rf.lm("mpg ~ wt", cars[:25]), rf.lm("mpg ~ wt + hp", cars[5:][::-1]))
    assert result.to_frame()["rss"].iloc[1] == pytest.approx(
        rf.lm("mpg ~ wt + hp", cars[5:25]).deviance
    )


@pytest.mark.parametrize("family, response", [(None, "y"), ("poisson", "count")])
def test_the_measures_are_those_of_a_selection(family, response):
    formula, scheme = f"{response} ~ x0 + x1 + x2 + b", rf.kfold(4, groups=np.arange(60) // 3)
    path = rf.select(formula, synthetic(2), family=family, validation=scheme)
    by_hand = [rf.update(fit, fit.formula) for fit in path.models]
    ours, theirs = rf.compare(*by_hand, validation=scheme).to_frame(), path.to_frame()
    assert list(ours) == [*theirs, "difference", "difference_se"]
    np.testing.assert_allclose(ours.iloc[:, 1:-2], theirs.iloc[:, 1:], rtol=1e-6)


def test_models_that_are_not_nested(cars):
    result = rf.compare(rf.lm("mpg ~ hp", cars), rf.lm("mpg ~ wt + qsec", cars), alpha=0.01)
    assert result.to_frame()["p"].isna().all()
    assert "not nested" in str(result)
    assert result.best.terms == ("wt", "qsec")


def test_the_table_that_papers_print(cars):
    result = rf.compare(rf.lm("mpg ~ wt", cars), rf.lm("mpg ~ wt + hp", cars))
    table = result.coefficient_table(["Weight", "Both"])
    lines = [line.split() for line in str(table).splitlines()]
    assert lines[3:7] == [
        ["wt", "-5.344***", "-3.878***"],
        ["(0.559)", "(0.633)"],
        ["hp", "-0.032**"],
        ["(0.0090)"],
    ]
    assert ["Observations", "32", "32"] in lines
    assert table.to_frame().loc["hp", ("Both", "estimate")] == result.models[1].coef["hp"]


def test_an_lm_and_a_gaussian_glm_share_one_scale(cars):
    small, large = rf.lm("mpg ~ wt", cars), "mpg ~ wt + hp"
    mixed, plain = (rf.compare(small, fit(large, cars)).to_frame() for fit in (rf.glm, rf.lm))
    np.testing.assert_allclose(mixed[["aic", "aicc", "bic"]], plain[["aic", "aicc", "bic"]])


def test_the_coefficient_table_says_that_it_refitted(cars):
    result = rf.compare(rf.lm("mpg ~ wt", cars), rf.lm("mpg ~ wt", cars, subset="am == 1"))
    assert "Refitted on the common rows, dropping 19 rows" in str(result.coefficient_table())


def test_a_selected_model_is_validated_by_its_search_and_gets_no_verdict(cars):
    best = rf.step(rf.lm("mpg ~ .", cars), trace=0)
    result = rf.compare(best, rf.lm("mpg ~ wt + hp", cars), validation=rf.kfold(8))
    assert list(result.to_frame()["rmse"]) == pytest.approx([3.717, 2.690], abs=5e-4)
    assert result.best_by_validation.terms == ("wt", "hp")
    nested = rf.compare(rf.lm("mpg ~ wt", cars), best)
    assert "significantly" not in str(nested)
    assert "chose the terms in (2), so the stars are optimistic" in str(nested.summary())


def test_rows_of_different_tables_share_their_folds(cars):
    small, large = rf.lm("mpg ~ wt", cars[:28]), "mpg ~ wt + ns(hp, 2)"
    paired, plain = (
        rf.compare(small, rf.lm(large, table), validation=rf.kfold(4)).to_frame()
        for table in (cars[:28][::-1], cars[:28])
    )
    np.testing.assert_allclose(paired["rmse"], plain["rmse"])


def test_a_list_or_a_dict_of_models(cars):
    fits = {"weight": rf.lm("mpg ~ wt", cars), "both": rf.lm("mpg ~ wt + hp", cars)}
    assert str(rf.compare(list(fits.values()))) == str(rf.compare(*fits.values()))
    named = rf.compare(fits, validation=rf.kfold(4))
    assert list(named.to_frame().index) == list(named.coefficient_table()) == list(fits)
    assert list(named.ranking().to_frame().index) == ["both", "weight"]
    assert list(named.coefficient_table(["A", "B"])) == ["A", "B"]
    assert "Model 'both' is significantly better than model 'weight'" in str(named)
    assert "RMSE less that of model 'both', paired by row" in str(named)
    for bad in ([], {}, {1: fits["both"], "1": fits["weight"]}, "mpg ~ wt", [fits["both"], 3]):
        with pytest.raises(rf.ArgumentError):
            rf.compare(bad)


def test_the_coefficient_table_takes_the_options_of_the_function(cars):
    fits = [rf.lm("mpg ~ wt", cars), rf.lm("mpg ~ wt + hp", cars)]
    options = {"vcov": "HC1", "omit": "hp", "digits": 2, "notes": "Cars of 1974."}
    expected = rf.coefficient_table(fits, **options)
    assert str(rf.compare(fits).coefficient_table(**options)) == str(expected)
    with pytest.raises(rf.ArgumentError, match="2 different headings"):
        rf.compare(fits).coefficient_table(["A", "A"])


def test_the_report_says_which_scale_its_aic_is_on(cars):
    fit = rf.lm("mpg ~ wt", cars)
    shift = rf.AIC(fit) - rf.extractAIC(fit).aic
    assert f"on step()'s scale. AIC() is this AIC plus {shift:.2f}." in str(rf.compare(fit))
    assert "on the scale of AIC()" in str(rf.compare(rf.glm("am ~ wt", cars, "binomial")))
