"""Profile mixtures and site profiles, against the plain engine, finite differences and IQ-TREE."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from iqtree_oracle import iqtree_log_likelihood, needs_iqtree, tolerance

import heterotree
from heterotree.data.planted import plant_tree
from heterotree.data.splits import inner_splits
from heterotree.data.tree_edit import canonical, match_taxa
from heterotree.formats.newick import format_newick
from heterotree.formats.profiles import format_for_iqtree
from heterotree.formats.trees import parse_trees
from heterotree.kernels.opcodes import STATES
from heterotree.methods.likelihood.analysis import fit_tree, make_problem, search_tree
from heterotree.methods.likelihood.ancestral import marginal_states
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import TreeGradient, evaluate
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.mixture_weights import best_weights
from heterotree.methods.likelihood.objective import Objective
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.mixture import SiteModel, hold_exchange
from heterotree.models.model import make_model
from heterotree.runs.monitor import Monitor

NEWICK = "((a:0.3,b:0.1):0.1,(c:0.2,(d:0.4,e:0.1):0.15):0.05,(f:0.3,g:0.5):0.2);"
QUIET = {"threads": 1, "monitor": Monitor()}


@pytest.fixture(scope="module")
def data():
    made = heterotree.simulate(NEWICK, model="LG+C10+G4{0.8}", sites=300, seed=1).alignment
    gaps = np.random.default_rng(1).random(made.codes.shape)
    codes = np.where(gaps < 0.1, np.uint8(made.alphabet.symbols.index("-")), made.codes)
    return replace(
        made, codes=np.where(gaps > 0.99, np.uint8(made.alphabet.symbols.index("B")), codes)
    )


def tree_for(data, newick=NEWICK):
    return match_taxa(parse_trees(newick)[0], data.names)


def model_for(text, data):
    return make_model(text, data.alphabet, data.code_counts().astype(float), data)


def state_of(model, data):
    shift = np.random.default_rng(2).normal(0, 0.2, len(model.start))
    return Scored(plant_tree(tree_for(data))[0], model, model.start + shift)


def site_model(text, data):
    profiles = np.random.default_rng(3).dirichlet(np.full(20, 0.5), data.num_sites) + 1e-4
    return SiteModel(hold_exchange(model_for(text, data), None), profiles)


@pytest.mark.parametrize("text", ["LG+C10+G4", "WAG+C10+F+I+G4", "C10+R3"])
def test_a_profile_at_a_time_equals_all_at_once(text, data):
    model = model_for(text, data)
    problem = make_problem(data, model, 1)
    state = problem.settle(state_of(model, data), exact=True)[0]
    found, expected = (
        TreeGradient(engine, state.tree.topology, model.num_classes, rates=True)(
            state.tree.lengths, state.spectrum
        )
        for engine in (problem.exact_engine, Engine(problem.patterns, np.float64))
    )
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-5)
    np.testing.assert_allclose(found.lengths, expected.lengths, atol=0.05)
    np.testing.assert_allclose(found.process.log_rates, expected.process.log_rates, atol=0.01)


@pytest.mark.parametrize("text", ["LG+C10+F+G4", "GTR+PM3+G4", "site:LG+G4", "site:WAG+I+R3"])
def test_slopes_match_finite_differences(text, data):
    if "PM" in text:
        data = heterotree.recode(data, "dayhoff6").alignment
    model = site_model(text[5:], data) if text.startswith("site") else model_for(text, data)
    engine, state = make_problem(data, model, 1).exact_engine, state_of(model, data)
    objective = Objective(engine, state, True, state.tree.real)
    point = objective.at(state)
    for step in np.eye(len(point.slope))[1:] * 1e-3:
        ends = [objective.after(point, sign * step).scored.log_likelihood for sign in (1, -1)]
        assert (ends[0] - ends[1]) / 2e-3 == pytest.approx(point.slope @ step * 1e3, abs=0.06)


def test_the_stand_in_has_the_mixtures_likelihood(data):
    model = model_for("LG+C10+G4", data)
    problem, state = make_problem(data, model, 1), state_of(model, data)
    engine, near = problem.near(state)
    found, expected = (
        evaluate(*pair).pattern_log_likelihoods
        for pair in [
            (engine, near.tree, near.spectrum),
            (problem.exact_engine, state.tree, state.spectrum),
        ]
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


@needs_iqtree
@pytest.mark.parametrize(
    ("ours", "theirs"), [("LG+C20", "LG+C20"), ("LG+C60+F", "LG+C60+F"), ("C10", "POISSON+C10")]
)
def test_mixtures_match_iqtree(ours, theirs, data):
    """IQ-TREE gets our weights, through the names that it has for each profile."""
    model = model_for(f"{ours}+G4{{0.7}}", data)
    state = state_of(model, data)
    weights, (matrix, name, *extra) = model.weights(state.values), theirs.split("+")
    weights = 0.8 * weights + 0.2 / len(weights)  # it would raise any below 0.001
    if extra:  # IQ-TREE gives this profile the others' total over the number of profiles
        weights[-1] = weights[:-1].sum() / len(weights)
        weights /= weights.sum()
    members = [f"{name}pi{k + 1}" for k in range(int(name[1:]))] + ["empirical"] * len(extra)
    mix = ",".join(
        f"{member}:1:{weight:.12f}" for member, weight in zip(members, weights, strict=True)
    )
    expected = iqtree_log_likelihood(data, tree_for(data), f"{matrix}+FMIX{{{mix}}}+G4{{0.7}}")
    fixed = model_for(model.fixed_name(model.with_weights(state.values, weights)), data)
    found = fit_tree(data, fixed, tree_for(data), keep_lengths=True, **QUIET).log_likelihood
    assert found == pytest.approx(expected, abs=tolerance(expected))


@needs_iqtree
def test_site_profiles_match_iqtree(data, tmp_path):
    model = site_model("LG+G4{0.7}", data)
    (tmp_path / "a.fa").write_text(heterotree.convert(data).text)
    (tmp_path / "t.nwk").write_text(format_newick(tree_for(data)))
    (tmp_path / "sites").write_text("".join(format_for_iqtree(model.profiles)))
    command = "iqtree2 -s a.fa -te t.nwk -blfix -fs sites -m LG+G4{0.7} -nt 1 -seed 1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    report = (tmp_path / "a.fa.iqtree").read_text()
    expected = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
    found = fit_tree(data, model, tree_for(data), keep_lengths=True, **QUIET).log_likelihood
    assert found == pytest.approx(expected, abs=tolerance(expected))


def test_the_weights_meet_the_conditions_of_a_maximum():
    rng = np.random.default_rng(1)
    for size in (2, 10, 80):
        likelihoods, counts = np.exp(rng.normal(0, 8, (size, 50))), rng.integers(0, 9, 50) * 1.0
        weights = best_weights(likelihoods / likelihoods.max(0), counts)
        assert weights.min() > 0
        assert (likelihoods @ (counts / (weights @ likelihoods))).max() < counts.sum() + 1e-5


def test_ancestral_states_are_those_of_the_plain_engine(data):
    plain, mixture = model_for("LG+G4{0.7}", data), model_for("LG+C10+G4{0.7}", data)
    same = SiteModel(plain, np.tile(plain.process(plain.start).root, (data.num_sites, 1)))
    tree = canonical(tree_for(data))
    found, expected = (
        [t for _, t in marginal_states(data, m, m.start, tree, 1)] for m in (same, plain)
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)
    problem = make_problem(data, mixture, 1)
    state = problem.settle(state_of(mixture, data))[0]
    sinks = sink_rows(STATES, state.tree.topology.incoming)
    found, expected = (
        evaluate(engine, state.tree, state.spectrum, sinks).states
        for engine in (problem.exact_engine, Engine(problem.patterns, np.float64))
    )
    np.testing.assert_allclose(found, expected, atol=3e-3)


def test_weights_and_profiles_are_recovered():
    profiles = np.array([[0.6, 0.1, 0.1, 0.2], [0.05, 0.45, 0.45, 0.05]])
    values = ",".join(map(str, [0.3, 0.7, *profiles.ravel()]))
    data = heterotree.simulate(
        NEWICK, model=f"HKY{{3}}+PM2{{{values}}}", sites=20_000, seed=1
    ).alignment
    model = model_for("HKY+PM2", data)
    found = model.parameters(fit_tree(data, model, tree_for(data), **QUIET).values)
    order = np.argsort(found["profile_weights"])
    np.testing.assert_allclose(np.take(found["profile_weights"], order), [0.3, 0.7], atol=0.02)
    np.testing.assert_allclose(np.array(found["profiles"])[order], profiles, atol=0.02)


def test_a_mixture_parts_the_long_branches_that_one_matrix_joins():
    newick = "((a:1.2,b:0.08):0.02,(c:1.2,d:0.08):0.02,e:0.05);"
    data = heterotree.simulate(newick, model="C10+G4{1}", sites=10_000, seed=1).alignment
    plain, mixed = (
        inner_splits(search_tree(data, model_for(text, data), seed=1, **QUIET).tree)
        for text in ("POISSON+F+G4", "C10+G4")
    )
    assert 0b11010 in plain  # a with c
    assert mixed == inner_splits(tree_for(data, newick))


def test_a_search_ends_no_lower_than_its_start(data):
    model, start = model_for("LG+C10+G4", data), canonical(tree_for(data))
    found = search_tree(data, model, start=[start], fast=True, seed=1, **QUIET)
    assert found.log_likelihood > fit_tree(data, model, start, **QUIET).log_likelihood - 0.01
