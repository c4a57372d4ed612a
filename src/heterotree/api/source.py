"""The alignment of a run: read, identified, filtered and summarised."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from heterotree.api.genes import Genes, read_genes
from heterotree.api.inputs import FilePath, Names
from heterotree.api.recoder import Recoder, Translator
from heterotree.api.run import show
from heterotree.api.taxa_source import TaxaSource
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import PROTEIN, Kind
from heterotree.data.filters import select_sites, site_terms
from heterotree.data.names import list_names
from heterotree.data.recoding import Scheme, recode_alignment
from heterotree.data.summary import summarize
from heterotree.errors import InputError
from heterotree.formats.alignments import AlignmentFile, alignment_from_sequences, read_alignment
from heterotree.formats.assumptions import NO_ASSUMPTIONS, Assumptions
from heterotree.formats.partitions import format_ranges
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.workflows.site_rates import quick_site_rates

AlignmentSource = FilePath | Sequence[FilePath] | Alignment | Mapping[str, str]


class Source(TaxaSource[Alignment]):
    """An alignment as it was given, and the filters and recoding that are still to be applied.

    Filtering is a step of its own because random sites and random bins need the run's seed.
    It sets `seed`, `scheme` and `kept_sites` (from 0). Several files, or a folder, are joined.
    """

    def __init__(
        self,
        source: AlignmentSource | AlignmentFile,
        alphabet: Kind | None,
        keep_taxa: Names | None,
        drop_taxa: Names | None,
        keep_sites: str | None,
        recode: str | None = None,
        translator: Translator | None = None,
    ) -> None:
        super().__init__("the alignment", alphabet)
        self._assumptions = NO_ASSUMPTIONS
        self.genes: Genes | None = None
        self._deleting = keep_taxa is None
        if isinstance(source, list | tuple) and len(source) == 1:
            source = source[0]
        if isinstance(source, AlignmentFile):
            self._take(source)
            source = source.alignment
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):
            self._join([source], os.fspath(source), alphabet)
        elif isinstance(source, str | os.PathLike):
            self._take(read_alignment(Path(source), alphabet=alphabet))
            self.name = os.fspath(source)
        elif isinstance(source, Sequence):
            self._join(source, "the joined alignment", alphabet)
        elif not isinstance(source, Alignment):
            self.whole = alignment_from_sequences(source, alphabet)
        elif alphabet in (None, source.alphabet.kind):
            self.whole = source
        else:
            self.whole = alignment_from_sequences(source.sequences(), alphabet)
        self._identify(source, self._checksum)
        self._choose_taxa(keep_taxa, drop_taxa)
        self.options |= {"keep_sites": keep_sites, "recode": None}
        self.options |= translator.options if translator else {}
        self._translator, self._num_sites = translator, self.whole.num_sites
        self._left_out = self._apply_exclusions()
        self._recoder: Recoder | None = None
        self.scheme: Scheme | None = None
        if recode is not None:
            self.recode_by(recode)

    def _join(self, paths: Sequence[FilePath], name: str, alphabet: Kind | None) -> None:
        self.name, self.genes = name, read_genes(paths, alphabet, deleting=self._deleting)
        self._take(self.genes.joined)

    def _take(self, file: AlignmentFile) -> None:
        self.whole, self.format, self._notes = file.alignment, file.format or None, file.notes
        self._assumptions = file.assumptions

    def _checksum(self) -> str:
        whole, assumed = self.whole, self._assumptions
        digest = hashlib.sha256(repr((whole.names, whole.alphabet.symbols)).encode())
        digest.update(b"recoded" * whole.alphabet.recoded)
        if self.genes is not None:
            digest.update(repr([(p.name, len(p.sites)) for p in self.genes.parts]).encode())
        if assumed.for_parsimony:  # Exclusions are among the options.
            weights = None if assumed.weights is None else assumed.weights.tolist()
            types = assumed.ordered.tolist(), assumed.other_types
            digest.update(repr((types, weights, assumed.gap_state)).encode())
        for row in whole.codes:
            digest.update(row.tobytes())
        return digest.hexdigest()

    def _apply_exclusions(self) -> list[str]:
        """Add what a NEXUS file leaves out to the filters, unless they say otherwise, and say so.

        As filters, they leave the sites with the numbers that they have in the file.
        """
        options, deleted, notes = self.options, self._assumptions.deleted, []
        if deleted and options["keep_taxa"] is None:
            options["drop_taxa"] = sorted({*deleted, *(options["drop_taxa"] or ())})
            notes.append(f"The file deletes {list_names(deleted)}. --keep-taxa overrides that.")
        terms = [] if options["keep_sites"] is None else site_terms(options["keep_sites"])
        self._sites_settled = bool({"all", "variable", "informative"}.intersection(terms))
        if terms == ["all"]:
            options["keep_sites"] = None
        sites = self._assumptions.excluded
        if len(sites) and "all" not in terms:
            notes.append(f"The file excludes {len(sites):,} sites. --keep-sites all keeps them.")
            if self._translator:
                sites = self._translator.codons_of(sites, self.whole.num_sites)
            terms[:0] = (f"not:{span}" for span in format_ranges(sites))
            options["keep_sites"] = ",".join(terms) or None
        return notes

    def keep_snps_variable(self, model: str, threads: int | None) -> None:
        """Fewer taxa or states make some SNPs invariant, which would keep `auto` from +ASC.

        So those are dropped, by a filter in `options`.
        """
        if self._sites_settled:
            return
        chosen = self.chosen_taxa()
        if chosen.num_taxa < 3 or (chosen is self.whole and not self._recoder):
            return
        from heterotree.workflows.select_candidates import admits_ascertainment  # slow to load
        from heterotree.workflows.select_variable import needs_ascertainment

        if needs_ascertainment(self.whole, threads) and admits_ascertainment(model):
            given = self.options["keep_sites"]
            self.options["keep_sites"] = f"{given},variable" if given else "variable"
            self._left_out.append(
                f"No site of {self.name} is invariant, as among SNPs, so those that fewer taxa or "
                "states make invariant are left out, and the rest numbered anew. "
                "--keep-sites all keeps them."
            )

    def take_assumptions(self) -> Assumptions:
        """For a command that applies the file's types and weights. `report` warns all others."""
        taken, self._assumptions = self._assumptions, NO_ASSUMPTIONS
        return taken

    def check_frames(self, option: str) -> None:
        """Refuse to count codons through joined files, unless each one is whole codons."""
        if self.genes is None:
            return
        for path, part in zip(self.genes.files, self.genes.parts, strict=True):
            if len(part.sites) % 3:
                raise InputError(
                    f"{option} needs whole codons in every file, but {path} has "
                    f"{len(part.sites):,} sites. Cut it to its frame with convert --keep-sites."
                )

    def recode_by(self, scheme: str) -> None:
        self._recoder = Recoder(scheme, PROTEIN if self._translator else self.whole.alphabet)
        self.options["recode"] = self._recoder.name

    def filtered(self, seed: int) -> Alignment:
        """Choose taxa, translate, recode, and last choose sites by the states that are left."""
        kept, sites = self.chosen_taxa(), self.options["keep_sites"]
        if self._translator:
            self.check_frames("--translate")
            kept = self._translator.apply(kept)
        elif "codon" in (sites or "").lower():
            self.check_frames("--keep-sites")
        elif self._recoder and self._recoder.positions:
            self.check_frames("--recode")
        self._num_sites = kept.num_sites
        if self._recoder:
            sample = kept
            # Whether there are codon positions can only be told before recoding.
            if sites and (self._recoder.needs_data or "codon" in sites.lower()):
                sample = kept.take_sites(select_sites(kept, sites, seed, quick_site_rates))
            self.scheme = self._recoder.choose(sample, seed)
            kept = recode_alignment(kept, self.scheme)
        self.seed, self.kept_sites = seed, np.arange(kept.num_sites)
        if sites is None:
            return kept
        self.kept_sites = select_sites(kept, sites, seed, quick_site_rates)
        if self._recoder and self._recoder.positions:
            self._recoder.check_sites(self.kept_sites)
        return kept.take_sites(self.kept_sites)

    def report(self, kept: Alignment, monitor: Monitor, modelled: bool = True) -> Record:
        """Tell the user what was read and `kept`, and return the same for result.json."""
        show(monitor, "alignment", kept)
        whole, summary = self.whole, summarize(kept, modelled)
        files = self.genes.files if self.genes else []
        changes = self._report_reading(files, f"and joined {len(files):,} files", monitor)
        for note in self._left_out:
            monitor.note(note)
        if self._assumptions.for_parsimony:
            monitor.warn(
                "The file gives its characters types, weights or a gap state. Only `parsimony` "
                "uses those: here every site counts once, unordered, and gaps are unknown."
            )
        if self._translator:
            changes["translation"] = self._translator.report(monitor)
        if self._recoder:
            changes["recoding"] = self._recoder.report(monitor)
        elif whole.alphabet.recoded:
            monitor.note("The states were read as recoded residues, not as morphology.")
        if kept.codes.shape != (whole.num_taxa, self._num_sites):
            monitor.note(
                f"Kept {kept.num_taxa:,} of {whole.num_taxa:,} taxa and "
                f"{kept.num_sites:,} of {self._num_sites:,} sites."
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
            **changes,
        }
