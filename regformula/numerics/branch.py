"""The inner loop of exact best subsets: branch and bound on a tree of removals.

A node is a model and its free terms, cheapest to drop first. Child j drops term j, keeps all the
costlier ones for good, and may still drop the cheaper, so each subset occurs once (Furnival and
Wilson 1974). Margins sort after the terms that need them, and take those along when they go.

A node holds the inverse Gram matrix S and coefficients b of its free columns. Dropping a set T adds
b_T' (S_TT)^-1 b_T to the residual sum of squares. Gershgorin's theorem gives a diagonal D for which
P = D - S is positive semidefinite, and then for any vector w that rise is at least

    sum over T of (b + P w)_t^2 / D_t  -  w' P w.

Each term has its own share of this sum, so sorting the shares bounds every size of subset at once.
w = 0 serves for small T. For larger, a sweep or two of coordinate ascent from the parent's w
makes the bound nearly tight; it is the dual of the perspective relaxation of subset selection.

This is plain Python in the subset that numba compiles. All state is in arrays, so a walk can pause.
"""

from typing import NamedTuple

import numpy as np

# Workers walk the top of the tree alike, and share out the subtrees at this depth by a hash.
_SHARED_DEPTH = 3
# How many sizes of subset a node tries to rule out with a w of their own.
_AIMS = 3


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
    """One worker's state. The arrays from `counts` to `dropped` have one row for each depth."""

    status: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    terms: np.ndarray
    edges: np.ndarray  # where each free term's columns start
    costs: np.ndarray  # the least that dropping each adds
    shares: np.ndarray
    least: np.ndarray  # the bound on dropping 0, 1, 2, ... terms
    ranks: np.ndarray  # the least rank after dropping so many
    open_sizes: np.ndarray  # those not yet ruled out
    b: np.ndarray
    D: np.ndarray
    w: np.ndarray
    dropped: np.ndarray
    S: np.ndarray  # the matrices of all depths, end to end
    U: np.ndarray  # a child's S is its parent's less U'U
    work: np.ndarray
    order: np.ndarray  # a child's free terms, by their places in its parent
    source: np.ndarray  # and its columns
    leaders: np.ndarray  # by size, the best worths so far
    found: np.ndarray  # the members of each model that made the cut
    found_worth: np.ndarray


# The entries of `status`, `counts` and `work`.
DEPTH, FOUND, VISITED, WORKER, WORKERS = range(5)
SIZE, RANK, FREE, NEXT, START, SIDE, PATH, GONE = range(8)
NEW_B, DIAGONAL, ROOTS, PRODUCT, OWN, KEYS = range(6)


def new_walk(
    tree: Tree, S: np.ndarray, b: np.ndarray, rss: float, size: int, rank: int, nbest: int
) -> Walk:
    """Start at the model with every term.

    Depth 0 holds that model with one more term of no width, whose removal makes the true root.
    """
    m, side = len(tree.widths), len(b)
    sides = side - np.cumsum(np.append([0, 0], np.sort(tree.widths[:-1])))
    by_term, by_column = (m + 1, m + 1), (m + 1, side)
    walk = Walk(
        status=np.array([0, 0, 0, 0, 1]),
        counts=np.zeros((m + 1, 8), dtype=np.int64),
        sums=np.full(m + 1, rss),
        terms=np.zeros(by_term, dtype=np.int64),
        edges=np.zeros(by_term, dtype=np.int64),
        costs=np.zeros(by_term),
        shares=np.zeros(by_term),
        least=np.zeros(by_term),
        ranks=np.zeros(by_term, dtype=np.int64),
        open_sizes=np.ones((m + 1, len(tree.cuts)), dtype=np.bool_),
        b=np.zeros(by_column),
        D=np.full(by_column, np.inf),
        w=np.zeros(by_column),
        dropped=np.zeros(m + 1, dtype=np.int64),
        S=np.empty(int((sides**2).sum())),
        U=np.empty((side, side)),
        work=np.empty((6, max(side, m))),
        order=np.empty(m, dtype=np.int64),
        source=np.empty(side, dtype=np.uint64),
        leaders=np.full((len(tree.cuts), nbest), np.inf),
        found=np.empty((1024, m - 1), dtype=np.bool_),
        found_worth=np.empty(1024),
    )
    walk.counts[0, : SIDE + 1] = size + 1, rank, m, m - 1, 0, side
    walk.terms[0, :m], walk.edges[0, 1:] = range(m), np.cumsum(tree.widths)
    walk.b[0], walk.S[: side**2] = b, S.ravel()
    return walk


