import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.errors import InputError
from heterotree.formats.calibrations import KnownNames, parse_calibrations

INF = math.inf
KNOWN = KnownNames(["A", "B", "C", "Homo sapiens", "x, y", "1", "2", "5", "flu/2009-04-01", "s#1"])


def read(text, dates=False):
    return [(c.names, c.low, c.high) for c in parse_calibrations(text, KNOWN, dates).entries]


@pytest.mark.parametrize(
    "text",
    [
        "A,B 60-70",
        "A B 60 70",
        "A, B: 60 \u2013 70 Ma  # a fossil",
        "A,B 70-60",
        "A\tB\t60\t70\t\t",
        "A,B,60,70",
        '"A","B","60","70"',
        '"A,B",60,70',
        "A;B;60,0;70,0",
        "(A,B) min=60 max=70",
        "A,B max 70, min 60",
        "A,B >=60 <=70",
        "A,B = 60-70",
        "A,B 60 to 70",
        "1\nmrca(A,B) b(60,70)",
        "'A',\u2018B\u2019 6e1:70.",
        "Fossils\n\ntaxon1,taxon2,Min age (Ma),Max age (Ma),source\nA,B,60,70,Smith 2001\n,,,,",
        'name;max;min;taxa\nPrimates;70;60,0;"A,B"',
        "taxa min max\nA,B   60  70",
        "# taxa min max\nA,B 60 70",
        "#taxon1\ttaxon2\tmax\tmin\nA\tB\t70\t60",
    ],
)
def test_ways_to_write_a_range(text):
    assert read(text) == [(("A", "B"), 60, 70)]


@pytest.mark.parametrize(
    ("text", "names", "low", "high"),
    [
        ("A,B >60", "AB", 60, INF),
        ("A,B<70", "AB", -INF, 70),
        ("A,B NA:70", "AB", -INF, 70),
        ("A B 60 -", "AB", 60, INF),
        ("A B - 70", "AB", -INF, 70),
        ("A\t\t70", "A", 70, 70),
        ("taxa\tmin\tmax\nA B\t\t70", "AB", -INF, 70),
        ("taxa\tmin\tmax\nA B\t60", "AB", 60, INF),
        ("A,B 6.5-10", "AB", 6.5, 10),
        ("A,B 6-10.25", "AB", 6, 10.25),
        ("A,B,60,120", "AB", 60, 120),
        ("A,B b(60,120)", "AB", 60, 120),
        ("Root 100", ["root"], 100, 100),
        ("Homo sapiens 0.04", ["Homo sapiens"], 0.04, 0.04),
        ("Homo_sapiens C 6", ["Homo sapiens", "C"], 6, 6),
        ("'x, y',A 6", ["x, y", "A"], 6, 6),
        ("s#1 3", ["s#1"], 3, 3),
        ("1,2 60", "12", 60, 60),
        ("1,2 5-7", "12", 5, 7),
        ("A\t0,5", "A", 0.5, 0.5),
    ],
)
def test_open_ends_and_awkward_names(text, names, low, high):
    assert read(text) == [(tuple(names), low, high)]


def test_dates():
    text = "A 2020-03-01\nB 2019-02\nC 2019\nA,B NA:2018.5\nA,C -50\nflu/2009-04-01 2019-XX-XX"
    day = 2020 + 60.5 / 366
    assert [entry[1:] for entry in read(text, dates=True)] == [
        (day, day),
        (2019 + 31 / 365, 2019 + 59 / 365),
        (2019, 2020),
        (-INF, 2018.5),
        (-50, -50),
        (2019, 2020),
    ]
    plain = read("A 2019\nB 2000-2005\nC -60:-50", dates=True)
    assert [entry[1:] for entry in plain] == [(2019, 2019), (2000, 2005), (-60, -50)]
    table = "strain\tage\tyear\tdate\nA\t71\t2020\t2020-03-01\nB\t8\t\t?"
    assert read(table, dates=True) == [(("A",), day, day), (("B",), -INF, INF)]


def test_treepl():
    text = "treefile = a.tre\nnumsites = 900\nmin = X 60\nmrca = X A B\nmax = X 70 # old\nthorough"
    assert read(text) == [(("A", "B"), 60, INF), (("A", "B"), -INF, 70)]
    assert parse_calibrations(text, KNOWN, False).settings["numsites"] == "900"


@pytest.mark.parametrize(
    ("text", "dates", "message"),
    [
        ("\nA,B old", False, "line 2: 'A,B old' is not taxa followed by a time"),
        ("A 2020-03-01", False, "--dates"),
        ("A -50", False, "negative"),
        ("name,date\nA,2001", False, "holds dates"),
        ("A 01/02/2020", True, "YYYY-MM-DD"),
        ("A 2021-02-30", True, "no date 2021-02-30"),
        ("A\t1,500", False, "comma in 1,500"),
        ("A,B 60,70", False, "comma in 60,70"),
        ("1,2 5 7", False, "name is a number"),
        ("A,B min 70 max 60", False, "minimum 70 exceeds"),
        ("A 40 ka\nA,B 2 Ma", False, "line 2: the unit"),
        ("taxa,min,max\nA,B,60,70", False, "4 cells"),
        ("mrca = X A B\nmin = Y 3", False, "line 2: min needs"),
        ("A,B,60,", False, "empty cell"),
        ("A\tB\t\t70", False, "empty cell"),
        ('taxa,max\nA,"1,164.5"', False, "'1,164.5' is not an age"),
        ("taxa;max\nA;1 164,5", False, "one number or two"),
        ("A 1e999", False, "beyond"),
    ],
)
def test_refusals(text, dates, message):
    with pytest.raises(InputError, match=message):
        read(text, dates)


@given(st.text("AB12 ,;\t\n'\"-:.=<#()e", max_size=25), st.booleans())
def test_any_text_is_read_or_refused(text, dates):
    try:
        found = read(text, dates)
    except InputError:
        return
    assert all(names and low <= high for names, low, high in found)
