import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from tree_examples import ancestry, ladder, newick, random_tree

import heterotree
from heterotree.errors import InputError
from heterotree.statistics.ages import Bounds, common_ancestor, durations, rough_heights
from heterotree.statistics.dating import date_tree

seeds = st.integers(0, 2**32)


def bounds_of(tree, limits=()):
    low, high = np.zeros(tree.num_nodes), np.full(tree.num_nodes, np.inf)
    high[: tree.num_tips] = 0
    for node, (least, most) in dict(limits).items():
        low[node], high[node] = least, most
    return Bounds(tree, low, high)


def random_ages(tree, rng, serial=False):
    ages = np.zeros(tree.num_nodes)
    ages[: tree.num_tips] = serial * rng.uniform(0, 2, tree.num_tips)
    for node in range(tree.root):
        ages[tree.parent[node]] = max(ages[tree.parent[node]], ages[node] + rng.uniform(0.2, 1))
    return ages


def penalized(tree, counts, smoothing, ages, log_rates):
    """Sanderson's function with the logarithmic penalty, term by term."""
    total, basal = 0.0, []
    for node, above in enumerate(tree.parent[:-1]):
        mean = np.exp(log_rates[node]) * max(ages[above] - ages[node], 1e-12)
        total += counts[node] * np.log(mean) - mean
        if above == tree.root:
            basal.append(log_rates[node])
        else:
            total -= smoothing * (log_rates[node] - log_rates[above]) ** 2
    return total - smoothing * np.var(basal)


@settings(max_examples=25)
@given(seeds, st.sampled_from([1.0, 30.0, 1000.0]), st.booleans())
def test_a_general_optimiser_finds_no_higher_peak(seed, smoothing, serial):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, int(rng.integers(2, 8)), (2, 2, 3), rooted=True)
    true, nodes = random_ages(tree, rng, serial), tree.num_nodes
    counts = rng.poisson(20 * durations(tree, true)[:-1]) * (rng.random(tree.root) > 0.2) + 0.0
    counts[0] += 1
    limits = {v: (true[v], true[v]) for v in range(tree.num_tips)}
    for node in range(tree.num_tips, nodes):
        limits[node] = (true[node] * rng.choice([0, 0.97]), true[node] * rng.choice([1.03, np.inf]))
    limits[tree.root] = (0.9 * true[-1], 1.1 * true[-1])
    bounds = bounds_of(tree, limits)
    found = date_tree(bounds, counts, smoothing)
    assert found.converged
    assert ((bounds.low <= found.ages) & (found.ages <= bounds.high)).all()
    assert (durations(tree, found.ages)[:-1] >= 0).all()
    height = penalized(tree, counts, smoothing, found.ages, np.log(found.rates))
    assert found.log_likelihood - smoothing * found.roughness == pytest.approx(height, abs=2e-3)
    other = minimize(
        lambda x: -penalized(tree, counts, smoothing, x[:nodes], x[nodes:]) / 100,
        np.concatenate([true, np.full(tree.root, 3.0)]),
        method="SLSQP",
        bounds=[*zip(bounds.low, bounds.high, strict=True), *[(-10, 10)] * tree.root],
        constraints={"type": "ineq", "fun": lambda x: durations(tree, x[:nodes])[:-1]},
        options={"ftol": 1e-11, "maxiter": 500},
    )
    assert height >= -100 * other.fun - 2e-3


@settings(max_examples=20)
@given(seeds, st.sampled_from([0.01, 10.0, 1e8, None]), st.booleans(), st.sampled_from([1e-3, 1e9]))
def test_exact_clock_lengths_give_the_true_ages_in_any_unit(seed, smoothing, serial, unit):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 12, (2, 2, 3), rooted=True)
    true = unit * random_ages(tree, rng, serial)
    known = range(12) if serial else [int(rng.integers(12, tree.num_nodes))]
    bounds = bounds_of(tree, {node: (true[node], true[node]) for node in known})
    found = date_tree(bounds, 500 / unit * durations(tree, true)[:-1], smoothing)
    assert found.ages == pytest.approx(true, rel=2e-3)
    assert found.rates == pytest.approx(500 / unit, rel=2e-3)
    assert found.stretches == pytest.approx((1, 1))


def simulated(seed, drift):
    """A tree of age 1, its ages, and Poisson counts under log rates in Brownian motion."""
    tree, rng = heterotree.random_tree(60, height=1, seed=seed), np.random.default_rng(seed)
    logs = np.zeros(tree.num_nodes)
    for node in reversed(range(tree.root)):
        logs[node] = logs[tree.parent[node]] + rng.normal(0, drift * np.sqrt(tree.lengths[node]))
    means = 1000 * tree.lengths * np.exp((logs + logs[tree.parent]) / 2)
    return tree, rough_heights(tree, tree.lengths), rng.poisson(means[:-1]).astype(float)


