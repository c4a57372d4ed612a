"""A chain's state while a cycle works on it, and the data that it works with."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.methods.bayes.engine import Scorer
from heterotree.methods.bayes.mixture import Mixture
from heterotree.methods.bayes.regraft_moves import Mobility
from heterotree.methods.bayes.state import State
from heterotree.methods.bayes.target import Target
from heterotree.models.bayesian import BayesModel


@dataclass(frozen=True, eq=False)
class Heated:
    """Ever warmer copies of the tree, and the parameters that they live under."""

    trees: tuple[PlantedTree, ...]
    alpha: float
    mixture: Mixture

    def to_state(self) -> dict[str, Any]:
        process = {"exchange": self.mixture.exchange, "profiles": self.mixture.profiles}
        return {"trees": [tree.to_state() for tree in self.trees], "alpha": self.alpha, **process}

    @classmethod
    def from_state(cls, state: dict[str, Any], like: Mixture) -> Self:
        mixture = like.with_profiles(state["profiles"], like.allocation)
        trees = tuple(map(PlantedTree.from_state, state["trees"]))
        return cls(trees, state["alpha"], mixture.with_exchange(state["exchange"]))


@dataclass(eq=False)
class Point:
    tree: PlantedTree
    alpha: float
    rates: Floats
    mixture: Mixture
    steps: Floats
    batch: float
    mobility: Mobility
    heated: Heated | None


class TreeProblem(ABC):
    """An alignment with its rows sorted by name, under one model: all that the tree's moves need.

    Place k of an allocation is for site `order[k]`, and `place` undoes that.
    """

    scorer: Scorer
    screen: Scorer | None = None  # on a few of the sites, if there are many
    order: Ints
    place: Ints
    shared_tries: int  # the most regrafts in one sweep

    def __init__(self, alignment: Alignment, model: BayesModel) -> None:
        self.alignment, self.model = alignment.take_taxa(np.argsort(alignment.names)), model

    @abstractmethod
    def rates(self, alpha: float) -> Floats:
        """What the `scorer` needs to know of each class of sites."""

    @abstractmethod
    def mixture(self, state: State) -> Mixture: ...

    def target(self, mixture: Mixture, rates: Floats) -> Target:
        screen = Target(self.screen, rates, self.screen.given(mixture)) if self.screen else None
        return Target(self.scorer, rates, self.scorer.given(mixture), screen=screen)

    def thaw(self, state: State) -> Point:
        tree = PlantedTree(Topology(state.parent, state.kids), state.lengths)
        rates, mixture = self.rates(state.alpha), self.mixture(state)
        mobility = Mobility(state.side_keys, state.side_weights)
        heated = None if state.heated is None else Heated.from_state(state.heated, mixture)
        return Point(tree, state.alpha, rates, mixture, state.steps, state.batch, mobility, heated)

    def freeze(self, point: Point, cycle: int, log_likelihood: float) -> State:
        topology, mixture = point.tree.topology, point.mixture
        return State(
            cycle,
            log_likelihood,
            topology.parent,
            topology.kids,
            point.tree.lengths,
            float(point.alpha),
            mixture.exchange,
            mixture.profiles,
            mixture.allocation[self.place].astype(np.min_scalar_type(len(mixture.profiles))),
            mixture.base,
            float(mixture.concentration),
            point.steps,
            point.batch,
            point.mobility.keys,
            point.mobility.weights,
            None if point.heated is None else point.heated.to_state(),
        )
