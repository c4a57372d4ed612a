"""A partitioned alignment made ready for the engine."""

from functools import cached_property

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.patterns import Patterns, find_patterns
from heterotree.methods.likelihood.cost import choose_threads
from heterotree.methods.likelihood.partitioned_engine import PartitionedEngine, Stretch
from heterotree.methods.likelihood.problem import Problem
from heterotree.models.model import Model
from heterotree.models.partitioned import PartitionedModel


class PartitionedProblem(Problem):
    """Equal columns are one pattern only within a part."""

    def __init__(self, alignment: Alignment, model: Model, threads: int | None) -> None:
        assert isinstance(model, PartitionedModel)
        alignment = alignment.by_name()
        self.names, self.pattern_of_site = alignment.names, np.empty(alignment.num_sites, np.int64)
        self._stretches: list[Stretch] = []
        each, count = [], 0
        for part in model.parts:
            own, of_site = find_patterns(part.take(alignment))
            self.pattern_of_site[part.sites] = count + of_site
            start, count = count, count + len(own.weights)
            self._stretches.append(Stretch(start, count, own.num_states, part.model.ascertainment))
            each.append(own)
        self.patterns, self._ascertainment = _join(each), model.ascertainment
        # Between small parts the interpreter works, and threads would only wait for it.
        cells = 2 * self.patterns.codes.size // max(len(each), 2)
        self._threads = choose_threads(threads, cells, model)

    def quick_engine(self, patterns: Patterns | None = None) -> PartitionedEngine:
        dtype = np.float64 if self._ascertainment else np.float32
        return PartitionedEngine(patterns or self.patterns, dtype, self._threads, self._stretches)

    @cached_property
    def exact_engine(self) -> PartitionedEngine:
        return PartitionedEngine(self.patterns, np.float64, self._threads, self._stretches)


def _join(parts: list[Patterns]) -> Patterns:
    """One table, as parsimony and distances need. A small alphabet takes the first states."""
    size = max(part.num_states for part in parts)
    code_of = {1 << state: state for state in range(size)} | {(1 << size) - 1: size}
    codes = []
    for part in parts:
        masks = ((1 << np.arange(part.num_states)) @ part.allowed).astype(int).tolist()
        masks[part.num_states] = (1 << size) - 1
        table = np.array([code_of.setdefault(mask, len(code_of)) for mask in masks], np.uint8)
        codes.append(table[part.codes])
    allowed = np.array(list(code_of)) >> np.arange(size)[:, None] & 1
    weights = np.concatenate([part.weights for part in parts])
    return Patterns(np.concatenate(codes, axis=1), weights, allowed.astype(float))
