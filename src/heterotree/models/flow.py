"""How composition changes along a tree whose branches have compositions of their own."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.tree import Tree
from heterotree.models.frequencies import floored
from heterotree.models.model import Model
from heterotree.models.process import Process
from heterotree.models.propagators import Spectrum


def process_on(tree: Tree, model: Model, x: Floats) -> tuple[Process, Ints | None]:
    """The process and, if the tree has compositions, the group of the branch above each node."""
    if tree.compositions is None:
        return model.process(x), None
    compositions = floored(tree.compositions)
    distinct, groups = np.unique(compositions, axis=0, return_inverse=True)
    return model.process_with(x, distinct, compositions[-1]), groups.ravel()


def composition_flow(tree: Tree, model: Model, x: Floats) -> tuple[Floats, Floats]:
    """The expected composition at each node, and substitutions per site on the branch above it.

    A branch's length counts substitutions at its equilibrium. It starts from another
    composition, so the expected number differs.
    """
    assert tree.compositions is not None
    process = model.process_with(x, tree.compositions, tree.compositions[-1])
    spectrum, weights = Spectrum(process), process.profile_weights
    flows = [_flow(tree, spectrum.of_profile(k)) for k in range(len(weights))]
    at_node, substitutions = (np.tensordot(weights, each, 1) for each in zip(*flows, strict=True))
    return at_node, substitutions


def _flow(tree: Tree, spectrum: Spectrum) -> tuple[Floats, Floats]:
    process, lengths = spectrum.process, np.nan_to_num(tree.lengths)
    transitions = spectrum.transitions(lengths, np.arange(tree.num_nodes))
    at_node = np.empty(transitions.shape[:-1])  # by node, class and state
    at_node[-1] = process.root
    for node in range(tree.num_nodes - 2, -1, -1):
        at_node[node] = (at_node[tree.parent[node]][:, None] @ transitions[node])[:, 0]

    # The rate of leaving, integrated along the branch, one eigenvalue at a time.
    leaving = -process.generators.diagonal(0, -2, -1) * process.rates[:, None]
    z = np.minimum(spectrum.values * lengths[:, None, None], -1e-300)
    start = (at_node[tree.parent][..., None, :] @ spectrum.vectors)[..., 0, :]
    by_mode = start * (spectrum.inverse @ leaving[..., None])[..., 0] * (np.expm1(z) / z)
    return process.weights @ at_node, tree.lengths * (by_mode.sum(-1) @ process.weights)
