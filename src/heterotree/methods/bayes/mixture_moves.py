"""Moves on the mixture, given every site's history. Each is reversible, and so can be a proposal."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels import allocation as kernels
from heterotree.kernels.profiles import add_up, update_base, update_profiles
from heterotree.kernels.split_merge import split_merge
from heterotree.methods.bayes.engine import Choices, History, SiteEngine, Tallies
from heterotree.methods.bayes.mixture import Mixture, pairs_of
from heterotree.models.bayesian import HYPERPRIOR_RATE

Rng = np.random.Generator

# Components with less weight than this many sites sit out a round of allocation.
LEAST_SITES = 0.1


def random_key(rng: Rng) -> int:
    return int(rng.bit_generator.random_raw()) >> 1


class Totals:
    """A history added up by component."""

    def __init__(self, tallies: Tallies, mixture: Mixture) -> None:
        arrays = tallies.states, tallies.counts, tallies.dwell
        self.counts, self.dwell = add_up(*arrays, mixture.allocation, len(mixture.profiles))


def move_profiles(mixture: Mixture, totals: Totals, rng: Rng) -> Mixture:
    profiles, tries = mixture.profiles.copy(), 1 if mixture.model.is_f81 else 2
    pulls = totals.dwell @ mixture.matrix
    update_profiles(rng, totals.counts + mixture.base, pulls, tries, profiles)
    return replace(mixture, profiles=profiles)


def move_base(mixture: Mixture, totals: Totals, rng: Rng) -> Mixture:
    profiles, base = mixture.profiles.copy(), mixture.base.copy()
    pulls = totals.dwell @ mixture.matrix
    update_base(rng, rng.permutation(len(base)), totals.counts, pulls, profiles, base)
    return replace(mixture, profiles=profiles, base=base)


def move_exchange(mixture: Mixture, totals: Totals, history: History, rng: Rng) -> Mixture:
    model, (rows, columns) = mixture.model, pairs_of(len(mixture.base))
    exposure = totals.dwell.T @ mixture.profiles
    changes, exposure = (
        np.bincount(model.ties, (table + table.T)[rows, columns])
        for table in (history.changes, exposure)
    )
    drawn = rng.standard_gamma(1 + changes) / (1 + exposure)
    return replace(mixture, exchange=np.where(np.isnan(model.exchange), drawn, model.exchange))


def move_concentration(mixture: Mixture, rng: Rng) -> Mixture:
    """Gibbs steps through an auxiliary beta variable (Escobar and West 1995)."""
    value, sites = mixture.concentration, len(mixture.allocation)
    for _ in range(2):
        # The logarithm of Beta(value, sites), in a form that cannot underflow.
        log_beta = math.log(rng.beta(value + 1, sites))
        log_beta -= rng.standard_exponential() / value * (rng.random() * (value + sites) < sites)
        value = rng.standard_gamma(len(mixture.profiles) + 1) / (HYPERPRIOR_RATE - log_beta)
    return replace(mixture, concentration=value)


def split_and_merge(
    mixture: Mixture, totals: Totals, tallies: Tallies, alike: Ints, tries: int, rng: Rng
) -> Mixture:
    """`alike` orders the sites so that those with similar columns are close."""
    sites = len(alike)
    u, v = rng.random((2, tries))
    first = (u * sites).astype(np.int64)
    second = (first + 1 + (v**3 * (sites - 1)).astype(np.int64)) % sites
    count = len(mixture.profiles)
    shapes, pulls, profiles = np.empty((3, count + tries, len(mixture.base)))
    shapes[:count], pulls[:count] = totals.counts + mixture.base, totals.dwell @ mixture.matrix
    profiles[:count] = mixture.profiles
    sizes, allocation = np.zeros(count + tries, np.int64), mixture.allocation.copy()
    sizes[:count] = mixture.sizes
    made = split_merge(
        rng,
        alike[np.column_stack([first, second])],
        tallies.states,
        tallies.counts,
        tallies.dwell,
        mixture.matrix,
        mixture.base,
        mixture.concentration,
        mixture.model.components or 0,
        shapes,
        pulls,
        profiles,
        sizes,
        allocation,
    )
    return occupied(mixture, profiles, allocation) if made else mixture


def occupied(mixture: Mixture, profiles: Floats, allocation: NDArray[np.int32]) -> Mixture:
    """The mixture with these profiles and this allocation, less its empty components."""
    used = np.bincount(allocation, minlength=len(profiles)) > 0
    numbers = used.cumsum(dtype=np.int32) - 1
    return replace(mixture, profiles=profiles[used], allocation=numbers.take(allocation))


def draw_components(mixture: Mixture, least_sites: float, rng: Rng) -> tuple[Floats, Floats]:
    """The profiles and weights of the occupied components, then of empty ones from the prior.

    Under a Dirichlet process, all empty ones that weigh over `least_sites` sites are drawn.
    The weights are in sites, and add up to about the number of sites.
    """
    components, concentration = mixture.model.components, mixture.concentration
    if components is not None:
        weights = rng.standard_exponential(components)
        weights[: len(mixture.sizes)] += rng.standard_gamma(mixture.sizes)
    else:
        left, parts = rng.standard_gamma(concentration), [rng.standard_gamma(mixture.sizes)]
        while left > least_sites:  # break sticks
            steps = rng.standard_exponential(int(8 * concentration) + 4) / concentration
            rests = left * np.exp(-steps.cumsum())
            sticks = np.concatenate([[left], rests[:-1]]) - rests
            left = rests[-1]
            parts.append(sticks[sticks > least_sites])
        weights = np.concatenate(parts)
    shape = len(weights) - len(mixture.sizes), len(mixture.base)
    fresh = np.maximum(rng.standard_gamma(mixture.base, shape), 1e-100)
    return np.concatenate([mixture.profiles, fresh / fresh.sum(axis=1, keepdims=True)]), weights


def _tables(
    mixture: Mixture, profiles: Floats, weights: Floats, timed: bool
) -> tuple[NDArray[Any], ...]:
    """The arguments of the allocation kernels."""
    count, size = profiles.shape
    table = np.zeros((1 + size * (1 + timed), count + -count % kernels.COLUMNS), np.float32)
    table[0] = 10 * kernels.FROZEN
    table[0, :count] = np.where(weights > LEAST_SITES, np.log(weights), table[0, 0])
    table[1 : size + 1, :count] = np.log(profiles.T)
    if timed:
        table[size + 1 :, :count] = mixture.matrix @ profiles.T
    return table[0], table[1 : size + 1], table[size + 1 :]


def reallocate(mixture: Mixture, tallies: Tallies, engine: SiteEngine, rng: Rng) -> Mixture:
    profiles, weights = draw_components(mixture, LEAST_SITES, rng)
    tables = _tables(mixture, profiles, weights, len(tallies.dwell) > 0)
    allocation, key = mixture.allocation.copy(), random_key(rng)
    arrays = tallies.states, tallies.counts, tallies.dwell, *tables, key

    def work(start: int, stop: int) -> None:
        space = np.empty(len(tables[0]) + kernels.COLUMNS, np.float32)
        kernels.allocate(start, stop, *arrays, space, allocation)

    engine.over_sites(work)
    return occupied(mixture, profiles, allocation)


def draw_choices(
    mixture: Mixture, guide: Tallies, entries: int, engine: SiteEngine, rng: Rng
) -> Choices:
    """Short lists of components, over which the tree's moves can sum each site's allocation."""
    profiles, weights = draw_components(mixture, LEAST_SITES, rng)
    tables = _tables(mixture, profiles, weights, False)
    lists = np.zeros((entries, engine.sites.padded), np.int32)
    factors = np.ones(lists.shape, engine.dtype)
    arrays = guide.states, guide.counts, guide.dwell, *tables, random_key(rng)

    def work(start: int, stop: int) -> None:
        space = np.empty(len(tables[0]) + kernels.COLUMNS, np.float32)
        kernels.draw_lists(start, stop, *arrays, space, mixture.allocation, lists, factors)

    engine.over_sites(work)
    return Choices(replace(mixture, profiles=profiles), lists, factors)
