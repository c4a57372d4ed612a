import json
from pathlib import Path

import numpy as np
import pytest

from heterotree.api.simulate import simulate
from heterotree.errors import InputError
from heterotree.formats.alignments import read_alignment

TREE = "((a:0.1,b:0.2):0.05,c:0.3,d:0.1);"


@pytest.fixture
def run(command):
    Path("t.nwk").write_text(TREE)
    return lambda *options: command("simulate", "-t", "t.nwk", *options)


def test_command_and_function_agree(run):
    model = "HKY{2}+F{0.7,0.1,0.1,0.1}+G4{0.5}"
    outcome = run("-m", model, "--sites", 4000, "--seed", 1, "--json")
    record = json.loads(outcome.out)
    assert (outcome.status, record["model"], record["warnings"]) == (0, model, [])
    written = read_alignment(Path("t.simulate/alignment.fasta")).alignment
    assert written.sequences() == simulate(TREE, model, sites=4000, seed=1).alignment.sequences()
    assert (written.codes == 0).mean() == pytest.approx(0.7, abs=0.03)


def test_replicates_differ_and_do_not_depend_on_their_number(run):
    assert run("--replicates", 10, "--format", "phylip", "--seed", 2, "-o", "x").status == 0
    paths = sorted(Path("x").glob("alignment_*"))
    assert [path.stem for path in paths] == [f"alignment_{k:02}" for k in range(1, 11)]
    assert len({path.read_text() for path in paths}) == 10
    fewer = [a.sequences() for a in simulate(TREE, replicates=2, seed=2).alignments()]
    assert fewer == [read_alignment(path).alignment.sequences() for path in paths[:2]]


def test_defaults_are_named(run):
    outcome = run("-m", "HKY+I+G")
    assert "HKY{3}+F{0.25,0.25,0.25,0.25}+I{0.2}+G4{1}" in outcome.out
    assert "defaults" in outcome.err


@pytest.mark.parametrize(
    ("model", "options", "kind", "size"),
    [
        ("GTR", {}, "dna", 4),
        ("LG", {}, "protein", 20),
        ("GTR", {"alphabet": "protein"}, "protein", 20),
        ("MK", {}, "states", 2),
        ("MK+F{0.2,0.3,0.5}", {}, "states", 3),
        ("GTR", {"states": 6}, "states", 6),
    ],
)
def test_alphabet(model, options, kind, size):
    alignment = simulate(TREE, model, seed=1, **options).alignment
    assert (alignment.alphabet.kind, len(np.unique(alignment.codes))) == (kind, size)


def test_asc_gives_variable_sites_only():
    codes = simulate(TREE, "JC+ASC", sites=300, seed=1).alignment.codes
    assert np.count_nonzero(np.ptp(codes, axis=0)) == 300


@pytest.mark.parametrize(
    ("tree", "options", "words"),
    [
        ("(a:1,b,c:1);", [], "'b' has no length"),
        ("(a:1,b:-0.1,c:1);", [], "negative length"),
        (TREE + "\n" + TREE, [], "2 trees"),
        ("(a:0,b:0,c:0);", ["-m", "JC+ASC"], "variable sites"),
        (TREE, ["--sites", 0], "--sites"),
        (TREE, ["--sites", 10**12], "--sites"),
        (TREE, ["--replicates", 0], "--replicates"),
        (TREE, ["--format", "pdf"], "--format"),
        (TREE, ["-m", "LG", "--alphabet", "dna"], "for protein data"),
        (TREE, ["-m", "MK", "--states", 21], "from 2 to 20"),
        (TREE, ["--alphabet", "dna", "--states", 3], "--states"),
    ],
)
def test_refusals_write_nothing(run, tree, options, words):
    Path("t.nwk").write_text(tree)
    outcome = run(*options)
    assert outcome.status == 2
    assert words in outcome.err
    assert not Path("t.simulate").exists()


def test_a_changed_file_of_profiles_is_another_run(tmp_path):
    file, options = tmp_path / "mix.nex", {"taxa": 4, "sites": 5, "out": tmp_path / "run"}
    text = "#nexus\nbegin models;\nfrequency a = .1 .2 .3 .4;\nfrequency b = {};\nend;\n"
    file.write_text(text.format(".4 .3 .2 .1"))
    assert simulate(model=f"F81+{file}", **options).record["inputs"].keys() == {"profiles"}
    file.write_text(text.format(".7 .1 .1 .1"))
    with pytest.raises(InputError, match="profiles"):
        simulate(model=f"F81+{file}", **options)


def test_an_alignment_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setenv("HETEROTREE_MEGABYTES", "500")
    with pytest.raises(InputError, match="1,000 MB"):
        simulate(taxa=1000, sites=10**6)
