"""Allocate sites to the components of a mixture, from the counts that `history` gives.

Tables have a row per state and a column per component, padded to a multiple of `COLUMNS`.
A component whose log weight is below `FROZEN` neither gains nor loses sites.
"""

from typing import Any

import numpy as np

from heterotree.kernels.block import maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline, kernel
from heterotree.kernels.functions import exp, uniform
from heterotree.kernels.lanes import load, repeat, row_maximum, state_sum, store, zeros
from heterotree.kernels.profiles import propose_profile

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


@kernel
def draw_components(
    rng: Any, occupied: Any, sizes: Any, base: Any, concentration: float, limit: int, least: float
) -> tuple[Any, Any]:
    """The profiles and weights of the occupied components, then of empty ones from the prior.

    Weights are in sites. `limit` is the size of a finite mixture, or 0 for a Dirichlet process,
    whose sticks are broken until all that weigh more than `least` are known.
    """
    weights = [rng.standard_gamma(size + (1.0 if limit else 0.0)) for size in sizes]
    for _ in range(limit - len(sizes)):
        weights.append(rng.standard_gamma(1.0))
    left = 0.0 if limit else rng.standard_gamma(concentration)
    while left > least:
        stick = left * (1.0 - rng.random() ** (1.0 / concentration))
        left -= stick
        if stick > least:
            weights.append(stick)
    profiles, flat = np.empty((len(weights), len(base))), np.zeros(len(base))
    for k in range(len(weights)):
        if k >= len(sizes):
            propose_profile(rng, base, flat, 1.0, profiles[k])
            continue
        for s in range(len(base)):
            profiles[k, s] = occupied[k, s]
    return profiles, np.array(weights)


@kernel
def score_tables(profiles: Any, weights: Any, least: float, exchange: Any) -> tuple[Any, Any, Any]:
    """Log weights, log profiles and, unless `exchange` is empty, rates of leaving each state."""
    count, S = profiles.shape
    table = np.zeros((1 + S + len(exchange), count + -count % COLUMNS), np.float32)
    for k in range(table.shape[1]):
        table[0, k] = np.log(weights[k]) if k < count and weights[k] > least else 10 * FROZEN
    for k in range(count):
        for x in range(S):
            table[1 + x, k] = np.log(profiles[k, x])
        for x in range(len(exchange)):
            leaving = 0.0
            for y in range(S):
                leaving += exchange[x, y] * profiles[k, y]
            table[1 + S + x, k] = leaving
    return table[0], table[1 : 1 + S], table[1 + S :]


@kernel
def drop_empty(allocation: Any, components: int) -> Any:
    """Renumber `allocation` in place, and return the old numbers of the components in use."""
    numbers, used, count = np.zeros(components, np.int32), np.empty(components, np.int64), 0
    for component in allocation:
        numbers[component] = 1
    for k in range(components):
        used[count], count, numbers[k] = k, count + numbers[k], count
    for site in range(len(allocation)):
        allocation[site] = numbers[allocation[site]]
    return used[:count]
