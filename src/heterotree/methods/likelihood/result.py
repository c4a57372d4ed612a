"""What a likelihood analysis returns."""

from dataclasses import dataclass, field
from typing import Any

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree

MIN_LENGTH, MAX_LENGTH = 1e-8, 10.0  # of a fitted branch; the least is reported as zero


@dataclass(frozen=True)
class Rooting:
    """The root on the branch above `node` of the fit's tree. Under +NHS the lnL is penalised."""

    node: int
    log_likelihood: float
    support: float
    tests: dict[str, Any] | None = None  # with every branch listed: the topology tests


@dataclass(frozen=True, eq=False)
class Fit:
    """A canonical tree with the model's coordinates, scored in float64.

    Under a non-homogeneous model the tree is rooted and has compositions, and its lengths are the
    model's. Otherwise it is unrooted.
    """

    tree: Tree
    log_likelihood: float
    values: Floats
    free_parameters: int
    site_log_likelihoods: Floats
    site_rates: Floats
    search: dict[str, Any] = field(default_factory=dict)
    root_gc_interval: tuple[float, float] | None = None
    rootings: tuple[Rooting, ...] = ()  # best first
    site_profiles: Floats | None = None  # under a mixture, each site's posterior mean frequencies
