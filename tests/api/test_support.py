import csv
import subprocess
from collections import Counter
from dataclasses import replace

import dendropy
import numpy as np
import pytest
from iqtree_oracle import needs_iqtree
from scipy import stats
from tree_examples import bipartition, bipartitions, newick

import heterotree
from heterotree.errors import InputError
from heterotree.statistics.branch_support import transfer_support
from heterotree.statistics.node_splits import node_splits

COUNTED = ["ufboot", "bootstrap", "jackknife"]
ALL = ["alrt", *COUNTED, "tbe", "scf"]
TRUE = "(((a:.1,b:.1):.2,(c:.1,d:.1):.01):.1,(e:.1,f:.1):.02,(g:.1,h:.1):.2);"
QUICK = {"model": "K80", "seed": 1, "threads": 1, "fast": True}


@pytest.fixture(scope="module")
def rows():
    return heterotree.simulate(TRUE, "K80{3}", sites=200, seed=1).alignment.sequences()


@pytest.fixture(scope="module")
def done(rows, tmp_path_factory):
    out = tmp_path_factory.mktemp("support")
    return heterotree.infer(rows, support=ALL, replicates=20, out=out, **QUICK)


def labelled(tree):
    """The numbers on each inner branch, by its two sides."""
    return {
        bipartition(tree, node): [float(value) for value in label.split("/")]
        for node, label in enumerate(tree.labels)
        if label
    }


def values(result, taxa):
    return next(b.values for b in result.support.branches if b.taxa == tuple(taxa))


def check_counts(result, method):
    trees, column = result.support.trees(method), result.support.methods.index(method)
    counts = Counter(pair for tree in trees for pair in bipartitions(tree))
    assert labelled(result.tree).keys() == bipartitions(result.tree)
    for pair, numbers in labelled(result.tree).items():
        assert numbers[column] == pytest.approx(100 * counts[pair] / len(trees), abs=0.05)


@pytest.mark.parametrize("method", COUNTED)
def test_labels_count_the_saved_replicates_in_the_order_given(done, method):
    check_counts(done, method)
    path = done.folder / f"{method}_trees.nwk"
    assert len(dendropy.TreeList.get(path=path, schema="newick")) == 20
    assert len(path.read_text().splitlines()) == 20
    assert values(done, "ab")[method] == 100
    assert min(branch.values[method] for branch in done.support.branches) < 90


def test_the_table_repeats_the_labels(done):
    with (done.folder / "support.tsv").open() as file:
        table = list(csv.DictReader(file, delimiter="\t"))
    assert len(table) == 5
    for row in table:
        assert {m: float(row[m]) for m in ALL} == values(done, row["taxa"].split(","))
        assert sum(float(row[k]) for k in ("scf", "sdf1", "sdf2")) == pytest.approx(100, abs=0.2)
        assert float(row["tbe"]) >= float(row["bootstrap"])


def test_the_three_consensus_trees(done):
    counts = Counter(pair for tree in done.support.trees("tbe") for pair in bipartitions(tree))
    found = {}
    for rule in ("strict", "majority", "extended"):
        (tree,) = heterotree.read_trees(done.folder / f"bootstrap_consensus_{rule}.nwk")
        found[rule] = bipartitions(tree)
        assert found[rule] == bipartitions(done.support.consensus("bootstrap", rule))
    assert found["strict"] == {pair for pair, count in counts.items() if count == 20}
    assert found["majority"] == {pair for pair, count in counts.items() if count > 10}
    assert found["majority"] <= found["extended"]
    assert len(found["extended"]) == 5


def test_a_finished_run_gives_its_support_back(done, rows):
    again = heterotree.infer(rows, support=",".join(ALL), replicates=20, out=done.folder, **QUICK)
    assert again.support.branches == done.support.branches
    check_counts(again, "jackknife")
    with pytest.raises(InputError, match="not for 'alrt'"):
        again.support.trees("alrt")


@pytest.mark.parametrize("outgroup", ["g,h", "c"])
def test_rooting_row_order_and_threads_leave_support_on_its_branches(done, rows, outgroup):
    options = QUICK | {"threads": 2, "support": ALL, "replicates": 20, "outgroup": outgroup}
    rooted = heterotree.infer(dict(reversed(rows.items())), **options)
    assert labelled(rooted.tree) == labelled(done.tree)


def test_support_does_not_change_the_tree(done, rows):
    plain = heterotree.infer(rows, **QUICK)
    assert plain.support is None
    assert plain.tree.lengths[:-1].tolist() == done.tree.lengths[:-1].tolist()


