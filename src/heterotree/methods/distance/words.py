"""The words of a set of sequences: which taxa hold each one, and how often."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Bools, Ints
from heterotree.data.names import list_names
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError

MAX_RESIDUES = 100_000_000

# Possible words for each residue. At 1,000 residues these give the best lengths of Höhl and Ragan
# (2007): 4 for amino acids and 5 for CE classes, or 3 and 4 where shorter words are better.
_ROOM, _LESS_ROOM, _PAPER_LENGTH = 160, 8, 1000


@dataclass(frozen=True, eq=False)
class WordIndex:
    """An entry for each taxon that holds each word, in the order of words and then of taxa.

    A word is the number that its states spell in base `size`. The entries of `words[w]` run from
    `offsets[w]` to `offsets[w + 1]`. `totals` has each taxon's number of words, repeats included.
    """

    k: int
    size: int
    words: Ints
    offsets: Ints
    taxa: NDArray[np.uint32]
    counts: Ints
    totals: Ints

    def by_entry(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each word, repeated for each of its entries."""
        return np.repeat(values, np.diff(self.offsets))


def typical_length(sequences: Sequences) -> float:
    return max(float(np.median(sequences.lengths)), 1.0)


def check_range(option: str, value: int, least: int, most: int) -> None:
    if not (least <= value <= most and value == int(value)):
        raise InputError(
            f"{option} is {value}, but for this method and alphabet must be a whole number from "
            f"{least:,} to {most:,}."
        )


def longest_word(size: int) -> int:
    """The longest word whose number fits in 62 bits."""
    return int(62 / math.log2(size))


def word_length(sequences: Sequences, shorter: bool = False) -> int:
    """A length at which two sequences share few words by chance.

    The composition vector and B-bin do best with `shorter` words.
    """
    length = float(sequences.lengths.mean())
    if sequences.residues.alphabet.kind != "dna":
        length = max(length, _PAPER_LENGTH)
    room = _LESS_ROOM if shorter else _ROOM
    return max(round(math.log(room * length, sequences.alphabet.size)), 3)


def check_words(sequences: Sequences, k: int) -> None:
    """Refuse what `word_index` cannot hold."""
    alphabet, residues = sequences.alphabet, int(sequences.lengths.sum())
    if not 1 <= k <= longest_word(alphabet.size):
        raise InputError(
            f"-k is {k}, but words of {alphabet.describe()} are from 1 to "
            f"{longest_word(alphabet.size)} long."
        )
    if residues > MAX_RESIDUES:
        raise InputError(
            f"Words are counted in at most {MAX_RESIDUES:,} residues, and there are {residues:,}. "
            "Use distance --method mash, or fewer taxa."
        )


def word_index(sequences: Sequences, k: int) -> WordIndex:
    """Count the words of length `k`, leaving out any that hold a break or an ambiguous symbol."""
    check_words(sequences, k)
    size, num_taxa = sequences.alphabet.size, sequences.num_taxa
    keys, totals = _spell(sequences, k)
    if wordless := [name for name, n in zip(sequences.names, totals, strict=True) if not n]:
        raise InputError(
            f"There is no run of {k} definite residues in {list_names(wordless, 5)}. "
            "Give a smaller -k, or leave them out with --drop-taxa."
        )
    # One sort does it, with the taxon in the low bits. Long words make room by giving their rank.
    bits, distinct = num_taxa.bit_length(), None
    if size**k << bits >= 2**63:
        distinct, keys = np.unique(keys, return_inverse=True)
    keys <<= bits
    keys |= np.repeat(np.arange(num_taxa, dtype=np.uint32), totals)
    keys.sort()
    keys, bounds = _runs(keys)
    counts, taxa = np.diff(bounds), (keys & (2**bits - 1)).astype(np.uint32)
    keys >>= bits
    words, offsets = _runs(keys)
    return WordIndex(
        k, size, words if distinct is None else distinct, offsets, taxa, counts, totals
    )


def word_presence(sequences: Sequences, k: int) -> Bools:
    """Whether each taxon (row) holds each of the words that some taxon holds (column)."""
    index = word_index(sequences, k)
    present = np.zeros((sequences.num_taxa, len(index.words)), dtype=bool)
    present[index.taxa, index.by_entry(np.arange(len(index.words)))] = True
    return present


def _spell(sequences: Sequences, k: int) -> tuple[Ints, Ints]:
    """Every word in the order of the taxa, and how many each taxon has."""
    text, starts = sequences.joined()
    text = np.append(text, np.full(k - 1, sequences.break_code, np.uint8))
    size, places = sequences.alphabet.size, starts[-1]
    keys, whole = np.zeros(places, np.int64), np.ones(places, dtype=bool)
    for offset in range(k):
        letters = text[offset : offset + places]
        keys *= size
        keys += letters
        whole &= letters < size
    return keys[whole], np.add.reduceat(whole, starts[:-1], dtype=np.int64)


def _runs(ordered: Ints) -> tuple[Ints, Ints]:
    """The distinct values, and the bounds of their runs."""
    changes = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
    bounds = np.flatnonzero(changes)
    return ordered[bounds[:-1]], bounds
