"""Empirical exchangeability matrices: the published ones, and files in PAML's format."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.errors import InputError
from heterotree.formats.files import naming, read_text

MAX_CHARACTERS = 1_000_000

_NAMES = (
    "LG WAG JTT Dayhoff DCMut JTTDCMut VT Blosum62 cpREV rtREV mtREV mtMAM mtART mtZOA mtMet "
    "mtVer mtInv Q.pfam Q.bird Q.insect Q.mammal Q.plant Q.yeast"
)
PROTEIN_MATRICES = {name.upper(): name for name in _NAMES.split()}


@dataclass(frozen=True, eq=False)
class Matrix:
    """Exchangeabilities of the pairs of states (upper triangle, row by row), and frequencies."""

    pairs: Floats
    frequencies: Floats


def lower_triangle_places(size: int) -> Ints:
    """For each pair of the upper triangle, its place in PAML's order: the lower, row by row."""
    rows, columns = np.triu_indices(size, 1)
    return (columns * (columns - 1) // 2 + rows).astype(np.int64)


def _from_numbers(numbers: Floats, size: int) -> Matrix:
    return Matrix(numbers[lower_triangle_places(size)], numbers[-size:])


@cache
def protein_matrix(name: str) -> Matrix:
    table = Path(__file__).with_name("protein_matrices.tsv").read_text(encoding="ascii")
    rows = dict(line.split("\t", 1) for line in table.splitlines())
    return _from_numbers(np.array(rows[name.upper()].split(), dtype=float), 20)


def read_matrix(path: Path, size: int) -> Matrix:
    """Read a PAML matrix file. Notes may follow the numbers, as they do in PAML's own files."""
    with naming(path):
        numbers, stop = _leading_numbers(read_text(path, most=MAX_CHARACTERS))
    wanted = size * (size + 1) // 2
    layout = (
        f"a PAML matrix file for {size} states starts with the {wanted - size} exchangeabilities "
        f"of the lower triangle, then {size} frequencies that sum to 1"
    )
    if len(numbers) < wanted:
        raise InputError(f"{path} starts with {len(numbers)} numbers{stop}; {layout}")
    values = np.array(numbers[:wanted])
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{path} holds a negative or undefined number; {layout}")
    if abs(values[-size:].sum() - 1) > 0.01:
        raise InputError(f"the frequencies in {path} sum to {values[-size:].sum():.4g}; {layout}")
    return _from_numbers(values, size)


def _leading_numbers(text: str) -> tuple[list[float], str]:
    """They may be a spreadsheet's cells. Also says what follows them, for a message."""
    text, numbers = re.sub("#.*", "", text), []
    has_points = re.match(r'[-+\d\s,;"eE]*+\.', text)  # if not, commas are decimal marks
    for place, line in enumerate(text.split("\n"), 1):
        for word in re.findall(r'[^\s,;"]+' if has_points else r'[^\s,;"]+(?:,[^\s,;"]+)*', line):
            try:
                numbers.append(float(word.replace(",", ".")))
            except ValueError:
                return numbers, f", and then has '{word[:20]}' on line {place}"
    return numbers, ""
