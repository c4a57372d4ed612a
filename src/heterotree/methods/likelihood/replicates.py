"""Search resampled data afresh, for the standard bootstrap and the jackknives."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.planted import PlantedTree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import prune
from heterotree.methods.likelihood import homogeneous, nonhomogeneous
from heterotree.methods.likelihood.analysis import make_problem, scored_of
from heterotree.methods.likelihood.mixture_problems import MixtureProblem
from heterotree.methods.likelihood.mixture_search import climb_exactly
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.result import MIN_LENGTH, Fit
from heterotree.methods.likelihood.sharing import for_many
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor, State
from heterotree.runs.saved import map_saved
from heterotree.statistics.node_splits import collapse
from heterotree.statistics.resampling import Resampler, Scheme

_LEAST_CHANGES = 0.1  # expected over all sites: a branch with fewer counts as of length zero


@dataclass(frozen=True, eq=False)
class Job:
    """A fitted tree whose support is wanted, and what held its search."""

    alignment: Alignment
    model: Model
    fit: Fit
    seed: int
    constraint: Tree | None = None
    outgroup: list[str] | None = None

    def problem(self, threads: int | None) -> Problem:
        problem = make_problem(self.alignment, self.model, threads)
        problem.constraint = self.constraint
        return problem

    def resampler(self) -> Resampler:
        parts = [part.sites for part in getattr(self.model, "parts", ())]
        return Resampler(self.alignment.num_sites, self.seed, parts or None)


def as_numbered(problem: Problem, planted: PlantedTree) -> Tree:
    """A tree whose nodes have the planted one's numbers. A root's marker has no name."""
    top = planted.topology.num_nodes - 1
    parent = np.concatenate([[top], planted.topology.parent[1:-1], [-1]])
    lengths = np.concatenate([planted.lengths[-1:], planted.lengths[1:-1], [np.nan]])
    names = problem.names if planted.traits is None else ("", *problem.names)
    return Tree(names, parent, lengths, ("",) * len(parent))


def least_length(tree: Tree, sites: float, ascertained: bool) -> float:
    """A shorter branch counts as of length zero.

    Under +ASC lengths are also per site left out, and of all sites at most the tree's length vary.
    """
    share = min(float(np.nansum(tree.lengths)), 1.0) if ascertained else 1.0
    return max(_LEAST_CHANGES * share / sites, 1.001 * MIN_LENGTH)


def replicate_tree(
    problem: Problem, planted: PlantedTree, sites: float, ascertained: bool = False
) -> Tree:
    """Unrooted, and with polytomies where the replicate does not resolve the tree."""
    tree = as_numbered(problem, planted)
    if planted.traits is not None:
        tree = prune(tree, problem.names)
    return collapse(tree, tree.lengths < least_length(tree, sites, ascertained), problem.constraint)


class _Searcher:
    """A replicate's search is that of `infer` without its escapes.

    Only a mixture's sees the best tree, on which its stand-in is made. The mixture itself then
    decides the close calls.
    """

    def __init__(self, job: Job, threads: int | None) -> None:
        self.problem, self._model = job.problem(threads), job.model
        self._resampler, self._outgroup = job.resampler(), job.outgroup
        if isinstance(self.problem, MixtureProblem) and job.model.lineages is None:
            self._best = scored_of(self.problem, job.model, job.fit)
            self._near, self._held = self.problem.near_problem(self._best)

    def search(self, task: tuple[Scheme, int]) -> State:
        (scheme, replicate), model, silent = task, self._model, Monitor()
        weights = self._resampler.pattern_weights(self.problem.pattern_of_site, replicate, scheme)
        problem = self.problem.reweighted(weights)
        seeds = [(int(self._resampler.stream(replicate, scheme).integers(2**31)), 0)]
        quick = partial(
            homogeneous.search, start=(), fast=True, seeds=seeds, monitor=silent, patience=0
        )
        if model.lineages is None and isinstance(problem, MixtureProblem):
            rough, _ = quick(self._near.reweighted(weights), self._held.model)
            tree = climb_exactly(problem, self._best.with_tree(rough.tree))
        elif model.lineages is None:
            tree = quick(problem, model)[0].tree
        else:
            analysis = nonhomogeneous.Analysis(problem, model, False, silent, "")
            best, _ = analysis.explore((), self._outgroup, True, seeds, patience=0)
            # Otherwise replicates would lean towards their start, the homogeneous model's tree.
            tree = analysis.climb_neighbours(best, self._outgroup is not None).tree
        return {**tree.to_state(), "sites": float(np.sum(weights))}


def search_replicates(
    job: Job, scheme: Scheme, count: int, threads: int | None, monitor: Monitor
) -> list[Tree]:
    """The tree of each replicate. Neither `threads` nor an interruption changes any."""
    here = _Searcher(job, threads)
    tasks = {f"{scheme}/{replicate}": (scheme, replicate) for replicate in range(count)}
    show = partial(monitor.progress, f"{scheme.capitalize()} replicates", total=count)
    with for_many(partial(_Searcher, job), here, threads, job.alignment.codes.size) as executor:
        states = map_saved(executor, _Searcher.search, tasks, monitor, show)
    return [
        replicate_tree(here.problem, PlantedTree.from_state(s), s["sites"], job.model.ascertainment)
        for s in states
    ]
