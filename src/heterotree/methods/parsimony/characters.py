"""An alignment as parsimony sees it: site patterns, and what each change of state costs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools, Codes, Floats, Ints
from heterotree.data.patterns import find_patterns
from heterotree.methods.parsimony.bounds import least_steps

GAP = "-"

_HEAVY = 100  # a mean weight of the sites


@dataclass(frozen=True, eq=False)
class Costs:
    """A symmetric matrix of whole numbers, with zeros on its diagonal."""

    matrix: Ints

    @classmethod
    def unordered(cls, states: int, step: int = 1) -> "Costs":
        return cls(step * (1 - np.eye(states, dtype=np.int64)))

    @classmethod
    def ordered(cls, states: int, step: int = 1) -> "Costs":
        return cls(step * abs(np.arange(states) - np.arange(states)[:, None]))

    @cached_property
    def is_uniform(self) -> bool:
        return np.array_equal(self.matrix, self.unordered(len(self.matrix), self.step).matrix)

    @cached_property
    def is_ordered(self) -> bool:
        return np.array_equal(self.matrix, self.ordered(len(self.matrix), self.step).matrix)

    @property
    def step(self) -> int:
        return int(self.matrix[0, 1])

    def shortcut(self) -> tuple[int, int, int] | None:
        """Three states such that the change from first to last is cheaper by way of the second."""
        matrix = self.matrix
        found = np.argwhere(matrix[:, :, None] + matrix < matrix[:, None, :]).tolist()
        return (found[0][0], found[0][1], found[0][2]) if found else None

    def across(self, below: Ints, factor: int = 1) -> Ints:
        """From the costs by state (the first axis) at one end of a branch to those at the other."""
        if self.is_uniform:
            capped: Ints = np.minimum(below, below.min(0) + factor * self.step)
            return capped
        matrix = (factor * self.matrix).astype(below.dtype)[..., *[None] * (below.ndim - 1)]
        least: Ints = below[0] + matrix[0]
        for state in range(1, len(below)):
            np.minimum(least, below[state] + matrix[state], out=least)
        return least

    def from_tip(self, allowed: Bools) -> Ints:
        """By state and code: the cost of the branch to a tip. `allowed` has the same shape."""
        costs: Ints = np.where(allowed, self.matrix[:, :, None], self.matrix.max()).min(1)
        return costs


@dataclass(frozen=True, eq=False)
class Characters:
    """Patterns as in `Patterns`, with the taxa in the order of their names.

    `groups` gives the costs of each run of patterns. They count in units of 1 / `scale` steps.
    Each site of a pattern counts `factors` times.
    """

    names: tuple[str, ...]
    states: str
    codes: Codes
    allowed: Bools
    of_site: Ints
    groups: tuple[tuple[slice, Costs], ...]
    scale: int
    factors: Ints

    @cached_property
    def weights(self) -> Ints:
        return np.bincount(self.of_site) * self.factors

    @property
    def masks(self) -> Ints:
        """The states that each code allows, as bits."""
        return (1 << np.arange(len(self.states))) @ self.allowed

    @cached_property
    def _counts(self) -> NDArray[np.int32]:
        """By code and pattern: the number of taxa."""
        counts = np.zeros((self.allowed.shape[1], self.codes.shape[1]), np.int32)
        for row in self.codes:
            counts[row, np.arange(len(row))] += 1
        return counts

    @cached_property
    def most(self) -> Ints:
        """Each pattern's length on a star, which no tree exceeds."""
        each = ((costs.from_tip(self.allowed), part) for part, costs in self.groups)
        return np.concatenate([(tip @ self._counts[:, part]).min(0) for tip, part in each])

    @cached_property
    def least(self) -> Ints:
        """Each pattern's length on the tree that suits it best."""
        each = ((self._counts[:, part] > 0, costs) for part, costs in self.groups)
        return np.concatenate([least_steps(seen, self.masks, costs.matrix) for seen, costs in each])

    @property
    def informative(self) -> Bools:
        """The patterns whose length can differ between trees."""
        return self.most > self.least

    @cached_property
    def step_by_bits(self) -> int | None:
        """The cost of one of Fitch's steps, or None if only Sankoff's rule gives the length.

        An ordered character is a sum of binary ones, unless a taxon's set of states has a hole.
        Fitch's bits repeat a site as often as it counts, so heavy weights take Sankoff's rule too.
        """
        if self.factors.mean() > _HEAVY:
            return None
        starts = self.allowed[0] + (self.allowed[1:] & ~self.allowed[:-1]).sum(0)
        for part, costs in self.groups:
            binary = costs.is_ordered and not self._counts[starts > 1, part].any()
            if not (costs.is_uniform or binary) or costs.step != self.groups[0][1].step:
                return None
        return self.groups[0][1].step

    def counted(self, weights: Ints) -> Iterator[tuple[Ints, Costs]]:
        """For each group, its informative patterns that have any weight."""
        used = self.informative & (weights > 0)
        return ((part.start + np.flatnonzero(used[part]), costs) for part, costs in self.groups)

    def as_steps(self, cost: int | np.integer) -> float:
        """A cost in the user's units: an int if the costs are whole."""
        return int(cost) if self.scale == 1 else int(cost) / self.scale


def with_gap_state(alignment: Alignment) -> Alignment:
    """The gap becomes the last state. An unknown state may then be a gap too."""
    old = alignment.alphabet
    gap, size = old.symbols.index(GAP), old.size
    order = [*range(size), gap, *(code for code in range(size, len(old.symbols)) if code != gap)]
    masks = [mask | (mask == old.unknown_mask) << size for mask in old.masks]
    masks[gap] = 1 << size
    symbols, sets = tuple(old.symbols[c] for c in order), tuple(masks[c] for c in order)
    new = replace(old, states=old.states + GAP, symbols=symbols, masks=sets)
    table = np.argsort(order).astype(np.uint8)
    return Alignment(alignment.names, np.array([table[row] for row in alignment.codes]), new)


def make_characters(
    alignment: Alignment,
    matrix: Floats | None = None,
    ordered: Bools | None = None,
    weights: Ints | None = None,
) -> Characters:
    """Changes cost 1, or what `matrix` says to three decimals, except at the `ordered` sites.

    Each site counts once, or `weights` times.
    """
    alignment = alignment.by_name()
    patterns, of_site = find_patterns(alignment)
    size, count = patterns.num_states, len(patterns.weights)
    thousandths = Costs.unordered(size, 1000).matrix if matrix is None else np.rint(1000 * matrix)
    common = int(np.gcd.reduce([1000, *thousandths.astype(np.int64).ravel()]))
    scale = 1000 // common
    kinds = Costs(thousandths.astype(np.int64) // common), Costs.ordered(size, scale)
    codes, split, factors = patterns.codes, count, np.ones(count, np.int64)
    if ordered is not None or weights is not None:
        marks = False if ordered is None else ordered, 1 if weights is None else weights, of_site
        keys, of_site = np.unique(np.broadcast_arrays(*marks), axis=1, return_inverse=True)
        codes, split, factors = codes[:, keys[2]], int(np.searchsorted(keys[0], 1)), keys[1]
    parts = slice(0, split), slice(split, codes.shape[1])
    groups = tuple(pair for pair in zip(parts, kinds, strict=True) if pair[0].stop > pair[0].start)
    states, allowed = alignment.alphabet.states, patterns.allowed > 0
    return Characters(
        alignment.names, states, codes, allowed, of_site.ravel(), groups, scale, factors
    )
