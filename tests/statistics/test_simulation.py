from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import chi2
from twins import brute_force_site_likelihoods, random_tree

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.data.tree import build_tree
from heterotree.data.tree_edit import match_taxa, root_on_outgroup
from heterotree.errors import InputError
from heterotree.models.model import make_model
from heterotree.models.process import Process
from heterotree.statistics.simulation import simulate_alignment

GTR = "GTR{1,4,0.5,2,6}+F{0.1,0.2,0.3,0.4}"


def process_of(text, alphabet=DNA):
    model = make_model(text, alphabet, None)
    return model.process(model.start)


def assert_exact_distribution(tree, process, alphabet, groups=None, variable_only=False):
    sites, rng = 300_000, np.random.default_rng(1)
    drawn = simulate_alignment(
        tree, process, alphabet, sites, rng, groups=groups, variable_only=variable_only
    )
    assert drawn.codes.shape == (tree.num_tips, sites)
    assert_drawn_from(drawn, tree, process, groups, variable_only)


def assert_each_class_exact(tree, process, alphabet, groups=None):
    count, rng = len(process.rates), np.random.default_rng(1)
    classes = rng.integers(count, size=100_000 * count).astype(np.uint8)
    drawn = simulate_alignment(
        tree, process, alphabet, len(classes), rng, groups=groups, classes=classes
    )
    for number, weights in enumerate(np.eye(count)):
        own = drawn.take_sites(np.flatnonzero(classes == number))
        assert_drawn_from(own, tree, replace(process, weights=weights), groups)


def profile_process(exchange, profiles, rates):
    """A class for each profile and its rate, with generators that are not normalised."""
    generators = exchange * profiles[:, None, :]
    generators -= np.eye(len(exchange)) * generators.sum(axis=2, keepdims=True)
    weights = np.full(len(rates), 1 / len(rates))
    return Process(generators[None], profiles[None], profiles, np.array(rates, float), weights)


def assert_drawn_from(drawn, tree, process, groups=None, variable_only=False):
    """A chi-square test of the patterns drawn against their exact probabilities."""
    sites, alphabet = drawn.num_sites, drawn.alphabet
    shape = [alphabet.size] * tree.num_tips
    patterns = np.array(list(product(*map(range, shape))), dtype=np.uint8).T
    everything = Alignment(tree.names, patterns, alphabet)
    chances = brute_force_site_likelihoods(everything, tree, process, groups)
    observed = np.bincount(np.ravel_multi_index(drawn.codes, shape), minlength=len(chances))
    if variable_only:
        chances[np.ptp(patterns, axis=0) == 0] = 0
    expected = sites * chances / chances.sum()
    assert not observed[expected == 0].any()
    # Rare patterns are pooled with the least common of the others.
    bins = np.where(expected < 10, np.where(expected < 10, np.inf, expected).argmin(), -1)
    bins = np.unique(np.where(bins < 0, np.arange(len(bins)), bins), return_inverse=True)[1]
    observed, expected = np.bincount(bins, observed), np.bincount(bins, expected)
    assert chi2.sf(((observed - expected) ** 2 / expected).sum(), len(expected) - 1) > 1e-4


@pytest.mark.parametrize("variable_only", [False, True])
@pytest.mark.parametrize(
    ("text", "alphabet", "taxa"),
    [
        (GTR + "+I{0.2}+G4{0.5}", DNA, 4),
        ("LG+R2{0.3,0.2,0.7,2}", PROTEIN, 2),
        ("ORDERED", state_alphabet("012"), 5),
    ],
)
def test_pattern_distribution(text, alphabet, taxa, variable_only):
    tree = random_tree(taxa, np.random.default_rng(2))
    assert_exact_distribution(tree, process_of(text, alphabet), alphabet, None, variable_only)


@pytest.mark.parametrize("sites", ["any", "variable", "of given classes"])
def test_distribution_with_a_generator_per_branch(sites):
    tree = root_on_outgroup(random_tree(4, np.random.default_rng(3)), ["t2"])
    a, b = process_of(GTR + "+G2{0.7}"), process_of("HKY{8}+F{0.6,0.1,0.1,0.2}")
    process = Process(
        np.concatenate([a.generators, b.generators]),
        np.concatenate([a.stationary, b.stationary]),
        np.array([[0.1, 0.7, 0.1, 0.1], [0.4, 0.1, 0.1, 0.4]]),
        a.rates,
        a.weights,
    )
    groups = np.arange(tree.num_nodes) % 2
    if sites == "of given classes":
        assert_each_class_exact(tree, process, DNA, groups)
    else:
        assert_exact_distribution(tree, process, DNA, groups, sites == "variable")


