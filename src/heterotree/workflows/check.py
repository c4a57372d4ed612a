"""Composition and saturation diagnostics of one alignment, as the entries of result.json."""

from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.recoding import named_scheme, recode_alignment
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import match_taxa
from heterotree.methods.likelihood.cost import Plan, plan
from heterotree.methods.parsimony.length import parsimony_length
from heterotree.models.families import is_automatic
from heterotree.models.model import Model
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics import composition
from heterotree.statistics.predictive import compare, compare_all, familywise
from heterotree.statistics.saturation import path_lengths, saturation
from heterotree.statistics.symmetry import (
    TESTS,
    PairTests,
    choose_pairs,
    count_pairs_tested,
    matched_pairs,
)
from heterotree.workflows.null import Null, draw_replicates, fit_null, sample_sites
from heterotree.workflows.select_variable import conditioned_name

LEVEL = 0.05
MIN_REPLICATES = 60  # with fewer, no simulated test could reach a third of LEVEL
MAX_REPLICATES = 10_000
_SCHEMES = {
    "dna": ("ry", "sw", "km", "agy"),
    "protein": (*(f"dayhoff{k}" for k in (6, 2, 4, 9, 12, 15, 18)), "sr4", "sr6", "kgb6"),
}


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """`tests` and `paths` have a row for each pair of `names`."""

    record: Record
    null: Null
    names: tuple[str, ...]
    tests: PairTests
    paths: Floats


def null_model(text: str, data: Alignment, threads: int | None, unfiltered: Alignment) -> str:
    """`auto` takes the data's own frequencies: LG's would fail the tests across sites.

    It also takes +ASC, where `infer` would.
    """
    unsaid = is_automatic(text) and data.alphabet.kind == "protein" and "+F" not in text.upper()
    return conditioned_name(text + "+F" * unsaid, data, threads, unfiltered)


def plan_check(
    alignment: Alignment, model: Model, has_tree: bool, replicates: int, threads: int | None
) -> Plan:
    """The steps, with a rough time and peak memory."""
    sample = sample_sites(alignment, np.random.default_rng(0))
    fit = plan(sample, model, search=False, fast=False, threads=threads)
    pairs = count_pairs_tested(alignment.num_taxa)
    steps = [
        *([] if has_tree else ["Build a parsimony tree"]),
        f"{fit.steps[0]}, on {sample.num_sites:,} sites",
        f"Simulate {replicates:,} replicates with the gaps of the data",
        f"Test {pairs:,} pairs of taxa for symmetry",
        "Measure saturation, and the steps that recodings lose",
    ]
    seconds = 4e-8 * replicates * sample.codes.size / fit.threads
    seconds += pairs * (1.5e-9 * alignment.num_sites + 1e-5)
    counts = replicates * alignment.num_taxa * alignment.alphabet.size
    memory = 4 * alignment.codes.size + 300 * pairs + 40 * counts
    return Plan(steps, fit.seconds + seconds, fit.megabytes + memory / 1e6, fit.threads)


def diagnose(
    alignment: Alignment,
    model: Model,
    tree: Tree | None,
    *,
    replicates: int,
    seed: int,
    threads: int,
    monitor: Monitor,
) -> Diagnosis:
    """Run every diagnostic. `model` is the hypothesis under test."""
    data = alignment.by_name()
    rng = np.random.default_rng([seed, 0])
    sample = sample_sites(data, rng)
    if sample.num_sites < data.num_sites:
        monitor.note(f"The fit and the simulations use {sample.num_sites:,} of the sites.")
    null = fit_null(sample, model, tree, seed, threads, monitor)
    statistics, simulated = draw_replicates(sample, null, replicates, seed, threads, monitor)
    by_taxon, by_site = composition.state_counts(sample)
    checks = compare_all(composition.composition_statistics(by_taxon, by_site), statistics)
    taxa = describe_taxa(data, by_taxon, simulated)

    tests = matched_pairs(data, choose_pairs(data.num_taxa, rng))
    symmetry = _symmetry(data.names, tests)
    paths = path_lengths(match_taxa(null.plain_tree, data.names), tests.pairs)

    # Bonferroni over three tests: of a spread among all taxa, of one odd taxon, and of one pair.
    stuart = symmetry["stuart"]["least_p_adjusted"]
    parts = {
        "chi2": checks["chi2"]["p"],
        "taxon": min(taxon["p_adjusted"] for taxon in taxa),
        "stuart": 1.0 if stuart is None else stuart,
    }
    if model.lineages is not None:  # Stuart's test knows no hypothesis but homogeneity
        del parts["stuart"]
        parts["residual"] = _residual_test(by_taxon, simulated)
    p = min(len(parts) * min(parts.values()), 1.0)
    deviant = [taxon["name"] for taxon in taxa if p <= LEVEL and taxon["p_adjusted"] <= LEVEL]
    steps = parsimony_length(sample, null.tree)
    record = {
        "verdict": {"heterogeneous": p <= LEVEL, "p": p, "tests": parts, "taxa": deviant},
        "checks": checks,
        "homogeneous_model": model.lineages is None,
        "replicates": replicates,
        "simulated_sites": sample.num_sites,
        "taxa": taxa,
        "symmetry": symmetry,
        "saturation": saturation(paths, tests.distances),
        "length": steps,
        "recodings": {
            name: _recoding(name, sample, null.tree, steps, by_taxon, simulated)
            for name in _SCHEMES.get(data.alphabet.kind, ())
        },
    }
    return Diagnosis(record, null, data.names, tests, paths)


