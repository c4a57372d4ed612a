import numpy as np
import pytest
from model_cases import Case
from twins import brute_force_site_likelihoods, pruning_site_log_likelihoods, random_tree

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA
from heterotree.models.model import make_model
from heterotree.models.process import Process


def test_two_tips_follow_the_jukes_cantor_formula():
    tree, model = random_tree(2, np.random.default_rng(1)), make_model("JC", DNA, None)
    alignment = Alignment(tree.names, np.array([[0, 0], [0, 3]], dtype=np.uint8), DNA)
    decay = np.exp(-4 / 3 * tree.lengths[:2].sum())
    found = brute_force_site_likelihoods(alignment, tree, model.process(model.start))
    assert found == pytest.approx([(1 + 3 * decay) / 16, (1 - decay) / 16])


def test_pruning_equals_the_sum_over_ancestral_states():
    alignment, tree, model, x = Case("GTR+FO+I+G4", DNA).example(taxa=5, sites=40)
    a, b = model.process(x), model.process(x[::-1])
    process = Process(
        np.concatenate([a.generators, b.generators]),
        np.concatenate([a.stationary, b.stationary]),
        np.array([[0.7, 0.1, 0.1, 0.1]]),
        a.rates,
        a.weights,
    )
    groups = np.arange(tree.num_nodes) % 2
    expected = np.log(brute_force_site_likelihoods(alignment, tree, process, groups))
    assert pruning_site_log_likelihoods(alignment, tree, process, groups) == pytest.approx(expected)
