"""Synthetic data for the benchmarks."""

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz


def simulate(n, p, active, *, rho=0.5, noise=3, factors=0, binary=False, seed=0):
    """Draw `p` AR(1) predictors, of which `active` have an effect of +1 or -1, and a response.

    Each factor has five levels, and every other factor has an effect.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) @ np.linalg.cholesky(toeplitz(rho ** np.arange(p))).T
    mean = X[:, rng.choice(p, active, replace=False)] @ rng.choice([-1.0, 1.0], active)
    columns = {f"x{j}": X[:, j] for j in range(p)}
    for j in range(factors):
        level = rng.integers(5, size=n)
        columns[f"f{j}"] = pd.Categorical.from_codes(level, list("abcde"))
        if j % 2 == 0:
            mean += level / 2
    if binary:
        columns["y"] = (rng.random(n) < 1 / (1 + np.exp(-0.4 * mean))).astype(int)
    else:
        columns["y"] = mean + noise * rng.normal(size=n)
    return pd.DataFrame(columns)
