"""A remedy works as written, for the user's kind of table. Each one here is applied."""

import io
import re

import dask
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pytest

import regformula as rf
from regformula import datasets
from tests.support import numbers, quiet, synthetic

MODULES = {"pandas": pd, "polars": pl, "pyarrow": pa, "dask": dask}
READERS = {
    "pandas": "pandas.read_csv(file, {})",
    "polars": "polars.read_csv(file, infer_schema_length=None, {})",
    "arrow": "pyarrow.csv.read_csv(file, {})",
}
CLEAN = datasets.mtcars()[["mpg", "wt"]].reset_index(drop=True)
CSV = CLEAN.to_csv(index=False)
DAYS = pd.date_range("2021-03-01", periods=32)
TABLES = {
    "pandas": pd.DataFrame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dict": lambda frame: frame.to_dict("list"),
}
every_table = pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)


def remedy(call, pattern):
    with pytest.raises(rf.RegformulaError) as caught:
        call()
    return re.search(pattern, str(caught.value))[1]


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    "text, pattern",
    [
        (CLEAN.to_csv(sep=";", index=False), r"read the file with (.*)\.\n"),
        (CLEAN.to_csv(decimal=",", index=False), r"read the file with (.*?)\. Strip"),
        (CSV + "20,unknown\n", r"read the file with (.*) if it means"),
        ("Cars of 1974,\n" + CSV, r"read it with (.*), or however"),
    ],
    ids=["separator", "decimal comma", "missing", "title"],
)
def test_a_reader_s_argument(reader, text, pattern):
    def fit(argument=""):
        table = eval(reader.format(argument), {**MODULES, "file": io.BytesIO(text.encode())})
        return rf.lm("mpg ~ wt", table)

    pd.testing.assert_series_equal(fit(remedy(fit, pattern)).coef, rf.lm("mpg ~ wt", CLEAN).coef)


@every_table
@pytest.mark.parametrize(
    "clean, as_read",
    [
        (CLEAN.wt, CLEAN.wt.astype(str)),
        (DAYS, DAYS.strftime("%Y-%m-%d")),
        (DAYS, DAYS.strftime("%d/%m/%Y")),
        (DAYS, DAYS.tz_localize("Asia/Tokyo")),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS),
    ],
    ids=["numbers", "iso", "day first", "a zone too many", "a zone too few"],
)
def test_a_conversion_in_new_data(make, clean, as_read):
    fit, data = rf.lm("mpg ~ x", CLEAN.assign(x=clean)), make(CLEAN.assign(x=as_read))
    code = remedy(lambda: rf.predict(fit, data), r"(?:it with|use) (.*\))(?:\.|, changed)")
    converted = eval(code, {**MODULES, "data": data})
    np.testing.assert_allclose(rf.predict(fit, {"x": converted}), rf.fitted(fit))


@pytest.mark.parametrize("make", list(TABLES.values())[:3], ids=list(TABLES)[:3])
def test_padded_headers_and_row_numbers(make):
    data = make(CLEAN.rename(columns={"wt": "\ufeffwt "}))
    data = eval(remedy(lambda: rf.lm("mpg ~ wt", data), r"use (.*)\.\n"), {"data": data})
    code = remedy(lambda: rf.lm("mpg ~ wt", data, subset=[0, 1, 5]), r"pass (.*) for those")
    assert rf.lm("mpg ~ wt", eval(code, {"data": data, "rows": [0, 1, 5]})).nobs == 3


@every_table
@pytest.mark.parametrize("extra", [{"cabin": np.nan}, {"Unnamed: 0": range(32)}])
def test_subtracting_a_column(make, extra):
    data = make(CLEAN.assign(**extra))
    edit = remedy(lambda: rf.lm("mpg ~ .", data), r"`(\. - .*)`\.")
    assert rf.lm(f"mpg ~ {edit}", data).nobs == 32


