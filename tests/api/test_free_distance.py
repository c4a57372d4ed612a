import json

import numpy as np
import pytest
from tree_examples import robinson_foulds

import heterotree
from heterotree.api.sequence_source import SequenceSource
from heterotree.errors import InputError
from heterotree.formats.trees import parse_trees
from heterotree.methods.distance.free import METHODS

TREE = "((a:0.1,b:0.1):0.15,(c:0.1,d:0.1):0.15,(e:0.1,f:0.1):0.15);"


def ragged(model, sites):
    texts = heterotree.simulate(TREE, model, sites=sites, seed=1).alignment.sequences()
    return {name: text[3 * cut :] for cut, (name, text) in enumerate(texts.items())}


def write(path, sequences):
    path.write_text("".join(f">{name}\n{text}\n" for name, text in sequences.items()))
    return path


@pytest.fixture(scope="module")
def proteins():
    return ragged("JTT", 400)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "w-metric"])
def test_methods_find_an_easy_tree(proteins, method):
    recode = "ce" if method.startswith("pattern") else None
    found = heterotree.distance(proteins, method=method, recode=recode, seed=1)
    true = parse_trees(TREE)[0]
    assert robinson_foulds(found.tree, true) == 0


def test_the_default_method_suits_the_input(proteins):
    def chosen(sequences, **options):
        return heterotree.distance(sequences, **options).method

    genes = ragged("JC", 600)
    assert chosen(proteins) == chosen(genes, recode="ry") == "fractional-scaled"
    assert chosen(genes) == "spaced-words"


def test_the_command_records_the_settings_used(command, tmp_path, proteins):
    path = write(tmp_path / "family.fa", proteins)
    options = ("--method", "word-poisson", "--recode", "ce", "--background", "jtt-first")
    record = json.loads(command("distance", path, *options, "--json").out)
    assert record["settings"] == {"k": 5, "background": "jtt-first"}
    assert (record["data"]["shortest"], record["data"]["longest"]) == (385, 400)
    summed = heterotree.distance(proteins, method="word-poisson", recode="ce").distances
    assert 0 < record["distances"][0][1] < summed[0, 1]


def test_the_default_for_close_proteins_is_the_papers_moved_up_to_zero(tmp_path, proteins):
    close = {**proteins, "twin": proteins["a"], "variant": proteins["a"][:-1] + "WW"}
    found = heterotree.distance(close, out=tmp_path / "run")
    paper = heterotree.distance(close, method="fractional")
    assert found.distances == pytest.approx(paper.distances + np.log(1.1) * (1 - np.eye(8)))
    assert found.distances.min() == found.distances[0, 6] == 0
    assert found.tree.lengths[:-1].min() == 0
    assert "-" not in (tmp_path / "run" / "distances.phy").read_text()
    again = heterotree.distance(tmp_path / "run" / "distances.phy")
    assert again.distances == pytest.approx(found.distances, abs=1e-9)
    assert not again.warnings


def test_negative_distances_are_read_back(tmp_path, proteins):
    twins = {**proteins, "twin": proteins["a"]}
    first = heterotree.distance(twins, method="fractional", out=tmp_path / "run")
    assert first.distances[0, -1] == pytest.approx(-np.log(1.1))
    again = heterotree.distance(tmp_path / "run" / "distances.phy")
    assert robinson_foulds(first.tree, again.tree) == 0


def test_a_budget_stop_names_a_method_that_works(command, tmp_path, proteins):
    path = write(tmp_path / "family.fa", proteins)
    stop = command("distance", path, "--method", "pattern-ml", "--recode", "ce", "--budget", 1)
    assert stop.status == 2
    assert "--method fractional-scaled" in " ".join(stop.err.split())
    assert command("distance", path, "--method", "fractional-scaled", "--force").status == 0


@pytest.mark.parametrize("method", ["pattern-sim", "mash", "spaced-words"])
def test_pairs_that_share_nothing_obey_undefined(proteins, method):
    data = {"a": proteins["a"], "b": proteins["b"], "odd": "W" * 300}
    found = heterotree.distance(data, method=method, seed=1)
    assert found.saturated == [("a", "odd"), ("b", "odd")]
    assert found.distances[0, 2] == found.distances[1, 2] == max(found.distances[0, 1], 1)
    assert any("a and odd; b and odd" in text for text in found.warnings)
    assert heterotree.distance(data, method=method, undefined=77).distances[0, 2] == 77
    with pytest.raises(InputError, match="a and odd; b and odd"):
        heterotree.distance(data, method=method, undefined="refuse")


@pytest.mark.parametrize("pattern", ["3,5", "<3, 5>", "3 5", (3, 5)])
def test_ways_to_write_a_pattern(proteins, pattern):
    plan = heterotree.distance(proteins, method="pattern-sim", pattern=pattern, dry_run=True)
    assert plan.record["settings"]["pattern"] == [3, 5]


def test_a_folder_gives_a_taxon_for_each_file(tmp_path):
    write(tmp_path / "b.faa", {"p": "MKFE", "q": "LLQ*"})
    write(tmp_path / "a.faa", {"p": "MKFEW"})
    write(tmp_path / "c.faa", {"p": "MIFEW"})
    (tmp_path / "notes.txt").write_text("three proteomes")
    kept = SequenceSource(tmp_path, None, None, "c", "AGPST,DENQ,HKR,ILMV,FWY,C").filtered(1)
    assert kept.residues.sequences() == {"a": "MKFEW", "b": "MKFE-LLQ"}
    assert kept.sequences() == {"a": "32414", "b": "3241-331"}


def test_the_checksum_sees_where_each_sequence_ends():
    def checksum(sequences):
        return SequenceSource(sequences, None, None, None).input.sha256

    assert checksum({"a": "ACG", "b": "T"}) == checksum({"a": "acg-", "b": "T"})
    assert checksum({"a": "ACG", "b": "T"}) != checksum({"a": "AC", "b": "GT"})


def test_sources_that_are_refused(tmp_path):
    dna, protein = write(tmp_path / "a.fa", {"x": "ACGT"}), write(tmp_path / "b.fa", {"x": "MFEL"})
    with pytest.raises(InputError, match=r"a\.fa as DNA and .*b\.fa as protein"):
        SequenceSource([dna, protein], None, None, None)
    with pytest.raises(InputError, match="given twice"):
        SequenceSource([dna, dna], None, None, None)
    with pytest.raises(InputError, match="codon positions"):
        SequenceSource(dna, None, None, None, "ry:3")
