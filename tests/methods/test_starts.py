import numpy as np
import pytest
from engine_examples import all_moves, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from model_cases import Case
from twins import random_tree

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.patterns import find_patterns
from heterotree.data.planted import plant_tree
from heterotree.methods.distance.joining import bionj_tree, jukes_cantor_distances
from heterotree.methods.parsimony.fitch import Fitch


def fitch_length(tree, patterns):
    """Fitch's count with Python's own operators, over the sites that the guide uses."""
    codes, states = patterns.codes, patterns.num_states
    informative = sum((codes == state).sum(0) > 1 for state in range(states)) > 1
    masks = (2 ** np.arange(states) @ patterns.allowed).astype(int)
    sets, steps = list(masks[codes]), 0
    for a, b in [*tree.topology.kids[len(codes) :], (0, len(tree.lengths) - 1)]:
        shared = sets[a] & sets[b]
        sets.append(np.where(shared, shared, sets[a] | sets[b]))
        steps += patterns.weights @ (informative & (shared == 0))
    return steps


@pytest.mark.parametrize("case", [Case("GTR+G4", DNA), Case("LG", PROTEIN)], ids=str)
def test_the_shortlist_knows_each_moves_steps(case):
    alignment, tree, *_ = case.example(taxa=9, sites=1500)
    patterns = find_patterns(alignment)[0]
    tree = plant_tree(tree)[0].with_lengths(np.zeros(16))
    guide, rng = Fitch(patterns, patterns.weights), np.random.default_rng(0)
    moves, costs = guide.shortlist(tree, np.ones(16, bool), 20, 20, rng)
    assert sorted(moves.tolist()) == sorted(all_moves(tree.topology).tolist())
    lengths = [fitch_length(tree.regraft(m[None], np.zeros((1, 3)))[0], patterns) for m in moves]
    assert (np.floor(costs) + fitch_length(tree, patterns)).tolist() == lengths


def test_a_parsimony_tree_is_no_longer_than_the_true_one():
    alignment, true = simulated(20, 1000, seed=1)
    patterns = find_patterns(alignment)[0]
    built = Fitch(patterns, patterns.weights).build_tree(np.random.default_rng(1))
    assert fitch_length(built, patterns) <= fitch_length(plant_tree(true)[0], patterns)


@given(st.integers(3, 30), st.integers(0, 2**32))
@settings(max_examples=30)
def test_bionj_recovers_a_tree_from_its_path_lengths(taxa, seed):
    true = plant_tree(random_tree(taxa, np.random.default_rng(seed)))[0]
    below = np.eye(len(true.lengths), taxa)
    for node in range(1, len(below) - 1):
        below[true.topology.parent[node]] += below[node]
    found = bionj_tree(np.tensordot(true.lengths, below[:, :, None] != below[:, None, :], 1))
    assert found.topology.same_as(true.topology)
    match = found.topology.find_splits_in(true.topology)
    assert found.lengths == pytest.approx(true.lengths[match])


def test_distances_skip_gaps_and_survive_pairs_with_nothing_in_common():
    rows = ["AACC----", "AACG--TT", "----GGTT"]
    codes = np.array([[DNA.symbols.index(letter) for letter in row] for row in rows], np.uint8)
    distances = jukes_cantor_distances(find_patterns(Alignment(tuple("abc"), codes, DNA))[0])
    assert distances[0, 1] == pytest.approx(-0.75 * np.log(1 - 1 / 3))
    assert distances[1, 2] == 0
    assert 0 < distances[0, 2] < distances[0, 1]
