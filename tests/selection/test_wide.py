"""More candidates than rows."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from tests.support import legal_subsets, quiet, refit, synthetic

TRUE = {f"x{j}" for j in range(5)}


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 1000))).add_prefix("x")
    return data.assign(y=data[sorted(TRUE)].sum(axis=1) + rng.normal(size=200))


@pytest.mark.parametrize("method", [None, "forward", "both"])
def test_the_default_finds_the_true_effects_and_says_why(method, wide):
    result = rf.select("y ~ .", wide, method=method)
    assert set(result.best.terms) == TRUE
    assert "by EBIC" in str(result) and "as many columns as rows" in str(result)
    last = result.to_frame().iloc[-1]
    assert last["ebic"] == pytest.approx(last["bic"] + 2 * math.log(math.comb(1000, 5)))


def test_a_named_criterion_that_saturates_says_so(wide):
    searches = [
        lambda **options: rf.select("y ~ .", wide, method="forward", **options).best,
        lambda **options: rf.step(
            rf.lm("y ~ 1", wide), list(wide.columns[:-1]), trace=0, **options
        ),
    ]
    for search, criterion in itertools.product(searches, ["aic", "bic"]):
        with pytest.warns(rf.FitWarning, match="saturated.*criterion='ebic'") as caught:
            search(criterion=criterion)
        assert len(caught) == 1
        assert set(search(criterion="ebic").terms) == TRUE


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("response, family", [("y", "gaussian"), ("count", "poisson")])
def test_subsets_by_ebic_equal_enumeration(seed, response, family):
    full = rf.glm(f"{response} ~ x0 * a + x1 + x2 + x3 + b", synthetic(seed, n=22), family)

    def ebic(terms):
        fit = refit(full, terms)
        return rf.BIC(fit) + 2 * math.log(math.comb(6, len(terms) - 1)) + 1e9 * (fit.rank > 11)

    with quiet():
        best = rf.best_subsets(full, criterion="ebic", force="x1", per_size=False).best
        assert set(best.terms) == set(min(legal_subsets(full.terms, ["x1"]), key=ebic))


def test_a_training_part_takes_its_own_default(wide):
    data, labels = wide[["y", *wide.columns[:40]]][:50], np.arange(50) % 4
    errors = [
        data.y[out] - rf.select("y ~ .", data[~out]).best.predict(data[out])
        for out in (labels == label for label in range(4))
    ]
    result = rf.validate(rf.select("y ~ .", data), rf.folds(labels))
    assert result.mae == pytest.approx(pd.concat(errors).abs().mean())


def test_selective_follows_a_search_by_ebic():
    data = synthetic(5, n=40, noise=2)

    def search(y):
        return rf.select("y ~ x0 + x1 + x2 + x3", data.assign(y=y), method="both", criterion="ebic")

    best = search(data.y).best
    X = rf.model_matrix(best).to_numpy()
    direction = np.linalg.pinv(X)[1] / np.linalg.norm(np.linalg.pinv(X)[1])
    observed, grid = direction @ data.y, np.linspace(-12, 12, 481)
    same = [
        set(search(data.y + (t - observed) * direction).best.terms) == set(best.terms) for t in grid
    ]
    mass = np.exp(-((grid / 2) ** 2) / 2) * same
    above = mass[grid > observed].sum() / mass.sum()
    p = rf.selective(best, sigma=2)["p"].iloc[1]
    assert p == pytest.approx(2 * min(above, 1 - above), rel=0.15)


def test_nested_factors_are_not_a_wide_design():
    rng, plots = np.random.default_rng(0), np.arange(120) // 3
    data = {"site": pd.Categorical(plots // 4), "plot": pd.Categorical(plots)}
    data["y"] = rng.normal(size=40)[plots] + rng.normal(size=120) / 2
    assert rf.select("y ~ site / plot", data).best.terms == ("site", "site:plot")


def test_a_search_saturates_with_nearly_as_many_columns_as_rows(wide):
    with pytest.warns(rf.FitWarning, match="saturated"):
        rf.select("y ~ .", wide[["y", *wide.columns[:58]]][:60])


def test_the_limit_of_ebic_is_named(wide):
    with pytest.raises(rf.ModelError, match="allows 20 coefficients"):
        rf.select("y ~ .", wide[:40], force=list(wide.columns[10:31]))
    assert "EBIC allows 20" in str(rf.select("y ~ .", wide[:40], force=list(wide.columns[10:29])))


def test_ebic_is_not_left_at_the_full_model():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 26))).add_prefix("x")
    full = rf.lm("x0 ~ .", noise)
    assert not rf.select(full, criterion="ebic").best.terms
    assert not rf.select(full, criterion="ebic", method="backward", stop=False).best.terms
    with pytest.warns(rf.FitWarning, match="stopped at 25 terms, but a model with 0 has a lower"):
        rf.step(full, criterion="ebic", trace=0)
    # Where the full model is the best, there is nothing to warn of.
    strong = rf.lm("y ~ x1 + x2 + x3", noise.assign(y=noise.iloc[:, :4].sum(axis=1)))
    assert len(rf.step(strong, criterion="ebic", trace=0).terms) == 3
