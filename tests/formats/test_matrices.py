import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heterotree import DistanceMatrix, InputError, read_matrix
from heterotree.formats.matrices import format_matrix, is_matrix, parse_matrix

VALUES = np.array(
    [[0, 0.1, 0.25, 3], [0.1, 0, 0.5, 0.75], [0.25, 0.5, 0, 12.5], [3, 0.75, 12.5, 0]]
)
SHAPES = {
    "square": lambda k: slice(None),
    "lower": lambda k: slice(k),
    "lower and diagonal": lambda k: slice(k + 1),
    "upper": lambda k: slice(k + 1, None),
    "upper and diagonal": lambda k: slice(k, None),
}
NAMINGS = {
    "relaxed": (["a_name_of_many_letters", "b", "c|1.25", "d'"], "{} "),
    "numbers": (["4", "0", "2", "1"], "{} "),
    "strict": (["Salmonella", "E. coli 12", "sp 1", "sp 2"], "{:10}"),
    "tabs": (["Homo sapiens sapiens", "sp 1", "sp 2", "x"], "{}\t"),
    "quoted": (["A 0.5", "B 0", "C", "D"], "'{}' "),
    "blanks": (["Homo sapiens sapiens", "Pan paniscus 2", "Mus", "sp 1"], "{} "),
}


@pytest.mark.parametrize("width", [2, 9])
@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_dialect(shape, naming, width):
    (names, form), text = NAMINGS[naming], "    4\n"
    for k, name in enumerate(names):
        cells = [f"{value:.6f}" for value in VALUES[k, SHAPES[shape](k)]]
        lines = (" ".join(cells[first : first + width]) for first in range(0, len(cells), width))
        text += form.format(name) + "\n  ".join(lines) + "\n"
    matrix = parse_matrix(text)
    assert matrix.names == tuple(names)
    assert (matrix.values == VALUES).all()


@pytest.mark.parametrize(
    "text",
    [
        "\t3\na\nb\t0.1\nc\t0.25\t0.5\n",
        "# made by hand\n\n3\r\na 0 1e-1 .25\r\n\r\nb 0.1 0 +0.5\r\nc 2.5E-01 0.5 -0.000",
        "3\na\n0 0.1 0.25\nb\n0.1 0 0.5\nc\n0.25 0.5 0\n",
        "3\na 0 0 0\nb 0.1 0 0\nc 0.25 0.5 0\n",
        "3\na - 0.1 0.25\nb NA - 0.5\nc NA NA -\n",
        "3\na 0,000 0,1 0,25\nb 0,1 0 0,5\nc 0,25 0,5 0\n",
        "3,,,\na,0,0.1,0.25\nb,0.1,0,0.5\nc,0.25,0.5,0\n,,,\n",
        "\ta\tb\tc\na\t0\t0.1\t0.25\nb\t0.1\t0\t0.5\nc\t0.25\t0.5\t0\n",
        '"","a","b","c"\n"a",0,0.1,0.25\n"c",0.25,0.5,0\n"b",0.1,0,0.5\n',
        '"a" "b" "c"\n"a" 0 0.1 0.25\n"b" 0.1 0 0.5\n"c" 0.25 0.5 0\n',
        "Distances\ntaxon;a;b;c\na;0;0,1;0,25\nb;0,1;0;0,5\nc;0,25;0,5;0\n",
        "a,b,c\n0.0,0.1,0.25\n0.1,0.0,0.5\n0.25,0.5,0.0\n",
        ",a,b,c\nc,0.25,0.5,0\nb,0.1,0,0.5\na,0,0.1,0.25\n",
        ",a,b,c\na,,,\nb,0.1,,\nc,0.25,0.5,\n",
        ",a,b,c\na,,0.1,0.25\nb,,,0.5\nc,,,\n",
        "     a    b    c\na 0.00 0.10 0.25\nb 0.10 0.00 0.50\nc 0.25 0.50 0.00\n",
    ],
)
def test_as_programs_and_people_write_them(text, tmp_path):
    path = tmp_path / "matrix.gz"
    path.write_bytes(gzip.compress(text.encode("utf-8-sig")))
    matrix = read_matrix(path)
    assert is_matrix(text)
    assert matrix.names == ("a", "b", "c")
    assert (matrix.values == VALUES[:3, :3]).all()


