import json
import re
import subprocess

import numpy as np
import pytest
from iqtree_oracle import needs_iqtree, tolerance

import heterotree
from heterotree.data.summary import invariant_sites
from heterotree.formats.alignments import EXTENSIONS
from heterotree.models.model import make_model

TREE = "((a:0.1,b:0.2):0.1,(c:0.3,d:0.1):0.05,e:0.2);"


@pytest.fixture(scope="module")
def sequences():
    """Related rows of DNA and of protein, with some gaps and ambiguous symbols."""
    random = np.random.default_rng(1)

    def rows(states, vague):
        root = random.choice(list(states), 300)
        changes = (random.choice(list(states + vague), 300) for _ in range(5))
        return ["".join(np.where(random.random(300) < 0.3, new, root)) for new in changes]

    kinds = {"dna": rows("ACGT", "-RS"), "protein": rows("ARNDCQEGHILKMFPSTWYV", "-BZX")}
    return {kind: dict(zip("abcde", made, strict=True)) for kind, made in kinds.items()}


def data_for(scheme, sequences):
    return sequences["dna" if scheme.startswith(("ry", "agy")) else "protein"]


def automatic(alignment):
    return make_model("auto", alignment.alphabet, alignment.code_counts().astype(float)).name


@pytest.mark.parametrize("format", EXTENSIONS)
@pytest.mark.parametrize("scheme", ["ry", "agy", "ry:3", "dayhoff4", "dayhoff6", "sr19"])
def test_files_read_back_alike(scheme, format, sequences, tmp_path):
    result = heterotree.recode(data_for(scheme, sequences), scheme, format=format, out=tmp_path)
    back = heterotree.read_alignment(result.path).alignment
    assert back.alphabet == result.alignment.alphabet
    assert back.sequences() == result.alignment.sequences()
    assert automatic(back) == automatic(result.alignment)
    assert automatic(back).startswith("GTR")


@needs_iqtree
@pytest.mark.parametrize("format", ["fasta", "phylip", "nexus", "clustal"])
@pytest.mark.parametrize(
    ("scheme", "model"),
    [
        ("ry", "GTR2+F{0.4,0.6}+G4{0.7}"),
        ("ry:3", "HKY{2}+F{0.1,0.2,0.3,0.4}"),
        ("dayhoff4", "MK"),
        ("dayhoff6", "MK+G4{0.7}"),
        ("dayhoff18", "MK"),
    ],
)
def test_iqtree_opens_the_file_and_agrees(scheme, model, format, sequences, tmp_path):
    written = heterotree.recode(data_for(scheme, sequences), scheme, format=format, out=tmp_path)
    (tmp_path / "t.nwk").write_text(TREE)
    line = ["iqtree2", "-s", written.path, "-te", "t.nwk", "-m", model, "-blfix", "-nt", "1"]
    if any("-st DNA" in warning for warning in written.warnings):
        line += ["-st", "DNA"]
    subprocess.run([*line, "-pre", "iq"], cwd=tmp_path, check=True, capture_output=True)
    report = (tmp_path / "iq.iqtree").read_text()
    theirs = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
    ours = heterotree.fit(
        written.alignment, tmp_path / "t.nwk", model=model, keep_lengths=True, threads=1
    )
    assert ours.log_likelihood == pytest.approx(theirs, abs=tolerance(theirs))


def test_the_phylobayes_header():
    text = heterotree.recode({"a": "ADX", "b": "HI-"}, alphabet="protein", format="phylobayes").text
    assert text.split() == ["#SPECIALALPHABET", "2", "3", "012345", "a", "01?", "b", "23-"]


def test_what_phylobayes_would_lose_or_refuse(sequences):
    assert (
        "as unknown" in heterotree.recode(sequences["dna"], "ry:3", format="phylobayes").warnings[0]
    )
    with pytest.raises(heterotree.InputError, match="no symbol J"):
        heterotree.convert({"a": "EJ", "b": "FL"}, format="phylobayes")


