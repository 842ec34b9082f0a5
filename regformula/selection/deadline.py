"""Ends a search of subsets early, at its time limit or at Ctrl-C, and shows how far it has got.

The search asks between slices of work whether it is to stop. What it has found and what it has left
then agree, which they need not where a `KeyboardInterrupt` happens to strike.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from time import perf_counter

from regformula.progress import Bar, share_bar


class Deadline:
    def __init__(self, seconds: float | None, bar: Bar) -> None:
        self._seconds, self._bar, self._began = seconds, bar, perf_counter()
        self._shown_at = self._began
        self.is_interrupted = False

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._began

    def has_passed(self, part: float = 1) -> bool:
        """Tell whether to stop work that may take only a part of the time."""
        if self._seconds is None or self.is_interrupted:
            return self.is_interrupted
        return self.elapsed >= part * self._seconds

    def show(self, share_left: Callable[[], float]) -> None:
        """Move the bar. The share is worked out only if someone will see it."""
        bar = self._bar
        if not bar.disable and perf_counter() - self._shown_at >= bar.mininterval:
            self._shown_at = perf_counter()
            bar.update(max(1 - share_left() - bar.n, 0))

    def _interrupt(self, *_: object) -> None:
        self.is_interrupted = True
        # A second Ctrl-C does not wait.
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextlib.contextmanager
def deadline(seconds: float | None, *, quiet: bool) -> Iterator[Deadline]:
    """Time a search. A quiet one is part of a larger job, which Ctrl-C ends as usual."""
    with share_bar("Best subsets", "of models ruled out", show=not quiet) as bar:
        timer = Deadline(seconds, bar)
        is_main = threading.current_thread() is threading.main_thread()
        if quiet or not is_main or signal.getsignal(signal.SIGINT) != signal.default_int_handler:
            yield timer
            return
        signal.signal(signal.SIGINT, timer._interrupt)
        try:
            yield timer
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
