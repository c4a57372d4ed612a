"""The informative sites, packed for the kernels, and what a search does with a tree on them.

A tree here is `back`, the array of slots that `kernels.steps` explains.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Ints
from heterotree.data.planted import plant_tree, tip_keys
from heterotree.data.tree import Tree, build_tree
from heterotree.data.tree_edit import match_taxa, unroot
from heterotree.kernels import steps, swapping
from heterotree.kernels.buffers import aligned_zeros
from heterotree.kernels.sankoff import LANES
from heterotree.methods.parsimony.characters import Characters
from heterotree.methods.parsimony.fitch import pack_sets
from heterotree.methods.parsimony.plan import Reach, count_rows
from heterotree.methods.parsimony.stepwise import EQUAL_COSTS, nodes_of_slots
from heterotree.statistics.node_splits import collapse

Sets = NDArray[np.uint64]

_WORK_AT_ONCE = 10**8  # words handled between two chances for Ctrl-C, roughly


class Board:
    """A length on a board leaves out the sites that are as long on every tree."""

    def __init__(self, sets: Sets, costs: NDArray[np.int32], tips: int) -> None:
        self.sets, self.costs, self.tips, self.slots = sets, costs, tips, 4 * tips - 6
        self.upward = np.zeros(2 * tips, np.int64)
        self.firm = np.zeros(self.slots, bool)
        self.places = np.zeros((2 * tips + 2, 4), np.int64)
        self._keys = tip_keys(self.slots)

    @classmethod
    def of(cls, characters: Characters, weights: Ints) -> Self:
        """Each pattern counts `weights` times."""
        tips = len(characters.names)
        if characters.step_by_bits is None:
            return cls(*_pack_costs(characters, weights), tips)
        allowed = characters.allowed.astype(float)
        sets = pack_sets(_bit_columns(characters, weights), allowed, count_rows(tips))
        return cls(sets, EQUAL_COSTS, tips)

    def blank(self, tips: int) -> "Board":
        """A board of the same sites, for other tips."""
        sets = aligned_zeros((count_rows(tips), *self.sets.shape[1:]), np.uint64)
        return Board(sets, self.costs, tips)

    def forget(self, rng: np.random.Generator, share: float) -> None:
        """Make a random share of the sites unknown in every tip."""
        tips, registers = self.sets[: self.tips], self.sets.shape[1]
        if len(self.costs):
            tips.view(np.int32)[...] *= rng.random((registers, 1, LANES)) >= share
        else:
            tips |= np.packbits(rng.random((registers, 1, 32 * LANES)) < share, -1).view(np.uint64)

    def measure(self, back: Ints) -> int:
        """The tree's length. Its messages are left on the board."""
        return steps.measure(self.sets, self.costs, back, self.upward)

    def climb(self, back: Ints, reach: Reach, rng: np.random.Generator) -> None:
        """Rearrange in place until no move shortens the tree."""
        order, idle = rng.permutation(self.slots), 0
        size = max(_WORK_AT_ONCE // self.sets.size, 64)
        work = self.sets, self.costs, back, self.upward
        while idle < self.slots:
            for first in range(0, self.slots, size):
                cuts = order[first : first + size]
                idle = swapping.swap(
                    *work, cuts, reach.radius, reach.both, self.firm, self.places, idle
                )
                if idle == self.slots:
                    break

    def fingerprint(self, back: Ints) -> int:
        """The same for trees that collapse to the same one. It sets `firm`, and the messages."""
        return steps.mark_firm(self.sets, self.costs, back, self.upward, self.firm, self._keys)

    def collapsed(self, back: Ints, names: tuple[str, ...]) -> Tree:
        """The tree without the inner branches that have no step in any best reconstruction."""
        self.fingerprint(back)
        tips, upward = self.tips, self.upward[1 : 2 * self.tips - 3]
        node = nodes_of_slots(tips)
        parent, firm = np.full(2 * tips - 2, -1), np.zeros(2 * tips - 2)
        parent[0], parent[node[upward]] = node[back[0]], node[back[upward]]
        firm[node[upward]] = self.firm[upward]
        tree = build_tree(names, parent, firm)
        bare = Tree(names, tree.parent, np.full(len(parent), np.nan), tree.labels)
        return collapse(bare, tree.lengths == 0)


def slots_of(tree: Tree, names: tuple[str, ...]) -> Ints:
    """A given tree as slots. Its polytomies are resolved anyhow."""
    topology = plant_tree(unroot(match_taxa(tree, names)))[0].topology
    tips, nodes = topology.num_tips, np.arange(topology.num_nodes)
    top = np.where(nodes < tips, nodes, 3 * nodes - 2 * tips)
    ends = np.append(top[topology.kids[tips:]], top[-1])
    others = np.append(top[tips:, None] + [1, 2], 0)
    back = np.zeros(4 * tips - 6, np.int64)
    back[ends], back[others] = others, ends
    return back


def _bit_columns(characters: Characters, weights: Ints) -> Codes:
    """A column for each site. An ordered one has a binary column for each step of its order."""
    size, columns = len(characters.states), []
    for patterns, costs in characters.counted(weights):
        codes = characters.codes[:, patterns]
        if costs.is_uniform:
            columns.append(codes.repeat(weights[patterns], 1))
            continue
        for step in range(1, size):
            low, high = characters.allowed[:step].any(0), characters.allowed[step:].any(0)
            binary = np.where(low & high, size, high).astype(np.uint8)[codes]
            varies = (binary == 0).any(0) & (binary == 1).any(0)
            columns.append(binary.repeat(weights[patterns] * varies, 1))
    return np.hstack(columns)


def _pack_costs(characters: Characters, weights: Ints) -> tuple[Sets, NDArray[np.int32]]:
    """The sets and the costs, laid out as `kernels.sankoff` says."""
    tips, size = len(characters.names), len(characters.states)
    groups = list(characters.counted(weights))
    counts = [len(patterns) // LANES + 1 for patterns, _ in groups]
    sets = aligned_zeros((count_rows(tips), sum(counts), size, LANES), np.int32)
    table, first = np.zeros((sum(counts), LANES + size * size), np.int32), 0
    for (patterns, costs), count in zip(groups, counts, strict=True):
        part, padding = slice(first, first + count), (0, count * LANES - len(patterns))
        codes = np.pad(characters.codes[:, patterns], ((0, 0), padding), constant_values=size)
        for state, row in enumerate(costs.from_tip(characters.allowed).astype(np.int32)):
            sets[:tips, part, state] = row[codes].reshape(tips, count, LANES)
        table[part, :LANES] = np.pad(weights[patterns], padding).reshape(count, LANES)
        table[part, LANES:] = costs.matrix.ravel()
        first += count
    return sets.view(np.uint64), table.ravel()
