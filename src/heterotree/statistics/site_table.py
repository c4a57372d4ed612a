"""Log-likelihoods by tree and site, kept on disk when they would fill the memory."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

from heterotree.data.arrays import Floats

_IN_MEMORY = 2**22  # values
_BLOCK = 2**21


class SiteTable:
    """Rows are set and read whole, and columns in blocks."""

    def __init__(self, rows: int, sites: int) -> None:
        self.rows, self.sites = rows, sites
        self.is_small = rows * sites <= _IN_MEMORY
        self._values = np.zeros((rows * self.is_small, sites))
        self._file: IO[bytes] | None = None
        if not self.is_small:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the table)
            weakref.finalize(self, self._file.close)

    def __setitem__(self, row: int, values: Floats) -> None:
        if self._file is None:
            self._values[row] = values
        else:
            self._file.seek(8 * row * self.sites)
            self._file.write(values.astype(np.float64).tobytes())

    def __getitem__(self, row: int) -> Floats:
        return self._read(row, 0, self.sites)

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Ranges of sites, each with its values by row and site."""
        step = max(_BLOCK // self.rows, 1)
        for first in range(0, self.sites, step):
            last = min(first + step, self.sites)
            yield (
                slice(first, last),
                np.stack([self._read(r, first, last) for r in range(self.rows)]),
            )

    def array(self) -> Floats:
        """The whole table. A large one is mapped from its file, and read as it is used."""
        if self._file is None:
            return self._values
        self._file.flush()
        return np.memmap(self._file, np.float64, "c", shape=(self.rows, self.sites))

    def _read(self, row: int, first: int, last: int) -> Floats:
        if self._file is None:
            return self._values[row, first:last]
        self._file.seek(8 * (row * self.sites + first))
        return np.frombuffer(self._file.read(8 * (last - first)))
