"""An alignment's columns, laid out for the kernels that give each site its own profile."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Ints
from heterotree.kernels.opcodes import TILE

_MISSING = np.uint32(2**32 - 1)


@dataclass(frozen=True, eq=False)
class Sites:
    """Place k holds column `order[k]`. The arrays are padded with empty sites to whole tiles."""

    order: Ints
    masks: NDArray[np.uint32]  # (tile, taxon, place in the tile): the rows that a tip allows
    shown: Codes  # (place, row): the state of each row, or S; no columns unless collapsed
    tile_rows: Ints

    @property
    def padded(self) -> int:
        return len(self.masks) * TILE

    def pad(self, values: NDArray[Any]) -> NDArray[Any]:
        """Extend the last axis with zeros."""
        out = np.zeros((*values.shape[:-1], self.padded), values.dtype)
        out[..., : len(self.order)] = values
        return out


def lay_out(codes: Codes, allows: Ints, size: int, *, collapse: bool) -> Sites:
    """`codes[taxon, site]` allows the states in the bit set `allows[code]`.

    With `collapse`, a site has rows only for the states it shows, and like sites share tiles.
    """
    count, sets = codes.shape[1], np.where(allows == 2**size - 1, 0, allows).astype(np.uint32)
    present = np.zeros(count, np.uint32)
    for row in codes:
        present |= sets[row]
    order = np.argsort(np.bitwise_count(present), kind="stable") if collapse else np.arange(count)
    present = np.pad(present[order], (0, -count % TILE))
    tiles = len(present) // TILE

    shown = np.zeros((len(present), 0), np.uint8)
    tile_rows = np.full(tiles, size + size % 2)
    if collapse:
        states = np.arange(size, dtype=np.uint8)
        shown = np.sort(np.where(present[:, None] >> states & 1, states, np.uint8(size)), axis=1)
        tile_rows = np.bitwise_count(present).reshape(tiles, TILE).max(axis=1).astype(np.int64) + 1
    masks = np.empty((tiles, len(codes), TILE), np.uint32)
    for taxon, row in enumerate(codes):
        allowed = np.pad(sets[row[order]], (0, -count % TILE))
        rows = _collapse(allowed, present) if collapse else allowed
        masks[:, taxon] = np.where(allowed == 0, _MISSING, rows).reshape(tiles, TILE)
    return Sites(order, masks, shown, tile_rows)


def _collapse(allowed: NDArray[np.uint32], present: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Renumber each allowed state by its rank among those present."""
    rows, one = np.zeros_like(allowed), np.uint32(1)
    while allowed.any():
        lowest = allowed & ~(allowed - one)
        rows |= (lowest > 0) * (one << np.bitwise_count(present & (lowest - one)))
        allowed = allowed ^ lowest
    return rows
