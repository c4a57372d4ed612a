"""The infer and fit commands."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from heterotree.cli.options import (
    ALL_DATA,
    DEFAULT_OUTPUT,
    Data,
    DryRun,
    Output,
    Recode,
    Seed,
    Threads,
)

Alignment = Annotated[
    Path, Parameter(help="FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not.")
]
Model = Annotated[
    str, Parameter(name=["--model", "-m"], help="Such as GTR+F+G4, LG+G4 or GTR+NHS+G4.")
]
Outgroup = Annotated[
    str | None,
    Parameter(help="Root on these taxa: A,B or a file of names. A +NH search keeps them together."),
]
RootComposition = Annotated[
    str | None, Parameter(help="With +NH: fix the root's G+C content (0.6) or all its frequencies.")
]
AllRoots = Annotated[bool, Parameter(help="With +NH: tabulate the root's fit on every branch.")]
_TREE = Parameter(name=["--tree", "-t"])


def infer(
    alignment: Alignment,
    /,
    *,
    model: Model = "auto",
    tree: Annotated[Path | None, _TREE] = None,
    fast: bool = False,
    runs: int = 1,
    outgroup: Outgroup = None,
    root_composition: RootComposition = None,
    all_roots: AllRoots = False,
    recode: Recode = None,
    seed: Seed = None,
    threads: Threads = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Search for the maximum-likelihood tree.

    Parameters
    ----------
    tree
        Start from the trees in this Newick or NEXUS file.
    fast
        Make only a brief try at escaping the first local optimum.
    runs
        Keep the best of this many independent searches.
    """
    from heterotree.api.infer import infer

    arguments: dict[str, Any] = {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments |= {"root_composition": root_composition, "all_roots": all_roots, "recode": recode}
    arguments |= data.arguments() | output.arguments(alignment, "infer")
    output.show(
        infer(
            alignment, model=model, tree=tree, fast=fast, runs=runs, outgroup=outgroup, **arguments
        )
    )


def fit(
    alignment: Alignment,
    /,
    *,
    tree: Annotated[Path, _TREE],
    model: Model = "auto",
    keep_lengths: bool = False,
    ancestral: bool = False,
    outgroup: Outgroup = None,
    root_composition: RootComposition = None,
    all_roots: AllRoots = False,
    recode: Recode = None,
    seed: Seed = None,
    threads: Threads = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Fit model parameters and branch lengths on given trees.

    Parameters
    ----------
    tree
        One or more trees, in Newick or NEXUS.
    keep_lengths
        Hold the branch lengths as given.
    ancestral
        Reconstruct the states at the inner nodes of the best tree.
    """
    from heterotree.api.fit import fit

    arguments: dict[str, Any] = {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments |= {"root_composition": root_composition, "all_roots": all_roots, "recode": recode}
    arguments |= data.arguments() | output.arguments(alignment, "fit")
    output.show(
        fit(
            alignment,
            tree,
            model=model,
            keep_lengths=keep_lengths,
            ancestral=ancestral,
            outgroup=outgroup,
            **arguments,
        )
    )
