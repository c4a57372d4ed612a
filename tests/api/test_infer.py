import math

import pytest
from tree_examples import robinson_foulds

import heterotree

SMALL = {"keep_taxa": "t01,t02,t03,t07,t08,t19,t20", "model": "HKY+G4", "seed": 1}


@pytest.fixture
def alignment(examples):
    return examples / "simulated.fasta"


def test_the_example_gives_its_true_tree(alignment, examples):
    result = heterotree.infer(alignment, model="GTR+F+G4", seed=1)
    (true,) = heterotree.read_trees(examples / "simulated.nwk")
    assert robinson_foulds(result.tree, true) == 0
    assert (result.model, result.rooted, result.folder) == ("GTR+F+G4", False, None)
    # 37 branches, 5 rates, 3 frequencies and a shape.
    assert result.free_parameters == 46
    assert result.aic == pytest.approx(92 - 2 * result.log_likelihood)
    assert result.aicc == pytest.approx(result.aic + 2 * 46 * 47 / (1000 - 47))
    assert result.bic == pytest.approx(46 * math.log(1000) - 2 * result.log_likelihood)
    again = heterotree.fit(alignment, result.tree, model=result.fixed_model, keep_lengths=True)
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-3)


def test_a_finished_run_is_returned_without_searching(alignment, tmp_path, monkeypatch):
    first = heterotree.infer(alignment, out=tmp_path, threads=1, **SMALL)
    monkeypatch.setattr("heterotree.methods.likelihood.analysis.search_tree", None)
    again = heterotree.infer(alignment, out=tmp_path, threads=2, quiet=False, **SMALL)
    assert isinstance(again, heterotree.InferResult)
    assert again.record == first.record
    assert heterotree.format_newick(again.tree).strip() == first.newick
    assert (tmp_path / "tree.nwk").read_text() == first.newick + "\n"


def test_auto_names_the_model_that_was_fitted(alignment):
    auto = heterotree.infer(alignment, fast=True, **SMALL | {"model": "auto"})
    named = heterotree.infer(alignment, fast=True, **SMALL | {"model": auto.model})
    assert auto.model != "auto"
    assert (auto.newick, auto.log_likelihood) == (named.newick, named.log_likelihood)


def test_an_outgroup_roots_the_tree_and_changes_nothing_else(alignment):
    plain = heterotree.infer(alignment, **SMALL)
    rooted = heterotree.infer(alignment, outgroup=["t20", "t19"], **SMALL)
    tree = rooted.tree
    first, second = (tree.parent[tree.names.index(name)] for name in ("t19", "t20"))
    assert first == second
    assert tree.parent[first] == tree.num_nodes - 1
    assert len(tree.children()[-1]) == 2
    assert (rooted.rooted, tree.rooted, rooted.warnings) == (True, True, ())
    assert rooted.log_likelihood == plain.log_likelihood


def test_a_scattered_outgroup_warns_and_keeps_the_result(alignment):
    result = heterotree.infer(alignment, outgroup="t01,t19,t20", **SMALL)
    assert robinson_foulds(result.tree, heterotree.infer(alignment, **SMALL).tree) == 0
    (warning,) = result.warnings
    assert "outgroup without 't01'" in warning


def test_a_start_tree_is_pruned_to_the_filters(alignment, examples):
    true = examples / "simulated.nwk"
    result = heterotree.infer(alignment, tree=true, fast=True, **SMALL)
    assert sorted(result.tree.names) == SMALL["keep_taxa"].split(",")
    assert result.log_likelihood >= heterotree.fit(alignment, true, **SMALL).log_likelihood - 0.01


def test_aicc_is_undefined_with_too_few_sites(alignment):
    assert heterotree.infer(alignment, keep_sites="1-12", fast=True, **SMALL).aicc is None


def test_a_changed_matrix_file_is_a_different_run(tmp_path):
    rows = {"a": "ACGTACGA", "b": "ACGTTCGG", "c": "AGGTACTA"}
    matrix = tmp_path / "matrix.dat"
    matrix.write_text("1\n4 1\n1 4 1\n\n0.25 0.25 0.25 0.25\n")
    heterotree.infer(rows, model=f"{matrix}+G4", out=tmp_path / "out")
    matrix.write_text("1\n2 1\n1 2 1\n\n0.25 0.25 0.25 0.25\n")
    with pytest.raises(heterotree.InputError, match="matrix input has changed"):
        heterotree.infer(rows, model=f"{matrix}+G4", out=tmp_path / "out")


def test_two_taxa_with_data_make_no_tree():
    with pytest.raises(heterotree.errors.InputError, match=r"3 taxa with data, but .* gives 2"):
        heterotree.infer({"a": "ACGT", "b": "ACGA", "c": "----", "d": "NN-?"}, model="JC")
