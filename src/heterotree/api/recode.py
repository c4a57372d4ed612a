"""Writing a recoded alignment."""

from dataclasses import dataclass

from heterotree.api.convert import ConvertResult, write_alignment
from heterotree.api.inputs import FilePath, Names
from heterotree.api.recoder import describe_recoding
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alphabet import Kind
from heterotree.data.recoding import USUAL_SCHEME
from heterotree.errors import InputError
from heterotree.formats.alignments import check_format


@dataclass(frozen=True, eq=False)
class RecodeResult(ConvertResult):
    """The recoded alignment, and the bins that made it."""

    @property
    def scheme(self) -> str:
        return str(self.record["data"]["recoding"]["scheme"])

    @property
    def bins(self) -> tuple[str, ...]:
        """The old states that each new one stands for."""
        return tuple(self.record["data"]["recoding"]["bins"])

    def findings(self) -> list[str]:
        return [describe_recoding(self.record["data"]["recoding"])]


def recode(
    alignment: AlignmentSource,
    scheme: str | None = None,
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
) -> RecodeResult:
    """Merge states into bins, which hides the changes and the compositional bias within each.

    `scheme` is a name such as "dayhoff6", "ry:3", "minmax" or "random:90", or bins such as
    "AG,CT". By default it is "ry" for DNA and "dayhoff6" for protein. `seed` matters to random
    and minmax schemes. Files are written only if `out` names a folder.
    """
    format = check_format(format)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites)
    if scheme is None and (scheme := USUAL_SCHEME.get(source.whole.alphabet.kind)) is None:
        raise InputError(
            f"There is no usual scheme for {source.whole.alphabet.describe()}. "
            "Give --scheme with bins such as 01,23."
        )
    source.recode_by(scheme)
    return RecodeResult(*write_alignment("recode", source, format, seed, out, force, quiet))
