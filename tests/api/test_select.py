import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

import heterotree
from heterotree.api import auto
from heterotree.api.likelihood import ModelRequest
from heterotree.api.source import Source
from heterotree.data.splits import inner_splits
from heterotree.data.summary import invariant_sites
from heterotree.runs import checkpoint
from heterotree.runs.run import Run
from heterotree.workflows import select_candidates, select_team
from heterotree.workflows.select_bench import WINDOW, Bench, Stage

TREE = "((a:0.1,b:0.3):0.1,(c:0.2,d:0.05):0.15,(e:0.25,f:0.1):0.05);"
SKEWED = "((1:0.025,3[&pi=0.2]:0.8):0.0125,(2:0.025,4[&pi=0.2]:0.8):0.0125)[&pi=0.5];"
HKY = "HKY{5}+F{0.35,0.15,0.2,0.3}+G4{0.5}"
ONCE = {"seed": 1, "threads": 1}


def simulate(model, sites=1500, tree=TREE, seed=1):
    return heterotree.simulate(tree, model, sites=sites, seed=seed).alignment


@pytest.fixture(scope="module")
def dna():
    return simulate(HKY, 3000)


@pytest.fixture(scope="module")
def skewed():
    return heterotree.simulate(SKEWED, "HKY+G4{0.8}", ts_tv=2, sites=1000, seed=1).alignment


@pytest.fixture(scope="module")
def ranking(dna):
    return heterotree.select(dna, **ONCE)


def by_name(result):
    return {row["model"]: row for row in result.models}


def test_the_simulated_model_wins_and_every_candidate_is_accounted_for(ranking):
    assert ranking.model == ranking.models[0]["model"] == "HKY+F+G4"
    names = [*by_name(ranking), *ranking.skipped]
    assert len(set(names)) == len(names)
    assert sum("+NH" not in name for name in names) == 22 * 22
    assert "composition" in ranking.skipped["HKY+NHS+G4"]
    scores = [row["bic"] for row in ranking.models]
    assert scores == sorted(scores)
    assert sum(row["bic_weight"] for row in ranking.models) == pytest.approx(1)


def test_the_figures_are_those_of_fit(dna, ranking):
    for row in ranking.models[:3]:
        alone = heterotree.fit(dna, ranking.tree, model=row["model"], **ONCE)
        assert row["free_parameters"] == alone.free_parameters
        for key in ("log_likelihood", "aic", "aicc", "bic"):
            assert row[key] == pytest.approx(alone.record[key], abs=0.2)


@pytest.mark.parametrize(
    ("model", "narrowed"),
    [
        ("TN{2,6}+F{.3,.2,.2,.3}+I{0.4}", {"matrices": "GTR,TIM,TN,HKY,F81,SYM,TNe,JC"}),
        ("WAG+G4{0.7}", {"matrices": "LG,WAG,JTT,mtREV"}),
    ],
)
@pytest.mark.parametrize("criterion", ["bic", "aic"])
def test_no_skipped_model_was_close(model, narrowed, criterion):
    data = simulate(model, 400)
    options = {"rates": "E,I,G,I+G,R2", "criterion": criterion, "homogeneous": True, "tree": TREE}
    quick = heterotree.select(data, **options, **narrowed, **ONCE)
    full = heterotree.select(data, exhaustive=True, **options, **narrowed, **ONCE)
    assert quick.skipped
    assert not full.skipped
    assert by_name(full).keys() == by_name(quick).keys() | quick.skipped.keys()
    best = full.models[0][criterion]
    assert quick.models[0][criterion] == pytest.approx(best, abs=0.2)
    assert min(by_name(full)[name][criterion] for name in quick.skipped) > best + WINDOW - 1


