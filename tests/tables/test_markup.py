import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from tests.support import synthetic

NAMES = ["a_b", "<b>", "x|y", "50%", "$1$ & *#{", "\\hline"]


def every_result():
    data = synthetic(p=6, noise=0.1).rename(columns={f"x{j}": name for j, name in enumerate(NAMES)})
    data = data[[*NAMES, "y"]].assign(y=lambda d: d.y + 3 * d[NAMES].sum(axis=1))
    fit = rf.lm("y ~ .", data)
    best, both = rf.step(fit, trace=0), rf.compare(rf.update(fit, ". ~ 1"), fit)
    subsets = rf.best_subsets(fit, validation=rf.kfold(3))
    return [
        *(fit, rf.summary(fit), rf.summary(rf.glm("y ~ .", data)), rf.anova(fit), rf.drop1(fit)),
        *(
            rf.diagnose(fit),
            rf.select(fit),
            subsets,
            rf.summary(subsets),
            both,
            both.coefficient_table(),
        ),
        *(rf.validate(best), rf.selective(best), rf.stability(best, n_boot=5), rf.average(subsets)),
    ]


@pytest.mark.parametrize("result", every_result(), ids=lambda result: type(result).__name__)
def test_names_stay_text_in_every_format(result):
    assert isinstance(result.to_frame(), pd.DataFrame)
    assert repr(result) == str(result)

    page = ElementTree.fromstring(result._repr_html_().replace("<br>", "<br/>"))
    assert {element.tag for element in page.iter()} <= set(
        "div p br span table thead tbody tr th td".split()
    )
    assert all(name in "".join(page.itertext()) for name in NAMES)

    markdown = result.to_markdown()
    assert r"a\_b" in markdown and r"x\|y" in markdown and "<b>" not in markdown
    for table in re.findall(r"(?:^\|.*\n)+", markdown, flags=re.M):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1

    latex = result.to_latex()
    assert r"50\%" in latex and r"\textbackslash{}hline" in latex and r"\hline" not in latex
    assert not re.search(r"(?<!\\)[_%$#]|[<>|]", latex)
    assert (
        latex.count(r"\toprule") == latex.count(r"\bottomrule") == latex.count(r"\end{tabular}") > 0
    )


def test_exports_keep_r_s_digits_and_frames_do_not_round(cars):
    table = rf.anova(rf.lm("mpg ~ wt + hp", cars))
    for text in (table.to_html(), table.to_markdown(), table.to_latex()):
        assert "4.488e-12" in text and "126.041" in text
    frame = table.to_frame()
    frame.iloc[0, 1] = 0
    assert np.asarray(table)[0, 1] == pytest.approx(847.72524996, abs=1e-8)
