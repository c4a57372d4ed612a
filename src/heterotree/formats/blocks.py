"""Clustal and Stockholm, which both hold blocks of lines of a name and a piece of sequence."""

import re
from collections.abc import Iterator, Mapping

from heterotree.errors import InputError
from heterotree.formats.files import split_lines
from heterotree.formats.rows import (
    Rows,
    gather,
    headed_rows,
    read_alphabet_tag,
    refuse_names,
    squeeze,
)

_CLUSTAL = re.compile(
    r"\s*+(?:clustal|muscle|probcons|msaprobs|kalign|.{0,80}multiple sequence alignment)",
    re.IGNORECASE,
)
_STOCKHOLM = re.compile(r"\s*+#\s*stockholm", re.IGNORECASE)
_CLUSTAL_WIDTH = 60


def recognizes_clustal(text: str) -> bool:
    return _CLUSTAL.match(text) is not None


def recognizes_stockholm(text: str) -> bool:
    return _STOCKHOLM.match(text) is not None


def parse_clustal(text: str) -> Rows:
    header, *lines = split_lines(text.lstrip())
    _, kind, states, recoded = read_alphabet_tag(header)
    if header in lines:
        raise InputError("it holds several alignments. Put each in a file of its own.")
    rows = (line.split() for line in lines if line.strip(" \t\xa0*:."))  # no conservation lines
    pieces = ((words[0], "".join(words[1:])) for words in map(_without_count, rows) if words)
    return Rows(*gather(pieces), kind, states, recoded=recoded)


def _without_count(words: list[str]) -> list[str]:
    """A Clustal line may end in a running count of residues."""
    return words[:-1] if len(words) > 2 and words[-1].isdigit() else words


def parse_stockholm(text: str) -> Rows:
    lines = list(filter(None, map(str.strip, split_lines(text))))
    if "//" not in lines:
        raise InputError("the closing // line is missing. Check that the file is complete.")
    if lines.index("//") < len(lines) - 1:
        raise InputError("it holds several alignments. Put each in a file of its own.")
    _, kind, states, recoded = read_alphabet_tag(" ".join(x for x in lines if x.startswith("#=GF")))
    rows = (line.split(maxsplit=1) for line in lines[:-1] if not line.startswith("#"))
    pieces = ((words[0], squeeze("".join(words[1:]))) for words in rows)
    return Rows(*gather(pieces), kind, states, dots="gap", recoded=recoded)


def write_clustal(sequences: Mapping[str, str], tag: str) -> Iterator[str]:
    refuse_names(sequences, r"\s", "Clustal", "with blanks")
    return _clustal_blocks(sequences, tag)


def _clustal_blocks(sequences: Mapping[str, str], tag: str) -> Iterator[str]:
    width = max(map(len, sequences)) + 4
    heads, rows = [name.ljust(width) for name in sequences], list(sequences.values())
    yield f"CLUSTAL multiple sequence alignment {tag}".strip() + "\n\n"
    for start in range(0, len(rows[0]), _CLUSTAL_WIDTH):
        pieces = (row[start : start + _CLUSTAL_WIDTH] for row in rows)
        yield "".join(headed_rows(heads, pieces, "\n"))


def write_stockholm(sequences: Mapping[str, str], tag: str) -> Iterator[str]:
    refuse_names(sequences, r"\s|^#|^//", "Stockholm", "with blanks or that start with # or //")
    width = max(map(len, sequences)) + 2
    start = "# STOCKHOLM 1.0\n" + f"#=GF CC {tag}\n" * bool(tag)
    return headed_rows((name.ljust(width) for name in sequences), sequences.values(), start, "//\n")
