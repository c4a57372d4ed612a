"""Fit branch lengths and model parameters together, by L-BFGS on top of Newton steps."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Bools, Floats
from heterotree.kernels.newton import rewind, unwind
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.objective import Objective, Point
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.partitioned import PartitionedModel
from heterotree.runs.monitor import Monitor, State

History = deque[tuple[Floats, Floats]]  # moves, and how they changed the slope

_MEMORY = 30
_ROUGH = 0.05  # in lnL: a fit with this tolerance is only a step on the way
_LEFT_PER_PART = 1e-4  # in lnL: no part is fitted more finely than a whole alignment would be
_NOBODY = Monitor()


def optimize(
    engine: Engine,
    start: Scored,
    *,
    shared: bool = False,
    free: Bools | None = None,
    tolerance: float,
    steps: int = 2000,
    patience: int = 4,
    monitor: Monitor = _NOBODY,
    key: str = "",
) -> Scored:
    """Maximise over the `free` branches (default all) and their compositions.

    With `shared`, the model's own values are fitted too.
    Stops when the next step promises less than `tolerance`; with `shared`, when `patience` steps
    in a row do, or in a rough fit half as many that promise next to nothing.
    Never returns worse than the start.
    Each step is offered to `monitor` as a checkpoint under `key`.
    """
    objective = Objective(engine, start, shared, start.tree.real if free is None else free)
    if objective.shifting and start.tree.traits is not None:
        tolerance *= max(start.tree.traits.size / 300, 1)  # very many shifts make long, flat ridges
    if shared and isinstance(start.model, PartitionedModel):
        tolerance = max(tolerance, _LEFT_PER_PART * len(start.model.parts))
    if engine.stands_in:  # the end of a ridge is not where the model itself has it anyway
        patience = min(patience, 2)
    return ascend(objective, start, tolerance, steps, monitor, key, patience)


def ascend(
    objective: Objective,
    start: Scored,
    tolerance: float,
    steps: int,
    monitor: Monitor,
    key: str,
    patience: int = 4,
) -> Scored:
    """The steps of `optimize`, on any objective."""
    state = monitor.restore(key)
    point = objective.at(start if state is None else Scored.from_state(state, start.model))
    state = state or _state(start, [], 0, 0)
    calm = state["calm"]
    history: History = deque(state["history"], maxlen=_MEMORY)
    for step in range(state["step"], steps):
        monitor.save(key, _state(point.scored, list(history), calm, step))
        monitor.progress("Fitting", step, None, shown_score(objective.engine, point.scored))
        move = _propose(objective, point, history)
        promised = float(point.slope @ move)
        # Along a ridge in the model's parameters, one small promise proves little.
        negligible = tolerance >= _ROUGH and promised < tolerance / 50
        calm = calm + 1 + negligible if promised < 2 * tolerance else 0
        if promised >= 0 and calm >= (patience if objective.shared else 1):
            break
        found = _line_search(objective, point, move, tolerance, last=step == steps - 1)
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


def shown_score(engine: Engine, scored: Scored) -> str:
    """For the progress line. A stand-in's score would pass for the model's."""
    return "" if engine.stands_in else f"lnL {scored.log_likelihood:.2f}"


def _state(at: Scored, history: list[tuple[Floats, Floats]], calm: int, step: int) -> State:
    return {**at.to_state(), "history": history, "calm": calm, "step": step}


def _propose(objective: Objective, point: Point, history: History) -> Floats:
    shape, slope = objective.local_shape(point), point.slope
    move = _quasi_newton(slope, history, shape.newton, ~shape.bound)
    move = np.where(shape.bound, shape.newton(slope * shape.bound), move)
    move = objective.limit(point, move, shape.bound)
    if move @ slope <= 0 and not history:  # the limits have spoilt even a plain step
        move *= move * slope > 0
    return move


def _line_search(
    objective: Objective, point: Point, move: Floats, tolerance: float, last: bool
) -> tuple[Floats, Point] | None:
    """The first of ever shorter moves that gains, and where it leads.

    No step follows the `last`, so the slopes are then left as they were.
    """
    for attempt in range(5):
        promised = float(point.slope @ move)
        if not promised > (tolerance / 4 if attempt else 0):
            break
        if last:
            trial = replace(point, scored=objective.score(objective.moved(point, move)))
        else:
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
    if not history:
        return precondition(slope * inside) * inside
    pairs, factors, vector = np.array(history), np.empty((len(history), 2)), slope * inside
    unwind(pairs, inside, vector, factors)
    vector = precondition(vector) * inside
    rewind(pairs, inside, vector, factors)
    return vector
