import numpy as np
import pandas as pd
import pytest

import regformula as rf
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