def insert_sorted(values: np.ndarray, count: int, value: float) -> None:
    """Put a value among the first `count`, which are in order."""
    while count > 0 and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


def slack(tree: Tree, walk: Walk, depth: int, drops: int, rise: float) -> float:
    """Give the room under the cut after some drops from a node, in units of the sum of squares."""
    size, rank = walk.counts[depth, SIZE] - drops, walk.ranks[depth, drops]
    if not walk.open_sizes[depth, size]:
        return -1.0
    return (tree.cuts[size] - tree.shift[rank]) / tree.slope[rank] - walk.sums[depth] - rise


def is_promising(tree: Tree, walk: Walk, depth: int, j: int) -> bool:
    """Tell whether dropping term j, and any of the cheaper, might make a cut."""
    for more in range(j, -1, -1):
        rise = max(walk.costs[depth, j], walk.shares[depth, j] + walk.least[depth, more])
        if slack(tree, walk, depth, more + 1, rise) >= 0:
            return True
    return False


def drop(tree: Tree, walk: Walk, depth: int, j: int) -> None:
    """Make a child's b and the diagonal of its S, by dropping a term and all that need it."""
    counts, edges, U, child = walk.counts, walk.edges[depth], walk.U, depth + 1
    b, diagonal = walk.work[NEW_B], walk.work[DIAGONAL]
    S, side, length = walk.S[counts[depth, START] :], counts[depth, SIDE], edges[j + 1]
    for i in range(length):
        b[i], diagonal[i] = walk.b[depth, i], S[i * side + i]
    term = walk.dropped[depth] = walk.terms[depth, j]
    rss, gone, free = walk.sums[depth], 0, 0
    for place in range(j + 1):
        if place < j and not tree.needs[term, walk.terms[depth, place]]:
            walk.order[free] = place
            free += 1
            continue
        for column in range(edges[place], edges[place + 1]):
            u, row, scale = U[gone], S[column * side :], 1 / np.sqrt(diagonal[column])
            for i in range(length):
                u[i] = row[i] * scale
            for earlier in range(gone):
                weight = U[earlier, column] * scale
                for i in range(length):
                    u[i] -= weight * U[earlier, i]
            effect = b[column] * scale
            for i in range(length):
                b[i] -= effect * u[i]
                diagonal[i] -= u[i] * u[i]
            rss += effect * effect
            gone += 1
    counts[child, SIZE], counts[child, RANK] = (
        counts[depth, SIZE] - (j + 1 - free),
        counts[depth, RANK] - gone,
    )
    counts[child, FREE], counts[child, NEXT], counts[child, GONE] = free, 0, gone
    walk.sums[child] = rss
    for size in range(counts[child, SIZE] - free, counts[child, SIZE] + 1):
        walk.open_sizes[child, size] = walk.open_sizes[depth, size]


def record(tree: Tree, walk: Walk, depth: int) -> None:
    """Note a node's own model if it makes the cut, and tighten the cut."""
    size, rank, row = walk.counts[depth, SIZE], walk.counts[depth, RANK], walk.status[FOUND]
    worth = tree.slope[rank] * walk.sums[depth] + tree.shift[rank]
    if worth > tree.cuts[size]:
        return
    walk.status[FOUND] += 1
    walk.found_worth[row] = worth
    for term in range(walk.found.shape[1]):
        walk.found[row, term] = True
        for level in range(1, depth):
            if walk.dropped[level] == term or tree.needs[walk.dropped[level], term]:
                walk.found[row, term] = False
    best = walk.leaders[size if tree.per_size else 0]
    if worth < best[-1]:
        insert_sorted(best, len(best) - 1, worth)
        for other in range(len(tree.cuts)):
            if other == size or not tree.per_size:
                tree.cuts[other] = min(tree.cuts[other], best[-1] * (1 + tree.margin))


