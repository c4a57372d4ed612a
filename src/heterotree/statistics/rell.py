"""RELL (Kishino et al. 1990): log-likelihoods summed over resampled sites, with nothing refitted.

`Rell` sums over the bootstrap's own replicates, which a search can then take up. `ResampledSums`
has the same distribution at a cost that ignores the number of sites, for tests that need 100,000
replicates of a table that is known in advance.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.statistics.resampling import Resampler
from heterotree.statistics.site_table import SiteTable

Singles = NDArray[np.float32]

_SLIGHT = 0.005  # a site's share in the variance of a tree's difference from the best
_LEAST_SITES, _MOST_SITES = 300, 1000  # really resampled
_BATCH = 500
_NORMAL_STREAM = 1  # the resampler's use for the analysis of a replicate
_BLOCK_WEIGHTS = 2**23
_KEPT_WEIGHTS = 2**26


class Rell:
    """Sums of site scores over the replicates of `resampler`.

    Weights are held in single precision, so pass differences between trees, not whole
    log-likelihoods. Those that do not fit in 256 MB are drawn again for each call.
    """

    def __init__(self, resampler: Resampler, replicates: int, pattern_of_site: Ints) -> None:
        self.resampler, self.replicates = resampler, replicates
        self._pattern_of_site = pattern_of_site
        self._blocks: dict[int, Singles] = {}

    def weights(self, replicate: int) -> Floats:
        return self.resampler.pattern_weights(self._pattern_of_site, replicate)

    def totals(self, scores: Floats) -> Singles:
        """From (row, pattern) to (row, replicate)."""
        single, patterns = scores.astype(np.float32, copy=False), scores.shape[1]
        totals = np.empty((len(scores), self.replicates), np.float32)
        step = max(_BLOCK_WEIGHTS // patterns, 1)
        for first in range(0, self.replicates, step):
            last = min(first + step, self.replicates)
            if (block := self._blocks.get(first)) is None:
                block = np.array([self.weights(r) for r in range(first, last)], np.float32)
                if last * patterns <= _KEPT_WEIGHTS:
                    self._blocks[first] = block
            totals[:, first:last] = single @ block.T
        return totals


class ResampledSums:
    """For the rows of `table` less the row `best`. Sites are drawn within each of the `parts`.

    The sites that weigh most in any comparison are really resampled. The sum over the many others,
    each of which is slight, is drawn from its normal limit. The mean and covariance are exact, and
    the skew that a few decisive sites cause is kept.
    """

    def __init__(
        self, table: SiteTable, best: int, seed: int, parts: Sequence[Ints] | None = None
    ) -> None:
        part = np.zeros(table.sites, np.int64)
        for number, members in enumerate(parts or ()):
            part[members] = number
        means, shares = _means_and_shares(table, best, part)
        count = int(np.clip(np.count_nonzero(shares > _SLIGHT), _LEAST_SITES, _MOST_SITES))
        chosen = np.zeros(table.sites, bool)
        chosen[np.argsort(-shares, kind="stable")[:count]] = True

        self.covariance, columns = np.zeros((table.rows, table.rows)), []
        for sites, block in table.blocks():
            centred = block - block[best] - means[:, part[sites]]
            self.covariance += centred @ centred.T
            columns.append(centred[:, chosen[sites]])
        scores = np.hstack(columns)
        scores -= scores.mean(1, keepdims=True)
        variances, directions = np.linalg.eigh(self.covariance - scores @ scores.T)
        left = (variances > 1e-12 * self.covariance.max()) & ~chosen.all()
        self._normal = (directions[:, left] * np.sqrt(variances[left])).T.astype(np.float32)
        self._scores = scores.T.astype(np.float32)
        self._resampler = Resampler(len(self._scores), seed, parts if chosen.all() else None)

    def deviations(self, replicates: int, scale: float = 1.0) -> Singles:
        """By replicate and row: the sum over `scale` times as many sites, less its mean."""
        sums = np.empty((replicates, len(self.covariance)), np.float32)
        rng = self._resampler.stream(round(1000 * scale), "bootstrap", _NORMAL_STREAM)
        for first in range(0, replicates, _BATCH):
            count = min(_BATCH, replicates - first)
            noise = rng.standard_normal((count, len(self._normal)), np.float32)
            sums[first : first + count] = self._resampler.scaled(first, count, scale) @ self._scores
            sums[first : first + count] += scale**0.5 * noise @ self._normal
        return sums


def _means_and_shares(table: SiteTable, best: int, part: Ints) -> tuple[Floats, Floats]:
    """Each row's mean difference in each part, and each site's greatest share of a variance."""
    sizes, base = np.maximum(np.bincount(part), 1), table[best]
    means, shares = np.empty((table.rows, len(sizes))), np.zeros(table.sites)
    for row in range(table.rows):
        differences = table[row] - base
        means[row] = np.bincount(part, differences) / sizes
        squares = (differences - means[row, part]) ** 2
        np.maximum(shares, squares / (squares.sum() + 1e-4), out=shares)
    return means, shares
