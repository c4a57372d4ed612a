"""The infer command."""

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
from heterotree.cli.support import Replicates, Support


def infer(
    alignment: Alignment,
    /,
    *,
    model: Model = "auto",
    partitions: Partitions = None,
    site_profiles: SiteProfiles = None,
    tree: Annotated[Path | None, TREE] = None,
    constraint: Path | None = None,
    fast: bool = False,
    runs: int = 1,
    support: Support = None,
    replicates: Replicates = None,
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
    constraint
        Keep the splits of the tree in this file, which may leave out taxa.
    fast
        Make only a brief try at escaping the first local optimum.
    runs
        Keep the best of this many independent searches.
    """
    from heterotree.api.infer import infer

    arguments: dict[str, Any] = {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments |= {"root_composition": root_composition, "all_roots": all_roots, "recode": recode}
    arguments |= {"partitions": partitions, "site_profiles": site_profiles}
    arguments |= {"constraint": constraint, "support": support, "replicates": replicates}
    arguments |= data.arguments() | output.arguments(alignment, "infer")
    output.show(
        infer(
            alignment, model=model, tree=tree, fast=fast, runs=runs, outgroup=outgroup, **arguments
        )
    )
