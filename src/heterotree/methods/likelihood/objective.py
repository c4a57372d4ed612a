"""What the optimiser climbs: the coordinates of a tree and a model, their slopes and scales."""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.planted import PlantedTree
from heterotree.kernels import opcodes as op
from heterotree.kernels.newton import apply_blocks, inverse_curvature, limit_steps
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import TreeGradient, evaluate
from heterotree.methods.likelihood.result import MAX_LENGTH, MIN_LENGTH
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.lineages import MAX_SHIFT
from heterotree.models.partitioned import PartitionedModel

# If no site changed twice, +ASC would shrink the tree until its branches all look closed.
_LEAST_ASCERTAINED = 1e-4  # the tree's length


def limit_lengths(old: Floats, new: Floats, closing: Bools) -> Floats:
    """Keep a step within reach of the local model: only short `closing` branches collapse."""
    limited: Floats = limit_steps(old, new, closing, MIN_LENGTH, MAX_LENGTH)
    return limited


def rescored(engine: Engine, scored: Scored) -> Scored:
    found = evaluate(engine, scored.tree, scored.spectrum).log_likelihood
    return scored.with_score(found - scored.penalty)


@dataclass(frozen=True, eq=False)
class Point:
    scored: Scored
    place: Floats  # in the objective's coordinates
    slope: Floats
    node_sums: Floats


