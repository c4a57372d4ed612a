"""What a NEXUS file asks for beside its matrix is done, by every route that reads one."""

import pytest
from alignment_examples import BODY, ROWS, A, nexus

import heterotree
from heterotree.formats.sequences import read_sequences

EVERY = list(range(1, 17))


def with_commands(commands):
    return f"{nexus(BODY)}begin assumptions; {commands} end;"


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("exset * a = 1 12 - .\\2;", {"excluded": [1, 12, 14, 16]}),
        ("EXSET * a (CHARACTERS = 'b=c') = 2;", {"excluded": [2]}),
        ("exset * a (vector) = 01 01 000000000000;", {"excluded": [2, 4]}),
        ("charset Loops = 3-5; exclude loops 9; include 4;", {"excluded": [3, 5, 9]}),
        ("exset * a vector = 01 01 000000000000;", {"excluded": [2, 4]}),
        ("exset * a (characters = 'COI (no vector)') = 2;", {"excluded": [2]}),
        ("charset COI-pos3 = 3 6; exclude COI-pos3;", {"excluded": [3, 6]}),
        ("typeset * a = ord: 1-2, unord: remainder;", {"ordered": [1, 2]}),
        ("end; begin st_Assumptions; uptodate; exclude  no missing;", {}),
        ("end; begin mrbayes; exclude 4;", {"excluded": [4]}),
        ("exclude 1; exclude 2 / only;", {"excluded": [2]}),
        ("exset * a = 1; exset b = 2; assume exset = B;", {"excluded": [2]}),
        ("wtset * a = 0: 1, 2.5: 2;", {"excluded": [1], "weights": [1, 2.5] + [1] * 14}),
        ("taxset t = 1-2; delete t; restore heron;", {"deleted": ["Kingfisher"]}),
        ("delete 'Wren 2';", {"deleted": ["Wren_2"]}),
        ("TYPESET * a = unord: 2, ord: 1 3 - 4;", {"ordered": [1, 3, 4]}),
        ("typeset * a (vector) = ord unord ord" + " unord" * 13 + ";", {"ordered": [1, 3]}),
        ("ctype ordered: all; unord 2-.;", {"ordered": [1]}),
        ("typeset * a = unord: 1; options deftype = ord;", {"ordered": EVERY[1:]}),
        ("typeset * a = mine: 2, irrev: 3; exclude 3;", {"other_types": ["mine"], "excluded": [3]}),
        ("options gapmode=NewState;", {"gap_state": True}),
        ("exset * untitled = ; exset spare = 1-2; charset faulty = 99;", {}),
        ("typeset * a = unord: 1-4; typeset b = ord: 1; wtset * c = 1.00: 1-4;", {}),
    ],
)
def test_commands(read, commands, expected):
    found = read(with_commands(commands)).assumptions
    values = {
        "excluded": (found.excluded + 1).tolist(),
        "ordered": (found.ordered + 1).tolist(),
        "weights": found.weights is not None and found.weights.tolist(),
        "deleted": list(found.deleted),
        "other_types": list(found.other_types),
        "gap_state": found.gap_state,
    }
    assert {key: value for key, value in values.items() if value} == expected


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        ("exclude 10-20;", "line 11: 10-20 does not fit"),
        ("exclude loops;", "'loops' is neither"),
        ("delete Robin;", "'Robin' is not a list of the file's taxa"),
        ("exset * a (vector) = 0 1;", "needs 16 entries"),
        ("weights -1: 2;", "'-1' is not a weight"),
    ],
)
def test_faulty_commands_are_refused(refusal, commands, words):
    assert words in refusal(with_commands(commands))


@pytest.mark.parametrize("command", ["delete 'A/duck/97';", "delete A/duck/97 /prune;"])
def test_a_slash_in_a_name_is_not_an_option(read, command):
    text = with_commands(command).replace("Heron", "'A/duck/97'")
    assert read(text).assumptions.deleted == ("A/duck/97",)


def test_sets_that_paup_computes_are_left_to_it(read):
    found = read(with_commands("exclude uninf;"))
    assert not len(found.assumptions.excluded)
    assert "EXCLUDE uninf" in found.notes[0]


def test_exclusions_are_filters_that_options_can_override(save):
    path = save(with_commands("exclude 1-3; delete Kingfisher Wren_2;"))

    def converted(**options):
        return heterotree.convert(path, **options).alignment.sequences()

    assert converted() == read_sequences(path).sequences.sequences() == {"Heron": A[3:]}
    assert converted(keep_sites="2-6") == {"Heron": A[3:6]}
    assert converted(keep_sites="all", keep_taxa=list(ROWS)) == ROWS
    assert converted(translate=1, frame=2) == {"Heron": "CKLT"}  # without CGT, at sites 2-4


def test_each_gene_has_its_own_exclusions(tmp_path):
    (tmp_path / "a.nex").write_text(with_commands("exclude 3-.; delete Heron;"))
    (tmp_path / "b.nex").write_text(with_commands("exclude 1-13;"))
    result = heterotree.convert(tmp_path)
    assert result.alignment.sequences() == {
        "Kingfisher": "ACACG",
        "Wren_2": "ACAYT",
        "Heron": "--ACG",
    }
    assert result.partitions == {"a": "1-2", "b": "3-5"}
    named = heterotree.convert(tmp_path, keep_taxa=list(ROWS))
    assert named.alignment.sequences()["Heron"] == "ACACG"


def test_other_commands_warn_of_what_only_parsimony_uses(save):
    (warning,) = heterotree.convert(save(with_commands("ord 1;"))).warnings
    assert "Only `parsimony`" in warning
