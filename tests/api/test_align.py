import gzip
import io
import json
from functools import cache

import numpy as np
import pytest
from Bio import AlignIO
from Bio.Align import substitution_matrices
from Bio.Seq import Seq
from genome_examples import mutated, random_text, reverse_complement
from hypothesis import given, settings
from hypothesis import strategies as st

import heterotree
from heterotree.api.align import align
from heterotree.data.alphabet import PROTEIN
from heterotree.errors import InputError
from heterotree.formats.ragged import read_ragged
from heterotree.methods import alignment as multiple

pytest.importorskip("kalign")

GENE = "ATGGCTAAAGGGTTTCCCTGGCATTGTGACTACCGTAACGAAATCCTGCAAAGC"


def family(states="ACGT", taxa=6, length=150, seed=1):
    """The true alignment of sequences that have each lost a stretch of their own."""
    rng, rows = np.random.default_rng(seed), {}
    root = random_text(length, states, rng)
    for taxon in range(taxa):
        text, start, size = mutated(root, 0.08, states, rng), 15 + 20 * taxon, 2 + taxon
        rows[f"t{taxon}"] = text[:start] + "-" * size + text[start + size :]
    return rows


def bare(rows):
    return {name: row.replace("-", "") for name, row in rows.items()}


def save(path, rows):
    path.write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    return path


def homologies(rows):
    places = [np.where(np.array([*r]) == "-", 0, np.cumsum(np.array([*r]) != "-")) for r in rows]
    each = [(i, j) for i in range(len(places)) for j in range(i)]
    return {(i, j, a, b) for i, j in each for a, b in np.c_[places[i], places[j]] if a and b}


def rows_of(sequences, **options):
    return align(sequences, **options).alignment.sequences()


@pytest.mark.parametrize("accurate", [False, True])
@pytest.mark.parametrize("states", ["ACGT", PROTEIN.states])
def test_the_true_alignment_is_nearly_recovered(states, accurate):
    truth = family(states)
    real, found = homologies(truth.values()), rows_of(bare(truth), accurate=accurate)
    assert len(real & homologies(found.values())) > 0.98 * len(real)


@settings(max_examples=40)
@given(
    st.sampled_from([("dna", "ACGTUacgunRY?*"), ("protein", "MKLWacdJBZXUO*?")]),
    st.data(),
    st.booleans(),
)
def test_residues_leave_as_they_came_whatever_the_order(kind, data, codons):
    texts = data.draw(st.lists(st.text(kind[1], min_size=1, max_size=25), min_size=2, max_size=6))
    rows = {f"{9 - number} 'é'": text for number, text in enumerate(texts)}
    options = {"alphabet": kind[0]}
    if codons and kind[0] == "dna":
        options |= {"codons": True, "frame": data.draw(st.sampled_from([1, 2, 3, "auto"]))}
    found = rows_of(rows, threads=1, **options)
    assert list(bare(found).items()) == list(rows.items())
    assert rows_of(dict(reversed(rows.items())), threads=2, **options) == found


def test_order_and_threads_do_not_break_ties():
    rng = np.random.default_rng(2)
    rows = {f"t{n}": random_text(60 + n % 3, "ACGT", rng) for n in range(12)}
    assert rows_of(rows, threads=1) == rows_of(dict(reversed(rows.items())), threads=2)


def test_a_long_job_gives_the_same_in_a_process_of_its_own(monkeypatch):
    here = rows_of(bare(family()))
    monkeypatch.setattr(multiple, "_PATIENCE_SECONDS", 0)
    assert rows_of(bare(family())) == here


def test_gaps_in_the_input_are_dropped_and_dots_for_matches_filled_in():
    assert rows_of(family()) == rows_of(bare(family()))
    dotted = rows_of({"a": "ACGTTGCAAC", "b": "...-..G..."})
    assert bare(dotted) == {"a": "ACGTTGCAAC", "b": "ACGTGGAAC"}
    assert bare(rows_of({"a": "ACG..TT", "b": "AC~GT"})) == {"a": "ACGTT", "b": "ACGT"}


