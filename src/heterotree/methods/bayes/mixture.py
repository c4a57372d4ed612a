"""The substitution process of a chain: profiles, which site has which, and exchangeabilities."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels.eigensystems import eigensystems
from heterotree.models.bayesian import BayesModel
from heterotree.models.process import Process

# Eigenvectors are scaled by the root of each frequency, which must stay within float32's range.
LEAST_FREQUENCY = 1e-11


@cache
def pairs_of(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.triu_indices(size, 1)
    return rows, columns


def exchange_matrix(model: BayesModel, exchange: Floats) -> Floats:
    """The exchangeability of each pair of states, with zeros on the diagonal."""
    size = model.alphabet.size
    matrix, (rows, columns) = np.zeros((size, size)), pairs_of(size)
    matrix[rows, columns] = matrix[columns, rows] = exchange[model.ties]
    return matrix


def mixture_process(profiles: Floats, matrix: Floats, rates: Floats, weights: Floats) -> Process:
    """A class for each profile and rate, the rate changing fastest. Nothing is normalised."""
    each = np.maximum(profiles, LEAST_FREQUENCY)
    each /= each.sum(axis=1, keepdims=True)
    generators = matrix * each[:, None, :]
    generators -= generators.sum(axis=2)[..., None] * np.eye(each.shape[1])
    return Process(generators[None], each[None], each, np.tile(rates, len(profiles)), weights)


@dataclass(frozen=True, eq=False)
class Mixture:
    """`allocation` is in the order of `Sites`. Between moves, every component has a site."""

    model: BayesModel
    profiles: Floats
    allocation: NDArray[np.int32]
    exchange: Floats  # by class of pairs
    matrix: Floats  # the same, from `exchange_matrix`
    base: Floats
    concentration: float

    def with_profiles(self, profiles: Floats, allocation: NDArray[np.int32]) -> "Mixture":
        rest = self.exchange, self.matrix, self.base, self.concentration
        return Mixture(self.model, profiles, allocation, *rest)

    def with_exchange(self, exchange: Floats) -> "Mixture":
        return replace(self, exchange=exchange, matrix=exchange_matrix(self.model, exchange))

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.allocation, minlength=len(self.profiles))

    @cached_property
    def speed(self) -> float:
        """Substitutions per unit of raw length, averaged over components as PhyloBayes does."""
        speeds = (self.profiles @ self.matrix * self.profiles).sum(axis=1)
        return max(float(speeds @ (self.sizes + 1) / (self.sizes + 1).sum()), 1e-30)

    @cached_property
    def table(self) -> NDArray[Any]:
        """A row for each component, with the parts that `kernels.opcodes` lists."""
        if self.model.is_f81:
            return np.concatenate([self.profiles, np.zeros((len(self.profiles), 1))], axis=1)
        return np.asarray(eigensystems(np.maximum(self.profiles, LEAST_FREQUENCY), self.matrix))
