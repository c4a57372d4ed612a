"""The simulate command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from heterotree.cli.options import DEFAULT_OUTPUT, MODEL, TREE, Format, Kind, Output, Seed

_DRAWS = Parameter(group=Group.create_ordered("Random compositions"), negative="")
_TREES = Parameter(group=Group.create_ordered("Random trees"))


def simulate(
    *,
    tree: Annotated[Path | None, TREE] = None,
    model: Annotated[str, MODEL] = "JC",
    sites: int = 1000,
    replicates: int = 1,
    alphabet: Kind | None = None,
    states: int | None = None,
    ts_tv: float | None = None,
    root_gc: Annotated[tuple[float, float] | None, _DRAWS] = None,
    branch_gc: Annotated[tuple[float, float] | None, _DRAWS] = None,
    spread: Annotated[float | None, _DRAWS] = None,
    taxa: Annotated[int | None, _TREES] = None,
    birth: Annotated[float | None, _TREES] = None,
    death: Annotated[float | None, _TREES] = None,
    sampling: Annotated[float | None, _TREES] = None,
    clock_deviation: Annotated[float | None, _TREES] = None,
    height: Annotated[float | None, _TREES] = None,
    mean_length: Annotated[float | None, _TREES] = None,
    format: Format = "fasta",
    seed: Seed = None,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Draw alignments from a model on a tree.

    Parameters
    ----------
    tree
        Newick or NEXUS, with lengths in expected substitutions per site.
        It may give compositions as [&pi=...], like a fit's model.nwk.
    model
        Such as 'HKY{2.5}+F{0.3,0.2,0.2,0.3}+G4{0.5}', in quotes. Open values take defaults.
        +GC gives continuous gamma rates.
    sites
        Length of each alignment. With +ASC, all are variable.
    replicates
        Number of alignments.
    alphabet
        By default the one that the model is for.
    states
        Number of states for a model such as MK. By default 2, or as many as +F lists.
    ts_tv
        Expected transitions per transversion on every branch, in place of HKY's rate ratio.
    root_gc
        Lowest and highest G+C content of the root under GG98. By default 0.2 0.8.
    branch_gc
        The same for each branch. By default 0.1 0.8.
    spread
        Standard deviation of the shifts under other +NH models (0.5), or of +NHS's steps (0.2).
    taxa
        Draw a birth-death tree of this many taxa for each replicate, in place of -t.
    birth
        Splits per lineage in the age of the root. By default the rate that suits --taxa.
    death
        Extinctions per lineage in the age of the root. By default 0.
    sampling
        Share of the living species that the tree holds. By default 1.
    clock_deviation
        Stretch each branch by 1 plus this many times an exponential draw. By default 0.
    height
        Mean distance from the root to the tips.
    mean_length
        Mean length of a branch, in place of --height. By default 0.1.
    """
    from heterotree.api.simulate import simulate

    result = simulate(
        tree,
        model,
        sites=sites,
        replicates=replicates,
        alphabet=alphabet,
        states=states,
        ts_tv=ts_tv,
        root_gc=root_gc,
        branch_gc=branch_gc,
        spread=spread,
        taxa=taxa,
        birth=birth,
        death=death,
        sampling=sampling,
        clock_deviation=clock_deviation,
        height=height,
        mean_length=mean_length,
        format=format,
        seed=seed,
        **output.arguments(tree or "random", "simulate"),
    )
    output.show(result)
