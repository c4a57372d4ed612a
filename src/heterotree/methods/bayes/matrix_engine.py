"""Score graphs when all sites share one rate matrix, which the engine of `infer` does fastest."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Floats, Ints
from heterotree.data.patterns import Patterns
from heterotree.methods.bayes.engine import Choices
from heterotree.methods.bayes.mixture import Mixture, mixture_process
from heterotree.methods.likelihood.engine import Engine, Precision, Program
from heterotree.methods.likelihood.site_sweeps import Scores
from heterotree.models.propagators import Spectrum

NOTHING = np.empty((0, 0))


def gain_products(ratios: NDArray[Any], weights: Floats, span: int, *, centred: bool) -> Floats:
    """The `products` of `Scores`, from each sink's likelihood ratios by pattern."""
    gains = np.log(ratios, dtype=float).reshape(-1, span, len(weights))
    gains -= gains[:, :1]
    if centred:
        gains -= (gains @ weights / weights.sum())[..., None]
    products: Floats = np.tril((gains * weights) @ gains.swapaxes(1, 2))
    return products.reshape(-1, span)


class MatrixEngine:
    def __init__(self, patterns: Patterns, classes: int, dtype: Precision, threads: int) -> None:
        self._engine, self._classes = Engine(patterns, dtype, threads), classes
        self.num_sites = int(patterns.weights.sum())
        self._known: tuple[Mixture, Floats, Spectrum] | None = None

    def program(self, graph: Ints, sinks: Ints, lengths: int) -> Program:
        return self._engine.link(graph, sinks, self._classes, np.zeros(lengths, np.int64))

    def given(self, mixture: Mixture) -> Choices:
        return Choices(mixture, mixture.allocation, NOTHING)

    def score(
        self,
        program: Program,
        lengths: Floats,
        rates: Floats,
        choices: Choices,
        span: int = 0,
        key: int = 0,
    ) -> Scores:
        if span:
            program = replace(program, ratios=program.sums - self._classes)
        found = self._engine.run(program, lengths, self._spectrum(choices.mixture, rates))
        products = NOTHING
        if found.ratios is not None:
            products = gain_products(found.ratios, self._engine.weights, span, centred=False)
        return Scores(found.log_likelihood, found.class_posteriors, found.sums, products, NOTHING)

    def _spectrum(self, mixture: Mixture, rates: Floats) -> Spectrum:
        if self._known is None or self._known[0] is not mixture or self._known[1] is not rates:
            shares = np.full(len(rates), 1 / len(rates))
            process = mixture_process(mixture.profiles, mixture.matrix, rates, shares)
            self._known = mixture, rates, Spectrum(process)
        return self._known[2]
