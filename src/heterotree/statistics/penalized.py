"""Ages and rates that maximise a penalised likelihood (Sanderson 2002).

The changes on a branch are Poisson with mean rate x time. The penalty is `smoothing` times the
squared differences between the logarithms of each branch's rate and its parent's, plus the
variance of those at the root. On logarithms it does not depend on the unit of time.

Newton's method runs inside logarithmic barriers, which keep every node below its parent and within
its bounds. The Hessian follows the tree, so in postorder it is factorised in linear time.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from heterotree.data.arrays import Bools, Floats
from heterotree.statistics.ages import Bounds, durations, rough_heights

_MAX_STEPS = 400


@dataclass(frozen=True, eq=False)
class Dating:
    """By node. A rate is in changes per unit of time; the root has the mean of its branches'."""

    ages: Floats
    log_rates: Floats
    converged: bool = True
    log_curvature: float = 0.0  # the log determinant of the Hessian, after `solve`

    def stretched(self, factor: float) -> "Dating":
        return Dating(self.ages * factor, self.log_rates - np.log(factor), self.converged)


class PenalizedLikelihood:
    """`counts` has the changes on the branch above each node but the root.

    A barrier's strength counts as so many more changes on every branch.
    """

    def __init__(self, bounds: Bounds, counts: Floats) -> None:
        self.bounds, self.counts, tree = bounds, counts, bounds.tree
        self._parent, self._branches = tree.parent[:-1], tree.root
        basal = self._parent == tree.root
        self._shares = np.where(basal, 1 / basal.sum(), 1.0)
        # The variables go node by node: the log rate, then the age unless it is fixed.
        self._free = bounds.low < bounds.high
        self._rate = np.arange(tree.num_nodes) + np.cumsum(self._free) - self._free
        self._age = np.where(self._free, self._rate + 1, -1)
        self._size = tree.num_nodes + int(self._free.sum())
        # A gap is a difference that must stay positive: a branch's time, or the room to a bound.
        # Its ends are nodes, or -1 for the bound. An inner node's least age of 0 needs none.
        has_floor = (bounds.low > 0) | (np.arange(tree.num_nodes) < tree.num_tips)
        floors = np.flatnonzero(self._free & has_floor)
        caps = np.flatnonzero(self._free & (bounds.high < np.inf))
        self._upper = np.concatenate([self._parent, floors, np.full(len(caps), -1)])
        self._lower = np.concatenate([np.arange(tree.root), np.full(len(floors), -1), caps])
        self._offset = np.concatenate([np.zeros(tree.root), -bounds.low[floors], bounds.high[caps]])
        self._index_hessian()

    def start(self) -> Dating:
        tree = self.bounds.tree
        ages = self.bounds.inside(rough_heights(tree, np.append(self.counts + 0.1, 0)))
        rate = (self.counts + 0.1).sum() / durations(tree, ages)[:-1].sum()
        return Dating(ages, np.full(tree.num_nodes, np.log(rate)))

    def expected(self, at: Dating) -> Floats:
        """The mean number of changes on each branch."""
        return np.exp(at.log_rates[:-1]) * (at.ages[self._parent] - at.ages[:-1])

    def roughness(self, at: Dating) -> float:
        return float(self._shares @ (at.log_rates[:-1] - at.log_rates[self._parent]) ** 2)

    def solve(
        self, at: Dating, smoothing: float, barriers: tuple[float, ...], seen: Bools | None = None
    ) -> Dating:
        """Climb under each of the `barriers` in turn. Only `seen` branches count (default all)."""
        exposure = np.ones(self._branches) if seen is None else seen.astype(float)
        pressures, converged = None, False
        for barrier in barriers:
            weights = np.full(len(self._offset), barrier)
            weights[: self._branches] += self.counts * exposure
            terms = _Terms(weights, exposure, smoothing * self._shares)
            pressures = weights / self._gaps(at.ages) if pressures is None else pressures
            at, pressures, converged = self._climb(at, pressures, terms, barrier / 10)
        return Dating(at.ages, at.log_rates, converged, float(np.log(np.abs(self._pivots)).sum()))

    def _climb(
        self, at: Dating, pressures: Floats, terms: "_Terms", tolerance: float
    ) -> tuple[Dating, Floats, bool]:
        """`pressures` are the dual variables, which at the peak equal weights / gaps."""
        loss = self._loss(at, terms)
        for _ in range(_MAX_STEPS):
            gaps = self._gaps(at.ages)
            balanced = terms.weights / gaps
            pressures = np.clip(pressures, balanced / 1000, balanced * 1000)
            by_age, by_rate, promised = self._newton(at, gaps, pressures, terms)
            growth = (self._gaps(by_age) - self._offset) / gaps
            step = 0.95 / max(-growth.min(), np.abs(by_rate).max() / 2, 0.95)
            for _ in range(30):
                trial = self._moved(at, step * by_age, step * by_rate, terms)
                if (new := self._loss(trial, terms)) <= loss - 1e-4 * step * promised:
                    break
                step /= 2
            else:  # rounding hides what gain is left
                return at, pressures, promised < 1e-3
            wanted = balanced - pressures * growth
            at, loss, pressures = trial, new, np.maximum(wanted, pressures / 20)
            if promised < tolerance:
                return at, pressures, True
        return at, pressures, False

    def _gaps(self, ages: Floats) -> Floats:
        padded = np.append(ages, 0.0)
        gaps: Floats = padded[self._upper] - padded[self._lower] + self._offset
        return gaps

    def _loss(self, at: Dating, terms: "_Terms") -> float:
        gaps, branches = self._gaps(at.ages), self._branches
        if gaps.min() <= 0:
            return np.inf
        # Each term is measured from its least value, so that large counts do not cost digits.
        counts, means = terms.weights[:branches], self.expected(at)
        poisson = terms.exposure * means - counts - counts * np.log(means / counts)
        jumps = at.log_rates[:-1] - at.log_rates[self._parent]
        walls = terms.weights[branches:] @ np.log(gaps[branches:])
        return float(poisson.sum() + terms.stiffness @ jumps**2 - walls)

    def _moved(self, at: Dating, by_age: Floats, by_rate: Floats, terms: "_Terms") -> Dating:
        """A step, bent to follow the valleys where rate x time stays the same."""
        means, growth = terms.exposure * self.expected(at), self._gaps(by_age) - self._offset
        growth = (growth / self._gaps(at.ages))[: self._branches]
        log_rates = at.log_rates + by_rate
        log_rates[:-1] += (growth - np.log1p(growth)) * means / (means + 6 * terms.stiffness)
        moved = Dating(at.ages + by_age, log_rates)
        total = terms.weights[: self._branches].sum() / (terms.exposure @ self.expected(moved))
        return Dating(moved.ages, log_rates + np.log(total))

    def _index_hessian(self) -> None:
        """Where the entries that `_newton` lists go in the sparse matrix."""
        age, rate, above = np.append(self._age, -1), self._rate[:-1], self._rate[self._parent]
        upper, lower, count = age[self._upper], age[self._lower], self._branches
        squares = [rate, above, upper, lower]
        firsts, seconds = [rate, upper, rate, rate], [above, lower, upper[:count], lower[:count]]
        rows = np.concatenate(squares + firsts + seconds)
        columns = np.concatenate(squares + seconds + firsts)
        self._used = (rows >= 0) & (columns >= 0)
        cells, self._cell = np.unique(
            (columns * self._size + rows)[self._used], return_inverse=True
        )
        starts = np.searchsorted(cells, np.arange(self._size + 1) * self._size)
        self._matrix = sparse.csc_array((np.zeros(len(cells)), cells % self._size, starts))

    def _newton(
        self, at: Dating, gaps: Floats, pressures: Floats, terms: "_Terms"
    ) -> tuple[Floats, Floats, float]:
        """The step in the ages and in the log rates, and twice the gain that it promises."""
        count, nodes = self._branches, len(at.ages)
        rates = np.pad(terms.exposure * np.exp(at.log_rates[:-1]), (0, len(gaps) - count))
        means, ties = (rates * gaps)[:count], 2 * terms.stiffness
        strain = ties * (at.log_rates[:-1] - at.log_rates[self._parent])
        by_gap = terms.weights / gaps - rates
        slope = np.zeros(self._size + 1)  # the last entry takes what belongs to fixed ages
        slope[self._rate] = np.bincount(self._parent, strain, nodes)
        slope[self._rate[:-1]] += terms.weights[:count] - means - strain
        by_node = np.bincount(self._upper + 1, by_gap, nodes + 1)
        slope[self._age] = (by_node - np.bincount(self._lower + 1, by_gap, nodes + 1))[1:]
        # The true curvature if it is positive definite; else the expected one, which always is.
        for pressure, damping in ((pressures, 1e-14), (np.maximum(pressures, rates), 1e-11)):
            bend = pressure / gaps
            crosses = [-ties, -bend, rates[:count], -rates[:count]]
            squares = [means + ties, ties, bend, bend]
            entries = np.concatenate([each * (1 + damping) for each in squares] + crosses + crosses)
            self._matrix.data[:] = np.bincount(self._cell, entries[self._used])
            factors = splu(self._matrix, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)
            self._pivots = factors.U.diagonal()
            if (self._pivots > 0).all():
                break
        move = np.append(factors.solve(slope[:-1]), 0.0)
        return move[self._age], move[self._rate], float(slope @ move)


@dataclass(frozen=True, eq=False)
class _Terms:
    weights: Floats  # of the logarithm of each gap
    exposure: Floats  # 1 for a branch whose changes are seen, else 0
    stiffness: Floats  # of the tie between each branch's log rate and its parent's
