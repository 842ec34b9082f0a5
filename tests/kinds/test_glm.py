"""Every candidate's score equals a fresh fit's, for every family and link."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import regformula as rf
from regformula.kinds.glm import scorer as glm_scorer
from regformula.protocols.scorer import one_move_away
from regformula.selection.run import Run
from regformula.selection.search import origin_of
from tests.support import quiet

LINKS = {
    rf.gaussian: ["log", "inverse"],
    rf.binomial: ["logit", "probit", "cauchit", "cloglog", "log"],
    rf.poisson: ["log", "identity", "sqrt"],
    rf.Gamma: ["inverse", "log", "identity"],
    rf.inverse_gaussian: ["1/mu^2", "inverse", "log", "identity"],
    rf.quasibinomial: ["logit"],
    rf.quasipoisson: ["log"],
}
FAMILIES = [maker(link) for maker, links in LINKS.items() for link in links]
TERMS = ("x", "z", "g")


def name_of(family):
    return f"{family.name}-{family.link}"


def strong_effects(family, seed):
    """Draw a table and its fit's arguments. Odd seeds have rare events, weights and offsets."""
    rng, n, awkward = np.random.default_rng(seed), 80, seed % 2
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data = data.assign(g=np.resize(list("pqr"), n), w=rng.integers(1, 4, n), o=rng.random(n) / 4)
    eta = 1.5 * data.x + 0.5 * (data.g == "q")
    if family.name.removeprefix("quasi") == "binomial":
        data["y"] = 1 * (rng.logistic(size=n) < 1.5 * eta - 3 * awkward)
    elif family.name.removeprefix("quasi") == "poisson":
        data["y"] = rng.poisson(np.exp(eta + 1 - 3 * awkward))
    else:
        data["y"] = np.exp(eta + 0.1 * (1 + 3 * awkward) * rng.normal(size=n))
    return data, {"weights": "w", "offset": "o"} if awkward else {}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
def test_every_candidate_scores_as_its_refit(family, seed):
    data, arguments = strong_effects(family, seed)

    @functools.cache
    def fit(terms):
        return rf.glm(" + ".join(["y ~ 1", *sorted(terms)]), data, family, **arguments)

    with quiet():
        for base in map(frozenset, [(), ("z",), TERMS]):
            tables = [rf.drop1(fit(base))] if base else []
            tables += [rf.add1(fit(base), "~ x + z + g")] if len(base) < 3 else []
            for table in tables:
                scores = table["Deviance"].drop("<none>")
                refits = [fit(base ^ {term}).deviance for term in scores.index]
                assert list(scores) == pytest.approx(refits, rel=1e-6)
        if not family.quasi:
            subsets = (s for size in range(4) for s in itertools.combinations(TERMS, size))
            least = min(rf.AIC(fit(frozenset(terms))) for terms in subsets)
            assert rf.AIC(rf.best_subsets(fit(frozenset(TERMS))).best) == pytest.approx(least)


HARD_COLUMNS = {
    "plain": lambda d: d,
    "a sum": lambda d: d.assign(u=d.x + d.z),
    "a level": lambda d: d.assign(u=1.0 * (d.g == "q")),
    "a constant": lambda d: d.assign(u=0.1),
    "nearly a copy": lambda d: d.assign(u=d.x + 1e-5 * d.u),
    "a rounded sum": lambda d: d.assign(u=d.x + d.z).astype({"u": "float32"}),
    "far units": lambda d: d.assign(u=1e200 * d.u, z=1.7e9 + d.z),
    "separation": lambda d: d.assign(u=1.0 * (d.y == 0) * (d.u > 0.5)),
}


