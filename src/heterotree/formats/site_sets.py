"""Lists of sites as NEXUS and RAxML write them: ranges, strides, and the names of earlier sets."""

import re
from collections.abc import Iterable

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.errors import InputError
from heterotree.formats.statements import QUOTED, unquote

MAX_SETS_PER_SITE = 100  # on average, over all the sets that a file defines

_RANGE = (
    r"(\d{1,12})(?:\s*+[-\u2010-\u2015\u2212]\s*+(\d{1,12}|\.|end)(?:\s*+[\\/]\s*+(\d{1,12}))?)?"
)
_MEMBER = re.compile(rf"{_RANGE}(?![^\s,])|{QUOTED}|[^\s,]+", re.IGNORECASE)
_HEAD = re.compile(
    rf"(?i)(\*?)\s*+({QUOTED}|(?:(?!\svector\s*+=)[^=(])++)\s*+(vector|\((?:{QUOTED}|[^)])*+\))?\s*+="
)


class SiteSets:
    """Reads one file's lists. `named` has its sets, by their names in lower case."""

    def __init__(self, num_sites: int) -> None:
        self.num_sites = num_sites
        self.named: dict[str, Ints] = {}
        self._room = MAX_SETS_PER_SITE * max(num_sites, 10_000)

    def read(self, text: str, taken: Iterable[Ints] = ()) -> Ints:
        """The sites, from 0 and rising. The word "remainder" means those not `taken`."""
        pieces = [np.empty(0, np.int64)]
        for member in _MEMBER.finditer(text):
            word = unquote(member[0]).lower()
            if member[1]:
                pieces.append(self._range(member))
            elif word in self.named:
                pieces.append(self.named[word])
            elif word in ("*", "all", "remainder"):
                left = np.ones(self.num_sites, bool)
                for sites in taken if word == "remainder" else ():
                    left[sites] = False
                pieces.append(np.flatnonzero(left))
            else:
                raise InputError(
                    f"{member[0][:60]!r} is neither a range of sites, such as 1-300 or 3-300\\3, "
                    "nor a set defined above. Correct it, or add a missing ';' or ','."
                )
            self._room -= max(len(pieces[-1]), 1)
            if self._room < 0:
                raise InputError(
                    f"the sets name each site over {MAX_SETS_PER_SITE} times. Remove unused sets."
                )
        return np.unique(np.concatenate(pieces))

    def _range(self, found: re.Match[str]) -> Ints:
        first, end, stride = int(found[1]), found[2] or found[1], int(found[3] or 1)
        last = int(end) if end.isdigit() else self.num_sites
        if not 1 <= first <= last <= self.num_sites or stride == 0:
            raise InputError(
                f"{found[0][:60]} does not fit the alignment, which has sites 1 to "
                f"{self.num_sites}. Give a rising range within them, and check that the file is "
                "for this alignment."
            )
        return np.arange(first - 1, last, stride)


def definition(command: str, text: str) -> tuple[bool, str, bool, str]:
    """Of `* NAME (VECTOR) = BODY`: whether it is starred, NAME, whether it is a vector, BODY."""
    head = _HEAD.match(text)
    if not head:
        raise InputError(f"{command.upper()} lacks its name or '='. Write '{command} NAME = ...;'.")
    vector = re.search(r"(?i)\bvector\b", re.sub(QUOTED, "", head[3] or "")) is not None
    return bool(head[1]), unquote(head[2].rstrip()), vector, text[head.end() :]