def sort_terms(tree: Tree, walk: Walk, depth: int) -> None:
    """Order a new node's free terms by their cost. Its parent's D gives their first shares."""
    edges, terms, order = walk.edges[depth - 1], walk.terms[depth - 1], walk.order
    b, own, keys, shares = walk.work[NEW_B], walk.work[OWN], walk.work[KEYS], walk.work[PRODUCT]
    free, extra, widest = walk.counts[depth, FREE], 0, 0
    for place in order[:free]:
        alone = together = 0.0
        for i in range(edges[place], edges[place + 1]):
            alone = max(alone, b[i] * b[i] / walk.work[DIAGONAL, i])
            together += b[i] * b[i] / walk.D[depth - 1, i]
        own[place] = keys[place] = max(alone, together)
        shares[place] = together
        beyond_one = max(edges[place + 1] - edges[place] - 1, 0)
        extra, widest = extra + beyond_one, max(widest, beyond_one)
    for place in order[:free]:
        if tree.heights[terms[place]]:
            for other in order[:free]:
                if tree.needs[terms[place], terms[other]]:
                    keys[place] = max(keys[place], own[other])
            keys[place] = (keys[place] + 1e-200) * (1 + 1e-14 * tree.heights[terms[place]])
    for i in range(1, free):
        place = order[i]
        while i > 0 and keys[order[i - 1]] > keys[place]:
            order[i] = order[i - 1]
            i -= 1
        order[i] = place
    for i in range(free):
        walk.terms[depth, i] = terms[order[i]]
        walk.costs[depth, i], walk.shares[depth, i] = keys[order[i]], shares[order[i]]
        walk.ranks[depth, i + 1] = max(
            walk.counts[depth, RANK] - i - 1 - min(extra, (i + 1) * widest), 0
        )


def close_sizes(tree: Tree, walk: Walk, depth: int, debt: float) -> int:
    """Rule out sizes by the shares, less a debt. Gives the drops that leave most room, or 0."""
    least, free = walk.least[depth], walk.counts[depth, FREE]
    least[0] = -debt
    for i in range(free):
        insert_sorted(least, i + 1, walk.shares[depth, i])
    aim, most = 0, 0.0
    for drops in range(1, free + 1):
        least[drops] += least[drops - 1]
        room = slack(tree, walk, depth, drops, max(least[drops], walk.costs[depth, drops - 1]))
        if room < 0:
            walk.open_sizes[depth, walk.counts[depth, SIZE] - drops] = False
        elif room >= most:
            aim, most = drops, room
    return aim


def make_matrix(walk: Walk, depth: int) -> None:
    """Make a node's S and D, for the free terms that it has left."""
    counts, edges, source, U = walk.counts, walk.edges[depth - 1], walk.source, walk.U
    roots, spare, w = walk.work[ROOTS], walk.work[NEW_B], walk.w[depth]
    side = 0
    for i in range(counts[depth, FREE]):
        for column in range(edges[walk.order[i]], edges[walk.order[i] + 1]):
            source[side], roots[side] = column, 1 / np.sqrt(walk.work[DIAGONAL, column])
            walk.b[depth, side], w[side] = walk.work[NEW_B, column], walk.w[depth - 1, column]
            side += 1
        walk.edges[depth, i + 1] = side
    for u in U[: counts[depth, GONE]]:
        for i in range(side):
            spare[i] = u[source[i]]
        for i in range(side):
            u[i] = spare[i]
    old_side = counts[depth - 1, SIDE]
    counts[depth, START], counts[depth, SIDE] = counts[depth - 1, START] + old_side**2, side
    for column in range(side):
        old = walk.S[counts[depth - 1, START] + np.int64(source[column]) * old_side :]
        row = walk.S[counts[depth, START] + column * side :]
        for i in range(side):
            row[i] = old[source[i]]
        for earlier in range(counts[depth, GONE]):
            weight = U[earlier, column]
            for i in range(side):
                row[i] -= weight * U[earlier, i]
        total = product = 0.0
        for i in range(side):
            total += abs(row[i]) * roots[i]
            product += row[i] * w[i]
        walk.D[depth, column], walk.work[PRODUCT, column] = total / roots[column], product


