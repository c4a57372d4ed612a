"""What an analysis will take: threads, time and memory. Nothing here loads Numba."""

from dataclasses import dataclass

from heterotree.data.alignment import Alignment
from heterotree.data.patterns import find_patterns
from heterotree.models.model import Model
from heterotree.runs.executor import available_cpus

MAX_BIONJ_TAXA = 3000  # for a start of the search: its time grows with the cube


@dataclass(frozen=True)
class Plan:
    steps: list[str]
    seconds: float
    megabytes: float
    threads: int


def _sweep_seconds(cells: int, model: Model) -> float:
    """One gradient over `cells` (taxa times patterns), on one core with AVX-512."""
    states, classes = model.alphabet.size, model.num_classes
    return cells * classes * (states * states + 4 * states) * 5e-11


def choose_threads(asked: int | None, cells: int, model: Model) -> int:
    """As asked, or else the CPUs that the process may use while each has enough to do."""
    if asked is not None:
        return asked
    return max(min(available_cpus(), int(_sweep_seconds(cells, model) / 5e-4)), 1)


def plan(
    alignment: Alignment,
    model: Model,
    *,
    search: bool,
    fast: bool,
    threads: int | None,
    all_roots: bool = False,
    root_interval: bool = True,
) -> Plan:
    """The steps of a fit or a search, with a rough time and peak memory."""
    cells, taxa = find_patterns(alignment)[0].codes.size, alignment.num_taxa
    threads, plain = choose_threads(threads, cells, model), model.with_lineages(None)
    steps = [f"Fit {plain.name} and the branch lengths"]
    sweeps = 40.0 * (1 + 4 * len(plain.nested()))
    if search:
        steps = ["Build starting trees", *steps, "Climb by NNI and SPR"]
        until = "for a cycle or two" if fast else "until the tree stops improving"
        steps.append(f"Perturb, climb and fuse {until}")
        sweeps += 200 + taxa if fast else 350 + 6 * taxa
    if model.lineages is not None:
        steps.append(f"{'Search on' if search else 'Refit'} under {model.name}")
        steps.append(
            "Fit every rooting" if all_roots else "Search for the root, unless it is fixed"
        )
        steps += ["Find the interval of the root's G+C"] * (
            root_interval and model.alphabet.kind == "dna" and not model.is_mixture
        )
        # A mixture's lineages are fitted on three of its profiles for each site.
        share = 3 / getattr(model, "count", 3)
        sweeps += share * (600 + sweeps * search + 200 * taxa * all_roots) + 60 * model.is_mixture
    seconds = 0.5 + sweeps * _sweep_seconds(cells, model) / threads
    return Plan(
        steps, seconds, megabytes(alignment, model, search, threads, cells // taxa), threads
    )


def megabytes(
    alignment: Alignment,
    model: Model,
    search: bool,
    threads: int | None,
    patterns: int | None = None,
) -> float:
    """The peak memory of one process. Unless told, it takes every site for a pattern of its own."""
    (taxa, sites), states = alignment.codes.shape, model.alphabet.size
    patterns, profiles = patterns or sites, getattr(model, "count", 1)
    threads = choose_threads(threads, taxa * patterns, model)
    # A mixture runs one profile at a time, but keeps each pattern's posterior for all.
    per_taxon = model.num_classes / profiles * states * (300 * threads + 200 * states)
    per_taxon += 30e3 * search + 32 * taxa * (search and taxa <= MAX_BIONJ_TAXA)
    if model.lineages is not None:  # the eigensystems of every branch, for several trees
        per_taxon += 800 * profiles * states**2
    per_pattern = 24 * profiles
    if model.is_mixture and profiles == 1:  # an eigensystem for each pattern, in both precisions
        per_pattern += 12 * states * (states + 5)
    return float(180e6 + 4 * taxa * sites + per_taxon * taxa + per_pattern * patterns) / 1e6
