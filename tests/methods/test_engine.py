from dataclasses import replace

import numpy as np
import pytest
from engine_examples import model_for, simulated
from model_cases import BINARY, FIVE_STATES, Case
from twins import (
    brute_force_site_likelihoods,
    log_likelihood,
    pruning_site_log_likelihoods,
    random_tree,
)

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, Alphabet
from heterotree.data.patterns import find_patterns
from heterotree.data.planted import plant_tree
from heterotree.data.tree import build_tree
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import TreeGradient, evaluate, mean_rates
from heterotree.models.process import Process
from heterotree.models.propagators import Spectrum

PRECISIONS = [(np.float64, 1e-10), (np.float32, 1e-4)]


def site_logs(alignment, tree, process, dtype):
    patterns, of_site = find_patterns(alignment)
    outcome = evaluate(Engine(patterns, dtype), plant_tree(tree)[0], Spectrum(process))
    return outcome.pattern_log_likelihoods[of_site]


@pytest.mark.parametrize(("dtype", "error"), PRECISIONS)
@pytest.mark.parametrize(
    ("case", "taxa"),
    [
        (Case("GTR2+I+G4", BINARY), 8),
        (Case("GTR+FO+I+R3", DNA), 6),
        (Case("GTR+FO", FIVE_STATES), 3),
        (Case("LG+G4", PROTEIN), 4),
    ],
    ids=str,
)
def test_sites_equal_a_sum_over_ancestral_states(case, taxa, dtype, error):
    alignment, tree, model, x = case.example(taxa, sites=70)
    expected = np.log(brute_force_site_likelihoods(alignment, tree, model.process(x)))
    assert site_logs(alignment, tree, model.process(x), dtype) == pytest.approx(expected, abs=error)


@pytest.mark.parametrize(("dtype", "error"), PRECISIONS)
def test_more_ambiguity_codes_than_a_register_holds(dtype, error):
    rng = np.random.default_rng(1)
    masks = PROTEIN.masks + tuple(rng.integers(1, 2**20, 100).tolist())
    alphabet = Alphabet("protein", PROTEIN.states, tuple(map(str, masks)), masks)
    tree, model = random_tree(6, rng), Case("LG+G4", PROTEIN).example()[2]
    alignment = Alignment(tree.names, rng.integers(0, len(masks), (6, 200), np.uint8), alphabet)
    process = model.process(model.start)
    expected = pruning_site_log_likelihoods(alignment, tree, process)
    assert site_logs(alignment, tree, process, dtype) == pytest.approx(expected, abs=error)


@pytest.mark.parametrize(
    "case",
    [
        *(Case(text, DNA) for text in ["GTR+FO+I+G4", "T92+FO+R3", "F81+G4", "HKY+G4+ASC"]),
        *(Case(text, PROTEIN) for text in ["LG+I+G4", "WAG+FO"]),
        Case("GTR2+ASC", BINARY),
    ],
    ids=str,
)
def test_gradients_match_differences_of_the_slow_likelihood(case):
    alignment, tree, model, x = case.example(taxa=5, sites=60)
    planted, branch, _ = plant_tree(tree)
    engine = Engine(find_patterns(alignment)[0], np.float64, 1, model.ascertainment)
    process = model.process(x)
    found = TreeGradient(
        engine, planted.topology, len(process.rates), rates=True, matrices=model.fits_matrix
    )(planted.lengths, Spectrum(process))

    def slope(by_length, by_x, h=1e-6):
        up, down = (
            log_likelihood(
                alignment, replace(tree, lengths=tree.lengths + k * by_length), model, x + k * by_x
            )
            for k in (h, -h)
        )
        return (up - down) / (2 * h)

    assert found.log_likelihood == pytest.approx(log_likelihood(alignment, tree, model, x))
    by_length = [slope(np.eye(tree.num_nodes)[node], 0) for node in branch[1:]]
    assert found.lengths[1:] == pytest.approx(by_length, abs=1e-4)
    by_x = [slope(0, unit) for unit in np.eye(len(x))]
    assert model.gradient(x, found.process) == pytest.approx(by_x, abs=1e-4)


