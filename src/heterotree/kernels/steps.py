"""Parsimony on a binary tree that is changed in place, by Fitch's rule or by Sankoff's.

With n tips there are 4n - 6 slots, one at each end of each branch: slot i is tip i, and each inner
node has three in a row. `back[slot]` is the slot at the other end. Row `slot` of `sets` is the
message that leaves through that slot. `costs` is as in `sankoff`, and empty for Fitch's rule.

    0           2       slot   0  1  2  3  4  5  6  7  8  9
     4 \\     / 8        back   4  5  8  9  0  1  7  6  2  3
        6---7
     5 /     \\ 9
    1           3
"""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import bare_kernel, inline
from heterotree.kernels.fitch import WORDS, saving_of
from heterotree.kernels.fitch import join as join_sets
from heterotree.kernels.sankoff import join as join_costs
from heterotree.kernels.sankoff import length_at, may_change


@inline
def tips_of(back: Any) -> int:
    return (len(back) + 6) >> 2


@inline
def beside(slot: int, tips: int) -> tuple[int, int]:
    """The other two slots of an inner node."""
    place = (slot - tips) % 3
    return slot + 1 - 3 * (place == 2), slot - 1 + 3 * (place == 0)


@inline
def link(back: Any, one: int, other: int) -> None:
    back[one], back[other] = other, one


@inline
def join(sets: Any, costs: Any, out: int, a: int, b: int) -> None:
    if len(costs):
        join_costs(sets, costs, out, a, b)
    else:
        join_sets(sets, out, a, b)


@inline
def price(sets: Any, costs: Any, a: int, b: int, moved: int) -> int:
    """For joining `moved` between a and b: the steps added, or with `costs` the whole length."""
    if len(costs):
        return length_at(sets, costs, a, b, moved)
    return int(64 * WORDS * sets.shape[1] - saving_of(sets, a, b, moved))


@bare_kernel
def fill(sets: Any, costs: Any, back: Any, upward: Any) -> int:
    """Make all messages, and return the number of branches. Some tips may be absent, but not 0.

    `upward` is given each branch's slot that faces tip 0, nearest first.
    """
    tips = tips_of(back)
    upward[0], count, done = back[0], 1, 0
    while done < count:
        if upward[done] >= tips:
            a, b = beside(upward[done], tips)
            upward[count], upward[count + 1] = back[a], back[b]
            count += 2
        done += 1
    for k in range(count - 1, -1, -1):
        if upward[k] >= tips:
            a, b = beside(upward[k], tips)
            join(sets, costs, upward[k], back[a], back[b])
    for k in range(count):
        if upward[k] >= tips:
            a, b = beside(upward[k], tips)
            join(sets, costs, a, back[upward[k]], back[b])
            join(sets, costs, b, back[upward[k]], back[a])
    return count


@bare_kernel
def measure(sets: Any, costs: Any, back: Any, upward: Any) -> int:
    """The length of the tree. It leaves the messages made, and `upward` as `fill` does."""
    tips, count = tips_of(back), fill(sets, costs, back, upward)
    a, b = beside(back[0], tips)
    length = price(sets, costs, back[a], back[b], back[back[0]])
    for k in range(0 if len(costs) else count):
        if upward[k] >= tips:
            a, b = beside(upward[k], tips)
            length += price(sets, costs, back[a], back[a], back[b])
    return length


@bare_kernel
def price_places(sets: Any, costs: Any, back: Any, upward: Any, tip: int, prices: Any) -> int:
    """Price an absent tip on each branch of `upward`, which is filled; return their number."""
    count = fill(sets, costs, back, upward)
    for k in range(count):
        prices[k] = price(sets, costs, upward[k], back[upward[k]], tip)
    return count


@inline
def insert(back: Any, tip: int, slot: int, new: int) -> None:
    """Join a tip to the branch of `slot`, by the inner node whose first slot is `new`."""
    link(back, new + 1, back[slot])
    link(back, new + 2, slot)
    link(back, new, tip)


@bare_kernel
def add_tip(sets: Any, costs: Any, back: Any, upward: Any, tip: int, jitter: Any) -> None:
    """Join an absent tip where it costs least. `jitter`, by node and below 1, breaks ties."""
    tips, count = tips_of(back), fill(sets, costs, back, upward)
    least, place, added = np.inf, 0, (count + 1) >> 1
    for slot in upward[:count]:
        node = slot if slot < tips else tips + (slot - tips) // 3
        cost = price(sets, costs, slot, back[slot], tip) - jitter[(node + added) % len(jitter)]
        if cost < least:
            least, place = cost, slot
    insert(back, tip, place, tips + 3 * (added - 1))


@bare_kernel
def mark_firm(sets: Any, costs: Any, back: Any, upward: Any, firm: Any, keys: Any) -> int:
    """Mark both slots of each inner branch that has a step in some best reconstruction.

    Returns a hash of those branches' splits. `keys` has a random number for each tip.
    """
    tips, count, digest = tips_of(back), fill(sets, costs, back, upward), 0
    for k in range(count - 1, -1, -1):
        slot, other, marked = upward[k], back[upward[k]], False
        if slot >= tips and other >= tips:
            (a, b), (c, d) = beside(slot, tips), beside(other, tips)
            keys[slot] = key = keys[back[a]] + keys[back[b]]
            if len(costs):
                marked = may_change(sets, costs, back[a], back[b], back[c], back[d])
            else:
                marked = price(sets, costs, slot, slot, other) > 0
            key = (key ^ key >> 31) * 0x3F58476D1CE4E5B9
            digest += marked * (key ^ key >> 29)
        firm[slot] = firm[other] = marked
    return digest
