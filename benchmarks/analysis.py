"""Times robust covariances against their fit, and a bootstrap of logistic searches.

Usage: python -m benchmarks.analysis
"""

import tempfile
from pathlib import Path

import numpy as np

import regformula as rf
from benchmarks.timing import in_python
from benchmarks.workloads import simulate


def _covariances():
    data, rng = simulate(10**6, 50, 10), np.random.default_rng(0)
    formula = "y ~ " + " + ".join(data.columns.drop("y"))
    for name, count in {"year": 50, "firm": 10_000, "person": 250_000}.items():
        data[name] = rng.integers(count, size=len(data))
    data["unit"], data["wave"] = np.divmod(np.arange(len(data)), 50)
    fit = rf.lm(formula, data)
    jobs = {
        "HC3": lambda: rf.vcovHC(fit),
        "50 clusters": lambda: rf.vcovCL(fit, "year"),
        "10,000 clusters": lambda: rf.vcovCL(fit, "firm"),
        "250,000 clusters": lambda: rf.vcovCL(fit, "person"),
        "Two ways, a panel of 20,000 by 50": lambda: rf.vcovCL(fit, "unit + wave"),
        "Two ways, 10,000 and 50": lambda: rf.vcovCL(fit, "firm + year"),
    }
    print("| Covariance | Time | The fit's | Ratio | Peak MiB |\n|---|--:|--:|--:|--:|")
    for name, work in jobs.items():
        fitting, timing = in_python(lambda: rf.lm(formula, data)).seconds, in_python(work)
        times = f"{timing.seconds:.2f} s | {fitting:.2f} s | {timing.seconds / fitting:.1f}"
        print(f"| {name} | {times} | {timing.peak:.0f} |", flush=True)


def _others(folder):
    def search(seed):
        data = simulate(1000, 15, 5, response="binary", seed=seed)
        return rf.step(rf.glm("y ~ .", data, "binomial"), trace=0)

    def validated(best):
        result = rf.validate(best, rf.bootstrap(200))
        return result.auc, result.calibration_slope

    searches, path = [search(seed) for seed in range(3)], Path(folder, "model.json")
    wide = rf.lm("y ~ .", simulate(5000, 500, 20))
    jobs = {
        f"Bootstrap of 200 logistic searches, 1,000 x 15, seed {seed}": lambda b=best: validated(b)
        for seed, best in enumerate(searches)
    }
    jobs["`save`, 500 predictors"] = lambda: wide.save(path)
    jobs["`read_model` of that"] = lambda: rf.read_model(path)
    print("\n| Call | Time | Peak MiB |\n|---|--:|--:|")
    for name, work in jobs.items():
        timing = in_python(work)
        print(f"| {name} | {timing.seconds:.2f} s | {timing.peak:.0f} |", flush=True)


if __name__ == "__main__":
    _covariances()
    with tempfile.TemporaryDirectory() as folder:
        _others(folder)
