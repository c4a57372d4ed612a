"""An alignment made ready for the engine, and results turned back into sites."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.patterns import Patterns, find_patterns
from heterotree.data.tree import Tree
from heterotree.methods.likelihood.cost import choose_threads
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import evaluate, mean_rates
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.model import Model


class Problem:
    """Taxa are taken in the order of their names, so the order of the rows never matters."""

    constraint: Tree | None = None  # whose splits any search must keep

    def __init__(self, alignment: Alignment, model: Model, threads: int | None) -> None:
        alignment = alignment.by_name()
        self.names = alignment.names
        self.patterns, self.pattern_of_site = find_patterns(alignment)
        self._ascertainment = model.ascertainment
        self._threads = choose_threads(threads, self.patterns.codes.size, model)

    def rooted(self) -> Self:
        """The same with a taxon 0 that has no data, to mark the root."""
        patterns = self.patterns
        codes = np.pad(patterns.codes, ((1, 0), (0, 0)), constant_values=patterns.num_states)
        return self._with(replace(patterns, codes=codes))

    def reweighted(self, weights: Floats) -> Self:
        """The same with another weight for each pattern, which may be 0."""
        return self._with(replace(self.patterns, weights=weights))

    def _with(self, patterns: Patterns) -> Self:
        other = copy.copy(self)
        vars(other).pop("exact_engine", None)
        other.patterns = patterns
        return other

    def quick_engine(self, patterns: Patterns | None = None) -> Engine:
        """For searching. The ascertainment correction is a difference that float32 would blur."""
        dtype = np.float64 if self._ascertainment else np.float32
        return Engine(patterns or self.patterns, dtype, self._threads, self._ascertainment)

    @cached_property
    def exact_engine(self) -> Engine:
        return Engine(self.patterns, np.float64, self._threads, self._ascertainment)

    def near(self, scored: Scored) -> tuple[Engine, Scored]:
        """A fast engine and its state, for work that varies only the tree near `scored`."""
        return self.quick_engine(), scored

    def settled(self, scored: Scored) -> Scored:
        """`scored` with any values that engines solve for by themselves."""
        return scored

    def report(self, scored: Scored, tree: Tree, branch_parameters: int) -> Fit:
        """The result for `scored`, which `tree` draws."""
        outcome = evaluate(self.exact_engine, scored.tree, scored.spectrum)
        rates = mean_rates(self.exact_engine, scored.tree, scored.spectrum.process)
        return Fit(
            tree,
            outcome.log_likelihood,
            scored.values,
            scored.model.free_parameters + branch_parameters,
            outcome.pattern_log_likelihoods[self.pattern_of_site],
            rates[self.pattern_of_site],
        )
