"""First trees: stepwise addition and star decomposition."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Ints
from heterotree.kernels import star
from heterotree.methods.parsimony.board import Board
from heterotree.methods.parsimony.stepwise import add_stepwise
from heterotree.runs.monitor import Monitor


def add_at_random(board: Board, rng: np.random.Generator) -> Ints:
    """Stepwise addition in random order. Each of the places that tie is as likely."""
    order = 1 + rng.permutation(board.tips - 1)
    return add_stepwise(board.sets, board.costs, order, lambda: rng.random(2 * board.tips))


def decompose_star(board: Board, rng: np.random.Generator, monitor: Monitor) -> Ints:
    """Pair the two rays that shorten the star most, until three are left. Chance breaks ties."""
    tips, sets, centre = board.tips, board.sets, board.slots + 1
    by_costs, rays = len(board.costs) > 0, rng.permutation(board.tips)

    def tally(slot: int) -> NDArray[Any]:
        """What a ray adds at the centre: its costs, or a vote for each of its states."""
        row = sets[slot]
        return row.view(np.int32) if by_costs else np.unpackbits(row.view(np.uint8), -1)

    total = sum((tally(tip) for tip in range(tips)), np.zeros(tally(0).shape, np.int32))
    back = np.zeros(board.slots, np.int64)
    for new in range(tips, board.slots - 3, 3):
        if by_costs:
            sets[centre] = total.view(np.uint64)
            sets[centre + 1 :][: len(rays)] = (-sets[rays].view(np.int32)).view(np.uint64)
        else:
            sets[centre] = np.packbits(total == total.max(1, keepdims=True), -1).view(np.uint64)
        pair = list(star.best_pair(sets, board.costs, rays, centre, new))
        back[rays[pair]], back[[new + 1, new + 2]] = [new + 1, new + 2], rays[pair]
        total += tally(new)
        for ray in rays[pair]:
            total -= tally(ray)
        rays = rng.permutation(np.append(np.delete(rays, pair), new))
        monitor.progress("Star decomposition", tips - len(rays), tips - 3)
    back[rays], back[-3:] = board.slots - 3 + np.arange(3), rays
    return back
