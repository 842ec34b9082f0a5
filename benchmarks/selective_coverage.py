"""Simulates how often `selective` and the ordinary summary err, after a search.

Usage: python -m benchmarks.selective_coverage [REPLICATES]

The predictors are synthetic and fixed, and each replicate draws new normal errors. A coefficient's
target is that of the true mean's projection on the chosen columns; it is null where that is zero.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd

import regformula as rf
from benchmarks.workloads import simulate


class Scenario(NamedTuple):
    name: str
    rho: float
    factors: int
    effects: dict[str, float]
    formula: str
    options: dict


_EFFECTS = {"x0": 0.6, "x3": -0.4}
SCENARIOS = [
    Scenario("Noise; backward AIC", 0, 0, {}, "y ~ .", {}),
    Scenario("Effects; backward AIC", 0, 0, _EFFECTS, "y ~ .", {}),
    Scenario(
        "Effects, correlation 0.7; both by BIC",
        0.7,
        0,
        _EFFECTS,
        "y ~ .",
        {"method": "both", "criterion": "bic"},
    ),
    Scenario(
        "Effects, factors, an interaction; backward AICc",
        0.4,
        2,
        _EFFECTS,
        "y ~ . + x0:f0",
        {"criterion": "aicc"},
    ),
    Scenario(
        "Effects, factors; forward by p < 0.15",
        0.4,
        2,
        _EFFECTS,
        "y ~ .",
        {"method": "forward", "criterion": "p", "alpha": 0.15},
    ),
]


def replicate(scenario, data, seed):
    """Give, by method, the counts of null tests, false rejections, intervals and covering ones."""
    mean = data[list(scenario.effects)].to_numpy() @ list(scenario.effects.values())
    noise = np.random.default_rng(seed).normal(size=len(data))
    best = rf.select(scenario.formula, data.assign(y=mean + noise), **scenario.options).best
    target = np.linalg.lstsq(rf.model_matrix(best), mean, rcond=None)[0][1:]
    null, counts = np.abs(target) < 1e-9, []
    naive = np.column_stack([best.to_frame().iloc[:, 3], rf.confint(best)])
    tables = [rf.selective(best, sigma=sigma)[["p", "lower", "upper"]] for sigma in (1, None)]
    for table in (*tables, naive):
        p, lower, upper = np.asarray(table)[1:].T
        covered = (lower <= target) & (target <= upper)
        counts.append([null.sum(), (p[null] < 0.05).sum(), len(p), covered.sum()])
    return counts


def rates(scenario, replicates):
    """Give the rates of false rejection and of coverage, with their simulation errors."""
    data = simulate(60, 8, 0, rho=scenario.rho, factors=scenario.factors, seed=1)
    counts = np.array([replicate(scenario, data, seed) for seed in range(replicates)])
    columns = {}
    for name, total, hits in (
        ("rejection", counts[..., 0], counts[..., 1]),
        ("coverage", counts[..., 2], counts[..., 3]),
    ):
        columns[name] = rate = hits.sum(axis=0) / total.sum(axis=0)
        # The coefficients of one replicate are dependent, so replicates are the sampling units.
        columns[f"{name} error"] = np.linalg.norm(hits - rate * total, axis=0) / total.sum(axis=0)
    return pd.DataFrame(columns, ["Known sigma", "Estimated sigma", "Naive"])


def main(replicates):
    with ProcessPoolExecutor() as pool:
        tables = list(pool.map(rates, SCENARIOS, [replicates] * len(SCENARIOS)))
    for name in ("rejection", "coverage"):
        print(f"\n| {name.title()}, % | {' | '.join(tables[0].index)} |\n|---|--:|--:|--:|")
        for scenario, table in zip(SCENARIOS, tables):
            pairs = 100 * table[[name, f"{name} error"]].to_numpy()
            print(f"| {scenario.name} | {' | '.join(f'{a:.1f} ({b:.1f})' for a, b in pairs)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
