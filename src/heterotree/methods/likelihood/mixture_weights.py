"""The best weights of a mixture whose components' likelihoods are known."""

import numpy as np

from heterotree.data.arrays import Floats

_GAP = 1e-6  # in lnL
_AT_ONCE = 2**13  # patterns


def best_weights(likelihoods: Floats, counts: Floats) -> Floats:
    """`likelihoods` is by (component, pattern), each pattern on a scale of its own.

    The problem is concave, but many weights end at zero, where EM and gradient steps crawl.
    So this is a primal-dual interior-point method.
    """
    size, total = len(likelihoods), counts.sum()
    weights, slack = np.full(size, 1 / size), np.full(size, total)
    for _ in range(100):
        mixed = weights @ likelihoods
        slopes = likelihoods @ (counts / mixed)
        if slopes.max() * weights.sum() - total < _GAP:  # this bounds what is left to gain
            break
        curvature, scale = np.diag(slack / weights), np.sqrt(counts) / mixed
        for first in range(0, len(counts), _AT_ONCE):
            block = likelihoods[:, first : first + _AT_ONCE] * scale[first : first + _AT_ONCE]
            curvature += block @ block.T
        barrier = max(0.1 * (weights @ slack), _GAP / 1000) / size / weights
        step = np.linalg.solve(curvature, slopes - total + barrier)
        slack_step = barrier - slack - slack / weights * step
        reach = 0.99 / max((-step / weights).max(), (-slack_step / slack).max(), 0.99)
        weights, slack = weights + reach * step, slack + reach * slack_step
    return np.asarray(weights / weights.sum())
