"""Moves on the mixture, given every site's history. All are reversible, so can be proposals."""

import math
from collections.abc import Callable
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
_SPLIT_SITES = 150.0  # a split or merge of up to this many is always tried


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
    return mixture.with_profiles(profiles, mixture.allocation)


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
    return mixture.with_exchange(np.where(np.isnan(model.exchange), drawn, model.exchange))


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
        max(2 * sites / tries, _SPLIT_SITES),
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
    """The mixture with these profiles, less the empty ones. It takes `allocation` over."""
    used = kernels.drop_empty(allocation, len(profiles))
    return mixture.with_profiles(profiles.take(used, axis=0), allocation)


def draw_components(mixture: Mixture, least_sites: float, rng: Rng) -> tuple[Floats, Floats]:
    """Profiles and weights, empty components included."""
    prior = mixture.base, mixture.concentration, mixture.model.components or 0
    profiles, weights = kernels.draw_components(
        rng, mixture.profiles, mixture.sizes, *prior, least_sites
    )
    return profiles, weights


def _draw_for_sites(
    kernel: Callable[..., None],
    tallies: Tallies,
    tables: tuple[NDArray[Any], ...],
    engine: SiteEngine,
    rng: Rng,
    *out: NDArray[Any],
) -> None:
    arrays = tallies.states, tallies.counts, tallies.dwell, *tables, random_key(rng)
    space = len(tables[0]) + kernels.COLUMNS
    engine.over_sites(lambda *sites: kernel(*sites, *arrays, np.empty(space, np.float32), *out))


def reallocate(mixture: Mixture, tallies: Tallies, engine: SiteEngine, rng: Rng) -> Mixture:
    profiles, weights = draw_components(mixture, LEAST_SITES, rng)
    exchange = mixture.matrix if len(tallies.dwell) else mixture.matrix[:0]
    tables = kernels.score_tables(profiles, weights, LEAST_SITES, exchange)
    allocation = mixture.allocation.copy()
    _draw_for_sites(kernels.allocate, tallies, tables, engine, rng, allocation)
    return occupied(mixture, profiles, allocation)


def draw_choices(
    mixture: Mixture, guide: Tallies, entries: int, engine: SiteEngine, rng: Rng
) -> Choices:
    """Short lists of components, over which the tree's moves can sum each site's allocation."""
    profiles, weights = draw_components(mixture, LEAST_SITES, rng)
    # A systematic sample depends on the components' order, which must not show which are empty.
    order = weights.argsort()
    profiles, allocation = profiles[order], order.argsort().astype(np.int32)[mixture.allocation]
    tables = kernels.score_tables(profiles, weights[order], LEAST_SITES, mixture.matrix[:0])
    lists = np.zeros((entries, engine.sites.padded), np.int32)
    factors = np.ones(lists.shape, engine.dtype)
    _draw_for_sites(kernels.draw_lists, guide, tables, engine, rng, allocation, lists, factors)
    return Choices(mixture.with_profiles(profiles, allocation), lists, factors)
