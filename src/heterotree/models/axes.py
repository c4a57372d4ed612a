"""Axes of composition: a few unbounded coordinates, called shifts, for a set of frequencies."""

import numpy as np

from heterotree.data.arrays import Codes, Floats

_TINY = 1e-9
# For each axis of nucleotides, which of A, C, G and T rise with it, and which move at all.
_RISES = np.array([[0.0, 1, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0]])
_MOVES = np.array([[1.0, 1, 1, 1], [1, 0, 0, 1], [0, 1, 1, 0]])


class Axes:
    """Frequencies proportional to base * exp(shifts @ directions).

    Directions `learnt` from the data are parameters, but only by the space that they span: the
    shifts take up the rest.
    """

    free_parameters = 0

    def __init__(self, base: Floats, directions: Floats, *, learnt: bool = False) -> None:
        self._log_base, self.directions = np.log(base), directions
        self.count = len(directions)
        self.free_parameters = learnt * self.count * (len(base) - 1 - self.count)

    def compositions(self, shifts: Floats) -> Floats:
        logits = self._log_base + shifts @ self.directions
        shares = np.exp(np.maximum(logits - logits.max(-1, keepdims=True), np.log(_TINY)))
        normalised: Floats = shares / shares.sum(-1, keepdims=True)
        return normalised

    def slopes(self, pi: Floats) -> Floats:
        """d log pi[..., state] / d shift[..., axis], indexed by (..., axis, state)."""
        return self.directions - (pi @ self.directions.T)[..., None]

    def project(self, pi: Floats) -> Floats:
        """The shifts whose compositions come nearest to `pi`."""
        weight = np.exp(self._log_base / 2)
        design = np.vstack([self.directions, np.ones(len(weight))]) * weight
        logs = (np.log(np.maximum(pi, _TINY)) - self._log_base) * weight
        shifts: Floats = (logs @ np.linalg.pinv(design))[..., :-1]
        return shifts


class NucleotideAxes(Axes):
    """The logit of G+C and, if there are three axes, those of A among A+T and C among C+G."""

    def __init__(self, count: int) -> None:
        self.count, self._rises, self._moves = count, _RISES[:count], _MOVES[:count]

    def compositions(self, shifts: Floats) -> Floats:
        shares = 1 / (1 + np.exp(-shifts[..., None]))
        factors = np.where(self._rises, shares, 1 - shares * self._moves)
        pi: Floats = factors[..., 0, :] / 2 if self.count == 1 else factors.prod(-2)
        return pi

    def slopes(self, pi: Floats) -> Floats:
        slopes: Floats = (self._rises - self._shares(pi)[..., None]) * self._moves
        return slopes

    def project(self, pi: Floats) -> Floats:
        shares = self._shares(np.maximum(pi, _TINY)).clip(max=1 - _TINY)
        logits: Floats = np.log(shares / (1 - shares))
        return logits

    def _shares(self, pi: Floats) -> Floats:
        """Along each axis: the share of the states that rise, among those that move."""
        shares: Floats = (pi @ self._rises.T) / (pi @ self._moves.T)
        return shares


def all_directions(size: int) -> Floats:
    """Orthonormal contrasts between the states, which reach every composition."""
    contrasts = np.tri(size - 1, size) - np.arange(1, size)[:, None] * np.eye(size - 1, size, 1)
    directions: Floats = contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)
    return directions * float(np.sqrt(size / 4))


def garp_direction(states: str) -> Floats:
    """Amino acids with G+C-rich codons against those with A+T-rich ones (Foster et al. 1997)."""
    return np.array([[((s in "GARP") - (s in "FYMINK")) / 2 for s in states]])


def learnt_directions(counts: Floats, number: int) -> Floats:
    """The directions in which the taxa's compositions differ most (correspondence analysis)."""
    counts = counts[np.lexsort(counts.T)] + 1e-3  # sorted, so that row order cannot matter
    pooled = counts.sum(0) / counts.sum()
    expected = counts.sum(1, keepdims=True) * pooled
    residuals = (counts - expected) / np.sqrt(expected + 1)
    return _signed(_principal(residuals, number) / np.sqrt(pooled + 1e-3)) / 2


def directions_within_sites(counts: Floats, number: int, codes: Codes) -> Floats:
    """The same for a mixture: each taxon is set against the very sites that it has, and a
    direction against the variation within sites. That is what can move a site's profile."""
    size, total = counts.shape[1], max(counts.sum(), 1)
    pooled = counts.sum(0) / total
    columns = np.array([(codes == state).sum(0) for state in range(size)]).T
    shares = columns / np.maximum(columns.sum(1, keepdims=True), 1)
    expected = np.array([(row < size) @ shares for row in codes])
    within = np.diag(pooled + 1e-3) + (np.outer(pooled, pooled) - columns.T @ shares / total)
    residuals = (counts - expected) / np.sqrt(counts.sum(1, keepdims=True) + 1)
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    residuals = residuals[np.lexsort(residuals.T)] @ whiten.T  # so that row order cannot matter
    directions = _signed(_principal(residuals, number) @ whiten)
    scaled: Floats = directions * (1 / np.sqrt(directions**2 @ (pooled + 1e-3)))[:, None]
    return scaled / 2


def _principal(residuals: Floats, number: int) -> Floats:
    return np.linalg.eigh(residuals.T @ residuals)[1].T[::-1][:number]


def _signed(directions: Floats) -> Floats:
    """Each with its largest entry positive."""
    largest = directions[np.arange(len(directions)), np.abs(directions).argmax(1)]
    signed: Floats = directions * np.sign(largest)[:, None]
    return signed
