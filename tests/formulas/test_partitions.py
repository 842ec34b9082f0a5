import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import regformula as rf
from tests.support import numbers, synthetic

FORMULA = "y ~ poly(x0, 2) + I(x1 - mean(x1)) + x2 * a + factor(event) + ns(x3, 2)"


@pytest.fixture(scope="module")
def data():
    # Sorted, so that partitions lack levels, and with one partition that has no complete row.
    table = synthetic(1, n=400).sort_values(["a", "event"]).reset_index(drop=True)
    table.loc[80:159, "x2"] = table.loc[[3, 300], "a"] = None
    return table


@pytest.fixture(autouse=True)
def without_threads(request):
    with dask.config.set({} if "cluster" in request.node.name else {"scheduler": "synchronous"}):
        yield


@pytest.mark.parametrize(
    "question",
    [
        lambda d: rf.summary(rf.lm(FORMULA, d, weights="w", subset="x4 < 2")),
        lambda d: rf.anova(rf.lm(FORMULA, d)),
        lambda d: rf.anova(rf.lm("y ~ x0", d), rf.lm("y ~ poly(x0, 2) + b", d), rf.lm("y ~ x1", d)),
        lambda d: rf.step(rf.lm(FORMULA, d), "~ . + b + a:b", trace=0).anova,
        lambda d: rf.select(FORMULA, d, criterion="cv", validation=rf.kfold(4, repeats=2)),
        lambda d: rf.select(FORMULA, d, method="forward", validation=rf.holdout()),
        lambda d: rf.best_subsets(FORMULA, d, validation=rf.kfold(3)),
        lambda d: rf.validate(
            rf.select(FORMULA, d, criterion="cv", validation=rf.kfold(2)), rf.kfold(3)
        ),
        lambda d: rf.compare(
            rf.lm("y ~ x0", d), rf.lm("y ~ x0 + x2 + a", d), validation=rf.kfold(3)
        ),
        lambda d: rf.selective(rf.select(FORMULA, d)),
        lambda d: rf.update(rf.select(FORMULA, d, validation=rf.holdout()).best, "~ . + b").coef,
        lambda d: rf.step(
            rf.select(FORMULA, d, validation=rf.holdout()).best, "~ . + b + x4", trace=0, k=0.1
        ).anova.to_frame(),
        lambda d: rf.validate(
            rf.select(FORMULA, d, criterion="cv", validation=rf.holdout()), rf.kfold(2)
        ),
        lambda d: rf.cooks_distance(rf.lm(FORMULA, d)).round(9).to_dict(),
    ],
)
def test_partitions_give_the_answer_of_one_table(question, data):
    assert str(question(dd.from_pandas(data, npartitions=5))) == str(question(data))


def test_parquet_gives_the_same_answer_however_dask_regroups_its_files(data, tmp_path):
    dd.from_pandas(data.drop(columns=["a", "x2"]), npartitions=12).to_parquet(tmp_path)
    formulas = ["y ~ x0", "y ~ x0 + x1 + x3 + x4 + b + w + count + event"]
    lazy, eager = (
        rf.compare(*(rf.lm(f, d) for f in formulas), validation=rf.holdout())
        for d in (dd.read_parquet(tmp_path), data)
    )
    assert str(lazy) == str(eager)


def test_models_on_different_rows_are_refused():
    lazy = dd.from_pandas(synthetic(n=40).assign(half=np.arange(40) // 20), npartitions=2)
    first, second = (rf.lm("y ~ x0", lazy, subset=f"half == {i}") for i in (0, 1))
    with pytest.raises(rf.ModelError, match="different rows"):
        rf.anova(first, second)
    with pytest.raises(rf.ModelError, match="same `subset`"):
        rf.compare(first, rf.lm("y ~ x0", lazy))


def test_a_holdout_is_not_repeated_on_other_rows(data):
    best = rf.select("y ~ x0", dd.from_pandas(data, npartitions=2), validation=rf.holdout()).best
    with pytest.raises(rf.DataError, match="holdout cannot be repeated"):
        rf.update(best, "~ . + x2")


@pytest.mark.parametrize(
    "rest, method, passes",
    [("a", "backward", 8), ("a", "all", 8), ("0 + a + b + factor(event)", "backward", 10)],
)
def test_the_number_of_passes_does_not_grow_with_the_number_of_models(rest, method, passes):
    table, reads = synthetic(n=200, p=12), []

    def read(i, case):
        reads.append(i)
        return table[i::2]

    # Dask would reuse an earlier case's reader, and its list, if the arguments were the same.
    lazy = dd.from_map(read, [0, 1], args=[rest + method], meta=table[:0])
    for p in (2, 12):
        reads.clear()
        str(rf.select(f"y ~ {numbers(p)} + {rest}", lazy, method=method, criterion="cv"))
        assert len(reads) == 2 * passes


@pytest.mark.parametrize(
    "question",
    [
        lambda d: rf.glm("event ~ x0", d, "binomial"),
        lambda d: rf.lm("y ~ x0", d, weights=np.ones(400)),
        lambda d: rf.select("y ~ x0", d, criterion="press"),
        lambda d: rf.select("y ~ x0", d, validation=rf.folds("b")),
        lambda d: rf.stability(rf.select("y ~ x0", d)),
        lambda d: rf.model_matrix(rf.lm("y ~ x0", d)),
        lambda d: rf.predict(rf.lm("y ~ x0", d), d),
    ],
)
def test_what_needs_all_rows_at_once_is_refused(question, data):
    with pytest.raises(rf.RegformulaError, match="Dask"):
        question(dd.from_pandas(data, npartitions=2))


def test_a_cluster_that_loses_a_worker(tmp_path):
    table, mark = synthetic(2, n=4000), tmp_path / "lost"
    pieces = [table[start : start + 500] for start in range(0, 4000, 500)]

    def read(i):
        import os

        # The worker dies on the third reading of one partition, in the middle of the search.
        if i == 5:
            with open(mark, "a") as file:
                file.write("x")
            if os.path.getsize(mark) == 3:
                os._exit(1)
        return pieces[i]

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        lazy = dd.from_map(read, range(8), meta=table[:0])
        ours = rf.select(f"y ~ {numbers(5)} + a", lazy, criterion="cv").to_frame()
    assert mark.stat().st_size > 3
    pd.testing.assert_frame_equal(
        ours, rf.select(f"y ~ {numbers(5)} + a", table, criterion="cv").to_frame()
    )
