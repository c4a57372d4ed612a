"""Trees from an alignment's distances: for the data, and for resampled replicates."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree
from heterotree.methods.distance.aligned import METHODS, Measure
from heterotree.methods.distance.builders import Builder, build_from_distances, join_rows
from heterotree.methods.distance.counting import MOST_BIT_STATES
from heterotree.methods.distance.undefined import fill, find_undefined, settle
from heterotree.runs.executor import Executor, available_cpus
from heterotree.runs.monitor import Monitor, State
from heterotree.runs.saved import map_saved
from heterotree.statistics.node_splits import collapse
from heterotree.statistics.resampling import Resampler, Scheme

_TASK_CELLS = 2**22  # small replicates are grouped into tasks of about this much work
_WORTH_THREADS = 0.05  # seconds
_REPLICATE_BYTES = 2 * 10**9  # that replicates may take between them, unless threads are given


@contextmanager
def compiling(monitor: Monitor) -> Iterator[None]:
    from heterotree.kernels.compiler import announcing

    with announcing(monitor.note):
        yield


class _Replicator:
    def __init__(self, measure: Measure, builder: Builder, seed: int, value: float | None) -> None:
        self._measure, self._builder, self._value = measure, builder, value
        self._resampler = Resampler(measure.columns, seed)

    def trees(self, task: tuple[Scheme, range]) -> State:
        (scheme, replicates), order = task, self._measure.order
        weights = np.array([self._resampler.weights(each, scheme) for each in replicates])
        joined, troubled = [], 0
        for distances in self._measure.replicates(weights):
            pairs = find_undefined(distances, order)
            fill(distances, order, pairs, self._value)
            troubled += len(pairs) > 0
            joined.append(join_rows(distances, order, self._builder))
        parents, lengths = map(np.array, zip(*joined, strict=True))
        return {"parents": parents, "lengths": lengths, "troubled": troubled}


def replicate_trees(
    measure: Measure,
    builder: Builder,
    scheme: Scheme,
    count: int,
    *,
    seed: int,
    threads: int | None,
    monitor: Monitor,
    undefined: float | None = None,
) -> list[Tree]:
    """The tree of each replicate. Neither `threads` nor an interruption changes any.

    Branches of length zero are removed: the order of the names, not the data, resolved them.
    """
    names, taxa = tuple(sorted(measure.names)), len(measure.names)
    size = measure.batch
    if size == 1:
        size = min(max(_TASK_CELLS // (taxa * (measure.columns + 20 * taxa)), 1), 50)
    tasks = {
        f"distance {scheme}/{first}": (scheme, range(first, min(first + size, count)))
        for first in range(0, count, size)
    }

    def show(done: int) -> None:
        monitor.progress(f"{scheme.capitalize()} replicates", min(done * size, count), count)

    fitting = _REPLICATE_BYTES // (8 * taxa * taxa * (measure.batch + 1))
    setup = partial(_Replicator, measure, builder, seed, undefined)
    workers = threads or max(min(available_cpus(), fitting), 1)
    with Executor(workers, setup, at_hand=setup(), threads=True) as executor:
        states = map_saved(executor, _Replicator.trees, tasks, monitor, show)
    if troubled := sum(state["troubled"] for state in states):
        monitor.warn(
            f"{troubled:,} of the {count:,} {scheme} replicates had saturated pairs or pairs with "
            "no shared site. Their distances were filled in, so the support is less reliable."
        )
    trees = []
    for state in states:
        for parent, lengths in zip(state["parents"], state["lengths"], strict=True):
            tree = Tree(names, parent, lengths, ("",) * len(parent), builder == "upgma")
            trees.append(collapse(tree, lengths == 0))
    return trees


def distance_tree(
    alignment: Alignment,
    method: str,
    builder: Builder,
    *,
    replicates: int = 0,
    seed: int,
    threads: int | None,
    monitor: Monitor,
) -> tuple[Tree, list[Tree]]:
    """The tree by a method that needs no model, and the trees of bootstrap replicates."""
    with compiling(monitor):
        measure = Measure(alignment, method)
        distances = measure.matrix(matrix_threads(alignment, method, threads), monitor)
        settle(alignment.names, distances, monitor)
        tree = build_from_distances(alignment.names, distances, builder)
        if not replicates:
            return tree, []
        return tree, replicate_trees(
            measure, builder, "bootstrap", replicates, seed=seed, threads=threads, monitor=monitor
        )


def matrix_threads(alignment: Alignment, method: str, threads: int | None) -> int:
    worth = int(matrix_seconds(alignment, method) / _WORTH_THREADS)
    return threads or max(min(available_cpus(), worth), 1)


def matrix_seconds(alignment: Alignment, method: str, batched: bool = False) -> float:
    taxa, sites, states = alignment.num_taxa, alignment.num_sites, alignment.alphabet.size
    tally = METHODS[method].tally
    if tally == "codons":
        each = 60 + 0.4 * sites
    elif tally != "table":
        each = 50 + 3 * states + 0.002 * (states + 3) * sites
    elif states <= MOST_BIT_STATES:
        each = states * states * (15 + 0.002 * sites)
    else:
        each = 5 * states * states + sites * (0.05 if batched else 1.0)
    return 1e-9 * (each * taxa * taxa / 2 + 3 * taxa * sites)


def builder_seconds(taxa: int, builder: Builder) -> float:
    return (4e-8 if builder == "bionj" else 2.5e-8) * taxa * taxa + 5e-6 * taxa


def replicate_seconds(alignment: Alignment, method: str, builder: Builder) -> float:
    tree = builder_seconds(alignment.num_taxa, builder)
    return matrix_seconds(alignment, method, batched=True) + tree + 2e-8 * alignment.num_sites


def seconds_for(alignment: Alignment, method: str, replicates: int) -> float:
    """What `distance_tree` takes, roughly, with BIONJ on one thread."""
    once = matrix_seconds(alignment, method) + builder_seconds(alignment.num_taxa, "bionj")
    return once + replicates * replicate_seconds(alignment, method, "bionj")
