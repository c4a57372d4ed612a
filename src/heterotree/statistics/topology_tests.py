"""Which of several trees the data reject, from their log-likelihoods at each site."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.statistics.au_test import au_test
from heterotree.statistics.rell import ResampledSums, Singles
from heterotree.statistics.site_table import SiteTable

REPLICATES = 10_000
LEVEL = 0.05
TESTS = ("bp", "kh", "sh", "au", "elw")

# Fits this close, in lnL and in the standard error of its difference, are one hypothesis.
_SAME_TOTAL, _SAME_ERROR = 0.01, 0.1


def compare_trees(
    table: SiteTable,
    totals: Floats,
    seed: int,
    *,
    replicates: int = REPLICATES,
    parts: Sequence[Ints] | None = None,
    with_au: bool = True,
) -> list[dict[str, Any]]:
    """For each row of `table`: the `TESTS`, those it is `rejected_by`, and the row it is `same_as`.

    `totals` are the rows' sums, less any penalty. Rows that cannot be told apart are tested as
    one: they get the same p-values, and equal shares of `bp` and `elw`.
    """
    # Rounding in a threaded BLAS would depend on the number of threads.
    with threadpool_limits(1, "blas"):
        sums = ResampledSums(table, int(totals.argmax()), seed, parts)
        first = _first_alike(totals, sums.covariance)
        distinct, group, copies = np.unique(first, return_inverse=True, return_counts=True)
        behind = (totals[distinct].max() - totals[distinct]).astype(np.float32)

        def totals_at(scale: float) -> Singles:
            drawn = sums.deviations(replicates, scale)[:, distinct]
            drawn -= scale * behind
            return drawn

        found = {name: np.ones(1) for name in TESTS if with_au or name != "au"}
        if len(distinct) > 1:
            resampled = totals_at(1.0)
            found |= _single_scale(resampled, behind)
            found |= {"au": au_test(resampled, totals_at)} if with_au else {}
    rejected = {name: values < LEVEL for name, values in found.items()}
    for name in ("bp", "elw"):
        rejected[name], found[name] = _outside_confidence_set(found[name]), found[name] / copies
    return [
        {
            **{name: float(values[k]) for name, values in found.items()},
            "rejected_by": [name for name in found if rejected[name][k]],
            "same_as": None if first[row] == row else int(first[row]),
        }
        for row, k in enumerate(group.tolist())
    ]


def _first_alike(totals: Floats, covariance: Floats) -> Ints:
    """For each row the first that it cannot be told from, which is most often itself."""
    variances, first = covariance.diagonal(), np.arange(len(totals))
    for row in range(len(totals)):
        errors = variances[:row] + variances[row] - 2 * covariance[row, :row]
        alike = (errors < _SAME_ERROR**2) & (np.abs(totals[:row] - totals[row]) < _SAME_TOTAL)
        first[row] = min(np.flatnonzero(alike & (first[:row] == np.arange(row))), default=row)
    return first


def _single_scale(totals: Singles, behind: Singles) -> dict[str, Floats]:
    """The tests on replicates as long as the data. `behind` is each tree's real lag."""
    best, second = np.argsort(behind, kind="stable")[:2]
    rival = np.where(np.arange(len(behind)) == best, second, best)
    centred = totals + behind  # as if all trees were equally good
    weights = np.exp(totals - totals.max(1, keepdims=True))
    return {
        "bp": np.bincount(totals.argmax(1), minlength=len(behind)) / len(totals),
        "kh": (centred[:, rival] - centred >= behind - behind[rival]).mean(0),
        "sh": (centred.max(1, keepdims=True) - centred >= behind).mean(0),
        "elw": (weights / weights.sum(1, keepdims=True)).mean(0, dtype=np.float64),
    }


def _outside_confidence_set(weights: Floats) -> Bools:
    """The set takes the trees in order of weight until it holds 1 - `LEVEL` of it."""
    ranked = np.sort(weights)[::-1]
    outside: Bools = weights < ranked[np.searchsorted(ranked.cumsum(), 1 - LEVEL)]
    return outside