def test_a_separator_hidden_in_the_index():
    data = pd.read_csv(io.StringIO(CLEAN.to_csv(sep=";", index=False)), index_col=0)
    assert remedy(lambda: rf.lm("mpg ~ wt", data), r"with (sep=.*)\.\n") == "sep=';'"


def test_a_number_of_folds(cars):
    fit = rf.lm("mpg ~ wt", cars)
    for call in (lambda: rf.validate(fit, 8), lambda: rf.compare(fit, validation=8)):
        assert str(eval(remedy(call, r"write (.*)\."), vars(rf))) == "8-fold, seed 12345"


def test_a_limit_names_a_size_that_is_within_it(monkeypatch):
    monkeypatch.setattr(rf.limits, "MODELS_LISTED", 500)
    formula, data = f"y ~ {numbers(20)}", synthetic(n=15, p=20)
    most = remedy(lambda: rf.best_subsets(formula, data, max_terms=3), r"max_terms=(\d+)")
    assert len(rf.best_subsets(formula, data, max_terms=int(most)).models) == 3


@pytest.mark.parametrize(
    "formula, advice",
    [
        ("mpg ~ wt + Error(cyl/am)", "Error strata are not supported"),
        ("mpg ~ s(wt)", "ns(x, 4)"),
        ("mpg ~ rcs(wt, 4)", "df = k - 1"),
        ("mpg ~ wt | cyl", "fixed effects, write y ~ x + factor(g)"),
        ("mpg ~ wt + (1 | cyl)", "Mixed models"),
    ],
)
def test_other_packages_formulas(formula, advice, cars):
    with pytest.raises(rf.FormulaError, match=re.escape(advice)):
        rf.lm(formula, cars)


def test_r_s_order_of_arguments_and_anova_as_a_method(cars):
    name = remedy(lambda: rf.glm("am ~ wt", rf.binomial, data=cars), r"as in (\w+)=")
    fit = rf.glm("am ~ wt", data=cars, **{name: rf.binomial})
    with pytest.raises(AttributeError, match=r"Use anova\(fit\)"):
        fit.anova()
    with pytest.raises(rf.ArgumentError, match=r"write anova\(fit\)"):
        rf.step(fit, trace=0).anova()


@pytest.mark.parametrize(
    "search",
    [
        lambda d: rf.step(rf.lm("y ~ x0 + a", d), trace=0),
        lambda d: rf.step(rf.lm("y ~ 0 + a + b + x0", d), trace=0),
        lambda d: rf.step(rf.step(rf.lm("y ~ x0 + a", d), trace=0), trace=0),
        lambda d: rf.best_subsets(f"y ~ {numbers(16)}", d, per_size=False).best,
        lambda d: rf.best_subsets("y ~ x0 + x1 + a", d).models[0],
        lambda d: rf.select("y ~ x0 + a", d, validation=rf.kfold(3)).best_by_validation,
        lambda d: rf.select(f"y ~ {numbers(16)}", d[:15]).best,
        lambda d: rf.select("y ~ x0 + a", dask.dataframe.from_pandas(d, 2), criterion="cv").best,
    ],
)
def test_a_note_names_only_calls_that_take_the_model(search):
    model = search(synthetic(p=16))
    calls = re.findall(r"(\w+)\(\)", str(rf.summary(model)).partition("See ")[2])
    assert "validate" in calls
    arguments = {"stability": {"n_boot": 3}, "validate": {"scheme_or_newdata": rf.kfold(2)}}
    with quiet():
        for name in calls:
            assert len(getattr(rf, name)(model, **arguments.get(name, {})).to_frame())


def test_predicting_a_dask_dataframe():
    table = synthetic()
    fit, data = rf.lm("y ~ x0 + a", table), dask.dataframe.from_pandas(table, 2)
    code = remedy(lambda: rf.predict(fit, data), r"use (.*)\.")
    np.testing.assert_allclose(eval(code, {"data": data, "fit": fit}).compute(), rf.fitted(fit))
