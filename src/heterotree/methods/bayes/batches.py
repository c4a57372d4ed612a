"""A stretch of one chain, as a worker runs it. A batch carries its state, so any worker will do."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from heterotree.data.alignment import Alignment
from heterotree.data.splits import splits
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import prune
from heterotree.formats.chains import format_trace_header, format_trace_row
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees
from heterotree.methods.bayes.state import State
from heterotree.methods.bayes.storage import Stored
from heterotree.models.bayesian import BayesModel

if TYPE_CHECKING:
    from heterotree.methods.bayes.sampler import TreeSampler

_WARM_UP_TAXA, _WARM_UP_SITES, _WARM_UP_CYCLES = 8, 64, 2


@dataclass(frozen=True, eq=False)
class Job:
    """What is to be sampled. `tree` is where the chains start, or the topology that is fixed."""

    alignment: Alignment
    model: BayesModel
    seed: int
    tree: Tree | None = None
    fixed_topology: bool = False
    partial_ambiguity: bool = False
    double: bool = False

    def sampler(self, threads: int) -> "TreeSampler":
        from heterotree.methods.bayes.sampler import make_sampler  # loads Numba

        return make_sampler(
            self.alignment,
            self.model,
            fixed_topology=self.fixed_topology,
            partial_ambiguity=self.partial_ambiguity,
            threads=threads,
            dtype=np.float64 if self.double else np.float32,
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """The `cycles` of a chain, from the state before the first. Cycle 0 draws the start."""

    chain: int
    cycles: range
    before: Stored | None
    stride: int
    seed: int
    tree: Tree | None = None


@dataclass(eq=False)
class Stretch:
    """What a batch gave: lines for the two files, the same as numbers, and states."""

    columns: tuple[str, ...]
    trace: list[str] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)
    values: list[list[float]] = field(default_factory=list)
    splits: list[dict[int, float]] = field(default_factory=list)
    kept: list[tuple[int, Stored]] = field(default_factory=list)
    last: Stored | None = None
    seconds: float = 0.0


def run_batch(sampler: "TreeSampler", batch: Batch) -> Stretch:
    stretch = Stretch(sampler.columns)
    state = None if batch.before is None else State.from_state(batch.before)
    if state is None:
        stretch.trace.append(format_trace_header(sampler.columns))
    with threadpool_limits(1, "blas"):
        for cycle in batch.cycles:
            began, topology_before = time.perf_counter(), sampler.topology_seconds
            rng = np.random.default_rng((batch.seed, batch.chain, cycle))
            state = sampler.start(rng, batch.tree) if state is None else sampler.cycle(state, rng)
            values, tree = sampler.values(state), sampler.tree(state)
            seconds = time.perf_counter() - began
            percent = 100 * (sampler.topology_seconds - topology_before) / seconds
            row, newick = format_trace_row(cycle, seconds, percent, values), format_newick(tree)
            stretch.seconds += seconds
            stretch.trace.append(row)
            stretch.trees.append(newick + "\n")
            # Both are read back, so that figures agree to the last digit with those from the files.
            stretch.values.append([float(cell) for cell in row.split()[-len(values) :]])
            if cycle and cycle % batch.stride == 0:
                stretch.kept.append((cycle, state.to_state()))
    stretch.splits = list(map(splits, parse_trees("".join(stretch.trees))))
    assert state is not None
    stretch.last = state.to_state()
    return stretch


def load_code(_: int) -> None:
    import_module("heterotree.methods.bayes.sampler")


def warm_up(job: Job, note: Callable[[str], None]) -> None:
    """Compile the kernels on a corner of the data, so that workers find them in the cache."""
    from heterotree.kernels.compiler import announcing

    whole = job.alignment
    corner = Alignment(
        whole.names[:_WARM_UP_TAXA],
        whole.codes[:_WARM_UP_TAXA, :_WARM_UP_SITES].copy(),
        whole.alphabet,
    )
    tree = job.tree and prune(job.tree, corner.names)
    with announcing(note):
        sampler = replace(job, alignment=corner).sampler(1)
        run_batch(sampler, Batch(1, range(_WARM_UP_CYCLES + 1), None, 1, job.seed, tree))
