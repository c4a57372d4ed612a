"""Site concordance factors (Minh, Hahn and Lanfear 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Ints
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, unroot
from heterotree.statistics.node_splits import node_splits, tip_ranges

Bits = NDArray[np.uint64]

_WORDS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Concordance:
    """The mean shares of a quartet's decisive sites that favour the branch and its two rivals.

    `sites` is the mean number of those sites. As in IQ-TREE, a quartet that has none favours
    nothing, so with much missing data the shares add up to less than 1.
    """

    concordant: float
    discordant: tuple[float, float]  # the larger first
    sites: float


def site_concordance(
    tree: Tree, parts: Sequence[Alignment], quartets: int, rng: np.random.Generator
) -> dict[int, Concordance]:
    """By split, from `quartets` random quartets with a taxon from each subtree around the branch.

    A site is decisive if it has two states, each in two of the four taxa. `parts` are the
    alignment's sites, in one piece or in several with alphabets of their own.
    """
    tree = canonical(unroot(tree))
    planes = _bit_planes(parts, tree.names)
    (order, start, size), children = tip_ranges(tree), tree.children()
    step, found = max(_WORDS_AT_ONCE // planes[0].size, 1), {}

    def draw(starts: Ints, sizes: Ints) -> Ints:
        """Taxa from two different ones of the subtrees; there are more at a polytomy."""
        one, other = rng.integers([[len(sizes)], [len(sizes) - 1]], size=(2, quartets))
        which = np.sort([one, other + (other >= one)], axis=0)
        taxa: Ints = order[(starts[which] + rng.integers(sizes[which])) % tree.num_tips]
        return taxa

    for node, split in enumerate(node_splits(tree)[tree.num_tips : -1], tree.num_tips):
        above = tree.parent[node]
        beside = [child for child in children[above] if child != node]
        starts, sizes = start[beside], size[beside]
        if above != tree.root:  # the rest of the tree follows this clade, and wraps around
            starts = np.append(starts, start[above] + size[above])
            sizes = np.append(sizes, tree.num_tips - size[above])
        drawn = np.vstack([draw(start[children[node]], size[children[node]]), draw(starts, sizes)])
        codes = np.ravel_multi_index(tuple(drawn), (tree.num_tips,) * 4)
        _, first, times = np.unique(codes, return_index=True, return_counts=True)
        pieces = (drawn[:, first[k : k + step]] for k in range(0, len(first), step))
        counts = np.hstack([_decisive_sites(planes[piece]) for piece in pieces])
        totals = counts.sum(0)
        shares = counts / np.maximum(totals, 1) @ times / quartets
        rivals = float(shares[1:].max()), float(shares[1:].min())
        found[split] = Concordance(float(shares[0]), rivals, float(totals @ times / quartets))
    return found


def _bit_planes(parts: Sequence[Alignment], names: Sequence[str]) -> Bits:
    """(taxon, plane, word): the bits of each state's number, and last whether it is known."""
    bits = (max(part.alphabet.size for part in parts) - 1).bit_length()
    pieces = []
    for part in parts:
        row = {name: k for k, name in enumerate(part.names)}
        codes = part.codes[[row[name] for name in names]]
        planes = [codes & 1 << bit for bit in range(bits)] + [codes < part.alphabet.size]
        pieces.append(np.stack([np.packbits(plane, axis=1) for plane in planes], 1))
    packed = np.concatenate(pieces, 2)
    padded = np.pad(packed, ((0, 0), (0, 0), (0, -packed.shape[2] % 8)))
    return np.ascontiguousarray(padded).view(np.uint64)


def _decisive_sites(taxa: Bits) -> Ints:
    """From the planes of taxa a, b, c and d, the counts for ab|cd, ac|bd and ad|bc by quartet."""
    known = np.bitwise_and.reduce(taxa[:, :, -1], 0)

    def differ(one: int, other: int) -> Bits:
        bits: Bits = np.bitwise_or.reduce(taxa[one, :, :-1] ^ taxa[other, :, :-1], 1)
        return bits

    pairings = ((1, 2, 3), (2, 1, 3), (3, 1, 2))
    sites = np.array(
        [known & differ(0, c) & ~(differ(0, b) | differ(c, d)) for b, c, d in pairings]
    )
    counts: Ints = np.bitwise_count(sites).sum(-1, dtype=np.int64)
    return counts
