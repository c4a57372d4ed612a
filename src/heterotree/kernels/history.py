"""Draw each site's rate class and substitution history, and keep only what updates need.

Given its history, a site's likelihood under another profile is proportional to the product over
states of profile ** count * exp(-dwell * rate of leaving). Under F81 a branch either keeps its
state or draws a new one, a count is the number of draws that reach a tip, and dwell plays no part.
Branches with no data below them are left out.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from heterotree.kernels.block import below, equal, maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline
from heterotree.kernels.functions import expm1, uniform
from heterotree.kernels.lanes import (
    add_lane_sums,
    binary_exponent,
    has_bit,
    load,
    power_of_two,
    repeat,
    row_maximum,
    spread,
    stack,
    state_sum,
    store,
    zeros,
)
from heterotree.kernels.opcodes import EXIT, INVERSE_ROOT, ROOT, TILE, VALUES, VECTORS
from heterotree.kernels.paths import draw_path
from heterotree.kernels.site_messages import FLOOR, gather, send

_MISSING_BIT = 31


@cache
def make_history(G: int, dtype: str) -> Callable[..., None]:
    """The kernel for G rate classes. Its first arguments are those of `site_sweep`."""
    W = VECTOR_BYTES // np.dtype(dtype).itemsize
    B, floor = G * W, FLOOR[dtype]

    def history(
        first: int,
        stride: int,
        slots: Any,
        own: Any,
        work: Any,
        bounds: Any,
        masks: Any,
        shown: Any,
        tile_rows: Any,
        table: Any,
        width: int,
        times: Any,
        key: int,
        sums: Any,  # out: (chunk, sum); events and exposure by (branch, class), then changes
        ahead: Any,  # work space for `draw_path`, by thread
        parent: Any,
        kids: Any,
        allocation: Any,
        exchange: Any,
        classes: Any,  # out: (site,)
        states: Any,  # out: (site, 1 + S); how many states have a count, then which
        counts: Any,  # out: (site, S), in the order of `states`
        dwell: Any,  # out: the same
    ) -> None:
        taxa, nodes, zero = masks.shape[1], len(parent), zeros(own)
        # After what `send` needs, `work` has three parts by state, four by node, and a last row.
        MASS, RUNNING, by_state = 0, (2 * counts.shape[1] + 8) * B, (counts.shape[1] + 4) * W
        COUNT, DWELL, STATE = RUNNING + by_state, RUNNING + 2 * by_state, RUNNING + 3 * by_state
        LIVE, QUIET, DRAW = STATE + nodes * W, STATE + 2 * nodes * W, STATE + 3 * nodes * W
        TIME = DRAW + (nodes + 1) * W
        for chunk in range(first, len(bounds) - 1, stride):
            to = chunk * sums.shape[1]
            changes = sums[chunk, 2 * G * nodes :]
            for site in range(bounds[chunk], bounds[chunk + 1], W):
                tile, rows = site // TILE * TILE * taxa + site % TILE, tile_rows[site // TILE]
                step = (rows + 1) * B
                gather(table, allocation, site, shown, site, rows, own, W)
                for node in range(nodes):
                    tip, a, b = node < taxa, kids[node, 0], kids[node, 1]
                    if tip:
                        live = zero + 1.0 - has_bit(masks, tile + node * TILE, _MISSING_BIT, own)
                    else:
                        live = maximum(load(work, LIVE + a * W, 1), load(work, LIVE + b * W, 1))
                    store(work, LIVE + node * W, live)
                    a = tile + node * TILE if tip else a * step
                    send(
                        tip, slots, node * step, a, b * step, masks, rows, width, own, work,
                        times, node, floor, G, W,
                    )  # fmt: skip
                draws = work[DRAW:TIME]
                for k in range(len(draws)):
                    draws[k] = uniform(key, site, k)

                top = (nodes - 1) * step
                chosen = _draw_class(slots, top, rows, own, work, DRAW + nodes * W, G, W)
                for lane in range(W):
                    classes[site + lane] = work[B + lane]
                for row in range(rows):
                    store(work, COUNT + row * W, zero)
                    store(work, DWELL + row * W, zero)
                if width:
                    for lane in range(W):
                        counts[site + lane, :] = 0
                        dwell[site + lane, :] = 0

                for turn in range(nodes):  # the root, which is taxon 0, then from the top down
                    node = nodes - turn if turn else 0
                    above = load(work, STATE + parent[node] * W, 1) if turn else zero - 1.0
                    time = state_sum(spread(times, node * G, G) * chosen) if turn else zero + 1.0
                    leaving, masses, scale = zero + 1.0, own, time
                    keep = leaving - time
                    if width and turn:
                        keep, leaving = _masses(own, work, above, time, rows, width, W)
                        masses, scale = work, zero + 1.0

                    quiet, total = zero, zero
                    a, b = (kids[node, 0] * step, kids[node, 1] * step) if turn else (0, top)
                    for row in range(rows):
                        if turn and node < taxa:
                            x = has_bit(masks, tile + node * TILE, row, own)
                        else:
                            at = (row + 1) * B
                            x = state_sum(load(slots, a + at, G) * load(slots, b + at, G) * chosen)
                        quiet = quiet + x * equal(above, row)
                        total = total + x * load(masses, MASS + row * W, 1)
                        store(work, RUNNING + row * W, total)
                    # Quiet comes last, so that rare events are not lost to rounding.
                    point = load(work, DRAW + node * W, 1) * (total + quiet * keep / scale)
                    state = zero
                    for row in range(rows - 1):
                        state = state + below(load(work, RUNNING + row * W, 1), point)
                    quiet = below(total, point) if turn else zero
                    state = state + (above - state) * quiet
                    store(work, STATE + node * W, state)
                    store(work, QUIET + node * W, quiet)
                    if turn == 0:
                        continue

                    live = load(work, LIVE + node * W, 1)
                    quiet, busy = live * quiet, live - live * quiet
                    events = chosen * (zero if width else busy)
                    both = stack((events, chosen * (quiet * leaving)))
                    add_lane_sums(sums, to + 2 * G * node, both)
                    if width == 0:
                        continue
                    _tally(work, DWELL, state, quiet * time, rows, W)
                    store(work, TIME, time * busy)
                    for lane in range(W):
                        if work[TIME + lane] > 0:
                            end = int(work[STATE + node * W + lane])
                            made, rate = draw_path(
                                int(work[STATE + parent[node] * W + lane]), end,
                                np.float64(work[TIME + lane]),
                                np.float64(work[MASS + end * W + lane]),
                                table[allocation[site + lane]], exchange, key, site + lane,
                                node << 22, ahead[first], counts[site + lane], dwell[site + lane],
                                changes,
                            )  # fmt: skip
                            sums[chunk, 2 * G * node + classes[site + lane]] += made
                            sums[chunk, 2 * G * node + G + classes[site + lane]] += rate

                # LIVE now comes to mean that a node's state reaches a tip with no redraw.
                for turn in range(1 if width == 0 else nodes, nodes + 1):
                    node = turn % nodes
                    reaches = load(work, LIVE + node * W, 1)
                    if node >= taxa:
                        a, b = LIVE + kids[node, 0] * W, LIVE + kids[node, 1] * W
                        reaches = maximum(load(work, a, 1), load(work, b, 1))
                    elif node == 0:
                        reaches = maximum(reaches, load(work, LIVE + (nodes - 1) * W, 1))
                    onward = reaches * load(work, QUIET + node * W, 1)
                    store(work, LIVE + node * W, onward)
                    _tally(work, COUNT, load(work, STATE + node * W, 1), reaches - onward, rows, W)

                for lane in range(W):
                    at, found = site + lane, 0
                    for row in range(min(rows, counts.shape[1]) if width else rows - 1):
                        count, state_of_row = work[COUNT + row * W + lane], row
                        if width:
                            count += counts[at, row]
                            dwell[at, found] = dwell[at, row] + work[DWELL + row * W + lane]
                        else:
                            state_of_row = shown[at, row]
                        counts[at, found], states[at, 1 + found] = count, state_of_row
                        found += count > 0 and state_of_row < counts.shape[1]
                    states[at, 0] = found

    return bare_kernel(history, f"_{G}_{dtype}")


@inline
def _draw_class(
    slots: Any, top: int, rows: int, own: Any, work: Any, draw: int, G: int, W: int
) -> Any:
    """A block with 1 in each lane's class. Its number is left after the first block of `work`."""
    like = repeat(zeros(own), G)
    for row in range(rows):
        at = (row + 1) * G * W
        like = like + load(slots, at, G) * load(slots, top + at, G) * load(own, row * W, 1)
    e = load(slots, top, G)
    like = like * power_of_two(e - row_maximum(e + binary_exponent(like)[1]))
    store(work, 0, like)
    point, number, total = state_sum(like) * load(work, draw, 1), zeros(own), zeros(own)
    for k in range(G - 1):
        total = total + load(work, k * W, 1)
        number = number + below(total, point)
    store(work, G * W, number)
    for k in range(G):
        store(work, k * W, equal(number, k))
    return load(work, 0, G)