def test_a_rooted_process_with_a_matrix_for_each_branch_and_class():
    """A taxon 0 with no data, at distance zero, is the root."""
    rng = np.random.default_rng(2)
    lengths = np.array([0.0, 0.2, 0.1, 0.3, 0.15, 0.25, 0.1, np.nan])
    tree = build_tree(list("rabcd"), [7, 5, 5, 6, 7, 6, 7, -1], lengths)
    codes = rng.integers(0, 4, (5, 50), np.uint8)
    codes[0] = DNA.symbols.index("N")
    alignment = Alignment(tree.names, codes, DNA)

    def process(logits, root):
        stationary = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
        generators = (1 + np.add.outer(range(4), range(4))) * stationary[..., None, :] / 3
        generators -= np.eye(4) * generators.sum(-1, keepdims=True)
        return Process(generators, stationary, root, np.array([0.4, 1.9]), np.array([0.6, 0.4]))

    def exact(logits, root):
        each = brute_force_site_likelihoods(alignment, tree, process(logits, root), range(7))
        return np.log(each).sum()

    logits, root = rng.normal(size=(7, 2, 4)), rng.dirichlet([5] * 4, 2)
    planted, branch, _ = plant_tree(tree)
    engine = Engine(find_patterns(alignment)[0], np.float64)
    gradient = TreeGradient(engine, planted.topology, 2, matrices=True, groups=branch.clip(0))
    found = gradient(planted.lengths, Spectrum(process(logits, root)))
    assert found.log_likelihood == pytest.approx(exact(logits, root), abs=1e-9)

    step, root_step = rng.normal(size=logits.shape) * 1e-6, rng.normal(size=root.shape) * 1e-6
    change = process(logits + step, root).generators - process(logits - step, root).generators
    assert (found.process.generators * change).sum() == pytest.approx(
        exact(logits + step, root) - exact(logits - step, root), rel=1e-5
    )
    assert 2 * (found.process.root * root_step).sum() == pytest.approx(
        exact(logits, root + root_step) - exact(logits, root - root_step), rel=1e-5
    )


def test_mean_rates_follow_bayes_rule():
    alignment, tree, model, x = Case("HKY+I+G4", DNA).example(taxa=5, sites=40)
    process = model.process(x)
    joint = np.array(
        [
            brute_force_site_likelihoods(alignment, tree, replace(process, weights=one))
            for one in np.diag(process.weights)
        ]
    )
    patterns, of_site = find_patterns(alignment)
    found = mean_rates(Engine(patterns, np.float64), plant_tree(tree)[0], process)
    assert found[of_site] == pytest.approx(process.rates @ joint / joint.sum(0))


def test_threads_do_not_change_a_single_bit():
    alignment, tree = simulated(15, 4000, seed=3)
    model, planted = model_for(alignment, "GTR+G4"), plant_tree(tree)[0]
    patterns, spectrum = find_patterns(alignment)[0], Spectrum(model.process(model.start))
    one, *more = (
        TreeGradient(Engine(patterns, np.float32, threads), planted.topology, 4, matrices=True)(
            planted.lengths, spectrum
        )
        for threads in (1, 2, 5)
    )
    for other in more:
        assert other.log_likelihood == one.log_likelihood
        assert (other.node_sums == one.node_sums).all()
        assert (other.process.generators == one.process.generators).all()


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-7), (np.float32, 0.02)])
def test_a_ladder_of_5000_taxa(dtype, error):
    taxa = 5000
    inner = np.arange(taxa, 2 * taxa - 2)
    parent = np.concatenate([[taxa], inner, inner[-1:], inner[1:], [-1]])
    ladder = build_tree([f"t{k}" for k in range(taxa)], parent, np.full(len(parent), 0.3))
    alignment, tree = simulated(taxa, 12, seed=4, tree=ladder)
    model = model_for(alignment, "HKY+G2")
    process = model.process(model.start)
    expected = pruning_site_log_likelihoods(alignment, tree, process)
    assert expected.min() < -2000  # far beyond the range of a float64
    assert site_logs(alignment, tree, process, dtype) == pytest.approx(expected, abs=error)
