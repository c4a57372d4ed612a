import csv
import json
import shlex
import shutil

import numpy as np
import pytest

import heterotree
from heterotree.data.splits import inner_splits
from heterotree.errors import InputError
from heterotree.runs.reporter import Reporter
from heterotree.workflows.audit import plan, searches, tasks

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
# Taxa x and y are not sisters, but their long branches may move to one composition.
SIX = "(((a:0.05,x{0}:0.8):0.03,(b:0.05,y{0}:0.8):0.03):0.15,(c:0.1,d:0.1):0.15){1};"


def audit(data, **options):
    return heterotree.audit(data, **{"seed": 1, "threads": 1, **options})


def findings(result):
    return {key: result.record[key] for key in ("clades", "analyses", "tree", "conclusions")}


@pytest.fixture(scope="module")
def six():
    tree = SIX.format("[&pi=0.9]", "[&pi=0.4]")
    return heterotree.simulate(tree=tree, model="HKY{2}", sites=4000, seed=1).alignment


@pytest.fixture(scope="module")
def unbroken(six):
    return audit(six, model="HKY+G4")


@pytest.fixture(scope="module")
def proteins():
    rich = np.array([8.0 if state in "FYMINK" else 1.0 for state in AMINO_ACIDS])
    aim, root = (",".join(map(str, p / p.sum())) for p in (rich, np.ones(20)))
    tree = SIX.format(f"[&pi={{{aim}}}]", f"[&pi={{{root}}}]").replace(":0.8", ":1.2")
    return heterotree.simulate(tree=tree, model="LG", sites=800, seed=1).alignment


def test_the_example_and_its_files(examples, tmp_path, command):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    lines = (examples / "README.md").read_text().splitlines()
    stated = next(line for line in lines if line.startswith("heterotree simulate -t convergent"))
    assert command(*shlex.split(stated)[1:]).status == 0
    made = (tmp_path / "convergent.simulate/alignment.fasta").read_text()
    assert made == (examples / "convergent.fasta").read_text()

    line = "audit convergent.fasta --outgroup out1,out2 --clades convergent.clades.tsv --seed 1"
    first = command(*line.split(), "--threads", 1)
    assert first.status == 0
    assert first.err.index("Time: about") < first.err.index("Check: done")
    assert "a_gc + b_gc is sensitive" in first.out
    assert "is sensitive too, with the same analyses on each side" in first.out
    assert "more than it predicts (most of all a_gc and b_gc)" in first.out
    folder = tmp_path / "convergent.audit"
    record = json.loads((folder / "result.json").read_text())
    wrong = record["clades"][0]
    assert (wrong["taxa"], wrong["for"], wrong["preferred"]) == (
        ["a_gc", "b_gc"],
        ["homogeneous"],
        "rival",
    )
    assert wrong["rival"]["label"] in ("A", "B")
    assert wrong["composition"]["shared"]
    assert {h["name"]: (h["verdict"], h["contradicted"]) for h in record["hypotheses"]} == {
        "C-first": ("robust", False),
        "B-first": ("unresolved", True),
        "A": ("sensitive", False),
        "B": ("sensitive", False),
        "C": ("robust", False),
    }
    assert not any(h["composition"]["shared"] for h in record["hypotheses"][2:4])
    before, after = record["recoding"][0]["chi2_z"]
    assert after < 3 < before
    truth, found = (heterotree.read_trees(p)[0] for p in ("convergent.nwk", folder / "tree.nwk"))
    assert inner_splits(found) == inner_splits(truth)
    with (folder / "clades.tsv").open(newline="") as handle:
        rows = list(csv.DictReader(handle, delimiter="\t"))
    assert [row["verdict"] for row in rows] == [clade["verdict"] for clade in record["clades"]]
    assert all((folder / name).exists() for name in record["files"])
    again = command(*line.split())
    assert "finished" in again.err
    assert again.out == first.out


def test_homogeneous_data_have_true_robust_clades_and_no_sensitive_one(examples):
    result = audit(examples / "simulated.fasta")
    truth = heterotree.read_trees(examples / "simulated.nwk")[0]
    names, robust = sorted(truth.names), [c for c in result.clades if c["verdict"] == "robust"]
    assert not result.sensitive
    assert len(robust) >= 12
    for clade in robust:
        mask = sum(1 << names.index(name) for name in clade["taxa"])
        assert {mask, mask ^ (2**20 - 1)} & inner_splits(truth)
    assert not result.analyses["ry"]["counted"]


