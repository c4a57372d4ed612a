"""The Markov chain, as pure functions of a state and a random generator."""

import time

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.data.tree import Tree
from heterotree.methods.bayes import readings
from heterotree.methods.bayes.cycle import move_tree, move_with_histories
from heterotree.methods.bayes.heating import drop_if_idle, move_heated
from heterotree.methods.bayes.move_plan import TUNING_CYCLES, usual_plan
from heterotree.methods.bayes.point import Problem
from heterotree.methods.bayes.scale_moves import move_scale
from heterotree.methods.bayes.start import start_point
from heterotree.methods.bayes.state import State
from heterotree.methods.likelihood.engine import Precision
from heterotree.models.bayesian import BayesModel
from heterotree.models.process import Process

Rng = np.random.Generator


class Sampler:
    """One alignment of three or more taxa, under one model. No result depends on `threads`."""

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
        self.plan = usual_plan(model, alignment.num_taxa, alignment.num_sites)
        self.columns = readings.trace_columns(model)
        self.topology_seconds = 0.0
        self._free = not fixed_topology and alignment.num_taxa > 3

    def start(self, rng: Rng, tree: Tree | None = None) -> State:
        point = start_point(self.problem, tree, self.plan.copies * self._free, rng)
        return self.problem.freeze(point, 0, move_scale(point, self.problem, 0, 0.0, rng))

    def cycle(self, state: State, rng: Rng) -> State:
        problem, plan, point = self.problem, self.plan, self.problem.thaw(state)
        gain = (state.cycle + 2) ** -0.5 if state.cycle < TUNING_CYCLES else 0.0
        move_with_histories(point, problem, plan, rng)
        began = time.perf_counter()
        move_tree(point, problem, plan, self._free, gain, rng)
        move_heated(point, problem, state.cycle, gain > 0, rng)
        if state.cycle == TUNING_CYCLES - 1:
            drop_if_idle(point)
        self.topology_seconds += time.perf_counter() - began
        log_likelihood = move_scale(point, problem, plan.scalings, gain, rng)
        return problem.freeze(point, state.cycle + 1, log_likelihood)

    def values(self, state: State) -> tuple[float, ...]:
        """One for each of `columns`."""
        values = readings.trace_values(state, self.problem.mixture(state))
        return tuple(float(values[name]) for name in self.columns)

    def tree(self, state: State) -> Tree:
        """Unrooted, with lengths in expected substitutions."""
        lengths = state.lengths * self.problem.mixture(state).speed
        tree = PlantedTree(Topology(state.parent, state.kids), lengths)
        return tree.to_tree(self.problem.alignment.names)

    def site_log_likelihoods(self, state: State, rng: Rng) -> Floats:
        return readings.site_log_likelihoods(self.problem.thaw(state), self.problem, rng)

    def replicate_setup(self, state: State, rng: Rng) -> tuple[Tree, Process, Ints]:
        """What a posterior predictive replicate is drawn from, with each site's class."""
        point = self.problem.thaw(state)
        tree = point.tree.to_tree(self.problem.alignment.names)
        return tree, *readings.fitted_process(point, self.problem, rng)
