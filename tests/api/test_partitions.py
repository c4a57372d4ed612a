"""Partitioned analyses and concatenation, as users ask for them."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from engine_examples import simulated
from iqtree_oracle import needs_iqtree, tolerance
from tree_examples import bipartitions

import heterotree
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA
from heterotree.errors import InputError
from heterotree.formats.alignments import format_alignment, read_alignment

RATES = (0.6, 0.3, 2.1)
QUICK = {"threads": 1, "seed": 1}


@pytest.fixture(scope="module")
def coding():
    """1,500 codons whose positions evolve at `RATES`, and their tree."""
    tree = simulated(8, 1, 4)[1]
    tree = replace(tree, lengths=tree.lengths / 2 + 0.02)
    columns = [
        simulated(8, 1500, k, "HKY{4}+G4{1}", tree=replace(tree, lengths=tree.lengths * rate))[0]
        for k, rate in enumerate(RATES)
    ]
    codes = np.stack([each.codes for each in columns], axis=2).reshape(8, -1)
    return Alignment(tree.names, codes, DNA), tree


@pytest.fixture
def write(tmp_path):
    def call(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return call


def test_a_search_recovers_the_tree_and_the_rates(coding):
    alignment, tree = coding
    found = heterotree.infer(alignment, partitions="codons", model="HKY+G4", fast=True, **QUICK)
    assert bipartitions(found.tree) == bipartitions(tree)
    assert [part["rate"] for part in found.partitions] == pytest.approx(RATES, rel=0.15)
    assert found.free_parameters == 13 + 3 * 5 + 2
    assert sum(p["log_likelihood"] for p in found.partitions) == pytest.approx(found.log_likelihood)


def test_one_part_is_no_partition(coding, write):
    parts = write("one.txt", "DNA, all = 1-4500")
    whole = heterotree.fit(*coding, model="HKY+G4", **QUICK)
    one = heterotree.fit(*coding, model="HKY+G4", partitions=parts, **QUICK)
    assert one.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-3)
    assert one.free_parameters == whole.free_parameters


def test_richer_rates_in_a_part_never_fit_worse(coding):
    fits = [
        heterotree.fit(*coding, model=model, partitions="codons", **QUICK).log_likelihood
        for model in ("HKY+G4", "HKY+I+G4", "HKY+R4")
    ]
    assert min(fits[1:]) > fits[0] - 0.01


@pytest.mark.parametrize(
    "options", [{}, {"recode": "ry:3"}, {"recode": "ry"}, {"keep_sites": "not:5-700,max-gaps:0"}]
)
def test_the_written_file_gives_the_same_likelihood(coding, tmp_path, options):
    options = options | QUICK
    first = heterotree.fit(*coding, model="GTR+G4", partitions="codons", out=tmp_path, **options)
    again = heterotree.fit(
        coding[0], first.tree, partitions=tmp_path / "partitions.nex", keep_lengths=True, **options
    )
    assert again.free_parameters == 0
    assert again.site_log_likelihoods == pytest.approx(first.site_log_likelihoods, abs=1e-6)
    assert len((tmp_path / "partitions.tsv").read_text().splitlines()) == 4


def test_third_positions_become_two_states_either_way(coding, write):
    parts = write("p.txt", "DNA, a = 1-.\\3 2-.\\3\nrecode{ry}, b = 3-.\\3")
    by_file = heterotree.fit(*coding, model="HKY+G4", partitions=parts, **QUICK)
    by_option = heterotree.fit(
        *coding, model="HKY+G4", partitions="codons:12,3", recode="ry:3", **QUICK
    )
    for found in by_file, by_option:
        kinds = [(part["model"], part["recoding"]) for part in found.partitions]
        assert kinds == [("HKY+F+G4", None), ("GTR2+FO+G4", "ry")]
    assert by_file.log_likelihood == pytest.approx(by_option.log_likelihood, abs=1e-3)


def test_site_numbers_are_those_of_the_file(coding, write):
    parts = write("p.txt", "DNA, a = 1-100\nDNA, b = 101-200\nDNA, c = 201-300")
    found = heterotree.fit(*coding, model="JC", partitions=parts, keep_sites="151-330", **QUICK)
    ranges = {part["name"]: part["ranges"] for part in found.partitions}
    assert ranges == {"b": "151-200", "c": "201-300", "unassigned": "301-330"}
    assert any("30 sites in no part (301-330)" in text for text in found.record["warnings"])


def test_a_part_without_data_adds_nothing(coding, write):
    alignment, tree = coding
    blank = replace(alignment, codes=alignment.codes[:, :600].copy())
    blank.codes[:, 500:] = DNA.symbols.index("-")
    parts = write("p.txt", "DNA, a = 1-500\nDNA, b = 501-600")
    found = heterotree.fit(blank, tree, model="HKY+G4", partitions=parts, **QUICK)
    alone = heterotree.fit(blank, tree, model="HKY+G4", keep_sites="1-500", **QUICK)
    assert found.log_likelihood == pytest.approx(alone.log_likelihood, abs=0.01)
    assert found.parameters["a"]["rate"] == pytest.approx(1)
    assert found.record["tree_length"] == pytest.approx(alone.record["tree_length"], rel=1e-3)
    assert any("only gaps" in text for text in found.record["warnings"])


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("GTR+NH+G4, a = 1-4500", {}, "part 'a': .*non-homogeneous"),
        ("DNA, a = 1-4500", {"model": "GTR+PM2"}, "profile mixture"),
        ("HKY, a = 1-4500", {"model": "GTR+PM2+G4"}, "profile mixture"),
        ("DNA, a = 1-4500", {"all_roots": True}, "--all-roots"),
        ("CODON2, a = 1-4500", {}, "a part of each codon position"),
        ("LG, a = 1-4500", {}, "part 'a': .*for protein"),
        ("JC+ASC, a = 1-4500", {}, "part 'a': .*invariant"),
        ("JC+BU{2}, a = 1-9\nJC, b = 10-4500", {}, "none for 'b'"),
        ("recode{ry:3}, a = 1-4500", {}, "codon positions"),
    ],
)
def test_bad_requests_are_refused_before_any_work(coding, write, tmp_path, text, options, words):
    with pytest.raises(InputError, match=words):
        heterotree.fit(*coding, partitions=write("p.txt", text), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_model_that_the_file_overrides_is_warned_of(coding, write):
    parts = write("p.txt", "JC, a = 1-9\nK2P, b = 10-.")
    found = heterotree.fit(*coding, model="GTR+I", partitions=parts, **QUICK)
    assert [part["model"] for part in found.partitions] == ["JC+I", "K2P+I"]
    assert any("overrides -m GTR+I" in text for text in found.record["warnings"])


def test_a_dry_run_lists_the_files_of_the_parts(coding):
    plan = heterotree.infer(coding[0], model="HKY+I+G4", partitions="codons", dry_run=True)
    assert "partitions.nex" in plan.to_json()


def test_a_changed_file_is_another_run(coding, write, tmp_path):
    options = {"model": "JC", "out": tmp_path / "out", **QUICK}
    heterotree.fit(*coding, partitions=write("p.txt", "a = 1-9\nb = 10-."), **options)
    with pytest.raises(InputError, match="partitions input has changed"):
        heterotree.fit(*coding, partitions=write("p.txt", "a = 1-90\nb = 91-."), **options)


def test_concatenation_fills_in_absent_taxa(write, tmp_path):
    write("genes/b.phy", "2 4\ncat GGRT\nyak GG-A\n")
    write("genes/a.fa", ">cat\nACG\n>dog\nACT\n")
    write("genes/README.md", "notes")
    joined = heterotree.convert(tmp_path / "genes", keep_sites="not:2", out=tmp_path / "out")
    expected = {"cat": "AGGGRT", "dog": "AT----", "yak": "--GG-A"}
    assert read_alignment(joined.path).alignment.sequences() == expected
    assert joined.partitions == {"a": "1-2", "b": "3-6"}
    assert "charset b = 3-6;" in (tmp_path / "out/partitions.nex").read_text()
    assert "README.md" in joined.record["warnings"][0]


def test_concatenation_unites_states_and_follows_translation(write):
    states = [write("a.fa", ">x\n01\n>y\n1?\n"), write("b.fa", ">y\n2{02}\n>x\n01\n")]
    joined = heterotree.convert(states, format="nexus").alignment
    assert joined.sequences() == {"x": "0101", "y": "1?2{02}"}
    genes = [write("c.fa", ">x\nATGAAA\n"), write("d.fa", ">x\nTTT\n")]
    assert heterotree.convert(genes, translate=1).partitions == {"c": "1-2", "d": "3"}


@pytest.mark.parametrize(
    ("second", "options", "words"),
    [
        (">x\nMKLEF\n", {}, "a.fa as dna and .*b.fa as protein"),
        (">x\nAC\n", {"keep_sites": "codon3"}, "a.fa has 4 sites"),
        (">x\nAC\n", {"translate": 1}, "whole codons in every file"),
    ],
)
def test_what_cannot_be_joined(write, second, options, words):
    with pytest.raises(InputError, match=words):
        heterotree.convert([write("a.fa", ">x\nACGT\n"), write("b.fa", second)], **options)


def test_a_folder_is_its_concatenation_with_a_part_for_each_file(coding, write, tmp_path, command):
    alignment, tree = coding
    write("genes/a.fa", format_alignment(alignment.take_sites(range(300)), "fasta"))
    fewer = alignment.take_sites(range(302, 900, 3)).take_taxa([6, 1, 2, 3, 4])
    write("genes/b.nex", format_alignment(fewer, "nexus"))
    assert command("convert", "genes/a.fa", "genes/b.nex").status == 0
    folder, joined = tmp_path / "genes", tmp_path / "concatenated.convert"
    direct = heterotree.fit(folder, tree, model="HKY", partitions=folder, **QUICK)
    parts = joined / "partitions.nex"
    later = heterotree.fit(joined / "alignment.fasta", tree, model="HKY", partitions=parts, **QUICK)
    assert direct.partitions == later.partitions
    with pytest.raises(InputError, match="same folder as the alignment"):
        heterotree.fit(alignment, tree, partitions=folder)


def iqtree_at_fitted_values(alignment, folder):
    """-q holds the file's rates. IQ-TREE opens zero branches, so their least length is lowered."""
    fixed = ["-q", "partitions.nex", "-te", "tree.nwk", "-blfix", "-blmin", "1e-10", "-keep-ident"]
    return iqtree(alignment, folder, "fixed", *fixed)


