"""Distance matrices: PHYLIP's, and tables with the names along the top.

A PHYLIP file says neither which part of the square it holds nor how its names end, so each
reading is tried in turn. A wrong one fails within a few lines. Files are streamed, never held.
"""

import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import product
from os import PathLike
from typing import TextIO

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.distances import MAX_TAXA, ROUNDING, DistanceMatrix, checked_matrix
from heterotree.data.names import check_names
from heterotree.errors import InputError
from heterotree.formats.files import naming, open_text, require_room
from heterotree.formats.statements import QUOTED, quote, unquote
from heterotree.formats.tables import split_row

_Lines = Iterator[tuple[int, str]]
_Opener = Callable[[], AbstractContextManager[TextIO]]

MAX_LINE = 10_000_000  # characters
MAX_EMPTY_LINES = 100_000  # in a row

_START = 1 << 22  # characters that hold the first two lines of any matrix
_LONG_LINE = 4000  # characters; a kernel is worth loading from here on
_CONTENT = re.compile(r"[^\s,;]")
_COUNT = re.compile(r"\s*+(\d{1,12})\s*+([,;])?[\s,;]*")
_ALIGNMENT = re.compile(
    r"(?i)\s*+(>|#nexus|#special|begin\s|clustal|# stockholm|\d+\s++\d+[\sA-Z]*$)"
)
_UNKNOWN = {"na", "n/a", "#n/a", "n/c", "?", "-", "null", "none"}
_NUMBER = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf(inity)?)")
_NEEDS_QUOTES = re.compile(r"""\s|^['"]""")
_NAMERS = [
    re.compile(pattern)
    for pattern in (
        rf"\s*((?:{QUOTED})(?!\S)|\S+)",  # relaxed
        r"\s*(\S+(?: \S+)*)",  # up to a tab or two blanks
        r"(.{1,10})",  # strict
        r"\s*(\S+(?:\s+(?![-+]?\d*\.\d)\S+)*)",  # up to a number with a point
    )
]
_SWALLOWED = re.compile(r"\s-?\d\.(\d{2,}\s|\d*$)")  # a distance within what was taken for a name
_SHAPES: dict[str, Callable[[int, int], range]] = {
    "a square": lambda row, taxa: range(taxa),
    "a lower triangle": lambda row, taxa: range(row),
    "a lower triangle with its diagonal": lambda row, taxa: range(row + 1),
    "an upper triangle": lambda row, taxa: range(row + 1, taxa),
    "an upper triangle with its diagonal": lambda row, taxa: range(row, taxa),
}


def is_matrix(text: str) -> bool:
    """Whether the start of a file is that of a matrix."""
    lines = _numbered(io.StringIO(text[:_START]))
    return _header(lines) is not None


def is_matrix_file(path: str | PathLike[str]) -> bool:
    with naming(path), open_text(path) as stream:
        start = stream.read(1)
        return start != ">" and is_matrix(start + stream.read(_START))


def read_matrix(path: str | PathLike[str]) -> DistanceMatrix:
    """Read a square or a triangle, wrapped or not. Unknown distances (NA, ? or -1) become NaN."""
    with naming(path):
        return _read(lambda: open_text(path))


def parse_matrix(text: str) -> DistanceMatrix:
    return _read(lambda: io.StringIO(text, newline=None))


def _numbered(stream: TextIO) -> _Lines:
    last = 0
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"line {number:,} has over {MAX_LINE:,} characters. Wrap its row.")
        if _CONTENT.search(line):
            last = number
            yield number, line
        elif number - last > MAX_EMPTY_LINES:
            raise InputError(f"it has over {MAX_EMPTY_LINES:,} empty lines in a row. Remove them.")


def _header(lines: _Lines) -> tuple[int, str, list[str]] | None:
    """The line after which rows start, their delimiter (or none), and the names of the columns.

    PHYLIP's columns have no names. Titles and comments may come before either kind of header.
    """
    before = 0, ""
    for _, (number, line) in zip(range(12), lines, strict=False):
        if count := _COUNT.fullmatch(line):
            _check_size(int(count[1]))
            return number, count[2] or "", [""] * int(count[1])
        if _ALIGNMENT.match(line):
            return None
        for delimiter in "\t;, ":
            if names := _column_names(_cells(before[1], delimiter), _cells(line, delimiter)):
                _check_size(len(names))
                return before[0], delimiter, names
        before = number, line
    return None


