import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tree_examples import awkward_trees, quick

from heterotree.data.tree import build_tree


def test_inner_nodes_are_renumbered_with_their_lengths_and_labels():
    tree = build_tree("ABCD", [4, 5, 5, 4, -1, 4], [1, 2, 3, 4, 0, 5], ["x"] * 4 + ["top", "90"])
    assert tree.parent.tolist() == [5, 4, 4, 5, 5, -1]
    assert tree.lengths.tolist() == [1, 2, 3, 4, 5, 0]
    assert tree.labels == ("", "", "", "", "90", "top")
    assert tree.children() == [[], [], [], [], [1, 2], [0, 4, 3]]


@quick
@given(awkward_trees(), st.randoms())
def test_the_numbering_of_inner_nodes_does_not_matter(tree, random):
    inner = list(range(tree.num_tips, tree.num_nodes))
    random.shuffle(inner)
    order = [*range(tree.num_tips), *inner]
    parent = [order.index(above) if above >= 0 else -1 for above in tree.parent[order]]
    rebuilt = build_tree(tree.names, parent, tree.lengths[order])
    np.testing.assert_array_equal(rebuilt.parent, tree.parent)
    np.testing.assert_array_equal(rebuilt.lengths, tree.lengths)
    assert (tree.parent[:-1] > np.arange(tree.root)).all()


@pytest.mark.parametrize("parent", [[2, 3, -1, -1], [2, 3, 3, 2], [1, 2, -1], [2, 3, -1, 4, 3]])
def test_what_is_not_a_tree_is_a_bug(parent):
    with pytest.raises(ValueError, match="root"):
        build_tree("AB", parent, [1.0] * len(parent))
