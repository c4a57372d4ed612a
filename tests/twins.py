"""Slow, obvious versions of the likelihood, which judge the fast ones.

Tip k of the tree is row k of the alignment, and the tree is rooted at its last node.
`groups[node]` picks the generators of the branch above `node`.
"""

from itertools import product

import numpy as np
from scipy.linalg import expm
from scipy.special import logsumexp

from heterotree.data.alignment import Alignment
from heterotree.data.tree import build_tree


def brute_force_site_likelihoods(alignment, tree, process, groups=None):
    """Each site's probability, summed over every assignment of states to the inner nodes."""
    tips, size = tree.num_tips, alignment.alphabet.size
    seen = _tip_vectors(alignment)
    total = np.zeros(alignment.num_sites)
    for weight, root, matrices in _classes(tree, process, groups):
        for inner in product(range(size), repeat=tree.num_nodes - tips):
            term = weight * root[inner[-1]]
            for node, matrix in enumerate(matrices):
                row = matrix[inner[tree.parent[node] - tips]]
                term = term * (seen[node] @ row if node < tips else row[inner[node - tips]])
            total += term
    return total


def pruning_site_log_likelihoods(alignment, tree, process, groups=None):
    """Each site's log probability by Felsenstein's pruning, rescaled at every branch."""
    by_class = []
    for weight, root, matrices in _classes(tree, process, groups):
        below = dict(enumerate(_tip_vectors(alignment)))
        log_scale = np.zeros(alignment.num_sites)
        for node, matrix in enumerate(matrices):
            vectors = below.get(tree.parent[node], 1.0) * (below.pop(node) @ matrix.T)
            largest = vectors.max(axis=1)
            largest[largest == 0] = 1.0
            below[tree.parent[node]] = vectors / largest[:, None]
            log_scale += np.log(largest)
        with np.errstate(divide="ignore"):
            by_class.append(np.log(weight * below[tree.num_nodes - 1] @ root) + log_scale)
    return logsumexp(by_class, axis=0)


def log_likelihood(alignment, tree, model, x):
    """The whole alignment's lnL under a `Model`, with Lewis's correction if it has +ASC."""
    process = model.process(x)
    total = pruning_site_log_likelihoods(alignment, tree, process).sum()
    if model.ascertainment:
        codes = np.tile(np.arange(model.alphabet.size, dtype=np.uint8), (tree.num_tips, 1))
        constant = Alignment(alignment.names, codes, alignment.alphabet)
        chance = np.exp(pruning_site_log_likelihoods(constant, tree, process)).sum()
        total -= alignment.num_sites * np.log1p(-chance)
    return total


def random_tree(n, rng):
    """An unrooted binary tree of tips t0, t1, ..., with lengths from 0.02 to 0.4."""
    parent, loose = [-1] * n, list(range(n))
    while len(loose) > 1:
        for _ in range(3 if len(loose) == 3 else 2):
            parent[loose.pop(rng.integers(len(loose)))] = len(parent)
        loose.append(len(parent))
        parent.append(-1)
    lengths = np.append(rng.uniform(0.02, 0.4, len(parent) - 1), np.nan)
    return build_tree([f"t{k}" for k in range(n)], parent, lengths)


def code_counts(alignment):
    """What `make_model` takes as `counts`."""
    return np.bincount(alignment.codes.ravel(), minlength=len(alignment.alphabet.masks)) * 1.0


def _tip_vectors(alignment):
    """[tip, site, state]: 1 where the cell allows the state."""
    alphabet = alignment.alphabet
    table = [[mask >> state & 1 for state in range(alphabet.size)] for mask in alphabet.masks]
    return np.array(table, dtype=float)[alignment.codes]


def _classes(tree, process, groups):
    """For each class: its weight, its root frequencies and every branch's transition matrix."""
    for c, (rate, weight) in enumerate(zip(process.rates, process.weights, strict=True)):
        generators = process.generators[:, c % process.generators.shape[1]]
        matrices = [
            expm(generators[0 if groups is None else groups[node]] * rate * tree.lengths[node])
            for node in range(tree.num_nodes - 1)
        ]
        yield weight, process.root[c % len(process.root)], matrices
