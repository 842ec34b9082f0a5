"""Runs the branch-and-bound loop: interpreted if it is over at once, else compiled, on threads.

The loop runs in short slices, so Ctrl-C and the progress bar are served between them.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from regformula.numerics import branch
from regformula.numerics.branch import FOUND, VISITED, WORKER, WORKERS, Tree, Walk

_SLICE = 50_000_000
_ALONE = 3_000_000
_MOST_WORKERS = 8
Found = tuple[np.ndarray, np.ndarray, int]


class _Kernel:
    """Loading numba takes as long as many small searches, so it waits until it would have paid."""

    # Seconds of interpretation that any search may use, and that longer ones share.
    free, allowance = 0.02, 0.5
    compiled: Callable[[Tree, Walk, int], bool] | None = None

    @classmethod
    def compile(cls) -> Callable[[Tree, Walk, int], bool]:
        if cls.compiled is None:
            import numba

            options: dict[str, Any] = {
                "fastmath": {"reassoc", "contract", "nsz", "arcp"},
                "error_model": "numpy",
                # The loop allocates nothing, and counting references to its arrays would dominate.
                "_nrt": False,
            }
            for helper in branch.HELPERS:
                numba.extending.register_jitable(forceinline=True, **options)(helper)
            try:
                cls.compiled = numba.njit(cache=True, nogil=True, **options)(branch.advance)
            except RuntimeError:  # No folder can be written to, so each process compiles anew.
                cls.compiled = numba.njit(nogil=True, **options)(branch.advance)
        return cls.compiled


def _drain(walk: Walk) -> Found:
    count, visited = walk.status[FOUND], int(walk.status[VISITED])
    walk.status[FOUND] = walk.status[VISITED] = 0
    return walk.found[:count].copy(), walk.found_worth[:count].copy(), visited


def _workers() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_WORKERS)


def search_tree(tree: Tree, start: Callable[[], Walk], since: float) -> Iterator[Found]:
    """Yield the models that make the cut: memberships, worths, and a count of nodes visited.

    A search may have many trees. `since` is the time at which it began.
    """
    walk, done = start(), False
    began = max(time.perf_counter(), since + _Kernel.free)
    while _Kernel.compiled is None and not done:
        if time.perf_counter() - began > _Kernel.allowance:
            break
        done = branch.advance(tree, walk, 20_000)
        yield _drain(walk)
    if done:
        _Kernel.allowance -= max(0, time.perf_counter() - began)
        return
    advance = _Kernel.compile()
    for _ in range(4):
        done = advance(tree, walk, _ALONE)
        yield _drain(walk)
        if done:
            return
    # The workers start afresh, with the cuts found so far.
    walks = [start() for _ in range(_workers())]
    for i, each in enumerate(walks):
        each.status[WORKER], each.status[WORKERS] = i, len(walks)
    with ThreadPoolExecutor(len(walks)) as pool:
        running = {pool.submit(advance, tree, each, _SLICE): each for each in walks}
        while running:
            for task in wait(running, return_when=FIRST_COMPLETED).done:
                each = running.pop(task)
                found = _drain(each)
                if not task.result():
                    running[pool.submit(advance, tree, each, _SLICE)] = each
                yield found
