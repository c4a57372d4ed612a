"""The trace and the tree list of a Markov chain, laid out as PhyloBayes lays them out.

Either file may still be growing, so a last line that breaks off is left out.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.files import naming, read_text, split_lines
from heterotree.formats.statements import is_nexus, unquote
from heterotree.formats.trees import CHARACTERS_AT_ONCE, parse_trees

# Columns that count or time the cycles, under the names that PhyloBayes's versions give them.
_BOOKKEEPING = {"", "iter", "cycle", "treegen", "time", "timeperccyle", "topo", "pruning"}
# PhyloBayes's codon models call the first parameter lnL.
_HEADER = re.compile(r"^(?!# ).*\b(?:loglik|lnL)\b.*$", re.MULTILINE | re.IGNORECASE)
_LINE = re.compile(r"\S.*")
_ONE_TREE = re.compile(r"\([^;]*+;\s*")


@dataclass(frozen=True, eq=False)
class Trace:
    """`values` has a row for each sample and a column for each of `columns`, from `loglik` on."""

    columns: tuple[str, ...]
    values: Floats


def format_trace_header(columns: Iterable[str]) -> str:
    """The first line, with its line end. `columns` start at `loglik`."""
    return "\t".join(["iter", "time", "topo", *columns]) + "\n"


def format_trace_row(
    cycle: int, seconds: float, topo_percent: float, values: Iterable[float]
) -> str:
    """One line, with its line end. `topo_percent` of the cycle's `seconds` went to the tree."""
    cells = [str(cycle), f"{seconds:.4g}", f"{topo_percent:.0f}"]
    return "\t".join(cells + [f"{value:.10g}" for value in values]) + "\n"


def is_trace(text: str) -> bool:
    return _HEADER.search(text) is not None


def is_treelist(text: str) -> bool:
    return is_nexus(text) or re.match(r"\s*(?:\[[^\]]*\]\s*)*\(", text) is not None


def read_trace(path: str | PathLike[str]) -> Trace:
    """The parameter columns of a trace, which may be compressed."""
    with naming(path):
        return parse_trace(read_text(path))


def parse_trace(text: str) -> Trace:
    header = _HEADER.search(text)
    if header is None:
        raise InputError(
            ("it has no header line with a loglik column. " if text.strip() else "it is empty. ")
            + "Give the .trace file of a chain that has started."
        )
    # A spreadsheet may have saved the table with commas or semicolons.
    mark = next((mark for mark in "\t;," if mark in header[0]), None)
    names = [unquote(cell.strip()).lstrip("#") for cell in _cells(header[0], mark)]
    wanted = [place for place, name in enumerate(names) if name.lower() not in _BOOKKEEPING]
    columns = tuple(names[place] for place in wanted)
    if len(set(columns)) < len(columns):
        raise InputError(
            f"the header {header[0][:80]!r} does not give each column a name of its own. "
            "Correct it, and separate the names with tabs."
        )
    lines = split_lines(text[header.end() :].replace('"', ""))
    if _breaks_off(lines, mark, len(names)):
        lines.pop()
    rows = []
    for number, line in enumerate(lines, text.count("\n", 0, header.end()) + 1):
        cells = _cells(line, mark)
        if cells and not cells[0].startswith("#"):
            rows.append(_numbers(cells, names, wanted, number))
    return Trace(columns, np.array(rows, dtype=np.float64).reshape(len(rows), len(columns)))


def _cells(line: str, mark: str | None) -> list[str]:
    line = line.rstrip(f" \t{mark or ''}")
    return line.split(mark) if line else []


def _breaks_off(lines: Sequence[str], mark: str | None, width: int) -> bool:
    """Whether the text after the last line end is less than a row."""
    last = _cells(lines[-1], mark)
    if len(last) != width:
        return len(last) < width
    # An editor may have dropped the line end, but a writer may also be inside the last number.
    # The first row, lines[1], is no guide: it holds round starting values.
    earlier = [_cells(line, mark) for line in lines[2:-1][-100:]]
    shortest = min((len(row[-1]) for row in earlier if row), default=0)
    return len(last[-1]) < shortest or last[-1].endswith(("e", "-", "+"))


def _numbers(
    cells: Sequence[str], names: Sequence[str], wanted: list[int], line: int
) -> list[float]:
    if len(cells) != len(names):
        raise InputError(
            f"line {line} has {len(cells)} values, but the header has {len(names)} columns. "
            "Remove that line if the chain was stopped while writing it."
        )
    numbers = []
    try:
        for place in wanted:
            numbers.append(float(cells[place]))
    except ValueError:
        raise InputError(
            f"line {line} has {cells[place][:40]!r} for {names[place]}, which is not a number. "
            "Write plain numbers with a decimal point, or remove that line or column."
        ) from None
    return numbers


class TreeList:
    """The trees of a chain. With one on each line, only those that are asked for are parsed."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self._text = text
        self._spans = [line.span() for line in _LINE.finditer(text)]
        self._trees: list[Tree] | None = None
        if self._spans and _is_half_a_tree(text[slice(*self._spans[-1])]):
            self._spans.pop()
        if not all(_ONE_TREE.fullmatch(text, *span) for span in self._spans):
            self._trees = self._parse_all()

    def __len__(self) -> int:
        return len(self._spans if self._trees is None else self._trees)

    def __getitem__(self, index: int) -> Tree:
        if self._trees is not None:
            return self._trees[index]
        start, end = self._spans[index]
        try:
            return parse_trees(self._text[start:end])[0]
        except InputError as error:
            line = self._text.count("\n", 0, start) + 1
            cause = re.sub(r"^tree: (tree 1 \(line 1\): )?", "", str(error))
            raise InputError(f"{self.source}: tree {index + 1} (line {line}): {cause}") from None

    def select(self, indices: range) -> Iterator[Tree]:
        """These trees, parsed many at a time."""
        step = max(1, CHARACTERS_AT_ONCE * len(self) // max(len(self._text), 1))
        for start in range(0, len(indices), step):
            some, trees = indices[start : start + step], []
            if self._trees is None:
                with suppress(InputError):
                    trees = parse_trees("".join(self._text[slice(*self._spans[k])] for k in some))
            # One at a time, an error names its line, and an open quote cannot join two lines.
            yield from trees if len(trees) == len(some) else map(self.__getitem__, some)

    def _parse_all(self) -> list[Tree]:
        """NEXUS, comments, or trees that run over several lines."""
        try:
            return parse_trees(self._text, self.source)
        except InputError:
            # The last tree may be unfinished. The semicolon before it ends a line.
            whole = self._text[: self._text.rfind(";\n") + 1]
            if not whole or self._text.rstrip().endswith(";"):
                raise
            return parse_trees(whole, self.source)


def _is_half_a_tree(line: str) -> bool:
    if not line.startswith("(") or line.rstrip().endswith(";"):
        return False
    with suppress(InputError):
        return not parse_trees(line)
    return True


def read_treelist(path: str | PathLike[str]) -> TreeList:
    """The trees in a file, which may be compressed, or empty."""
    with naming(path):
        text = read_text(path)
    return TreeList(text, str(path))


def iter_treelist(path: str | PathLike[str]) -> Iterator[Tree]:
    """The trees in a file, one at a time."""
    trees = read_treelist(path)
    return trees.select(range(len(trees)))
