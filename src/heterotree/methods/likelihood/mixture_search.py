"""Search under a profile mixture: on a cheap stand-in, checked by the mixture itself."""

from collections.abc import Sequence

from heterotree.data.tree import Tree
from heterotree.methods.likelihood import homogeneous
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.mixture_problems import MixtureProblem
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.models.mixture import MixtureModel
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

_MOST_ROUNDS = 10
_ROUGH = 0.1  # in lnL


def search_mixture(
    problem: Problem,
    model: Model,
    start: Sequence[Tree],
    fast: bool,
    seeds: Sequence[tuple[int, int]],
    monitor: Monitor,
) -> tuple[Scored, list[list[float]]]:
    """The best tree of a run with each of `seeds`, and each run's lnL after each round."""
    assert isinstance(problem, MixtureProblem)
    assert isinstance(model, MixtureModel)
    ends, traces = [], []
    for seed, run in seeds:
        plain, _ = homogeneous.search(problem, model.plain, start, True, [(seed, run)], monitor)
        fitter = Fitter(problem.quick_engine(), monitor, f"mixture{run}")
        best = Scored(plain.tree, model, model.starts_from(model.plain, plain.values)[0])
        best = fitter.run(best, "0", _ROUGH)
        trace = [best.log_likelihood]
        for turn in range(1, _MOST_ROUNDS + 1):
            near, state = problem.near_problem(best)
            # The stand-in favours the tree that it was made on, so it is made anew after a change.
            starts = [state.tree.to_tree(problem.names)]
            stream = [(seed, run + turn * len(seeds))]
            brief = fast or turn > 1
            found, _ = homogeneous.search(
                near, state.model, starts, brief, stream, monitor, patience=1
            )
            if found.tree.topology.same_as(best.tree.topology):
                break
            rival = fitter.run(best.with_tree(found.tree), str(turn), _ROUGH)
            if rival.log_likelihood <= best.log_likelihood:
                break
            best = rival
            trace.append(best.log_likelihood)
        ends.append(fitter.run(best, "end", 0.002))
        traces.append(trace)
    return best_of(*ends), traces
