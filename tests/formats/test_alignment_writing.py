import io

import dendropy
import numpy as np
import pytest
from Bio import AlignIO
from hypothesis import given
from hypothesis import strategies as st

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, alignment_from_sequences, format_alignment

ALPHABETS = [DNA, PROTEIN, *map(state_alphabet, ["01", "012345", "RY", "ABCDEF"])]
PLAIN_FORMATS = sorted(set(EXTENSIONS) - {"nexus"})


def random_alignment(names, sites, alphabet, seed=1):
    codes = np.random.default_rng(seed).integers(len(alphabet.symbols), size=(len(names), sites))
    return Alignment(tuple(names), codes.astype(np.uint8), alphabet)


def assert_same(one, other):
    assert (one.names, one.alphabet) == (other.names, other.alphabet)
    assert np.array_equal(one.codes, other.codes)


@pytest.mark.parametrize("format", EXTENSIONS)
@given(
    names=st.lists(st.text("aZ1_é'\"[](){};:,=>#/*.- ", min_size=1), min_size=1, unique=True),
    sites=st.integers(1, 130),
    alphabet=st.sampled_from(ALPHABETS),
    seed=st.integers(0, 1000),
)
def test_what_is_written_reads_back_the_same(read, format, names, sites, alphabet, seed):
    alignment = random_alignment(names, sites, alphabet, seed)
    try:
        text = format_alignment(alignment, format)
    except InputError:
        assert format != "nexus"
        text = format_alignment(alignment, "nexus")
    assert_same(read(text).alignment, alignment)


@pytest.mark.parametrize("format", sorted(set(PLAIN_FORMATS) - {"phylobayes"}))
@pytest.mark.parametrize("alphabet", ALPHABETS[:4], ids=lambda alphabet: alphabet.states)
def test_biopython_reads_what_is_written(format, alphabet):
    alignment = random_alignment(["a", "Ardea_cinerea|x.1_and_a_very_long_tail"], 130, alphabet)
    text = io.StringIO(format_alignment(alignment, format))
    records = AlignIO.read(text, format.replace("phylip", "phylip-relaxed"))
    assert {record.id: str(record.seq) for record in records} == alignment.sequences()


@pytest.mark.parametrize("alphabet", ALPHABETS, ids=lambda alphabet: alphabet.states)
def test_dendropy_reads_nexus(alphabet):
    alignment = random_alignment(["a_b", "it's (x); y", "2", "Héron-1"], 70, alphabet)
    if alphabet is PROTEIN:  # DendroPy has no J
        alignment.codes[alignment.codes == PROTEIN.symbols.index("J")] = 0
    text = format_alignment(alignment, "nexus")
    matrix = dendropy.DataSet.get(data=text, schema="nexus", preserve_underscores=True)
    rows = {taxon.label: str(row) for taxon, row in matrix.char_matrices[0].items()}
    assert rows == alignment.sequences()


@pytest.mark.parametrize("format", ["fasta", "clustal", "stockholm"])
def test_a_remark_keeps_an_alphabet_that_is_not_evident(read, format):
    alignment = alignment_from_sequences({"a": "ACGT", "b": "ACGA"}, "protein")
    text = format_alignment(alignment, format)
    assert_same(read(text).alignment, alignment)
    assert [record.id for record in AlignIO.read(io.StringIO(text), format)] == ["a", "b"]
    with pytest.raises(InputError, match="cannot record the alphabet"):
        format_alignment(alignment, "phylip")


@pytest.mark.parametrize("format", PLAIN_FORMATS)
def test_what_a_format_cannot_hold_is_refused(format):
    with pytest.raises(InputError, match=r"'Grey heron'.*--format nexus"):
        format_alignment(alignment_from_sequences({"Grey heron": "AC", "Wren": "AG"}), format)
    with pytest.raises(InputError, match=r"\{01\}.*--format nexus"):
        format_alignment(alignment_from_sequences({"a": "{01}2", "b": "01"}), format)


def test_sets_of_states_survive_nexus(read):
    alignment = alignment_from_sequences({"a": "{01}2{12}", "b": "01?"})
    text = format_alignment(alignment, "nexus")
    assert_same(read(text).alignment, alignment)
    first = dendropy.StandardCharacterMatrix.get(data=text, schema="nexus")["a"][0]
    assert set(first.fundamental_symbols) == {"0", "1"}


def test_unknown_format():
    with pytest.raises(InputError, match="fasta, phylip"):
        format_alignment(alignment_from_sequences({"a": "AC"}), "mega")
