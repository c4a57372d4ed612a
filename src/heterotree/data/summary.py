"""What an alignment holds, and what in it may trouble an analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools, Codes, Ints
from heterotree.data.names import listing

_SITES_AT_ONCE = 1 << 13  # a whole number of 64-bit words
_TAXA_AT_ONCE = 64  # so that a block fits the cache, and its counts fit a byte
_PAIRS_SHOWN = 2


@dataclass(frozen=True)
class Summary:
    """Counts for one alignment. `missing` is the share of cells that are gaps or unknown."""

    taxa: int
    sites: int
    alphabet: str
    constant: int
    informative: int
    missing: float
    warnings: tuple[str, ...]

    def describe(self) -> str:
        return (
            f"{self.taxa:,} taxa, {self.sites:,} sites, {self.alphabet}; "
            f"{self.informative:,} informative, {self.constant:,} constant, "
            f"{self.missing:.1%} missing"
        )


@dataclass(frozen=True)
class _Scan:
    invariant: Bools
    informative: Bools
    absent: str  # the states that never occur
    known: Codes  # a bit for each cell that is neither gap nor unknown, as [taxon, site // 8]


def invariant_sites(alignment: Alignment) -> Bools:
    """The sites where one state fits every taxon, counting ambiguity and gaps as fitting."""
    return _scan(alignment).invariant


def informative_sites(alignment: Alignment) -> Bools:
    """The sites where at least two states each occur, unambiguously, in at least two taxa."""
    return _scan(alignment).informative


def missing_by_site(alignment: Alignment) -> Ints:
    """The number of taxa with a gap or an unknown state at each site."""
    missing = np.array(alignment.alphabet.masks) == alignment.alphabet.unknown_mask
    counts = np.zeros(alignment.num_sites, dtype=np.int64)
    for row in alignment.codes:
        counts += missing.take(row)
    return counts


def summarize(alignment: Alignment, modelled: bool = True) -> Summary:
    """States that never occur matter only if the data are to be `modelled`."""
    scan = _scan(alignment)
    words = scan.known.view(np.uint64)
    known = np.bitwise_count(words).sum(axis=1, dtype=np.int64)
    names, alphabet = alignment.names, alignment.alphabet

    warnings = []
    if empty := sorted(names[taxon] for taxon in np.flatnonzero(known == 0)):
        warnings.append(
            f"Only gaps or unknown states in {listing(empty)}. "
            "Such a taxon's place in a tree is arbitrary; --drop-taxa removes it."
        )
    order = sorted(np.flatnonzero(known).tolist(), key=lambda taxon: (known[taxon], names[taxon]))
    apart = _disjoint_pairs(words[order], known[order], alignment.num_sites)
    pairs = [sorted(names[order[row]] for row in pair) for pair in islice(apart, _PAIRS_SHOWN + 1)]
    if pairs:
        shown = "; ".join(" and ".join(pair) for pair in pairs[:_PAIRS_SHOWN])
        warnings.append(
            f"Some taxa share no site ({shown}{'; ...' if len(pairs) > _PAIRS_SHOWN else ''}), "
            "as is usual in a supermatrix."
        )
    if scan.invariant.all():
        warnings.append("There is no variable site, so the data favour no tree over another.")
    if modelled and scan.absent:
        warnings.append(
            f"States that never occur: {', '.join(scan.absent)}. "
            "Their frequencies and rates cannot be estimated."
        )
    return Summary(
        taxa=alignment.num_taxa,
        sites=alignment.num_sites,
        alphabet=alphabet.describe(),
        constant=int(scan.invariant.sum()),
        informative=int(scan.informative.sum()),
        missing=1 - int(known.sum()) / alignment.codes.size,
        warnings=tuple(warnings),
    )


def _scan(alignment: Alignment) -> _Scan:
    """Comparing a block with each state in turn is several times faster than a table lookup."""
    alphabet, (taxa, sites) = alignment.alphabet, alignment.codes.shape
    masks = np.array(alphabet.masks, np.int32)
    missing = np.flatnonzero(masks == alphabet.unknown_mask).tolist()
    known = np.zeros((taxa, -(-sites // 64) * 8), dtype=np.uint8)
    invariant, informative = np.zeros(sites, bool), np.ones(sites, bool)
    unseen = list(range(alphabet.size))
    for start in range(0, sites, _SITES_AT_ONCE):
        part = alignment.codes[:, start : start + _SITES_AT_ONCE]
        pending = np.arange(part.shape[1])
        counts = np.zeros((alphabet.size, len(pending)), np.uint8)  # of each state, up to 2
        fitting = np.full(len(pending), alphabet.unknown_mask, np.int32)
        for top in range(0, taxa, _TAXA_AT_ONCE):
            block = np.ascontiguousarray(part[top : top + _TAXA_AT_ONCE])
            bits = np.packbits(_is_known(block, missing), axis=1)
            known[top : top + len(bits), start // 8 : start // 8 + bits.shape[1]] = bits
            unseen = [state for state in unseen if state not in block]
            if len(pending) < part.shape[1]:
                block = block.take(pending, axis=1)
            for state, count in enumerate(counts):
                count += (block == state).view(np.uint8).sum(axis=0, dtype=np.uint8)
            np.minimum(counts, 2, out=counts)
            # Ambiguity can matter only where no two states have been seen yet.
            single = (counts > 0).sum(axis=0, dtype=np.uint8) < 2
            vague = np.flatnonzero((block >= alphabet.size) & _is_known(block, missing) & single)
            np.bitwise_and.at(fitting, vague % max(len(pending), 1), masks[block.ravel()[vague]])
            # No further taxon can change an informative site. Drop them once they are most.
            left = (counts == 2).sum(axis=0, dtype=np.uint8) < 2
            if len(pending) < part.shape[1] or 3 * np.count_nonzero(left) < len(pending):
                pending, counts, fitting = pending[left], counts.compress(left, 1), fitting[left]
        for mask, count in zip(masks, counts, strict=False):
            fitting &= np.where(count, mask, -1)
        invariant[start + pending] = fitting != 0
        informative[start + pending] = (counts == 2).sum(axis=0) >= 2
    return _Scan(invariant, informative, "".join(alphabet.states[s] for s in unseen), known)


def _is_known(block: Codes, missing: Sequence[int]) -> Bools:
    known: Bools = reduce(np.logical_and, (block != code for code in missing))
    return known


def _disjoint_pairs(
    words: NDArray[np.uint64], known: Ints, sites: int
) -> Iterator[tuple[int, int]]:
    """The pairs of rows with no bit in common. Rows come sorted by `known`, their bit counts."""
    # Two rows that hold more than `sites` cells between them must overlap.
    ends = np.searchsorted(known, sites - known, side="right")
    rows = np.flatnonzero(ends > np.arange(len(known)) + 1).tolist()
    columns = np.ascontiguousarray(words[: ends[0] if rows else 0].T)
    for row in rows:
        others = np.arange(row + 1, ends[row])
        filled = np.flatnonzero(words[row])
        # A few words from all along the row clear most partners; only the rest get more.
        for count in (4, 32, 256, len(filled)):
            sample = filled[:: max(1, len(filled) // count)]
            shared = columns[np.ix_(sample, others)] & words[row, sample, None]
            others = others[~shared.any(axis=0)]
            if not len(others):
                break
        yield from ((row, other) for other in others.tolist())
