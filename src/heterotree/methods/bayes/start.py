"""Starting points that differ widely from chain to chain, but need no long burn-in."""

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.patterns import find_patterns
from heterotree.data.planted import PlantedTree, plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, match_taxa, unroot
from heterotree.methods.bayes.mixture import Mixture, exchange_matrix
from heterotree.methods.bayes.mixture_moves import reallocate
from heterotree.methods.bayes.point import Heated, Point, TreeProblem
from heterotree.methods.bayes.problem import Problem
from heterotree.methods.bayes.regraft_moves import Mobility
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.models.bayesian import LONGEST

_TREE_SITES = 500  # so few that even a long alignment gives each chain another tree
_USUAL_LENGTH = 0.05
_FIRST_BATCH = 24.0


def start_point(
    problem: TreeProblem,
    mixture: Mixture,
    given: Tree | None,
    copies: int,
    rng: np.random.Generator,
) -> Point:
    tree, *others = (
        _start_tree(problem.alignment, given, mixture.speed, rng) for _ in range(1 + copies)
    )
    alpha = problem.model.alpha or rng.lognormal(-0.3, 0.4)
    sites = problem.alignment.num_sites
    steps = np.array([3, 0, 3 * (problem.model.alpha is None)]) / np.sqrt(sites + 3)
    unknown = Mobility(np.empty(0, np.int64), np.empty(0))
    heated = Heated(tuple(others), alpha, mixture) if others else None
    return Point(tree, alpha, problem.rates(alpha), mixture, steps, _FIRST_BATCH, unknown, heated)


def _start_tree(
    alignment: Alignment, given: Tree | None, speed: float, rng: np.random.Generator
) -> PlantedTree:
    """The given tree, or a parsimony tree of a few resampled sites."""
    if given is None:
        sample = rng.integers(alignment.num_sites, size=min(alignment.num_sites, _TREE_SITES))
        patterns, _ = find_patterns(alignment.take_sites(sample))
        tree = Fitch(patterns, patterns.weights).build_tree(rng)
        lengths = np.full(len(tree.lengths), _USUAL_LENGTH)
    else:
        tree = plant_tree(match_taxa(canonical(unroot(given)), alignment.names))[0]
        lengths = np.nan_to_num(tree.lengths, nan=_USUAL_LENGTH).clip(1e-4, 2.0)
    lengths = np.minimum(lengths * rng.lognormal(0, 0.5) / speed, LONGEST / 10)
    lengths[0] = 0
    return tree.with_lengths(lengths)


def start_mixture(problem: Problem, rng: np.random.Generator) -> Mixture:
    """Profiles made from random columns, with sites to match."""
    model, columns = problem.model, problem.origins.astype(float)
    sites, size = columns.shape
    exchange = np.where(
        np.isnan(model.exchange), rng.gamma(8, 1 / 8, len(model.exchange)), model.exchange
    )
    count = min(model.components or int(np.sqrt(sites) * rng.uniform(0.7, 4)) + 1, sites, 500)
    seeds = columns[rng.choice(sites, count, replace=False)]
    if not model.is_mixture:
        seeds = columns.mean(axis=0, keepdims=True) * 50
    profiles = rng.standard_gamma(2 * seeds + 6 / size + 0.2)
    profiles = profiles / profiles.sum(axis=1, keepdims=True)
    if model.frequencies is not None:
        profiles = model.frequencies[None]
    allocation = (np.arange(sites) % count).astype(np.int32)
    base = np.full(size, rng.uniform(0.3, 1) if model.is_mixture else 1.0)
    mixture = Mixture(
        model, profiles, allocation, exchange, exchange_matrix(model, exchange), base, count / 5
    )
    return reallocate(mixture, problem.guide, problem.engine, rng) if model.is_mixture else mixture
