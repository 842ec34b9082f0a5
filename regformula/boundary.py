"""What happens once, when a user's call enters the package."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that the thread controller must find)
from threadpoolctl import ThreadpoolController

from regformula.errors import ArgumentError, suggestion

P = ParamSpec("P")
T = TypeVar("T")


class _SingleThreadedBlas:
    """Holds BLAS to one thread while any public call runs.

    NumPy and SciPy each bring a pool of threads that spin while they wait. Our products are mostly
    small and alternate between the two, so the pools would starve each other.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._before: list[tuple[Any, int]] = []

    @functools.cached_property
    def _libraries(self) -> list[Any]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            self._calls += 1
            if self._calls == 1:
                self._before = [(library, library.num_threads) for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)

    @contextlib.contextmanager
    def released(self) -> Iterator[None]:
        """Give a stretch of large products the threads that the user had."""
        with self._lock:
            alone = self._calls == 1
            for library, threads in self._before if alone else ():
                library.set_num_threads(threads)
        try:
            yield
        finally:
            for library in self._libraries if alone else ():
                library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if self._calls == 0:
                for library, threads in self._before:
                    library.set_num_threads(threads)


_BLAS = _SingleThreadedBlas()
all_threads = _BLAS.released


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Mark an entry point.

    Inside it, arithmetic gives NaN and Inf silently, as R's does, and a call that does not fit the
    signature raises our own error.
    """

    @functools.wraps(function)
    def enter(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            with _BLAS, np.errstate(all="ignore"):
                return function(*args, **kwargs)
        except TypeError:
            _check_call(function, args, kwargs)
            raise

    return enter


def _check_call(function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        known = list(signature.parameters)
        hints = "".join(suggestion(name, known, 0.8) for name in kwargs if name not in known)
        raise ArgumentError(
            f"{function.__name__}(): {error}.{hints} Its arguments are {', '.join(known)}."
        ) from None
