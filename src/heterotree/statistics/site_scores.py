"""Leave-one-out cross-validation (LOO-CV) and wAIC, from site likelihoods over a posterior sample.

Scores are natural logarithms per site, and higher is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from heterotree.data.arrays import Floats

LOW_ESS = 10
# The sums of 1/L and L give the scores, and those of their squares the effective sizes.
_POWERS = np.array([[-1.0], [-2.0], [1.0], [2.0]])


@dataclass(frozen=True, eq=False)
class SiteSums:
    """All that the scores need of one chain's site likelihoods L, however many samples it has."""

    count: int
    log_sums: Floats  # (4, sites): the logarithm of the sum of each of the powers of L
    mean: Floats  # of ln L
    squares: Floats  # summed squared deviations of ln L from its mean

    @classmethod
    def empty(cls, sites: int) -> "SiteSums":
        return cls(0, np.full((len(_POWERS), sites), -np.inf), np.zeros(sites), np.zeros(sites))

    def plus(self, log_likelihoods: Floats) -> "SiteSums":
        """These sums with one more sample. The variance follows Welford's recurrence."""
        count, step = self.count + 1, log_likelihoods - self.mean
        return SiteSums(
            count,
            np.logaddexp(self.log_sums, _POWERS * log_likelihoods),
            self.mean + step / count,
            self.squares + step * step * (self.count / count),
        )


class Summary(TypedDict):
    """`score` includes the correction for `bias`. `se` comes from the spread over sites, and
    `chain_se` from that over chains. `low_ess` is the share of sites below `LOW_ESS`.
    """

    score: float
    se: float | None
    bias: float | None
    chain_se: float | None
    mean_ess: float
    low_ess: float


@dataclass(frozen=True, eq=False)
class Score:
    """`sites` and `ess` have a value for each site, averaged over the chains."""

    sites: Floats
    ess: Floats
    summary: Summary


def loo(chains: Sequence[SiteSums]) -> Score:
    """The harmonic mean of a site's likelihood is its probability given all other sites."""
    scores = np.array([np.log(chain.count) - chain.log_sums[0] for chain in chains])
    ess = np.exp([2 * chain.log_sums[0] - chain.log_sums[1] for chain in chains])
    return _combine(scores, ess, -_log_bias(scores))


def waic(chains: Sequence[SiteSums]) -> Score:
    """The logarithm of a site's mean likelihood, less the variance of its log-likelihood."""
    fits = np.array([chain.log_sums[2] - np.log(chain.count) for chain in chains])
    penalties = np.array([chain.squares / (chain.count - 1) for chain in chains])
    ess = np.exp([2 * chain.log_sums[2] - chain.log_sums[3] for chain in chains])
    return _combine(fits - penalties, ess, _log_bias(fits))


def standard_error(values: Floats) -> float | None:
    """That of the mean. One value has none."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None


def _log_bias(logs: Floats) -> Floats:
    """The logarithm of a noisy mean is too low by half its variance, which chains reveal."""
    bias: Floats = -logs.var(axis=0, ddof=1) / 2 if len(logs) > 1 else np.zeros(logs.shape[1])
    return bias


def _combine(scores: Floats, ess: Floats, bias: Floats) -> Score:
    sites = scores.mean(axis=0) - bias
    summary: Summary = {
        "score": float(sites.mean()),
        "se": standard_error(sites),
        "bias": float(bias.mean()) if len(scores) > 1 else None,
        "chain_se": standard_error(scores.mean(axis=1)),
        "mean_ess": float(ess.mean()),
        "low_ess": float((ess < LOW_ESS - 1e-9).mean()),
    }
    return Score(sites, ess.mean(axis=0), summary)
