"""Unroot, reroot, prune and renumber trees.

Every edit keeps the path lengths between the remaining tips. A support value describes the branch
above its node and moves with that branch; a name stays on its node (see `_name_and_support`).
"""

import math
import re
from array import array
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.names import list_names
from heterotree.data.taxon_match import find_names, match_names
from heterotree.data.tree import Tree, build_tree
from heterotree.errors import InputError

_NAMED = re.compile(r"(?!(?:NA|nan|NaN)\b)([^\W\d][^=]*?)(?:/([\d./][\d./eE+-]*))?")
_NUMBER = re.compile(r"(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d+)?")


def add_lengths(first: float, second: float) -> float:
    """The length of two branches joined end to end: missing only if both are."""
    return second if math.isnan(first) else first if math.isnan(second) else first + second


def unroot(tree: Tree) -> Tree:
    """Drop one-child nodes and merge the branches of a two-child root. Tips keep their numbers.

    Two tips are left with half of their distance each.
    """
    return _without_root(_restrict(tree, range(tree.num_tips)))


def _without_root(tree: Tree) -> Tree:
    """`unroot`, for a tree that `_restrict` would leave as it is."""
    if np.count_nonzero(tree.parent == tree.root) != 2:
        plain = not tree.rooted and tree.compositions is None
        return tree if plain else replace(tree, rooted=False, compositions=None)
    draft, sides = _Draft(tree), tree.children()[tree.root]
    top, other = sides if sides[0] >= tree.num_tips else sides[::-1]
    if top < tree.num_tips:
        half = add_lengths(draft.lengths[top], draft.lengths[other]) / 2
        draft.lengths[top] = draft.lengths[other] = half
    else:
        draft.absorb(other, top)
        draft.parent[other] = top
        draft.make_root(top)
    return draft.build(rooted=False)


def prune(tree: Tree, keep: Collection[str]) -> Tree:
    """The tree of the taxa in `keep`. A rooted tree is rooted at their common ancestor."""
    kept = set(keep)
    if not kept:
        raise InputError("No taxa would be left in the tree. Keep at least one.")
    tips = [tip for tip, name in enumerate(tree.names) if name in kept]
    if len(tips) < len(kept):
        return prune(tree, find_names(keep, tree.names, "The list of taxa to keep", "the tree"))
    pruned = _restrict(tree, tips)
    return pruned if tree.rooted else _without_root(pruned)


def match_taxa(
    tree: Tree,
    names: Sequence[str],
    source: str = "the tree",
    reference: str = "the alignment",
    remedy: str = "Correct the names, or remove taxa with `heterotree tree prune` or --drop-taxa.",
) -> Tree:
    """Renumber the tips to the order of `names`, and adopt those names (see `match_names`)."""
    matches = match_names(tree.names, names)
    if not len(matches) == tree.num_tips == len(names):
        sides = (
            (source, [name for name in tree.names if name not in matches]),
            (reference, list(set(names) - set(matches.values()))),
        )
        found = " ".join(f"Only in {where}: {list_names(only)}." for where, only in sides if only)
        raise InputError(f"The taxa of {source} differ from those of {reference}. {found} {remedy}")
    return _with_tip_order(replace(tree, names=tuple(matches[n] for n in tree.names)), names)


def canonical(tree: Tree) -> Tree:
    """One numbering, and so one drawing, per tree: tips are renumbered in the order of names.

    An unrooted tree hangs from the neighbour of the first tip.
    """
    tree = _with_tip_order(tree, sorted(tree.names))
    if tree.rooted:
        return tree
    tree = _without_root(tree) if _only_forks(tree) else unroot(tree)
    return _hang_from(tree, int(tree.parent[0])) if tree.num_tips > 2 else tree


def root_on_outgroup(tree: Tree, outgroup: Sequence[str], source: str = "the tree") -> Tree:
    """Root in the middle of the branch between the outgroup and the rest. Tips keep their numbers.

    An outgroup that is part of a polytomy gets a branch of length zero. A root that already
    separates the outgroup from the rest stays where it is.
    """
    rooted, intruders = _try_outgroup(tree, _outgroup_names(tree, outgroup, source))
    if rooted is None:
        raise InputError(
            f"No branch of {source} separates the outgroup from the other taxa: the smallest "
            f"group that holds it also holds {list_names(intruders)}. Add those to the outgroup, "
            "or give a smaller outgroup (one taxon always works)."
        )
    return rooted


