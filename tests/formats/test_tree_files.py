import gzip

import dendropy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.data.tree import build_tree
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import CHARACTERS_AT_ONCE, parse_trees, read_trees

CLEAN = "((a_1:0.1,b:0.2):0.05,c:0.3,d:0);"
NUMBERED = "((2:0.1,4:0.2):0.05,1:0.3,3:0);"

SPELLINGS = {
    "clean": CLEAN,
    "windows": "\ufeff((a_1:0.1,\r\nb:0.2):0.05,\r\nc:0.3,d:0);\r\n\r\n",
    "blanks": " ( ( a_1 : 0.1 ,\tb :0.2 ) : 0.05 ,\n c: 0.3, d:0 ) ;",
    "no semicolon": CLEAN[:-1],
    "wrapped anywhere": "((a_\n1:0.\n1,b:0.2):0.05,c:0.3,d:0);",
    "exponents": "((a_1:1e-1,b:+.2):5.0E-2,c:0.3,d:0.000);",
    "quotes": "(('a_1':0.1,\"b\":0.2):0.05,'c' :0.3,d:0);",
    "comments": "[it's; [a] tree][&U]((a_1[&x={1,2}]:0.1[&y=(3)],b:[z]0.2)[&&NHX:B=9]:0.05[88],"
    "c:0.3,d:0);[end]",
    "paml counts": " 4 1\n" + CLEAN,
    "nexus": f"#nexus\nbegin trees;\n tree * 'my = tree' = [&U] {CLEAN}\nend;",
    "nexus translate": "#NEXUS\nBEGIN TREES;\nTRANSLATE\n1 c,\n2 'a_1',\n3 d, 4 b\n;\n"
    f"TREE gen.1 [&lnP=-3.2] = [&U] {NUMBERED}\n",
    "nexus taxon numbers": "#NEXUS\nbegin taxa; taxlabels c a_1 d b; end;\n"
    f"begin trees; utree t={NUMBERED} end;",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_tree(save, spelling):
    (tree,) = read_trees(save(SPELLINGS[spelling]))
    assert tree.names == ("a_1", "b", "c", "d")
    assert tree.parent.tolist() == [4, 4, 5, 5, 5, -1]
    np.testing.assert_array_equal(tree.lengths, [0.1, 0.2, 0.3, 0, 0.05, np.nan])
    assert (tree.labels, tree.rooted) == (("",) * 6, False)
    assert format_newick(tree) == CLEAN


def test_labels_and_odd_lengths():
    (tree,) = parse_trees("((a:-0.5,Grey heron)87.5/99:1,(5'c:,d)'x y',e)root:0;")
    assert tree.names == ("a", "Grey heron", "5'c", "d", "e")
    assert tree.labels[5:] == ("87.5/99", "x y", "root")
    np.testing.assert_array_equal(tree.lengths, [-0.5, *[np.nan] * 4, 1, np.nan, 0])


def test_several_compressed_trees_keep_their_own_rooting(save):
    text = "((a,b),c);\n[&U] ((a,b),c);\n(a,b,c);\n[&R] (a,b,c);"
    trees = read_trees(save(gzip.compress(text.encode())))
    assert [tree.rooted for tree in trees] == [True, False, False, True]
    assert "\n".join(map(format_newick, trees)) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("[only a comment]", "no tree"),
        ("#NEXUS\nbegin taxa; end;", "no tree"),
        (">a\nACGT\n", "starts with a parenthesis"),
        ("((a,b),(c,d", "parenthesis is closed (2 still open)"),
        ("(a,b,c));", "Balance the parentheses"),
        ("(a,b,c)\n(a,c,b)\n", "semicolon"),
        ("(a (wild),b,c);", "quotes"),
        ("((a,b)(c,d));", "no comma"),
        ("(a,b,a);", "duplicate names: a"),
        ("(a,,c);", "number 2 has no name"),
        ("(a:x,b,c);", "':x' after 'a'"),
        ("(a:inf,b,c);", "not a branch length"),
        ("('a'b,c,d);", "not a branch length"),
        ("(a:0,1,b:0,25,c:1,5);", "decimal commas"),
        ("(a,'b,c);", "quote on line 1"),
        ("(a,b,c);\n\n(a,b,\nc", "tree 2 (line 3)"),
    ],
)
def test_mistakes_are_named(refusal, text, words):
    assert words in refusal(text, read_trees)


def test_a_deep_ladder():
    text = "(" * 19_999 + "t0" + "".join(f",t{tip}:0.5)" for tip in range(1, 20_000)) + ";"
    (tree,) = parse_trees(text)
    assert tree.num_tips == 20_000
    assert format_newick(tree) == text


