"""Changing an alignment's format, and filtering it."""

from dataclasses import dataclass, field
from pathlib import Path

from heterotree.api.inputs import FilePath, Names
from heterotree.api.recoder import Translator
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.names import list_names
from heterotree.data.partitions import among_kept
from heterotree.errors import InputError
from heterotree.formats.alignments import (
    EXTENSIONS,
    alignment_pieces,
    check_format,
    format_alignment,
)
from heterotree.formats.partitions import format_ranges, format_sets
from heterotree.formats.symbols import looks_recoded
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor

_PARTITIONS_FILE = "partitions.nex"


@dataclass(frozen=True, eq=False)
class ConvertResult(Result):
    """The alignment after filtering."""

    alignment: Alignment = field(repr=False)

    @property
    def text(self) -> str:
        """The alignment in the format that was asked for."""
        return format_alignment(self.alignment, self.record["format"])

    @property
    def partitions(self) -> dict[str, str]:
        """If files were concatenated, the sites that each of them has in `alignment`."""
        return dict(self.record.get("partitions", {}))

    @property
    def path(self) -> Path | None:
        """The file that holds `text`, if one was written."""
        return self.folder / self.record["files"][0] if self.folder else None


def convert(
    alignment: AlignmentSource,
    *,
    format: str = "fasta",
    translate: int | str | None = None,
    frame: int | None = None,
    recode: str | None = None,
    alphabet: Kind | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    seed: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> ConvertResult:
    """Put an alignment into another format, keeping all or some of its taxa and sites.

    `alignment` is a path, an `Alignment`, or a mapping from names to sequences. A list of paths,
    or a folder, is concatenated: a taxon that a file lacks gets gaps there. `translate` is the
    number or name of an NCBI genetic code, and `frame` the site where the first codon starts.
    Sites are chosen after translation and recoding. `seed` matters only to a random sample of
    sites, and to random and minmax schemes. Files are written only if `out` names a folder.
    """
    format = check_format(format)
    if frame is not None and translate is None:
        raise InputError("--frame applies only to a translation. Add --translate, or leave it out.")
    translator = None if translate is None else Translator(translate, frame)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites, recode, translator)
    if source.genes and frame not in (None, 1):
        raise InputError("--frame cannot apply to several files at once. Translate each by itself.")
    return ConvertResult(*write_alignment("convert", source, format, seed, out, force, quiet))


def write_alignment(
    command: str,
    source: Source,
    format: str,
    seed: int | None,
    out: FilePath | None,
    force: bool,
    quiet: bool,
) -> tuple[Record, Path | None, Alignment]:
    """Run a command that writes `source` as filtered, and return the fields of its result."""
    inputs, options = {"alignment": source.input}, {"format": format, **source.options}
    run = Run(command, inputs, options, out=out, seed=seed, force=force, quiet=quiet)
    kept = source.filtered(run.seed)
    data = source.report(kept, run.monitor)
    if run.finished:
        return run.finished, run.path, kept
    # A format that cannot hold these names is refused before a folder is made.
    name, text = f"alignment{EXTENSIONS[format]}", alignment_pieces(kept, format)
    if caution := _caution(kept, format, data):
        run.monitor.warn(caution)
    record: Record = {"format": format, "data": data}
    if source.genes:
        record["partitions"] = _gene_ranges(source, run.monitor)
    with run.working([name, *[_PARTITIONS_FILE] * bool(source.genes)]):
        run.write(name, text)
        if source.genes:
            run.write(_PARTITIONS_FILE, format_sets(record["partitions"]))
        return run.finish(record), run.path, kept


def _gene_ranges(source: Source, monitor: Monitor) -> dict[str, str]:
    """Where each file's sites are in the alignment that is written."""
    assert source.genes is not None
    # A translated site is counted at the first site of its codon.
    kept = source.kept_sites * (3 if "translate" in source.options else 1)
    parts = among_kept(source.genes.parts, kept, source.whole.num_sites)
    if empty := [part.name for part in parts if not len(part.sites)]:
        monitor.note(f"No sites are left of {list_names(empty, 5)}.")
    return {part.name: " ".join(format_ranges(part.sites)) for part in parts if len(part.sites)}


def _caution(kept: Alignment, format: str, data: Record) -> str | None:
    """How a reader of the file could mistake the recoded data."""
    if data.get("recoding", {}).get("codon_positions"):
        if format == "phylobayes":
            return "PhyloBayes reads R, Y and such codes as unknown, so it will lose these sites."
        if format != "nexus":
            return "With so many ambiguity codes, IQ-TREE needs -st DNA, or --format nexus here."
    alphabet = kept.alphabet
    if format == "phylip" and alphabet.recoded and alphabet.size > 2 and not looks_recoded(kept):
        return (
            "PHYLIP cannot record that these states are recoded, and they look like morphology. "
            "Analyse the file with -m GTR+F+G4, or use another --format."
        )
    return None