def test_listed_models_and_their_tests(dna):
    listed = "JC, HKY{2.0}+F{.25,.25,.25,.25}, HKY, hky+g, GTR+G4, GTR+R2, GTR+R3"
    result = heterotree.select(dna, models=listed, tree=TREE, **ONCE)
    rows, tests = by_name(result), {(t["null"], t["alternative"]): t for t in result.tests}
    assert len(rows) == 7
    assert not result.skipped
    gain = 2 * (rows["GTR+F+G4"]["log_likelihood"] - rows["HKY+F+G4"]["log_likelihood"])
    test = tests["HKY+F+G4", "GTR+F+G4"]
    assert (test["statistic"], test["df"], test["boundary"]) == (pytest.approx(gain), 4, False)
    assert test["p"] == pytest.approx(chi2.sf(gain, 4))
    test = tests["HKY+F", "HKY+F+G4"]
    assert test["p"] == pytest.approx(chi2.sf(test["statistic"], 1) / 2, abs=0)
    assert ("JC", "HKY+F") in tests
    assert ("JC", "GTR+F+G4") not in tests  # others lie between them
    assert ("GTR+F+R2", "GTR+F+R3") not in tests  # no chi-square holds
    assert rows["GTR+F+R3"]["log_likelihood"] > rows["GTR+F+R2"]["log_likelihood"] - 0.02


def test_rows_and_threads_do_not_matter(skewed):
    one = heterotree.select(skewed, **ONCE)
    other = heterotree.select(skewed.take_taxa([2, 0, 3, 1]), seed=1, threads=2)
    assert (one.models, one.skipped, one.tests) == (other.models, other.skipped, other.tests)


def test_auto_searches_with_shrinkage_when_compositions_differ(skewed, tmp_path):
    result = heterotree.infer(skewed, out=tmp_path, **ONCE)
    assert "+NHS" in result.model
    assert result.model == heterotree.select(skewed, **ONCE).model
    assert "+NH" in result.record["selection"]["models"][0]["model"]
    assert "model.nwk" in json.loads((tmp_path / "run.json").read_text())["files"]
    assert heterotree.infer(skewed, out=tmp_path, **ONCE).record == result.record


def test_levels_pay_for_their_assignments(skewed):
    result = heterotree.select(skewed, models=["T92+NH2+G4", "HKY+G4"], tree=SKEWED, **ONCE)
    best = result.models[0]
    plain = best["free_parameters"] * math.log(1000) - 2 * best["log_likelihood"]
    assert (best["model"], result.model) == ("T92+NH2+G4", "T92+NHS+G4")
    assert best["bic"] == pytest.approx(plain + 2 * 6 * math.log(2))
    assert not result.tests
    alone = heterotree.fit(skewed, SKEWED, model="T92+NH2+G4", **ONCE)
    assert alone.bic == pytest.approx(best["bic"], abs=1)


def test_thermus_joins_deinococcus_by_default(data_folder):
    tree = heterotree.infer(data_folder / "thermus/thermus5.nex").tree
    pair = [tree.names.index(name) for name in ("Thermus", "Deinococcus")]
    assert tree.parent[pair[0]] == tree.parent[pair[1]]


@pytest.mark.parametrize(
    ("text", "options", "chosen"),
    [
        ("MFP+FO+G8", {}, "HKY+FO+G8"),
        ("auto+NHS+G", {}, "HKY+NHS+G4"),
        ("auto", {"keep_lengths": True}, "HKY+F+G4"),
        ("auto+G4", {"recode": "ry"}, "GTR2+FO+G4"),
        ("auto+G4+ASC", {"keep_sites": "variable"}, "HKY+F+G4+ASC"),
    ],
)
def test_additions_to_auto_are_kept(dna, text, options, chosen):
    assert heterotree.fit(dna, TREE, model=text, **options, **ONCE).model == chosen


