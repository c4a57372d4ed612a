"""Escape from the wrong peak in the common scale of the branch lengths.

On a large tree each site's rate is well known. With a few rate classes, the likelihood then has
a second peak where all lengths are several times longer or shorter, and each site sits in the
next class.
"""

import numpy as np

from heterotree.data.arrays import Bools
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.scored import Scored, best_of

_FACTORS = 1.5 ** np.arange(-5, 6)
_MIN_TAXA = 50


def try_other_scales(
    engine: Engine, best: Scored, tolerance: float, free: Bools | None = None
) -> Scored:
    """Refit from any other peak along the scale of the `free` lengths, and keep the highest."""
    tree = best.tree
    free = tree.real if free is None else free
    if best.model.num_classes == 1 or tree.topology.num_tips < _MIN_TAXA or not free.any():
        return best
    trees = [tree.with_lengths(tree.lengths * np.where(free, factor, 1)) for factor in _FACTORS]
    heights = np.array([evaluate(engine, each, best.spectrum).log_likelihood for each in trees])
    peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
    others = (
        optimize(engine, best.with_tree(trees[peak]), shared=True, free=free, tolerance=tolerance)
        for peak in peaks[_FACTORS[peaks] != 1]
    )
    return best_of(best, *others)
