"""Partition files as RAxML, PAUP*, MrBayes, IQ-TREE and people write them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.errors import InputError
from heterotree.formats.partitions import format_ranges, format_sets, parse_partitions
from heterotree.models.part_names import names_a_model, part_model

EXPECTED = {"early": [1, 2, 4, 5, 7, 8], "third": [3, 6, 9], "12S": [10, 11, 12]}
SETS = "charset early = 1-9\\3 2-9\\3; charset third = 3-9\\3; charset 12S = 10-12;"


def read(text):
    return parse_partitions(text, 12, names_a_model).parts


def nexus(body, block="sets"):
    return f"#NEXUS\nbegin {block};\n{body}\nend;\n"


@pytest.mark.parametrize(
    "text",
    [
        "DNA, early = 1-9\\3, 2-9\\3\nDNA, third = 3-9\\3\nDNA, 12S = 10-12",
        "# mine\nHKY{2,1},early=1-9/3 2-9/3\n\nDNA ,\tthird = 3 - 9 \\ 3 # fast\nJC,12S=10-.",
        "early = 1-2, 4-5, 7, 8;\nthird = 3\u20139\\3;\n'12S' = 10-end,",
        SETS,
        SETS.replace(";", "\n"),
        nexus(SETS),
        nexus(SETS.upper().replace("EARLY", "early").replace("THIRD", "third"), "ASSUMPTIONS"),
        nexus(SETS) + nexus(SETS, "mrbayes").removeprefix("#NEXUS"),
        nexus(SETS.replace("= ", "= data/a.phy: DNA, ")),
        nexus(SETS.replace(" =", " (CHARACTERS = 'my matrix') [a note] =")),
        nexus(SETS + "charset all = 1-.; charpartition p = HKY: early, JC:THIRD, GTR+G: 12S;"),
        nexus(SETS + "charpartition p = 1: early, 2: third, 3: 12S;"),
        nexus("charpartition p = early: 1-9\\3 2-9\\3, third: 3-9\\3, 12S: remainder;"),
        nexus(SETS + "charpartition a = x: all; charpartition * b = early, third, 12S;"),
        nexus(
            SETS + "partition a = 1: 1-12; partition b = 3: early, third, 12S; set partition=B;",
            "mrbayes",
        ),
        nexus(
            "charset a = 1-9\\3; charset b = 2-9\\3; charset early = a b; charset third = 3-9\\3;"
            "charset 12S = 10-12; partition p = 3: early, third, 12S; set partition = 2;"
        ),
        "#NEXUS\nbegin data; dimensions ntax=1 nchar=12; matrix a ACGTACGTACGT; end;\n"
        f"begin sets; {SETS} end;",
    ],
)
def test_every_spelling_gives_the_same_parts(text):
    assert {part.name: (part.sites + 1).tolist() for part in read(text)} == EXPECTED


def test_models_and_rates_are_read_with_their_commas():
    body = "charpartition p = HKY{2}+F{0.1,0.2,0.3,0.4}: early{0.5}, JC: third 12S {2e0};"
    first, second = read(nexus(SETS + body))
    assert (first.text, first.rate) == ("HKY{2}+F{0.1,0.2,0.3,0.4}", 0.5)
    assert (second.text, second.rate, len(second.sites)) == ("JC", 2.0, 6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("DNA, a = 1-6\nDNA, b = 6-12", "'a' and 'b' overlap, at sites 6"),
        (nexus(SETS + "charset whole = 1-12;"), "CHARPARTITION"),
        ("DNA, a = 1-6\n\nDNA, b = 7-13", "line 3: 7-13 does not fit"),
        ("DNA, a = 0-5", "sites 1 to 12"),
        ("DNA, a = 9-5", "rising"),
        ("DNA, a = 1-9\\0", "does not fit"),
        ("DNA, a = 1-", "neither a range"),
        ("DNA, a 1-12", "line 1: .* is not a part"),
        ("DNA, a = 1-6\nDNA, a = 7-12", "several parts are named 'a'"),
        ("DNA, a = 1-6\nDNA, A = 7-12", "several parts are named"),
        ("\n", "no part"),
        (">a\nACGT", "is not a part"),
        (nexus("charset a = 1-6\ncharset b = 7-12;"), "missing ';'"),
        (nexus("charset a = 1-6; charset a = 7-12;"), "defined again"),
        (nexus(SETS + "charpartition p = JC: erly;"), "'erly'"),
        (nexus(SETS + "charpartition p = JC: early{fast};"), "not a number"),
        (nexus(SETS + "charpartition p = x: early; charpartition q = y: third;"), "chooses none"),
        (nexus("charset a = x.phy: 1-6; charset b = y.phy: 1-6;"), "several files"),
        (nexus("charset a (vector) = 111111000000;"), "VECTOR"),
    ],
)
def test_refusals_name_the_cause(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


@given(
    st.lists(st.integers(0, 2), min_size=12, max_size=12),
    st.lists(st.text("ab1 -',:{;[=", min_size=1), min_size=3, max_size=3, unique=True),
)
def test_what_is_written_reads_back(owner, names):
    sites = {names[k]: np.flatnonzero(np.equal(owner, k)) for k in set(owner)}
    ranges = {name: " ".join(format_ranges(own)) for name, own in sites.items()}
    parts = read(format_sets(ranges, [("HKY{2}+F{0.1,0.2,0.3,0.4}", 1.5)] * len(sites)))
    assert [(p.name, p.sites.tolist()) for p in parts] == [
        (n, s.tolist()) for n, s in sites.items()
    ]
    assert {(part.text, part.rate) for part in parts} == {("HKY{2}+F{0.1,0.2,0.3,0.4}", 1.5)}


def test_ranges_take_a_stride_where_it_is_shorter():
    assert format_ranges(np.arange(2, 300, 3)) == ["3-300\\3"]
    assert format_ranges(np.array([0, 1, 2, 3, 9])) == ["1-4", "10"]


@pytest.mark.parametrize(
    ("word", "kind", "default", "meant"),
    [
        ("DNA", "dna", "HKY+G4", "HKY+G4"),
        ("DNA", "dna", "auto", "auto"),
        ("DNAX", "dna", "HKY+F+G4", "HKY+FO+G4"),
        ("ASC_DNA", "dna", "GTR+G4", "GTR+ASC+G4"),
        ("DNA+G4m", "dna", "JC", "GTR+G4"),
        ("HKY", "dna", "GTR+FO+I+R3", "HKY+FO+I+R3"),
        ("HKY", "dna", "auto", "HKY"),
        ("GTR+FC+IU{0.2}+G4m{0.5}", "dna", "JC", "GTR+FC+I{0.2}+G4{0.5}"),
        ("LGF", "protein", "auto", "LG+F+G4"),
        ("wagx", "protein", "LG+G8", "wag+FO+G8"),
        ("DAYHOFF", "protein", "LG", "DAYHOFF"),
        ("MULTI4_MK+G", "states", "auto", "MK+G"),
    ],
)
def test_raxml_words(word, kind, default, meant):
    assert part_model(word, default, kind, inherit=True)[0] == meant


def test_a_word_for_other_data_is_refused():
    with pytest.raises(InputError, match="marked DNA"):
        part_model("DNA", "auto", "protein", inherit=True)


@pytest.mark.parametrize("mark", ["\t", "; ", " "])
def test_a_model_is_not_lost_with_its_comma(mark):
    text = f"DNA{mark}one = 1-4\nGTR+G{mark}two = 5-8\nmy gene = 9\n"
    parts = parse_partitions(text, 9, lambda word: "+" in word).parts
    assert [(p.text, p.name) for p in parts] == [
        ("DNA", "one"),
        ("GTR+G", "two"),
        (None, "my gene"),
    ]
