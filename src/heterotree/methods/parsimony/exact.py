"""All shortest trees, by branch and bound (Hendy and Penny 1982)."""

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.errors import InputError
from heterotree.kernels import bounding, steps
from heterotree.methods.parsimony.board import Board
from heterotree.methods.parsimony.plan import Settings
from heterotree.methods.parsimony.stepwise import tripod
from heterotree.methods.parsimony.ties import Shortest
from heterotree.runs.monitor import Monitor, State

_KEY = "exact"
_WORDS_AT_ONCE = 10**9  # about a tenth of a second


def branch_and_bound(
    board: Board, known: Ints, settings: Settings, monitor: Monitor
) -> tuple[Shortest, int]:
    """The shortest trees, and the number of partial trees made. `known` is any short tree."""
    tips, order = board.tips, _hardest_first(board)
    ordered, shortest = board.blank(tips), Shortest(board, settings.max_trees)
    ordered.sets[:tips] = board.sets[order]
    renamed, ahead = np.append(order, np.arange(tips, board.slots)), _steps_ahead(ordered)
    state = monitor.restore(_KEY) or _first_state(ordered, known)
    back, places, lengths = (state[key].copy() for key in ("back", "places", "lengths"))
    tip, spent = state["tip"], state["spent"]
    for tree in state["trees"]:
        shortest.offer(tree, board.measure(tree))
    shortest.looks, shortest.cut_short = state["looks"], state["cut_short"]
    while tip > 2 and tips > 3:
        if spent >= settings.budget:
            raise InputError(
                f"Branch and bound has made {spent:,} partial trees and is not done. Leave out "
                "--exact for a heuristic search, use fewer taxa, or go on with a larger --budget."
            )
        left = allowed = min(settings.budget - spent, _WORDS_AT_ONCE // board.sets.size + 1, 10**5)
        while left and tip > 2:
            # Once no more ties are wanted, only a shorter tree is worth the search.
            bound = shortest.length - shortest.cut_short
            tip, left, length = bounding.explore(
                ordered.sets, ordered.costs, back, places, lengths, ahead, tip, bound, left
            )
            if length >= 0:
                whole = np.empty_like(back)
                whole[renamed] = renamed[back]
                shortest.offer(whole, length)
        spent += allowed - left
        state = {"back": back.copy(), "places": places.copy(), "lengths": lengths.copy()}
        state |= {"tip": tip, "spent": spent, "trees": np.array(shortest.trees)}
        monitor.save(_KEY, state | {"looks": shortest.looks, "cut_short": shortest.cut_short})
        monitor.progress("Branch and bound", spent, settings.budget, "partial trees allowed")
    return shortest, spent


def _first_state(board: Board, known: Ints) -> State:
    back = tripod(board.tips, np.arange(1, 3))
    places, lengths = np.zeros((2, board.tips + 1, 2 * board.tips), np.int64)
    steps.price_places(board.sets, board.costs, back, places[3], 3, lengths[3])
    lengths[3] += 0 if len(board.costs) else board.measure(back)
    state = {"back": back, "places": places, "lengths": lengths, "tip": 3, "spent": 0}
    return state | {"trees": known[None], "looks": 1, "cut_short": False}


def _hardest_first(board: Board) -> Ints:
    """Next comes the tip whose best place costs most, so that the bound bites early."""
    tips, order, left = board.tips, [0], list(range(1, board.tips))
    back, prices = np.zeros(board.slots, np.int64), np.zeros(2 * tips, np.int64)

    def cheapest(tip: int) -> tuple[int, int]:
        count = steps.price_places(board.sets, board.costs, back, board.upward, tip, prices)
        return int(prices[:count].min()), int(board.upward[prices[:count].argmin()])

    while left:
        (_, slot), tip = max((cheapest(tip), tip) for tip in left)
        if len(order) == 1:
            back[0] = tip
        else:
            steps.insert(back, tip, slot, tips + 3 * (len(order) - 2))
        order.append(tip)
        left.remove(tip)
    return np.array(order)


def _steps_ahead(board: Board) -> Ints:
    """After each tip: under Fitch's rule, a state that no tip so far allows will cost a step."""
    ahead = np.zeros(board.tips + 1, np.int64)
    if len(board.costs):
        return ahead
    sets = board.sets[: board.tips]
    several = np.bitwise_or.reduce(np.bitwise_or.accumulate(sets, 2)[:, :, :-1] & sets[:, :, 1:], 2)
    to_come = np.bitwise_or.accumulate((sets & ~several[:, :, None])[::-1])[::-1]
    new = to_come[1:] & ~np.bitwise_or.accumulate(sets)[:-1]
    ahead[: board.tips - 1] = np.bitwise_count(new).sum((1, 2, 3))
    return ahead
