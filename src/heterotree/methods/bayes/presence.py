"""The chain of B-bin (Höhl and Ragan 2007), whose characters say which taxa hold each word.

Its categories are summed out and no histories are drawn, so a cycle costs by the distinct
patterns alone. A state's `alpha` is the Beta shape, and its `allocation` is empty.
"""

import math
import time
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.patterns import find_patterns
from heterotree.data.tree import Tree
from heterotree.methods.bayes.cycle import move_tree
from heterotree.methods.bayes.hamiltonian import glide
from heterotree.methods.bayes.heating import move_heated
from heterotree.methods.bayes.mixture import Mixture, exchange_matrix
from heterotree.methods.bayes.move_plan import SMALL_TREE, TUNING_CYCLES, presence_plan, tuning_gain
from heterotree.methods.bayes.point import TreeProblem
from heterotree.methods.bayes.presence_engine import PresenceEngine
from heterotree.methods.bayes.sampler import Rng, TreeSampler
from heterotree.methods.bayes.scale_moves import move_scale
from heterotree.methods.bayes.start import start_point
from heterotree.methods.bayes.state import State
from heterotree.methods.likelihood.engine import Precision
from heterotree.models.bayesian import CATEGORIES, PresenceModel

_LEAST_FREQUENCY = 1e-9
_LOWER_MEDIANS = (np.arange(CATEGORIES // 2) + 0.5) / CATEGORIES
# One pattern stands for so many words that its rounding in float32 would then show in the lnL.
_MOST_SINGLE = 100_000
_SHARED_CELLS, _MOST_SHARED = 40_000, 10
_FIRST_WORDS = 5000
_FIRST_STEP, _ACCEPTANCE = 0.5, 0.8


def category_frequencies(alpha: float) -> Floats:
    """By category and state: the medians of five equal slices of Beta(alpha, alpha)."""
    low, lower = (max(f, _LEAST_FREQUENCY) for f in betaincinv(alpha, alpha, _LOWER_MEDIANS)[::-1])
    return np.array(
        [[1 - lower, lower], [1 - low, low], [0.5, 0.5], [low, 1 - low], [lower, 1 - lower]]
    )


class PresenceProblem(TreeProblem):
    """Every category makes one change per unit of length, and so does the stand-in `process`."""

    scorer: PresenceEngine

    def __init__(
        self, alignment: Alignment, model: PresenceModel, threads: int, dtype: Precision
    ) -> None:
        super().__init__(alignment, model)
        if alignment.num_sites > _MOST_SINGLE:
            dtype = np.float64
        patterns, _ = find_patterns(self.alignment)
        self.scorer = PresenceEngine(patterns, model.coding != "all", dtype, threads)
        self.shared_tries = min(max(_SHARED_CELLS // patterns.codes.size, 1), _MOST_SHARED)
        self.order = self.place = np.empty(0, np.int64)
        exchange = model.exchange, exchange_matrix(model, model.exchange)
        even, no_sites = np.full((1, 2), 0.5), np.empty(0, np.int32)
        self.process = Mixture(model, even, no_sites, *exchange, np.ones(2), 0.0)

    def rates(self, alpha: float) -> Floats:
        return category_frequencies(alpha)

    def mixture(self, state: State) -> Mixture:
        return self.process


class PresenceSampler(TreeSampler):
    problem: PresenceProblem

    def __init__(
        self,
        alignment: Alignment,
        model: PresenceModel,
        *,
        fixed_topology: bool = False,
        threads: int = 1,
        dtype: Precision = np.float32,
    ) -> None:
        self.problem = PresenceProblem(alignment, model, threads, dtype)
        taxa, patterns = self.problem.scorer.patterns.codes.shape
        super().__init__(presence_plan(taxa, patterns, self.problem.shared_tries), fixed_topology)
        self.glides, self.leaps = 2, 1 + round(taxa**0.4)

    def start(self, rng: Rng, tree: Tree | None = None) -> State:
        problem, copies = self.problem, self.plan.copies * self._free
        point = start_point(problem, problem.process, tree, copies, rng)
        power = problem.scorer.pretend(self._words(0))
        # Words say far less about this shape than sites say about a gamma shape.
        scale, _, shape = point.steps / math.sqrt(power)
        point.steps = np.array([scale, 0, min(8 * shape, 1), _FIRST_STEP])
        # From a small shape, or a tree of the wrong size, the first glide would saturate branches.
        point.alpha = rng.lognormal(2.5, 0.6)
        point.rates = problem.rates(point.alpha)
        resizing = replace(point, steps=np.array([0.3, 0, 0]))
        log_likelihood = move_scale(resizing, problem, 30, 0.0, rng) / power
        return problem.freeze(replace(point, tree=resizing.tree), 0, log_likelihood)

    def cycle(self, state: State, rng: Rng) -> State:
        problem, plan, point = self.problem, self.plan, self.problem.thaw(state)
        target, gain = problem.target(point.mixture, point.rates), tuning_gain(state.cycle)
        words, step = self._words(state.cycle + 1), point.steps[3]
        power = problem.scorer.pretend(words)
        for _ in range(self.glides):
            point.tree, chance = glide(point.tree, target, step, self.leaps, rng)
            step *= math.exp(gain * (chance - _ACCEPTANCE))
        if gain:
            # More words pin the lengths down sooner than the shape.
            narrowing = (self._words(state.cycle) / words) ** np.array([0.5, 0.25, 0.25])
            point.steps = np.append(point.steps[:3] * narrowing, step)
        began = time.perf_counter()
        # A small tree has few distant places, by which tuning would judge its sides.
        large = point.tree.topology.num_tips > SMALL_TREE
        move_tree(point, problem, plan, self._free, gain * large, rng)
        move_heated(point, problem, state.cycle, rng)
        self.topology_seconds += time.perf_counter() - began
        log_likelihood = move_scale(point, problem, plan.scalings, gain, rng) / power
        return problem.freeze(point, state.cycle + 1, log_likelihood)

    def _words(self, cycle: int) -> int:
        """While tuning, the data gain weight by degrees: a genome's would trap a chain at once."""
        words = self.problem.alignment.num_sites
        left = max(1 - cycle / (TUNING_CYCLES - 5), 0)
        return round(words * math.pow(min(_FIRST_WORDS / words, 1), left))
