"""Empirical exchangeability matrices: the published ones, and files in PAML's format."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.errors import InputError

MAX_FILE_BYTES = 1_000_000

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
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over 1 MB, too large to be a matrix file")
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    wanted = size * (size + 1) // 2
    numbers: list[float] = []
    for word in (word for line in lines for word in line.partition("#")[0].split()):
        try:
            numbers.append(float(word.rstrip(";,")))
        except ValueError:
            break
    layout = (
        f"a PAML matrix file for {size} states starts with the {wanted - size} exchangeabilities "
        f"of the lower triangle, then {size} frequencies that sum to 1"
    )
    if len(numbers) < wanted:
        raise InputError(f"{path} starts with {len(numbers)} numbers; {layout}")
    values = np.array(numbers[:wanted])
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{path} holds a negative or undefined number; {layout}")
    if abs(values[-size:].sum() - 1) > 0.01:
        raise InputError(f"the frequencies in {path} sum to {values[-size:].sum():.4g}; {layout}")
    return _from_numbers(values, size)
