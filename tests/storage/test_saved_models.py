import copy
import json
import os
import pickle
from collections import Counter
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from formulaic.utils.stateful_transforms import stateful_transform

import regformula as rf
from regformula import ArgumentError, DataError, FitWarning, LimitError, ModelError, lm, read_model
from regformula.protocols.record import plain
from regformula.storage import values as stored
from tests.storage import samples

RELEASED = sorted(Path(__file__).parent.glob("version_*/*.json"))


def assert_close(found, expected, name):
    """Allow rounding, also where a covariance is 0 but for that."""
    np.testing.assert_allclose(found, expected, 1e-9, 1e-16 * (name == "vcov"), err_msg=name)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def through_file(path):
    def through(fit, env=samples.ENV, **options):
        fit.save(path, **options)
        return read_model(path, env)

    return through


def test_every_kind_has_a_released_file():
    kinds = {json.loads(file.read_bytes())["model"]["kind"] for file in RELEASED}
    assert kinds == {kind.function for kind in rf.reading._KINDS}


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_released_file_gives_what_its_model_gave(file):
    expected = json.loads((file.parent / "expected.txt").read_bytes())[file.stem]
    model = read_model(file, samples.ENV)
    assert model.formula == expected["formula"]
    for name, values in samples.answers(model).items():
        assert_close(values, expected["numbers"][name], name)
    assert rf.tidy(model)["term"][0] in str(model) and "Std. Error" in str(rf.coeftest(model))


def test_a_model_is_the_same_after_two_trips(through_file):
    for fit in samples.fits().values():
        again = through_file(copy.deepcopy(through_file(fit)))
        assert type(again) is type(fit)
        assert again.terms == fit.terms and str(rf.summary(again))
        for name, values in samples.answers(again).items():
            assert_close(values, samples.answers(fit)[name], name)


TERMS = [
    "I(x - mean(x))",
    "I(u > quantile(u, 0.3))",
    "cut(u, quantile(u), include.lowest = TRUE)",
    "scale(z, scale = FALSE)",
    "scale(z, median(z), 2)",
    "ns(u, 3):flag",
    "poly(x, 2, raw = TRUE)",
    "I(g == 'b')",
    "g:x",
    "I(o > 'low')",
    "as.numeric(factor(g))",
    "as.numeric(c)",
    "c",
    "I(c == 'q')",
    "factor(day > '2020-02-01')",
    "as.numeric(text)",
    "factor(k, labels = c('p', 'q', 'r'))",
    "C(g, contr.treatment(4, base = 2))",
    "C(g, Treatment('c'))",
    "C(c, contr.diff)",
    "C(c, own)",
    "ifelse(x > 0, g, 'none')",
    "I(x > edge)",
    "bs(x, df = 4, include_intercept = FALSE)",
    "cc(u, df = 3, constraints = 'center')",
    "standardize(z)",
    "I(at - as.Date('2020-03-01'))",
    "cut(day, 3)",
    "I(day - day_0)",
    "I(big == 9007199254740993)",
    "Q('a b')",
    "`T`",
    "I(x * 0.1234567890123456789)",
    "I(x - median(d$x))",
    "as.character(k)",
    "as.numeric(as.character(c2))",
    "numbered(g)",
    "numbered(as.character(c))",
    "I(numbered(I(c)) > 0)",
    "relevel(c, 2) + as.numeric(relevel(c, 2))",
    "as.numeric(interaction(c, flag))",
    "I(ordered(g) >= 'b')",
    "I(x - mean(outside)) + I(z / sd(as.numeric(factor(text))))",
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("term", TERMS)
def test_any_term_predicts_as_it_did(through_file, term, seed):
    rng, data = np.random.default_rng(seed), samples.table(90)
    data["c"] = pd.Categorical(rng.choice(list("pqr"), 90), list("rqp"))
    data["text"], data["big"] = data.u.round(3).astype(str), 2**53 + data.k
    data["a b"] = data["T"] = rng.normal(size=90)
    values = {"edge": 0.3, "own": [[1, 0], [0, 2], [-1, -1]], "day_0": data.day[3], "d": data}
    values |= {"outside": data.u.to_numpy(), "numbered": lambda labels: labels.codes}
    data["c2"] = data.text.astype("category")
    fit = lm(f"y ~ w + {term}", data, env=values)
    saved, rows = through_file(fit, values), data.iloc[rng.choice(90, 1 + 4 * seed)]
    new = rows if seed else pl.from_pandas(rows)
    options = {"interval": "prediction", "se_fit": True}
    pd.testing.assert_frame_equal(
        saved.predict(new, **options), fit.predict(new, **options), rtol=1e-12
    )
    assert saved.formula == fit.formula and saved.coef.equals(fit.coef)


def test_no_row_is_in_the_file(path):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(60, 5)), [f"ward-{i}" for i in range(60)], list("yxzuv"))
    data["name"] = [f"patient-{i}" for i in range(60)]
    data["code"] = pd.Categorical(data.name)
    data["dose"] = data.v.astype(str)
    values = {"halved": samples.halved, "d": data, "outside": data.u.to_numpy()}
    right = "halved(x) + outside + I(z - mean(d$z))"
    right += " + I(name == 'patient-0') + I(code == 'patient-1')"
    fit = lm(f"y ~ {right} + as.numeric(dose)", data, weights=np.exp(data.v), env=values)
    fit.save(path)
    text = path.read_text("utf-8")
    numbers = np.append(data[list("yxzuv")], [data.x / 2, np.exp(data.v)])
    assert not [x for x in numbers if repr(float(x)).lstrip("-")[:12] in text]
    assert "ward-" not in text and "patient-2" not in text
    new = data.assign(outside=data.u)
    assert read_model(path, values).predict(new).equals(fit.predict(new))


