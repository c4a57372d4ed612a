"""Run likelihood graphs over site patterns. Each run is a pure function of its arguments."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.data.patterns import Patterns
from heterotree.kernels import opcodes as op
from heterotree.kernels.buffers import work_space
from heterotree.kernels.compiler import VECTOR_BYTES
from heterotree.kernels.link import link
from heterotree.kernels.spectra import fill_factors, fill_generators
from heterotree.kernels.sweep import make_sweep
from heterotree.kernels.transitions import make_fill
from heterotree.methods.likelihood.spectrum import eigenvectors
from heterotree.models.propagators import Spectrum

Precision = type[np.floating[Any]]

# The least transition probability: a product of three must still be a normal number.
_FLOOR = {np.float32: 1e-11, np.float64: 1e-90}
_LOG_2 = math.log(2)
_MAX_CHUNKS = 128
_MAX_SUMS = 2**23  # over all chunks


@dataclass(frozen=True, eq=False)
class Program:
    """A linked graph, ready to run with any lengths and any process of the same shape."""

    rows: NDArray[np.int32]
    propagators: Ints
    groups: Ints
    slots: int
    entries: int
    sums: int
    site_rows: int
    ratios: int = 0  # the number of sinks after the reference, if their gains are wanted by site


@dataclass(frozen=True, eq=False)
class Outcome:
    log_likelihood: float
    pattern_log_likelihoods: Floats
    class_posteriors: Floats  # summed over sites
    sums: Floats  # those of each sink after the reference, in order
    states: NDArray[np.floating[Any]]  # (STATES sink, state, pattern)
    ratios: NDArray[np.floating[Any]] | None = None  # (sink, pattern), if the program asks


def sum_sizes(classes: int, states: int) -> Ints:
    """How many sums each kind of sink has."""
    sizes = np.zeros(op.OUTER + 1, np.int64)
    sizes[[op.REFERENCE, op.GAIN, op.STATES, op.OUTER]] = classes, 1, states, classes * states**2
    sizes[[op.SLOPES, op.CLASS_SLOPES]] = op.SLOPE_SUMS, op.SLOPE_SUMS + 3 * classes
    return sizes


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


@lru_cache(1024)
def _chunk_bounds(tiles: int, most: int) -> Ints:
    """The chunks do not depend on the number of threads, so neither does the rounding."""
    chunks = 1 << max(min(tiles // 8, most), 1).bit_length() - 1
    return np.arange(chunks + 1) * tiles // chunks * op.TILE


def _tiles(codes: Codes, missing: int) -> Codes:
    padded = np.full((len(codes), _round_up(codes.shape[1], op.TILE)), missing, np.uint8)
    padded[:, : codes.shape[1]] = codes
    return np.ascontiguousarray(padded.reshape(len(codes), -1, op.TILE).swapaxes(0, 1))


class Engine:
    """One set of patterns, in one precision. Taxon 0 holds the root.

    With `ascertainment`, the likelihood is conditioned on each site being variable (Lewis 2001).
    """

    stands_in = False  # whether it only comes near its model's likelihood

    def __init__(
        self, patterns: Patterns, dtype: Precision, threads: int = 1, ascertainment: bool = False
    ) -> None:
        self.patterns, self.dtype, self.threads = patterns, dtype, threads
        self.weights = patterns.weights
        states = patterns.num_states
        self._floor, self._allowed = _FLOOR[dtype], np.ascontiguousarray(patterns.allowed)
        self._lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
        self._width = _round_up(patterns.allowed.shape[1], self._lanes)
        self._codes = _tiles(patterns.codes, states)
        self._sweep = make_sweep(states, np.dtype(dtype).name)
        self._pool = ThreadPoolExecutor(threads)  # its threads start on demand, and end with it
        self._buffers: dict[object, NDArray[Any]] = {}
        self._prepared: tuple[Spectrum, tuple[NDArray[Any], ...]] | None = None
        self._constant = None
        if ascertainment:
            codes = np.tile(np.arange(states, dtype=np.uint8), (len(patterns.codes), 1))
            codes[(patterns.codes == states).all(1)] = states  # a root, or a taxon with no data
            self._constant = Engine(Patterns(codes, np.ones(states), patterns.allowed), dtype)

    def reweighted(self, weights: Floats) -> "Engine":
        """The same patterns with other weights. The two share work space, so use one at a time."""
        other = copy.copy(self)
        other.weights = weights
        return other

    def restricted(self, some: Ints, weights: Floats) -> "Engine":
        """Only `some` of the patterns, with these weights, and also sharing work space."""
        other, codes = copy.copy(self), self.patterns.codes.take(some, axis=1)
        other.patterns = Patterns(codes, weights, self.patterns.allowed)
        other.weights, other._codes = weights, _tiles(codes, self.patterns.num_states)
        return other

    def unconditioned(self) -> "Engine":
        """The same without the correction for ascertainment, and also sharing work space."""
        other = copy.copy(self)
        other._constant = None
        return other

    def link(self, graph: Ints, sinks: Ints, classes: int, groups: Ints) -> Program:
        """`sinks` starts with a REFERENCE; `groups` gives the process group of each length."""
        states = self.patterns.num_states
        square, table = classes * states * states, classes * states * self._width
        sizes = sum_sizes(classes, states)
        rows, propagators, slots, entries = link(graph, sinks, sizes, groups, square, table)
        codes = graph[sinks, op.CODE]
        sums = int(sizes[codes].sum())
        site_rows = 2 + sums * bool((codes == op.STATES).any())
        return Program(rows, propagators, groups, slots, entries, sums, site_rows)

    def run(self, program: Program, lengths: Floats, spectrum: Spectrum) -> Outcome:
        left, right, base, generators = self._prepare(spectrum)
        used = program.propagators[:, 0]
        groups = program.groups[used] if len(left) > 1 else 0
        decay = np.expm1(spectrum.values[groups] * lengths[used, None, None])
        matrices = self._buffer("matrices", program.entries + VECTOR_BYTES)
        states, codes = self._allowed.shape
        make_fill(states)(
            program.propagators,
            program.groups,
            decay,
            left,
            right,
            base,
            spectrum.process.weights,
            codes,
            self._width,
            self._lanes,
            self._floor,
            np.empty((states + 1) * VECTOR_BYTES // 8),
            matrices,
        )
        classes = generators.shape[2]
        logs, sums, sites = self._run_chunks(program, matrices, generators, self.weights)
        if self._constant is not None:
            # The correction's gradient is that of the constant patterns, weighted by how many
            # of each would have been seen.
            run_constant = self._constant._run_chunks
            constant = np.exp(
                run_constant(program, matrices, generators, self._constant.weights)[0]
            )
            variable = max(1 - constant.sum(), 1e-12)
            unseen = constant * (self.weights.sum() / variable)
            sums += run_constant(program, matrices, generators, unseen)[1]
            logs -= np.log(variable)
        by_state = sites[2 + classes : program.site_rows].reshape(-1, states, len(logs))
        total = float((logs * self.weights).sum())
        ratios = sites[program.site_rows :] if program.ratios else None
        return Outcome(total, logs, sums[:classes], sums[classes:], by_state, ratios)

    def _run_chunks(
        self, program: Program, matrices: NDArray[Any], generators: NDArray[Any], weights: Floats
    ) -> tuple[Floats, Floats, NDArray[Any]]:
        tiles = len(self._codes)
        bounds = _chunk_bounds(tiles, min(_MAX_CHUNKS, max(_MAX_SUMS // program.sums, 2)))
        padded = np.zeros(tiles * op.TILE, self.dtype)
        padded[: len(weights)] = weights
        workers = min(self.threads, len(bounds) - 1)
        sums, sites = self._sweep_chunks(program, matrices, generators, padded, bounds, workers)
        sites = sites[:, : len(weights)]
        logs = np.log(sites[0], dtype=float) + np.multiply(sites[1], _LOG_2, dtype=float)
        return logs, sums.sum(0), sites

    def _sweep_chunks(
        self,
        program: Program,
        matrices: NDArray[Any],
        generators: NDArray[Any],
        padded: NDArray[Any],
        bounds: Ints,
        workers: int,
    ) -> tuple[Floats, NDArray[Any]]:
        """The sums of each chunk between `bounds`, and the rows by site. `padded` are weights."""
        classes, states = generators.shape[2], self.patterns.num_states
        sums = np.zeros((len(bounds) - 1, program.sums))
        sites = np.zeros((program.site_rows + program.ratios, len(padded)), self.dtype)

        def work(worker: int) -> None:
            shape = (classes, states + 1, self._lanes)
            slot = classes * (states + 1) * self._lanes
            slots = self._buffer(worker, program.slots * slot)
            ones = slots[:slot].reshape(shape)
            ones[:, :states], ones[:, states] = 1, 0
            self._sweep(
                program.rows,
                classes,
                matrices,
                self._width,
                generators,
                self._codes,
                padded,
                bounds,
                worker,
                workers,
                slots,
                sums,
                sites,
                sites[program.site_rows :],
            )

        others = [self._pool.submit(work, worker) for worker in range(1, workers)]
        work(0)
        for other in others:
            other.result()
        return sums, sites

    def _buffer(self, name: object, size: int) -> NDArray[Any]:
        return work_space(self._buffers, name, size, self.dtype)

    def _prepare(self, spectrum: Spectrum) -> tuple[NDArray[Any], ...]:
        """The factors from which `fill_propagators` makes each kind, and the generators."""
        if self._prepared is None or self._prepared[0] is not spectrum:
            process, (vectors, inverse) = spectrum.process, eigenvectors(spectrum)
            groups, profiles, states, _ = vectors.shape
            left = np.empty((groups, 2, profiles, states, states))
            base = np.zeros((4, profiles, states, _round_up(self._width, VECTOR_BYTES // 8)))
            right = np.zeros((groups, *base.shape))
            fill_factors(vectors, inverse, process.root, self._allowed, left, right, base)
            generators = np.empty((groups, 2, len(process.rates), states, states), self.dtype)
            fill_generators(np.ascontiguousarray(process.generators), process.rates, generators)
            self._prepared = spectrum, (left, right, base, generators)
        return self._prepared[1]
