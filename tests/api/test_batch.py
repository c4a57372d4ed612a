import csv
import gzip
import json
from pathlib import Path

import pytest

import heterotree
from heterotree.api import batch_task
from heterotree.api.batch import infer_each
from heterotree.api.scheduling import named_files
from heterotree.errors import InputError, MemoryLimitError
from heterotree.statistics.tree_comparison import holds_groups

QUICK = {"model": "HKY", "fast": True, "seed": 3, "threads": 1}


@pytest.fixture
def genes(examples, tmp_path, monkeypatch):
    """In the folder `genes`: a has t01 to t06, b has t02 to t07, and c has t03 to t08."""
    whole = heterotree.read_alignment(examples / "simulated.fasta").alignment
    whole = whole.take_taxa(sorted(range(whole.num_taxa), key=whole.names.__getitem__))
    monkeypatch.chdir(tmp_path)
    Path("genes").mkdir()
    found = {}
    for k, name in enumerate("abc"):
        found[name] = whole.take_taxa(range(k, k + 6)).take_sites(range(k, 600 + 9 * k, 3))
        Path("genes", f"{name}.fa").write_text(heterotree.format_alignment(found[name], "fasta"))
    return found


@pytest.fixture
def analysed(monkeypatch):
    """The names of the genes that are analysed. `stop` has what to raise in place of some."""
    run = batch_task.Recipe.infer

    class Names(list):
        stop = {}  # noqa: RUF012

    def watched(self, gene, *, dry_run=False):
        if not dry_run:
            if gene.name in names.stop:
                raise names.stop[gene.name]
            names.append(gene.name)
        return run(self, gene, dry_run=dry_run)

    names = Names()
    monkeypatch.setattr(batch_task.Recipe, "infer", watched)
    return names


def test_each_gene_gets_what_infer_gives_it_and_a_bad_one_stops_nothing(genes, command):
    Path("genes/a2.fa").write_text(">x\nACGT\n>y\nAC\n>z\nACGT\n")
    Path("genes/b2.fa").write_text(">x\nACGT\n>y\nACGA\n")
    done = command("infer", "genes", "--each", "-m", "HKY", "--fast", "--seed", 3, "--threads", 1)
    assert done.status == 0
    assert "3 of 5 genes" in done.out
    assert done.err.count("Warning") == 1
    with Path("genes.infer/genes.tsv").open() as file:
        rows = {row["gene"]: row for row in csv.DictReader(file, delimiter="\t")}
    assert list(rows) == ["a", "a2", "b", "b2", "c"]
    assert "a2.fa" in rows["a2"]["error"]
    assert "at least 3 taxa" in rows["b2"]["error"]
    lines = Path("genes.infer/trees.nwk").read_text().splitlines()
    assert len(lines) == 3
    for name in genes:
        alone = heterotree.infer(f"genes/{name}.fa", **QUICK)
        assert lines[int(rows[name]["tree"]) - 1] == alone.newick
        assert float(rows[name]["log_likelihood"]) == pytest.approx(alone.log_likelihood, abs=1e-4)


def test_processes_change_nothing(genes, monkeypatch):
    expected = infer_each("genes", **QUICK).to_json()
    monkeypatch.setattr("heterotree.runs.executor.WORTH_WORKERS", 0.0)
    assert infer_each("genes", **QUICK | {"threads": 2}).to_json() == expected


def test_a_folder_a_list_paths_and_objects_are_alike(genes):
    Path("lists").mkdir()
    Path("genes/c.fa.gz").write_bytes(gzip.compress(Path("genes/c.fa").read_bytes()))
    Path("genes/c.fa").unlink()
    text = '\ufeff# mine\r\ngenes/a.fa \r\n\r\n"../genes/b.fa"\r\ngenes/c.fa.gz\r\ngenes/d.fa'
    Path("lists/all.txt").write_bytes(text.encode())
    texts = {name: gene.sequences() for name, gene in genes.items()}
    sources = ["genes", "lists/all.txt", sorted(Path("genes").iterdir()), genes, texts]
    results = [infer_each(source, **QUICK) for source in sources]
    trees = [{n: heterotree.format_newick(t) for n, t in r.trees.items()} for r in results]
    assert list(trees[0]) == ["a", "b", "c"]
    assert all(each == trees[0] for each in trees)
    assert list(results[1].failures) == ["d"]


