"""The fewest steps that a site can have on any tree, as the consistency index needs them."""

import numpy as np

from heterotree.data.arrays import Bools, Ints


def least_steps(seen: Bools, masks: Ints, matrix: Ints) -> Ints:
    """For each column of `seen[code, pattern]`: the cheapest tree that links its states.

    An ambiguous code is served by any one of its states. The first codes are the states.
    """
    size = len(matrix)
    uniform = (matrix + matrix[0, 1] * np.eye(size, dtype=np.int64) == matrix[0, 1]).all()
    table = None if uniform else _linking_costs(matrix)

    def cost(sets: Ints) -> Ints:
        if table is None:
            return np.maximum(np.bitwise_count(sets).astype(np.int64) - 1, 0) * int(matrix[0, 1])
        return table[sets]

    certain = masks[:size] @ seen[:size]
    least = cost(certain)
    # The code after the states allows them all, and so is always served.
    unserved = seen[size + 1 :] & (masks[size + 1 :, None] & certain == 0)
    known: dict[tuple[int, ...], int] = {}
    for pattern in np.flatnonzero(unserved.any(0)):
        key = (int(certain[pattern]), *masks[size + 1 :][unserved[:, pattern]].tolist())
        if key not in known:
            known[key] = int(cost(_serving(masks[:size], *key)).min())
        least[pattern] = known[key]
    return least


def _serving(bits: Ints, certain: int, *ambiguous: int) -> Ints:
    """The ways of adding states to `certain` so that it meets each of the `ambiguous` sets."""
    sets = np.array([certain])
    for mask in ambiguous:
        grown = sets[sets & mask == 0, None] | bits[bits & mask > 0]
        sets = np.union1d(sets[sets & mask > 0], grown)
    return sets


def _linking_costs(matrix: Ints) -> Ints:
    """For every set of states, the cheapest tree that holds them, and perhaps others."""
    size = len(matrix)
    counts, costs = np.bitwise_count(np.arange(2**size)), np.zeros(2**size, np.int64)
    layers = [np.flatnonzero(counts == count) for count in range(2, size + 1)]
    half = size // 2
    low, high = _nearest(matrix[:, :half]), _nearest(matrix[:, half:])
    for sets in layers:  # A spanning tree is one leaf, joined to a spanning tree of the rest.
        least = np.full(len(sets), matrix.sum())
        for leaf in range(size):
            within = np.flatnonzero(sets >> leaf & 1)
            rest = sets[within] ^ 1 << leaf
            branch = np.minimum(low[leaf, rest & 2**half - 1], high[leaf, rest >> half])
            least[within] = np.minimum(least[within], costs[rest] + branch)
        costs[sets] = least
    for state in range(size):
        pairs = costs.reshape(-1, 2, 2**state)
        pairs[:, 0] = pairs.min(1)
    return costs


def _nearest(columns: Ints) -> Ints:
    """By row and set of columns: the least entry. The empty set is out of reach."""
    least = np.full((len(columns), 1), 2**40)
    for column in columns.T:
        least = np.hstack([least, np.minimum(least, column[:, None])])
    return least
