"""A model whose overall rate is free, for fitting on lengths that are known only in proportion."""

from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.models.coordinates import make_box
from heterotree.models.model import Model
from heterotree.models.process import Process, ProcessGradient


class ScaledModel(Model):
    """`x` holds the values of `inner`, then the logarithm of the factor on all rates."""

    def __init__(self, inner: Model) -> None:
        vars(self).update(vars(inner))
        self._inner = inner
        self._set_box(inner.box, make_box(np.zeros(1), -9.0, 5.0, 0.3))

    def process(self, x: Floats) -> Process:
        process = self._inner.process(x[:-1])
        return replace(process, rates=process.rates * np.exp(x[-1]))

    def gradient(self, x: Floats, by: ProcessGradient) -> Floats:
        return np.append(self._inner.gradient(x[:-1], by), by.log_rates.sum())
