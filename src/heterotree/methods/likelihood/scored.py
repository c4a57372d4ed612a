"""The state that fitting and searching improve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood.spectrum import make_spectrum
from heterotree.models.model import Model
from heterotree.models.propagators import Spectrum
from heterotree.runs.monitor import State


@dataclass(frozen=True, eq=False)
class Scored:
    """A tree with model values, and its log-likelihood less any penalty of the model."""

    tree: PlantedTree
    model: Model
    values: Floats
    log_likelihood: float = -np.inf
    known_spectrum: Spectrum | None = None

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.known_spectrum or self.spectrum_with(np.empty((0, 0)))

    @property
    def penalty(self) -> float:
        lineages, tree = self.model.lineages, self.tree
        if lineages is None or tree.traits is None:
            return 0.0
        return lineages.penalty(self.values, tree.traits, tree.topology.parent)[0]

    def spectrum_with(self, traits: Floats) -> Spectrum:
        """The tree's process, with a further group for each row of `traits`."""
        if self.tree.traits is None:
            return make_spectrum(self.model.process(self.values))
        every = np.vstack([self.tree.traits, traits]) if len(traits) else self.tree.traits
        return make_spectrum(self.model.lineage_process(self.values, every))

    def with_tree(self, tree: PlantedTree) -> "Scored":
        """Another tree under the same model values, not yet scored."""
        known = self.spectrum if tree.traits is self.tree.traits else None
        return Scored(tree, self.model, self.values, known_spectrum=known)

    def with_score(self, log_likelihood: float) -> "Scored":
        return Scored(self.tree, self.model, self.values, log_likelihood, self.spectrum)

    def to_state(self) -> State:
        return {**self.tree.to_state(), "values": self.values, "lnL": self.log_likelihood}

    @classmethod
    def from_state(cls, state: State, model: Model) -> "Scored":
        return cls(PlantedTree.from_state(state), model, state["values"], state["lnL"])


def best_of(*candidates: Scored) -> Scored:
    return max(candidates, key=lambda scored: scored.log_likelihood)
