"""PHYLIP. A file does not say which dialect it is in, so each is tried against the header."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile, filterfalse, takewhile

from heterotree.data.alphabet import Alphabet
from heterotree.errors import InputError
from heterotree.formats.files import split_lines
from heterotree.formats.rows import (
    Rows,
    check_size,
    commonest,
    count_sites,
    headed_rows,
    refuse_names,
    squeeze,
)
from heterotree.formats.symbols import encode

MAX_NAME = 1000

# PhyloBayes marks recoded data with #SPECIALALPHABET, and lists the states after the counts.
_HEADER = re.compile(
    r"\s*+(#SPECIALALPHABET\s+)?(\d{1,12})[^\S\n]+(\d{1,12})(?!\S)([^\n]*)", re.IGNORECASE
)
_PAML_NAME_END = re.compile(r"\s\s|\t")

_Namer = Callable[[str], str]
_NAMERS: tuple[_Namer, ...] = (
    lambda line: line[:MAX_NAME].split(maxsplit=1)[0] if line[:MAX_NAME].strip() else "",  # relaxed
    lambda line: line[:10].strip(),  # strict
    lambda line: _PAML_NAME_END.split(line[:MAX_NAME].strip(), maxsplit=1)[0],  # PAML
)


@dataclass(frozen=True)
class _Reading:
    """The file as one dialect sees it: each taxon's name, and its piece of each of its lines."""

    names: list[str]
    pieces: list[list[str]]

    @cached_property
    def sequences(self) -> list[str]:
        return [squeeze("".join(parts)) for parts in self.pieces]

    def lengths(self) -> list[int]:
        return list(map(count_sites, self.sequences))

    def is_regular(self) -> bool:
        """Whether every sequence is wrapped at the same sites, as programs wrap them."""
        return len({tuple(map(_size, parts)) for parts in self.pieces}) == 1


def recognizes(text: str) -> bool:
    return _HEADER.match(text) is not None


def parse(text: str) -> Rows:
    header = _HEADER.match(text)
    assert header
    taxa, sites, options = int(header[2]), int(header[3]), squeeze(header[4]).upper()
    states, flags = (options, "") if header[1] else ("", options)
    if set(flags) - set("ISGC"):
        raise InputError(
            f"the header has {header[4].strip()[:30]!r} after its counts, but only the options "
            "I, S, G and C are read. Remove the rest, with any lines that belong to it."
        )
    if not taxa or not sites:
        raise InputError(f"the header says {taxa} taxa and {sites} sites: the alignment is empty.")
    body = split_lines(text)[text.count("\n", 0, header.end()) + 1 :]
    if "/" in text:  # PAML allows notes after //
        body = list(takewhile(lambda line: not line.startswith("//"), body))
    lines = list(filterfalse(str.isspace, filter(None, body)))
    if "G" in flags:
        lines = _without_gene_lines(lines, sites)

    fits = [
        reading
        for reading in _readings(lines, taxa, sites, flags, only_fitting=True)
        if len(reading.names) == taxa and set(reading.lengths()) == {sites}
    ]
    if not fits:
        _explain(body, lines, taxa, sites, flags)
    if len(fits) > 1:
        fits = [fit for fit in fits if fit.is_regular()] or fits
    candidates: list[Rows] = []
    unknown = {ord(symbol): "?" for symbol in "*Xx" if symbol.upper() not in states}
    for fit in fits:
        sequences = [row.translate(unknown) for row in fit.sequences] if states else fit.sequences
        rows = Rows(
            fit.names,
            sequences,
            "states" if states else None,
            states,
            "match",
            recoded=bool(states),
        )
        if rows not in candidates:
            candidates.append(rows)
    return candidates[0] if len(candidates) == 1 else _only_valid(candidates)


def _size(piece: str) -> int:
    return count_sites(squeeze(piece))


def _after(name: str, line: str) -> str:
    return line.lstrip()[len(name) :]


def _is_number(line: str) -> bool:
    return squeeze(line).isdigit()


def _without_gene_lines(lines: list[str], sites: int) -> list[str]:
    """Skip PAML's "G 3" line, with the genes' lengths on it or each site's gene after it."""
    if not lines or not re.fullmatch(r"G(\s++\d++)++", lines[0].strip()):
        return lines
    skip = 1
    if len(lines[0].split()) == 2:
        while skip < len(lines) and sites > 0 and _is_number(lines[skip]):
            sites -= _size(lines[skip])
            skip += 1
    return lines[skip:]


def _readings(
    lines: list[str], taxa: int, sites: int, flags: str, only_fitting: bool = False
) -> Iterator[_Reading]:
    """With `only_fitting`, those that plainly contradict the header may be left unfinished."""
    layouts = [lines] if "S" not in flags and len(lines) > taxa else []
    # PAML puts the number of its first site on a line above each block.
    if layouts and _is_number(lines[taxa]):
        unnumbered = list(filterfalse(_is_number, lines[taxa:]))
        layouts += [lines[:taxa] + unnumbered] * bool(unnumbered)
    tried = []
    for namer in _NAMERS:
        names = list(map(namer, lines[:taxa]))
        is_new = names not in tried
        tried.append(names)
        if is_new if len(lines) == taxa else "I" not in flags:
            yield _sequential(lines, sites, namer, taxa if only_fitting else None)
        if is_new:
            yield from (_interleaved(layout, taxa, namer) for layout in layouts)


