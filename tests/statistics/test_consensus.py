from collections import Counter

import numpy as np
import pytest
from dendropy.calculate import treecompare
from hypothesis import given
from hypothesis import strategies as st
from tree_examples import (
    bipartition,
    bipartitions,
    ladder,
    newick,
    path_lengths,
    quick,
    random_tree,
    robinson_foulds,
    root_sides,
    to_dendropy,
)

from heterotree.data.tree_edit import match_taxa, unroot
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.statistics.consensus import consensus_tree, count_splits, least_frequency


def sample_of(seed, tips, size):
    """Draws from a few trees, so that frequencies are spread out and often tie."""
    rng = np.random.default_rng(seed)
    pool = [random_tree(rng, tips, (2, 2, 2, 3)) for _ in range(4)]
    return [pool[pick] for pick in rng.choice(4, size, p=[0.45, 0.3, 0.15, 0.1])]


samples = st.builds(sample_of, st.integers(0, 2**32), st.integers(1, 8), st.integers(1, 10))


def conflict(a, b):
    return all(x & y for x in a for y in b)


@quick
@given(samples)
def test_each_method_meets_its_definition(trees):
    counts = Counter(pair for tree in trees for pair in bipartitions(tree))
    sample, size = count_splits(trees), len(trees)
    for arguments, needed in [
        (["strict"], size),
        (["majority"], size // 2 + 1),
        (["majority", 0.7], 7 * size / 10),
    ]:
        expected = {pair for pair, count in counts.items() if count >= needed}
        assert bipartitions(consensus_tree(sample, *arguments)) == expected

    extended = consensus_tree(sample, "extended")
    kept = bipartitions(extended)
    for pair in counts.keys() - kept:
        assert any(conflict(pair, other) and counts[other] >= counts[pair] for other in kept)
    for node in range(extended.num_tips, extended.root):
        frequency = counts[bipartition(extended, node)] / size
        assert float(extended.labels[node]) == pytest.approx(frequency, abs=5e-4)


@quick
@given(samples, st.randoms())
def test_the_order_of_trees_and_tips_does_not_matter(trees, random):
    shuffled = [match_taxa(t, random.sample(t.names, t.num_tips)) for t in map(unroot, trees)]
    random.shuffle(shuffled)
    first, second = (consensus_tree(count_splits(s), "extended") for s in (trees, shuffled))
    assert format_newick(first) == format_newick(second)


@pytest.mark.parametrize("seed", range(8))
def test_the_majority_tree_agrees_with_dendropy(seed):
    trees = [unroot(tree) for tree in sample_of(seed, 7, 21)]
    *theirs, ours = everything = to_dendropy([*trees, consensus_tree(count_splits(trees))])
    expected = everything[: len(theirs)].consensus(min_freq=0.5, set_edge_lengths="mean-length")
    assert treecompare.symmetric_difference(ours, expected) == 0
    assert treecompare.euclidean_distance(ours, expected) == pytest.approx(0, abs=1e-7)


def test_lengths_are_means_over_the_trees_that_give_them():
    texts = ["((A:1,B:1):2,C:1,D);", "((A:3,B:1):4,C:1,D:5);", "((A:5,C:1):9,B:1,D);"]
    tree = consensus_tree(count_splits([newick(text) for text in texts]))
    assert path_lengths(tree) == path_lengths(newick("((A:3,B:1):3,C:1,D:5);"))


def test_a_rooted_consensus_counts_clades():
    trees = [newick(text) for text in ["(A,(B,(C,D)));", "((A,B),(C,D));", "(A,(C,(B,D)));"]]
    tree = consensus_tree(count_splits(trees, rooted=True))
    assert tree.rooted
    assert root_sides(tree) == {frozenset("A"), frozenset("BCD")}
    assert [label for label in tree.labels if label] == ["0.667", "0.667"]


def test_a_split_that_one_tree_lacks_is_not_labelled_1():
    trees = [newick("((A,B),C,D);")] * 2999 + [newick("((A,C),B,D);")]
    assert "0.9997" in consensus_tree(count_splits(trees)).labels


def test_the_extended_rule_takes_a_floor():
    sample = count_splits([newick("((A,B),C,D);"), *[newick("(A,B,C,D);")] * 3])
    assert len(bipartitions(consensus_tree(sample, "extended", 0.25))) == 1
    assert len(bipartitions(consensus_tree(sample, "extended", 0.3))) == 0


@pytest.mark.parametrize(
    ("method", "threshold", "message"),
    [
        ("strict", 0.9, "takes no"),
        ("majority", 70, "0.7 for 70%"),
        ("majority", float("nan"), "not a proportion"),
        ("majority", 0.3, "extended"),
        ("adams", None, "Choose from"),
    ],
)
def test_bad_settings(method, threshold, message):
    with pytest.raises(InputError, match=message):
        least_frequency(method, threshold)


def test_ladders_of_5000_taxa():
    tree = ladder(5000)
    sample = count_splits([tree, ladder(5000, [*range(1, 5000), 0]), tree])
    assert robinson_foulds(consensus_tree(sample, "extended"), tree) == 0
