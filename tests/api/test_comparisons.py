"""`fit` on several trees, places of a clade, rootings and G+C contents."""

import csv
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from iqtree_oracle import needs_iqtree
from tree_examples import bipartitions, clade, newick

import heterotree
from heterotree.api import rival_fits
from heterotree.api.rivals import read_gc_values
from heterotree.data.tree_edit import root_on_outgroup
from heterotree.methods.likelihood.analysis import fit_tree
from heterotree.runs.monitor import Monitor
from heterotree.statistics import site_table

TRUE = "(((a:0.2,b:0.1):0.01,(c:0.2,d:0.1):0.012):0.01,(e:0.2,f:0.1):0.02,(g:0.1,h:0.2):0.1);"
OTHER = "(((a,c),(b,d)),(e,f),(g,h));"
DRIFTING = (
    "(((a[&pi=0.15]:0.5,b:0.1):0.02,(c[&pi=0.15]:0.5,d:0.1):0.02)[&pi=0.7]:0.1,"
    "(e:0.2,f[&pi=0.4]:0.2):0.1)[&pi=0.7];"
)
ROOTED, ATTRACTED = "(((a,b),(c,d)),(e,f));", "((b,((a,c),d)),(e,f));"
QUICK = {"seed": 1, "threads": 1, "replicates": 1000}


@pytest.fixture(scope="module")
def rows():
    return heterotree.simulate(TRUE, model="HKY{3}+G4{1}", sites=801, seed=1).alignment.sequences()


@pytest.fixture(scope="module")
def drifted():
    return heterotree.simulate(DRIFTING, model="GG98{2}", sites=3000, seed=1).alignment


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@needs_iqtree
def test_they_agree_with_iqtree(rows, tmp_path):
    model = "HKY{3}+FQ+G4{1}"
    places = heterotree.fit(rows, TRUE, model=model, regraft="b", **QUICK)
    # IQ-TREE counts twice those trees that a branch of length 0 makes equal.
    trees = [t.tree for t, test in zip(places.trees, places.tests, strict=True) if not test.same_as]
    found = heterotree.fit(rows, trees, model=model, seed=1, out=tmp_path)
    (tmp_path / "a.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    line = f"iqtree2 -s a.fa -m {model} -te tree.nwk -z trees.nwk -zb 10000 -zw -au -T 1 -seed 1"
    line += " --beps 1e-9"  # or it takes trees within 0.5 in lnL for ties
    subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)
    report = (tmp_path / "a.fa.iqtree").read_text()
    lines = re.findall(r"^ *\d+ +(-\d.* [+-]) *$", report[report.index("USER TREES") :], re.M)
    theirs = np.array([[w for w in text.split() if w not in "+-"] for text in lines], float)
    assert [t.log_likelihood for t in found.trees] == pytest.approx(theirs[:, 0], abs=0.02)
    assert sum(0.02 < test.sh < 0.98 for test in found.tests) > 3
    for name, column in {"bp": 2, "kh": 3, "sh": 4, "elw": 7, "au": 8}.items():
        error = 0.06 if name == "au" else 0.025  # 3.5 standard errors of the difference
        ours = [getattr(test, name) for test in found.tests]
        assert ours == pytest.approx(theirs[:, column].tolist(), abs=error), name


def test_the_table_the_record_and_the_summary_agree(rows, tmp_path):
    rerooted = "((h,g),((e,f),((d,c),(a,b))));"
    found = heterotree.fit(rows, OTHER + TRUE + rerooted, model="HKY+G4", out=tmp_path, **QUICK)
    assert [test.rejected for test in found.tests] == [found.tests[0].au < 0.05, False, False]
    assert [test.same_as for test in found.tests] == [None, None, 2]
    assert found.record["topology_tests"]["rejected"] == [1] * found.tests[0].rejected
    assert "same as tree 2" in found.describe()
    assert "The AU test rejects" in found.describe()
    for row, test in zip(table(tmp_path / "topology_tests.tsv"), found.tests, strict=True):
        assert [float(row["au"]), float(row["elw"])] == pytest.approx([test.au, test.elw], rel=1e-5)
    totals = [each.log_likelihood for each in found.trees]
    assert found.site_log_likelihoods.sum(1) == pytest.approx(totals)
    assert heterotree.fit(rows, TRUE, model="JC").tests == ()


