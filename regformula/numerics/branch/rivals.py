"""Keeps rival terms apart, by closing the parts of the tree in which they meet.

A child fixes every term that is costlier than the one that it drops. So if two rivals are in a
node, only the children from the cheaper of them onwards can hold a legal model. And a node must
drop every free rival of its fixed terms, and all but one of each clique of mutual rivals, which
closes its largest sizes.
"""

from regformula.numerics.branch.state import Child, Path, Tree


def has_rivals(tree: Tree, path: Path, depth: int) -> bool:
    """Note which terms the newest node has, and tell whether any two are rivals."""
    present, dropped = path.present[depth], path.nodes[depth]["dropped_term"]
    for term in range(len(present)):
        is_gone = term == dropped or tree.needs[dropped, term]
        present[term] = path.present[depth - 1, term] and not is_gone
    for pair in range(len(tree.rivals)):
        if present[tree.rivals[pair, 0]] and present[tree.rivals[pair, 1]]:
            return True
    return False


def part_rivals(tree: Tree, path: Path, child: Child, depth: int) -> None:
    """Close the children and the sizes of the newest node, once sorted, in which rivals meet."""
    node, present, places = path.nodes[depth], path.present[depth], child.places
    n_free = node["n_free"]
    # A fixed term counts as placed after all that are free.
    for term in range(len(places)):
        places[term], child.must_go[term], child.is_taken[term] = n_free, False, False
    for place in range(n_free):
        places[path.terms[depth, place]] = place

    for pair in range(len(tree.rivals)):
        one, other = tree.rivals[pair, 0], tree.rivals[pair, 1]
        if present[one] and present[other]:
            cheaper = min(places[one], places[other])
            node["next_child"] = max(node["next_child"], cheaper)
            if max(places[one], places[other]) == n_free:
                child.must_go[cheaper] = True

    least_dropped = 0
    for place in range(n_free):
        clique = tree.cliques[path.terms[depth, place]]
        if child.must_go[place] or child.is_taken[clique]:
            path.open_sizes[depth, node["size"] - least_dropped] = False
            least_dropped += 1
        else:
            child.is_taken[clique] = True
