from pathlib import Path

import numpy as np
import pytest

import regformula as rf
from benchmarks.accuracy import correct_digits, measure

NIST = Path(__file__).parents[3] / "shared" / "nist"
# The digits of the exact solution, once the data are rounded to doubles.
CEILINGS = {
    "Norris": 14.1, "Pontius": 13.5, "NoInt1": 14.7, "NoInt2": 15, "Filip": 7.6, "Longley": 14.6,
    "Wampler1": 15, "Wampler2": 13.2, "Wampler3": 15, "Wampler4": 15, "Wampler5": 15,
    "SiRstv": 13.1, "AtmWtAg": 10.2, "SmLs01": 15, "SmLs02": 15, "SmLs03": 15, "SmLs04": 10.4,
    "SmLs05": 10.2, "SmLs06": 10.2, "SmLs07": 4.4, "SmLs08": 4.2, "SmLs09": 4.2,
}  # fmt: skip


@pytest.mark.skipif(not NIST.exists(), reason="needs NIST's data in ../shared/nist")
@pytest.mark.parametrize("name", CEILINGS)
def test_nist(name):
    digits = measure(NIST, name)
    assert digits.get("F", digits.get("coefficients")) >= CEILINGS[name] - 1
    assert digits.get("standard errors", 15) >= (7 if name == "Filip" else 13)


@pytest.mark.parametrize("seed", range(5))
def test_large_residuals_on_an_ill_conditioned_design(seed):
    # Sixth differences are orthogonal to every quintic, so the exact coefficients are all 1.
    rng, x = np.random.default_rng(seed), np.arange(21.0)
    noise = np.convolve(rng.integers(-(10**6), 10**6, 15), [1, -6, 15, -20, 15, -6, 1])
    order = rng.permutation(21)
    data = {"x": x[order], "y": (np.polyval(np.ones(6), x) + noise)[order]}
    assert correct_digits(rf.lm("y ~ poly(x, 5, raw=TRUE)", data).coef, np.ones(6)) >= 14
