"""Aligning sequences."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

import numpy as np

from heterotree.api.align_request import Coding, Unaligned, check_coding, check_scoring
from heterotree.api.align_source import check_sites, warn_of_strands
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, Names, check_threads
from heterotree.api.result import Result
from heterotree.api.run import Run, show
from heterotree.api.source import AlignmentSource
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, Alphabet, Kind
from heterotree.data.arrays import Bools, Codes, Ints
from heterotree.data.filters import select_sites
from heterotree.data.names import list_names, listing
from heterotree.data.strands import reversed_rows
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, check_format, format_alignment
from heterotree.formats.ragged import SpeltAlignment, read_ragged
from heterotree.methods import alignment as multiple
from heterotree.methods import alignment_pairs as pairs
from heterotree.methods.alignment import Scoring, lay_out
from heterotree.methods.alignment_codons import Reading, codon_layout, read_codons, with_ends
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.workflows.site_rates import quick_site_rates

_STRICT_FORMATS = ("nexus", "phylobayes")  # They declare the alphabet, which has no U or *.

Pairwise = Literal["global", "semiglobal", "local"]


@dataclass(frozen=True, eq=False)
class AlignResult(Result):
    """The `alignment` and, if codons were asked for, the `proteins` that guided it."""

    alignment: Alignment = field(repr=False)
    proteins: Alignment | None = field(repr=False)

    @property
    def text(self) -> str:
        """The alignment in the format that was asked for."""
        return format_alignment(self.alignment, self.record["format"])

    @property
    def path(self) -> Path | None:
        """The file that holds `text`, if one was written."""
        return self.folder / self.record["files"][0] if self.folder else None

    @property
    def score(self) -> float | None:
        """The score of a pairwise alignment."""
        return float(self.record["pair"]["score"]) if "pair" in self.record else None

    def findings(self) -> list[str]:
        record, data = self.record, self.record["data"]
        lines = [
            f"Aligned {data['taxa']:,} sequences by {record['aligner']}: {data['sites']:,} sites, "
            f"{record['gaps']:.1%} gaps."
        ]
        if pair := record.get("pair"):
            spans = " and ".join(f"{name} {a:,}-{b:,}" for name, (a, b) in pair["spans"].items())
            lines.append(f"Score {pair['score']:g} for {spans}; {pair['identity']:.1%} identical.")
        return lines


class _Options(TypedDict, total=False):
    accurate: bool
    keep_strands: bool
    pairwise: Pairwise | None
    matrix: str | None
    gap_open: float | None
    gap_extend: float | None
    codons: bool
    genetic_code: int | str | None
    frame: int | str | None
    format: str
    alphabet: Kind | None
    keep_taxa: Names | None
    drop_taxa: Names | None
    keep_sites: str | None
    seed: int | None
    threads: int | None
    out: FilePath | None
    force: bool
    quiet: bool


@overload
def align(
    sequences: AlignmentSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def align(
    sequences: AlignmentSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> AlignResult: ...
def align(
    sequences: AlignmentSource,
    *,
    accurate: bool = False,
    keep_strands: bool = False,
    pairwise: Pairwise | None = None,
    matrix: str | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    codons: bool = False,
    genetic_code: int | str | None = None,
    frame: int | str | None = None,
    format: str = "fasta",
    alphabet: Kind | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> AlignResult | DryRun:
    """Align DNA or proteins with Kalign (the `align` extra), or two of them exactly.

    `sequences` is a path, a list of paths whose records are pooled, or a mapping from names to
    sequences. Gaps in them are dropped. Names, their order and residues leave as they came, and
    the result depends on neither that order nor `threads`. `accurate` takes the consensus of
    five alignments, in about ten times the time. DNA that is on the other strand from its
    relatives is reverse-complemented, unless `keep_strands` or `pairwise` is given.

    `pairwise` finds the best global, semiglobal (end gaps are free) or local alignment of two
    sequences, under `matrix` (NUC.4.4 or BLOSUM62) with gap costs of 10 and 0.5 unless given.

    `codons` aligns DNA by its translation under the NCBI `genetic_code`. The first whole codon
    starts at base `frame`, or with "auto" wherever each sequence has the fewest stops.

    `keep_sites` trims the alignment, counting codons if they were aligned. `seed` matters only
    to a random sample of sites. Files are written only if `out` names a folder.

    >>> align({"a": "MKVLAT", "b": "MKLAT"}, pairwise="global").alignment.sequences()
    {'a': 'MKVLAT', 'b': 'MK-LAT'}
    """
    check_threads(threads)
    format, scoring = check_format(format), Scoring(accurate, matrix, gap_open, gap_extend)
    check_scoring(scoring, pairwise)
    check_sites(keep_sites)
    coding = check_coding(codons, genetic_code, frame)
    given = Unaligned(sequences, alphabet, keep_taxa, drop_taxa)
    if coding and given.alphabet.kind != "dna":
        raise InputError("--codons needs DNA, but the data are protein. Leave the option out.")
    if keep_strands and given.alphabet.kind != "dna":
        raise InputError("--keep-strands is for DNA, but the data are protein. Leave it out.")
    opposite = reversed_rows(given.rows) if given.alphabet.kind == "dna" else []
    turned = [] if keep_strands or pairwise else opposite
    given.turn(turned)
    readings = read_codons(given.rows, coding.code, coding.frame) if coding else []
    rows = [reading.protein[reading.core] for reading in readings] or given.rows
    states, lengths = PROTEIN if coding else given.alphabet, [len(row) for row in rows]
    if pairwise:
        pairs.check_pair(lengths)
        scoring = pairs.pair_scoring(scoring, states)
    else:
        multiple.check_multiple(lengths, scoring)
    if out is not None:  # A format that cannot hold these names is refused before the work.
        format_alignment(Alignment(given.names, np.zeros((len(rows), 1), np.uint8), DNA), format)

    options = {"pairwise": pairwise, **asdict(scoring), "codons": codons, "format": format}
    options |= {**(coding.options if coding else {}), **given.options, "keep_sites": keep_sites}
    options["keep_strands"] = keep_strands or None
    inputs = {"sequences": given.input}
    run = Run("align", inputs, options, out=out, seed=seed, force=force, quiet=quiet)
    files = [stem + EXTENSIONS[format] for stem in ("alignment", "proteins")[: 1 + codons]]
    if run.finished and run.path and not dry_run:
        return _read_back(run.finished, run.path)
    record = _report(given, coding, readings, run.monitor)
    warn_of_strands([given.names[row] for row in opposite], bool(turned), run.monitor)
    record["reversed"] = [given.names[row] for row in turned]
    cost = _plan(lengths, pairwise, scoring, threads)
    if dry_run:
        return describe_plan(run, files, cost)

    with run.working(files, plan=cost):
        if pairwise:
            pair = pairs.align_pair(rows, states, pairwise, scoring)
            layout, starts = pair.layout, pair.starts
            record["aligner"] = f"Biopython {version('biopython')}, {pairwise}"
        else:
            layout, starts = (
                multiple.align_multiple(rows, states, scoring, threads),
                [0] * len(rows),
            )
            record["aligner"] = f"Kalign {version('kalign-python')}" + ", accurate" * accurate
        proteins = None
        if coding:
            local = pairwise == "local"
            proteins, layout, starts = _as_codons(given.names, readings, layout, starts, local)
        codes = _fill(given.rows, starts, layout, given.alphabet)
        letters = _fill(given.letters, starts, layout, None)
        if pairwise:
            described = _describe_pair(given.names, codes, layout, starts)
            record["pair"] = {"score": pair.score, **described}
        if keep_sites is not None:
            whole = proteins or Alignment(given.names, codes, given.alphabet)
            sites: Ints = select_sites(whole, keep_sites, run.seed, quick_site_rates)
            run.monitor.note(f"Kept {len(sites):,} of {whole.num_sites:,} sites.")
            if proteins:
                proteins, sites = (
                    proteins.take_sites(sites),
                    (3 * sites[:, None] + range(3)).ravel(),
                )
            codes, letters, layout = codes[:, sites], letters[:, sites], layout[:, sites]
        aligned = _fit(
            SpeltAlignment(given.names, codes, given.alphabet, letters), format, run.monitor
        )
        record |= {"format": format, "gaps": float(1 - layout.mean())}
        record["data"]["sites"] = aligned.num_sites
        show(run.monitor, "alignment", aligned)
        if run.path:
            run.write(files[0], format_alignment(aligned, format))
            if proteins:
                run.write(files[1], format_alignment(proteins, format))
        return AlignResult(run.finish(record), run.path, aligned, proteins)


def _as_codons(
    names: tuple[str, ...], readings: list[Reading], layout: Bools, starts: list[int], local: bool
) -> tuple[Alignment, Bools, list[int]]:
    """From the aligned cores of the proteins: the proteins, and the bases' layout and starts."""
    if local:
        starts = [start + one.core.start for start, one in zip(starts, readings, strict=True)]
    else:
        layout = with_ends(layout, readings)
    residues = _fill([reading.protein for reading in readings], starts, layout, PROTEIN)
    return Alignment(names, residues, PROTEIN), *codon_layout(layout, readings, starts)


