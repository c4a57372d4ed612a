import csv
import gzip
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from chain_examples import AB, AC, BC, autoregressive

import heterotree
from heterotree import InputError
from heterotree.api.inputs import burnin_count
from heterotree.formats.chains import format_trace_header, format_trace_row


def write_chain(name, seed, count=100, columns=("loglik", "alpha")):
    rng = np.random.default_rng(seed)
    values = autoregressive(rng, count, [0.5] * len(columns)).round(6)
    trees = rng.choice([AB, AC, BC], count, p=[0.7, 0.2, 0.1])
    rows = (format_trace_row(cycle, 0.1, 50, row) for cycle, row in enumerate(values))
    Path(f"{name}.trace").write_text(format_trace_header(columns) + "".join(rows))
    Path(f"{name}.treelist").write_text("\n".join(trees) + "\n")
    return values, trees


def maxdiff(first, second):
    return max(abs(np.mean(first == tree) - np.mean(second == tree)) for tree in (AB, AC, BC))


def figures(result):
    return result.maxdiff, result.means, result.ess, result.record["chains"]


@pytest.fixture
def chains(tmp_path, monkeypatch):
    """The values and trees of two chains in the folder run.bayes."""
    monkeypatch.chdir(tmp_path)
    Path("run.bayes").mkdir()
    return [write_chain(f"run.bayes/chain{number}", number) for number in (1, 2)]


@pytest.mark.parametrize(
    ("burnin", "count"), [(None, 20), (0, 0), (7, 7), (0.29, 29), ("29%", 29), ("1/3", 33)]
)
def test_burn_ins(burnin, count):
    assert burnin_count(burnin, 100) == count


@pytest.mark.parametrize("burnin", [-1, 1.5, "100%", "half", "nan", "inf", "1/0", "0,2", 100])
def test_faulty_burn_ins(burnin):
    with pytest.raises(InputError, match="--burnin"):
        burnin_count(burnin, 100)


@pytest.mark.parametrize(
    ("options", "used"),
    [
        ({}, slice(20, 100)),
        ({"burnin": 10, "every": 3, "last": 70}, slice(12, 70, 3)),
        ({"burnin": "50%", "last": 60}, slice(30, 60)),
        ({"burnin": 0, "last": 5000}, slice(0, 100)),
    ],
)
def test_which_samples_are_used(chains, options, used):
    (first, first_trees), (second, second_trees) = chains
    result = heterotree.diagnose("run.bayes", **options)
    assert result.means["alpha"] == pytest.approx(np.mean([first[used, 1], second[used, 1]]))
    assert result.maxdiff == pytest.approx(maxdiff(first_trees[used], second_trees[used]))
    assert result.record["burnin"] == used.start - (used.step or 1) + 1


@pytest.mark.parametrize(
    "sources",
    [
        ["run.bayes/chain1", "run.bayes/chain2."],
        ["run.bayes/chain1.trace", Path("run.bayes/chain2.treelist")],
        [["run.bayes/chain1.chain", "run.bayes/chain2"]],
        ["run.bayes/chain*"],
        ["run.bayes/", "./run.bayes/chain2"],
        ["run*"],
    ],
)
def test_ways_of_naming_chains(chains, sources):
    for other in ("chain1.chain", "chain1.con.tre", "chain2_sample.ppred", "../run.fasta"):
        Path("run.bayes", other).write_text("something else")
    assert figures(heterotree.diagnose(*sources)) == figures(heterotree.diagnose("run.bayes"))


def test_packed_files_and_files_of_other_names(chains):
    expected = heterotree.diagnose("run.bayes")
    for number in (1, 2):
        shutil.copy(f"run.bayes/chain{number}.trace", f"{number}.log")
        shutil.copy(f"run.bayes/chain{number}.treelist", f"{number}.nwk")
    for path in list(Path("run.bayes").iterdir()):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert figures(heterotree.diagnose("run.bayes/chain1", "run.bayes/chain2.trace.gz")) == figures(
        expected
    )
    traces, trees = heterotree.diagnose("1.log", "2.log"), heterotree.diagnose("1.nwk", "2.nwk")
    assert (traces.ess, traces.maxdiff, traces.tree) == (expected.ess, None, None)
    assert (trees.ess, trees.maxdiff) == ({}, expected.maxdiff)
    assert "parameters alone" in traces.describe()
    assert "trees alone" in trees.describe()


