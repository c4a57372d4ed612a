from itertools import product

import pytest
from Bio.Data import CodonTable
from Bio.Seq import translate

from heterotree.data.translation import genetic_code, translate_alignment
from heterotree.errors import InputError
from heterotree.formats.alignments import alignment_from_sequences


def translated(rows, code=1, frame=1):
    return translate_alignment(alignment_from_sequences(rows, "dna"), genetic_code(code), frame)


@pytest.mark.filterwarnings("ignore:This table contains")
@pytest.mark.parametrize("code", CodonTable.unambiguous_dna_by_id)
def test_every_code_against_biopython(code):
    row = "".join(map("".join, product("ACGT", repeat=3)))
    expected = translate(row, table=code).replace("*", "X")
    assert translated({"a": row}, code).alignment.sequences() == {"a": expected}


def test_every_ambiguous_codon_against_biopython():
    row = "".join(map("".join, product("ACGTRYSWKMBDHVN", repeat=3)))
    assert translated({"a": row}).alignment.sequences()["a"] == translate(row).replace("*", "X")


def test_what_cannot_be_translated_is_counted():
    done = translated({"a": "cATGTGAGCNTAA---NNNg", "b": "cAUGRAY---A-GTAGTGGg"}, frame=2)
    assert done.alignment.sequences() == {"a": "MXAX-X", "b": "MB-XXW"}
    assert (done.final_stops, done.inner_stops) == (1, {"a": 1, "b": 1})
    assert (done.partial_codons, done.ambiguous_codons, done.unused_sites) == (1, 1, 2)


@pytest.mark.parametrize(
    ("name", "number"),
    [("2", 2), ("Standard", 1), ("universal", 1), ("vertebrate-mito", 2), ("bacterial", 11)],
)
def test_names(name, number):
    assert genetic_code(name).number == number


def test_mistakes():
    with pytest.raises(InputError, match="2 Vertebrate Mitochondrial"):
        genetic_code(7)
    with pytest.raises(InputError, match="no whole codon"):
        translated({"a": "ACG"}, frame=2)
    with pytest.raises(InputError, match="needs DNA"):
        translate_alignment(alignment_from_sequences({"a": "EFI"}), genetic_code(1))
