"""`min_terms`, `max_terms` and `exclusive`, held against filtering every model."""

import itertools

import numpy as np
import pytest

import regformula as rf
from regformula import datasets
from regformula.numerics import branch_runner
from regformula.selection.constraints import Constraints, rivals_of
from tests.support import legal_subsets, numbers, quiet, refit, synthetic

SIDES = [
    f"{numbers(7)} + a + b",
    "x0 * a + x1 * x2 + b + x3 + x1:a",
    "x0 + x1 + I(x0 - x1) + x2 + I(2.54 * x2) + a + I(a == 'q') + x3",
    "0 + x0 + x1 + a + b + x2 + x3",
]


def meets(terms, min_terms=0, max_terms=99, exclusive=(), force=()):
    apart = all(len(set(group) & set(terms)) <= 1 for group in exclusive)
    return apart and min_terms <= len(terms) <= max_terms and set(force) <= set(terms)


def random_constraints(seed, terms):
    """Draw groups that may overlap, and sizes around those of a model that meets them."""
    rng = np.random.default_rng(seed)
    groups = [
        tuple(rng.choice(terms, rng.integers(2, 4), replace=False).tolist())
        for _ in range(rng.integers(1, 5))
    ]
    legal = [each for each in legal_subsets(terms) if meets(each, exclusive=groups)]
    model = legal[rng.integers(len(legal))]
    return {
        "exclusive": groups,
        "min_terms": max(len(model) - int(rng.integers(4)), 0),
        "max_terms": len(model) + int(rng.integers(4)),
        "force": list(model[: rng.integers(2)]),
    }


def check_against_filtering(full, criterion, rules, **options):
    column = {"cv": "rmse"}.get(criterion, criterion)
    search = lambda **more: rf.best_subsets(full, criterion=criterion, **options, **more)  # noqa: E731
    every = search(nbest=None, force=rules["force"])
    labels, trail = full.terms, every._outcome.trail
    is_legal = [meets([labels[i] for i in model], **rules) for model in trail.models]
    legal = every.to_frame()[is_legal]
    assert list(search(nbest=None, **rules).to_frame()["formula"]) == list(legal["formula"])
    by_size, overall = search(nbest=2, **rules), search(nbest=3, per_size=False, **rules)
    np.testing.assert_allclose(by_size.to_frame()[column], legal.groupby("n_terms").head(2)[column])
    np.testing.assert_allclose(sorted(overall.to_frame()[column]), sorted(legal[column])[:3])
    formulas = {*by_size.to_frame()["formula"], *overall.to_frame()["formula"]}
    assert formulas <= set(legal["formula"])


@pytest.mark.parametrize("seed", range(10))
def test_least_squares_subsets_equal_brute_force(seed):
    with quiet():
        full = rf.lm(f"y ~ {SIDES[seed % 4]}", synthetic(seed, n=48, p=7))
        criterion = ("aic", "ebic", "cp", "press", "cv")[seed % 5]
        check_against_filtering(full, criterion, random_constraints(seed, full.terms))


@pytest.mark.parametrize("seed", range(4))
def test_the_compiled_loop_on_threads_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(branch_runner, "_SOLO_SLICE", 1)
    branch_runner._Kernel.compile()
    full = rf.lm(f"y ~ {numbers(7)} + a * x0 + b + x2:x3", synthetic(seed, p=7, noise=3))
    with quiet():
        check_against_filtering(full, "bic", random_constraints(seed, full.terms))


@pytest.mark.parametrize(
    "seed, fit, criterion",
    [
        (0, lambda side, d: rf.glm(f"event ~ {side}", d, "binomial"), "aicc"),
        (1, lambda side, d: rf.glm(f"count ~ {side}", d, "quasipoisson"), "qaic"),
        (2, lambda side, d: rf.coxph(f"Surv(w, event) ~ {side}", d), "bic"),
        (3, lambda side, d: rf.multinom(f"b ~ {side}", d), "aic"),
    ],
)
def test_refitted_subsets_equal_brute_force(seed, fit, criterion):
    full = fit("x0 * a + x1 + x2 + x3", synthetic(seed, n=120))
    with quiet():
        check_against_filtering(full, criterion, random_constraints(seed, full.terms))


def test_an_exact_fit_keeps_to_the_constraints():
    data = synthetic(1, p=12).assign(y=lambda d: 2 * d.x3 - d.x7)
    rules = {"exclusive": [("x0", "x1", "x2"), ("x3", "x4")], "min_terms": 3}
    with quiet():
        result = rf.best_subsets(f"y ~ {numbers(12)}", data, **rules)
    assert [len(model.terms) for model in result.models] == list(range(3, 10))
    assert all(meets(m.terms, **rules) and m.deviance < 1e-20 for m in result.models)


def test_constraints_prune_what_could_not_be_filtered():
    data = synthetic(n=200, p=36)
    groups = [[f"x{j}" for j in range(first, first + 12)] for first in (0, 12, 24)]
    for options in ({"nbest": None}, {"criterion": "press"}, {"criterion": "bic"}):
        result = rf.best_subsets(f"y ~ {numbers(36)}", data, exclusive=groups, **options)
        assert result.n_evaluated <= 2 * 13**3
    large = rf.best_subsets(f"y ~ {numbers(36)}", data, criterion="press", min_terms=35)
    assert large.n_evaluated == 37


