"""Newton steps for branch lengths, from the sums of SLOPES, and L-BFGS on top of them."""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import bare_kernel, inline, kernel
from heterotree.kernels.opcodes import ABSOLUTE, CROSS, SLOPE, SQUARE


@kernel
def inverse_curvature(sums: Any, lengths: Any, shares: Any, floor: float) -> tuple[Any, Any]:
    """A symmetric 3 x 3 block per node; added up over nodes, they invert -d2 lnL / dt2.

    `lengths` and `shares` are (node, 3): each branch's length, and how many nodes list it, or 0
    if it is fixed. Also returns which branches are headed for `floor`, and so move on their own.

    The curvature is that of the sites' squared slopes, which is exact for short branches.
    Correlations are taken to pass along the tree, so the inverse has one block per node, less
    the branches counted twice. A branch's lnL is near k ln(t + a) - n t, whose peak is Newton's
    step times the ratio of rising to falling slopes; the blocks include that ratio.
    """
    blocks = np.zeros((len(sums), 3, 3))
    closing = np.zeros((len(sums), 3), np.bool_)
    scale, spread, r = np.zeros(3), np.zeros(3), np.zeros(3)
    for node in range(len(sums)):
        for k in range(3):
            slope, mass = sums[node, SLOPE + k], sums[node, ABSOLUTE + k] + 1e-6
            ratio = min(max((mass + slope) / (mass - slope + 1e-3), 0.02), 1e5)
            spread[k] = np.sqrt(sums[node, SQUARE + k] + 1e-3)
            scale[k] = np.sqrt(ratio) / spread[k] if shares[node, k] else 0.0
            target = lengths[node, k] + slope * scale[k] ** 2
            closing[node, k] = shares[node, k] == 0 or target <= floor
        for k in range(3):
            after = (k + 1) % 3
            coupled = not (closing[node, k] or closing[node, after])
            r[k] = 0.97 * coupled * sums[node, CROSS + k] / (spread[k] * spread[after])
        determinant = 1 + 2 * r[0] * r[1] * r[2] - r[0] ** 2 - r[1] ** 2 - r[2] ** 2
        for k in range(3):
            after, last = (k + 1) % 3, (k + 2) % 3
            twice = 0.5 if shares[node, k] == 2 else 0.0
            blocks[node, k, k] = ((1 - r[after] ** 2) / determinant - twice) * scale[k] ** 2
            off = (r[after] * r[last] - r[k]) / determinant * scale[k] * scale[after]
            blocks[node, k, after] = blocks[node, after, k] = off
    return blocks, closing


@kernel
def apply_blocks(blocks: Any, branches: Any, vector: Any) -> Any:
    """The sum of the blocks, each on its three `branches`, times `vector`."""
    out = np.zeros(len(vector))
    for node in range(len(blocks)):
        for i in range(3):
            for j in range(3):
                out[branches[node, i]] += blocks[node, i, j] * vector[branches[node, j]]
    return out


@inline
def _limited(old: float, new: float, closing: bool, floor: float, ceiling: float) -> Any:
    """Keep a step within reach of the local model: only short `closing` branches collapse."""
    least = max(old / 7 - 2e-4 * closing, floor)
    return np.minimum(np.maximum(new, least), min(3 * old + 0.1, ceiling))


@kernel
def limit_steps(old: Any, new: Any, closing: Any, floor: float, ceiling: float) -> Any:
    limited = np.empty(len(old))
    for k in range(len(old)):
        limited[k] = _limited(old[k], new[k], closing[k], floor, ceiling)
    return limited


@inline
def _mean_slope(slope: float, mass: float) -> Any:
    """Over a step to the peak of k ln(t + a) - n t: half the first slope, more or less."""
    excess = min(max(2 * slope / (mass - slope + 1e-3), -0.98), 1e5)
    excess = 1e-3 if abs(excess) < 1e-3 else excess
    return slope * ((1 + excess) * np.log1p(excess) - excess) / excess**2


@kernel
def step_patches(
    sums: Any,
    branches: Any,  # (node, 3)
    shares: Any,
    owner: Any,  # each node's patch
    gains: Any,  # in and out: each patch's best so far
    best: Any,  # in and out: the lengths that reach those gains
    trial: Any,  # in and out: the lengths that gave `sums`, then the next to try
    floor: float,
    ceiling: float,
) -> Any:
    """A Newton step in each patch that has risen, and half a step back in the others.

    Returns what each patch's Newton step promises to gain.
    """
    here, slopes = np.empty((len(sums), 3)), np.zeros(len(trial))
    rose, promised = np.zeros(len(gains), np.bool_), np.zeros(len(gains))
    for node in range(len(sums)):
        rose[owner[node]] = sums[node, 0] > gains[owner[node]]
        for k in range(3):
            here[node, k] = trial[branches[node, k]]
            slopes[branches[node, k]] = sums[node, SLOPE + k]
    blocks, closing = inverse_curvature(sums, here, shares, floor)
    steps = apply_blocks(blocks, branches, slopes)
    for node in range(len(sums)):
        patch = owner[node]
        if rose[patch]:
            gains[patch] = sums[node, 0]
        for k in range(3):
            branch, old, slope = branches[node, k], here[node, k], sums[node, SLOPE + k]
            if shares[node, k] == 0:
                continue
            target = _limited(old, old + steps[branch], closing[node, k], floor, ceiling)
            mean = slope if target <= floor else _mean_slope(slope, sums[node, ABSOLUTE + k])
            promised[patch] += mean * (target - old) / shares[node, k]
            if rose[patch]:
                best[branch] = old
            trial[branch] = target if rose[patch] else (old + best[branch]) / 2
    return promised


@bare_kernel
def unwind(history: Any, inside: Any, vector: Any, factors: Any) -> None:
    """The first loop of L-BFGS, on the entries of `vector` that are `inside`, the others being 0.

    `history` has pairs of a move and the change in slope, the latest last. `factors` gets the
    two numbers for each pair that `rewind` needs, or zeros if the pair shows no curvature.
    """
    for k in range(len(history) - 1, -1, -1):
        curvature = along = 0.0
        for i in range(len(vector)):
            curvature += history[k, 0, i] * history[k, 1, i] * inside[i]
            along += history[k, 0, i] * vector[i]
        factors[k, 0] = 1 / curvature if curvature > 1e-12 else 0.0
        factors[k, 1] = along * factors[k, 0]
        for i in range(len(vector)):
            vector[i] -= factors[k, 1] * history[k, 1, i] * inside[i]


@bare_kernel
def rewind(history: Any, inside: Any, vector: Any, factors: Any) -> None:
    """The second loop."""
    for k in range(len(history)):
        along = 0.0
        for i in range(len(vector)):
            along += history[k, 1, i] * vector[i]
        for i in range(len(vector)):
            vector[i] += (factors[k, 1] - along * factors[k, 0]) * history[k, 0, i] * inside[i]
