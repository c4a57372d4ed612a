"""Alignments whose invariant sites were left out."""

import pytest

import heterotree
from heterotree.data.summary import invariant_sites
from heterotree.workflows.audit import tasks

TREE = "((a:0.1,b:0.3):0.1,(c:0.2,d:0.05):0.15,(e:0.25,f:0.1):0.05);"
ONCE = {"seed": 1, "threads": 1}


def simulate(model, sites):
    return heterotree.simulate(TREE, model, sites=sites, seed=1).alignment


def length(tree):
    return heterotree.path_lengths(tree).values.sum()


@pytest.fixture(scope="module")
def snps():
    return simulate("K2P{4}+ASC", 4000)


def perfect_snps():
    """Each site changed once, on a branch of TREE."""
    sides = [*"abcdef", "ab", "cd", "ef"] * 100
    pairs = ["AC", "GT", "CG", "TA"] * 225
    return {
        name: "".join(pair[name in side] for side, pair in zip(sides, pairs, strict=True))
        for name in "abcdef"
    }


def test_snps_that_never_changed_twice_keep_their_support():
    methods = ["alrt", "ufboot", "bootstrap"]
    found = heterotree.infer(perfect_snps(), support=methods, replicates=20, **ONCE)
    assert found.model.endswith("+ASC")
    assert found.record["tree_length"] == pytest.approx(1e-4, rel=0.02)
    assert any("Only the ratios" in warning for warning in found.warnings)
    assert [min(branch.values.values()) for branch in found.support.branches] == [100] * 3


@pytest.mark.parametrize("model", ["auto", "auto+G4"])
def test_check_recognises_snps(model):
    assert heterotree.check(perfect_snps(), model=model, **ONCE).record["model"] == "GTR+F+G4+ASC"


def test_snps_that_fewer_taxa_make_invariant_do_not_stretch_the_tree(snps):
    found = heterotree.fit(snps, TREE, drop_taxa="b", **ONCE)
    assert found.model.endswith("+ASC")
    assert found.record["tree_length"] == pytest.approx(1.0, rel=0.1)
    lost = invariant_sites(snps.take_taxa([0, 2, 3, 4, 5])).sum()
    assert found.record["data"]["sites"] == snps.num_sites - lost
    kept = heterotree.fit(snps, TREE, drop_taxa="b", keep_sites="all", **ONCE)
    assert kept.record["data"]["sites"] == snps.num_sites
    assert kept.record["tree_length"] > 1.3


@pytest.mark.parametrize("command", ["fit", "check"])
def test_a_few_snps_are_known_by_the_file_that_they_came_from(snps, command):
    found = getattr(heterotree, command)(snps, tree=TREE, drop_taxa="b", keep_sites="1-30", **ONCE)
    assert found.record["model"].endswith("+ASC")


def test_distances_know_a_few_snps_by_their_file(snps):
    found = heterotree.distance(snps, method="ml", model="auto", keep_sites="1-12", **ONCE)
    assert found.record["model"].endswith("+ASC")


def test_rates_that_admit_it_get_asc_behind_a_filter(snps):
    found = heterotree.select(snps, matrices="K2P", rates="+G4", drop_taxa="b", **ONCE)
    assert found.model.endswith("+G4+ASC")


@pytest.mark.parametrize("asked", [{"models": "auto+I"}, {"models": "JC,K2P"}, {"rates": "+I"}])
def test_a_filter_does_not_hide_that_models_lack_asc(snps, asked):
    found = heterotree.select(snps, drop_taxa="b", **asked, **ONCE)
    assert found.record["data"]["sites"] == snps.num_sites
    assert any("need +ASC" in warning for warning in found.warnings)


def test_snps_of_too_few_taxa_are_refused_for_that(snps):
    with pytest.raises(heterotree.InputError, match="taxa"):
        heterotree.infer(snps, keep_taxa="a", **ONCE)


@pytest.mark.parametrize("command", ["infer", "select", "check", "audit"])
def test_every_command_that_chooses_a_model_keeps_snps_variable(snps, command):
    fewer = {"drop_taxa": "b"} if command == "audit" else {"recode": "ry"}
    plan = getattr(heterotree, command)(snps, keep_sites="1-2000", dry_run=True, **fewer, **ONCE)
    assert plan.record["options"]["keep_sites"] == "1-2000,variable"
    assert plan.record["data"]["sites"] < 2000


@pytest.mark.parametrize(
    ("simulated", "model"), [("K2P{4}", "auto"), ("K2P{4}+ASC", "K2P"), ("K2P{4}+ASC", "auto+I")]
)
def test_no_site_is_dropped_unless_the_model_will_have_asc(simulated, model):
    plan = heterotree.infer(simulate(simulated, 500), model=model, drop_taxa="b", dry_run=True)
    assert plan.record["data"]["sites"] == 500


@pytest.mark.parametrize("model", ["auto", "auto+ASC", "K2P+ASC"])
def test_an_audit_of_snps_finds_that_their_model_fits(snps, model):
    found = heterotree.audit(snps, model=model, **ONCE)
    analyses = {each["name"]: each for each in found.record["analyses"]}
    for name in ("homogeneous", "ry", "nonhomogeneous"):
        assert analyses[name]["model"].endswith("+ASC")
        assert abs(analyses[name]["checks"]["div"]["z"] or 0) < 3
    for name in ("homogeneous", "nonhomogeneous"):
        assert length(analyses[name]["tree"]) == pytest.approx(length(TREE), rel=0.1)
    assert found.record["counts"] == {"robust": 3, "sensitive": 0, "unresolved": 0}
    assert not found.warnings


def test_an_audit_takes_up_no_analysis_that_lacked_asc(snps, monkeypatch, tmp_path):
    def interrupt(work):
        raise KeyboardInterrupt

    with monkeypatch.context() as earlier:
        earlier.setattr("heterotree.api.audit.conditioned_name", lambda text, *_: text)
        earlier.setitem(tasks._FUNCTIONS, "nonhomogeneous", interrupt)
        with pytest.raises(KeyboardInterrupt):
            heterotree.audit(snps, out=tmp_path, **ONCE)
    analyses = heterotree.audit(snps, out=tmp_path, **ONCE).record["analyses"]
    assert {each["name"]: each for each in analyses}["homogeneous"]["model"].endswith("+ASC")


def test_an_audit_says_which_models_cannot_allow_for_the_missing_sites():
    found = heterotree.audit(simulate("LG+ASC", 200), model="LG+ASC", mixture="C10", **ONCE)
    assert "mixtures cannot have +ASC" in found.warnings[0]
    assert all(each["status"] != "failed" for each in found.record["analyses"])
