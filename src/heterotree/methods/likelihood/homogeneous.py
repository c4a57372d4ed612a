"""Fits and searches under a homogeneous model, where the root does not matter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Bools
from heterotree.data.planted import PlantedTree, plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, prune, unroot
from heterotree.methods.likelihood.constrained import set_twins_aside
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.result import MAX_LENGTH, Fit
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.methods.likelihood.search import Search
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

_OPENED = 1e-6
OPEN_START = 1e-4  # the least length that a warm start gives a free branch


def fit(
    problem: Problem,
    model: Model,
    tree: Tree,
    keep_lengths: bool,
    monitor: Monitor,
    key: str,
    near: Scored | None = None,
) -> Fit:
    """`near` is a fit on another tree. Starting from it saves the search for the model's peak."""
    tree = canonical(unroot(tree))
    planted, branch, _ = plant_tree(tree)
    free = (branch >= 0) & (not keep_lengths)
    if near is None:
        best = fit_planted(problem, model, planted, branch >= 0, keep_lengths, monitor, key)
    elif keep_lengths:
        best = _open_impossible_branches(problem, near.with_tree(planted), branch >= 0, monitor)
    else:
        best = _fit_from(near, planted, Fitter(problem.quick_engine(), monitor, key, free))
    if free.any() or len(model.start):
        best = Fitter(problem.exact_engine, monitor, key, free).polish(best)
    lengths = np.full(tree.num_nodes, np.nan)
    lengths[branch[branch >= 0]] = best.tree.lengths[branch >= 0]
    return problem.report(best, replace(tree, lengths=lengths, compositions=None), int(free.sum()))


def _fit_from(near: Scored, tree: PlantedTree, fitter: Fitter) -> Scored:
    """Start with the tree's own lengths or, if they suit it better, with those of `near`."""
    match, known = tree.topology.find_splits_in(near.tree.topology), near.tree.lengths
    borrowed = np.where(match < 0, np.median(known) / 2, known[match])
    own = np.where(np.isnan(tree.lengths), borrowed, tree.lengths)
    trees = [
        tree.with_lengths(t.clip(OPEN_START, MAX_LENGTH / 5) * fitter.free) for t in (own, borrowed)
    ]
    tree = max(trees, key=lambda t: evaluate(fitter.engine, t, near.spectrum).log_likelihood)
    # The lengths go first, since the values would otherwise make up for their faults.
    start = optimize(fitter.engine, near.with_tree(tree), free=fitter.free, tolerance=0.5, steps=20)
    return fitter.run(start, "warm", 0.002)


def fit_planted(
    problem: Problem,
    model: Model,
    tree: PlantedTree,
    real: Bools,
    keep_lengths: bool,
    monitor: Monitor,
    key: str,
    tolerance: float = 0.002,
) -> Scored:
    """All but the last digits. Branches that are not `real` stay at zero."""
    fitter = Fitter(problem.quick_engine(), monitor, key, real & (not keep_lengths))
    if not keep_lengths:
        return fitter.fit(fitter.with_usable_lengths(tree, model), model, tolerance)
    start = _open_impossible_branches(problem, Scored(tree, model, model.start), real, monitor)
    return fitter.fit(start.tree, model, tolerance) if len(model.start) else start


def _open_impossible_branches(
    problem: Problem, given: Scored, real: Bools, monitor: Monitor
) -> Scored:
    """Zero lengths are kept, unless sequences differ across them, which has probability zero."""
    tree = given.tree
    closed = real & (tree.lengths == 0)
    if not closed.any():
        return given
    opened = tree.with_lengths(np.where(closed, _OPENED, tree.lengths))
    as_given, as_opened = (
        evaluate(problem.exact_engine, each, given.spectrum).pattern_log_likelihoods
        for each in (tree, opened)
    )
    if (as_opened - as_given).max() < 100:  # the engine charges an impossible change about 200
        return given
    monitor.warn(
        "Sequences differ across branches of length 0, which has no likelihood. "
        f"All {closed.sum()} such branches are given length {_OPENED}."
    )
    return given.with_tree(opened)


def search(
    problem: Problem,
    model: Model,
    start: Sequence[Tree],
    fast: bool,
    seeds: Sequence[tuple[int, int]],
    monitor: Monitor,
    patience: int = 3,
) -> tuple[Scored, list[list[float]]]:
    """The best tree of a run with each of `seeds`, and each run's trace."""
    duplicates, constraint = set_twins_aside(problem)
    names = [problem.names[taxon] for taxon in duplicates.kept]
    if (copies := len(problem.names) - len(names)) and seeds[0][1] == 0:
        monitor.note(f"Identical sequences set aside, to be put beside their twins: {copies}.")
    starts = [plant_tree(canonical(prune(unroot(tree), names)))[0] for tree in start]
    engine = problem.quick_engine(duplicates.patterns)
    runs = (Search(engine, seed, monitor, fast, constraint) for seed in seeds)
    ends, traces = zip(*(run.unrooted(model, starts, patience) for run in runs), strict=True)
    best = best_of(*ends)
    if model.nested():  # on the final tree another peak of the model may be the highest
        key = f"refit{seeds[0][1]}"
        best = best_of(best, Fitter(engine, monitor, key).fit(best.tree, model, 0.02))
    return best.with_tree(duplicates.restore(best.tree)), list(traces)


def finish_search(problem: Problem, best: Scored, monitor: Monitor) -> Fit:
    best = Fitter(problem.exact_engine, monitor, "final").polish(best)
    tree = canonical(best.tree.to_tree(problem.names))
    return problem.report(best, tree, tree.num_nodes - 1)
