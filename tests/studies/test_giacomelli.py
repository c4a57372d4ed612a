"""The studies of Giacomelli et al., on stand-ins for the data whose root is beyond doubt."""

import gzip
import json
import re

import giacomelli
import giacomelli_real
import pytest
from harness import Study

import heterotree


def save(path, newick, sites):
    data = heterotree.simulate(newick, "LG+G4{2}", sites=sites, seed=1).alignment
    path.parent.mkdir()
    path.write_bytes(gzip.compress(heterotree.format_alignment(data, "fasta").encode()))


def results(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_simulated_root_is_found_if_its_branch_is_long(tmp_path, monkeypatch):
    newick = re.sub(r"(?=[,)])", ":0.1", giacomelli.topology("Porifera"))
    save(tmp_path / "simion2017" / "simion2017_rebuilt.fa.gz", newick, 100)
    monkeypatch.setenv("HETEROTREE_DATA", str(tmp_path))
    giacomelli.main(["--tiny", "--workers", "1", "--out", str(tmp_path), "--root-branch", "1"])
    folder = tmp_path / "tiny" / "branch-1.0"
    for name in ("bayesian", "likelihood"):
        for (_, root, _, analysis, _), found in results(folder / f"{name}.jsonl"):
            if analysis[2:4] == [30_000, 20]:
                assert found["support"][root] >= 0.5, analysis
    for _, found in results(folder / "steps.jsonl"):
        assert len(found["branches"]) == 2 * 20 - 3
        assert sum(found["branches"].values()) >= found["length"]
    table = (folder / "recoding.md").read_text()
    assert table.count("| 1 + 1 | 100 (44 to 100) | 0 (0 to 56) |") == 2


def test_the_real_study_finds_a_clear_root_and_extends_its_chains(tmp_path, monkeypatch):
    newick = "((Choanoflagellida:.2,Porifera:.2):.5,Ctenophora:.2,(Cnidaria:.2,Bilateria:.2):.5);"
    folder = tmp_path / "whelan2017"
    save(folder / "whelan2017_strict.fa.gz", newick, 300)
    lines = [f"{name}\t{name}\n" for name in re.findall("[A-Z][a-z]+", newick)]
    (folder / "whelan2017_strict.clades.tsv").write_text("".join(lines))
    monkeypatch.setenv("HETEROTREE_DATA", str(tmp_path))
    options = ["--tiny", "--workers", "1", "--out", str(tmp_path)]
    giacomelli_real.main(options)
    (trace,) = tmp_path.glob("tiny/runs/*dayhoff6*/chain1.trace")
    before = trace.read_text()
    giacomelli_real.main(["roots", *options, "--recoded-cycles", "14"])
    assert trace.read_text().startswith(before)  # with the same times
    assert len(trace.read_text().splitlines()) == len(before.splitlines()) + 4
    found = results(tmp_path / "tiny" / "chains.jsonl")
    assert len(found) == 7
    for _, result in found:
        assert result["support"]["Porifera-sister"] == [1, 1]
        assert result["support"]["Ctenophora-sister"] == [0, 0]


def test_the_public_data_have_the_taxa_that_the_studies_name(data_folder):
    listed = (data_folder / "simion2017" / "simion2017_rebuilt.clades.tsv").read_text()
    clade = dict(line.split("\t") for line in listed.splitlines())
    for root in giacomelli.ROOTS:
        assert {clade[taxon] for taxon in giacomelli.TAXA[root]} == {root}
    names = set().union(*giacomelli.TAXA.values())
    assert names <= set(clade)
    for count, genera in giacomelli.GENERA.items():
        assert sum(name.startswith(genera) for name in names) == count
    for name, taxa, sizes in (("whelan2015", 62, [12, 21, 29]), ("whelan2017", 76, [35, 24, 49])):
        data, sides = giacomelli_real.load(name, tiny=False)
        assert (data.num_taxa, list(map(len, sides.values()))) == (taxa, sizes)


@pytest.mark.parametrize("study", [giacomelli, giacomelli_real])
def test_a_study_says_where_it_looks_for_data(study, monkeypatch):
    monkeypatch.delenv("HETEROTREE_DATA", raising=False)
    with pytest.raises(SystemExit, match="Set HETEROTREE_DATA"):
        study.main(["--tiny"])


def test_the_roots_count_equally_whatever_their_replicates(tmp_path):
    def results(z, hard, easy):
        supports = {"Porifera": hard, "Ctenophora": easy}
        return {
            root: [
                {"support": dict.fromkeys(supports, 1 - p) | {root: p}, "PPA-DIV z": z}
                for p in each
            ]
            for root, each in supports.items()
        }

    found = {
        giacomelli.Analysis(): results(20, [0, 0, 0.2, 1], [1]),
        giacomelli.Analysis(scheme="dayhoff6"): results(-2, [0, 1, 1, 1], [0.9]),
    }
    study = Study("any", "", {}, ["--out", str(tmp_path)])
    giacomelli.gains(study, "gain", found)
    assert "| nCAT10 | 4 + 1 | 18.0 | 25.0 | 17.5 | 45.0 ±" in (tmp_path / "gain.md").read_text()
