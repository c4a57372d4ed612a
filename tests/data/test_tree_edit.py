import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tree_examples import (
    awkward_trees,
    bipartition,
    bipartitions,
    clade,
    depths,
    ladder,
    newick,
    path_lengths,
    quick,
    random_tree,
    root_sides,
    to_dendropy,
)

from heterotree.data.tree_edit import (
    canonical,
    match_taxa,
    prune,
    root_at_midpoint,
    root_near_outgroup,
    root_on_outgroup,
    unroot,
)
from heterotree.errors import InputError


def assert_same(found, expected):
    assert (found.names, found.labels) == (expected.names, expected.labels)
    np.testing.assert_array_equal(found.parent, expected.parent)
    np.testing.assert_array_equal(found.lengths[:-1], expected.lengths[:-1])


def assert_is(tree, text):
    assert_same(canonical(tree), canonical(replace(newick(text), rooted=tree.rooted)))


def some_taxa(data, tree, spare=0):
    taxa = st.sampled_from(tree.names)
    return data.draw(st.frozensets(taxa, min_size=1, max_size=tree.num_tips - spare))


def supports(tree):
    return {
        (bipartition(tree, node), label) for node, label in enumerate(tree.labels[:-1]) if label
    }


@quick
@given(awkward_trees())
def test_unrooting_keeps_paths_and_leaves_only_forks(tree):
    plain = unroot(tree)
    assert (plain.names, plain.rooted) == (tree.names, False)
    assert path_lengths(plain) == path_lengths(tree)
    assert bipartitions(plain) == bipartitions(tree)
    counts = [len(children) for children in plain.children()]
    assert 1 not in counts or tree.num_tips == 1
    assert counts[-1] >= 3 or tree.num_tips < 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("((A:1,B:1)90:2,(C:1,D:1):3);", "(A:1,B:1,(C:1,D:1)90:5);"),
        ("((A:1,B:1):2,(C:1,D:1)90);", "(A:1,B:1,(C:1,D:1)90:2);"),
        ("((A,B)9,(C,D)10);", "(A,B,(C,D)10);"),
        ("(A:1,(B:1,C:1)100:2);", "(A:3,B:1,C:1);"),
        ("(((A:1):1,B:0,C:-1):4);", "(A:2,B:0,C:-1);"),
        ("(A:1,B:3);", "(A:2,B:2);"),
    ],
)
def test_unroot_examples(text, expected):
    assert_same(unroot(newick(text)), newick(expected))


@quick
@given(awkward_trees(), st.data())
def test_pruning_keeps_paths_and_clades(tree, data):
    keep = some_taxa(data, tree)
    pruned = prune(tree, keep)
    assert pruned.names == tuple(name for name in tree.names if name in keep)
    assert pruned.rooted == tree.rooted
    assert path_lengths(pruned) == {k: v for k, v in path_lengths(tree).items() if set(k) <= keep}
    assert all(len(children) != 1 for children in pruned.children()) or len(keep) == 1
    if tree.rooted:
        expected = {clade(tree, node) & keep for node in range(tree.num_nodes)} - {frozenset()}
        assert {clade(pruned, node) for node in range(pruned.num_nodes)} == expected


def test_pruning_keeps_the_best_support_of_joined_branches():
    tree = newick("(((A,B)70/1,X)100/2,(C,Y)99/3,(D,E)60/4);")
    assert_is(prune(tree, "ABCDE"), "((A,B)100/2,C,(D,E)60/4);")


def test_pruning_refuses_unknown_names_and_nothing():
    with pytest.raises(InputError, match="not in the tree: 'Z'"):
        prune(newick("(A,B,C);"), ["A", "Z"])
    with pytest.raises(InputError, match="No taxa"):
        prune(newick("(A,B,C);"), [])


