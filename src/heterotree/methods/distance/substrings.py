"""Distances that need no word length: average common substring and Lempel-Ziv."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Floats
from heterotree.data.memory import processes_that_fit
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.kernels import substrings as kernels
from heterotree.methods.distance.pair_rows import Rows

_STEPS_PER_LETTER = 10
_AUTOMATA_BYTES = 2**31  # for those of all threads but the first


def average_common_substring(sequences: Sequences, rows: Rows) -> Floats:
    """The distance of Ulitsky et al. (2006), with logarithms to base 10."""
    size = sequences.alphabet.size
    rows = _within_memory(sequences, 2 * size + 1, rows)
    text, starts = sequences.joined()
    np.minimum(text, size, out=text)

    def work(first: int, block: Floats) -> None:
        for taxon, row in enumerate(block, first):
            table, _ = _automaton(text[starts[taxon] : starts[taxon + 1]], 2 * size + 1)
            kernels.complete(table, size, np.empty(len(table), np.int32))
            kernels.match_sums(table, size, text, starts, row)

    lengths = np.add.reduceat(text < size, starts[:-1], dtype=np.int64)
    means = rows.fill(len(lengths), _STEPS_PER_LETTER * len(lengths) * len(text), work) / lengths
    if not means.all():
        one, other = (sequences.names[taxon] for taxon in np.argwhere(means == 0)[0])
        raise InputError(
            f"'{one}' and '{other}' have no residue in common, so their average common substring "
            "is empty. Leave one out with --drop-taxa, or use --method fractional-scaled."
        )
    ratios = np.log10(lengths)[:, None] / means
    one_way = ratios - ratios.diagonal()
    distances: Floats = (one_way + one_way.T) / 2
    return distances


def lempel_ziv(sequences: Sequences, rows: Rows) -> Floats:
    """The distance d1** of Otu and Sayood (2003), on the definite residues joined end to end."""
    alone, joined = complexities(sequences, rows)
    both = joined + joined.T
    distances: Floats = 2 * (both - np.add.outer(alone, alone)) / both
    return distances


def complexities(sequences: Sequences, rows: Rows) -> tuple[Floats, Floats]:
    """The Lempel-Ziv phrases of each sequence, and of each (row) followed by each (column)."""
    size, taxa = sequences.alphabet.size, sequences.num_taxa
    definite = [codes[codes < size] for codes in sequences.codes]
    text, starts = np.concatenate(definite), np.cumsum([0, *map(len, definite)])
    repeats, prefixes = np.zeros((2, len(text)), np.int32)
    finished, unfinished = np.zeros(taxa), []
    for taxon, (start, end) in enumerate(pairwise(starts)):
        repeats[start:end] = _automaton(text[start:end], size)[1]
        kernels.prefix_matches(text[start:end], prefixes[start:end])
        finished[taxon], last = kernels.phrases(repeats[start:end])
        unfinished.append(text[start + last : end])

    def work(first: int, block: Floats) -> None:
        for taxon, row in enumerate(block, first):
            table, _ = _automaton(definite[taxon], size)
            kernels.further_phrases(table, unfinished[taxon], text, starts, repeats, prefixes, row)

    rows = _within_memory(sequences, size, rows)
    further = rows.fill(taxa, _STEPS_PER_LETTER * taxa * len(text), work)
    return finished + [len(rest) > 0 for rest in unfinished], further + finished[:, None]


def _within_memory(sequences: Sequences, letters: int, rows: Rows) -> Rows:
    """Each thread holds the automaton of one taxon."""
    each = 8 * (letters + kernels.EXTRA_COLUMNS) * int(sequences.lengths.max())
    threads = min(rows.threads, 1 + _AUTOMATA_BYTES // each)
    return replace(rows, threads=processes_that_fit(threads, 2 * each / 1e6))


def _automaton(text: Codes, letters: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    table = np.zeros((2 * len(text) + 1, letters + kernels.EXTRA_COLUMNS), np.int32)
    repeats = np.empty(len(text), np.int32)
    return table[: kernels.build(text, table, repeats)], repeats
