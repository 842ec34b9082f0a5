import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import regformula
from regformula.numerics.branch import new_tree, new_walk
from regformula.numerics.branch.traversal import advance

WIDTHS = np.array([1, 2, 1, 1, 3, 1, 2])
# Term 6 is the interaction of terms 0 and 1.
NEEDS = np.zeros((7, 7), dtype=bool)
NEEDS[[0, 1], 6] = True


def problem(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, WIDTHS.sum())) + rng.normal(size=(30, 1))
    y = X[:, :4].sum(axis=1) + 2 * rng.normal(size=30)
    return X, y / np.linalg.norm(y)


def refit(X, y, members):
    columns = X[:, np.repeat(members, WIDTHS)]
    residuals = y - columns @ np.linalg.lstsq(columns, y, rcond=None)[0]
    return residuals @ residuals


def legal_subsets():
    subsets = itertools.product([False, True], repeat=len(WIDTHS))
    return [members for members in subsets if not members[6] or (members[0] and members[1])]


def search(X, y, nbest, n_workers, rivals=()):
    """Give each worker's models, with their residual sums of squares."""
    ranks = X.shape[1] + 2
    cutoffs = np.full(len(WIDTHS) + 2, 2.0)
    tree = new_tree(
        WIDTHS,
        NEEDS,
        np.ones(ranks),
        np.zeros(ranks),
        rivals=np.array(rivals),
        cliques=np.arange(len(WIDTHS)),
        cutoffs=cutoffs,
        tolerance=1e-9,
        per_size=True,
    )
    S = np.linalg.inv(X.T @ X)
    rss = refit(X, y, [True] * len(WIDTHS))
    for worker in range(n_workers):
        walk = new_walk(tree, S, S @ X.T @ y, rss, len(WIDTHS), X.shape[1], nbest)
        walk.status["worker"], walk.status["n_workers"] = worker, n_workers
        found, done = [], False
        while not done:
            done = advance(tree, walk, 500)
            for row in range(walk.status[0]["n_found"]):
                found.append((tuple(walk.found_members[row]), walk.found_objectives[row]))
        yield found


def test_with_nothing_pruned_each_legal_subset_occurs_once_with_its_own_fit():
    X, y = problem(0)
    (found,) = search(X, y, nbest=200, n_workers=1)
    assert sorted(members for members, _ in found) == legal_subsets()
    for members, rss in found:
        assert rss == pytest.approx(refit(X, y, members))


def test_workers_cover_the_tree_between_them():
    by_worker = [dict(found) for found in search(*problem(0), nbest=200, n_workers=3)]
    assert set().union(*by_worker) == set(legal_subsets())
    assert all(len(found) < len(legal_subsets()) for found in by_worker)


@pytest.mark.parametrize("seed", range(6))
def test_pruning_keeps_the_best_of_each_size(seed):
    X, y = problem(seed)
    found = dict(itertools.chain(*search(X, y, nbest=1, n_workers=1 + seed % 3)))
    assert len(found) < len(legal_subsets())
    for size in range(len(WIDTHS) + 1):
        of_size = [members for members in legal_subsets() if sum(members) == size]
        assert min(of_size, key=lambda members: refit(X, y, members)) in found


def test_an_edit_to_a_helper_changes_the_name_that_numba_caches_under(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(regformula.__file__).parent, tmp_path / "regformula", ignore=ignore)
    script = """
import pathlib, sys
sys.path.insert(0, ".")
from regformula.numerics import branch_runner
helper = pathlib.Path("regformula/numerics/branch/bounds.py")
for edit in ("", "", "# edited"):
    helper.write_text(helper.read_text() + edit)
    print(branch_runner._compile()._cache._impl.filename_base)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    first, unedited, edited = done.stdout.split()
    assert first == unedited != edited
