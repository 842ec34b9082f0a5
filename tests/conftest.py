import matplotlib
import pytest

from regformula import datasets

matplotlib.use("agg")


@pytest.fixture
def cars():
    return datasets.mtcars()
