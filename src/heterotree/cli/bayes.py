"""The bayes command."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from heterotree.cli import options
from heterotree.cli.likelihood import Alignment


def bayes(
    alignment: Alignment,
    /,
    *,
    model: Annotated[str, options.MODEL] = "auto",
    k: Annotated[int | None, Parameter(name=["--k", "-k"])] = None,
    coding: Literal["noabsencesites", "all"] | None = None,
    chains: int = 2,
    until: Literal["good", "acceptable"] | None = None,
    max_cycles: int | None = None,
    cycles: int | None = None,
    burnin: str | None = None,
    tree: Annotated[Path | None, options.TREE] = None,
    fixed_topology: bool = False,
    branch_prior: str | None = None,
    partial_ambiguity: bool = False,
    precision: Literal["single", "double"] = "single",
    outgroup: str | None = None,
    recode: options.Recode = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    data: options.Data = options.ALL_DATA,
    output: options.Output = options.DEFAULT_OUTPUT,
    dry_run: options.DryRun = False,
) -> None:
    """Sample trees from the posterior under CAT and other models, until the chains agree.

    Parameters
    ----------
    model
        Such as CAT-GTR+G4 (which auto gives), CAT-F81+G4, CAT-LG+G4, nCAT60-F81+G4 or GTR+G4.
        B-bin takes unaligned sequences, or a matrix of 0 and 1.
    k
        For B-bin: the length of words. By default 3 for proteins, 4 with --recode ce, and more
        for long sequences.
    coding
        For B-bin: all makes no correction for the words that no taxon has.
    chains
        How many independent chains to run.
    until
        Stop at this level of convergence. By default good.
    max_cycles
        Stop here if --until is still not met. By default 30,000.
    cycles
        Run exactly this many cycles instead. A larger number extends a finished run.
    burnin
        Samples to drop from the start of each chain: 1000, 0.25 or 25%. By default a fifth.
    tree
        Start every chain from this tree.
    fixed_topology
        Hold the topology of that tree.
    branch_prior
        exp:MEAN gives MrBayes's exponential prior on branch lengths. By default PhyloBayes's.
    partial_ambiguity
        Read a code such as R or B as its set of states. By default it is missing data.
    precision
        Of the likelihood arithmetic.
    outgroup
        Root the consensus on these taxa: A,B or a file of names.
    """
    from heterotree.api.bayes import bayes

    arguments: dict[str, Any] = {"model": model, "chains": chains, "burnin": burnin}
    arguments |= {"until": until, "cycles": cycles, "max_cycles": max_cycles, "dry_run": dry_run}
    arguments |= {"tree": tree, "fixed_topology": fixed_topology, "branch_prior": branch_prior}
    arguments |= {"partial_ambiguity": partial_ambiguity, "precision": precision}
    arguments |= {"outgroup": outgroup, "recode": recode, "seed": seed, "threads": threads}
    arguments |= {"k": k, "coding": coding, "scheduler": scheduler}
    arguments |= data.arguments() | output.arguments(alignment, "bayes")
    output.show(bayes(alignment, **arguments))
