"""The parsimony command."""

from pathlib import Path
from typing import Annotated, Any

from heterotree.cli.likelihood import Alignment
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


def parsimony(
    alignment: Alignment,
    /,
    *,
    tree: Annotated[Path | None, TREE] = None,
    costs: str | None = None,
    ordered: str | None = None,
    gaps: str | None = None,
    start: str | None = None,
    swap: str | None = None,
    ratchet: int | None = None,
    runs: int | None = None,
    max_trees: int | None = None,
    exact: bool = False,
    budget: int | None = None,
    ancestral: bool = False,
    reconstruction: str = "acctran",
    support: str | None = None,
    replicates: int | None = None,
    outgroup: str | None = None,
    recode: Recode = None,
    seed: Seed = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Search for the most parsimonious trees, or measure given ones.

    Parameters
    ----------
    tree
        Measure the trees in this file instead of searching.
    costs
        A file with the cost of each change; transversion, to count only those; or transversion:2,
        to count them twice.
    ordered
        Sites where a change from 0 to 2 takes two steps: all, none, or such as 1-10,15. By default
        those that a NEXUS file orders.
    gaps
        Read a gap as missing, or as a state. By default missing, or as a NEXUS file says.
    start
        stepwise (the default), star, or a file of trees.
    swap
        tbr (the default), spr, nni or none.
    ratchet
        End a run after this many rounds without gain. By default up to 10; 0 turns it off.
    runs
        Independent searches. By default 3, or one from each given start.
    max_trees
        Keep this many equally short trees. By default 100.
    exact
        Find all shortest trees by branch and bound. For up to about 15 taxa.
    budget
        The partial trees that --exact may make. By default about a minute's worth.
    ancestral
        Write the states at the inner nodes, and the changes on each branch.
    reconstruction
        Place ambiguous changes early (acctran) or late (deltran).
    support
        Label branches by bootstrap, tbe or jackknife. Join several with commas.
    replicates
        For --support. By default 100.
    outgroup
        Root on these taxa: A,B or a file of names.
    """
    from heterotree.api.parsimony import parsimony

    arguments: dict[str, Any] = {"tree": tree, "costs": costs, "ordered": ordered, "gaps": gaps}
    arguments |= {"start": start, "swap": swap, "ratchet": ratchet, "runs": runs}
    arguments |= {"max_trees": max_trees, "exact": exact, "budget": budget}
    arguments |= {"ancestral": ancestral, "reconstruction": reconstruction, "recode": recode}
    arguments |= {"support": support, "replicates": replicates, "outgroup": outgroup}
    arguments |= {"seed": seed, "threads": threads, "scheduler": scheduler, "dry_run": dry_run}
    arguments |= data.arguments() | output.arguments(alignment, "parsimony")
    output.show(parsimony(alignment, **arguments))
