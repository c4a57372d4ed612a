"""Mash (Ondov et al. 2016): distances from the smallest hashes of each taxon's words."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Floats
from heterotree.data.names import list_names
from heterotree.data.sequences import Sequences
from heterotree.data.strands import COMPLEMENT
from heterotree.methods.distance.words import check_range, typical_length
from heterotree.runs.monitor import Monitor

SKETCH = 10_000

Hashes = NDArray[np.uint64]

_CHUNK = 1 << 20
_STEPS_PER_TASK = 200_000_000


def mash_settings(
    sequences: Sequences, *, k: int | None = None, sketch: int | None = None
) -> dict[str, int]:
    """The options, checked and completed.

    By default a word is in a typical taxon by chance with a probability of at most 0.01, as Ondov
    et al. advise. Genomes can afford less, down to 1e-5, which keeps distant pairs apart.
    """
    size, longest = sequences.alphabet.size, 64 // _bits(sequences)
    if k is None:
        length = typical_length(sequences)
        k = min(math.ceil(math.log(length * min(max(length / 100, 100), 1e5), size)), longest)
    check_range("-k", k, 1, longest)
    check_range("--sketch", sketch := SKETCH if sketch is None else sketch, 1, 10**9)
    return {"k": int(k), "sketch": int(sketch)}


def mash_cost(sequences: Sequences, *, k: int, sketch: int) -> tuple[float, float]:
    """Rough seconds on one core, and megabytes beyond the sequences."""
    lengths, taxa = sequences.lengths, sequences.num_taxa
    steps = taxa * (taxa - 1) / 2 * min(sketch, 2 * lengths.mean())
    kept = np.minimum(lengths, sketch).sum()
    return float(2e-9 * (lengths.sum() + steps)), float(16 * kept + 24 * taxa**2) / 1e6


def mash_distances(
    sequences: Sequences, *, k: int, sketch: int, seed: int, threads: int, monitor: Monitor
) -> Floats:
    """-ln(2J / (1 + J)) / k, at most 1, where J estimates the share of words in common.

    It is infinite if J is 0. `seed` chooses the hash function, which does not matter if `sketch`
    holds all words of each pair.
    """
    names, partners = sequences.names, _partners(sequences)
    if partners is None and sequences.residues.alphabet.kind == "dna":
        monitor.warn("These bins have no complements, so words are read on the given strand only.")
    if sequences.alphabet.size**k < 10 * typical_length(sequences):
        monitor.warn(
            f"At -k {k} many words are shared by chance, so the distances are too small. "
            f"The default for these sequences is {mash_settings(sequences)['k']}."
        )
    salt = np.random.default_rng(seed).integers(2**64, dtype=np.uint64)

    def sketch_of(codes: Codes) -> Hashes:
        return _sketch(codes, sequences, k, sketch, partners, salt)

    with ThreadPoolExecutor(threads) as pool:
        sketches = []
        for found in pool.map(sketch_of, sequences.codes):
            sketches.append(found)
            monitor.progress("Sketching", len(sketches), len(names))
        distances = _compare(sketches, k, sketch, pool, monitor)
    if wordless := [name for name, each in zip(names, sketches, strict=True) if not len(each)]:
        monitor.warn(f"There is no word of {k} known residues in {list_names(wordless, 5)}.")
    elif np.isinf(distances).any():
        monitor.note("A smaller -k, a larger --sketch or --method spaced-words reaches further.")
    return distances


def _bits(sequences: Sequences) -> int:
    return (sequences.alphabet.size - 1).bit_length()


def _partners(sequences: Sequences) -> Hashes | None:
    """The complement of each state, if the data are DNA and any recoding keeps complements."""
    if sequences.residues.alphabet.kind != "dna":
        return None
    spelt = sequences.scheme.bins if sequences.scheme else sequences.alphabet.states
    bins, turned = [set(s) for s in spelt], [set(s.translate(COMPLEMENT)) for s in spelt]
    if not all(each in bins for each in turned):
        return None
    return np.array([bins.index(each) for each in turned], np.uint64)


def _sketch(
    codes: Codes, sequences: Sequences, k: int, size: int, partners: Hashes | None, salt: Any
) -> Hashes:
    """The `size` smallest distinct hashes. Each chunk lowers the limit for the next."""
    from heterotree.kernels.sketches import small_hashes

    table = np.zeros(sequences.alphabet.size, np.uint64) if partners is None else partners
    codes = np.ascontiguousarray(codes).view()
    codes.flags.writeable = False  # as those of a file are, so that one compiled kernel serves
    kept, limit, start, step = np.empty(0, np.uint64), ~np.uint64(0), 0, 4 * size
    while start < len(codes):
        chunk = codes[start : start + step + k - 1]
        out = np.empty(len(chunk), np.uint64)
        count = small_hashes(
            chunk, k, _bits(sequences), table, partners is not None, salt, limit, out
        )
        merged = np.sort(np.concatenate([kept, out[:count]]))
        kept = np.delete(merged, np.flatnonzero(merged[1:] == merged[:-1]))[:size].copy()
        limit = kept[-1] if len(kept) == size else limit
        start, step = start + step, max(min(4 * step, _CHUNK), step)
    return kept


def _compare(
    sketches: list[Hashes], k: int, size: int, pool: ThreadPoolExecutor, monitor: Monitor
) -> Floats:
    """The distances, with infinity where nothing is shared."""
    from heterotree.kernels.sketches import jaccard_rows

    taxa, hashes = len(sketches), np.concatenate(sketches)
    starts = np.cumsum([0, *map(len, sketches)])
    height = max(min(_STEPS_PER_TASK // max(len(hashes), 1), taxa // 16), 1)

    def block(first: int) -> Floats:
        last = min(first + height, taxa)
        shared = np.ones((last - first, last))
        jaccard_rows(hashes, starts, size, first, shared)
        with np.errstate(divide="ignore"):
            rows = np.log((1 + shared) / (2 * shared)) / k
        return np.where(shared > 0, np.minimum(rows, 1), np.inf)

    blocks = monitor.restore("mash") or {}
    left = [first for first in range(0, taxa, height) if str(first) not in blocks]
    for first, found in zip(left, pool.map(block, left), strict=True):
        blocks = blocks | {str(first): found}
        monitor.save("mash", blocks)
        monitor.progress("Comparing sketches", found.shape[1] ** 2, taxa**2)
    square = np.zeros((taxa, taxa))
    for found in blocks.values():
        first, last = found.shape[1] - len(found), found.shape[1]
        square[first:last, :last] += found
        square[:last, first:last] += found.T
    return square
