"""What a likelihood analysis returns."""

from dataclasses import dataclass, field
from typing import Any

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree

MIN_LENGTH, MAX_LENGTH = 1e-8, 10.0  # of a fitted branch; the least is reported as zero


@dataclass(frozen=True, eq=False)
class Fit:
    """An unrooted, canonical tree with the model's coordinates, scored in float64."""

    tree: Tree
    log_likelihood: float
    values: Floats
    free_parameters: int
    site_log_likelihoods: Floats
    search: dict[str, Any] = field(default_factory=dict)
