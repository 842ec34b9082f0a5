"""Exact best subsets of a linear model, by branch and bound on a tree of removals.

The problem is to find the subsets of terms with the least objective, of each size or overall. A
model's size is its number of terms, its rank is its number of coefficients, and its objective is

    slope[rank] * rss + shift[rank],

which with suitable constants orders models as AIC, BIC, Cp and their like do.

Branching (Furnival and Wilson 1974). A node is a model with some of its terms free to be dropped,
listed from the cheapest to drop to the costliest. Child j drops term j, fixes the costlier terms
for good, and may still drop the cheaper. So each subset occurs once. With free terms in brackets:

    [a b c] --- b c
            |-- [a] c ----- c
            `-- [a b] ----- b
                       `--- [a] --- (no terms)

The largest subtrees lack the most useful terms, so they are the likeliest to be ruled out. To keep
hierarchy, a margin such as `a` sorts after the terms that need it, such as `a:b`, and they are
dropped with it.

Bounding. The best models so far are the incumbents, and they set a cutoff for each size: the
objective past which a model is of no interest. A node bounds from below the rise in its residual
sum of squares on dropping 1, 2, ... free terms. A size whose bound is past its cutoff is closed for
the node's whole subtree, and a node with no size left open is pruned.

    state      the problem, and the arrays of a walk through its tree
    remainder  what a paused walk has left
    downdate   a child's fit from its parent's
    bounds     the lower bounds, with their derivation
    rivals     the terms that must not meet
    traversal  the depth-first loop

The last four are plain Python in the subset that numba compiles, and `branch_runner` runs them
either way. So they loop over scalars, allocate nothing, and keep all their state in arrays, which
also lets a walk pause and resume.
"""

from regformula.numerics.branch.state import Tree, new_tree, new_walk

__all__ = ["Tree", "new_tree", "new_walk"]
