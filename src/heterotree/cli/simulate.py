"""The simulate command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from heterotree.cli.options import DEFAULT_OUTPUT, Output, Seed


def simulate(
    *,
    tree: Annotated[Path, Parameter(name=["--tree", "-t"])],
    model: Annotated[str, Parameter(name=["--model", "-m"])] = "JC",
    sites: int = 1000,
    replicates: int = 1,
    alphabet: Literal["dna", "protein", "states"] | None = None,
    states: int | None = None,
    format: str = "fasta",
    seed: Seed = None,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Draw alignments from a model on a tree.

    Parameters
    ----------
    tree
        Newick or NEXUS, with lengths in expected substitutions per site.
    model
        Such as 'HKY{2.5}+F{0.3,0.2,0.2,0.3}+G4{0.5}', in quotes. Open values take defaults.
    sites
        Length of each alignment. With +ASC, all are variable.
    replicates
        Number of alignments.
    alphabet
        By default the one that the model is for.
    states
        Number of states for a model such as MK. By default 2, or as many as +F lists.
    format
        fasta, phylip, nexus, clustal or stockholm.
    """
    from heterotree.api.simulate import simulate

    result = simulate(
        tree,
        model,
        sites=sites,
        replicates=replicates,
        alphabet=alphabet,
        states=states,
        format=format,
        seed=seed,
        **output.arguments(tree, "simulate"),
    )
    output.show(result)
