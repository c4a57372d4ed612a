"""Reversible rate matrices from exchangeabilities and frequencies, one or many at a time."""

import numpy as np

from heterotree.data.arrays import Floats


def make_generators(exchange: Floats, pi: Floats) -> Floats:
    """Q[..., i, j] = exchange[i, j] pi[..., j], scaled to one substitution per unit time at pi."""
    leaving = pi @ exchange
    generators = exchange * pi[..., None, :] - np.eye(len(exchange)) * leaving[..., None]
    scaled: Floats = generators / (leaving * pi).sum(-1)[..., None, None]
    return scaled


def pull_back(generators: Floats, pi: Floats, by_cells: Floats) -> tuple[Floats, Floats]:
    """From derivatives by the generators' cells, those by log exchangeabilities and log pi."""
    # Raising a cell lowers its row's diagonal, and shrinks all cells to keep the mean rate.
    shrink = (by_cells * generators).sum((-1, -2))[..., None] * pi
    by_logs = generators * (by_cells - (by_cells.diagonal(0, -2, -1) + shrink)[..., None])
    # The diagonal of by_logs is the effect of each frequency as a weight in the mean rate, with
    # its sign reversed; the other cells are its effect on its column.
    return by_logs, by_logs.sum(-2) - 2 * by_logs.diagonal(0, -2, -1)
