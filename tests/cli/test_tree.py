import json
import subprocess
import sys
from pathlib import Path

import pytest

TREES = "(A:1,B:1,(C:1,D:5)90:2);\n(A:1,C:1,(B:1,D:5)80:2);\n(A:1,B:1,(C:1,D:5)70:4);\n"


@pytest.fixture(autouse=True)
def _trees(tmp_path):
    (tmp_path / "genes.tree").write_text(TREES)


@pytest.mark.parametrize(
    ("arguments", "first", "count", "rooted"),
    [
        ("consensus", "(A:1,B:1,(C:1,D:5)0.667:3);", 1, False),
        ("consensus --method strict", "(A:1,B:1,C:1,D:5);", 1, False),
        ("consensus --threshold 0.7", "(A:1,B:1,C:1,D:5);", 1, False),
        ("consensus --burnin 2", "(A:1,B:1,(C:1,D:5)1:4);", 1, False),
        ("root --outgroup D", "(((A:1,B:1)90:2,C:1):2.5,D:2.5);", 3, True),
        ("root --midpoint", "(((A:1,B:1)90:2,C:1):1,D:4);", 3, True),
        ("root --unroot", "(A:1,B:1,(C:1,D:5)90:2);", 3, False),
        ("prune --drop-taxa C", "(A:1,B:1,D:7);", 3, False),
        ("prune --keep-taxa A,B,C --quiet", "(A:1,B:1,C:3);", 3, False),
    ],
)
def test_trees_go_to_standard_output_and_to_the_folder(command, arguments, first, count, rooted):
    name, *options = arguments.split()
    done = command("tree", name, "genes.tree", *options)
    assert (done.status, done.out.splitlines()[0], done.out.count("\n")) == (0, first, count)
    assert Path(f"genes.{name}/tree.nwk").read_text() == done.out
    record = json.loads(Path(f"genes.{name}/result.json").read_text())
    assert (record["tree"], record["rooted"]) == (first, rooted)
    assert command("tree", name, "genes.tree", *options).out == done.out
    assert json.loads(command("tree", name, "genes.tree", *options, "--json").out) == record


def test_compare_prints_distances_and_splits(command):
    Path("a.nwk").write_text("((A,B),C,(D,E));")
    Path("b.nwk").write_text("((A,C),B,(D,E));")
    for _ in range(2):
        out = command("tree", "compare", "a.nwk", "b.nwk").out
        assert "Robinson-Foulds 2 (normalised 0.5), no branch score" in out
        assert "Only in b.nwk:\n  A, C" in out
    record = json.loads(command("tree", "compare", "genes.tree", "--json").out)
    assert [pair["rf"] for pair in record["pairs"]] == [2, 0, 2]


def test_a_refusal_leaves_no_folder(command):
    done = command("tree", "root", "genes.tree", "--outgroup", "A,B")
    assert (done.status, done.out) == (2, "")
    assert "tree 2 of genes.tree" in done.err
    assert not Path("genes.root").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
def test_piped_trees_need_no_folder(tmp_path):
    line = [sys.executable, "-m", "heterotree", "tree", "prune", "-", "--drop-taxa", "C"]
    done = subprocess.run(line, input=TREES, capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.splitlines()[0] == "(A:1,B:1,D:7);"
    assert [path.name for path in tmp_path.iterdir()] == ["genes.tree"]
