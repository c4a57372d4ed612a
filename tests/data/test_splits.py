import pytest
from hypothesis import given
from tree_examples import awkward_trees, bipartitions, ladder, newick, path_lengths, quick

from heterotree.data.splits import MAX_TAXA, inner_splits, split_taxa, splits, tree_from_splits
from heterotree.errors import InputError


def test_bits_follow_sorted_names_and_the_root_branches_are_joined():
    tree = newick("((D:4,A:1):5,(C:3,B:2):6);")
    assert splits(tree) == {0b1110: 1, 0b0010: 2, 0b0100: 3, 0b1000: 4, 0b0110: 11}
    assert inner_splits(tree, rooted=True) == {0b1001, 0b0110}


@quick
@given(awkward_trees())
def test_inner_splits_are_the_bipartitions(tree):
    sides = [frozenset(split_taxa(split, sorted(tree.names))) for split in inner_splits(tree)]
    assert {frozenset({s, frozenset(tree.names) - s}) for s in sides} == bipartitions(tree)
    assert all(2 * len(side) <= tree.num_tips for side in sides)


@quick
@given(awkward_trees())
def test_a_tree_is_rebuilt_from_its_splits(tree):
    found = splits(tree, tree.rooted)
    branches = {split: (length, "") for split, length in found.items()}
    rebuilt = tree_from_splits(sorted(tree.names), branches, tree.rooted)
    assert splits(rebuilt, tree.rooted) == found
    if tree.num_tips > 2:
        assert path_lengths(rebuilt) == path_lengths(tree)


def test_the_limit_on_taxa():
    with pytest.raises(InputError, match="at most 20,000"):
        splits(ladder(MAX_TAXA + 1))
