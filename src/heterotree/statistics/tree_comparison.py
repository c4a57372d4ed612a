"""Distances between trees: Robinson-Foulds, missing splits, and the branch score."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.splits import inner_splits, is_inner, split_taxa, splits
from heterotree.data.tree import Tree
from heterotree.statistics.consensus import check_room

_CELLS_AT_ONCE = 2**15  # that stay in the cache


@dataclass(frozen=True)
class Distances:
    """The distances from one tree to each of several.

    `rf` counts the inner splits found in one tree only. `normalized_rf` divides that by the number
    of inner splits in both trees together, which is 2(n - 3) for resolved unrooted trees.
    `branch_score` is the root of the summed squared differences in length over all splits, where
    an absent split has length zero. It is NaN if a length is missing (Kuhner and Felsenstein 1994).

    The one tree is the reference. `false_negatives` are those of its inner splits that another
    lacks, and `false_positives` the other's that it lacks. Each rate divides by the number that
    could be false, and is NaN if there are none.
    """

    rf: Ints
    normalized_rf: Floats
    branch_score: Floats
    false_negatives: Ints
    fn_rate: Floats
    false_positives: Ints
    fp_rate: Floats


class SplitTable:
    """Trees on the same taxa as rows of numbered splits, for comparing many at once."""

    def __init__(self, trees: Sequence[Tree], rooted: bool = False) -> None:
        _require_same_taxa(trees)
        # Rows are padded with split 0, which no tree has, of length zero.
        numbers = {0: 0}
        self._splits = np.zeros((len(trees), max(t.num_nodes for t in trees)), dtype=np.int64)
        self._lengths = np.zeros(self._splits.shape)
        for row, tree in enumerate(trees):
            found = splits(tree, rooted)
            self._splits[row, : len(found)] = [numbers.setdefault(s, len(numbers)) for s in found]
            self._lengths[row, : len(found)] = list(found.values())
            check_room(len(numbers), tree.num_tips)
        inner = np.array([is_inner(split, trees[0].num_tips, rooted) for split in numbers])
        self._inner = inner[self._splits]
        self._inner_counts = self._inner.sum(axis=1)
        self._numbers = numbers

    def distances(
        self, row: int, others: Sequence[int], trusted: Collection[int] | None = None
    ) -> Distances:
        """The distances from the tree in `row` to those in the rows `others`.

        If some of that tree's splits are `trusted`, only they can be false negatives.
        """
        width = self._splits.shape[1]
        # Where each split stands in `row`; those that it lacks go to a spare column.
        column = np.full(len(self._numbers), width)
        column[self._splits[row]] = np.arange(width)
        column[0] = width
        counted = np.append(self._inner[row], False)
        if trusted is not None:
            counted[:width] &= np.isin(self._splits[row], [self._numbers[s] for s in trusted])
        rows, step = np.asarray(others, dtype=np.int64), max(_CELLS_AT_ONCE // width, 1)
        blocks = np.split(rows, range(step, len(rows), step))
        sums = (self._sums(row, block, column, counted) for block in blocks)
        common, held, squares = map(np.concatenate, zip(*sums, strict=True))
        total = self._inner_counts[row] + self._inner_counts[rows]
        rf, extra = total - 2 * common, self._inner_counts[rows] - common
        missing = counted.sum() - held
        with np.errstate(invalid="ignore"):
            errors = missing, missing / counted.sum(), extra, extra / self._inner_counts[rows]
        return Distances(rf, rf / np.maximum(total, 1), np.sqrt(squares), *errors)

    def _sums(
        self, row: int, rows: Ints, column: Ints, counted: Bools
    ) -> tuple[Ints, Ints, Floats]:
        """For each of the `rows`: the inner splits shared, those `counted`, and the squares."""
        width, lengths = self._splits.shape[1], self._lengths[rows]
        columns = column.take(self._splits[rows])
        shared = columns < width
        common, held = (shared & self._inner[rows]).sum(axis=1), counted.take(columns).sum(axis=1)
        aligned = np.zeros((len(rows), width + 1))
        aligned.ravel()[columns + (width + 1) * np.arange(len(rows))[:, None]] = lengths
        gaps = aligned[:, :width] - self._lengths[row]
        lengths *= ~shared
        squares = np.einsum("ij,ij->i", gaps, gaps) + np.einsum("ij,ij->i", lengths, lengths)
        return common, held, squares


def unique_splits(a: Tree, b: Tree, rooted: bool = False) -> list[tuple[str, ...]]:
    """The groups in `a` that `b` lacks, smallest first. See `split_taxa` for which side."""
    _require_same_taxa([a, b])
    names = sorted(a.names)
    only = inner_splits(a, rooted) - inner_splits(b, rooted)
    return sorted((split_taxa(split, names, rooted) for split in only), key=lambda g: (len(g), g))


def holds_groups(
    tree: Tree, groups: Iterable[Collection[str]], rooted: bool = False
) -> list[bool | None]:
    """Whether a branch cuts off each group of its taxa. None for one that every tree would hold."""
    bits = {name: 1 << place for place, name in enumerate(sorted(tree.names))}
    held, everything = splits(tree, rooted), (1 << tree.num_tips) - 1
    sides = (sum(map(bits.__getitem__, group)) for group in groups)
    wanted = (side ^ everything if side & 1 and not rooted else side for side in sides)
    return [split in held if is_inner(split, tree.num_tips, rooted) else None for split in wanted]


def _require_same_taxa(trees: Sequence[Tree]) -> None:
    names = set(trees[0].names)
    if any(set(tree.names) != names for tree in trees[1:]):
        raise ValueError("the trees must have the same taxa")
