"""Aligned sequences as a matrix of small integer codes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alphabet import Alphabet


@dataclass(frozen=True, eq=False)
class Alignment:
    """`codes[taxon, site]` indexes the symbols of `alphabet`."""

    names: tuple[str, ...]
    codes: NDArray[np.uint8]
    alphabet: Alphabet

    @property
    def num_taxa(self) -> int:
        return len(self.names)

    @property
    def num_sites(self) -> int:
        return int(self.codes.shape[1])