@st.composite
def trees(draw):
    word = st.text("aB1_é '\"()[]{},:;=\\/&", min_size=1, max_size=6)
    names = draw(st.lists(word, min_size=2, max_size=10, unique=True))
    parent, loose = [-1] * len(names), list(range(len(names)))
    while len(loose) > 1:
        for _ in range(draw(st.integers(2, min(3, len(loose))))):
            parent[loose.pop(draw(st.integers(0, len(loose) - 1)))] = len(parent)
        loose.append(len(parent))
        parent.append(-1)
    lengths = [draw(st.floats(1e-12, 100)) for _ in parent]
    labels = [""] * len(names) + [draw(word) for _ in parent[len(names) :]]
    return build_tree(names, parent, lengths, labels, draw(st.booleans()))


def clades(tree):
    below = [{name} for name in tree.names] + [set() for _ in range(tree.num_tips, tree.num_nodes)]
    for node, parent in enumerate(tree.parent[:-1]):
        assert parent > node
        below[parent] |= below[node]
    return {frozenset(names): node for node, names in enumerate(below)}


@given(trees())
def test_what_is_written_reads_back_the_same(tree):
    (again,) = parse_trees(format_newick(tree))
    before, after = clades(tree), clades(again)
    assert (before.keys(), tree.rooted) == (after.keys(), again.rooted)
    for clade, node in before.items():
        assert again.labels[after[clade]] == tree.labels[node]
        assert again.lengths[after[clade]] == pytest.approx(tree.lengths[node], rel=1e-9, abs=0)


def test_dendropy_reads_what_is_written():
    names = ["a_b", "it's (x, y); z", "Héron:1", "{p}=[q]"]
    tree = build_tree(names, [4, 4, 5, 5, 5, -1], [1e-7, 0.2, 0.3, 0, 0.5, np.nan], rooted=True)
    other = dendropy.Tree.get(data=format_newick(tree), schema="newick", preserve_underscores=True)
    lengths = {tip.taxon.label: tip.edge_length for tip in other.leaf_node_iter()}
    assert lengths == dict(zip(names, [1e-7, 0.2, 0.3, 0], strict=True))
    assert other.is_rooted


@given(st.text("(),:;'[] ab1", max_size=14))
def test_any_text_is_a_sound_tree_or_refused(text):
    try:
        found = parse_trees("(" + text)
    except InputError:
        return
    assert all(frozenset(tree.names) in clades(tree) for tree in found)


@pytest.mark.parametrize("joint", ["", "\n", "\n\ufeff", "\n[second run]\n"])
@pytest.mark.parametrize(
    "file",
    [
        "({},{});",
        "#NEXUS\n[ID: 1]\nbegin trees; translate 1 {}, 2 {}; tree t = (1,2); end;",
        "#nexus\nbegin taxa; taxlabels {} {}; end; begin trees; tree t = (1,2); end;",
    ],
)
def test_joined_files_give_all_their_trees(file, joint):
    trees = parse_trees(file.format("a", "b") + joint + file.format("c", "d"))
    assert [tree.names for tree in trees] == [("a", "b"), ("c", "d")]


TREES = "#NEXUS\nbegin trees; tree t = (a,b); end;\n"


def test_a_joined_file_may_be_empty():
    assert len(parse_trees(TREES + "#NEXUS\n" + TREES)) == 2


@pytest.mark.parametrize(
    "text",
    [
        TREES + "\n(c,d);",
        TREES.replace("end;", "") + "\n(c,d);",
        TREES.replace("end;", "end") + TREES,
        TREES + TREES.replace("#NEXUS", "#NEXUS second run"),
    ],
)
def test_no_tree_is_lost_to_a_bad_joint(text):
    with pytest.raises(InputError, match="tree on line 4 is no TREE command"):
        parse_trees(text)


MIXED = [
    "((a:1,'b, c':2)95:3,(d:4,e):5)top:6;",
    "[&R] (a,b,c);",
    "[&W 0.5] ('x':1, ( y:, z:2 )'in':3);",
    "(((lone)));",
    "((a,b)[&pi=0.2],c)[&pi=0.6];",
]


def test_trees_are_the_same_read_together_as_alone():
    rounds = 2 * CHARACTERS_AT_ONCE // len("".join(MIXED))
    alone = [parse_trees(text)[0] for text in MIXED] * rounds
    together = parse_trees("\n".join(MIXED * rounds))
    assert [tree.parent.tolist() for tree in together] == [tree.parent.tolist() for tree in alone]
    assert list(map(format_newick, together)) == list(map(format_newick, alone))


@pytest.mark.parametrize("later", ["(a,b));", "((a,b);", "a;", "(a,'b);"])
@pytest.mark.parametrize("first", ["((a,b);", "(a,b));", "(a,a);", "(a:x,b);", "[&W x](a,b);"])
def test_the_first_of_several_faulty_trees_is_named(first, later):
    with pytest.raises(InputError) as alone:
        parse_trees(first)
    with pytest.raises(InputError) as together:
        parse_trees("\n".join([*MIXED, first, later, "(a,b);"]))
    assert str(together.value) == str(alone.value).replace("1 (line 1)", "6 (line 6)")
