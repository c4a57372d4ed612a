import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from tree_examples import awkward_trees, depths

import heterotree
from heterotree.errors import InputError
from heterotree.statistics import dating

# A strict clock with the root at 0.4.
CLOCK = "((A:0.1,B:0.1)Apes/99:0.3,((C:0,D:0):0.2,E:0.2,F:0.2)87:0.2);"
SERIAL = "((A:0.1,B:0.05):0.1,(C:0.02,D:0.15):0.05);"  # 0.01 a year from 2000


def date(tree=CLOCK, **options):
    return heterotree.tree.date(tree, **{"sites": 5000, **options})


def table(path):
    rows = csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t")
    return {row["taxa"]: row for row in rows}


def test_ages_are_relative_without_calibrations():
    found = date()
    assert (found.root_age, found.record["relative"], found.warnings) == (1, True, ())
    assert [found.age("A", "B"), found.age("C", "F")] == pytest.approx([0.25, 0.5], 1e-5)
    assert found.age("C", "D") == 0
    assert found.rates[:-1] == pytest.approx(0.4, 1e-4)
    assert set(found.tree.labels) == {"", "Apes/99", "87"}
    assert "--sites" in date(sites=None).warnings[0]


@pytest.mark.parametrize(
    ("calibrations", "root", "ends", "warning"),
    [
        ({"Apes": 10}, 40, [40, 40], None),
        ({("A", "B"): (10, 20), "C,E": "<30"}, 50, [40, 60], "from 40 to 60"),
        ({"A,B": (10, None), "C,E": ">25"}, 50, [50, None], "from 50 up"),
        ({"A,B": (None, 10)}, 40, [0, 40], "up to 40"),
    ],
)
def test_what_the_calibrations_leave_open_is_named(calibrations, root, ends, warning):
    found = date(calibrations=calibrations)
    assert found.root_age == pytest.approx(root, 1e-5)
    assert [end and round(end, 3) for end in found.record["root_age_range"]] == ends
    assert [warning in text for text in found.warnings] == [True] * bool(warning)


def test_bounds_that_press_are_met_exactly(tmp_path):
    found = date(calibrations={"A,B": ">20", "C,E": "<30"}, root_age="50-90", out=tmp_path)
    assert (found.age("A", "B"), found.age("C", "E")) == (20, 30)
    rows = table(tmp_path / "ages.tsv")
    assert (rows["A,B"]["at_bound"], rows["C,E"]["at_bound"]) == ("youngest", "oldest")
    assert (rows["A,B"]["calibration"], rows["A"]["parent"]) == ("20:NA", rows["A,B"]["node"])
    assert float(rows["A"]["rate"]) == pytest.approx(found.rates[0], 1e-5)


def test_dated_tips_and_one_without_a_date(tmp_path):
    found = date(SERIAL, dates={"A": 2020, "B": 2015, "C": 2007, "gone": 1}, out=tmp_path / "a")
    assert found.record["root_date"] == pytest.approx(2000, abs=0.05)
    assert ["'gone'" in found.warnings[0], "'D'" in found.warnings[1]] == [True, True]
    assert float(table(tmp_path / "a/ages.tsv")["D"]["date"]) == pytest.approx(2020, abs=0.05)
    older = date(SERIAL, calibrations={"A": 100, "B": 105, "C": 113, "D": 100})
    assert older.root_age == pytest.approx(120, abs=0.01)
    assert date(dates={"A,B": -10}).record["root_date"] == pytest.approx(-40, 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"calibrations": {"A,B": ">50", "A,C": "<40"}},
            r"A, C \(at most 40, by the entry 'A,C'\) must be older than A, B \(at least 50",
        ),
        ({"calibrations": {"C,E": 5, "E,F": 6}}, "is the same node as"),
        ({"calibrations": {"A": 9}, "root_age": 5}, r"by --root-age\) must be older than A"),
        ({"dates": {"A,B": 1990}}, "must be older than the tips"),
        (
            {"dates": {"A": 2000, "B": 2010, "A,B": 2005}},
            r"no earlier than 2005.*no later than 2000",
        ),
        ({"dates": {"A": 2000, "B": 2000}}, "no time scale"),
        ({"calibrations": {"A,b": 5}}, "did you mean 'B'"),
        ({"dates": {"A": 1}, "root_age": 3}, "one way"),
        ({"smoothing": 0}, "--smoothing"),
        ({"tree": "(A:1,B:1,C:1);"}, "rooted"),
        ({"tree": "((A:1,B):1,C:1);"}, "lacks 1"),
        ({"tree": "((A:0,B:0):0,C:0);"}, "has 0 changes"),
    ],
)
def test_refusals_leave_no_folder(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        date(**options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@settings(max_examples=20)
@given(awkward_trees(least=2, rooted=True))
def test_awkward_trees_become_ultrametric(tree):
    if heterotree.tree.prune(tree, keep_taxa=tree.names).tree.lengths[:-1].any():
        found = date(tree, root_age=7, sites=100)
        assert depths(found.tree) == pytest.approx([7] * tree.num_tips)
        assert found.tree.lengths[:-1].min() >= 0
        assert not any("converged" in text for text in found.warnings)


def test_the_order_of_the_tips_does_not_matter():
    one, other = "((A:.1,B:.2):.1,(C:.3,D:.1):.2);", "((D:.1,C:.3):.2,(B:.2,A:.1):.1);"
    assert date(one).newick == date(other).newick


def test_the_command(command):
    Path("ml.nwk").write_text(f"{CLOCK}\n{CLOCK.replace('0.1', '0.2').replace('0.3', '0.2')}\n")
    Path("treepl.txt").write_bytes(
        b"numsites = 800\r\nmrca = X A B\r\nmin = X 10\r\nmax = X 10\r\n"
    )
    done = command("tree", "date", "ml.nwk", "--calibrations", "treepl.txt")
    assert (done.status, done.out) == (0, Path("ml.date/tree.nwk").read_text())
    heights = [depths(tree)[0] for tree in heterotree.parse_trees(done.out)]
    assert heights == pytest.approx([40, 20], 1e-5)
    record = json.loads(Path("ml.date/result.json").read_text())
    assert (record["sites"], record["warnings"]) == (800, [])
    assert np.array(record["datings"][1]["rates"]) == pytest.approx(0.02, 1e-4)
    assert command("tree", "date", "ml.nwk", "--calibrations", "treepl.txt").out == done.out
    Path("treepl.txt").write_text("A,B 11")
    changed = command("tree", "date", "ml.nwk", "--calibrations", "treepl.txt")
    assert (changed.status, "calibrations input has changed" in changed.err) == (2, True)


def test_a_sample_resumes_after_the_trees_that_were_dated(tmp_path, monkeypatch):
    trees, options = CLOCK + CLOCK.replace("0.3", "0.5"), {"root_age": "90-110", "smoothing": 10}
    whole, real, calls = date(trees, **options), dating.date_tree, []

    def stopping_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(dating, "date_tree", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        date(trees, out=tmp_path / "out", **options)
    resumed = date(trees, out=tmp_path / "out", **options)
    assert (len(calls), resumed.newick, resumed.warnings) == (3, whole.newick, whole.warnings)
    assert len(whole.warnings) == 2
