"""Run likelihood graphs and draw histories when each site has its own profile."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.data.planted import PlantedTree
from heterotree.kernels import opcodes as op
from heterotree.kernels.buffers import aligned_zeros
from heterotree.kernels.compiler import VECTOR_BYTES
from heterotree.kernels.history import make_history
from heterotree.kernels.link import link
from heterotree.kernels.site_sweep import make_site_sweep
from heterotree.methods.bayes.mixture import Mixture
from heterotree.methods.bayes.sites import Sites
from heterotree.methods.likelihood.engine import Precision
from heterotree.models.bayesian import BayesModel

_MAX_CHUNKS = 64
_CHUNK_WORK = 100_000  # in rows of messages: about 0.2 ms, which is worth handing to a thread
_SUM_SIZES = np.zeros(op.OUTER + 1, np.int64)
_SUM_SIZES[[op.REFERENCE, op.GAIN]] = 2, 1


@dataclass(frozen=True, eq=False)
class Program:
    rows: NDArray[np.int32]
    branches: Ints  # the index of each length that it uses
    slots: int
    sums: int
    span: int


@dataclass(frozen=True, eq=False)
class Choices:
    """Each site's likelihood is summed over its column of `lists`, weighted by `factors`."""

    mixture: Mixture
    lists: NDArray[np.int32]  # (entry, padded site)
    factors: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Scores:
    log_likelihood: float
    gains: Floats  # of each GAIN sink
    products: Floats  # (GAIN sink, place in its group)
    sites: NDArray[Any]  # each site's lnL, then an entry of its list drawn from the posterior


@dataclass(frozen=True, eq=False)
class Tallies:
    """What a site's history says about its profile; see `kernels.history`."""

    states: Codes
    counts: NDArray[np.float32]
    dwell: NDArray[np.float32]  # no rows under F81


@dataclass(frozen=True, eq=False)
class History:
    """`tallies` and `classes` are overwritten when the next one is drawn."""

    tallies: Tallies
    classes: Codes
    events: Floats  # (branch, class)
    exposure: Floats  # the same; times rate and length, it is the expected number of events
    changes: Floats  # (from, to)


def link_graph(graph: Ints, sinks: Ints, lengths: int, span: int) -> Program:
    """`sinks` is a REFERENCE, then GAINs, in groups of `span` unless that is 0."""
    rows, propagators, slots, _ = link(graph, sinks, _SUM_SIZES, np.zeros(lengths, np.int64), 1, 1)
    return Program(rows, propagators[:, 0], slots, len(sinks) + 1, span)


