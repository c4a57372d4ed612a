import csv
import itertools
import math

import numpy as np
import pytest

import heterotree
from heterotree.api import ancestors
from heterotree.methods.likelihood.analysis import fit_tree

ROWS = {
    "e": "ACGTACGTAAGGCCTT",
    "b": "ACGTACGTACGGCCTA",
    "d": "ACGAACTTAAGGCATT",
    "a": "ACGTACGTACGGCGTA",
    "c": "TCGAACTTAAGGCATC",
}
GOOD = "((a:0.1,b:0.2):0.3,(c:0.15,d:0.05):0.25,e:0.4);"
BAD = "((a:0.1,c:0.2):0.3,(b:0.15,d:0.05):0.25,e:0.4);"


def summed_over_states(tree, site):
    """Under JC: a site's likelihood, and each inner node's posterior, from every assignment."""
    tips = ["ACGT".index(ROWS[name][site]) for name in tree.names]
    joint = np.zeros((tree.num_nodes, 4))
    for inner in itertools.product(range(4), repeat=tree.num_nodes - tree.num_tips):
        states, weight = [*tips, *inner], 0.25
        for node in range(tree.num_nodes - 1):
            decay = math.exp(-4 * tree.lengths[node] / 3)
            weight *= (1 - decay) / 4 + decay * (states[node] == states[tree.parent[node]])
        joint[range(tree.num_nodes), states] += weight
    return joint[0].sum(), joint / joint[0].sum()