def test_the_bootstrap_of_one_informative_site_is_the_chance_of_drawing_it():
    rows = {"a": "AC", "b": "AC", "c": "CC", "d": "CC"}
    rows = {
        name: row[0] + "ACGT" * 10 + "C" * k + "G" + "C" * (3 - k)
        for k, (name, row) in enumerate(rows.items())
    }
    result = heterotree.infer(rows, support=COUNTED, replicates=150, **QUICK | {"model": "JC"})
    drawn = 1 - (1 - 1 / 45) ** 45
    for method, chance in zip(COUNTED, [drawn, drawn, 0.5], strict=True):
        count = round(result.support.branches[0].values[method] * 1.5)
        assert stats.binomtest(count, 150, chance).pvalue > 0.001


@pytest.mark.parametrize("model", ["K80", "T92+NHS"])
def test_identical_and_empty_sequences_get_no_support(rows, model):
    more = {"a1": rows["a"], "a2": rows["a"], "a3": rows["a"], "x": "-" * 200, "y": "N" * 200}
    result = heterotree.infer(rows | more, support=ALL, replicates=8, **QUICK | {"model": model})
    twins, seen = {"a", "a1", "a2", "a3"}, 0
    for branch in result.support.branches:
        if set(branch.taxa) - {"x", "y"} < twins:
            assert set(branch.values.values()) == {0}
            seen += 1
    assert seen >= 2
    for tree in (tree for method in COUNTED for tree in result.support.trees(method)):
        assert not any(side < twins for pair in bipartitions(tree) for side in pair)


@pytest.mark.parametrize("taxa", ["abc", "abcde"])
def test_data_with_nothing_to_say(taxa):
    result = heterotree.infer(dict.fromkeys(taxa, "ACGTT" * 4), support=ALL, replicates=3, **QUICK)
    assert [set(b.values.values()) for b in result.support.branches] == [{0}] * (len(taxa) - 3)


@pytest.mark.parametrize(("model", "outgroup"), [("T92+NHS", None), ("T92+NH2", "g,h")])
def test_a_rooted_result_has_support_on_every_inner_branch(rows, model, outgroup):
    options = QUICK | {"model": model, "outgroup": outgroup}
    result = heterotree.infer(rows, support=ALL, replicates=6, **options)
    assert result.rooted
    for method in COUNTED:
        check_counts(result, method)
    for taxa in ("ab", "gh"):
        assert min(values(result, taxa)[method] for method in ["alrt", *COUNTED]) == 100


@pytest.mark.parametrize("model", ["K80", "T92+NHS"])
def test_a_false_constraint_holds_in_every_replicate(rows, model):
    options = QUICK | {"model": model, "constraint": "((a,g),b,h);"}
    result = heterotree.infer(rows, support=["alrt", *COUNTED], replicates=5, **options)
    for tree in (tree for method in COUNTED for tree in result.support.trees(method)):
        sides = {side & set("abgh") for pair in bipartitions(tree) for side in pair}
        assert frozenset("ag") in sides


def test_the_gene_jackknife_shows_the_conflict_that_resampling_within_genes_hides(tmp_path):
    shapes = ["((a:.1,b:.1):.3,c:.1,d:.1);", "((a:.1,c:.1):.1,b:.1,d:.1);"]
    genes = [heterotree.simulate(t, "JC", sites=400, seed=1).alignment.sequences() for t in shapes]
    (tmp_path / "parts").write_text("JC, one = 1-400\nK80, two = 401-800\n")
    rows = {name: genes[0][name] + genes[1][name] for name in "abcd"}
    options = {"partitions": tmp_path / "parts", "replicates": 30, **QUICK}
    result = heterotree.infer(rows, support=["gene-jackknife", *ALL], **options)
    (branch,) = result.support.branches
    assert min(branch.values[method] for method in ["alrt", *COUNTED]) > 95
    assert stats.binomtest(round(0.3 * branch.values["gene-jackknife"]), 30).pvalue > 0.001
    shown = {frozenset(bipartitions(tree)) for tree in result.support.trees("gene-jackknife")}
    assert shown == {frozenset(bipartitions(newick(text))) for text in shapes}