def root_near_outgroup(
    tree: Tree, outgroup: Sequence[str], source: str = "the tree", first: Collection[str] = ()
) -> tuple[Tree, str | None]:
    """Root on the outgroup or, failing that, on the branch that misplaces the fewest taxa.

    Each of the taxa `first` counts for more than all the others.
    Returns the tree and a warning, which is None if the outgroup is a group of the tree.
    """
    wanted = _outgroup_names(tree, outgroup, source)
    rooted, _ = _try_outgroup(tree, wanted)
    if rooted is not None:
        return rooted, None
    nearest = _nearest_group(canonical(unroot(tree)), wanted, set(first))
    changes = (("with", nearest - wanted), ("without", wanted - nearest))
    change = " and ".join(f"{word} {list_names(names)}" for word, names in changes if names)
    return root_on_outgroup(tree, list(nearest), source), (
        f"No branch of {source} separates the outgroup from the other taxa. "
        f"It is rooted on the nearest group: the outgroup {change}."
    )


def root_on_branch(
    tree: Tree, outgroup: Sequence[str], source: str = "the tree"
) -> tuple[Tree, str | None]:
    """Like `root_near_outgroup`, but never makes a new group out of a polytomy."""
    rooted, warning = root_near_outgroup(tree, outgroup, source)
    if not adds_branch(tree, rooted):
        return rooted, warning
    wanted = _outgroup_names(tree, outgroup, source)
    nearest = _nearest_group(canonical(unroot(tree)), wanted, set())
    return root_on_outgroup(tree, list(nearest), source), (
        f"No branch of {source} separates the outgroup from the other taxa, which meet it in a "
        f"polytomy. It is rooted on {list_names(nearest)}."
    )


def adds_branch(tree: Tree, rooted: Tree) -> bool:
    """Whether rooting `tree` took its outgroup out of a polytomy."""
    return _inner_nodes(rooted) > _inner_nodes(tree)


def _inner_nodes(tree: Tree) -> int:
    """Those at which three or more branches meet."""
    children = np.bincount(tree.parent[:-1])
    forks = children[children > 1]  # the last is the top, and has no branch above it
    return len(forks) - int(forks[-1] == 2)


def force_outgroup(tree: Tree, outgroup: Sequence[str], first: Collection[str] = ()) -> Tree:
    """Root on the outgroup, after gathering its taxa if they are scattered over the tree.

    The taxa `first` keep their tree, if a branch parts those in the outgroup from the rest of them.
    """
    rooted, warning = root_near_outgroup(tree, outgroup, first=first)
    if warning is None:
        return rooted
    inside, outside = prune(rooted, set(tree.names) - set(outgroup)), prune(rooted, outgroup)
    names, tips, root = inside.names + outside.names, tree.num_tips, 2 * tree.num_tips
    parent, lengths = np.full(root + 1, -1), np.full(root + 1, np.nan)
    for part, offset in ((inside, 0), (outside, inside.num_tips)):
        nodes = np.arange(part.num_nodes)
        number = offset + np.where(nodes < part.num_tips, nodes, nodes - part.num_tips + tips)
        parent[number] = np.append(number[part.parent[:-1]], root)
        lengths[number[:-1]] = part.lengths[:-1]
    return build_tree(names, parent, lengths, rooted=True)


def root_at_midpoint(tree: Tree, source: str = "the tree") -> Tree:
    """Root halfway along the longest path between two tips. Tips keep their numbers.

    Negative lengths count as zero in finding that point.
    """
    if tree.num_tips == 1:
        return replace(unroot(tree), rooted=True)
    work = canonical(unroot(tree))
    if missing := int(np.isnan(work.lengths[:-1]).sum()):
        raise InputError(
            f"Midpoint rooting needs every branch length, and {source} lacks {missing:,}. "
            "Estimate them with `heterotree fit`, or root on an outgroup."
        )
    parent, lengths = work.parent.tolist(), np.maximum(work.lengths, 0).tolist()
    height = [0.0] * work.num_nodes
    tallest = [-1] * work.num_nodes
    longest, bend = -1.0, work.root
    for node, above in enumerate(parent[:-1]):
        reach = height[node] + lengths[node]
        if tallest[above] >= 0 and height[above] + reach > longest:
            longest, bend = height[above] + reach, above
        if tallest[above] < 0 or reach > height[above]:
            height[above], tallest[above] = reach, node
    # The midpoint lies on the longer arm of the path.
    node = tallest[bend]
    while height[node] > longest / 2:
        node = tallest[node]
    draft = _Draft(work)
    if work.num_tips > 2:  # With two tips, unrooting has already put the top node halfway.
        draft.root_above(node, min(longest / 2 - height[node], lengths[node]))
    return _with_tip_order(draft.build(rooted=True), tree.names)


