"""Which analyses suit an alignment, and roughly what they cost. Nothing here loads Numba."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.memory import processes_that_fit
from heterotree.data.patterns import find_patterns
from heterotree.methods.bayes.cost import estimate
from heterotree.methods.distance.analysis import seconds_for
from heterotree.methods.likelihood import cost
from heterotree.models.bayesian import make_bayes_model
from heterotree.models.families import is_automatic
from heterotree.models.model import Model, make_model
from heterotree.runs.executor import WORTH_WORKERS, available_cpus
from heterotree.runs.folder import Record
from heterotree.workflows.audit.rule import Role
from heterotree.workflows.null import sample_sites

Method = Literal["ufboot", "bootstrap", "rell", "posterior"]

REPLICATES: dict[Method, int] = {"ufboot": 1000, "rell": 1000, "bootstrap": 100}
SIMULATIONS = 100
MAX_CYCLES = 3000
SCHEMES_OF_A_KIND = 5
SERIES = {"random0": "0% random", "random90": "90% random"}
SELECTION_CELLS = 300_000  # taxa times sites on which the homogeneous model is chosen

_RECODINGS = {"dna": {"ry": "RY"}, "protein": {"dayhoff6": "Dayhoff-6", "sr6": "SR6"}}
_LARGE = 2**23  # taxa times patterns times states; above it only the baseline makes escapes
_PARENT_MEGABYTES = 250


@dataclass(frozen=True, eq=False)
class Subject:
    """What every analysis is given. The rows of `alignment` are sorted by name.

    `model` is homogeneous, `auto` or `auto+ASC`. `mixture` names the profiles, on proteins.
    """

    alignment: Alignment
    seed: int
    model: str = "auto"
    mixture: str = "C20"
    outgroup: tuple[str, ...] | None = None
    thorough: bool = False

    @property
    def ascertainment(self) -> str:
        """The term that the models end with, if the invariant sites were left out."""
        return "+ASC" * self.model.endswith("+ASC")

    @cached_property
    def cells(self) -> int:
        return int(find_patterns(self.alignment)[0].codes.size)

    @property
    def patience(self) -> int:
        """Of a search that starts from the homogeneous tree. With 0 it only climbs."""
        return 2 if self.thorough else int(self.cells * self.alignment.alphabet.size <= _LARGE)

    def sample(self, data: Alignment) -> Alignment:
        """The sites of the tests of fit, drawn as `check` draws them."""
        return sample_sites(data, np.random.default_rng([self.seed, 0]))


@dataclass(frozen=True)
class Analysis:
    """`kind` says which function does the work. `scheme_seed` fixes the bins of a random scheme."""

    name: str
    kind: str
    title: str
    role: Role
    method: Method = "ufboot"
    recode: str | None = None
    scheme_seed: int = 0


CHECK = Analysis("check", "check", "Check", "baseline")


def model_for(text: str, data: Alignment) -> Model:
    return make_model(text, data.alphabet, data.code_counts_by_taxon().astype(float), data)


def choose_analyses(subject: Subject) -> list[Analysis]:
    """In the order in which they are listed, and run."""
    kind, scored = subject.alignment.alphabet.kind, subject.thorough
    chosen = [Analysis("homogeneous", "homogeneous", "Homogeneous", "baseline")]
    chosen += [Analysis(k, "recoded", t, "recoded", recode=k) for k, t in _RECODINGS[kind].items()]
    chosen.append(Analysis("logdet", "logdet", "LogDet", "distance", "bootstrap"))
    chosen.append(Analysis("nonhomogeneous", "nonhomogeneous", "Non-homogeneous", "model"))
    if kind == "protein":
        method: Method = "ufboot" if scored else "rell"
        chosen.append(Analysis("pmsf", "pmsf", "PMSF", "model"))
        chosen.append(Analysis("mixture", "mixture", "Mixture", "model", method))
        chosen.append(Analysis("joint", "joint", "Joint", "model", method))
    if subject.thorough:
        chosen.append(Analysis("cat", "cat", "CAT", "model", "posterior"))
    for step, title in SERIES.items() if subject.thorough and kind == "protein" else ():
        scheme = step.replace("random", "random:")
        seeds = np.random.default_rng([subject.seed, 8]).integers(2**31, size=SCHEMES_OF_A_KIND)
        chosen += [
            Analysis(f"{step}-{k}", "recoded", f"{title} {k}", "series", "ufboot", scheme, seed)
            for k, seed in enumerate(seeds.tolist(), 1)
        ]
    return chosen


def cat_model(subject: Subject) -> str:
    """Under F81 a protein chain is twenty times as fast, but DNA needs its exchangeabilities."""
    return "CAT-F81+G4" if subject.alignment.alphabet.kind == "protein" else "CAT-GTR+G4"


def _describe_step(subject: Subject, analysis: Analysis) -> str:
    how = "Search under" if analysis.method == "ufboot" else "Score the contested clades under"
    best = "the best homogeneous model" if is_automatic(subject.model) else subject.model
    scheme = analysis.title
    if analysis.role == "series":
        scheme = f"{SCHEMES_OF_A_KIND} schemes of the kind {analysis.recode}"
    return {
        "check": f"Check composition and saturation under {best}",
        "homogeneous": "Search under that model",
        "recoded": f"Search on data recoded by {scheme}",
        "logdet": "Join LogDet distances",
        "nonhomogeneous": "Search with a composition on each branch (+NHS)",
        "pmsf": f"Search with a profile at each site (+{subject.mixture}+PMSF)",
        "mixture": f"{how} the full mixture (+{subject.mixture})",
        "joint": f"{how} the joint model (+{subject.mixture}+NHS)",
        "cat": f"Sample under {cat_model(subject)}, for at most {MAX_CYCLES:,} cycles",
    }[analysis.kind]


def expected_seconds(subject: Subject, analysis: Analysis) -> float:
    """On one core with AVX-512, in units of one gradient and of the work on each taxon."""
    data = subject.alignment
    taxa, states = data.num_taxa, data.alphabet.size
    if analysis.kind == "cat":
        counts = data.code_counts().astype(float)
        model = make_bayes_model(cat_model(subject), data.alphabet, counts, None)
        return MAX_CYCLES * estimate(data, model)[0]  # two chains, for half of the limit
    if analysis.kind == "logdet":
        return seconds_for(data, "logdet", REPLICATES["bootstrap"])
    if analysis.recode:
        states = 2 if states == 4 else 6
    profiles = int(subject.mixture[1:]) / 20
    sweeps, per_taxon = {
        "check": (300, 0.01),
        "homogeneous": (700, 0.02),
        "recoded": (1000, 0.02),
        "nonhomogeneous": (1500 if states == 4 else 4500, 0.05),
        "pmsf": (1500 + 300 * profiles, 0.05),
        "mixture": (4000 * profiles, 0.1) if subject.thorough else (600 * profiles, 0.01),
        "joint": (20000 * profiles, 1.0) if subject.thorough else (2000 * profiles, 0.1),
    }[analysis.kind]
    sweep = subject.cells * (states * states + 4 * states) * 2e-10
    simulating = 4e-8 * SIMULATIONS * min(data.codes.size, 4e6)
    return (1 + subject.thorough) * (sweeps * sweep + per_taxon * taxa) + simulating


def _useful_threads(subject: Subject) -> int:
    return cost.choose_threads(None, subject.cells, model_for("auto", subject.alignment))


def _megabytes(subject: Subject) -> float:
    """The peak of one process."""
    data = subject.alignment
    search = cost.plan(data, model_for("auto", data), search=True, fast=True, threads=1)
    profiles = int(subject.mixture[1:]) * (data.alphabet.kind == "protein")
    mixture = (5e-5 * data.num_sites + 0.1 * data.num_taxa) * profiles
    replicates = min(8e-3 * data.num_sites, 400) + 0.15 * data.num_taxa
    squares = 1.6e-5 * data.num_taxa**2  # distances, and then the members of the splits
    return search.megabytes + mixture + replicates + squares


def team(
    subject: Subject, analyses: Sequence[Analysis], threads: int | None
) -> tuple[int, int | None]:
    """Processes, and the threads of each. Threads come first while the data keep them busy."""
    total = threads or available_cpus()
    useful = _useful_threads(subject)
    workers = min(total // useful, len(analyses))
    if threads is None:
        workers = processes_that_fit(workers, _megabytes(subject), _PARENT_MEGABYTES)
    if workers < 2 or sum(expected_seconds(subject, a) for a in analyses) < 2 * WORTH_WORKERS:
        return 1, threads and min(threads, useful)
    return workers, total // workers


def plan_audit(subject: Subject, threads: int | None) -> Record:
    """The steps, with a rough time and peak memory."""
    analyses = [CHECK, *choose_analyses(subject)]
    steps = list(dict.fromkeys(_describe_step(subject, each) for each in analyses))
    workers, each = team(subject, analyses, threads)
    used = workers * (each or _useful_threads(subject))
    return {
        "steps": [*steps, "Test each model's fit by simulation, and judge each clade"],
        "seconds": 1 + sum(expected_seconds(subject, each) for each in analyses) / used,
        "megabytes": _megabytes(subject) * workers + _PARENT_MEGABYTES * (workers > 1),
        "threads": used,
        "processes": workers,
    }
