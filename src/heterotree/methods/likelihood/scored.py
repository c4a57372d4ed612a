"""The state that fitting and searching improve."""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.planted import PlantedTree
from heterotree.models.model import Model
from heterotree.models.propagators import Spectrum
from heterotree.runs.monitor import State


@dataclass(frozen=True, eq=False)
class Scored:
    """A tree with model values, and its log-likelihood."""

    tree: PlantedTree
    values: Floats
    spectrum: Spectrum
    log_likelihood: float

    def with_tree(self, tree: PlantedTree) -> "Scored":
        """Another tree under the same model values, not yet scored."""
        return Scored(tree, self.values, self.spectrum, -np.inf)

    def to_state(self) -> State:
        return {**self.tree.to_state(), "values": self.values, "lnL": self.log_likelihood}

    @classmethod
    def from_state(cls, state: State, model: Model) -> "Scored":
        spectrum = Spectrum(model.process(state["values"]))
        return cls(PlantedTree.from_state(state), state["values"], spectrum, state["lnL"])

    @classmethod
    def unscored(cls, tree: PlantedTree, model: Model, values: Floats) -> "Scored":
        return cls(tree, values, Spectrum(model.process(values)), -np.inf)
