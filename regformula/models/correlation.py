"""The correlations between a model's estimates, and R's way of printing them."""

import numpy as np
import pandas as pd

from regformula.protocols.kind import Fit
from regformula.tables.numbers import round_decimals
from regformula.tables.table import Grid, Part


def correlations(fit: Fit) -> pd.DataFrame:
    """Correlate the parameters that are not aliased."""
    estimable = np.flatnonzero(~np.isnan(fit.estimates.values))
    unscaled = fit.estimates.covariance._replace(sigma=1.0)
    directions = (unscaled.root / unscaled.errors[:, None])[estimable]
    matrix = np.clip(unscaled._replace(root=directions).matrix, -1, 1)
    np.fill_diagonal(matrix, 1)
    names = [fit.names[i] for i in estimable]
    return pd.DataFrame(matrix, names, names)


def correlation_parts(matrix: pd.DataFrame) -> list[Part]:
    """Lay out the lower triangle, if there is one."""
    names, values = list(matrix.index), round_decimals(matrix, 2)
    if len(names) < 2:
        return []
    width = len("-0.00" if np.any(values < 0) else "0.00")
    columns = [
        [name, *[" " * width] * j, *(f"{value:z{width}.2f}" for value in values[j + 1 :, j])]
        for j, name in enumerate(names[:-1])
    ]
    grid = Grid([["", *names[1:]], *columns], left=[True] * len(names))
    return ["", "Correlation of Coefficients:", grid]
