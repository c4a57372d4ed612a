"""Rate variation across sites, as classes whose mean rate is 1."""

import math
from typing import Any

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.models.coordinates import (
    FIXED,
    NOTHING,
    join_boxes,
    make_box,
    softmax,
    softmax_gradient,
)
from heterotree.models.grammar import format_values

Classes = tuple[Floats, Floats]  # rates, weights

# The upper limit is high so that +G comes as close as matters to equal rates.
MIN_ALPHA, MAX_ALPHA = 0.02, 1e9
_STEP = 1e-4  # in log alpha, for the slope
_EITHER_SIDE = np.array([[_STEP], [-_STEP]])


class Rates:
    """One rate for all sites; the base of the other kinds."""

    name = ""
    count = 1
    box = FIXED
    free_parameters = 0

    def classes(self, x: Floats) -> Classes:
        return np.ones(1), np.ones(1)

    def gradient(self, x: Floats, by_log_rates: Floats, by_weights: Floats) -> Floats:
        return NOTHING

    def fixed_name(self, x: Floats) -> str:
        return self.name

    def parameters(self, x: Floats) -> dict[str, Any]:
        """What there is to report besides the classes."""
        return {}


class Gamma(Rates):
    """Equally likely classes, each at the mean of its slice of a gamma density (Yang 1994)."""

    def __init__(self, count: int, alpha: float | None = None) -> None:
        from scipy.special import gammainc, gammaincinv

        self._cdf, self._quantile = gammainc, gammaincinv
        self.count, self._alpha = count, alpha
        self._cuts = np.arange(count + 1) / count
        self._weights = np.full(count, 1 / count)
        self.name = f"+G{count}"
        if alpha is None:
            self.box = make_box(np.zeros(1), math.log(MIN_ALPHA), math.log(MAX_ALPHA), 0.15)
            self.free_parameters = 1
        else:
            self.name += format_values([alpha])

    def alpha(self, x: Floats) -> float:
        return math.exp(x[0]) if self._alpha is None else self._alpha

    def rates_at(self, alpha: float | Floats) -> Floats:
        """A column of shapes gives a row of rates for each."""
        below = self._cdf(alpha + 1, self._quantile(alpha, self._cuts))
        # The small addition keeps the slowest class from underflowing to zero.
        rates: Floats = (below[..., 1:] - below[..., :-1]) * self.count + 1e-20
        return rates

    def classes(self, x: Floats) -> Classes:
        return self.rates_at(self.alpha(x)), self._weights

    def gradient(self, x: Floats, by_log_rates: Floats, by_weights: Floats) -> Floats:
        if not len(x):
            return NOTHING
        above, below = self.rates_at(np.exp(x + _EITHER_SIDE))
        return np.array([by_log_rates.dot(np.log(above / below)) / (2 * _STEP)])

    def fixed_name(self, x: Floats) -> str:
        return f"+G{self.count}" + format_values([self.alpha(x)])

    def parameters(self, x: Floats) -> dict[str, Any]:
        return {"alpha": self.alpha(x)}


class FreeRates(Rates):
    """Classes with any rates and weights. Coordinates: log rates, then the weights' logits."""

    def __init__(
        self, count: int, weights: Floats | None = None, rates: Floats | None = None
    ) -> None:
        self.count, self._rates = count, rates
        self._weights = None if weights is None else weights / weights.sum()
        self.name = f"+R{count}"
        boxes = [FIXED]
        if rates is None:
            # Evenly spaced quantiles of an exponential density, which is gamma with alpha = 1.
            start = -np.log1p(-(np.arange(count) + 0.5) / count)
            boxes.append(make_box(np.log(start), -18.0, 9.0, 0.7 * np.sqrt(start) / count))
        if self._weights is None:
            boxes.append(make_box(np.zeros(count), -14.0, 6.0, 0.5 / count))
        elif rates is None:
            self.name += format_values(self._weights)
        else:
            self.name = self.fixed_name(NOTHING)
        self.box = join_boxes(boxes)
        self.free_parameters = (len(boxes) - 1) * (count - 1)

    def classes(self, x: Floats) -> Classes:
        rates = np.exp(x[: self.count]) if self._rates is None else self._rates
        weights = softmax(x[self.count :]) if self._weights is None else self._weights
        return rates / rates.dot(weights), weights

    def gradient(self, x: Floats, by_log_rates: Floats, by_weights: Floats) -> Floats:
        rates, weights = self.classes(x)
        # Raising a rate or a weight lowers all rates, to keep their mean at 1.
        pull = by_log_rates.sum() * rates
        parts = by_log_rates - pull * weights, softmax_gradient(weights, by_weights - pull)
        return np.concatenate(parts)[: len(x)]

    def coordinates(self, rates: Floats, weights: Floats) -> Floats:
        """Where a model with nothing fixed has these classes."""
        return np.concatenate([np.log(rates / rates.dot(weights)), np.log(weights * self.count)])

    def fixed_name(self, x: Floats) -> str:
        rates, weights = self.classes(x)
        pairs = np.column_stack([weights, rates])[np.argsort(rates, kind="stable")]
        return f"+R{self.count}" + format_values(pairs.ravel())


class Invariant(Rates):
    """The classes of `variable`, then one of rate 0. Its share's logit is the last coordinate."""

    def __init__(self, variable: Rates, share: float | None = None) -> None:
        self.variable, self.fixed_share = variable, share
        self.count = variable.count + 1
        self._split = variable.box.size
        self.box, self.free_parameters = variable.box, variable.free_parameters
        if share is None:
            own = make_box(np.array([logit(0.2)]), -20.0, 12.0, 0.1)
            self.box = join_boxes([variable.box, own])
            self.free_parameters += 1
        self.name = "+I" + ("" if share is None else format_values([share])) + variable.name

    def share(self, x: Floats) -> float:
        return 1 / (1 + math.exp(-x[-1])) if self.fixed_share is None else self.fixed_share

    def classes(self, x: Floats) -> Classes:
        share = self.share(x)
        rates, weights = np.zeros(self.count), np.full(self.count, share)
        inner_rates, inner_weights = self.variable.classes(x[: self._split])
        rates[:-1] = inner_rates / (1 - share)
        weights[:-1] = inner_weights * (1 - share)
        return rates, weights

    def gradient(self, x: Floats, by_log_rates: Floats, by_weights: Floats) -> Floats:
        share, inner = self.share(x), x[: self._split]
        result = np.empty(len(x))
        result[: self._split] = self.variable.gradient(
            inner, by_log_rates[:-1], by_weights[:-1] * (1 - share)
        )
        if self.fixed_share is None:
            moved = by_weights[-1] - by_weights[:-1].dot(self.variable.classes(inner)[1])
            result[-1] = share * (by_log_rates[:-1].sum() + (1 - share) * moved)
        return result

    def fixed_name(self, x: Floats) -> str:
        return "+I" + format_values([self.share(x)]) + self.variable.fixed_name(x[: self._split])

    def parameters(self, x: Floats) -> dict[str, Any]:
        return {**self.variable.parameters(x[: self._split]), "invariant": self.share(x)}


def logit(share: float) -> float:
    return math.log(share / (1 - share))
