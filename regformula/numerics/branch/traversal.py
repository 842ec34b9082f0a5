"""The depth-first loop: make a child, record its model, bound it, and descend if it survives."""

from regformula.numerics.branch import bounds, downdate, rivals
from regformula.numerics.branch.state import Child, Path, Tree, Walk

# Every worker walks the tree down to this depth. Each subtree below it goes to one of them, by a
# hash of the terms dropped on the way there, so workers never have to wait for each other.
SHARED_DEPTH = 3
# The hash is a step of the "minimal standard" congruential generator, less its lowest bits.
_HASH_MULTIPLIER = 48271
_HASH_MODULUS = 2**31 - 1
_HASH_SHIFT = 10

# The most passes that a node makes to improve w, each for the size that is furthest from closing.
_DUAL_PASSES = 3


def advance(tree: Tree, walk: Walk, budget: int) -> bool:
    """Walk on for about `budget` arithmetic operations. Tells whether the tree is done.

    It also pauses if there is no space for another model. Each call overwrites those of the last.
    """
    status, path, child = walk.status[0], walk.path, walk.child
    depth: int = status["depth"]
    n_found = n_visited = 0
    while depth >= 0 and budget > 0 and n_found < len(walk.found_objectives):
        node = path.nodes[depth]
        place = node["next_child"]
        if place >= node["n_free"]:
            depth -= 1
            continue
        node["next_child"] = place + 1
        # The budget only times the pauses, so rough counts will do: linear to consider a child,
        # and quadratic to visit it, each with some overhead.
        budget -= place + 8

        if depth == SHARED_DEPTH and owner(path, status["n_workers"]) != status["worker"]:
            continue
        # The root has no bounds. Its one child is the model with every term.
        if depth > 0 and not bounds.is_promising(tree, path, depth, place):
            continue

        downdate.drop_term(tree, path, child, depth, place)
        n_visited += 1
        budget -= 4 * (path.edges[depth, place + 1] + 4) ** 2
        has_rivals = len(tree.rivals) > 0 and rivals.has_rivals(tree, path, depth + 1)
        if not has_rivals and record_model(tree, walk, depth + 1, n_found):
            n_found += 1
        if bound_node(tree, path, child, depth + 1, has_rivals):
            depth += 1
    status["depth"], status["n_found"], status["n_visited"] = depth, n_found, n_visited
    return depth < 0


def owner(path: Path, n_workers: int) -> int:
    """Give the worker that takes the current child of the node at the shared depth."""
    if n_workers == 1:
        return 0
    code = 0
    for depth in range(SHARED_DEPTH + 1):
        current_child = path.nodes[depth]["next_child"] - 1
        code = (code + path.terms[depth, current_child] + 1) * _HASH_MULTIPLIER % _HASH_MODULUS
    return (code >> _HASH_SHIFT) % n_workers


def record_model(tree: Tree, walk: Walk, depth: int, row: int) -> bool:
    """Tell whether a node's own model is within its cutoff.

    If it is, write it in a row of the models found, and let it tighten the cutoffs.
    """
    nodes = walk.path.nodes
    node = nodes[depth]
    size, rank = node["size"], node["rank"]
    objective = tree.slope[rank] * node["rss"] + tree.shift[rank]
    if objective > tree.cutoffs[size]:
        return False

    walk.found_objectives[row] = objective
    members = walk.found_members[row]
    for term in range(len(members)):
        members[term] = True
    # Depth 1 dropped only the placeholder.
    for ancestor in range(2, depth + 1):
        dropped = nodes[ancestor]["dropped_term"]
        for term in range(len(members)):
            if term == dropped or tree.needs[dropped, term]:
                members[term] = False

    incumbents = walk.incumbents[size if tree.per_size else 0]
    if objective < incumbents[-1]:
        bounds.insert_sorted(incumbents, len(incumbents) - 1, objective)
        cutoff = incumbents[-1] * (1 + tree.tolerance)
        for other in range(len(tree.cutoffs)):
            if other == size or not tree.per_size:
                tree.cutoffs[other] = min(tree.cutoffs[other], cutoff)
    return True


def bound_node(tree: Tree, path: Path, child: Child, depth: int, has_rivals: bool) -> bool:
    """Bound the newest node in stages, cheapest first. Tells whether any size is still open."""
    # First, with the parent's D and no matrix.
    bounds.cost_terms(tree, path, child, depth)
    bounds.sort_terms(path, child, depth)
    if has_rivals:
        rivals.part_rivals(tree, path, child, depth)
    bounds.bound_ranks(tree, path, depth)
    wPw = 0.0
    if bounds.close_sizes(tree, path, depth, wPw) == 0:
        return False

    # Fix the costliest terms while their children are hopeless, which makes S and D smaller. That
    # changes the order of terms below, so it must wait until workers no longer have to agree.
    if depth >= SHARED_DEPTH:
        node = path.nodes[depth]
        while not bounds.is_promising(tree, path, depth, node["n_free"] - 1):
            node["n_free"] -= 1
            if node["n_free"] == node["next_child"]:
                return False

    # Second, with the node's own D and w = 0.
    downdate.gather_columns(path, child, depth)
    downdate.build_matrix(path, child, depth)
    wPw = bounds.set_contributions(path, child, depth, use_w=False)
    n_dropped = bounds.close_sizes(tree, path, depth, wPw)

    # Third, with a w that suits the size furthest from closing.
    for _ in range(_DUAL_PASSES):
        if n_dropped == 0:
            return False
        multiplier = bounds.lagrange_multiplier(tree, path, depth, n_dropped)
        # The total sum of squares is 1. A multiplier outside this range comes from cutoffs that
        # have not settled, as when a size has no incumbent yet.
        if not 0 < multiplier < 1:
            break
        bounds.improve_w(path, child, depth, multiplier)
        wPw = bounds.set_contributions(path, child, depth, use_w=True)
        n_dropped = bounds.close_sizes(tree, path, depth, wPw)
    return n_dropped > 0
