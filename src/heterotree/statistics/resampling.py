"""Resampled data sets, as weights on the sites. Any method that can weigh sites can use them."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints

Scheme = Literal["bootstrap", "jackknife", "gene-jackknife"]

_STREAM = 0x5E5A  # keeps these random numbers apart from the others that the seed gives


def subsample(alignment: Alignment, most: int, rng: np.random.Generator) -> Alignment:
    """At most `most` of the sites, drawn without replacement and kept in their order."""
    if alignment.num_sites <= most:
        return alignment
    return alignment.take_sites(np.sort(rng.choice(alignment.num_sites, most, replace=False)))


class Resampler:
    """Replicate r of a scheme depends only on the seed, r and the parts.

    `parts` lists the sites of each partition. The bootstrap draws as many sites from each part as
    it has, with replacement. The jackknife keeps half of each part's sites, and the gene jackknife
    half of the parts. A coin rounds the half of an odd number, so every site has an even chance.
    """

    def __init__(self, num_sites: int, seed: int, parts: Sequence[Ints] | None = None) -> None:
        self.num_sites, self._seed = num_sites, seed
        listed = [np.arange(num_sites)] if parts is None else [np.sort(part) for part in parts]
        listed = sorted((part for part in listed if len(part)), key=lambda part: part[0])
        self._sites = np.concatenate(listed)
        self._sizes = np.array([len(part) for part in listed])
        self._part = np.arange(len(listed)).repeat(self._sizes)
        self._starts = self._sizes.cumsum() - self._sizes

    def stream(self, replicate: int, scheme: Scheme, use: int = 1) -> np.random.Generator:
        """Random numbers for the analysis of a replicate. Use 0 is that of its weights."""
        key = (_STREAM, get_args(Scheme).index(scheme), replicate, use)
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def weights(self, replicate: int, scheme: Scheme = "bootstrap") -> Floats:
        """How often each site occurs in the replicate."""
        rng, sizes, part = self.stream(replicate, scheme, 0), self._sizes, self._part
        if scheme == "bootstrap":
            return self._bootstrap(sizes, 1, rng).ravel().astype(float)
        if scheme == "jackknife":
            shuffled = np.argsort(part + rng.random(len(part)), kind="stable")
            chosen = shuffled[np.arange(len(part)) < (self._starts + _halves(sizes, rng))[part]]
        else:
            kept = rng.permutation(len(sizes)) < _halves(np.array([len(sizes)]), rng)
            chosen = np.flatnonzero(kept[part])
        return np.bincount(self._sites[chosen], minlength=self.num_sites).astype(float)

    def scaled(self, first: int, count: int, scale: float) -> NDArray[np.float32]:
        """(replicate, site): a batch for the multiscale bootstrap, each `scale` times as long.

        Each part's number of draws is rounded up or down at random, so that its mean is exact.
        """
        rng = self.stream(first, "bootstrap", 2 + round(1000 * scale))
        draws = (self._sizes * scale + rng.random(len(self._sizes))).astype(np.int64)
        return self._bootstrap(draws, count, rng).astype(np.float32)

    def pattern_weights(
        self, pattern_of_site: Ints, replicate: int, scheme: Scheme = "bootstrap"
    ) -> Floats:
        return np.bincount(pattern_of_site, self.weights(replicate, scheme)).astype(float)

    def _bootstrap(self, draws: Ints, count: int, rng: np.random.Generator) -> Ints:
        """(replicate, site): how often each site comes up in `draws[part]` draws from its part."""
        sizes, starts = self._sizes.repeat(draws), self._starts.repeat(draws)
        cells = self._sites[starts + (rng.random((count, len(sizes))) * sizes).astype(np.int64)]
        cells += self.num_sites * np.arange(count)[:, None]
        return np.bincount(cells.ravel(), minlength=count * self.num_sites).reshape(count, -1)


def _halves(sizes: Ints, rng: np.random.Generator) -> Ints:
    halves: Ints = (sizes + rng.integers(2, size=len(sizes))) // 2
    halves[0] += not halves.any()  # a replicate cannot be empty
    return halves