def test_unknown_and_saturated_distances():
    found = parse_matrix("4\na\nb -1.000000\nc NaN ?\nd inf 0.5 -0.25\n").values
    np.testing.assert_array_equal(
        found[np.tril_indices(4, -1)], [np.nan] * 3 + [np.inf, 0.5, -0.25]
    )
    np.testing.assert_array_equal(found, found.T)


@pytest.mark.parametrize(
    "text",
    [
        "3 4\n1 0 1 0 1\n2 0 1 1 1\n3 1 1 1 1\n",
        ">1\n0101\n>2\n1\n",
        "#NEXUS\n3\n",
        "#SPECIALALPHABET\n2 4 01\na 01 01\nb 01 10\n",
        "(a,b);",
        "",
        "\n",
    ],
)
def test_other_files_are_not_taken_for_matrices(text):
    assert not is_matrix(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3\na 0 1 2\nb 1 0 3\n", "says 3 taxa, but the file ends after 2"),
        ("2\na\nb 1\nc 2 3\n", "line 4 comes after the 2 taxa"),
        ("3\na 0 1 2\nb 1 0\nc 2 3 0\n", "line 3: b has 2 distances, but its row in a square"),
        ("3\na 0 1 2\nb 1 0 x\nc 2 3 0\n", "line 3: 'x' is not a distance"),
        ("3\na 0 1 2\nb 1 0 3\nc 2 4 0\n", "from b to c is 3, but the other way it is 4"),
        ("2\na 1 0.9\nb 0.9 1\n", "from a to itself is 1, not 0"),
        ("3\nAlpha\nAlpha 0.123456\nBeta 0.234567 0.345678\n", "duplicate names: Alpha"),
        ("2\na\nb 1\n2\na\nb 2\n", "several matrices"),
        ("2\na\nb 1,234\n", "decimals or thousands"),
        ("900000000\na\n", "from 2 to 50,000"),
        (",a,b\na,0,1\nc,1,0\n", "line 3: 'c' has a row already, or is not among the names"),
        (",a,b,c\na,0,1,2\nb,1,0,3\n", "a column for c, but no row"),
        (",a,b\na,0,1,5\nb,1,0\n", "a has 3 distances"),
        ("0,0.1,0.2\n0.1,0,0.3\n0.2,0.3,0\n", "have no names"),
        ("3\n0.000\n0.100 0.000\n0.200 0.300 0.000\n", "have no names"),
        (",a,b\nA,0,1\nB,1,0\n", "'A' has a row already, or is not among"),
        ("hello\n", "not a distance matrix"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_matrix(text)


NAMES = st.text("ab 0.1'\"#,;é-", min_size=1, max_size=14).filter(lambda name: name == name.strip())


@given(st.lists(NAMES, min_size=2, max_size=5, unique=True), st.integers(-12, 14))
@settings(max_examples=80)
def test_what_is_written_reads_back(names, exponent):
    half = np.tril(np.random.default_rng(0).random((len(names), len(names))), -1) * 10.0**exponent
    back = parse_matrix("".join(format_matrix(DistanceMatrix(tuple(names), half + half.T))))
    assert back.names == tuple(names)
    assert back.values == pytest.approx(half + half.T, abs=1e-9 * half.max())


@pytest.mark.parametrize(("low", "high"), [(0, 0.002), (0, 7), (-3, 4e8)])
def test_the_kernels_for_long_rows_agree_with_python(low, high):
    half = np.tril(np.random.default_rng(0).uniform(low, high, (400, 400)), -1)
    half[1, 0] = low
    text = "".join(format_matrix(DistanceMatrix(tuple(map(str, range(400))), half + half.T)))
    printed = np.loadtxt(text.splitlines()[1:])[:, 1:]
    np.testing.assert_allclose(printed, half + half.T, rtol=0, atol=1e-9 * high)
    assert (parse_matrix(text).values == printed).all()


def test_a_faulty_cell_in_the_first_row_is_named():
    with pytest.raises(InputError, match="line 2: '#DIV/0!' is not a distance"):
        parse_matrix("taxon,A,B,C\nA,0,#DIV/0!,2\nB,1,0,3\nC,2,3,0\n")
