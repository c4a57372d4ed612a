"""An engine that is the sum of an engine for each part of an alignment."""

import copy
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.data.patterns import Patterns
from heterotree.kernels.buffers import work_space
from heterotree.methods.likelihood.engine import Engine, Outcome, Precision, Program
from heterotree.methods.likelihood.spectrum import JointSpectrum
from heterotree.models.propagators import Spectrum

T = TypeVar("T")


@dataclass(frozen=True)
class Stretch:
    """One part's range among the patterns of the whole. It has the first `states` states."""

    start: int
    stop: int
    states: int
    ascertainment: bool

    def of(self, whole: Patterns) -> Patterns:
        own = np.flatnonzero(~whole.allowed[self.states :].any(0))
        used = np.insert(own[own != whole.num_states], self.states, whole.num_states)
        renumber = np.zeros(whole.allowed.shape[1], np.uint8)
        renumber[used] = np.arange(len(used))
        codes = whole.codes[:, self.start : self.stop]
        return Patterns(
            codes if self.states == whole.num_states else renumber[codes],
            whole.weights[self.start : self.stop],
            whole.allowed[: self.states, used],
        )


class _PartEngine(Engine):
    """Work space belongs to a thread and not to a part, or thousands of parts would fill memory."""

    space: threading.local

    def _buffer(self, name: object, size: int) -> NDArray[Any]:
        buffers: dict[object, NDArray[Any]] = vars(self.space)  # type: ignore[assignment]
        return work_space(buffers, "matrices" if name == "matrices" else "slots", size, self.dtype)


@dataclass(frozen=True, eq=False)
class JointProgram:
    """Stands in for a `Program`. Parts with as many states and classes share a linked one."""

    graph: Ints
    sinks: Ints
    groups: Ints
    linked: dict[tuple[int, int], Program] = field(default_factory=dict)

    def run(self, part: Engine, lengths: Floats, spectrum: Spectrum) -> Outcome:
        _, classes, states = spectrum.values.shape
        if (classes, states) not in self.linked:
            self.linked[classes, states] = part.link(self.graph, self.sinks, classes, self.groups)
        return part.run(self.linked[classes, states], lengths, spectrum)


class PartitionedEngine(Engine):
    """`patterns` has those of each part in turn, in the largest of their alphabets.

    Sums by class of sites are not comparable between parts, and are reached through `map`.
    """

    def __init__(
        self, patterns: Patterns, dtype: Precision, threads: int, stretches: Sequence[Stretch]
    ) -> None:
        self.patterns, self.dtype, self.threads = patterns, dtype, threads
        self.weights, self._stretches = patterns.weights, stretches
        self._pool, space = ThreadPoolExecutor(threads), threading.local()
        costs = [(each.stop - each.start) * each.states**2 for each in stretches]
        # Threads share a large part's sites, and take the small parts whole.
        large = sum(costs) / (2 * threads)
        self.parts: list[Engine] = []
        for each, cost in zip(stretches, costs, strict=True):
            own = threads if cost > large else 1
            part = _PartEngine(each.of(patterns), dtype, own, each.ascertainment)
            part.space, part._pool = space, self._pool
            self.parts.append(part)

    def _with(self, parts: list[Engine]) -> "PartitionedEngine":
        other = copy.copy(self)
        other.parts = parts
        return other

    def reweighted(self, weights: Floats) -> "PartitionedEngine":
        pairs = zip(self.parts, self._stretches, strict=True)
        other = self._with([part.reweighted(weights[at.start : at.stop]) for part, at in pairs])
        other.weights = weights
        return other

    def alone(self, index: int) -> "PartitionedEngine":
        """One part, as a whole of its own. The two share work space."""
        part = self.parts[index]
        other = self._with([part])
        other.patterns, other.weights = part.patterns, part.weights
        at = self._stretches[index]
        other._stretches = [Stretch(0, len(part.weights), at.states, at.ascertainment)]
        return other

    def map(self, work: Callable[[int, Engine], T]) -> list[T]:
        """`work` on each part with its number. Results come in order, so sums round alike."""
        pooled = {
            index: self._pool.submit(work, index, part)
            for index, part in enumerate(self.parts)
            if part.threads < self.threads
        }
        done = {index: future.result() for index, future in pooled.items()}
        return [done[k] if k in done else work(k, part) for k, part in enumerate(self.parts)]

    def link(self, graph: Ints, sinks: Ints, classes: int, groups: Ints) -> Any:
        return JointProgram(graph, sinks, groups)

    def run(self, program: Any, lengths: Floats, spectrum: Spectrum) -> Outcome:
        assert isinstance(spectrum, JointSpectrum)
        sums: Any = 0.0
        logs, posteriors, states = [], [], []
        for found in self.map(lambda k, part: program.run(part, lengths, spectrum.parts[k])):
            logs.append(found.pattern_log_likelihoods)
            posteriors.append(found.class_posteriors)
            if len(found.states):
                spare = self.patterns.num_states - found.states.shape[1]
                states.append(np.pad(found.states, ((0, 0), (0, spare), (0, 0))))
            else:
                sums = sums + found.sums
        every = np.concatenate(logs)
        total = float((every * self.weights).sum())
        by_state = np.concatenate(states, axis=2) if states else np.empty((0, 0, len(every)))
        return Outcome(total, every, np.concatenate(posteriors), np.asarray(sums), by_state)
