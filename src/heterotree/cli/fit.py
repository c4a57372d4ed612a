"""The fit command."""

from pathlib import Path
from typing import Annotated, Any

from heterotree.cli.likelihood import (
    Alignment,
    AllRoots,
    Model,
    Outgroup,
    Partitions,
    SiteProfiles,
)
from heterotree.cli.options import (
    ALL_DATA,
    DEFAULT_OUTPUT,
    TREE,
    Data,
    DryRun,
    Output,
    Recode,
    Scheduler,
    Seed,
    Threads,
)
from heterotree.cli.support import Support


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
    regraft: str | None = None,
    clock: bool = False,
    support: Support = None,
    replicates: int | None = None,
    outgroup: Outgroup = None,
    root_composition: str | None = None,
    all_roots: AllRoots = False,
    skip_root_interval: bool = False,
    recode: Recode = None,
    seed: Seed = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Fit model parameters and branch lengths on given trees, and test them.

    Parameters
    ----------
    tree
        One or more trees, in Newick or NEXUS. Several are compared by the AU test and others.
    keep_lengths
        Hold the branch lengths as given.
    ancestral
        Reconstruct the states at the inner nodes of the best tree.
    regraft
        Move this clade (A,B or a file of names) to every branch, and compare the trees.
    clock
        Also fit a strict clock on the rooted tree, and test it against the free fit.
    replicates
        For the tests among trees (10000 by default), and for --support (1000).
    root_composition
        With +NH: fix the root's G+C content (0.6) or all its frequencies, or compare several
        contents (gc=0.4,0.5,0.6 or gc=0.3:0.7:0.05).
    skip_root_interval
        With +NH: save the time of the interval of the root's G+C content.
    """
    from heterotree.api.fit import fit

    arguments: dict[str, Any] = {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments |= {"root_composition": root_composition, "all_roots": all_roots, "recode": recode}
    arguments |= {"partitions": partitions, "site_profiles": site_profiles, "scheduler": scheduler}
    arguments |= {"regraft": regraft, "clock": clock, "support": support, "replicates": replicates}
    arguments |= data.arguments() | output.arguments(alignment, "fit")
    output.show(
        fit(
            alignment,
            tree,
            model=model,
            keep_lengths=keep_lengths,
            ancestral=ancestral,
            outgroup=outgroup,
            skip_root_interval=skip_root_interval,
            **arguments,
        )
    )
