"""Alignments drawn from a substitution process on a tree, all sites of a branch at once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, unroot
from heterotree.errors import InputError
from heterotree.models.process import Process
from heterotree.models.propagators import Spectrum

_BATCH = 1 << 18  # sites drawn at once, which bounds the working memory
_PATH_BATCH = 1 << 16
_MATRIX_ENTRIES = 1 << 17  # made at once
_MAX_JUMPS = 32  # on one branch, before the rest of it is crossed in one step


def simulate_alignment(
    tree: Tree,
    process: Process,
    alphabet: Alphabet,
    sites: int,
    rng: np.random.Generator,
    *,
    groups: Ints | None = None,
    variable_only: bool = False,
    gamma_shape: float | None = None,
    classes: Ints | None = None,
) -> Alignment:
    """Draw `sites` independent sites. Rows are sorted by name.

    `groups[node]` picks the generators of the branch above `node`. `variable_only` draws from
    the process conditioned on the site not being constant, as +ASC assumes. With `gamma_shape`,
    each site's rate is that of its class times a draw from the gamma distribution of mean 1.
    In place of those two, `classes` can give each site's class, which is otherwise drawn.
    The draws depend neither on the order of children nor, for a stationary process, on where
    the root is.
    """
    process = process.by_class()
    if groups is None and (process.root == process.stationary[0]).all():
        tree = canonical(unroot(tree))
    codes = np.empty((tree.num_tips, sites), dtype=np.uint8)
    if classes is None:
        sampler = _MatrixSampler(tree, process, groups, variable_only and gamma_shape is None)
        batches = sampler.batches(sites, rng, variable_only, gamma_shape)
    elif len(classes) != sites or variable_only or gamma_shape is not None:
        raise ValueError("classes needs one entry per site, and no variable_only or gamma_shape")
    else:
        batches = _PathSampler(tree, process, groups).batches(classes, rng)
    done = 0
    for batch in batches:
        codes[:, done : done + batch.shape[1]] = batch
        done += batch.shape[1]
    return Alignment(tuple(sorted(tree.names)), codes, alphabet)


_NOTHING_VARIES = (
    "+ASC asks for variable sites, but the tips of this tree hardly ever differ. "
    "Give it longer branches, or leave out +ASC."
)


class _Sampler:
    """A site's `row` is class * S + state: its row in a stack of matrices, one for each class."""

    def __init__(self, tree: Tree, process: Process, groups: Ints | None) -> None:
        self._tree, self._process = tree, process
        self._groups = np.zeros(tree.num_nodes, dtype=np.int64) if groups is None else groups
        self._size = process.root.shape[-1]
        self._order = _preorder(tree)
        self._rank = {name: row for row, name in enumerate(sorted(tree.names))}

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self._process)

    def _descend(self, root: Codes, tips: Codes) -> Iterator[tuple[int, Codes]]:
        """Each node with its parent's states, for the caller to change in place. Fills `tips`."""
        tree, states = self._tree, {self._tree.root: root}
        waiting = np.bincount(tree.parent[:-1], minlength=tree.num_nodes).tolist()
        parent = tree.parent.tolist()
        tips[0] = root  # a tree of one tip has no branch
        for node in self._order:
            above = parent[node]
            waiting[above] -= 1
            state = states[above].copy() if waiting[above] else states.pop(above)
            yield node, state
            if node < tree.num_tips:
                tips[self._rank[tree.names[node]]] = state
            else:
                states[node] = state

    def _after(self, node: int, start: Codes, classes: Ints, times: Floats, draws: Floats) -> Codes:
        """The states `times` later. No two sites share a matrix, so each gets one row of it."""
        spectrum, group, state = self._spectrum, self._groups[node], start.copy()
        for number in np.flatnonzero(np.bincount(classes)):
            left, right = spectrum.vectors[group, number], spectrum.inverse[group, number]
            own = np.flatnonzero(classes == number)
            # These rows times `right` are those of P - I, which stays exact on short branches.
            rows = left[state[own]] * np.expm1(times[own, None] * spectrum.values[group, number])
            leaves = draws[own] < -np.einsum("ij,ij->i", rows, right.T[state[own]])
            moved = own[leaves]
            state[moved] = _pick((rows[leaves] @ right).clip(0).cumsum(axis=1), draws[moved])
        return state