@inline
def _masses(own: Any, work: Any, start: Any, time: Any, rows: int, width: int, W: int) -> Any:
    """Put first in `work` the chance of ending in each state after at least one change.

    Returns the chance of no change, and the rate of leaving `start`.
    """
    leaving, scale = zeros(own), zeros(own)
    for row in range(rows):
        here = equal(start, row)
        store(work, row * W, here)
        leaving = leaving + here * load(own, (EXIT * width + row) * W, 1)
        scale = scale + here * load(own, (INVERSE_ROOT * width + row) * W, 1)
    for j in range(0, width, 4):
        y = repeat(zeros(own), 4)
        for row in range(rows):
            y = y + load(own, ((VECTORS + row) * width + j) * W, 4) * load(work, row * W, 1)
        decay = expm1(load(own, (VALUES * width + j) * W, 4) * time)
        store(work, (width + j) * W, y * decay * scale)
    lost = expm1(leaving * time * -1.0)
    for row in range(rows):
        y = repeat(zeros(own), 4)
        for j in range(0, width, 4):
            y = y + load(own, ((VECTORS + row) * width + j) * W, 4) * load(work, (width + j) * W, 4)
        mass = state_sum(y) * load(own, (ROOT * width + row) * W, 1)
        store(work, row * W, maximum(mass - lost * load(work, row * W, 1), 0.0))
    return lost + 1.0, leaving


@inline
def _tally(work: Any, at: int, state: Any, amount: Any, rows: int, W: int) -> None:
    for row in range(rows):
        store(work, at + row * W, load(work, at + row * W, 1) + equal(state, row) * amount)
