"""Turn a likelihood graph into a program: order it, drop what no sink needs, assign slots."""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel
from heterotree.kernels.opcodes import BRANCH, CODE, JOIN, ONES, TABLE, TAXON, TIP, TRANSPOSED, A


@kernel
def link(
    graph: Any, sinks: Any, sum_sizes: Any, groups: Any, square: int, table: int
) -> tuple[Any, Any, int, int]:
    """Returns the program, its propagators, and the numbers of slots and of matrix entries.

    Program rows are (code, output, four inputs, three matrices). Propagator rows are
    (index of the length, kind, offset). A propagator has `square` entries, or `table` for a tip.
    """
    # Depth first from each sink in turn, so that messages are used soon after they are made.
    order = np.empty(len(graph), np.int64)
    uses = np.zeros(len(graph), np.int64)
    done = np.zeros(len(graph), np.bool_)
    todo = np.empty(len(graph), np.int64)
    count = 0
    for sink in sinks:
        todo[0], depth = sink, 0
        while depth >= 0:
            row, waiting = todo[depth], -1
            for column in range(A + 3, A - 1, -1):
                source = graph[row, column]
                if source >= 0 and not done[source] and graph[source, CODE] != ONES:
                    waiting = source
            if waiting >= 0:
                depth += 1
                todo[depth] = waiting
                continue
            for column in range(A, A + 4):
                if graph[row, column] >= 0:
                    uses[graph[row, column]] += 1
            done[row], order[count] = True, row
            count += 1
            depth -= 1

    program = np.zeros((count, 9), np.int32)
    propagators = np.empty((count, 3), np.int64)
    offset_after = np.zeros((len(groups), 4), np.int64)  # a propagator's offset plus one
    slot = np.zeros(len(graph), np.int64)
    holds_root = np.zeros(len(graph), np.bool_)
    free = todo
    slots, spare, made, entries, sums = 1, 0, 0, 0, 0
    for i in range(count):
        row = order[i]
        code = graph[row, CODE]
        program[i, 0] = code
        holds_root[row] = code == TIP and graph[row, TAXON] == 0
        for k in range(4):
            source = graph[row, A + k]
            if source < 0 or graph[source, CODE] == ONES:
                continue
            program[i, 2 + k] = slot[source]
            holds_root[row] |= holds_root[source]
            if k < 3:
                program[i, 6 + k] = (
                    2 * groups[graph[source, BRANCH]] + holds_root[source]
                ) * square
            uses[source] -= 1
            if uses[source] == 0:  # the output may overwrite it: it is still in the cache
                free[spare] = slot[source]
                spare += 1
        if code != TIP and code != JOIN:
            program[i, 1] = sums
            sums += sum_sizes[code]
            continue
        if spare:
            spare -= 1
            slot[row] = free[spare]
        else:
            slot[row] = slots
            slots += 1
        program[i, 1] = slot[row]
        branch, kind = graph[row, BRANCH], TRANSPOSED * holds_root[row] + TABLE * (code == TIP)
        if code == TIP:
            program[i, 2] = graph[row, TAXON]
        if offset_after[branch, kind] == 0:
            offset_after[branch, kind] = entries + 1
            propagators[made, 0], propagators[made, 1], propagators[made, 2] = branch, kind, entries
            made += 1
            entries += table if code == TIP else square
        program[i, 6] = offset_after[branch, kind] - 1
    return program, propagators[:made], slots, entries


@inline
def _earliest(keys: Any, row: int, table: Any) -> int:
    """The first row of `keys` that equals this one. `table` is a hash table of those before it."""
    mixed = 0
    for column in range(keys.shape[1]):
        mixed = (mixed ^ mixed >> 29 ^ keys[row, column]) * 0x2545F4914F6CDD1D
    at = mixed >> 32
    while True:
        at = (at + 1) & (len(table) - 1)
        if table[at] < 0:
            table[at] = row
        equal = True
        for column in range(keys.shape[1]):
            equal &= keys[table[at], column] == keys[row, column]
        if equal:
            return int(table[at])


@kernel
def share_rows(graph: Any, own: int, lengths: Any, groups: Any) -> Any:
    """The same graph, but rows after the tree's `own` use the first of equal matrices or messages.

    `lengths` are viewed as integers.
    """
    size = 2
    while size < 2 * max(len(graph), len(lengths)):
        size *= 2
    branches, same = np.empty((len(lengths), 2), np.int64), np.empty(len(lengths), np.int64)
    table = np.full(size, -1)
    for branch in range(len(lengths)):
        branches[branch, 0], branches[branch, 1] = lengths[branch], groups[branch]
        same[branch] = _earliest(branches, branch, table)

    keys, first, table = graph.copy(), np.arange(len(graph)), np.full(size, -1)
    for row in range(len(graph)):
        for column in range(A, A + 4):
            if row >= own and graph[row, column] >= 0:
                keys[row, column] = first[graph[row, column]]
        if graph[row, CODE] == TIP or graph[row, CODE] == JOIN:
            keys[row, BRANCH] = same[graph[row, BRANCH]]
            first[row] = _earliest(keys, row, table)
    for row in range(own):
        keys[row, BRANCH] = graph[row, BRANCH]
    return keys
