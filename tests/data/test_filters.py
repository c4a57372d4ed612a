from collections import Counter

import pytest

from heterotree.api.source import Source
from heterotree.data.filters import select_sites
from heterotree.errors import InputError
from heterotree.formats.alignments import alignment_from_sequences

ROWS = {
    "Heron": "AAAA-AAAA",
    "Crane": "AAC--ACAA",
    "Stork": "ACCAAACRN",
    "Ibis": "ACAAAGAAA",
}
ALIGNMENT = alignment_from_sequences(ROWS)


@pytest.mark.parametrize(
    ("text", "sites"),
    [
        ("4", [4]),
        ("7-9,1-2,2", [1, 2, 7, 8, 9]),
        (" 1 - 3  8 -. ", [1, 2, 3, 8, 9]),
        ("7-", [7, 8, 9]),
        ("2-8/3", [2, 5, 8]),
        ("3-end\\3", [3, 6, 9]),
        ("codon12", [1, 2, 4, 5, 7, 8]),
        ("Codon1,codon3,1-6", [1, 3, 4, 6]),
        ("not:2-4,not:6-.\\3", [1, 5, 7, 8]),
        ("1-6,not:2", [1, 3, 4, 5, 6]),
        ("variable", [2, 3, 6, 7]),
        ("informative,3-9", [3, 7]),
        ("max-gaps:0", [1, 2, 3, 6, 7, 8]),
        ("max-gaps: 25 %", [1, 2, 3, 4, 6, 7, 8, 9]),
        ("least-gappy:7", [1, 2, 3, 4, 6, 7, 8]),
        ("variable,least-gappy:50%", [2, 3]),
        ("least-gappy:50%,variable", [2, 3, 6]),
        ("random:100%", [1, 2, 3, 4, 5, 6, 7, 8, 9]),
    ],
)
def test_site_expressions(text, sites):
    expected = {name: "".join(row[site - 1] for site in sites) for name, row in ROWS.items()}
    assert (select_sites(ALIGNMENT, text, 1) + 1).tolist() == sites
    assert filter_alignment(ALIGNMENT, keep_sites=text).sequences() == expected


def filter_alignment(alignment, keep_taxa=None, drop_taxa=None, keep_sites=None):
    return Source(alignment, None, keep_taxa, drop_taxa, keep_sites).filtered(seed=1)


def test_sites_are_judged_on_the_taxa_kept():
    kept = filter_alignment(
        ALIGNMENT, keep_taxa=["Ibis", "Crane", "Heron"], drop_taxa=["Crane"], keep_sites="variable"
    )
    assert list(kept.sequences().items()) == [("Heron", "AA"), ("Ibis", "CG")]


def test_random_samples_are_uniform_and_ignore_row_order():
    counts = Counter(tuple(select_sites(ALIGNMENT, "1-5,random:2", seed)) for seed in range(2000))
    assert len(counts) == 10
    assert sum((count - 200) ** 2 / 200 for count in counts.values()) < 27.9  # 9 df, p = 0.001
    turned = ALIGNMENT.take_taxa([3, 2, 1, 0])
    assert list(select_sites(turned, "random:4", 7)) == list(select_sites(ALIGNMENT, "random:4", 7))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keep_taxa": ["heron"]}, r"--keep-taxa.*'heron', did you mean 'Heron'\?"),
        ({"drop_taxa": ["Wren"]}, "--drop-taxa.*'Wren'"),
        ({"keep_taxa": ["Ibis"], "drop_taxa": ["Ibis"]}, "no taxon"),
        ({"keep_sites": ""}, "empty"),
        ({"keep_sites": "0-3"}, "1 to 9"),
        ({"keep_sites": "5-10"}, "1 to 9"),
        ({"keep_sites": "5-2"}, "rising"),
        ({"keep_sites": "1-9/0"}, "stride"),
        ({"keep_sites": "1-1,000"}, "without commas"),
        ({"keep_sites": "1,variable"}, "no site"),
        ({"keep_sites": "random"}, "number of sites"),
        ({"keep_sites": "random:10"}, "more than the 9 sites"),
        ({"keep_sites": "fastest"}, "does not know 'fastest'"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(InputError, match=words):
        filter_alignment(ALIGNMENT, **options)


@pytest.mark.parametrize(("row", "words"), [("MKLEFP", "protein"), ("ACGT", "whole codons")])
def test_codon_positions_need_codons(row, words):
    with pytest.raises(InputError, match=words):
        filter_alignment(alignment_from_sequences({"a": row}), keep_sites="codon3")
