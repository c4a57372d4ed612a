"""The convert command."""

from pathlib import Path
from typing import Any

from heterotree.cli.options import ALL_DATA, DEFAULT_OUTPUT, Data, Format, Output, Recode, Seed


def convert(
    alignment: list[Path],
    /,
    *,
    format: Format = "fasta",
    translate: str | None = None,
    frame: int | None = None,
    recode: Recode = None,
    seed: Seed = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Write an alignment in another format, translated, or with only some of its taxa and sites.

    Parameters
    ----------
    alignment
        FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not.
    translate
        Translate codons by this NCBI genetic code, such as 1, standard or vertebrate-mitochondrial.
        --keep-sites then counts amino acids.
    frame
        The site where the first codon starts: 1 (the default), 2 or 3.
    """
    from heterotree.api.convert import convert

    source: Any = alignment[0] if len(alignment) == 1 else alignment
    arguments = data.arguments() | output.arguments(alignment[0], "convert")
    arguments |= {"translate": translate, "frame": frame, "recode": recode}
    output.show(convert(source, format=format, seed=seed, **arguments))