def sweep(walk: Walk, depth: int, price: float) -> None:
    """Improve w, one column at a time, for subsets that drop whatever costs less than a price."""
    side, w, product = walk.counts[depth, SIDE], walk.w[depth], walk.work[PRODUCT]
    for column in range(side):
        row = walk.S[walk.counts[depth, START] + column * side :]
        D, own = walk.D[depth, column], row[column]
        rest = walk.b[depth, column] - product[column] + own * w[column]
        limit = np.sqrt(price * D)
        if abs(rest) >= limit:
            change = -w[column]
        elif abs(rest) * D <= limit * own:
            change = rest / own - w[column]
        else:
            change = (np.copysign(limit, rest) - rest) / (D - own) - w[column]
        if change != 0:
            w[column] += change
            for i in range(side):
                product[i] += change * row[i]


def share_out(walk: Walk, depth: int, weight: float) -> float:
    """Set the terms' shares for `weight` times w, and give the debt w'Pw."""
    debt = 0.0
    for term in range(walk.counts[depth, FREE]):
        share = 0.0
        for i in range(walk.edges[depth, term], walk.edges[depth, term + 1]):
            pull = weight * (walk.D[depth, i] * walk.w[depth, i] - walk.work[PRODUCT, i])
            share += (walk.b[depth, i] + pull) ** 2 / walk.D[depth, i]
            debt += weight * walk.w[depth, i] * pull
        walk.shares[depth, term] = share
    return max(debt, 0.0)


def trim(tree: Tree, walk: Walk, depth: int) -> bool:
    """Fix the costliest terms while their children are hopeless. Tells whether any are left."""
    while walk.counts[depth, FREE] and not is_promising(
        tree, walk, depth, walk.counts[depth, FREE] - 1
    ):
        walk.counts[depth, FREE] -= 1
    return walk.counts[depth, FREE] > 0


def expand(tree: Tree, walk: Walk, depth: int) -> bool:
    """Bound a new node, cheaply at first. Tells whether its children are worth a look."""
    sort_terms(tree, walk, depth)
    if not close_sizes(tree, walk, depth, 0.0):
        return False
    # Trimming changes D, and so the order of terms below, which workers must agree on at the top.
    if depth >= _SHARED_DEPTH and not trim(tree, walk, depth):
        return False
    make_matrix(walk, depth)
    aim = close_sizes(tree, walk, depth, share_out(walk, depth, 0.0))
    for _ in range(_AIMS):
        if aim == 0:
            return False
        # The price of a term is how fast the cut rises as models shrink.
        size, rank = walk.counts[depth, SIZE] - aim, walk.ranks[depth, aim]
        price = (tree.cuts[size] - tree.shift[rank]) / tree.slope[rank]
        price -= (tree.cuts[size + 1] - tree.shift[rank + 1]) / tree.slope[rank + 1]
        if not 0 < price < 1:
            break
        sweep(walk, depth, price)
        aim = close_sizes(tree, walk, depth, share_out(walk, depth, 1.0))
    return aim > 0


def advance(tree: Tree, walk: Walk, budget: int) -> bool:
    """Walk on for about `budget` operations. Tells whether the tree is done."""
    status, counts = walk.status, walk.counts
    depth = status[DEPTH]
    while depth >= 0 and budget > 0 and status[FOUND] < len(walk.found_worth):
        j = counts[depth, NEXT]
        if j >= counts[depth, FREE]:
            depth -= 1
            continue
        counts[depth, NEXT] += 1
        budget -= j + 8
        path = (counts[depth, PATH] + walk.terms[depth, j] + 1) * 48271 % 2147483647
        if depth == _SHARED_DEPTH and path // 1024 % status[WORKERS] != status[WORKER]:
            continue
        if depth == 0 or is_promising(tree, walk, depth, j):
            drop(tree, walk, depth, j)
            record(tree, walk, depth + 1)
            counts[depth + 1, PATH] = path
            status[VISITED] += 1
            budget -= 4 * (walk.edges[depth, j + 1] + 4) ** 2
            if expand(tree, walk, depth + 1):
                depth += 1
    status[DEPTH] = depth
    return depth < 0


HELPERS = (
    insert_sorted, slack, is_promising, drop, record, sort_terms, close_sizes, make_matrix, sweep,
    share_out, trim, expand,
)  # fmt: skip
