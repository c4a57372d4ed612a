"""Counts over the sites of pairs of taxa."""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, kernel
from heterotree.kernels.lanes import add_lane_sums, intrinsic, load, store, zeros

_REGISTERS = 128 // VECTOR_BYTES
BATCH = 32  # replicates that are counted side by side, as float32 in that many registers
DOUBLES = VECTOR_BYTES // 8
_WORDS_AT_ONCE = 256  # so that the planes of a pair stay in the first cache
_SITES_AT_ONCE = 4096  # so that their weights stay in the second


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda _, b, __, args: b.ctpop(args[0])


@bare_kernel
def count_shared_bits(planes: Any, first: Any, second: Any, terms: Any, counts: Any) -> None:
    """For each term (count, p, q), add to `counts[count, pair]` the sites that are in plane p
    of the pair's first taxon and in plane q of its second. `planes` is (taxon, plane, word)."""
    words = planes.shape[2]
    for start in range(0, words, _WORDS_AT_ONCE):
        span = min(words - start, _WORDS_AT_ONCE)
        for pair in range(len(first)):
            for term in range(len(terms)):
                one = planes[first[pair], terms[term, 1], start:]
                other = planes[second[pair], terms[term, 2], start:]
                total = 0
                for word in range(span):
                    total += _count_bits(one[word] & other[word])
                counts[terms[term, 0], pair] += total


@kernel
def count_tables(codes: Any, first: Any, second: Any, tables: Any) -> None:
    """Fill `tables[pair, state, state]`. Codes beyond the states are missing."""
    states = np.uint16(tables.shape[1])
    width = np.uint16(states + 1)
    cells, tally = np.empty(_SITES_AT_ONCE, np.uint16), np.empty(width * width, np.uint32)
    for pair in range(len(first)):
        tally[:] = 0
        for start in range(0, codes.shape[1], _SITES_AT_ONCE):
            one = codes[first[pair], start : start + _SITES_AT_ONCE]
            other = codes[second[pair], start : start + _SITES_AT_ONCE]
            for site in range(len(one)):  # apart from the counting, so that it is vectorised
                cells[site] = min(one[site], states) * width + min(other[site], states)
            for site in range(len(one)):
                tally[cells[site]] += 1
        for row in range(states):
            source, out = tally[row * width :], tables[pair, row]
            for column in range(states):
                out[column] = source[column]


@bare_kernel
def count_replicates(codes: Any, first: Any, second: Any, weights: Any, tables: Any) -> None:
    """Add `weights[site, replicate]` to `tables[pair, state, state, replicate]`."""
    states, sites = tables.shape[1], codes.shape[1]
    for start in range(0, sites, _SITES_AT_ONCE):
        for pair in range(len(first)):
            one = codes[first[pair], start : start + _SITES_AT_ONCE]
            other = codes[second[pair], start : start + _SITES_AT_ONCE]
            for site in range(len(one)):
                if max(one[site], other[site]) < states:
                    at = ((pair * states + one[site]) * states + other[site]) * BATCH
                    more = load(weights, (start + site) * BATCH, _REGISTERS)
                    store(tables, at, load(tables, at, _REGISTERS) + more)


@bare_kernel
def sum_scores(codes: Any, first: Any, second: Any, scores: Any, sums: Any) -> None:
    """`sums[k, pair]` is the sum over sites of `scores[code, code, k]`, for four k."""
    for pair in range(len(first)):
        one, other = codes[first[pair]], codes[second[pair]]
        a = b = c = d = 0
        for site in range(len(one)):
            cell = scores[one[site], other[site]]
            a, b, c, d = a + cell[0], b + cell[1], c + cell[2], d + cell[3]
        sums[0, pair], sums[1, pair], sums[2, pair], sums[3, pair] = a, b, c, d


@bare_kernel
def fold_tables(tables: Any, counts: Any) -> None:
    """Fill `counts[pair]` with the upper triangle of `tables[pair]`, plus the lower one turned."""
    for pair in range(len(tables)):
        table, out, cell = tables[pair], counts[pair], 0
        for row in range(len(table)):
            out[cell] = table[row, row]
            cell += 1
            for column in range(row + 1, len(table)):
                out[np.uint64(cell)] = table[row, column] + table[column, row]
                cell += 1


@bare_kernel
def weigh_counts(counts: Any, weights: Any, rows: Any, sums: Any) -> None:
    """Add `counts[pair] @ weights[rows[pair]]` to `sums[pair]`. Rows fill whole registers."""
    width = counts.shape[1]
    for pair in range(len(counts)):
        total, own, other = zeros(counts), pair * width, rows[pair] * width
        for at in range(0, width, DOUBLES):
            total = total + load(counts, own + at, 1) * load(weights, other + at, 1)
        add_lane_sums(sums, pair, total)
