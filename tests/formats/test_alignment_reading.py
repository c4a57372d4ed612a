"""One small alignment in every spelling that users bring, and the ways of getting it wrong."""

import bz2
import gzip
import lzma
from random import Random

import pytest
from alignment_examples import (
    BARE,
    BODY,
    FASTA,
    FIRST,
    ROWS,
    SECOND,
    SPELLINGS,
    WRAPPED,
    B,
    C,
    nexus,
)
from hypothesis import given
from hypothesis import strategies as st

from heterotree.errors import InputError
from heterotree.formats import fasta, files
from heterotree.formats.alignments import read_alignment

SAVINGS = {
    "plain": str.encode,
    "windows": lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "padded": lambda text: ("\n" + text.replace("\n", " \t\n") + "\n\n").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_data(read, spelling, saving):
    found = read(SAVINGS[saving](SPELLINGS[spelling]))
    assert found.alignment.sequences() == ROWS
    assert found.alignment.alphabet.kind == "dna"
    assert found.format == spelling.split()[0]


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_files(read, refusal, module):
    packed = module.compress(FASTA.encode())
    assert read(packed).alignment.sequences() == ROWS
    assert "damaged" in refusal(packed[:-12])


MISTAKES = {
    "empty": (" \n", "empty"),
    "names only": (">a\n>b\n", "empty"),
    "no name": (FASTA.replace("Heron", ""), "number 1 has no name"),
    "ragged": (FASTA.replace(B, B[:-2]), "16 sites, but Kingfisher has 14"),
    "unaligned": (">a\nACGTA\n>b\nACG\n>c\nACGTAC\n", "look unaligned"),
    "duplicate": (FASTA.replace("Wren_2", "Heron"), "duplicate names: Heron"),
    "digit": (FASTA.replace(C, "AC7" + C[3:]), "Wren_2 has '7' at site 3"),
    "amino acid in dna": (FASTA.replace(C, "ACL" + C[3:]), "Wren_2 has 'L' at site 3"),
    "dash from a word processor": (FASTA.replace("-", "\u2013"), "at site 9"),
    "letter among digits": (">a\n0101\n>b\n01A1\n", "b has 'A' at site 3"),
    "tree": ("(a,b,c);", "looks like a tree"),
    "unknown": ("LOCUS AB000001", "no known format"),
    "utf-16": (FASTA.encode("utf-16"), "UTF-8"),
    "phylip too many": ("2 16\n" + BODY, "header says 2 taxa, but there are 3"),
    "phylip too few": ("4 16\n" + WRAPPED, "header says 4 taxa, but there are 3"),
    "phylip blocks": (f"4 16\n{FIRST}\n{BARE}", "header says 4 taxa, but there are 3"),
    "phylip sites": ("3 17\n" + BODY, "every sequence has 16"),
    "phylip far more sites": ("3 160\n" + BODY, "every sequence has 16"),
    "phylip ragged": ("3 16\n" + BODY.replace(B, B[:-2]), "Kingfisher has 14"),
    "phylip no rows": ("3 16\n", "there are 0"),
    "phylip duplicate": ("3 16\n" + BODY.replace("Wren_2", "Heron"), "duplicate"),
    "phylip replicates": (f"3 16\n{BODY}" * 2, "several alignments"),
    "phylip patterns": ("3 16 P\n" + BODY, "'P'"),
    "phylip wrong option": (f"3 16 S\n{FIRST}\n{BARE}", "option S"),
    "nexus ntax": (nexus(BODY, taxa=4), "ntax says 4 taxa, but there are 3"),
    "nexus nchar": (nexus(BODY, sites=20), "nchar says 20"),
    "nexus cut short": (nexus(FIRST + SECOND, "interleave").partition(C[9:])[0], "Wren_2 has 9"),
    "nexus duplicate": (nexus(BODY.replace("Wren_2", "Heron")), "duplicate names: Heron"),
    "nexus transposed": (nexus(BODY, "transpose"), "TRANSPOSE"),
    "nexus continuous": (nexus(BODY, "datatype=continuous"), "continuous"),
    "nexus mixed": (nexus(BODY, "datatype=mixed(dna:1-8,standard:9-16)"), "mixed"),
    "nexus two matrices": (nexus(BODY) + nexus(BODY)[6:], "2 matrices"),
    "fasta header commented out": (">a\nAC\n# >b\nGT\n>c\nACGT\n", "'# >b' is commented out"),
    "fasta header commented out twice": (">a\nAC\n##>b\n# why\nGT\n", "'##>b' is commented out"),
    "fasta record half commented out": (">a\nAC\n;>b\n;GT\nGT\n", "';>b' is commented out"),
    "fasta wrong lines commented out": (">a\n;AC\n;>b\nGT\n", "';>b' is commented out"),
    "nexus files joined": (nexus(BODY) * 2, "2 matrices"),
    "nexus no matrix": ("#NEXUS\nbegin sets; charset a = 1-3; end;", "no MATRIX"),
    "nexus open comment": (nexus("[" + BODY), "comment on line 6"),
    "nexus open quote": (nexus("'" + BODY), "quote on line 6"),
    "nexus first row matches": (nexus(BODY.replace("R", "."), "matchchar=."), "first row"),
    "nexus undeclared state": (nexus("a 012\n", 'datatype=standard symbols="01"', 1, 3), "'2'"),
    "clustal duplicate": ("CLUSTAL\n\n" + BODY.replace("Wren_2", "Heron"), "duplicate"),
    "stockholm cut short": ("# STOCKHOLM 1.0\n" + FIRST, "//"),
    "stockholm two": (f"# STOCKHOLM 1.0\n{BODY}//\n" * 2, "several alignments"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_are_named(refusal, mistake):
    content, words = MISTAKES[mistake]
    assert words in refusal(content)


def test_missing_and_oversized_files(tmp_path, save):
    with pytest.raises(InputError, match=r"absent\.fa: cannot be read"):
        read_alignment(tmp_path / "absent.fa")
    with pytest.raises(InputError, match="over 20 characters"):
        files.read_text(save(gzip.compress(FASTA.encode())), most=20)


@pytest.mark.parametrize(
    ("row", "alphabet"),
    [
        ("ACGT" * 20_000, "DNA"),
        ("ACGT" * 15_000 + "EFIL" * 2000, "protein"),
        ("-" * 400_001 + "L" + "-" * 400_000, "protein"),
        ("01" * 40_000 + "21", "3 states (012)"),
    ],
    ids=range(4),
)
def test_the_alphabet_of_long_rows_does_not_depend_on_a_sample(read, row, alphabet):
    assert read(f">a\n{row}\n").alignment.alphabet.describe() == alphabet


def test_long_rows_lose_blanks_of_every_kind(read):
    for blank in " \t\n\x0c\xa0":
        assert read(">a\n" + f"ACGT{blank}" * 999).alignment.sequences() == {"a": "ACGT" * 999}


def test_two_phylip_dialects_that_differ_need_an_option(read, refusal):
    lines = "\nLEEK MKLE\nFILE EFLM\nKELP PQLE\nPEEL QQFI\n"
    assert "ambiguous" in refusal("2 12" + lines)
    assert read("2 12 S" + lines).alignment.names == ("LEEK", "KELP")
    assert read("2 12 I" + lines).alignment.names == ("LEEK", "FILE")


@given(
    names=st.lists(st.text("adeklm", min_size=9, max_size=10), min_size=3, max_size=7, unique=True),
    head=st.sampled_from(["{:10}", "{} ", "{}\n"]),
    sites=st.sampled_from([20, 60, 61, 110, 120, 180]),
    interleave=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_phylip_whose_names_look_like_protein(read, names, head, sites, interleave, seed):
    """With round numbers of sites a wrong dialect often adds up too, but wraps unevenly."""
    random = Random(seed)
    rows = {name: "".join(random.choices("ADEKLM", k=sites)) for name in names}
    lines = [[row[start : start + 60] for start in range(0, sites, 60)] for row in rows.values()]
    for name, parts in zip(names, lines, strict=True):
        parts[0] = head.format(name) + parts[0]
    groups = zip(*lines, strict=True) if interleave and "\n" not in head else lines
    text = f"{len(names)} {sites}\n" + "".join(line + "\n" for group in groups for line in group)
    assert read(text, alphabet="protein").alignment.sequences() == rows


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2 4\nGrey heronACGT\nWren      ACGA\n", ("Grey heron", "Wren")),
        ("2 4\nGreat grey heron  ACGT\nWren\tAC GA\n", ("Great grey heron", "Wren")),
        ("2 4\nsame_start_1 ACGT\nsame_start_2 ACGA\n", ("same_start_1", "same_start_2")),
        (">x|1.1 grey heron\nACGT\n>x|2.1 wren\nACGA\n", ("x|1.1", "x|2.1")),
        (">Ardea alba\nACGT\n>Ardea cinerea \nACGA\n", ("Ardea alba", "Ardea cinerea")),
        (
            nexus("'Héron''s [a]; b' ACGT\n5'_end ACGA", taxa=2, sites=4),
            ("Héron's [a]; b", "5'_end"),
        ),
    ],
)
def test_names(read, text, names):
    assert read(text).alignment.sequences() == dict(zip(names, ["ACGT", "ACGA"], strict=True))


def test_choices_are_noted(read):
    assert read(FASTA).notes == ()
    assert "first blank: 'Heron' from" in read(SPELLINGS["fasta descriptions"]).notes[0]
    assert "gaps" in read(SPELLINGS["fasta dots as gaps"]).notes[0]


@pytest.mark.parametrize(
    ("row", "chosen", "alphabet"),
    [
        ("ACGTRYKMSWBDHVN", None, "DNA"),
        ("RYRRYYRY", None, "DNA"),
        ("MKLEFACGT", None, "protein"),
        ("ACGT", "protein", "protein"),
        ("0101?-", None, "2 states (01)"),
        ("0000", None, "2 states (01)"),
        ("1234", None, "4 states (1234)"),
        ("0125", None, "6 states (012345)"),
        ("0123456789ab", None, "12 states (0123456789AB)"),
        ("RYRY-", "states", "2 states (RY)"),
    ],
)
def test_alphabets(read, row, chosen, alphabet):
    alignment = read(f">a\n{row}\n", alphabet=chosen).alignment
    assert alignment.alphabet.describe() == alphabet
    assert alignment.sequences() == {"a": row.upper()}


def test_declared_states_are_kept_even_if_absent(read):
    assert read("#SPECIALALPHABET\n1 3 ABCDEF\na ACD\n").alignment.alphabet.states == "ABCDEF"
    declared = nexus("a 011", 'datatype=standard symbols="0~3"', 1, 3)
    assert read(declared).alignment.alphabet.states == "0123"


def test_an_alphabet_that_does_not_fit_is_refused(refusal):
    assert "'L' at site 3" in refusal(">a\nMKLE\n", alphabet="dna")
    assert "have 21" in refusal(">a\nABCDEFGHIJKLMNOPQRSTU\n", alphabet="states")


def test_rare_amino_acids_are_unknown_and_counted(read):
    found = read(">a\nMULEBZJ*\n>b\nMOLEDQ?*\n")
    assert found.alignment.sequences() == {"a": "MXLEBZJX", "b": "MXLEDQXX"}
    assert found.notes == ("Rare symbols read as unknown: 4 (1 U, 1 O, 2 *).",)


def test_sets_without_a_symbol_extend_the_alphabet(read):
    alignment = read(nexus("a 0{12}(10)\nb {21}{012}2\n", "datatype=standard", 2, 3)).alignment
    masks = [[alignment.alphabet.masks[code] for code in row] for row in alignment.codes]
    assert masks == [[0b001, 0b110, 0b011], [0b110, 0b111, 0b100]]
    assert alignment.sequences() == {"a": "0{12}{01}", "b": "{12}?2"}


@pytest.mark.parametrize("remark", ["; 5'->3'", "#>old\n\n#TT", ";>\n; length > 3", ";>95%"])
def test_a_fasta_comment_starts_no_record(read, remark):
    text = f"{remark}\n>a\n{remark}\nAC\n; 5'->3'\nGT>b\nACGA\n{remark}"
    assert read(text).alignment.sequences() == {"a": "ACGT", "b": "ACGA"}


@given(st.text(">;#\n aC", max_size=40), st.integers(1, 9))
def test_fasta_may_come_in_pieces_of_any_size(rest, size):
    text = f"; remark\n>{rest}"
    pieces = [text[start : start + size] for start in range(0, len(text), size)]

    def outcome(pieces):
        try:
            return fasta.parse_pieces(pieces)
        except InputError as error:
            return str(error)

    assert outcome(pieces) == outcome([text])


@pytest.mark.parametrize("lines", [0, 1, 19_999, 20_000, 20_001])
def test_few_and_many_lines_are_split_alike(lines):
    for text in ("a\n" * lines, "\na" * lines):
        assert files.split_lines(text) == text.split("\n")
