import json
import os
import threading

import dendropy
import numpy as np
import pytest

import heterotree
from heterotree import DistanceMatrix, InputError, distance
from heterotree.data.splits import inner_splits
from heterotree.methods.distance import analysis
from heterotree.statistics.resampling import Resampler

GAPPY = {
    "left": "ACGTACGTAAGGCCTTACGTACGTAAGGCCTT" + "-" * 32,
    "right": "-" * 32 + "ACGTACGTAAGGCCTTACGTACGTAAGGCCTA",
    "both": "ACGTACGTAAGGCCTTACGTACGTAAGGCCTC" * 2,
    "other": "ACGTACGTAAGGCCTTACGTACGTAAGGCGGC" * 2,
    "wild": "CATGCATGCCTTAAGGCATGCATGCCTTAAGG" + "-" * 32,
}
UNALIGNED = {"a": "MKVLEFGHIWKRSTAAQ", "b": "MKVLEFGHIWKRS", "c": "MRVLDFGHIWKRSTA"}


@pytest.fixture(scope="module")
def fasta(examples):
    return examples / "simulated.fasta"


@pytest.fixture(scope="module")
def alignment(fasta):
    return heterotree.read_alignment(fasta).alignment


def test_the_command_writes_a_matrix_that_gives_the_same_tree(command, fasta, tmp_path):
    options = ["--method", "K2P", "--gamma", 0.8, "--builder", "bionj", "--outgroup", "t19,t20"]
    record = json.loads(command("distance", fasta, *options, "--json").out)
    folder = tmp_path / "simulated.distance"
    assert (record["method"], record["rooted"]) == ("k80", True)
    assert (folder / "tree.nwk").read_text() == record["tree"] + "\n"
    sides = dendropy.Tree.get(data=record["tree"], schema="newick").seed_node.child_nodes()
    assert {leaf.taxon.label for leaf in sides[1].leaf_iter()} == {"t19", "t20"}
    matrix = heterotree.read_matrix(folder / "distances.phy")
    assert list(matrix.names) == record["names"]
    assert matrix.values == pytest.approx(np.array(record["distances"]), abs=1e-10)

    again = json.loads(command("distance", folder / "distances.phy", *options[4:], "--json").out)
    trees = heterotree.parse_trees(record["tree"] + again["tree"])
    assert inner_splits(trees[0]) == inner_splits(trees[1])
    assert "finished" in command("distance", fasta, *options).err


def test_the_defaults_suit_the_data(alignment, examples):
    found, true = distance(alignment), heterotree.read_trees(examples / "simulated.nwk")[0]
    assert found.method == "tn93"
    assert len(inner_splits(found.tree) - inner_splits(true)) <= 1
    assert distance(alignment, recode="ry").method == "f81"
    assert distance({name: row[:13] for name, row in UNALIGNED.items()}).record["model"] == "LG"
    assert distance(UNALIGNED).method in heterotree.methods.distance.free.METHODS


def test_filters_and_recoding_come_before_the_distances(alignment):
    chosen = distance(alignment, method="p", recode="ry", keep_sites="1-300", keep_taxa="t03,t09")
    bases = alignment.codes[[2, 8], :300]
    assert chosen.names == ("t03", "t09")
    assert chosen.distances[0, 1] == pytest.approx(np.mean(bases[0] % 2 != bases[1] % 2))


def test_several_files_are_genes_or_genomes(alignment, tmp_path):
    for folder in ("genes", "genomes"):
        (tmp_path / folder).mkdir()
    for half, sites in enumerate(np.arange(1000).reshape(2, -1)):
        text = heterotree.format_alignment(alignment.take_sites(sites), "fasta")
        (tmp_path / "genes" / f"{half}.fa").write_text(text)
    for name, row in list(alignment.sequences().items())[:4]:
        (tmp_path / "genomes" / f"{name}.fa").write_text(f">chromosome\n{row}\n")
    assert distance(tmp_path / "genes").newick == distance(alignment).newick
    plan = distance(tmp_path / "genomes", dry_run=True)
    assert plan.record["method"] in heterotree.methods.distance.free.METHODS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
