import csv

import numpy as np
import pytest
from chain_examples import samples_of

from heterotree.api.chain_tables import split_table
from heterotree.api.inputs import load_names
from heterotree.formats.calibrations import KnownNames, parse_calibrations
from heterotree.formats.statements import unquote
from heterotree.formats.tables import format_columns, format_rows, format_table, join_taxa


def test_a_chains_split_table_keeps_names_with_commas_and_quotes_apart():
    chain = ["""(('a, b':1,'c "d"':1):1,e:1,f:1,g:1);"""] * 4
    (row,) = csv.DictReader(split_table(samples_of(chain, chain), 0), delimiter="\t")
    assert next(csv.reader([row["taxa"]])) == ["a, b", 'c "d"']


@pytest.mark.parametrize(
    "name", ["=1+1", "+A1", "-rf", "@SUM(A1)", " =1", "=O'B,x", '="a"', "-1-1"]
)
def test_a_name_that_a_spreadsheet_would_run_is_quoted_and_reads_back(name):
    plain = "".join(format_table([name], [[name]]))
    for (cell,) in csv.reader([*plain.splitlines(), *format_rows([[name]], "\t")], delimiter="\t"):
        assert cell.startswith("'")
        assert load_names(cell, [name, "other"], "--keep-taxa") == [name]
    assert [unquote(cell) for cell in next(csv.reader([join_taxa([name, name])]))] == [name, name]


def test_numbers_and_ordinary_names_are_not_quoted():
    cells = ["-12.5", "-1e-05", "+3", "-", "-5%", "a=b", "Homo sapiens", "5'UTR"]
    assert list(format_table(["x"], [[*cells, -2.5]]))[1] == "\t".join(cells) + "\t-2.5\n"


@pytest.mark.parametrize("name", ["=1+1", "-5", "@a b", "+x,y", '=A"b', "=it's", 'O\'Brien, "B"'])
@pytest.mark.parametrize("others", [[], ["z"]])
def test_names_come_back_from_a_table(name, others, tmp_path):
    names, known = [name, *others], [name, "z", "y"]
    text = "".join(format_table(["taxa"], [[join_taxa(names) if others else name]]))
    line = text.splitlines()[1]
    (cell,) = next(csv.reader([line], delimiter="\t"))
    (tmp_path / "column").write_text(line)
    for given in (cell, tmp_path / "column", *[[cell]] * (not others)):
        assert load_names(given, known, "--keep-taxa") == names
    table = parse_calibrations(f"taxa\tage\n{line}\t10\n", KnownNames(set(known)), dates=False)
    assert list(table.entries[0].names) == names


def test_a_table_is_the_same_by_columns_as_by_rows():
    texts = ["=1+1", 'a "b"', "tab\there", "", "plain", "plain"]
    counts, shares = [0, 1, 1, 2, 3, 0], [0.0, None, 1 / 3, 1e-20, None, 1 / 3]
    spelt = [line[:-1] for line in format_rows(([text, 7] for text in texts), "\t")]
    columns = [np.array(spelt, object), np.array(counts), np.array(shares, float)]
    rows = zip(texts, [7] * 6, counts, shares, strict=True)
    assert format_columns(columns, "\t") == "".join(format_rows(rows, "\t"))
