"""Reading and writing alignments in any supported format."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from os import PathLike

from heterotree.data.alignment import Alignment, Texts
from heterotree.data.alphabet import Kind
from heterotree.errors import InputError
from heterotree.formats import blocks, fasta, nexus, phylip
from heterotree.formats.assumptions import NO_ASSUMPTIONS, Assumptions
from heterotree.formats.files import naming, read_pieces
from heterotree.formats.rows import STATE_SET, Rows, alphabet_tag, has_sets
from heterotree.formats.statements import is_nexus
from heterotree.formats.symbols import encode, evident_alphabet

EXTENSIONS = {
    "fasta": ".fasta",
    "phylip": ".phy",
    "nexus": ".nex",
    "clustal": ".aln",
    "stockholm": ".sto",
    "phylobayes": ".ali",
}

_READERS: dict[str, tuple[Callable[[str], bool], Callable[[str], Rows]]] = {
    "nexus": (is_nexus, nexus.parse),
    "stockholm": (blocks.recognizes_stockholm, blocks.parse_stockholm),
    "fasta": (fasta.recognizes, fasta.parse),
    "phylip": (phylip.recognizes, phylip.parse),
    "clustal": (blocks.recognizes_clustal, blocks.parse_clustal),
}
_PLAIN_WRITERS = {
    "fasta": fasta.write,
    "phylip": phylip.write,
    "clustal": blocks.write_clustal,
    "stockholm": blocks.write_stockholm,
}


@dataclass(frozen=True)
class AlignmentFile:
    """An alignment, the format that it came in, and the choices made in reading it.

    The alignment is whole: commands apply the `assumptions` of a NEXUS file as filters.
    """

    alignment: Alignment
    format: str
    notes: tuple[str, ...]
    assumptions: Assumptions = NO_ASSUMPTIONS


def read_alignment(path: str | PathLike[str], *, alphabet: Kind | None = None) -> AlignmentFile:
    """Read FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not.

    The content decides the format, and the alphabet too unless one is given.
    """
    with naming(path):
        return alignment_file(*read_rows(path), alphabet)


def alignment_file(format: str, rows: Rows, alphabet: Kind | None) -> AlignmentFile:
    alignment, notes = encode(rows, alphabet)
    return AlignmentFile(alignment, format, notes, rows.assumptions)


def read_rows(path: str | PathLike[str]) -> tuple[str, Rows]:
    """The format of a file, and its records as text."""
    with closing(read_pieces(path)) as pieces:
        start = next(pieces, "")
        if _format_of(start) == "fasta":
            return "fasta", fasta.parse_pieces(chain([start], pieces))
        return parse_rows("".join([start, *pieces]))


def _format_of(text: str) -> str | None:
    return next((format for format, (recognizes, _) in _READERS.items() if recognizes(text)), None)


def parse_rows(text: str) -> tuple[str, Rows]:
    if format := _format_of(text):
        return format, _READERS[format][1](text)
    if text.startswith("@"):
        raise InputError("it looks like FASTQ. Give assembled sequences in FASTA.")
    start = text.lstrip()[:40].partition("\n")[0]
    if not start:
        raise InputError("the file is empty. Give a file with sequences in it.")
    what = "looks like a tree" if start.startswith(("(", "[&")) else "is in no known format"
    raise InputError(
        f"it starts with {start!r}, and {what}. Give an alignment in FASTA (starting with >), "
        "PHYLIP (two counts), NEXUS (#NEXUS), Clustal (CLUSTAL) or Stockholm (# STOCKHOLM)."
    )


def alignment_from_sequences(
    sequences: Mapping[str, str], alphabet: Kind | None = None
) -> Alignment:
    """An alignment from names and aligned sequences, checked as a file would be."""
    return encode(Rows.of_mapping(sequences), alphabet)[0]


def check_format(format: str) -> str:
    """The name of a format that can be written, in lower case."""
    if format.lower() not in EXTENSIONS:
        raise InputError(f"--format is '{format}', but must be one of {', '.join(EXTENSIONS)}.")
    return format.lower()


def format_alignment(alignment: Alignment, format: str) -> str:
    """The text of a file that reads back as the same names, data and alphabet.

    What a format cannot hold is refused, never changed.
    """
    return "".join(alignment_pieces(alignment, format))


def alignment_pieces(alignment: Alignment, format: str) -> Iterator[str]:
    """`format_alignment`, a row at a time. Any refusal comes at the call, before the first row."""
    format = check_format(format)
    alphabet, sequences = alignment.alphabet, Texts(alignment)
    if format == "nexus":
        return nexus.write(sequences, alphabet)
    rows = sequences.values() if any(map(has_sets, alphabet.symbols)) else ()
    if found := STATE_SET.search(next(filter(has_sets, rows), "")):
        raise InputError(
            f"The {format} format has no symbol for a set of states such as {found[0]}. "
            "Use --format nexus."
        )
    detected = evident_alphabet(alignment)
    evident = (detected.kind, detected.states) == (alphabet.kind, alphabet.states)
    # PHYLIP has no room for a remark, so there the data themselves must show the recoding.
    unmarked = evident and (format == "phylip" or not alphabet.recoded)
    tag = "" if unmarked else alphabet_tag(alphabet)
    if format == "phylobayes":
        return phylip.write_phylobayes(sequences, alphabet, tag)
    return _PLAIN_WRITERS[format](sequences, tag)