def _column_names(top: list[str], row: list[str]) -> list[str]:
    """The names in `top`, if `row` can be the first of a table under it."""
    # Under the right name, one cell that is no number is a fault to be named later.
    faults = len(top) == len(row) > 3 and row[0] == top[1]
    if len(top) < 2 or sum(not _is_number(cell or "?") for cell in row[1:]) > faults:
        return []
    if all(map(_is_number, top)) and _is_zero(top[0]) and len(top) == len(row):
        raise InputError("the distances have no names. Put those of the taxa along the top.")
    # R leaves out the cell above the rows' names, and the rows may have no names.
    unnamed = len(row) == len(top) and _is_zero(row[0]) and row[0] not in top
    if top[0] and (unnamed or len(row) == len(top) + 1):
        return top
    if len(top) > 2 and (len(row) == len(top) or row[0] == top[1]):
        return top[1:]
    return top if row[0] == top[0] else []


def _check_size(taxa: int) -> None:
    if not 2 <= taxa <= MAX_TAXA:
        raise InputError(
            f"it starts like a distance matrix of {taxa:,} taxa, but one needs from 2 to "
            f"{MAX_TAXA:,}. Correct its first line. An alignment has two counts there."
        )


def _is_zero(word: str) -> bool:
    return re.fullmatch(r"0([.,]0*)?([eE][-+]0+)?", word) is not None


def _is_number(word: str) -> bool:
    plain = word.lower().replace("\N{MINUS SIGN}", "-")
    return plain in _UNKNOWN or _NUMBER.fullmatch(plain) is not None


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = split_row(line.strip() if delimiter == " " else line, delimiter)
    except InputError:  # a long line, under a delimiter that is not its own
        return [""]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return list(map(unquote, cells))


def _read(opener: _Opener) -> DistanceMatrix:
    with opener() as stream:
        header = _header(_numbered(stream))
    if header is None:
        raise InputError(
            "this is not a distance matrix. Start it with the number of taxa, as PHYLIP does, or "
            "with a row of their names."
        )
    start, delimiter, names = header
    require_room(8 * len(names) ** 2, f"a matrix of {len(names):,} taxa")

    def rows(stream: TextIO) -> _Lines:
        return (each for each in _numbered(stream) if each[0] > start)

    if any(names):
        with opener() as stream:
            return checked_matrix(names, _read_table(rows(stream), names, delimiter), own=True)
    failures = []
    for namer, shape in product(_NAMERS, _SHAPES):
        reading = _Reading(len(names), namer, shape, delimiter)
        with opener() as stream:
            try:
                reading.read(rows(stream))
            except InputError as error:
                # A name that took in a distance can make one row fit by chance.
                failures.append((reading.progress - (namer is not _NAMERS[0]), str(error)))
                del reading  # before the next one takes as much memory
                continue
        first, *rest = reading.names
        if _is_zero(first) and all(re.fullmatch(r"\d*\.\d{3,}", name) for name in rest):
            raise InputError("the rows have no names. Start each with its taxon's name.")
        return checked_matrix(reading.names, reading.values, own=True)
    raise InputError(max(failures, key=lambda failure: failure[0])[1])


class _Reading:
    """A PHYLIP file as one dialect sees it. `progress` counts the rows that were complete."""

    def __init__(self, taxa: int, namer: re.Pattern[str], shape: str, delimiter: str) -> None:
        self.names: list[str] = []
        self.values, self.progress = np.zeros((taxa, taxa)), 0.0
        self._namer, self._shape, self._delimiter = namer, shape, delimiter
        self._numbers = _Numbers()

    def read(self, lines: _Lines) -> None:
        taxa = len(self.values)
        if self._delimiter:
            lines = ((number, line.replace(self._delimiter, "\t")) for number, line in lines)
        for row in range(taxa):
            number, line = next(lines, (0, ""))
            found = self._namer.match(line)
            if found is None:
                raise InputError(
                    f"the first line says {taxa:,} taxa, but the file ends after {row:,}. "
                    "Correct the count, or add the missing rows."
                )
            if found[1][:1] not in "'\"" and _SWALLOWED.search(found[1]):
                self.progress = -1
                raise InputError(f"line {number:,}: the name cannot be told from the distances.")
            self.names.append(unquote(found[1].strip()))
            self._read_row(row, number, line[found.end() :], lines)
            self.progress += 1
        if extra := next(lines, None):
            raise InputError(
                "it holds several matrices. Put each in a file of its own."
                if _COUNT.fullmatch(extra[1])
                else f"line {extra[0]:,} comes after the {taxa:,} taxa that the first line counts. "
                "Correct the count, or remove what is left over."
            )
        check_names(self.names)

    def _read_row(self, row: int, first: int, text: str, lines: _Lines) -> None:
        columns = _SHAPES[self._shape](row, len(self.values))
        cells, name = self.values[row, columns.start : columns.stop], self.names[row]
        try:
            count = self._numbers.read(text, first, cells)
        except InputError:
            self.progress += 0.25
            raise
        while count < len(cells):
            number, line = next(lines, (0, ""))
            if not number or not _is_number(line.split()[0]):
                break
            count += self._numbers.read(line, number, cells[count:])
        if count != len(cells):
            raise InputError(
                f"line {first:,}: {name[:60]} has {count:,} distances, but its row in "
                f"{self._shape} of {len(self.values):,} taxa has {len(cells):,}. Check this row, "
                "and the count on the first line. Put a name with blanks in quotes."
            )
        if abs(own := self.values[row, row]) > ROUNDING:
            self.progress += 0.5 * (row == 0)
            raise InputError(
                f"line {first:,}: the distance from {name} to itself is {own:g}, not 0. "
                "If these are similarities, turn them into distances first."
            )


