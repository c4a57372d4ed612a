"""The options that ask for branch support."""

from typing import Annotated

from cyclopts import Parameter

Support = Annotated[
    str | None,
    Parameter(
        help="Label branches by alrt, scf and, in a search, ufboot, bootstrap, tbe, jackknife, "
        "gene-jackknife. Join several with commas."
    ),
]
Replicates = Annotated[
    int | None,
    Parameter(help="For --support. By default 1000 for alrt, ufboot and scf, else 100."),
]
