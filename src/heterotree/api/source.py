"""The alignment of a run: read, identified, filtered and summarised."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from heterotree.api.inputs import FilePath, Names, load_names
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.filters import filter_alignment
from heterotree.data.summary import summarize
from heterotree.formats.alignments import alignment_from_sequences, read_alignment
from heterotree.formats.symbols import check_kind
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

AlignmentSource = FilePath | Alignment | Mapping[str, str]


class Source:
    """An alignment as it was given, and the filters that are still to be applied.

    Filtering is a step of its own because a random sample of sites needs the run's seed.
    """

    def __init__(
        self,
        source: AlignmentSource,
        alphabet: Kind | None,
        keep_taxa: Names | None,
        drop_taxa: Names | None,
        keep_sites: str | None,
    ) -> None:
        check_kind(alphabet)
        self.name = "the alignment"
        self.format: str | None = None
        self._notes: tuple[str, ...] = ()
        if isinstance(source, str | os.PathLike):
            file = read_alignment(Path(source), alphabet=alphabet)
            self.whole, self.format, self._notes = file.alignment, file.format, file.notes
            self.name = os.fspath(source)
        elif not isinstance(source, Alignment):
            self.whole = alignment_from_sequences(source, alphabet)
        elif alphabet in (None, source.alphabet.kind):
            self.whole = source
        else:
            self.whole = alignment_from_sequences(source.sequences(), alphabet)
        # A pipe cannot be read a second time.
        is_file = isinstance(source, str | os.PathLike) and os.path.isfile(source)
        self.input = Input.of_file(Path(self.name)) if is_file else _identify(self.whole)
        self.options: Record = {
            "alphabet": alphabet,
            "keep_taxa": self.taxa(keep_taxa, "--keep-taxa"),
            "drop_taxa": self.taxa(drop_taxa, "--drop-taxa"),
            "keep_sites": keep_sites,
        }

    def taxa(self, names: Names | None, option: str) -> list[str] | None:
        """The taxa that the value of `option` names, if it has one."""
        if names is None:
            return None
        return sorted(load_names(names, self.whole.names, option, self.name))

    def filtered(self, seed: int) -> Alignment:
        return filter_alignment(
            self.whole,
            keep_taxa=self.options["keep_taxa"],
            drop_taxa=self.options["drop_taxa"],
            keep_sites=self.options["keep_sites"],
            seed=seed,
        )

    def report(self, kept: Alignment, monitor: Monitor) -> Record:
        """Tell the user what was read and `kept`, and return the same for result.json."""
        whole, summary = self.whole, summarize(kept)
        if self.format:
            monitor.note(f"Read {self.name}: {self.format} format.")
        for note in self._notes:
            monitor.warn(note)
        if kept.codes.shape != whole.codes.shape:
            monitor.note(
                f"Kept {kept.num_taxa:,} of {whole.num_taxa:,} taxa and "
                f"{kept.num_sites:,} of {whole.num_sites:,} sites."
            )
        monitor.note(summary.describe())
        for warning in summary.warnings:
            monitor.warn(warning)
        return {
            "format": self.format,
            "alphabet": kept.alphabet.kind,
            "states": kept.alphabet.states,
            "taxa": kept.num_taxa,
            "sites": kept.num_sites,
        }


def _identify(alignment: Alignment) -> Input:
    digest = hashlib.sha256(repr((alignment.names, alignment.alphabet.symbols)).encode())
    for row in alignment.codes:
        digest.update(row.tobytes())
    return Input(digest.hexdigest())
