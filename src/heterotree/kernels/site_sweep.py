"""Run a linked program when each site has its own profile, or a short weighted list of them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from heterotree.kernels.block import below, maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline
from heterotree.kernels.functions import LN2, log, uniform
from heterotree.kernels.lanes import (
    add_lane_sums,
    binary_exponent,
    load,
    power_of_two,
    repeat,
    row_maximum,
    stack,
    state_sum,
    store,
    zeros,
)
from heterotree.kernels.opcodes import JOIN, REFERENCE, TILE, TIP
from heterotree.kernels.site_messages import FLOOR, gather, send


@cache
def make_site_sweep(G: int, dtype: str) -> Callable[..., None]:
    """The kernel for G equally likely rate classes in one precision."""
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
        sums: Any,  # out: (chunk, sum). The reference has two: lnL of the mantissas, and exponents
        program: Any,
        span: int,  # if not 0, GAINs come in groups of this many; see below
        weights: Any,
        lists: Any,  # (entry * sites + site): components, a likely one first
        factors: Any,  # the same shape: their weights
        sites: Any,  # out: each site's lnL, then an entry drawn from its posterior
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
                    gather(table, lists, entry * count + site, shown, site, rows, own, W)
                    factor = load(factors, entry * count + site, 1)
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
                        like, e = _meet(slots, a, b, program[i, 4] * step, rows, own, G, W)
                        like = like * factor
                        if code == REFERENCE:
                            higher = maximum(top, row_maximum(e + binary_exponent(like)[1]))
                            shrink, top = power_of_two(top - higher), higher
                            for k in range(sinks if entry else 0):
                                store(work, totals + k * W, load(work, totals + k * W, 1) * shrink)
                        share = state_sum(like * power_of_two(e - top))
                        total = load(work, totals + out * W, 1) + share
                        store(work, totals + out * W, total)
                        if code == REFERENCE and entry:  # keep each entry with its share so far
                            for lane in range(W):
                                sites[site + lane] = uniform(key, site + lane, entry)
                            taken = below(load(sites, site, 1) * total, share)
                            picked = maximum(picked, taken * entry)

                weight, mixed = load(weights, site, 1), load(work, totals, 1)
                store(sites, site, log(mixed) + top * LN2)
                store(sites, count + site, picked)
                to = chunk * sums.shape[1]
                add_lane_sums(sums, to, stack((log(mixed), top)) * weight)
                inverse = (zero + 1.0) / mixed
                for k in range(2, sinks):
                    # A site that a candidate rules out costs much, not all.
                    gain = log(load(work, totals + k * W, 1) * inverse + 1e-12)
                    store(work, totals + k * W, gain)
                    add_lane_sums(sums, to + k, gain * weight)
                # In a group, products of differences from its first gain estimate the curvature.
                for lead in range(2, sinks if span else 0, max(span, 1)):
                    start = load(work, totals + lead * W, 1)
                    for k in range(lead + 1, lead + span):
                        gap = (load(work, totals + k * W, 1) - start) * weight
                        for j in range(1, k - lead + 1):
                            other = load(work, totals + (lead + j) * W, 1) - start
                            add_lane_sums(sums, to + sinks + k * span + j, gap * other)

    return bare_kernel(site_sweep, f"_{G}_{dtype}")


@inline
def _meet(slots: Any, a: int, b: int, c: int, rows: int, own: Any, G: int, W: int) -> Any:
    """Each class's likelihood where three messages meet, and its binary exponent."""
    like = repeat(zeros(own), G)
    for row in range(rows):
        at = (row + 1) * G * W
        pair = load(slots, a + at, G) * load(slots, b + at, G)
        like = like + pair * (load(slots, c + at, G) * load(own, row * W, 1))
    return like, load(slots, a, G) + load(slots, b, G) + load(slots, c, G)
