import subprocess
import sys

import regformula as rf
from regformula import datasets


def test_small_jobs_load_no_heavy_library():
    script = """
import sys
from regformula import *
cars = datasets.mtcars()
str(summary(step(lm("mpg ~ .", cars), trace=0))), str(best_subsets("mpg ~ .", cars))
print(*(name for name in ("numba", "matplotlib", "dask", "scipy.stats") if name in sys.modules))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == []


def test_every_public_name_is_documented():
    assert all(getattr(rf, name).__doc__ for name in rf.__all__)


def test_a_data_set_is_new_on_every_call():
    first = datasets.mtcars()
    first.iloc[0, 0] = 0
    assert datasets.mtcars().iloc[0, 0] == 21
