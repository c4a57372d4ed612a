import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
from parsimony_twins import SHORT_CUTS, WEIGHTED, random_alignment

import heterotree
from heterotree import InputError, parsimony
from heterotree.data.alphabet import PROTEIN, state_alphabet
from heterotree.data.splits import inner_splits
from heterotree.data.tree_edit import unroot
from heterotree.runs import executor
from heterotree.runs.reporter import Reporter
from heterotree.statistics.node_splits import collapse

SMALL = {"a": "AAAAC", "b": "AAACC", "c": "CCAAG", "d": "CCCAG", "e": "CCCCT"}
TREE = "(a,b,(c,(d,e)));"
MORPHOLOGY = {"a": "000", "b": "000", "c": "221", "d": "221"}

PHANGORN = """
suppressMessages(library(phangorn))
for (name in commandArgs(TRUE)) {
  levels <- strsplit(readLines(paste0(name, ".costs"))[1], " ")[[1]]
  rows <- read.table(paste0(name, ".rows"), row.names = 1, colClasses = "character")
  rows <- as.matrix(rows)
  data <- switch(name, dna = phyDat(rows, "DNA"), protein = phyDat(rows, "AA"),
                 phyDat(rows, "USER", levels = levels, ambiguity = c("?", "-")))
  cost <- unname(as.matrix(read.table(paste0(name, ".costs"), skip = 1)))
  for (tree in read.tree(paste0(name, ".nwk"))) {
    sites <- sankoff(tree, data, cost, site = "site")[attr(data, "index")]
    cat(sprintf("%.12g", c(sankoff(tree, data), CI(tree, data), RI(tree, data), sites)), "\\n")
  }
}
"""


def write_costs(path, states, matrix):
    path.write_text("\n".join(" ".join(map(str, row)) for row in [states, *matrix.tolist()]) + "\n")
    return path


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def rough():
    """Data with many local optima and equally short trees."""
    return random_alignment(np.random.default_rng(5), 24, 40)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_lengths_and_indices_match_phangorn(tmp_path):
    rng, ours = np.random.default_rng(1), []
    steps = np.triu(rng.integers(1, 9, (20, 20)), 1)
    cases = {
        "dna": (random_alignment(rng, 15, 200, vague=0.03), WEIGHTED),
        "protein": (random_alignment(rng, 15, 100, PROTEIN, vague=0), steps + steps.T),
        "states": (random_alignment(rng, 15, 100, state_alphabet("0123")), SHORT_CUTS),
    }
    for name, (alignment, matrix) in cases.items():
        costs = write_costs(tmp_path / f"{name}.costs", alignment.alphabet.states, matrix)
        rows = (" ".join([taxon, *row]) + "\n" for taxon, row in alignment.sequences().items())
        (tmp_path / f"{name}.rows").write_text("".join(rows))
        tree = unroot(parsimony(alignment, seed=1, swap="none", runs=1).tree)
        trees = [tree, collapse(tree, rng.random(tree.num_nodes) < 0.5)]
        (tmp_path / f"{name}.nwk").write_text(
            "\n".join(map(heterotree.format_newick, trees)) + "\n"
        )
        for tree in trees:
            equal, weighted = (parsimony(alignment, tree=tree, costs=c) for c in (None, costs))
            assert weighted.length == weighted.site_steps.sum()
            ours.append([equal.length, equal.consistency_index, equal.retention_index])
            ours[-1] += weighted.site_steps.tolist()
    (tmp_path / "run.R").write_text(PHANGORN)
    run = subprocess.run(["Rscript", "run.R", *cases], cwd=tmp_path, capture_output=True, text=True)
    if "no package called" in run.stderr:
        pytest.skip("phangorn is not installed")
    assert run.returncode == 0, run.stderr
    for figures, line in zip(ours, run.stdout.splitlines(), strict=True):
        assert figures == pytest.approx(list(map(float, line.split())), rel=1e-10)


