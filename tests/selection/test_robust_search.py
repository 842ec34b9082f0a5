import pickle

import numpy as np
import pytest

import regformula as rf
from regformula import ArgumentError, FitWarning, ModelError, clustered
from tests.support import held_out_predictions, refit, synthetic

TERMS = ["x0", "x1", "x2", "x3", "a", "x0:a"]
KINDS = [
    (rf.lm, "y", "HC3"),
    (rf.lm, "y", clustered("firm")),
    (lambda *given: rf.glm(*given, "poisson"), "count", rf.vcovHC),
    (rf.polr, "cut(y, c(-Inf, -1, 1, Inf))", clustered("firm")),
    (lambda *given: rf.coxph(*given, weights="w"), "Surv(exp(y), w < 1.7)", "HC0"),
]


def panel(seed):
    data = synthetic(seed, n=120, noise=2)
    return data.assign(firm=np.arange(120) % 15, y=data.y * np.exp(data.x1 / 2))


def term_set(model):
    return {term.replace("a:x0", "x0:a") for term in model.terms}


def by_hand(full, vcov, *, forward):
    """Give the models visited, and the p-value of each move."""
    path, p_values = [refit(full, []) if forward else full], []
    test = "F" if full._fit.kind.function == "lm" or "clustered" in repr(vcov) else "Chisq"
    while True:
        terms = term_set(path[-1])
        if forward:
            movable = [t for t in TERMS if t not in terms and (t != "x0:a" or {"x0", "a"} <= terms)]
        else:
            movable = [t for t in terms if not ("x0:a" in terms and t in ("x0", "a"))]
        others = [refit(full, sorted(terms ^ {t}, key=TERMS.index)) for t in movable]
        found = [rf.waldtest(path[-1], m, vcov=vcov, test=test).iloc[1, -1] for m in others]
        if not found or (min(found) >= 0.2 if forward else max(found) <= 0.2):
            return path, p_values
        best = np.argmin(found) if forward else np.argmax(found)
        path.append(others[best])
        p_values.append(found[best])


@pytest.mark.parametrize("method", ["backward", "forward"])
@pytest.mark.parametrize("case", range(len(KINDS)))
def test_the_path_is_that_of_waldtest(case, method):
    function, response, vcov = KINDS[case]
    full = function(f"{response} ~ {' + '.join(TERMS)}", panel(case))
    found = rf.select(full, method=method, criterion="p", alpha=0.2, vcov=vcov)
    path, p_values = by_hand(full, vcov, forward=method == "forward")
    assert list(map(term_set, found.models)) == list(map(term_set, path))
    assert p_values and np.allclose(found.to_frame()["p"][1:], p_values, 1e-4)
    assert "Moves are tested by Wald's test. Covariance: " in str(found)


def test_the_trace_shows_the_tests_that_decide(cars, capsys):
    fit = rf.lm("mpg ~ wt + drat", cars)
    best = rf.step(fit, criterion="p", vcov="HC3")
    trace = capsys.readouterr().out
    # lmtest's waldtest gives drat an F of 1.0155.
    assert "1.0155" in trace and "Covariance: HC3" in trace and "HC3" in str(best.anova)


def test_validation_repeats_the_robust_search():
    data, labels = panel(1), np.arange(120) % 3
    full = rf.lm(f"y ~ {' + '.join(TERMS)}", data)

    def search(fit):
        return rf.step(fit, criterion="p", alpha=0.2, vcov=clustered("firm"), trace=0)

    best = pickle.loads(pickle.dumps(search(full)))
    found = rf.validate(best, rf.folds(labels)).predictions["predicted"]
    assert np.allclose(found, held_out_predictions(full, data, labels, search))
    assert rf.stability(best, n_boot=3).inclusion.max() > 0


def test_a_term_with_no_test_stays(cars):
    with pytest.warns(FitWarning, match=r"'poly\(hp, 3\)' has no test"):
        found = rf.select("mpg ~ poly(hp, 3) + drat", cars, criterion="p", vcov=clustered("cyl"))
    assert "poly(hp, 3)" in found.best.terms


def test_what_is_refused(cars):
    fit = rf.lm("mpg ~ wt + drat", cars)
    cases = [
        (lambda: rf.select(fit, vcov="HC3"), ArgumentError, "Add criterion='p'"),
        (lambda: rf.step(fit, vcov="HC3"), ArgumentError, "Add criterion='p'"),
        (lambda: rf.select(fit, criterion="p", vcov=rf.vcovHC(fit)), ArgumentError, "One matrix"),
        (lambda: rf.step(fit, criterion="p", vcov="HC3", test="F"), ArgumentError, "`test`"),
        (lambda: rf.selective(rf.select(fit, criterion="p", vcov="HC3")), ModelError, "robust"),
    ]
    for call, error, message in cases:
        with pytest.raises(error, match=message):
            call()
    with pytest.raises(ModelError, match="no Wald test"):
        rf.select("mpg ~ 0 + factor(am) + factor(cyl)", cars, criterion="p", vcov="HC1")


def test_the_summary_of_a_search_shows_its_own_standard_errors():
    result = rf.select("y ~ x0 + x1", panel(0), criterion="p", vcov=clustered("firm"))
    robust, usual = (
        rf.summary(result.models[0], vcov=vcov).coefficients["Std. Error"]["x0"]
        for vcov in (clustered("firm"), None)
    )
    row = next(line for line in str(rf.summary(result)).splitlines() if line.startswith("x0 "))
    assert float(row.split()[2]) == pytest.approx(robust, abs=1e-4) != usual
