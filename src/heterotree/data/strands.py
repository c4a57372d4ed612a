"""The two strands of DNA."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alphabet import DNA
from heterotree.data.arrays import Codes, Ints

_LETTERS, _PARTNERS = "ACGTURYKMBVDH", "TGCAAYRMKVBHD"
COMPLEMENT = str.maketrans(_LETTERS + _LETTERS.lower(), _PARTNERS + _PARTNERS.lower())

_CODES = np.array([DNA.symbols.index(s.translate(COMPLEMENT)) for s in DNA.symbols], np.uint8)
_WORD = 12
_CLEAR, _FAINT = 20, 3  # the leads, in words, that join a family and that give a vote


def reverse_complement(codes: Codes) -> Codes:
    turned: Codes = _CODES[codes[::-1]]
    return turned


def reverse_complement_letters(letters: Codes) -> Codes:
    """The same for characters, which keep their case. RNA stays RNA."""
    text = letters.tobytes().decode()
    turned = text[::-1].translate(COMPLEMENT)
    if "U" in text.upper():
        turned = turned.replace("T", "U").replace("t", "u")
    return np.frombuffer(turned.encode(), np.uint8)


def reversed_rows(rows: Sequence[Codes]) -> list[int]:
    """The rows that are on the other strand from most of their relatives, whatever their order.

    Longest first, each row joins a family with which one of its strands shares far more words
    than the other, or else starts one. So a row with no clear relative is never named. Distant
    relatives also vote on which side of a family is turned, as it may be only two rows.
    """
    plain = [row[row < DNA.size] for row in rows]
    family_of = np.zeros(4**_WORD, np.int32)  # by word; counted from 1
    families: list[tuple[list[int], list[int]]] = []  # the rows on its first strand, and the others
    for row in sorted(range(len(rows)), key=lambda row: (-len(plain[row]), plain[row].tobytes())):
        strands = _words(plain[row])
        leads = _leads(strands, family_of, len(families)) - _CLEAR
        if leads.max(initial=0) > 0:
            side, family = divmod(int(leads.argmax()), len(families))
        else:
            side, family = 0, len(families)
            families.append(([], []))
        families[family][side].append(row)
        family_of[strands[side]] = family + 1
    mixed = [sides for sides in families if sides[1]]
    if not mixed:
        return []
    family_of = np.zeros_like(family_of)
    for family, sides in enumerate(mixed, 1):
        for side, members in enumerate(sides):
            for row in members:
                family_of[_words(plain[row])[side]] = family
    votes = np.zeros((2, len(mixed)), np.int64)
    for bases in plain:
        votes += _leads(_words(bases), family_of, len(mixed)) > _FAINT
    losers = (votes[0] >= votes[1]).tolist()
    return sorted(row for sides, side in zip(mixed, losers, strict=True) for row in sides[side])


def _words(bases: Codes) -> list[Ints]:
    """Those of each strand."""
    powers = 4 ** np.arange(_WORD)
    if len(bases) < _WORD:
        return [powers[:0]] * 2
    strands = bases, reverse_complement(bases)
    return [np.unique(np.convolve(strand, powers, "valid")) for strand in strands]


def _leads(strands: list[Ints], family_of: NDArray[np.int32], count: int) -> Ints:
    """By strand and family: the words shared, beyond three times those of the other strand."""
    shared = np.array([np.bincount(family_of[words], minlength=count + 1) for words in strands])
    leads: Ints = (shared - 3 * shared[::-1])[:, 1:]
    return leads
