"""The candidates of the sampler's moves on planted trees, as likelihood graphs."""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel
from heterotree.kernels.opcodes import BRANCH, CODE, COLUMNS, GAIN, JOIN, A, B, C
from heterotree.kernels.planted import copy_row, ends_of, message, third

# An edge's options are numbered 2 * resolution + (1 for its other length). 0 is how it is now.
OPTIONS = 6


@kernel
def separate_edges(parent: Any, kids: Any, order: Any, most: int, apart: bool) -> Any:
    """The first edges of `order` that share no node with an earlier one, nor if `apart` a branch.

    Resolving these edges in other ways does not change which are taken.
    """
    used = np.zeros(len(parent), np.bool_)
    edges, count = np.empty(len(order), np.int64), 0
    for edge in order:
        if count < most and not (used[edge] or used[parent[edge]]):
            joint = parent[edge]
            used[edge] = used[joint] = True
            if apart:
                used[kids[edge, 0]] = used[kids[edge, 1]] = used[parent[joint]] = True
                used[kids[joint, 0]] = used[kids[joint, 1]] = True
            edges[count] = edge
            count += 1
    return edges[:count]


@kernel
def _extend(tree_graph: Any, rows: int) -> Any:
    graph = np.empty((len(tree_graph) + rows, COLUMNS), np.int64)
    for row in range(len(graph)):
        for column in range(COLUMNS):
            graph[row, column] = tree_graph[row, column] if row < len(tree_graph) else -1
    return graph


@kernel
def option_graph(parent: Any, kids: Any, tree_graph: Any, edges: Any, free: bool) -> Any:
    """Extend a tree's graph to score the options of `edges`; edge k's other length is N + k.

    Returns the graph, the sinks, and the place of each sink in a table of edges by options.
    """
    nodes = len(parent)
    graph = _extend(tree_graph, 2 * OPTIONS * len(edges))
    sinks, places = (
        np.empty(OPTIONS * len(edges), np.int64),
        np.empty(OPTIONS * len(edges), np.int64),
    )
    row, count = len(tree_graph), 0
    for k in range(len(edges)):
        edge = edges[k]
        sent = edge if parent[edge] else nodes + edge
        source, joint = ends_of(parent, sent)
        beside = kids[joint, 0] if kids[joint, 0] != source else kids[joint, 1]
        beyond = message(parent, third(parent, kids, joint, source, beside), joint)
        for option in range(1, OPTIONS if free and source > nodes // 2 else 2):
            copy_row(graph, sent, row, nodes + k if option % 2 else edge)
            outside = beside
            if option >= 2:
                outside = kids[source, option // 2 - 1]
                graph[row, A], graph[row, B] = beside, kids[source, 2 - option // 2]
            _set_row(graph, row + 1, GAIN, row, outside, beyond, 0)
            sinks[count], places[count] = row + 1, OPTIONS * k + option
            row, count = row + 2, count + 1
    return graph[:row], sinks[:count], places[:count]


@kernel
def quartet_graph(parent: Any, kids: Any, tree_graph: Any, edges: Any) -> Any:
    """Extend a tree's graph to score each resolution of some inner edges, with slopes.

    Edge k has five branches: its two children, its sibling, the one above, and itself. A resolution
    is scored as it is, then with each of them at length N + 5 k + its place among the five.
    Returns the graph, the sinks, and each edge's five branches.
    """
    nodes, row = len(parent), len(tree_graph)
    graph = _extend(tree_graph, 31 * len(edges))
    sinks, branches = np.empty(18 * len(edges), np.int64), np.empty((len(edges), 5), np.int64)
    sent = np.empty(4, np.int64)
    for k in range(len(edges)):
        edge, joint, changed = edges[k], parent[edges[k]], row
        sent[0], sent[1], sent[3], branches[k, 4] = (
            kids[edge, 0],
            kids[edge, 1],
            nodes + joint,
            edge,
        )
        sent[2] = kids[joint, 0] + kids[joint, 1] - edge
        for j in range(4):
            copy_row(graph, sent[j], row + j, nodes + 5 * k + j)
            branches[k, j] = sent[j] % nodes
        row += 4
        for resolution in range(3):
            outside = (resolution + 2) % 3
            one, two = (outside + 1) % 3, (outside + 2) % 3
            up, down, longer = row, row + 1, row + 2
            _set_row(graph, up, JOIN, sent[one], sent[two], -1, edge)
            _set_row(graph, down, JOIN, sent[outside], sent[3], -1, edge)
            _set_row(graph, longer, JOIN, sent[one], sent[two], -1, nodes + 5 * k + 4)
            row += 3
            _set_row(graph, row, GAIN, up, sent[outside], sent[3], 0)
            _set_row(graph, row + 1 + one, GAIN, changed + one, sent[two], down, 0)
            _set_row(graph, row + 1 + two, GAIN, changed + two, sent[one], down, 0)
            _set_row(graph, row + 1 + outside, GAIN, up, changed + outside, sent[3], 0)
            _set_row(graph, row + 4, GAIN, up, sent[outside], changed + 3, 0)
            _set_row(graph, row + 5, GAIN, longer, sent[outside], sent[3], 0)
            for j in range(6):
                sinks[18 * k + 6 * resolution + j] = row + j
            row += 6
    return graph, sinks, branches


@inline
def _set_row(graph: Any, row: int, code: int, a: int, b: int, c: int, branch: int) -> None:
    graph[row, CODE], graph[row, BRANCH] = code, branch
    graph[row, A], graph[row, B], graph[row, C] = a, b, c


@kernel
def resolve(parent: Any, kids: Any, edges: Any, resolutions: Any) -> None:
    """Swap a child of each edge with the edge's sibling, in place. Doing so twice undoes it."""
    for k in range(len(edges)):
        if resolutions[k]:
            edge, joint, slot = edges[k], parent[edges[k]], resolutions[k] - 1
            side = 1 if kids[joint, 0] == edge else 0
            kids[edge, slot], kids[joint, side] = kids[joint, side], kids[edge, slot]
            parent[kids[edge, slot]], parent[kids[joint, side]] = edge, joint


@kernel
def regraft_targets(parent: Any, sent: int) -> Any:
    """The moves that join the side which sends a message to each branch that it does not touch."""
    nodes = len(parent)
    edge, joint = sent % nodes, ends_of(parent, sent)[1]
    under = np.zeros(nodes, np.bool_)
    moves, count = np.empty((nodes, 2), np.int64), 0
    for node in range(nodes - 1, 0, -1):
        under[node] = node == edge or under[parent[node]]
        if under[node] == (sent >= nodes) and node != joint and parent[node] != joint:
            moves[count, 0], moves[count, 1] = sent, node
            count += 1
    return moves[:count]
