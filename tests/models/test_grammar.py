import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from iqtree_oracle import paml_text
from model_cases import BINARY, FIVE_STATES

from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.errors import InputError
from heterotree.models.matrices import read_matrix
from heterotree.models.model import make_model


@pytest.mark.parametrize(
    ("text", "alphabet", "name"),
    [
        ("auto", DNA, "GTR+F+G4"),
        ("MFP", PROTEIN, "LG+G4"),
        ("auto", BINARY, "GTR2+FO+G4"),
        ("mfp+asc", FIVE_STATES, "MK+G4+ASC"),
        ("auto+R3", DNA, "GTR+F+R3"),
        (" gtr + g + i ", DNA, "GTR+F+I+G4"),
        ("jc69+r", DNA, "JC+R4"),
        ("hky85{ 2.50 }+fo", DNA, "HKY{2.5}+FO"),
        ("TN93{2/1e+1}+F{.1/.2/.3/.4}", DNA, "TN{2,10}+F{0.1,0.2,0.3,0.4}"),
        ("TN{?, 3}", DNA, "TN{?,3}+F"),
        ("K80+F", DNA, "HKY+F"),
        ("TPM2+F+G4", DNA, "TPM2u+F+G4"),
        ("GTR+FQ", DNA, "SYM"),
        ("T92+F{0.6}", DNA, "T92+F{0.2,0.3,0.3,0.2}"),
        ("JC+I{0}", DNA, "JC"),
        ("JC+I{0.2}+R2{0.2,0.5,0.6,1.5}", DNA, "JC+I{0.2}+R2{0.25,0.4,0.75,1.2}"),
        ("q.PFAM+FU", PROTEIN, "Q.pfam"),
        ("GTR", PROTEIN, "GTR20+F"),
        ("GTR", BINARY, "GTR2+FO"),
        ("CFN", BINARY, "JC2"),
        ("GTR", FIVE_STATES, "GTR+F"),
        ("GTRX", FIVE_STATES, "GTR+FQ"),
    ],
)
def test_names(text, alphabet, name):
    assert make_model(text, alphabet, None).name == name


@pytest.mark.parametrize(
    ("text", "alphabet", "words"),
    [
        ("", DNA, "no name"),
        ("GTR+", DNA, "no name"),
        ("GRT", DNA, "neither a known model nor a matrix file"),
        ("WAGG", PROTEIN, "did you mean WAG"),
        ("LG", DNA, "for protein data"),
        ("HIVb+G", PROTEIN, "PAML file"),
        ("HKY", PROTEIN, "for DNA data"),
        ("GTR2", FIVE_STATES, "for two-state data"),
        ("GTR+X", DNA, "X is unknown"),
        ("GTR*G4", DNA, "neither"),
        ("GTR+G+R4", DNA, "both set the rates"),
        ("GTR+F+FO", DNA, "both set the frequencies"),
        ("GTR+I+ASC", DNA, "keep one"),
        ("GTR+G0", DNA, "2 to 64 classes"),
        ("GTR+R1000", DNA, "2 to 64 classes"),
        ("GTR{1,2}", DNA, "takes 5 relative rates"),
        ("GTR{0,0,0,0,0,0}", DNA, "all zero"),
        ("HKY{2", DNA, "braces"),
        ("HKY{-2}", DNA, "'-2'"),
        ("HKY{nan}", DNA, "'nan'"),
        ("HKY2.0", DNA, "braces"),
        ("JC{2}", DNA, "no values"),
        ("LG{2}", PROTEIN, "no values"),
        ("JC+FQ{0.1,0.2,0.3,0.4}", DNA, "no values"),
        ("HKY+F{0.5,0.5}", DNA, "4 frequencies"),
        ("HKY+F{0.5,0.5,0.5,0.5}", DNA, "sum to 2"),
        ("T92+F{0.1,0.2,0.3,0.4}", DNA, "A = T"),
        ("JC+I{1}", DNA, "below 1"),
        ("JC+G{0}", DNA, "alpha"),
        ("JC+G{?}", DNA, "drop the braces"),
        ("JC+R2{0.5,1,0.7,2}", DNA, "sum to 1.2"),
        ("JC+I{0.999}+R2{0,1,0,2}", DNA, "positive weights"),
        ("LG4X", PROTEIN, "mixtures of this kind are not supported"),
        ("CAT-GTR+G4", PROTEIN, "heterotree bayes"),
        ("MIX{JC,HKY{2}}", DNA, "FMIX are not supported"),
        ("UNREST", DNA, "non-reversible models are not supported"),
        ("TEST", DNA, "use the select command"),
    ],
)
def test_refusals(text, alphabet, words):
    with pytest.raises(InputError, match=words) as caught:
        make_model(text, alphabet, None)
    assert f"'{text}'" in str(caught.value)


PIECES = "GTR HKY T92 JC auto + +F +FO +I +G +R2 +ASC { } {0} {1} {?} {2} {0.5,0.5} , / 4 ."


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=5), st.sampled_from(["", "HKY", "GTR"]))
def test_any_string_is_refused_or_gives_a_process(pieces, first):
    try:
        model = make_model(first + "".join(pieces), DNA, None)
    except InputError:
        return
    process = model.process(model.start)
    assert np.isfinite(process.generators).all()
    assert process.rates @ process.weights == pytest.approx(1)


@pytest.fixture
def wag():
    model = make_model("WAG", PROTEIN, None)
    return model.process(model.start)


@pytest.mark.parametrize("name", ["mine", "My Matrix.dat", "LG+tweaks{2}.paml"])
def test_matrix_file(name, wag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\ufeff# made for a test\n\n" + paml_text(wag) + "\nA R N D ... notes from 2001\n"
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode())
    model = make_model(f"{name}+g", PROTEIN, None)
    assert model.name == f"{name}+G4"
    assert model.process(model.start).generators == pytest.approx(wag.generators)


@pytest.mark.parametrize(
    "text",
    [
        "1,,,\n2.5,3,,\n4,5,6,\n0.1,0.2,0.3,0.4",
        "1;;;\n2,5;3;;\n4;5;6;\n0,1;0,2;0,3;0,4\nSee p. 2.",
        '"1"\n"2,5","3"\n"4","5","6"\n"0,1","0,2","0,3","0,4"',
    ],
)
def test_matrix_file_from_a_spreadsheet(text, tmp_path):
    (tmp_path / "m.csv").write_text(text)
    matrix = read_matrix(tmp_path / "m.csv", 4)
    assert matrix.pairs.tolist() == [1, 2.5, 4, 3, 5, 6]
    assert matrix.frequencies.tolist() == [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1\n2 3\n", "starts with 3 numbers"),
        ("1\n2 3\n4 5.o 6\n.25 .25 .25 .25", "'5.o' on line 3"),
        ("1\n2 3\n4 5 -6\n.25 .25 .25 .25", "negative"),
        ("1\n2 3\n4 5 6\n7 8 9 10", "sum to 34"),
        ("0\n0 0\n0 0 0\n.25 .25 .25 .25", "all zero"),
        ("#NEXUS\nbegin models;", "starts with 0 numbers"),
    ],
)
def test_bad_matrix_file(text, words, tmp_path):
    (tmp_path / "m.dat").write_text(text)
    with pytest.raises(InputError, match=words):
        make_model(str(tmp_path / "m.dat"), DNA, None)
