"""Changing an alignment's format, and filtering it."""

from dataclasses import dataclass, field
from pathlib import Path

from heterotree.api.inputs import FilePath, Names
from heterotree.api.result import Result
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, check_format, format_alignment
from heterotree.runs.run import Run


@dataclass(frozen=True, eq=False)
class ConvertResult(Result):
    """The alignment after filtering."""

    alignment: Alignment = field(repr=False)

    @property
    def text(self) -> str:
        """The alignment in the format that was asked for."""
        return format_alignment(self.alignment, self.record["format"])

    @property
    def path(self) -> Path | None:
        """The file that holds `text`, if one was written."""
        return self.folder / self.record["files"][0] if self.folder else None


def convert(
    alignment: AlignmentSource,
    *,
    format: str = "fasta",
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

    `alignment` is a path, an `Alignment`, or a mapping from names to sequences. `seed` matters
    only to a random sample of sites. Files are written only if `out` names a folder.
    """
    format = check_format(format)
    if isinstance(alignment, list | tuple):
        raise InputError("This version cannot concatenate alignments. Convert one at a time.")
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites)
    inputs, options = {"alignment": source.input}, {"format": format, **source.options}
    run = Run("convert", inputs, options, out=out, seed=seed, force=force, quiet=quiet)
    kept = source.filtered(run.seed)
    data = source.report(kept, run.monitor)
    if run.finished:
        return ConvertResult(run.finished, run.path, kept)
    # Formatted first: a format that cannot hold these names is refused before a folder is made.
    name, text = f"alignment{EXTENSIONS[format]}", format_alignment(kept, format)
    with run.working([name]):
        run.write(name, text)
        return ConvertResult(run.finish({"format": format, "data": data}), run.path, kept)
