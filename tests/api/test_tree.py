import csv
import json
import math

import pytest
from tree_examples import newick, path_lengths, root_sides

from heterotree.api import tree as api
from heterotree.errors import InputError
from heterotree.formats.trees import read_trees

AB = "((A:1,B:1):2,C:1,(D:1,E:1):1);"
AC = "((A:1,C:1):3,B:1,(D:1,E:1):1);"


def table(path):
    with path.open(encoding="utf-8", newline="") as handle:
        return list(csv.DictReader(handle, delimiter="\t"))


def test_paths_text_and_trees_are_alike_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.nwk").write_text(AB)
    for first in ("a.nwk", tmp_path / "a.nwk", AB, newick(AB), [newick(AB)]):
        result = api.compare(first, AC)
        assert (result.rf, result.normalized_rf) == (2, 0.5)
        assert result.branch_score == pytest.approx(math.sqrt(2**2 + 3**2))
        assert result.unique_splits() == ([("A", "B")], [("A", "C")])
    assert [path.name for path in tmp_path.iterdir()] == ["a.nwk"]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ([AB + AC + AB], [(1, 2, 2), (1, 3, 0), (2, 3, 2)]),
        ([AB, AC + AB], [(1, 1, 2), (1, 2, 0)]),
        ([AC + AB, AB], [(1, 1, 2), (2, 1, 0)]),
        ([AB, AB, AC], [(1, 1, 0), (1, 1, 2), (1, 1, 2)]),
    ],
)
def test_which_pairs_are_compared(inputs, expected, tmp_path):
    result = api.compare(*inputs, splits=True, out=tmp_path)
    assert [(pair.first.number, pair.second.number, pair.rf) for pair in result.pairs] == expected
    assert [int(row["rf"]) for row in table(tmp_path / "pairs.tsv")] == [e[2] for e in expected]
    assert len(table(tmp_path / "splits.tsv")) == sum(e[2] for e in expected)
    with pytest.raises(AttributeError, match="look in `pairs`"):
        _ = result.rf


def test_each_pair_is_compared_on_its_own_shared_taxa():
    genes = "((A:1,B:1):2,C:1,(D:1,X:1):1); ((A,C),B,E);"
    with pytest.raises(InputError, match=r"tree 1 of input 2: 'X'.*input 1: 'E'.*--shared-taxa"):
        api.compare(AB, genes)
    same, other = api.compare(AB, genes, shared_taxa=True).pairs
    assert (same.taxa, same.rf, same.branch_score) == (4, 0, 0)
    assert (other.taxa, other.rf, other.branch_score) == (4, 2, None)


def test_names_stay_text_and_underscores_match_blanks(tmp_path):
    api.compare("""(('a, "b"','c d'),e,f,g);""", """('a, "b"',c_d,e,f,g);""", out=tmp_path)
    (row,) = table(tmp_path / "splits.tsv")
    assert next(csv.reader([row["taxa"]])) == ['a, "b"', "c d"]
    assert json.loads((tmp_path / "result.json").read_text())["only_first"] == [['a, "b"', "c d"]]


def test_roots_count_only_on_request():
    trees = ("((A,B),(C,D));", "(A,(B,(C,D)));")
    assert (api.compare(*trees).rf, api.compare(*trees, rooted=True).rf) == (0, 2)
    assert not api.consensus(*trees).rooted
    assert api.consensus(*trees, rooted=True).newick == "[&R] (A,B,(C,D)1);\n"


@pytest.mark.parametrize("burnin", [29, "29", 0.29, "29%", " 29 %"])
def test_burn_in_applies_to_each_input(burnin):
    chain = AC * 29 + AB * 71
    result = api.consensus(chain, chain, method="strict", burnin=burnin)
    assert (result.record["trees_read"], result.record["trees_used"]) == (200, 142)
    assert path_lengths(result.tree) == path_lengths(newick(AB))


def test_a_consensus_on_shared_taxa():
    result = api.consensus("((A,B),C,(D,X));((A,B),(C,Y),D);", shared_taxa=True)
    assert result.newick == "(A,B,(C,D)1);\n"


def test_every_tree_is_rooted_on_the_outgroup_taxa_that_it_has():
    result = api.root(AB + "(A,B,(C,D));", outgroup="D,E")
    assert [min(root_sides(tree), key=len) for tree in result.trees] == [{"D", "E"}, {"D"}]


