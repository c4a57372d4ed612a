"""The symmetric part of a reversible generator: how readily each pair of states exchanges."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.errors import InputError
from heterotree.models.coordinates import make_box
from heterotree.models.grammar import format_values


class Exchangeabilities:
    """Pairs of states (upper triangle, row by row) tied into classes that share a value.

    `values[ties[p]]` belongs to pair p, and NaN marks a value to estimate, starting at `guess`.
    `listed` says whether braces after `label` hold the values; if so the last is the reference.
    """

    def __init__(
        self,
        label: str,
        size: int,
        ties: Ints,
        values: Floats,
        guess: Floats | None = None,
        *,
        listed: bool = False,
    ) -> None:
        self.label, self.ties, self.listed, self.given = label, ties, listed, values
        free = np.isnan(values)
        self.free_parameters = int(free.sum() - free.all())
        self.name = label if free.all() else self._spell(values)
        if not free.any() and not values.any():
            raise InputError(f"the exchangeabilities of {label} are all zero; make some positive")
        # Only ratios matter. With three or more classes all of them move, since pinning one
        # couples the rest. The extra zero at the end is the diagonal's value.
        self._values = np.append(np.where(free, 1.0, values), 0.0)
        if free.all() and len(values) <= 2:
            free[-1] = False
        self._free = np.flatnonzero(free)
        self._cells = np.full((size, size), len(values))
        rows, columns = np.triu_indices(size, 1)
        self._cells[rows, columns] = self._cells[columns, rows] = ties
        guess = np.ones(len(values)) if guess is None else guess
        share = np.bincount(ties) * guess
        share = (share / share.sum() + 0.2 / len(share))[self._free]
        self.box = make_box(np.log(guess[self._free]), -12.0, 8.0, share)

    def values(self, x: Floats) -> Floats:
        """The value of each class, then a zero."""
        values = self._values.copy()
        values[self._free] = np.exp(x)
        return values

    def matrix(self, x: Floats) -> Floats:
        return self.values(x).take(self._cells)

    def gradient(self, by_log_cells: Floats) -> Floats:
        """From derivatives by the logarithm of each cell of the matrix."""
        return np.asarray(np.bincount(self._cells.ravel(), by_log_cells.ravel())[self._free], float)

    def relative(self, x: Floats) -> Floats:
        """The value of each class, divided by the last (G-T for DNA) where that is not zero."""
        values = self.values(x)[:-1]
        return values / float(values[-1] or 1.0)

    def fixed_name(self, x: Floats) -> str:
        return self._spell(self.relative(x))

    def _spell(self, values: Floats) -> str:
        if not self.listed:
            return self.label
        return self.label + format_values(values[:-1] if values[-1] == 1 else values)
