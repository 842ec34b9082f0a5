import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from tests.support import synthetic

NAMES = ["a_b", "<b>", "x|y", "50%", "$1$ & *#{", "\\hline"]
# Minus signs, tildes, significance marks, and the test of a table's width.
OUR_LATEX = r"\$-\$|\$(\^\{\**(\\dagger)?\}|\\dagger|\\sim)\$|\\wd0>"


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
        "div p br span table thead tbody tr th td sup".split()
    )
    assert all(name in "".join(page.itertext()) for name in NAMES)

    markdown = result.to_markdown()
    assert r"a\_b" in markdown and r"x\|y" in markdown and "<b>" not in markdown
    for table in re.findall(r"(?:^\|.*\n)+", markdown, flags=re.M):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1

    latex = result.to_latex()
    assert r"50\%" in latex and r"\textbackslash{}hline" in latex and r"\hline" not in latex
    assert not re.search(r"(?<!\\)[_%$#]|[<>|]", re.sub(OUR_LATEX, "", latex))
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


LONG = [f"household_income_before_tax_{j}" for j in range(4)]


def results_with_long_formulas():
    data = synthetic(p=4, noise=0.1).rename(columns={f"x{j}": name for j, name in enumerate(LONG)})
    data = data.assign(y=data.y + 3 * data[LONG].sum(axis=1))
    fit = rf.lm("y ~ " + " + ".join(LONG), data)
    best, small = rf.step(fit, trace=0), rf.update(fit, ". ~ 1")
    return [
        *(fit, rf.summary(fit), rf.glm(fit.formula, data), rf.aov(fit.formula, data)),
        *(rf.anova(small, fit), rf.lrtest(small, fit), rf.drop1(fit), rf.diagnose(fit)),
        *(rf.select(fit), rf.summary(rf.best_subsets(fit)), rf.compare(small, fit)),
        *(rf.validate(fit, rf.kfold(2)), rf.selective(best), rf.stability(best, n_boot=2)),
    ]


@pytest.mark.parametrize("result", results_with_long_formulas(), ids=lambda r: type(r).__name__)
def test_only_the_console_breaks_a_formula(result):
    whole = " + ".join(LONG)
    assert whole not in str(result)
    assert whole in result.to_html()
    assert whole.replace("_", r"\_") in result.to_latex()
    assert whole.replace("_", r"\_") in result.to_markdown()


def test_a_long_response_is_named_once_on_a_page(cars):
    response = "log(" + " + ".join(["mpg", "disp", "qsec", "drat"] * 4) + ")"
    table = rf.anova(rf.lm(f"{response} ~ wt", cars))
    assert str(table).count("Response:") == 2 and f"Response: {response}" in table.to_html()


def test_a_table_that_the_console_splits_is_whole_on_a_page(cars):
    fits = rf.lm("mpg ~ wt", cars), rf.lm("mpg ~ wt + hp", cars)
    result = rf.compare(*fits, validation=rf.kfold(3))
    assert not re.search("AIC.*RMSE", str(result))
    for text in (result.to_html(), result.to_latex(), result.to_markdown()):
        assert re.search("AIC.*RMSE", text)


def test_tables_that_repeat_a_column_stay_apart():
    fit = rf.coxph("Surv(time, status) ~ trt", rf.datasets.veteran())
    assert rf.summary(fit).to_html().count("<table") == 2


def test_a_long_vector_runs_down_the_page(cars):
    assert r"wt & $-$3.71530 \\" in rf.lm("mpg ~ .", cars).to_latex()


def test_a_caption_makes_a_float_and_stays_text(cars):
    table = rf.anova(rf.lm("mpg ~ wt", cars))
    latex = table.to_latex(caption="50% of β & <b>", label="tab:a_b")
    assert latex.startswith(r"\begin{table}") and latex.endswith("\\end{table}\n")
    assert r"\caption{50\% of $\beta$ \& \textless{}b\textgreater{}}\label{tab:a_b}" in latex
    assert r"\begin{table}" not in table.to_latex()
    assert r"{Cook's \textquotesingle{}D\textquotesingle{}}" in table.to_latex(caption="Cook's 'D'")
    assert "a &lt;b&gt;" in table.to_html(caption="a <b>")


def test_only_the_first_long_table_has_the_caption(cars):
    latex = rf.summary(rf.lm("mpg ~ wt", cars)).to_latex(caption="Cars", longtable=True)
    assert latex.count(r"\begin{longtable}") == 2 and latex.count(r"\caption") == 1
    assert r"\begin{table}" not in latex


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "tab:a"}, "Give `caption` too"),
        ({"caption": "A", "label": "a}\\input{b"}, "takes letters"),
        ({"caption": 3}, "must be text"),
    ],
)
def test_a_bad_caption_or_label_is_refused(cars, options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.lm("mpg ~ wt", cars).to_latex(**options)


def test_units_and_latin_letters_need_no_latex_package(cars):
    table = rf.coefficient_table(rf.lm("mpg ~ wt", cars), notes=["m⁻⁴ ∆ Dąb þ", r"\(x\)"])
    assert table.to_latex().isascii()
    assert "\\(" not in table.to_html()


def test_a_blank_note_takes_no_line_of_a_page(cars):
    fit = rf.lm("mpg ~ wt", cars)
    blank, plain = (rf.coefficient_table(fit, notes=each) for each in (["", " ", "x"], "x"))
    assert blank.to_latex(caption="Fuel") == plain.to_latex(caption="Fuel")