@pytest.mark.parametrize("text", ["2\na\nb 0.25\n", ">a\nACGT\n>b\nACGA\n"])
def test_a_pipe_is_read_once(text, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(text,), daemon=True).start()
    assert distance(pipe, method="p" if ">" in text else None).distances[0, 1] == 0.25


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_gets_the_warnings_of_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(">a\nACGT\n>b\n...A\n",), daemon=True).start()
    found = distance(pipe, method="p")
    assert found.warnings == ("Dots were read as copies of the first sequence.",)
    assert found.record["data"]["format"] == "fasta"


def test_undefined_pairs_are_named_and_filled_in():
    found = distance(GAPPY, method="jc69")
    assert found.saturated == [("both", "wild"), ("left", "wild"), ("other", "wild")]
    assert found.unknown == [("left", "right"), ("right", "wild")]
    assert any("Saturated" in text and "left and wild" in text for text in found.warnings)
    assert any("neighbours" in text and "left and right" in text for text in found.warnings)
    d = found.distances
    assert d[0, 4] == 1
    assert 0 <= d[0, 1] <= d[0, 2] + d[1, 2]
    assert distance(GAPPY, method="jc69", undefined=7).distances[0, [1, 4]].tolist() == [7, 7]
    with pytest.raises(InputError, match=r"saturated: both and wild.*no site.*left and right"):
        distance(GAPPY, method="jc69", undefined="refuse")


def test_a_few_shared_sites_that_all_differ_are_not_saturation():
    rows = {**GAPPY, "right": "-" * 30 + "AA" + GAPPY["right"][32:]}
    found = distance(rows, method="jc69", drop_taxa="wild")
    assert (found.saturated, found.unknown) == ([], [("left", "right")])


@pytest.mark.parametrize("method", ["tn93", "gg95", "logdet", "ds", "f81", "hky"])
@pytest.mark.parametrize("row", ["AAAAAA", "------", "ACACAC"])
def test_data_with_nothing_to_say_still_give_a_tree(method, row):
    rows = {"a": row, "b": row, "c": row, "d": "NNNNNN"}
    found = distance(rows, method=method, alphabet="dna", support="bootstrap", replicates=2)
    assert np.isfinite(found.tree.lengths[:-1]).all()
    assert found.support.branches[0].values == {"bootstrap": 0}


def test_a_given_matrix_is_left_as_it_was():
    values = np.array([[0, 0, 0, 0], [3, 0, 0, 0], [7, 8, 0, 0], [8, np.nan, 5, 0]])
    for given in (values, values + values.T):
        before = given.copy()
        found = distance(DistanceMatrix(tuple("abcd"), given))
        np.testing.assert_array_equal(given, before)
        assert found.unknown == [("b", "d")]
        assert found.distances[1, 3] == 9
    assert distance(found.matrix, drop_taxa="a").newick == "(b:6,c:2,d:3);"


def test_negative_lengths_stay_unless_asked():
    matrix = DistanceMatrix(tuple("abc"), np.array([[0, 1, 1], [1, 0, 4], [1, 4, 0]]))
    assert distance(matrix).newick == "(a:-1,b:2,c:2);"
    assert distance(matrix, nonnegative=True).newick == "(a:0,b:2,c:2);"


def test_a_large_matrix_is_left_to_its_file(tmp_path):
    places = np.random.default_rng(0).random(501)
    matrix = DistanceMatrix(tuple(map(str, range(501))), np.abs(places - places[:, None]))
    for _ in range(2):
        found = distance(matrix, builder="none", out=tmp_path)
        assert not {"distances", "tree"} & found.record.keys()
        np.testing.assert_allclose(found.distances, matrix.values, rtol=0, atol=1e-10)
    with pytest.raises(InputError, match="built no tree"):
        found.tree  # noqa: B018


def test_ml_under_a_fixed_model_is_the_closed_form(alignment):
    closed = distance(alignment, method="jc69").distances
    assert distance(alignment, model="JC").distances == pytest.approx(closed, rel=1e-7)
    rates = distance(alignment, model="JC", gamma=0.5)
    assert rates.record["fixed_model"] == "JC+G4{0.5}"
    assert (rates.distances >= closed).all()


