"""Runs the branch-and-bound loop: interpreted if it is over at once, else compiled, on threads.

The loop runs in short slices, so a time limit, Ctrl-C and the progress bar are served between them.
"""

import hashlib
import inspect
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
lazy import numba

from regformula.numerics import branch
from regformula.numerics.branch import bounds, downdate, rivals, traversal
from regformula.numerics.branch.remainder import count_left
from regformula.numerics.branch.state import Tree, Walk

# The lengths of slices, in the operations that `advance` counts.
_INTERPRETED_SLICE = 20_000
_SOLO_SLICE = 3_000_000
_WORKER_SLICE = 50_000_000
# A search that ends within this many compiled slices is too short to pay for threads.
_SOLO_SLICES = 4
_MOST_WORKERS = 8
# Counting what is left takes as long as a slice, so it is done only this often.
_COUNT_SECONDS = 0.5

type _Advance = Callable[[Tree, Walk, int], bool]


class Found(NamedTuple):
    """The models of one slice that were within their cutoffs."""

    members: np.ndarray  # (models, terms)
    objectives: np.ndarray
    n_visited: int  # nodes, whether or not they gave a model


class _Kernel:
    """Loading numba takes as long as many small searches, so it waits until it would have paid."""

    # Any search may be interpreted for this long.
    seconds_each = 0.02
    # Beyond that, all the searches of a process draw on this.
    seconds_shared = 0.5
    compiled: _Advance | None = None

    @classmethod
    def compile(cls) -> _Advance:
        if cls.compiled is None:
            cls.compiled = _compile()
        return cls.compiled


def _source_digest() -> str:
    """Hash the source of the loop and its state, and of this module, which has the options."""
    files = [file for file in resources.files(branch).iterdir() if file.name.endswith(".py")]
    files.append(resources.files("regformula.numerics") / "branch_runner.py")
    sources = sorted(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


def _compile() -> _Advance:
    options: dict[str, Any] = {
        # Sums may be reordered, so that they vectorise. Infinities must keep their meaning.
        "fastmath": {"reassoc", "contract", "nsz", "arcp"},
        "error_model": "numpy",
        # The loop allocates nothing, and counting references to its arrays would dominate.
        "_nrt": False,
    }
    advance = traversal.advance
    for module in (bounds, downdate, rivals, traversal):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function is not advance:
                numba.extending.register_jitable(forceinline=True, **options)(function)
    # numba's cache notices edits only to the file of `advance`. But it files the code under the
    # function's qualified name, so a digest there makes an edit to any of the others count too.
    advance.__qualname__ = f"advance_{_source_digest()}"
    try:
        compiled: _Advance = numba.njit(cache=True, nogil=True, **options)(advance)
    except RuntimeError:  # No folder can be written to, so each process compiles anew.
        compiled = numba.njit(nogil=True, **options)(advance)
    return compiled


def _count_workers() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_WORKERS)


class TreeSearch:
    """Yields the models within their cutoffs, slice by slice. A model may come more than once.

    `start` makes a new walk. A search may have many trees, and `since` is when it began. Once
    `must_stop` says so, the slices under way are yielded, and what is left stays in `paused`.
    """

    def __init__(
        self, tree: Tree, start: Callable[[], Walk], since: float, must_stop: Callable[[], bool]
    ) -> None:
        self._tree, self._start, self._since, self._must_stop = tree, start, since, must_stop
        self.paused: list[Walk] = []
        # By worker, the subsets that it had left when they were last counted, and when that was.
        self._left = {0: 2.0 ** min(len(tree.widths) - 1, 1000)}
        self._counted_at = dict.fromkeys(range(_MOST_WORKERS), time.perf_counter())

    @property
    def n_left(self) -> float:
        return sum(self._left.values())

    def _count(self, walk: Walk) -> None:
        worker = walk.status[0]["worker"]
        self._left[worker] = count_left(self._tree, walk)
        self._counted_at[worker] = time.perf_counter()

    def _collect(self, walk: Walk) -> Found:
        """Copy out the models of a walk's last slice."""
        status = walk.status[0]
        is_due = time.perf_counter() - self._counted_at[status["worker"]] >= _COUNT_SECONDS
        if is_due or status["depth"] < 0:
            self._count(walk)
        n_found, n_visited = status["n_found"], int(status["n_visited"])
        return Found(
            walk.found_members[:n_found].copy(), walk.found_objectives[:n_found].copy(), n_visited
        )

    def _pauses(self, walk: Walk) -> bool:
        """Set an unfinished walk aside if it is time to stop."""
        if must_stop := self._must_stop():
            self.paused.append(walk)
            self._count(walk)
        return must_stop

    def __iter__(self) -> Iterator[Found]:
        tree, walk = self._tree, self._start()
        shared_from = max(time.perf_counter(), self._since + _Kernel.seconds_each)
        while _Kernel.compiled is None:
            if time.perf_counter() - shared_from > _Kernel.seconds_shared:
                break
            done = traversal.advance(tree, walk, _INTERPRETED_SLICE)
            yield self._collect(walk)
            if done or self._pauses(walk):
                _Kernel.seconds_shared -= max(0, time.perf_counter() - shared_from)
                return

        advance = _Kernel.compile()
        for _ in range(_SOLO_SLICES):
            done = advance(tree, walk, _SOLO_SLICE)
            yield self._collect(walk)
            if done or self._pauses(walk):
                return
        yield from self._on_threads(advance)

    def _on_threads(self, advance: _Advance) -> Iterator[Found]:
        """Start afresh with a walk for each worker. The tree keeps the cutoffs found so far."""
        tree, walks = self._tree, [self._start() for _ in range(_count_workers())]
        self._left = dict.fromkeys(range(len(walks)), self.n_left / len(walks))
        for worker, walk in enumerate(walks):
            walk.status["worker"], walk.status["n_workers"] = worker, len(walks)
        with ThreadPoolExecutor(len(walks)) as pool:
            running = {pool.submit(advance, tree, walk, _WORKER_SLICE): walk for walk in walks}
            while running:
                for task in wait(running, return_when=FIRST_COMPLETED).done:
                    walk = running.pop(task)
                    found, done = self._collect(walk), task.result()
                    if not (done or self._pauses(walk)):
                        running[pool.submit(advance, tree, walk, _WORKER_SLICE)] = walk
                    yield found
