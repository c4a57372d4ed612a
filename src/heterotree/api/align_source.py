"""Input that a run aligns for itself."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from heterotree.api.genes import read_genes
from heterotree.api.inputs import FilePath, Names
from heterotree.api.run import Run
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Codes
from heterotree.data.filters import site_terms
from heterotree.data.names import list_names
from heterotree.data.partitions import Part
from heterotree.data.strands import reverse_complement, reversed_rows
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, format_alignment, read_alignment
from heterotree.formats.ragged import degapped, ragged_from_text, read_ragged
from heterotree.methods import alignment as multiple
from heterotree.methods.alignment import Scoring
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

_DRY_RUN_SECONDS = 3


class UnalignedGenes(Source):
    """A `Source` whose rows are only padded until `align` is called. Each file is one gene."""

    def __init__(
        self,
        source: AlignmentSource,
        alphabet: Kind | None,
        keep_taxa: Names | None,
        drop_taxa: Names | None,
        keep_sites: str | None,
        recode: str | None = None,
    ) -> None:
        if isinstance(source, list | tuple) and len(source) == 1:
            source = source[0]
        file = None
        if isinstance(source, str | os.PathLike) and not os.path.isdir(source):
            path, file = os.fspath(source), read_ragged(source, alphabet=alphabet)
            source = file.alignment
        elif isinstance(source, Alignment):
            source = ragged_from_text(source.sequences(), alphabet or source.alphabet.kind)
        elif not isinstance(source, os.PathLike | Sequence):
            source = ragged_from_text(source, alphabet)
        super().__init__(source, alphabet, keep_taxa, drop_taxa, keep_sites, recode)
        if file:
            self.name, self.format, self._notes = path, file.format, file.notes
            self.input = Input.of_file(Path(path)) if os.path.isfile(path) else self.input
        self.options["align"] = True
        self.seconds = 0.0
        self._written_as = _format_for(self.whole)
        self.file = f"alignment{EXTENSIONS[self._written_as]}"

    def _join(self, paths: Sequence[FilePath], name: str, alphabet: Kind | None) -> None:
        self.name, self.genes = name, read_genes(paths, alphabet, read_ragged)
        file = self.genes.joined
        self.whole, self.format, self._notes = file.alignment, file.format, file.notes

    def padded(
        self, seed: int, partitions: FilePath | None, site_profiles: FilePath | None
    ) -> Alignment:
        """The taxa and states that the run will have, on which to check it before aligning.

        Options that name sites are refused, since the sites do not exist yet.
        """
        if site_profiles is not None or (partitions is not None and not os.path.isdir(partitions)):
            raise InputError(
                f"{'--partitions' if site_profiles is None else '--site-profiles'} names sites, "
                "which --align has yet to make. Run 'heterotree align' first, and analyse its "
                "alignment. With --align, -p takes only the folder of the genes."
            )
        check_sites(self.options["keep_sites"])
        if self._recoder and self._recoder.positions:
            raise InputError(
                "--recode counts codon positions, which --align does not keep. "
                "Run 'heterotree align --codons' first."
            )
        trial = copy(self)
        trial.options = self.options | {"keep_sites": None}
        padded = trial.filtered(seed)
        self.seed, self.scheme, self.kept_sites = trial.seed, trial.scheme, trial.kept_sites
        return padded

    def align(self, run: Run, threads: int | None, dry_run: bool) -> None:
        """Align the kept taxa, unless the run's folder has them or a dry run would wait."""
        kept, gap = self.chosen_taxa(), self.whole.alphabet.symbols.index("-")
        parts = self.genes.parts if self.genes else [Part("", np.arange(kept.num_sites))]
        genes = [degapped(kept.take_sites(part.sites)) for part in parts]
        lengths = [[len(row) for row in rows] for rows in genes]
        for each in lengths:
            multiple.check_multiple(each, Scoring())
        self.seconds = sum(multiple.multiple_seconds(each, Scoring()) for each in lengths)
        if dry_run and self.seconds > _DRY_RUN_SECONDS:
            run.monitor.note("The plan is for the unaligned sequences, padded to one length.")
            return
        if kept.alphabet.kind == "dna":
            for rows in genes:
                for row in (turned := reversed_rows(rows)):
                    rows[row] = reverse_complement(rows[row])
                warn_of_strands([kept.names[row] for row in turned], True, run.monitor)
        saved = _saved(run, self.file, kept, genes)
        self._aligned = saved or _align(kept, genes, threads, run.monitor)
        codes = np.full((self.whole.num_taxa, self._aligned.num_sites), gap, np.uint8)
        codes[np.isin(self.whole.names, kept.names)] = self._aligned.codes
        self.whole = Alignment(self.whole.names, codes, kept.alphabet)
        if self.genes:
            # No column is empty, so a gene ends where its residues are used up.
            used = np.cumsum([0, *np.count_nonzero(self._aligned.codes != gap, axis=0)])
            ends = np.searchsorted(used, np.cumsum([0, *map(sum, lengths)]))
            parts = [Part(p.name, np.arange(ends[k], ends[k + 1])) for k, p in enumerate(parts)]
            self.genes = replace(self.genes, parts=parts)

    def add_cost(self, cost: Record) -> Record:
        steps = ["Align the sequences with Kalign", *cost["steps"]]
        return cost | {"steps": steps, "seconds": cost["seconds"] + self.seconds}

    def write(self, run: Run) -> None:
        run.write(self.file, format_alignment(self._aligned, self._written_as))


def check_sites(keep_sites: str | None) -> None:
    """Refuse before the work an expression that could not be applied after it."""
    if keep_sites is not None and any(term.startswith("codon") for term in site_terms(keep_sites)):
        raise InputError(
            "--keep-sites counts codon positions, which cannot be chosen while aligning. "
            "Run 'heterotree align --codons' first, and choose them from its alignment."
        )


def _format_for(alignment: Alignment) -> str:
    """FASTA, unless it cannot hold the names."""
    try:
        format_alignment(alignment.take_sites([0]), "fasta")
    except InputError:
        return "nexus"
    return "fasta"


def _align(
    kept: Alignment, genes: list[list[Codes]], threads: int | None, monitor: Monitor
) -> Alignment:
    monitor.note("Aligning with Kalign.")
    blocks, gap = [], kept.alphabet.symbols.index("-")
    for done, rows in enumerate(genes):
        if len(genes) > 1:
            monitor.progress("Aligning", done, len(genes))
        layout = multiple.align_multiple(rows, kept.alphabet, Scoring(), threads)
        blocks.append(multiple.lay_out(rows, layout, gap))
    return Alignment(kept.names, np.hstack(blocks), kept.alphabet)


def _saved(run: Run, file: str, kept: Alignment, genes: list[list[Codes]]) -> Alignment | None:
    """The alignment that this run wrote before, if the file still holds these sequences."""
    if not (run.resumes and run.path):
        return None
    try:
        saved = read_alignment(run.path / file, alphabet=kept.alphabet.kind).alignment
    except InputError:
        return None
    rows = map(np.array_equal, degapped(saved), map(np.concatenate, zip(*genes, strict=True)))
    return saved if saved.names == kept.names and all(rows) else None


def warn_of_strands(names: Sequence[str], turned: bool, monitor: Monitor) -> None:
    if names:
        monitor.warn(
            f"On the other strand from their relatives: {list_names(names, 5)}. They are aligned "
            + ("as their reverse complements." if turned else "as given.")
        )