def test_taxa_and_trees_are_cut_down_to_each_gene(genes):
    options = {"outgroup": "t01,t02", "drop_taxa": "t08", "support": "alrt"}
    start = "((t01,t02),(t03,t04),((t05,t06),(t07,(t08,other))));"
    result = infer_each("genes", constraint="((t03,t07),t04,t05);", tree=start, **options, **QUICK)
    assert {name: tree.rooted for name, tree in result.trees.items()} == {
        "a": True,
        "b": True,
        "c": False,
    }
    assert "no taxon of the outgroup" in result.genes["c"]["warnings"][0]
    assert sorted(result.trees["c"].names) == ["t03", "t04", "t05", "t06", "t07"]
    for name in "bc":
        held = heterotree.tree.prune(result.trees[name], keep_taxa="t03,t04,t05,t07").tree
        assert holds_groups(held, [("t03", "t07")]) == [True]
        assert result.genes[name]["support"]["methods"] == ["alrt"]


def test_a_run_resumes_gene_by_gene_even_after_a_torn_line(genes, analysed):
    expected = infer_each("genes", **QUICK, out="whole").to_json()
    last, analysed.stop = analysed[-1], {analysed[-1]: KeyboardInterrupt()}
    with pytest.raises(KeyboardInterrupt):
        infer_each("genes", **QUICK, out="out")
    with Path("out/genes.jsonl").open("a") as file:
        file.write('{"name": "b", "sha')
    analysed.clear()
    analysed.stop = {}
    assert infer_each("genes", **QUICK, out="out").to_json() == expected
    assert infer_each("genes", **QUICK, out="out").to_json() == expected
    assert analysed == [last]
    for name in ("genes.jsonl", "genes.tsv", "trees.nwk"):
        assert Path("out", name).read_text() == Path("whole", name).read_text()


def test_only_new_and_mended_genes_are_analysed_and_no_tree_is_lost(genes, analysed):
    good = Path("genes/b.fa").read_text()
    Path("genes/b.fa").write_text("not an alignment")
    assert list(infer_each("genes", **QUICK, out="out").failures) == ["b"]
    Path("genes/b.fa").write_text(good)
    Path("genes/d.fa").write_text(good)
    analysed.clear()
    assert list(infer_each("genes", **QUICK, out="out").trees) == ["a", "b", "c", "d"]
    assert sorted(analysed) == ["b", "d"]
    Path("genes/a.fa").write_text(good)
    with pytest.raises(InputError, match="changed or gone: 'a'"):
        infer_each("genes", **QUICK, out="out")
    assert json.loads(Path("out/result.json").read_text())["failed"] == 0
    result = infer_each("genes", **QUICK, out="out", force=True)
    assert result.genes["a"]["tree"] == result.genes["b"]["tree"]


def test_a_bug_in_one_gene_is_recorded_with_its_traceback(genes, analysed):
    analysed.stop = {"b": ZeroDivisionError("oops")}
    result = infer_each("genes", **QUICK, out="out")
    assert list(result.trees) == ["a", "c"]
    assert "A bug in heterotree" in result.failures["b"]
    assert "Traceback" in Path("out/log.txt").read_text()


def test_unaligned_genes_are_aligned_first(genes):
    pytest.importorskip("kalign")
    rows = genes["a"].sequences()
    rows["t02"] = rows["t02"][:50] + rows["t02"][60:]
    Path("genes/a.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    result = infer_each(["genes/a.fa"], align=True, **QUICK)
    assert result.genes["a"]["tree"] == heterotree.infer("genes/a.fa", align=True, **QUICK).newick


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("genes -m GTRR", "GTRR"),
        ("genes -m LG", "No gene can be analysed"),
        ("genes --outgroup t99", "'t99'"),
        ("genes -p genes", "does not go with --each"),
        ("genes --site-profiles genes/a.fa", "does not go with --each"),
        ("genes genes/a.fa", "given twice"),
        ("nowhere", "cannot be read"),
        ("empty.txt", "names none that exists"),
    ],
)
def test_a_request_that_suits_no_gene_is_refused_at_once(genes, command, options, words):
    Path("empty.txt").write_text("\n")
    done = command("infer", *options.split(), "--each", "-o", "out")
    assert (done.status, Path("out").exists()) == (2, False)
    assert words in done.err.partition("Error: ")[2]


