"""What a chain will take in time and memory. Nothing here loads Numba."""

from heterotree.data.alignment import Alignment
from heterotree.models.bayesian import BayesModel


def estimate(alignment: Alignment, model: BayesModel) -> tuple[float, float]:
    """Rough seconds per cycle on one core with AVX-512, and megabytes per chain."""
    size, cells = model.alphabet.size, alignment.codes.size
    rows = min(size, 7) + 4 if model.is_f81 else size * (size + 12) / 2.5
    seconds = 0.004 + cells * (model.classes + 1) * rows * 3.5e-9
    return seconds, 250 + (8 * cells + 30 * size * alignment.num_sites) / 1e6
