"""Resolve edges in another way, with the five lengths around each refitted.

On a long alignment, rival resolutions need lengths that lie many standard errors apart, so a move
that keeps the lengths is never accepted.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import tree_draws
from heterotree.methods.bayes.priors import accepts, draw_length_rate
from heterotree.methods.bayes.target import Target
from heterotree.models.bayesian import LONGEST

_STEP = 0.01  # as a share of a length, for finite differences
_SHORT = 0.02  # lengths well under this are all treated alike
# One Newton step is rough, so proposals are wider than the fits, and odds count for less.
_WIDENING, _TRUST = 1.15, 0.6
_STAYING = 0.5  # in log odds: the more edges move at once, the likelier one spoils the step


@dataclass(frozen=True, eq=False)
class _Fits:
    """A normal approximation, cut off at zero, to the lengths of each (edge, resolution).

    It is in the lengths and not their logarithms: a site's likelihood is nearly linear in them,
    and a poor resolution's best length is zero.
    """

    log_likelihood: float
    branches: Ints  # (edge, 5), ending with the edge itself
    means: Floats
    roots: Floats  # lower Cholesky factors of the precisions
    log_chances: Floats

    def propose(self, chosen: Ints, lengths: Floats, rng: np.random.Generator | None) -> float:
        """The log density of the `chosen` resolutions, with `lengths` around those that are new.

        With `rng`, those lengths are first drawn in place, one by one from the last.
        """
        moved = np.flatnonzero(chosen)
        means, roots = self.means[moved, chosen[moved]], self.roots[moved, chosen[moved]]
        total = self.log_chances[np.arange(len(chosen)), chosen].sum()
        branches, offsets = self.branches[moved], np.zeros(means.shape)
        for j in range(4, -1, -1):
            root = roots[:, j, j]
            mean = means[:, j] - (offsets * roots[:, :, j]).sum(axis=1) / root
            root = root / _WIDENING
            positive = log_ndtr(mean * root)
            if rng is not None:
                below = ndtri_exp(positive - rng.standard_exponential(len(moved)))
                lengths[branches[:, j]] = mean - below / root
            drawn = lengths[branches[:, j]]
            total += (np.log(root) - positive - ((drawn - mean) * root) ** 2 / 2).sum()
            offsets[:, j] = drawn - means[:, j]
        return float(total)


def _fit(topology: Topology, lengths: Floats, edges: Ints, target: Target, rate: float) -> _Fits:
    """One Newton step from the present lengths, with the sites' squared slopes as curvature."""
    arrays = topology.parent, topology.kids, topology.graph
    graph, sinks, branches = tree_draws.quartet_graph(*arrays, edges)
    now = lengths[branches][:, None]
    step = _STEP * (now + _SHORT)
    scores = target.gains(topology, graph, sinks, np.append(lengths, now + step), span=6)
    gains = scores.gains.reshape(-1, 3, 6)
    lower = scores.products.reshape(-1, 3, 6, 6)[..., 1:, 1:] / (step[..., None] * step[:, None])
    curvature = lower.diagonal(axis1=2, axis2=3)
    # Where the data say little, a length should not stray further than its own size.
    least = (now + 3 / target.engine.num_sites) ** -2
    precision = lower + lower.swapaxes(2, 3) + np.eye(5) * (least - 0.999 * curvature)[..., None]
    slopes = (gains[..., 1:] - gains[..., :1]) / step + curvature * step / 2 - rate
    shifts = np.linalg.solve(precision, slopes[..., None])[..., 0]
    # As for a Poisson mean, the curvature falls as a length grows, so steps and errors stretch.
    stretch = 1 / (1 - np.minimum(shifts / (2 * now + 10 / target.engine.num_sites), 0.6))
    shifts *= stretch
    roots = np.linalg.cholesky(precision) / stretch[..., None]
    means, diagonal = now + shifts, roots.diagonal(axis1=2, axis2=3)
    logs = gains[..., 0] + (slopes * shifts).sum(axis=2) / 2 - np.log(diagonal).sum(axis=2)
    logs += log_ndtr(means[..., 4] * diagonal[..., 4])
    logs = np.minimum((logs - logs[:, :1]) * _TRUST, 0) - _STAYING * (np.arange(3) > 0)
    logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return _Fits(scores.log_likelihood, branches, means, roots, logs)


def move_quartets(
    tree: PlantedTree, target: Target, most: int, rng: np.random.Generator
) -> PlantedTree:
    """Try up to `most` edges at once. Short ones are more doubtful, and picked more often."""
    topology, inner = tree.topology, slice(tree.topology.num_tips, -1)

    def key_means(lengths: Floats) -> Floats:
        # Were these to follow short lengths closely, the keys would forbid changing them.
        return np.square(lengths[inner] * target.choices.mixture.speed + _SHORT)

    keys = key_means(tree.lengths) * rng.standard_exponential(topology.num_tips - 3)
    order = keys.argsort() + topology.num_tips
    edges = tree_draws.separate_edges(topology.parent, topology.kids, order, most, True)
    rate = draw_length_rate(tree.lengths, target.choices.mixture, rng)

    def log_prior(lengths: Floats) -> float:
        """Of the lengths, and of the keys."""
        means = key_means(lengths)
        return -float(rate * lengths.sum() + (np.log(means) + keys / means).sum())

    before = _fit(topology, tree.lengths, edges, target, rate)
    chosen = (before.log_chances + rng.gumbel(size=(len(edges), 3))).argmax(axis=1)
    if not chosen.any():
        return tree
    parent, kids, lengths = topology.parent.copy(), topology.kids.copy(), tree.lengths.copy()
    forward = before.propose(chosen, lengths, rng)
    if not 0 < lengths[1:].min() <= lengths.max() <= LONGEST:
        return tree
    tree_draws.resolve(parent, kids, edges, chosen)
    after = _fit(Topology(parent, kids), lengths, edges, target, rate)
    ratio = (
        after.log_likelihood + log_prior(lengths) - before.log_likelihood - log_prior(tree.lengths)
    )
    ratio += after.propose(chosen, tree.lengths, None) - forward
    return PlantedTree.from_parents(parent, lengths) if accepts(ratio, rng) else tree
