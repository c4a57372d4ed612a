"""An alignment and a model, made ready for the engine, and results turned back into trees."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.patterns import Patterns, find_patterns
from heterotree.data.tree import Tree
from heterotree.methods.likelihood.cost import choose_threads
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.model import Model


class Problem:
    """Taxa are taken in the order of their names, so the order of the rows never matters."""

    def __init__(self, alignment: Alignment, model: Model, threads: int | None) -> None:
        order = sorted(range(alignment.num_taxa), key=alignment.names.__getitem__)
        self.names = tuple(alignment.names[row] for row in order)
        self.patterns, self.pattern_of_site = find_patterns(alignment.take_taxa(order))
        self.model = model
        self.threads = choose_threads(threads, self.patterns.codes.size, model)

    def quick_engine(self, patterns: Patterns) -> Engine:
        """For searching. The ascertainment correction is a difference that float32 would blur."""
        dtype = np.float64 if self.model.ascertainment else np.float32
        return Engine(patterns, dtype, self.threads, self.model.ascertainment)

    @cached_property
    def exact_engine(self) -> Engine:
        return Engine(self.patterns, np.float64, self.threads, self.model.ascertainment)

    def report(self, scored: Scored, tree: Tree, fitted_branches: int) -> Fit:
        """The result for `scored`, which `tree` draws."""
        outcome = evaluate(self.exact_engine, scored.tree, scored.spectrum)
        return Fit(
            replace(tree, rooted=False),
            outcome.log_likelihood,
            scored.values,
            self.model.free_parameters + fitted_branches,
            outcome.pattern_log_likelihoods[self.pattern_of_site],
        )
