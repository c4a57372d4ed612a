"""Run a linked program when each site has its own profile, or a short weighted list of them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from heterotree.kernels.block import below, maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline
from heterotree.kernels.functions import LN2, log, slope_rows, uniform
from heterotree.kernels.lanes import (
    add_lane_sums,
    binary_exponent,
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
from heterotree.kernels.opcodes import (
    CLASS_SLOPES,
    EXIT,
    GAIN,
    JOIN,
    REFERENCE,
    SLOPE_SUMS,
    STATES,
    TILE,
    TIP,
)
from heterotree.kernels.site_messages import FLOOR, gather, send


@cache
def make_site_sweep(G: int, dtype: str) -> Callable[..., None]:
    """The kernel for G rate classes in one precision.

    The sums are those of `kernels.opcodes`, except that the reference's start with two more: the
    lnL of the mantissas, and the binary exponents. F81 has no slopes.
    """
    W = VECTOR_BYTES // np.dtype(dtype).itemsize
    B, floor = G * W, FLOOR[dtype]

    def site_sweep(
        first: int,  # run chunks first, first + stride, ...
        stride: int,
        slots: Any,  # work space, as are the next two
        own: Any,
        work: Any,
        bounds: Any,  # chunk k covers sites bounds[k] to bounds[k + 1]
        masks: Any,  # (tile, taxon, site within the tile): the rows that a tip allows
        shown: Any,  # (site, row): each row's state under F81; otherwise no columns
        tile_rows: Any,
        table: Any,  # a row per component
        width: int,
        times: Any,
        key: int,  # of the random numbers
        sums: Any,  # out: (chunk, sum)
        program: Any,
        span: int,  # if not 0, all other sinks are GAINs, in groups of this many
        classes: Any,  # their weights, then their rates, then the exchangeabilities, row by row
        weights: Any,
        lists: Any,  # (entry * sites + site): components, a likely one first
        factors: Any,  # the same shape: their weights. A block ends at an entry with none
        sites: Any,  # out: each site's lnL, an entry drawn from its posterior, then any STATES
    ) -> None:
        taxa, count, sinks = masks.shape[1], len(weights), sums.shape[1] // (1 + span)
        zero = zeros(own)
        totals = 2 * width * B  # in `work`: a row for each sum
        for chunk in range(first, len(bounds) - 1, stride):
            for site in range(bounds[chunk], bounds[chunk + 1], W):
                tile, rows = site // TILE * TILE * taxa + site % TILE, tile_rows[site // TILE]
                step = (rows + 1) * B
                top, picked = zero - 1e30, zero
                for k in range(sinks):
                    store(work, totals + k * W, zero)
                for entry in range(len(lists) // count):
                    listed = entry * count + site
                    if entry and not factors[listed : listed + W].any():
                        break
                    gather(table, lists, listed, shown, site, rows, own, W)
                    factor = spread(classes, 0, G) * load(factors, listed, 1)
                    for i in range(len(program)):
                        code, out = program[i, 0], np.intp(program[i, 1])
                        a, b = program[i, 2] * step, program[i, 3] * step
                        if code <= JOIN:
                            a = tile + program[i, 2] * TILE if code == TIP else a
                            send(
                                code == TIP, slots, out * step, a, b, masks, rows, width, own,
                                work, times, program[i, 6], floor, G, W,
                            )  # fmt: skip
                            continue
                        c, to = program[i, 4] * step, totals + out * W
                        like, e = _meet(slots, a, b, c, rows, own, G, W)
                        if code == REFERENCE:
                            higher = maximum(
                                top, row_maximum(e + binary_exponent(like * factor)[1])
                            )
                            shrink, top = power_of_two(top - higher), higher
                            for k in range(sinks if entry else 0):
                                store(work, totals + k * W, load(work, totals + k * W, 1) * shrink)
                        scale = power_of_two(e - top) * factor
                        if code == STATES:
                            for row in range(rows):
                                x = state_sum(_meet_in(slots, a, b, c, row, own, G, W) * scale)
                                store(work, to + row * W, load(work, to + row * W, 1) + x)
                            continue
                        share = state_sum(like * scale)
                        total = load(work, to, 1) + share
                        store(work, to, total)
                        if code == REFERENCE:
                            store(work, to + 2 * W, load(work, to + 2 * W, G) + like * scale)
                            if entry:  # keep each entry with its share of the total so far
                                for lane in range(W):
                                    sites[site + lane] = uniform(key, site + lane, entry)
                                taken = below(load(sites, site, 1) * total, share)
                                picked = maximum(picked, taken * entry)
                        elif code != GAIN:
                            scale = scale * spread(classes, G, G)
                            for k in range(3):
                                slope = _slope(
                                    slots, a, b, c, rows, width, own, work, classes, G, W
                                )
                                at, slope = to + (1 + k) * W, slope * scale
                                store(work, at, load(work, at, 1) + state_sum(slope))
                                if code == CLASS_SLOPES:
                                    at = to + SLOPE_SUMS * W + k * B
                                    store(work, at, load(work, at, G) + slope)
                                a, b, c = b, c, a

                weight, mixed = load(weights, site, 1), load(work, totals, 1)
                store(sites, site, log(mixed) + top * LN2)
                store(sites, count + site, picked)
                to, inverse = chunk * sums.shape[1], (zero + 1.0) / mixed
                posteriors = load(work, totals + 2 * W, G) * inverse
                add_lane_sums(sums, to, stack((log(mixed), top, posteriors)) * weight)
                for i in range(len(program)):
                    code, out = program[i, 0], np.intp(program[i, 1])
                    if code == STATES:
                        for row in range(out, out + rows):
                            x = load(work, totals + row * W, 1) * inverse
                            store(sites, (row - G) * count + site, x)
                    elif code > REFERENCE:
                        _add_sink(
                            code, work, totals + out * W, inverse, weight, sums, to + out, G, W
                        )
                # In a group, products of differences from its first gain estimate the curvature.
                for lead in range(2 + G, sinks if span else 0, max(span, 1)):
                    start = load(work, totals + lead * W, 1)
                    for k in range(lead + 1, lead + span):
                        gap = (load(work, totals + k * W, 1) - start) * weight
                        for j in range(1, k - lead + 1):
                            other = load(work, totals + (lead + j) * W, 1) - start
                            add_lane_sums(sums, to + sinks + k * span + j, gap * other)

    return bare_kernel(site_sweep, f"_{G}_{dtype}")


@inline
def _add_sink(
    code: int, work: Any, at: Any, inverse: Any, weight: Any, sums: Any, to: int, G: int, W: int
) -> None:
    """Turn a sink's totals over the lists into its sums. A GAIN is left in their place."""
    like = load(work, at, 1) * inverse + 1e-12  # a site that a candidate rules out costs much
    if code == GAIN:
        store(work, at, log(like))
        add_lane_sums(sums, to, log(like) * weight)
        return
    g0, g1, g2 = load(work, at + W, 1), load(work, at + 2 * W, 1), load(work, at + 3 * W, 1)
    add_lane_sums(sums, to, slope_rows(like, g0 * inverse, g1 * inverse, g2 * inverse) * weight)
    for g in range(G if code == CLASS_SLOPES else 0):
        row = at + (SLOPE_SUMS + g) * W
        three = load(work, row, 1), load(work, row + G * W, 1), load(work, row + 2 * G * W, 1)
        add_lane_sums(sums, to + SLOPE_SUMS + 3 * g, stack(three) * (inverse * weight))


