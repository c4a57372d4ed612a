"""Tables as tab-separated text.

A spreadsheet runs a cell such as =1+1 as a formula, with or without CSV's double quotes. Such
text gets the single quotes of Newick, '=1+1', which every reader of names here takes off again.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.errors import InputError
from heterotree.formats.statements import quote, unquote

Rows = Iterable[Sequence[object]]

# One name in a list of them: in the quotes of Newick, or in those of CSV.
QUOTED_NAME = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+\""""

_SIGNED = re.compile(r"\A\s*[-+=@]")
_FORMULA = re.compile(r"\A\s*(?![-+](?:[\d.]+(?:[eE][-+]?\d+)?%?)?\Z)[-+=@]")


def format_table(header: Sequence[str], rows: Rows) -> Iterator[str]:
    yield "\t".join(map(_cell, header)) + "\n"
    for row in rows:
        yield "\t".join(map(_cell, row)) + "\n"


def format_rows(rows: Iterable[Iterable[object]], delimiter: str) -> Iterator[str]:
    """Lines as `csv` writes them, with every digit of a number."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
    for row in rows:
        writer.writerow([quote(cell, _FORMULA) if isinstance(cell, str) else cell for cell in row])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def format_columns(columns: Iterable[NDArray[Any]], delimiter: str) -> str:
    """The lines of `format_rows`, from columns of numbers or of cells that it has spelt already.

    NaN is left empty. Each number is spelt once, which is quicker in a table that repeats them.
    """

    def spell(column: NDArray[Any]) -> Any:
        if column.dtype == object:
            return column.tolist()
        values, places = np.unique(column, return_inverse=True)
        cells = np.array(list(map(repr, values.tolist())), object)
        cells[np.isnan(values)] = ""
        return cells[places].tolist()

    return "\n".join([*map(delimiter.join, zip(*map(spell, columns), strict=True)), ""])


def split_row(line: str, delimiter: str) -> list[str]:
    """The cells of one line of CSV, without the blanks around them."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"a line is not a row of a table ({error}). Shorten it.") from None
    return [cell.strip() for cell in cells]


def join_taxa(names: Iterable[str]) -> str:
    """Several taxa for one cell: A,B,C, with quotes round a name that holds a comma or a quote."""
    # A taxon called -5 is a number, but the cell -5,B would be a formula.
    return next(format_rows([[quote(name, _SIGNED) for name in names]], ",")).removesuffix("\n")


def without_csv_quotes(text: str) -> str:
    whole = re.fullmatch(r'"((?:[^"]|"")*+)"', text)
    return whole[1].replace('""', '"') if whole else text


def plain_name(text: str) -> str:
    """The name in a cell, or in an item of `join_taxa`. It may have both kinds of quotes."""
    text = without_csv_quotes(text)
    return unquote(text) if text.startswith("'") else text


def _cell(value: object) -> str:
    if value is None or value != value:
        return "NA"
    if isinstance(value, float):
        return f"{value:.6g}"
    text = quote(value, _FORMULA) if isinstance(value, str) else str(value)
    return '"' + text.replace('"', '""') + '"' if '"' in text or not text.isprintable() else text