def test_a_profile_mixture_has_support():
    data = heterotree.simulate(TRUE, "LG+G4{1}", sites=120, seed=1).alignment
    result = heterotree.infer(data, support=ALL, replicates=5, **QUICK | {"model": "LG+C10"})
    check_counts(result, "ufboot")
    assert min(values(result, "ab")[method] for method in ["alrt", *COUNTED]) == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--support", "boot"], "no method 'boot'"),
        (["--support", "1000"], "give the number to --replicates"),
        (["--support", "alrt,ALRT"], "twice"),
        (["--support", "gene-jackknife"], "--partitions"),
        (["--support", "alrt", "--replicates", "0"], "from 1 to 100,000"),
        (["--replicates", "100"], "--replicates counts"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(command, examples, tmp_path, options, message):
    outcome = command("infer", examples / "simulated.fasta", "-m", "JC", *options)
    assert outcome.status == 2
    assert message in " ".join(outcome.err.split())
    assert not list(tmp_path.iterdir())


def test_a_dry_run_counts_the_replicates(rows):
    few, many = (
        heterotree.infer(rows, support="bootstrap", replicates=count, dry_run=True, **QUICK)
        for count in (10, 1000)
    )
    assert many.seconds > 10 * few.seconds
    assert "bootstrap_trees.nwk" in many.record["files"]


def test_fit_gives_a_tree_the_support_that_infer_gave_it(done, rows):
    options = {"model": "K80", "seed": 1, "replicates": 20}
    again = heterotree.fit(rows, done.tree, support="alrt,scf", **options)
    assert labelled(again.tree) == {pair: v[::5] for pair, v in labelled(done.tree).items()}
    with pytest.raises(InputError, match="heterotree infer"):
        heterotree.fit(rows, done.tree, support="ufboot", **options)


def test_a_branch_of_length_zero_keeps_its_concordance(rows):
    wrong = "(((a,c),(b,d)),(e,f),(g,h));"
    short = heterotree.fit(rows, wrong, model="K80", support="alrt,scf", seed=1)
    long = replace(short.tree, lengths=short.tree.lengths + 0.1)
    held = heterotree.fit(rows, long, model="K80", support="scf", keep_lengths=True, seed=1)
    assert min(short.tree.lengths[8:-1]) < 1e-5
    for branch in short.support.branches:
        assert branch.values["scf"] == values(held, branch.taxa)["scf"] > 0


@pytest.mark.parametrize(("tree", "count"), [(TRUE, 0), ("((a,b),c,d,e,f,(g,h));", 1)])
def test_alrt_warns_of_polytomies(rows, tree, count):
    result = heterotree.fit(rows, tree, model="K80", support="alrt", seed=1)
    assert sum("polytomies. Beside" in text for text in result.record["warnings"]) == count


@pytest.fixture
def iqtree(examples, tmp_path):
    """Runs IQ-TREE on the start of the example; `.rows` are those sequences."""
    rows = heterotree.read_alignment(examples / "simulated.fasta").alignment.sequences()

    def run(ending, *options):
        command = ["iqtree2", "-s", "a.fa", "-T", "1", "-seed", "1", "--prefix", ending, *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=600)
        return heterotree.read_trees(tmp_path / f"{ending}.{ending}")[0]

    run.rows = {name: row[:150] for name, row in list(rows.items())[:12]}
    (tmp_path / "a.fa").write_text("".join(f">{n}\n{row}\n" for n, row in run.rows.items()))
    return run


@needs_iqtree
def test_alrt_and_concordance_agree_with_iqtree(iqtree, tmp_path):
    options = QUICK | {"model": "HKY+F+G4", "replicates": 10_000}
    ours = heterotree.infer(iqtree.rows, support="alrt,scf", **options)
    (tmp_path / "t").write_text(heterotree.fit(iqtree.rows, ours.tree, model="JC").newick)
    # By default IQ-TREE makes one pass over a rival's five branches, short of their optimum.
    settled = ["-alrt", "10000", "-nni-eval", "20"]
    alrt = labelled(iqtree("treefile", "-m", "HKY+F+G4", "-te", "t", *settled))
    scf = labelled(iqtree("cf.tree", "-t", "t", "--scf", "10000"))
    found = labelled(ours.tree)
    assert len(found) == 9
    # A difference of two such proportions has a standard error of at most 0.7.
    for pair, (test, concordance) in found.items():
        assert concordance == pytest.approx(scf[pair][-1], abs=2.5)
        assert test == pytest.approx(alrt[pair][-1], abs=2.5)
    assert 0 < min(test for test, _ in found.values()) < 50


@needs_iqtree
def test_transfer_support_agrees_with_iqtree(iqtree, tmp_path):
    tree = iqtree("tbe.tree", "-m", "JC", "-b", "8", "--tbe", "--fast")
    ours = transfer_support(tree, heterotree.read_trees(tmp_path / "tbe.tree.boottrees"))
    theirs = {
        s: float(text) for s, text in zip(node_splits(tree), tree.labels, strict=True) if text
    }
    assert ours == pytest.approx(theirs, abs=1e-5)
    assert np.ptp(list(ours.values())) > 0.2