def _fill(
    rows: Sequence[Codes], starts: Sequence[int], layout: Bools, alphabet: Alphabet | None
) -> Codes:
    """As much of each row, from its start on, as the layout holds. No alphabet means letters."""
    each = zip(rows, starts, layout.sum(axis=1), strict=True)
    gap = alphabet.symbols.index("-") if alphabet else ord("-")
    return lay_out([row[start : start + count] for row, start, count in each], layout, gap)


def _describe_pair(names: Sequence[str], codes: Codes, layout: Bools, starts: list[int]) -> Record:
    same = np.count_nonzero((codes[0] == codes[1]) & layout[0])
    each = zip(names, starts, layout.sum(axis=1).tolist(), strict=True)
    return {
        "identity": float(same / layout.any(axis=0).sum()),
        "spans": {name: [start + 1, start + count] for name, start, count in each},
    }


def _fit(aligned: SpeltAlignment, format: str, monitor: Monitor) -> Alignment:
    """The alignment in letters that `format` can hold."""
    if format in _STRICT_FORMATS:
        seen = set(np.unique(aligned.letters).tobytes().decode().upper())
        if foreign := sorted(seen - {*aligned.alphabet.symbols, "?"}):
            monitor.warn(
                f"The {format} format has no {' or '.join(foreign)}, so the standard symbols of "
                f"{aligned.alphabet.describe()} were written. The other formats keep every letter."
            )
            return aligned.plain()
    return aligned


