"""The likelihood of trees and of changes to them, with all else held."""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import Topology
from heterotree.kernels import opcodes as op
from heterotree.methods.bayes.engine import Choices, Program, Scores, SiteEngine, link_graph


def link_tree(topology: Topology, graph: Ints, gains: Ints, lengths: int, span: int = 0) -> Program:
    """The program for the tree's likelihood and the sinks `gains` of `graph`."""
    top = topology.num_nodes - 1
    reference = [op.REFERENCE, 2 * top + 1, *topology.kids[top].tolist(), -1, -1, -1]
    whole = np.concatenate([graph, [reference]])
    return link_graph(whole, np.concatenate([[len(graph)], gains]), lengths, span)


def likelihood_program(topology: Topology) -> Program:
    return link_tree(topology, topology.graph, np.empty(0, np.int64), topology.num_nodes)


@dataclass(frozen=True, eq=False)
class Target:
    engine: SiteEngine
    rates: Floats
    choices: Choices
    power: float = 1.0  # to which the likelihood is raised

    def score(self, program: Program, lengths: Floats, key: int = 0) -> Scores:
        found = self.engine.score(program, lengths, self.rates, self.choices, key)
        if self.power == 1:
            return found
        total, gains = found.log_likelihood * self.power, found.gains * self.power
        return Scores(total, gains, found.products * self.power, found.sites)

    def gains(
        self, topology: Topology, graph: Ints, sinks: Ints, lengths: Floats, span: int = 0
    ) -> Scores:
        return self.score(link_tree(topology, graph, sinks, len(lengths), span), lengths)
