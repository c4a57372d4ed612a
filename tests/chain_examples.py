"""Simulated Markov chains whose properties are known."""

import numpy as np
from tree_examples import newick

from heterotree.data.splits import splits
from heterotree.statistics.tree_samples import TreeSamples

# The three resolutions of A, B, C and the pair D, E.
AB = "((A:1,B:1):0.5,C:1,(D:1,E:1):2);"
AC = "((A:1,C:1):0.25,B:1,(D:1,E:1):4);"
BC = "((B:1,C:1):0.125,A:1,(D:1,E:1):6);"


def autoregressive(rng, count, correlations):
    """Standard normal columns. One of correlation r has effective size count (1 - r) / (1 + r)."""
    correlations = np.asarray(correlations, dtype=float)
    values = rng.normal(size=(count, len(correlations)))
    for row in range(1, count):
        values[row] = correlations * values[row - 1] + np.sqrt(1 - correlations**2) * values[row]
    return values


def samples_of(*chains):
    """`TreeSamples` of chains that are lists of trees or of Newick texts."""
    parsed = {t: newick(t) if isinstance(t, str) else t for chain in chains for t in set(chain)}
    samples = TreeSamples(parsed[chains[0][0]].names, len(chains))
    for number, chain in enumerate(chains):
        for tree in chain:
            samples.add(number, splits(parsed[tree]))
    return samples