def test_a_mixture_is_tried_on_long_proteins(monkeypatch):
    monkeypatch.setattr(select_candidates, "MIN_MIXTURE_SITES", 300)
    monkeypatch.delitem(select_candidates.MIXTURE_CELLS, "C60")
    options = {"matrices": "LG", "rates": "G4", "tree": TREE, **ONCE}
    assert "+C20" in heterotree.select(simulate("LG+C20+G4", 600), **options).model
    plain = heterotree.select(simulate("LG+G4", 600), **options)
    assert plain.model == "LG+G4"
    assert "LG+C20+G4" in by_name(plain)


@pytest.mark.parametrize(
    "rows",
    [
        {"a": "ACGT", "b": "ACGT", "c": "ACGT"},
        {"a": "A", "b": "C", "c": "G", "d": "-"},
        {"a": "0120", "b": "0121", "c": "2101", "d": "1100"},
        {"a": "0101", "b": "0111", "c": "1001", "d": "1100"},
    ],
)
def test_tiny_alignments(rows):
    result = heterotree.select(rows, criterion="aicc", **ONCE)
    assert result.models[0]["log_likelihood"] <= 0
    assert any("AICc is undefined" in warning for warning in result.warnings)


GROUPS = [("JC", 0.3), (HKY, 1.0), ("JC", 2.0)]


@pytest.fixture
def genes(tmp_path):
    (tree,) = heterotree.parse_trees(TREE)
    made = [
        simulate(model, 600, replace(tree, lengths=tree.lengths * rate), seed)
        for seed, (model, rate) in enumerate(GROUPS * 2)
    ]
    path = tmp_path / "genes.txt"
    path.write_text("".join(f"DNA, g{k} = {600 * k + 1}-{600 * k + 600}\n" for k in range(6)))
    return replace(made[0], codes=np.hstack([gene.codes for gene in made])), path


def test_merging_finds_the_simulated_groups(genes, tmp_path):
    data, path = genes
    out = tmp_path / "out"
    result = heterotree.select(data, partitions=path, merge=True, rates="E,G", out=out, **ONCE)
    assert [part["members"] for part in result.parts] == [["g0", "g3"], ["g1", "g4"], ["g2", "g5"]]
    assert [part["model"] for part in result.parts] == ["JC", "HKY+F+G4", "JC"]
    assert [p["rate"] for p in result.parts] == pytest.approx([0.27, 0.91, 1.82], rel=0.2)
    assert [row["model"] for row in result.models] == ["3 parts", "6 parts"]
    assert result.models[0]["bic"] < result.models[1]["bic"]
    joint = heterotree.fit(data, result.tree, partitions=out / "best_scheme.nex", **ONCE)
    assert joint.free_parameters == result.models[0]["free_parameters"]
    # The joint fit frees the lengths too.
    assert 0 < joint.log_likelihood - result.models[0]["log_likelihood"] < 5


def test_parts_with_different_recodings_never_merge(dna, tmp_path):
    path = tmp_path / "parts.txt"
    path.write_text("DNA, a = 1-1000\nDNA, b = 1001-2000\nGTR+recode{ry}, c = 2001-3000\n")
    result = heterotree.select(dna, partitions=path, merge=True, rates="G", **ONCE)
    assert [part["members"] for part in result.parts] == [["a", "b"], ["c"]]


