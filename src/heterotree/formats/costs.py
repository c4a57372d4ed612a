"""A matrix of the costs of changes between states: a table, or a NEXUS step matrix."""

import re
from dataclasses import dataclass
from os import PathLike

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.errors import InputError
from heterotree.formats.files import MAX_TABLE_CHARACTERS, naming, read_text, split_lines
from heterotree.formats.statements import is_nexus, nexus_commands

MAX_COST = 1000

_MAX_LINES = 200
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)(E[-+]?\d{1,3})?")
_COMMENT = re.compile(r"^\s*#|\s#\s")  # but not a spreadsheet's #N/A
_NO_CHANGE = (".", "-", "*")
_STEP_MATRIX = re.compile(r"[^=]*=\s*(\d{1,2})\s(.*)", re.DOTALL)
_LAYOUT = "Give a line of states, then a row of costs for each."

_Row = tuple[int, list[str]]  # the number of a line, and its cells


@dataclass(frozen=True, eq=False)
class CostMatrix:
    """`states` names the rows and columns in upper case, and is empty if the file does not."""

    states: str
    costs: Floats


def read_costs(path: str | PathLike[str]) -> CostMatrix:
    with naming(path):
        return parse_costs(read_text(path, MAX_TABLE_CHARACTERS))


def parse_costs(text: str) -> CostMatrix:
    """A symmetric matrix with zeros on its diagonal, given whole or as its lower triangle."""
    nexus = is_nexus(text) or re.match(r"(?i)\s*usertype\s", text)
    rows = _step_matrix(text) if nexus else _table(text)
    if len(rows) < 2:
        raise InputError(f"it holds no matrix of costs. {_LAYOUT}")
    states = _header(rows)
    rows = rows[1:] if states else rows
    labels, last = [cells[0] for _, cells in rows], rows[-1][1]
    no_diagonal = len(rows[0][1]) == 1 and labels == states and last[-1].strip("0.-*")
    if len(last) > len(rows) or not _is_cost(last[0]) or no_diagonal:
        states = states or labels
        if sorted(labels) != sorted(set(states)) or max(map(len, labels)) > 1:
            raise InputError(
                f"the rows start with {', '.join(labels)[:80]}, which are not its states, one "
                f"letter or digit for each. {_LAYOUT}"
            )
        rows = [(line, cells[1:]) for line, cells in (rows[labels.index(s)] for s in states)]
    costs = _square(rows)
    names = states or [f"state {number + 1}" for number in range(len(costs))]
    for row, column in np.argwhere(costs != costs.T)[:1]:
        raise InputError(
            f"line {rows[row][0]}: {names[row]} to {names[column]} costs {costs[row, column]:g}, "
            f"but the way back costs {costs[column, row]:g}. Trees here are unrooted, so give "
            "both the same cost."
        )
    if not costs.any():
        raise InputError("every cost is 0, so all trees would be equally short. Raise some.")
    return CostMatrix("".join(states), costs)


def check_cost(value: float, place: str) -> float:
    if not 0 <= value <= MAX_COST:
        raise InputError(f"{place}: a cost is {value:g}. Give one from 0 to {MAX_COST:,}.")
    if abs(value - round(value, 3)) > 1e-9:
        raise InputError(f"{place}: {value} has over three decimals. Round it, or scale all costs.")
    return value


def _is_cost(cell: str) -> bool:
    return cell in _NO_CHANGE or _NUMBER.fullmatch(cell) is not None


def _plain(cell: str) -> str:
    """A state's one symbol, for "gap" and for a digit that a spreadsheet has spelt as 1.00."""
    if _NUMBER.fullmatch(cell) and float(cell) in range(10):
        return str(int(float(cell)))
    return "-" if cell == "GAP" else cell


def _table(text: str) -> list[_Row]:
    """The lines of the matrix, without any title above it or remark below it."""
    rows: list[_Row] = []
    for number, whole in enumerate(split_lines(text.upper()), 1):
        line = re.sub(r"""["']""", "", _COMMENT.split(whole)[0]).strip()
        if re.search(r"[;\t]|\d\s+\d", line):  # then commas are not what parts the cells
            line = re.sub(r"(?<=\d),(?=\d\d?\b)", ".", line)
        cells = [_plain(cell) for cell in re.findall(r"[^\s,;|]+", line)]
        if cells:
            rows.append((number, cells))
        if len(rows) > _MAX_LINES:
            raise InputError(f"it has over {_MAX_LINES} lines, and so is no matrix. {_LAYOUT}")

    def is_prose(cells: list[str]) -> bool:
        return 2 * sum(len(cell) > 1 and not _is_cost(cell) for cell in cells) >= len(cells)

    while rows and (is_prose(rows[0][1]) or rows[0][1] in ([str(len(rows) - k)] for k in (1, 2))):
        del rows[0]
    while rows and is_prose(rows[-1][1]):
        del rows[-1]
    return rows


def _step_matrix(text: str) -> list[_Row]:
    found = [statement for _, command, statement in nexus_commands(text) if command == "usertype"]
    if len(found) != 1:
        raise InputError(f"it has {len(found)} USERTYPE commands. Give a file with exactly one.")
    line, parts = found[0].line, _STEP_MATRIX.fullmatch(found[0].text.upper())
    size, cells = (int(parts[1]), parts[2].split()) if parts else (0, [])
    states, cells = list("".join(cells[: -(size**2)])), cells[-(size**2) :]
    if len(states) != size or size < 2:
        raise InputError(
            f"line {line}: write the step matrix as USERTYPE name (STEPMATRIX) = N, then the N "
            "states, then N rows of N costs."
        )
    return [(line, states), *((line, cells[at : at + size]) for at in range(0, size**2, size))]


def _header(rows: list[_Row]) -> list[str]:
    """The states, if the first line names them. States can be digits, so the shape decides."""
    first, size = rows[0][1], len(rows) - 1
    states = first[-size:]
    if len(set(states)) != size or max(map(len, states)) > 1:
        if len(first) == size > 2:
            raise InputError(
                f"line {rows[0][0]} should name each state once, by one letter or digit. {_LAYOUT}"
            )
        return []
    cornered = not _is_cost(first[0]) and {cells[0] for _, cells in rows[1:]} == set(states)
    return states if len(first) == size or cornered else []


def _square(rows: list[_Row]) -> Floats:
    size, first = len(rows), len(rows[0][1])
    costs, triangle = np.zeros((size, size)), first < 2
    for row, (line, cells) in enumerate(rows):
        if len(cells) != (wanted := row + first if triangle else size):
            raise InputError(
                f"line {line} has {len(cells)} costs, but with {size} rows it needs {wanted}. "
                + _LAYOUT
            )
        for column, cell in enumerate(cells):
            if _NUMBER.fullmatch(cell):
                costs[row, column] = check_cost(float(cell), f"line {line}")
            elif row != column or cell not in _NO_CHANGE:
                raise InputError(f"line {line}: {cell[:20]!r} is not a cost. Give a number.")
        if costs[row, row]:
            raise InputError(f"line {line}: keeping a state has a cost. Put 0 on the diagonal.")
    return costs + costs.T if triangle else costs
