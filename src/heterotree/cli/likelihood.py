"""The options that the likelihood commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from heterotree.cli.options import MODEL

Alignment = Annotated[
    Path,
    Parameter(help="FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not; or a folder."),
]
Model = Annotated[str, MODEL, Parameter(help="Such as GTR+F+G4, LG+G4 or GTR+NHS+G4.")]
Outgroup = Annotated[
    str | None,
    Parameter(help="Root on these taxa: A,B or a file of names. A +NH search keeps them together."),
]
RootComposition = Annotated[
    str | None, Parameter(help="With +NH: fix the root's G+C content (0.6) or all its frequencies.")
]
AllRoots = Annotated[bool, Parameter(help="With +NH: tabulate the root's fit on every branch.")]
Partitions = Annotated[
    Path | None,
    Parameter(
        name=["--partitions", "-p"],
        help="A model and a rate for each part: a RAxML or NEXUS file, the folder of genes, "
        "codons, or codons:12,3.",
    ),
]
SiteProfiles = Annotated[
    Path | None,
    Parameter(help="Frequencies for each site: a bayes run, or a file as for IQ-TREE's -fs."),
]
