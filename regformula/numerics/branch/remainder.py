"""What a paused walk has left: how many subsets, and how well any of them could fit.

It is the children not yet made of each node on the path, in the sizes that are still open. The
bounds are those of `bounds.is_promising`. This is NumPy, and is never compiled.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from regformula.numerics.branch.state import Tree, Walk
from regformula.numerics.branch.traversal import SHARED_DEPTH


class Floors(NamedTuple):
    """For some models, each has the size of an entry, and at least its rank and its deviance."""

    sizes: np.ndarray
    ranks: np.ndarray
    deviances: np.ndarray


class _Children(NamedTuple):
    """The children that a node has yet to make, by place and by the number of terms dropped."""

    depth: int
    places: np.ndarray  # a column
    n_dropped: np.ndarray
    sizes: np.ndarray
    ranks: np.ndarray
    rss: np.ndarray  # infinite where a child has no such model


def _children(walk: Walk) -> Iterator[_Children]:
    """Go down the path from below the root, whose one child is made in the first slice."""
    path = walk.path
    for depth in range(1, walk.status[0]["depth"] + 1):
        node = path.nodes[depth]
        if node["next_child"] >= node["n_free"]:
            continue
        places = np.arange(node["next_child"], node["n_free"])[:, None]
        n_dropped = np.arange(1, node["n_free"] + 1)
        n_dropped = n_dropped[path.open_sizes[depth, node["size"] - n_dropped]]
        together = path.contributions[depth, places] + path.least_rise[depth, n_dropped - 1]
        rises = np.maximum(path.costs[depth, places], together)
        # The child at a place drops that term, and at most all that are cheaper.
        rss = np.where(places + 1 >= n_dropped, node["rss"] + rises, np.inf)
        ranks = path.least_rank[depth, n_dropped]
        yield _Children(depth, places, n_dropped, node["size"] - n_dropped, ranks, rss)


def count_left(tree: Tree, walk: Walk) -> float:
    """Count the subsets that might still meet a cutoff. Workers share those not yet dealt."""
    count = 0.0
    for depth, places, n_dropped, sizes, ranks, rss in _children(walk):
        is_open = tree.slope[ranks] * rss + tree.shift[ranks] <= tree.cutoffs[sizes]
        ways = special.binom(places, n_dropped - 1)[is_open].sum()
        count += ways / (walk.status[0]["n_workers"] if depth <= SHARED_DEPTH else 1)
    return count


def floors_left(walk: Walk) -> Iterator[Floors]:
    return (Floors(each.sizes, each.ranks, each.rss.min(axis=0)) for each in _children(walk))
