"""Fit a strict clock: the heights of a rooted tree's nodes, and the model's values.

The model is reversible, so the engine scores the unrooted tree, in which the root's two branches
are one. A clock's lengths on that tree determine its heights, so the state is a plain `Scored`.
"""

from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.planted import plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, prune, unroot
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.analysis import computing, make_problem, scored_of
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.heights import MAX_HEIGHT, Springs, Step, changes, pulls
from heterotree.methods.likelihood.objective import Objective, Point, Shape, limit_lengths
from heterotree.methods.likelihood.optimize import ascend
from heterotree.methods.likelihood.result import MIN_LENGTH, Fit
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor
from heterotree.statistics.ages import durations, rough_heights

_CLOSED = 2 * MIN_LENGTH  # the engine sees a length of zero as MIN_LENGTH
_MAX_STEPS = 2000


def fit_clock(
    alignment: Alignment, model: Model, tree: Tree, free: Fit, threads: int | None, monitor: Monitor
) -> Fit:
    """The fit on the rooted `tree`, from the `free` one. Its tree is rooted and ultrametric."""
    with computing(monitor):
        problem, layout = make_problem(alignment, model, threads), _Layout(tree)
        best = layout.start(scored_of(problem, model, free))
        for engine, name, tolerance in (
            (problem.quick_engine(), "clock/quick", 0.002),
            (problem.exact_engine, "clock/polish", 1e-5),
        ):
            objective = _ClockObjective(engine, best, layout)
            best = ascend(objective, best, tolerance, _MAX_STEPS, monitor, name)
        tree = layout.ultrametric(best.tree.lengths)
        return problem.report(best, tree, tree.num_nodes - tree.num_tips)


