"""Branch and bound over trees of slots (see `steps`). Tips are added in the order of their rows."""

from typing import Any

from heterotree.kernels.compiler import bare_kernel
from heterotree.kernels.steps import insert, link, price_places, tips_of


@bare_kernel
def explore(
    sets: Any,
    costs: Any,
    back: Any,
    places: Any,
    lengths: Any,
    ahead: Any,
    tip: int,
    bound: int,
    budget: int,
) -> tuple[int, int, int]:
    """Go on until the tree is whole and at most `bound` long, or `budget` partial trees are made.

    `back` holds the tips before `tip`. Row t of `places` lists the branches for tip t, and that
    of `lengths` the length with it there, or -1 once tried. The tips after t add at least
    `ahead[t]`. Returns (tip, budget left, the whole tree's length or -1); tip 2 is the end.
    """
    tips = tips_of(back)
    while tip > 2 and budget:
        best, length = -1, 0
        for k in range(2 * tip - 3 if tip < tips else 0):
            if 0 <= lengths[tip, k] <= bound - ahead[tip] and (
                best < 0 or lengths[tip, k] < length
            ):
                best, length = k, lengths[tip, k]
        if best < 0:
            tip -= 1
            if tip > 2:
                link(back, back[back[tip] + 1], back[back[tip] + 2])
            continue
        lengths[tip, best] = -1
        insert(back, tip, places[tip, best], tips + 3 * (tip - 2))
        tip, budget = tip + 1, budget - 1
        if tip == tips:
            return tip, budget, length
        for k in range(price_places(sets, costs, back, places[tip], tip, lengths[tip])):
            lengths[tip, k] += 0 if len(costs) else length
    return tip, budget, -1