def walk(columns, family, seed):
    """Score the neighbours of models along a random path, on a bootstrap sample if the seed is odd.

    Yields their scores, and those of fresh fits by IRLS.
    """
    rng = np.random.default_rng(seed)
    data, arguments = strong_effects(family, seed // 2)
    data = columns(data.assign(u=rng.normal(size=len(data)), v=rng.normal(size=len(data))))
    fit = rf.glm(f"y ~ {int(seed % 3 > 0)} + x + z + g + u + v", data, family, **arguments)
    search = origin_of(rf.select(fit, criterion="p").best).search
    rows, blocks = search.design.rows, search.scope.full_blocks
    if seed % 2:
        rows = rows.take(np.sort(rng.integers(rows.n, size=rows.n)))
    fast, slow, base = Run(search, rows).scorer, Run(search, rows).scorer, set(blocks)
    for move in rng.integers(len(blocks), size=4):
        model = [block for block in blocks if block in base]
        moves = model, range(len(model)), [block for block in blocks if block not in base]
        yield fast.around(*moves), slow.many([model, *one_move_away(*moves)])
        base ^= {blocks[move]}


@pytest.mark.parametrize("case", HARD_COLUMNS)
@pytest.mark.parametrize("family", [rf.binomial(), rf.poisson(), rf.Gamma("log")], ids=name_of)
def test_rounds_that_start_from_each_other_score_as_fresh_fits(family, case):
    first = 2 * list(HARD_COLUMNS).index(case)
    with quiet(), np.errstate(all="ignore"):
        for seed in (first, first + 3):
            for fast, slow in walk(HARD_COLUMNS[case], family, seed):
                np.testing.assert_array_equal(fast.rank, slow.rank)
                np.testing.assert_allclose(fast.neg2_log_lik, slow.neg2_log_lik, atol=1e-5)


@pytest.mark.parametrize("method", ["backward", "forward", "both"])
def test_a_plain_search_needs_no_irls(method, monkeypatch):
    data, _ = strong_effects(rf.binomial(), 0)
    selected = rf.select("y ~ x + z + g + o", data, family="binomial", method=method)
    run = Run(origin_of(selected.best).search)
    monkeypatch.delattr(glm_scorer._GlmFitter, "solve")
    assert run.trail().winner.labels == selected.best.terms


@pytest.mark.parametrize(("degree", "span"), [(3, 30), (4, 200)])
@pytest.mark.parametrize("seed", range(4))
def test_a_raw_polynomial_in_years_leaves_whole(degree, span, seed):
    rng = np.random.default_rng(seed)
    t, x, g = span * rng.random(300), rng.normal(size=300), rng.choice(list("abc"), 300)
    y = rng.logistic(size=300) < x + np.sin(5 * t / span)
    data = {"year": 2000 + t, "x": x, "g": g, "y": 1 * y}
    with quiet():
        table = rf.drop1(rf.glm(f"y ~ poly(year, {degree}, raw = TRUE) + x + g", data, "poisson"))
    assert table["Deviance"].iloc[1] == pytest.approx(rf.glm("y ~ x + g", data, "poisson").deviance)


def test_a_strong_term_enters_under_the_log_link():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    data = {"x": x, "y": np.exp(1.5 * x + 0.1 * rng.normal(size=100))}
    null = rf.glm("y ~ 1", data, rf.gaussian("log"))
    assert rf.add1(null, "~ x").loc["x", "Deviance"] == pytest.approx(14.83, abs=0.005)
    assert rf.step(null, "~ x", trace=0).terms == ("x",)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", [rf.inverse_gaussian("log"), rf.Gamma("log")], ids=name_of)
def test_fits_that_full_steps_lose_reach_the_peak(family, seed):
    data, arguments = strong_effects(family, 2 * seed + 1)
    fit = rf.glm("y ~ z + g", data, family, **arguments)
    X, y, w = rf.model_matrix(fit).to_numpy(), data.y.to_numpy(), data.w.to_numpy()

    def deviance(coefficients):
        return float(family.deviance(y, np.exp(X @ coefficients + data.o.to_numpy()), w))

    polished = optimize.minimize(deviance, fit.coef, method="Nelder-Mead")
    assert fit.deviance == pytest.approx(polished.fun, rel=1e-6)
    assert fit.deviance <= rf.summary(fit).null_deviance


def test_a_fit_at_the_edge_is_the_best_one_there():
    data, _ = strong_effects(rf.poisson(), 0)
    with pytest.warns(rf.FitWarning, match="edge"):
        fit = rf.glm("y ~ x + z", data, rf.poisson("identity"))
    X, y = rf.model_matrix(fit).to_numpy(), data.y.to_numpy()
    best = optimize.minimize(
        lambda b: np.sum(X @ b - y * np.log(np.maximum(X @ b, 1e-12))) / 100,
        [y.mean(), 0, 0],
        constraints=optimize.LinearConstraint(X, 0),
        tol=1e-13,
    )
    np.testing.assert_allclose(fit.coef, best.x, atol=1e-4)


def test_a_first_step_out_of_range_is_no_reason_to_warn():
    data = {"x": np.arange(8.0), "y": [9, 0, 1, 3, 8, 14, 22, 31]}
    fit = rf.glm("y ~ x", data, rf.poisson("identity"))
    mean = rf.fitted(fit)
    assert mean.min() > 1
    assert np.abs(rf.model_matrix(fit).T @ (data["y"] / mean - 1)).max() < 1e-2


@pytest.mark.parametrize("family", [rf.Gamma("log"), rf.quasipoisson(), rf.poisson()], ids=name_of)
def test_a_pair_of_models_has_one_p_value(family):
    data, _ = strong_effects(family, 0)
    small, large = rf.glm("y ~ x + g", data, family), rf.glm("y ~ x + g + z", data, family)
    expected = rf.anova(small, large).iloc[1, -1]
    path = rf.select(large, criterion="p", alpha=1e-4, force=["x", "g"])
    for report in (rf.compare(small, large), path):
        assert report.to_frame()["p"].iloc[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("link", LINKS[rf.binomial])
@pytest.mark.parametrize("seed", [2, 16])
def test_a_level_with_no_events_is_separation_and_not_aliasing(link, seed):
    rng, g = np.random.default_rng(seed), np.tile(list("pqr"), 15)
    x = rng.normal(size=45)
    data = {"x": x, "g": g, "y": (rng.random(45) < 0.45 / (1 + np.exp(-2 * x))) & (g != "p")}
    with pytest.warns(rf.FitWarning, match="always 0 where 'g' is 'p'"):
        assert rf.glm("y ~ x + g", data, rf.binomial(link)).rank == 4


@pytest.mark.parametrize("seed", [72, 127, 599])
def test_separation_is_named_however_long_the_fit_takes(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(20, 5)), columns=list("abcde"))
    data["y"] = data.a + data.b + 0.4 * rng.normal(size=20) > 0
    with pytest.warns(rf.FitWarning, match="Separation"):
        rf.glm("y ~ .", data, "binomial")


def test_cell_means_fit_as_the_model_with_an_intercept_does():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 30).round(2)
    data = {"x": x, "g": list("pqr") * 10, "y": rng.poisson(0.3 + 2 * x)}
    fits = [rf.glm(f"y ~ {one} + g + x", data, rf.poisson("identity")) for one in "01"]
    assert fits[0].deviance == pytest.approx(fits[1].deviance)


