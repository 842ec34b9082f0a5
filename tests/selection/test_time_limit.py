"""Searches of subsets that stop early. A clock that ticks when read makes them repeatable."""

import _thread
import io
import itertools
import signal
import sys

import numpy as np
import pytest

import regformula as rf
from regformula import limits, progress
from regformula.numerics import branch_runner
from regformula.selection import deadline, subsets
from regformula.selection.selection import SearchInterrupted
from tests.support import numbers, quiet, synthetic


@pytest.fixture(autouse=True)
def ticking(monkeypatch):
    """Make each look at the clock take a second, and each slice of work very short."""
    branch_runner._Kernel.compile()
    monkeypatch.setattr(deadline, "perf_counter", itertools.count().__next__)
    monkeypatch.setattr(branch_runner, "_SOLO_SLICE", 600)
    monkeypatch.setattr(branch_runner, "_WORKER_SLICE", 600)


@pytest.fixture
def poor_start(monkeypatch):
    """Do without the stepwise models, among which the optimum nearly always is."""

    def smallest(self):
        return [next(subsets.space.smallest_first(self._scope))]

    monkeypatch.setattr(subsets._Attempt, "_stepwise_models", smallest)


def check_every_stop(full, criterion, **options):
    """Stop a search later and later. Gives the results that had not yet found the optimum."""
    sign, missed = -1 if criterion == "adj_r2" else 1, []
    exact = rf.best_subsets(full, criterion=criterion, **options)
    optimum = (sign * exact.to_frame()[criterion]).min()
    assert exact.exact and exact.gap == 0 and sign * exact.bound == pytest.approx(optimum)
    for seconds in (1, 3, 4, 5, 7, 10, 15, 25, 40, 10**6):
        result = rf.best_subsets(full, criterion=criterion, time_limit=seconds, **options)
        found = (sign * result._outcome.measures[criterion]).min()
        assert sign * result.bound <= optimum + 1e-8 <= found + 2e-8
        assert result.gap == pytest.approx(found - sign * result.bound, abs=1e-8)
        missed += [result] if found > optimum + 1e-8 else []
        if result.exact:
            assert list(result.to_frame()["formula"]) == list(exact.to_frame()["formula"])
            return missed
    raise AssertionError("The search never finished.")


@pytest.mark.parametrize("criterion", ["aic", "ebic", "cp", "adj_r2"])
def test_the_gap_covers_the_optimum(criterion, poor_start, monkeypatch):
    sides = (numbers(14), f"{numbers(9)} + a * x0 + b * x1", f"{numbers(11)} + I(x0 - x1) + a")
    rules = {"exclusive": [("x0", "x2"), ("x2", "x3", "x4")], "min_terms": 2, "max_terms": 7}
    missed = []
    for case, side in enumerate(sides):
        seed = 3 * len(criterion) + case
        monkeypatch.setattr(branch_runner, "_SOLO_SLICES", 1 if case == 1 else 10**6)
        options = {"per_size": seed % 4 < 2, **(rules if seed % 2 else {})}
        with quiet():
            full = rf.lm(f"y ~ {side}", synthetic(seed, n=50, p=14, rho=0.8, noise=4))
            missed += check_every_stop(full, criterion, **options)
    assert missed
    assert all(np.isfinite(result.gap) for result in missed)


@pytest.mark.parametrize(
    "fit, criterion",
    [
        (lambda side, d: rf.glm(f"event ~ {side}", d, "binomial"), "bic"),
        (lambda side, d: rf.glm(f"count ~ {side}", d, "quasipoisson"), "qaicc"),
        (lambda side, d: rf.coxph(f"Surv(w, event) ~ {side}", d), "aic"),
    ],
)
def test_the_gap_covers_the_optimum_of_refitted_models(fit, criterion, poor_start):
    full = fit(f"{numbers(5)} + a", synthetic(4, n=100))
    assert check_every_stop(full, criterion, exclusive=[("x0", "x1")], min_terms=1)


