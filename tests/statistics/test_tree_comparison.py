import math

import numpy as np
import pytest
from dendropy.calculate import treecompare
from tree_examples import ladder, newick, random_tree, robinson_foulds, to_dendropy

from heterotree.data.tree_edit import unroot
from heterotree.statistics.tree_comparison import Distances, SplitTable, unique_splits


@pytest.mark.parametrize("rooted", [False, True])
def test_distances_agree_with_dendropy(rooted):
    rng = np.random.default_rng(1)
    trees = [random_tree(rng, 7, (2, 2, 3), rooted) for _ in range(15)]
    theirs = to_dendropy(trees if rooted else map(unroot, trees), rooted)
    table = SplitTable(trees, rooted)
    for row, (tree, their) in enumerate(zip(trees, theirs, strict=True)):
        found = Distances.of(table.sums(row, range(len(trees))))
        rf = [treecompare.symmetric_difference(their, other) for other in theirs]
        score = [treecompare.euclidean_distance(their, other) for other in theirs]
        assert found.rf.tolist() == [robinson_foulds(tree, t, rooted) for t in trees] == rf
        assert found.branch_score.tolist() == pytest.approx(score)
        assert found.branch_score[row] == 0


def test_normalisation_counts_the_splits_that_there_are():
    texts = ["((A,B),C,(D,E));", "((A,C),B,(D,E));", "(A,B,C,(D,E));", "(A,B,C,D,E);"]
    table = SplitTable([newick(text) for text in texts])
    assert Distances.of(table.sums(0, range(4))).normalized_rf.tolist() == [0, 1 / 2, 1 / 3, 1]
    assert Distances.of(table.sums(3, range(3, 4))).normalized_rf.tolist() == [0]


def test_a_missing_length_leaves_no_branch_score():
    table = SplitTable([newick("((A:1,B:1):1,C:1,D:1);"), newick("((A:1,C:1),B:1,D:1);")])
    assert math.isnan(Distances.of(table.sums(0, range(1, 2))).branch_score[0])
    assert math.isnan(Distances.of(table.sums(1, range(0, 1))).branch_score[0])


def test_unique_splits():
    a, b = newick("((A,B),C,(D,E));"), newick("(E,(D,(B,(A,C))));")
    assert (unique_splits(a, b), unique_splits(b, a)) == ([("A", "B")], [("A", "C")])


def test_moving_one_end_of_a_ladder_to_the_other_changes_every_split():
    table = SplitTable([ladder(5000), ladder(5000, [*range(1, 5000), 0])])
    assert Distances.of(table.sums(0, range(1, 2))).rf.tolist() == [2 * (5000 - 3)]
