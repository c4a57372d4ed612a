"""Simulated problems in the engine's own terms."""

import numpy as np
from twins import code_counts, random_tree

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA
from heterotree.data.patterns import find_patterns
from heterotree.data.planted import plant_tree
from heterotree.data.tree_edit import canonical
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.model import make_model
from heterotree.statistics.simulation import simulate_alignment


def simulated(taxa, sites, seed, text="HKY{3}+F{0.3,0.2,0.2,0.3}+G4{0.7}", alphabet=DNA, tree=None):
    """An alignment and its true tree, with the taxa of both in the order of their names."""
    rng = np.random.default_rng(seed)
    tree = canonical(random_tree(taxa, rng) if tree is None else tree)
    model = make_model(text, alphabet, None)
    codes = simulate_alignment(tree, model.process(model.start), alphabet, sites, rng).codes
    return Alignment(tree.names, codes, alphabet), tree


def model_for(alignment, text):
    return make_model(text, alignment.alphabet, code_counts(alignment))


def scored_example(taxa, sites, seed, dtype=np.float64):
    """An engine, and the true tree scored under a model with fixed values."""
    alignment, tree = simulated(taxa, sites, seed)
    model = model_for(alignment, "HKY{3}+G4{0.7}")
    engine = Engine(find_patterns(alignment)[0], dtype)
    return engine, rescored(engine, Scored(plant_tree(tree)[0], model, model.start))


def rescored(engine, scored, tree=None):
    tree = scored.tree if tree is None else tree
    total = evaluate(engine, tree, scored.with_tree(tree).spectrum).log_likelihood
    return scored.with_tree(tree).with_score(total)


def all_moves(topology):
    """Every (side, branch outside it and not next to it), by walking the tree."""
    nodes = topology.num_nodes
    below = [{node} for node in range(nodes)]
    for node in range(1, nodes - 1):
        below[topology.parent[node]] |= below[node]
    moves = []
    for joint, sides in enumerate(topology.incoming.tolist(), topology.num_tips):
        adjacent = {joint, *topology.kids[joint].tolist()}
        for side in sides:
            rest = below[joint] if side >= nodes else set(range(1, nodes)) - below[side]
            moves += [(side, branch) for branch in sorted(rest - adjacent)]
    return np.array(moves)
