"""Tree search."""

import numpy as np

from heterotree.methods.likelihood.climb import Reach, climb
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.parsimony.fitch import Fitch


def search(engine, model, starts, *, fast, runs, seed, monitor):
    rng = np.random.default_rng(seed)
    guide = Fitch(engine.patterns, engine.weights)
    fitter = Fitter(engine, monitor, "start")
    tree = starts[0] if starts else guide.build_tree(rng)
    best = fitter.fit(fitter.with_usable_lengths(tree, model), model, 0.1)
    return climb(engine, guide, best, Reach(12, 6, 6, 2), rng), {}