def _sequential(lines: list[str], sites: int, namer: _Namer, taxa: int | None = None) -> _Reading:
    """Each taxon takes lines while they fit within `sites`. With `taxa`, a misfit ends it."""
    names: list[str] = []
    pieces: list[list[str]] = []
    room = 0
    for line in lines:
        if room <= 0 or (room < sites and _size(line) > room):
            if taxa and (room or len(names) == taxa):
                return _Reading([], [])
            names.append(namer(line))
            pieces.append([])
            room, piece = sites, squeeze(_after(names[-1], line))
        else:
            piece = squeeze(line)
        pieces[-1].append(piece)
        room -= count_sites(piece)
    return _Reading(names, pieces)


def _interleaved(lines: list[str], taxa: int, namer: _Namer) -> _Reading:
    """Lines go to the taxa in turn. Later blocks may repeat the names."""
    names = [namer(line) for line in lines[:taxa]]
    repeated = all(namer(line) == names[row % taxa] for row, line in enumerate(lines))
    pieces = [lines[row::taxa] for row in range(taxa)]
    for name, parts in zip(names, pieces, strict=True):
        named = len(parts) if repeated else 1
        parts[:named] = [_after(name, line) for line in parts[:named]]
    return _Reading(names, pieces)


def _only_valid(fits: Sequence[Rows]) -> Rows:
    """Of several readings of the right size, the one with sound names and symbols."""
    valid = []
    for rows in fits:
        with suppress(InputError):
            encode(rows)
            valid.append(rows)
    if len(valid) > 1:
        one, other = (", ".join(name[:20] for name in rows.names[:4]) for rows in valid[:2])
        raise InputError(
            f"it is ambiguous: two PHYLIP dialects fit the header, one with the names {one} and "
            f"one with {other}. Add I (interleaved) or S (sequential) to the header, or put each "
            "name, two blanks and the whole sequence on one line."
        )
    return (valid or fits)[0]


def _explain(body: Sequence[str], lines: list[str], taxa: int, sites: int, flags: str) -> None:
    """Raise the error of the reading that comes closest to the header."""
    if any(line.split(maxsplit=2)[:2] == [str(taxa), str(sites)] for line in lines):
        raise InputError("it holds several alignments. Put each in a file of its own.")
    readings = list(_readings(lines, taxa, sites, flags))
    # The header's counts may be the fault, so also go by the layout alone.
    readings.append(_sequential(lines, 0, _NAMERS[0]))
    first_block = len(list(takewhile(str.strip, dropwhile(lambda line: not line.strip(), body))))
    if 0 < first_block < len(lines):
        readings += [_interleaved(lines, first_block, namer) for namer in _NAMERS]

    def closeness(reading: _Reading) -> tuple[int, bool, float]:
        lengths = reading.lengths()
        alike = lengths.count(commonest(lengths)) / len(lengths) if len(lengths) > 1 else 0
        return lengths.count(sites), len(lengths) == taxa, alike

    best = max(readings, key=closeness)
    check_size(best.names, best.sequences, (taxa, "the header"), (sites, "the header"))
    raise InputError(f"the layout contradicts the option {flags} in the header. Remove the option.")


def write_phylobayes(sequences: Mapping[str, str], alphabet: Alphabet, tag: str) -> Iterator[str]:
    """PHYLIP, under the header that PhyloBayes needs for anything but DNA and protein."""
    if alphabet.kind == "protein" and any("J" in row for row in sequences.values()):
        raise InputError("PhyloBayes has no symbol J (I or L). Write X for it, or recode the data.")
    if alphabet.kind != "states":
        return write(sequences, tag)
    rows = write(sequences, "")
    return chain([f"#SPECIALALPHABET\n{next(rows).strip()} {alphabet.states}\n"], rows)


def write(sequences: Mapping[str, str], tag: str) -> Iterator[str]:
    """Relaxed PHYLIP, which is also strict when no name is longer than eight characters."""
    refuse_names(sequences, r"\s|^//", "PHYLIP", "with blanks or that start with //")
    refuse_names(sequences, f"^.{{{MAX_NAME + 1}}}", "PHYLIP", f"of over {MAX_NAME:,} characters")
    if tag:
        raise InputError(
            "PHYLIP cannot record the alphabet, and these data would be read back with another. "
            "Use --format nexus or --format fasta."
        )
    width = max(10, max(map(len, sequences)) + 2)
    header = f"{len(sequences)} {len(next(iter(sequences.values())))}\n"
    return headed_rows((name.ljust(width) for name in sequences), sequences.values(), header)