@quick
@given(awkward_trees(least=2), st.data())
def test_an_outgroup_is_accepted_exactly_when_no_split_conflicts(tree, data):
    outgroup = some_taxa(data, tree, spare=1)
    ingroup = frozenset(tree.names) - outgroup
    if any(all(s & outgroup and s & ingroup for s in pair) for pair in bipartitions(tree)):
        with pytest.raises(InputError, match="No branch"):
            root_on_outgroup(tree, list(outgroup))
        return
    rooted = root_on_outgroup(tree, list(outgroup))
    assert (rooted.names, rooted.rooted) == (tree.names, True)
    assert root_sides(rooted) == {outgroup, ingroup}
    assert path_lengths(rooted) == path_lengths(tree)
    assert bipartitions(rooted) - bipartitions(tree) <= {frozenset({outgroup, ingroup})}


@pytest.mark.parametrize(
    ("text", "outgroup", "expected"),
    [
        ("(A:1,B:1,(C:1,D:1)90:4);", "AB", "((A:1,B:1)90:2,(C:1,D:1)90:2);"),
        ("(A:1,B:1,(C:1,D:1)90:4);", "D", "(D:0.5,(C:1,(A:1,B:1)90:4):0.5);"),
        ("(A:1,B:1,C:1,D:1);", "AC", "((A:1,C:1):0,(B:1,D:1):0);"),
        ("(A,B,C,D);", "AC", "((A,C),(B,D));"),
        ("(A:3,(B:1,C:1):2);", "A", "(A:3,(B:1,C:1):2);"),
        # Names stay on their nodes, while support goes with the branch.
        ("(A,B,(C,(D,E)n3/80)n2/70)n1;", "E", "(E,(D,(C,(A,B)n1/70)n2/80)n3);"),
        ("(A,B,(C,(D,E)pp=1)NA/70);", "E", "(E,(D,(C,(A,B)NA/70)pp=1));"),
    ],
)
def test_outgroup_examples(text, outgroup, expected):
    assert_is(root_on_outgroup(newick(text), list(outgroup)), expected)


@pytest.mark.parametrize(
    ("outgroup", "message"),
    [
        ("AB", "also holds 'X'\\. "),
        ("AXBCE", "also holds 'D'\\. "),
        ("AZ", "not in the tree: 'Z'"),
        ("ABCDEFGX", "every taxon"),
        ("", "no taxon"),
    ],
)
def test_bad_outgroups_are_explained(outgroup, message):
    with pytest.raises(InputError, match=message):
        root_on_outgroup(newick("((A,X),B,(C,(D,(E,(F,G)))));"), list(outgroup))


@quick
@given(awkward_trees(least=2), st.data())
def test_the_nearest_group_misplaces_the_fewest_taxa(tree, data):
    outgroup = some_taxa(data, tree, spare=1)
    rooted, warning = root_near_outgroup(tree, list(outgroup))
    misplaced = min(len(side ^ outgroup) for side in root_sides(rooted))
    assert (warning is None) == (misplaced == 0)
    assert path_lengths(rooted) == path_lengths(tree)
    if warning:
        sides = [side for node in range(tree.root) for side in bipartition(tree, node)]
        assert misplaced == min(len(side ^ outgroup) for side in sides if side)


def test_the_warning_names_the_misplaced_taxa():
    _, warning = root_near_outgroup(newick("(((A,X),B),C,(D,(E,(F,G))));"), list("ABC"))
    assert warning.endswith("the outgroup with 'X'.")


@quick
@given(awkward_trees(least=2))
def test_the_midpoint_is_half_the_longest_path_from_the_farthest_tip(tree):
    rooted = root_at_midpoint(tree)
    assert (rooted.names, rooted.rooted) == (tree.names, True)
    assert path_lengths(rooted) == path_lengths(tree)
    assert max(depths(rooted)) == max(path_lengths(tree).values()) / 2
    assert len(root_sides(rooted)) == 2
    assert (rooted.lengths[:-1] >= 0).all()


