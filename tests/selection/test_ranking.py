"""The table of deltas and weights. The literal numbers are MuMIn's."""

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula import datasets
from regformula.selection.ranking import rank_models

mtcars, quine = datasets.mtcars(), datasets.quine()


def test_fitted_models_are_ranked_as_dredge_ranks_them():
    sides = ["wt", "poly(hp, 2) + wt", "factor(cyl) + wt"]
    frame = rank_models([rf.lm(f"mpg ~ {side}", mtcars) for side in sides]).to_frame()
    assert list(frame.index) == [1, 2, 0]
    assert list(frame["df"]) == [5, 5, 3]
    assert frame["log_lik"].tolist() == pytest.approx([-71.109, -73.311, -80.015], abs=1e-3)
    assert frame["delta"].tolist() == pytest.approx([0, 4.40, 12.36], abs=5e-3)
    assert frame["wt"].tolist() == pytest.approx([-3.030, -3.206, -5.344], abs=1e-3)
    assert frame["factor(cyl)"].fillna("").tolist() == ["", "+", ""]
    assert frame["weight"].sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["AIC", "AICc", "BIC"])
def test_criteria_are_on_the_scale_of_aic(name):
    for fit in (
        lambda side: rf.lm(f"Days ~ {side}", quine),
        lambda side: rf.glm(f"Days ~ {side}", quine),
        lambda side: rf.glm(f"Days + 1 ~ {side}", quine, "Gamma"),
        lambda side: rf.glm(f"Days ~ {side}", quine, rf.negative_binomial(2)),
        lambda side: rf.glm_nb(f"Days ~ {side}", quine),
        lambda side: rf.multinom(f"Age ~ {side}", quine),
        lambda side: rf.coxph(f"Surv(Days + 1) ~ {side}", quine),
    ):
        models = [fit("Sex"), fit("Eth + Sex")]
        frame = rank_models(models, name).to_frame().sort_index()
        np.testing.assert_allclose(frame[name.lower()], [getattr(rf, name)(m) for m in models])
        assert list(frame["df"]) == [rf.logLik(m).df for m in models]


def test_a_term_may_be_named_like_a_measure():
    data = mtcars.rename(columns={"wt": "weight"})
    models = [rf.lm("mpg ~ weight", data), rf.lm("mpg ~ hp", data)]
    frame = rank_models(models, names=["mass", "power"]).to_frame()
    assert frame.loc["mass", "`weight`"] == pytest.approx(models[0].coef["weight"])
    assert frame["weight"].sum() == pytest.approx(1)


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_qaic_agrees_with_mumin(family):
    full = rf.glm("Days ~ Eth + Sex + Age + Lrn", quine, family)
    for name, values, weight in [
        ("qaic", [188.6498979, 189.5176706, 189.5559310], 0.3643554658),
        ("qaicc", [189.4614921, 190.1219872, 190.6070259], 0.3582806993),
    ]:
        frame = rf.best_subsets(full, criterion=name, nbest=None).ranking().to_frame()
        assert list(frame[name][:3]) == pytest.approx(values)
        assert frame.iloc[0][["df", "log_lik", "weight"]].tolist() == pytest.approx(
            [6, -1149.79386, weight]
        )
        assert rf.select(full, criterion=name).to_frame()[name].min() == pytest.approx(values[0])
        assert rf.step(full, criterion=name, trace=0).terms == ("Eth", "Age", "Lrn")
    assert ("ignore chat" in str(rf.select(full, criterion="qaic"))) == (family == "poisson")
    # With chat = 1 there is no dispersion to count.
    for name, chat, value in [("qaic", 1, 2299.1836303), ("qaicc", 4, 588.3470025)]:
        assert rf.select(full, criterion=name, chat=chat).to_frame()[name][0] == pytest.approx(
            value
        )


def test_chat_is_checked():
    with pytest.raises(rf.ArgumentError, match="criterion='qaic'"):
        rf.select("Days ~ Eth", quine, family="poisson", chat=2)
    with pytest.raises(rf.ModelError, match="QAIC has no meaning"):
        rf.select("Days ~ Eth", quine, criterion="qaic")
    with pytest.warns(rf.FitWarning, match="uses 1"):
        rf.select("Days ~ Eth", quine, family="poisson", criterion="qaic", chat=0.5)


@pytest.mark.parametrize("family", [None, "gaussian", "Gamma"])
def test_a_selection_is_ranked_as_its_models_are(family):
    result = rf.best_subsets(
        "mpg ~ wt * factor(am) + hp", mtcars, family=family, criterion="bic", nbest=None
    )
    expected = rank_models(list(result.models), "bic").to_frame()
    pd.testing.assert_frame_equal(result.ranking().to_frame(), expected, check_like=True)
    assert "only" not in str(result.ranking())


def test_a_ranking_says_what_its_weights_leave_out():
    result = rf.best_subsets("mpg ~ wt + hp + am + qsec", mtcars, criterion="cp")
    ranking = result.ranking(delta=2)
    assert "only 5 of 16 legal models" in str(ranking) and "rescaled" in str(ranking)
    frame = ranking.to_frame()
    assert frame["delta"].max() <= 2 and frame["weight"].sum() == pytest.approx(1)
    assert frame["aicc"].tolist() == pytest.approx([rf.AICc(result.models[i]) for i in frame.index])


def test_a_ranking_keeps_the_chat_of_its_search_and_counts_df_as_mumin_does():
    full = rf.glm("Days ~ Eth + Sex + Age + Lrn", quine, "poisson")
    search = rf.select(full, criterion="qaic", chat=4)
    row = search.ranking(criterion="qaicc").to_frame().loc[0]
    assert row["qaicc"] == pytest.approx(588.3470025)
    assert row["df"] == 7
    assert rf.average(search, criterion="qaicc").weights.tolist() == pytest.approx(
        rf.average(search, criterion="qaicc", chat=4).weights.tolist()
    )


def test_counts_that_are_not_whole_are_ranked_by_their_deviance():
    halves = quine.assign(Days=quine.Days + 0.5)
    search = rf.select("Days ~ Eth", halves, family="quasipoisson", criterion="qaic")
    assert search.ranking().to_frame()["log_lik"][0] == pytest.approx(-search.best.deviance / 2)
    assert "deviance stands for" in str(search.ranking())
    assert "constants" not in str(search.ranking())
