"""The two jobs of maximum likelihood: fit a given tree, and search for the best one."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.patterns import find_patterns
from heterotree.data.planted import plant_rooted, plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, match_taxa, unroot
from heterotree.kernels.compiler import announcing
from heterotree.methods.likelihood import homogeneous, nonhomogeneous
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.independent import Searches
from heterotree.methods.likelihood.mixture_problems import MixtureProblem, SiteProblem
from heterotree.methods.likelihood.partitioned import PartitionedProblem
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.likelihood.scored import Scored
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.models.mixture import MixtureModel, SiteModel
from heterotree.models.model import Model
from heterotree.models.partitioned import PartitionedModel
from heterotree.runs.monitor import Monitor


@lru_cache(1)
def _thread_pools(_modules: int) -> ThreadpoolController:
    """Finding them takes a fifth of a small fit, and only an import can bring another."""
    return ThreadpoolController()


@contextmanager
def computing(monitor: Monitor) -> Iterator[None]:
    # BLAS threads would compete with ours, and make rounding depend on their number.
    with announcing(monitor.note), _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


def make_problem(alignment: Alignment, model: Model, threads: int | None) -> Problem:
    if isinstance(model, PartitionedModel):
        return PartitionedProblem(alignment, model, threads)
    if isinstance(model, MixtureModel):
        return MixtureProblem(alignment, model, threads)
    if isinstance(model, SiteModel):
        return SiteProblem(alignment, model, threads)
    return Problem(alignment, model, threads)


def scored_of(problem: Problem, model: Model, fit: Fit) -> Scored:
    """The state that a fit reports. With lineages it goes with `problem.rooted()`."""
    tree = match_taxa(fit.tree, problem.names)
    if model.lineages is None:
        return Scored(plant_tree(unroot(tree))[0], model, fit.values, fit.log_likelihood)
    assert tree.compositions is not None
    planted, node = plant_rooted(tree)
    shifts = model.lineages.axes.project(model.aims(fit.values, tree.compositions[node]))
    traits = model.lineages.nearest_traits(fit.values, shifts)
    planted = replace(planted, lengths=np.nan_to_num(planted.lengths), traits=traits)
    return Scored(planted, model, fit.values, fit.log_likelihood)


def fit_tree(
    alignment: Alignment,
    model: Model,
    tree: Tree,
    *,
    keep_lengths: bool = False,
    all_roots: bool = False,
    root_interval: bool = True,
    threads: int | None,
    monitor: Monitor,
    key: str = "fit",
) -> Fit:
    """Fit the model, and unless `keep_lengths` the lengths, on `tree`. Polytomies stay.

    A non-homogeneous model keeps a rooted tree's root, and searches for an unrooted one's.
    """
    with computing(monitor):
        problem = make_problem(alignment, model, threads)
        if model.lineages is None:
            return homogeneous.fit(problem, model, tree, keep_lengths, monitor, key)
        analysis = nonhomogeneous.Analysis(problem, model, all_roots, monitor, key, root_interval)
        return analysis.fit(tree, keep_lengths)


def search_tree(
    alignment: Alignment,
    model: Model,
    *,
    start: Sequence[Tree] = (),
    outgroup: Sequence[str] | None = None,
    constraint: Tree | None = None,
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
    with computing(monitor):
        build = partial(_constrained_problem, alignment, model, constraint)
        problem = build(threads)
        if model.lineages is None:
            searches = Searches(build, model, start, fast, seed, runs)
            best, traces = searches.best(problem, threads, monitor)
            fit = homogeneous.finish_search(problem, best, monitor)
        else:
            analysis = nonhomogeneous.Analysis(problem, model, all_roots, monitor, "lineages")
            seeds = [(seed, run) for run in range(runs)]
            fit, traces = analysis.search(start, outgroup, fast, seeds)
        return replace(fit, search={"runs": [{"log_likelihoods": trace} for trace in traces]})


def _constrained_problem(
    alignment: Alignment, model: Model, constraint: Tree | None, threads: int | None
) -> Problem:
    problem = make_problem(alignment, model, threads)
    problem.constraint = constraint
    return problem


def guide_fit(
    alignment: Alignment,
    model: MixtureModel,
    tree: Tree | None,
    seed: tuple[int, int],
    threads: int | None,
    monitor: Monitor,
) -> tuple[Floats, Floats]:
    """A mixture's values, and each site's posterior mean profile, on `tree` or a quick one."""
    with computing(monitor):
        problem = MixtureProblem(alignment, model, threads)
        if tree is None:
            planted = homogeneous.search(problem, model.plain, (), True, [seed], monitor)[0].tree
        else:
            planted = plant_tree(canonical(unroot(tree)))[0]
        fitter = Fitter(problem.quick_engine(), monitor, "guide")
        best = fitter.fit(fitter.with_usable_lengths(planted, model.plain), model, 0.1)
        profiles = problem.settle(best)[2].T @ model.profiles(best.values)
        return best.values, profiles[problem.pattern_of_site]


def quick_tree(alignment: Alignment, rng: np.random.Generator, monitor: Monitor) -> Tree:
    """A parsimony tree, for where the topology need only be about right."""
    with computing(monitor):
        alignment = alignment.by_name()
        patterns, _ = find_patterns(alignment)
        return Fitch(patterns, patterns.weights).build_tree(rng).to_tree(alignment.names)
