"""An alignment reduced to its distinct columns."""

from dataclasses import dataclass

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Codes, Floats, Ints


@dataclass(frozen=True, eq=False)
class Patterns:
    """Column k of `codes` stands for `weights[k]` sites; `allowed[state, code]` is 0 or 1.

    The first codes are the states, and the next one allows them all.
    """

    codes: Codes  # (taxon, pattern)
    weights: Floats
    allowed: Floats

    @property
    def num_states(self) -> int:
        return len(self.allowed)


def distinct_rows(rows: Codes) -> tuple[Ints, Ints]:
    """The first row of each kind, in sorted order, and each row's kind."""
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    _, first, kind = np.unique(whole, return_index=True, return_inverse=True)
    return first, kind


def find_patterns(alignment: Alignment) -> tuple[Patterns, Ints]:
    """The patterns, and each site's pattern. Symbols that allow the same states count as one."""
    alphabet = alignment.alphabet
    present = np.zeros(len(alphabet.masks), bool)
    for row in alignment.codes:
        present[row] = True
    masks = [*alphabet.masks[: alphabet.size], alphabet.unknown_mask]
    masks += sorted({alphabet.masks[code] for code in np.flatnonzero(present)} - set(masks))
    recode = np.array([masks.index(m) if m in masks else 0 for m in alphabet.masks], np.uint8)
    columns = np.empty(alignment.codes.shape[::-1], np.uint8)
    for taxon, row in enumerate(alignment.codes):
        columns[:, taxon] = recode[row]
    first, of_site = distinct_rows(columns)
    allowed = np.array(masks) >> np.arange(alphabet.size)[:, None] & 1
    weights = np.bincount(of_site).astype(float)
    return Patterns(np.ascontiguousarray(columns[first].T), weights, allowed.astype(float)), of_site
