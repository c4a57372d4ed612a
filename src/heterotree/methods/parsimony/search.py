"""The search for the shortest trees, on the data and on its replicates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.tree import Tree
from heterotree.methods.parsimony.board import Board, slots_of
from heterotree.methods.parsimony.characters import Characters
from heterotree.methods.parsimony.exact import branch_and_bound
from heterotree.methods.parsimony.plan import PERSISTENCE, SWAPS, Reach, Settings, for_replicates
from heterotree.methods.parsimony.ratchet import Ratchet
from heterotree.methods.parsimony.starts import add_at_random, decompose_star
from heterotree.methods.parsimony.ties import Shortest
from heterotree.runs.executor import Executor
from heterotree.runs.monitor import Monitor, State
from heterotree.runs.saved import map_saved
from heterotree.statistics.resampling import Resampler, Scheme

_STREAM = 0x9A25  # keeps these random numbers apart from the others that the seed gives
_NEAR = 6  # the radius of a first, quick climb


@dataclass(frozen=True)
class Found:
    """Equally short trees, collapsed and without lengths. If `cut_short`, there may be more.

    `run_lengths` are in the characters' units, and `partial_trees` counts branch and bound's.
    """

    trees: list[Tree]
    cut_short: bool
    run_lengths: list[int]
    rounds: int
    partial_trees: int


class _Search:
    """Every step draws its own random numbers, so a resumed search needs only its trees."""

    def __init__(
        self, characters: Characters, weights: Ints, settings: Settings, seed: int, monitor: Monitor
    ) -> None:
        self.board, self._reach = Board.of(characters, weights), SWAPS[settings.swap]
        self._characters, self._settings = characters, settings
        self._seed, self._monitor = seed, monitor
        self._ratchet = Ratchet(self.board, self._reach) if settings.patience else None
        self._fixed = int((characters.least * weights)[~characters.informative].sum())

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(_STREAM, *key)))

    def cost(self, length: int) -> int:
        """From a length on the board to that of all sites."""
        return length * (self._characters.step_by_bits or 1) + self._fixed

    def run(self, number: int, start: Tree | None, patience: int) -> State:
        """Build a tree, climb, and turn the ratchet. The state has `back` and its `length`."""
        board, rng = self.board, self._rng(number, 0)
        if (state := self._monitor.restore(f"run/{number}")) is None:
            if start is not None:
                back = slots_of(start, self._characters.names)
            elif self._settings.star:
                back = decompose_star(board, rng, self._monitor)
            else:
                back = add_at_random(board, rng)
            for radius in sorted({min(_NEAR, self._reach.radius), self._reach.radius}):
                board.climb(back, Reach(radius), rng)
            if self._reach.both and not patience:
                board.climb(back, self._reach, rng)
            state = {"back": back, "length": board.measure(back), "rounds": 0, "idle": 0}
        return self.go_on(f"run/{number}", f"Run {number + 1}", number, state, patience)

    def go_on(self, key: str, stage: str, number: int, state: State, patience: int) -> State:
        """Turn the ratchet until `patience` rounds in a row have gained nothing.

        The last of them also climbs on the whole tree, with the full reach.
        """
        while True:
            self._monitor.save(key, state)
            steps = self._characters.as_steps(self.cost(state["length"]))
            total = state["rounds"] + patience - state["idle"]
            self._monitor.progress(stage, state["rounds"], total, f"{steps:,} steps")
            if self._ratchet is None or state["idle"] >= patience:
                return state
            back, rounds = state["back"].copy(), state["rounds"] + 1
            self._ratchet.turn(back, rng := self._rng(number, rounds))
            if state["idle"] + 1 == patience and self.board.measure(back) == state["length"]:
                self.board.climb(back, self._reach, rng)
            length = self.board.measure(back)
            idle = state["idle"] + 1 if length == state["length"] else 0
            state = {"back": back, "length": length, "rounds": rounds, "idle": idle}

    def gather(self, trees: Sequence[Ints]) -> tuple[Shortest, int]:
        """The shortest of `trees` and what is as short; also the work of branch and bound."""
        if self._settings.exact:
            best = min(trees, key=self.board.measure)
            return branch_and_bound(self.board, best, self._settings, self._monitor)
        shortest = Shortest(self.board, self._settings.max_trees)
        for back in trees:
            shortest.offer(back, self.board.measure(back))
        shortest.explore(self._reach, self._rng(), self._monitor)
        return shortest, 0


def search(
    characters: Characters, settings: Settings, starts: Sequence[Tree], seed: int, monitor: Monitor
) -> Found:
    """`settings.runs` runs from each of the `starts`, if there are any."""
    work = _Search(characters, characters.weights, settings, seed, monitor)
    origins: list[Tree | None] = [*starts] or [None]
    states = [
        work.run(k, tree, settings.patience) for k, tree in enumerate(origins * settings.runs)
    ]
    best = min(range(len(states)), key=lambda number: states[number]["length"])
    state = monitor.restore("best") or states[best]
    states[best] = work.go_on("best", "Best run", best, state, PERSISTENCE * settings.patience)
    shortest, spent = work.gather([each["back"] for each in states])
    trees = [work.board.collapsed(back, characters.names) for back in shortest.trees]
    lengths = [work.cost(each["length"]) for each in states]
    return Found(trees, shortest.cut_short, lengths, sum(each["rounds"] for each in states), spent)


class _Replicator:
    def __init__(self, characters: Characters, settings: Settings, seed: int) -> None:
        self._characters, self._resampler = characters, Resampler(len(characters.of_site), seed)
        self._settings = for_replicates(settings)

    def search(self, task: tuple[Scheme, int]) -> State:
        (scheme, replicate), characters, settings = task, self._characters, self._settings
        weights = self._resampler.pattern_weights(characters.of_site, replicate, scheme)
        rng = self._resampler.stream(replicate, scheme)
        seed = int(rng.integers(2**31))
        counts = weights.astype(np.int64) * characters.factors
        work = _Search(characters, counts, settings, seed, Monitor())
        back = work.run(0, None, settings.patience)["back"]
        if settings.exact:
            trees = work.gather([back])[0].trees
            back = trees[rng.integers(len(trees))]
        return {"parent": work.board.collapsed(back, characters.names).parent}


def search_replicates(
    characters: Characters,
    settings: Settings,
    scheme: Scheme,
    count: int,
    seed: int,
    threads: int,
    monitor: Monitor,
) -> list[Tree]:
    """One shortest tree of each replicate. Neither `threads` nor an interruption changes any."""
    setup = partial(_Replicator, characters, settings, seed)
    tasks = {f"{scheme}/{replicate}": (scheme, replicate) for replicate in range(count)}
    show = partial(monitor.progress, f"{scheme.capitalize()} replicates", total=count)
    with Executor(threads, setup, at_hand=setup()) as executor:
        states = map_saved(executor, _Replicator.search, tasks, monitor, show)
    parents = (state["parent"] for state in states)
    return [Tree(characters.names, p, np.full(len(p), np.nan), ("",) * len(p)) for p in parents]
