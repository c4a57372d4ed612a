"""Counts of states in a matrix of codes (taxon, site). Codes from `states` up are missing."""

from typing import Any

import numpy as np

from heterotree.kernels.compiler import kernel


@kernel
def count_states(codes: Any, states: int) -> tuple[Any, Any]:
    """Counts by (taxon, state) and by (site, state)."""
    taxa, sites = codes.shape
    by_taxon = np.zeros((taxa, states + 1), np.int64)
    by_site = np.zeros((sites, states + 1), np.int32)
    for taxon in range(taxa):
        for site in range(sites):
            state: Any = min(np.int64(codes[taxon, site]), states)
            by_taxon[taxon, state] += 1
            by_site[site, state] += 1
    return by_taxon[:, :states], by_site[:, :states]