@pytest.mark.parametrize(
    "term",
    [
        "factor(name)",
        "C(code)",
        "factor(name, ordered = TRUE)",
        "I(name %in% first)",
        "I(code == commonest(code))",
        "rank",
        "strata(name)",
        "interaction(name, x > 0)",
        "ifelse(code == 'patient-0', 1, x)",
        "as.numeric(is.na(rank)) + x",
        "I(x - mean(ifelse(name %in% everyone, x, 0)))",
        "I(x / mean(as.numeric(factor(name))))",
    ],
)
def test_no_level_outside_the_fit_is_in_the_file(through_file, path, term):
    data = samples.table(60)
    data["name"] = [f"patient-{i % 2 if i < 30 else i}" for i in range(60)]
    data["code"], data["rank"] = pd.Categorical(data.name), pd.Categorical(data.name, ordered=True)
    values = {"everyone": data.name.unique(), "first": data.code[:1]}
    values["commonest"] = lambda labels: pd.Series(labels).mode().array[:1]
    fit = lm(f"y ~ {term}", data, subset=data.index < 30, env=values)
    assert through_file(fit, values).predict(data[:30]).equals(fit.predict(data[:30]))
    assert "patient-3" not in path.read_text("utf-8")


@pytest.mark.parametrize("doses", [[None], ["none"], ["none", "2.5"]])
def test_a_new_dose_that_is_no_number_is_missing(through_file, cars, doses):
    data = cars.assign(dose=cars.wt.astype(str))
    saved = through_file(lm("mpg ~ as.numeric(dose)", data))
    assert saved.predict({"dose": doses}).isna().tolist() == [dose != "2.5" for dose in doses]


@pytest.mark.parametrize("partitions", [0, 2])
def test_summaries_of_the_caller_s_values_are_kept(through_file, path, cars, partitions):
    data = dd.from_pandas(cars, partitions) if partitions else cars
    values = {"others": np.array([1.2345, 3.0])}
    fit = lm("mpg ~ I(wt - mean(others))", data, weights="hp / max(others)", env=values)
    assert rf.validate(through_file(fit), cars).rmse == pytest.approx(rf.validate(fit, cars).rmse)
    assert "1.2345" not in path.read_text("utf-8")


def test_a_fit_s_warning_is_remembered(through_file, cars):
    with pytest.warns(FitWarning, match="Separation"):
        fit = rf.glm("I(wt > 3) ~ wt", cars, "binomial")
    assert "Separation" in str(through_file(through_file(fit)).summary())


def test_what_needs_rows_says_so(through_file, cars):
    saved = through_file(rf.glm("am ~ wt + hp", cars, "binomial"))
    calls = [
        rf.residuals, rf.fitted, rf.predict, rf.step, rf.select, rf.drop1, rf.anova, rf.Anova,
        rf.plot, rf.diagnose, rf.validate, rf.vcovHC, rf.confint, rf.hatvalues, rf.augment,
        rf.model_matrix, rf.compare, rf.lrtest, rf.waldtest, rf.glance,
        lambda fit: rf.update(fit, ". ~ . - hp"),
        lambda fit: lm("mpg ~ fitted(fit)", cars),
    ]  # fmt: skip
    for call in calls:
        with pytest.raises(ModelError, match="read from a file"):
            call(saved)
    assert rf.linearHypothesis(saved, "wt = hp").loc[2, "Df"] == 1
    assert "wt" in str(rf.coefficient_table([saved]))


def test_a_covariance_and_a_search_are_remembered(through_file, cars):
    fit, by_carb = rf.step(lm("mpg ~ .", cars), trace=0), rf.clustered("carb")
    saved = through_file(fit, vcov=by_carb)
    assert np.allclose(rf.confint(saved, vcov=rf.vcov), rf.confint(saved))
    assert np.allclose(rf.confint(saved), rf.confint(fit, vcov=by_carb))
    assert np.allclose(
        saved.predict(cars, se_fit=True), fit.predict(cars, se_fit=True, vcov=by_carb)
    )
    assert "clustered by carb" in str(saved.summary()) and "from a search" in str(saved.summary())


