"""The recode command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from heterotree.cli.options import ALL_DATA, DEFAULT_OUTPUT, SCHEMES, Data, Format, Output, Seed

_HELP = f"By default ry for DNA and dayhoff6 for protein. {SCHEMES}"


def recode(
    alignment: Path,
    /,
    *,
    scheme: Annotated[str | None, Parameter(name=["--scheme", "--recode"], help=_HELP)] = None,
    format: Format = "fasta",
    seed: Seed = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Write an alignment with its states merged into bins.

    Parameters
    ----------
    alignment
        FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not.
    """
    from heterotree.api.recode import recode

    arguments = data.arguments() | output.arguments(alignment, "recode")
    output.show(recode(alignment, scheme, format=format, seed=seed, **arguments))
