from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from engine_examples import model_for, simulated
from scipy.optimize import minimize
from twins import log_likelihood

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA
from heterotree.formats.trees import parse_trees
from heterotree.methods.likelihood.analysis import fit_tree
from heterotree.runs.monitor import Monitor


def fit(alignment, tree, text, **options):
    options = {"threads": 1, "monitor": Monitor(), **options}
    return fit_tree(alignment, model_for(alignment, text), tree, **options)


def test_a_star_of_two_like_and_one_unlike_gives_the_jukes_cantor_distance():
    codes = np.zeros((3, 100), np.uint8)
    codes[2, :30] = 1
    found = fit(Alignment(tuple("abc"), codes, DNA), parse_trees("(a,b,c);")[0], "JC")
    assert found.tree.lengths[:2].tolist() == [0, 0]
    assert found.tree.lengths[2] == pytest.approx(-0.75 * np.log(1 - 0.4), rel=1e-2)
    assert found.log_likelihood == pytest.approx(
        70 * np.log(0.7 / 4) + 30 * np.log(0.1 / 4), abs=1e-3
    )


@pytest.mark.parametrize("text", ["GTR+FO+G4", "HKY+I", "K80+R2"])
def test_scipy_finds_nothing_higher_with_the_slow_likelihood(text):
    alignment, tree = simulated(5, 200, seed=1)
    found, model = fit(alignment, tree, text), model_for(alignment, text)
    branches = tree.num_nodes - 1

    def loss(z):
        moved = replace(tree, lengths=np.append(z[:branches], np.nan))
        return -log_likelihood(alignment, moved, model, z[branches:])

    start = np.concatenate([found.tree.lengths[:-1], found.values])
    assert -loss(start) == pytest.approx(found.log_likelihood, abs=1e-8)
    bounds = [(0, 10)] * branches + list(zip(model.lower, model.upper, strict=True))
    assert -minimize(loss, start, bounds=bounds).fun < found.log_likelihood + 0.01


@pytest.mark.parametrize("truth", ["JC", "HKY{4}+I{0.4}+G4{2}", "HKY{2}+G4{0.2}"])
@pytest.mark.parametrize(
    "ladder",
    [
        "JC K80 HKY+FO TN+FO TIM+FO GTR+FO GTR+FO+G4 GTR+FO+I+G4",
        "HKY HKY+I HKY+I+G4 HKY+I+R4",
        "HKY+R2 HKY+R3 HKY+R4 HKY+R5",
    ],
)
def test_a_richer_model_is_never_below_a_nested_one(truth, ladder):
    alignment, tree = simulated(12, 500, seed=2, text=truth)
    values = [fit(alignment, tree, text).log_likelihood for text in ladder.split()]
    assert all(richer > simpler - 0.01 for simpler, richer in pairwise(values)), values


@pytest.mark.parametrize("scale", [0.0, 1e-6, 1000.0, np.nan])
def test_the_given_lengths_do_not_matter(scale):
    alignment, tree = simulated(12, 500, seed=3)
    found = fit(alignment, replace(tree, lengths=tree.lengths * scale), "HKY+G4")
    expected = fit(alignment, tree, "HKY+G4")
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=0.01)


def test_polytomies_stay():
    alignment, _ = simulated(7, 300, seed=4)
    tree = parse_trees("(t0,(t1,t2,t3,t4),t5,t6);")[0]
    found, model = fit(alignment, tree, "HKY"), model_for(alignment, "HKY")
    assert found.tree.num_nodes == tree.num_nodes
    assert found.free_parameters == 8 + 4
    assert found.log_likelihood == pytest.approx(
        log_likelihood(alignment, found.tree, model, found.values)
    )


def test_kept_zero_lengths_open_only_if_they_make_the_data_impossible():
    alignment, _ = simulated(4, 100, seed=5)
    warnings = []
    monitor = Monitor()
    monitor.warn = warnings.append
    possible, impossible = parse_trees("((t0:0,t1:1):0,t2:1,t3:1); ((t0:0,t1:0):1,t2:1,t3:1);")
    kept = fit(alignment, possible, "JC", keep_lengths=True, monitor=monitor)
    assert (kept.tree.lengths == 0).sum() == 2
    assert not warnings
    opened = fit(alignment, impossible, "JC", keep_lengths=True, monitor=monitor)
    assert (opened.tree.lengths == 1e-6).sum() == 2
    assert "length 0" in warnings[0]
