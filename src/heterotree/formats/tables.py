"""Tables as tab-separated text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

Rows = Iterable[Sequence[object]]


def format_table(header: Sequence[str], rows: Rows) -> Iterator[str]:
    yield "\t".join(header) + "\n"
    for row in rows:
        yield "\t".join(map(_cell, row)) + "\n"


def format_rows(rows: Iterable[Iterable[object]], delimiter: str) -> Iterator[str]:
    """Lines as `csv` writes them, with every digit of a number."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
    for row in rows:
        writer.writerow(row)
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def join_taxa(names: Iterable[str]) -> str:
    """Several taxa for one cell: A,B,C, with quotes round a name that holds a comma or a quote."""
    return next(format_rows([names], ",")).removesuffix("\n")


def _cell(value: object) -> str:
    if value is None or value != value:
        return "NA"
    if isinstance(value, float):
        return f"{value:.6g}"
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if '"' in text or not text.isprintable() else text
