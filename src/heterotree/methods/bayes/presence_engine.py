"""The likelihood of B-bin, exactly conditioned on the patterns that can be seen."""

from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.patterns import Patterns
from heterotree.kernels import opcodes as op
from heterotree.kernels.link import link
from heterotree.kernels.presence import condition, fill_two_states
from heterotree.methods.bayes.engine import Choices
from heterotree.methods.bayes.matrix_engine import NOTHING, gain_products
from heterotree.methods.bayes.mixture import Mixture
from heterotree.methods.likelihood.engine import Engine, Precision, Program, sum_sizes
from heterotree.methods.likelihood.site_sweeps import Scores
from heterotree.models.bayesian import CATEGORIES

_MAX_CHUNKS = 64
_CHUNK_CELLS = 100_000  # about 0.2 ms, which is worth handing to a thread
_SIZES = sum_sizes(CATEGORIES, 2)


class PresenceEngine(Engine):
    """Scores graphs as `SiteEngine` does, with the categories' frequencies in place of rates.

    `Engine`'s own correction holds only to first order for a changed tree, and a Gibbs draw needs
    it exact. So the pattern of all zeros is put first, in a chunk whose sums are kept apart.
    `unseen` says that the data cannot hold it.
    """

    def __init__(self, patterns: Patterns, unseen: bool, dtype: Precision, threads: int) -> None:
        codes = np.pad(patterns.codes, ((0, 0), (op.TILE, 0)))
        weights = np.concatenate([np.eye(op.TILE)[0], patterns.weights])
        super().__init__(Patterns(codes, weights, patterns.allowed), dtype, threads)
        self._words = self.num_sites = int(patterns.weights.sum())
        self._unseen = unseen
        tiles = len(self._codes)
        chunks = min(max(codes.size // _CHUNK_CELLS, 1), tiles - 1, _MAX_CHUNKS)
        self._bounds = np.append(0, 1 + np.arange(chunks + 1) * (tiles - 1) // chunks) * op.TILE
        self._workers = min(threads, chunks)
        self._padded = np.pad(weights, (0, tiles * op.TILE - len(weights))).astype(dtype)
        self._generators = np.empty((1, 2, CATEGORIES, 2, 2), dtype)

    def pretend(self, words: int) -> float:
        """From now on, score as if there were so many words. Returns the likelihood's power."""
        self.num_sites = words
        return words / self._words

    def program(self, graph: Ints, sinks: Ints, lengths: int) -> Program:
        """The sinks after the REFERENCE are all GAINs, or all SLOPES."""
        groups, sizes = np.zeros(lengths, np.int64), (CATEGORIES * 4, CATEGORIES * 2 * self._width)
        rows, propagators, slots, entries = link(graph, sinks, _SIZES, groups, *sizes)
        sums = rows.item(-1, 1) + _SIZES.item(rows.item(-1, 0))
        return Program(rows, propagators, groups, slots, entries, sums, 2)

    def given(self, mixture: Mixture) -> Choices:
        """Categories are always summed out, so there is nothing to choose."""
        return Choices(mixture, mixture.allocation, NOTHING)

    def score(
        self,
        program: Program,
        lengths: Floats,
        rates: Floats,
        choices: Choices,
        span: int = 0,
        key: int = 0,
    ) -> Scores:
        matrices, generators = self._buffer("matrices", program.entries), self._generators
        layout = self._width, self._lanes, self._floor
        fill_two_states(program.propagators, lengths, rates, *layout, matrices, generators)
        if span:
            program = replace(program, ratios=program.sums - CATEGORIES)
        sums, sites = self._sweep_chunks(
            program, matrices, generators, self._padded, self._bounds, self._workers
        )
        slopes = program.rows.item(-1, 0) == op.SLOPES
        total = condition(sites, self.weights, sums, CATEGORIES, self._unseen, slopes)
        products = NOTHING
        if span:  # Centring the words' gains stands in for the correction.
            ratios, weights = sites[2:, op.TILE :], self._padded[op.TILE :].astype(float)
            products = gain_products(ratios, weights, span, centred=True)
        gains, power = sums[0, CATEGORIES:], self.num_sites / self._words
        if power != 1:
            total, gains, products = total * power, gains * power, products * power
        return Scores(total, NOTHING, gains, products, NOTHING)
