import pytest

from heterotree.data.names import list_names
from heterotree.data.taxon_match import match_names


@pytest.mark.parametrize(
    ("changed", "original"),
    [
        ("Homo_sapiens", "Homo sapiens"),
        ("NC_012920.1", "NC_012920.1 Homo sapiens mitochondrion"),
        ("Mus__wild__3_", "Mus (wild, 3)"),
        ("gi|7_1-90", "gi|7:1-90 partial"),
        ("E\u0301cho", "\u00c9cho"),
    ],
)
def test_changes_that_programs_make_are_recognised_both_ways(changed, original):
    assert match_names([changed, "B"], ["B", original]) == {changed: original, "B": "B"}
    assert match_names([original, "B"], ["B", changed]) == {original: changed, "B": "B"}


@pytest.mark.parametrize(
    ("given", "known"),
    [
        (["Homo"], ["Homo sapiens", "Homo erectus"]),
        (["Homo erectus"], ["Homo sapiens"]),
        (["CD4+"], ["CD4-"]),
        (["CD4_"], ["CD4-", "CD4+"]),
        (["a b", "a-b"], ["a_b"]),
        (["sample1"], ["sample10"]),
        (["coli"], ["Coli"]),
    ],
)
def test_doubtful_names_are_left_unmatched(given, known):
    assert match_names(given, known) == {}


def test_a_name_is_used_once():
    assert match_names(["a_b", "a"], ["a b", "c"]) == {"a_b": "a b"}
    assert match_names(["a_b", "a b"], ["a b", "a_b"]) == {"a_b": "a_b", "a b": "a b"}


def test_names_that_differ_only_in_punctuation_are_told_apart():
    found = match_names(["CD4+_x", "CD4-_x"], ["CD4- x", "CD4+ x"])
    assert found == {"CD4+_x": "CD4+ x", "CD4-_x": "CD4- x"}


def test_long_lists_are_cut():
    assert list_names("dcba", most=2) == "'a', 'b' and 2 more"
