"""The parts of an alignment, such as its genes or codon positions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Ints
from heterotree.data.recoding import Scheme, recode_alignment


@dataclass(frozen=True, eq=False)
class Part:
    """Some sites (from 0, rising), with the model string and any recoding that they are to have.

    `rate` is relative to that of the other parts, and None if it is to be estimated.
    """

    name: str
    sites: Ints
    text: str | None = None
    recoding: Scheme | None = None
    rate: float | None = None

    def take(self, alignment: Alignment) -> Alignment:
        """This part's own alignment, recoded."""
        own = alignment.take_sites(self.sites)
        return own if self.recoding is None else recode_alignment(own, self.recoding)


def part_of_site(parts: Sequence[Part], num_sites: int) -> Ints:
    """Each site's part, or -1."""
    owner = np.full(num_sites, -1)
    for index, part in enumerate(parts):
        owner[part.sites] = index
    return owner


def among_kept(parts: Sequence[Part], kept: Ints, num_sites: int) -> list[Part]:
    """The parts with their sites renumbered among the `kept` ones. Some may be left empty."""
    number = np.full(num_sites, -1)
    number[kept] = np.arange(len(kept))
    renumbered = (number[part.sites] for part in parts)
    return [replace(p, sites=new[new >= 0]) for p, new in zip(parts, renumbered, strict=True)]
