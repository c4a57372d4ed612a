"""Ways out of a local optimum. Each makes a rival tree, climbs from it, and fuses the two."""

import numpy as np

from heterotree.data.planted import PlantedTree
from heterotree.methods.distance.joining import bionj_tree, jukes_cantor_distances
from heterotree.methods.likelihood.climb import NARROW, USUAL, Climber, Reach
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.scored import Scored
from heterotree.methods.parsimony.fitch import Fitch


def start_from(tree: PlantedTree, climber: Climber, best: Scored) -> Scored:
    """Only the topology of `tree` is used."""
    tree = climber.guide.obeying(tree, climber.rng)
    match = tree.topology.find_splits_in(best.tree.topology)
    typical = np.median(best.tree.lengths[tree.topology.num_tips :]) / 2
    tree = tree.with_lengths(np.where(match < 0, typical, best.tree.lengths[match]))
    return _climb_and_fuse(tree, climber, best, NARROW, 30)


def start_from_bionj(climber: Climber, best: Scored) -> Scored:
    tree = bionj_tree(jukes_cantor_distances(climber.engine.patterns))
    return start_from(tree, climber, best)


def start_from_parsimony(climber: Climber, best: Scored) -> Scored:
    return start_from(climber.guide.build_tree(climber.rng), climber, best)


def start_from_neighbours(climber: Climber, best: Scored) -> Scored:
    """In a very deep tree, random addition joins distant parts before anything links them."""
    return start_from(climber.guide.build_tree(climber.rng, nearest_first=True), climber, best)


def parsimony_ratchet(climber: Climber, best: Scored) -> Scored:
    """Move the tree by parsimony on reweighted sites (Nixon 1999)."""
    tree = _reweighted(climber).guide.improve(best.tree, climber.rng, radius=12, rounds=2)
    return _climb_and_fuse(tree, climber, best, NARROW, 5)


def likelihood_ratchet(climber: Climber, best: Scored) -> Scored:
    """The same by likelihood, which also works where parsimony is misled."""
    other = _reweighted(climber)
    rescored = optimize(other.engine, best, tolerance=1.0, steps=1)
    return _climb_and_fuse(other.climb(rescored, NARROW, rounds=2).tree, climber, best, USUAL, 5)


def shake(climber: Climber, best: Scored) -> Scored:
    """Make plausible moves at random. In a large tree that spoils too much at once."""
    tree, everywhere = best.tree, np.ones(len(best.tree.lengths), bool)
    for _ in range(3):
        moves, costs = climber.guide.shortlist(tree, everywhere, 12, 4, climber.rng)
        plausible = np.argsort(costs, kind="stable")[: 2 * len(everywhere)]
        moves = moves[climber.rng.permutation(plausible)]
        tree, _ = tree.regraft(moves, tree.regraft_lengths(moves))
    return _climb_and_fuse(tree, climber, best, USUAL, 10)


def _reweighted(climber: Climber) -> Climber:
    """Each site gets an exponential weight: the Bayesian bootstrap."""
    engine, counts = climber.engine, climber.engine.weights
    weights = climber.rng.gamma(counts)
    old = climber.guide
    steps = old.counts * weights / np.maximum(counts, 1e-9)  # a resampled site may count for 0
    guide = Fitch(engine.patterns, steps, old.fixed_root, old.constraint)
    return Climber(engine.reweighted(weights), guide, climber.rng)


def _climb_and_fuse(
    tree: PlantedTree, climber: Climber, best: Scored, reach: Reach, rounds: int
) -> Scored:
    rival = climber.fit_rival(best, tree)
    return climber.fuse(best, climber.climb(rival, reach, settled=best, rounds=rounds))
