"""Resolve edges in another way, with the five lengths around each refitted.

On a long alignment, rival resolutions need lengths that lie many standard errors apart, so a move
that keeps the lengths is never accepted.
"""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import tree_draws
from heterotree.methods.bayes.priors import accepts, draw_length_rate
from heterotree.methods.bayes.target import Target
from heterotree.models.bayesian import LONGEST

_STEP = 0.01  # in the logarithm of a length, for finite differences
_FURTHEST = 1.5


@dataclass(frozen=True, eq=False)
class _Fits:
    """A normal approximation, in log lengths, for each (edge, resolution)."""

    log_likelihood: float
    branches: Ints  # (edge, 5)
    means: Floats
    roots: Floats  # lower Cholesky factors of the precisions
    log_chances: Floats

    def log_proposal(self, chosen: Ints, lengths: Floats) -> float:
        """Of the `chosen` resolutions, with `lengths` around those that are not the present one."""
        moved = np.flatnonzero(chosen)
        roots = self.roots[moved, chosen[moved]]
        offsets = np.log(lengths[moved]) - self.means[moved, chosen[moved]]
        total = -np.square(offsets[:, None] @ roots).sum() / 2
        total += np.log(roots.diagonal(axis1=1, axis2=2)).sum()
        return float(total + self.log_chances[np.arange(len(chosen)), chosen].sum())


def _fit(topology: Topology, lengths: Floats, edges: Ints, target: Target, rate: float) -> _Fits:
    """One Newton step from the present lengths, with the sites' squared slopes as curvature."""
    arrays = topology.parent, topology.kids, topology.graph
    graph, sinks, branches = tree_draws.quartet_graph(*arrays, edges)
    now = lengths[branches][:, None]
    scores = target.gains(topology, graph, sinks, np.append(lengths, now * np.exp(_STEP)), span=6)
    gains = scores.gains.reshape(-1, 3, 6)
    lower = scores.products.reshape(-1, 3, 6, 6)[..., 1:, 1:] / _STEP**2
    curvature = lower.diagonal(axis1=2, axis2=3)
    precision = lower + lower.swapaxes(2, 3) + np.eye(5) * (1 - 0.999 * curvature[..., None])
    slopes = (gains[..., 1:] - gains[..., :1]) / _STEP + curvature * _STEP / 2 + 1 - rate * now
    steps = np.linalg.solve(precision, slopes[..., None]).clip(-_FURTHEST, _FURTHEST)
    rises = ((slopes - (precision @ steps)[..., 0] / 2) * steps[..., 0]).sum(axis=2)
    roots = np.asarray(np.linalg.cholesky(precision), float)
    logs = gains[..., 0] + rises - np.log(roots.diagonal(axis1=2, axis2=3)).sum(axis=2)
    logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return _Fits(scores.log_likelihood, branches, np.log(now) + steps[..., 0], roots, logs)


def move_quartets(
    tree: PlantedTree, target: Target, most: int, rng: np.random.Generator
) -> PlantedTree:
    """Try up to `most` edges at once. Short ones are more doubtful, and picked more often."""
    topology, inner = tree.topology, slice(tree.topology.num_tips, -1)
    keys = tree.lengths[inner] * rng.standard_exponential(topology.num_tips - 3)
    order = keys.argsort() + topology.num_tips
    edges = tree_draws.separate_edges(topology.parent, topology.kids, order, most, True)
    rate = draw_length_rate(tree.lengths, target.choices.mixture, rng)

    def log_prior(lengths: Floats) -> float:
        """Of the lengths' logarithms, and of the keys."""
        picking = np.log(lengths[inner]) + keys / lengths[inner]
        return float(np.log(lengths[1:]).sum() - rate * lengths.sum() - picking.sum())

    before = _fit(topology, tree.lengths, edges, target, rate)
    chosen = (before.log_chances + rng.gumbel(size=(len(edges), 3))).argmax(axis=1)
    moved = np.flatnonzero(chosen)
    if len(moved) == 0:
        return tree
    spread = before.roots[moved, chosen[moved]].swapaxes(1, 2)
    noise = np.linalg.solve(spread, rng.standard_normal((len(moved), 5, 1)))[..., 0]
    parent, kids, lengths = topology.parent.copy(), topology.kids.copy(), tree.lengths.copy()
    lengths[before.branches[moved]] = np.exp(before.means[moved, chosen[moved]] + noise)
    if lengths.max() > LONGEST:
        return tree
    tree_draws.resolve(parent, kids, edges, chosen)
    after = _fit(Topology(parent, kids), lengths, edges, target, rate)
    ratio = (
        after.log_likelihood + log_prior(lengths) - before.log_likelihood - log_prior(tree.lengths)
    )
    ratio += after.log_proposal(chosen, tree.lengths[after.branches])
    ratio -= before.log_proposal(chosen, lengths[before.branches])
    return PlantedTree.from_parents(parent, lengths) if accepts(ratio, rng) else tree
