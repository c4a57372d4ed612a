"""Minmax chi-squared bins (Susko and Roger 2007), which make the most deviant taxon least so."""

import re
from dataclasses import dataclass

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats, Ints
from heterotree.errors import InputError

LEVEL = 0.05

_ROUNDS = 20
_KICKS = 100
_KICKED_STATES = 4
_SLACK = 1.1  # A walk goes on from bins that are up to this much worse.
_PATIENCE = 3  # numbers of bins tried above the largest that has passed
_SCREEN = 24  # taxa that every move is tried on; the rest see only the promising moves
_STREAM = 0x313A  # keeps the starts apart from other draws made with the same seed


@dataclass(frozen=True)
class Minmax:
    """The bins, and the test of the taxon that is furthest from the pooled composition in them."""

    bins: tuple[str, ...]
    chi_squared: float
    p: float


def is_minmax(name: str) -> bool:
    return re.match(r"\s*min[-_]?max", name, re.IGNORECASE) is not None


def minmax_size(name: str, alphabet: Alphabet) -> int | None:
    """The number of bins that minmax:K asks for, or None if the data are to decide."""
    found = re.fullmatch(r"\s*min[-_]?max\s*(?::?\s*([0-9]{1,3}))?\s*", name, re.IGNORECASE)
    if alphabet.size < 3:
        raise InputError(f"The scheme {name} has nothing to merge in two states. Leave it out.")
    if not found or not 2 <= int(found[1] or 2) < alphabet.size:
        raise InputError(
            f"The scheme {name} is not understood. Write minmax, or minmax:K for K bins, with K "
            f"from 2 to {alphabet.size - 1}."
        )
    return int(found[1]) if found[1] else None


def minmax_bins(alignment: Alignment, size: int | None, seed: int) -> Minmax:
    """The best `size` bins, or else the most bins in which every taxon passes (two if none do)."""
    from scipy.special import chdtrc

    alphabet = alignment.alphabet
    counts = alignment.code_counts_by_taxon()[:, : alphabet.size]
    # Sorted rows make the result independent of their order. A bin of absent states would be free.
    present = counts.any(axis=0)
    table = np.unique(counts[counts.any(axis=1)][:, present], axis=0).astype(np.float64)
    most = min(alphabet.size - 1, int(present.sum()))
    if (size or 2) > most:
        raise InputError(
            f"minmax cannot make {size or 2} bins from the {present.sum()} states that occur. "
            "Ask for fewer bins, or keep more of the data."
        )

    def search(k: int, rounds: int) -> Minmax:
        worst, found = _search(table, k, rounds, np.random.default_rng([seed, _STREAM, k]))
        places = np.full(alphabet.size, np.bincount(found, table.sum(axis=0)).argmax())
        places[present] = found
        letters = np.array(list(alphabet.states))
        bins = sorted("".join(sorted(letters[places == place])) for place in range(k))
        return Minmax(tuple(bins), worst, float(chdtrc(k - 1, worst)))

    if size:
        return search(size, _ROUNDS)
    # A quick look finds a number of bins that passes, and full searches go up from there.
    first = next((k for k in range(most, 2, -1) if search(k, 1).p > LEVEL), 2)
    best = search(first, _ROUNDS)
    for k in range(first + 1, most + 1):
        if k > len(best.bins) + _PATIENCE:
            break
        if (larger := search(k, _ROUNDS)).p > LEVEL:
            best = larger
    return best


def _search(
    table: Floats, size: int, rounds: int, random: np.random.Generator
) -> tuple[float, Ints]:
    """The best of several walks, each of which reshuffles a few states at a time and climbs."""
    states, climbs = table.shape[1], []
    for _ in range(rounds):
        score, places = _climb(table, _start(states, size, random), size)
        climbs.append((score, places))
        for _ in range(_KICKS):
            kicked = places.copy()
            moved = random.permutation(states)[:_KICKED_STATES]
            kicked[moved] = random.integers(size, size=len(moved))
            if not np.bincount(kicked, minlength=size).all():
                kicked[moved] = np.roll(places[moved], 1)  # An exchange leaves no bin empty.
            climbs.append(_climb(table, kicked, size))
            if climbs[-1][0] < score * _SLACK:
                score, places = climbs[-1]
    return min(climbs, key=lambda climb: climb[0])


def _start(states: int, size: int, random: np.random.Generator) -> Ints:
    return random.permutation(np.append(np.arange(size), random.integers(size, size=states - size)))


def _chi_squared(binned: Floats) -> Floats:
    expected = binned.sum(axis=1, keepdims=True) * (binned.sum(axis=0) / binned.sum())
    return np.asarray(((binned - expected) ** 2 / expected).sum(axis=1))


def _climb(table: Floats, places: Ints, size: int) -> tuple[float, Ints]:
    """Move one state at a time to another bin, for as long as that helps the worst taxon."""
    bins = np.eye(size)
    binned = table @ bins[places]
    scores, pooled = _chi_squared(binned), table.sum(axis=0)
    while True:
        watched = np.argsort(scores, kind="stable")[-_SCREEN:]
        bounds = _after_moves(table[watched], binned[watched], pooled, places)
        best, move = scores.max() - 1e-9, None
        for flat in np.argsort(bounds, axis=None, kind="stable").tolist():
            state, place = divmod(flat, size)
            if bounds[state, place] >= best:
                break
            moved = binned + np.outer(table[:, state], bins[place] - bins[places[state]])
            if (new := _chi_squared(moved)).max() < best:
                best, move = new.max() - 1e-9, (state, place, moved, new)
        if move is None:
            return float(scores.max()), places
        state, places[state], binned, scores = move


def _after_moves(table: Floats, binned: Floats, pooled: Floats, places: Ints) -> Floats:
    """The largest statistic among these taxa if a state moved to a bin, as [state, bin].

    A taxon's statistic is N / n * sum(n_b^2 / N_b) - n, and a move changes two of the terms.
    """
    totals, lengths = np.bincount(places, pooled), table.sum(axis=1)[:, None, None]
    terms, rest = binned**2 / totals, totals[places] - pooled
    leaving = (binned[:, places] - table) ** 2 / np.maximum(rest, 1) - terms[:, places]
    joining = (binned[:, None] + table[..., None]) ** 2 / (totals + pooled[:, None])
    joining -= terms[:, None]
    sums = terms.sum(axis=1)[:, None, None] + leaving[..., None] + joining
    worst: Floats = (pooled.sum() / lengths * sums - lengths).max(axis=0)
    worst[np.arange(len(places)), places] = np.inf
    worst[rest == 0] = np.inf  # No bin may be left empty.
    return worst
