from dataclasses import replace

import dendropy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.data.tree import build_tree
from heterotree.data.tree_edit import canonical, match_taxa, prune, root_on_outgroup, unroot
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import format_nexus_tree, parse_trees

PLAIN = "((a[&pi=0.1]:1,b:1)[&pi=0.2]:1,(c:1,d[&pi=0.4]:1):1)[&pi=0.5];"
GC = {"a": 0.1, "b": 0.2, "c": 0.5, "d": 0.4, "ab": 0.2, "cd": 0.5, "abcd": 0.5}


def by_clade(tree):
    below = [[name] for name in tree.names] + [[] for _ in range(tree.num_tips, tree.num_nodes)]
    for node, above in enumerate(tree.parent[:-1]):
        below[above] += below[node]
    return {"".join(sorted(b)): row for b, row in zip(below, tree.compositions, strict=True)}


def gc(tree):
    return {clade: row[1] + row[2] for clade, row in by_clade(tree).items()}


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "((a:1[&pi=0.1],b:1):1[&pi=0.2],(c:1,d:[&pi=0.4]1):1):0[&pi=0.5] \n;",
        "4 1\n(\n (a [&PI = 0.1] :1,\n b:1)\n 95[&pi={0.4, 0.1,\n 0.1, 0.4}]:1,\n"
        "('c':1,d[x][&api=3,pi={0.4},r={1,2}]:1):1\n)\n[&pi=0.5]",
        "#NEXUS\nbegin trees; translate 1 a, 2 b, 3 c, 4 d;\n"
        "tree t [&lnL=-3] = [&R] ((1[&pi=.1],2)[&pi=.2],(3,4[&pi=.4]))[&pi=.5];\nend;",
        "(x[&pi=0.9],y)[&pi=0.3];\n" + PLAIN,
    ],
)
def test_spellings_and_inheritance(text):
    assert gc(parse_trees(text)[-1]) == pytest.approx(GC)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a[&pi=0.3],b);", "the root has none"),
        ("(a[&pi=40],b)[&pi=0.5];", "at 'a' is not a composition"),
        ("(a,b)[&pi={}];", "at the root is not a composition"),
        ("((a,b)[&pi={0.5,0.4,0.3,0.2}],c)[&pi=0.5];", "ancestor of 'a' and 'b' adds up to 1.4"),
        ("(a[&pi={0.5,0.5}],b)[&pi=0.5];", "has 2 states"),
        ("[&pi=0.5](a,b);", "before an opening"),
        ("(a,[&pi=0.2](b,c))[&pi=0.5];", "before an opening"),
        ("(a[&pi=0.2]:1[&pi=0.3],b)[&pi=0.5];", "both"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        parse_trees(text)


def test_a_name_is_not_a_comment():
    assert parse_trees("('a[&pi=0.2]',b[pi=3]);")[0].compositions is None


def test_a_root_composition_makes_a_tree_rooted():
    assert parse_trees("(a,b,c)[&pi=0.5];")[0].rooted
    assert not parse_trees("[&U](a,b,c)[&pi=0.5];")[0].rooted


def test_renumbering_keeps_compositions_and_changing_branches_drops_them():
    tree = parse_trees(PLAIN)[0]
    shuffled = match_taxa(tree, list("dbca"))
    for same in (shuffled, canonical(shuffled), root_on_outgroup(tree, ["a", "b"])):
        assert gc(same) == pytest.approx(GC)
    for changed in (unroot(tree), prune(tree, list("abc")), root_on_outgroup(tree, ["a"])):
        assert changed.compositions is None


@given(st.integers(2, 12), st.integers(2, 20), st.integers(0, 2**32))
def test_round_trip(tips, states, seed):
    rng = np.random.default_rng(seed)
    parent, tops = [-1] * (2 * tips - 1), list(range(tips))
    for node in range(tips, 2 * tips - 1):
        for _ in range(2):
            parent[tops.pop(rng.integers(len(tops)))] = node
        tops.append(node)
    names = [f"it's ({k})," for k in range(tips)]
    compositions = rng.dirichlet(np.ones(states), len(parent))
    tree = build_tree(names, parent, rng.random(len(parent)), None, True, compositions)
    for write in (format_newick, format_nexus_tree):
        found = by_clade(parse_trees(write(tree, {"gc": rng.random(len(parent))}))[0])
        for clade, row in by_clade(tree).items():
            assert found[clade] == pytest.approx(row, abs=1e-9)


def test_dendropy_reads_the_notes():
    tree = replace(parse_trees(PLAIN)[0], names=("a b", "b-1", "c", "d"))
    notes = {"gc": np.array([1, np.nan, 3, 4, 5, 6, 7]), "range": np.arange(14).reshape(7, 2)}
    read = dendropy.Tree.get(data=format_nexus_tree(tree, notes), schema="nexus")
    first, second = (node.annotations.values_as_dict() for node in read.leaf_nodes()[:2])
    assert read.is_rooted
    assert [node.taxon.label for node in read.leaf_nodes()] == list(tree.names)
    assert first == {"pi": ["0.45", "0.05", "0.05", "0.45"], "gc": "1", "range": ["0", "1"]}
    assert "gc" not in second