@pytest.mark.parametrize("seed", range(20))
def test_the_most_terms_that_can_meet(seed):
    rng = np.random.default_rng(seed)
    groups = [rng.choice(9, 2, replace=False).tolist() for _ in range(seed)]
    constraints = Constraints(rivals=rivals_of(groups, [frozenset()] * 9))
    subsets = (each for size in range(10) for each in itertools.combinations(range(9), size))
    expected = max(len(each) for each in subsets if meets(each, exclusive=groups))
    assert constraints.most_together(range(9)) == expected


@pytest.mark.parametrize("seed", range(6))
def test_a_path_ends_at_a_legal_model_that_no_legal_move_improves(seed):
    full = rf.lm(f"y ~ {SIDES[seed % 2]}", synthetic(seed, p=7))
    rules, method = random_constraints(seed, full.terms), ("backward", "forward", "both")[seed % 3]
    legal = [set(each) for each in legal_subsets(full.terms) if meets(each, **rules)]
    with quiet():
        ends = {method: rf.select(full, method=method, **rules).best}
        scope = {"lower": rules.pop("force"), "upper": full}
        start = refit(full, legal_subsets(full.terms, scope["lower"])[7 * seed % 40])
        by_step = rf.step(start, scope, trace=0, **rules)
    for direction, best in [*ends.items(), ("both", by_step)]:
        chosen = {
            next(t for t in full.terms if set(t.split(":")) == set(u.split(":")))
            for u in best.terms
        }
        assert chosen in legal
        sizes = {"backward": [-1], "forward": [1], "both": [-1, 1]}[direction]
        for other in legal:
            if len(other ^ chosen) == 1 and len(other) - len(chosen) in sizes:
                assert rf.AIC(refit(full, other)) >= rf.AIC(best) - 1e-7


def test_a_path_avoids_a_term_that_would_leave_too_few(cars):
    rules = {"exclusive": [("wt", "hp"), ("wt", "qsec")], "min_terms": 2}
    for method in ("forward", "backward", "both"):
        assert rf.select("mpg ~ wt + hp + qsec", cars, method=method, **rules).best.terms == (
            "hp",
            "qsec",
        )
    assert rf.step(rf.lm("mpg ~ wt", cars), "~ . + hp + qsec", trace=0, **rules).terms == (
        "hp",
        "qsec",
    )


def test_models_that_break_the_constraints_are_marked_and_never_preferred(cars):
    result = rf.select("mpg ~ wt + hp + qsec", cars, max_terms=1, validation=rf.kfold(4))
    assert "\n1x" in str(result)
    assert (
        set(result.preferences()["formula"]) == {result.best_by_validation.formula} == {"mpg ~ wt"}
    )
    assert list(result.ranking().to_frame().index) == list(rf.average(result).weights.index) == [2]


def test_r_s_own_scoring_mends_a_glm_too():
    full = rf.glm("Days ~ Eth + Age + Lrn + Sex", datasets.quine(), "poisson")
    assert rf.step(full, trace=0, max_terms=2).terms == rf.select(full, max_terms=2).best.terms


@pytest.mark.parametrize("method", ["backward", "both", "all"])
def test_repeats_keep_the_constraints(cars, method):
    rules = {"exclusive": [("wt", "disp", "cyl")], "min_terms": 3, "max_terms": 3}
    result = rf.select("mpg ~ wt + disp + cyl + hp + am + qsec", cars, method=method, **rules)
    for shares in (
        rf.validate(result, rf.kfold(4)).inclusion,
        rf.stability(result, n_boot=8).inclusion,
    ):
        assert shares.sum() == pytest.approx(3)
        assert shares[["wt", "disp", "cyl"]].sum() <= 1 + 1e-9


@pytest.mark.parametrize(
    "rules, message",
    [
        ({"min_terms": 3, "max_terms": 2}, "above `max_terms`"),
        ({"min_terms": 5}, "more than 4 terms"),
        ({"min_terms": 3, "exclusive": [("wt", "hp")]}, "more than 2 terms"),
        ({"max_terms": 2, "force": ["wt:hp"]}, "3 terms must stay"),
        ({"exclusive": [("wt", "hp")], "force": ["wt:hp"]}, "'wt', 'hp', 'wt:hp' must stay"),
        ({"exclusive": [("wt", "qsec")]}, "'qsec', which the model lacks"),
        ({"exclusive": [("wt",)]}, "two or more terms"),
        ({"exclusive": "wt"}, "groups of terms"),
        ({"min_terms": 1.5}, "whole number"),
    ],
)
def test_impossible_constraints_are_explained(cars, rules, message):
    for method in ("backward", "all"):
        with pytest.raises(rf.RegformulaError, match=message):
            rf.select("mpg ~ wt * hp + am", cars, method=method, **rules)


def test_step_says_when_it_cannot_mend_its_start(cars):
    start = rf.lm("mpg ~ wt + hp + am", cars)
    with pytest.raises(rf.ArgumentError, match="forward search drops nothing"):
        rf.step(start, "~ . + qsec", direction="forward", max_terms=2, trace=0)
    with pytest.raises(rf.ModelError, match="more `steps`"):
        rf.step(start, steps=1, max_terms=1, trace=0)
    with pytest.raises(rf.ModelError, match="Lower `min_terms`"):
        rf.select("mpg ~ wt + hp + qsec + drat", cars[:6], criterion="aicc", min_terms=3)


def test_a_power_that_excludes_its_base_is_pointed_out(cars):
    with pytest.warns(rf.FormulaWarning, match="power_hierarchy=False"):
        rf.best_subsets("mpg ~ wt + I(wt^2)", cars, exclusive=[("wt", "I(wt^2)")])
