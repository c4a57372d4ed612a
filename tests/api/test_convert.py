import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heterotree

ROWS = {"a": "ACGTAC", "b": "ACGTTC", "c": "AGGT-C"}


def test_filters_and_no_files_without_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result = heterotree.convert(ROWS, drop_taxa=["b"], keep_sites="2-5")
    assert result.alignment.sequences() == {"a": "CGTA", "c": "GGT-"}
    assert result.text == ">a\nCGTA\n>c\nGGT-\n"
    assert (result.path, list(tmp_path.iterdir())) == (None, [])
    assert capsys.readouterr() == ("", "")


@settings(max_examples=25)
@given(
    st.sampled_from(["fasta", "phylip", "nexus", "clustal", "stockholm"]),
    st.lists(st.text("ACGTN-", min_size=7, max_size=7), min_size=1, max_size=4),
)
def test_written_files_read_back(tmp_path_factory, format, rows):
    given = {f"t{number}": "ACGT" + row for number, row in enumerate(rows)}
    result = heterotree.convert(given, format=format, out=tmp_path_factory.mktemp("convert"))
    file = heterotree.read_alignment(result.path)
    assert (file.format, file.alignment.sequences()) == (format, given)


def test_a_finished_random_sample_is_returned_again(tmp_path, examples):
    first, again = (
        heterotree.convert(examples / "simulated.fasta", keep_sites="random:50", out=tmp_path)
        for _ in range(2)
    )
    assert again.record == first.record
    assert again.text == first.text == first.path.read_text()


def test_objects_are_identified_by_their_content(tmp_path):
    record = heterotree.convert(ROWS, out=tmp_path).record
    same = heterotree.alignment_from_sequences(ROWS)
    assert heterotree.convert(same, out=tmp_path).record == record
    with pytest.raises(heterotree.InputError, match="alignment input has changed"):
        heterotree.convert(ROWS | {"c": "AGGTTC"}, out=tmp_path)


def test_the_alphabet_of_an_object_can_be_overridden():
    dna = heterotree.alignment_from_sequences(ROWS)
    assert heterotree.convert(dna, alphabet="protein").alignment.alphabet.kind == "protein"
