"""Fit a model on one topology, without stopping at the lesser peaks of its likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Bools
from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.result import MAX_LENGTH, MIN_LENGTH
from heterotree.methods.likelihood.scale import try_other_scales
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

_TRIAL_STEPS = 12


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits the `free` branches (default all) and the model. Checkpoints go under `key`."""

    engine: Engine
    monitor: Monitor
    key: str
    free: Bools | None = None

    def run(self, start: Scored, name: str, tolerance: float, steps: int = 2000) -> Scored:
        return optimize(
            self.engine,
            start,
            shared=True,
            free=self.free,
            tolerance=tolerance,
            steps=steps,
            monitor=self.monitor,
            key=f"{self.key}/{name}",
        )

    def fit(
        self,
        tree: PlantedTree,
        model: Model,
        tolerance: float,
        fitted: dict[str, Scored] | None = None,
    ) -> Scored:
        """Fit the simpler models inside `model` first, and go on from the best start they give."""
        fitted = {} if fitted is None else fitted
        starts = []
        for nested in model.nested():
            inner = fitted.get(nested.name) or self.fit(tree, nested, tolerance, fitted)
            values = model.starts_from(nested, inner.values)
            starts += [Scored(inner.tree, model, x) for x in values]
        starts = starts or [Scored(tree, model, model.start)]
        if len(starts) > 1:
            starts = [
                self.run(start, f"{model.name}/{k}", tolerance, _TRIAL_STEPS)
                for k, start in enumerate(starts)
            ]
        starts.sort(key=lambda start: -start.log_likelihood)
        ends = [
            self.run(start, f"{model.name}/end{k}", tolerance) for k, start in enumerate(starts[:2])
        ]
        fitted[model.name] = try_other_scales(self.engine, best_of(*ends), tolerance, self.free)
        return fitted[model.name]

    def with_usable_lengths(self, tree: PlantedTree, model: Model) -> PlantedTree:
        """The tree's own lengths, unless plain ones are a better start.

        Given lengths may be missing, or count years or steps, which leaves no slope to climb.
        """
        free = tree.real if self.free is None else self.free
        own = np.clip(np.nan_to_num(tree.lengths, nan=0.05), 1e-5, MAX_LENGTH / 5)
        trees = [tree.with_lengths(np.where(free, t, tree.lengths)) for t in (own, 0.1, 0.01)]
        spectrum = Scored(tree, model, model.start).spectrum
        return max(trees, key=lambda tree: evaluate(self.engine, tree, spectrum).log_likelihood)

    def polish(self, start: Scored) -> Scored:
        """The last digits, for a float64 engine. Branches at the least length become zero."""
        best = self.run(start, "polish", 1e-4)
        closed = best.tree.lengths <= MIN_LENGTH * 1.001
        closed &= True if self.free is None else self.free
        tree = best.tree.with_lengths(np.where(closed, 0.0, best.tree.lengths))
        # Under extreme rates even the least length can carry a change.
        loss = best.log_likelihood - evaluate(self.engine, tree, best.spectrum).log_likelihood
        return replace(best, tree=tree) if loss < 1e-3 else best
