"""Where each node of a rectangular tree goes. Nothing here recurses."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from heterotree.data.tree import Tree


class Layout(NamedTuple):
    """`x` is each node's distance from the root, and `y` counts rows from the top.

    `shown` has the nodes that are not inside a folded clade, parents first, and `rows` those that
    take a row. `reach` is the x of the farthest tip below a node. Without `scaled`, x has no unit.
    """

    x: list[float]
    y: list[float]
    reach: list[float]
    shown: list[int]
    rows: list[int]
    scaled: bool


def lay_out(
    tree: Tree,
    *,
    cladogram: bool = False,
    ladderize: bool = True,
    ranks: Mapping[str, float] | None = None,
    folded: Collection[int] = (),
) -> Layout:
    """`ranks` puts the taxa as near to their order as the tree allows; `folded` clades get a row.

    A tree with no positive length is drawn as a cladogram. Missing and negative lengths count as 0.
    """
    parent, children = tree.parent.tolist(), tree.children()
    if ranks is not None or ladderize:
        sizes = totals(tree, [1.0] * tree.num_tips)
        keys = sizes
        if ranks is not None:
            summed = totals(tree, [ranks[name] for name in tree.names])
            keys = [total / size for total, size in zip(summed, sizes, strict=True)]
        for below in children:
            below.sort(key=keys.__getitem__)
    rows: list[int] = []
    shown, stack = [], [tree.root]
    y = [0.0] * tree.num_nodes
    while stack:
        shown.append(node := stack.pop())
        if node < tree.num_tips or node in folded:
            y[node], children[node] = len(rows), []
            rows.append(node)
        stack += children[node][::-1]
    levels = [0] * tree.num_nodes
    for node in reversed(shown):
        if below := children[node]:
            y[node] = (y[below[0]] + y[below[-1]]) / 2
            levels[node] = 1 + max(levels[child] for child in below)

    lengths = np.nan_to_num(tree.lengths).clip(0).tolist()
    scaled = not cladogram and max(lengths[:-1], default=0) > 1e-200
    x = [0.0] * tree.num_nodes
    for node in range(tree.root - 1, -1, -1):
        tall = levels[-1] - levels[node] - 0.5 * (node in folded)
        x[node] = x[parent[node]] + lengths[node] if scaled else tall
    reach = x[:]
    for node, above in enumerate(parent[:-1]):
        reach[above] = max(reach[above], reach[node])
    return Layout(x, y, reach, shown, rows, scaled)


def totals(tree: Tree, at_tips: list[float]) -> list[float]:
    """For each node, the sum over the tips below it."""
    sums = at_tips + [0.0] * (tree.num_nodes - tree.num_tips)
    for node, above in enumerate(tree.parent[:-1].tolist()):
        sums[above] += sums[node]
    return sums
