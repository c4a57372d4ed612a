"""The distance command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from heterotree.cli.options import (
    ALL_DATA,
    DEFAULT_OUTPUT,
    MODEL,
    Data,
    DryRun,
    Output,
    Recode,
    Scheduler,
    Seed,
    Threads,
)

_SEQUENCES_HELP = (
    "An alignment, unaligned sequences, or a PHYLIP matrix of distances. Several files, or a "
    "folder, are aligned genes or, for an alignment-free method, one genome each."
)
_METHOD_HELP = (
    "For an alignment: p, jc69, k80, f81, f84, hky, t92, tn93, gg95, logdet, paralinear, "
    "transversion, ml, poisson, kimura, dn, ds. Alignment-free: euclidean, standardized, "
    "fractional, fractional-scaled, word-poisson, composition, w-metric, lempel-ziv, acs, "
    "pattern-ml, pattern-sim, mash, spaced-words. By default tn93 for aligned DNA, ml for aligned "
    "protein, and an alignment-free one that suits unaligned input."
)


@Parameter(name="*", group=Group("Alignment-free methods", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Words:
    """
    Parameters
    ----------
    k
        The length of a word. By default it suits the method and the sequences.
    background
        Letter frequencies for standardized and word-poisson: jtt, jtt-first, observed or equal.
    vector
        For composition: the words that are seen, or all.
    strands
        For DNA: given or both. By default both if a taxon has several records.
    pattern
        For the pattern methods: L,W, such that any L literals span at most W residues (4,16).
    budget
        For the pattern methods: the millions of steps after which discovery gives up.
    sketch
        For mash: the hashes kept for each taxon.
    spaces
        For spaced-words: the positions that are scored, but need not match.
    masks
        For spaced-words: the number of patterns of matches and spaces.
    threshold
        For spaced-words: the least score of a match that is kept.
    """

    k: Annotated[int | None, Parameter(name=["-k", "--k"])] = None
    background: str | None = None
    vector: str | None = None
    strands: str | None = None
    pattern: str | None = None
    budget: int | None = None
    sketch: int | None = None
    spaces: int | None = None
    masks: int | None = None
    threshold: int | None = None


USUAL_WORDS = Words()


def distance(
    sequences: Annotated[list[Path], Parameter(help=_SEQUENCES_HELP)],
    /,
    *,
    method: Annotated[str | None, Parameter(help=_METHOD_HELP)] = None,
    model: Annotated[str | None, MODEL] = None,
    gamma: float | None = None,
    code: str | None = None,
    undefined: str = "estimate",
    builder: str = "nj",
    nonnegative: bool = False,
    support: str | None = None,
    replicates: int | None = None,
    outgroup: str | None = None,
    words: Words = USUAL_WORDS,
    recode: Recode = None,
    seed: Seed = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    data: Data = ALL_DATA,
    output: Output = DEFAULT_OUTPUT,
    dry_run: DryRun = False,
) -> None:
    """Measure distances between sequences, aligned or not, and build their tree.

    Parameters
    ----------
    model
        For ml: any homogeneous model, such as JTT or GTR+F+G4. By default LG or GTR+F.
    gamma
        Correct for rates that vary over sites by a gamma distribution of this shape.
    code
        For dn and ds: the NCBI genetic code, such as 2 or vertebrate-mitochondrial.
    undefined
        For pairs that are saturated or share no site: estimate, refuse, or a distance to use.
    builder
        nj, bionj, upgma, or none for the matrix alone.
    nonnegative
        Set negative branch lengths to 0.
    support
        Label branches by bootstrap, tbe or jackknife. Join several with commas.
    replicates
        For --support. By default 100.
    outgroup
        Root on these taxa: A,B or a file of names.
    """
    from heterotree.api.distance import distance

    arguments: dict[str, Any] = {"method": method, "model": model, "gamma": gamma, "code": code}
    arguments |= {"undefined": undefined, "builder": builder, "nonnegative": nonnegative}
    arguments |= {"support": support, "replicates": replicates, "outgroup": outgroup}
    arguments |= {"recode": recode, "seed": seed, "threads": threads, "scheduler": scheduler}
    stem = sequences[0] if len(sequences) == 1 else "sequences"
    arguments |= vars(words) | data.arguments() | output.arguments(stem, "distance")
    arguments |= {"dry_run": dry_run}
    output.show(distance(sequences, **arguments))
