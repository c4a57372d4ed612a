"""The convert command."""

from pathlib import Path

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
    """Write an alignment in another format, concatenated, translated or filtered.

    Parameters
    ----------
    alignment
        FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not. Several files, or a folder
        of them, are concatenated, and a partition file is written too.
    translate
        Translate codons by this NCBI genetic code, such as 1, standard or vertebrate-mitochondrial.
        --keep-sites then counts amino acids.
    frame
        The site where the first codon starts: 1 (the default), 2 or 3.
    """
    from heterotree.api.convert import convert

    stem = alignment[0] if len(alignment) == 1 else "concatenated"
    arguments = data.arguments() | output.arguments(stem, "convert")
    arguments |= {"translate": translate, "frame": frame, "recode": recode}
    output.show(convert(alignment, format=format, seed=seed, **arguments))
