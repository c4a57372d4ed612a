"""Matched-pairs tests of symmetry (Ababneh et al. 2006), which need no tree and no model.

Bowker's test asks whether the table of two sequences' states is symmetric. Stuart's asks whether
its margins, the two compositions, are equal. The internal test is what remains of Bowker's.
"""

from dataclasses import dataclass

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools, Floats, Ints

TESTS = ("bowker", "stuart", "internal")
ALL_PAIRS_UP_TO = 500  # taxa
_PARTNERS = 250
_PAIRS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class PairTests:
    """The last four arrays are (pair, test). Where a test is undefined, df is 0 and p is NaN."""

    pairs: Ints  # (pair, 2)
    sites: Ints  # where both taxa have a definite state
    distances: Floats  # the share of those that differ
    statistics: Floats
    df: Ints
    p: Floats
    adjusted: Floats


def count_pairs_tested(taxa: int) -> int:
    return taxa * (taxa - 1) // 2 if taxa <= ALL_PAIRS_UP_TO else taxa * _PARTNERS // 2


def choose_pairs(taxa: int, rng: np.random.Generator) -> Ints:
    """All pairs or, among very many taxa, the same number of random partners for each."""
    if taxa <= ALL_PAIRS_UP_TO:
        return np.column_stack(np.triu_indices(taxa, 1))
    ring = rng.permutation(taxa)
    steps = range(1, _PARTNERS // 2 + 1)
    pairs = np.concatenate([np.column_stack([ring, np.roll(ring, step)]) for step in steps])
    pairs.sort(axis=1)
    return pairs[np.lexsort(pairs.T[::-1])]


def matched_pairs(alignment: Alignment, pairs: Ints) -> PairTests:
    """The three tests for each pair of rows, each corrected over all `pairs`."""
    from scipy.special import chdtrc

    from heterotree.kernels.pair_counts import count_tables

    codes, parts = np.ascontiguousarray(alignment.codes), []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        first, second = np.ascontiguousarray(pairs[start : start + _PAIRS_AT_ONCE].T, np.int64)
        counted = np.empty((len(first), alignment.alphabet.size, alignment.alphabet.size))
        count_tables(codes, first, second, counted)
        tables = counted.astype(np.int64)
        parts.append((tables.sum(axis=(1, 2)), tables.trace(0, 1, 2), *table_tests(tables)))
    sites, same, statistics, df = map(np.concatenate, zip(*parts, strict=True))
    p = np.where(df > 0, chdtrc(np.maximum(df, 1), statistics), np.nan)
    distances = np.where(sites > 0, (sites - same) / np.maximum(sites, 1), np.nan)
    adjusted = np.column_stack([holm(column) for column in p.T])
    return PairTests(pairs, sites, distances, statistics, df, p, adjusted)


def table_tests(tables: Ints) -> tuple[Floats, Ints]:
    """The statistics and degrees of freedom, by (table, test). As in IQ-TREE, two states that
    never face each other cost Bowker's test a degree, and a singular Stuart's test is undefined.
    """
    size = tables.shape[1]
    excess = tables - tables.swapaxes(1, 2)
    both = (tables + tables.swapaxes(1, 2)) * (1 - np.eye(size))
    bowker = (np.square(excess) / np.maximum(both, 1)).sum(axis=(1, 2)) / 2
    bowker_df = np.count_nonzero(both, axis=(1, 2)) // 2

    regular = _connected(both > 0)
    covariance = (np.eye(size) * both.sum(axis=2, keepdims=True) - both)[regular, 1:, 1:]
    shift = excess.sum(axis=2)[regular, 1:, None]
    stuart = np.full(len(tables), np.nan)
    stuart[regular] = (shift * np.linalg.solve(covariance, shift)).sum(axis=(1, 2))

    statistics = np.column_stack([bowker, stuart, bowker - stuart]).clip(0)
    df = np.column_stack([bowker_df, regular * (size - 1), regular * (bowker_df - size + 1)])
    return np.where(df > 0, statistics, np.nan), df


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values, valid under any dependence. NaN is no test and stays NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _connected(linked: Bools) -> Bools:
    """Whether differences link all states: the exact condition for a regular covariance."""
    reached = np.zeros(linked.shape[:2], bool)
    reached[:, 0] = True
    while ((grown := reached | (linked & reached[:, None]).any(axis=2)) != reached).any():
        reached = grown
    return np.asarray(reached.all(axis=1))
