"""Split a mixture's component or merge two, by sequential allocation (Dahl 2003)."""

import math
from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel
from heterotree.kernels.profiles import find_shift, log_excess, propose_profile


@kernel
def _log_weight(rng: Any, shape: Any, pull: Any, profile: Any, draw: bool) -> float:
    """A component's density over that of proposing its profile, which is drawn first if asked.

    Under F81 this is the likelihood with the profile integrated out, but for the prior's constant.
    """
    shift = find_shift(shape, pull)
    if draw:
        propose_profile(rng, shape, pull, shift, profile)
    total, size = shift + log_excess(shape, pull, shift, profile), 0.0
    for s in range(len(shape)):
        total += math.lgamma(shape[s]) - shape[s] * math.log(pull[s] + shift)
        size += shape[s]
    return total - math.lgamma(size)


@inline
def _site_pull(site: int, states: Any, dwell: Any, exchange: Any, out: Any) -> None:
    for s in range(len(out)):
        out[s] = 0.0
    for j in range(states[site, 0]):
        for s in range(len(out)):
            out[s] += dwell[site, j] * exchange[states[site, 1 + j], s]


@kernel
def split_merge(
    rng: Any,
    pairs: Any,  # of distinct sites, chosen without regard to the allocation
    allowance: float,  # a try costs by its sites: one with more than this is made less often
    states: Any,
    counts: Any,
    dwell: Any,
    exchange: Any,
    base: Any,
    concentration: float,
    limit: int,  # the number of components of a finite mixture; 0 under a Dirichlet process
    shapes: Any,  # this and the rest are changed; there is a spare row for each pair
    pulls: Any,
    profiles: Any,
    sizes: Any,
    allocation: Any,
) -> int:
    """Returns the number of moves made. Components may be left empty."""
    S, timed = len(base), len(dwell) > 0
    prior = math.lgamma(base.sum())
    for s in range(S):
        prior -= math.lgamma(base[s])
    spare = occupied = len(sizes) - len(pairs)
    weights = np.empty(len(sizes))
    for k in range(occupied):
        weights[k] = _log_weight(rng, shapes[k], pulls[k], profiles[k], False)
    members, sides = np.empty(len(allocation) + 1, np.int64), np.empty(len(allocation), np.int64)
    shape, pull, profile = np.empty((2, S)), np.empty((2, S)), np.empty((2, S))
    size, mass, shift, new = np.empty(2), np.empty(2), np.empty(2), np.empty(2)
    site_pull, made = np.zeros(S), 0

    for turn in range(len(pairs)):
        one, two = allocation[pairs[turn, 0]], allocation[pairs[turn, 1]]
        splitting, threshold = one == two, math.log(rng.random())
        whole = sizes[one] if splitting else sizes[one] + sizes[two]
        if (splitting and occupied == limit) or rng.random() * whole > allowance:
            continue
        # The prior's odds of one more component, beside those that the merged state has.
        odds = prior + math.log(limit - occupied + 1 - splitting if limit else concentration)
        extra = 1.0 if limit else 0.0
        odds -= math.lgamma(whole + extra)
        if not splitting:
            for s in range(S):
                shapes[spare, s] = shapes[one, s] + shapes[two, s] - base[s]
                pulls[spare, s] = pulls[one, s] + pulls[two, s]
            merged = _log_weight(rng, shapes[spare], pulls[spare], profiles[spare], True)
            odds += math.lgamma(sizes[one] + extra) + math.lgamma(sizes[two] + extra)
            threshold += odds + weights[one] + weights[two] - merged
            if threshold > 0:
                continue

        members[0], members[1], found = pairs[turn, 0], pairs[turn, 1], 2
        for site in range(len(allocation)):
            if allocation[site] == one or allocation[site] == two:
                members[found] = site
                found += site != members[0] and site != members[1]
                if found == whole:
                    break
        for side in range(2):
            size[side], mass[side] = 0.0, base.sum()
            for s in range(S):
                shape[side, s], pull[side, s] = base[s], 0.0
        log_chance = 0.0
        for step in range(whole):
            if step >= 2:
                other = step + int(rng.random() * (whole - step))
                members[step], members[other] = members[other], members[step]
            site, side = members[step], step
            if timed:
                _site_pull(site, states, dwell, exchange, site_pull)
            if step >= 2:
                ratio = _odds(site, states, counts, timed, site_pull, shape, pull, mass, shift)
                ratio = min(max(ratio * size[1] / size[0], 1e-30), 1e30) if ratio >= 0 else 1.0
                side = int(rng.random() * (1 + ratio) > 1 if splitting else allocation[site] == two)
                log_chance += math.log((ratio if side else 1.0) / (1 + ratio))
                if not splitting and log_chance < threshold:
                    break
            sides[step] = side
            size[side] += 1
            for j in range(states[site, 0]):
                shape[side, states[site, 1 + j]] += counts[site, j]
                mass[side] += counts[site, j]
            if timed:
                for s in range(S):
                    pull[side, s] += site_pull[s]
                shift[side] = find_shift(shape[side], pull[side])

        if splitting:
            for side in range(2):
                new[side] = _log_weight(rng, shape[side], pull[side], profile[side], True)
                odds += new[side] + math.lgamma(size[side] + extra)
            if threshold >= odds - weights[one] - log_chance:
                continue
            two = spare
        elif log_chance < threshold:
            continue
        else:
            size[0], size[1], new[0] = whole, 0, merged
            for s in range(S):
                shape[0, s], pull[0, s] = shapes[spare, s], pulls[spare, s]
                profile[0, s] = profiles[spare, s]
        for side in range(2):
            k = two if side else one
            sizes[k], weights[k] = size[side], new[side]
            for s in range(S):
                shapes[k, s], pulls[k, s] = shape[side, s], pull[side, s]
                profiles[k, s] = profile[side, s]
        for step in range(whole):
            allocation[members[step]] = two if splitting and sides[step] else one
        spare, occupied, made = spare + splitting, occupied + 2 * splitting - 1, made + 1
    return made


@inline
def _odds(
    site: int,
    states: Any,
    counts: Any,
    timed: bool,
    site_pull: Any,
    shape: Any,
    pull: Any,
    mass: Any,
    shift: Any,
) -> float:
    """How much better side 1 predicts a site's history than side 0: exact under F81."""
    ratio, seen = 1.0, 0.0
    for j in range(states[site, 0]):
        s, scale = states[site, 1 + j], 1.0
        if timed:
            scale = (pull[0, s] + shift[0]) * mass[1] / ((pull[1, s] + shift[1]) * mass[0])
        for repeat in range(int(counts[site, j])):
            above = (shape[1, s] + repeat) * (mass[0] + seen) * scale
            ratio *= above / ((shape[0, s] + repeat) * (mass[1] + seen))
            seen += 1
    if timed:
        gap = 0.0
        for s in range(len(site_pull)):
            first, second = (
                shape[0, s] / (pull[0, s] + shift[0]),
                shape[1, s] / (pull[1, s] + shift[1]),
            )
            gap += site_pull[s] * (first - second)
        ratio *= math.exp(gap)
    return ratio
