import numpy as np
import pandas as pd
import pytest

import regformula as rf
from tests.support import synthetic

FORMULA = "y ~ x0 + x1 + x2 + a"


def test_each_draw_is_the_search_on_a_bootstrap_sample():
    data, rng = synthetic(1, noise=2), np.random.default_rng(7)
    result = rf.stability(rf.select(FORMULA, data), n_boot=25, seed=7)
    fits = [rf.select(FORMULA, data.iloc[rng.integers(60, size=60)]).best for _ in range(25)]
    draws = pd.DataFrame([fit.coef for fit in fits]).reindex(columns=result.draws.columns).fillna(0)
    np.testing.assert_allclose(result.draws, draws, atol=1e-10)
    np.testing.assert_allclose(result.to_frame()["lower"], draws.quantile(0.025), atol=1e-10)
    assert result.inclusion["a"] == np.mean(["a" in fit.terms for fit in fits])
    counts = pd.Series([fit.formula for fit in fits]).value_counts()
    assert result.models.set_index("formula")["count"].to_dict() == counts.to_dict()


@pytest.mark.parametrize(
    "options", [{"criterion": "cv"}, {"method": "all"}, {"family": "gaussian"}]
)
def test_the_seed_alone_fixes_the_result(options):
    selected = rf.select(FORMULA, synthetic(noise=2), **options)
    first, again, other = (
        rf.stability(selected, n_boot=10, seed=s, resample="half") for s in (1, 1, 2)
    )
    assert str(first) == str(again) != str(other)


def test_a_resample_without_the_baseline_level_gives_no_contrasts():
    data = synthetic().assign(a=["first", *np.resize(["q", "r"], 59)])
    result = rf.stability(rf.select("y ~ x0 + a", data, force=["x0", "a"]), n_boot=40)
    absent = result.draws["aq"].isna()
    assert 0 < absent.sum() < 40
    assert result.draws["(Intercept)"].isna().equals(absent)
    assert result.draws["x0"].notna().all()


def test_a_column_that_is_always_aliased_does_not_hide_a_lost_reference_level():
    data = synthetic(4, n=30)
    data.loc[0, "a"] = "first"
    draws = [
        rf.stability(rf.select(f"y ~ {' + '.join(terms)}", data, force=terms), n_boot=30).draws
        for terms in (["a", "x0"], ["a", "x0", "I(2 * x0)"])
    ]
    assert draws[0]["ap"].isna().any()
    pd.testing.assert_frame_equal(draws[1][draws[0].columns], draws[0])


def test_a_minority_of_resamples_does_not_speak_for_the_search(cars):
    found = rf.select("mpg ~ wt + hp", cars[:8], criterion="cv", validation=rf.holdout(50))
    with pytest.raises(rf.RegformulaError, match="failed on 9 of 9 resamples"):
        rf.stability(found, n_boot=9, resample="half")
