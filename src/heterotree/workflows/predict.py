"""Posterior predictive checks and cross-validation scores of one `bayes` run."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.tree import Tree
from heterotree.methods.bayes.move_plan import TUNING_CYCLES
from heterotree.methods.bayes.state import State
from heterotree.methods.bayes.storage import Posterior
from heterotree.models.bayesian import BayesModel
from heterotree.models.process import Process
from heterotree.runs.executor import Executor
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics import composition, site_scores
from heterotree.statistics.predictive import band, compare, compare_all, with_gaps_of
from heterotree.statistics.simulation import simulate_alignment
from heterotree.statistics.site_scores import Score, SiteSums
from heterotree.workflows.check import describe_taxa

if TYPE_CHECKING:
    from heterotree.methods.bayes.sampler import Sampler

SCORES = {"loo": site_scores.loo, "waic": site_scores.waic}
# By default a chain gives each part as many samples as make this many cells, within the limits.
_CHECKED_CELLS, _SCORED_CELLS = 100_000_000, 5_000_000
_FEWEST, _MOST = 50, 500


@dataclass(frozen=True, eq=False)
class Job:
    """`checked` and `scored` hold each chain's samples for the two parts. `data` is the
    alignment with its rows sorted by name, and `name` is unique among the runs compared.
    """

    name: str
    posterior: Posterior
    data: Alignment
    burnin: int
    checked: list[list[State]]
    scored: list[list[State]]


@dataclass(frozen=True, eq=False)
class Prediction:
    """`replicates` has the chain, the cycle and the statistics of each."""

    record: Record
    replicates: list[Record]
    scores: dict[str, Score]


def make_job(name: str, posterior: Posterior, burnin: int, samples: int | None, score: bool) -> Job:
    """Choose the samples. The defaults depend on the data alone, so models are treated alike."""
    data, chains = posterior.alignment.by_name(), posterior.states(burnin)

    def choose(cells: int) -> list[list[State]]:
        count = samples or min(max(cells // data.codes.size, _FEWEST), _MOST)
        return [_spread(chain, count) for chain in chains]

    scored = choose(_SCORED_CELLS) if score else []
    return Job(name, posterior, data, burnin, choose(_CHECKED_CELLS), scored)


def _spread(states: Sequence[State], count: int) -> list[State]:
    """At most `count`, evenly spaced and ending with the last."""
    count = min(count, len(states))
    return [states[step * len(states) // count - 1] for step in range(1, count + 1)]


def run_job(job: Job, key: str, seed: int, threads: int, monitor: Monitor) -> Prediction:
    """Each sample has random numbers of its own, so neither threads nor a restart change them."""
    from heterotree.kernels.compiler import announcing  # loads Numba

    posterior = job.posterior
    if job.burnin < TUNING_CYCLES:
        monitor.warn(
            f"The burn-in of {job.name} is shorter than the {TUNING_CYCLES} cycles that tune the "
            "moves. Give a longer --burnin."
        )
    setup = partial(_make_sampler, job.data, posterior.model, posterior.partial_ambiguity, threads)
    with threadpool_limits(1, "blas"), announcing(monitor.note), Executor(1, setup) as executor:
        replicates = _replicate(job, executor, key, seed, threads, monitor)
        sums = _sum_likelihoods(job, executor, key, seed, monitor)
    scores = {name: score(sums) for name, score in SCORES.items() if sums}
    by_taxon, by_site = composition.state_counts(job.data)
    checks = compare_all(composition.composition_statistics(by_taxon, by_site), replicates)
    simulated = np.stack([replicate["counts"] for replicate in replicates])
    alphabet = job.data.alphabet
    record = {
        "run": job.name,
        "model": posterior.model.name,
        "data": {
            "alphabet": alphabet.kind,
            "states": alphabet.states,
            "taxa": job.data.num_taxa,
            "sites": job.data.num_sites,
        },
        "chains": len(job.checked),
        "cycles": posterior.cycles,
        "burnin": job.burnin,
        "replicates": len(replicates),
        "checks": {name: {**check, "fit": band(check["z"])} for name, check in checks.items()},
        "taxa": _taxon_scores(job.data, by_taxon, simulated),
        "scored_samples": sum(map(len, job.scored)),
        "scores": {name: score.summary for name, score in scores.items()},
    }
    rows = [{column: r[column] for column in ("chain", "cycle", *checks)} for r in replicates]
    return Prediction(record, rows, scores)


def _make_sampler(data: Alignment, model: BayesModel, ambiguity: bool, threads: int) -> "Sampler":
    from heterotree.methods.bayes.sampler import Sampler

    return Sampler(data, model, partial_ambiguity=ambiguity, threads=threads)


def _simulate(
    seed: int, threads: int, sampler: "Sampler", batch: Sequence[tuple[int, State]]
) -> list[Record]:
    """The statistics, and counts by taxon and state, of one replicate for each sample."""
    data = sampler.problem.alignment

    def simulate(rng: np.random.Generator, tree: Tree, process: Process, classes: Ints) -> Record:
        drawn = simulate_alignment(tree, process, data.alphabet, len(classes), rng, classes=classes)
        by_taxon, by_site = composition.state_counts(with_gaps_of(data, drawn.codes))
        return {**composition.composition_statistics(by_taxon, by_site), "counts": by_taxon}

    rngs = [np.random.default_rng([seed, 0, chain, state.cycle]) for chain, state in batch]
    with ThreadPoolExecutor(threads) as pool:
        # The sampler serves one caller at a time, and has threads of its own.
        futures = [
            pool.submit(simulate, rng, *sampler.replicate_setup(state, rng))
            for rng, (_, state) in zip(rngs, batch, strict=True)
        ]
    return [
        {"chain": chain, "cycle": state.cycle, **future.result()}
        for future, (chain, state) in zip(futures, batch, strict=True)
    ]


def _replicate(
    job: Job, executor: Executor, key: str, seed: int, threads: int, monitor: Monitor
) -> list[Record]:
    samples = [(chain, state) for chain, states in enumerate(job.checked, 1) for state in states]
    done: list[Record] = []
    while saved := monitor.restore(f"{key}/replicate{len(done)}"):
        done.append(saved)
    batches = [samples[at : at + threads] for at in range(len(done), len(samples), threads)]
    for batch in executor.map_shared(partial(_simulate, seed, threads), batches):
        for replicate in batch:
            monitor.save(f"{key}/replicate{len(done)}", replicate)
            done.append(replicate)
            monitor.progress("Simulating", len(done), len(samples), job.name)
    return done


def _score(seed: int, chain: int, sampler: "Sampler", state: State) -> Floats:
    return sampler.site_log_likelihoods(state, np.random.default_rng([seed, 1, chain, state.cycle]))


def _sum_likelihoods(
    job: Job, executor: Executor, key: str, seed: int, monitor: Monitor
) -> list[SiteSums]:
    chains: list[SiteSums] = []
    for chain, states in enumerate(job.scored, 1):
        saved = monitor.restore(f"{key}/sums{chain}")
        sums = SiteSums(**saved) if saved else SiteSums.empty(job.data.num_sites)
        for logs in executor.map_shared(partial(_score, seed, chain), states[sums.count :]):
            sums = sums.plus(logs)
            monitor.save(f"{key}/sums{chain}", vars(sums))
            done = sum(earlier.count for earlier in chains) + sums.count
            monitor.progress("Cross-validating", done, sum(map(len, job.scored)), job.name)
        chains.append(sums)
    return chains


def _taxon_scores(data: Alignment, by_taxon: Ints, simulated: Ints) -> list[Record]:
    """The entries of `check`, with PhyloBayes's test of the squared departure. Highest z first."""
    observed, null = map(composition.squared_departures, (by_taxon, simulated))
    tests = {name: compare(observed[row], null[:, row]) for row, name in enumerate(data.names)}
    taxa = [
        {"name": taxon["name"], **test, "fit": band(test["z"]), **taxon, "z": test["z"]}
        for taxon in describe_taxa(data, by_taxon, simulated)
        for test in [tests[taxon["name"]]]
    ]
    return sorted(taxa, key=lambda taxon: np.inf if taxon["z"] is None else -taxon["z"])


