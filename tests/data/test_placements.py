import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tree_examples import awkward_trees, clade, newick, path_lengths, quick

from heterotree.data.placements import Placements, has_clade
from heterotree.data.splits import inner_splits
from heterotree.data.tree_edit import prune, unroot


@quick
@given(awkward_trees(least=4), st.integers(0, 100), st.booleans())
def test_the_clade_visits_each_branch_once_and_nothing_else_moves(tree, choice, flip):
    rooted, taxa = tree.rooted, clade(tree, choice % tree.root)
    rest = set(tree.names) - taxa
    taxa, rest = (rest, taxa) if flip and not rooted else (taxa, rest)
    assume(len(rest) > 2 and taxa)
    assert has_clade(tree if rooted else unroot(tree), taxa)
    places, backbone = Placements(tree, taxa, new_root=True), prune(tree, rest)
    made = [places.tree(target) for target in places.targets]
    shapes = {frozenset(inner_splits(each, rooted)) for each in [tree, *made]}
    assert len(shapes) == len(made) + 1
    branches = backbone.num_nodes - (not rooted)
    assert len(made) == branches - bool(places.beside())
    for target, each in zip(places.targets, made, strict=True):
        assert each.rooted == rooted
        assert has_clade(each, taxa)
        assert has_clade(each, {*taxa, *places.beside(target)})
        assert not np.isnan(each.lengths[:-1]).any()
        assert path_lengths(prune(each, rest)) == pytest.approx(path_lengths(backbone))


def test_clades_of_rooted_trees_lie_below_a_branch():
    tree = newick("((a,b),(c,(d,e)));")
    assert not has_clade(tree, {"a", "b", "c"})
    assert has_clade(unroot(tree), {"a", "b", "c"})
    assert not has_clade(unroot(tree), {"a", "c"})
    assert Placements(tree, {"d"}, new_root=False).beside() == ["e"]
    assert [len(Placements(tree, {"d"}, new_root=top).targets) for top in (False, True)] == [5, 6]
