"""Turn a likelihood graph into a program: order it, drop what no sink needs, assign slots."""

from typing import Any

import numpy as np

from heterotree.kernels.block import maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, kernel
from heterotree.kernels.lanes import load, store
from heterotree.kernels.opcodes import BRANCH, CODE, JOIN, ONES, TABLE, TAXON, TIP, TRANSPOSED, A

_LANES = VECTOR_BYTES // 8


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


@bare_kernel
def fill_propagators(
    propagators: Any,
    groups: Any,
    decay: Any,  # (propagator, class, S): expm1 of eigenvalue times length
    left: Any,  # (group, transposed, profile, S, S)
    right: Any,  # (group, kind, profile, S, padded width)
    base: Any,  # like one group of `right`
    weights: Any,  # of the classes, which go in with the root
    table_width: int,
    table_lanes: int,  # tables are stored as blocks of this many columns
    floor: float,
    out: Any,  # with a register of padding at the end
) -> None:
    """Write base + left diag(decay) right, at least `floor`, for each propagator and class."""
    _, _, distinct, S, padded = right.shape
    for p in range(len(propagators)):
        group, kind = groups[propagators[p, 0]], propagators[p, 1]
        width, stride = (table_width, table_lanes) if kind & TABLE else (S, S)
        for c in range(len(weights)):
            own = c * distinct // len(weights)
            weight = weights[c] if kind == TABLE + TRANSPOSED else 1.0
            start = (kind * distinct + own) * S * padded
            source = start + group * 4 * distinct * S * padded
            target = propagators[p, 2] + c * S * width
            for i in range(S):
                for j in range(0, width, _LANES):  # what spills past a row is overwritten next
                    x = load(base, start + i * padded + j, 1)
                    for k in range(S):
                        scale = left[group, kind & TRANSPOSED, own, i, k] * decay[p, c, k]
                        x = x + load(right, source + k * padded + j, 1) * scale
                    earlier = j & -stride if kind & TABLE else 0
                    at = target + earlier * (S - 1) + i * stride + j
                    store(out, at, maximum(x * weight, floor))
