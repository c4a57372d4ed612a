"""Run the kernels that give each site its own profile, on fixed chunks of sites."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels import opcodes as op
from heterotree.kernels.buffers import work_space
from heterotree.kernels.compiler import VECTOR_BYTES
from heterotree.kernels.link import link
from heterotree.kernels.site_sweep import make_site_sweep
from heterotree.methods.likelihood.engine import Precision, Program, sum_sizes
from heterotree.methods.likelihood.site_layout import Sites

_MAX_CHUNKS = 64
_CHUNK_WORK = 100_000  # in rows of messages: about 0.2 ms, which is worth handing to a thread


@dataclass(frozen=True, eq=False)
class Scores:
    log_likelihood: float
    class_posteriors: Floats
    gains: Floats  # the sums of the sinks after the reference
    products: Floats  # (GAIN sink, place in its group)
    sites: NDArray[
        Any
    ]  # each site's lnL, an entry of its list drawn from the posterior, then STATES


class SiteSweeps:
    """One set of sites in one precision. No result depends on the number of threads."""

    def __init__(
        self, sites: Sites, size: int, classes: int, dtype: Precision, threads: int
    ) -> None:
        self.sites, self.dtype, self._size, self._classes = sites, dtype, size, classes
        self._f81 = sites.shown.shape[1] > 0
        self.width = 0 if self._f81 else size + -size % 4
        self._lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
        self._slot = (int(sites.tile_rows.max()) + 1) * classes * self._lanes
        tiles, taxa, _ = sites.masks.shape
        work = sites.tile_rows.sum() * taxa * classes * (1 + self.width / 2)
        chunks = int(min(max(work // _CHUNK_WORK, 1), tiles, _MAX_CHUNKS))
        self._bounds = np.arange(chunks + 1) * tiles // chunks * op.TILE
        self._workers = min(threads, chunks)
        self._pool = ThreadPoolExecutor(threads)
        self._buffers: dict[object, NDArray[Any]] = {}
        self._sweep = make_site_sweep(classes, np.dtype(dtype).name)
        self._sum_sizes = sum_sizes(classes, size + size % 2)
        self._sum_sizes[op.REFERENCE] += 2

    def link(self, graph: Ints, sinks: Ints, lengths: int) -> Program:
        """`sinks` starts with a REFERENCE, and the graph uses `lengths` different lengths."""
        groups = np.zeros(lengths, np.int64)
        rows, propagators, slots, _ = link(graph, sinks, self._sum_sizes, groups, 1, 1)
        sums = int(rows[-1, 1] + self._sum_sizes[rows[-1, 0]])
        site_rows = sums - self._classes if rows[-1, 0] == op.STATES else 2
        return Program(rows, propagators, groups, slots, 0, sums, site_rows)

    def sweep(
        self,
        program: Program,
        times: Floats,
        table: NDArray[Any],
        arrays: tuple[NDArray[Any], ...],
        span: int = 0,
        key: int = 0,
    ) -> Scores:
        """`times` is by (length, class). `arrays` are the kernel's, from `classes` to `factors`."""
        sites, count = np.empty((program.site_rows, self.sites.padded), self.dtype), program.sums
        times = times.take(program.propagators[:, 0], axis=0)
        rest = program.rows, span, *arrays, sites.ravel()
        sums = self._run(
            self._sweep, table, times, key, program.slots, count, count * (1 + span), *rest
        )
        total, start = float(sums[0] + sums[1] * math.log(2)), 2 + self._classes
        products = sums[count:].reshape(count, span)[start:]
        return Scores(
            total, sums[2:start], sums[start:count], products, sites[:, : len(self.sites.order)]
        )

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
        table: NDArray[Any],
        times: Floats,
        key: int,
        slots: int,
        work_rows: int,
        sum_count: int,
        *arguments: Any,
    ) -> Floats:
        sites, lanes = self.sites, self._lanes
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
                self.width,
                times,
                key,
                sums,
                *arguments,
            )

        self._share(work)
        totals: Floats = sums.sum(axis=0)
        return totals

    def _buffer(self, worker: int, role: int, size: int) -> NDArray[Any]:
        return work_space(self._buffers, (worker, role), size, self.dtype)