@pytest.mark.parametrize(("name", "pratchet"), [("d150.phy.gz", 8470), ("d354.phy", 978)])
def test_the_default_search_is_no_worse_than_phangorns_ratchet(data_folder, name, pratchet):
    assert parsimony(data_folder / "raxml" / name, seed=1).length <= pratchet


def test_a_small_search_by_hand(tmp_path):
    result = parsimony(SMALL, seed=1, out=tmp_path, ancestral=True)
    assert (result.length, result.site_steps.tolist()) == (7, [1, 1, 1, 2, 2])
    assert (result.consistency_index, result.retention_index) == (6 / 7, 4 / 5)
    assert [inner_splits(tree) for tree in result.trees] == [{0b11100, 0b11000}]
    assert result.tree.lengths[:-1].sum() == 7
    branches = {row["taxa"]: row for row in table(tmp_path / "branch_steps.tsv")}
    assert [branches["a,b"][key] for key in ("steps", "least", "most")] == ["3", "3", "3"]
    assert result.ancestors == {"Node1": "CCCAG", "Node2": "CCAAG", "Node3": "AAAAC"}
    changes = [list(row.values()) for row in table(tmp_path / "changes.tsv")]
    assert len(changes) == 7
    assert ["Node2", "Node1", "3", "A", "C"] in changes
    assert table(tmp_path / "site_steps.tsv")[3] == dict(
        zip(
            ["site", "steps", "least", "most", "consistency", "retention"],
            ["4", "2", "1", "2", "0.5", "0"],
            strict=True,
        )
    )
    again = parsimony(SMALL, out=tmp_path, ancestral=True)
    assert (again.record, again.ancestors) == (result.record, result.ancestors)
    assert again.site_steps.tolist() == result.site_steps.tolist()
    assert inner_splits(again.trees[0]) == inner_splits(again.consensus()) == {0b11100, 0b11000}


@pytest.mark.parametrize(("rule", "states"), [("acctran", "CC"), ("deltran", "AA")])
def test_ambiguous_changes_go_early_or_late_from_the_outgroup(tmp_path, rule, states):
    rows = {"a": "A", "b": "C", "c": "C", "y": "A", "z": "A"}
    options = {"outgroup": "z", "ancestral": True, "reconstruction": rule, "out": tmp_path}
    result = parsimony(rows, tree="((a,b),c,(y,z));", **options)
    assert result.tree.rooted
    assert "".join(sorted(result.ancestors.values())) == "A" + states
    assert sorted(row["possible"] for row in table(tmp_path / "ancestral.tsv")) == ["A", "AC", "AC"]


def test_given_trees_are_measured_with_their_polytomies(tmp_path):
    trees = ["(a,b,c,d,e);", "((a,b),(c,(d,e)));", "((a,b),c,d,e);"]
    result = parsimony(SMALL, tree=trees, out=tmp_path)
    assert (result.lengths, result.record["best"], result.length) == ([11, 7, 8], 2, 7)
    assert [row["length"] for row in table(tmp_path / "tree_lengths.tsv")] == ["11", "7", "8"]
    assert "Tree 2: 7 (best)" in result.describe()
    assert parsimony(SMALL, tree=TREE, drop_taxa="e", keep_sites="3-5").length == 3


def test_costs_and_gaps():
    rows = {"a": "AA-", "b": "AA-", "c": "GCA", "d": "GCA"}
    options = [{}, {"gaps": "state"}, {"costs": "transversion"}, {"recode": "ry"}]
    options += [{"costs": "Transversion:2.5"}, {"costs": "transversion:3", "gaps": "state"}]
    assert [parsimony(rows, **each).length for each in options] == [2, 3, 1, 1, 3.5, 7]
    assert set(parsimony(rows, gaps="state", ancestral=True).ancestors.values()) == {"AA-", "GCA"}


def test_a_free_change_is_not_invented():
    result = parsimony(
        dict.fromkeys("abcd", "G") | {"e": "N"}, costs="transversion", ancestral=True
    )
    assert result.ancestors == {"Node1": "G"}