def test_an_empty_sequence_and_one_on_the_other_strand_are_named():
    rows = bare(family())
    assert not align(rows).warnings
    found = align(rows | {"none": "", "back": reverse_complement(rows["t0"])})
    assert set(found.alignment.sequences()["none"]) == {"-"}
    assert "only gaps, in 'none'." in found.warnings[0]
    assert "from their relatives: 'back'. They are aligned as their reverse" in found.warnings[1]
    assert found.alignment.sequences()["back"] == found.alignment.sequences()["t0"]
    two = {"a": rows["t0"], "b": reverse_complement(rows["t1"])}
    for options in ({"keep_strands": True}, {"pairwise": "global"}):
        kept = align(two, **options)
        assert "aligned as given" in kept.warnings[0]
        assert bare(kept.alignment.sequences()) == two


def test_distant_relatives_decide_which_of_a_pair_is_turned():
    rng = np.random.default_rng(1)
    gene, own = ("".join(rng.choice(list("ACGT"), 400)) for _ in range(2))
    pair = own[:190] + gene[190:215] + own[215:]
    rows = dict.fromkeys("abc", gene) | {"right": pair, "back": reverse_complement(pair) + "A"}
    assert align(rows).record["reversed"] == ["back"]


def test_strands_follow_the_majority_of_each_family_in_any_order():
    rows, rng = bare(family()), np.random.default_rng(1)
    back = sorted(rows)[: (len(rows) - 1) // 2]
    mixed = rows | {name: reverse_complement(rows[name]) for name in back}
    mixed[back[0]] += "ACGTRYKM" * 5  # the longest, and so the first to be placed
    strangers = dict.fromkeys("xy", "".join(rng.choice(list("ACGT"), 200)))
    for order in (mixed | strangers, dict(reversed((mixed | strangers).items()))):
        assert sorted(align(order).record["reversed"]) == back
    rna = {name: row.lower().replace("t", "u") for name, row in mixed.items()}
    found = bare(align(rna).alignment.sequences())[back[0]]
    assert found == "kmryacgu" * 5 + rows[back[0]].lower().replace("t", "u")


def test_infer_turns_a_sequence_before_aligning():
    rows, options = bare(family()), {"align": True, "model": "JC", "fast": True, "seed": 1}
    turned = heterotree.infer(rows | {"t1": reverse_complement(rows["t1"])}, **options)
    assert turned.log_likelihood == heterotree.infer(rows, **options).log_likelihood


def test_gaps_fall_between_codons_and_final_stops_share_a_column():
    rows = {"a": GENE + "TAA", "b": GENE[:21] + GENE[27:-3] + "tga", "c": GENE[3:]}
    found = align(rows, codons=True)
    assert found.alignment.sequences() == {
        "a": GENE + "TAA",
        "b": GENE[:21] + "------" + GENE[27:-3] + "---tga",
        "c": "---" + GENE[3:] + "---",
    }
    assert found.proteins.sequences()["a"] == str(Seq(GENE).translate()) + "X"
    assert (found.record["codons"]["final_stops"], found.warnings) == (2, ())


def test_the_genetic_code_decides_what_is_a_stop():
    rows = {"a": GENE.replace("TGG", "TGA"), "b": GENE}
    standard = align(rows, codons=True)
    assert standard.record["codons"]["inner_stops"] == {"a": 1}
    assert "Stop codons inside a (1)" in standard.warnings[0]
    mitochondrial = align(rows, codons=True, genetic_code="vertebrate-mitochondrial")
    assert (mitochondrial.proteins.sequences()["a"][6], mitochondrial.warnings) == ("W", ())


def test_each_sequence_may_have_its_own_frame():
    gene = GENE + "CTAACTAAA"  # stops in the other two frames
    rows = {"a": gene, "b": gene[2:-1], "c": gene[1:], "short": gene[7:24]}
    found = align(rows, codons=True, frame="auto")
    assert found.record["codons"]["frames"] == {"a": 1, "b": 2, "c": 3, "short": 3}
    assert list(found.alignment.sequences().values()) == [
        gene,
        f"--{gene[2:-1]}-",
        f"-{gene[1:]}",
        ("-" * 7 + gene[7:24]).ljust(len(gene), "-"),
    ]
    assert "last codon of 'b' is incomplete" in found.warnings[0]


def test_sites_are_trimmed_by_whole_codons():
    rows = {"a": GENE.lower(), "b": GENE[:21] + GENE[27:]}
    found = align(rows, codons=True, keep_sites="max-gaps:0%")
    assert found.alignment.sequences() == {"a": rows["b"].lower(), "b": rows["b"]}
    assert found.proteins.num_sites == len(rows["b"]) // 3


def best_score(one, other, mode, matrix, opening, extension):
    """Every path is tried, with memory."""

    @cache
    def rest(i, j, last):
        if (i, j) == (len(one), len(other)):
            return 0
        ways = [0] * (mode == "local")
        if i < len(one) and j < len(other):
            ways.append(matrix[one[i]][other[j]] + rest(i + 1, j + 1, "match"))
        for gap, a, b, at_end in (
            ("down", i + 1, j, j in (0, len(other))),
            ("across", i, j + 1, i in (0, len(one))),
        ):
            if a <= len(one) and b <= len(other):
                cost = extension if last == gap else opening
                ways.append(rest(a, b, gap) - cost * (not (at_end and mode == "semiglobal")))
        return max(ways)

    starts = [(i, j) for i in range(len(one)) for j in range(len(other))]
    return max(rest(i, j, "match") for i, j in (starts if mode == "local" else starts[:1]))


@settings(max_examples=30)
@given(
    st.lists(st.text("WCKRD", max_size=9), min_size=2, max_size=2),
    st.sampled_from(["global", "semiglobal", "local"]),
    st.sampled_from([("BLOSUM62", 10, 0.5), ("PAM250", 3, 2)]),
)
def test_a_pair_gets_the_best_score(texts, mode, scoring):
    rows, (name, opening, extension) = {"a": f"{texts[0]}M", "b": f"M{texts[1]}"}, scoring
    options = {"pairwise": mode, "matrix": name.lower(), "alphabet": "protein"}
    options |= {"gap_open": opening, "gap_extend": extension}
    found, matrix = align(rows, **options), substitution_matrices.load(name)
    assert found.score == best_score(*rows.values(), mode, matrix, opening, extension)
    spans, aligned = found.record["pair"]["spans"], found.alignment.sequences()
    assert bare(aligned) == {n: rows[n][first - 1 : last] for n, (first, last) in spans.items()}
    assert rows_of(dict(reversed(rows.items())), **options) == aligned


def test_a_local_alignment_of_codons_counts_bases():
    rows = {"a": "C" + "CCC" * 4 + GENE, "b": "G" + GENE[6:30] + "GATGAT"}
    found = align(rows, pairwise="local", codons=True, frame=2)
    assert found.alignment.sequences() == {"a": GENE[6:30], "b": GENE[6:30]}
    assert found.record["pair"]["spans"] == {"a": [20, 43], "b": [2, 25]}
    assert found.record["pair"]["identity"] == 1


def test_a_symbol_that_the_matrix_lacks_scores_as_the_mean_of_its_states():
    assert align({"a": "WJW", "b": "WLW"}, pairwise="global").score == 11 + (2 + 4) / 2 + 11


def test_gap_costs_reach_kalign():
    gaps = [align(bare(family()), gap_open=c, gap_extend=c).record["gaps"] for c in (0, 500)]
    assert gaps[0] > gaps[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairwise": "global"}, "two sequences, but there are 6"),
        ({"pairwise": "best"}, "must be one of global"),
        ({"matrix": "PAM30"}, "only to --pairwise"),
        ({"pairwise": "local", "keep_taxa": "t0,t1", "matrix": "PAM30"}, "for DNA must be"),
        ({"pairwise": "local", "accurate": True}, "Leave out --accurate"),
        ({"accurate": True, "gap_open": 3}, "Leave out --gap-open"),
        ({"gap_extend": -1}, "must be 0 or more"),
        ({"frame": 2}, "Add --codons"),
        ({"genetic_code": 2}, "Add --codons"),
        ({"codons": True, "frame": 0}, "1, 2, 3 or auto"),
        ({"codons": True, "genetic_code": 99}, "no genetic code"),
        ({"codons": True, "alphabet": "protein"}, "needs DNA"),
        ({"alphabet": "states"}, "only DNA and protein"),
        ({"keep_taxa": "t0"}, "Fewer than two"),
    ],
)
def test_a_bad_request_is_refused_and_makes_no_folder(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        align(bare(family()), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_genomes_and_hopeless_pairs_are_refused():
    genomes = {"a": "ACGT" * 70_000, "b": "ACGA" * 70_000}
    with pytest.raises(InputError, match="--method mash"):
        align(genomes)
    with pytest.raises(InputError, match="product is at most"):
        align(genomes, pairwise="global")
    with pytest.raises(InputError, match="no local alignment"):
        align({"a": "AAAA", "b": "CCC"}, pairwise="local")


def test_without_kalign_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(multiple, "find_spec", lambda name: None)
    for call in (align, lambda rows: heterotree.infer(rows, align=True)):
        with pytest.raises(InputError, match=r"pip install '\.\[align\]'"):
            call(bare(family()))
    assert align({"a": "ACGT", "b": "ACGT"}, pairwise="global").score == 20


@pytest.mark.parametrize("format", ["fasta", "phylip", "nexus", "clustal", "stockholm"])
def test_every_format_reads_back_and_a_finished_run_is_returned(format, tmp_path):
    rows = {"a": GENE.lower(), "b": GENE[:21] + GENE[27:]}
    first = align(rows, codons=True, format=format, out=tmp_path)
    theirs = AlignIO.read(io.StringIO(first.text), format.replace("phylip", "phylip-relaxed"))
    assert bare({record.id: str(record.seq) for record in theirs}) == rows
    again = align(rows, codons=True, format=format, out=tmp_path)
    assert again.text == first.text == first.path.read_text()
    assert again.alignment.sequences() == first.alignment.sequences()
    assert again.proteins.sequences() == first.proteins.sequences()


def test_rna_keeps_its_u_except_where_the_format_declares_dna():
    rows = {"a": "ACGUUGCA", "b": "ACGUGCA"}
    assert "ACGUUGCA" in align(rows).text
    nexus = align(rows, format="nexus")
    assert "ACGTTGCA" in nexus.text
    assert "has no U" in nexus.warnings[0]


def test_the_command_pools_files_and_plans_without_writing(command, tmp_path):
    save(tmp_path / "a.fa", {"a": GENE})
    (tmp_path / "b.fa.gz").write_bytes(gzip.compress(f"\ufeff>b\r\n{GENE[9:40]}\r\n".encode()))
    line = ["align", "a.fa", "b.fa.gz", "--pairwise", "local"]
    assert "best local alignment" in command(*line, "--dry-run").out
    assert not (tmp_path / "a.align").exists()
    assert "Score 155 for a 10-40 and b 1-31; 100.0% identical." in command(*line).out
    assert json.loads(command(*line, "--json").out)["files"] == ["alignment.fasta"]
    assert "given twice" in command("align", "a.fa", "a.fa", "-o", "twice").err
    save(tmp_path / "copy.fa", {"a": GENE})
    twice = command("align", "a.fa", "copy.fa", "-o", "twice")
    assert (twice.status, "duplicate names: a" in twice.err) == (2, True)


QUICK = {"model": "JC", "fast": True, "seed": 1, "threads": 1}


def test_infer_aligns_as_align_does_and_only_once(tmp_path, monkeypatch):
    path, out = save(tmp_path / "gene.fa", bare(family())), tmp_path / "out"
    with pytest.raises(InputError, match="--align"):
        heterotree.infer(path, **QUICK)
    aligned = align(path, drop_taxa="t2")
    found = heterotree.infer(path, align=True, drop_taxa="t2", out=out, **QUICK)
    assert (out / "alignment.fasta").read_text() == aligned.text
    assert found.newick == heterotree.infer(aligned.alignment, **QUICK).newick
    assert found.record["inputs"]["alignment"]["path"] == str(path)
    monkeypatch.setattr(multiple, "align_multiple", None)
    again = heterotree.infer(path, align=True, drop_taxa="t2", out=out, **QUICK)
    assert again.record == found.record


def test_infer_aligns_each_gene_of_a_folder_by_itself(tmp_path):
    (folder := tmp_path / "genes").mkdir()
    genes = [bare(family(seed=3)), bare(family(taxa=5, length=120, seed=4))]
    each = [align(save(folder / f"g{n}.fa", rows)).alignment for n, rows in enumerate(genes)]
    found = heterotree.infer(folder, align=True, partitions=folder, out=tmp_path / "out", **QUICK)
    first, second = (gene.sequences() for gene in each)
    joined = {name: first[name] + second.get(name, "-" * each[1].num_sites) for name in first}
    assert read_ragged(tmp_path / "out/alignment.fasta").alignment.sequences() == joined
    assert [part["sites"] for part in found.record["partitions"]] == [g.num_sites for g in each]


@pytest.mark.parametrize(
    "options", [{"keep_sites": "codon12"}, {"recode": "ry:3"}, {"partitions": "codon"}]
)
def test_infer_refuses_to_count_sites_that_it_has_yet_to_align(options):
    with pytest.raises(InputError, match="Run 'heterotree align"):
        heterotree.infer(bare(family()), align=True, **QUICK, **options)


def test_a_dry_run_of_infer_does_not_wait_for_a_long_alignment(monkeypatch):
    monkeypatch.setattr(multiple, "align_multiple", None)
    plan = heterotree.infer(bare(family(length=20_000)), align=True, dry_run=True, **QUICK)
    assert plan.steps[0] == "Align the sequences with Kalign"


@pytest.mark.parametrize("sites", ["max-gap:50%", "max-gaps:half", "not:variable", "codon12"])
def test_bad_sites_are_refused_before_aligning(monkeypatch, sites):
    monkeypatch.delattr("heterotree.methods.alignment.align_multiple")
    genes = {"a": "ACGTAC", "b": "ACGAC", "c": "ACGTA", "d": "CGTAC"}
    with pytest.raises(InputError, match="--keep-sites"):
        heterotree.align(genes, keep_sites=sites)
    with pytest.raises(InputError, match="--keep-sites"):
        heterotree.infer(genes, align=True, keep_sites=sites)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "GTRR"}, "GTRR"),
        ({"model": "LG"}, "LG"),
        ({"outgroup": "a", "drop_taxa": "a"}, "--outgroup"),
        ({"tree": "(a,b,(c,z));"}, "'z'"),
    ],
)
def test_infer_refuses_other_mistakes_before_aligning(monkeypatch, options, message):
    monkeypatch.delattr("heterotree.methods.alignment.align_multiple")
    genes = {"a": "ACGTAC", "b": "ACGAC", "c": "ACGTA", "d": "CGTAC"}
    with pytest.raises(InputError, match=message):
        heterotree.infer(genes, align=True, **options)
