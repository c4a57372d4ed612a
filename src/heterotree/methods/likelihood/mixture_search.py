"""Search under a profile mixture: on a cheap stand-in, checked by the mixture itself."""

from collections.abc import Sequence

from heterotree.data.planted import PlantedTree, plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, unroot
from heterotree.methods.likelihood import homogeneous
from heterotree.methods.likelihood.constrained import constraint_of
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.mixture_problems import MixtureProblem
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.rivals import Rivals, with_gains
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.models.mixture import MixtureModel
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

_MOST_ROUNDS, _MOST_CHECKS = 20, 3
_ROUGH = 0.1  # in lnL


def search_unrooted(
    problem: Problem,
    model: Model,
    start: Sequence[Tree],
    fast: bool,
    seed: tuple[int, int],
    monitor: Monitor,
    patience: int = 3,
    runs: int = 1,
) -> tuple[Scored, list[float]]:
    """Under any homogeneous model: the best tree of one of so many `runs`, and its trace."""
    if not isinstance(model, MixtureModel):
        best, traces = homogeneous.search(problem, model, start, fast, [seed], monitor, patience)
        return best, traces[0]
    assert isinstance(problem, MixtureProblem)
    run, constraint = seed[1], constraint_of(problem)
    fitter = Fitter(problem.quick_engine(), monitor, f"mixture{run}")
    plain, _ = homogeneous.search(problem, model.plain, start, True, [seed], monitor)
    # One profile may lead away from the given trees, so they compete as they are too.
    given = [plant_tree(canonical(unroot(tree)))[0] for tree in start]
    given = [tree for tree in given if not constraint or constraint.obeyed_by(tree.topology)]
    trees = [plain.tree, *(fitter.with_usable_lengths(tree, model.plain) for tree in given)]
    values = model.starts_from(model.plain, plain.values)[0]
    best = best_of(
        *(fitter.run(Scored(t, model, values), f"start{k}", _ROUGH) for k, t in enumerate(trees))
    )
    trace = [best.log_likelihood]
    for turn in range(1, _MOST_ROUNDS + 1):
        # The stand-in favours the tree that it was made on, so it is made anew after a change.
        near, state = problem.near_problem(best)
        starts, stream = [state.tree.to_tree(problem.names)], [(seed[0], run + turn * runs)]
        brief = fast or turn > 1
        tree = homogeneous.search(near, state.model, starts, brief, stream, monitor, 1)[0].tree
        if tree.topology.same_as(best.tree.topology):
            rivals = Rivals(near.quick_engine(), state, (fitter.engine, best)).every_neighbour()
            tree = with_gains(best.tree, rivals, _ROUGH, constraint, False)
        if tree is best.tree:
            break
        rival = fitter.run(best.with_tree(tree), str(turn), _ROUGH)
        if rival.log_likelihood <= best.log_likelihood:
            break
        best = rival
        trace.append(best.log_likelihood)
    return fitter.run(best, "end", 0.002), trace


def climb_exactly(problem: MixtureProblem, scored: Scored) -> PlantedTree:
    """Let the mixture itself, at the values of `scored`, decide each NNI that may win."""
    for _ in range(_MOST_CHECKS):
        near, state = problem.near_problem(scored)
        engine = near.quick_engine()
        host = optimize(engine, state, tolerance=0.02)
        rivals = Rivals(engine, host, (problem.quick_engine(), scored), quick=True)
        tree = with_gains(
            host.tree, rivals.every_neighbour(), _ROUGH, constraint_of(problem), False
        )
        if tree is host.tree:
            break
        scored = scored.with_tree(tree)
    return tree
