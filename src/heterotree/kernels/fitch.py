"""Bit-parallel Fitch parsimony on planted trees.

A state set is an array (register, state, word) of uint64 with one bit per site. `sets` holds
one for each message of the tree (see `planted`), then work space.
"""

from typing import Any

import numpy as np

from heterotree.kernels.block import and_not
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline, kernel
from heterotree.kernels.lanes import count_bits, load, store, zeros
from heterotree.kernels.planted import ends_of, message, third

WORDS = VECTOR_BYTES // 8


@bare_kernel
def join(sets: Any, out: int, a: int, b: int) -> None:
    """Fitch's rule: the states that two sets share or, failing that, all their states."""
    _, registers, states, _ = sets.shape
    step = states * WORDS
    out, a, b = out * registers * step, a * registers * step, b * registers * step
    for first in range(0, registers * step, step):
        shared = zeros(sets)
        for at in range(first, first + step, WORDS):
            shared = shared | (load(sets, a + at, 1) & load(sets, b + at, 1))
        for at in range(first, first + step, WORDS):
            x, y = load(sets, a + at, 1), load(sets, b + at, 1)
            store(sets, out + at, (x & y) | and_not(x | y, shared))


@bare_kernel
def saving_of(sets: Any, a: int, b: int, moved: int) -> int:
    """The number of sites where joining `moved` between two sets needs no change."""
    _, registers, states, _ = sets.shape
    step = states * WORDS
    a, b, moved = a * registers * step, b * registers * step, moved * registers * step
    total = 0
    for register in range(registers):
        shared, in_both, in_either = zeros(sets), zeros(sets), zeros(sets)
        for at in range(register * step, (register + 1) * step, WORDS):
            x, y, z = load(sets, a + at, 1), load(sets, b + at, 1), load(sets, moved + at, 1)
            shared = shared | (x & y)
            in_both, in_either = in_both | (x & y & z), in_either | ((x | y) & z)
        total += count_bits(in_both | and_not(in_either, shared))
    return total


@bare_kernel
def _fill(sets: Any, parent: Any, kids: Any) -> None:
    """All messages, from the tips' sets."""
    nodes = len(parent)
    for node in range(nodes // 2 + 1, nodes):
        join(sets, node, kids[node, 0], kids[node, 1])
    join(sets, 2 * nodes - 1, parent[nodes - 1], parent[nodes - 1])
    for node in range(nodes - 1, nodes // 2, -1):
        for side in range(2):
            join(sets, nodes + kids[node, side], nodes + node, kids[node, 1 - side])


@kernel
def nearest_first(sets: Any, tips: int) -> Any:
    """The taxa after 0, each the one most like any that came before it (Prim's order)."""
    order, likeness = np.zeros(tips, np.int64), np.zeros(tips, np.int64)
    for taxon in range(tips):
        order[taxon] = taxon
    for placed in range(1, tips):
        last, best = order[placed - 1], placed
        for k in range(placed, tips):
            likeness[order[k]] = max(likeness[order[k]], saving_of(sets, last, last, order[k]))
            if likeness[order[k]] > likeness[order[best]]:
                best = k
        order[placed], order[best] = order[best], order[placed]
    return order[1:]


@inline
def _push(todo: Any, at: int, depth: int, previous: int, node: int, onward: int) -> None:
    todo[at, 0], todo[at, 1], todo[at, 2], todo[at, 3] = depth, previous, node, onward


@kernel
def best_regrafts(
    sets: Any,
    parent: Any,
    kids: Any,
    moved: Any,
    radius: int,
    changes: Any,
    keep: int,
    jitter: Any,
) -> tuple[Any, Any]:
    """For each message in `moved`, the `keep` best branches to join its side to, within `radius`.

    Returns (branches, costs), each of shape (moved, keep); 0 pads the branches. A cost is the
    added steps plus `jitter`, over a standard error from the two branches' expected `changes`:
    parsimony says little about long branches.
    """
    nodes = len(parent)
    _fill(sets, parent, kids)
    branches = np.zeros((len(moved), keep), np.int64)
    added = np.zeros((len(moved), keep))
    todo = np.empty((radius + 8, 4), np.int64)
    for k in range(len(moved)):
        source, joint = ends_of(parent, moved[k])
        one = kids[joint, 0] if kids[joint, 0] != source else kids[joint, 1]
        other = third(parent, kids, joint, source, one)
        present = saving_of(sets, one, message(parent, other, joint), moved[k])
        _push(todo, 0, 0, other, joint, one)
        _push(todo, 1, 0, one, joint, other)
        waiting = 2
        while waiting:
            waiting -= 1
            depth, previous = todo[waiting, 0], todo[waiting, 1]
            node, onward = todo[waiting, 2], todo[waiting, 3]
            near = 2 * nodes + depth
            if depth == 0:
                behind = message(parent, previous, node)
                join(sets, near, behind, behind)
            else:
                side = third(parent, kids, node, previous, onward)
                join(sets, near, near - 1, message(parent, side, node))
                far = message(parent, onward, node)
                steps = present - saving_of(sets, near, far, moved[k])
                steps += jitter[(far + k) % len(jitter)]
                steps /= np.sqrt(1 + changes[moved[k] % nodes] + changes[far % nodes])
                at = keep
                while at > 0 and (branches[k, at - 1] == 0 or added[k, at - 1] > steps):
                    at -= 1
                    if at + 1 < keep:
                        branches[k, at + 1], added[k, at + 1] = branches[k, at], added[k, at]
                if at < keep:
                    branches[k, at], added[k, at] = far % nodes, steps
            if depth < radius and onward > nodes // 2:
                first = kids[onward, 0] if kids[onward, 0] != node else kids[onward, 1]
                _push(todo, waiting, depth + 1, node, onward, first)
                second = third(parent, kids, onward, node, first)
                _push(todo, waiting + 1, depth + 1, node, onward, second)
                waiting += 2
    return branches, added