def test_the_gap_covers_the_optimum_of_models_tried_in_turn(poor_start, monkeypatch):
    monkeypatch.setattr(subsets, "_MOST_UNSORTED", 4)
    full = rf.glm(f"event ~ {numbers(5)}", synthetic(4, n=100), "binomial")
    exact = rf.best_subsets(full).to_frame()
    monkeypatch.setattr(limits, "MODELS_ITERATED", 1)
    monkeypatch.setattr(limits, "TREE_COLUMNS", 1)
    assert -np.inf < rf.best_subsets(full, time_limit=1).bound <= exact["aic"].min()
    assert list(rf.best_subsets(full, time_limit=99).to_frame()["formula"]) == list(
        exact["formula"]
    )


@pytest.mark.parametrize(
    "n, p, criterion, has_bound",
    [(300, 120, "bic", True), (300, 40, "press", False), (30, 60, "ebic", False)],
)
def test_a_search_past_the_limits_is_no_worse_than_stepwise(n, p, criterion, has_bound):
    data = synthetic(n=n, p=p).assign(y=lambda d: d.x7 - d.x20 + d.w)
    full = f"y ~ {numbers(p)}"
    with pytest.raises(rf.LimitError, match="time_limit"):
        rf.best_subsets(full, data, criterion=criterion)
    result = rf.best_subsets(full, data, criterion=criterion, time_limit=14)
    path = rf.select(full, data, method="both", criterion=criterion)
    assert result.to_frame()[criterion].min() <= path.to_frame()[criterion].min() + 1e-8
    assert not result.exact and "Not exact" in str(result)
    assert np.isfinite(result.gap) == has_bound


def test_repeats_get_the_same_time_and_say_when_it_ran_out():
    result = rf.best_subsets(f"y ~ {numbers(12)}", synthetic(p=12, noise=4), time_limit=3)
    with pytest.warns(rf.FitWarning, match="machine's speed"):
        rf.validate(result, rf.kfold(3))
    with pytest.warns(rf.FitWarning, match="In 2 resamples.*time_limit"):
        rf.stability(result, n_boot=2)
    with pytest.raises(rf.ModelError, match="stopped early"):
        rf.selective(result)


def test_a_search_that_finishes_in_time_is_like_any_other(cars):
    timed, plain = (rf.best_subsets("mpg ~ wt + hp + am", cars, time_limit=t) for t in (1e6, None))
    assert str(rf.selective(timed)) == str(rf.selective(plain))
    assert rf.validate(timed).rmse == rf.validate(plain).rmse


def test_ctrl_c_keeps_the_best_so_far_on_the_exception(monkeypatch):
    data, slices, show = synthetic(p=14, noise=4), itertools.count(), deadline.Deadline.show
    optimum = rf.best_subsets(f"y ~ {numbers(14)}", data).bound

    def interrupting(self, share_left):
        if next(slices) == 2:
            _thread.interrupt_main()
        show(self, share_left)

    monkeypatch.setattr(deadline.Deadline, "show", interrupting)
    # A job that a shell starts in the background ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            rf.best_subsets(f"y ~ {numbers(14)}", data)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert isinstance(caught.value, SearchInterrupted)
    result = caught.value.selection
    assert not result.exact and "by Ctrl-C" in str(result)
    assert result.bound <= optimum <= result.bound + result.gap
    with pytest.warns(rf.FitWarning, match="time_limit"):
        rf.validate(result, rf.kfold(2))


def test_the_bar_shows_the_share_ruled_out(monkeypatch):
    shares = []
    monkeypatch.setattr(branch_runner, "_COUNT_SECONDS", 0)
    monkeypatch.setattr(branch_runner, "_SOLO_SLICES", 10**6)
    monkeypatch.setattr(deadline.Deadline, "show", lambda _, left: shares.append(1 - left()))
    rf.best_subsets(f"y ~ {numbers(14)}", synthetic(p=14, noise=4))
    assert len(set(shares)) > 5 and shares == sorted(shares)
    assert shares[0] >= 0 and shares[-1] == 1

    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    with progress.share_bar("Best subsets", "of models ruled out") as bar:
        bar.update(0.25)
        assert str(bar).startswith("Best subsets: 25.0000% of models ruled out")