def test_simulated_ages_are_recovered_and_the_smoothing_follows_the_rates():
    errors, chosen = {}, {}
    for drift, smoothing, seed in itertools.product((0, 0.5), (None, 1e8), range(5)):
        tree, true, counts = simulated(seed, drift)
        found = date_tree(bounds_of(tree), counts, smoothing)
        errors.setdefault((drift, smoothing), []).append(np.abs(found.ages - true)[60:].mean())
        chosen.setdefault((drift, smoothing), []).append(found.smoothing)
    # A lone path of 1,000 changes measures its time to 3%, and a node has at least two.
    assert np.mean(errors[0, None]) < 0.015
    assert np.mean(errors[0.5, None]) < min(0.03, 0.7 * np.mean(errors[0.5, 1e8]))
    assert np.median(chosen[0, None]) >= 1e3 > np.median(chosen[0.5, None])


def test_a_deep_ladder_with_mostly_empty_branches():
    tree, rng = replace(ladder(3000), rooted=True), np.random.default_rng(0)
    true = np.concatenate([np.zeros(3000), np.arange(1, 3000) / 2999])
    counts = rng.poisson(1000 * durations(tree, true)[:-1]).astype(float)
    found = date_tree(bounds_of(tree), counts, 1e4)
    assert found.converged
    assert np.abs(found.ages - true).max() < 0.03


def test_rates_that_drift_along_a_ladder_are_not_smoothed_away():
    """Its long tips average the drift out, so that they alone would suggest a strict clock."""
    tree, errors = replace(ladder(40), rooted=True), []
    true = np.concatenate([np.zeros(40), np.arange(1, 40) / 39])
    times = durations(tree, true)[:-1]
    for seed in range(4):
        rng, logs = np.random.default_rng(seed), np.zeros(tree.num_nodes)
        for node in reversed(range(tree.root)):
            logs[node] = logs[tree.parent[node]] + rng.normal(0, 0.5 * np.sqrt(times[node]))
        counts = rng.poisson(600 * times * np.exp((logs + logs[tree.parent])[:-1] / 2))
        found = [date_tree(bounds_of(tree), counts.astype(float), x) for x in (None, 1e6)]
        assert found[0].smoothing < 1e6
        errors.append([np.abs(each.ages - true).mean() for each in found])
    chosen, clock = np.mean(errors, axis=0)
    assert chosen < clock


def test_ages_that_hang_on_the_smoothing_are_noticed():
    tree, counts = newick("((A,B),(C,D));"), np.array([100.0, 100, 100, 100, 100, 100])
    assert date_tree(bounds_of(tree), counts, None).shift < 1e-4
    ladder_tree, rng = replace(ladder(300), rooted=True), np.random.default_rng(0)
    times = durations(ladder_tree, np.concatenate([np.zeros(300), np.arange(1, 300)]))[:-1]
    counts = rng.poisson(times * np.exp(rng.normal(0, 0.5, len(times)))).astype(float)
    chosen, little = (date_tree(bounds_of(ladder_tree), counts, x) for x in (None, 1.0))
    assert chosen.shift == pytest.approx(np.abs(chosen.ages - little.ages)[300:].mean(), abs=1e-4)
    assert chosen.shift > 0


def test_tip_ages_that_run_against_the_lengths_fix_nothing():
    tree = newick("((A,B),(C,D));")
    bounds = bounds_of(tree, {0: (1, 1), 2: (1, 1)})
    with pytest.raises(InputError, match="cannot fix the root's"):
        date_tree(bounds, np.array([60.0, 40, 60, 40, 20, 20]), 1e4)
    weak = date_tree(bounds, np.array([49.0, 51, 49, 51, 20, 20]), 1e4)
    strong = date_tree(bounds, np.array([20.0, 80, 20, 80, 20, 20]), 1e4)
    assert 0 < weak.signal < 1.92 < strong.signal


@given(seeds)
def test_common_ancestors(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 12, (2, 3))
    nodes = rng.integers(tree.num_nodes, size=rng.integers(1, 5)).tolist()
    shared = set.intersection(*(ancestry(tree, node) | {tree.root} for node in nodes))
    assert common_ancestor(tree.parent.tolist(), nodes) == min(shared)


@given(seeds)
def test_bounds_either_clash_or_leave_room(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 7, (2, 3), rooted=True)
    spans = [(0, 3), (2, 2), (1, 4), (3, np.inf), (4, 6), (1, np.inf)]
    picked = rng.integers(tree.num_nodes, size=3)
    bounds = bounds_of(tree, {node: spans[rng.integers(6)] for node in picked} | {0: (1, 1)})
    low, high = bounds.low, bounds.high
    pairs = [(v, up) for v in range(tree.root) for up in ancestry(tree, v) - {v} | {tree.root}]
    assert bool(bounds.clashes()) == any(low[v] >= high[up] for v, up in pairs)
    if not bounds.clashes():
        ages = bounds.inside(rough_heights(tree, tree.lengths + 0.1))
        assert np.where(low == high, ages == low, (low < ages) & (ages < high)).all()
        assert (durations(tree, ages)[:-1] > 0).all()
