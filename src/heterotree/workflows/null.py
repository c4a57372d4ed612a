"""The null hypothesis of `check`: one fitted model on one tree, and replicates drawn from it."""

import operator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.tree import Tree
from heterotree.models.flow import composition_flow, process_on
from heterotree.models.model import Model
from heterotree.runs.executor import Executor
from heterotree.runs.monitor import Monitor, State
from heterotree.runs.saved import map_saved
from heterotree.statistics.composition import composition_statistics, state_counts
from heterotree.statistics.predictive import with_gaps_of
from heterotree.statistics.resampling import subsample
from heterotree.statistics.simulation import simulate_alignment

if TYPE_CHECKING:
    from heterotree.methods.likelihood.result import Fit

MAX_CELLS = 4_000_000  # taxa times sites that are fitted and simulated
_MIN_SITES = 1000
# Replicates are drawn side by side, so that they share each branch's transition matrices.
_BATCH_SITES = 2**15
_BATCH_CELLS = 2**26


@dataclass(frozen=True, eq=False)
class Null:
    """`values` are the coordinates of `model`, fitted with the lengths of `tree`."""

    tree: Tree
    model: Model
    values: Floats
    log_likelihood: float

    @classmethod
    def of(cls, fit: "Fit", model: Model) -> "Null":
        return cls(fit.tree, model, fit.values, fit.log_likelihood)

    @property
    def in_substitutions(self) -> Tree:
        """With lengths in expected substitutions, which a non-homogeneous model's own are not."""
        if self.tree.compositions is None:
            return self.tree
        return replace(self.tree, lengths=composition_flow(self.tree, self.model, self.values)[1])

    @property
    def plain_tree(self) -> Tree:
        return replace(self.in_substitutions, compositions=None)


def sample_sites(alignment: Alignment, rng: np.random.Generator) -> Alignment:
    """The sites at which some taxon has a state, or a random sample if they are very many."""
    sites = np.flatnonzero(alignment.codes.min(axis=0) < alignment.alphabet.size)
    known = alignment if len(sites) == alignment.num_sites else alignment.take_sites(sites)
    return subsample(known, max(MAX_CELLS // alignment.num_taxa, _MIN_SITES), rng)


def fit_null(
    data: Alignment, model: Model, tree: Tree | None, seed: int, threads: int, monitor: Monitor
) -> Null:
    """Fit the model and the lengths on `tree`, or else on a quick parsimony tree."""
    from heterotree.methods.likelihood.analysis import fit_tree, quick_tree  # loads Numba

    if tree is None:
        tree = quick_tree(data, np.random.default_rng([seed, 1]), monitor)
    if (state := monitor.restore("null")) is None:
        fit = fit_tree(data, model, tree, threads=threads, monitor=monitor)
        state = {"names": list(fit.tree.names), "parent": fit.tree.parent}
        state |= {"lengths": fit.tree.lengths, "values": fit.values, "score": fit.log_likelihood}
        state["compositions"] = fit.tree.compositions
        monitor.save("null", state)
    parent, compositions = state["parent"], state.get("compositions")
    fitted = Tree(tuple(state["names"]), parent, state["lengths"], ("",) * len(parent))
    fitted = replace(fitted, rooted=compositions is not None, compositions=compositions)
    return Null(fitted, model, state["values"], float(state["score"]))


def draw_replicates(
    data: Alignment, null: Null, count: int, seed: int, threads: int, monitor: Monitor
) -> tuple[list[dict[str, float]], Ints]:
    """The statistics of replicates with the gaps of `data`, whose rows are sorted by name, and
    their counts by (replicate, taxon, state).
    """
    process, groups = process_on(null.tree, null.model, null.values)
    size = max(min(_BATCH_SITES, _BATCH_CELLS // data.num_taxa) // data.num_sites, 1)

    def batch(first: int) -> State:
        number = min(size, count - first)
        drawn = simulate_alignment(
            null.tree,
            process,
            data.alphabet,
            number * data.num_sites,
            np.random.default_rng([seed, 2, first]),
            groups=groups,
            variable_only=null.model.ascertainment,
        )
        counts = [state_counts(with_gaps_of(data, part)) for part in np.hsplit(drawn.codes, number)]
        return {
            "statistics": [composition_statistics(*pair) for pair in counts],
            "counts": np.stack([by_taxon for by_taxon, _ in counts]),
        }

    def show(done: int) -> None:
        monitor.progress("Simulating", min(done * size, count), count)

    firsts = {f"replicates{first}": first for first in range(0, count, size)}
    with threadpool_limits(1, "blas"), Executor(threads, lambda: batch, threads=True) as executor:
        states = map_saved(executor, operator.call, firsts, monitor, show)
    statistics = [each for state in states for each in state["statistics"]]
    return statistics, np.concatenate([state["counts"] for state in states])
