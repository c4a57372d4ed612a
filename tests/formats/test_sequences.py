import gzip
from random import Random

import pytest

from heterotree.api.sequence_source import SequenceSource
from heterotree.errors import InputError
from heterotree.formats.sequences import read_genome, read_sequences, sequences_from_text

PROTEINS = {"one": "MKTAYIAKQRQ", "two": "MKSAYLEF"}


def saved(tmp_path, text):
    path = tmp_path / "sequences.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        ">one\nMKTAYIAKQRQ\n>two\nMKSAYLEF",
        "\ufeff>one first\r\nmktay\r\niakqrq\r\n\r\n>two second\r\nMKSA YLEF\r\n",
        ">one\nMKTAYIAKQRQ*\n>two\nMKSAYLEF*\n",
        ">one\nMKTAYIAKQRQ*\n>two\nMKSA-YLEF*~~\n",
        ">one\nMKTAYIAKQRQ\n>two\n..S..LEF---\n",
        ">one\n.MKTAYIAKQRQ\n>two\nMKSA.YLEF\n",
        "2 11\none MKTAYIAKQRQ\ntwo MKS---AYLEF\n",
        "#NEXUS\nbegin data; dimensions ntax=2 nchar=11; format datatype=protein gap=-;\n"
        "matrix\none MKTAYIAKQRQ\ntwo MKS---AYLEF\n;\nend;\n",
        gzip.compress(b">one\nMKTAYIAKQRQ\n>two\nMKSAYLEF\n"),
    ],
)
def test_files_as_they_are_saved(tmp_path, text):
    sequences = read_sequences(saved(tmp_path, text)).sequences
    assert sequences.alphabet.kind == "protein"
    assert sequences.sequences() == PROTEINS


def test_a_genome_keeps_the_breaks_between_its_records(tmp_path):
    path = saved(tmp_path, ">contig\nACGu\n>contig\n>contig\nGG-NA\n")
    assert read_genome(path, "genome").sequences.sequences() == {"genome": "ACGT--GGNA"}


def test_a_rare_state_is_not_missed():
    sequences = sequences_from_text({"a": "01" * 40_000, "b": "0201"})
    assert sequences.alphabet.states == "012"


def test_a_stated_alphabet_wins():
    assert sequences_from_text({"a": "ACGT", "b": "AC"}).alphabet.kind == "dna"
    assert sequences_from_text({"a": "ACGT", "b": "AC"}, "protein").alphabet.kind == "protein"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nACGTACGTACGT\n>b\nAC-G!T\n", "b has '!' at position 5"),
        (">a\nACGTACGTACGT\n>b\nACé\n", "b has 'é' at position 3"),
        (">a\nACGT\n>b\n--\n", "no residues in 'b'"),
        (">a\n>b\n", "no residues in it"),
        (">a\nACGT\n>a\nAC\n", "duplicate names: a"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"sequences\.txt: .*{message}"):
        read_sequences(saved(tmp_path, text))


def test_many_short_proteins_are_not_judged_by_their_first_residue():
    proteins = {f"p{number}": "MLEFK" for number in range(25_000)}
    assert sequences_from_text(proteins).alphabet.kind == "protein"


@pytest.mark.parametrize("letters", ["ACGT", "ARNDCQEGHILKMFPSTWYV"])
@pytest.mark.parametrize("files_are", ["genes", "taxa"])
def test_a_folder_gives_the_same_taxa_whether_its_files_are_genes_or_taxa(
    tmp_path, letters, files_are
):
    random, rows = Random(1), {}
    for gene in ("g1", "g2", "g3"):
        ancestor = random.choices(letters, k=600)
        for taxon in ("a", "b", "c", "d"):
            row = (random.choice(letters) if random.random() < 0.15 else old for old in ancestor)
            rows[gene, taxon] = "".join(row)[random.randrange(40) :]
    del rows["g2", "b"]
    for (gene, taxon), row in rows.items():
        file, record = (gene, taxon) if files_are == "genes" else (taxon, gene)
        with (tmp_path / f"{file}.fasta").open("a") as handle:
            handle.write(f">{record}\n{row}\n")
    expected = {t: "-".join(row for (_, of), row in rows.items() if of == t) for t in "abcd"}
    assert SequenceSource(tmp_path, None, None, None).whole.sequences() == expected
