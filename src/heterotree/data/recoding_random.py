"""Random schemes with the bin sizes of Dayhoff-6, and their similarity to it.

Similarity depends only on how many letters each Dayhoff bin sends to each new bin. Counting the
schemes that complete a partly filled table lets one of a given similarity be drawn row by row.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from math import factorial, prod

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.errors import InputError

DAYHOFF6 = ("AGPST", "DENQ", "HKR", "ILMV", "FWY", "C")

_SIZES = tuple(map(len, DAYHOFF6))
_LETTERS = sum(_SIZES)
_STEP = 100 // _LETTERS
_STREAM = 0xB175  # keeps the scheme apart from other draws made with the same seed

_Counts = tuple[int, ...]


def similarity(bins: Sequence[str]) -> int:
    """The percentage of amino acids that keep a Dayhoff-6 bin-mate or, like C, stay alone."""
    return _STEP * sum(
        _kept(len(set(old) & set(new)), len(old), len(new)) for old in DAYHOFF6 for new in bins
    )


def random_bins(seed: int, percent: int | None = None) -> tuple[str, ...]:
    """One of all such schemes, or of those with a similarity of `percent`, each equally likely."""
    random = np.random.default_rng([seed, _STREAM])
    if percent is None:
        places = random.permutation(np.repeat(np.arange(len(_SIZES)), _SIZES)).tolist()
    elif percent in scheme_counts():
        places = _draw_places(percent // _STEP, random)
    else:
        raise InputError(
            f"No random scheme has a similarity of {percent}% to Dayhoff-6. "
            f"Choose from {', '.join(map(str, scheme_counts()))}."
        )
    letters = sorted(zip("".join(DAYHOFF6), places, strict=True))
    return tuple("".join(s for s, place in letters if place == k) for k in range(len(_SIZES)))


def scheme_counts() -> dict[int, int]:
    """The number of schemes, with their bins in order, at each similarity that can be reached."""
    return {_STEP * kept: n for kept, n in enumerate(_completions(0, _SIZES).tolist()) if n}


def _kept(shared: int, old_size: int, new_size: int) -> int:
    return shared if shared > 1 or old_size == new_size == 1 else 0


def _draw_places(kept: int, random: np.random.Generator) -> list[int]:
    """The new bin of each letter, in the order of DAYHOFF6."""
    places: list[int] = []
    room = _SIZES
    for row in range(len(_SIZES)):
        options = [option for option in _options(row, room) if option[2] <= kept]
        totals = np.cumsum(
            [ways * _completions(row + 1, left)[kept - gain] for _, left, gain, ways in options]
        )
        chosen = int(np.searchsorted(totals, random.integers(totals[-1]), side="right"))
        sent, room, gain, _ = options[chosen]
        kept -= gain
        places += random.permutation(np.repeat(np.arange(len(sent)), sent)).tolist()
    return places


@cache
def _completions(row: int, room: _Counts) -> Ints:
    """The ways to put the Dayhoff bins from `row` on into `room`, by the letters that they keep."""
    counts = np.zeros(_LETTERS + 1, dtype=np.int64)
    if row == len(_SIZES):
        counts[0] = 1
        return counts
    for _, left, gain, ways in _options(row, room):
        counts[gain:] += ways * _completions(row + 1, left)[: len(counts) - gain]
    return counts


def _options(row: int, room: _Counts) -> Iterator[tuple[_Counts, _Counts, int, int]]:
    """How a Dayhoff bin can be shared out: the shares, room left, letters kept and orderings."""
    size = _SIZES[row]
    for sent in _shares(size, room):
        left = tuple(free - taken for free, taken in zip(room, sent, strict=True))
        yield sent, left, *_worth(size, sent)


@cache
def _worth(size: int, sent: _Counts) -> tuple[int, int]:
    gain = sum(_kept(shared, size, new) for shared, new in zip(sent, _SIZES, strict=True))
    return gain, factorial(size) // prod(map(factorial, sent))


@cache
def _shares(total: int, room: _Counts) -> list[_Counts]:
    if not room:
        return [] if total else [()]
    firsts = range(min(total, room[0]) + 1)
    return [(first, *rest) for first in firsts for rest in _shares(total - first, room[1:])]