def test_deinococcus_with_bacillus_is_sensitive(data_folder):
    clade = audit(data_folder / "thermus/thermus5.nex").clade("Deinococcus", "Bacillus")
    assert (clade["verdict"], clade["preferred"]) == ("sensitive", "rival")
    assert clade["rival"]["taxa"] == ["Deinococcus", "Thermus"]
    assert clade["composition"]["shared"]


def test_proteins_are_scored_under_the_mixtures(proteins):
    result = audit(proteins, model="LG+G4", mixture="C10")
    assert {each["status"] for each in result.analyses.values()} == {"done"}
    wrong, outer = result.clade("x", "y"), result.clade("c", "d")
    assert (wrong["verdict"], wrong["preferred"]) == ("sensitive", "rival")
    assert wrong["support"]["mixture"] > 50 > wrong["support"]["joint"]
    assert (outer["verdict"], outer["support"]["joint"]) == ("robust", None)
    fits = {name: result.analyses[name]["fits_taxa"] for name in ("pmsf", "mixture", "joint")}
    assert fits == {"pmsf": False, "mixture": False, "joint": True}


def test_thorough_adds_searches_chains_and_the_series(proteins, monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "MAX_CYCLES", 30)
    monkeypatch.setattr(plan, "SCHEMES_OF_A_KIND", 1)
    options = {"keep_sites": "1-150", "drop_taxa": "d", "model": "LG+G4", "mixture": "C10"}
    result = audit(proteins, thorough=True, out=tmp_path, **options)
    assert {each["status"] for each in result.analyses.values()} == {"done"}
    assert result.analyses["joint"]["method"] == "ufboot"
    assert not result.analyses["cat"]["counted"]
    assert any("CAT is not counted" in line for line in result.conclusions)
    assert (tmp_path / "cat/chain1.trace").exists()
    assert [step["schemes"] for step in result.record["series"]] == [1, 1, 1, 1]
    steps = ("homogeneous", "random0-1", "random90-1", "dayhoff6")
    for clade in result.clades:
        assert clade["series"]["support"] == [clade["support"][name] for name in steps]


def test_a_failed_analysis_is_told_of_and_leaves_nothing_robust(
    six, unbroken, monkeypatch, tmp_path
):
    def fail(work):
        raise FloatingPointError("no slope")

    monkeypatch.setitem(tasks._FUNCTIONS, "nonhomogeneous", fail)
    result = audit(six, model="HKY+G4", out=tmp_path)
    assert result.analyses["nonhomogeneous"]["message"] == "FloatingPointError: no slope"
    assert "no slope" in result.warnings[0]
    assert "failed: Non-homogeneous" in result.conclusions[1]
    assert "Traceback" in (tmp_path / "log.txt").read_text()
    assert result.analyses["ry"] == unbroken.analyses["ry"]
    assert unbroken.clade("c", "d")["verdict"] == "robust"
    assert result.clade("c", "d")["cause"] == "missing"
    assert result.record["counts"]["robust"] == 0


def test_an_analysis_s_warning_reaches_the_conclusions_without_its_advice(six, monkeypatch):
    def warning(work):
        work.monitor.warn("It met a tree that is better by 1.5 units. Search with more --runs.")
        return searches.recoded(work)

    monkeypatch.setitem(tasks._FUNCTIONS, "recoded", warning)
    found = audit(six, model="HKY+G4", keep_sites="1-300").conclusions
    assert "Under RY recoding: It met a tree that is better by 1.5 units." in found
    assert not any("LogDet" in line for line in found)  # It warns too, but has no say.


@pytest.mark.parametrize("cause", [OSError(28, "No space left on device"), MemoryError()])
def test_a_lack_of_room_stops_the_audit_and_fails_no_analysis(six, monkeypatch, tmp_path, cause):
    def fail(work):
        raise InputError("Cannot go on.") from cause

    options = {"model": "HKY+G4", "keep_sites": "1-300", "out": tmp_path}
    with monkeypatch.context() as patch:
        patch.setitem(tasks._FUNCTIONS, "recoded", fail)
        with pytest.raises(InputError, match="Cannot go on"):
            audit(six, **options)
    assert {each["status"] for each in audit(six, **options).analyses.values()} == {"done"}


