"""Runs one R script in R, and its port in Python, and compares what they print."""

import contextlib
import io
import json
import os
import re
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import regformula

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


class Case(NamedTuple):
    """A script with formulas in «guillemets», and `R ⟂ Python` on lines that differ."""

    data: str
    script: str

    def _side(self, side):
        return "\n".join(line.split("⟂")[side].strip() for line in self.script.strip().splitlines())

    @property
    def r(self):
        return re.sub("[«»]", "", self._side(0))

    @property
    def python(self):
        return re.sub("«(.*?)»", lambda match: repr(match[1]), self._side(-1))


def run_r(cases):
    """Give R's output for each case, and the data sets by name."""
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "cases.json"), Path(folder, "results.json")
        given.write_text(json.dumps([{"data": case.data, "r": case.r} for case in cases]))
        subprocess.run([RSCRIPT, Path(__file__).with_name("run.R"), given, taken], check=True)
        results = json.loads(taken.read_text("utf-8"))
    return results["outputs"], {name: _frame(**each) for name, each in results["data"].items()}


def _frame(index, columns):
    def column(values, levels, ordered):
        if levels:
            return pd.Categorical(values, levels, ordered)
        return np.array(values, dtype=float)

    return pd.DataFrame({name: column(**each) for name, each in columns.items()}, index)


def _show(values, tolerance=1e-6):
    print("values", tolerance, *np.asarray(values, dtype=float).ravel())


def _show_matrix(matrix):
    print(" | ".join(matrix.columns))
    _show(np.sin(np.arange(1, len(matrix) + 1)) @ matrix.to_numpy())


def run_python(case, data):
    names = {**vars(regformula), "d": data, "show": _show, "show_matrix": _show_matrix}
    names["__name__"] = "script"
    with contextlib.redirect_stdout(io.StringIO()) as output, warnings.catch_warnings():
        warnings.simplefilter("ignore", regformula.RegformulaWarning)
        exec(case.python, names)
    return output.getvalue()


def _lines(text):
    text = re.sub(r"^Call:.*?\n\n", "", text, flags=re.M | re.S)
    kept = (line.rstrip() for line in text.splitlines() if not line.startswith("Note:"))
    return "\n".join(kept).strip("\n").splitlines()


def assert_same(actual, expected):
    """Text must agree to the character, but for the call, our notes and trailing spaces."""
    ours, theirs = _lines(actual), _lines(expected)
    for i, (got, want) in enumerate(zip(ours, theirs)):
        if got.startswith("values") and want.startswith("values"):
            a, b = (np.array(line.replace("NA", "nan").split()[1:], float) for line in (got, want))
            floor = 1e-9 * np.abs(b[1:][np.isfinite(b[1:])]).max(initial=1)
            if a.shape == b.shape and np.allclose(a, b, b[0], floor, equal_nan=True):
                ours[i] = want
    assert "\n".join(ours) == "\n".join(theirs)
