"""The unaligned sequences of a run: read, identified, filtered and summarised."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from heterotree.api.genes import list_genes
from heterotree.api.inputs import FilePath, Names
from heterotree.api.recoder import Recoder
from heterotree.api.source import AlignmentSource
from heterotree.api.taxa_source import TaxaSource
from heterotree.api.taxon_files import read_taxon_files
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.formats.sequences import read_sequences, sequences_from_text
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor

UnalignedSource = AlignmentSource | Sequences


class SequenceSource(TaxaSource[Sequences]):
    """Sequences as they were given, and the filters and recoding that are still to be applied.

    One file gives a taxon for each record. Several files, or a folder, give a taxon for each
    file, unless they are genes.
    """

    def __init__(
        self,
        source: UnalignedSource,
        alphabet: Kind | None,
        keep_taxa: Names | None,
        drop_taxa: Names | None,
        recode: str | None = None,
        threads: int | None = 1,
    ) -> None:
        super().__init__("the sequences", alphabet)
        self.files: list[Path] = []
        self._are_genes = False
        if isinstance(source, list | tuple) and len(source) == 1:
            source = source[0]
        if isinstance(source, Alignment):
            source = Sequences.of_alignment(source)
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):
            self.name = os.fspath(source)
            self._read_files([source], alphabet, threads)
        elif isinstance(source, str | os.PathLike):
            file = read_sequences(Path(source), alphabet)
            self.whole, self.format, self._notes = file.sequences, file.format, file.notes
            self.name = os.fspath(source)
        elif isinstance(source, Sequence):
            self._read_files(source, alphabet, threads)
        elif not isinstance(source, Sequences):
            self.whole = sequences_from_text(source, alphabet)
        elif alphabet in (None, source.alphabet.kind):
            self.whole = source
        else:
            self.whole = sequences_from_text(source.sequences(), alphabet)
        self._identify(source, self._checksum)
        self._recoder = None if recode is None else Recoder(recode, self.whole.alphabet)
        if self._recoder and self._recoder.positions:
            raise InputError(
                f"The scheme {recode} asks for codon positions, which unaligned sequences do not "
                "have. Leave out the colon and the positions."
            )
        self._choose_taxa(keep_taxa, drop_taxa)
        self.options["recode"] = self._recoder and self._recoder.name

    def _read_files(
        self, given: Sequence[FilePath], alphabet: Kind | None, threads: int | None
    ) -> None:
        self.files, notes = list_genes(given, "sequence file")
        file, self._are_genes = read_taxon_files(self.files, alphabet, threads)
        self.whole, self.format, self._notes = file.sequences, file.format, tuple(notes)

    def _checksum(self) -> str:
        whole = self.whole
        shape = (whole.names, whole.alphabet.symbols, whole.lengths.tolist())
        digest = hashlib.sha256(repr(shape).encode())
        for row in whole.codes:
            digest.update(np.ascontiguousarray(row).data)
        return digest.hexdigest()

    def filtered(self, seed: int) -> Sequences:
        """Choose taxa, then recode. The result's `residues` are the taxa before recoding."""
        kept = self.chosen_taxa()
        if not self._recoder:
            return kept
        # Data-specific bins depend on each taxon's composition alone, so padding does no harm.
        width = int(kept.lengths.max()) if self._recoder.needs_data else 0
        padded = np.full((kept.num_taxa, width), kept.break_code, np.uint8)
        for row, codes in zip(padded, kept.codes, strict=True):
            row[: len(codes)] = codes[:width]
        sample = Alignment(kept.names, padded, kept.alphabet)
        return kept.recoded(self._recoder.choose(sample, seed))

    def report(self, kept: Sequences, monitor: Monitor) -> Record:
        """Tell the user what was read and `kept`, and return the same for result.json."""
        many = f"{len(self.files):,} files, a {'gene' if self._are_genes else 'taxon'} each"
        changes = self._report_reading(self.files, many, monitor)
        if self._recoder:
            changes["recoding"] = self._recoder.report(monitor)
        if kept.num_taxa < self.whole.num_taxa:
            monitor.note(f"Kept {kept.num_taxa:,} of {self.whole.num_taxa:,} taxa.")
        lengths = [len(row) - int(np.count_nonzero(row == kept.break_code)) for row in kept.codes]
        shortest, longest = min(lengths), max(lengths)
        span = f"{shortest:,}" + f" to {longest:,}" * (longest > shortest)
        monitor.note(f"{kept.num_taxa:,} taxa of {span} residues: {kept.alphabet.describe()}.")
        return {
            "format": self.format,
            "alphabet": kept.alphabet.kind,
            "states": kept.alphabet.states,
            "taxa": kept.num_taxa,
            "shortest": shortest,
            "longest": longest,
            **changes,
        }
