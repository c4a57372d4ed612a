"""The per-site kernels against the slow twin."""

from dataclasses import replace

import bayes_twin as twin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import opcodes as op
from heterotree.kernels import tree_draws
from heterotree.kernels.eigensystems import eigensystems
from heterotree.methods.bayes.mixture_moves import draw_choices, random_key
from heterotree.methods.bayes.problem import Problem
from heterotree.methods.bayes.sampler import Sampler
from heterotree.methods.bayes.target import Target
from heterotree.models.bayesian import make_bayes_model

MODELS = [
    ("CAT-F81+G4", PROTEIN),
    ("CAT-GTR+G4", PROTEIN),
    ("CAT-LG+G4", PROTEIN),
    ("nCAT3-GTR+G4", state_alphabet("012")),
    ("CAT-GTR+G4", state_alphabet("012345")),
    ("nCAT5-F81", state_alphabet("01")),
    ("HKY+G4", DNA),
    ("JC", DNA),
]


def example(text, alphabet, seed, taxa=7, sites=45, missing=0.2):
    rng, model = np.random.default_rng(seed), make_bayes_model(text, alphabet, None, None)
    state = twin.draw_prior(model, taxa, sites, rng)
    state = replace(state, alpha=max(state.alpha, 0.2))
    return model, state, twin.simulate(model, state, rng.random((taxa, sites)) < missing, rng)


def score(problem, state):
    point = problem.thaw(state)
    return problem.target(point.mixture, point.rates).score(point.tree.topology, state.lengths)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.sampled_from(MODELS), st.integers(0, 10**6), st.integers(3, 12), st.integers(1, 50))
def test_the_likelihood_equals_the_twins(case, seed, taxa, sites):
    model, state, data = example(*case, seed, taxa, sites)
    found = score(Problem(data, model, False, 1, np.float32), state).log_likelihood
    assert found == pytest.approx(twin.log_likelihood(model, data, state), abs=2e-3)


@pytest.mark.parametrize("case", MODELS[:5])
def test_double_precision_is_closer(case):
    model, state, data = example(*case, 1)
    found = score(Problem(data, model, False, 1, np.float64), state).log_likelihood
    assert found == pytest.approx(twin.log_likelihood(model, data, state), abs=3e-6)


@pytest.mark.parametrize("text", ["CAT-F81+G4", "CAT-GTR+G4"])
def test_a_large_tree_does_not_underflow(text):
    model, state, _ = example(text, PROTEIN, 2, taxa=600, sites=3)
    state = replace(state, lengths=np.sign(state.lengths) * 90, alpha=50.0)
    state = replace(state, profiles=np.full_like(state.profiles, 0.05))
    data = twin.simulate(model, state, np.zeros((600, 3), bool), np.random.default_rng(1))
    found = score(Problem(data, model, False, 1, np.float32), state).log_likelihood
    assert found == pytest.approx(1800 * np.log(0.05), abs=0.05)  # the tips are independent


@pytest.mark.parametrize("text", ["CAT-F81+G4", "CAT-GTR+G4"])
def test_ambiguity_is_missing_unless_asked_for(text):
    model, state, data = example(text, DNA, 3)
    rng, vague = np.random.default_rng(1), data.codes.copy()
    where = (rng.random(vague.shape) < 0.3) & (vague < 4)
    vague[where] = np.array([DNA.symbols.index(code) for code in "RYRY"])[vague[where]]
    gaps = np.where(where, np.uint8(DNA.symbols.index("-")), vague)
    for partial, codes in [(True, vague), (False, gaps)]:
        found = score(Problem(replace(data, codes=vague), model, partial, 1, np.float32), state)
        expected = twin.log_likelihood(model, replace(data, codes=codes), state)
        assert found.log_likelihood == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("size", [2, 3, 6, 20])
def test_eigensystems_give_the_matrix_exponential(size):
    rng = np.random.default_rng(size)
    profiles = np.maximum(rng.dirichlet(np.full(size, 0.1), 11), 1e-11)
    exchange = np.triu(rng.exponential(size=(size, size)), 1)
    exchange += exchange.T
    for profile, row in zip(profiles, eigensystems(profiles, exchange), strict=True):
        parts = row.reshape(-1, size + -size % 4)[: op.VECTORS + size, :size]
        vectors, q = parts[op.VECTORS :], exchange * profile - np.diag(exchange @ profile)
        change = vectors * np.expm1(0.3 * parts[op.VALUES]) @ vectors.T
        found = np.eye(size) + parts[op.INVERSE_ROOT, :, None] * change * parts[op.ROOT]
        np.testing.assert_allclose(found, expm(0.3 * q), rtol=1e-4, atol=1e-12)


