"""The changes on one branch at one site, given its two ends, by uniformisation."""

import math
from typing import Any

from heterotree.kernels.compiler import bare_kernel
from heterotree.kernels.functions import uniform
from heterotree.kernels.opcodes import EXIT


@bare_kernel
def draw_path(
    start: int,
    end: int,
    time: float,
    chance: float,  # of going from `start` to `end` with at least one change
    profile: Any,  # the component's row of the table
    exchange: Any,
    key: int,
    site: int,
    draw: int,  # the first of the site's random numbers to use
    ahead: Any,  # work space; row j is the chance of reaching `end` in j steps, from each state
    arrivals: Any,  # added to, as are the next two
    dwell: Any,
    changes: Any,
) -> tuple[int, float]:
    """Returns the number of changes, and the mean rate of leaving the states on the way."""
    S = len(exchange)
    exits = profile[EXIT * S :]
    fastest = 0.0
    for state in range(S):
        fastest = max(fastest, exits[state])
        ahead[0, state] = 0.0
    ahead[0, end], per_step, mean = 1.0, 1.0 / fastest, fastest * time
    # With equal ends, the paths that never leave must be taken out at every turn.
    idle, stay = 1.0 if start == end else 0.0, 1.0 - exits[start] * per_step

    left, steps, log_poisson = uniform(key, site, draw) * chance, 0, -mean
    while True:
        steps += 1
        log_poisson += math.log(mean / steps)
        last = ahead[steps - 1]
        reach = 0.0
        for state in range(S):
            reach += exchange[start, state] * profile[state] * last[state]
        idle *= stay
        left -= math.exp(log_poisson) * (reach * per_step + stay * last[start] - idle)
        # Rounding can leave a remainder that no number of steps would use up.
        if left <= 0 or steps == len(ahead) or (steps > mean + 1 and log_poisson < -30):
            break
        new = ahead[steps]
        for state in range(S):
            new[state] = last[state] * (1.0 - exits[state] * per_step)
        for target in range(S):
            if last[target] > 0:
                flow = profile[target] * last[target] * per_step
                for state in range(S):
                    new[state] += exchange[target, state] * flow

    here, remaining, made, leaving = start, 1.0, 0, 0.0
    for later in range(steps - 1, -1, -1):
        u = uniform(key, site, draw + 1 + 2 * later)
        spent = remaining * (1.0 - (u ** (1.0 / (later + 1)) if later else u))
        remaining -= spent
        dwell[here] += spent * time
        leaving += spent * exits[here]
        there = end
        if later:
            onward = ahead[later, here] - (stay**later if start == end and made == 0 else 0.0)
            total = staying = max(onward, 0.0) * (fastest - exits[here])
            for state in range(S):
                total += exchange[here, state] * profile[state] * ahead[later, state]
            left, there = uniform(key, site, draw + 2 + 2 * later) * total - staying, here
            for state in range(S):
                weight = exchange[here, state] * profile[state] * ahead[later, state]
                if left > 0 and weight > 0:
                    left, there = left - weight, state
        if there != here:
            arrivals[there] += 1
            changes[here * S + there] += 1
            here, made = there, made + 1
    dwell[here] += remaining * time
    return made, leaving + remaining * exits[here]
