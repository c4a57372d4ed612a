"""From a process to transition matrices."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.models.process import Process

Eigensystems = tuple[Floats, Floats, Floats]  # values, right vectors, left vectors


def _decompose(generators: Floats, roots: Floats) -> Eigensystems:
    """`roots` are the square roots of the stationary frequencies."""
    root = roots[..., None]
    values, basis = np.linalg.eigh(root * generators / root.swapaxes(-1, -2))
    values[..., -1] = 0.0  # the stationary mode, which rounding would let drift
    return values, basis / root, (basis * root).swapaxes(-1, -2)


class Spectrum:
    """A process in the form P(t) = I + vectors diag(expm1(values t)) inverse.

    Those three are indexed by (group, class, ...), and `values` includes each class's rate.
    `right` and `left` are the same vectors and inverse by (group, profile, ...).
    """

    def __init__(
        self, process: Process, decompose: Callable[[Floats, Floats], Eigensystems] = _decompose
    ) -> None:
        self.process = process
        values, self.right, self.left = decompose(process.generators, np.sqrt(process.stationary))
        groups, profiles, size = values.shape
        scaled = values[:, :, None] * process.rates.reshape(profiles, -1, 1)
        self.values: Floats = scaled.reshape(groups, -1, size)

    @cached_property
    def vectors(self) -> Floats:
        return self._by_class(self.right)

    @cached_property
    def inverse(self) -> Floats:
        return self._by_class(self.left)

    @property
    def entries(self) -> int:
        """Those of one branch's transition matrices."""
        return int(self.values[0].size * self.values.shape[-1])

    def _by_class(self, array: Floats) -> Floats:
        classes, profiles = len(self.process.rates), array.shape[1]
        if profiles in (1, classes):
            return np.broadcast_to(array, (len(array), classes, *array.shape[2:]))
        return array.repeat(classes // profiles, axis=1)

    def of_profile(self, profile: int) -> "Spectrum":
        """The classes of one profile, whose weights then add up to 1."""
        process, part = self.process, object.__new__(Spectrum)
        one, run = slice(profile, profile + 1), len(process.rates) // len(process.root)
        classes = slice(profile * run, (profile + 1) * run)
        shared = process.generators[:, one], process.stationary[:, one], process.root[one]
        weights = process.weights[classes]
        part.process = Process(*shared, process.rates[classes], weights / weights.sum())
        part.values = self.values[:, classes]
        part.right, part.left = self.right[:, one], self.left[:, one]
        return part

    def transitions(self, lengths: Floats, groups: Ints) -> Floats:
        """P[branch, class, from, to]."""
        decay = np.expm1(self.values[groups] * lengths[:, None, None])
        change: Floats = (self.vectors[groups] * decay[..., None, :]) @ self.inverse[groups]
        return change + np.eye(change.shape[-1])
