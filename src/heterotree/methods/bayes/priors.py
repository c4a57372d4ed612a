"""The prior on branch lengths."""

import math

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.methods.bayes.mixture import Mixture
from heterotree.models.bayesian import HYPERPRIOR_RATE, LONGEST


def draw_length_rate(lengths: Floats, mixture: Mixture, rng: np.random.Generator) -> float:
    """The rate of the exponential prior on raw lengths. It is drawn afresh for each use."""
    if mixture.model.branch_mean is not None:
        return mixture.speed / mixture.model.branch_mean
    return float(rng.standard_gamma(len(lengths)) / (HYPERPRIOR_RATE + lengths.sum()))


def log_length_prior(lengths: Floats, mixture: Mixture) -> float:
    """Up to a constant, with that rate integrated out. Entry 0 of `lengths` is no branch."""
    if lengths.max() > LONGEST:
        return -math.inf
    if mixture.model.branch_mean is None:
        return -len(lengths) * math.log(HYPERPRIOR_RATE + lengths.sum())
    rate = mixture.speed / mixture.model.branch_mean
    return (len(lengths) - 1) * math.log(rate) - rate * float(lengths.sum())


def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    return bool(-rng.standard_exponential() < log_ratio)