class _Layout:
    """How a rooted tree lies in its planted form: `edge[v]` holds the branch above node v."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree = canonical(prune(tree, tree.names))
        sides = tree.children()[tree.root]
        self.pair = sides if len(sides) == 2 else []
        # Numbers in place of the lengths show where unrooting and planting put each branch.
        tags = np.arange(1.0, tree.num_nodes + 1)
        tags[self.pair[1:]] = 0
        self.planted = plant_tree(unroot(replace(tree, lengths=tags)))[0]
        self.real = self.planted.lengths > 0
        self.edge: Ints = np.zeros(tree.num_nodes, np.int64)  # planted branch 0 is never real
        self.edge[self.planted.lengths[self.real].astype(np.int64) - 1] = np.flatnonzero(self.real)
        self.edge[self.pair[1:]] = self.edge[self.pair[:1]]

    def lengths(self, heights: Floats) -> Floats:
        times = durations(self.tree, heights)[:-1]
        return np.bincount(self.edge[:-1], times, len(self.real)).astype(float)

    def heights(self, lengths: Floats) -> Floats:
        given = np.where(lengths > _CLOSED, lengths, 0.0)[self.edge]
        joined, given[self.pair] = given[self.pair], 0.0
        heights = self.stack(np.zeros(len(given)), given)
        if self.pair:
            middle = (heights[self.pair].sum() + joined[0]) / 2
            heights[-1] = middle if middle > heights[-1] + _CLOSED else heights[-1]
        return heights

    def ultrametric(self, lengths: Floats) -> Tree:
        """The rooted tree, in which branches that only rounding holds open have length zero."""
        tree, heights = self.tree, self.heights(lengths)
        heights[heights < 5 * _CLOSED] = 0
        for node in reversed(range(tree.num_tips, tree.root)):
            if heights[tree.parent[node]] - heights[node] < 5 * _CLOSED:
                heights[node] = heights[tree.parent[node]]
        return replace(tree, lengths=durations(tree, heights))

    def stack(self, floors: Floats, gaps: Floats) -> Floats:
        """The lowest heights that reach `floors`, and leave these `gaps` above the nodes."""
        heights = floors.tolist()
        pairs = zip(self.tree.parent[:-1].tolist(), gaps[:-1].tolist(), strict=True)
        for node, (above, gap) in enumerate(pairs):
            heights[above] = max(heights[above], heights[node] + gap)
        return np.array(heights)

    def start(self, free: Scored) -> Scored:
        same = self.planted.topology.find_splits_in(free.tree.topology)
        lengths = free.tree.lengths[same[self.edge]] + 1e-5
        lengths[self.pair] /= 2
        heights = rough_heights(self.tree, lengths)
        heights *= min(0.9 * MAX_HEIGHT / heights[-1], 1)
        return free.with_tree(self.planted.with_lengths(self.lengths(heights)))


@dataclass(frozen=True, eq=False)
class _ClockShape(Shape):
    """The free fit's shape, with `springs` for the heights in place of the lengths' blocks."""

    free: Shape
    springs: Springs
    step: Step

    def newton(self, slope: Floats) -> Floats:
        nodes = len(self.step.held)
        rises = self.springs.balance(self.step.held, np.zeros(nodes), slope[:nodes])[0]
        rest = len(slope) - nodes
        others = self.free.newton(np.pad(slope[nodes:], (len(self.free.bound) - rest, 0)))
        return np.concatenate([rises, others[-rest:]])


@dataclass(frozen=True, eq=False)
class _ClockPoint(Point):
    free: Point
    heights: Floats
    shape: _ClockShape


class _ClockObjective(Objective):
    """The free fit's objective, with the heights of the nodes in place of the lengths."""

    def __init__(self, engine: Engine, start: Scored, layout: _Layout) -> None:
        super().__init__(engine, start, True, layout.real)
        self._layout = layout

    def at(self, scored: Scored) -> Point:
        layout, tree, point = self._layout, self._layout.tree, super().at(scored)
        shape, heights = super().local_shape(point), layout.heights(point.scored.tree.lengths)
        lengths = np.append(durations(tree, heights)[:-1], MAX_HEIGHT - heights[-1])
        squares = np.zeros(self.nodes)
        squares[shape.branches] = point.node_sums[:, op.SQUARE : op.SQUARE + 3]
        stiffness, closing = squares[layout.edge] + 1e-3, shape.bound[layout.edge]
        if layout.pair:  # the root may slide to either end of its branch
            stiffness[layout.pair] *= 2
            closing[min(layout.pair, key=lengths.__getitem__)] = True
        closing[-1] = True
        least = np.maximum(limit_lengths(lengths, 0 * lengths, closing) - MIN_LENGTH, 0) - lengths
        springs, closed = Springs(tree, stiffness, least), lengths <= _CLOSED
        slopes = point.slope[layout.edge]
        step = springs.settle(slopes / stiffness, closed)
        # What presses on a closed branch moves nothing, and would mislead the L-BFGS updates.
        by_height = pulls(tree, slopes + step.reactions * closed)
        bound = np.concatenate([np.zeros(tree.num_nodes, bool), shape.bound[self.nodes :]])
        slope = np.concatenate([by_height, point.slope[self.nodes :]])
        slope[tree.num_nodes] *= not step.held[-1]  # the common scale stops at the ceiling too
        own = _ClockShape(
            **(vars(shape) | {"bound": bound}), free=shape, springs=springs, step=step
        )
        return _ClockPoint(point.scored, point.place, slope, point.node_sums, point, heights, own)

    def local_shape(self, point: Point) -> Shape:
        assert isinstance(point, _ClockPoint)
        return point.shape

    def limit(self, point: Point, move: Floats, bound: Bools) -> Floats:
        assert isinstance(point, _ClockPoint)
        nodes, held = len(point.heights), point.shape.step.held
        step = point.shape.springs.settle(changes(self._layout.tree, move[:nodes]), held, held)
        # A straight step must not outrun the local shape, as a nearly flat one would let it.
        excess = (step.rises / (2 * point.heights + 0.05)).max()
        rest = super().limit(
            point.free, np.pad(move[nodes:], (self.nodes, 0)), point.shape.free.bound
        )
        return np.concatenate([step.rises / max(excess, 1), rest[self.nodes :]])

    def moved(self, point: Point, move: Floats) -> Scored:
        assert isinstance(point, _ClockPoint)
        nodes = len(point.heights)
        heights = self._layout.stack(point.heights + move[:nodes], np.zeros(nodes))
        heights *= min(np.exp(move[nodes]), MAX_HEIGHT / max(heights[-1], MIN_LENGTH))
        by_length = self._layout.lengths(heights) - point.scored.tree.lengths
        return super().moved(point.free, np.concatenate([by_length, [0.0], move[nodes + 1 :]]))
