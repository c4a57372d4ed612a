"""The two strands of DNA."""

from collections.abc import Sequence

import numpy as np

from heterotree.data.alphabet import DNA
from heterotree.data.arrays import Codes, Ints

_LETTERS, _PARTNERS = "ACGTURYKMBVDH", "TGCAAYRMKVBHD"
COMPLEMENT = str.maketrans(_LETTERS + _LETTERS.lower(), _PARTNERS + _PARTNERS.lower())

_CODES = np.array([DNA.symbols.index(s.translate(COMPLEMENT)) for s in DNA.symbols], np.uint8)
_WORD = 12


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
    than the other, or else starts one. So a row with no clear relative is never named.
    """
    powers = 4 ** np.arange(_WORD)

    def words(bases: Codes) -> Ints:
        return np.unique(np.convolve(bases, powers, "valid")) if len(bases) >= _WORD else powers[:0]

    plain = [row[row < DNA.size] for row in rows]
    family_of = np.zeros(4**_WORD, np.int32)  # by word; counted from 1
    families: list[tuple[list[int], list[int]]] = []  # the rows on its first strand, and the others
    for row in sorted(range(len(rows)), key=lambda row: (-len(plain[row]), plain[row].tobytes())):
        strands = words(plain[row]), words(reverse_complement(plain[row]))
        shared = np.array([np.bincount(family_of[w], minlength=len(families) + 1) for w in strands])
        leads = (shared - 3 * shared[::-1] - 20)[:, 1:]
        if leads.max(initial=0) > 0:
            side, family = divmod(int(leads.argmax()), len(families))
        else:
            side, family = 0, len(families)
            families.append(([], []))
        families[family][side].append(row)
        family_of[strands[side]] = family + 1
    return sorted(row for first, other in families for row in min(other, first, key=len))
