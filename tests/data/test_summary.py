import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.data.summary import informative_sites, invariant_sites, summarize
from heterotree.formats.alignments import alignment_from_sequences


@given(
    st.sampled_from([DNA, PROTEIN, state_alphabet("012").with_sets([0b011])]),
    st.integers(1, 7),
    st.integers(1, 150),
    st.integers(0, 1000),
)
def test_counts_match_their_definitions(alphabet, taxa, sites, seed):
    random = np.random.default_rng(seed)
    weights = random.dirichlet(np.full(len(alphabet.symbols), 0.2))
    codes = random.choice(len(weights), (taxa, sites), p=weights).astype(np.uint8)
    alignment = Alignment(tuple("abcdefg"[:taxa]), codes, alphabet)
    columns = [[set(alphabet.spell(alphabet.masks[code])) for code in site] for site in codes.T]
    constant = [bool(set.intersection(*column)) for column in columns]
    singles = [Counter(min(cell) for cell in column if len(cell) == 1) for column in columns]
    informative = [sum(count >= 2 for count in found.values()) >= 2 for found in singles]
    missing = [len(cell) == alphabet.size for column in columns for cell in column]

    summary = summarize(alignment)
    assert invariant_sites(alignment).tolist() == constant
    assert informative_sites(alignment).tolist() == informative
    assert (summary.constant, summary.informative) == (sum(constant), sum(informative))
    assert summary.missing == pytest.approx(np.mean(missing))


@pytest.mark.parametrize("seed", range(10))
def test_pairs_without_a_shared_site_match_a_direct_search(seed):
    """The rows are long and sparse, so that a single shared site must be found."""
    known = np.random.default_rng(seed).random((4, 40_000)) < 0.005
    codes = np.where(known, 0, DNA.symbols.index("-")).astype(np.uint8)
    warnings = " ".join(summarize(Alignment(tuple("WXYZ"), codes, DNA)).warnings)
    pairs = combinations(zip("WXYZ", known, strict=True), 2)
    apart = {f"{one} and {other}" for (one, a), (other, b) in pairs if not (a & b).any()}
    named = set(re.findall("[W-Z] and [W-Z]", warnings))
    assert named <= apart
    assert (len(named), "..." in warnings) == (min(len(apart), 2), len(apart) > 2)


def test_a_sound_alignment_has_no_warning():
    summary = summarize(
        alignment_from_sequences({"a": "AAGT", "b": "AAG-", "c": "ACCT", "d": "RCGT"})
    )
    assert summary.describe() == "4 taxa, 4 sites, DNA; 1 informative, 2 constant, 6.2% missing"
    assert summary.warnings == ()


def test_warnings_name_their_causes_in_any_row_order():
    rows = {"left": "AC--", "right": "--CA", "void": "N-?-", "whole": "ACCA"}
    warnings = summarize(alignment_from_sequences(rows)).warnings
    expected = ["states in void.", "(left and right)", "no variable site", "never occur: G, T."]
    assert all(words in warning for words, warning in zip(expected, warnings, strict=True))
    assert summarize(alignment_from_sequences(dict(reversed(rows.items())))).warnings == warnings


def test_long_and_tall_alignments_against_the_definitions():
    random = np.random.default_rng(1)
    shares = np.array([400, 4, 4, 4, *[0.5] * 10, 20, 100])
    codes = random.choice(16, (70, 20_003), p=shares / shares.sum()).astype(np.uint8)
    data = Alignment(tuple(map(str, range(70))), codes, DNA)
    by_site = (codes[..., None] == np.arange(4)).sum(axis=0)
    fitting = np.bitwise_and.reduce(np.array(DNA.masks)[codes])
    assert np.array_equal(invariant_sites(data), fitting != 0)
    assert np.array_equal(informative_sites(data), (by_site > 1).sum(axis=1) > 1)
    assert summarize(data).missing == pytest.approx((codes >= 14).mean())
    assert np.array_equal(data.code_counts_by_taxon(), [np.bincount(row) for row in codes])


@pytest.mark.parametrize("lasting", [0, 300])
def test_dropping_settled_sites_changes_no_count(lasting):
    """Most sites are informative within the first taxa. The others change late, or never."""
    random = np.random.default_rng(2)
    codes = random.integers(3, size=(200, 9000), dtype=np.uint8)
    late = random.choice(9000, lasting, replace=False)
    codes[:, late] = random.integers(16, size=(200, lasting)) * (
        random.random((200, lasting)) < 0.02
    )
    codes[codes == 3] = 0
    data = Alignment(tuple(map(str, range(200))), codes, DNA)
    by_site = (codes[..., None] == np.arange(4)).sum(axis=0)
    fitting = np.bitwise_and.reduce(np.array(DNA.masks)[codes])
    assert np.array_equal(invariant_sites(data), fitting != 0)
    assert np.array_equal(informative_sites(data), (by_site > 1).sum(axis=1) > 1)
    assert np.array_equal(data.state_counts_by_taxon(), (codes[..., None] == np.arange(4)).sum(1))
    assert "never occur: T." in summarize(data).warnings[0]
    codes[-1, np.flatnonzero(informative_sites(data))[0]] = 3
    assert summarize(data).warnings == ()
