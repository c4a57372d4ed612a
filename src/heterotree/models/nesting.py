"""Which simpler rate models a richer one contains, and how to start from their fits.

The likelihood of +I+G and +R has several peaks. Starting from the simpler fits finds the high
ones, and keeps the richer model from ending below a model that it contains.
"""

import math

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.models.rates import FreeRates, Gamma, Invariant, Rates, logit


def nested_rates(rates: Rates) -> list[Rates]:
    """The rate models to fit before `rates`."""
    if isinstance(rates, FreeRates) and rates.box.size == 2 * rates.count:
        return [Gamma(rates.count), *([FreeRates(rates.count - 1)] if rates.count > 2 else [])]
    if not isinstance(rates, Invariant):
        return []
    variable = rates.variable
    nested: list[Rates] = [Invariant(inner, rates.fixed_share) for inner in nested_rates(variable)]
    if rates.fixed_share is None and variable.free_parameters:
        nested.insert(0, variable)
        if isinstance(variable, Gamma):
            nested.append(Invariant(Rates()))
    return nested


def rate_starts(rates: Rates, nested: Rates, x: Floats) -> list[Floats]:
    """Coordinates for `rates`: first those equivalent to `nested` at `x`, then some others."""
    if rates.name == nested.name:
        return [x]
    if isinstance(rates, FreeRates):
        return _free_starts(rates, *nested.classes(x))
    assert isinstance(rates, Invariant)
    if not isinstance(nested, Invariant):
        return _invariant_starts(rates, x)
    inner, share = np.split(x, [nested.variable.box.size])
    if isinstance(rates.variable, Gamma):
        # Gamma's slow classes take over some of the invariant sites.
        fewer = logit(0.75 * nested.share(x))
        return [np.array([rates.box.upper[0], share[0]]), np.array([0.0, fewer])]
    starts = rate_starts(rates.variable, nested.variable, inner)
    return [np.concatenate([start, share]) for start in starts]


def _free_starts(model: FreeRates, rates: Floats, weights: Floats) -> list[Floats]:
    if len(rates) == model.count:
        # Gamma's slowest rate can be so near zero that its logarithm has no slope to climb.
        skewed = 0.4 ** np.arange(model.count)
        lifted = model.coordinates(rates + 0.05, skewed / skewed.sum())
        return [model.coordinates(rates, weights), model.box.start, lifted]

    def split(which: int, spread: float) -> Floats:
        new_rates = np.append(rates, rates[which] * (1 + spread))
        new_weights = np.append(weights, weights[which] / 2)
        new_rates[which] *= 1 - spread
        new_weights[which] /= 2
        return model.coordinates(new_rates, new_weights)

    def add(rate: float, weight: float) -> Floats:
        return model.coordinates(np.append(rates, rate), np.append(weights * (1 - weight), weight))

    slowest, fastest, busiest = rates.argmin(), rates.argmax(), (rates * weights).argmax()
    return [
        split(int(weights.argmax()), 0.0),
        split(int(busiest), 0.35),
        split(int(slowest), 0.8),
        add(rates[fastest] * 2.5, weights[fastest] / 10),
    ]


def _invariant_starts(model: Invariant, x: Floats) -> list[Floats]:
    """Starts with ever more invariant sites, from the fit `x` without any."""
    variable = model.variable
    starts = [np.append(x, model.box.lower[-1])]
    if isinstance(variable, Gamma):
        # Keep the variance of the rates: 1 + 1/alpha = (1 + 1/new alpha) / (1 - share).
        moment = 1 + 1 / variable.alpha(x)
        for part in (0.15, 0.5):
            share = part * (1 - 1 / moment)
            starts.append(np.array([-math.log(moment * (1 - share) - 1), logit(share)]))
    elif isinstance(variable, FreeRates) and variable.box.size == 2 * variable.count:
        for part in (0.2, 0.7):
            rates, weights = variable.classes(x)
            slowest = rates.argmin()
            share = part * weights[slowest]
            weights[slowest] -= share
            rates[slowest] /= 1 - part
            starts.append(np.append(variable.coordinates(rates, weights), logit(share)))
    else:
        starts.append(np.append(x, model.box.start[-1]))
    return starts
