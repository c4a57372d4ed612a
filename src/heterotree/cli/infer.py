"""The infer command."""

from pathlib import Path
from typing import Annotated, Any

from heterotree.cli.likelihood import (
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
    TREE,
    Data,
    DryRun,
    Output,
    Recode,
    Scheduler,
    Seed,
    Threads,
)
from heterotree.cli.support import Replicates, Support


def infer(
    alignment: list[Path],
    /,
    *,
    each: bool = False,
    align: bool = False,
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
    scheduler: Scheduler = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Search for the maximum-likelihood tree.

    Parameters
    ----------
    alignment
        FASTA, PHYLIP, NEXUS, Clustal or Stockholm, compressed or not. Several files, or a folder
        of them, are joined unless --each is given.
    each
        Infer a tree for each file. They may also be listed in a .txt file.
    align
        Align the sequences first, each file by itself. Needs the align extra.
    tree
        Start from the trees in this Newick or NEXUS file.
    constraint
        Keep the splits of the tree in this file, which may leave out taxa.
    fast
        Make only a brief try at escaping the first local optimum.
    runs
        Keep the best of this many independent searches.
    """
    arguments: dict[str, Any] = {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments |= {"root_composition": root_composition, "all_roots": all_roots, "recode": recode}
    arguments |= {"partitions": partitions, "site_profiles": site_profiles, "scheduler": scheduler}
    arguments |= {"constraint": constraint, "support": support, "replicates": replicates}
    arguments |= {"model": model, "tree": tree, "fast": fast, "runs": runs, "align": align}
    stem = alignment[0] if len(alignment) == 1 else "genes" if each else "concatenated"
    arguments |= data.arguments() | output.arguments(stem, "infer")
    if each:
        from heterotree.api.batch import infer_each

        output.show(infer_each(alignment, outgroup=outgroup, **arguments))
    else:
        from heterotree.api.infer import infer

        output.show(infer(alignment, outgroup=outgroup, **arguments))
