"""The problem that a search solves, and the arrays that a walk through its tree works in.

A term's *number* is its index in the `Tree`. Its *place* is its index among a node's free terms.
"""

from typing import NamedTuple

import numpy as np

# A walk pauses when it has found this many models, for its runner to collect them.
_FOUND_CAPACITY = 1024


class Tree(NamedTuple):
    """The problem, which all workers share. `new_tree` makes one."""

    widths: np.ndarray  # by term, its number of columns
    needs: np.ndarray  # [t, u] is true if term u needs term t
    n_dependents: np.ndarray  # by term, how many terms need it
    rivals: np.ndarray  # a row for each pair of terms that no model may have together
    cliques: np.ndarray  # by term, a number that only mutual rivals share
    slope: np.ndarray  # by rank
    shift: np.ndarray  # by rank
    # By size. Workers write to it without locks, since whatever one of them writes is valid.
    cutoffs: np.ndarray
    # A cutoff is this fraction above its incumbent, so that rounding error loses no model.
    tolerance: float
    # Whether each size has its own incumbents, or all sizes compete.
    per_size: bool


NODE = np.dtype(
    [
        ("size", np.int64),
        ("rank", np.int64),
        ("rss", np.float64),
        ("n_free", np.int64),  # its free terms
        ("n_columns", np.int64),  # their columns, and so the order of its S
        ("offset", np.int64),  # where its S starts in `Path.S`
        ("dropped_term", np.int64),  # the term whose removal made it
        ("next_child", np.int64),  # the place of the term to drop next
    ],
    align=True,
)

STATUS = np.dtype(
    [
        ("depth", np.int64),  # of the node to resume at
        ("n_found", np.int64),  # models, since the walk last resumed
        ("n_visited", np.int64),  # nodes, likewise
        ("worker", np.int64),
        ("n_workers", np.int64),
    ],
    align=True,
)


class Path(NamedTuple):
    """The nodes from the root to the current one. All arrays but S have a row for each depth."""

    nodes: np.ndarray  # records of type NODE
    open_sizes: np.ndarray  # by size, whether the subtree may still hold a model of interest
    present: np.ndarray  # by term, whether the node has it; kept only if there are rivals

    # By place:
    terms: np.ndarray  # the term's number
    edges: np.ndarray  # its columns run from edges[place] up to edges[place + 1]
    costs: np.ndarray  # a lower bound on the rise in rss from dropping it
    contributions: np.ndarray  # its part in the bound on dropping several terms

    # By the number of terms dropped, lower bounds on:
    least_rise: np.ndarray  # the rise in rss
    least_rank: np.ndarray  # the rank that is left

    # By free column, in the notation of `downdate` and `bounds`:
    b: np.ndarray
    D: np.ndarray
    w: np.ndarray
    S: np.ndarray  # the matrices of all depths, flattened and laid end to end


class Child(NamedTuple):
    """Working space for the newest node. Most are pruned before they get an S of their own."""

    # By the parent's columns:
    b: np.ndarray
    diagonal: np.ndarray  # of S
    U: np.ndarray  # a row for each column dropped: the child's S is the parent's less U'U

    # By the parent's places, as in `Path`:
    costs: np.ndarray
    own_costs: np.ndarray  # the same, leaving aside the terms that would have to go too
    contributions: np.ndarray

    # By the child's own places and columns:
    parent_places: np.ndarray
    parent_columns: np.ndarray
    scales: np.ndarray  # 1 / sqrt(diagonal)
    Sw: np.ndarray  # the product of S and w
    buffer: np.ndarray  # for reordering a row of U

    # For `rivals`:
    places: np.ndarray  # by term
    must_go: np.ndarray  # by place, whether a fixed term is its rival
    is_taken: np.ndarray  # by clique


class Walk(NamedTuple):
    """All of one worker's state."""

    status: np.ndarray  # one record of type STATUS
    path: Path
    child: Child
    incumbents: np.ndarray  # by size, the least objectives so far, in order
    found_members: np.ndarray  # which terms are in each model that was within its cutoff
    found_objectives: np.ndarray