@pytest.mark.parametrize("model", ["HKY+G4", "GTR+I+G4"])
def test_each_place_of_a_clade_is_fitted_as_well_as_it_would_be_alone(rows, model):
    start = "((((a,b),(g,h)),c),d,(e,f));"
    found = heterotree.fit(rows, start, model=model, regraft="g,h", **QUICK)
    assert len({frozenset(bipartitions(each.tree)) for each in found.trees}) == 9
    assert bipartitions(found.trees[0].tree) == bipartitions(newick(start))
    assert found.record["trees"][0]["beside"] == ["a", "b"]
    for each in found.trees:
        alone = heterotree.fit(rows, each.tree, model=model, threads=1)
        assert each.log_likelihood == pytest.approx(alone.log_likelihood, abs=0.05)


def test_a_partitioned_model_is_regrafted_and_tested(rows, tmp_path):
    (tmp_path / "parts.txt").write_text("HKY+G4, one = 1-300\nJC, two = 301-801\n")
    options = {"partitions": tmp_path / "parts.txt", "model": "HKY"}
    found = heterotree.fit(rows, OTHER, regraft="b", **options, **QUICK)
    for each, sites in list(zip(found.trees, found.site_log_likelihoods, strict=True))[::4]:
        alone = heterotree.fit(rows, each.tree, **options)
        np.testing.assert_allclose(sites, alone.site_log_likelihoods[0], atol=0.02)
    assert sum(test.elw for test in found.tests) == pytest.approx(1)


def test_a_profile_mixture_is_regrafted():
    made = heterotree.simulate(
        "((a:.3,b:.2):.2,(c:.3,d:.2):.2,e:.3);", model="LG", sites=80, seed=1
    )
    found = heterotree.fit(made.alignment, "((a,c),(b,d),e);", model="C10", regraft="d", **QUICK)
    for each in found.trees[1::2]:
        alone = heterotree.fit(made.alignment, each.tree, model="C10")
        assert each.log_likelihood > alone.log_likelihood - 0.05


@pytest.mark.parametrize("model", ["LG+C10+F+G4", "LG+PM2", "GTR20+C10+PMSF"])
def test_ancestors_under_profiles_use_the_fitted_model(model, tmp_path):
    tree = "((a:.3,b:.2):.2,(c:.3,d:.2):.2,e:.3);"
    data = heterotree.simulate(tree, model="LG", sites=60, seed=2).alignment
    options = {"model": model, "ancestral": True, "out": tmp_path}
    found, again = (heterotree.fit(data, tree, **options) for _ in range(2))
    for each in (found, again):
        fixed = each.ancestors.model
        held = {"keep_lengths": True, "threads": 1, "monitor": Monitor()}
        assert (fixed.lower == fixed.upper).all()
        refitted = fit_tree(data, fixed, each.tree, **held).log_likelihood
        assert refitted == pytest.approx(found.log_likelihood, abs=0.01)
    assert again.ancestors.sequences() == found.ancestors.sequences()


def test_ancestors_under_partitions_are_those_of_each_part(rows, tmp_path):
    (tmp_path / "parts.txt").write_text("K80{4}, one = 1-801\\2\nJC, two = 2-801\\2\n")
    found = heterotree.fit(rows, TRUE, partitions=tmp_path / "parts.txt", ancestral=True)
    whole = dict(found.ancestors.probabilities())
    for first, part in enumerate(found.record["partitions"]):
        some = {name: row[first::2] for name, row in rows.items()}
        tree = replace(found.tree, lengths=found.tree.lengths * part["rate"])
        options = {"model": part["fixed_model"], "keep_lengths": True, "ancestral": True}
        for name, expected in heterotree.fit(some, tree, **options).ancestors.probabilities():
            np.testing.assert_allclose(whole[name][first::2], expected, atol=1e-6)


