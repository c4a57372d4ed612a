"""The eigensystems that engines run on, and the way back from them to a process."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels import spectra
from heterotree.kernels.compiler import VECTOR_BYTES
from heterotree.models.partitioned import JointProcess
from heterotree.models.process import Process
from heterotree.models.propagators import Spectrum

_LANES = VECTOR_BYTES // 8


class JointSpectrum(Spectrum):
    """A spectrum for each part. `values` are the largest part's, to tell what a sweep takes."""

    def __init__(self, process: JointProcess) -> None:
        self.process = process  # type: ignore[assignment]
        self.parts, self.fits_matrix = list(map(make_spectrum, process.parts)), process.fits_matrix
        self.values = max(self.parts, key=lambda part: part.entries).values


def make_spectrum(process: Process | JointProcess) -> Spectrum:
    if isinstance(process, JointProcess):
        return JointSpectrum(process)
    return Spectrum(process, _decompose)


def _decompose(generators: Floats, roots: Floats) -> tuple[Floats, Floats, Floats]:
    """Several times quicker than LAPACK, whether the matrices are small or many."""
    size = roots.shape[-1]
    values, (vectors, inverse) = np.empty(roots.shape), np.empty((2, *generators.shape))
    space = np.empty((2 * size * size + 1) * _LANES)
    spectra.decompose(np.ascontiguousarray(generators), roots, space, values, vectors, inverse)
    return values, vectors, inverse


def eigenvectors(spectrum: Spectrum) -> tuple[Floats, Floats]:
    """The vectors and their inverse by (group, profile), laid out as the kernels need."""
    return np.ascontiguousarray(spectrum.right), np.ascontiguousarray(spectrum.left)


def process_gradient(
    spectrum: Spectrum, by_transition: Floats, lengths: Floats, groups: Ints
) -> tuple[Floats, Floats]:
    """From d lnL / d P[branch, class], those by the generators and by the root's frequencies.

    The first branch is the one that leads to the root.
    """
    process, size = spectrum.process, by_transition.shape[-1]
    by_generators, by_log_root = np.zeros(process.generators.shape), np.zeros(process.root.shape)
    z = spectrum.values[groups] * lengths[:, None, None]
    spectra.carry_back(
        by_transition,
        lengths,
        groups,
        z,
        np.exp(z),
        process.rates,
        *eigenvectors(spectrum),
        np.zeros((5, size, size + -size % _LANES)),
        by_generators,
        by_log_root,
    )
    return by_generators, by_log_root / process.root
