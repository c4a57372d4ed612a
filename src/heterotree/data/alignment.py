"""Aligned sequences as a matrix of small integer codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Ints


@dataclass(frozen=True, eq=False)
class Alignment:
    """`codes[taxon, site]` indexes the symbols of `alphabet`."""

    names: tuple[str, ...]
    codes: NDArray[np.uint8]
    alphabet: Alphabet

    @property
    def num_taxa(self) -> int:
        return len(self.names)

    @property
    def num_sites(self) -> int:
        return int(self.codes.shape[1])

    def sequences(self) -> dict[str, str]:
        """Each taxon's sequence as text. A set of states with no symbol is written like {01}."""
        symbols = self.alphabet.symbols
        sets = {code: symbol for code, symbol in enumerate(symbols) if len(symbol) > 1}
        # Sets keep their codes through the fast byte table, moved above ASCII.
        table = bytes(
            0x80 + code if code in sets else ord(symbol) for code, symbol in enumerate(symbols)
        ).ljust(256)
        spelt = {0x80 + code: symbol for code, symbol in sets.items()}
        rows = (row.tobytes().translate(table).decode("latin-1") for row in self.codes)
        return {
            name: row if row.isascii() else row.translate(spelt)
            for name, row in zip(self.names, rows, strict=True)
        }

    def code_counts(self) -> Ints:
        """The number of cells that hold each code."""
        counts: Ints = self.code_counts_by_taxon().sum(0)
        return counts

    def code_counts_by_taxon(self) -> Ints:
        size = len(self.alphabet.symbols)
        if self.num_sites < 20_000:
            return np.array([np.bincount(row, minlength=size) for row in self.codes], np.int64)
        # bincount widens every cell to 64 bits. On a long row, comparing is several times faster.
        counts = np.zeros((self.num_taxa, size), np.int64)
        for own, row in zip(counts, self.codes, strict=True):
            for code in filter(row.tobytes().__contains__, range(size)):
                own[code] = np.count_nonzero(row == code)
        return counts

    def take_taxa(self, indices: Sequence[int] | Ints) -> "Alignment":
        """The taxa at `indices`, in that order."""
        names = tuple(self.names[index] for index in indices)
        return Alignment(names, self.codes.take(indices, axis=0), self.alphabet)

    def by_name(self) -> "Alignment":
        """The rows in the order of their names, so that no result depends on the file's order."""
        return self.take_taxa(sorted(range(self.num_taxa), key=self.names.__getitem__))

    def take_sites(self, indices: Sequence[int] | Ints) -> "Alignment":
        """The sites at `indices` (from 0), in that order and with any repeats."""
        return Alignment(self.names, self.codes.take(indices, axis=1), self.alphabet)
