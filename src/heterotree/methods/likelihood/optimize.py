"""Fit branch lengths and model parameters together, by L-BFGS on top of Newton steps."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats
from heterotree.kernels.newton import apply_blocks, inverse_curvature
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import TreeGradient
from heterotree.methods.likelihood.result import MAX_LENGTH, MIN_LENGTH
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.model import Model
from heterotree.models.propagators import Spectrum
from heterotree.runs.monitor import Monitor, State

History = deque[tuple[Floats, Floats]]  # moves, and how they changed the slope

_MEMORY = 30
_NOBODY = Monitor()


def limit_lengths(old: Floats, new: Floats, closing: Bools) -> Floats:
    """Keep a step within reach of the local model: only short `closing` branches collapse."""
    least = np.maximum(old / 7 - 2e-4 * closing, MIN_LENGTH)
    return np.minimum(np.maximum(new, least), np.minimum(3 * old + 0.1, MAX_LENGTH))


@dataclass(frozen=True, eq=False)
class _Point:
    """`slope` and moves list the lengths, the logarithm of their common scale, then the model."""

    scored: Scored
    slope: Floats
    node_sums: Floats


class _Objective:
    def __init__(self, engine: Engine, start: Scored, model: Model | None, free: Bools) -> None:
        self.start, self.model, self.free = start, model, free
        self.nodes, self.sites = len(free), float(engine.weights.sum())
        self.gradient = TreeGradient(
            engine,
            start.tree.topology,
            len(start.spectrum.process.rates),
            rates=model is not None,
            matrices=model is not None and model.fits_matrix,
        )
        self.branches = self.gradient.branches
        self.shares = np.bincount(self.branches.ravel())[self.branches] * free[self.branches]

    def at(self, lengths: Floats, values: Floats) -> _Point:
        model, tree = self.model, self.start.tree
        lengths = np.where(self.free, np.clip(lengths, MIN_LENGTH, MAX_LENGTH), tree.lengths)
        spectrum = self.start.spectrum if model is None else Spectrum(model.process(values))
        found = self.gradient(lengths, spectrum)
        by_length = found.lengths * self.free
        parts = [by_length, np.array([by_length @ (lengths * (lengths < MAX_LENGTH))])]
        if model is not None and found.process is not None:
            parts.append(model.gradient(values, found.process))
        scored = Scored(tree.with_lengths(lengths), values, spectrum, found.log_likelihood)
        return _Point(scored, np.concatenate(parts), found.node_sums)

    def after(self, point: _Point, move: Floats) -> _Point:
        lengths, values = point.scored.tree.lengths + move[: self.nodes], point.scored.values
        inside = (lengths > 1.001 * MIN_LENGTH) & (lengths < MAX_LENGTH)
        lengths = lengths * np.exp(move[self.nodes] * inside)
        return self.at(lengths, values if self.model is None else values + move[self.nodes + 1 :])

    def propose(self, point: _Point, history: History) -> Floats:
        """The next move, within the bounds."""
        nodes, model, slope = self.nodes, self.model, point.slope
        lengths, values = point.scored.tree.lengths, point.scored.values
        blocks, closing = inverse_curvature(
            point.node_sums, lengths[self.branches], self.shares, MIN_LENGTH
        )
        bound = np.zeros(len(slope), bool)
        bound[self.branches] = closing
        bound[:nodes] |= (lengths >= MAX_LENGTH) & (slope[:nodes] > 0)
        # With rate classes, the lengths' common scale is far less certain than each length.
        total = lengths.sum()
        curvature = np.array([min(total, 1) + 1e-6 if model is not None else np.inf])
        if model is not None:
            rising = slope[nodes + 1 :] > 0
            bound[nodes + 1 :] = np.where(rising, values >= model.upper, values <= model.lower)
            curvature = np.append(curvature, model.curvature * (1 + np.sqrt(total)))

        def precondition(vector: Floats) -> Floats:
            out: Floats = apply_blocks(blocks, self.branches, vector)
            out[nodes:] = vector[nodes:] / (curvature * self.sites)
            return out

        move = _quasi_newton(slope, history, precondition, ~bound)
        move[bound] = precondition(slope * bound)[bound]
        move[:nodes] = limit_lengths(lengths, lengths + move[:nodes], bound[:nodes]) - lengths
        move[:nodes] *= self.free
        move[nodes:] = np.clip(move[nodes:], -0.7, 0.7)
        if model is not None:
            target = np.clip(values + move[nodes + 1 :], model.lower, model.upper)
            move[nodes + 1 :] = target - values
        if move @ slope <= 0 and not history:  # the limits have spoilt even a plain step
            move *= move * slope > 0
        return move


def optimize(
    engine: Engine,
    start: Scored,
    *,
    model: Model | None = None,
    free: Bools | None = None,
    tolerance: float,
    steps: int = 2000,
    monitor: Monitor = _NOBODY,
    key: str = "",
) -> Scored:
    """Maximise over the `free` branches (default all) and, if given, the `model`'s parameters.

    Stops when the next step promises less than `tolerance`. Never returns worse than the start.
    Each step is offered to `monitor` as a checkpoint under `key`.
    """
    if model is not None and len(model.start) == 0:
        model = None
    free = np.arange(len(start.tree.lengths)) > 0 if free is None else free
    objective = _Objective(engine, start, model, free)
    state = monitor.restore(key) or _state(start, [], 0, 0)
    point, calm = objective.at(state["lengths"], state["values"]), state["calm"]
    history: History = deque(state["history"], maxlen=_MEMORY)
    for step in range(state["step"], steps):
        monitor.save(key, _state(point.scored, list(history), calm, step))
        monitor.progress("Fitting", step, None, f"lnL {point.scored.log_likelihood:.2f}")
        move = objective.propose(point, history)
        promised = float(point.slope @ move)
        # Along a ridge in the model's parameters, one small promise proves little.
        calm = calm + 1 if promised < 2 * tolerance else 0
        if promised >= 0 and calm >= (1 if model is None else 4):
            break
        found = _line_search(objective, point, move, tolerance)
        if found is None and not history:
            break
        if found is None:
            history.clear()
            continue
        move, better = found
        history.append((move, point.slope - better.slope))
        if better.scored.log_likelihood - point.scored.log_likelihood > 0.3 * len(move):
            history.clear()  # far from the peak, curvature does not carry over
        point = better
    monitor.save(key, _state(point.scored, [], 0, steps))
    return point.scored


def _state(at: Scored, history: list[tuple[Floats, Floats]], calm: int, step: int) -> State:
    place = {"lengths": at.tree.lengths, "values": at.values}
    return {**place, "history": history, "calm": calm, "step": step}


def _line_search(
    objective: _Objective, point: _Point, move: Floats, tolerance: float
) -> tuple[Floats, _Point] | None:
    """The first of ever shorter moves that gains, and where it leads."""
    for attempt in range(5):
        promised = float(point.slope @ move)
        if not promised > (tolerance / 4 if attempt else 0):
            break
        trial = objective.after(point, move)
        gain = trial.scored.log_likelihood - point.scored.log_likelihood
        if gain > 0:
            return move, trial
        move = move * max(0.1, promised / (2 * (promised - gain)))  # the peak of a parabola
    return None


def _quasi_newton(
    slope: Floats,
    history: History,
    precondition: Callable[[Floats], Floats],
    inside: Bools,
) -> Floats:
    """The two-loop recursion of L-BFGS, on the variables that are `inside` their bounds."""
    q, used = slope * inside, []
    for move, change in reversed(history):
        move, change = move * inside, change * inside
        curvature = move @ change
        if curvature > 1e-12:
            alpha = move @ q / curvature
            q -= alpha * change
            used.append((move, change, curvature, alpha))
    direction = precondition(q)
    for move, change, curvature, alpha in reversed(used):
        direction += (alpha - change @ direction / curvature) * move
    return direction * inside
