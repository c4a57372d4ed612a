"""Distances between trees: Robinson-Foulds, missing splits, and the branch score."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.splits import inner_splits, is_inner, split_taxa, splits
from heterotree.data.tree import Tree
from heterotree.statistics.consensus import check_room

_CELLS_AT_ONCE = 2**15  # that stay in the cache


@dataclass(frozen=True)
class Distances:
    """The distances within each of several pairs of trees.

    `rf` counts the inner splits found in one tree only. `normalized_rf` divides that by the number
    of inner splits in both trees together, which is 2(n - 3) for resolved unrooted trees.
    `branch_score` is the root of the summed squared differences in length over all splits, where
    an absent split has length zero. It is NaN if a length is missing (Kuhner and Felsenstein 1994).

    The first is the reference. `false_negatives` are those of its inner splits that the other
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

    @classmethod
    def of(cls, sums: Iterable[Floats]) -> "Distances":
        """From what `SplitTable.sums` gives, for the same pairs in the same order."""
        joined = np.concatenate([np.empty((6, 0)), *sums], axis=1)
        first, counted, second, common, held = joined[:5].astype(np.int64)
        rf, missing, extra = first + second - 2 * common, counted - held, second - common
        with np.errstate(invalid="ignore"):
            errors = missing, missing / counted, extra, extra / second
        return cls(rf, rf / np.maximum(first + second, 1), np.sqrt(joined[5]), *errors)


class SplitTable:
    """Trees on the same taxa as rows of numbered splits, for comparing many at once."""

    def __init__(self, trees: Sequence[Tree], rooted: bool = False) -> None:
        _require_same_taxa(trees)
        # Rows are padded with split 0, which no tree has, of length zero.
        numbers: dict[int, int] = defaultdict(count(1).__next__, {0: 0})
        held = np.zeros((len(trees), max(t.num_nodes for t in trees)), dtype=np.int64)
        lengths = np.zeros(held.shape)
        for row, tree in enumerate(trees):
            found = splits(tree, rooted)
            held[row, : len(found)] = list(map(numbers.__getitem__, found))
            lengths[row, : len(found)] = list(found.values())
            check_room(len(numbers), tree.num_tips)
        self._numbers = dict(numbers)
        self._inner = np.array([is_inner(split, trees[0].num_tips, rooted) for split in numbers])
        self._inner_counts = self._inner[held].sum(axis=1)
        # Splits that every tree has, as it has the terminal ones, are put in one order and need
        # no matching. Those that remain are all inner.
        fixed = np.bincount(held.ravel()) == len(trees)
        fixed[0] = False
        order = np.where(fixed[held], -held, held == 0).argsort(axis=1, kind="stable")
        held, lengths = np.take_along_axis(held, order, 1), np.take_along_axis(lengths, order, 1)
        start, end = int(fixed.sum()), np.count_nonzero(held, axis=1).max()
        self._fixed, self._fixed_lengths = held[0, :start].copy(), lengths[:, :start].copy()
        self._splits, self._lengths = held[:, start:end].copy(), lengths[:, start:end].copy()
        self._fixed_inner = int(self._inner[self._fixed].sum())

    def sums(
        self, row: int, others: range, trusted: Collection[int] | None = None
    ) -> Iterator[Floats]:
        """What `Distances.of` needs, in blocks, for the tree in `row` against each of `others`.

        If some of that tree's inner splits are `trusted`, only they can be false negatives.
        """
        own, width = self._splits[row], self._splits.shape[1]
        # Where each split stands in `row`; those that it lacks go to a spare column.
        column = np.full(len(self._numbers), width)
        column[own] = np.arange(width)
        column[0] = width
        if trusted is not None:
            counted = np.zeros(len(self._numbers), bool)
            counted[[self._numbers[split] for split in trusted]] = True
            counted &= self._inner
        step = _CELLS_AT_ONCE // (width + len(self._fixed) // 4 + 1) + 1
        for start in range(others.start, others.stop, step):
            rows = slice(start, min(start + step, others.stop))
            lengths, columns = self._lengths[rows], column.take(self._splits[rows])
            lacked, sums = columns == width, np.empty((6, len(lengths)))
            sums[:2], sums[2] = self._inner_counts[row], self._inner_counts[rows]
            sums[3:5] = self._fixed_inner + width - lacked.sum(axis=1)
            if trusted is not None:
                always = counted[self._fixed].sum()
                sums[1], sums[4] = counted.sum(), always + counted[self._splits[rows]].sum(axis=1)
            aligned = np.zeros((len(lengths), width + 1))
            columns += np.arange(0, aligned.size, width + 1)[:, None]
            aligned.ravel()[columns] = lengths
            gaps = (
                self._fixed_lengths[rows] - self._fixed_lengths[row],
                aligned[:, :width] - self._lengths[row],
                lengths * lacked,
            )
            sums[5] = sum(np.einsum("ij,ij->i", each, each) for each in gaps)
            yield sums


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
