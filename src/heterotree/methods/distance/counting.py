"""What pairs of sequences have at the sites where both have a definite state."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Literal

import numpy as np

from heterotree.data.arrays import Codes, Floats, Ints

# "matches": the sites compared, and those that are alike. "changes", for DNA: the sites compared,
# A-G transitions, C-T transitions and transversions. "table": each state against each.
# "codons" are counted in codons.py.
Tally = Literal["matches", "changes", "table", "codons"]

MOST_BIT_STATES = 8  # a larger table is filled faster site by site than plane by plane
_CELLS_AT_ONCE = 2**18


def block_size(states: int, tally: Tally, sites: int) -> int:
    """Pairs whose counts fit the cache. They are also a task, and a step of the progress bar."""
    cells = states * states if tally == "table" else 16
    return max(min(_CELLS_AT_ONCE // cells, 2**27 // sites), 64)


def pair_blocks(taxa: int, size: int) -> list[range]:
    """The numbers of all pairs, `size` at a time."""
    pairs = taxa * (taxa - 1) // 2
    return [range(start, min(start + size, pairs)) for start in range(0, pairs, size)]


def pairs_of(block: range) -> tuple[Ints, Ints]:
    """Pairs are numbered along the rows of the lower triangle."""
    numbers = np.arange(block.start, block.stop)
    rows = ((1 + np.sqrt(8.0 * numbers + 1)) / 2).astype(np.int64)
    return rows, numbers - (rows * (rows - 1) >> 1)


@cache
def _layout(tally: Tally, states: int) -> tuple[list[list[int]], Ints]:
    """Planes to add to those of the states, as sets of them, and the kernel's terms."""
    every = list(range(states))
    if tally == "table":
        return [], np.array([(a * states + b, a, b) for a, b in product(every, every)])
    if tally == "matches":
        return [every], np.array([(0, states, states), *((1, a, a) for a in every)])
    a, c, g, t, known, r, y = range(7)
    terms = [(0, known, known), (1, a, g), (1, g, a), (2, c, t), (2, t, c), (3, r, y), (3, y, r)]
    return [every, [a, g], [c, t]], np.array(terms)


class PairCounter:
    """Counts for any pairs of the rows of `codes`. Codes from `states` up are missing."""

    def __init__(self, codes: Codes, states: int, tally: Tally) -> None:
        self._codes, self._states, self._tally = np.ascontiguousarray(codes), states, tally
        self._by_site = tally == "table" and states > MOST_BIT_STATES
        if self._by_site:
            return
        unions, self._terms = _layout(tally, states)
        taxa, sites = codes.shape
        planes = np.zeros((taxa, states + len(unions), -(-sites // 64) * 8), np.uint8)
        for state in range(states):
            planes[:, state, : -(-sites // 8)] = np.packbits(codes == state, axis=1)
        self._planes = planes.view(np.int64)
        for plane, members in enumerate(unions, states):
            self._planes[:, plane] = np.bitwise_or.reduce(self._planes[:, members], axis=1)

    def compositions(self) -> Ints:
        """(taxon, state), for any tally but a table."""
        words = self._planes[:, : self._states].view(np.uint64)
        counts: Ints = np.bitwise_count(words).sum(2, dtype=np.int64)
        return counts

    def count(self, first: Ints, second: Ints) -> Floats:
        """(pair, state, state) for a table, and otherwise (pair, count)."""
        from heterotree.kernels.pair_counts import count_shared_bits, count_tables

        if self._by_site:
            tables = np.empty((len(first), self._states, self._states))
            count_tables(self._codes, first, second, tables)
            return tables
        counts = np.zeros((self._terms[-1, 0] + 1, len(first)))
        count_shared_bits(self._planes, first, second, self._terms, counts)
        if self._tally == "table":
            return counts.T.reshape(-1, self._states, self._states)
        return counts.T


def replicate_tables(
    codes: Codes, states: int, weights: Floats
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Pairs and their tables (pair, replicate, state, state), for `weights[replicate, site]`.

    A site adds to one cell of every replicate, so a batch of them costs little more than one.
    """
    from heterotree.kernels.buffers import aligned_zeros
    from heterotree.kernels.pair_counts import BATCH, count_replicates

    lanes = aligned_zeros((codes.shape[1], BATCH), np.float32)
    lanes[:, : len(weights)] = weights.T
    for block in pair_blocks(len(codes), max(_CELLS_AT_ONCE // (states * states * BATCH), 1)):
        first, second = pairs_of(block)
        tables = aligned_zeros((len(block), states, states, BATCH), np.float32)
        count_replicates(codes, first, second, lanes, tables)
        yield first, second, np.moveaxis(tables, -1, 1)[:, : len(weights)].astype(float, order="C")
