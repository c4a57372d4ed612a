"""The two jobs of maximum likelihood: fit a given tree, and search for the best one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from heterotree.data.alignment import Alignment
from heterotree.data.patterns import find_patterns
from heterotree.data.tree import Tree
from heterotree.kernels.compiler import announcing
from heterotree.methods.likelihood import homogeneous, nonhomogeneous
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor


@contextmanager
def _computing(monitor: Monitor) -> Iterator[None]:
    # BLAS threads would compete with ours, and make rounding depend on their number.
    with announcing(monitor.note), threadpool_limits(1, "blas"):
        yield


def fit_tree(
    alignment: Alignment,
    model: Model,
    tree: Tree,
    *,
    keep_lengths: bool = False,
    all_roots: bool = False,
    threads: int | None,
    monitor: Monitor,
    key: str = "fit",
) -> Fit:
    """Fit the model, and unless `keep_lengths` the lengths, on `tree`. Polytomies stay.

    A non-homogeneous model keeps a rooted tree's root, and searches for an unrooted one's.
    """
    with _computing(monitor):
        problem = Problem(alignment, model, threads)
        if model.lineages is None:
            return homogeneous.fit(problem, model, tree, keep_lengths, monitor, key)
        analysis = nonhomogeneous.Analysis(problem, model, all_roots, monitor, key)
        return analysis.fit(tree, keep_lengths)


def search_tree(
    alignment: Alignment,
    model: Model,
    *,
    start: Sequence[Tree] = (),
    outgroup: Sequence[str] | None = None,
    all_roots: bool = False,
    fast: bool = False,
    runs: int = 1,
    seed: int,
    threads: int | None,
    monitor: Monitor,
) -> Fit:
    """The best tree found from the `start` trees, or else from parsimony and BIONJ trees.

    Only a non-homogeneous model heeds `outgroup`, which is then one of the root's two clades.
    """
    with _computing(monitor):
        problem, seeds = Problem(alignment, model, threads), [(seed, run) for run in range(runs)]
        if model.lineages is None:
            best, traces = homogeneous.search(problem, model, start, fast, seeds, monitor)
            fit = homogeneous.finish_search(problem, best, monitor)
        else:
            analysis = nonhomogeneous.Analysis(problem, model, all_roots, monitor, "lineages")
            fit, traces = analysis.search(start, outgroup, fast, seeds)
        return replace(fit, search={"runs": [{"log_likelihoods": trace} for trace in traces]})


def quick_tree(alignment: Alignment, rng: np.random.Generator, monitor: Monitor) -> Tree:
    """A parsimony tree, for where the topology need only be about right."""
    with _computing(monitor):
        alignment = alignment.take_taxa(np.argsort(alignment.names))
        patterns, _ = find_patterns(alignment)
        return Fitch(patterns, patterns.weights).build_tree(rng).to_tree(alignment.names)