def iqtree(alignment, folder, prefix, *options):
    command = ["iqtree2", "-s", alignment, "--prefix", prefix, "-T", "1", "-seed", "1", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
    report = (folder / f"{prefix}.iqtree").read_text()
    patterns = r"Log-likelihood of the tree: (\S+)", r"Number of free parameters.*: (\d+)"
    return [float(re.search(pattern, report)[1]) for pattern in patterns]


@needs_iqtree
def test_each_program_reads_the_other_s_file(coding, write, tmp_path):
    alignment, tree = coding
    gappy = replace(alignment, codes=alignment.codes[:, :900].copy())
    gappy.codes[:2, 2::3] = DNA.symbols.index("-")
    path = write("a.fa", format_alignment(gappy, "fasta"))
    parts = write("p.txt", "HKY+G4, cox-1_12 = 1-900\\3, 2-900\\3\nTN+I, 3rd.pos = 3-900\\3\n")
    out = tmp_path / "out"
    ours = heterotree.fit(path, tree, partitions=parts, out=out, **QUICK)
    lnl = ours.log_likelihood
    assert iqtree_at_fitted_values(path, out)[0] == pytest.approx(lnl, abs=tolerance(lnl))

    theirs, count = iqtree(path, out, "free", "-p", parts, "-te", "tree.nwk")
    assert (lnl > theirs - tolerance(lnl), ours.free_parameters) == (True, count)
    again = heterotree.fit(path, out / "free.treefile", partitions=out / "free.best_model.nex")
    assert theirs - 0.01 < again.log_likelihood < lnl + 0.01  # its file has six digits


@needs_iqtree
def test_frequencies_are_counted_as_by_iqtree_where_most_taxa_are_absent(write, tmp_path):
    alignment, tree = simulated(16, 600, 2, "F81+F{0.55,0.05,0.1,0.3}")
    alignment.codes[4:, 300:] = DNA.symbols.index("-")
    path = write("a.fa", format_alignment(alignment, "fasta"))
    parts = write("p.txt", "F81+F, a = 1-300\nF81+F, b = 301-600\n")
    lnl = heterotree.fit(path, tree, partitions=parts, out=tmp_path / "out", **QUICK).log_likelihood
    written = tmp_path / "out/partitions.nex"
    written.write_text(re.sub(r"\+F\{[^}]*\}", "+F", written.read_text()))
    theirs = iqtree_at_fitted_values(path, written.parent)[0]
    assert theirs == pytest.approx(lnl, abs=tolerance(lnl))


@needs_iqtree
@pytest.mark.parametrize(
    ("file", "parts"),
    [("turtle/turtle.fa.gz", "turtle/turtle.nex"), ("raxml/d59.phy.gz", "raxml/d59.part")],
)
def test_public_data_match_iqtree(data_folder, tmp_path, file, parts):
    path, parts, model = data_folder / file, data_folder / parts, "GTR+F+G4"
    tree = heterotree.infer(path, model=model, fast=True, **QUICK).tree
    fitted = heterotree.fit(path, tree, model=model, partitions=parts, out=tmp_path, **QUICK)
    lnl = fitted.log_likelihood
    assert iqtree_at_fitted_values(path, tmp_path)[0] == pytest.approx(lnl, abs=tolerance(lnl))
    theirs, count = iqtree(path, tmp_path, "free", "-p", parts, "-te", "tree.nwk", "-m", model)
    assert lnl > theirs - tolerance(lnl)
    assert fitted.free_parameters == count


@pytest.mark.parametrize(
    "text",
    [
        "DNA, a = 1-30\nm.dat+G4, b = 31-.\n",
        "[m.dat], a = 1-30\nDNA, b = 31-.\n",
        "#nexus\nbegin sets; charset a = 1-30; charpartition p = JC: a, m.dat: remainder; end;",
    ],
)
def test_a_changed_matrix_of_a_part_is_a_different_run(coding, write, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    options = {"partitions": write("parts", text), "model": "JC", "keep_sites": "1-60", **QUICK}
    write("m.dat", "1\n4 1\n1 4 1\n\n0.25 0.25 0.25 0.25\n")
    first = heterotree.fit(*coding, out="out", **options)
    assert heterotree.fit(*coding, out="out", **options).record == first.record
    write("m.dat", "1\n2 1\n1 2 1\n\n0.25 0.25 0.25 0.25\n")
    with pytest.raises(InputError, match=r"matrix m\.dat input has changed"):
        heterotree.fit(*coding, out="out", **options)


def test_a_fitted_file_names_the_sites_that_its_run_left_out(coding, tmp_path):
    options = {"model": "JC", "keep_sites": "1-60", **QUICK}
    heterotree.fit(*coding, partitions="codons", out=tmp_path, **options)
    with pytest.raises(InputError, match=r"4,440 sites in no part \(61-4500\).*--keep-sites"):
        heterotree.fit(*coding, partitions=tmp_path / "partitions.nex", **QUICK)
