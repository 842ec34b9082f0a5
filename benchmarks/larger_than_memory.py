"""Selects a model on Parquet files that are far larger than the workers' memory.

Usage: python -m benchmarks.larger_than_memory [MILLIONS_OF_ROWS]

The synthetic files go in a temporary folder, and take 170 MB for each million rows.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import regformula as rf

ROWS, PREDICTORS = 250_000, 20


def write_part(path, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, PREDICTORS)) + rng.normal(size=(ROWS, 1))
    table = pd.DataFrame(X, columns=[f"x{j}" for j in range(PREDICTORS)])
    table["y"] = X[:, :6] @ [1, -1, 0.5, 0.1, 0.01, 0.005] + 3 * rng.normal(size=ROWS)
    table.to_parquet(path, compression=None, use_dictionary=False)


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def timed(name, work):
    began = time.perf_counter()
    result = work()
    print(f"{name}: {time.perf_counter() - began:.1f} s", flush=True)
    return result


def main(millions):
    options = {"memory_limit": "1GiB", "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        paths = [Path(folder, f"{i:05}.parquet") for i in range(millions * 10**6 // ROWS)]
        client.gather(client.map(write_part, paths, range(len(paths))))
        print(f"{sum(path.stat().st_size for path in paths) / 2**30:.1f} GiB of Parquet")
        workers, data = set(client.nthreads()), dd.read_parquet(paths)
        fit = timed("lm", lambda: rf.lm("y ~ .", data))
        print(timed("step", lambda: rf.step(fit, k=np.log(fit.nobs), trace=0)).formula)
        print(timed("best_subsets", lambda: rf.best_subsets(fit, criterion="bic")).best.formula)
        chosen = timed("select by 10-fold CV", lambda: rf.select(fit, criterion="cv"))
        timed("its report", lambda: str(chosen))
        timed("printing summary", lambda: str(rf.summary(fit)))
        print("Workers restarted:", len(workers - set(client.nthreads())))
        print(
            f"Peak MiB: workers {max(client.run(peak_mib).values()):.0f}, client {peak_mib():.0f}"
        )

        some = dd.read_parquet(paths[:4])
        lazy, eager = (
            rf.select("y ~ .", table, criterion="cv").to_frame() for table in (some, some.compute())
        )
        columns = ["rss", "aic", "press", "rmse", "mae"]
        gap = np.abs(lazy[columns] / eager[columns] - 1).max(axis=None)
        same = lazy["formula"].equals(eager["formula"])
        print(f"Against memory, on {4 * ROWS:,} rows: same path {same}, relative gap {gap:.1e}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
