"""The Markov chain, as pure functions of a state and a random generator."""

import time
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.data.tree import Tree
from heterotree.methods.bayes import readings
from heterotree.methods.bayes.cycle import move_tree, move_with_histories
from heterotree.methods.bayes.heating import move_heated
from heterotree.methods.bayes.move_plan import MovePlan, tuning_gain, usual_plan
from heterotree.methods.bayes.point import TreeProblem
from heterotree.methods.bayes.problem import Problem
from heterotree.methods.bayes.scale_moves import move_scale
from heterotree.methods.bayes.start import start_mixture, start_point
from heterotree.methods.bayes.state import State
from heterotree.methods.likelihood.engine import Precision
from heterotree.models.bayesian import BayesModel, PresenceModel
from heterotree.models.process import Process

Rng = np.random.Generator


class TreeSampler(ABC):
    """One alignment of three or more taxa, under one model. No result depends on `threads`."""

    problem: TreeProblem

    def __init__(self, plan: MovePlan, fixed_topology: bool) -> None:
        self.plan = plan
        self.columns = readings.trace_columns(self.problem.model)
        self.topology_seconds = 0.0
        self._free = not fixed_topology and self.problem.alignment.num_taxa > 3

    @abstractmethod
    def start(self, rng: Rng, tree: Tree | None = None) -> State: ...

    @abstractmethod
    def cycle(self, state: State, rng: Rng) -> State: ...

    def values(self, state: State) -> tuple[float, ...]:
        """One for each of `columns`."""
        values = readings.trace_values(state, self.problem.mixture(state))
        return tuple(float(values[name]) for name in self.columns)

    def tree(self, state: State) -> Tree:
        """Unrooted, with lengths in expected substitutions."""
        lengths = state.lengths * self.problem.mixture(state).speed
        tree = PlantedTree(Topology(state.parent, state.kids), lengths)
        return tree.to_tree(self.problem.alignment.names)


class Sampler(TreeSampler):
    """For every model but B-bin."""

    problem: Problem

    def __init__(
        self,
        alignment: Alignment,
        model: BayesModel,
        *,
        fixed_topology: bool = False,
        partial_ambiguity: bool = False,
        threads: int = 1,
        dtype: Precision = np.float32,
    ) -> None:
        self.problem = Problem(alignment, model, partial_ambiguity, threads, dtype)
        super().__init__(usual_plan(model, *alignment.codes.shape), fixed_topology)

    def start(self, rng: Rng, tree: Tree | None = None) -> State:
        mixture = start_mixture(self.problem, rng)
        point = start_point(self.problem, mixture, tree, self.plan.copies * self._free, rng)
        return self.problem.freeze(point, 0, move_scale(point, self.problem, 0, 0.0, rng))

    def cycle(self, state: State, rng: Rng) -> State:
        problem, plan, point = self.problem, self.plan, self.problem.thaw(state)
        gain = tuning_gain(state.cycle)
        move_with_histories(point, problem, plan, rng)
        began = time.perf_counter()
        move_tree(point, problem, plan, self._free, gain, rng)
        move_heated(point, problem, state.cycle, rng)
        self.topology_seconds += time.perf_counter() - began
        log_likelihood = move_scale(point, problem, plan.scalings, gain, rng)
        return problem.freeze(point, state.cycle + 1, log_likelihood)

    def site_log_likelihoods(self, state: State, rng: Rng) -> Floats:
        return readings.site_log_likelihoods(self.problem.thaw(state), self.problem, rng)

    def replicate_setup(self, state: State, rng: Rng) -> tuple[Tree, Process, Ints]:
        """What a posterior predictive replicate is drawn from, with each site's class."""
        point = self.problem.thaw(state)
        tree = point.tree.to_tree(self.problem.alignment.names)
        return tree, *readings.fitted_process(point, self.problem, rng)


def make_sampler(
    alignment: Alignment,
    model: BayesModel,
    *,
    fixed_topology: bool,
    partial_ambiguity: bool,
    threads: int,
    dtype: Precision,
) -> TreeSampler:
    shared: dict[str, Any] = {"fixed_topology": fixed_topology, "threads": threads, "dtype": dtype}
    if not isinstance(model, PresenceModel):
        return Sampler(alignment, model, partial_ambiguity=partial_ambiguity, **shared)
    from heterotree.methods.bayes.presence import PresenceSampler  # loads SciPy

    return PresenceSampler(alignment, model, **shared)
