"""Binary trees planted on tip 0, and the subtree moves between them.

With n tips there are N = 2n - 2 nodes. Inner nodes are numbered from n in postorder, and the
last one hangs from tip 0. A branch is named by the node below it. Message v runs up branch v,
and message N + v runs down it.

A move is (message, branch): the side that sends the message is cut off and joined to the branch.
"""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel
from heterotree.kernels.opcodes import BRANCH, CODE, COLUMNS, JOIN, ONES, SLOPES, TAXON, TIP, A, B


@inline
def message(parent: Any, source: int, target: int) -> int:
    """The message from a node to its neighbour."""
    return source if parent[source] == target else len(parent) + target


@inline
def third(parent: Any, kids: Any, node: int, one: int, other: int) -> int:
    """An inner node's remaining neighbour."""
    return int(parent[node] + kids[node, 0] + kids[node, 1] - one - other)


@inline
def ends_of(parent: Any, sent: int) -> tuple[int, int]:
    """The node that sends a message, and the one that receives it."""
    if sent < len(parent):
        return sent, parent[sent]
    return parent[sent - len(parent)], sent - len(parent)


@kernel
def plant(ends: Any) -> tuple[Any, Any, Any, Any]:
    """From a list of branches' ends to (parent, kids, listed branch above, listed number)."""
    nodes = len(ends) + 1
    tips = nodes // 2 + 1
    touching = np.empty((nodes, 3), np.int64)
    degree = np.zeros(nodes, np.int64)
    for branch in range(len(ends)):
        for side in range(2):
            node = ends[branch, side]
            touching[node, degree[node]] = branch
            degree[node] += 1
    parent = np.zeros(nodes, np.int64)
    kids = np.zeros((nodes, 2), np.int64)
    above = np.zeros(nodes, np.int64)
    listed = np.zeros(nodes, np.int64)
    parent[0] = -1
    todo = np.zeros((nodes, 3), np.int64)  # branch, old and new number of its upper end
    todo[0, 0] = touching[0, 0]
    waiting, number = 1, nodes
    while waiting:  # numbering a preorder downward gives a postorder
        waiting -= 1
        branch, old, upper = todo[waiting, 0], todo[waiting, 1], todo[waiting, 2]
        node = new = ends[branch, 0] + ends[branch, 1] - old
        if node >= tips:
            number -= 1
            new = number
            for k in range(3):
                if touching[node, k] != branch:
                    todo[waiting, 0] = touching[node, k]
                    todo[waiting, 1], todo[waiting, 2] = node, new
                    waiting += 1
        parent[new], above[new], listed[new] = upper, branch, node
        kids[upper, 0], kids[upper, 1] = new, kids[upper, 0]
    return parent, kids, above, listed


@kernel
def sum_below(parent: Any, values: Any) -> Any:
    """For each node, the total of `values` over it and all nodes below."""
    totals = values.copy()
    for node in range(1, len(parent) - 1):
        totals[parent[node]] += totals[node]
    return totals


@kernel
def message_graph(parent: Any, kids: Any) -> Any:
    """The graph whose row m makes message m. Row 0, which no branch needs, is ONES."""
    nodes = len(parent)
    graph = np.empty((2 * nodes, COLUMNS), np.int64)
    for sent in range(2 * nodes):
        for column in range(COLUMNS):
            graph[sent, column] = -1
        graph[sent, BRANCH] = sent % nodes
        source, target = ends_of(parent, sent)
        if sent % nodes == 0:
            graph[sent, CODE] = ONES
        elif source <= nodes // 2:
            graph[sent, CODE], graph[sent, TAXON] = TIP, source
        else:
            one = kids[source, 0] if kids[source, 0] != target else kids[source, 1]
            graph[sent, CODE], graph[sent, A] = JOIN, one
            graph[sent, B] = message(parent, third(parent, kids, source, one, target), source)
    return graph


@inline
def _trace(parent: Any, start: int, branch: int, path: Any) -> int:
    """Write the nodes from `start` to the far end of `branch`; return how many there are."""
    low, high = 0, len(path)
    while start != branch:  # the lower number cannot be an ancestor of the other
        if start < branch:
            path[low] = start
            start, low = parent[start], low + 1
        else:
            high -= 1
            path[high] = branch
            branch = parent[branch]
    path[low] = start
    if high == len(path):
        path[low + 1] = parent[start]
        return low + 2
    for k in range(high, len(path)):
        path[low + 1 + k - high] = path[k]
    return low + 1 + len(path) - high


