"""Every cycle's trace values and tree, held in memory for the diagnostics."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.splits import splits
from heterotree.formats.chains import iter_treelist, read_trace
from heterotree.methods.bayes.storage import Posterior, chain_files
from heterotree.runs.monitor import Monitor
from heterotree.statistics.convergence import Convergence, assess
from heterotree.statistics.tree_samples import TreeSamples


class History:
    """Chains count from 0 here, and a chain's first sample is its start."""

    def __init__(self, names: Sequence[str], chains: int) -> None:
        self.columns: tuple[str, ...] = ()
        self.trees = TreeSamples(names, chains)
        self._values = [array("d") for _ in range(chains)]

    def add(
        self, chain: int, rows: Iterable[list[float]], trees: Iterable[Mapping[int, float]]
    ) -> None:
        for row, tree in zip(rows, trees, strict=True):
            self._values[chain].fromlist(row)
            self.trees.add(chain, tree)

    def traces(self) -> list[Floats]:
        """For each chain, the values by sample and column."""
        return [np.array(values).reshape(-1, len(self.columns)) for values in self._values]

    def latest(self, column: str) -> list[float]:
        return [values[self.columns.index(column) - len(self.columns)] for values in self._values]

    def assess(self, burnin: int, *, fixed_topology: bool) -> Convergence:
        return assess(self.columns, self.traces(), None if fixed_topology else self.trees, burnin)


def read_history(folder: Path, posterior: Posterior, monitor: Monitor) -> History:
    """The samples in the folder's files, as far as the cycle of `posterior`."""
    chains, samples = len(posterior.chains), posterior.cycles + 1
    history = History(posterior.alignment.names, chains)
    for chain in range(chains if samples else 0):
        trace_name, trees_name = chain_files(chain + 1)
        trace, trees = read_trace(folder / trace_name), iter_treelist(folder / trees_name)
        history.columns = trace.columns
        for first in range(0, samples, 100):
            monitor.progress("Reading the chains", chain * samples + first, chains * samples)
            rows = trace.values[first : min(first + 100, samples)].tolist()
            history.add(chain, rows, map(splits, islice(trees, len(rows))))
    return history