def test_a_run_that_is_being_written(chains):
    expected = figures(heterotree.diagnose("run.bayes"))
    for name, start in (("chain1.trace", "100\t0.1\t50\t-1."), ("chain2.treelist", AB[:9])):
        with Path("run.bayes", name).open("a") as handle:
            handle.write(start)
    assert figures(heterotree.diagnose("run.bayes")) == expected


def test_unequal_chains_give_all_their_trees_and_the_shortest_trace(chains):
    (short, short_trees), (long, long_trees) = chains[0], write_chain("long", 3, 400)
    result = heterotree.diagnose("run.bayes/chain1", "long")
    assert result.maxdiff == pytest.approx(maxdiff(short_trees[20:], long_trees[80:]))
    assert result.means["alpha"] == pytest.approx(np.mean([short[20:, 1], long[20:100, 1]]))


def test_chains_that_have_only_some_things_in_common(chains):
    values, _ = write_chain("other", 3, columns=("loglik", "Nmode", "alpha"))
    Path("other.treelist").unlink()
    result = heterotree.diagnose("run.bayes/chain1", "other")
    assert result.means["alpha"] == pytest.approx(np.mean([chains[0][0][20:, 1], values[20:, 2]]))
    assert (list(result.means), result.maxdiff) == (["loglik", "alpha"], None)
    assert "no tree list for other" in result.warnings[0]
    assert "Not every trace has Nmode" in result.warnings[1]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([], {}, "No chains"),
        (["run.bayes/chain3"], {}, "There is no run.bayes/chain3.* Chains there: chain1, chain2"),
        (["run.bayes/chain1", "run.bayes/chain1.x.trace"], {}, "There is no"),
        (["empty"], {}, "empty holds no .trace"),
        (["data.fasta"], {}, "data.fasta is neither a trace"),
        (["run.bayes"], {"burnin": 100}, "chain1.trace: --burnin 100 leaves none of the 100"),
        (["run.bayes"], {"burnin": 98}, "2 of its 100 samples would be used"),
        (["run.bayes"], {"every": 0}, "--every is 0"),
        (["run.bayes"], {"last": 2.5}, "--last is 2.5"),
        (["run.bayes", "young"], {}, "young.trace: 0 of its 0 samples.*Let the chain run on."),
        (["run.bayes", "taxa"], {}, "Only in tree 21 of taxa.treelist: 'F'"),
        (["weights"], {}, "a summary and not a chain"),
        (["young", "weights"], {}, "no trace for weights and no tree list for young"),
    ],
)
def test_mistakes(chains, sources, options, message):
    Path("empty").mkdir()
    Path("data.fasta").write_text(">A\nACGT\n")
    Path("young.trace").write_text(format_trace_header(["loglik"]))
    write_chain("taxa", 3)
    Path("taxa.treelist").write_text(f"{AB.replace('E', 'F')}\n" * 100)
    Path("weights.treelist").write_text(f"[&W 0.1] {AB}\n" * 10)
    with pytest.raises(InputError, match=message):
        heterotree.diagnose(*sources, **options, out="out")
    assert not Path("out").exists()


def read_table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t"))


def test_the_command_and_its_files(chains, command):
    done = command("diagnose", "run.bayes/", "--json")
    record = json.loads(done.out)
    assert (done.status, done.out) == (0, Path("run.diagnose/result.json").read_text())
    share = np.mean([trees[20:] == AB for _, trees in chains])
    (tree,) = heterotree.read_trees("run.diagnose/tree.nwk")
    assert sorted(float(label) for label in tree.labels if label) == pytest.approx([share, 1], 1e-3)
    rows = read_table("run.diagnose/splits.tsv")
    assert (rows[1]["taxa"], float(rows[1]["frequency"])) == ("A,B", pytest.approx(share))
    sizes = {row["column"]: float(row["ess"]) for row in read_table("run.diagnose/convergence.tsv")}
    assert sizes == pytest.approx(record["ess"], rel=1e-5)