@pytest.mark.parametrize(
    ("tree", "outgroup"),
    [
        (GOOD, None),
        (GOOD, "c,d"),
        (GOOD, "b"),
        ("(((a:0.1,b:0.2):0.3,e:0.4):0.1,(c:0.15,d:0.05):0.15);", None),
        ("((a:0.1,b:0.2):0.3,c:0.15,d:0.05,e:0.4);", None),
    ],
)
def test_sites_and_ancestors_equal_a_sum_over_states(tmp_path, monkeypatch, tree, outgroup):
    monkeypatch.setattr(ancestors, "_ROWS_AT_ONCE", 5)
    result = heterotree.fit(
        ROWS, tree, model="JC", keep_lengths=True, ancestral=True, outgroup=outgroup, out=tmp_path
    )
    (named,) = heterotree.read_trees(tmp_path / "tree.nwk")
    totals, posteriors = zip(*(summed_over_states(named, site) for site in range(16)), strict=True)
    np.testing.assert_allclose(result.site_log_likelihoods, [np.log(totals)], atol=1e-9)
    assert result.log_likelihood == pytest.approx(np.log(totals).sum())
    assert result.free_parameters == 0

    with (tmp_path / "ancestral.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    written = heterotree.read_alignment(tmp_path / "ancestral.fasta").alignment.sequences()
    tables = dict(result.ancestors.probabilities())
    assert len(tables) == named.num_nodes - named.num_tips - (outgroup is not None)
    assert written == result.ancestors.sequences()
    for name, table in tables.items():
        expected = np.array(posteriors)[:, named.labels.index(name)]
        np.testing.assert_allclose(table, expected, atol=1e-9)
        mine = [row for row in rows if row["node"] == name]
        assert [int(row["site"]) for row in mine] == list(range(1, 17))
        printed = [[float(row[f"p_{state}"]) for state in "ACGT"] for row in mine]
        np.testing.assert_allclose(printed, expected, atol=5.1e-6)
        best = "".join("ACGT"[state] for state in expected.argmax(axis=1))
        assert "".join(row["state"] for row in mine) == written[name] == best


def test_node_names_avoid_the_taxa():
    rows = {"Node1": ROWS["a"], "b": ROWS["b"], "c": ROWS["c"]}
    result = heterotree.fit(rows, "(Node1,b,c);", model="JC", ancestral=True)
    assert result.ancestors.names == ("Node_1",)


def test_several_trees_with_the_best_on_top(tmp_path):
    result = heterotree.fit(ROWS, BAD + GOOD, model="K80", out=tmp_path)
    alone = [heterotree.fit(ROWS, tree, model="K80") for tree in (BAD, GOOD)]
    assert alone[1].log_likelihood > alone[0].log_likelihood
    assert [(entry.newick, entry.log_likelihood) for entry in result.trees] == [
        (entry.newick, entry.log_likelihood) for entry in alone
    ]
    assert (result.record["best"], result.newick) == (2, alone[1].newick)
    assert result.parameters == alone[1].parameters
    assert (tmp_path / "trees.nwk").read_text().split() == [entry.newick for entry in alone]
    assert "Best is tree 2" in result.describe()


def test_a_finished_fit_comes_back_whole(tmp_path, monkeypatch):
    first = heterotree.fit(ROWS, BAD + GOOD, model="HKY+G4", ancestral=True, out=tmp_path)
    monkeypatch.setattr("heterotree.methods.likelihood.analysis.fit_tree", None)
    again = heterotree.fit(ROWS, BAD + GOOD, model="HKY+G4", ancestral=True, out=tmp_path)
    assert again.record == first.record
    np.testing.assert_array_equal(again.site_log_likelihoods, first.site_log_likelihoods)
    assert again.ancestors.sequences() == first.ancestors.sequences()


def test_trees_fitted_before_an_interruption_are_not_fitted_again(tmp_path, monkeypatch):
    keys = []

    def stop_once(*arguments, key, **options):
        keys.append(key)
        if len(keys) == 2:
            raise KeyboardInterrupt
        return fit_tree(*arguments, key=key, **options)

    unbroken = heterotree.fit(ROWS, BAD + GOOD, model="K80", seed=1)
    monkeypatch.setattr("heterotree.methods.likelihood.analysis.fit_tree", stop_once)
    with pytest.raises(KeyboardInterrupt):
        heterotree.fit(ROWS, BAD + GOOD, model="K80", seed=1, out=tmp_path)
    resumed = heterotree.fit(ROWS, BAD + GOOD, model="K80", out=tmp_path)
    assert keys == ["tree1", "tree2", "tree2"]
    assert resumed.record == unbroken.record


def test_a_negative_length_is_zero_with_a_warning():
    negative, zero = (
        heterotree.fit(ROWS, GOOD.replace("0.25", length), model="JC", keep_lengths=True)
        for length in ("-0.1", "0")
    )
    assert negative.log_likelihood == zero.log_likelihood
    assert "Negative branch lengths" in negative.warnings[0]
    assert zero.warnings == ()


def test_a_state_that_occurs_cannot_have_frequency_zero():
    with pytest.raises(heterotree.InputError, match=r"frequency of 0 .* holds: G, T\."):
        heterotree.fit(ROWS, GOOD, model="F81+F{0.5,0.5,0,0}")
    rows = {name: row.replace("G", "A").replace("T", "C") for name, row in ROWS.items()}
    assert heterotree.fit(rows, GOOD, model="F81+F{0.5,0.5,0,0}").log_likelihood > -50


def test_a_saturated_branch_is_named():
    rows = {"a": "ACGT" * 50, "b": "ACGT" * 50, "c": "ACGT" * 49 + "ACGA", "odd": "CATG" * 50}
    (warning,) = heterotree.fit(rows, "(a,b,(c,odd));", model="JC").warnings
    assert "per site: 1 (leading to 'odd')" in warning
    assert not heterotree.fit(ROWS, GOOD, model="JC").warnings


def test_an_outgroup_given_as_the_folder_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "use --outgroup" in heterotree.fit(ROWS, GOOD, model="JC", out="c,d").warnings[0]
    assert not heterotree.fit(ROWS, GOOD, model="JC", out="cd").warnings


def test_rates_of_zero_may_not_make_the_data_impossible():
    rows = {"a": "AAC", "b": "AGC", "c": "ARA", "d": "AAC"}
    with pytest.raises(heterotree.InputError, match=r"no path .* at site 3 \(1 such"):
        heterotree.fit(rows, "(a,b,(c,d));", model="GTR{0,1,0,0,1,0}+FQ")
    assert heterotree.fit(rows, "(a,b,(c,d));", model="GTR{0,1,0,0,1,1}+FQ").log_likelihood > -20
