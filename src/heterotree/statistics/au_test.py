"""The approximately unbiased test (Shimodaira 2002).

A tree wins on r times as many sites with probability 1 - Phi(d sqrt(r) + c / sqrt(r)), where d is
the data's distance from the region in which it is best, and c that region's curvature. Then
p = 1 - Phi(d - c).
"""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.statistics.rell import Singles

SCALES = np.arange(5, 15) / 10
_RARE, _COMMON = 0.01, 0.2  # proportions of the replicates

_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])
_below = np.vectorize(NormalDist().cdf, otypes=[float])


def au_test(totals: Singles, totals_at: Callable[[float], Singles]) -> Floats:
    """Each tree's p-value, from log-likelihoods by replicate and tree: at scale 1, and at others.

    A tree that almost never wins, or almost always, leaves too few counts to tell d from c, and a
    fit to them could give any p. It is given a head start, or a handicap, that makes the rare
    outcome countable. The distance that this amounts to is then added to d.
    """
    replicates, margins = len(totals), _margins(totals)
    levels = [_RARE, _COMMON, 1 - _COMMON, 1 - _RARE]
    lowest, low, high, highest = np.quantile(margins, levels, axis=0).astype(float)
    start = np.clip(0.0, lowest, highest)
    tail = np.where(start > 0, low - lowest, highest - high)
    spread = tail / (_quantile(_COMMON) - _quantile(_RARE))
    spread = np.where(spread > 1e-3 * margins.std(0), spread, margins.std(0))
    distance = start / np.maximum(spread, 1e-9)

    each = (margins if r == 1 else _margins(totals_at(r)) / r for r in SCALES.tolist())
    wins = np.array([np.count_nonzero(scaled <= start, axis=0) for scaled in each])
    shares = (wins + 0.5) / (replicates + 1)
    z = -_quantile(shares)
    weights = np.exp(-(z**2)) / (shares * (1 - shares))
    design = np.column_stack([SCALES**0.5, SCALES**-0.5])
    normal = np.einsum("st,si,sj->tij", weights, design, design)
    d, c = np.linalg.solve(normal, ((weights * z).T @ design)[..., None])[..., 0].T
    p: Floats = _below(c - d - distance)
    return p


def _margins(totals: Singles) -> Singles:
    """How far each tree is behind the best of the others. The winner's margin is negative."""
    second, first = np.partition(totals, -2, axis=1)[:, -2:].T
    margins: Singles = first[:, None] - totals
    margins[np.arange(len(totals)), totals.argmax(1)] = second - first
    return margins