@pytest.mark.parametrize(("count", "converged"), [(40, False), (1000, True)])
def test_an_unconverged_consensus_is_marked(tmp_path, count, converged):
    for seed in (1, 2):
        write_chain(tmp_path / f"chain{seed}", seed, count)
    assert heterotree.diagnose(tmp_path, out=tmp_path / "out").converged == converged
    assert ("provisional" in (tmp_path / "out/tree.nwk").read_text()) != converged


@pytest.mark.parametrize("fixed", [False, True])
def test_a_run_of_bayes_gets_the_figures_that_it_reported(examples, tmp_path, fixed):
    start = {"tree": examples / "simulated.nwk", "fixed_topology": True} if fixed else {}
    options = {"model": "GTR+G4", "keep_sites": "1-60", "cycles": 50, "seed": 1, "threads": 1}
    run = heterotree.bayes(examples / "simulated.fasta", **options, **start, out=tmp_path)
    found = heterotree.diagnose(tmp_path).record
    for key in ("burnin", "maxdiff", "meandiff", "means", "ess", "rel_diff", "rhat", "level"):
        assert found[key] == run.record[key]
    assert found.get("tree") == (None if fixed else run.record["tree"])


def test_asking_again_neither_fails_nor_overwrites(chains, command):
    first = command("diagnose", "run.bayes", "--json").out
    again = command("diagnose", "run.bayes", "--json")
    assert (again.out, again.err) == (first, "")
    other = command("diagnose", "run.bayes", "--burnin", "50")
    assert (other.status, "(burn-in 50)" in other.out, "not saved" in other.err) == (0, True, True)
    assert command("diagnose", "run.bayes", "--burnin", "50", "-o", "run.diagnose").status == 2
    assert Path("run.diagnose/result.json").read_text() == first
    command("diagnose", "run.bayes", "--burnin", "50", "--force")
    assert json.loads(Path("run.diagnose/result.json").read_text())["burnin"] == 50


@pytest.fixture
def reference(data_folder):
    folder = data_folder.parent / "reference/phylobayes"
    if not folder.is_dir():
        pytest.skip("there are no PhyloBayes chains")
    return folder


@pytest.mark.parametrize(
    ("options", "others", "expected"),
    [
        ({"burnin": 100, "last": 200}, [], (0.26, 0.0365235)),
        ({"burnin": 50, "every": 3, "last": 180}, [], (0.232558, 0.0293322)),
        ({}, ["cat-gtr"], (0.526165, 0.0360007)),
    ],
)
def test_figures_of_bpcomp(reference, options, others, expected):
    names = ["cat-f81", "cat-f81-short", *others]
    result = heterotree.diagnose([reference / name for name in names], **options)
    assert (result.maxdiff, result.meandiff) == pytest.approx(expected, rel=5e-6)


def test_figures_of_tracecomp(reference):
    record = heterotree.diagnose(reference / "cat-f81*", burnin=100, last=200).record
    rel_diff = [0.62315, 1.0871, 0.538764, 0.218069, 0.652115, 0.499739]
    assert list(record["rel_diff"].values()) == pytest.approx(rel_diff, rel=5e-5)
    assert [int(size) for size in record["effsize"].values()] == [28, 42, 28, 20, 43, 33]


@pytest.mark.skipif(not shutil.which("bpcomp"), reason="PhyloBayes is not installed")
def test_phylobayes_reads_our_files(chains):
    result = heterotree.diagnose("run.bayes")
    for program in ("bpcomp", "tracecomp"):
        names = ["run.bayes/chain1", "run.bayes/chain2"]
        subprocess.run([program, "-o", "peer", *names], check=True, capture_output=True)
    differences = [float(word) for word in Path("peer.bpdiff").read_text().split()[2::3]]
    assert [result.maxdiff, result.meandiff] == pytest.approx(differences, rel=5e-6)
    gaps = [float(word) for word in Path("peer.contdiff").read_text().split()[5::3]]
    assert list(result.rel_diff.values()) == pytest.approx(gaps, rel=5e-6)