def test_ordered_sites_are_numbered_as_in_the_input():
    options = [{}, {"ordered": "all"}, {"ordered": "2-3"}, {"ordered": "1", "keep_sites": "2-3"}]
    assert [parsimony(MORPHOLOGY, **each).length for each in options] == [3, 5, 4, 2]


def test_a_cost_file_may_order_its_states_freely(tmp_path):
    order = [3, 0, 2, 1]
    costs = write_costs(tmp_path / "costs", "UAGC", WEIGHTED[np.ix_(order, order)])
    assert parsimony(SMALL, costs=costs).length == parsimony(SMALL, costs="transversion:2.5").length


def test_a_nexus_files_types_weights_and_gap_mode_apply(tmp_path):
    data = "#NEXUS begin data; dimensions ntax=4 nchar=3; format datatype=standard gap=- symbols="
    data += '"012"; matrix\na 000\nb 0-2\nc 2-0\nd 202\n; end;'

    def run(commands, **options):
        (tmp_path / "m.nex").write_text(f"{data}\nbegin assumptions; {commands} end;")
        return parsimony(tmp_path / "m.nex", **options)

    given = {"tree": "(a,b,(c,d));"}
    assert run("", **given).length == 1 + 0 + 2
    assert run("typeset * t = ord: 3;", **given).length == 1 + 0 + 4
    assert run("typeset * t = ord: 3;", ordered="none", **given).length == 3
    assert run("options gapmode=newstate;", **given).length == 1 + 2 + 2
    assert run("options gapmode=newstate;", gaps="missing", **given).length == 3
    both = run("typeset * t = ord: 3; wtset * w = 5: 1, 3: 3;", **given)
    assert (both.length, both.site_steps.tolist()) == (5 + 0 + 12, [1, 0, 4])
    assert (both.record["informative_sites"], both.warnings) == (2, ())
    for heavy, group in ((1, "c,d"), (3, "b,d")):
        found = run(f"wtset * w = 9: {heavy};", seed=1)
        assert found.length == 9 + 2
        assert heterotree.tree.compare(found.tree, split=group).named_splits[group]["missing"] == 0
    assert run("wtset * w = 999: 1, 1000: 3;", seed=1).length == 1000 + 2 * 999
    with pytest.raises(InputError, match="must be whole"):
        run("wtset * w = 0.5: 1;")
    with pytest.raises(InputError, match=r"type irrev.*--ordered none"):
        run("typeset * t = irrev: 1;")


