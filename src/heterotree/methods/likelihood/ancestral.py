"""Marginal ancestral states."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.planted import plant_rooted, plant_tree
from heterotree.data.tree import Tree
from heterotree.kernels.opcodes import STATES
from heterotree.methods.likelihood.analysis import make_problem
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.spectrum import make_spectrum
from heterotree.models.model import Model

_VALUES_AT_ONCE = 2**25


def marginal_states(
    alignment: Alignment, model: Model, values: Floats, tree: Tree, threads: int | None
) -> Iterator[tuple[int, Floats]]:
    """Each inner node of a canonical tree, with its posteriors by site and state.

    The tree is rooted if it has compositions, and otherwise unrooted.
    """
    problem = make_problem(alignment, model, threads)
    if tree.compositions is None:
        planted, _, listed = plant_tree(tree)
        process = model.process(values)
    else:
        problem, (planted, listed) = problem.rooted(), plant_rooted(tree)
        planted = replace(planted, traits=tree.compositions[listed])
        process = model.process_with(values, tree.compositions[listed], tree.compositions[-1])
    spectrum = make_spectrum(process)
    # A polytomy has several planted nodes, all at distance zero; any one will do.
    nodes, inner = np.unique(listed[planted.topology.num_tips :], return_index=True)
    step = max(_VALUES_AT_ONCE // (len(problem.patterns.weights) * model.alphabet.size), 1)
    for first in range(0, len(nodes), step):
        batch = slice(first, first + step)
        sinks = sink_rows(STATES, planted.topology.incoming[inner[batch]])
        states = evaluate(problem.exact_engine, planted, spectrum, sinks).states
        for node, table in zip(nodes[batch].tolist(), states, strict=True):
            yield node, table.T[problem.pattern_of_site].astype(float, copy=False)