def test_nearest_turns_a_refusal_into_a_warning():
    with pytest.raises(InputError, match=r"tree 2 of the input.*also holds 'C'"):
        api.root(AB + AC, outgroup=["A", "B"])
    result = api.root(AB + AC, outgroup=["A", "B"], nearest=True)
    assert [tree.rooted for tree in result.trees] == [True, True]
    assert ["tree 2" in warning for warning in result.warnings] == [True]


@pytest.mark.parametrize("keep", ["A", "A,D", "A,B,D", "A,B,C,D"])
@pytest.mark.parametrize("mark", ["[&R]", "[&U]"])
def test_pruned_trees_read_back(keep, mark, tmp_path):
    result = api.prune(mark + AB + mark + AC, keep_taxa=f"{keep},E", drop_taxa="E", out=tmp_path)
    for written, tree in zip(read_trees(tmp_path / "tree.nwk"), result.trees, strict=True):
        assert (sorted(written.names), written.rooted) == (keep.split(","), mark == "[&R]")
        assert path_lengths(written) == path_lengths(tree)


@pytest.mark.parametrize(
    ("function", "inputs", "options", "message"),
    [
        (api.compare, [], {}, "No trees"),
        (api.compare, [AB], {}, "only one tree"),
        (api.compare, [AB * 2001], {}, "at most 2,000,000"),
        (api.compare, [AB, AC], {"rooted": True}, "input 1 is unrooted"),
        (api.compare, [AB, AC], {"splits": True}, "needs an output folder"),
        (api.compare, [AB, "(A,B,C,X);"], {"shared_taxa": True}, "Only 3 taxa"),
        (api.consensus, [AB, "(A,B,C,X);"], {}, "--shared-taxa"),
        (api.consensus, [AB, "(X,Y,Z);"], {"shared_taxa": True}, "No taxon"),
        (api.consensus, [AB + AC], {"burnin": 2}, "leaves none"),
        *[(api.consensus, [AB], {"burnin": b}, "must be") for b in (-1, 1.5, "100%", "x", "inf")],
        (api.root, [AB], {}, "exactly one"),
        (api.root, [AB], {"midpoint": True, "unroot": True}, "exactly one"),
        (api.root, [AB], {"midpoint": True, "nearest": True}, "only to --outgroup"),
        (api.root, [AB], {"outgroup": "Z"}, "'Z'"),
        (api.root, [AB + "(A,B,C);"], {"outgroup": "E"}, "no taxon of tree 2"),
        (api.prune, [AB], {}, "Say what"),
        (api.prune, [AB + "(A,B,C);"], {"keep_taxa": "D,E"}, "left in tree 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(function, inputs, options, message):
    with pytest.raises(InputError, match=message):
        function(*inputs, **options)


WEIGHTED = """#NEXUS
begin trees;
  translate 1 A, 2 B, 3 C, 4 D, 5 E;
  tree tree_1 [p = 0.600, P = 0.600] = [&W 0.600000] ((1:1,2:1):2,3:1,(4:1,5:1):1);
  tree tree_2 [p = 0.200, P = 0.800] = [&W 1/5] ((1:6,3:1):1,2:1,(4:1,5:1):1);
  tree tree_3 [p = 0.200, P = 1.000] = [&w 0.2] ((1:1,3:1):1,2:1,(4:1,5:1):6);
  tree tree_4 [p = 0.000, P = 1.000] = [&W 0.000000] ((1:1,4:1):1,2:1,(3:1,5:1):1);
end;"""


def test_trees_count_by_their_weights():
    assert api.consensus(WEIGHTED).newick == "(A:2,B:1,(C:1,(D:1,E:1)1:2)0.6:2);\n"
    assert api.consensus(WEIGHTED, method="strict").newick == "(A:2,B:1,C:1,(D:1,E:1)1:2);\n"
    rerooted = api.root(api.prune(WEIGHTED, drop_taxa="E").newick, outgroup="D").newick
    assert "0.6" in api.consensus(rerooted).tree.labels


def test_weights_that_tie_make_no_majority():
    text = "[&W 0.1] ((A,B),C,D); [&W 0.2] ((A,B),C,D); [&W 0.3] ((A,C),B,D);"
    assert api.consensus(text).newick == "(A,B,C,D);\n"


@pytest.mark.parametrize(
    ("text", "burnin", "words"),
    [
        (WEIGHTED, "25%", "Leave out --burnin"),
        ("[&W 0] (A,B,C);", 0, "weight 0"),
        ("[&W -1] (A,B,C);", 0, "not a weight"),
        ("[&W 1/0] (A,B,C);", 0, "not a weight"),
    ],
)
def test_unusable_weights(text, burnin, words):
    with pytest.raises(InputError, match=words):
        api.consensus(text, burnin=burnin)