def resolved(state, edge, resolution, branch=0, factor=1.0):
    parent, kids, lengths = state.parent.copy(), state.kids.copy(), state.lengths.copy()
    tree_draws.resolve(parent, kids, np.array([edge]), np.array([resolution]))
    lengths[branch] *= factor
    tree = PlantedTree.from_parents(parent, lengths)
    return replace(state, parent=tree.topology.parent, lengths=tree.lengths)


def test_each_candidate_of_a_quartet_has_its_trees_likelihood():
    model, state, data = example("CAT-GTR+G4", DNA, 4, taxa=9)
    problem, topology = (
        Problem(data, model, False, 1, np.float32),
        Topology(state.parent, state.kids),
    )
    edges = np.arange(9, 15)
    graph, sinks, branches = tree_draws.quartet_graph(
        state.parent, state.kids, topology.graph, edges
    )
    lengths = np.append(state.lengths, 2 * state.lengths[branches])
    point = problem.thaw(state)
    found = problem.target(point.mixture, point.rates).gains(topology, graph, sinks, lengths, 6)
    expected = [
        twin.log_likelihood(model, data, resolved(state, edge, resolution, branch, 2))
        for edge, five in zip(edges, branches, strict=True)
        for resolution in range(3)
        for branch in [0, *five]
    ]
    np.testing.assert_allclose(found.log_likelihood + found.gains, expected, atol=2e-3)


def test_an_entry_of_a_list_is_drawn_from_its_posterior():
    model, state, data = example("CAT-F81+G4", DNA, 5)
    problem, rng = Problem(data, model, False, 1, np.float32), np.random.default_rng(1)
    point = problem.thaw(state)
    choices = draw_choices(point.mixture, problem.guide, 3, problem.engine, rng)
    every = replace(state, profiles=choices.mixture.profiles)
    by_component = twin.site_likelihoods(data, every, twin.transitions(model, every)).mean(2)
    shares = by_component[problem.order, choices.lists[:, :45]] * choices.factors[:, :45]
    target, topology = (
        Target(problem.engine, point.rates, choices),
        point.tree.topology,
    )
    draws = np.array(
        [target.score(topology, state.lengths, random_key(rng)).sites[1] for _ in range(4000)]
    )
    found = [(draws == entry).mean(0) for entry in range(3)]
    np.testing.assert_allclose(found, shares / shares.sum(0), atol=0.04)  # five standard errors


def test_site_likelihoods_sum_over_the_allocation():
    model, state, data = example("nCAT2-GTR+G4", DNA, 6)
    state = replace(
        state, allocation=np.arange(45) % 2, profiles=np.array([[4, 3, 2, 1], [1, 1, 1, 7]]) / 10
    )
    first, second = twin.site_likelihoods(data, state, twin.transitions(model, state)).mean(2).T
    found = np.exp(Sampler(data, model).site_log_likelihoods(state, np.random.default_rng(1)))
    telling = np.abs(np.log(first / second)) > 0.5
    weights = ((found - second) / (first - second + 1e-300))[telling]
    assert np.ptp(weights) < 1e-3
    assert 0.2 < weights[0] < 0.8


def test_histories_hold_the_changes_that_theory_expects():
    """Over data from the model itself, histories are draws from the process."""
    model, state, _ = example("GTR+G4", DNA, 7, taxa=5, sites=60_000)
    state = replace(state, lengths=np.sign(state.lengths) * np.linspace(0, 3, 8), alpha=0.7)
    rng = np.random.default_rng(1)
    data = twin.simulate(model, state, np.zeros((5, 60_000), bool), rng)
    problem = Problem(data, model, False, 1, np.float32)
    history, time = problem.history(problem.thaw(state), rng), 60_000 * state.lengths.sum()
    flow = state.profiles.T * twin.generators(model, state.exchange, state.profiles)[0]
    np.testing.assert_allclose(history.changes, time * flow.clip(0), rtol=0.03, atol=100)
    speeds = 60_000 / 4 * -np.trace(flow) * twin.gamma_rates(0.7, 4)
    np.testing.assert_allclose(history.events, np.outer(state.lengths, speeds), rtol=0.05, atol=100)


@pytest.mark.parametrize("text", ["CAT-F81+G4", "CAT-GTR+G4", "GTR+G4"])
def test_a_chain_depends_on_neither_threads_nor_row_order(text):
    model, _, data = example(text.replace("CAT", "nCAT9"), DNA, 8, taxa=12, sites=7000)
    model, ends = make_bayes_model(text, DNA, None, None), []
    for threads, rows in [(1, range(12)), (3, range(11, -1, -1))]:
        sampler = Sampler(data.take_taxa(list(rows)), model, threads=threads)
        sampler.plan, rng = replace(sampler.plan, quartets=1), np.random.default_rng(1)
        state = sampler.cycle(sampler.cycle(sampler.start(rng), rng), rng)
        ends.append((sampler.values(state), state.lengths.tolist(), state.allocation.tolist()))
    assert ends[0] == ends[1]
