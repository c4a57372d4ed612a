"""Which splits cannot be in one tree, and where two trees disagree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Ints
from heterotree.runs.folder import Record
from heterotree.statistics.node_splits import split_members

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Change:
    """One region of a tree, resolved otherwise: its splits `removed`, and others `added`."""

    removed: frozenset[int]
    added: frozenset[int]


def conflicting(ones: Sequence[int], others: Sequence[int], taxa: int) -> Iterator[Ints]:
    """For each of `ones`, the places in `others` of the splits that conflict with it."""
    if not others:
        yield from (np.empty(0, np.int64) for _ in ones)
        return
    theirs = split_members(others, taxa).astype(np.float32)
    sizes = theirs.sum(1)
    for first in range(0, len(ones), _ROWS_AT_ONCE):
        ours = split_members(ones[first : first + _ROWS_AT_ONCE], taxa).astype(np.float32)
        shared = ours @ theirs.T
        # Neither side holds the first taxon, so the two conflict unless nested or apart.
        crossed: Bools = (shared > 0) & (shared < np.minimum(ours.sum(1)[:, None], sizes))
        yield from map(np.flatnonzero, crossed)


def changes(host: set[int], donor: set[int], taxa: int) -> list[Change]:
    """The regions that `donor` resolves otherwise. Each can be changed without the rest."""
    theirs, ours = sorted(donor - host), sorted(host - donor)
    regions: list[Change] = []
    for split, places in zip(theirs, conflicting(theirs, ours, taxa), strict=True):
        removed, added = {ours[place] for place in places}, {split}
        for region in [region for region in regions if region.removed & removed]:
            regions.remove(region)
            removed, added = removed | region.removed, added | region.added
        regions.append(Change(frozenset(removed), frozenset(added)))
    return regions


def distinct_conflicts(clades: Sequence[Record]) -> list[Record]:
    """The sensitive clades of a record, less those that an earlier one has as its rival."""
    told, rivals = [], set()
    for clade in clades:
        if clade["verdict"] == "sensitive" and tuple(clade["taxa"]) not in rivals:
            told.append(clade)
            rivals.add(tuple(clade["rival"]["taxa"]))
    return told
