"""Branch lengths given the sites' histories."""

import math
from typing import Any

import numpy as np

from heterotree.kernels.compiler import inline, kernel


@inline
def _log_density(x: float, events: Any, exposure: float, rates: Any, f81: bool) -> float:
    length = math.exp(x)
    total = x - length * exposure
    for g in range(len(rates)):
        if events[g] > 0:
            total += events[g] * (math.log(-math.expm1(-rates[g] * length)) if f81 else x)
    return total


@kernel
def draw_lengths(
    rng: Any, lengths: Any, events: Any, exposure: Any, rates: Any, f81: bool, longest: float
) -> Any:
    """A slice step (Neal 2003) on each logarithm of a length, given the histories.

    `events` is by (branch, class). Under F81 it counts sites with any redraw, not the redraws.
    """
    new, limit = lengths.copy(), math.log(longest)
    for v in range(1, len(lengths)):
        x, width = math.log(lengths[v]), 6.0
        low = x - width * rng.random()
        high, level, trial = low + width, np.inf, x
        while True:  # the first turn only sets the level
            height = _log_density(trial, events[v], exposure[v], rates, f81)
            if level == np.inf:
                level = height + math.log(rng.random())
            elif height >= level and trial <= limit:
                new[v] = math.exp(trial)
                break
            elif high - low < 1e-12:
                break
            else:
                low, high = (trial, high) if trial < x else (low, trial)
            trial = low + (high - low) * rng.random()
    return new