def _residual_test(observed: Ints, simulated: Ints) -> float:
    """The p of the taxa's distances from the compositions that the model expects of each.

    Foster's test sums all the differences among taxa, so that large ones which the model follows
    hide those that it does not.
    """
    apart = composition.departures(np.concatenate([observed[None], simulated]))
    pooled = composition.frequencies(observed.sum(axis=0) + 1)
    weights = observed.sum(axis=1, keepdims=True) / pooled
    first, *others = (np.square(apart - apart.mean(axis=0)) * weights).sum(axis=(1, 2))
    return compare(first, others)["p"]


def describe_taxa(data: Alignment, sampled: Ints, simulated: Ints) -> list[Record]:
    """Each taxon's composition over all sites and its test, with the largest shift first."""
    # Distances are much less skewed than their squares, so one limit suits all taxa.
    observed, null = (np.sqrt(composition.squared_departures(c)) for c in (sampled, simulated))
    z, adjusted = familywise(observed, null)
    varies = null.std(axis=0) > 1e-9
    counts, states = composition.state_counts(data)[0], data.alphabet.states
    shares, apart = composition.frequencies(counts), composition.departures(counts)
    taxa: list[Record] = [
        {
            "name": name,
            "sites": int(counts[row].sum()),
            "shift": float(np.abs(apart[row]).sum() / 2),
            "z": float(z[row]) if varies[row] else None,
            "p_adjusted": float(adjusted[row]),
            "most_over": states[apart[row].argmax()] if apart[row].any() else None,
            "most_under": states[apart[row].argmin()] if apart[row].any() else None,
            "frequencies": dict(zip(states, shares[row].tolist(), strict=True)),
        }
        for row, name in enumerate(data.names)
    ]
    return sorted(taxa, key=lambda taxon: -taxon["shift"])


def _symmetry(names: tuple[str, ...], tests: PairTests) -> Record:
    farthest = int(np.nan_to_num(tests.distances, nan=-1).argmax())
    record: Record = {
        "pairs": len(tests.pairs),
        "all_pairs": 2 * len(tests.pairs) == len(names) * (len(names) - 1),
        "most_divergent_pair": [names[taxon] for taxon in tests.pairs[farthest]],
    }
    for name, p, adjusted in zip(TESTS, tests.p.T, tests.adjusted.T, strict=True):
        tested = int(np.count_nonzero(~np.isnan(p)))
        record[name] = {
            "tested": tested,
            "significant": int(np.count_nonzero(p < LEVEL)),
            "significant_adjusted": int(np.count_nonzero(adjusted <= LEVEL)),
            "least_p_adjusted": float(np.nanmin(adjusted)) if tested else None,
            "most_divergent_p": None if np.isnan(p[farthest]) else float(p[farthest]),
        }
    return record


def _recoding(
    name: str, data: Alignment, tree: Tree, steps: int, by_taxon: Ints, simulated: Ints
) -> Record:
    """The steps that a scheme loses, and Foster's test on data and replicates recoded alike."""
    scheme = named_scheme(name, data.alphabet)
    length = parsimony_length(recode_alignment(data, scheme), tree)
    states = np.arange(data.alphabet.size, dtype=np.uint8)[None]
    bins = recode_alignment(replace(data, names=data.names[:1], codes=states), scheme)
    merge = np.arange(bins.alphabet.size) == bins.codes.T
    observed, *null = (composition.chi_square(counts @ merge) for counts in (by_taxon, *simulated))
    return {
        "length": length,
        "lost": 1 - length / steps if steps else None,
        "chi2": compare(observed, null),
    }
