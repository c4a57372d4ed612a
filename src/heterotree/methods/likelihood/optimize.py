"""Fit branch lengths and model parameters together, by L-BFGS on top of Newton steps."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats
from heterotree.data.planted import PlantedTree
from heterotree.kernels.newton import apply_blocks, inverse_curvature
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import TreeGradient
from heterotree.models.model import Model
from heterotree.models.propagators import Spectrum
from heterotree.runs.monitor import Monitor, State

MIN_LENGTH, MAX_LENGTH = 1e-8, 10.0
_MEMORY = 30
_NOBODY = Monitor()


@dataclass(frozen=True, eq=False)
class Scored:
    """A tree with model values, and its log-likelihood."""

    tree: PlantedTree
    values: Floats
    spectrum: Spectrum
    log_likelihood: float

    def with_tree(self, tree: PlantedTree) -> "Scored":
        """Another tree under the same model values, not yet scored."""
        return Scored(tree, self.values, self.spectrum, -np.inf)

    def to_state(self) -> State:
        return {**self.tree.to_state(), "values": self.values, "lnL": self.log_likelihood}

    @classmethod
    def from_state(cls, state: State, model: Model) -> "Scored":
        spectrum = Spectrum(model.process(state["values"]))
        return cls(PlantedTree.from_state(state), state["values"], spectrum, state["lnL"])

    @classmethod
    def unscored(cls, tree: PlantedTree, model: Model, values: Floats) -> "Scored":
        return cls(tree, values, Spectrum(model.process(values)), -np.inf)


def limit_lengths(old: Floats, new: Floats, closing: Bools) -> Floats:
    """Keep a step within reach of the local model: only `closing` branches may collapse."""
    least = np.where(closing, MIN_LENGTH, np.maximum(old / 10, MIN_LENGTH))
    return np.minimum(np.maximum(new, least), np.minimum(3 * old + 0.1, MAX_LENGTH))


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
    tree, nodes = start.tree, len(start.tree.lengths)
    if model is not None and len(model.start) == 0:
        model = None
    gradient = TreeGradient(
        engine,
        tree.topology,
        len(start.spectrum.process.rates),
        rates=model is not None,
        matrices=model is not None and model.fits_matrix,
    )
    branches = gradient.branches
    free = np.arange(nodes) > 0 if free is None else free
    shares = np.bincount(branches.ravel(), minlength=nodes)[branches] * free[branches]

    def score(z: Floats) -> tuple[Scored, Floats, Floats]:
        values = start.values if model is None else z[nodes:]
        spectrum = start.spectrum if model is None else Spectrum(model.process(values))
        found = gradient(z[:nodes], spectrum)
        slope = found.lengths * free
        if model is not None and found.process is not None:
            slope = np.concatenate([slope, model.gradient(values, found.process)])
        scored = Scored(tree.with_lengths(z[:nodes]), values, spectrum, found.log_likelihood)
        return scored, slope, found.node_sums

    z = np.where(free, np.clip(tree.lengths, MIN_LENGTH, MAX_LENGTH), tree.lengths)
    if model is not None:
        z = np.concatenate([z, start.values])
        inverse_model = 1 / (model.curvature * engine.weights.sum())
    state = monitor.restore(key) or {"z": z, "history": [], "calm": 0, "step": 0}
    z, calm = state["z"], state["calm"]
    history: deque[tuple[Floats, Floats]] = deque(state["history"], maxlen=_MEMORY)
    best, slope, node_sums = score(z)
    for step in range(state["step"], steps):
        monitor.save(key, {"z": z, "history": list(history), "calm": calm, "step": step})
        monitor.progress("Fitting", step, None, f"lnL {best.log_likelihood:.2f}")
        blocks, closing = inverse_curvature(node_sums, z[branches], shares, MIN_LENGTH)
        bound = np.zeros(len(z), bool)
        bound[branches] = closing
        bound[:nodes] |= (z[:nodes] >= MAX_LENGTH) & (slope[:nodes] > 0)
        if model is not None:
            rising = slope[nodes:] > 0
            bound[nodes:] = np.where(rising, z[nodes:] >= model.upper, z[nodes:] <= model.lower)

        def precondition(vector: Floats, blocks: Floats = blocks) -> Floats:
            out: Floats = apply_blocks(blocks, branches, vector)
            if model is not None:
                out[nodes:] = inverse_model * vector[nodes:]
            return out

        direction = _quasi_newton(slope, history, precondition, ~bound)
        direction[bound] = precondition(slope * bound)[bound]
        move = np.zeros(len(z))
        target = limit_lengths(z[:nodes], z[:nodes] + direction[:nodes], bound[:nodes])
        move[:nodes] = (target - z[:nodes]) * free
        if model is not None:
            target = z[nodes:] + np.clip(direction[nodes:], -1.5, 1.5)
            move[nodes:] = np.clip(target, model.lower, model.upper) - z[nodes:]
        promised = float(slope @ move)
        if promised <= 0 and not history:  # the limits have spoilt even a plain step
            move = np.where(move * slope > 0, move, 0.0)
            promised = float(slope @ move)
        # Along a ridge in the model's parameters, one small promise proves little.
        calm = calm + 1 if promised < 2 * tolerance else 0
        if promised >= 0 and calm >= (1 if model is None else 4):
            break

        accepted = False
        for _ in range(5 * (promised > 0)):
            trial, trial_slope, trial_sums = score(z + move)
            gain = trial.log_likelihood - best.log_likelihood
            if accepted := gain > 0:
                history.append((move, slope - trial_slope))
                z, best, slope, node_sums = z + move, trial, trial_slope, trial_sums
                break
            shrink = max(promised / (2 * (promised - gain)), 0.1) if np.isfinite(gain) else 0.1
            move, promised = move * shrink, promised * shrink
            if promised < tolerance / 4:
                break
        if not accepted:
            if not history:
                break
            history.clear()
    monitor.save(key, {"z": z, "history": [], "calm": 0, "step": steps})
    return best


def _quasi_newton(
    slope: Floats,
    history: deque[tuple[Floats, Floats]],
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
