"""Alignments drawn from a substitution process on a tree, all sites of a branch at once."""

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
) -> Alignment:
    """Draw `sites` independent sites. Rows are sorted by name.

    `groups[node]` picks the generators of the branch above `node`. `variable_only` draws from
    the process conditioned on the site not being constant, as +ASC assumes. With `gamma_shape`,
    each site's rate is that of its class times a draw from the gamma distribution of mean 1.
    The draws depend neither on the order of children nor, for a stationary process, on where
    the root is.
    """
    if groups is None and (process.root == process.stationary[0]).all():
        tree = canonical(unroot(tree))
    sampler = _Sampler(tree, process, groups, variable_only and gamma_shape is None)
    codes = np.empty((tree.num_tips, sites), dtype=np.uint8)
    done = drawn = 0
    while done < sites:
        batch = sampler.draw(min(max(sites - done, 1024 * variable_only), _BATCH), rng, gamma_shape)
        drawn += batch.shape[1]
        if variable_only:
            batch = batch[:, batch.min(axis=0) != batch.max(axis=0)][:, : sites - done]
        codes[:, done : done + batch.shape[1]] = batch
        done += batch.shape[1]
        if drawn > 1000 * (done + 100):
            raise InputError(_NOTHING_VARIES)
    return Alignment(tuple(sorted(tree.names)), codes, alphabet)


_NOTHING_VARIES = (
    "+ASC asks for variable sites, but the tips of this tree hardly ever differ. "
    "Give it longer branches, or leave out +ASC."
)


class _Sampler:
    """A site's `row` is class * S + state: its row in a branch's stack of transition matrices."""

    def __init__(
        self, tree: Tree, process: Process, groups: Ints | None, must_change: bool
    ) -> None:
        self._tree, self._spectrum = tree, Spectrum(process)
        self._groups = np.zeros(tree.num_nodes, dtype=np.int64) if groups is None else groups
        self._size = process.root.shape[-1]
        self._order = _preorder(tree)
        self._rank = {name: row for row, name in enumerate(sorted(tree.names))}
        self._must_change = must_change
        chances = (process.weights[:, None] * process.root).reshape(1, -1)
        if must_change:
            # Drawing the first branch that changes keeps the cost low on the shortest of trees,
            # where almost every unconditioned site would be thrown away.
            leave = np.array([self._moves(node)[:, -1] for node in self._order])
            leave = leave.reshape(-1, chances.size)
            chances = chances * leave
            chances[1:] *= np.cumprod(1 - leave[:-1], axis=0)
            if not chances.sum() > 0:
                raise InputError(_NOTHING_VARIES)
        self._starts = chances / chances.sum()

    def draw(self, sites: int, rng: np.random.Generator, gamma_shape: float | None) -> Codes:
        tree, size = self._tree, self._size
        picks = rng.choice(self._starts.size, sites, p=self._starts.ravel())
        first_change, rows = np.divmod(picks, self._starts.shape[1])
        states = {tree.root: (rows % size).astype(np.uint8)}
        offsets = rows - states[tree.root]
        speeds = None if gamma_shape is None else rng.gamma(gamma_shape, 1 / gamma_shape, sites)
        waiting = np.bincount(tree.parent[:-1], minlength=tree.num_nodes)
        codes = np.tile(states[tree.root], (tree.num_tips, 1))
        for step, node in enumerate(self._order):
            above = int(tree.parent[node])
            waiting[above] -= 1
            state = states[above].copy() if waiting[above] else states.pop(above)
            rows, draws = offsets + state, rng.random(sites)
            if speeds is None:
                moves = self._moves(node)
                leave = moves[:, -1][rows]
                if self._must_change:
                    draws = np.where(first_change == step, draws * leave, draws)
                    draws[first_change > step] = np.inf
                moved = np.flatnonzero(draws < leave)
                state[moved] = (draws[moved, None] < moves[rows[moved]]).argmax(axis=1)
            else:
                self._move_at_speeds(node, state, offsets // size, speeds, draws)
            if node < tree.num_tips:
                codes[self._rank[tree.names[node]]] = state
            else:
                states[node] = state
        return codes

    def _moves(self, node: int) -> Floats:
        """For each row, the cumulative chances of ending the branch in each other state."""
        branch = slice(node, node + 1)
        chances = self._spectrum.transitions(self._tree.lengths[branch], self._groups[branch])[0]
        chances = chances.clip(0)
        chances *= 1 - np.eye(self._size)
        moves: Floats = chances.reshape(-1, self._size).cumsum(axis=1)
        return moves

    def _move_at_speeds(
        self, node: int, state: Codes, classes: Ints, speeds: Floats, draws: Floats
    ) -> None:
        """Carry `state` down a branch. No two sites share a matrix, so each gets one row of it."""
        spectrum, group = self._spectrum, self._groups[node]
        times = speeds * self._tree.lengths[node]
        for number, values in enumerate(spectrum.values[group]):
            left, right = spectrum.vectors[group, number], spectrum.inverse[group, number]
            own = np.flatnonzero(classes == number)
            # These rows times `right` are those of P - I, which stays exact on short branches.
            rows = left[state[own]] * np.expm1(times[own, None] * values)
            leaves = draws[own] < -np.einsum("ij,ij->i", rows, right.T[state[own]])
            moved = own[leaves]
            moves = (rows[leaves] @ right).clip(0).cumsum(axis=1)
            state[moved] = (draws[moved, None] < moves).argmax(axis=1)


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
