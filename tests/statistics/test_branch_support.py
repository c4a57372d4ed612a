import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tree_examples import bipartitions, ladder, newick, random_tree

from heterotree.data.splits import split_taxa
from heterotree.formats.alignments import alignment_from_sequences
from heterotree.formats.newick import format_newick
from heterotree.statistics.branch_support import (
    percent,
    sh_alrt,
    transfer_support,
    with_labels,
)
from heterotree.statistics.concordance import site_concordance
from heterotree.statistics.node_splits import collapse


def by_taxa(values, tree):
    return {split_taxa(split, sorted(tree.names)): value for split, value in values.items()}


@settings(max_examples=60)
@given(st.integers(4, 14), st.integers(0, 2**32), st.booleans())
def test_transfer_support_is_that_of_its_definition(tips, seed, rooted):
    rng = np.random.default_rng(seed)
    tree, *replicates = (random_tree(rng, tips, (2, 2, 3), rooted) for _ in range(4))
    found = by_taxa(transfer_support(tree, replicates), tree)
    assert len(found) == len(bipartitions(tree))
    for taxa, value in found.items():
        moves = []
        for replicate in replicates:
            sides = [side for pair in bipartitions(replicate) for side in pair]
            moves.append(min(len(set(taxa) ^ side) for side in [{taxa[0]}, *sides]))
        assert value == pytest.approx(1 - np.mean(moves) / (len(taxa) - 1))


def test_one_stray_taxon_costs_one_move_in_a_deep_ladder():
    tree = ladder(600)
    found = by_taxa(transfer_support(tree, [ladder(600, [*range(1, 600), 0])]), tree)
    assert len(found) == 597
    assert all(value == pytest.approx(1 - 1 / (len(taxa) - 1)) for taxa, value in found.items())


def test_sh_alrt_with_one_serious_rival_follows_the_normal_distribution():
    # The two rivals are the same tree, so the lead is that of the fitted tree or else 0.
    noise = np.random.default_rng(1).normal(0, 2, 20_000)
    found = sh_alrt(np.array([-3.0, -3.0]), np.array([noise - 3, noise - 3]))
    assert found == pytest.approx(stats.norm.cdf(2.95 / 2), abs=0.01)
    assert sh_alrt(np.array([0.0, -3.0]), np.array([0 * noise, noise - 3])) == 0


def test_collapsing_spares_what_a_constraint_needs():
    tree = newick("(a:1,b:1,((c:1,(d:0,e:1):0):0,f:1):1);")
    assert bipartitions(collapse(tree, tree.lengths == 0)) == bipartitions(
        newick("(a,b,(c,d,e,f));")
    )
    held = collapse(tree, tree.lengths == 0, newick("((a,b),f,(c,e));"))
    assert bipartitions(held) == bipartitions(newick("(a,b,((c,d,e),f));"))


def test_labels_keep_names_drop_old_values_and_mark_both_sides_of_a_root():
    tree = newick("((a,b)Node1/12,(c,(d,e)77/3)pp=0.9);")
    labelled = with_labels(tree, [{0b11100: 0.975, 0b11000: 1.0}, {0b11100: 0.0, 0b11000: 0.5}])
    assert format_newick(labelled).strip().endswith("((a,b)Node1/97.5/0,(c,(d,e)100/50)97.5/0);")
    assert percent(0.9999) == 99.9


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("16S_clade", "16S_clade/50"),
        ("Apis/Bombus/0.9/1e-3", "Apis/Bombus/50"),
        ("NA/80", "50"),
        ("95*", "50"),
    ],
)
def test_a_label_keeps_its_whole_name_and_none_of_its_values(label, expected):
    tree = newick(f"(a,b,(c,d)'{label}');")
    assert with_labels(tree, [{0b1100: 0.5}]).labels[4] == expected


def quartet_counts(rows, a, b, c, d):
    counts = np.zeros(3)
    for column in zip(*(rows[name] for name in (a, b, c, d)), strict=True):
        if set(column) <= set("ACGT") and sorted(map(column.count, column)) == [2] * 4:
            counts[column.index(column[0], 1) - 1] += 1
    return counts


def test_concordance_is_the_mean_over_the_quartets_around_a_branch():
    rng = np.random.default_rng(1)
    rows = {name: "".join(rng.choice(list("AAACCCGTR-"), 150)) for name in "gfedcba"}
    rows["g"] = "-" * 150
    tree, whole = newick("((a,b),c,((d,g),(e,f)));"), alignment_from_sequences(rows, "dna")
    parts = [whole.take_sites(range(70)), whole.take_sites(range(70, 150))]
    found = by_taxa(site_concordance(tree, parts, 20_000, rng), tree)
    quartets = itertools.product("ab", "c", "dg", "ef")
    counts = np.array([quartet_counts(rows, *quartet) for quartet in quartets])
    shares = np.mean([row / row.sum() if row.any() else row for row in counts], axis=0)
    assert found["a", "b", "c"].concordant == pytest.approx(shares[0], abs=0.005)
    assert found["a", "b", "c"].discordant == pytest.approx(sorted(shares[1:])[::-1], abs=0.005)
    assert found["a", "b", "c"].sites == pytest.approx(counts.sum(1).mean(), rel=0.03)
    assert (found["d", "g"].concordant, found["d", "g"].sites) == (0, 0)


def test_at_a_polytomy_a_quartet_takes_two_different_subtrees():
    rows = dict(zip("abcde", ["AAA", "AAC", "ACA", "CCC", "CCA"], strict=True))
    tree, rng = newick("(a,b,c,(d,e));"), np.random.default_rng(1)
    (found,) = site_concordance(tree, [alignment_from_sequences(rows, "dna")], 9000, rng).values()
    # With a and b, 2 of 3 sites agree; with a and c, 1 of 1; with b and c, 1 of 2.
    assert found.concordant == pytest.approx((2 / 3 + 1 + 1 / 2) / 3, abs=0.01)
