"""Add rows to a tree's likelihood graph."""

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.planted import Topology
from heterotree.kernels import opcodes as op


def sink_rows(code: int, inputs: Ints) -> Ints:
    rows = np.full((len(inputs), op.COLUMNS), -1)
    rows[:, op.CODE] = code
    rows[:, op.A : op.A + inputs.shape[1]] = inputs
    return rows


def with_sinks(topology: Topology, graph: Ints, *sinks: Ints) -> tuple[Ints, Ints]:
    """`graph` followed by the tree's REFERENCE and the given rows, and the numbers of those."""
    whole = np.concatenate([graph, sink_rows(op.REFERENCE, topology.incoming[-1:]), *sinks])
    return whole, np.arange(len(graph), len(whole))