class _Draft:
    """A tree being edited, with labels taken apart into node names and branch supports."""

    def __init__(self, tree: Tree) -> None:
        self.tips = tree.names
        # These grow as lists do, but come from NumPy and go back to it in one piece.
        self.parent = array("q", np.asarray(tree.parent, np.int64).tobytes())
        self.lengths = array("d", np.asarray(tree.lengths, np.float64).tobytes())
        self.names, self.supports = [""] * tree.num_nodes, [""] * tree.num_nodes
        for node in _filled(tree.labels):
            self.names[node], self.supports[node] = _name_and_support(tree.labels[node])

    def add_node(self, parent: int, length: float, support: str = "") -> int:
        self.parent.append(parent)
        self.lengths.append(length)
        self.names.append("")
        self.supports.append(support)
        return len(self.parent) - 1

    def absorb(self, node: int, other: int) -> None:
        """Make the branch above `other` part of the branch above `node`."""
        self.lengths[node] = add_lengths(self.lengths[node], self.lengths[other])
        # Whatever sample supports either branch supports the joined one, so the higher value holds.
        self.supports[node] = max(self.supports[node], self.supports[other], key=_support_rank)

    def make_root(self, node: int) -> None:
        self.parent[node], self.lengths[node], self.supports[node] = -1, math.nan, ""

    def hang_from(self, node: int) -> None:
        """Turn round the branches between `node` and the root."""
        branch = (-1, math.nan, "")
        while node >= 0:
            above, length, support = self.parent[node], self.lengths[node], self.supports[node]
            self.parent[node], self.lengths[node], self.supports[node] = branch
            node, branch = above, (node, length, support)

    def root_above(self, node: int, distance: float) -> None:
        """Put a root on the branch above `node`. Both parts keep the branch's support."""
        root = self.add_node(self.parent[node], self.lengths[node] - distance, self.supports[node])
        self.parent[node], self.lengths[node] = root, distance
        self.hang_from(root)

    def build(self, rooted: bool, tips: Sequence[int] | None = None) -> Tree:
        """The finished tree, with only the given tips, in their order, if any are given."""
        labels = self.supports.copy()
        for node in _filled(self.names):
            labels[node] = "/".join(filter(None, (self.names[node], labels[node])))
        return build_tree(self.tips, self.parent, self.lengths, labels, rooted, keep=tips)


def _filled(labels: Sequence[str]) -> Iterable[int]:
    """The nodes that have a label. Most often none has."""
    return compress(range(len(labels)), labels) if any(labels) else ()


def _renumbered(tree: Tree, tips: Sequence[int]) -> Tree:
    """With these tips in this order."""
    parts = tree.names, tree.parent, tree.lengths, tree.labels, tree.rooted, tree.compositions
    return build_tree(*parts, keep=tips)


def _only_forks(tree: Tree) -> bool:
    """Whether every inner node has several children."""
    return tree.num_tips > 1 and bool((np.bincount(tree.parent[:-1])[tree.num_tips :] > 1).all())


def _name_and_support(label: str) -> tuple[str, str]:
    """`Node7` is a name, `95/0.9` and `pp=0.9` are support, and `Node7/95` is both."""
    named = _NAMED.fullmatch(label) if label[:1].isalpha() else None
    return (named[1], named[2] or "") if named else ("", label)


def _support_rank(support: str) -> tuple[list[float], str]:
    return [float(number) for number in _NUMBER.findall(support)], support


def _restrict(tree: Tree, tips: Sequence[int]) -> Tree:
    """Keep these tips, in this order, and the nodes at which their lineages part."""
    if len(tips) == tree.num_tips and _only_forks(tree):
        return _renumbered(replace(tree, compositions=None), tips)
    draft, forks = _Draft(tree), np.bincount(tree.parent[:-1])
    left, lone = forks.tolist(), (forks == 1).nonzero()[0].tolist()
    above = tree.parent.copy()  # of the nodes that stay
    for tip in set(range(tree.num_tips)).difference(tips):
        node = tip
        while node == tip or not left[node]:  # A node goes with the last of its children.
            above[node], node = -1, draft.parent[node]
            left[node] -= 1
            if left[node] == 1:
                lone.append(node)
    child = np.empty(tree.num_nodes + 1, np.int64)
    child[above] = np.arange(tree.num_nodes)
    # A node that is left with one child hands its branch to the nearest one below it that stays.
    heirs: dict[int, int] = {}
    for node in sorted(filter(left.__getitem__, lone)):
        heir = heirs[node] = heirs.get(int(child[node]), int(child[node]))
        draft.absorb(heir, node)
        draft.parent[heir] = draft.parent[node]
    top = heirs.get(tree.root, tree.root)
    if len(tips) == 1:
        # A lone tip keeps a root above it, since Newick readers expect parentheses.
        draft.parent[top], draft.lengths[top] = draft.add_node(-1, math.nan), math.nan
    elif top != tree.root:
        draft.make_root(top)
    return draft.build(tree.rooted, tips)


def _with_tip_order(tree: Tree, names: Sequence[str]) -> Tree:
    number = {name: tip for tip, name in enumerate(tree.names)}
    return _renumbered(tree, [number[name] for name in names])


