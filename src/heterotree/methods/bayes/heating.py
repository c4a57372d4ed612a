"""Heated copies of the tree, which cross the valleys between peaks (Geyer 1991).

Histories cannot be drawn under a power of the likelihood. So the copies keep the other parameters
as they were when tuning ended, and only trees are swapped. A mixture's allocation fits one tree too
closely for that, so mixtures have no copies.
"""

import math
from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.planted import PlantedTree
from heterotree.methods.bayes.edge_moves import move_edges
from heterotree.methods.bayes.move_plan import TUNING_CYCLES
from heterotree.methods.bayes.point import Heated, Point, TreeProblem
from heterotree.methods.bayes.priors import accepts, log_length_prior
from heterotree.methods.bayes.regraft_moves import regraft
from heterotree.methods.bayes.target import Target

# The step in the logarithm of the power, times the root of the number of branches.
# Wider steps let too few swaps succeed.
_SPACING = 1.7
_REGRAFTS = 3


def _log_density(target: Target, tree: PlantedTree, lengths: Floats) -> float:
    likelihood = target.score(tree.topology, lengths).log_likelihood
    return likelihood + log_length_prior(lengths, target.choices.mixture)


def move_heated(point: Point, problem: TreeProblem, cycle: int, rng: np.random.Generator) -> None:
    """Move each copy, then offer swaps to the even or the odd neighbours in turn."""
    if (heated := point.heated) is None:
        return
    if cycle < TUNING_CYCLES:
        heated = Heated(heated.trees, point.alpha, point.mixture)
    step = min(_SPACING / math.sqrt(len(point.tree.lengths)), 0.3)
    warm = problem.target(heated.mixture, problem.rates(heated.alpha))
    trees, targets = [point.tree], [problem.target(point.mixture, point.rates)]
    for level, tree in enumerate(heated.trees, 1):
        target = replace(warm, power=math.exp(-step * level))
        for resolving in (False, True, True):
            tree, _ = move_edges(tree, target, int(point.batch), resolving, rng)
        tree, _ = regraft(tree, target, point.mobility, _REGRAFTS, problem.shared_tries, False, rng)
        trees.append(tree)
        targets.append(target)

    for level in range(cycle % 2, len(trees) - 1, 2):
        (low, high), (cooler, warmer) = trees[level : level + 2], targets[level : level + 2]
        unit = warmer.choices.mixture.speed / cooler.choices.mixture.speed
        down, up = high.lengths * unit, low.lengths / unit
        ratio = _log_density(cooler, high, down) - _log_density(cooler, low, low.lengths)
        ratio += _log_density(warmer, low, up) - _log_density(warmer, high, high.lengths)
        if accepts(ratio, rng):
            trees[level : level + 2] = high.with_lengths(down), low.with_lengths(up)
    point.tree, point.heated = trees[0], replace(heated, trees=tuple(trees[1:]))
    # Where even the copies all have the chain's topology, heat does not pay for its time.
    if cycle == TUNING_CYCLES - 1 and all(t.topology.same_as(trees[0].topology) for t in trees):
        point.heated = None