def test_auto_chooses_for_each_part(genes):
    result = heterotree.fit(genes[0], TREE, model="auto+G4", partitions=genes[1], **ONCE)
    matrices = [part["model"].partition("+")[0] for part in result.record["partitions"]]
    assert matrices == ["JC", "HKY", "JC"] * 2


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("share", [0.3, 0.95])
def test_an_interrupted_run_resumes(skewed, genes, tmp_path, monkeypatch, partitioned, share):
    data, options = skewed, {"rates": "G,R2", "matrices": "HKY,JC", **ONCE}
    if partitioned:
        data, options = genes[0], options | {"partitions": genes[1], "merge": True}
    save, calls, limit = Stage.save, [], math.inf

    def counted(stage, key, state):
        calls.append(key)
        if len(calls) > limit:
            raise KeyboardInterrupt
        save(stage, key, state)

    monkeypatch.setattr(Stage, "save", counted)
    whole = heterotree.select(data, **options)
    total, limit, calls = len(calls), share * len(calls), []
    with pytest.raises(KeyboardInterrupt):
        heterotree.select(data, out=tmp_path / "out", **options)
    limit, calls = math.inf, []
    assert heterotree.select(data, out=tmp_path / "out", **options).record == whole.record
    assert len(calls) < total


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "JC,LG"}, "protein"),
        ({"models": " , "}, "--models lists 0"),
        ({"models": "auto,MFP+G"}, "more than once"),
        ({"models": "auto+NHS,HKY+NH2"}, "does not go with other models"),
        ({"models": "auto+NHS", "homogeneous": True}, "does not go with --homogeneous"),
        ({"models": "JC,JC+ASC"}, "not comparable"),
        ({"models": "JC", "rates": "G"}, "narrows"),
        ({"models": "auto+G", "rates": "I"}, "both set the rates"),
        ({"rates": "F"}, "not a model of rates"),
        ({"matrices": "GG98"}, "plain matrices"),
        ({"matrices": "GTR+G"}, "plain matrices"),
        ({"criterion": "dic"}, "bic, aic or aicc"),
        ({"merge": True}, "-p"),
        ({"partitions": "codons", "models": "JC,GG98"}, "cannot be combined with partitions"),
    ],
)
def test_refusals_come_before_any_work(dna, tmp_path, options, message):
    with pytest.raises(heterotree.InputError, match=message):
        heterotree.select(dna, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_command(dna, command, tmp_path):
    (tmp_path / "d.fa").write_text(heterotree.format_alignment(dna, "fasta"))
    assert "Compare homogeneous models" in command("select", "d.fa", "--dry-run").out
    assert "Compare homogeneous models" in command("infer", "d.fa", "--dry-run").out
    done = command("select", "d.fa", "--rates", "E,G", "--criterion", "aic")
    assert "Best by AIC" in done.out
    with (tmp_path / "d.select/models.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert {(row["bic"] == "NA", row["not_fitted_because"] == "NA") for row in rows} == {
        (True, False),
        (False, True),
    }
    assert "--support ufboot" in command("infer", "d.fa", "-B", "1000").err


def test_narrowed_matrices_get_no_other_as_a_rival(skewed):
    options = {"rates": "G", "tree": SKEWED, **ONCE}
    result = heterotree.select(skewed, matrices="GTR", **options)
    assert result.model == "GTR+NHS+G4"
    assert all(name.startswith("GTR+") for name in [*by_name(result), *result.skipped])
    assert heterotree.select(skewed, matrices="GTR,t92", **options).model == "T92+NHS+G4"


@pytest.mark.parametrize("term", ["+F", "+FO", "+F{0.3,0.2,0.2,0.3}"])
def test_frequencies_added_to_auto_hold_when_compositions_differ(skewed, term):
    result = heterotree.select(skewed, models=f"auto{term}+G4", tree=SKEWED, **ONCE)
    assert all(name.endswith(f"{term}+G4") for name in by_name(result))


def test_the_plan_has_only_the_comparisons_that_will_be_made(dna):
    def steps(**options):
        return " ".join(heterotree.select(dna, dry_run=True, **options).record["steps"])

    assert "non-homogeneous" in steps()
    assert "non-homogeneous" not in steps(models="auto+F")
    assert steps(models="JC,HKY") == "Fit the listed models on one tree"
    assert steps(partitions="codons").endswith("for each of 3 parts")


def test_parts_of_variable_sites_get_their_advice(dna, capsys):
    options = {"partitions": "codons", "keep_sites": "variable", "quiet": False, **ONCE}
    result = heterotree.select(dna, models="JC2", recode="ry", **options)
    assert result.findings()[-1].endswith("with the same --recode and --keep-sites.")
    assert "need +ASC" in capsys.readouterr().err
    parts = heterotree.fit(dna, TREE, model="auto+G4", **options).partitions
    assert all(part["model"].endswith("+G4+ASC") for part in parts)


def test_the_default_finds_the_true_lengths_from_variable_sites_alone():
    snps = simulate("K2P{4}+ASC", 3000)
    chosen, plain = (heterotree.fit(snps, TREE, model=m, **ONCE) for m in ("auto", "K2P"))
    assert chosen.model.endswith("+ASC")
    assert chosen.record["tree_length"] == pytest.approx(1.3, rel=0.1)
    assert plain.record["tree_length"] > 1.3 * 1.3
    assert "+ASC" not in heterotree.select(snps, models="auto+I", matrices="JC", **ONCE).model


def test_saturated_data_need_no_invariant_sites():
    saturated = heterotree.simulate(taxa=30, mean_length=0.5, sites=200, seed=1).alignment
    assert not invariant_sites(saturated).any()
    result = heterotree.select(saturated, matrices="JC", rates="E", homogeneous=True, **ONCE)
    assert (result.model, result.record["warnings"]) == ("JC", [])


def test_a_checkpoint_from_when_auto_was_one_model_is_not_taken_up(skewed, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as earlier:
        earlier.setattr(checkpoint, "FORMAT", 1)
        earlier.setattr(auto, "choose_model", lambda *_, **__: "GTR+F+G4")
        earlier.setattr(Run, "write", interrupt)
        with pytest.raises(KeyboardInterrupt):
            heterotree.infer(skewed, out=tmp_path, **ONCE)
    again = heterotree.infer(skewed, out=tmp_path, **ONCE)
    assert again.record == heterotree.infer(skewed, **ONCE).record
    assert "another version's format" in (tmp_path / "log.txt").read_text()


@pytest.mark.parametrize(
    ("options", "plain", "compared"),
    [
        ({}, False, 2),
        ({}, True, 1),
        ({"partitions": "codons"}, False, 1),
        ({"partitions": "all.txt"}, False, 0),
    ],
)
def test_a_request_plans_what_it_will_choose(dna, tmp_path, monkeypatch, options, plain, compared):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all.txt").write_text("HKY+G4, all = 1-3000\n")
    source, request = Source(dna, None, None, None, None), ModelRequest("auto", **options)
    kept, cost = source.filtered(1), {"steps": [], "seconds": 1.0, "threads": 1}
    steps = request.add_selection(cost, request.check(kept, source), kept, plain=plain)["steps"]
    assert sum("homogeneous models" in step for step in steps) == compared


@pytest.mark.parametrize("model", ["auto", "MFP+G4"])
def test_the_default_does_not_force_an_outgroup_that_is_no_clade(model):
    tree = "((a:0.1,b[&pi=0.2]:0.4):0.2,((c:0.2,d:0.1):0.2,e[&pi=0.8]:0.4):0.1)[&pi=0.5];"
    data = simulate("T92{4}+NH", sites=2000, tree=tree)
    assert "+NHS" in heterotree.infer(data, model=model, outgroup="a,b", **ONCE).model
    found = heterotree.infer(data, model=model, outgroup="a,c", **ONCE)
    assert "+NH" not in found.model
    assert "force the outgroup" in found.record["warnings"][0]
    assert inner_splits(found.tree) == {0b11100, 0b01100}


def test_fits_that_workers_made_are_taken_up_without_them(dna, tmp_path, monkeypatch):
    options = {"models": "JC,K2P,HKY", **ONCE}

    def stop(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(select_team, "is_remote", lambda: True)
        patch.setattr(Bench, "finish", stop)
        with pytest.raises(KeyboardInterrupt):
            heterotree.select(dna, out=tmp_path / "out", **options)
    expected = heterotree.select(dna, **options).record
    monkeypatch.delattr(Bench, "warm")
    assert heterotree.select(dna, out=tmp_path / "out", **options).record == expected