def _hang_from(tree: Tree, node: int) -> Tree:
    if node == tree.root:
        return tree
    draft = _Draft(tree)
    draft.hang_from(node)
    return draft.build(rooted=False)


def _outgroup_names(tree: Tree, outgroup: Sequence[str], source: str) -> set[str]:
    names = set(find_names(outgroup, tree.names, "The outgroup", source))
    if not 0 < len(names) < tree.num_tips:
        raise InputError(
            f"The outgroup holds {'every' if names else 'no'} taxon of {source}. "
            "Name at least one taxon, and leave at least one for the ingroup."
        )
    return names


def count_below(tree: Tree, names: Collection[str]) -> Ints:
    return _sum_below(tree, [name in names for name in tree.names])


def _sum_below(tree: Tree, at_tips: Sequence[int]) -> Ints:
    sums = [*at_tips, *[0] * (tree.num_nodes - tree.num_tips)]
    for node, above in enumerate(tree.parent[:-1].tolist()):
        sums[above] += sums[node]
    return np.array(sums, np.int64)


def names_below(tree: Tree, nodes: Sequence[int]) -> set[str]:
    children, stack, names = tree.children(), list(nodes), set()
    while stack:
        node = stack.pop()
        stack += children[node]
        if node < tree.num_tips:
            names.add(tree.names[node])
    return names


def _branch_between(tree: Tree, group: set[str]) -> int | None:
    """A node whose branch separates the group from the other taxa."""
    inside, outside = len(group), tree.num_tips - len(group)
    if inside == 1 < outside:
        return tree.names.index(min(group))
    # Each other taxon outweighs the whole group, so that one sum counts both.
    sums = _sum_below(tree, [1 if name in group else inside + 1 for name in tree.names])
    found = np.flatnonzero((sums == inside) | (sums == outside * (inside + 1)))
    return int(found[0]) if len(found) else None


def _try_outgroup(tree: Tree, outgroup: set[str]) -> tuple[Tree | None, set[str]]:
    """The rooted tree, or None and the fewest taxa that stand in the way."""
    work = tree if _only_forks(tree) else _restrict(tree, range(tree.num_tips))
    node = _branch_between(work, outgroup)
    if node is not None and np.count_nonzero(work.parent == work.root) == 2:
        if work.parent[node] == work.root and (tree.rooted or tree.num_tips == 2):
            untouched = tree.compositions is not None and work is tree
            kept = tree if untouched else _restrict(work, range(tree.num_tips))
            return replace(kept, rooted=True), set()
        work = _without_root(work)
        node = _branch_between(work, outgroup)
    if node is not None:
        draft = _Draft(work)
        draft.root_above(node, draft.lengths[node] / 2)
        return draft.build(rooted=True), set()

    # Hang the tree from the node around which the most taxa lie in parts free of the outgroup.
    work = canonical(_without_root(work))
    size, marked = count_below(work, set(work.names)), count_below(work, outgroup)
    clear = np.where(marked == len(outgroup), work.num_tips - size, 0)
    np.add.at(clear, work.parent[:-1], np.where(marked == 0, size, 0)[:-1])
    work = _hang_from(work, work.num_tips + int(clear[work.num_tips :].argmax()))

    marked, sides = count_below(work, outgroup), work.children()[work.root]
    outer = [side for side in sides if marked[side]]
    if intruders := names_below(work, outer) - outgroup:
        return None, intruders
    draft = _Draft(work)
    node = draft.add_node(work.root, math.nan if np.isnan(work.lengths[:-1]).all() else 0.0)
    for side in outer:
        draft.parent[side] = node
    draft.root_above(node, draft.lengths[node] / 2)
    return _with_tip_order(draft.build(rooted=True), tree.names), set()


def _count_on_sides(tree: Tree, names: Collection[str]) -> Ints:
    """For the side below each branch, then the side above each."""
    below = count_below(tree, names)[:-1]
    return np.concatenate([below, len(names) - below])


def _nearest_group(tree: Tree, outgroup: set[str], first: set[str]) -> set[str]:
    """The side of a branch that differs from the outgroup in the fewest taxa, `first` or other."""
    size, marked = _count_on_sides(tree, set(tree.names)), _count_on_sides(tree, outgroup)
    misplaced = size + len(outgroup) - 2 * marked
    weighty = _count_on_sides(tree, first - outgroup) - _count_on_sides(tree, first & outgroup)
    # Among equals, take the side that brings in the fewest ingroup taxa.
    best = np.lexsort((size - marked, misplaced, weighty, marked == 0))[0]
    above, node = divmod(int(best), tree.root)
    below = names_below(tree, [node])
    return set(tree.names) - below if above else below
