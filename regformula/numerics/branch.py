"""The inner loop of exact best subsets: branch and bound on a tree of removals.

A node is a model and its free terms, cheapest to drop first. Child j drops term j, keeps all the
costlier ones for good, and may still drop the cheaper, so each subset occurs once (Furnival and
Wilson 1974; Hofmann, Gatu and Kontoghiorghes 2007). Margins sort after the terms that need them, and
take those along when they go.

A node holds the inverse Gram matrix S and coefficients b of its free columns. Dropping column j
adds b_j^2 / S_jj to the residual sum of squares. If a diagonal D dominates S, dropping any set adds
at least the sum of its b^2 / D, which bounds each size of subset separately; Gershgorin's theorem
gives D. A parent's D also dominates its children's S, so most nodes die before their S is made.

This is plain Python in the subset that numba compiles. All state is in arrays, so a walk can pause.
"""

from typing import NamedTuple

import numpy as np

# Workers walk the top of the tree alike, and share out the subtrees at this depth by a hash.
_SHARED_DEPTH = 3


class Tree(NamedTuple):
    """The problem. A model's worth is `slope[rank] * rss + shift[rank]`, and less is better."""

    widths: np.ndarray
    needs: np.ndarray  # [t, u] is true if term u needs term t
    heights: np.ndarray  # how many terms need each
    slope: np.ndarray
    shift: np.ndarray
    # By size, the worth past which a model is of no interest. Workers share it without locks:
    # whatever one of them writes is a valid bound.
    cuts: np.ndarray
    margin: float
    per_size: bool


class Walk(NamedTuple):
    """One worker's state. The first axis of the node arrays is the depth."""

    status: np.ndarray  # depth, models found, nodes visited, worker, workers
    counts: np.ndarray  # size, rank, live terms, next child, S's start, S's side, hash, spare width
    rss: np.ndarray
    terms: np.ndarray
    edges: np.ndarray
    costs: np.ndarray
    shares: np.ndarray  # each term's b^2 / D
    least: np.ndarray  # the sums of the 0, 1, 2, ... smallest shares
    b: np.ndarray
    dominant: np.ndarray  # 1 / D
    S: np.ndarray
    dropped: np.ndarray
    leaders: np.ndarray  # by size, the best worths so far
    found: np.ndarray  # membership of each model that made the cut
    found_worth: np.ndarray


DEPTH, FOUND, VISITED, WORKER, WORKERS = range(5)
SIZE, RANK, LIVE, NEXT, START, SIDE, HASH, SPARE = range(8)


def new_walk(
    tree: Tree, S: np.ndarray, b: np.ndarray, rss: float, size: int, rank: int, leaders: np.ndarray
) -> Walk:
    """Start at the model with every term.

    Depth 0 holds that model with one more term of no width, whose removal makes the true root.
    """
    m, side = len(tree.widths) - 1, len(b)
    depths = m + 2
    sides = side - np.cumsum(np.append([0, 0], np.sort(tree.widths[:-1])))
    walk = Walk(
        np.array([0, 0, 0, 0, 1]),
        np.zeros((depths, 8), dtype=np.int64),
        np.zeros(depths),
        np.zeros((depths, m + 1), dtype=np.int64),
        np.zeros((depths, m + 2), dtype=np.int64),
        np.zeros((depths, m + 1)),
        np.zeros((depths, m + 1)),
        np.zeros((depths, m + 2)),
        np.zeros((depths, side)),
        np.zeros((depths, side)),
        np.empty(int((sides**2).sum())),
        np.zeros(depths, dtype=np.int64),
        leaders.copy(),
        np.empty((1024, m), dtype=np.bool_),
        np.empty(1024),
    )
    walk.counts[0] = size + 1, rank, m + 1, m, 0, side, 0, side
    walk.rss[0], walk.terms[0], walk.b[0], walk.S[: side**2] = rss, range(m + 1), b, S.ravel()
    walk.edges[0, 1:] = np.cumsum(tree.widths)
    return walk