class Objective:
    """The coordinates are the lengths, then the logarithm of their common scale, then the rest.

    The rest are the model's values if `shared`, and the branches' shifts if they are continuous.
    """

    def __init__(self, engine: Engine, start: Scored, shared: bool, free: Bools) -> None:
        model, tree = start.model, start.tree
        self.engine, self.shared, self.free = engine, shared and len(model.start) > 0, free
        self.shifting = model.lineages is not None and model.lineages.kind != "levels"
        self.nodes, self.sites = len(free), float(engine.weights.sum())
        self._gradient = TreeGradient(
            engine,
            tree.topology,
            model.num_classes,
            rates=self.shared,
            matrices=(self.shared and model.fits_matrix) or self.shifting,
            groups=tree.groups,
        )
        self._branches = self._gradient.branches
        self._shares = np.bincount(self._branches.ravel())[self._branches] * free[self._branches]
        reach = None if tree.traits is None else np.full(tree.traits.shape, MAX_SHIFT)
        endless = np.full(self.nodes + 1, np.inf)  # whether a length closes is for its curvature
        self._lower = self._join(-endless, model.lower, None if reach is None else -reach)
        self._upper = self._join(endless, model.upper, reach)
        self._upper[: self.nodes] = MAX_LENGTH

    def _join(self, first: Floats, for_values: Floats, for_shifts: Floats | None) -> Floats:
        parts = [first, for_values] if self.shared else [first]
        if self.shifting and for_shifts is not None:
            parts.append(for_shifts.ravel())
        return np.concatenate(parts)

    def _within_bounds(self, scored: Scored) -> Scored:
        model, given = scored.model, scored.tree.lengths
        lengths = np.where(self.free, np.minimum(np.maximum(given, MIN_LENGTH), MAX_LENGTH), given)
        if model.ascertainment and 0 < (total := lengths.sum()) < _LEAST_ASCERTAINED:
            lengths[self.free & (lengths > 1.001 * MIN_LENGTH)] *= _LEAST_ASCERTAINED / total
        if (lengths != given).any():
            return scored.with_tree(scored.tree.with_lengths(lengths))
        return scored

    def score(self, scored: Scored) -> Scored:
        """The height alone, at a fraction of the cost of `at`."""
        return rescored(self.engine, self._within_bounds(scored))

    def at(self, scored: Scored) -> Point:
        scored = self._within_bounds(scored)
        model, values, lengths = scored.model, scored.values, scored.tree.lengths
        found, traits = self._gradient(lengths, scored.spectrum), scored.tree.traits
        by_values, by_shifts, penalty = values, None, 0.0
        if found.process is not None and traits is not None:
            penalty, by_values, by_shifts = model.lineage_gradient(
                values, traits, scored.tree.topology.parent, scored.spectrum.process, found.process
            )
        elif found.process is not None:
            by_values = model.gradient(values, found.process)
        place, slope = np.zeros((2, self.nodes + 1))
        place[:-1], slope[:-1] = lengths, found.lengths * self.free
        slope[-1] = slope[:-1] @ (lengths * (lengths < MAX_LENGTH))
        if model.ascertainment and lengths.sum() < 1.01 * _LEAST_ASCERTAINED:
            slope[-1] = max(slope[-1], 0.0)
        place, slope = self._join(place, values, traits), self._join(slope, by_values, by_shifts)
        scored = scored.with_score(found.log_likelihood - penalty)
        return Point(scored, place, slope, found.node_sums)

    def after(self, point: Point, move: Floats) -> Point:
        return self.at(self.moved(point, move))

    def moved(self, point: Point, move: Floats) -> Scored:
        start, tree, rest = point.scored, point.scored.tree, move[self.nodes + 1 :]
        lengths = tree.lengths + move[: self.nodes]
        inside = self.free & (lengths > 1.001 * MIN_LENGTH) & (lengths < MAX_LENGTH)
        lengths, traits = lengths * np.exp(move[self.nodes] * inside), tree.traits
        if self.shifting and traits is not None:
            traits = traits + rest[len(rest) - traits.size :].reshape(traits.shape)
        tree = PlantedTree(tree.topology, lengths, traits)
        if self.shared:
            return Scored(tree, start.model, start.values + rest[: len(start.values)])
        return start.with_tree(tree)

    def information(self, point: Point) -> Floats:
        """Roughly -d2 lnL / d shift2 for each branch and axis, the root's in the last row."""
        scored, lengths = point.scored, point.scored.tree.lengths
        assert scored.model.lineages is not None
        squares = np.zeros(self.nodes)
        squares[self._branches] = point.node_sums[:, op.SQUARE : op.SQUARE + 3]
        # The changes seen on a branch; on a long one, the composition at its end says more.
        seen = lengths**2 * squares + 0.5 * self.sites * np.expm1(-lengths) ** 2
        seen[0], seen[-1] = 0.0, 0.5 * self.sites
        process = scored.spectrum.process
        pi = np.concatenate([process.stationary[:-1], process.root[None]])
        slopes = scored.model.lineages.axes.slopes(pi)
        variance = process.profile_weights @ (slopes**2 * pi[..., None, :]).sum(-1)
        information: Floats = variance * seen[:, None]
        return information

    def local_shape(self, point: Point) -> "Shape":
        scored = point.scored
        lengths, model = scored.tree.lengths, scored.model
        blocks, closing = inverse_curvature(
            point.node_sums, lengths[self._branches], self._shares, MIN_LENGTH
        )
        bound = np.where(point.slope > 0, point.place >= self._upper, point.place <= self._lower)
        bound[self._branches] |= closing

        total, of_shifts = lengths.sum(), None
        if isinstance(model, PartitionedModel) and self.shared:
            of_values = model.curvature_at(scored.spectrum, total) * self.sites
        else:
            of_values = model.curvature * (1 + np.sqrt(total)) * self.sites
        if self.shifting and model.lineages is not None:
            strength = model.lineages.strength(scored.values)
            from_children = 2 * strength * model.lineages.persistence(scored.values) ** 2
            of_shifts = self.information(point) + strength + from_children + 0.02
            model.lineages.root_shift(of_values)[:] += from_children
        # With rate classes, the lengths' common scale is far less certain than each length.
        of_scale = (min(total, 1) + 1e-6) * self.sites if self.shared else np.inf
        curvature = self._join(np.array([of_scale]), of_values, of_shifts)
        return Shape(bound, blocks, self._branches, curvature)

    def limit(self, point: Point, move: Floats, bound: Bools) -> Floats:
        """`move` cut down to the bounds, and to where the local shape can be trusted."""
        nodes, place = self.nodes, point.place
        target = place + np.minimum(np.maximum(move, -0.7), 0.7)
        target[:nodes] = limit_lengths(place[:nodes], place[:nodes] + move[:nodes], bound[:nodes])
        limited: Floats = np.minimum(np.maximum(target, self._lower), self._upper) - place
        limited[:nodes] *= self.free
        return limited


@dataclass(frozen=True, eq=False)
class Shape:
    """The curvature near a point. The coordinates in `bound` are at a limit, or headed for one."""

    bound: Bools
    blocks: Floats
    branches: Ints
    curvature: Floats  # of all but the lengths

    def newton(self, slope: Floats) -> Floats:
        step: Floats = apply_blocks(self.blocks, self.branches, slope)
        step[-len(self.curvature) :] = slope[-len(self.curvature) :] / self.curvature
        return step
