from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_examples import bipartitions, ladder, obeys, random_tree

from heterotree.data.constraint import Constraint
from heterotree.data.planted import plant_tree
from heterotree.data.tree_edit import canonical, force_outgroup, prune, unroot


@st.composite
def cases(draw, most=12):
    """A constraint with polytomies on some of the taxa, and an unrelated binary tree."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tips = int(rng.integers(5, most + 1))
    whole = random_tree(rng, tips, (2, 2, 3, 4))
    held = prune(whole, whole.names[: rng.integers(4, tips + 1)])
    tree = canonical(unroot(random_tree(rng, tips)))
    return rng, held, Constraint.from_tree(held, tree.names), tree.names, plant_tree(tree)[0]


def all_moves(topology):
    moves = []
    for side in topology.incoming.ravel():
        front = topology.onward[topology.onward[side]].ravel()
        while len(front := front[front > 0]):
            moves += [(side, sent % topology.num_nodes) for sent in front]
            front = topology.onward[front].ravel()
    return np.array(moves)


@settings(max_examples=300)
@given(cases(most=25))
def test_any_tree_can_be_made_to_obey(case):
    _, held, constraint, names, tree = case
    assert constraint.obeyed_by(tree.topology) == obeys(tree.to_tree(names), held)
    imposed = constraint.imposed_on(tree)
    assert obeys(imposed.to_tree(names), held)
    assert constraint.imposed_on(imposed) is imposed


@settings(max_examples=120)
@given(cases())
def test_just_those_moves_are_allowed_that_keep_the_splits(case):
    _, _, constraint, _, tree = case
    tree = constraint.imposed_on(tree)
    moves = all_moves(tree.topology)
    after = (tree.regraft(move[None], np.zeros((1, 3)))[0] for move in moves)
    expected = [constraint.obeyed_by(each.topology) for each in after]
    assert constraint.allows(tree.topology, moves).tolist() == expected


@settings(max_examples=60)
@given(cases(most=40))
def test_allowed_moves_can_be_made_together(case):
    rng, held, constraint, names, tree = case
    tree = constraint.imposed_on(tree)
    for _ in range(3):
        moves = all_moves(tree.topology)
        moves = rng.permutation(moves[constraint.allows(tree.topology, moves)])
        tree = tree.regraft(moves, np.zeros((len(moves), 3)))[0]
    assert obeys(tree.to_tree(names), held)


@settings(max_examples=200)
@given(cases())
def test_gathering_an_outgroup_can_spare_the_named_taxa(case):
    rng, held, constraint, names, tree = case
    tree = constraint.imposed_on(tree).to_tree(names)
    sides = sorted(sorted(side) for pair in bipartitions(held) for side in pair) or [held.names[:1]]
    free = [name for name in names if name not in held.names and rng.random() < 0.5]
    outgroup = [*sides[rng.integers(len(sides))], *free]
    assert obeys(force_outgroup(tree, outgroup, held.names), held)


def test_one_stray_taxon_leaves_the_rest_of_the_tree_alone():
    held = unroot(ladder(12))
    tree = canonical(unroot(ladder(12, [0, 1, 2, 3, 5, 6, 7, 8, 9, 4, 10, 11])))
    clade = replace(held, parent=np.array([12] * 6 + [13] * 7 + [-1]), lengths=np.ones(14))
    clade = replace(clade, labels=("",) * 14)
    imposed = Constraint.from_tree(clade, tree.names).imposed_on(plant_tree(tree)[0])
    others = [name for name in tree.names if name != "t00004"]
    assert obeys(imposed.to_tree(tree.names), prune(tree, others))


def test_a_ladder_of_5000_is_imposed():
    held = canonical(unroot(ladder(5000)))
    tree = canonical(unroot(ladder(5000, np.random.default_rng(1).permutation(5000))))
    imposed = Constraint.from_tree(held, held.names).imposed_on(plant_tree(tree)[0])
    assert imposed.topology.same_as(plant_tree(held)[0].topology)
