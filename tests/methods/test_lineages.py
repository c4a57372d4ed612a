"""Non-homogeneous models in the engine, the fitter and the search."""

from dataclasses import replace

import numpy as np
import pytest
from engine_examples import all_moves, model_for, rescored
from model_cases import BINARY, FIVE_STATES, Case, random_values
from scipy.integrate import quad_vec
from scipy.linalg import expm
from twins import pruning_site_log_likelihoods, random_tree

import heterotree
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.planted import plant_rooted
from heterotree.data.splits import inner_splits
from heterotree.data.tree import gc_composition
from heterotree.data.tree_edit import canonical, force_outgroup, root_on_outgroup
from heterotree.formats.trees import parse_trees
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood import shrinkage
from heterotree.methods.likelihood.analysis import fit_tree
from heterotree.methods.likelihood.fusion import Fusion
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.objective import Objective
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.regraft import score_moves
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.flow import composition_flow
from heterotree.models.model import make_model
from heterotree.runs.monitor import Monitor

MODELS = [
    *((text, DNA) for text in ["GG98+G4", "HKY+NH+I", "GTR+NHS+G4", "TN+NH3+R2", "F81+NH+ASC"]),
    ("T92+NH{0.25,0.5,0.75}+G4", DNA),
    ("LG+NH+G4", PROTEIN),
    ("WAG+F+NHS+AX2", PROTEIN),
    ("GTR+NH2", FIVE_STATES),
    ("GTR2+NHS+G4", BINARY),
]
each_model = pytest.mark.parametrize(("text", "alphabet"), MODELS, ids=[m[0] for m in MODELS])


def example(text, alphabet, taxa=6, tip="t0"):
    """Data, a rooted tree, an engine, and the tree scored with random values and traits."""
    plain = {DNA: "GTR", PROTEIN: "LG"}.get(alphabet, "GTR") + "+G4" + "+ASC" * ("ASC" in text)
    alignment, tree, *_ = Case(plain, alphabet).example(taxa, sites=80)
    counts = [np.bincount(row, minlength=len(alphabet.masks)) for row in alignment.codes]
    model = make_model(text, alphabet, np.array(counts, float))
    rng, tree = np.random.default_rng(1), canonical(root_on_outgroup(tree, [tip]))
    x, planted = random_values(model, rng), plant_rooted(tree)[0]
    if model.lineages.kind == "shrunk":
        x[-2] = 1.0 if alphabet is PROTEIN else 0.6  # the persistence
    shifts = rng.normal(0, 0.8, (len(planted.lengths), model.lineages.num_axes))
    planted = replace(planted, traits=model.lineages.nearest_traits(x, shifts))
    engine = Problem(alignment, model, 1).rooted().exact_engine
    return alignment, tree, engine, rescored(engine, Scored(planted, model, x))


@each_model
def test_the_likelihood_is_that_of_plain_pruning(text, alphabet):
    alignment, tree, _, scored = example(text.removesuffix("+ASC"), alphabet)
    lineages, node = scored.model.lineages, plant_rooted(tree)[1]
    compositions = np.empty((tree.num_nodes, alphabet.size))
    compositions[node] = lineages.compositions(lineages.shifts(scored.values, scored.tree.traits))
    root = lineages.compositions(lineages.root_shift(scored.values))
    process = scored.model.process_with(scored.values, compositions, root)
    expected = pruning_site_log_likelihoods(alignment, tree, process, range(tree.num_nodes))
    assert scored.log_likelihood == pytest.approx(expected.sum(), abs=1e-8)