def test_a_search_that_cannot_fit_is_refused_before_it_starts(tmp_path, monkeypatch):
    monkeypatch.setenv("HETEROTREE_MEGABYTES", "100")
    with pytest.raises(InputError, match="MB of memory"):
        parsimony(MORPHOLOGY, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_costs_are_needed_only_for_the_states_in_use(tmp_path):
    data = "#NEXUS begin data; dimensions ntax=4 nchar=2; format datatype=standard symbols="
    (tmp_path / "m.nex").write_text(f'{data}"0~9"; matrix\na 00\nb 1?\nc 20\nd {{02}}2\n; end;')
    costs = write_costs(tmp_path / "costs", "012", np.array([[0, 2, 4], [2, 0, 3], [4, 3, 0]]))
    result = parsimony(tmp_path / "m.nex", tree="(a,b,(c,d));", costs=costs, ancestral=True)
    assert result.site_steps.tolist() == [5, 4]
    assert set("".join(result.ancestors.values())) <= set("012")
    with pytest.raises(InputError, match="no costs for 3"):
        parsimony({"a": "0", "b": "1", "c": "{23}"}, costs=costs)


def test_a_state_that_only_the_costs_have_is_named_or_declared(tmp_path):
    hub = np.array([[0, 2, 2, 1], [2, 0, 2, 1], [2, 2, 0, 1], [1, 1, 1, 0]])
    costs = write_costs(tmp_path / "costs", "0123", hub)
    result = parsimony({"a": "0", "b": "1", "c": "2"}, costs=costs)
    assert result.length == 4
    assert any("costs of 3" in text and "SYMBOLS" in text for text in result.warnings)
    data = "#NEXUS begin data; dimensions ntax=3 nchar=1; format datatype=standard symbols="
    (tmp_path / "m.nex").write_text(f'{data}"0123"; matrix\na 0\nb 1\nc 2\n; end;')
    assert parsimony(tmp_path / "m.nex", costs=costs).length == 3


def test_an_outgroup_resolves_no_polytomy():
    rows = {"a": "AAG", "b": "AAG", "c": "AAG", "d": "CCG", "e": "CCT"}
    result = parsimony(rows, outgroup="a,b")
    for tree in (result.tree, *result.trees, result.consensus(), result.consensus("extended")):
        assert inner_splits(tree) == {0b11000}
    assert result.tree.rooted
    assert any("polytomy. It is rooted on 'a'" in text for text in result.warnings)


def test_an_outgroup_adds_no_group_to_the_consensus():
    rows = {"a": "AA", "b": "AC", "c": "CA", "d": "CC"}
    result = parsimony(rows, outgroup="a,b", exact=True, seed=1)
    assert len(result.trees) == 2
    assert result.record["consensus"]["strict"] == "(a,(b,c,d));"
    assert any("strict consensus" in text for text in result.warnings)


def test_the_report_says_how_changes_were_counted(tmp_path):
    parsimony(MORPHOLOGY, ordered="1-2", swap="none", out=tmp_path)
    text = (tmp_path / "report.html").read_text()
    assert "with no moves. Sites 1-2 had ordered states. Gaps counted as missing data." in text


def test_equally_short_trees_keep_their_length_and_stop_at_the_cap(rough):
    result = parsimony(rough, seed=1, max_trees=5)
    assert parsimony(rough, tree=result.trees).lengths == result.lengths == [result.length] * 5
    each = [frozenset(inner_splits(tree)) for tree in result.trees]
    assert len(set(each)) == 5
    assert inner_splits(result.consensus()) == frozenset.intersection(*each)
    assert any("stops at 5" in text for text in result.warnings)


@pytest.mark.parametrize("taxa", [3, 4, 30])
@pytest.mark.parametrize("options", [{}, {"exact": True}, {"start": "star"}])
def test_data_without_information_give_a_star(taxa, options):
    rows = {f"t{taxon}": "AC" if taxon else "AG" for taxon in range(taxa)}
    result = parsimony(rows, **options)
    assert (result.length, result.retention_index, len(result.trees)) == (1, None, 1)
    assert not inner_splits(result.tree)


def test_a_search_can_start_from_given_trees():
    options = {"start": "(a,c,(b,(d,e)));", "ratchet": 0}
    assert parsimony(SMALL, **options, swap="none").length == 10
    assert parsimony(SMALL, **options, swap="nni").length == 7


def test_one_seed_gives_one_result(rough, monkeypatch):
    options = {"seed": 3, "support": "bootstrap,tbe", "replicates": 6, "ancestral": True}
    first = parsimony(rough, threads=1, **options)
    monkeypatch.setattr(executor, "WORTH_WORKERS", 0)
    second = parsimony(rough.take_taxa(np.arange(24)[::-1]), threads=2, **options)
    assert (first.newick, first.ancestors) == (second.newick, second.ancestors)
    assert first.record["consensus"] == second.record["consensus"]


@pytest.mark.parametrize(
    ("method", "chance", "exact"),
    [("bootstrap", 1 - 0.9**10, False), ("jackknife", 0.5, False), ("jackknife", 0.5, True)],
)
def test_a_branch_is_supported_as_often_as_its_one_site_is_drawn(method, chance, exact):
    rows = {name: state + "G" * 9 for name, state in zip("abcd", "AACC", strict=True)}
    options = {"support": method, "replicates": 300, "exact": exact, "seed": 1, "threads": 1}
    (branch,) = parsimony(rows, tree="(a,b,(c,d));", **options).support.branches
    assert branch.values[method] / 100 == pytest.approx(chance, abs=3.3 * (0.25 / 300) ** 0.5)


@pytest.mark.parametrize(
    "stage", ["Run 2", "Best run", "Equally short trees", "Jackknife replicates"]
)
def test_a_resumed_run_equals_an_unbroken_one(rough, tmp_path, monkeypatch, stage):
    options = {"seed": 2, "ratchet": 2, "support": "jackknife", "replicates": 4, "threads": 1}
    whole, stages = parsimony(rough, **options), []

    def interrupt(self, now, done, total, detail=""):
        stages.append(now)
        if now == stage and stages.count(now) == (1 if now.startswith("Equal") else 2):
            raise KeyboardInterrupt

    monkeypatch.setattr(Reporter, "progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        parsimony(rough, out=tmp_path, **options)
    earlier = stages.count("Run 1")
    assert parsimony(rough, out=tmp_path, **options).record == whole.record
    assert stages.count("Run 1") == earlier + 1


def test_a_larger_budget_takes_up_branch_and_bound(rough, tmp_path):
    options = {"exact": True, "seed": 1, "keep_taxa": rough.names[:11]}
    whole = parsimony(rough, **options)
    with pytest.raises(InputError, match="larger --budget"):
        parsimony(
            rough, budget=whole.record["search"]["partial_trees"] // 2, out=tmp_path, **options
        )
    assert parsimony(rough, out=tmp_path, **options).record == whole.record


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tree": TREE, "exact": True}, "--exact is for a search"),
        ({"tree": TREE, "ratchet": 0}, "--ratchet is for a search"),
        ({"tree": TREE, "runs": 2, "support": "bootstrap"}, "--runs is for a search"),
        ({"tree": "(a,b,(c,(d,x)));"}, "Only in the tree: 'x'"),
        ({"budget": 5}, "--budget limits --exact"),
        ({"swap": "none", "ratchet": 3}, "needs moves"),
        ({"swap": "rbt"}, "Choose from tbr"),
        ({"start": "nj"}, "stepwise, star or a file"),
        ({"gaps": "fifth"}, "Choose from missing, state"),
        ({"costs": "ordered"}, "use --ordered all"),
        ({"costs": "transversion", "recode": "ry"}, "is for DNA"),
        ({"costs": "transversion:0.2", "exact": True}, "cheaper by way of"),
        ({"ordered": "all"}, "numbered states"),
        ({"support": "ufboot"}, "takes bootstrap, tbe and jackknife"),
        ({"keep_taxa": "a,b"}, "takes 3 to"),
        ({"scheduler": "scheduler.json"}, "would be sent nothing"),
        ({"max_trees": 0}, "--max-trees is 0"),
    ],
)
def test_refusals_leave_no_folder(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        parsimony(SMALL, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_hopeless_or_incomplete_requests_are_refused(tmp_path):
    with pytest.raises(InputError, match="at most 50 taxa"):
        parsimony({f"t{taxon}": "A" for taxon in range(51)}, exact=True)
    with pytest.raises(InputError, match="no costs for -"):
        parsimony(SMALL, costs=write_costs(tmp_path / "costs", "ACGT", WEIGHTED), gaps="state")
    with pytest.raises(InputError, match="--ordered 2-9 does not fit"):
        parsimony(MORPHOLOGY, ordered="2-9")


def test_the_command(command, examples, tmp_path):
    line = ["parsimony", examples / "simulated.fasta", "--outgroup", "t19,t20", "--seed", 1]
    assert "Rearrange by TBR" in command(*line, "--dry-run").out
    assert not list(tmp_path.iterdir())
    record = json.loads(command(*line, "--json").out)
    written = tmp_path / "simulated.parsimony" / "tree.nwk"
    assert heterotree.read_trees(written)[0].lengths[:-1].sum() == record["length"]
    measured = command(*line[:2], "-t", written, "-o", "given")
    assert f"Length           {record['length']:,} steps" in measured.out
