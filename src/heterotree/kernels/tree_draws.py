"""Pieces of the sampler's moves on planted trees."""

import math
from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel
from heterotree.kernels.opcodes import BRANCH, CODE, COLUMNS, GAIN, A, B
from heterotree.kernels.planted import ends_of, message, third

# An edge's options are numbered 2 * resolution + (1 for its other length). 0 is how it is now.
OPTIONS = 6


@kernel
def separate_edges(parent: Any, order: Any, most: int) -> Any:
    """The first edges of `order` that share no node with one taken before.

    Resolving these edges in other ways does not change which are taken.
    """
    used = np.zeros(len(parent), np.bool_)
    edges, count = np.empty(len(order), np.int64), 0
    for edge in order:
        if count < most and not (used[edge] or used[parent[edge]]):
            used[edge] = used[parent[edge]] = True
            edges[count] = edge
            count += 1
    return edges[:count]


@kernel
def option_graph(parent: Any, kids: Any, tree_graph: Any, edges: Any, free: bool) -> Any:
    """Extend a tree's graph to score the options of `edges`; edge k's other length is N + k.

    Returns the graph, the sinks, and the place of each sink in a table of edges by options.
    """
    nodes = len(parent)
    graph = np.empty((len(tree_graph) + 2 * OPTIONS * len(edges), COLUMNS), np.int64)
    for row in range(len(graph)):
        for column in range(COLUMNS):
            graph[row, column] = tree_graph[row if row < len(tree_graph) else 0, column]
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
            for column in range(COLUMNS):
                graph[row, column] = tree_graph[sent, column]
            graph[row, BRANCH] = nodes + k if option % 2 else edge
            outside = beside
            if option >= 2:
                outside = kids[source, option // 2 - 1]
                graph[row, A], graph[row, B] = beside, kids[source, 2 - option // 2]
            graph[row + 1, CODE], graph[row + 1, A] = GAIN, row
            graph[row + 1, A + 1], graph[row + 1, A + 2] = outside, beyond
            sinks[count], places[count] = row + 1, OPTIONS * k + option
            row, count = row + 2, count + 1
    return graph[:row], sinks[:count], places[:count]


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


@inline
def _log_density(x: float, events: Any, exposure: float, rates: Any, f81: bool) -> float:
    length = math.exp(x)
    total = x - length * exposure
    for g in range(len(rates)):
        if events[g] > 0:
            total += events[g] * (math.log(-math.expm1(-rates[g] * length)) if f81 else x)
    return total


@kernel
def draw_lengths(
    rng: Any, lengths: Any, events: Any, exposure: Any, rates: Any, f81: bool, longest: float
) -> Any:
    """A slice step (Neal 2003) on each logarithm of a length, given the histories.

    `events` is by (branch, class). Under F81 it counts sites with any redraw, not the redraws.
    """
    new, limit = lengths.copy(), math.log(longest)
    for v in range(1, len(lengths)):
        x, width = math.log(lengths[v]), 6.0
        low = x - width * rng.random()
        high, level, trial = low + width, np.inf, x
        while True:  # the first turn only sets the level
            height = _log_density(trial, events[v], exposure[v], rates, f81)
            if level == np.inf:
                level = height + math.log(rng.random())
            elif height >= level and trial <= limit:
                new[v] = math.exp(trial)
                break
            elif high - low < 1e-12:
                break
            else:
                low, high = (trial, high) if trial < x else (low, trial)
            trial = low + (high - low) * rng.random()
    return new