@each_model
def test_equal_compositions_give_the_homogeneous_likelihood_at_any_root(text, alphabet):
    for tip in ("t0", "t3", "t5"):
        alignment, tree, engine, scored = example(text, alphabet, tip=tip)
        model, x, lineages = scored.model, scored.values.copy(), scored.model.lineages
        traits = np.tile(scored.tree.traits[1], (len(scored.tree.traits), 1))
        lineages.root_shift(x)[:] = lineages.shifts(x, traits)[0]
        found = rescored(engine, Scored(replace(scored.tree, traits=traits), model, x))
        frequencies = ",".join(map(str, model.process(x).root[0]))
        terms = model.fixed_name(x).split("+")
        kept = [term for term in terms[1:] if not term.startswith(("NH", "AX", "F"))]
        plain = model_for(alignment, "+".join([terms[0], f"F{{{frequencies}}}", *kept]))
        expected = fit_tree(alignment, plain, tree, keep_lengths=True, threads=1, monitor=Monitor())
        assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-6)


@each_model
def test_the_likelihood_is_the_same_from_every_branch(text, alphabet):
    *_, engine, scored = example(text, alphabet)
    sinks = sink_rows(op.GAIN, scored.tree.topology.incoming)
    gains = evaluate(engine, scored.tree, scored.spectrum, sinks).sums
    assert gains == pytest.approx(np.zeros(len(sinks)), abs=1e-5)


@each_model
def test_slopes_match_finite_differences(text, alphabet):
    *_, engine, scored = example(text, alphabet, taxa=4, tip="t1")
    objective = Objective(engine, scored, True, scored.tree.real)
    point = objective.at(scored)
    steps = np.eye(len(point.slope)) * 1e-6
    if scored.model.lineages.kind == "shrunk":  # the penalty is held, not climbed
        steps[: objective.nodes + 1 + len(scored.values)][-2:] = 0
    steps[: objective.nodes][~scored.tree.real] = 0
    change = [
        objective.after(point, step).scored.log_likelihood
        - objective.after(point, -step).scored.log_likelihood
        for step in steps
    ]
    assert point.slope == pytest.approx(np.array(change) / 2e-6, abs=1e-4)


@pytest.mark.parametrize("text", ["GG98+G4", "HKY+NH3", "GTR+NHS"])
def test_a_moves_gain_is_that_of_the_tree_it_makes(text):
    """The moves include those of the root, which turn branches round."""
    *_, engine, current = example(text, DNA, taxa=7)
    moves = all_moves(current.tree.topology)
    gains, new = score_moves(engine, current, moves, sweeps=2, hopeless=-np.inf)
    assert "NHS" in text or not np.isnan(new[:, 3]).all()
    made = [current.tree.regraft(moves[[k]], new[[k]])[0] for k in range(len(moves))]
    expected = [rescored(engine, current, tree).log_likelihood for tree in made]
    assert gains + current.log_likelihood == pytest.approx(expected, abs=1e-3)


def test_a_fused_region_brings_its_compositions():
    *_, engine, host = example("HKY+NH+G4", DNA, taxa=8)
    for move in all_moves(host.tree.topology)[::7, None]:
        tree, _ = host.tree.regraft(move, host.tree.regraft_lengths(move))
        tree = replace(tree, traits=tree.traits[::-1].copy()).with_lengths(tree.lengths + 0.01)
        fusion = Fusion(engine, host, rescored(engine, host, tree))
        taken = rescored(engine, host, fusion.take(np.array([0])))
        gain = taken.log_likelihood - host.log_likelihood
        assert fusion.sure_gains[0] == pytest.approx(gain, abs=1e-3)


def test_moves_that_keep_the_root_are_those_that_keep_its_clades():
    tree = plant_rooted(parse_trees("(((a,b),(c,d)),((e,f),g));")[0])[0]
    topology, moves = tree.topology, all_moves(tree.topology)
    moved = [tree.regraft(move[None], np.zeros((1, 3)))[0].topology for move in moves]
    clades = [set(each.split_keys[each.kids[-1]]) for each in (topology, *moved)]
    same, kept = np.array([each == clades[0] for each in clades[1:]]), topology.keep_root(moves)
    assert same[kept].all()
    reached = [frozenset(each.split_keys) for each in moved]
    assert {reached[k] for k in np.flatnonzero(same)} == {reached[k] for k in np.flatnonzero(kept)}