def test_the_command_takes_clock_support_and_ancestors_together(rows, command, tmp_path):
    (tmp_path / "a.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    (tmp_path / "t.nwk").write_text(OTHER + TRUE)
    line = "fit a.fa -t t.nwk -m HKY --outgroup g,h --clock --support alrt --ancestral --seed 1"
    first, again = command(*line.split()), command(*line.split())
    assert (first.status, first.out) == (0, again.out)
    assert all(word in first.out for word in ("AU test", "Strict clock", "SH-aLRT"))
    assert re.search(r"Node1/\d", (tmp_path / "a.fit/tree.nwk").read_text())
    assert "2 trees" in command(*line.split(), "--dry-run").out


@pytest.mark.parametrize("keep_lengths", [False, True])
def test_many_trees_start_warm_and_end_the_same(rows, monkeypatch, keep_lengths):
    places = heterotree.fit(rows, TRUE, model="JC", regraft="a", **QUICK).trees
    trees = [each.tree for each in places][::-1]
    if not keep_lengths:
        trees[3] = replace(trees[3], lengths=trees[3].lengths * 1e4)
        trees[4] = replace(trees[4], lengths=trees[4].lengths * np.nan)
    options = {"model": "HKY+G4", "keep_lengths": keep_lengths, **QUICK}
    warm = heterotree.fit(rows, trees, **options)
    monkeypatch.setattr(rival_fits, "_MOST_COLD", 100)
    cold = heterotree.fit(rows, trees, **options)
    totals = [each.log_likelihood for each in cold.trees]
    assert [each.log_likelihood for each in warm.trees] == pytest.approx(totals, abs=0.01)


def test_lineages_undo_the_attraction_that_misplaces_a_taxon(drifted):
    def best(model, tree, **rooting):
        found = heterotree.fit(drifted, tree, model=model, regraft="a", **rooting, **QUICK)
        return found, found.record["trees"][found.record["best"] - 1]["beside"]

    assert best("HKY", ROOTED)[1] == ["c"]
    found, beside = best("GG98", ATTRACTED, outgroup="e,f")
    assert (beside, len(found.trees)) == (["b"], 8)
    alone = heterotree.fit(drifted, ROOTED, model="GG98")
    assert found.log_likelihood == pytest.approx(alone.log_likelihood, abs=0.05)
    assert found.root_gc_interval == pytest.approx(alone.root_gc_interval, abs=0.005)
    found, beside = best("T92+NHS", "(((a,c),d),b,(e,f));")
    assert found.rooted
    assert len({each.parameters["shrinkage"] for each in found.trees}) == 1


def test_trees_under_shrinkage_share_one_penalty(drifted):
    found = heterotree.fit(drifted, ATTRACTED + ROOTED, model="T92+NHS", **QUICK)
    alone = heterotree.fit(drifted, ROOTED, model="T92+NHS")
    assert (found.record["best"], found.log_likelihood) == (2, alone.log_likelihood)
    assert found.trees[0].parameters["shrinkage"] == pytest.approx(alone.parameters["shrinkage"])
    assert found.trees[0].model == found.model


def test_root_contents_are_compared(drifted, tmp_path):
    options = {"model": "GG98", "out": tmp_path, **QUICK}
    found = heterotree.fit(drifted, ROOTED, root_composition="gc=0.3:0.9:0.2", **options)
    assert [each.root_gc for each in found.trees] == pytest.approx([0.3, 0.5, 0.7, 0.9])
    assert [test.rejected for test in found.tests] == [True, True, False, True]
    assert table(tmp_path / "topology_tests.tsv")[2]["fixed_gc"] == "0.7"
    alone = heterotree.fit(drifted, ROOTED, model="GG98", root_composition=0.7)
    assert found.log_likelihood == alone.log_likelihood
    with pytest.raises(heterotree.InputError, match="different run"):
        heterotree.fit(drifted, ROOTED, root_composition="gc=0.3,0.4", **options)


def test_spellings_of_root_contents():
    assert read_gc_values("GC = .4, 0.5 0.4,0.6:0.8:0.1") == [0.4, 0.5, 0.6, 0.7, 0.8]
    assert read_gc_values("0.2,0.3,0.3,0.2") == read_gc_values(0.6) == []
    for text in (
        "gc=",
        "gc=40,50",
        "gc=0.5,x",
        "gc=0.7:0.3:0.1",
        "gc=0.1:0.9:0",
        "gc=.1:.9:.00001",
    ):
        with pytest.raises(heterotree.InputError, match="first:last:step"):
            read_gc_values(text)


def test_every_rooting_is_tested(drifted, tmp_path):
    found = heterotree.fit(drifted, ROOTED, model="GG98", all_roots=True, out=tmp_path)
    tests = {row["branch"]: row["tests"] for row in found.rootings}
    best = found.rootings[0]["branch"]
    assert tests[best]["sh"] == 1
    # The same two rootings as given trees.
    names = [*found.model_tree.names, *found.model_tree.labels[6:]]
    groups = (["a"], clade(found.model_tree, names.index(best)))
    trees = [root_on_outgroup(newick(ROOTED), group) for group in groups]
    pair = heterotree.fit(drifted, trees, model="GG98", seed=1)
    assert tests["a"]["kh"] == pytest.approx(pair.tests[0].kh, abs=0.03)
    for row in table(tmp_path / "rootings.tsv"):
        assert float(row["au"]) == pytest.approx(tests[row["branch"]]["au"], rel=1e-5)
    assert "of the 9 rootings" in found.describe()


@pytest.mark.parametrize(("model", "in_memory"), [("HKY", 10**6), ("HKY", 0), ("T92+NHS", 0)])
def test_an_interrupted_regraft_resumes_exactly(drifted, tmp_path, monkeypatch, model, in_memory):
    monkeypatch.setattr(site_table, "_IN_MEMORY", in_memory)
    options = {"model": model, "regraft": "b", **QUICK}
    unbroken = heterotree.fit(drifted, ATTRACTED, **options)
    with monkeypatch.context() as patch:
        patch.setattr("heterotree.api.fit.compare_trees", None)
        with pytest.raises(TypeError):
            heterotree.fit(drifted, ATTRACTED, out=tmp_path, **options)
    for _ in ("resumed", "finished"):
        again = heterotree.fit(drifted, ATTRACTED, out=tmp_path, **options)
        assert again.record == unbroken.record
        np.testing.assert_array_equal(again.site_log_likelihoods, unbroken.site_log_likelihoods)


@pytest.mark.parametrize(
    ("tree", "options", "message"),
    [
        (TRUE, {"regraft": "a,c"}, "No branch of the tree parts"),
        (TRUE, {"regraft": "z"}, "not in the alignment"),
        (TRUE, {"regraft": "a,b,c,d,e,f"}, "at least 3 are left"),
        (TRUE, {"regraft": "a,b", "drop_taxa": "a"}, "--drop-taxa removes"),
        (TRUE, {"regraft": "a", "keep_lengths": True}, "cannot keep"),
        (TRUE, {"regraft": "a", "clock": True}, "do not go together"),
        (TRUE, {"regraft": "a,b", "outgroup": "a", "model": "GG98"}, "lies among"),
        (TRUE, {"regraft": "g,h", "outgroup": "h,g", "model": "GG98"}, "whole --outgroup"),
        (TRUE, {"ancestral": True, "partitions": "codons", "recode": "ry:3"}, "recoded"),
        (TRUE + OTHER, {"regraft": "a"}, "several trees"),
        (TRUE, {"replicates": 2000}, "among several trees"),
        (TRUE + OTHER, {"replicates": 100}, "from 1000"),
        (TRUE, {"root_composition": "gc=0.4,0.5"}, "needs a non-homogeneous"),
        (TRUE, {"root_composition": "0.4,0.5,0.6", "model": "GG98"}, "gc=0.4"),
    ],
)
def test_refusals(rows, tmp_path, tree, options, message):
    with pytest.raises(heterotree.InputError, match=message):
        heterotree.fit(rows, tree, out=tmp_path / "run", **({"model": "HKY"} | options))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("options", [{"outgroup": "e,f"}, {"outgroup": "e"}, {}])
def test_auto_is_homogeneous_if_the_clade_cannot_move_under_the_root(drifted, options):
    tree = "(e,(f,((a,b),(c,d))));"
    result = heterotree.fit(drifted, tree, regraft="e,f", **QUICK, **options)
    assert "NH" not in result.record["model"]
    assert any("Only homogeneous" in text for text in result.record["warnings"])
    assert len(result.trees) == 5


def test_a_list_may_mix_trees_their_text_and_files(rows, tmp_path):
    (tmp_path / "two.nwk").write_text(OTHER + TRUE)
    result = heterotree.fit(rows, [newick(TRUE), OTHER, tmp_path / "two.nwk"], model="JC", **QUICK)
    assert [test.same_as for test in result.tests] == [None, None, 2, 1]


def test_a_comma_in_a_name_is_told_from_those_between_names(rows, tmp_path):
    odd = dict(zip(["x,y", "b", "c", "d", "e"], rows.values(), strict=False))
    tree, options = "(('x,y',b),c,d,e);", {"model": "JC", **QUICK}
    heterotree.fit(odd, tree, regraft="b", out=tmp_path / "moved", **options)
    assert table(tmp_path / "moved/topology_tests.tsv")[0]["beside"] == '"x,y"'
    heterotree.fit(odd, tree, support="scf", out=tmp_path / "given", **options)
    assert table(tmp_path / "given/support.tsv")[0]["taxa"] == 'b,"x,y"'
