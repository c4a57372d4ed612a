"""What `bayes` asks of a request, when it stops, and what it reports."""

import json
import shutil
import subprocess

import dendropy
import numpy as np
import pytest
from bayes_runs import SEQUENCES, TREE, outcome, sample, write_fasta
from Bio import Phylo

import heterotree
from heterotree import InputError
from heterotree.data.splits import inner_splits, split_taxa, splits
from heterotree.methods.bayes.schedule import next_check
from heterotree.methods.bayes.storage import load_posterior


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    """Too short to converge, whatever it samples."""
    return sample(tmp_path_factory.mktemp("short"), cycles=50)


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    return sample(tmp_path_factory.mktemp("settled"), model="JC+G4", until="acceptable")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cycles": 10, "until": "good"}, "both say when to stop"),
        ({"cycles": 10, "max_cycles": 20}, "--cycles and --max-cycles"),
        ({"cycles": 0}, "--cycles is 0"),
        ({"max_cycles": 2.5}, "--max-cycles is 2.5"),
        ({"until": "perfect"}, "good or acceptable"),
        ({"chains": 0}, "--chains is 0"),
        ({"chains": 1}, "one chain cannot reach it"),
        ({"threads": 0}, "--threads is 0"),
        ({"cycles": 10, "burnin": 11}, "leaves none"),
        ({"burnin": "most"}, "--burnin is 'most'"),
        ({"precision": "half"}, "single or double"),
        ({"fixed_topology": True}, "Give it with -t"),
        ({"tree": TREE + TREE}, "holds 2"),
        ({"tree": "((ant,bee),cod,dab,eel);", "fixed_topology": True}, "lacks 1 of 2"),
        ({"tree": "((ant,bee),(cod,(dab,fox)));"}, "fox"),
        ({"keep_taxa": "ant,bee"}, "from 3 to"),
        ({"outgroup": "fox"}, "fox"),
        ({"model": "GTR+NH"}, "NH"),
        ({"branch_prior": "gamma"}, "--branch-prior"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        sample(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_unconverged_run_says_so_everywhere(short, capsys):
    assert (short.converged, short.provisional, short.level) == (False, True, "not converged")
    assert "more than 50 samples" in " ".join(short.reasons)
    assert any("provisional" in text and "--cycles 100" in text for text in short.warnings)
    assert all(words in short.describe() for words in ("PROVISIONAL", "Not converged"))
    assert json.loads((short.folder / "result.json").read_text())["provisional"] is True
    path = short.folder / "tree.nwk"
    assert path.read_text().startswith("[provisional")
    assert splits(heterotree.read_trees(path)[0]) == splits(short.tree)
    assert len(dendropy.Tree.get(path=path, schema="newick").leaf_nodes()) == 5
    assert {tip.name for tip in Phylo.read(path, "newick").get_terminals()} == set(SEQUENCES)
    sample(short.folder, cycles=50)
    assert "not converged" in capsys.readouterr().err


def test_a_run_stops_at_the_first_check_that_passes(settled):
    assert (settled.converged, settled.warnings, settled.reasons) == (True, (), ())
    assert "provisional" not in (settled.describe() + (settled.folder / "tree.nwk").read_text())
    checks = [next_check(0)]
    while checks[-1] < settled.cycles:
        checks.append(next_check(checks[-1]))
    assert checks[-1] == settled.cycles
    verdicts = [heterotree.diagnose(settled.folder, last=cycle + 1).converged for cycle in checks]
    assert verdicts == [False] * (len(checks) - 1) + [True]


def test_acceptable_is_not_converged_when_good_was_asked_for(settled, tmp_path):
    out = shutil.copytree(settled.folder, tmp_path / "copy")
    found = sample(out, model="JC+G4", max_cycles=settled.cycles)
    assert (found.cycles, found.level, found.converged) == (settled.cycles, "acceptable", False)
    assert "Not converged" in found.describe()
    assert f"--max-cycles {2 * settled.cycles}" in found.describe()
    assert sample(out, model="JC+G4", cycles=settled.cycles).converged


def test_no_check_falls_within_a_burnin_given_as_a_count():
    found = sample(model="JC+G4", until="acceptable", max_cycles=230, burnin=225)
    assert (found.cycles, found.burnin, found.converged) == (230, 225, False)


def test_diagnose_gives_the_same_figures(short):
    found = heterotree.diagnose(short.folder).record
    for key in ("maxdiff", "meandiff", "means", "ess", "rel_diff", "rhat", "burnin", "tree"):
        assert found[key] == short.record[key]


def test_summaries_are_those_of_the_written_samples(short):
    paths = [short.folder / f"chain{number}" for number in (1, 2)]
    rows = np.array([np.loadtxt(f"{path}.trace", skiprows=1) for path in paths])
    assert rows[:, :, 0].tolist() == [list(range(51))] * 2
    assert short.burnin == 10
    assert list(short.means.values()) == pytest.approx(rows[:, 10:, 3:].mean(axis=(0, 1)))
    assert short.traces["loglik"].tolist() == rows[:, :, 3].tolist()
    assert rows[0, 0, 3] != rows[1, 0, 3]

    trees = [tree for path in paths for tree in heterotree.read_trees(f"{path}.treelist")[10:]]
    topologies = [inner_splits(tree) for tree in trees]
    names = sorted(SEQUENCES)
    expected = {
        ",".join(split_taxa(split, names)): np.mean([split in other for other in topologies])
        for split in set().union(*topologies)
    }
    table = map(str.split, (short.folder / "splits.tsv").read_text().splitlines()[1:])
    assert {row[0]: float(row[1]) for row in table} == pytest.approx(expected, rel=1e-5)
    credible = heterotree.read_trees(short.folder / "credible_set.nwk")
    shares = [topologies.count(inner_splits(tree)) / len(trees) for tree in credible]
    assert [tree.weight for tree in credible] == pytest.approx(shares, rel=1e-5)
    assert sum(shares[:-1]) < 0.95 <= sum(shares)


def test_site_profiles_are_means_over_the_states(short):
    states = [state for chain in short.posterior.states(short.burnin) for state in chain]
    assert [state.cycle for state in states] == [*range(11, 51)] * 2
    expected = np.mean([[s.profiles[k] for k in s.allocation] for s in states], axis=0)
    assert short.site_profiles == pytest.approx(expected)
    table = short.folder / "site_profiles.tsv"
    assert table.read_text().startswith("site\tA\tC\tG\tT\n1\t")
    assert np.loadtxt(table, skiprows=1)[:, 1:] == pytest.approx(expected, rel=1e-5)


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="needs IQ-TREE")
def test_iqtree_reads_the_profiles_and_a_provisional_tree(tmp_path):
    found = sample(tmp_path / "run", cycles=20, tree=TREE, fixed_topology=True)
    line = ["iqtree2", "-s", write_fasta(tmp_path / "genes.fa"), "-m", "F81", "-T", "1"]
    line += ["-te", found.folder / "tree.nwk", "-fs", found.folder / "site_profiles.sitefreq"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "distinct per-site state frequency vectors" in done.stdout


@pytest.mark.skipif(not shutil.which("bpcomp"), reason="needs PhyloBayes")
def test_phylobayes_reads_the_chains(short, tmp_path):
    def compare(program, *window):
        line = [program, "-x", *window, short.folder / "chain1", short.folder / "chain2"]
        done = subprocess.run(line, capture_output=True, text=True, check=True, cwd=tmp_path)
        return {cells[0]: cells[-1] for cells in map(str.split, done.stdout.splitlines()) if cells}

    assert float(compare("bpcomp", "10", "1")["maxdiff"]) == pytest.approx(short.maxdiff, rel=1e-5)
    theirs = compare("tracecomp", "10")
    for name, value in short.record["rel_diff"].items():
        assert float(theirs[name]) == pytest.approx(value, rel=1e-5)


def test_a_fixed_topology_gets_lengths_and_no_support(tmp_path):
    found = sample(tmp_path, cycles=20, tree=TREE, fixed_topology=True, model="HKY+G4")
    wanted = inner_splits(heterotree.parse_trees(TREE)[0])
    trees = heterotree.read_trees(tmp_path / "chain2.treelist")
    assert all(inner_splits(tree) == wanted for tree in [found.tree, *trees])
    assert found.record["tree_length"] == pytest.approx(found.means["length"], rel=1e-5)
    assert (set(found.tree.labels), found.tree.rooted) == ({""}, False)
    assert (found.maxdiff, found.site_profiles) == (None, None)
    assert not {"splits.tsv", "site_profiles.tsv"} & {path.name for path in tmp_path.iterdir()}


def test_chains_start_from_a_given_tree_pruned_to_the_kept_taxa(tmp_path):
    sample(tmp_path, cycles=1, tree="((ant,cod),(bee,(dab,eel)));", drop_taxa="eel")
    wanted = inner_splits(heterotree.parse_trees("((ant,cod),bee,dab);")[0])
    for name in ("chain1.treelist", "chain2.treelist"):
        assert inner_splits(heterotree.read_trees(tmp_path / name)[0]) == wanted


def test_three_taxa_with_awkward_names_and_one_chain(tmp_path):
    names = ["it's (odd)", "a;b [c]", "Écho 1"]
    sequences = dict(zip(names, SEQUENCES.values(), strict=False))
    sample(tmp_path / "extended", sequences, cycles=5, chains=1)
    found = sample(tmp_path / "extended", sequences, cycles=12, chains=1)
    sample(tmp_path / "whole", sequences, cycles=12, chains=1)
    assert set(found.tree.names) == set(names)
    assert outcome(tmp_path / "extended") == outcome(tmp_path / "whole")
    assert "1 chain of 12 cycles" in found.describe()


def test_the_seed_alone_decides_the_samples(short):
    backwards = sample(sequences=dict(reversed(SEQUENCES.items())), cycles=50)
    assert (backwards.means, backwards.newick) == (short.means, short.newick)
    assert backwards.folder is None
    assert backwards.site_profiles.tolist() == short.site_profiles.tolist()
    assert sample(cycles=50, seed=6).means != short.means


@pytest.mark.parametrize(
    "options", [{"partial_ambiguity": True}, {"branch_prior": "exp:0.01"}, {"precision": "double"}]
)
def test_options_reach_the_sampler(short, options):
    assert sample(cycles=3, **options).traces["loglik"][0, 3] != short.traces["loglik"][0, 3]


def test_the_stored_analysis_needs_no_input_file(tmp_path):
    matrix = tmp_path / "rates.dat"
    lower = "\n".join(" ".join(str(1 + row % 3) for _ in range(row)) for row in range(1, 20))
    matrix.write_text(f"{lower}\n\n{' '.join(['0.05'] * 20)}\n")
    options = {"model": f"CAT-{matrix}+G4", "alphabet": "protein", "keep_sites": "3-20"}
    found = sample(tmp_path / "run", cycles=2, **options)
    assert "matrix" in found.record["inputs"]
    matrix.unlink()
    stored = load_posterior(tmp_path / "run")
    assert stored.alignment.sequences()["ant"] == SEQUENCES["ant"][2:20]
    assert repr(stored.model) == repr(found.posterior.model)
    assert stored.digest == found.posterior.digest


@pytest.mark.parametrize("options", [{}, {"max_cycles": 10**8}])
def test_by_default_as_many_chains_run_at_once_as_fit(options, monkeypatch):
    monkeypatch.setattr("heterotree.methods.bayes.plan.available_cpus", lambda: 8)
    for limit, processes in ((600, 1), (900, 2)):
        monkeypatch.setenv("HETEROTREE_MEGABYTES", str(limit))
        plan = sample(dry_run=True, threads=None, **options)
        assert plan.record["processes"] == processes
        assert plan.megabytes <= limit


def test_a_dry_run_plans_and_writes_nothing(tmp_path):
    plan = sample(tmp_path / "out", dry_run=True, threads=5, max_cycles=1000)
    assert "2 chains until convergence is good, or to cycle 1,000" in plan.steps[0]
    assert plan.threads == 4
    assert plan.seconds < sample(dry_run=True, threads=5).seconds
    assert not (tmp_path / "out").exists()


def test_the_command(command, tmp_path, short):
    line = ["bayes", write_fasta(tmp_path / "genes.fa"), "-m", "CAT-F81+G4", "--seed", 5]
    done = command(*line, "--cycles", 50, "--json")
    assert (done.status, json.loads(done.out)["means"]) == (0, short.means)
    assert done.out == (tmp_path / "genes.bayes/result.json").read_text()
    assert "Not converged" in command(*line, "--cycles", 50).out
    assert command(*line, "--until", "soon").status == 2
