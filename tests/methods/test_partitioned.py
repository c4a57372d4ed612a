"""The partitioned engine against a sum of slow twins, one for each part."""

from dataclasses import replace

import numpy as np
import pytest
from engine_examples import all_moves, rescored, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from twins import pruning_site_log_likelihoods

from heterotree.data.alphabet import DNA
from heterotree.data.partitions import Part
from heterotree.data.planted import plant_tree
from heterotree.data.recoding import named_scheme
from heterotree.kernels.opcodes import STATES
from heterotree.methods.likelihood.analysis import fit_tree, make_problem
from heterotree.methods.likelihood.gradient import TreeGradient, evaluate, mean_rates
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.regraft import score_moves
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.partitioned import make_partitioned
from heterotree.runs.monitor import Monitor

KINDS = [("GTR+FO+G4", None), ("GTR2+FO+I", "ry"), ("JC+R3", None), ("GTR+F", "agy")]


def example(seed, sites=90, threads=1, shares=None):
    """Parts that differ in states and classes, with gaps and ambiguity, at random values."""
    rng = np.random.default_rng(seed)
    alignment, tree = simulated(7, sites, seed)
    spoilt = rng.random(alignment.codes.shape) < 0.1
    alignment.codes[spoilt] = rng.integers(len(DNA.symbols), size=spoilt.sum())
    owner = np.append(range(4), rng.choice(4, sites - 4, p=shares))
    alignment.codes[0, owner == 1] = DNA.symbols.index("-")
    parts = [
        Part(f"p{k}", np.flatnonzero(owner == k), text, scheme and named_scheme(scheme, DNA))
        for k, (text, scheme) in enumerate(KINDS)
    ]
    model = make_partitioned(parts, alignment)
    x = model.start + rng.normal(0, 0.4, len(model.start))
    problem = make_problem(alignment, model, threads)
    return alignment, tree, problem, Scored(plant_tree(tree)[0], model, x)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_each_site_has_its_own_part_s_likelihood(seed):
    alignment, tree, problem, scored = example(seed)
    model, x, expected = scored.model, scored.values, np.empty(alignment.num_sites)
    assert model.rates(x) @ [len(part.sites) for part in model.parts] == pytest.approx(90)
    for part, own, rate in zip(model.parts, model.part_values(x), model.rates(x), strict=True):
        scaled = replace(tree, lengths=tree.lengths * rate)
        process = part.model.process(own)
        expected[part.sites] = pruning_site_log_likelihoods(part.take(alignment), scaled, process)
    assert problem.report(scored, tree, 0).site_log_likelihoods == pytest.approx(expected)


def test_gradients_match_differences():
    _, _, problem, scored = example(1)
    engine, tree, model, x = problem.exact_engine, scored.tree, scored.model, scored.values
    gradient = TreeGradient(engine, tree.topology, model.num_classes, matrices=True)
    found = gradient(tree.lengths, scored.spectrum)

    def slope(by_lengths, by_values):
        ends = (
            Scored(tree.with_lengths(tree.lengths + h * by_lengths), model, x + h * by_values)
            for h in (1e-6, -1e-6)
        )
        above, below = (rescored(engine, end).log_likelihood for end in ends)
        return (above - below) / 2e-6

    by_values = [slope(0, step) for step in np.eye(len(x))]
    assert model.gradient(x, found.process) == pytest.approx(by_values, abs=1e-4)
    by_lengths = [slope(step, 0) for step in np.eye(len(tree.lengths))[tree.real]]
    assert found.lengths[tree.real] == pytest.approx(by_lengths, abs=1e-4)


def test_a_move_gains_what_was_promised():
    _, _, problem, scored = example(2)
    engine = problem.exact_engine
    scored, moves = rescored(engine, scored), all_moves(scored.tree.topology)
    gains, lengths = score_moves(engine, scored, moves, sweeps=2, hopeless=-1e9)
    for k in range(0, len(moves), 7):
        moved = rescored(engine, scored, scored.tree.regraft(moves[[k]], lengths[[k]])[0])
        assert moved.log_likelihood - scored.log_likelihood == pytest.approx(gains[k], abs=1e-4)


def test_weights_reach_every_part_and_may_empty_one():
    _, _, problem, scored = example(3)
    weights = np.random.default_rng(3).poisson(1.0, len(problem.patterns.weights)).astype(float)
    weights[problem.pattern_of_site[scored.model.parts[2].sites]] = 0
    logs = evaluate(problem.exact_engine, scored.tree, scored.spectrum).pattern_log_likelihoods
    slopes = []
    for engine in (
        problem.exact_engine.reweighted(weights),
        problem.reweighted(weights).exact_engine,
    ):
        found = TreeGradient(engine, scored.tree.topology, 0, rates=True)(
            scored.tree.lengths, scored.spectrum
        )
        assert found.log_likelihood == pytest.approx(logs @ weights)
        slopes.append(found.lengths)
    assert slopes[0] == pytest.approx(slopes[1])


def test_posteriors_of_states_sum_to_one_in_every_alphabet():
    _, _, problem, scored = example(4)
    sinks = sink_rows(STATES, scored.tree.topology.incoming[:2])
    states = evaluate(problem.exact_engine, scored.tree, scored.spectrum, sinks).states
    assert states.sum(1) == pytest.approx(np.ones((2, len(problem.patterns.weights))))
    assert not states[:, 2:, problem.pattern_of_site[scored.model.parts[1].sites]].any()


def test_a_site_s_rate_includes_its_part_s():
    _, _, problem, scored = example(5)
    rates = mean_rates(problem.exact_engine, scored.tree, scored.spectrum.process)
    uniform = rates[problem.pattern_of_site[scored.model.parts[3].sites]]
    assert uniform == pytest.approx(scored.model.rates(scored.values)[3])


def test_threads_change_no_digit():
    found = []
    for threads in 1, 3:
        _, _, problem, scored = example(6, 3000, threads, [0.85, 0.05, 0.05, 0.05])
        engine = problem.quick_engine()
        gradient = TreeGradient(engine, scored.tree.topology, 0, matrices=True)
        at = gradient(scored.tree.lengths, scored.spectrum)
        by_values = scored.model.gradient(scored.values, at.process)
        found.append([at.log_likelihood, *at.lengths, *by_values])
    assert {part.threads for part in engine.parts} == {1, 3}  # both over parts and within one
    assert found[0] == found[1]


class Interrupted(Monitor):
    """Stops a fit once some of its parts have been fitted by themselves."""

    def __init__(self):
        self.states, self.armed = {}, True

    def save(self, key, state):
        self.states[key] = state
        if self.armed and state.get("done") == 2:
            self.armed = False
            raise KeyboardInterrupt

    def restore(self, key):
        return self.states.get(key)


def test_a_fit_resumes_among_the_parts():
    alignment, tree = simulated(7, 300, 7)
    parts = [Part(f"p{k}", np.arange(k, 300, 3), "HKY+R3") for k in range(3)]
    model, monitor = make_partitioned(parts, alignment), Interrupted()
    with pytest.raises(KeyboardInterrupt):
        fit_tree(alignment, model, tree, threads=1, monitor=monitor)
    resumed, straight = (
        fit_tree(alignment, model, tree, threads=1, monitor=each) for each in (monitor, Monitor())
    )
    assert resumed.values.tolist() == straight.values.tolist()