def test_the_midpoint_agrees_with_dendropy():
    rng = np.random.default_rng(1)
    for _ in range(10):
        tree = random_tree(rng, 15, rooted=True)
        tree = replace(tree, lengths=np.append(rng.exponential(size=tree.root), np.nan))
        (theirs,) = to_dendropy([tree], rooted=True)
        theirs.reroot_at_midpoint()
        expected = {tip.taxon.label: tip.distance_from_root() for tip in theirs.leaf_nodes()}
        found = dict(zip(tree.names, depths(root_at_midpoint(tree)), strict=True))
        assert found == pytest.approx(expected)


def test_the_midpoint_needs_lengths_but_takes_negative_ones():
    with pytest.raises(InputError, match="lacks 1"):
        root_at_midpoint(newick("(A:1,B,C:1);"))
    assert_is(root_at_midpoint(newick("(A:5,B:-1,C:1);")), "(A:3,(B:-1,C:1):2);")


@quick
@given(awkward_trees(least=4), st.data())
def test_support_stays_with_its_split(tree, data):
    tree = unroot(tree)
    numbers = map(str, range(tree.num_tips, tree.root))
    tree = replace(tree, labels=(*[""] * tree.num_tips, *numbers, ""))
    on_tip = root_on_outgroup(tree, [data.draw(st.sampled_from(tree.names))])
    on_middle = root_at_midpoint(on_tip)
    for edited in (on_tip, on_middle, unroot(on_middle), canonical(tree)):
        assert supports(edited) == supports(tree)


@quick
@given(awkward_trees(least=2), st.data())
def test_results_do_not_depend_on_numbering_or_drawing(tree, data):
    tree = unroot(tree)
    other = match_taxa(tree, data.draw(st.permutations(tree.names)))
    other = unroot(root_on_outgroup(other, other.names[:1]))
    outgroup = list(some_taxa(data, tree, spare=1))
    assert_same(canonical(other), canonical(tree))
    assert_same(*(canonical(root_at_midpoint(t)) for t in (tree, other)))
    assert_same(*(canonical(root_near_outgroup(t, outgroup)[0]) for t in (tree, other)))


def test_canonical_drawing():
    assert_same(
        canonical(newick("(E,(D,(C,A)),B);")), match_taxa(newick("(A,((B,E),D),C);"), "ABCDE")
    )


def test_match_taxa_adopts_order_and_names():
    names = ["c", "b1 partial cds", "a a"]
    tree = match_taxa(newick("(a_a:1,b1:2,c:3);"), names)
    assert tree.names == tuple(names)
    assert tree.lengths[:3].tolist() == [3, 2, 1]


def test_match_taxa_lists_both_sides():
    message = "Only in start.nwk: 'Golf'. Only in the alignment: 'Echo', 'Hotel'."
    with pytest.raises(InputError, match=message):
        match_taxa(newick("(A,B,Golf);"), ["A", "B", "Echo", "Hotel"], "start.nwk")


def test_one_tip():
    for text, edit in itertools.product(["(A:1);", "((A));"], [unroot, root_at_midpoint]):
        tree = canonical(edit(newick(text)))
        assert (tree.names, tree.parent.tolist()) == (("A",), [1, -1])


def test_a_ladder_of_5000_taxa():
    tree = ladder(5000)
    names = tree.names
    assert unroot(tree).num_nodes == 9998
    assert prune(tree, [names[0], names[-1]]).lengths[:2].tolist() == [4999, 1]
    assert canonical(match_taxa(tree, names[::-1])).parent.tolist() == tree.parent.tolist()
    for rooted in (root_at_midpoint(tree), root_on_outgroup(tree, names[:2501])):
        assert prune(rooted, [names[0], names[-1]]).lengths[0] == pytest.approx(2500, abs=0.5)
    assert root_near_outgroup(tree, [*names[:99], names[2000]])[1].endswith("without 't02000'.")
