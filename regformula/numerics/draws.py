"""Random draws that a seed fixes for good.

NumPy may change what `Generator` makes of a seed. It has frozen the bits of PCG64 and the methods
of `RandomState`, so every draw here is made from those two.
"""

from collections.abc import Sequence

import numpy as np


def stream(seed: int | Sequence[int]) -> np.random.RandomState:
    """Start the source of draws that a seed stands for."""
    return np.random.RandomState(np.random.PCG64(seed))


def half(source: np.random.RandomState, n: int) -> np.ndarray:
    """Draw half of the positions below n, rounded up, without replacement."""
    return source.permutation(n)[: (n + 1) // 2]


def with_replacement(source: np.random.RandomState, n: int) -> np.ndarray:
    """Draw n positions below n, by Lemire's (2019) multiply and reject.

    A random 32-bit word times n has a position as its high word. Rejecting the products whose low
    word is under 2^32 mod n leaves every position equally likely.
    """
    drawn = np.empty(0, dtype=np.uint64)
    while len(drawn) < n:
        words = source.randint(2**32, size=n - len(drawn), dtype=np.uint32)
        products = words.astype(np.uint64) * np.uint64(n)
        high, low = products >> np.uint64(32), products % np.uint64(2**32)
        drawn = np.append(drawn, high[low >= 2**32 % n])
    return drawn.astype(np.intp)
