"""The tree search: its start, cycles of escapes from the best tree so far, and when to stop.

Each step is a function of the best tree so far and of a random stream that depends only on the
step's number. So any step is a point to resume from.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood import escapes
from heterotree.methods.likelihood.climb import USUAL, WIDE, Climber
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.gradient import mean_rates
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.scored import Scored
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

Step = Callable[[Climber, Scored], Scored]

_CHANGED = 0.1  # in lnL: a cycle that gains more is followed by a wide climb
_PROGRESS = 0.5  # one that gains less does not prolong the search
_SMALL = 2**20  # taxa times patterns times states; a cycle takes less time than start-up
_MAX_BIONJ_TAXA = 3000  # its time grows with the cube
_ESCAPES: list[Step] = [
    escapes.likelihood_ratchet,
    escapes.parsimony_ratchet,
    escapes.start_from_parsimony,
    escapes.likelihood_ratchet,
    escapes.parsimony_ratchet,
]


@dataclass(frozen=True, eq=False)
class Search:
    """One run of the search. Its checkpoints go under `key`."""

    engine: Engine
    model: Model
    seed: tuple[int, ...]
    monitor: Monitor
    key: str

    def run(self, starts: Sequence[PlantedTree], fast: bool) -> tuple[Scored, list[float]]:
        """The best tree found, and the lnL after the first climb and after each cycle."""
        pilot = self._pilot(starts)
        if pilot.tree.topology.num_tips == 3:
            return pilot, [pilot.log_likelihood]
        guide = self._guide(pilot)
        others: list[Step] = [partial(escapes.start_from, tree) for tree in starts[1:]]
        if not starts and guide.taxa <= _MAX_BIONJ_TAXA:
            others.append(escapes.start_from_bionj)
        finish: list[Step] = [
            _climb_widely,
            Climber.climb_unguided,
            Climber.retry_near_misses,
            self._refit,
        ]
        opening: list[Step] = [_climb, self._refit, *others, *finish]

        state = self.monitor.restore(self.key) or {"best": pilot.to_state(), "step": 0, "trace": []}
        best, index, trace = (
            Scored.from_state(state["best"], self.model),
            state["step"],
            state["trace"],
        )
        while len(trace) < (planned := self._planned_cycles(trace, fast)):
            self.monitor.progress(
                "Searching", len(trace), planned, f"lnL {best.log_likelihood:.2f}"
            )
            steps = opening
            if trace:
                steps = _ESCAPES + finish * (best.log_likelihood > trace[-1] + _CHANGED)
            if index < len(steps):
                rng = np.random.default_rng([*self.seed, 1 + len(trace), index])
                best, index = steps[index](Climber(self.engine, guide, rng), best), index + 1
            else:
                trace, index = [*trace, best.log_likelihood], 0
            self.monitor.save(self.key, {"best": best.to_state(), "step": index, "trace": trace})
        return best, trace

    def _planned_cycles(self, trace: list[float], fast: bool) -> int:
        """The longer gains kept coming, the rougher the surface and the longer the wait."""
        if fast:
            patterns = self.engine.patterns
            return 3 if patterns.codes.size * patterns.num_states < _SMALL else 2
        last_gain = int(max(np.flatnonzero(np.diff(trace) > _PROGRESS) + 1, default=0))
        return 1 + last_gain + 3 + last_gain // 2

    def _pilot(self, starts: Sequence[PlantedTree]) -> Scored:
        """The first tree, with the model roughly fitted on it."""
        if starts:
            tree = starts[0]
        else:
            rng = np.random.default_rng([*self.seed, 0, 0])
            tree = Fitch(self.engine.patterns, self.engine.weights).build_tree(rng)
        fitter = Fitter(self.engine, self.monitor, f"{self.key}/pilot")
        return fitter.fit(fitter.with_usable_lengths(tree, self.model), self.model, 0.5)

    def _guide(self, pilot: Scored) -> Fitch:
        """Parsimony in which a step counts as it would in the likelihood: more at slow sites."""
        rates = mean_rates(self.engine, pilot.tree, pilot.spectrum.process)
        costs = np.log1p(1 / (rates * pilot.tree.lengths.mean() + 1e-4))
        return Fitch(self.engine.patterns, self.engine.weights * costs / costs.min())

    def _refit(self, _: Climber, best: Scored) -> Scored:
        return optimize(self.engine, best, model=self.model, tolerance=0.01)


def _climb(climber: Climber, best: Scored) -> Scored:
    return climber.climb(best, USUAL)


def _climb_widely(climber: Climber, best: Scored) -> Scored:
    return climber.settle(climber.climb(best, WIDE))