@pytest.mark.parametrize("most_jumps", [1, 2, 32])
def test_given_classes_with_profiles_of_their_own(most_jumps, monkeypatch):
    monkeypatch.setattr("heterotree.statistics.simulation._MAX_JUMPS", most_jumps)
    profiles = np.array([[0.1, 0.2, 0.3, 0.4], [0.7, 1e-10, 0.3, 1e-10], [0.05, 0.05, 0.1, 0.8]])
    exchange = np.array([[0, 1, 4, 0.5], [1, 0, 2, 6], [4, 2, 0, 1], [0.5, 6, 1, 0]])
    process = profile_process(exchange, profiles, [0.3, 1, 4])
    assert_each_class_exact(random_tree(4, np.random.default_rng(8)), process, DNA)


def test_given_classes_that_share_a_matrix_or_never_change():
    process = process_of("LG+I{0.3}+G2{0.5}", PROTEIN)
    assert_each_class_exact(random_tree(2, np.random.default_rng(9)), process, PROTEIN)


def test_given_classes_on_branches_of_no_length_and_of_no_end():
    tree = build_tree(["t0", "t1", "t2"], [3, 3, 3, -1], [0, 0.2, 1e6, np.nan])
    profiles = np.array([[0.1, 0.2, 0.3, 0.4], [0.5, 1e-10, 1e-10, 0.5]])
    assert_each_class_exact(tree, profile_process(np.ones((4, 4)), profiles, [1, 2]), DNA)


def test_each_site_keeps_its_own_class_among_very_many():
    rng = np.random.default_rng(10)
    allowed = rng.permuted(np.tile(np.arange(20) < 3, (1200, 1)), axis=1)
    profiles = np.where(allowed, 1 / 3, 1e-10)
    process = profile_process(np.ones((20, 20)), profiles, rng.gamma(1, 2, 1200))
    classes = rng.integers(1200, size=70_000).astype(np.uint16)
    drawn = simulate_alignment(random_tree(8, rng), process, PROTEIN, 70_000, rng, classes=classes)
    assert allowed[classes, drawn.codes].all()


@pytest.mark.parametrize(
    "options", [{"sites": 4}, {"sites": 5, "variable_only": True}, {"sites": 5, "gamma_shape": 1}]
)
def test_given_classes_refuse_what_they_cannot_honour(options):
    rng = np.random.default_rng(11)
    with pytest.raises(ValueError, match="one entry per site"):
        simulate_alignment(
            random_tree(3, rng), process_of("JC"), DNA, rng=rng, classes=np.zeros(5, int), **options
        )


def test_variable_sites_on_a_very_short_tree():
    tree = random_tree(4, np.random.default_rng(4))
    tree = replace(tree, lengths=tree.lengths * 1e-8)
    assert_exact_distribution(tree, process_of(GTR + "+G4{0.5}"), DNA, variable_only=True)


def test_no_variable_sites_on_a_tree_of_no_length():
    tree = build_tree("abc", [3, 3, 3, -1], [0, 0, 0, np.nan])
    with pytest.raises(InputError, match="longer branches"):
        simulate_alignment(
            tree, process_of("JC"), DNA, 5, np.random.default_rng(1), variable_only=True
        )


def test_the_way_the_tree_is_written_does_not_matter():
    tree = random_tree(12, np.random.default_rng(5))
    other = match_taxa(root_on_outgroup(tree, ["t7"]), tree.names[::-1])
    first, second = (
        simulate_alignment(t, process_of(GTR + "+G4{1}"), DNA, 500, np.random.default_rng(6))
        for t in (tree, other)
    )
    assert first.names == second.names
    assert (first.codes == second.codes).all()


def test_a_deep_ladder():
    n = 5000
    parent = [n, *range(n, 2 * n - 1), *range(n + 1, 2 * n - 1), -1]
    lengths = [0.0] * n + [0.3 / (n - 2)] * (n - 1)
    tree = build_tree([f"t{k:04}" for k in range(n)], parent, lengths)
    codes = simulate_alignment(tree, process_of("JC"), DNA, 2000, np.random.default_rng(7)).codes
    expected = 0.75 * (1 - np.exp(-0.4))
    assert (codes[0] != codes[-1]).mean() == pytest.approx(expected, abs=0.04)  # four sigma
