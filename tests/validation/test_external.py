"""A scikit-learn splitter's errors are those of fitting and predicting each of its splits."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as sk

import regformula as rf
from tests.validation.kinds import FITS, predicted, table

DATA = table()
# Each with its groups, and the count of repeats that it makes.
SPLITTERS = [
    (sk.ShuffleSplit(3, test_size=0.4, train_size=0.5, random_state=0), None, 3),
    (sk.TimeSeriesSplit(2, gap=2, test_size=20, max_train_size=45), None, 1),
    (sk.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0), None, 2),
    (sk.GroupKFold(3), "family", 1),
    (sk.GroupShuffleSplit(2, test_size=0.4, random_state=0), "family", 2),
]
RECIPES = {
    "plain": lambda d: rf.lm("event ~ x0 + a", d),
    "knots": lambda d: rf.step(rf.lm("event ~ ns(x0, 2) + x1 + x2", d), trace=0),
    "logit": lambda d: rf.glm("event ~ x0", d, "binomial"),
}


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("splitter, groups, repeats", SPLITTERS)
def test_validation_equals_doing_it_by_hand(splitter, groups, repeats, name):
    make, parts = RECIPES[name], []
    for training, test in splitter.split(DATA, DATA.event, groups and DATA[groups]):
        rows, model = DATA.iloc[test], make(DATA.iloc[training])
        about_mean = rows.event - DATA.event.iloc[training].mean()
        parts.append(pd.DataFrame({"e": rows.event - predicted(model, rows), "e0": about_mean}))
    squares = (pd.concat(parts) ** 2).mean()
    scheme = splitter if groups is None else rf.folds(splitter, groups=groups)
    result = rf.validate(make(DATA), scheme)
    expected = [np.sqrt(squares.e), 1 - squares.e / squares.e0, sum(map(len, parts)) / repeats]
    assert [result.rmse, result.r2_pred, result.nobs] == pytest.approx(expected)
    assert result.predictions["repeat"].max() == repeats
    compared = rf.compare(make(DATA), validation=scheme).to_frame()
    assert compared["rmse"][0] == pytest.approx(result.rmse)


@pytest.mark.parametrize("family", [None, "binomial"])
def test_a_search_can_go_by_a_splitter_and_be_repeated_with_it(family):
    splitter = sk.TimeSeriesSplit(2, gap=1)

    def search(data):
        formula = "event ~ x0 + x1 + x2"
        return rf.select(formula, data, family=family, criterion="cv", validation=splitter)

    path = search(DATA)
    errors = [rf.validate(fit, splitter, reselect=False).rmse for fit in path.models]
    assert list(path.to_frame()["rmse"]) == pytest.approx(errors)
    last = rf.validate(path, sk.TimeSeriesSplit(2, test_size=10)).predictions[-10:]
    expected = predicted(search(DATA[:-10]).best, DATA[-10:])
    assert list(last["predicted"]) == pytest.approx(list(expected))


def test_plain_folds_are_the_same_labels_for_a_cox_model():
    model = FITS["coxph"](DATA)
    ours, theirs = (rf.validate(model, s) for s in (sk.KFold(3), rf.folds(np.arange(90) // 30)))
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())


def test_models_share_the_split_of_a_splitter_with_no_seed():
    fits = [rf.lm("y ~ x0", data) for data in (DATA, DATA[::-1])]
    frame = rf.compare(fits, validation=sk.ShuffleSplit(2)).to_frame()
    assert frame[["difference", "difference_se"]].abs().max(axis=None) < 1e-12


class Leaky:
    def get_n_splits(self, X, y, groups):
        return 1

    def split(self, X, y, groups):
        yield np.arange(60), np.arange(50, 80)


@pytest.mark.parametrize(
    "splitter, error, message",
    [
        (sk.GroupKFold(3), rf.ArgumentError, r"folds\(splitter, groups="),
        (sk.LeaveOneGroupOut(), rf.ArgumentError, r"folds\(splitter, groups="),
        (sk.StratifiedKFold(3), rf.DataError, "cannot split its 89 rows.*continuous"),
        (sk.PredefinedSplit(np.arange(90) % 3), rf.DataError, r"folds\(labels\)"),
        (sk.LeavePOut(10), rf.LimitError, "fewer splits"),
        (sk.KFold, rf.ArgumentError, "with parentheses"),
        (Leaky(), rf.DataError, r"\(Leaky\).*both its parts"),
    ],
)
def test_a_splitter_that_cannot_serve_is_refused(splitter, error, message):
    with pytest.raises(error, match=message):
        rf.validate(rf.lm("y ~ x0", DATA, subset="y < max(y)"), splitter)