class _MatrixSampler(_Sampler):
    """Draws each site's class, and crosses each branch by its transition matrices."""

    def __init__(
        self, tree: Tree, process: Process, groups: Ints | None, must_change: bool
    ) -> None:
        super().__init__(tree, process, groups)
        self._must_change = must_change
        chances = (process.weights[:, None] * process.root).reshape(1, -1)
        if must_change:
            # Drawing the first branch that changes keeps the cost low on the shortest of trees,
            # where almost every unconditioned site would be thrown away.
            leave = np.array([leave for _, leave in self._moves()])
            leave = leave.reshape(-1, chances.size)
            chances = chances * leave
            chances[1:] *= np.cumprod(1 - leave[:-1], axis=0)
            if not chances.sum() > 0:
                raise InputError(_NOTHING_VARIES)
        self._starts = chances / chances.sum()

    def batches(
        self, sites: int, rng: np.random.Generator, variable_only: bool, gamma_shape: float | None
    ) -> Iterator[Codes]:
        done = drawn = 0
        while done < sites:
            size = min(max(sites - done, 1024 * variable_only), _BATCH)
            batch = self._draw(size, rng, gamma_shape)
            if variable_only:
                batch = batch[:, batch.min(axis=0) != batch.max(axis=0)][:, : sites - done]
            yield batch
            done, drawn = done + batch.shape[1], drawn + size
            if drawn > 1000 * (done + 100):
                raise InputError(_NOTHING_VARIES)

    def _draw(self, sites: int, rng: np.random.Generator, gamma_shape: float | None) -> Codes:
        tree, size = self._tree, self._size
        picks = rng.choice(self._starts.size, sites, p=self._starts.ravel())
        first_change, rows = np.divmod(picks, self._starts.shape[1])
        root = (rows % size).astype(np.uint8)
        offsets = rows - root
        speeds = None if gamma_shape is None else rng.gamma(gamma_shape, 1 / gamma_shape, sites)
        tips = np.empty((tree.num_tips, sites), dtype=np.uint8)
        tables = self._moves()
        for step, (node, state) in enumerate(self._descend(root, tips)):
            rows, draws = offsets + state, rng.random(sites)
            if speeds is None:
                moves, leave = next(tables)
                leave = leave.take(rows)
                if self._must_change:
                    draws = np.where(first_change == step, draws * leave, draws)
                    draws[first_change > step] = np.inf
                moved = (draws < leave).nonzero()[0]
                state[moved] = _pick(moves.take(rows[moved], axis=0), draws[moved])
            else:
                times = speeds * tree.lengths[node]
                state[:] = self._after(node, state, offsets // size, times, draws)
        return tips

    def _moves(self) -> Iterator[tuple[Floats, Floats]]:
        """For each branch in turn, by row: the cumulative chances of ending in each other state,
        and their total."""
        step = max(_MATRIX_ENTRIES // self._spectrum.entries, 1)
        for first in range(0, len(self._order), step):
            nodes = self._order[first : first + step]
            chances = self._spectrum.transitions(self._tree.lengths[nodes], self._groups[nodes])
            moves = _toward_others(chances).reshape(len(nodes), -1, self._size)
            yield from zip(moves, moves[..., -1].copy(), strict=True)


class _PathSampler(_Sampler):
    """Follows sites of given classes from one substitution to the next.

    This needs no transition matrices, which would cost more than the sites if classes are many.
    """

    def __init__(self, tree: Tree, process: Process, groups: Ints | None) -> None:
        super().__init__(tree, process, groups)
        size = self._size
        jumps = _toward_others(process.generators * process.rates[:, None, None])
        self._jumps = jumps.reshape(len(jumps), -1, size)
        self._exits = self._jumps[..., -1].copy()
        self._roots = np.broadcast_to(process.root.cumsum(axis=1), (len(process.rates), size))

    def batches(self, classes: Ints, rng: np.random.Generator) -> Iterator[Codes]:
        for first in range(0, len(classes), _PATH_BATCH):
            own = classes[first : first + _PATH_BATCH].astype(np.int64)
            root = _pick(self._roots[own], rng.random(len(own)))
            # Waiting has no memory, so what is left of a site's wait serves on the next branch.
            waits, offsets = rng.standard_exponential(len(own)), own * self._size
            tips = np.empty((self._tree.num_tips, len(own)), dtype=np.uint8)
            for node, state in self._descend(root, tips):
                self._cross(node, state, offsets, waits, rng)
            yield tips

    def _cross(
        self, node: int, state: Codes, offsets: Ints, waits: Floats, rng: np.random.Generator
    ) -> None:
        """Carry `state` down a branch. `waits` run down at the rate of leaving each state."""
        jumps, exits = self._jumps[self._groups[node]], self._exits[self._groups[node]]
        waits -= (exits * self._tree.lengths[node]).take(offsets + state)
        moving, count = np.flatnonzero(waits < 0), 0
        while len(moving):
            first, count = offsets[moving], count + 1
            rows, draws = first + state[moving], rng.random(len(moving))
            rates = exits[rows]
            ends = _pick(jumps.take(rows, axis=0), draws * rates)
            times = -waits[moving] / rates  # from the jump to the end of the branch
            left = rng.standard_exponential(len(moving))
            if count < _MAX_JUMPS:
                left -= exits[first + ends] * times
            else:
                ends = self._after(node, ends, first // self._size, times, rng.random(len(moving)))
            state[moving], waits[moving] = ends, left
            moving = moving[left < 0]


def _toward_others(matrices: Floats) -> Floats:
    """Running sums along each row, without the diagonal."""
    sums: Floats = (matrices.clip(0) * (1 - np.eye(matrices.shape[-1]))).cumsum(axis=-1)
    return sums


def _pick(cumulative: Floats, draws: Floats) -> Codes:
    """For each row, the first state whose running sum exceeds the draw."""
    states: Codes = (draws[:, None] < cumulative).argmax(axis=1).astype(np.uint8)
    return states


def _preorder(tree: Tree) -> list[int]:
    """The nodes below the root, with children in the order of their first names."""
    first, children = list(tree.names), tree.children()
    for below in children[tree.num_tips :]:
        first.append(min(first[child] for child in below))
    order, stack = [], [tree.root]
    while stack:
        order.append(stack.pop())
        stack.extend(sorted(children[order[-1]], key=first.__getitem__, reverse=True))
    return order[1:]
