"""What B-bin does before and after `kernels.sweep`: its matrices, and the unseen words."""

import math
from typing import Any

import numpy as np

from heterotree.kernels.compiler import bare_kernel
from heterotree.kernels.opcodes import SLOPE, SLOPE_SUMS, TABLE, TRANSPOSED


@bare_kernel
def fill_two_states(
    propagators: Any,  # from `link`
    lengths: Any,
    frequencies: Any,  # (class, state); the classes are equally likely
    width: int,
    lanes: int,
    floor: float,
    out: Any,  # as from `fill_propagators`, for the codes 0, 1 and missing
    generators: Any,  # out: (1, transposed, class, 2, 2)
) -> None:
    """Every class makes one change per unit of length.

    In closed form, since on a small tree an eigensystem would cost far more than the sweep.
    """
    classes = len(frequencies)
    for c in range(classes):
        pi = frequencies[c]
        rate = 1 / (2 * pi[0] * pi[1])
        for i in range(2):
            for j in range(2):
                flow = rate * (-pi[1 - i] if i == j else pi[j])
                generators[0, 0, c, i, j] = generators[0, 1, c, j, i] = flow
        for p in range(len(propagators)):
            kind, start = propagators[p, 1], propagators[p, 2]
            redraw = -math.expm1(-rate * lengths[propagators[p, 0]])
            for i in range(2):
                for j in range(3 if kind & TABLE else 2):
                    chance = 1.0
                    if j < 2:
                        end = i if kind == TRANSPOSED else j
                        chance = 1 - redraw * pi[1 - end] if i == j else redraw * pi[end]
                    if kind == TABLE + TRANSPOSED:  # the root, by reversibility
                        chance *= pi[i] / classes
                    at = 4 * c + 2 * i + j
                    if kind & TABLE:
                        at = 2 * (c * width + j - j % lanes) + i * lanes + j % lanes
                    out[start + at] = max(chance, floor)


@bare_kernel
def condition(sites: Any, weights: Any, sums: Any, first: int, unseen: bool, slopes: bool) -> Any:
    """The lnL, given if `unseen` that pattern 0 cannot occur. Its chance is at most a half.

    Row 0 of `sums` is for that pattern alone. From column `first` on, it is replaced by the gains
    of the whole data, or with `slopes` by their SLOPES, of which only the plain sums are corrected.
    """
    total, count = 0.0, 0.0
    for k in range(1, len(weights)):
        if weights[k]:
            total += weights[k] * (math.log(np.float64(sites[0, k])) + sites[1, k] * math.log(2))
            count += weights[k]
    hidden = unseen * np.float64(sites[0, 0]) * math.exp(sites[1, 0] * math.log(2))
    seen = 1 - hidden
    for k in range(first, sums.shape[1]):
        if not slopes:
            sums[0, k] = -count * math.log((1 - hidden * math.exp(sums[0, k])) / seen)
        elif SLOPE <= (k - first) % SLOPE_SUMS < SLOPE + 3:
            sums[0, k] *= count * hidden / seen
        for chunk in range(1, len(sums)):
            sums[0, k] += sums[chunk, k]
    return total - count * math.log(seen)