def test_a_dry_run_counts_the_genes_and_writes_nothing(genes):
    plan = infer_each("genes", **QUICK, out="out", dry_run=True)
    assert "each of 3 genes" in plan.steps[0]
    assert not Path("out").exists()


@pytest.mark.parametrize("error", [MemoryError(), MemoryLimitError("It needs more.")])
def test_a_gene_that_ran_out_of_memory_is_tried_again(genes, analysed, error):
    analysed.stop = {"b": error}
    assert list(infer_each("genes", **QUICK, out="out").failures) == ["b"]
    analysed.clear()
    analysed.stop = {}
    assert list(infer_each("genes", **QUICK, out="out").trees) == ["a", "b", "c"]
    assert analysed == ["b"]


def test_trees_from_before_exclusions_were_applied_are_not_kept(genes, analysed):
    text = heterotree.format_alignment(genes["a"], "nexus")
    Path("genes/d.nex").write_text(text + "begin paup; exclude 1-50; end;")
    infer_each("genes", **QUICK, out="out")
    Path("out/result.json").unlink()
    journal = Path("out/genes.jsonl")
    entries = map(json.loads, journal.read_text().splitlines())
    old = (entry | {"format_version": 1, "crc32": None} for entry in entries)
    journal.write_text("\n".join(map(json.dumps, old)))
    analysed.clear()
    infer_each("genes", **QUICK, out="out")
    assert analysed == ["d"]


@pytest.mark.parametrize(
    "change", [('"format_version": 2', '"format_version": 3'), (":0.", ":1."), ('"a"', '"b"')]
)
def test_a_line_that_is_damaged_or_of_a_later_format_is_not_trusted(genes, analysed, change):
    expected = infer_each("genes", **QUICK, out="out").to_json()
    Path("out/result.json").unlink()
    journal = Path("out/genes.jsonl")
    journal.write_text(journal.read_text().replace(*change, 1))
    analysed.clear()
    assert infer_each("genes", **QUICK, out="out").to_json() == expected
    assert analysed == ["a"]


def test_a_fault_of_the_machine_is_not_recorded_as_the_genes(genes, analysed):
    analysed.stop = {"b": OSError("No space left on device")}
    with pytest.raises(OSError, match="No space"):
        infer_each("genes", **QUICK, out="out")
    analysed.stop = {}
    assert not infer_each("genes", **QUICK, out="out").failures


@pytest.mark.parametrize("choice", [{}, {"drop_taxa": "t02"}, {"keep_taxa": "t01,t02,t03,t04"}])
def test_a_nexus_genes_exclusions_hold_as_they_do_alone(genes, choice):
    text = heterotree.format_alignment(genes["a"], "nexus")
    Path("a.nex").write_text(text + "begin paup;\nexclude 1-50;\ndelete t01;\nend;\n")
    gene = infer_each(["a.nex"], **choice, **QUICK).genes["a"]
    assert gene["sites"] == 150
    assert gene["tree"] == heterotree.infer("a.nex", **choice, **QUICK).newick


def test_the_trees_of_fewer_genes_do_not_pass_for_those_of_all(genes, analysed):
    infer_each("genes", **QUICK, out="out")
    Path("genes/d.fa").write_text(Path("genes/a.fa").read_text())
    analysed.stop = {"d": KeyboardInterrupt()}
    with pytest.raises(KeyboardInterrupt):
        infer_each("genes", **QUICK, out="out")
    assert not Path("out/trees.nwk").exists()
    assert len(Path("out/genes.jsonl").read_text().splitlines()) == 3


@pytest.mark.parametrize("rows", [["----"] * 4, ["ACGT", "ACGA", "NNNN", "-??-"]])
def test_a_gene_with_too_little_data_gets_no_tree(genes, rows):
    result = infer_each(
        genes | {"blank": dict(zip("wxyz", rows, strict=True))}, **QUICK, alphabet="dna"
    )
    assert list(result.trees) == ["a", "b", "c"]
    assert "only gaps" in result.failures["blank"]


def test_any_file_travels_unless_it_is_named_like_a_model(genes):
    for name in ("own", "HKY"):
        Path(name).write_text(name)
    assert named_files("own+G4") == {"own": b"own"}
    assert named_files("HKY+G4") == {}
