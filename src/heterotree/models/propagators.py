"""From a process to transition matrices, and the gradient back again."""

import copy

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.models.process import Process


class Spectrum:
    """A process in the form P(t) = I + vectors diag(expm1(values t)) inverse.

    Arrays are indexed by (group, class, ...), and `values` includes each class's rate.
    """

    def __init__(self, process: Process) -> None:
        self.process = process
        root = np.sqrt(process.stationary)[..., None]
        values, basis = np.linalg.eigh(root * process.generators / root.swapaxes(-1, -2))
        values[..., -1] = 0.0  # the stationary mode, which rounding would let drift
        self.values = values * process.rates[:, None]
        shape = (*self.values.shape, values.shape[-1])
        self.vectors = np.broadcast_to(basis / root, shape)
        self.inverse = np.broadcast_to((basis * root).swapaxes(-1, -2), shape)

    def of_classes(self, classes: slice, weights: Floats) -> "Spectrum":
        """Some classes that share one generator, with new weights."""
        process, one, part = self.process, slice(classes.start, classes.start + 1), copy.copy(self)
        shared = process.generators[:, one], process.stationary[:, one], process.root[one]
        part.process = Process(*shared, process.rates[classes], weights)
        part.values, part.vectors = self.values[:, classes], self.vectors[:, classes]
        part.inverse = self.inverse[:, classes]
        return part

    def transitions(self, lengths: Floats, groups: Ints) -> Floats:
        """P[branch, class, from, to]."""
        decay = np.expm1(self.values[groups] * lengths[:, None, None])
        change: Floats = (self.vectors[groups] * decay[..., None, :]) @ self.inverse[groups]
        return change + np.eye(change.shape[-1])

    def generator_gradient(self, by_transition: Floats, lengths: Floats, groups: Ints) -> Floats:
        """Carry d lnL / d P[branch, class] back to the process's generators."""
        left, right = self.vectors.swapaxes(-1, -2), self.inverse.swapaxes(-1, -2)
        pick = groups if len(left) > 1 else slice(None)
        z = self.values[groups] * lengths[:, None, None]
        # Divided differences of exp, in a form that holds where eigenvalues meet.
        gap = -np.abs(z[..., :, None] - z[..., None, :]) - 1e-300
        grown = np.exp(z) * (lengths[:, None] * self.process.rates)[..., None]
        each = left[pick] @ by_transition @ right[pick]
        each *= np.maximum(grown[..., :, None], grown[..., None, :])
        each *= np.expm1(gap) / gap
        if self.process.generators.shape[1] == 1:
            each, left, right = each.sum(1, keepdims=True), left[:, :1], right[:, :1]
        by_group = np.zeros(left.shape)
        order = np.argsort(groups, kind="stable")
        present, starts = np.unique(groups[order], return_index=True)
        by_group[present] = np.add.reduceat(each[order], starts)
        gradient: Floats = right @ by_group @ left
        return gradient