def test_effective_shifts_equal_the_trace_of_the_dense_matrices():
    *_, engine, scored = example("T92+NHS+G4", DNA, taxa=9)
    objective = Objective(engine, scored, False, scored.tree.real)
    information = np.diag(objective.information(objective.at(scored))[1:, 0])
    parent, unit = scored.tree.topology.parent[1:-1] - 1, np.eye(len(information))
    differences = unit[:-1] - scored.model.lineages.persistence(scored.values) * unit[parent]
    penalty = scored.model.lineages.strength(scored.values) * differences.T @ differences
    expected = np.trace(np.linalg.solve(information + penalty, information))
    found = shrinkage.posterior(engine, scored)
    assert found.effective_shifts == pytest.approx(expected)
    strength = scored.model.lineages.strength(scored.values)
    volume = np.linalg.slogdet(information + penalty)[1] - len(differences) * np.log(strength)
    assert found.log_marginal == pytest.approx(scored.log_likelihood - volume / 2)


def test_composition_flow_matches_numerical_integration():
    model = make_model("T92{3}+NH+I{0.2}+G2{0.5}", DNA, None)
    tree = parse_trees("((a:0.7,b:0):0.4,c:0.2);")[0]
    tree = replace(tree, compositions=gc_composition(np.array([0.9, 0.5, 0.3, 0.2, 0.6])))
    at_node, substitutions = composition_flow(tree, model, model.start)
    process = model.process_with(model.start, tree.compositions, tree.compositions[-1])
    end, count = np.zeros(4), 0.0
    for rate, weight in zip(process.rates, process.weights, strict=True):
        above, own = process.generators[[3, 0], 0] * rate
        start = weight * process.root[0] @ expm(above * 0.4)
        end += start @ expm(own * 0.7)
        count -= start @ quad_vec(lambda t, own=own: expm(own * t), 0, 0.7)[0] @ own.diagonal()
    assert at_node[0] == pytest.approx(end)
    assert substitutions[:2] == pytest.approx([count, 0])


@pytest.mark.parametrize("seed", range(5))
def test_a_scattered_outgroup_is_gathered(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(12, rng)
    outgroup = set(rng.choice(tree.names, 4, replace=False))
    forced = force_outgroup(tree, sorted(outgroup))
    assert sorted(forced.names) == sorted(tree.names)
    below = [{name} for name in forced.names] + [set() for _ in range(11)]
    for node, parent in enumerate(forced.parent[:-1]):
        below[parent] |= below[node]
    assert outgroup in [below[child] for child in forced.children()[forced.root]]


def test_a_search_is_not_held_by_the_persistence_that_suits_a_wrong_tree(examples):
    options = {"model": "HKY+NHS+G4", "outgroup": "out1,out2", "seed": 1, "threads": 1}
    found = heterotree.infer(examples / "convergent.fasta", **options).tree
    assert inner_splits(found) == inner_splits(
        heterotree.read_trees(examples / "convergent.nwk")[0]
    )


@pytest.mark.parametrize("seed", range(2))
def test_levels_chosen_on_a_wrong_tree_do_not_outlast_it(seed):
    true = heterotree.random_tree(24, mean_length=0.15, seed=seed)
    data = heterotree.simulate(true, "GG98{4}", sites=1000, seed=seed).alignment
    options = {"model": "T92+NH{0.25,0.5,0.75}", "seed": 1, "threads": 1}
    start = heterotree.random_tree(24, seed=seed + 10)
    found = heterotree.infer(data, tree=start, outgroup=true.names[0], fast=True, **options)
    afresh = heterotree.fit(data, found.tree, skip_root_interval=True, **options)
    assert found.log_likelihood > afresh.log_likelihood - 0.1
