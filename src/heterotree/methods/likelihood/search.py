"""The tree search: its start, cycles of escapes from the best tree so far, and when to stop.

Each step is a function of the best tree so far and of a random stream that depends only on the
step's number. So any step is a point to resume from.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from heterotree.data.constraint import Constraint
from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood import escapes
from heterotree.methods.likelihood.climb import USUAL, WIDE, Climber
from heterotree.methods.likelihood.cost import MAX_BIONJ_TAXA
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.gradient import mean_rates
from heterotree.methods.likelihood.lineage_fit import refit, relevel
from heterotree.methods.likelihood.optimize import shown_score
from heterotree.methods.likelihood.result import MIN_LENGTH
from heterotree.methods.likelihood.rooting import walk_roots
from heterotree.methods.likelihood.scale import try_other_scales
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

Step = Callable[[Climber, Scored], Scored]

_CHANGED = 0.1  # in lnL: a cycle that gains more is followed by the finishing steps
_PROGRESS = 0.5  # one that gains less does not prolong the search
_SMALL = 2**20  # taxa times patterns times states; a cycle takes less time than start-up
_MIN_DEEP_TAXA = 200  # with fewer, subtree moves reach across the whole tree
_MAX_SHAKEN_TAXA = 100
_TINY = 8  # taxa; any tree is then within a few moves of any other
_EASY = 10  # taxa; a second cycle then next to never adds to the first
_RATCHETS: list[Step] = [escapes.likelihood_ratchet, escapes.parsimony_ratchet]


@dataclass(frozen=True)
class _Schedule:
    opening: list[Step]
    cycle: list[Step]
    patience: int  # cycles that follow the last gain, besides half as many as came before it
    most_cycles: int
    most_calm: int  # cycles in a row whose rivals all climb back to the best tree

    def planned_cycles(self, trace: list[float]) -> int:
        """The longer gains kept coming, the rougher the surface and the longer the wait."""
        last_gain = int(max(np.flatnonzero(np.diff(trace) > _PROGRESS) + 1, default=0))
        return min(last_gain + self.patience + last_gain // 2, self.most_cycles)


@dataclass(frozen=True, eq=False)
class Search:
    """One run of the search.

    Both kinds return the best tree found, and the lnL after the opening and after each cycle.
    """

    engine: Engine
    seed: tuple[int, int]  # the user's, and the number of the run
    monitor: Monitor
    fast: bool
    constraint: Constraint | None = None

    def unrooted(
        self, model: Model, starts: Sequence[PlantedTree], patience: int
    ) -> tuple[Scored, list[float]]:
        """Under a homogeneous model, from `starts` or else from parsimony and BIONJ trees."""
        patterns = self.engine.patterns
        rng = np.random.default_rng([*self.seed, 0, 0])
        plain = Fitch(patterns, self.engine.weights, constraint=self.constraint)
        tree = plain.obeying(starts[0], rng) if starts else plain.build_tree(rng)
        fitter = Fitter(self.engine, self.monitor, f"pilot{self.seed[1]}")
        pilot = fitter.fit(fitter.with_usable_lengths(tree, model), model, 0.5)
        others: list[Step] = [partial(escapes.start_from, tree) for tree in starts[1:]]
        if not starts and len(patterns.codes) <= MAX_BIONJ_TAXA:
            others.append(escapes.start_from_bionj)
        if not starts and len(patterns.codes) >= _MIN_DEEP_TAXA:
            others.append(escapes.start_from_neighbours)
        last: list[Step] = [escapes.parsimony_ratchet]
        if len(patterns.codes) < _MAX_SHAKEN_TAXA:
            last = [escapes.shake, escapes.shake]
        few = 2 if patterns.codes.size * patterns.num_states < _SMALL else 1
        brief = few if len(patterns.codes) > _EASY else 1
        schedule = _Schedule(
            opening=[_climb, _refit, *others],
            cycle=[*_RATCHETS, escapes.start_from_parsimony, escapes.likelihood_ratchet, *last],
            patience=min(patience, 1) if len(patterns.codes) <= _TINY else patience,
            most_cycles=brief if self.fast else 10**6,
            most_calm=few,
        )
        return self._run(pilot, schedule, "Searching", fixed_root=False)

    def rooted(
        self, start: Scored, fixed_root: bool, patience: int = 2
    ) -> tuple[Scored, list[float]]:
        """Under a non-homogeneous model, from a good tree that is fitted and obeys."""
        roots: list[Step] = [] if fixed_root else [self._move_root]
        schedule = _Schedule(
            opening=[*roots, _climb, _refit],
            cycle=_RATCHETS,
            patience=patience,
            most_cycles=1 if self.fast else 10**6,
            most_calm=10**6,
        )
        lengths = np.maximum(start.tree.lengths, MIN_LENGTH * start.tree.real)  # open polytomies
        start = replace(start, tree=start.tree.with_lengths(lengths))
        return self._run(start, schedule, "Searching with lineages", fixed_root)

    def _run(
        self, start: Scored, schedule: _Schedule, title: str, fixed_root: bool
    ) -> tuple[Scored, list[float]]:
        if start.tree.topology.num_tips == 3:
            return start, [start.log_likelihood]
        guide = make_guide(self.engine, start, fixed_root, self.constraint)
        key = f"{title} {self.seed[1]}"
        state = self.monitor.restore(key) or {"best": start.to_state(), "step": 0, "trace": []}
        best = Scored.from_state(state["best"], start.model)
        index, trace = state["step"], state["trace"]
        # Earlier versions did not count the calm cycles.
        calm, rough = state.get("calm", 0), state.get("rough", True)
        while len(trace) <= (planned := schedule.planned_cycles(trace)):
            if calm >= schedule.most_calm:
                break
            self.monitor.progress(title, len(trace), planned + 1, shown_score(self.engine, best))
            changed = not trace or best.log_likelihood > trace[-1] + _CHANGED
            steps = schedule.cycle if trace else schedule.opening
            steps = steps + _FINISH if changed else steps
            if index < len(steps):
                rng = np.random.default_rng([*self.seed, 1 + len(trace), index])
                climber = Climber(self.engine, guide, rng)
                best, index = steps[index](climber, best), index + 1
                rough = rough or changed or climber.met_another_peak
            else:
                trace, index = [*trace, best.log_likelihood], 0
                calm, rough = 0 if rough else calm + 1, False
            place = {"step": index, "trace": trace, "calm": calm, "rough": rough}
            self.monitor.save(key, {"best": best.to_state(), **place})
        return best, trace

    def _move_root(self, _: Climber, best: Scored) -> Scored:
        return best_of(*walk_roots(self.engine, best, self.monitor, f"root{self.seed[1]}"))


def make_guide(
    engine: Engine, start: Scored, fixed_root: bool, constraint: Constraint | None = None
) -> Fitch:
    """Parsimony in which a step counts as it would in the likelihood: more at slow sites."""
    rates = mean_rates(engine, start.tree, start.spectrum.process)
    costs = np.log1p(1 / (rates * start.tree.lengths.mean() + 1e-4))
    return Fitch(engine.patterns, engine.weights * costs / costs.min(), fixed_root, constraint)


def _refit(climber: Climber, best: Scored) -> Scored:
    engine = climber.engine
    return try_other_scales(
        engine, relevel(engine, refit(engine, best, 0.01), best.tree.real), 0.01
    )


def _climb(climber: Climber, best: Scored) -> Scored:
    return climber.climb(best, USUAL)


def _climb_widely(climber: Climber, best: Scored) -> Scored:
    return climber.settle(climber.climb(best, WIDE))


# Leaps come after the near misses, since they must start from the very top of a peak.
_FINISH: list[Step] = [_climb_widely, Climber.retry_near_misses, Climber.climb_unguided, _refit]