def _read_back(record: Record, folder: Path) -> AlignResult:
    kinds: list[Kind] = [record["data"]["alphabet"], "protein"]
    each = zip(record["files"], kinds, strict=False)
    aligned, *more = (read_ragged(folder / name, alphabet=kind).alignment for name, kind in each)
    return AlignResult(record, folder, aligned, more[0] if more else None)


def _report(
    given: Unaligned, coding: Coding | None, readings: list[Reading], monitor: Monitor
) -> Record:
    """Tell the user what was read and what is odd about it, and begin the record."""
    files = given.report(monitor)
    names, alphabet = given.names, given.alphabet
    if empty := [name for name, row in zip(names, given.rows, strict=True) if not len(row)]:
        monitor.warn(f"No residues, and so only gaps, in {list_names(empty, 5)}.")
    data = {"format": given.format, "alphabet": alphabet.kind, "states": alphabet.states}
    record: Record = {"data": {**data, "taxa": len(names), **files}}
    if coding is None:
        return record
    each = dict(zip(names, readings, strict=True))
    inner = {name: one.inner_stops for name, one in each.items() if one.inner_stops}
    monitor.note(f"Translated by code {coding.code.number} ({coding.code.name}).")
    if inner:
        worst = sorted(inner, key=lambda name: (-inner[name], name))
        monitor.warn(
            f"Stop codons inside {listing([f'{name} ({inner[name]:,})' for name in worst])}, "
            "aligned as unknown residues. Check --genetic-code"
            + (", or try --frame auto." if coding.frame else ", and look for frameshifts.")
        )
    if cut := [name for name, one in each.items() if one.padding[1]]:
        monitor.warn(
            f"The last codon of {list_names(cut, 5)} is incomplete, and was padded with gaps. "
            "If the gene is whole, look for a frameshift."
        )
    record["codons"] = {
        "code": coding.code.number,
        "name": coding.code.name,
        "frames": {name: one.frame for name, one in each.items()},
        "final_stops": sum(one.final_stop for one in readings),
        "inner_stops": inner,
    }
    return record


def _plan(
    lengths: list[int], pairwise: str | None, scoring: Scoring, threads: int | None
) -> Record:
    if pairwise:
        cells = lengths[0] * lengths[1]
        seconds, megabytes = cells * pairs.SECONDS_PER_CELL, cells * pairs.BYTES_PER_CELL / 1e6
        step, threads = f"Find the best {pairwise} alignment of the two sequences", 1
    else:
        seconds = multiple.multiple_seconds(lengths, scoring)
        megabytes = sum(lengths) * (1000 if scoring.accurate else 100) / 1e6
        step = f"Align {len(lengths):,} sequences with Kalign"
        threads = multiple.multiple_threads(seconds, threads)
    return {"steps": [step], "seconds": seconds, "megabytes": 60 + megabytes, "threads": threads}
