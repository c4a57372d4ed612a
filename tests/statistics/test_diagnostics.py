"""The statistics behind `check`, against definitions, SciPy, DendroPy and IQ-TREE."""

import csv
import itertools
import shutil
import subprocess

import dendropy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import heterotree
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA
from heterotree.data.tree import build_tree
from heterotree.formats.alignments import alignment_from_sequences
from heterotree.formats.newick import format_newick
from heterotree.methods.parsimony.length import parsimony_length
from heterotree.statistics import composition, predictive, saturation, symmetry

seeds = st.integers(0, 10**6)


def bushy_tree(taxa, rng):
    parent, waiting = [-1] * taxa, list(rng.permutation(taxa))
    while len(waiting) > 1:
        for _ in range(min(rng.integers(2, 5), len(waiting))):
            parent[waiting.pop(rng.integers(len(waiting)))] = len(parent)
        waiting.append(len(parent))
        parent.append(-1)
    return build_tree([f"t{k}" for k in range(taxa)], parent, rng.random(len(parent)))


def test_statistics_worked_by_hand():
    data = alignment_from_sequences({"a": "AACC-", "b": "AAR--", "c": "-----", "d": "ACCC-"}, "dna")
    found = composition.composition_statistics(*composition.state_counts(data))
    squares = 2 * (np.array([1 / 2, 1, 1 / 4]) - 7 / 12) ** 2
    shares = np.array([1, 2 / 3, 0, 0])  # of A, by site
    assert found == pytest.approx(
        {
            "chi2": stats.chi2_contingency([[2, 2], [2, 0], [1, 3]]).statistic,
            "mean": squares.mean(),
            "max": squares.max(),
            "div": 5 / 4,
            "conv": (3 + 5 / 9) / 4,
            "var": 2 * shares.var() / 4,
        }
    )


def test_low_diversity_and_high_values_of_the_rest_are_positive():
    replicates = [{"div": value, "max": value} for value in (2.0, 4.0)]
    found = predictive.compare_all({"div": 1.0, "max": 1.0}, replicates)
    assert found["div"] == {"observed": 1, "expected": 3, "sd": 1, "z": 2, "p": 1 / 3}
    assert (found["max"]["z"], found["max"]["p"]) == (-2, 1)


def test_replicates_take_the_gaps_and_ambiguities_of_the_data():
    data = alignment_from_sequences({"a": "C-RT", "b": "NCC-"}, "dna")
    masked = predictive.with_gaps_of(data, np.zeros((2, 4), np.uint8))
    assert masked.sequences() == {"a": "A-RA", "b": "NAA-"}


def test_the_familywise_error_is_five_percent_for_correlated_skewed_statistics():
    rng = np.random.default_rng(0)
    draws = np.abs(rng.normal(size=(2000, 101, 30)) + rng.normal(size=(2000, 101, 1)))
    alarms = sum(predictive.familywise(d[0], d[1:])[1].min() <= 0.05 for d in draws)
    assert stats.binomtest(int(alarms), 2000, 5 / 101).pvalue > 0.001


def test_holm():
    adjusted = symmetry.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.9])


@given(seeds, st.integers(2, 7), st.sampled_from([0.2, 1, 20]))
def test_symmetry_statistics_follow_their_definitions(seed, size, mean):
    table = np.random.default_rng(seed).poisson(mean, (size, size))
    (found,), (df,) = symmetry.table_tests(table[None])
    cells = [(table[i, j], table[j, i]) for i, j in itertools.combinations(range(size), 2)]
    terms = [(a - b) ** 2 / (a + b) for a, b in cells if a + b]
    assert df[0] == len(terms)
    assert found[0] == pytest.approx(sum(terms) if terms else np.nan, nan_ok=True)
    shift = table.sum(1) - table.sum(0)
    covariance = np.diag(table.sum(1) + table.sum(0)) - table - table.T
    if np.linalg.matrix_rank(covariance) == size - 1:
        assert found[1] == pytest.approx(shift @ np.linalg.pinv(covariance, 1e-10) @ shift)
        assert list(df[1:]) == [size - 1, len(terms) - size + 1]
    else:
        assert np.isnan(found[1:]).all()


