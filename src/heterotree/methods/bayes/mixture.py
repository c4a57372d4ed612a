"""The substitution process of a chain: profiles, which site has which, and exchangeabilities."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels import opcodes as op
from heterotree.models.bayesian import BayesModel

# Eigenvectors are scaled by the root of each frequency, which must stay within float32's range.
LEAST_FREQUENCY = 1e-11


@cache
def pairs_of(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.triu_indices(size, 1)
    return rows, columns


@dataclass(frozen=True, eq=False)
class Mixture:
    """`allocation` is in the order of `Sites`. Between moves, every component has a site."""

    model: BayesModel
    profiles: Floats
    allocation: NDArray[np.int32]
    exchange: Floats  # by class of pairs
    base: Floats
    concentration: float

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.allocation, minlength=len(self.profiles))

    @cached_property
    def matrix(self) -> Floats:
        """The exchangeabilities, with zeros on the diagonal."""
        size = self.model.alphabet.size
        matrix, (rows, columns) = np.zeros((size, size)), pairs_of(size)
        matrix[rows, columns] = matrix[columns, rows] = self.exchange[self.model.ties]
        return matrix

    @cached_property
    def speed(self) -> float:
        """Substitutions per unit of raw length, averaged over components as PhyloBayes does."""
        speeds = (self.profiles @ self.matrix * self.profiles).sum(axis=1)
        return max(float(speeds @ (self.sizes + 1) / (self.sizes + 1).sum()), 1e-30)

    @cached_property
    def table(self) -> NDArray[Any]:
        """A row for each component, with the parts that `kernels.opcodes` lists."""
        count, size = self.profiles.shape
        if self.model.is_f81:
            return np.concatenate([self.profiles, np.zeros((count, 1))], axis=1)
        profiles = np.maximum(self.profiles, LEAST_FREQUENCY)
        root, exits = np.sqrt(profiles), profiles @ self.matrix
        symmetric = root[:, :, None] * self.matrix * root[:, None, :]
        symmetric.reshape(count, -1)[:, :: size + 1] = -exits
        values, vectors = np.linalg.eigh(symmetric)
        values[:, -1] = 0.0  # the stationary mode, which rounding would let drift
        width = size + -size % 4
        table = np.zeros((count, op.VECTORS + width, width))
        parts = table[:, :, :size]
        parts[:, op.PROFILE], parts[:, op.EXIT] = profiles, exits
        parts[:, op.ROOT], parts[:, op.INVERSE_ROOT] = root, 1 / root
        parts[:, op.VALUES] = np.minimum(values, 0.0)
        parts[:, op.VECTORS : op.VECTORS + size] = vectors
        return table.reshape(count, -1)
