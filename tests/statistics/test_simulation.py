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
    """A chi-square test of the patterns drawn against their exact probabilities."""
    sites, shape = 300_000, [alphabet.size] * tree.num_tips
    rng = np.random.default_rng(1)
    drawn = simulate_alignment(
        tree, process, alphabet, sites, rng, groups=groups, variable_only=variable_only
    )
    assert drawn.codes.shape == (tree.num_tips, sites)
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


@pytest.mark.parametrize("variable_only", [False, True])
def test_distribution_with_a_generator_per_branch(variable_only):
    tree = root_on_outgroup(random_tree(4, np.random.default_rng(3)), ["t2"])
    a, b = process_of(GTR + "+G2{0.7}"), process_of("HKY{8}+F{0.6,0.1,0.1,0.2}")
    process = Process(
        np.concatenate([a.generators, b.generators]),
        np.concatenate([a.stationary, b.stationary]),
        np.array([[0.1, 0.7, 0.1, 0.1], [0.4, 0.1, 0.1, 0.4]]),
        a.rates,
        a.weights,
    )
    assert_exact_distribution(tree, process, DNA, np.arange(tree.num_nodes) % 2, variable_only)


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
