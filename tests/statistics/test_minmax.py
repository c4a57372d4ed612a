from itertools import product

import numpy as np
import pytest
from scipy.stats import chi2, chisquare

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.errors import InputError
from heterotree.formats.alignments import alignment_from_sequences
from heterotree.statistics.minmax import minmax_bins, minmax_size


def drawn(alphabet, compositions, sites, seed=1):
    random = np.random.default_rng(seed)
    codes = np.array([random.choice(alphabet.size, sites, p=p) for p in compositions], np.uint8)
    return Alignment(tuple(f"t{k}" for k in range(len(codes))), codes, alphabet)


def uneven(taxa, states, spread, sites, seed):
    compositions = np.random.default_rng(seed).dirichlet([spread] * len(states), taxa)
    return drawn(state_alphabet(states), compositions, sites, seed)


def worst_taxon(alignment, bins):
    rows = alignment.sequences().values()
    counts = np.array([[sum(map(row.count, members)) for members in bins] for row in rows])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    return chisquare(counts, expected, axis=1).statistic.max()


@pytest.mark.parametrize(("taxa", "size"), [(5, 2), (8, 3), (60, 3)])
def test_the_search_finds_the_best_of_all_partitions(taxa, size):
    alignment = uneven(taxa, "0123456", 20, 300, seed=taxa)
    partitions = (
        [
            [s for s, place in zip("0123456", (0, *rest), strict=True) if place == k]
            for k in range(size)
        ]
        for rest in product(range(size), repeat=6)
    )
    best = min(worst_taxon(alignment, bins) for bins in partitions if all(bins))
    found = minmax_bins(alignment, size, seed=1)
    assert found.chi_squared == pytest.approx(best)
    assert worst_taxon(alignment, found.bins) == pytest.approx(best)
    assert found.p == pytest.approx(chi2.sf(best, size - 1))


def test_bias_in_gc_content_gives_bins_that_balance_it():
    compositions = [
        [0.1 + shift, 0.2 - shift / 2, 0.4 - shift, 0.3 + shift / 2] for shift in (0, 0.1, 0.3)
    ]
    assert minmax_bins(drawn(DNA, compositions, 5000), None, seed=1).bins == ("AG", "CT")


def test_the_most_bins_that_pass_are_chosen():
    alignment = uneven(4, "01234567", 60, 2000, seed=2)
    passing = [k for k in range(2, 8) if minmax_bins(alignment, k, seed=1).p > 0.05]
    assert 2 < max(passing) < 7
    assert minmax_bins(alignment, None, seed=1) == minmax_bins(alignment, max(passing), seed=1)


def test_row_order_does_not_matter():
    alignment = drawn(PROTEIN, np.random.default_rng(1).dirichlet([30] * 20, 30), 200)
    reverse = alignment.take_taxa(range(29, -1, -1))
    assert minmax_bins(alignment, 4, seed=3) == minmax_bins(reverse, 4, seed=3)


def test_absent_states_and_empty_taxa_make_no_bin():
    alignment = alignment_from_sequences({"a": "EEFFIL", "b": "EFFIIX", "c": "------"}, "protein")
    bins = minmax_bins(alignment, 3, seed=1).bins
    assert sorted("".join(bins)) == sorted(PROTEIN.states)
    assert all(set(members) & set("EFIL") for members in bins)
    with pytest.raises(InputError, match="5 bins from the 4 states"):
        minmax_bins(alignment, 5, seed=1)


@pytest.mark.parametrize("name", ["minmax:1", "minmax:4", "minmax:", "minmax:two"])
def test_sizes_that_cannot_be(name):
    with pytest.raises(InputError, match="from 2 to 3"):
        minmax_size(name, DNA)
