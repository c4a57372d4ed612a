"""Sequences as text: what each format's reader returns, and the checks that they share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from heterotree.data.alphabet import Alphabet, Kind
from heterotree.data.names import check_names, list_names, listing
from heterotree.errors import InputError, UnalignedError
from heterotree.formats.assumptions import NO_ASSUMPTIONS, Assumptions

STATE_SET = re.compile(r"[{(]([^{}()]{1,80}+)[})]")

_ASCII_BLANKS = "".join(filter(str.isspace, map(chr, range(128))))
# FASTA, Clustal and Stockholm have no field for the alphabet, nor NEXUS one for recoding, so ours
# goes in a remark.
_ALPHABET_TAG = re.compile(r"\[alphabet=(?:(dna|protein)|(states|recoded):(\S{1,100}))\]")


@dataclass(frozen=True)
class Rows:
    """Named sequences without blanks, and whatever the file declares about their symbols.

    `dots` says whether "." repeats the first row, is a gap, or must be judged from the data.
    """

    names: Sequence[str]
    sequences: Sequence[str]
    kind: Kind | None = None
    states: str = ""
    dots: Literal["match", "gap", "judge"] = "judge"
    notes: tuple[str, ...] = ()
    recoded: bool = False
    assumptions: Assumptions = NO_ASSUMPTIONS

    @classmethod
    def of_mapping(cls, sequences: Mapping[str, str]) -> "Rows":
        return cls(list(sequences), [squeeze(str(row)) for row in sequences.values()])


def squeeze(text: str) -> str:
    """The text without its blanks and line ends."""
    if len(text) < 2000 or not text.isascii():
        return "".join(text.split())
    text = text.strip()  # often enough, and many times faster than replacing
    for blank in _ASCII_BLANKS:  # a search for one character is many times faster than a split
        if blank in text:
            text = text.replace(blank, "")
    return text


def has_sets(sequence: str) -> bool:
    """False if the first bracket opens no set, since such a row is refused whatever follows."""
    if "{" not in sequence and "(" not in sequence:
        return False
    first = min(at for at in map(sequence.find, "{(") if at >= 0)
    return STATE_SET.match(sequence, first) is not None


def count_sites(sequence: str) -> int:
    """The length of a sequence, in which a set such as {AG} is one site."""
    return len(STATE_SET.sub("?", sequence) if has_sets(sequence) else sequence)


def alphabet_tag(alphabet: Alphabet) -> str:
    states = f":{alphabet.states}" if alphabet.kind == "states" else ""
    return f"[alphabet={'recoded' if alphabet.recoded else alphabet.kind}{states}]"


def read_alphabet_tag(remark: str) -> tuple[str, Kind | None, str, bool]:
    """The remark without its tag, then the tag's kind and states, and whether they are recoded."""
    tag = _ALPHABET_TAG.search(remark)
    if not tag:
        return remark, None, "", False
    kind: Kind = "states" if tag[2] else "dna" if tag[1] == "dna" else "protein"
    return remark.replace(tag[0], "").strip(), kind, tag[3] or "", tag[2] == "recoded"


def gather(pieces: Iterable[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Join the (name, piece) lines of interleaved blocks into names and sequences.

    A name on a multiple of the usual number of lines is listed twice, for `check_names` to find.
    """
    rows: dict[str, list[str]] = {}
    for name, piece in pieces:
        rows.setdefault(name, []).append(piece)
    usual = commonest(sorted(len(parts) for parts in rows.values()))
    twice = [name for name, parts in rows.items() if len(parts) in (2 * usual, 3 * usual)]
    if usual == 1 and len(twice) > 1 and twice == list(rows)[: len(twice)]:
        twice = []  # a file cut off in its second block
    names = [*rows, *twice]
    return names, ["".join(rows[name]) for name in names]


def commonest(values: Sequence[int]) -> int:
    return Counter(values).most_common(1)[0][0] if values else 0


def check_rows(names: Sequence[str], sequences: Sequence[str]) -> None:
    """Refuse bad names, and sequences that do not form a matrix."""
    if not names:
        raise InputError("the alignment is empty. Give a file with sequences in it.")
    check_names(names)
    lengths = [count_sites(sequence) for sequence in sequences]
    if not any(lengths):
        raise InputError("there are names, but every sequence is empty. Add the sequences.")
    usual = commonest(lengths)
    odd = [f"{name} has {n:,}" for name, n in zip(names, lengths, strict=True) if n != usual]
    if not odd:
        return
    gapless = not any("-" in sequence for sequence in sequences)
    if 2 * len(odd) >= len(names) or (gapless and len(odd) > 1):
        shortest, longest = min(lengths), max(lengths)
        raise UnalignedError(
            f"the sequences look unaligned: their lengths run from {shortest:,} "
            f"({names[lengths.index(shortest)]}) to {longest:,} ({names[lengths.index(longest)]}). "
            "Align them first with 'heterotree align', or give infer the option --align."
        )
    raise InputError(
        f"most sequences have {usual:,} sites, but {listing(odd)}. "
        "Make the lengths equal; if the sequences are unaligned, align them first with "
        "'heterotree align', or give infer the option --align."
    )


def check_size(
    names: Sequence[str], sequences: Sequence[str], taxa: tuple[int, str], sites: tuple[int, str]
) -> None:
    """Refuse rows that contradict the declared counts, each given with the place that says so."""
    lengths = [count_sites(sequence) for sequence in sequences]
    odd = [f"{name} has {n:,}" for name, n in zip(names, lengths, strict=True) if n != sites[0]]
    if odd:
        found = f"every sequence has {lengths[0]:,}" if len(set(lengths)) == 1 else listing(odd)
        unaligned = len(set(lengths)) > max(2, len(lengths) // 2)
        raise InputError(
            f"{sites[1]} says {sites[0]:,} sites (and {taxa[0]:,} taxa), but {found}. "
            + ("The sequences look unaligned, or the counts are wrong. " if unaligned else "")
            + "Correct the counts or the sequences, and check that the file is complete."
        )
    check_names(names)
    if len(names) != taxa[0]:
        raise InputError(
            f"{taxa[1]} says {taxa[0]:,} taxa, but there are {len(names):,} sequences. "
            "Correct the count, and check that the file is complete."
        )


def headed_rows(
    heads: Iterable[str], rows: Iterable[str], start: str = "", end: str = ""
) -> Iterator[str]:
    """The pieces of a file, with each row between its head and a line end."""
    yield start
    for head, row in zip(heads, rows, strict=True):
        yield f"{head}{row}\n"
    yield end


def refuse_names(names: Iterable[str], unfit: str, format: str, what: str) -> None:
    """Refuse to write the names in which the pattern `unfit` is found."""
    if bad := [name for name in names if re.search(unfit, name)]:
        raise InputError(
            f"{format} cannot hold names {what}: {list_names(bad, 5)}. "
            "Use --format nexus, or rename those taxa."
        )
