import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tree_examples import ladder

from heterotree.data.splits import splits
from heterotree.errors import InputError
from heterotree.formats.chains import (
    TreeList,
    format_trace_header,
    format_trace_row,
    iter_treelist,
    parse_trace,
    read_trace,
)
from heterotree.formats.newick import format_newick

ROWS = [[-900, 1], [-812.5, 12.375], [-803.25, 11.625], [-801.75, 10.125]]
TRACE = format_trace_header(["loglik", "alpha"]) + "".join(
    format_trace_row(cycle, 0.25, 40.2, row) for cycle, row in enumerate(ROWS)
)
TREES = [
    "(A:1,B:2,(C:3,D:4):5);",
    "(A:1,C:2,(B:3,D:4):1e-05);",
    "('A':1.5,D:2,(C:3,B:4):5);",
]


def test_the_layout_is_that_of_phylobayes():
    assert TRACE.splitlines()[:2] == ["iter\ttime\ttopo\tloglik\talpha", "0\t0.25\t40\t-900\t1"]


@given(st.lists(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2), max_size=5))
def test_a_trace_reads_back_to_ten_digits(rows):
    lines = [format_trace_row(cycle, 1e-5, 0, row) for cycle, row in enumerate(rows)]
    trace = parse_trace(format_trace_header(["loglik", "length"]) + "".join(lines))
    assert trace.columns == ("loglik", "length")
    np.testing.assert_allclose(trace.values, np.reshape(rows, (-1, 2)), rtol=5.1e-10)


@pytest.mark.parametrize(
    "text",
    [
        TRACE.replace("iter", "#time"),
        TRACE.replace("\n", "\r\n"),
        TRACE.replace("\n", "\t\n"),
        TRACE.replace("\n", "\n\n"),
        TRACE.replace("\t", "   "),
        TRACE.replace("\t", ","),
        TRACE.replace("\t", ";") + ";;;;\n",
        TRACE.replace("loglik", '"loglik"').replace("-900", '"-900"'),
        TRACE.rstrip(),
        "\ufeff" + TRACE,
        "# the loglik of my second run\n\n" + TRACE + "# stopped here\n",
    ],
)
def test_ways_of_saving_a_trace(text, tmp_path):
    path = tmp_path / "run.trace.gz"
    path.write_bytes(gzip.compress(text.encode()))
    trace = read_trace(path)
    assert (trace.columns, trace.values.tolist()) == (("loglik", "alpha"), ROWS)


def test_columns_are_known_by_name():
    trace = parse_trace("alpha\ttime\tlnL\t\titer\n0.5\t3\t-9\t\t0\n")
    assert (trace.columns, trace.values.tolist()) == (("alpha", "lnL"), [[0.5, -9]])


def test_a_trace_cut_anywhere_in_its_last_row_loses_only_that_row():
    for end in range(TRACE.rindex("3\t"), len(TRACE) - 1):
        assert parse_trace(TRACE[:end]).values.tolist() == ROWS[:-1]


def test_values_that_are_not_finite_are_kept():
    values = parse_trace(TRACE.replace("-900\t1", "-inf\t-nan")).values
    assert values[0, 0] == -np.inf
    assert np.isnan(values[0, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        (TRACE.split("\n", 1)[1], "no header line with a loglik column"),
        (TRACE.replace("alpha", "loglik"), "a name of its own"),
        (TRACE.replace("\t12.375", ""), "line 3 has 4 values, but the header has 5"),
        (TRACE.replace("12.375", "12,375"), "line 3 has '12,375' for alpha"),
    ],
)
def test_faulty_traces(text, message, tmp_path):
    (tmp_path / "run.trace").write_text(text)
    with pytest.raises(InputError, match=f"run.trace: .*{message}"):
        read_trace(tmp_path / "run.trace")


def topologies(text):
    trees = TreeList(text, "run")
    return [splits(trees[index]) for index in range(len(trees))]


EXPECTED = [
    {0b1110: 1, 0b0010: 2, 0b0100: 3, 0b1000: 4, 0b1100: 5},
    {0b1110: 1, 0b0100: 2, 0b0010: 3, 0b1000: 4, 0b1010: 1e-5},
    {0b1110: 1.5, 0b1000: 2, 0b0100: 3, 0b0010: 4, 0b0110: 5},
]
NEXUS = "#NEXUS\nbegin trees;\n" + "".join(f"tree gen = [&U] {tree}\n" for tree in TREES)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(TREES) + "\n",
        "\n".join(TREES)[:-1],
        " \n\n  ".join(TREES),
        "".join(TREES),
        "\n".join(TREES).replace(",(", ",\n("),
        "[my run]\n" + "\n".join(TREES),
        NEXUS + "end;\n",
        NEXUS + "tree gen = [&U] (A:1,B",
    ],
)
def test_ways_of_saving_trees(text):
    assert topologies(text) == EXPECTED


@pytest.mark.parametrize("mark", ["", "[&U] "])
def test_a_list_cut_anywhere_in_its_last_tree_loses_only_that_tree(mark):
    text = "\n".join(mark + tree for tree in TREES)
    for end in range(text.rindex("\n"), len(text) - 1):
        assert topologies(text[:end]) == EXPECTED[:2]


def test_a_list_that_has_just_been_begun_is_empty():
    assert topologies("") == topologies("(A:1,") == []


def test_a_faulty_tree_is_placed():
    text = "\n\n".join(TREES).replace("1e-05", "1e-x")
    with pytest.raises(InputError, match=r"^run: tree 2 \(line 3\): ':1e-x'"):
        topologies(text)


def test_deep_trees(tmp_path):
    tree = ladder(5000)
    (tmp_path / "deep").write_text(f"{format_newick(tree)}\n" * 2)
    assert [splits(read) for read in iter_treelist(tmp_path / "deep")] == [splits(tree)] * 2


def test_a_quote_left_open_does_not_join_two_trees_of_a_chain():
    trees = TreeList("(a,b,c);\n(a,b,'c);\n(a,b,c');\n(a,c,b);\n", "run")
    assert [tree.names for tree in trees.select(range(0, 4, 3))] == [tuple("abc"), tuple("acb")]
    with pytest.raises(InputError, match=r"run: tree 2 \(line 2\): the quote"):
        list(trees.select(range(4)))
