"""Maximum-likelihood distances from tables of paired states, under any reversible process."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.models.process import Process
from heterotree.models.propagators import Spectrum

MAX_DISTANCE = 10.0  # a pair whose likelihood still rises here is saturated

_STEP = 0.05  # in log distance; interpolation between such points is good to about 1e-8
_STRIDE = 8  # every so many points are searched for the highest peak
_LOG_GRID = np.log(MAX_DISTANCE) - _STEP * np.arange(52 * _STRIDE, -1, -1)
_PAIRS_AT_ONCE = 2048


class PairLikelihood:
    """The log probability of each unordered pair of states, tabulated by log distance.

    A pair's log-likelihood and its derivatives are then dot products with its counts, whatever
    the number of classes.
    """

    def __init__(self, process: Process) -> None:
        spectrum, size = Spectrum(process), process.root.shape[1]
        rows, columns = np.triu_indices(size)
        alike = (rows == columns).astype(float)
        start = process.by_class().root * process.weights[:, None]
        left = (start[:, :, None] * spectrum.vectors[0]).swapaxes(1, 2)
        modes = (left[..., rows] * spectrum.inverse[0][..., columns]).reshape(-1, len(rows))
        z = np.exp(_LOG_GRID)[:, None] * np.minimum(spectrum.values[0].ravel(), 0.0)
        joint = np.expm1(z) @ modes + start.sum(0)[rows] * alike
        # States with no direct exchange are so unlikely to pair that only rounding is left.
        floor = 1e-15 * np.exp(_LOG_GRID)[:, None]
        sound, joint, decay = joint > floor, np.maximum(joint, floor), np.exp(z)
        slopes = np.where(sound, (decay * z) @ modes / joint, 1.0)
        bends = np.where(sound, (decay * (z * z + z)) @ modes / joint - slopes**2, 0.0)
        self._slopes, self._bends = _padded(slopes), _padded(bends)
        # The coarse grid, and then two columns that count the sites alike and those that differ.
        self._coarse = _padded(np.vstack([np.log(joint[::_STRIDE]), alike, 1 - alike])).T.copy()

    def distances(self, tables: Floats | Ints) -> Floats:
        """For each table (..., state, state): NaN if it is empty, and infinity if saturated."""
        flat = tables.reshape(-1, *tables.shape[-2:])
        found = np.empty(len(flat))
        for first in range(0, len(flat), _PAIRS_AT_ONCE):
            found[first : first + _PAIRS_AT_ONCE] = self._solve(flat[first:][:_PAIRS_AT_ONCE])
        return found.reshape(tables.shape[:-2])

    def _solve(self, tables: Floats | Ints) -> Floats:
        from heterotree.kernels.pair_counts import fold_tables, weigh_counts

        last, counts = len(_LOG_GRID) - 1, np.zeros((len(tables), len(self._coarse)))
        fold_tables(tables, counts)

        def at(table: Floats, points: Ints) -> Floats:
            weigh_counts(counts, table, points, sums := np.zeros(len(counts)))
            return sums

        coarse = counts @ self._coarse
        logs, same, different = coarse[:, :-2], coarse[:, -2], coarse[:, -1]
        peak = logs.argmax(1) * _STRIDE
        low = np.where(at(self._slopes, peak) > 0, peak, peak - _STRIDE).clip(0, last - _STRIDE)
        for bit in reversed(range(_STRIDE.bit_length() - 1)):
            low += (at(self._slopes, low + (1 << bit)) > 0) << bit
        slopes = at(self._slopes, low), at(self._slopes, low + 1)
        bends = _STEP * at(self._bends, low), _STEP * at(self._bends, low + 1)
        found: Floats = np.exp(_LOG_GRID[low] + _STEP * _cubic_root(*slopes, *bends))
        # On the plateau of a saturated pair, rounding would make false peaks.
        level = logs[:, -1] >= logs.max(1) * (1 + 1e-13)
        found[level & (slopes[1] > -1e-9 * (same + different))] = np.inf
        found[different == 0] = 0.0
        found[same + different == 0] = np.nan
        return found


def _padded(table: Floats) -> Floats:
    """With rows that fill whole registers of any width."""
    return np.pad(np.ascontiguousarray(table), ((0, 0), (0, -table.shape[1] % 8)))


def _cubic_root(start: Floats, end: Floats, start_slope: Floats, end_slope: Floats) -> Floats:
    """Where on [0, 1] the falling cubic with these values and slopes at its ends is zero."""
    square = 3 * (end - start) - 2 * start_slope - end_slope
    cube = 2 * (start - end) + start_slope + end_slope
    x: Floats = (start / np.maximum(start - end, 1e-200)).clip(0, 1)
    for _ in range(2):
        value = start + x * (start_slope + x * (square + x * cube))
        slope = start_slope + x * (2 * square + 3 * x * cube)
        x = (x - value / np.minimum(slope, -1e-200)).clip(0, 1)
    return x
