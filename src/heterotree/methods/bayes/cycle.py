"""The order of the moves in a cycle."""

import math

import numpy as np

from heterotree.methods.bayes import mixture_moves as moves
from heterotree.methods.bayes.edge_moves import move_edges
from heterotree.methods.bayes.engine import History
from heterotree.methods.bayes.mixture import Mixture
from heterotree.methods.bayes.move_plan import TUNING_CYCLES, MovePlan
from heterotree.methods.bayes.point import Point, TreeProblem
from heterotree.methods.bayes.priors import accepts, log_length_prior
from heterotree.methods.bayes.problem import Problem
from heterotree.methods.bayes.quartet_moves import move_quartets
from heterotree.methods.bayes.regraft_moves import regraft
from heterotree.methods.bayes.scale_moves import move_lengths, rescale_exchange
from heterotree.methods.bayes.target import Target

Rng = np.random.Generator


def _times(count: float, rng: Rng) -> range:
    return range(int(count + rng.random()))


def _offer(point: Point, new: Mixture, rng: Rng) -> None:
    """A prior on normalised lengths depends on the mixture, and so may turn a move down."""
    if new.model.branch_mean is not None:
        now, then = (log_length_prior(point.tree.lengths, each) for each in (point.mixture, new))
        if not accepts(then - now, rng):
            return
    point.mixture = new


def move_with_histories(point: Point, problem: Problem, plan: MovePlan, rng: Rng) -> None:
    model = problem.model
    process_is_free = model.frequencies is None or model.free_exchange
    for _ in range(plan.length_histories):
        move_lengths(point, problem.history(point, rng), rng)
    for _ in range(plan.histories):
        history = problem.history(point, rng)
        for _ in range(plan.rounds * process_is_free):
            _move_mixture(point, problem, plan, history, rng)
        if model.is_f81 or not process_is_free:
            move_lengths(point, history, rng)
    for _ in range(plan.rescalings * np.isnan(model.exchange).all()):
        rescale_exchange(point, rng)


def _move_mixture(
    point: Point, problem: Problem, plan: MovePlan, history: History, rng: Rng
) -> None:
    model, tallies = problem.model, history.tallies
    if model.components is None:
        point.mixture = moves.move_concentration(point.mixture, rng)
    for _ in range(plan.allocations * model.is_mixture):
        _offer(point, moves.reallocate(point.mixture, tallies, problem.engine, rng), rng)
    totals = moves.Totals(tallies, point.mixture)
    for _ in range(plan.profiles * (model.frequencies is None)):
        _offer(point, moves.move_profiles(point.mixture, totals, rng), rng)
    for _ in _times(plan.base * model.is_mixture, rng):
        _offer(point, moves.move_base(point.mixture, totals, rng), rng)
    for _ in _times(plan.exchange * model.free_exchange, rng):
        _offer(point, moves.move_exchange(point.mixture, totals, history, rng), rng)
    if model.is_mixture and plan.splits and len(problem.alike) > 1:
        new = moves.split_and_merge(point.mixture, totals, tallies, problem.alike, plan.splits, rng)
        _offer(point, new, rng)


def move_tree(
    point: Point, problem: TreeProblem, plan: MovePlan, free: bool, gain: float, rng: Rng
) -> None:
    """Unless `gain` is zero, the number of edges in a batch and the choice of sides are tuned."""
    target = problem.target(point.mixture, point.rates)
    for resolving in [False for _ in _times(plan.length_edges, rng)] + [True] * (plan.edges * free):
        point.tree, passed = move_edges(point.tree, target, int(point.batch), resolving, rng)
        batch = point.batch * math.exp(gain * (passed - 0.6))
        point.batch = min(max(batch, 2.0), float(len(point.tree.lengths)))
    # While tuning, every side is tried about three times, which also shortens the burn-in.
    tour = 3 * point.tree.topology.incoming.size / TUNING_CYCLES if gain and plan.regrafts else 0
    tries = len(_times(max(plan.regrafts, tour) * free, rng))
    point.tree, point.mobility = regraft(
        point.tree, target, point.mobility, tries, problem.shared_tries, gain > 0, rng
    )
    most = min(point.tree.topology.num_tips // 8 + 1, 12)
    for _ in _times(plan.quartets * free, rng):
        # A prior on normalised lengths would tie the sites' allocations together.
        if plan.entries > 1 and problem.model.is_mixture and problem.model.branch_mean is None:
            assert isinstance(problem, Problem)
            # Short lists mostly do, and cost less.
            entries = plan.entries if rng.random() < 0.25 else max(plan.entries // 4 + 1, 2)
            _move_summed(point, problem, entries, most, rng)
        else:
            point.tree = move_quartets(point.tree, target, most, rng)


def _move_summed(point: Point, problem: Problem, entries: int, most: int, rng: Rng) -> None:
    """Move quartets with each site's allocation summed over a list, then draw it from that list."""
    choices = moves.draw_choices(point.mixture, problem.guide, entries, problem.engine, rng)
    target = Target(problem.engine, point.rates, choices)
    tree = move_quartets(point.tree, target, most, rng)
    scores = target.score(tree.topology, tree.lengths, moves.random_key(rng))
    allocation = choices.lists[scores.sites[1].astype(np.int64), np.arange(len(problem.order))]
    point.tree = tree
    point.mixture = moves.occupied(point.mixture, choices.mixture.profiles, allocation)
