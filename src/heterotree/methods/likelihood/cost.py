"""What an analysis will take: threads, time and memory. Nothing here loads Numba."""

import os
from dataclasses import dataclass

from heterotree.data.alignment import Alignment
from heterotree.data.patterns import find_patterns
from heterotree.models.model import Model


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
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(min(cpus or 1, int(_sweep_seconds(cells, model) / 5e-4)), 1)


def plan(
    alignment: Alignment, model: Model, *, search: bool, fast: bool, threads: int | None
) -> Plan:
    """The steps of a fit or a search, with a rough time and peak memory."""
    cells = find_patterns(alignment)[0].codes.size
    threads = choose_threads(threads, cells, model)
    steps, sweeps = (
        [f"Fit {model.name} and the branch lengths"],
        60.0 * (1 + 5 * len(model.nested())),
    )
    if search:
        steps = ["Build starting trees", *steps, "Climb by NNI and SPR"]
        sweeps += 150
        if not fast:
            steps.append("Perturb, climb and fuse until the tree stops improving")
            sweeps += 5 * alignment.num_taxa
    classes = model.num_classes
    per_taxon = classes * model.alphabet.size * (300 * threads + 200 * model.alphabet.size)
    memory = 200e6 + 8 * alignment.codes.size + per_taxon * alignment.num_taxa
    return Plan(steps, 1 + sweeps * _sweep_seconds(cells, model) / threads, memory / 1e6, threads)
