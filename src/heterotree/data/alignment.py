"""Aligned sequences as a matrix of small integer codes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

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
        return dict(Texts(self))

    def text(self, taxon: int, sites: slice = slice(None)) -> str:
        table, sets = self._spelling
        text = bytearray(self.codes[taxon, sites].data).translate(table).decode("latin-1")
        return text if text.isascii() else text.translate(sets)

    @cached_property
    def _spelling(self) -> tuple[bytes, dict[int, str]]:
        """Sets keep their codes through the fast byte table, moved above ASCII."""
        symbols = list(enumerate(self.alphabet.symbols, 0x80))
        table = bytes(ord(symbol) if len(symbol) == 1 else code for code, symbol in symbols)
        return table.ljust(256), {code: symbol for code, symbol in symbols if len(symbol) > 1}

    def code_counts(self) -> Ints:
        """The number of cells that hold each code."""
        counts: Ints = self.code_counts_by_taxon().sum(0)
        return counts

    def code_counts_by_taxon(self) -> Ints:
        return self._count(len(self.alphabet.symbols))

    def state_counts_by_taxon(self) -> Ints:
        """Without gaps and ambiguity."""
        return self._count(self.alphabet.size)

    def _count(self, size: int) -> Ints:
        """The first `size` codes in each row."""
        if self.num_sites < 1000 * size:
            return np.array([np.bincount(r, minlength=size)[:size] for r in self.codes], np.int64)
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


class Texts(Mapping[str, str]):
    """`Alignment.sequences`, but each is spelt when it is asked for, and none is kept."""

    def __init__(self, alignment: Alignment) -> None:
        self._text = alignment.text
        self._rows = {name: row for row, name in enumerate(alignment.names)}

    def __getitem__(self, name: str) -> str:
        return self._text(self._rows[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
