"""How well chains mix and agree on numbers: effective sizes, R-hat and rel_diff.

A chain is an array with a row for each sample and a column for each quantity. Effective size and
R-hat follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from heterotree.data.arrays import Bools, Floats

# Each half of a chain needs two samples to have a variance.
MIN_SAMPLES = 4
# Columns are transformed in groups of about this many values, to bound the memory.
_VALUES_AT_ONCE = 1 << 20


def effective_size(series: ArrayLike) -> Floats:
    """The bulk effective size of each column of one chain, or of a single series.

    Values are replaced by normal scores of their ranks, the halves of the chain are compared, and
    autocorrelations are summed by Geyer's initial monotone sequence. A constant column gets the
    number of samples, and so does every column of a chain too short to tell.
    """
    values = np.asarray(series)
    columns = values[:, None] if values.ndim == 1 else values
    sizes = np.full(columns.shape[1], float(len(columns)))
    if len(columns) >= MIN_SAMPLES:
        step = max(1, _VALUES_AT_ONCE // len(columns))
        for start in range(0, len(sizes), step):
            parts = halves(columns[:, start : start + step].astype(np.float64)[None])
            moving = np.flatnonzero(varies(parts))
            parts = parts[..., moving]
            # Ranking two values only shifts and scales them.
            scores = parts if values.dtype == bool else _normal_scores(parts)
            sizes[start + moving] = _geyer_size(scores)
    return sizes.reshape(values.shape[1:])


def windowed_size(chain: Floats) -> Floats:
    """tracecomp's effective size: autocorrelations to half the chain, under a Tukey window."""
    count = len(chain)
    covariance = _autocovariance(chain[None])[: count // 2]
    window = 1 + np.cos(2 * np.pi * np.arange(1, count // 2) / count)
    variance = np.where(varies(chain[None]), covariance[0], np.inf)
    sizes: Floats = count / np.maximum(1, 1 + window @ covariance[1:] / variance)
    return sizes


def split_rhat(chains: Floats) -> Floats:
    """Rank-normalised split R-hat of (chains, samples, columns): the worse of bulk and tails."""
    parts = halves(chains)
    folded = np.abs(parts - np.median(parts, axis=(0, 1)))
    return np.maximum(_rhat(_normal_scores(parts)), _rhat(_normal_scores(folded)))


def relative_difference(chains: Floats) -> Floats:
    """tracecomp's rel_diff: the widest gap between chain means, over their mean deviation."""
    gap = np.ptp(chains.mean(axis=1), axis=0)
    return _ratio(gap, chains.std(axis=1, ddof=1).mean(axis=0), chains, if_constant=0)


def halves(chains: Floats) -> Floats:
    """Twice the chains at half the length. An odd sample in the middle is dropped."""
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, chains.shape[1] - half :]])


def varies(chains: Floats) -> Bools:
    """Which columns of (chains, samples, columns) hold more than one value, rounding aside."""
    moving: Bools = np.ptp(chains, axis=(0, 1)) > 1e-12 * np.abs(chains).max(axis=(0, 1)) + 1e-100
    return moving


def _rhat(chains: Floats) -> Floats:
    count = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    total = within * (count - 1) / count + chains.mean(axis=1).var(axis=0, ddof=1)
    return np.sqrt(_ratio(total, within, chains, if_constant=1))


def _ratio(between: Floats, within: Floats, chains: Floats, if_constant: float) -> Floats:
    """Infinite where each chain keeps to one value but the chains differ."""
    moving = np.any([varies(chain[None]) for chain in chains], axis=0)
    ratio = np.where(varies(chains), np.inf, if_constant)
    np.divide(between, within, out=ratio, where=moving)
    return ratio


def _geyer_size(chains: Floats) -> Floats:
    count, total = chains.shape[1], chains.shape[0] * chains.shape[1]
    covariance = _autocovariance(chains)
    variance = covariance[0] + chains.mean(axis=1).var(axis=0, ddof=1)
    correlation = 1 - (covariance[0] * count / (count - 1) - covariance) / variance
    correlation[0] = 1
    lags = 2 * max((count - 1) // 2, 1)
    even = correlation[0:lags:2]
    pairs = even + correlation[1:lags:2]
    # The sum runs to the first pair that is not positive, which adds only its even lag.
    kept = np.logical_and.accumulate(pairs > 0)
    kept[-1] = False
    last = even[kept.sum(axis=0), np.arange(even.shape[1])]
    time = 2 * (np.minimum.accumulate(pairs) * kept).sum(axis=0) - 1 + np.maximum(last, 0)
    sizes: Floats = total / np.maximum(time, 1 / math.log10(total))
    return sizes


def _autocovariance(chains: Floats) -> Floats:
    """(lags, columns), averaged over the chains, with the number of samples as the divisor."""
    count = chains.shape[1]
    padded = 1 << (2 * count - 1).bit_length()
    centred = np.ascontiguousarray((chains - chains.mean(axis=1, keepdims=True)).swapaxes(1, 2))
    spectrum = np.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    covariance: Floats = np.fft.irfft(power, padded)[:, :count].T / count
    return covariance


def _normal_scores(chains: Floats) -> Floats:
    """Each value's rank within its column, ties averaged, as a quantile of the normal."""
    pooled = chains.reshape(chains.shape[0] * chains.shape[1], chains.shape[2])
    scores = np.empty_like(pooled)
    for column, values in enumerate(pooled.T):
        _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
        scores[:, column] = _quantiles(len(values))[2 * ties.cumsum() - ties - 1][which]
    return scores.reshape(chains.shape)


@lru_cache(maxsize=2)
def _quantiles(count: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2 and so on to `count`."""
    shares = (np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
