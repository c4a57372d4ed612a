"""The tree search: starts, cycles of escapes from the best tree so far, and when to stop.

A search is a list of steps, each a function of the best tree so far and of a random stream that
depends only on the step's number. So any step is a point to resume from.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from heterotree.data.planted import PlantedTree
from heterotree.methods.distance.joining import bionj_tree, jukes_cantor_distances
from heterotree.methods.likelihood.climb import NARROW, USUAL, WIDE, Climber
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.gradient import mean_rates
from heterotree.methods.likelihood.optimize import Scored, optimize
from heterotree.methods.likelihood.patches import open_length
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

Step = Callable[[Climber, Scored], Scored]

_PROGRESS = 0.1  # a cycle that gains less lnL has found nothing
_MAX_BIONJ_TAXA = 3000  # its time grows with the cube


class Search:
    """One run of the search. Its checkpoints go under `key`."""

    def __init__(
        self, engine: Engine, model: Model, seed: Sequence[int], monitor: Monitor, key: str
    ) -> None:
        self.engine, self.model, self.seed = engine, model, seed
        self.monitor, self.key = monitor, key

    def run(self, starts: Sequence[PlantedTree], fast: bool) -> tuple[Scored, dict[str, Any]]:
        """The best tree found, and statistics of the search."""
        engine, model, monitor = self.engine, self.model, self.monitor
        first = starts[0] if starts else Fitch(engine.patterns, engine.weights).build_tree(self._rng(0))
        fitter = Fitter(engine, monitor, f"{self.key}/start")
        pilot = fitter.fit(fitter.with_usable_lengths(first, model), model, 0.5)
        if pilot.tree.topology.num_tips == 3:
            return pilot, {"cycles": 0, "last_gain_in_cycle": 0}
        self._guide_weights = engine.weights * _step_costs(engine, pilot)
        guide = Fitch(engine.patterns, self._guide_weights)

        opening: list[Step] = [_climb, self._refit]
        opening += [partial(self._start_from, tree) for tree in starts[1:]]
        if not starts and guide.taxa <= _MAX_BIONJ_TAXA and not fast:
            opening.append(self._start_from_bionj)
        opening += [_climb_widely, Climber.retry_near_misses, self._refit]
        cycle: list[Step] = [self._parsimony_ratchet] * 8
        cycle += [self._deep_ratchet, self._likelihood_ratchet, self._start_afresh]
        closing: list[Step] = [self._refit, _climb_widely, Climber.retry_near_misses]

        state = monitor.restore(self.key) or {
            "best": pilot.to_state(),
            "cycle": 0,
            "step": 0,
            "before": pilot.log_likelihood,
            "last_gain": 0,
        }
        best = Scored.from_state(state["best"], model)
        while state["cycle"] <= (last := 1 if fast else _last_cycle(state["last_gain"])):
            number, index = state["cycle"], state["step"]
            steps = cycle if number else opening
            gained = best.log_likelihood > state["before"] + _PROGRESS
            if number and state.get("closing"):
                steps = steps + closing
            monitor.progress("Searching", number, last + 1, f"lnL {best.log_likelihood:.2f}")
            if index < len(steps):
                best = steps[index](Climber(engine, guide, self._rng(1, number, index)), best)
                state = state | {"best": best.to_state(), "step": index + 1}
            elif gained and number and not state.get("closing"):
                state = state | {"closing": True}
            else:
                state = state | {"cycle": number + 1, "step": 0, "before": best.log_likelihood, "closing": False}
                state["last_gain"] = number if gained else state["last_gain"]
            monitor.save(self.key, state)
        return best, {"cycles": state["cycle"] - 1, "last_gain_in_cycle": state["last_gain"]}

    def _rng(self, *step: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *step])

    def _refit(self, _: Climber, best: Scored) -> Scored:
        return optimize(self.engine, best, model=self.model, tolerance=0.01)

    def _start_from(self, tree: PlantedTree, climber: Climber, best: Scored) -> Scored:
        """Climb from another tree, and fuse the worse of the two into the better."""
        match = tree.topology.find_splits_in(best.tree.topology)
        typical = np.median(best.tree.lengths[tree.topology.num_tips :]) / 2
        tree = tree.with_lengths(np.where(match < 0, typical, best.tree.lengths[match]))
        return self._climb_and_fuse(tree, climber, best, rounds=30)

    def _start_from_bionj(self, climber: Climber, best: Scored) -> Scored:
        tree = bionj_tree(jukes_cantor_distances(self.engine.patterns))
        return self._start_from(tree, climber, best)

    def _start_afresh(self, climber: Climber, best: Scored) -> Scored:
        return self._start_from(climber.guide.build_tree(climber.rng), climber, best)

    def _parsimony_ratchet(self, climber: Climber, best: Scored) -> Scored:
        """Offer the regions that parsimony resolves otherwise on reweighted sites."""
        guide = self._reweighted(climber, 1.0).guide
        return climber.fuse(best, self._opened(guide.improve(best.tree, climber.rng, 12, 2), best))

    def _deep_ratchet(self, climber: Climber, best: Scored) -> Scored:
        guide = self._reweighted(climber, 0.4).guide
        return self._climb_and_fuse(guide.improve(best.tree, climber.rng, 12, 4), climber, best)

    def _likelihood_ratchet(self, climber: Climber, best: Scored) -> Scored:
        """As the parsimony ratchet, but it also works where parsimony is misled."""
        other = self._reweighted(climber, 1.0)
        rescored = optimize(other.engine, best, tolerance=1.0, steps=1)
        return self._climb_and_fuse(other.climb(rescored, NARROW, rounds=2).tree, climber, best)

    def _reweighted(self, climber: Climber, shape: float) -> Climber:
        """Give each site a gamma weight of mean 1. With shape 1 that is a Bayesian bootstrap."""
        counts = self.engine.weights
        factors = climber.rng.gamma(counts * shape) / (counts * shape)
        guide = Fitch(self.engine.patterns, self._guide_weights * factors)
        return Climber(self.engine.reweighted(counts * factors), guide, climber.rng)

    def _opened(self, tree: PlantedTree, best: Scored) -> PlantedTree:
        new = tree.topology.find_splits_in(best.tree.topology) < 0
        return tree.with_lengths(np.maximum(tree.lengths, new * open_length(self.engine)))

    def _climb_and_fuse(
        self, tree: PlantedTree, climber: Climber, best: Scored, rounds: int = 5
    ) -> Scored:
        if (tree.topology.find_splits_in(best.tree.topology) >= 0).all():
            return best
        other = optimize(self.engine, best.with_tree(self._opened(tree, best)), tolerance=0.3, steps=3)
        other = climber.climb(other, NARROW, settled=best.tree.topology, rounds=rounds)
        if other.log_likelihood > best.log_likelihood + _PROGRESS:
            best, other = climber.settle(other), best
        return climber.fuse(best, other.tree)


def _climb(climber: Climber, best: Scored) -> Scored:
    return climber.settle(climber.climb(best, USUAL))


def _climb_widely(climber: Climber, best: Scored) -> Scored:
    return climber.settle(climber.climb(best, WIDE))


def _last_cycle(last_gain: int) -> int:
    """The longer gains kept coming, the rougher the surface, and the longer we wait for more."""
    return last_gain + 3 + last_gain // 2


def _step_costs(engine: Engine, pilot: Scored) -> np.ndarray:
    """What one more change at each pattern costs in lnL, relative to the fastest pattern."""
    rates = mean_rates(engine, pilot.tree, pilot.spectrum.process)
    costs = np.log1p(1 / (rates * pilot.tree.lengths.mean() + 1e-4))
    return costs / costs.min()


def search(engine, model, starts, *, fast, runs, seed, monitor):
    return Search(engine, model, (seed, 0), monitor, "search").run(starts, fast)