def test_a_repeated_force_keeps_the_chains_that_the_audit_has_begun(six, monkeypatch, tmp_path):
    forced = []

    def interrupted(*_, force, **__):
        forced.append(force)
        raise KeyboardInterrupt

    monkeypatch.setattr("heterotree.api.audit_cat.bayes", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            audit(six, model="HKY", keep_sites="1-100", thorough=True, force=True, out=tmp_path)
    assert forced == [True, False]


def test_the_analyses_go_on_without_the_check(six, monkeypatch):
    monkeypatch.setattr(searches, "diagnose", None)
    result = audit(six)
    assert result.record["check"] is None
    assert result.clade("x", "y")["verdict"] == "sensitive"


def test_interrupted_runs_resume_to_the_same_result(six, unbroken, monkeypatch, tmp_path):
    save, offered, ends = Reporter.save, [], []

    def interrupting(self, key, state):
        save(self, key, state)
        if key == "nonhomogeneous" and len(state.get("states", ())) in (5, 20):
            offered.append(len(state["states"]))
            if offered.count(offered[-1]) == 1:
                raise KeyboardInterrupt

    def counting(work):
        ends.append(work.analysis.name)
        return searches.recoded(work)

    monkeypatch.setattr(Reporter, "save", interrupting)
    monkeypatch.setitem(tasks._FUNCTIONS, "recoded", counting)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            audit(six, model="HKY+G4", out=tmp_path)
    assert findings(audit(six, model="HKY+G4", out=tmp_path)) == findings(unbroken)
    assert ends == ["ry"]


def test_workers_slices_and_the_order_of_rows_change_nothing(six, unbroken, monkeypatch):
    monkeypatch.setattr(tasks, "team", lambda *_: (2, 1))
    monkeypatch.setattr(tasks, "FIRST_SLICE", 0.03)
    turned = six.take_taxa(range(5, -1, -1))
    assert findings(audit(turned, model="HKY+G4", threads=2)) == findings(unbroken)


def test_a_dry_run_lists_what_suits_the_data(six, proteins, tmp_path):
    dna = audit(six, dry_run=True, out=tmp_path / "plan")
    usual, thorough = (audit(proteins, dry_run=True, thorough=each) for each in (False, True))
    assert not (tmp_path / "plan").exists()
    for words, present in {"RY": (1, 0, 0), "PMSF": (0, 1, 1), "random:90": (0, 0, 1)}.items():
        assert tuple(words in " ".join(each.steps) for each in (dna, usual, thorough)) == present
    assert usual.seconds < thorough.seconds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep_taxa": "a,b,c"}, "at least 4 taxa"),
        ({"model": "GTR+NHS+G4"}, "names the homogeneous model"),
        ({"model": "auto+G4"}, "names the homogeneous model"),
        ({"mixture": "C20"}, "is for proteins"),
        ({"alphabet": "protein", "mixture": "C25"}, "must be C10"),
        ({"outgroup": "c", "drop_taxa": "c"}, "removes"),
        ({"clades": "H = a + b", "drop_taxa": "a"}, "'H' holds 1 of the 5 taxa"),
    ],
)
def test_refusals_come_before_any_work(six, tmp_path, options, message):
    if "clades" in options:
        (tmp_path / "clades.txt").write_text(options["clades"])
        options = options | {"clades": tmp_path / "clades.txt"}
    with pytest.raises(InputError, match=message):
        audit(six, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("function", [heterotree.audit, heterotree.check])
def test_a_job_that_cannot_fit_is_refused_before_it_starts(six, function, monkeypatch, tmp_path):
    monkeypatch.setenv("HETEROTREE_MEGABYTES", "100")
    with pytest.raises(InputError, match="MB of memory"):
        function(six, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_by_default_no_more_workers_start_than_fit(six, monkeypatch):
    monkeypatch.setattr(plan, "available_cpus", lambda: 8)
    monkeypatch.setattr(plan, "WORTH_WORKERS", 0)
    monkeypatch.setenv("HETEROTREE_MEGABYTES", "1000")
    found = audit(six, threads=None, dry_run=True)
    assert found.record["processes"] > 1
    assert found.megabytes <= 1000


def test_recoded_data_are_refused(six):
    with pytest.raises(InputError, match="needs DNA or protein"):
        audit(heterotree.recode(six, "ry").alignment)
