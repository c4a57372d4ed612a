"""Stepwise addition, on the slots that `kernels.steps` explains."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels import steps

EQUAL_COSTS = np.zeros(0, np.int32)


def tripod(tips: int, others: Ints) -> Ints:
    """The tree of tip 0 and the first two of the `others`."""
    back = np.zeros(4 * tips - 6, np.int64)
    ends, slots = [0, *others[:2]], tips + np.arange(3)
    back[ends], back[slots] = slots, ends
    return back


def add_stepwise(
    sets: NDArray[np.uint64], costs: NDArray[np.int32], order: Ints, jitter: Callable[[], Floats]
) -> Ints:
    """Add the tips after 0 in this order, each where it costs least.

    Ties go by `jitter()`, which gives a random number below 1 for each node.
    """
    tips = len(order) + 1
    back, upward = tripod(tips, order), np.zeros(2 * tips, np.int64)
    for tip in order[2:].tolist():
        steps.add_tip(sets, costs, back, upward, tip, jitter())
    return back


def nodes_of_slots(tips: int) -> Ints:
    return np.concatenate([np.arange(tips), np.arange(tips, 2 * tips - 2).repeat(3)])
