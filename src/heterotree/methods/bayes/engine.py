"""Score graphs and draw histories under a chain's mixture."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.data.planted import PlantedTree
from heterotree.kernels.history import make_history
from heterotree.methods.bayes.mixture import Mixture
from heterotree.methods.likelihood.engine import Precision, Program
from heterotree.methods.likelihood.site_layout import Sites
from heterotree.methods.likelihood.site_sweeps import Scores, SiteSweeps
from heterotree.models.bayesian import BayesModel


@dataclass(frozen=True, eq=False)
class Choices:
    """Each site's likelihood is summed over its column of `lists`, weighted by `factors`."""

    mixture: Mixture
    lists: NDArray[np.int32]  # (entry, padded site)
    factors: NDArray[Any]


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


class Scorer(Protocol):
    """What the moves on trees and on their scale need of an engine."""

    num_sites: int

    def program(self, graph: Ints, sinks: Ints, lengths: int) -> Program: ...

    def given(self, mixture: Mixture) -> Choices: ...

    def score(
        self,
        program: Program,
        lengths: Floats,
        rates: Floats,
        choices: Choices,
        span: int = 0,
        key: int = 0,
    ) -> Scores: ...


class SiteEngine(SiteSweeps):
    def __init__(
        self, sites: Sites, weights: Floats, model: BayesModel, dtype: Precision, threads: int
    ) -> None:
        super().__init__(sites, model.alphabet.size, model.classes, dtype, threads)
        self.num_sites = int(weights.sum())
        # Where its sites are in an allocation. Patterns all have the one component.
        self.places: Ints | slice = slice(len(weights))
        self._weights = sites.pad(weights.astype(dtype))
        self._shares = np.full(model.classes, 1 / model.classes, dtype)
        self._history = make_history(model.classes, np.dtype(dtype).name)
        self._ones = np.ones((1, sites.padded), dtype)
        self._table: tuple[Mixture, NDArray[Any]] | None = None
        self._drawn: tuple[NDArray[Any], ...] | None = None

    def program(self, graph: Ints, sinks: Ints, lengths: int) -> Program:
        return self.link(graph, sinks, lengths)

    def given(self, mixture: Mixture) -> Choices:
        """Each site under its own component alone."""
        return Choices(mixture, self.sites.pad(mixture.allocation[None, self.places]), self._ones)

    def score(
        self,
        program: Program,
        lengths: Floats,
        rates: Floats,
        choices: Choices,
        span: int = 0,
        key: int = 0,
    ) -> Scores:
        arrays = self._shares, self._weights, choices.lists.ravel(), choices.factors.ravel()
        table = self._table_of(choices.mixture)
        return self.sweep(program, lengths[:, None] * rates, table, arrays, span, key)

    def draw_history(self, tree: PlantedTree, rates: Floats, mixture: Mixture, key: int) -> History:
        count, padded = len(self.sites.order), self.sites.padded
        size, width, nodes = self._size, self.width, len(tree.lengths)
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
            self._table_of(mixture),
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

    def _table_of(self, mixture: Mixture) -> NDArray[Any]:
        if self._table is None or self._table[0] is not mixture:
            self._table = mixture, mixture.table.astype(self.dtype)
        return self._table[1]
