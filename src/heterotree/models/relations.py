"""How two homogeneous models relate: whether one holds the other, and how to start from it."""

import re
from typing import Literal

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.models.exchangeabilities import Exchangeabilities
from heterotree.models.frequencies import Frequencies, StrandFrequencies
from heterotree.models.model import Model
from heterotree.models.nesting import nested_rates, rate_starts
from heterotree.models.rates import MAX_ALPHA, FreeRates, Gamma, Invariant, Rates, logit

# Where the simpler model lies in the richer. At an irregular place, some parameters lose their
# meaning or several are at their limits, and the likelihood ratio has no chi-square form.
Place = Literal["inside", "boundary", "irregular"]


def contains(outer: Model, inner: Model) -> bool:
    """Whether `outer` can match any fit of `inner`, so that its lnL is an upper bound."""
    return _holds_frequencies(outer._frequencies, inner._frequencies) and bool(place(outer, inner))


def place(outer: Model, inner: Model) -> Place | None:
    """Where `inner` lies in `outer`, if it does. As is usual, +F counts as estimated."""
    if any(model.is_mixture or model.lineages is not None for model in (outer, inner)):
        return None
    frequencies = outer._frequencies, inner._frequencies
    if _holds_exchange(outer._exchange, inner._exchange) and (
        _holds_frequencies(*frequencies) or _holds_frequencies(*frequencies, free="counted")
    ):
        return _place_of_rates(outer._rates, inner._rates)
    return None


def _holds_exchange(outer: Exchangeabilities, inner: Exchangeabilities) -> bool:
    # A free class stands for itself, and a fixed one for its value.
    marks = [
        np.where(np.isnan(each.given), -1 - np.arange(len(each.given)), each.given)[each.ties]
        for each in (outer, inner)
    ]
    if not np.isnan(outer.given).all():
        return bool((marks[0] == marks[1]).all())
    return len(set(zip(*marks, strict=True))) == len(outer.given)


def _holds_frequencies(outer: Frequencies, inner: Frequencies, free: str = "estimated") -> bool:
    values = inner.values(inner.box.start)
    if outer.source != free:
        return not inner.box.size and np.allclose(outer.values(outer.box.start), values)
    if free == "counted" and inner.free_parameters >= outer.free_parameters:
        return False
    if isinstance(outer, StrandFrequencies) and not isinstance(inner, StrandFrequencies):
        return not inner.box.size and np.allclose(values, values[::-1])
    return True


def _place_of_rates(outer: Rates, inner: Rates) -> Place | None:
    if outer.name in (inner.name, re.sub(r"\{.*?\}", "", inner.name)):
        return "inside"
    if "{" in outer.name:
        return None
    if isinstance(outer, Invariant):
        variable = inner.variable if isinstance(inner, Invariant) else inner
        found = _place_of_rates(outer.variable, variable)
        if isinstance(inner, Invariant) or found is None:
            return found
        return "boundary" if found == "inside" else "irregular"
    if isinstance(outer, FreeRates) and inner.count <= outer.count:
        return "inside" if isinstance(inner, Gamma) and inner.count == outer.count else "irregular"
    return "boundary" if isinstance(outer, Gamma) and not inner.name else None


def starts_like(model: Model, other: Model, x: Floats) -> list[Floats]:
    """Coordinates at which `model` resembles `other` at `x`, to be tried in turn.

    If `model` contains `other`, the first has the same likelihood, or nearly so.
    """
    exchange, frequencies = model._exchange, model._frequencies
    pairs = other.exchange_matrix(x)[np.triu_indices(model.alphabet.size, 1)]
    logs = np.bincount(exchange.ties, np.log(pairs + 1e-9)) / np.bincount(exchange.ties)
    of_exchange = exchange.box.start
    if np.isnan(exchange.given).all():  # of two classes, the second is held at 1
        of_exchange = (logs - logs[-1] if len(logs) <= 2 else logs - logs.mean())[
            : len(of_exchange)
        ]
    of_frequencies = frequencies.box.start
    if len(of_frequencies):
        of_frequencies = type(frequencies)("estimated", other.process(x).root[0]).box.start
    return [
        np.concatenate([of_exchange, of_frequencies, rates]).clip(model.lower, model.upper)
        for rates in _rates_like(model._rates, other._rates, x[other._of_rates])
    ]


def _rates_like(rates: Rates, other: Rates, x: Floats) -> list[Floats]:
    if other.name in (rates.name, *(nested.name for nested in nested_rates(rates))):
        return rate_starts(rates, other, x)
    variable = rates.variable if isinstance(rates, Invariant) else rates
    if "{" in rates.name or not rates.box.size:
        return [rates.box.start]
    if not isinstance(variable, FreeRates):
        return [*_gamma_like(rates, other, x), rates.box.start]
    speeds, weights = other.classes(x)
    if variable is not rates and other.count < rates.count and not isinstance(other, Invariant):
        speeds, weights = np.append(speeds, 0.0), np.append(weights, 1e-8)
    while len(speeds) < rates.count:  # the fastest class in two equal halves
        fastest = speeds.argmax()
        weights = weights * np.where(np.arange(len(speeds)) == fastest, 0.5, 1)
        speeds, weights = np.append(speeds, speeds[fastest]), np.append(weights, weights[fastest])
    order = np.argsort(speeds, kind="stable")
    speeds, weights = _fewer_classes(speeds[order] + 1e-6, weights[order], rates.count)
    others = [rates.box.start] * (other.count < rates.count)  # equal halves have no slope to part
    if variable is rates:
        return [variable.coordinates(speeds, weights), *others]
    moving = variable.coordinates(speeds[1:], weights[1:] / weights[1:].sum())
    return [np.append(moving, logit(weights[0])), *others]


def _gamma_like(rates: Rates, other: Rates, x: Floats) -> list[Floats]:
    """+I, +G or both, where they match `other`, if they can."""
    if not _place_of_rates(rates, other):
        return []
    shape = other.parameters(x).get("alpha", MAX_ALPHA)
    share = max(other.parameters(x).get("invariant", 0.0), 1e-9)
    wanted = ["+G" in rates.name, isinstance(rates, Invariant)]
    return [np.array([np.log(shape), logit(share)])[wanted]]


def _fewer_classes(rates: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """Join neighbouring classes, those first whose joining loses least."""
    while len(rates) > count:
        losses = np.diff(np.sqrt(rates)) ** 2 / (1 / weights[1:] + 1 / weights[:-1])
        firsts = np.delete(np.arange(len(rates)), losses.argmin() + 1)
        flow, weights = np.add.reduceat(rates * weights, firsts), np.add.reduceat(weights, firsts)
        rates = flow / weights
    return rates, weights
