"""Updates of a mixture's profiles and of their Dirichlet prior, given the sites' histories.

A component's profile p has density proportional to prod(p ** (shape - 1)) * exp(-pull . p), where
shape is the prior's `base` plus the counts, and pull is zero under F81.
"""

import math
from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel

_TINY = 1e-100


@kernel
def add_up(states: Any, counts: Any, dwell: Any, allocation: Any, components: int) -> Any:
    """Counts, then dwell, by (component, state)."""
    totals = np.zeros((2, components, counts.shape[1]))
    for site in range(len(allocation)):
        for j in range(states[site, 0]):
            totals[0, allocation[site], states[site, 1 + j]] += counts[site, j]
            if len(dwell):
                totals[1, allocation[site], states[site, 1 + j]] += dwell[site, j]
    return totals


@inline
def find_shift(shape: Any, pull: Any) -> float:
    """The number that makes shape / (pull + number) add up to about 1."""
    shift = -np.inf
    for s in range(len(shape)):
        shift = max(shift, shape[s] * (1 + 1e-9) - pull[s] * (1 - 1e-12))
    for _ in range(20):
        total = slope = 0.0
        for s in range(len(shape)):
            inverse = 1.0 / (pull[s] + shift)
            total, slope = total + shape[s] * inverse, slope + shape[s] * inverse * inverse
        shift += max(total - 1, 0.0) * total / slope  # Newton's step on 1 / total
        if total < 1.01:
            break
    return shift


@kernel
def propose_profile(rng: Any, shape: Any, pull: Any, shift: float, out: Any) -> None:
    """Normalised gamma draws: exact under F81, and close otherwise."""
    total = 0.0
    for s in range(len(shape)):
        out[s] = max(rng.standard_gamma(shape[s]) / (pull[s] + shift), _TINY)
        total += out[s]
    for s in range(len(shape)):
        out[s] /= total


@inline
def log_excess(shape: Any, pull: Any, shift: float, profile: Any) -> float:
    """The logarithm of a profile's density over its proposal's, less terms without the profile."""
    size, product = 0.0, shift
    for s in range(len(shape)):
        size, product = size + shape[s], product + pull[s] * profile[s]
    return size * math.log(max(product, _TINY)) - product


@kernel
def update_profiles(rng: Any, shapes: Any, pulls: Any, tries: int, profiles: Any) -> None:
    """Independence Metropolis steps on each of `profiles`, in place."""
    new = np.empty(shapes.shape[1])
    for k in range(len(profiles)):
        shape, pull = shapes[k], pulls[k]
        shift = find_shift(shape, pull)
        now = log_excess(shape, pull, shift, profiles[k])
        for _ in range(tries):
            propose_profile(rng, shape, pull, shift, new)
            then = log_excess(shape, pull, shift, new)
            if math.log(rng.random()) < then - now:
                now = then
                for s in range(len(new)):
                    profiles[k, s] = new[s]


@kernel
def update_base(rng: Any, order: Any, counts: Any, pulls: Any, profiles: Any, base: Any) -> None:
    """Update the states `order` of `base`, and every profile's share of them, in place.

    Given the profiles, base is pinned by tiny frequencies that it made itself. So a state's share
    is integrated out, holding the others' ratios. A Poisson count stands in for exp(-pull . p),
    which leaves the share a beta variable.
    """
    K, S = counts.shape
    own, rest, others = np.empty(K), np.empty(K), np.empty(K)
    for s in order:
        for k in range(K):
            own[k], rest[k], others[k], pull = counts[k, s], 0.0, 0.0, 0.0
            for j in range(S):
                if j != s:
                    rest[k] += counts[k, j] + base[j]
                    others[k] += profiles[k, j]
                    pull += profiles[k, j] * pulls[k, j]
            gap = pulls[k, s] - pull / others[k]
            if gap != 0:
                extra = rng.poisson(gap * others[k] if gap > 0 else -gap * profiles[k, s])
                rest[k] += extra * (gap > 0)
                own[k] += extra * (gap < 0)
        elsewhere = 0.0
        for j in range(S):
            elsewhere += base[j] * (j != s)
        now = -np.inf
        for turn in range(3):
            a = (
                base[s] * math.exp(rng.standard_normal() * 3.5 / math.sqrt(K + 2))
                if turn
                else base[s]
            )
            alone = math.lgamma(a)
            then = math.log(a) - a + K * math.lgamma(a + elsewhere)
            for k in range(K):
                then -= math.lgamma(a + own[k] + rest[k])
                if own[k] > 0:
                    then += math.lgamma(a + own[k]) - alone
            if math.log(rng.random()) < then - now:
                now, base[s] = then, a
        for k in range(K):
            x = max(rng.standard_gamma(base[s] + own[k]), _TINY)
            y = max(rng.standard_gamma(rest[k]), _TINY)
            scale = y / (x + y) / others[k]
            for j in range(S):
                profiles[k, j] = max(profiles[k, j] * scale, _TINY)
            profiles[k, s] = x / (x + y)
