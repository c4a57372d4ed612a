"""Reading sequences that need not be aligned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from heterotree.data.alphabet import Alphabet, Kind
from heterotree.data.arrays import Codes
from heterotree.data.names import check_names, list_names
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.formats.alignments import read_rows
from heterotree.formats.files import naming
from heterotree.formats.rows import Rows, has_sets
from heterotree.formats.symbols import INVALID, check_kind, detect_alphabet, encode, lookup_table


@dataclass(frozen=True)
class SequenceFile:
    """Sequences, the format that they came in, and the choices made in reading them.

    `records` names those that `read_genome` joined.
    """

    sequences: Sequences
    format: str
    notes: tuple[str, ...]
    records: Sequence[str] = ()


def read_sequences(path: str | PathLike[str], alphabet: Kind | None = None) -> SequenceFile:
    """A taxon for each record of a file in any alignment format. Gaps are dropped."""
    with naming(path):
        format, rows = _rows_in_force(path, alphabet)
        return SequenceFile(_as_taxa(rows, alphabet), format, rows.notes)


def read_genome(path: str | PathLike[str], name: str, alphabet: Kind | None = None) -> SequenceFile:
    """All the records of a file as one taxon, with breaks between them."""
    with naming(path):
        format, rows = _rows_in_force(path, alphabet)
        records = _encode(rows, alphabet)
    codes = records.codes[0] if records.num_taxa == 1 else records.joined()[0][1:-1]
    return SequenceFile(Sequences((name,), (codes,), records.alphabet), format, (), rows.names)


def sequences_from_text(sequences: Mapping[str, str], alphabet: Kind | None = None) -> Sequences:
    """Names and sequences, checked as a file would be."""
    return _as_taxa(Rows.of_mapping(sequences), alphabet)


def _rows_in_force(path: str | PathLike[str], kind: Kind | None) -> tuple[str, Rows]:
    """Without the taxa and sites that a NEXUS file leaves out."""
    format, rows = read_rows(path)
    excluded, deleted = rows.assumptions.excluded, set(rows.assumptions.deleted)
    if not len(excluded) and not deleted:
        return format, rows
    whole = encode(rows, kind)[0]
    kept = whole.take_sites(np.delete(np.arange(whole.num_sites), excluded)).sequences()
    names = [name for name in kept if name not in deleted]
    note = f"Left out, as the file asks: {len(deleted):,} taxa and {len(excluded):,} sites."
    texts = [kept[name] for name in names]
    return format, replace(rows, names=names, sequences=texts, notes=(*rows.notes, note))


def _as_taxa(rows: Rows, kind: Kind | None) -> Sequences:
    check_names(rows.names)
    sequences = _encode(rows, kind)
    if empty := [name for name, n in zip(rows.names, sequences.lengths, strict=True) if not n]:
        raise InputError(f"there are no residues in {list_names(empty, 5)}. Remove those records.")
    return sequences


def _encode(rows: Rows, kind: Kind | None) -> Sequences:
    check_kind(kind)
    if not any(rows.sequences):
        raise InputError("there are no residues in it. Give a file with sequences in it.")
    texts = rows.sequences
    # Sets of states, and dots that repeat the first row, only make sense in an alignment.
    aligned = len(set(map(len, texts))) == 1
    if any(has_sets(text) or (aligned and "." in text) for text in texts):
        return _without_stops(Sequences.of_alignment(encode(rows, kind)[0]), texts)
    alphabet = detect_alphabet(texts, kind or rows.kind, rows.states)
    if alphabet.kind == "states":
        alphabet = replace(alphabet, recoded=rows.recoded)
    table = lookup_table(alphabet, ())[1]
    codes = (_codes(*record, alphabet, table) for record in zip(rows.names, texts, strict=True))
    return _without_stops(Sequences(tuple(rows.names), tuple(codes), alphabet), texts)


def _codes(name: str, text: str, alphabet: Alphabet, table: bytes) -> Codes:
    codes = bytearray(text, "utf-8").translate(table)
    if (place := codes.find(INVALID)) >= 0:
        raise InputError(
            f"{name} has {text[place]!r} at position {place + 1:,}, which is not a symbol of "
            f"{alphabet.describe()}. Correct it, write ? for an unknown residue, or set --alphabet."
        )
    gap = b"-".translate(table)
    return np.frombuffer(codes.translate(None, gap) if gap in codes else codes, np.uint8)


def _without_stops(sequences: Sequences, texts: Sequence[str]) -> Sequences:
    """Translations often end in *, which is not a residue."""
    pairs = zip(sequences.codes, texts, strict=True)
    rows = (row[:-1] if text.rstrip("-.~").endswith("*") else row for row, text in pairs)
    return replace(sequences, codes=tuple(rows))