def test_ml_estimates_what_the_model_leaves_open(alignment):
    found = distance(alignment, model="HKY+F+G4")
    fitted = heterotree.fit(alignment, tree=found.tree, model="HKY+F+G4", threads=1).parameters
    for key in ("exchangeabilities", "rates"):
        assert found.record["parameters"][key] == pytest.approx(fitted[key], rel=0.02)
    fixed = distance(alignment, model=found.record["fixed_model"])
    assert fixed.distances == pytest.approx(found.distances, rel=1e-8)

    # With two taxa the estimates are those of the pair, which K80 has in closed form.
    pair = alignment.take_taxa([0, 12])
    closed = distance(pair, method="k80").distances
    assert distance(pair, model="K80").distances == pytest.approx(closed, rel=1e-3)


def test_asc_puts_back_the_constant_sites():
    tree = heterotree.random_tree(8, height=0.15, seed=1)
    whole = heterotree.simulate(tree, "JC", sites=20_000, seed=1).alignment
    truth = distance(whole, model="JC").distances
    found = distance(whole, model="JC+ASC", keep_sites="variable").distances
    assert found == pytest.approx(truth, rel=0.08)  # about four standard errors
    assert distance(whole, model="JC", keep_sites="variable").distances.sum() > 2 * truth.sum()


@pytest.mark.parametrize("builder", ["nj", "upgma"])
@pytest.mark.parametrize("scheme", ["bootstrap", "jackknife"])
def test_support_counts_the_trees_of_resampled_alignments(alignment, scheme, builder):
    short, options = alignment.take_sites(np.arange(200)), {"builder": builder, "method": "tn93"}
    found = distance(short, support=scheme, replicates=10, seed=4, **options)
    counts = Resampler(200, 4)
    sites = (np.arange(200).repeat(counts.weights(k, scheme).astype(int)) for k in range(10))
    trees = [inner_splits(distance(short.take_sites(each), **options).tree) for each in sites]
    expected = [10 * sum(split in tree for tree in trees) for split in inner_splits(found.tree)]
    assert sorted(branch.values[scheme] for branch in found.support.branches) == sorted(expected)
    assert min(expected) < 50 < max(expected)


def test_identical_sequences_support_no_grouping_among_themselves(alignment):
    rows = dict(list(alignment.sequences().items())[::5])
    rows |= {"copy1": rows["t01"], "copy2": rows["t01"]}
    found = distance(rows, method="logdet", support="bootstrap", replicates=20, seed=1)
    by_size = {
        len(b.taxa): b.values["bootstrap"]
        for b in found.support.branches
        if {*b.taxa} <= {"t01", "copy1", "copy2"}
    }
    assert by_size == {2: 0, 3: 100}