@inline
def copy_row(graph: Any, source: int, target: int, branch: int) -> None:
    for column in range(COLUMNS):
        graph[target, column] = graph[source, column]
    graph[target, BRANCH] = branch


@kernel
def regraft_graph(parent: Any, kids: Any, tree_graph: Any, moves: Any) -> tuple[Any, Any, Any]:
    """Extend a tree's graph to score moves, which are sorted by message.

    Move k uses lengths N + 4k to N + 4k + 3: the near and far parts of the target branch, the
    branch of the moved side, and the branch that closes the gap. Returns the graph, each
    move's sink, and the two branches that each move's gap merges.
    """
    nodes = len(parent)
    path = np.empty(nodes + 2, np.int64)
    size = len(tree_graph)
    for k in range(len(moves)):
        size += 2 + _trace(parent, ends_of(parent, moves[k, 0])[1], moves[k, 1], path)
    graph = np.empty((size, COLUMNS), np.int64)
    for row in range(len(tree_graph)):
        for column in range(COLUMNS):
            graph[row, column] = tree_graph[row, column]
    sinks = np.empty(len(moves), np.int64)
    merged = np.empty((len(moves), 2), np.int64)
    arriving = np.empty(nodes, np.int64)  # the row that reaches a node once a side is cut off
    made_for = np.zeros(nodes, np.int64)  # moves of one side share their paths
    row = len(tree_graph)
    for k in range(len(moves)):
        moved, first = moves[k, 0], nodes + 4 * k
        source, joint = ends_of(parent, moved)
        count = _trace(parent, joint, moves[k, 1], path)
        behind = message(parent, third(parent, kids, joint, source, path[1]), joint)
        merged[k, 0], merged[k, 1] = behind % nodes, message(parent, joint, path[1]) % nodes
        for step in range(1, count):
            node, last = path[step], step == count - 1
            if made_for[node] == moved and not last:
                continue
            if step == 1:
                copy_row(graph, behind, row, first + 3)
            else:
                via = path[step - 1]
                onward = message(parent, via, node)
                copy_row(graph, onward, row, first if last else onward % nodes)
                side = third(parent, kids, via, path[step - 2], node)
                graph[row, A], graph[row, B] = arriving[via], message(parent, side, via)
            if not last:
                arriving[node], made_for[node] = row, moved
            row += 1
        copy_row(graph, message(parent, path[count - 1], path[count - 2]), row, first + 1)
        copy_row(graph, moved, row + 1, first + 2)
        copy_row(graph, 0, row + 2, 0)
        graph[row + 2, CODE], sinks[k] = SLOPES, row + 2
        for j in range(3):
            graph[row + 2, A + j] = row - 1 + j
        row += 3
    return graph[:row], sinks, merged


@kernel
def apply_moves(
    parent: Any, kids: Any, moves: Any, new_lengths: Any, ends: Any, lengths: Any, origin: Any
) -> Any:
    """Make, in order, each move whose path touches no earlier one; return which were made.

    `ends` and `lengths` start as the tree's branches and are changed in place, as is `origin`,
    the old branch that each mostly stems from.
    `new_lengths[k]` holds the near, far and moved branches' lengths.
    """
    nodes = len(parent)
    path = np.empty(nodes + 4, np.int64)
    locked = np.zeros(nodes, np.bool_)
    made = np.zeros(len(moves), np.bool_)
    for k in range(len(moves)):
        source, joint = ends_of(parent, moves[k, 0])
        target = moves[k, 1]
        count = _trace(parent, joint, target, path)
        behind = third(parent, kids, joint, source, path[1])
        path[count], path[count + 1] = source, behind
        clear = True
        for step in range(count + 2):
            clear = clear and not locked[path[step]]
        if not clear:
            continue
        for step in range(count + 2):
            locked[path[step]] = True
        gap, freed = message(parent, behind, joint) % nodes, message(parent, joint, path[1]) % nodes
        ends[gap, 0], ends[gap, 1] = behind, path[1]
        ends[freed, 0], ends[freed, 1] = joint, path[count - 2]
        ends[target, 0], ends[target, 1] = joint, path[count - 1]
        origin[gap], origin[freed] = gap if lengths[gap] >= lengths[freed] else freed, target
        lengths[gap] += lengths[freed]
        lengths[freed], lengths[target] = new_lengths[k, 0], new_lengths[k, 1]
        lengths[moves[k, 0] % nodes] = new_lengths[k, 2]
        made[k] = True
    return made
