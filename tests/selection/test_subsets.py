import itertools

import numpy as np
import pytest

import regformula as rf
from regformula import datasets
from regformula.numerics import branch_runner
from tests.support import criterion_of, legal_subsets, numbers, quiet, refit, synthetic

CRITERIA = ["aic", "aicc", "bic", "cp", "adj_r2", "press", "cv"]
FORMULAS = [
    "y ~ x0 + x1 + x2 + x3 + x4 + a + b",
    "y ~ x0 * a + x1 * x2 + b + x3",
    "y ~ x0 + x1 + I(x0 - x1) + x2 + I(2.54 * x2) + a + I(a == 'q')",
    "y ~ x0 + I(x0 + 1e-6 * x1) + x2 + I(x2 + 1e-3 * x3) + I(0 * x4 + 7) + b",
    "y ~ 0 + x0 + x1 + a + b + x2",
    "y ~ a/x0 + x1 + x1:b + x2",
]


@pytest.mark.parametrize("seed", range(2 * len(FORMULAS)))
def test_each_criterion_finds_what_brute_force_finds(seed):
    data, labels = synthetic(seed, n=48), np.arange(48) % 4
    with quiet():
        full = rf.lm(FORMULAS[seed % len(FORMULAS)], data, weights="w" if seed % 4 < 2 else None)
        force = [full.terms[1]] if seed % 3 == 0 else []
        fits = [refit(full, terms) for terms in legal_subsets(full.terms, force)]
    nbest, most = 1 + seed % 3, None if seed % 2 else 4
    fits = [fit for fit in fits if len(fit.terms) <= (most or 99)]
    for name in CRITERIA:
        scored = sorted((len(fit.terms), criterion_of(fit, name, full, labels)) for fit in fits)
        options = {"criterion": name, "nbest": nbest, "max_terms": most, "force": force}
        with quiet():
            by_size = rf.best_subsets(full, validation=rf.folds(labels), **options)
            overall = rf.best_subsets(full, validation=rf.folds(labels), per_size=False, **options)
        groups = itertools.groupby(scored, key=lambda pair: pair[0])
        expected = [pair for _, group in groups for pair in list(group)[:nbest]]
        found = [(len(m.terms), criterion_of(m, name, full, labels)) for m in by_size.models]
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)
        best = sorted(value for _, value in scored)[:nbest]
        found = sorted(criterion_of(m, name, full, labels) for m in overall.models)
        np.testing.assert_allclose(found, best, rtol=1e-7, atol=1e-7)
        assert criterion_of(by_size.best, name, full, labels) == pytest.approx(best[0], abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_loop_on_threads_equals_enumeration(seed, monkeypatch):
    monkeypatch.setattr(branch_runner, "_SOLO_SLICE", 1)
    branch_runner._Kernel.compile()
    data = synthetic(seed, n=40 + 30 * (seed % 3), p=12, rho=(0, 0.6, 0.97)[seed % 3], noise=3)
    formula = f"y ~ {numbers(12)}" if seed % 2 else f"y ~ {numbers(8)} + a * x0 + b * x1 + x2:x3"
    name = ("aic", "bic", "cp", "aicc")[seed // 3]
    everything = rf.best_subsets(formula, data, nbest=None, criterion=name)
    values, sizes = everything._outcome.measures[name], everything._outcome.measures["n_terms"]
    expected = [value for size in np.unique(sizes) for value in values[sizes == size][:2]]
    found = rf.best_subsets(formula, data, nbest=2, criterion=name)
    np.testing.assert_allclose(found._outcome.measures[name], expected, rtol=1e-9)
    assert found.n_evaluated < len(values)
    overall = rf.best_subsets(formula, data, nbest=5, per_size=False, criterion=name)
    np.testing.assert_allclose(
        np.sort(overall._outcome.measures[name]), np.sort(values)[:5], rtol=1e-9
    )


def test_empty_cells_and_hierarchy():
    with quiet():
        full = rf.lm("log(Days + 2.5) ~ (Eth + Age + Lrn)^3 + Sex", datasets.quine())
        fits = [refit(full, terms) for terms in legal_subsets(full.terms)]
    found = rf.best_subsets(full).to_frame()
    for size, aic in zip(found["n_terms"], found["aic"]):
        assert aic == pytest.approx(min(rf.extractAIC(f).aic for f in fits if len(f.terms) == size))


@pytest.mark.parametrize("family, response", [("binomial", "event"), ("poisson", "count")])
def test_glm_subsets_equal_brute_force(family, response):
    full = rf.glm(f"{response} ~ x0 * a + x1 + x2 + x3", synthetic(3, n=150), family)
    fits = [refit(full, terms) for terms in legal_subsets(full.terms)]
    found = rf.best_subsets(full, criterion="aicc").to_frame()
    assert list(found["n_terms"]) == list(range(7))
    for size, value in zip(found["n_terms"], found["aicc"]):
        assert value == pytest.approx(min(rf.AICc(f) for f in fits if len(f.terms) == size))


def test_surgical_unit():
    result = rf.best_subsets(
        "log(y) ~ bcs + pindex + enzyme_test + liver_test", datasets.surgical()
    )
    row = result.to_frame().iloc[3]
    assert row["formula"] == "log(y) ~ bcs + pindex + enzyme_test"
    assert list(row[["rss", "aic", "bic", "press"]]) == pytest.approx(
        [3.109, -146.161, -138.205, 3.914], abs=5e-4
    )


def test_the_smallest_exact_model_wins_among_many_terms():
    data = synthetic(1, n=80, p=30).assign(y=lambda d: 2 * d.x3 - d.x17)
    with pytest.warns(rf.FitWarning, match="perfect"):
        result = rf.best_subsets(f"y ~ {numbers(30)}", data)
    assert result.best.terms == ("x3", "x17")
    assert result.models[3].terms == ("x0", "x3", "x17")


def test_more_columns_than_rows():
    data = synthetic(2, n=9, p=11)
    with quiet():
        result = rf.best_subsets(f"y ~ {numbers(11)}", data, criterion="aic")
    assert max(fit.rank for fit in result.models) == 8
    pairs = itertools.combinations(data.columns[:11], 2)
    least = min(rf.lm(f"y ~ {a} + {b}", data).deviance for a, b in pairs)
    assert result.models[2].deviance == pytest.approx(least)


def test_powers_keep_their_base_unless_told_otherwise(cars):
    formula = "mpg ~ I(wt^3) + I(wt^2) + wt"
    kept = rf.best_subsets(formula, cars, nbest=None)
    assert [fit.terms for fit in kept.models][1:3] == [("wt",), ("I(wt^2)", "wt")]
    assert len(kept.models) == 4
    assert len(rf.best_subsets(formula, cars, nbest=None, power_hierarchy=False).models) == 8


@pytest.mark.parametrize(
    "p, options",
    [(150, {}), (40, {"criterion": "press"}), (40, {"criterion": "cv"}), (25, {"nbest": None})],
)
def test_a_search_past_the_limit_is_refused_with_a_remedy(p, options):
    with pytest.raises(rf.LimitError, match="max_terms"):
        rf.best_subsets(f"y ~ {numbers(p)}", synthetic(n=300, p=p), **options)


def test_few_terms_from_many_candidates():
    data = synthetic(n=200, p=150).assign(y=lambda d: d.x7 - d.x120 + 0.1 * d.w)
    assert rf.best_subsets(f"y ~ {numbers(150)}", data, max_terms=2).best.terms == ("x7", "x120")


def test_p_cannot_rank_subsets(cars):
    with pytest.raises(rf.ArgumentError, match="nested"):
        rf.select("mpg ~ .", cars, method="all", criterion="p")


@pytest.mark.parametrize("seed", [4, 8, 69, 120, 133])
def test_glm_subsets_where_full_steps_overshoot(seed):
    rng = np.random.default_rng(seed)
    data = {name: rng.standard_t(3, 25) for name in "xzu"}
    data["y"] = rng.random(25) < 1 / (1 + np.exp(-2 * data["x"] - data["z"]))
    with quiet():
        full = rf.glm("y ~ x + I(x^2) + I(x^3) + z + u + x:z", data, "binomial")
        found, every = (rf.best_subsets(full, nbest=nbest).to_frame() for nbest in (1, None))
    # R's iterations end at a deviance above 140 on these data, where the null model's is under 35.
    assert full.deviance <= every["deviance"].min() + 1e-2
    np.testing.assert_allclose(found["aic"], every.groupby("n_terms")["aic"].min())


@pytest.mark.parametrize("criterion", ["press", "cv"])
def test_a_model_with_more_columns_than_rows_counts_by_its_rank(criterion):
    data = synthetic(5, n=12).assign(y=lambda d: 5 * (d.a == "q") + d.x0 + 0.1 * d.w)
    data = data.assign(**{f"a{i}": data["a"] for i in range(6)})
    formula = "y ~ x0 + x1 + " + " + ".join(f"a{i}" for i in range(6))
    options = {"criterion": criterion, "validation": rf.kfold(6)}
    with quiet():
        found, every = (rf.best_subsets(formula, data, nbest=k, **options) for k in (1, None))
    column = "press" if criterion == "press" else "rmse"
    least = every.to_frame().groupby("n_terms")[column].min()
    np.testing.assert_allclose(found.to_frame()[column], least)