def test_functions_come_only_from_env(path, cars):
    halved = samples.halved
    lm("mpg ~ halved(wt)", cars).save(path)
    with pytest.raises(ArgumentError, match=r"env=\{'halved'"):
        read_model(path)
    calls = []
    saved = read_model(path, {"halved": lambda x: calls.append(x) or halved(x)})
    assert not calls and len(saved.predict(cars)) == 32 and calls


def test_two_functions_of_one_name_are_refused(path, cars):
    fit = rf.update(lm("mpg ~ f(wt)", cars, env={"f": np.log}), ". ~ . + f(hp)", env={"f": np.sqrt})
    with pytest.raises(ModelError, match="two different functions named 'f'"):
        fit.save(path)


def test_what_could_not_be_read_is_not_written(path, cars, monkeypatch):
    monkeypatch.setattr("regformula.storage.recipes._MOST_CROSSINGS", 3)
    with pytest.raises(ModelError, match=r"could not be read.*too many terms"):
        lm("mpg ~ wt * hp", cars).save(path)
    assert not path.exists()


def test_a_transform_may_keep_tables_but_no_objects(through_file, path, cars):
    @stateful_transform
    def coded(g, x, _state=None):
        _state.setdefault("means", x.groupby(g).mean())
        _state.setdefault("more", {(1, "a"): {2}, 3: np.array(["p", "q"]), "n": np.int8(4)})
        return g.map(_state["means"]) * _state["more"]["n"]

    fit = lm("mpg ~ coded(cyl, hp)", cars)
    assert through_file(fit, {"coded": coded}).predict(cars[:2]).equals(fit.predict(cars[:2]))
    others = [np.polynomial.Polynomial([1]), np.ma.array([1.0]), Counter("a"), pd.DataFrame()]
    for kept in others:

        @stateful_transform
        def opaque(x, _state=None, kept=kept):
            _state["kept"] = kept
            return x

        with pytest.raises(ModelError, match=rf"Cannot save opaque\(wt\).*{type(kept).__name__}"):
            lm("mpg ~ opaque(wt)", cars).save(path)


def test_learned_values_come_back_in_their_types():
    kept = [np.float64(2), np.array(["p", "qq"]), frozendict(a=(1, 2.0, None)), np.nan, 2**70]
    kept += [pd.Series([1.5], pd.Index(["a"], name="g"), name="x"), np.array([[2**62]]), {True}]
    grades = pd.Series(pd.Categorical(["b", None, "a"], ["b", "c", "a"], ordered=True))
    kept += [grades, pd.Series([1.0, 2.0, 4.0]).groupby(grades).mean()]
    for value in kept:
        text = json.dumps(plain(stored.written(value)))
        assert repr(stored.read(json.loads(text, parse_int=float))) == repr(value)


def test_a_model_that_cannot_predict_says_so_when_saved(path, cars):
    def ranked(x):
        return x.argsort().argsort()

    fits = [lm("mpg ~ ranked(wt)", cars), lm("mpg ~ I(carb %in% gear)", cars)]
    for fit in (*fits, lm("mpg ~ wt", cars, offset=cars.hp)):
        with pytest.warns(FitWarning, match="cannot predict"):
            fit.save(path)
    fit = lm("mpg ~ I(wt - mean(ranked(hp) * cars$wt))", cars)
    fit.save(path)
    assert read_model(path).predict(cars[["wt"]]).equals(fit.predict(cars))


def test_a_failed_write_leaves_the_old_file(path, cars, monkeypatch):
    lm("mpg ~ wt", cars).save(path)
    path.chmod(0o600)
    lm("mpg ~ hp", cars).save(path)
    assert path.stat().st_mode & 0o777 == 0o600

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        lm("mpg ~ qsec", cars).save(path)
    assert list(path.parent.iterdir()) == [path] and read_model(path).terms == ("hp",)


def test_another_layout_of_the_json_reads_alike(path, cars):
    fit = rf.polr("ordered(gear) ~ ns(wt, 2)", cars)
    fit.save(path)
    text = json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True)
    path.write_bytes(text.replace(".0,\n", ",\n").replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_model(path).predict(cars, type="probs").equals(fit.predict(cars, type="probs"))


def test_files_that_are_not_whole_models(path, cars):
    lm("mpg ~ wt", cars).save(path)
    whole = path.read_bytes()
    cases = [
        (whole[:-40], "cut short"),
        (whole.replace(b"37.28", b"37.29"), "checksum"),
        (whole.replace(b'"version": 1', b'"version": 2'), "Upgrade regformula"),
        (b"1,2\n" * 2**23 + b",", "not a saved model"),
        (b"", "not a saved model"),
        (b"[" * 100_000, "not a saved model"),
        (pickle.dumps(lm("mpg ~ wt", cars)), "not a saved model"),
    ]
    for content, message in cases:
        path.write_bytes(content)
        with pytest.raises(DataError, match=message):
            read_model(path)
    path.write_bytes(whole[:-2] + b', "more": [' + b"[]," * 2**22 + b"[]]}")
    with pytest.raises(LimitError, match="at most"):
        read_model(path)
    with pytest.raises(ArgumentError, match="file's name"):
        read_model(None)
