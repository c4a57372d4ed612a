import re
from collections import Counter
from math import factorial, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, chisquare

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.recoding import named_scheme, recode_alignment
from heterotree.data.recoding_random import DAYHOFF6, random_bins, scheme_counts, similarity
from heterotree.errors import InputError
from heterotree.formats.alignments import alignment_from_sequences

SIZES = {
    **{f"dayhoff{k}": k for k in (2, 4, 6, 9, 12, 15, 18)},
    **{f"sr{k}": k for k in range(2, 20)},
    "kgb6": 6,
    "ce": 11,
    "random": 6,
    "random:90": 6,
}


def recoded(row, name, kind):
    alignment = alignment_from_sequences({"a": row}, kind)
    return recode_alignment(alignment, named_scheme(name, alignment.alphabet)).sequences()["a"]


@pytest.mark.parametrize("name", SIZES)
def test_protein_schemes_share_out_the_amino_acids(name):
    bins = named_scheme(name, PROTEIN).bins
    assert len(bins) == SIZES[name]
    assert sorted("".join(bins) + "C" * (name == "dayhoff4")) == sorted(PROTEIN.states)


@pytest.mark.parametrize(
    ("name", "kind", "row", "expected"),
    [
        ("ry", "dna", "ACGTURYSWN-", "0101101???-"),
        ("SW", "dna", "ACGTSWR", "100101?"),
        ("km", "dna", "ACGTKMB", "110001?"),
        ("agy", "dna", "ACGTYR", "02122?"),
        ("ag, cu", "dna", "ACGT", "0101"),
        ("ry:3", "dna", "ACGACTAASAA-GGR", "ACRACYAANAA-GGR"),
        ("ry:1,3", "dna", "ACGTTT", "RCRYTY"),
        ("agy:codon3", "dna", "CCACCC", "CCACCY"),
        ("ry:123", "dna", "ACG", "010"),
        ("Dayhoff-6", "protein", "ADHIFCBZJXUO-", "012345113???-"),
        ("sr6", "protein", "BZJ", "2?4"),
        ("dayhoff4", "protein", "CWYX", "?33?"),
        ("AGPST,DENQ,HKR,FILMVWY,missing=C", "protein", "CWYA", "?330"),
        ("01,23", "states", "0123{01}{12}?", "00110??"),
    ],
)
def test_symbols(name, kind, row, expected):
    assert recoded(row, name, kind) == expected


@given(name=st.sampled_from(sorted(SIZES)), seed=st.integers(0, 1000))
def test_against_a_cell_by_cell_twin(name, seed):
    codes = np.random.default_rng(seed).integers(len(PROTEIN.symbols), size=(2, 60))
    alignment = Alignment(("a", "b"), codes.astype(np.uint8), PROTEIN)
    scheme = named_scheme(name, PROTEIN, seed)
    sets = {"B": "DN", "Z": "EQ", "J": "IL", "X": PROTEIN.states}

    def cell(symbol):
        fits = [k for k, b in enumerate(scheme.bins) if set(sets.get(symbol, symbol)) <= set(b)]
        return "-" if symbol == "-" else "0123456789ABCDEFGHIJ"[fits[0]] if fits else "?"

    expected = {taxon: "".join(map(cell, row)) for taxon, row in alignment.sequences().items()}
    assert recode_alignment(alignment, scheme).sequences() == expected


@pytest.mark.parametrize(
    ("name", "alphabet", "message"),
    [
        ("ry", PROTEIN, "is for DNA, but the data are protein. For protein, use dayhoff6"),
        ("dayhoff6", DNA, "convert --translate"),
        ("dayhof6", PROTEIN, "Did you mean dayhoff6?"),
        ("", DNA, "no recoding scheme"),
        ("AG,C", DNA, "leaves out T"),
        ("AG,CTA", DNA, "lists A more than once"),
        ("AG,CTR", DNA, "has R"),
        ("AGC,missing=T", DNA, "fewer than two bins"),
        ("ry:4", DNA, "as in ry:3"),
        ("sr4:3", PROTEIN, "nucleotide scheme"),
        ("random:lots", PROTEIN, "whole percentage"),
        ("random:87", PROTEIN, "Choose from 0, 5, 10,"),
    ],
)
def test_mistakes(name, alphabet, message):
    with pytest.raises(InputError, match=re.escape(message)):
        named_scheme(name, alphabet)


def test_codon_positions_need_whole_codons():
    with pytest.raises(InputError, match="not whole codons"):
        recoded("ACGT", "ry:3", "dna")


def test_the_exact_distribution_of_similarity():
    counts = scheme_counts()
    total = sum(counts.values())
    assert total == factorial(20) // prod(factorial(len(members)) for members in DAYHOFF6)
    # A letter meets no bin-mate with a hypergeometric chance, and C is alone once in 20.
    alone = sum(
        len(old) * len(new) / 20 * prod((20 - len(old) - k) / (19 - k) for k in range(len(new) - 1))
        for old in DAYHOFF6
        for new in DAYHOFF6
    )
    mean = sum(percent * count for percent, count in counts.items()) / total
    assert mean == pytest.approx(5 * (20 - alone + 1 / 20))
    assert mean == pytest.approx(36.5, abs=0.1)  # Giacomelli et al. 2022
    assert similarity(DAYHOFF6) == 100


def test_shuffled_schemes_follow_that_distribution():
    drawn = np.array([similarity(random_bins(seed)) for seed in range(5000)])
    assert drawn.mean() == pytest.approx(36.5, abs=4 * drawn.std() / len(drawn) ** 0.5)
    counts = scheme_counts()
    expected = np.bincount(np.clip(list(counts), 10, 70) // 5, list(counts.values()))[2:]
    observed = np.bincount(np.clip(drawn, 10, 70) // 5)[2:]
    assert chisquare(observed, expected / expected.sum() * len(drawn)).pvalue > 0.001


def test_every_similarity_is_hit_exactly():
    for percent in scheme_counts():
        for seed in range(3):
            bins = random_bins(seed, percent)
            assert similarity(bins) == percent
            assert sorted(map(len, bins)) == [1, 3, 3, 4, 4, 5]


def test_exact_draws_match_rejection_sampling():
    def shape(bins):
        """Two things that the similarity does not fix."""
        overlap = max(len(set(old) & set(new)) for old in DAYHOFF6 for new in bins)
        return min(overlap, 3), "A" in bins[0]

    shuffled = (random_bins(seed) for seed in range(12000))
    rejection = Counter(shape(bins) for bins in shuffled if similarity(bins) == 50)
    exact = Counter(shape(random_bins(seed, 50)) for seed in range(1000))
    table = [[counts[key] for key in rejection | exact] for counts in (rejection, exact)]
    assert chi2_contingency(table).pvalue > 0.001
