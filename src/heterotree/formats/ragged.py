"""Sequences that are yet to be aligned, kept as they were spelt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Codes
from heterotree.errors import InputError
from heterotree.formats.alignments import AlignmentFile, read_rows
from heterotree.formats.files import naming
from heterotree.formats.rows import Rows, count_sites, has_sets
from heterotree.formats.symbols import encode

MAX_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class SpeltAlignment(Alignment):
    """`letters[taxon, site]` is the character that stands for each code: its case, U or *."""

    letters: Codes = field(repr=False)

    def text(self, taxon: int, sites: slice = slice(None)) -> str:
        return self.letters[taxon, sites].tobytes().decode()

    def plain(self) -> Alignment:
        return Alignment(self.names, self.codes, self.alphabet)


def read_ragged(path: str | PathLike[str], *, alphabet: Kind | None = None) -> AlignmentFile:
    """Like `read_alignment`, but short rows are padded, and the result is a `SpeltAlignment`."""
    with naming(path):
        format, rows = read_rows(path)
        alignment, notes = _padded(rows, alphabet)
    if len(rows.assumptions.excluded) or rows.assumptions.deleted:
        notes += ("All taxa and residues are aligned, even those that the file excludes.",)
    return AlignmentFile(alignment, format, notes)


def ragged_from_text(sequences: Mapping[str, str], alphabet: Kind | None) -> SpeltAlignment:
    return _padded(Rows.of_mapping(sequences), alphabet)[0]


def _padded(rows: Rows, kind: Kind | None) -> tuple[SpeltAlignment, tuple[str, ...]]:
    lengths = [count_sites(text) for text in rows.sequences]
    width = max(lengths, default=0)
    if width * len(lengths) > MAX_CELLS:
        raise InputError(
            f"{len(lengths):,} sequences of up to {width:,} residues are too many to align. "
            "Align genes one by one, or use an alignment-free method of 'heterotree distance'."
        )
    if len(set(lengths)) > 1:
        texts = [text + "-" * (width - n) for text, n in zip(rows.sequences, lengths, strict=True)]
        rows = replace(rows, sequences=texts, dots="gap")
    alignment, notes = encode(rows, kind)
    alphabet = alignment.alphabet
    if alphabet.kind == "states":
        raise InputError(
            f"only DNA and protein can be aligned, but the data are {alphabet.describe()}. "
            "Align before recoding, or take any numbers out of the sequences."
        )
    if sets := [symbol for symbol in alphabet.symbols if len(symbol) > 1]:
        raise InputError(f"a set of residues such as {sets[0]} cannot be aligned. Write X for it.")
    letters = _bytes(list(alignment.sequences().values()))
    for row, text in zip(letters, rows.sequences, strict=True):
        if not has_sets(text):
            given = _bytes([text])[0]
            np.copyto(row, given, where=(given != ord(".")) & (row != ord("-")))
    return SpeltAlignment(alignment.names, alignment.codes, alphabet, letters), notes


def _bytes(texts: Sequence[str]) -> Codes:
    return np.frombuffer(bytearray("".join(texts).encode()), np.uint8).reshape(len(texts), -1)


def degapped(alignment: Alignment, cells: Codes | None = None) -> list[Codes]:
    """Each row of the codes, or of `cells`, without the places where `alignment` has gaps."""
    gap, cells = alignment.alphabet.symbols.index("-"), alignment.codes if cells is None else cells
    return [row[codes != gap] for row, codes in zip(cells, alignment.codes, strict=True)]
