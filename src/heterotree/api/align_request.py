"""The options of `align`, checked, and the sequences that they apply to."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from heterotree.api.genes import list_genes
from heterotree.api.inputs import Names
from heterotree.api.source import AlignmentSource
from heterotree.api.taxa_source import TaxaSource
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Codes
from heterotree.data.names import check_names
from heterotree.data.strands import reverse_complement, reverse_complement_letters
from heterotree.data.translation import GeneticCode, genetic_code
from heterotree.errors import InputError
from heterotree.formats.files import naming
from heterotree.formats.ragged import degapped, ragged_from_text, read_ragged
from heterotree.methods.alignment import Scoring
from heterotree.methods.alignment_pairs import MODES
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor


class Unaligned(TaxaSource[Alignment]):
    """The records of all the files, without gaps: the `rows` of codes and their `letters`."""

    def __init__(
        self,
        source: AlignmentSource,
        alphabet: Kind | None,
        keep_taxa: Names | None,
        drop_taxa: Names | None,
    ) -> None:
        super().__init__("the sequences", alphabet)
        self.files: list[Path] = []
        if isinstance(source, Alignment):
            whole = ragged_from_text(source.sequences(), alphabet or source.alphabet.kind)
        elif isinstance(source, Mapping):
            whole = ragged_from_text(source, alphabet)
        else:
            given_paths = [source] if isinstance(source, str | os.PathLike) else source
            self.files, skipped = list_genes(given_paths, "sequence file")
            self.name = str(self.files[0]) if len(self.files) == 1 else "the files"
            self._notes = tuple(skipped)
            whole = ragged_from_text(*self._pool(self.files, alphabet))
        self.whole, only = whole, self.files[0] if len(self.files) == 1 else None
        self._identify(only, lambda: Input.of_text(repr(whole.sequences())).sha256)
        self._choose_taxa(keep_taxa, drop_taxa)
        kept = self.chosen_taxa()
        place = {name: row for row, name in enumerate(whole.names)}
        self.names, self.alphabet = kept.names, kept.alphabet
        self.rows: list[Codes] = degapped(kept)
        self.letters = degapped(kept, whole.letters[[place[name] for name in kept.names]])
        if sum(map(bool, map(len, self.rows))) < 2:
            raise InputError(f"Fewer than two sequences in {self.name} have residues. Give more.")

    def turn(self, rows: list[int]) -> None:
        """Put their reverse complements in place of these rows."""
        for row in rows:
            self.rows[row] = reverse_complement(self.rows[row])
            self.letters[row] = reverse_complement_letters(self.letters[row])

    def _pool(self, paths: list[Path], alphabet: Kind | None) -> tuple[dict[str, str], Kind]:
        files = [read_ragged(path, alphabet=alphabet) for path in paths]
        kinds = {f.alignment.alphabet.kind: path for path, f in zip(paths, files, strict=True)}
        if len(kinds) > 1:
            raise InputError(
                f"{kinds['dna']} was read as DNA and {kinds['protein']} as protein. "
                "Leave one out, or set --alphabet if they are of one kind."
            )
        with naming("Several files are aligned as one set, but they have"):
            check_names([name for file in files for name in file.alignment.names])
        self.format = ", ".join(dict.fromkeys(file.format for file in files))
        self._notes += tuple(note for file in files for note in file.notes)[:5]
        pooled = {name: row for file in files for name, row in file.alignment.sequences().items()}
        return pooled, next(iter(kinds))

    def report(self, monitor: Monitor) -> Record:
        """Returns what there is to record of the files."""
        lengths = [len(row) for row in self.rows]
        several = self.files if len(self.files) > 1 else []
        record = self._report_reading(several, f"{len(several):,} files", monitor)
        monitor.note(
            f"{len(lengths):,} sequences of {min(lengths):,} to {max(lengths):,} residues: "
            f"{self.alphabet.describe()}."
        )
        return record


@dataclass(frozen=True)
class Coding:
    """A genetic code, and the frame of every sequence, or None for each to have its own."""

    code: GeneticCode
    frame: int | None

    @property
    def options(self) -> Record:
        return {"genetic_code": self.code.number, "frame": self.frame or "auto"}


def check_coding(codons: bool, code: int | str | None, frame: int | str | None) -> Coding | None:
    if not codons:
        if code is not None or frame is not None:
            option = "--frame" if code is None else "--genetic-code"
            raise InputError(f"{option} applies only to codons. Add --codons, or leave it out.")
        return None
    text = "1" if frame is None else str(frame).lower()
    if text not in ("1", "2", "3", "auto"):
        raise InputError(f"--frame is '{frame}', but must be 1, 2, 3 or auto.")
    return Coding(genetic_code(1 if code is None else code), None if text == "auto" else int(text))


def check_scoring(scoring: Scoring, pairwise: str | None) -> None:
    if pairwise not in (None, *MODES):
        raise InputError(f"--pairwise is '{pairwise}', but must be one of {', '.join(MODES)}.")
    if scoring.accurate and pairwise:
        raise InputError("--pairwise always finds the best score. Leave out --accurate.")
    if scoring.matrix is not None and not pairwise:
        raise InputError("--matrix applies only to --pairwise: Kalign has its own. Leave it out.")
    for option, cost in (("--gap-open", scoring.gap_open), ("--gap-extend", scoring.gap_extend)):
        if cost is not None and not 0 <= cost < math.inf:
            raise InputError(f"{option} is {cost}, but is a cost, and must be 0 or more.")
        if cost is not None and scoring.accurate:
            raise InputError(f"--accurate tries several gap costs of its own. Leave out {option}.")
