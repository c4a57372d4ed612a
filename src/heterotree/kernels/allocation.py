"""Score every component of a mixture at every site, from the counts that `history` gives.

Tables have a row per state and a column per component, padded to a multiple of `COLUMNS`.
A component whose log weight is below `FROZEN` neither gains nor loses sites.
"""

from typing import Any

import numpy as np

from heterotree.kernels.block import maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline
from heterotree.kernels.functions import exp, uniform
from heterotree.kernels.lanes import load, repeat, row_maximum, state_sum, store, zeros

_LANES = VECTOR_BYTES // 4
COLUMNS = 4 * _LANES
FROZEN = -1e29


@inline
def _score(
    site: int, states: Any, counts: Any, dwell: Any, weights: Any, logs: Any, exits: Any, out: Any
) -> None:
    """Each component's chance, up to a factor, and after them the total in each lane."""
    size = len(weights)
    best = repeat(zeros(out), 4) - 1e30
    for k in range(0, size, COLUMNS):
        x = load(weights, k, 4)
        for j in range(states[site, 0]):
            at = states[site, 1 + j] * size + k
            x = x + load(logs, at, 4) * counts[site, j]
            if len(exits):
                x = x - load(exits, at, 4) * dwell[site, j]
        best = maximum(best, x)
        store(out, k, x)
    store(out, size, row_maximum(best))
    highest = out[size]
    for lane in range(1, _LANES):
        highest = max(highest, out[size + lane])
    total = repeat(zeros(out), 4)
    for k in range(0, size, COLUMNS):
        x = exp(load(out, k, 4) - highest)
        total = total + x
        store(out, k, x)
    store(out, size, state_sum(total))


@inline
def _pick(chances: Any, start: int, stop: int, step: int, u: float) -> int:
    total = 0.0
    for k in range(start, stop, step):
        total += chances[k]
    left, picked = u * total, start
    for k in range(start, stop, step):
        left -= chances[k]
        picked += step * (left > 0)
    return picked


@bare_kernel
def allocate(
    start: int,
    stop: int,
    states: Any,
    counts: Any,
    dwell: Any,
    weights: Any,  # logarithms, in float32 like the tables
    logs: Any,  # of the profiles
    exits: Any,  # rates of leaving each state; no rows under F81
    key: int,
    work: Any,
    allocation: Any,  # changed
) -> None:
    """Draw the components of sites `start` to `stop`: first a lane, then a component in it."""
    size = len(weights)
    for site in range(start, stop):
        if weights[allocation[site]] > FROZEN:
            _score(site, states, counts, dwell, weights, logs, exits, work)
            lane = _pick(work, size, size + _LANES, 1, uniform(key, site, 0)) - size
            allocation[site] = _pick(work, lane, size, _LANES, uniform(key, site, 1))


@bare_kernel
def draw_lists(
    start: int,
    stop: int,
    states: Any,
    counts: Any,
    dwell: Any,
    weights: Any,
    logs: Any,
    exits: Any,
    key: int,
    work: Any,
    allocation: Any,
    lists: Any,  # out: (entry, site)
    factors: Any,  # out: the same
) -> None:
    """A systematic sample of components for each site, starting with its own.

    Likelihoods times `factors` then add up to an unbiased estimate of the mixture's, up to a
    constant. The counts only guide the sample, and must depend on neither tree nor allocation.
    """
    size, entries = len(weights), len(lists)
    for site in range(start, stop):
        own = k = allocation[site]
        for entry in range(entries):
            lists[entry, site], factors[entry, site] = own, 1.0
        if weights[own] <= FROZEN:
            continue
        _score(site, states, counts, dwell, weights, logs, exits, work)
        total = 0.0
        for other in range(size):
            total += work[other]
        left = (uniform(key, site, 0) - 1.0) * work[own]  # from the end of k's stretch to the point
        for entry in range(1, entries):
            left += total / entries
            while left > 0:
                k = k + 1 if k + 1 < size else 0
                left -= work[k]
            lists[entry, site] = k if weights[k] > FROZEN else own
            factors[entry, site] = np.exp(weights[k] - weights[own]) * work[own] / work[k]
