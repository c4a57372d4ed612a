"""Random trees, and the checking of their options."""

import numpy as np

from heterotree.api.inputs import check_count, check_number
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.runs.identity import check_seed
from heterotree.statistics.birth_death import BirthDeath, matching_birth_rate

MAX_TAXA = 100_000
MAX_RATE = 300.0
MEAN_LENGTH = 0.1


def random_tree(
    taxa: int,
    *,
    birth: float | None = None,
    death: float | None = None,
    sampling: float | None = None,
    clock_deviation: float | None = None,
    height: float | None = None,
    mean_length: float | None = None,
    seed: int | None = None,
) -> Tree:
    """A rooted birth-death tree of `taxa` tips: the first that `simulate` draws with this seed.

    `birth` and `death` are rates per lineage, with the age of the root as the unit of time, and
    `sampling` is the share of living species that the tree holds. By default nothing dies, all
    are sampled, and `birth` is such that `taxa` tips are expected. Each branch is stretched by
    1 + `clock_deviation` * X, with X standard exponential. The tree is then scaled to `height`,
    the mean distance from root to tip, or to `mean_length` per branch, by default 0.1.
    """
    process = birth_death(taxa, birth, death, sampling, clock_deviation, height, mean_length)
    return process.draw(np.random.default_rng() if seed is None else tree_rng(check_seed(seed), 0))


def tree_rng(seed: int, replicate: int) -> np.random.Generator:
    """A stream of its own, so that a seed gives the same trees under every model."""
    return np.random.default_rng([seed, replicate, 1])


def birth_death(
    taxa: int,
    birth: float | None,
    death: float | None,
    sampling: float | None,
    clock_deviation: float | None,
    height: float | None,
    mean_length: float | None,
) -> BirthDeath:
    """The process that these options ask for, with defaults for those that are None."""
    check_count("--taxa", taxa, MAX_TAXA, least=2)
    check_number("--birth", birth, 0, MAX_RATE)
    check_number("--death", death, 0, MAX_RATE)
    check_number("--sampling", sampling, 1e-9, 1)
    check_number("--clock-deviation", clock_deviation, 0, 1000)
    check_number("--height", height, 1e-9, 1000)
    check_number("--mean-length", mean_length, 1e-9, 1000)
    if height is not None and mean_length is not None:
        raise InputError("--height and --mean-length both set the size of the tree. Leave one out.")
    if height is None and mean_length is None:
        mean_length = MEAN_LENGTH
    death, sampling = death or 0.0, sampling or 1.0
    if birth is None:
        birth = matching_birth_rate(taxa, death, sampling)
    elif birth == 0:
        raise InputError("--birth is 0, so no lineage would ever split. Give a positive rate.")
    deviation = clock_deviation or 0.0
    return BirthDeath(int(taxa), birth, death, sampling, deviation, height, mean_length)
