import itertools
import math
from collections import Counter

import numpy as np
import pytest
from chain_examples import AB, AC, BC, samples_of
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_examples import bipartition, bipartitions, ladder, newick, random_tree

from heterotree.data.splits import inner_splits, splits
from heterotree.formats.newick import format_newick
from heterotree.statistics import tree_samples
from heterotree.statistics.consensus import consensus_tree, count_splits
from heterotree.statistics.mixing import effective_size
from heterotree.statistics.tree_samples import TreeSamples

quick = settings(max_examples=40)


@st.composite
def chains_of_trees(draw):
    """Two to four chains of unequal length, which draw on a few trees with polytomies."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tips = draw(st.integers(3, 7))
    pool = [random_tree(rng, tips, (2, 2, 3)) for _ in range(4)]
    sizes = draw(st.lists(st.integers(3, 12), min_size=2, max_size=4))
    return [[pool[n] for n in rng.choice(4, size, p=[0.6, 0.2, 0.1, 0.1])] for size in sizes]


def frequencies(trees):
    held = ({bipartition(tree, node) for node in range(tree.root)} for tree in trees)
    counts = Counter(itertools.chain.from_iterable(held))
    return Counter({pair: count / len(trees) for pair, count in counts.items()})


@quick
@given(chains_of_trees())
def test_maxdiff_and_meandiff_against_their_definitions(chains):
    each = [frequencies(chain[2:]) for chain in chains]
    every = list(set().union(*each))
    gaps = [[abs(a[s] - b[s]) for a, b in itertools.combinations(each, 2)] for s in every]
    weights = [np.mean([chain[split] for chain in each]) for split in every]
    found = samples_of(*chains).agreement(2)
    assert found.maxdiff == pytest.approx(np.max(gaps))
    assert found.meandiff == pytest.approx(np.average(np.mean(gaps, axis=1), weights=weights))


@quick
@given(chains_of_trees())
def test_the_consensus_is_that_of_the_pooled_trees(chains):
    expected = consensus_tree(count_splits([tree for chain in chains for tree in chain[2:]]))
    found = samples_of(*chains).consensus(2)
    assert (found.parent.tolist(), found.labels) == (expected.parent.tolist(), expected.labels)
    np.testing.assert_allclose(found.lengths, expected.lengths, rtol=1e-6)


@quick
@given(chains_of_trees(), st.sampled_from([0.5, 0.95, 1]))
def test_the_credible_set_is_the_smallest_that_reaches_its_level(chains, level):
    pooled = [frozenset(bipartitions(tree)) for chain in chains for tree in chain[1:]]
    found = samples_of(*chains).credible_set(1, level)
    shares = [pooled.count(frozenset(bipartitions(item.tree))) / len(pooled) for item in found]
    assert [item.probability for item in found] == shares
    assert shares == [n / len(pooled) for _, n in Counter(pooled).most_common(len(found))]
    assert [item.cumulative for item in found] == pytest.approx(np.cumsum(shares))
    assert [item.cumulative >= level for item in found] == [False] * (len(found) - 1) + [True]


def test_the_split_table():
    first, second = [BC, AB, AB, AC, AB], [BC, AC, AC, AC, AB, AC, AC, AC, AC]
    table = samples_of(first, second).split_table(1)
    assert [(s.taxa, s.frequency, s.chain_frequencies, s.mean_length) for s in table] == [
        (("D", "E"), 1, (1, 1), pytest.approx((4 * 2 + 8 * 4) / 12)),
        (("A", "C"), 8 / 12, (1 / 4, 7 / 8), 0.25),
        (("A", "B"), 4 / 12, (3 / 4, 1 / 8), 0.5),
    ]
    assert math.isnan(table[0].ess)
    assert len(samples_of(first, second).split_table(1, least=0.8)) == 2


def test_the_least_effective_size_is_among_uncertain_splits():
    rng = np.random.default_rng(1)
    # BC comes in one block and so mixes worst, but it is too rare to count.
    chains = [[BC] * 20 + rng.choice([AB, AC], 400).tolist() for _ in range(2)]
    found = samples_of(*chains).agreement(0)
    sizes = {
        tree: np.mean([effective_size([float(t == tree) for t in chain]) for chain in chains])
        for tree in (AB, AC, BC)
    }
    assert found.uncertain == 2
    assert found.least_ess == pytest.approx(min(sizes[AB], sizes[AC]))
    assert sizes[BC] < found.least_ess


def test_a_stuck_chain_has_one_sample_of_the_split():
    found = samples_of([AB] * 50, [AC] * 50).agreement(0)
    assert (found.maxdiff, found.least_ess) == (1, 1)


def test_one_chain_is_cut_in_two():
    found = samples_of([BC] + [AB] * 4 + [BC] + [AB, AC, AC, BC]).agreement(1)
    assert (found.maxdiff, found.worst_taxa) == (0.75, ("A", "B"))
    assert found.worst_frequencies == (1, 0.25)


def summaries(samples):
    credible = [format_newick(item.tree) for item in samples.credible_set(3)]
    consensus = format_newick(samples.consensus(3))
    return repr((samples.agreement(3), samples.split_table(3), credible, consensus))


def test_neither_the_order_of_adding_nor_the_size_of_blocks_matters(monkeypatch):
    rng = np.random.default_rng(2)
    chains = [[random_tree(rng, 6) for _ in range(30)] for _ in range(2)]
    expected = summaries(samples_of(*chains))
    monkeypatch.setattr(tree_samples, "_BRANCHES_AT_ONCE", 40)
    monkeypatch.setattr(tree_samples, "_FLAGS_AT_ONCE", 70)
    samples = TreeSamples(chains[0][0].names, 2)
    for first, second in zip(*chains, strict=True):
        samples.add(1, splits(second))
        samples.add(0, splits(first))
        samples.agreement(0)  # as a live run does
    assert summaries(samples) == expected


def test_trees_without_lengths():
    tree = samples_of(["((A,B),C,D);", "((A,B):2,C,D);"]).consensus(0)
    assert format_newick(tree) == "(A,B,(C,D)1:2);"


def test_a_burn_in_must_leave_a_tree():
    with pytest.raises(ValueError, match="burn-in"):
        samples_of([AB] * 5, [newick(AB)] * 3).consensus(3)


def test_deep_trees():
    tree = ladder(5000)
    assert inner_splits(samples_of([tree], [tree]).consensus(0)) == inner_splits(tree)