def insert_sorted(values: np.ndarray, count: int, value: float) -> None:
    """Put a value among the first `count`, which are in order."""
    while count > 0 and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


def accumulate(values: np.ndarray, count: int, out: np.ndarray) -> None:
    """Write the running sums of the smallest values into `out`, starting with zero."""
    out[0] = 0.0
    for i in range(count):
        insert_sorted(out, i + 1, values[i])
    for i in range(count):
        out[i + 1] += out[i]


def record(tree: Tree, walk: Walk, depth: int, size: int, worth: float) -> None:
    """Note a model that made the cut, and tighten the cut."""
    row = walk.status[FOUND]
    walk.status[FOUND] += 1
    walk.found_worth[row] = worth
    for term in range(walk.found.shape[1]):
        walk.found[row, term] = True
        for level in range(1, depth + 1):
            if walk.dropped[level] == term or tree.needs[walk.dropped[level], term]:
                walk.found[row, term] = False
    best = walk.leaders[size if tree.per_size else 0]
    if worth < best[-1]:
        insert_sorted(best, len(best) - 1, worth)
        for other in range(len(tree.cuts)):
            if other == size or not tree.per_size:
                tree.cuts[other] = min(tree.cuts[other], best[-1] * (1 + tree.margin))


def advance(tree: Tree, walk: Walk, budget: int) -> bool:
    """Walk on for about `budget` operations. Tells whether the tree is done."""
    widths, needs, heights, slope, shift, cuts, _, _ = tree
    status, counts, sums, terms, edges, costs, shares, least, b, dominant, S, dropped = walk[:12]
    m, full = len(widths), b.shape[1]
    widest, nested = max(widths.max() - 1, 0), heights.max() > 0
    U, new_b, diagonal, roots = (
        np.empty((full, full)),
        np.empty(full),
        np.empty(full),
        np.empty(full),
    )
    own, keys, share = np.empty(m), np.empty(m), np.empty(m)
    order, source = np.empty(m, dtype=np.int64), np.empty(full, dtype=np.uint64)
    depth = status[DEPTH]

    def is_promising(
        rss: float,
        cost: float,
        first: float,
        sums: np.ndarray,
        j: int,
        size: int,
        rank: int,
        spare: int,
    ) -> bool:
        """Tell whether dropping term j, and any of the cheaper, might make a cut."""
        for more in range(j, -1, -1):
            lowest = max(rank - more - min(spare, more * widest), 0)
            if (
                slope[lowest] * (rss + max(cost, first + sums[more])) + shift[lowest]
                <= cuts[size - 1 - more]
            ):
                return True
        return False

    while depth >= 0 and budget > 0 and status[FOUND] < len(walk.found_worth):
        j = counts[depth, NEXT]
        if j >= counts[depth, LIVE]:
            depth -= 1
            continue
        counts[depth, NEXT] = j + 1
        term, rss, size, rank = (
            terms[depth, j],
            sums[depth],
            counts[depth, SIZE],
            counts[depth, RANK],
        )
        budget -= j + 8
        if not is_promising(
            rss,
            costs[depth, j],
            shares[depth, j],
            least[depth],
            j,
            size,
            rank - widths[term],
            counts[depth, SPARE],
        ):
            continue
        path = (counts[depth, HASH] + term + 1) * 48271 % 2147483647
        if depth == _SHARED_DEPTH and path // 1024 % status[WORKERS] != status[WORKER]:
            continue

        # Drop the term, and those that need it, one column at a time.
        start, side, length = counts[depth, START], counts[depth, SIDE], edges[depth, j + 1]
        for i in range(length):
            new_b[i], diagonal[i] = b[depth, i], S[start + i * side + i]
        gone = free = 0
        for position in range(j + 1):
            if position < j and not (nested and needs[term, terms[depth, position]]):
                order[free] = position
                free += 1
                continue
            size -= 1
            for column in range(edges[depth, position], edges[depth, position + 1]):
                u, row = U[gone], S[start + column * side :]
                scale = 1 / np.sqrt(diagonal[column])
                for i in range(length):
                    u[i] = row[i] * scale
                for earlier in range(gone):
                    weight = U[earlier, column] * scale
                    for i in range(length):
                        u[i] -= weight * U[earlier, i]
                effect = new_b[column] * scale
                for i in range(length):
                    new_b[i] -= effect * u[i]
                    diagonal[i] -= u[i] * u[i]
                rss += effect * effect
                gone += 1
        rank -= gone
        dropped[depth] = term
        status[VISITED] += 1
        budget -= 8 * length
        worth = slope[rank] * rss + shift[rank]
        if worth <= cuts[size]:
            record(tree, walk, depth, size, worth)

        # Bound the cost of each term that is still free, and sort them.
        spare = 0
        for position in order[:free]:
            alone = together = 0.0
            for i in range(edges[depth, position], edges[depth, position + 1]):
                square = new_b[i] * new_b[i]
                alone = max(alone, square / diagonal[i])
                together += square * dominant[depth, i]
            own[position] = keys[position] = max(alone, together)
            share[position] = together
            spare += max(edges[depth, position + 1] - edges[depth, position] - 1, 0)
        if nested:
            for position in order[:free]:
                if heights[terms[depth, position]]:
                    for other in order[:free]:
                        if needs[terms[depth, position], terms[depth, other]]:
                            keys[position] = max(keys[position], own[other])
                    keys[position] = (keys[position] + 1e-200) * (
                        1 + 1e-14 * heights[terms[depth, position]]
                    )
        for i in range(1, free):
            position = order[i]
            while i > 0 and keys[order[i - 1]] > keys[position]:
                order[i] = order[i - 1]
                i -= 1
            order[i] = position
        child = depth + 1
        for i in range(free):
            shares[child, i] = share[order[i]]
        accumulate(shares[child], free, least[child])
        hopeful = False
        for i in range(free):
            lowest = max(rank - i - 1 - min(spare, (i + 1) * widest), 0)
            rise = max(keys[order[i]], least[child, i + 1])
            hopeful |= slope[lowest] * (rss + rise) + shift[lowest] <= cuts[size - 1 - i]
        while hopeful and free > 0:
            position = order[free - 1]
            if is_promising(
                rss,
                keys[position],
                share[position],
                least[child],
                free - 1,
                size,
                rank - widths[terms[depth, position]],
                spare,
            ):
                break
            free -= 1
        if not hopeful or free == 0:
            continue

        # Some of the child's own children are worth a visit: make its matrix, as far as they reach.
        count = 0
        for i in range(free):
            position = order[i]
            terms[child, i], costs[child, i] = terms[depth, position], keys[position]
            for column in range(edges[depth, position], edges[depth, position + 1]):
                source[count], b[child, count] = column, new_b[column]
                roots[count] = 1 / np.sqrt(diagonal[column])
                count += 1
            edges[child, i + 1] = count
        for earlier in range(gone):
            for i in range(count):
                new_b[i] = U[earlier, source[i]]
            for i in range(count):
                U[earlier, i] = new_b[i]
        new_start = start + side * side
        for column in range(count):
            old, row = S[start + np.int64(source[column]) * side :], S[new_start + column * count :]
            for i in range(count):
                row[i] = old[source[i]]
            for earlier in range(gone):
                weight = U[earlier, column]
                for i in range(count):
                    row[i] -= weight * U[earlier, i]
            total = 0.0
            for i in range(count):
                total += abs(row[i]) * roots[i]
            dominant[child, column] = roots[column] / total
        for position in range(free):
            together = 0.0
            for i in range(edges[child, position], edges[child, position + 1]):
                together += b[child, i] * b[child, i] * dominant[child, i]
            shares[child, position] = together
        accumulate(shares[child], free, least[child])
        budget -= 3 * count * count
        depth, sums[child] = child, rss
        counts[child, SIZE], counts[child, RANK], counts[child, LIVE] = size, rank, free
        counts[child, NEXT], counts[child, START], counts[child, SIDE] = 0, new_start, count
        counts[child, HASH], counts[child, SPARE] = path, spare
    status[DEPTH] = depth
    return depth < 0