@inline
def _meet_in(slots: Any, a: int, b: int, c: int, row: int, own: Any, G: int, W: int) -> Any:
    at = (row + 1) * G * W
    pair = load(slots, a + at, G) * load(slots, b + at, G)
    return pair * (load(slots, c + at, G) * load(own, row * W, 1))


@inline
def _meet(slots: Any, a: int, b: int, c: int, rows: int, own: Any, G: int, W: int) -> Any:
    """Each class's likelihood where three messages meet, and its binary exponent."""
    like = repeat(zeros(own), G)
    for row in range(rows):
        like = like + _meet_in(slots, a, b, c, row, own, G, W)
    return like, load(slots, a, G) + load(slots, b, G) + load(slots, c, G)


@inline
def _slope(
    slots: Any,
    a: int,
    b: int,
    c: int,
    rows: int,
    width: int,
    own: Any,
    work: Any,
    classes: Any,
    G: int,
    W: int,
) -> Any:
    """The derivative of that likelihood by the first message's branch, at rate 1."""
    B = G * W
    for row in range(rows):
        store(work, row * B, load(slots, a + (row + 1) * B, G) * load(own, row * W, 1))
    slope = repeat(zeros(own), G)
    for row in range(0, rows, 2):
        one = two = repeat(zeros(own), G)
        for k in range(rows):
            x, at = load(work, k * B, G), 2 * G + row * width + k
            one, two = one + x * classes[at], two + x * classes[at + width]
        for k in range(row, row + 2):
            at = (k + 1) * B
            change = one - load(slots, a + at, G) * load(own, (EXIT * width + k) * W, 1)
            others = load(slots, b + at, G) * load(slots, c + at, G) * load(own, k * W, 1)
            slope, one = slope + change * others, two
    return slope
