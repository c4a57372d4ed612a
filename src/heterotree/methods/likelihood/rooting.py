"""Move the root of a non-homogeneous model from branch to branch."""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.lineage_fit import open_branches, refit
from heterotree.methods.likelihood.scored import Scored
from heterotree.runs.monitor import Monitor

_PATIENCE = 12  # rootings tried since the last gain, at most
_HOPELESS = 15.0  # in lnL below the best; the likelihood falls further beyond such a rooting
_MAX_RIVALS = 20


def walk_roots(
    engine: Engine, start: Scored, monitor: Monitor, key: str, *, everywhere: bool = False
) -> Iterator[Scored]:
    """`start` and other rootings, each fitted from a neighbour's fit, the best neighbours first."""
    yield start
    order, branches = count(), len(start.tree.lengths) - 3
    waiting = [(-start.log_likelihood, next(order), start)]
    seen, best, idle = {_root_key(start.tree)}, start.log_likelihood, 0
    while waiting and (everywhere or (idle < _PATIENCE and -waiting[0][0] > best - _HOPELESS)):
        known = heapq.heappop(waiting)[2]
        for tree in _next_rootings(known.tree):
            if _root_key(tree) in seen:
                continue
            seen.add(_root_key(tree))
            monitor.progress("Rootings", len(seen), branches if everywhere else None)
            if (state := monitor.restore(f"{key}/{len(seen)}")) is None:
                state = refit(engine, known.with_tree(tree), 0.05, open_branches(tree)).to_state()
                monitor.save(f"{key}/{len(seen)}", state)
            fitted = Scored.from_state(state, start.model)
            heapq.heappush(waiting, (-fitted.log_likelihood, next(order), fitted))
            idle = 0 if fitted.log_likelihood > best else idle + 1
            best = max(best, fitted.log_likelihood)
            if fitted.tree.lengths[fitted.tree.topology.kids[-1]].any():  # not within a polytomy
                yield fitted


def _root_key(tree: PlantedTree) -> int:
    return int(tree.topology.split_keys[tree.topology.kids[-1]].min())


def _next_rootings(tree: PlantedTree) -> Iterator[PlantedTree]:
    topology = tree.topology
    for side in topology.kids[-1][topology.kids[-1] >= topology.num_tips]:
        for target in topology.kids[side]:
            move = np.array([[2 * topology.num_nodes - 1, target]])
            yield tree.regraft(move, tree.regraft_lengths(move))[0]


def root_support(engine: Engine, rootings: list[Scored]) -> Floats:
    """How often each rooting, best first, would win if the sites were resampled.

    This is RELL in its normal approximation (Kishino et al. 1990), among the best rootings.
    """
    rivals, weights = rootings[:_MAX_RIVALS], engine.weights
    logs = np.array([evaluate(engine, r.tree, r.spectrum).pattern_log_likelihoods for r in rivals])
    logs -= logs[0].copy()
    logs -= (logs @ weights / weights.sum())[:, None]
    variances, directions = np.linalg.eigh(logs * weights @ logs.T)
    noise = np.random.default_rng(0).normal(size=(100_000, len(rivals))) * np.sqrt(
        variances.clip(0)
    )
    totals = np.array([rival.log_likelihood for rival in rivals]) + noise @ directions.T
    return np.bincount(totals.argmax(1), minlength=len(rootings)) / len(totals)
