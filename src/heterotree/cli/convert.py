"""The convert command."""

from pathlib import Path
from typing import Any

from heterotree.cli.options import ALL_DATA, DEFAULT_OUTPUT, Data, Output, Seed


def convert(
    alignment: list[Path],
    /,
    *,
    format: str = "fasta",
    seed: Seed = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Write an alignment in another format, or only some of its taxa and sites.

    Parameters
    ----------
    alignment
        FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not.
    format
        fasta, phylip, nexus, clustal or stockholm.
    """
    from heterotree.api.convert import convert

    source: Any = alignment[0] if len(alignment) == 1 else alignment
    arguments = data.arguments() | output.arguments(alignment[0], "convert")
    output.show(convert(source, format=format, seed=seed, **arguments))
