"""The fit command."""

from pathlib import Path
from typing import Annotated, Any

from heterotree.cli.likelihood import (
    TREE,
    Alignment,
    AllRoots,
    Model,
    Outgroup,
    Partitions,
    RootComposition,
    SiteProfiles,
)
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


def fit(
    alignment: Alignment,
    /,
    *,
    tree: Annotated[Path, TREE],
    model: Model = "auto",
    partitions: Partitions = None,
    site_profiles: SiteProfiles = None,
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
    arguments |= {"partitions": partitions, "site_profiles": site_profiles}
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
