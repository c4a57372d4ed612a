"""Score many local changes to a tree at once, each with its own branches refitted.

A patch is a few nodes that stand in for part of the tree, and see the rest through its
unchanged messages. One sweep takes a Newton step in every patch.
"""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels import opcodes as op
from heterotree.kernels.link import share_rows
from heterotree.kernels.newton import step_patches
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.graphs import with_sinks
from heterotree.methods.likelihood.result import MAX_LENGTH, MIN_LENGTH
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.propagators import Spectrum

_SETTLED = 0.02  # lnL still to be gained
_DOUBT = 1.5  # how far the promise of a Newton step may fall short


@dataclass(frozen=True, eq=False)
class Patches:
    graph: Ints  # the tree's own, extended
    lengths: Floats  # likewise
    sinks: Ints  # a SLOPES row for each node of each patch
    owner: Ints  # the patch of each sink, from 0
    groups: Ints  # for each length after the tree's: the branch whose composition it has
    traits: Floats | None = None  # of further branches, numbered after the tree's

    def process_on(self, host: Scored) -> tuple[Ints, Spectrum]:
        """The group of each length, and the host's process with any further groups."""
        groups = np.append(host.tree.groups, self.groups * (host.tree.traits is not None))
        to_root = self.graph[self.graph[:, op.TAXON] == 0, op.BRANCH]
        groups[to_root] = 0  # whichever branch leads to the root
        return groups, host.spectrum if self.traits is None else host.spectrum_with(self.traits)


def open_length(engine: Engine) -> float:
    """The least length to start a new branch at, so that the changes it must carry are seen."""
    return 0.3 / float(engine.weights.sum())


def gains_above(gains: Floats, least: float) -> Ints:
    """The patches that gain more than `least`, best first."""
    return np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > least)]


def refine(
    engine: Engine,
    current: Scored,
    patches: Patches,
    *,
    sweeps: int,
    hopeless: float,
    settled: float = _SETTLED,
) -> tuple[Floats, Floats]:
    """Each patch's gain in lnL, and the lengths that reach it.

    The tree's own lengths stay fixed. A patch is left alone once it cannot
    be expected to gain more than `hopeless`, or its next step promises less than `settled`.
    """
    graph, reference = with_sinks(current.tree.topology, patches.graph)
    tree, classes = current.tree, current.model.num_classes
    groups, spectrum = patches.process_on(current)
    sinks, owner = patches.sinks, patches.owner
    branches = graph[graph[sinks, op.A : op.A + 3], op.BRANCH]
    shares = np.bincount(branches.ravel())[branches] * (branches >= len(tree.lengths))
    gains = np.full(owner.max() + 1, -np.inf)
    best, trial = patches.lengths.copy(), patches.lengths.copy()
    # New branches start with old lengths or their halves, so at first much is common to patches.
    rows = share_rows(graph, 2 * len(tree.lengths), trial.view(np.int64), groups)
    for _ in range(sweeps):
        program = engine.link(rows, np.concatenate([reference, sinks]), classes, groups)
        sums = engine.run(program, trial, spectrum).sums.reshape(-1, op.SLOPE_SUMS)
        promised = step_patches(
            sums, branches, shares, owner, gains, best, trial, MIN_LENGTH, MAX_LENGTH
        )
        alive = ((gains + _DOUBT * promised > hopeless) & (promised > settled))[owner]
        sinks, owner, branches, shares = sinks[alive], owner[alive], branches[alive], shares[alive]
        if len(sinks) == 0:
            break
        rows = graph
    return gains, best
