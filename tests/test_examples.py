"""Runs every example that users read: in docstrings, the README, the manual and the vignettes."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

import regformula
from regformula import datasets

ROOT = Path(__file__).parents[1]
MODULES = [info.name for info in pkgutil.walk_packages(regformula.__path__, "regformula.")]
DOCSTRINGS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]
PAGES = [
    path
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```pycon" in path.read_text("utf-8")
]


def passes(test):
    outcome = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    ).run(test)
    pyplot.close("all")
    return outcome.attempted > 0 and outcome.failed == 0


@pytest.mark.parametrize("test", DOCSTRINGS, ids=lambda test: test.name)
def test_docstring(test):
    test.globs = {**vars(regformula), "mtcars": datasets.mtcars(), "__name__": "example"}
    assert passes(test)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_page(path):
    blocks = re.findall(r"^```pycon\n(.*?)^```", path.read_text("utf-8"), flags=re.M | re.S)
    # doctest ends an example's output at a blank line, and R's tables are full of them.
    text = re.sub(r"\n\s*\n", "\n", "".join(blocks))
    assert passes(
        doctest.DocTestParser().get_doctest(text, {"__name__": "page"}, path.name, None, 0)
    )


def test_the_readme_s_first_command(capsys):
    exec(
        re.search(r"python -c '(.*?)'", (ROOT / "README.md").read_text("utf-8"), flags=re.S)[1], {}
    )
    assert "Best: mpg ~ wt + qsec + am" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:In a candidate model")
@pytest.mark.parametrize("path", sorted(ROOT.glob("vignettes/*.py")), ids=lambda path: path.name)
def test_vignette(path, capsys):
    runpy.run_path(str(path))
    assert capsys.readouterr().out
    assert pyplot.get_fignums()
    pyplot.close("all")