def test_phylobayes_writes_unknown_states_in_three_ways(tmp_path):
    (tmp_path / "a.ali").write_text("#SPECIALALPHABET\n2 4 ABC\nMax  AX*?\nb  BCx-\n")
    alignment = heterotree.read_alignment(tmp_path / "a.ali").alignment
    assert alignment.sequences() == {"Max": "A???", "b": "BC?-"}
    assert alignment.alphabet.recoded


def test_a_public_recoded_file_is_reproduced(data_folder):
    ours = heterotree.recode(data_folder / "ef2/ef2_small.phy").alignment
    theirs = heterotree.read_alignment(data_folder / "ef2/ef2_small_dayhoff6.phy").alignment
    assert np.array_equal(ours.codes, theirs.codes)


def test_morphology_keeps_its_model_and_phylip_warns_of_a_likeness():
    rows = {"a": "0" * 60, "b": "012" * 20, "c": "120" * 20}
    assert automatic(heterotree.alignment_from_sequences(rows)) == "MK+G4"
    rows = {name: row.translate(str.maketrans("012", "AGC")) for name, row in rows.items()}
    assert "-m GTR+F+G4" in heterotree.recode(rows, "agy", format="phylip").warnings[0]


@pytest.mark.parametrize("model", ["LG+G4", "HKY", "GTR20"])
def test_a_model_of_the_old_alphabet_names_what_to_use(model, sequences):
    alignment = heterotree.recode(sequences["protein"]).alignment
    with pytest.raises(heterotree.InputError, match=r"recoded to 6 states; use .* GTR\+F\+G4"):
        heterotree.infer(alignment, model=model)


def test_sites_are_judged_after_recoding_and_numbered_before(sequences):
    variable = heterotree.recode(sequences["dna"], keep_sites="variable").alignment
    assert not invariant_sites(variable).any()
    whole = heterotree.recode(sequences["dna"], "ry:3").alignment
    part = heterotree.recode(sequences["dna"], "ry:3", keep_sites="2-9").alignment
    assert np.array_equal(part.codes, whole.codes[:, 1:9])
    with pytest.raises(heterotree.InputError, match="would change nothing"):
        heterotree.recode(sequences["dna"], "ry:3", keep_sites="codon12")
    with pytest.raises(heterotree.InputError, match="the data are protein"):
        heterotree.recode(sequences["protein"], keep_sites="codon12")


def test_minmax_is_fitted_to_what_is_kept(sequences):
    filters = {"drop_taxa": "a", "keep_sites": "1-150"}
    part = heterotree.convert(sequences["protein"], **filters).alignment
    at_once = heterotree.recode(sequences["protein"], "minmax:3", seed=1, **filters)
    assert at_once.bins == heterotree.recode(part, "minmax:3", seed=1).bins


@pytest.mark.parametrize("scheme", ["random", "random:90", "minmax:3"])
def test_the_seed_fixes_the_bins_and_they_can_be_given_again(scheme, sequences):
    rows = sequences["protein"]
    first = heterotree.recode(rows, scheme, seed=5)
    assert heterotree.recode(dict(reversed(rows.items())), scheme, seed=5).bins == first.bins
    assert heterotree.recode(rows, ",".join(first.bins)).text == first.text


def test_the_commands(command, tmp_path):
    (tmp_path / "g.fa").write_text(">a\nATGTGAGCCTAA\n>b\nATAAAAGATTAA\n")
    done = command("recode", "g.fa", "--scheme", "RY")
    assert (done.status, "0=AG 1=CT" in done.out) == (0, True)
    record = json.loads((tmp_path / "g.recode/result.json").read_text())
    assert record["data"]["recoding"]["bins"] == ["AG", "CT"]
    assert command("recode", "g.fa", "--scheme", "sw").status == 2  # the folder holds another run

    done = command("convert", "g.fa", "--translate", "1", "-o", "one")
    assert "Stop codons inside a (1)" in done.err
    done = command("convert", "g.fa", "--translate", "2", "--recode", "dayhoff6", "--json")
    assert json.loads(done.out)["data"]["translation"]["final_stops"] == 2
    back = heterotree.read_alignment(tmp_path / "g.convert/alignment.fasta").alignment
    assert back.sequences() == {"a": "340?", "b": "321?"}
    assert "Add --translate" in command("convert", "g.fa", "--frame", "2").err
