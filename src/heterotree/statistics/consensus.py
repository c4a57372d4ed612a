"""Consensus trees: strict, majority-rule and extended majority-rule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from heterotree.data.memory import require_memory
from heterotree.data.splits import is_inner, splits, tree_from_splits
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical
from heterotree.errors import InputError

Method = Literal["strict", "majority", "extended"]

_DECIMALS = 14


@dataclass(frozen=True)
class SplitSample:
    """The splits of a sample of trees.

    `lengths` and `weights` have one entry per tree that holds the split. Sums are exact, so that
    they do not depend on the order of the trees.
    """

    names: tuple[str, ...]
    total_weight: float
    least_weight: float
    rooted: bool
    lengths: dict[int, list[float]]
    weights: dict[int, list[float]]

    def frequency(self, split: int) -> float:
        # Rounded, so that weights such as 0.1 + 0.2 against 0.3 make a tie and not a majority.
        return round(math.fsum(self.weights[split]) / self.total_weight, _DECIMALS)

    def mean_length(self, split: int) -> float:
        """The mean over the trees that hold the split and give it a length; NaN if none does."""
        pairs = zip(self.lengths[split], self.weights[split], strict=True)
        given = [(length, weight) for length, weight in pairs if not math.isnan(length)]
        total = math.fsum(weight for _, weight in given)
        return math.fsum(length * weight for length, weight in given) / total if given else math.nan

    def ranked(self, least: float = 0.0) -> list[int]:
        """Inner splits of at least this frequency, commonest first. Names decide ties."""
        inner = (split for split in self.weights if is_inner(split, len(self.names), self.rooted))
        ranks = ((-self.frequency(split), split) for split in inner)
        return [split for _, split in sorted(rank for rank in ranks if -rank[0] >= least)]


def check_room(splits: int, tips: int) -> None:
    """How many different splits a sample has shows only as it is counted, so call this often."""
    if (megabytes := splits * (tips / 7 + 300) / 1e6) > 100:
        what = f"Keeping the {splits:,} different splits met so far"
        require_memory(megabytes, what, "Use fewer trees or taxa")


def count_splits(
    trees: Sequence[Tree], rooted: bool = False, weights: Sequence[float] | None = None
) -> SplitSample:
    """Gather the splits of one or more trees that have the same names. Weights are above 0."""
    names = set(trees[0].names)
    weights = weights or [1.0] * len(trees)
    lengths: dict[int, list[float]] = defaultdict(list)
    held: dict[int, list[float]] = defaultdict(list)
    for tree, weight in zip(trees, weights, strict=True):
        if set(tree.names) != names:
            raise ValueError("the trees must have the same taxa")
        for split, length in splits(tree, rooted).items():
            lengths[split].append(length)
            held[split].append(weight)
        check_room(len(held), len(names))
    return SplitSample(
        tuple(sorted(names)), math.fsum(weights), min(weights), rooted, dict(lengths), dict(held)
    )


def least_frequency(method: Method, threshold: float | None) -> float:
    """The frequency that a split needs in order to be considered."""
    defaults = {"strict": 1.0, "majority": 0.5, "extended": 0.0}
    if method not in defaults:
        raise InputError(f"Unknown consensus method '{method}'. Choose from {', '.join(defaults)}.")
    if threshold is None:
        threshold = defaults[method]
    elif method == "strict":
        raise InputError(
            "A strict consensus takes no --threshold. Leave it out, or use --method majority."
        )
    elif not 0 <= threshold <= 1:
        raise InputError(
            f"--threshold {threshold:g} is not a proportion. Give 0 to 1, such as 0.7 for 70%."
        )
    elif threshold < defaults[method]:
        raise InputError(
            f"Splits as rare as --threshold {threshold:g} can conflict with each other. "
            "Give 0.5 or more, or use --method extended."
        )
    # Two splits that are each in exactly half of the trees can conflict.
    return max(threshold, math.nextafter(0.5, 1)) if method == "majority" else threshold


def consensus_tree(
    sample: SplitSample, method: Method = "majority", threshold: float | None = None
) -> Tree:
    """The consensus, with frequencies as labels and mean branch lengths.

    It does not depend on the order of the trees or of their tips.
    """
    tips = len(sample.names)
    resolved = tips - (2 if sample.rooted else 3)
    chosen: list[int] = []
    for split in sample.ranked(least_frequency(method, threshold)):
        if len(chosen) == resolved:
            break
        if sample.frequency(split) > 0.5 or _compatible(split, chosen):
            chosen.append(split)
    # With these digits, only a split that is in every tree is labelled 1.
    shares = min(sample.total_weight / sample.least_weight, 10**_DECIMALS)
    digits = max(3, len(str(round(shares))))
    labels = {split: f"{sample.frequency(split):.{digits}g}" for split in chosen}
    labels |= {split: "" for split in sample.lengths if not is_inner(split, tips, sample.rooted)}
    branches = {split: (sample.mean_length(split), label) for split, label in labels.items()}
    return canonical(tree_from_splits(sample.names, branches, sample.rooted))


def _compatible(split: int, others: list[int]) -> bool:
    """The one that conflicts is moved to the front, since it often bars the next split too."""
    for place, other in enumerate(others):
        if split & other not in (0, split, other):
            others.insert(0, others.pop(place))
            return False
    return True
