"""BIONJ (Gascuel 1997): neighbour joining that weighs distances by their variance."""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import kernel


@kernel
def bionj(distances: Any, variances: Any) -> tuple[Any, Any]:
    """The ends and lengths of the tree's branches. Both matrices are overwritten."""
    tips = len(distances)
    ends, lengths = np.zeros((2 * tips - 3, 2), np.int64), np.zeros(2 * tips - 3)
    node, totals = np.zeros(tips, np.int64), np.zeros(tips)
    for i in range(tips):
        node[i] = i
        for k in range(tips):
            totals[i] += distances[i, k]
    for size in range(tips, 2, -1):
        best, i, j = np.inf, 1, 0
        for row in range(1, size):
            for column in range(row):
                score = (size - 2) * distances[row, column] - totals[column] - totals[row]
                if score < best:
                    best, i, j = score, row, column
        apart, variance = distances[i, j], variances[i, j]
        to_i = (apart + (totals[i] - totals[j]) / (size - 2)) / 2
        made, new = 2 * (tips - size), 2 * tips - size
        ends[made, 0], ends[made, 1], lengths[made] = node[i], new, to_i
        ends[made + 1, 0], ends[made + 1, 1], lengths[made + 1] = node[j], new, apart - to_i

        excess = 0.0
        for k in range(size):
            excess += variances[j, k] - variances[i, k]
        share = 0.5 + excess / (2 * (size - 2) * variance) if variance > 0 else 0.5
        share = min(max(share, 0.0), 1.0)
        # The new node takes row j, and the last row takes row i.
        node[j], totals[j] = new, 0.0
        for k in range(size):
            if k != i and k != j:
                d = share * (distances[i, k] - to_i) + (1 - share) * (
                    distances[j, k] + to_i - apart
                )
                v = share * variances[i, k] + (1 - share) * (variances[j, k] - share * variance)
                totals[k] += d - distances[i, k] - distances[j, k]
                totals[j] += d
                distances[j, k] = distances[k, j] = d
                variances[j, k] = variances[k, j] = v
        last = size - 1
        node[i], totals[i] = node[last], totals[last]
        for k in range(last):
            distances[i, k] = distances[k, i] = distances[last, k]
            variances[i, k] = variances[k, i] = variances[last, k]
        distances[i, i] = variances[i, i] = 0.0
    ends[-1, 0], ends[-1, 1], lengths[-1] = node[0], node[1], distances[0, 1]
    return ends, lengths
