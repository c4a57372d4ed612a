from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid
from scipy.stats import chisquare, ks_2samp, kstest

from heterotree.api.random_tree import birth_death, random_tree


def trees(count, taxa, birth=None, death=None, sampling=None, deviation=None):
    process = birth_death(taxa, birth, death, sampling, deviation, 1.0, None)
    rng = np.random.default_rng(1)
    return [process.draw(rng) for _ in range(count)]


def depths(tree):
    found = np.zeros(tree.num_nodes)
    for node in reversed(range(tree.root)):
        found[node] = found[tree.parent[node]] + tree.lengths[node]
    return found


def ages(tree):
    return 1 - depths(tree)[tree.num_tips : -1]


@pytest.mark.parametrize(
    ("birth", "death", "sampling"), [(3, 0, 1), (6.7, 2.5, 0.06), (2, 2, 0.5), (1, 4, 0.9)]
)
def test_node_ages_follow_the_kernel_of_yang_and_rannala(birth, death, sampling):
    t, loss = np.linspace(0, 1, 5001), death - birth
    if loss:
        scale = sampling * birth + (birth * (1 - sampling) - death) * np.exp(loss * t)
        survives = -sampling * loss / scale
    else:
        survives = sampling / (1 + sampling * birth * t)
    below = cumulative_trapezoid(survives**2 * np.exp(loss * t), t, initial=0)
    drawn = np.concatenate([ages(tree) for tree in trees(100, 102, birth, death, sampling)])
    assert kstest(drawn, lambda x: np.interp(x, t, below / below[-1])).pvalue > 1e-3


def grow(age, birth, death, sampling, rng):
    """A lineage run forwards: the ages of the nodes of its sampled tree, or None if it has none."""
    age -= rng.exponential(1 / (birth + death))
    if age <= 0:
        return [] if rng.random() < sampling else None
    if rng.random() < death / (birth + death):
        return None
    left, right = (grow(age, birth, death, sampling, rng) for _ in range(2))
    return right if left is None else left if right is None else [age, *left, *right]


def test_against_running_the_process_forwards():
    rng, forwards = np.random.default_rng(2), []
    while len(forwards) < 1000:
        sides = [grow(1, 2.5, 1, 0.4, rng) for _ in range(2)]
        if None not in sides and len(nodes := sides[0] + sides[1]) == 3:
            forwards.append(sorted(nodes))
    ours = np.array([sorted(ages(tree)) for tree in trees(2000, 5, 2.5, 1, 0.4)])
    assert ks_2samp(ours, forwards).pvalue.min() > 1e-3


def test_all_18_histories_of_four_taxa_are_equally_likely():
    seen = Counter()
    for tree in trees(3600, 4):
        order = np.argsort(np.argsort(depths(tree)[4:]))
        seen[tuple(order[tree.parent[:4] - 4])] += 1
    assert len(seen) == 18
    assert chisquare(list(seen.values())).pvalue > 1e-3


def test_departure_from_the_clock():
    rng = np.random.default_rng(3)
    stretch = 1 + 0.8 * rng.exponential(size=(2, 20_000))
    ratios = [tree.lengths[0] / tree.lengths[1] for tree in trees(4000, 2, deviation=0.8)]
    assert ks_2samp(ratios, stretch[0] / stretch[1]).pvalue > 1e-3


@given(
    st.integers(2, 60),
    st.none() | st.floats(1e-3, 300),
    st.floats(0, 300),
    st.floats(1e-9, 1),
    st.sampled_from([0, 0.8, 50]),
)
def test_sizes_are_as_asked(taxa, birth, death, sampling, deviation):
    shape = {"birth": birth, "death": death, "sampling": sampling, "clock_deviation": deviation}
    tall = random_tree(taxa, height=0.7, seed=taxa, **shape)
    assert (tall.num_tips, tall.num_nodes, tall.rooted) == (taxa, 2 * taxa - 1, True)
    assert (tall.lengths[:-1] >= 0).all()
    tips = depths(tall)[:taxa]
    assert (tips.mean() if deviation else tips) == pytest.approx(0.7)
    long = random_tree(taxa, mean_length=0.03, seed=taxa, **shape)
    assert long.lengths[:-1].mean() == pytest.approx(0.03)