def test_very_many_taxa_get_equally_many_distinct_partners():
    pairs = symmetry.choose_pairs(2000, np.random.default_rng(0))
    assert len(np.unique(pairs, axis=0)) == len(pairs) == symmetry.count_pairs_tested(2000)
    assert set(np.bincount(pairs.ravel())) == {250}
    assert (pairs[:, 0] < pairs[:, 1]).all()


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="needs IQ-TREE")
@pytest.mark.parametrize(
    ("states", "sites"), [("ACGT", 60), ("ACGT", 900), ("ARNDCQEGHILKMFPSTWYV", 400)]
)
def test_symmetry_matches_iqtree(tmp_path, states, sites):
    rng, size = np.random.default_rng(sites), len(states)
    root, rows = rng.integers(size, size=sites), {}
    for taxon in range(10):
        own = rng.choice(size, sites, p=rng.dirichlet(np.full(size, 6)))
        row = np.array(list(states))[np.where(rng.random(sites) < 0.03 * taxon, own, root)]
        row[rng.random(sites) < 0.1] = "-"
        row[rng.random(sites) < 0.02] = "B"
        rows[f"t{taxon}"] = "".join(row)
    (tmp_path / "a.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    (tmp_path / "p").write_text(f"{'DNA' if size == 4 else 'LG'}, all = 1-{sites}\n")
    line = ["iqtree2", "-s", "a.fa", "-p", "p", "--symtest-only", "-keep-ident", "-T", "1"]
    subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)
    lines = (tmp_path / "p.symtest.csv").read_text().splitlines()
    (theirs,) = csv.DictReader(line for line in lines if not line.startswith("#"))
    ours = heterotree.check(rows, seed=1, threads=1, replicates=60).symmetry
    for test, prefix in zip(symmetry.TESTS, ("Sym", "Mar", "Int"), strict=True):
        assert ours[test]["significant"] == int(theirs[prefix + "Sig"])
        assert ours[test]["tested"] - ours[test]["significant"] == int(theirs[prefix + "Non"])
        assert ours[test]["most_divergent_p"] == pytest.approx(float(theirs[prefix + "Pval"]), 1e-4)


@given(seeds, st.integers(3, 15))
def test_path_lengths_match_dendropy(seed, taxa):
    tree = bushy_tree(taxa, np.random.default_rng(seed))
    other = dendropy.Tree.get(data=format_newick(tree), schema="newick")
    matrix = other.phylogenetic_distance_matrix()
    tips = [other.taxon_namespace.get_taxon(name) for name in tree.names]
    pairs = np.array(list(itertools.permutations(range(taxa), 2)))
    expected = [matrix.distance(tips[a], tips[b]) for a, b in pairs]
    np.testing.assert_allclose(saturation.path_lengths(tree, pairs), expected, atol=1e-7)


def test_saturation_is_one_minus_the_slope():
    found = saturation.saturation(np.array([1.0, 2, 5]), np.array([0.5, 0.75, np.nan]))
    assert found == pytest.approx(1 - 2 / 5)


@given(seeds, st.integers(3, 12))
def test_parsimony_length_matches_sankoff(seed, taxa):
    rng = np.random.default_rng(seed)
    tree = bushy_tree(taxa, rng)
    codes = rng.integers(rng.choice([4, len(DNA.masks)]), size=(taxa, 30), dtype=np.uint8)
    costs = np.zeros((tree.num_nodes, 30, 4))
    costs[:taxa] = np.where(np.array(DNA.masks)[codes, None] >> np.arange(4) & 1, 0, np.inf)
    for node, above in enumerate(tree.parent[:-1]):
        costs[above] += np.minimum(costs[node], 1 + costs[node].min(axis=1, keepdims=True))
    data = Alignment(tree.names, codes, DNA).take_taxa(rng.permutation(taxa))
    assert parsimony_length(data, tree) == costs[-1].min(axis=1).sum()
