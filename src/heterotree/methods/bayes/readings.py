"""What can be read from a state: trace values, site likelihoods, and a process to simulate."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.methods.bayes.engine import Choices
from heterotree.methods.bayes.mixture import Mixture, mixture_process
from heterotree.methods.bayes.mixture_moves import draw_components
from heterotree.methods.bayes.point import Point
from heterotree.methods.bayes.problem import Problem
from heterotree.methods.bayes.state import State
from heterotree.methods.bayes.target import likelihood_program
from heterotree.models.bayesian import BayesModel
from heterotree.models.process import Process

# Empty components with less weight than this many sites are left out of site likelihoods.
_LEAST_SITES = 0.01


def trace_columns(model: BayesModel) -> tuple[str, ...]:
    """Those of PhyloBayes's columns that the model has."""
    names = ["loglik", "length", *["alpha"] * (model.alpha is None)]
    names += ["Nmode"] * model.is_mixture + ["Nocc"] * ((model.components or 1) > 1)
    names += ["statent"] * (model.frequencies is None) + ["statalpha"] * model.is_mixture
    return (*names, *["rrent", "rrmean"] * model.free_exchange)


def trace_values(state: State, mixture: Mixture) -> dict[str, float]:
    pairs = state.exchange[mixture.model.ties]
    shares = pairs[pairs > 0] / pairs.sum()
    entropies = -(state.profiles * np.log(state.profiles)).sum(axis=1)
    return {
        "loglik": state.log_likelihood,
        "length": mixture.speed * state.lengths.sum(),
        "alpha": state.alpha,
        "Nmode": mixture.model.components or len(state.profiles),
        "Nocc": len(state.profiles),
        "statent": float(entropies @ mixture.sizes) / max(len(state.allocation), 1),
        "statalpha": state.base.sum(),
        "rrent": -float(shares @ np.log(shares)),
        "rrmean": pairs.mean(),
    }


def site_log_likelihoods(point: Point, problem: Problem, rng: np.random.Generator) -> Floats:
    """With each site's allocation summed out, under weights drawn given the allocation."""
    mixture, engine = point.mixture, problem.engine
    profiles, weights = draw_components(mixture, _LEAST_SITES, rng)
    mixture = mixture.with_profiles(profiles, mixture.allocation)
    program, ones = likelihood_program(engine, point.tree.topology), engine.given(mixture).factors
    total = np.full(len(problem.order), -np.inf)
    for k, weight in enumerate(weights / weights.sum()):
        choices = Choices(mixture, np.full(ones.shape, k, np.int32), ones)
        logs = engine.score(program, point.tree.lengths, point.rates, choices).sites[0]
        total = np.logaddexp(total, logs + np.log(weight))
    return total[problem.place]


def fitted_process(
    point: Point, problem: Problem, rng: np.random.Generator
) -> tuple[Process, Ints]:
    """A class for each component and rate, and each site's class, its rate being drawn."""
    mixture, rates = point.mixture, point.rates
    classes = mixture.allocation.astype(np.int64) * len(rates) + problem.history(point, rng).classes
    weights = np.bincount(classes, minlength=len(mixture.profiles) * len(rates)) / len(classes)
    return mixture_process(mixture.profiles, mixture.matrix, rates, weights), classes[problem.place]
