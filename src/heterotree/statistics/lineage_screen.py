"""A quick test of whether any taxon's composition departs from the others'. It needs no tree."""

import math

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.patterns import Patterns


def departure_scores(patterns: Patterns, axes: Floats) -> Floats:
    """A z-score by (axis, taxon), where `axes[axis, state]` gives each state a value.

    At each site a taxon's value is set against the mean of the taxa that have data there. Under
    any stationary process that difference has mean zero, and sites are independent, so the
    scores are standard normal however the taxa are related.
    """
    size, weights = patterns.num_states, patterns.weights
    present = np.maximum((patterns.codes < size).sum(0), 1)
    scores = np.zeros((len(axes), len(patterns.codes)))
    for axis, values in enumerate(axes):
        value_of = np.pad(values, (0, patterns.allowed.shape[1] - size))
        mean = sum(value_of[row] for row in patterns.codes) / present
        for taxon, row in enumerate(patterns.codes):
            excess = (value_of[row] - mean) * (row < size)
            # The small addition keeps rounding in constant sites from passing for a signal.
            scores[axis, taxon] = excess @ weights / math.sqrt(excess**2 @ weights + 1e-9)
    return scores


def departure_p_value(scores: Floats) -> float:
    """Of the largest score, with Bonferroni's correction."""
    return min(scores.size * math.erfc(np.abs(scores).max() / math.sqrt(2)), 1.0)
