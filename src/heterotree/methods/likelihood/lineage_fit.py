"""Fit a non-homogeneous model on one rooted topology."""

from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Bools, Floats
from heterotree.data.planted import PlantedTree
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.patches import Patches, gains_above, open_length, refine
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.methods.likelihood.shrinkage import choose_shrinkage, posterior
from heterotree.models.model import Model


def refit(
    engine: Engine, start: Scored, tolerance: float, free: Bools | None = None, steps: int = 2000
) -> Scored:
    """Fit everything that is continuous, and try the model's palette on the branches in turn."""
    best = optimize(engine, start, shared=True, free=free, tolerance=tolerance, steps=steps)
    while best.model.lineages is not None:
        changed = _try_palette(engine, best, best.tree.real if free is None else free, tolerance)
        if changed is best:
            break
        best = optimize(engine, changed, shared=True, free=free, tolerance=tolerance, steps=steps)
    return best


def _try_palette(engine: Engine, current: Scored, free: Bools, tolerance: float) -> Scored:
    """Give branches whichever other composition gains most, with their lengths refitted.

    This chooses among levels. It also reopens branches of length near zero, whose composition
    has no slope although another might give them a length.
    """
    tree, lineages = current.tree, current.model.lineages
    assert lineages is not None
    assert tree.traits is not None
    palette, topology, nodes = lineages.palette(current.values), tree.topology, len(tree.lengths)
    closed = free & (tree.lengths < 3 * open_length(engine))
    eligible = tree.open if lineages.kind == "levels" else closed
    branch, option = np.nonzero(eligible[:, None] & (tree.traits[:, None] != palette).any(-1))
    if len(branch) == 0:
        return current

    count, graph = len(branch), topology.graph
    copies = graph[branch]
    copies[:, op.BRANCH] = nodes + np.arange(count)
    beside = graph[nodes + branch][:, [op.A, op.B]]
    sinks = sink_rows(op.SLOPES, np.column_stack([len(graph) + np.arange(count), beside]))
    opened = np.where(free, np.maximum(tree.lengths, open_length(engine)), tree.lengths)
    patches = Patches(
        np.concatenate([graph, copies, sinks]),
        np.append(tree.lengths, opened[branch]),
        len(graph) + count + np.arange(count),
        np.arange(count),
        nodes + option,
        palette,
    )
    gains, fitted = refine(engine, current, patches, sweeps=3 if free.any() else 1, hopeless=0.0)
    order = gains_above(gains, tolerance / 10)
    chosen = order[np.sort(np.unique(branch[order], return_index=True)[1])]
    while len(chosen):  # neighbours may make up for the same thing, so halve the set if need be
        traits, lengths = tree.traits.copy(), tree.lengths.copy()
        traits[branch[chosen]] = palette[option[chosen]]
        lengths[branch[chosen]] = fitted[nodes + chosen]
        changed = current.with_tree(PlantedTree(topology, lengths, traits))
        changed = optimize(engine, changed, free=free, tolerance=tolerance, steps=4)
        if changed.log_likelihood > current.log_likelihood + tolerance:
            return changed
        chosen = chosen[: len(chosen) // 2]
    return current


def first_fit(
    engine: Engine, tree: PlantedTree, model: Model, shared: Floats, free: Bools
) -> Scored:
    """From the values of a homogeneous fit, by way of +NHS, whose likelihood is the smoothest."""
    lineages = model.lineages
    assert lineages is not None
    smooth = model.with_lineages(lineages.shrunk())
    values = np.append(shared, smooth.start[len(shared) :])
    tree = replace(tree, traits=np.tile(lineages.centre, (len(tree.lengths), 1)))
    start = Scored(tree, smooth, values)
    pilot = optimize(engine, start, shared=True, free=free, tolerance=0.1, patience=2)
    assert pilot.tree.traits is not None
    first = len(shared) + lineages.num_axes
    return from_shifts(engine, pilot.tree, model, pilot.values[:first], pilot.tree.traits, free)


def from_shifts(
    engine: Engine, tree: PlantedTree, model: Model, known: Floats, shifts: Floats, free: Bools
) -> Scored:
    """Fit from the branches' `shifts`, and the `known` values up to and including the root's."""
    lineages = model.lineages
    assert lineages is not None
    values = np.append(known, model.start[len(known) :])
    if lineages.count:
        values[len(known) :] = _cluster(shifts, tree.lengths * tree.real, lineages.count).ravel()
    values = values.clip(model.lower, model.upper)
    start = Scored(replace(tree, traits=lineages.nearest_traits(values, shifts)), model, values)
    # On a tree that has joined like with like, a persistence would win, and then hold it there.
    return choose_shrinkage(engine, refit(engine, start, 0.05, free), free, inherits=False)


def relevel(engine: Engine, best: Scored, free: Bools) -> Scored:
    """Under a model with levels, also assign them afresh, and keep the better fit.

    Levels that were chosen on another tree hold each other in place, since only one changes at
    a time.
    """
    lineages = best.model.lineages
    if lineages is None or lineages.kind != "levels":
        return best
    shared = best.values[: len(best.values) - lineages.box.size]
    return best_of(best, first_fit(engine, best.tree, best.model, shared, free))


def _cluster(shifts: Floats, weights: Floats, count: int) -> Floats:
    """Weighted k-means, from equal slices along the direction of greatest spread."""
    weights = weights + 1e-9
    centred = shifts - np.average(shifts, 0, weights)
    order = np.argsort(centred @ np.linalg.eigh(centred.T * weights @ centred)[1][:, -1])
    cuts = (np.arange(count) + 0.5) / count * weights.sum()
    centres: Floats = shifts[order[np.searchsorted(weights[order].cumsum(), cuts)]]
    for _ in range(10):
        nearest = ((shifts[:, None] - centres) ** 2).sum(-1).argmin(1)
        for level in np.unique(nearest):
            centres[level] = np.average(shifts[nearest == level], 0, weights[nearest == level])
    return centres


def thorough_fit(engine: Engine, start: Scored, free: Bools) -> Scored:
    """Also try the root near both ends of its own branch, where the likelihood often peaks."""
    best = relevel(engine, refit(engine, start, 0.02, free), free)
    sides, trials = best.tree.topology.kids[-1], [best]
    for share in (0.03, 0.5, 0.97) if free[sides].all() else ():
        lengths = best.tree.lengths.copy()
        lengths[sides] = lengths[sides].sum() * np.array([share, 1 - share])
        if np.abs(lengths - best.tree.lengths).max() > 0.1 * lengths[sides].sum():
            moved = best.with_tree(best.tree.with_lengths(lengths))
            trials.append(refit(engine, moved, 0.02, free, steps=30))
    return refit(engine, best_of(*trials), 0.002, free)


def shift_parameters(engine: Engine, best: Scored, real: Bools) -> int:
    """Those of the `real` branches' compositions. A choice among levels is charged apart."""
    lineages = best.model.lineages
    assert lineages is not None
    if lineages.kind == "shrunk":
        found = posterior(engine, best)
        return max(round(found.effective_shifts + found.effective_mean) - lineages.num_axes, 0)
    return int(real.sum()) * lineages.num_axes * (lineages.kind == "free")


def root_gc_interval(engine: Engine, best: Scored, free: Bools) -> tuple[float, float]:
    """The 95% profile-likelihood interval of the root's G+C content, whose logit is shift 0."""
    lineages = best.model.lineages
    assert lineages is not None
    at = len(best.values) - lineages.box.size
    peak, wanted = float(best.values[at]), 1.96
    ends = []
    for sign, limit in ((-1, best.model.lower[at]), (1, best.model.upper[at])):
        # The root of twice the drop in lnL grows almost in proportion to the distance.
        inner, outer, current = (0.0, 0.0), None, best
        distance = 6 / np.sqrt(engine.weights.sum())
        for _ in range(12):
            distance = min(distance, abs(limit - peak))
            values = current.values.copy()
            values[at] = peak + sign * distance
            model = best.model.with_lineages(lineages.with_root(values[at : at + 1]))
            trial = refit(engine, Scored(current.tree, model, values), 0.01, free)
            z = np.sqrt(max(2 * (best.log_likelihood - trial.log_likelihood), 0.0))
            if abs(z - wanted) < 0.02 or (z < wanted and distance == abs(limit - peak)):
                break
            if z < wanted:
                inner, current = (distance, z), trial
            else:
                outer = (distance, z)
            if outer is None:
                distance *= min(wanted / max(z, 1e-9), 3)
            else:
                distance = inner[0] + (outer[0] - inner[0]) * (wanted - inner[1]) / (
                    outer[1] - inner[1]
                )
        ends.append(float(1 / (1 + np.exp(-peak - sign * distance))))
    return ends[0], ends[1]
