"""The table of deltas and weights. The literal numbers are MuMIn's."""

import numpy as np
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