def _read_table(lines: _Lines, names: list[str], delimiter: str) -> Floats:
    check_names(names)
    values, numbers = np.full((len(names), len(names)), np.nan), _Numbers()
    left = {name: row for row, name in enumerate(names)}
    unnamed = False
    for number, line in lines:
        name, *cells = _cells(line, delimiter)
        if len(left) == len(names):
            unnamed = name not in left and _is_zero(name)
        if unnamed and left:
            name, cells = next(iter(left)), [name, *cells]
        if name not in left:
            raise InputError(
                f"line {number:,}: '{name[:60]}' has a row already, or is not among the names "
                "along the top. Give one row for each of those, and nothing else."
            )
        row = left.pop(name)
        count = numbers.read(" ".join(cell or "?" for cell in cells), number, values[row])
        if count not in (row, row + 1, len(names)) and (count or row < len(names) - 1):
            raise InputError(
                f"line {number:,}: {name} has {count:,} distances, but there are {len(names):,} "
                "names along the top. Write NA for a distance that is unknown."
            )
    if left:
        raise InputError(f"there is a column for {next(iter(left))}, but no row. Add the row.")
    return values


class _Numbers:
    """Reads distances. 1,234 is taken for a decimal only after a comma that can be nothing else."""

    def __init__(self) -> None:
        self._decimal_commas = False

    def read(self, text: str, line: int, out: Floats) -> int:
        """How many `text` has. They go into `out` if they fit."""
        if len(text) > _LONG_LINE:
            from heterotree.kernels.decimals import scan_decimals

            if (count := scan_decimals(np.frombuffer(f"{text} ".encode(), np.uint8), out)) >= 0:
                return count
        words = text.split()
        try:
            values = list(map(float, words))
        except ValueError:
            values = [self._value(word, line) for word in words]
        if len(values) <= len(out):
            out[: len(values)] = values
            if "-" in text:  # PHYLIP writes -1 where it has no distance
                (filled := out[: len(values)])[filled == -1] = np.nan
        return len(values)

    def _value(self, word: str, line: int) -> float:
        plain = word.replace("\N{MINUS SIGN}", "-")
        if plain.lower() in _UNKNOWN:
            return math.nan
        if not self._decimal_commas and re.fullmatch(r"[1-9]\d{0,2},\d{3}", plain):
            raise InputError(
                f"line {line:,}: the comma in {word} could mark decimals or thousands. "
                "Write decimals with a point, and thousands with no mark."
            )
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            raise InputError(
                f"line {line:,}: '{word[:40]}' is not a distance. Give a number, or NA if it is "
                "unknown. Put a name with blanks in quotes."
            ) from None
        self._decimal_commas |= "," in plain
        return value


def format_matrix(matrix: DistanceMatrix) -> Iterator[str]:
    """Square PHYLIP, a line at a time. It is also strict if no name has over ten characters.

    The largest distance gets at least ten digits.
    """
    names = [quote(name, _NEEDS_QUOTES) for name in matrix.names]
    largest = max(matrix.values.max(), -matrix.values.min())
    size = math.floor(math.log10(largest)) if 0 < largest < math.inf else 0
    places = max(9 - size, 6)
    yield f"{len(names)}\n"
    if len(names) * 12 < _LONG_LINE or not (largest < 1e9 and places <= 18):
        cells = f" %.{places}f" * len(names)
        for name, row in zip(names, matrix.values, strict=True):
            yield f"{name:10}{cells % tuple(row.tolist())}\n"
        return
    from heterotree.kernels.decimals import print_decimals

    text = np.empty(22 * len(names), np.uint8)
    for name, row in zip(names, matrix.values, strict=True):
        yield f"{name:10}{text[print_decimals(row, places, text) :].tobytes().decode()}\n"