def data_difference(first: Job, second: Job) -> str | None:
    """Why the likelihoods of two runs are not of the same observations, if they are not."""
    a, b = first.data, second.data
    if (a.alphabet.kind, a.alphabet.states) != (b.alphabet.kind, b.alphabet.states):
        return f"their alphabets differ ({a.alphabet.describe()} and {b.alphabet.describe()})"
    if a.names != b.names:
        return "their taxa differ"
    if a.num_sites != b.num_sites:
        return f"they have {a.num_sites:,} and {b.num_sites:,} sites"
    if not _same_cells(a, b):
        return "their sequences or recodings differ"
    if not _same_cells(_as_modelled(first), _as_modelled(second)):
        return "only one of them takes ambiguity codes as missing"
    return None


def _as_modelled(job: Job) -> Alignment:
    alphabet = job.data.alphabet
    if job.posterior.partial_ambiguity:
        return job.data
    masks = [mask if mask.bit_count() == 1 else alphabet.unknown_mask for mask in alphabet.masks]
    return replace(job.data, alphabet=replace(alphabet, masks=tuple(masks)))


def _same_cells(a: Alignment, b: Alignment) -> bool:
    """Whether each cell allows the same states, however it is spelt."""
    left, right = np.array(a.alphabet.masks), np.array(b.alphabet.masks)
    return all((left[x] == right[y]).all() for x, y in zip(a.codes, b.codes, strict=True))


def rank(predictions: Sequence[Prediction]) -> list[Record]:
    """The runs from the highest LOO-CV down, each with its paired differences from the first."""
    ordered = sorted(predictions, key=lambda found: -found.scores["loo"].summary["score"])
    rows = []
    for found in ordered:
        row = {"run": found.record["run"], "model": found.record["model"]}
        for name, score in found.scores.items():
            apart = score.sites - ordered[0].scores[name].sites
            row[name] = score.summary["score"]
            row[f"{name}_difference"] = float(apart.mean())
            row[f"{name}_difference_se"] = site_scores.standard_error(apart)
        rows.append(row)
    return rows