class SiteEngine:
    """One set of sites in one precision. No result depends on the number of threads."""

    def __init__(
        self, sites: Sites, weights: Floats, model: BayesModel, dtype: Precision, threads: int
    ) -> None:
        self.sites, self.dtype, self._f81, self._classes = sites, dtype, model.is_f81, model.classes
        self._weights, self._total = sites.pad(weights.astype(dtype)), float(weights.sum())
        self._size = size = model.alphabet.size
        self._width = 0 if self._f81 else size + -size % 4
        self._lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
        self._slot = (int(sites.tile_rows.max()) + 1) * model.classes * self._lanes
        tiles, taxa, _ = sites.masks.shape
        work = sites.tile_rows.sum() * taxa * model.classes * (1 + self._width / 2)
        chunks = int(min(max(work // _CHUNK_WORK, 1), tiles, _MAX_CHUNKS))
        self._bounds = np.arange(chunks + 1) * tiles // chunks * op.TILE
        self._workers = min(threads, chunks)
        self._pool = ThreadPoolExecutor(threads)
        self._buffers: dict[tuple[int, int], NDArray[Any]] = {}
        self._sweep = make_site_sweep(model.classes, np.dtype(dtype).name)
        self._history = make_history(model.classes, np.dtype(dtype).name)
        self._ones = np.ones((1, sites.padded), dtype)
        self._table: tuple[Mixture, NDArray[Any]] | None = None
        self._drawn: tuple[NDArray[Any], ...] | None = None

    def given(self, mixture: Mixture) -> Choices:
        """Each site under its own component alone."""
        own = mixture.allocation[: len(self.sites.order)]  # patterns all have the one component
        return Choices(mixture, self.sites.pad(own[None]), self._ones)

    def score(
        self, program: Program, lengths: Floats, rates: Floats, choices: Choices, key: int = 0
    ) -> Scores:
        sites = np.empty((2, self.sites.padded), self.dtype)
        sums = self._run(
            self._sweep,
            choices.mixture,
            lengths[program.branches, None] * rates,
            key,
            program.slots,
            program.sums,
            program.sums * (1 + program.span),
            program.rows,
            program.span,
            self._weights,
            choices.lists.ravel(),
            choices.factors.ravel(),
            sites.ravel(),
        )
        total = sums[0] + sums[1] * math.log(2) - self._total * math.log(self._classes)
        products = sums[program.sums :].reshape(program.sums, program.span)
        return Scores(
            float(total), sums[2 : program.sums], products[2:], sites[:, : len(self.sites.order)]
        )

    def draw_history(self, tree: PlantedTree, rates: Floats, mixture: Mixture, key: int) -> History:
        count, padded = len(self.sites.order), self.sites.padded
        size, width, nodes = self._size, self._width, len(tree.lengths)
        if self._drawn is None:
            self._drawn = (
                np.zeros(padded, np.uint8),
                np.zeros((padded, size + 1), np.uint8),
                np.zeros((padded, size), np.float32),
                np.zeros((0 if self._f81 else padded, size), np.float32),
            )
        times, exchange = tree.lengths[:, None] * rates, np.zeros((width, width))
        steps = 0.0
        if not self._f81:
            exchange[:size, :size] = mixture.matrix
            steps = times.max() * mixture.exchange.max()
        ahead = np.empty((self._workers, int(steps + 10 * steps**0.5) + 30, width))
        by_branch = 2 * nodes * len(rates)
        sums = self._run(
            self._history,
            mixture,
            times,
            key,
            nodes,
            4 * nodes + 3 * size + 16,
            by_branch + width * width,
            ahead,
            tree.topology.parent,
            tree.topology.kids,
            self.sites.pad(mixture.allocation),
            exchange,
            *self._drawn,
        )
        classes, states, counts, dwell = (array[:count] for array in self._drawn)
        events, exposure = sums[:by_branch].reshape(nodes, 2, -1).swapaxes(0, 1)
        changes = sums[by_branch:].reshape(width, width)[:size, :size]
        return History(Tallies(states, counts, dwell), classes, events.copy(), exposure, changes)

    def over_sites(self, work: Callable[[int, int], None]) -> None:
        """Call `work(start, stop)` on ranges that cover the sites, one for each thread."""
        count, workers = len(self.sites.order), self._workers
        self._share(lambda k: work(k * count // workers, (k + 1) * count // workers))

    def _share(self, work: Callable[[int], None]) -> None:
        others = [self._pool.submit(work, worker) for worker in range(1, self._workers)]
        work(0)
        for other in others:
            other.result()

    def _run(
        self,
        kernel: Callable[..., None],
        mixture: Mixture,
        times: Floats,
        key: int,
        slots: int,
        work_rows: int,
        sum_count: int,
        *arguments: Any,
    ) -> Floats:
        if self._table is None or self._table[0] is not mixture:
            self._table = mixture, mixture.table.astype(self.dtype)
        table, sites, lanes = self._table[1], self.sites, self._lanes
        times = np.maximum(-np.expm1(-times) if self._f81 else times, 1e-30).astype(self.dtype)
        sums = np.zeros((len(self._bounds) - 1, sum_count))
        work_size = ((2 * self._size + 8) * self._classes + work_rows) * lanes

        def work(worker: int) -> None:
            own = self._buffer(worker, 1, (table.shape[1] + 1) * lanes)
            own[table.shape[1] * lanes :] = -1  # no lane holds a component yet
            kernel(
                worker,
                self._workers,
                self._buffer(worker, 0, slots * self._slot),
                own,
                self._buffer(worker, 2, work_size),
                self._bounds,
                sites.masks,
                sites.shown,
                sites.tile_rows,
                table,
                self._width,
                times,
                key,
                sums,
                *arguments,
            )

        self._share(work)
        totals: Floats = sums.sum(axis=0)
        return totals

    def _buffer(self, worker: int, role: int, size: int) -> NDArray[Any]:
        found = self._buffers.get((worker, role))
        if found is None or len(found) < size:
            found = self._buffers[worker, role] = aligned_zeros((size,), self.dtype)
        return found