def test_a_lower_peak_is_named_where_a_smaller_model_shows_it():
    family = rf.gaussian("inverse")
    data, _ = strong_effects(family, 1)
    small, large = (rf.glm(f"y^2 ~ {terms}", data, family) for terms in ("x", "x + g"))
    assert large.deviance > small.deviance
    for table in (lambda: rf.anova(small, large), lambda: rf.drop1(large)):
        with pytest.warns(rf.FitWarning, match="several peaks"):
            table()


def test_a_quasi_family_with_no_deviance_has_wald_intervals_and_no_search():
    with pytest.warns(rf.DataWarning, match="no true deviance"):
        fit = rf.glm("Days ~ Eth + Sex", rf.datasets.quine(), rf.quasi("log", "mu^2"))
    np.testing.assert_allclose(rf.confint(fit).mean(axis=1), fit.coef)
    with pytest.raises(rf.ModelError, match="no true deviance to search by"):
        rf.select(fit, criterion="p")


def test_a_start_with_names_goes_by_them():
    cars, once = rf.datasets.mtcars(), {"maxit": 1}
    with pytest.warns(rf.FitWarning, match="did not converge"):
        fits = [
            rf.glm("carb ~ wt", cars, "poisson", start=start, control=once)
            for start in ([1, 0.1], pd.Series({"wt": 0.1, "(Intercept)": 1}))
        ]
    assert fits[0].coef.equals(fits[1].coef)
