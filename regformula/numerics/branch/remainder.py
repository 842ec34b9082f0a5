"""What a paused walk has left: how many subsets, and how well any of them could fit.

It is the children not yet made of each node on the path, in the sizes that are still open. The
bounds are those of `bounds.is_promising`. This is NumPy, and is never compiled.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from regformula.numerics.branch.state import Walk
from regformula.numerics.branch.traversal import SHARED_DEPTH


class Floors(NamedTuple):
    """For some models, each has the size of an entry, and at least its rank and its deviance."""

    sizes: np.ndarray
    ranks: np.ndarray
    deviances: np.ndarray


def _unfinished(walk: Walk) -> Iterator[tuple[int, np.ndarray]]:
    """Give the depth of each node with children to come, and the numbers of terms it may drop.

    The root, whose one child is made in the first slice, is not among them.
    """
    for depth in range(1, walk.status[0]["depth"] + 1):
        node = walk.path.nodes[depth]
        if node["next_child"] < node["n_free"]:
            n_dropped = np.arange(1, node["n_free"] + 1)
            yield depth, n_dropped[walk.path.open_sizes[depth, node["size"] - n_dropped]]


def count_left(walk: Walk) -> float:
    """Count the subsets left, legal or not. Workers share evenly those not yet dealt."""
    count = 0.0
    for depth, n_dropped in _unfinished(walk):
        node = walk.path.nodes[depth]
        ways = special.binom(node["n_free"], n_dropped)
        ways -= special.binom(node["next_child"], n_dropped)
        count += ways.sum() / (walk.status[0]["n_workers"] if depth <= SHARED_DEPTH else 1)
    return count


def floors_left(walk: Walk) -> Iterator[Floors]:
    path = walk.path
    for depth, n_dropped in _unfinished(walk):
        node = path.nodes[depth]
        places = np.arange(node["next_child"], node["n_free"])[:, None]
        together = path.contributions[depth, places] + path.least_rise[depth, n_dropped - 1]
        rises = np.maximum(path.costs[depth, places], together)
        # The child at a place drops that term, and at most all that are cheaper.
        rises = np.where(places + 1 >= n_dropped, rises, np.inf).min(axis=0)
        rises = np.maximum(rises, path.least_rise[depth, n_dropped])
        ranks = path.least_rank[depth, n_dropped]
        yield Floors(node["size"] - n_dropped, ranks, node["rss"] + rises)