def test_one_seed_gives_one_result_even_if_interrupted(alignment, tmp_path, monkeypatch):
    options = {"support": "tbe,bootstrap", "replicates": 120, "seed": 1}
    whole = distance(alignment, threads=1, **options)
    backwards = distance(alignment.take_taxa(np.arange(20)[::-1]), threads=2, **options)
    assert backwards.newick == whole.newick

    trees, started = analysis._Replicator.trees, []

    def stopping_once(self, task):
        started.append(task[1].start)
        if len(started) == 2:
            raise KeyboardInterrupt
        return trees(self, task)

    monkeypatch.setattr(analysis._Replicator, "trees", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        distance(alignment, out=tmp_path, threads=1, **options)
    assert distance(alignment, out=tmp_path, threads=1, **options).newick == whole.newick
    assert started.count(0) == 1
    assert len(heterotree.read_trees(tmp_path / "bootstrap_trees.nwk")) == 120


def test_stop_codons_and_the_genetic_code():
    rows = {"a": "ATGTGAGGGCCCAAA", "b": "ATGTGGGGGCCCAAA"}
    standard = distance(rows, method="ds")
    assert standard.distances[0, 1] == 0
    assert any("Stop codons inside a (1)" in text for text in standard.warnings)
    assert distance(rows, method="ds", code="vertebrate-mitochondrial").distances[0, 1] > 0


def test_a_dry_run_writes_nothing(command, fasta, tmp_path):
    done = command("distance", fasta, "-m", "GTR+G4", "--support", "jackknife", "--dry-run")
    assert done.status == 0
    assert all(word in done.out for word in ("Estimate the values", "jackknife", "distances.phy"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "nj"}, "use --builder nj"),
        ({"method": "kimura"}, "not for these data, which are DNA"),
        ({"method": "k80", "recode": "ry"}, "not for these data"),
        ({"method": "logdet", "gamma": 1}, "no gamma correction"),
        ({"gamma": 0}, "must be a shape"),
        ({"method": "jc69", "model": "GTR"}, "-m is for --method ml"),
        ({"model": "GTR+NH"}, "a pair of taxa has no tree"),
        ({"model": "GTR+G4", "gamma": 1}, "GTR"),
        ({"code": 2}, "--code is for"),
        ({"method": "dn", "keep_sites": "1-100,104-303"}, "needs whole codons"),
        ({"method": "p", "k": 3}, "-k is for alignment-free methods"),
        ({"method": "acs", "support": "bootstrap"}, "--support needs the sites"),
        ({"method": "acs", "keep_sites": "1-9"}, "--keep-sites needs the sites"),
        ({"support": "ufboot"}, "takes bootstrap, tbe and jackknife"),
        ({"builder": "upgma", "outgroup": "t01"}, "takes no --outgroup"),
        ({"builder": "none", "support": "tbe"}, "need a tree"),
        ({"builder": "me"}, "must be nj"),
        ({"undefined": "-2"}, "estimate, refuse or a distance"),
        ({"keep_taxa": "t01"}, "from 2 to"),
        ({"drop_taxa": "t01", "outgroup": "t01"}, "removes"),
        ({"scheduler": "scheduler.json"}, "would be sent nothing"),
    ],
)
def test_refusals_come_before_any_folder(alignment, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        distance(alignment, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_refusals_that_depend_on_the_input():
    matrix = DistanceMatrix(("a", "b"), np.array([[0, 1], [1, 0]]))
    for options in ({"method": "p"}, {"support": "bootstrap"}, {"recode": "ry"}, {"k": 2}):
        with pytest.raises(InputError, match="the input is a matrix"):
            distance(matrix, **options)
    with pytest.raises(InputError, match="Give it as DistanceMatrix"):
        distance(matrix.values)
    with pytest.raises(InputError, match="Scale them down"):
        distance(DistanceMatrix(matrix.names, matrix.values * 1e300))
    with pytest.raises(InputError, match=r"look unaligned.*leave out --method"):
        distance(UNALIGNED, method="poisson")
    with pytest.raises(InputError, match="the sequences are not aligned"):
        distance(UNALIGNED, gamma=1)
    with pytest.raises(InputError, match="most sequences have 64 sites"):
        distance({**GAPPY, "both": GAPPY["both"][:50]})
    with pytest.raises(TypeError, match="methd"):
        distance(GAPPY, methd="p")


def test_absent_states_matter_only_to_a_model():
    rows = {"a": "AACCAC", "b": "AACCAA", "c": "ACCCAC", "d": "ACCCAA"}
    assert not distance(rows, method="p").warnings
    assert not heterotree.parsimony(rows).warnings
    assert "never occur" in distance(rows, method="ml", model="JC").warnings[0]


def test_two_taxa_have_no_branch_to_support():
    found = distance({"a": "ACGTAC", "b": "ACGTAA"}, method="p", support="bootstrap", replicates=2)
    assert "A tree of 2 taxa has no inner branch to support." in found.warnings


@pytest.mark.parametrize("method", ["p", "euclidean"])
def test_a_matrix_that_cannot_fit_is_refused_before_it_is_made(method, tmp_path, monkeypatch):
    monkeypatch.setenv("HETEROTREE_MEGABYTES", "500")
    rows = {f"t{number}": "ACGTACGTAC" for number in range(8000)}
    with pytest.raises(InputError, match="MB of memory"):
        heterotree.distance(rows, method=method, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