def new_tree(
    widths: np.ndarray,
    needs: np.ndarray,
    slope: np.ndarray,
    shift: np.ndarray,
    *,
    rivals: np.ndarray,
    cliques: np.ndarray,
    cutoffs: np.ndarray,
    tolerance: float,
    per_size: bool,
) -> Tree:
    """Pose a problem. The arguments are as in `Tree`.

    The tree gets one more term, a placeholder of no width. A walk starts by dropping it, so that
    the model with every term is recorded, sorted and bounded as any other child is.
    """
    n_terms = len(widths)
    padded = np.zeros((n_terms + 1, n_terms + 1), dtype=np.bool_)
    padded[:n_terms, :n_terms] = needs
    n_dependents = padded.sum(axis=1)
    return Tree(
        np.append(widths, 0),
        padded,
        n_dependents,
        np.ascontiguousarray(rivals, dtype=np.int64).reshape(-1, 2),
        np.append(cliques, n_terms).astype(np.int64),
        slope,
        shift,
        cutoffs.copy(),
        float(tolerance),
        per_size,
    )


def new_walk(
    tree: Tree, S: np.ndarray, b: np.ndarray, rss: float, size: int, rank: int, nbest: int
) -> Walk:
    """Start at the model with every term, to find the `nbest` best.

    S and b cover the tree's terms. `size` and `rank` also count terms that are in every model.
    """
    n_terms, n_columns = len(tree.widths), len(b)
    placeholder = n_terms - 1

    path = _empty_path(tree, n_columns)
    root = path.nodes[0]
    root["size"], root["rank"], root["rss"] = size + 1, rank, rss
    root["n_free"], root["n_columns"], root["next_child"] = n_terms, n_columns, placeholder
    path.terms[0, :n_terms] = range(n_terms)
    path.edges[0, 1:] = np.cumsum(tree.widths)
    path.b[0] = b
    path.S[: S.size] = S.ravel()

    status = np.zeros(1, dtype=STATUS)
    status["n_workers"] = 1
    return Walk(
        status=status,
        path=path,
        child=_empty_child(n_terms, n_columns),
        incumbents=np.full((len(tree.cutoffs), nbest), np.inf),
        found_members=np.empty((_FOUND_CAPACITY, n_terms - 1), dtype=np.bool_),
        found_objectives=np.empty(_FOUND_CAPACITY),
    )


def _empty_path(tree: Tree, n_columns: int) -> Path:
    n_terms = len(tree.widths)
    n_depths = n_terms + 1
    by_term, by_column = (n_depths, n_terms + 1), (n_depths, n_columns)
    # The matrices are largest on the path that drops the narrowest terms first.
    most_columns = n_columns - np.cumsum(np.append(0, np.sort(tree.widths)))
    return Path(
        nodes=np.zeros(n_depths, dtype=NODE),
        open_sizes=np.ones((n_depths, len(tree.cutoffs)), dtype=np.bool_),
        present=np.ones((n_depths, n_terms), dtype=np.bool_),
        terms=np.zeros(by_term, dtype=np.int64),
        edges=np.zeros(by_term, dtype=np.int64),
        costs=np.zeros(by_term),
        contributions=np.zeros(by_term),
        least_rise=np.zeros(by_term),
        least_rank=np.zeros(by_term, dtype=np.int64),
        b=np.zeros(by_column),
        D=np.full(by_column, np.inf),  # which gives contributions of zero, until there is a D
        w=np.zeros(by_column),
        S=np.empty(int((most_columns**2).sum())),
    )


def _empty_child(n_terms: int, n_columns: int) -> Child:
    return Child(
        b=np.empty(n_columns),
        diagonal=np.empty(n_columns),
        U=np.empty((n_columns, n_columns)),
        costs=np.empty(n_terms),
        own_costs=np.empty(n_terms),
        contributions=np.empty(n_terms),
        parent_places=np.empty(n_terms, dtype=np.int64),
        # Unsigned, so that compiled code need not check each index for counting from the end.
        parent_columns=np.empty(n_columns, dtype=np.uint64),
        scales=np.empty(n_columns),
        Sw=np.empty(n_columns),
        buffer=np.empty(n_columns),
        places=np.empty(n_terms, dtype=np.int64),
        must_go=np.empty(n_terms, dtype=np.bool_),
        is_taken=np.empty(n_terms, dtype=np.bool_),
    )
