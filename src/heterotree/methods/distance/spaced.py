"""Filtered spaced-word matches: FSWM for DNA and Prot-SpaM (Leimeister et al. 2017 and 2019).

Two windows match if they agree at the k positions that a mask cares about. The other positions,
its spaces, are scored. Matches that score below a threshold are taken for chance, and the
mismatches in the spaces of the others give the distance.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.data.names import list_names
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.methods.distance.formulas import equal_input, kimura_protein
from heterotree.methods.distance.mash import Hashes
from heterotree.methods.distance.pair_rows import square_of
from heterotree.methods.distance.scores import score_matrix
from heterotree.methods.distance.words import check_range, typical_length
from heterotree.runs.monitor import Monitor

SKETCH = 1_000_000

_SPACES = {"dna": 100, "protein": 40}
_MATRIX = {"dna": "HOXD70", "protein": "BLOSUM62"}
_LONGEST_WORD = {"dna": 32, "protein": 12}
_CHUNK = 1 << 20
_KEYS_PER_PASS = 1 << 24
_COMPARISONS_PER_TASK = 20_000_000
_TOTALS_BYTES = 1 << 30


def spaced_settings(
    sequences: Sequences,
    *,
    k: int | None = None,
    spaces: int | None = None,
    masks: int | None = None,
    threshold: int | None = None,
    sketch: int | None = None,
) -> dict[str, int]:
    """The options, checked and completed.

    Bacterial genomes and proteomes get the published values. Shorter sequences get shorter words,
    so that they still have matches, and longer ones longer, so that chance matches stay few.
    """
    kind, length = sequences.alphabet.kind, typical_length(sequences)
    if kind == "states":
        raise InputError(
            "spaced-words scores bases or amino acids, so it cannot take recoded data or other "
            "states. Give the residues without --recode, or use --method mash."
        )
    defaults = {
        "k": max(1 + round(math.log(length, sequences.alphabet.size)), 2),
        "spaces": min(_SPACES[kind], 2 * math.ceil(length / 6)),
        "masks": 1 if kind == "dna" and length > SKETCH else 5,
        "threshold": 0,
        "sketch": SKETCH,
    }
    given = {"k": k, "spaces": spaces, "masks": masks, "threshold": threshold, "sketch": sketch}
    found = defaults | {name: value for name, value in given.items() if value is not None}
    check_range("-k", found["k"], 2, _LONGEST_WORD[kind])
    check_range("--spaces", found["spaces"], 1, 1000)
    check_range("--masks", found["masks"], 1, 1000)
    check_range("--threshold", found["threshold"], -(10**6), 10**6)
    check_range("--sketch", found["sketch"], 1, 10**12)
    if kind == "dna" and found["k"] % 2 and found["spaces"] % 2:
        raise InputError(
            f"A mask for DNA reads the same on both strands, so -k ({found['k']}) and --spaces "
            f"({found['spaces']}) cannot both be odd. Change either by 1."
        )
    return {name: int(value) for name, value in found.items()}


def spaced_cost(
    sequences: Sequences, *, k: int, spaces: int, masks: int, threshold: int, sketch: int
) -> tuple[float, float]:
    """Rough seconds on one core, and megabytes beyond the sequences, if half the words match."""
    taxa, total = sequences.num_taxa, int(sequences.lengths.sum())
    share, passes = _sampling(sequences, masks, sketch)
    chance = 2 * typical_length(sequences) / sequences.alphabet.size**k
    keys = total * share * masks
    comparisons = keys * (taxa - 1) / 2 * (0.5 + min(chance, 64))
    each = 6e-11 if sequences.alphabet.kind == "dna" else 5e-10
    seconds = 3e-9 * total * masks * passes + spaces * (1.5e-9 * keys + each * comparisons)
    return seconds, (total + 16 * total * share / passes + 40 * taxa**2) / 1e6


def spaced_distances(
    sequences: Sequences,
    *,
    k: int,
    spaces: int,
    masks: int,
    threshold: int,
    sketch: int,
    seed: int,
    threads: int,
    monitor: Monitor,
) -> Floats:
    """Substitutions per site, by the formula of Jukes and Cantor or, for proteins, of Kimura.

    `seed` chooses the masks, and the words of a taxon that has more than `sketch` in all masks.
    """
    span, names = k + spaces, sequences.names
    if short := [name for name, n in zip(names, sequences.lengths, strict=True) if n < span]:
        monitor.warn(
            f"Shorter than the mask of {span} residues, and so without matches: "
            f"{list_names(short, 5)}. Fewer --spaces make a shorter mask."
        )
    dna, random = sequences.alphabet.kind == "dna", np.random.default_rng(seed)
    drawn = [draw_mask(k, spaces, dna, random) for _ in range(masks)]
    totals = match_totals(sequences, drawn, threshold, sketch, seed, threads, monitor)
    if not totals.any():
        raise InputError(
            "No two taxa have a spaced-word match. Try a smaller -k or fewer --spaces or, if the "
            "sequences are short or very different, another --method."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        p = totals[:, 1] / (totals[:, 0] * spaces)
        found = equal_input(p, 0.75, None) if dna else kimura_protein(p)
    return square_of(found, sequences.num_taxa)


def draw_mask(k: int, spaces: int, mirrored: bool, random: np.random.Generator) -> Ints:
    """The offsets that a mask cares about, both ends among them."""
    last = k + spaces - 1
    if not mirrored:
        return np.sort([0, *(1 + random.choice(last - 1, k - 2, replace=False)), last])
    half = np.append(0, 1 + random.choice((last - 1) // 2, k // 2 - 1, replace=False))
    return np.sort([*half, *(last - half), *[last // 2] * (k % 2)])


def match_totals(
    sequences: Sequences,
    masks: list[Ints],
    threshold: int,
    sketch: int,
    seed: int,
    threads: int,
    monitor: Monitor,
) -> Ints:
    """The matches and their mismatches for each pair, in the order of the lower triangle.

    Each pass takes one mask and one range of hashes, which bounds the memory. A sample of the
    words is a part of that range, and so is the same sample in every taxon.
    """
    taxa, (share, passes) = sequences.num_taxa, _sampling(sequences, len(masks), sketch)
    edges = [int(2**64 * share) * part // passes for part in range(passes + 1)]
    salts = np.random.default_rng([seed, 1]).integers(2**64, size=len(masks), dtype=np.uint64)
    text = _Text.of(sequences, threshold)
    shape = (taxa * (taxa - 1) // 2, 2)
    state = monitor.restore("spaced") or {"done": 0, "totals": np.zeros(shape, np.int64)}
    threads = min(threads, 1 + _TOTALS_BYTES // (8 * taxa**2))
    with ThreadPoolExecutor(threads) as pool:
        for done in range(state["done"], len(masks) * passes):
            (mask, part), sums = divmod(done, passes), np.zeros((threads, *shape), np.int64)
            bounds = np.array([edges[part], max(edges[part + 1] - 1, 0)], np.uint64)
            keys = text.keys(masks[mask], salts[mask], bounds, pool)
            tasks = max(4 * threads, len(keys) * taxa // _COMPARISONS_PER_TASK)
            free: SimpleQueue[Ints] = SimpleQueue()
            for own in sums:
                free.put(own)
            pieces = text.split(keys, tasks)
            for piece, _ in enumerate(pool.map(partial(text.count, masks[mask], free), pieces)):
                percent = 100 * (done + piece / len(pieces)) / (len(masks) * passes)
                monitor.progress("Matching spaced words", int(percent), 100)
            state = {"done": done + 1, "totals": state["totals"] + sums.sum(axis=0)}
            monitor.save("spaced", state)
    monitor.progress("Matching spaced words", 100, 100)
    totals: Ints = state["totals"]
    return totals


def _sampling(sequences: Sequences, masks: int, sketch: int) -> tuple[float, int]:
    """The share of the words that is used, and the passes that each mask takes."""
    share = min(sketch / (masks * typical_length(sequences)), 1.0)
    return share, max(math.ceil(sequences.lengths.sum() * share / _KEYS_PER_PASS), 1)


@dataclass(frozen=True, eq=False)
class _Text:
    """The joined sequences, the layout of their windows' keys, and how matches are scored."""

    codes: Codes
    starts: Ints
    place_bits: int
    low_bits: int
    scores: Ints
    threshold: int

    @classmethod
    def of(cls, sequences: Sequences, threshold: int) -> "_Text":
        alphabet = sequences.alphabet
        scores = score_matrix(_MATRIX[alphabet.kind], alphabet.states)
        place_bits = int(sequences.lengths.max() + 8).bit_length() + 1
        low_bits = place_bits + sequences.num_taxa.bit_length()
        return cls(*sequences.joined(8), place_bits, low_bits, scores, threshold)

    def keys(self, cares: Ints, salt: Any, bounds: Hashes, pool: ThreadPoolExecutor) -> Hashes:
        """The sorted keys of all windows whose hashes are within `bounds`."""
        from heterotree.kernels.spaced import window_keys

        def scan(place: tuple[int, int]) -> Hashes:
            taxon, first = place
            row = self.codes[self.starts[taxon] : self.starts[taxon + 1]]
            chunk, base = row[first : first + _CHUNK + cares[-1]], taxon << self.place_bits
            out, states = np.empty(len(chunk), np.uint64), len(self.scores)
            count = window_keys(
                chunk, states, cares, salt, bounds, self.low_bits, base + 2 * first, out
            )
            return out[:count].copy()

        windows = (np.diff(self.starts) - cares[-1]).tolist()
        places = [(taxon, at) for taxon, n in enumerate(windows) for at in range(0, n, _CHUNK)]
        keys = np.concatenate([np.empty(0, np.uint64), *pool.map(scan, places)])
        keys.sort()
        return keys

    def split(self, keys: Hashes, pieces: int) -> list[Hashes]:
        """Pieces that keep the windows of each word together."""
        low = np.uint64(self.low_bits)
        firsts = keys[:: len(keys) // pieces + 1] >> low << low
        return np.split(keys, np.searchsorted(keys, firsts[1:]))

    def count(self, cares: Ints, free: "SimpleQueue[Ints]", keys: Hashes) -> None:
        """Add to one of the totals that no other thread is using."""
        from heterotree.kernels.spaced import count_matches, work_space

        is_space = np.zeros(cares[-1] // 8 * 8 + 8, np.uint8)
        is_space[np.delete(np.arange(cares[-1] + 1), cares)] = 255
        spaces = is_space.view(np.uint64)
        layout = (self.low_bits, self.place_bits, self.codes, self.starts)
        work = work_space(keys, self.low_bits, len(self.starts), spaces, len(self.scores) == 4)
        totals = free.get()
        try:
            count_matches(keys, *layout, cares, spaces, self.scores, self.threshold, work, totals)
        finally:
            free.put(totals)
