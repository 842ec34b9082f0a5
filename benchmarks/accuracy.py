"""Correct digits on NIST's Statistical Reference Datasets.

Usage: python -m benchmarks.accuracy FOLDER

The folder has one CSV file per set, and certified.json with each set's `formula`, `F`, and for the
regressions `coef` and `se`.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import regformula as rf


def correct_digits(values, certified):
    """Give the least log relative error, up to 15. The error is absolute where the truth is 0."""
    errors = np.abs(np.subtract(values, certified)) / np.where(certified, np.abs(certified), 1)
    return float(-np.log10(max(np.max(errors), 1e-15)))


def measure(folder, name):
    """Give the correct digits of the coefficients, their standard errors, and F."""
    truth = json.loads(Path(folder, "certified.json").read_text("utf-8"))[name]
    data = pd.read_csv(Path(folder, f"{name}.csv"), dtype=str).map(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rf.FitWarning)
        fit = rf.lm(truth["formula"], data)
    if "coef" not in truth:
        both = [rf.anova(fit)["F value"].iloc[0], rf.summary(fit).fstatistic.value]
        return {"F": correct_digits(both, [truth["F"]] * 2)}
    table = fit.to_frame()
    return {
        "coefficients": correct_digits(table["Estimate"], truth["coef"]),
        "standard errors": correct_digits(table["Std. Error"], truth["se"]),
    }


if __name__ == "__main__":
    names = json.loads(Path(sys.argv[1], "certified.json").read_text("utf-8"))
    print(pd.DataFrame({name: measure(sys.argv[1], name) for name in names}).T.round(1))
