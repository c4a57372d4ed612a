"""How composition varies across taxa and across sites. Ambiguous cells count as missing."""

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints


def state_counts(alignment: Alignment) -> tuple[Ints, Ints]:
    """Counts by (taxon, state) and by (site, state)."""
    from heterotree.kernels.tallies import count_states

    return count_states(np.ascontiguousarray(alignment.codes), alignment.alphabet.size)


def frequencies(counts: Ints) -> Floats:
    """Counts as shares of their last axis. An empty row stays zero."""
    shares: Floats = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return shares


def departures(by_taxon: Ints) -> Floats:
    """Each taxon's frequencies minus their unweighted mean over the taxa that have data."""
    shares, present = frequencies(by_taxon), by_taxon.any(axis=-1, keepdims=True)
    mean = shares.sum(axis=-2, keepdims=True) / np.maximum(present.sum(axis=-2, keepdims=True), 1)
    return np.where(present, shares - mean, 0.0)


def squared_departures(by_taxon: Ints) -> Floats:
    """For each taxon, the squared distance of its composition from the mean."""
    squares: Floats = np.square(departures(by_taxon)).sum(axis=-1)
    return squares


def chi_square(by_taxon: Ints) -> float:
    """Pearson's statistic of the table. Taxa are related, so its null must be simulated."""
    expected = np.outer(by_taxon.sum(axis=1), frequencies(by_taxon.sum(axis=0)))
    used = expected > 0
    return float((np.square(by_taxon - expected)[used] / expected[used]).sum())


def composition_statistics(by_taxon: Ints, by_site: Ints) -> dict[str, float]:
    """Foster's chi-square, and the posterior predictive statistics of PhyloBayes."""
    squares = squared_departures(by_taxon)[by_taxon.any(axis=1)]
    profiles = frequencies(by_site[by_site.any(axis=1)])
    return {
        "chi2": chi_square(by_taxon),
        "mean": float(squares.mean()),
        "max": float(squares.max()),
        "div": np.count_nonzero(profiles) / len(profiles),
        "conv": float(np.square(profiles).sum()) / len(profiles),
        "var": float(profiles.var(axis=0).mean()),
    }
