"""The align command."""

from pathlib import Path
from typing import Any, Literal

from heterotree.cli.options import (
    ALL_DATA,
    DEFAULT_OUTPUT,
    Data,
    DryRun,
    Format,
    Output,
    Seed,
    Threads,
)


def align(
    sequences: list[Path],
    /,
    *,
    accurate: bool = False,
    keep_strands: bool = False,
    codons: bool = False,
    genetic_code: str | None = None,
    frame: str | None = None,
    pairwise: Literal["global", "semiglobal", "local"] | None = None,
    matrix: str | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    format: Format = "fasta",
    seed: Seed = None,
    threads: Threads = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Align DNA, codons or proteins.

    Parameters
    ----------
    sequences
        FASTA or any alignment format, compressed or not. The records of several files are pooled.
    accurate
        Take the consensus of five alignments, in about ten times the time.
    keep_strands
        Do not reverse-complement DNA that is on the other strand from its relatives.
    codons
        Align DNA by its translation, so that gaps fall between codons.
    genetic_code
        The NCBI code for --codons, such as 1 (the default) or vertebrate-mitochondrial.
    frame
        The base where the first codon starts: 1 (the default), 2, 3, or auto for the frame with
        the fewest stops in each sequence.
    pairwise
        Find the best alignment of two sequences. End gaps are free if it is semiglobal.
    matrix
        Scores for --pairwise. By default NUC.4.4 or BLOSUM62.
    gap_open
        Cost of the first place of a gap. By default Kalign's own, or 10 with --pairwise.
    gap_extend
        Cost of each further place. By default Kalign's own, or 0.5 with --pairwise.
    """
    from heterotree.api.align import align

    arguments: dict[str, Any] = {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments |= {"codons": codons, "genetic_code": genetic_code, "frame": frame}
    arguments |= {"matrix": matrix, "gap_open": gap_open, "gap_extend": gap_extend}
    arguments |= {"keep_strands": keep_strands}
    arguments |= data.arguments() | output.arguments(sequences[0], "align")
    output.show(align(sequences, accurate=accurate, pairwise=pairwise, format=format, **arguments))
