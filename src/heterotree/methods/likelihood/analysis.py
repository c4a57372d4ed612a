"""The two jobs of maximum likelihood: fit a given tree, and search for the best one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools
from heterotree.data.planted import PlantedTree, plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, prune, unroot
from heterotree.kernels.compiler import announcing
from heterotree.methods.likelihood.duplicates import Duplicates
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.likelihood.scored import Scored
from heterotree.methods.likelihood.search import Search
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

_OPENED = 1e-6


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
    threads: int | None,
    monitor: Monitor,
    key: str = "fit",
) -> Fit:
    """Fit the model, and unless `keep_lengths` the lengths, on `tree`. Polytomies stay."""
    with _computing(monitor):
        problem = Problem(alignment, model, threads)
        tree = canonical(unroot(tree))
        planted, branch, _ = plant_tree(tree)
        free = (branch >= 0) & (not keep_lengths)
        fitter = Fitter(problem.quick_engine(problem.patterns), monitor, key, free)
        if keep_lengths:
            planted = _open_impossible_branches(problem, planted, branch >= 0, monitor)
        else:
            planted = fitter.with_usable_lengths(planted, model)
        best = Scored.unscored(planted, model, model.start)
        if free.any() or len(model.start):
            best = fitter.fit(planted, model, 0.002)
            best = replace(fitter, engine=problem.exact_engine).polish(best, model)
        lengths = np.full(tree.num_nodes, np.nan)
        lengths[branch[branch >= 0]] = best.tree.lengths[branch >= 0]
        return problem.report(best, replace(tree, lengths=lengths), int(free.sum()))


def _open_impossible_branches(
    problem: Problem, tree: PlantedTree, real: Bools, monitor: Monitor
) -> PlantedTree:
    """Zero lengths are kept, unless sequences differ across them, which has probability zero."""
    closed = real & (tree.lengths == 0)
    if not closed.any():
        return tree
    opened = tree.with_lengths(np.where(closed, _OPENED, tree.lengths))
    spectrum = Scored.unscored(tree, problem.model, problem.model.start).spectrum
    as_given, as_opened = (
        evaluate(problem.exact_engine, each, spectrum).pattern_log_likelihoods
        for each in (tree, opened)
    )
    if (as_opened - as_given).max() < 100:  # the engine charges an impossible change about 200
        return tree
    monitor.warn(
        "Sequences differ across branches of length 0, which has no likelihood. "
        f"All {closed.sum()} such branches are given length {_OPENED}."
    )
    return opened


def search_tree(
    alignment: Alignment,
    model: Model,
    *,
    start: Sequence[Tree] = (),
    fast: bool = False,
    runs: int = 1,
    seed: int,
    threads: int | None,
    monitor: Monitor,
) -> Fit:
    """The best tree found from the `start` trees, or else from parsimony and BIONJ trees."""
    with _computing(monitor):
        problem = Problem(alignment, model, threads)
        duplicates = Duplicates(problem.patterns)
        names = [problem.names[taxon] for taxon in duplicates.kept]
        if copies := len(problem.names) - len(names):
            monitor.note(f"Identical sequences set aside, to be put beside their twins: {copies}.")
        starts = [plant_tree(canonical(prune(unroot(tree), names)))[0] for tree in start]
        engine = problem.quick_engine(duplicates.patterns)
        searches = [
            Search(engine, model, (seed, run), monitor, f"search{run}").run(starts, fast)
            for run in range(runs)
        ]
        best = max((end for end, _ in searches), key=lambda end: end.log_likelihood)
        if model.nested():  # on the final tree another peak of the model may be the highest
            refitted = Fitter(engine, monitor, "refit").fit(best.tree, model, 0.002)
            best = max(best, refitted, key=lambda end: end.log_likelihood)
        statistics = {"runs": [{"log_likelihoods": trace} for _, trace in searches]}
        best = best.with_tree(duplicates.restore(best.tree))
        best = Fitter(problem.exact_engine, monitor, "final").polish(best, model)
        tree = canonical(best.tree.to_tree(problem.names))
        return replace(problem.report(best, tree, tree.num_nodes - 1), search=statistics)
