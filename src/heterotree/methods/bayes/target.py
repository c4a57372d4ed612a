"""The likelihood of trees and of changes to them, with all else held."""

from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import Topology
from heterotree.kernels import opcodes as op
from heterotree.methods.bayes.engine import Choices, Scorer
from heterotree.methods.likelihood.engine import Program
from heterotree.methods.likelihood.site_sweeps import Scores


def _link(engine: Scorer, topology: Topology, graph: Ints, gains: Ints, lengths: int) -> Program:
    top = topology.num_nodes - 1
    reference = [op.REFERENCE, 2 * top + 1, *topology.kids[top].tolist(), -1, -1, -1]
    whole = np.concatenate([graph, [reference]])
    return engine.program(whole, np.concatenate([[len(graph)], gains]), lengths)


def likelihood_program(engine: Scorer, topology: Topology) -> Program:
    return _link(engine, topology, topology.graph, np.empty(0, np.int64), topology.num_nodes)


@dataclass(frozen=True, eq=False)
class Target:
    engine: Scorer
    rates: Floats
    choices: Choices
    power: float = 1.0  # to which the likelihood is raised
    screen: "Target | None" = None  # the same on a few of the sites

    def score(self, topology: Topology, lengths: Floats, key: int = 0) -> Scores:
        return self._run(likelihood_program(self.engine, topology), lengths, 0, key)

    def gains(
        self, topology: Topology, graph: Ints, sinks: Ints, lengths: Floats, span: int = 0
    ) -> Scores:
        """`graph` extends the tree's. `sinks` are GAINs, in groups of `span` unless that is 0."""
        return self._run(_link(self.engine, topology, graph, sinks, len(lengths)), lengths, span, 0)

    def _run(self, program: Program, lengths: Floats, span: int, key: int) -> Scores:
        found = self.engine.score(program, lengths, self.rates, self.choices, span, key)
        if self.power == 1:
            return found
        total, gains = found.log_likelihood * self.power, found.gains * self.power
        return replace(
            found, log_likelihood=total, gains=gains, products=found.products * self.power
        )
