"""Tables as tab-separated text."""

from collections.abc import Iterable, Iterator, Sequence

Rows = Iterable[Sequence[object]]


def format_table(header: Sequence[str], rows: Rows) -> Iterator[str]:
    yield "\t".join(header) + "\n"
    for row in rows:
        yield "\t".join(map(_cell, row)) + "\n"


def _cell(value: object) -> str:
    if value is None or value != value:
        return "NA"
    if isinstance(value, float):
        return f"{value:.6g}"
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if '"' in text or not text.isprintable() else text
