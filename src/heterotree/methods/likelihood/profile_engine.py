"""The likelihood of a profile mixture on one tree, a profile at a time, so that memory stays small.

A first pass finds each pattern's posterior over the profiles. Derivatives are then those of each
profile's own likelihood, weighted by that posterior (Fisher's identity), and so need only the few
patterns that the profile matters to.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.patterns import Patterns
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.engine import Engine, Outcome, Precision, Program, sum_sizes
from heterotree.methods.likelihood.mixture_weights import best_weights
from heterotree.models.propagators import Spectrum

_LEAST_POSTERIOR = 3e-4


@dataclass(frozen=True, eq=False)
class _ProfileProgram(Program):
    """The program for one profile, whose sum j goes to `places[j] + profile * strides[j]`."""

    reference: Program
    places: Ints
    strides: Ints
    all_sums: int


class ProfileEngine(Engine):
    """Each profile has `rates` classes. Gains of other trees would only be lower bounds.

    With `solves`, each run uses the best weights for the profiles, not those of the process.
    """

    def __init__(
        self, patterns: Patterns, dtype: Precision, threads: int, rates: int, solves: bool
    ) -> None:
        super().__init__(patterns, dtype, threads)
        self._rates, self._solves = rates, solves
        self._plain = Engine(patterns, dtype, threads)
        # Slopes only steer, so single precision does for them.
        self._steering = (
            self._plain if dtype is np.float32 else Engine(patterns, np.float32, threads)
        )

    def link(self, graph: Ints, sinks: Ints, classes: int, groups: Ints) -> Program:
        if classes <= self._rates:  # the model with one profile, which is fitted first
            return super().link(graph, sinks, classes, groups)
        one = self._steering.link(graph, sinks, self._rates, groups)
        codes, states = graph[sinks, op.CODE], self.patterns.num_states
        own, whole = (sum_sizes(count, states)[codes] for count in (self._rates, classes))
        shared = sum_sizes(0, states)[codes]  # a sink's first sums; the rest are by class
        within = np.arange(one.sums) - np.repeat(own.cumsum() - own, own)
        places = np.repeat(whole.cumsum() - whole, own) + within
        strides = np.repeat(own - shared, own) * (within >= np.repeat(shared, own))
        reference = super().link(graph, sinks[:1], self._rates, groups)
        return _ProfileProgram(
            **vars(one),
            reference=reference,
            places=places,
            strides=strides,
            all_sums=int(whole.sum()),
        )

    def parts(self, spectrum: Spectrum) -> Iterator[Spectrum]:
        weights = spectrum.process.weights.reshape(-1, self._rates)
        for k, row in enumerate(weights):
            yield spectrum.of_classes(
                slice(k * self._rates, (k + 1) * self._rates), row / row.sum()
            )

    def posteriors(
        self, program: Program, lengths: Floats, spectrum: Spectrum
    ) -> tuple[Floats, Floats, Floats]:
        """Each pattern's log-likelihood, its posterior by (profile, pattern), and the weights."""
        assert isinstance(program, _ProfileProgram)
        weights = spectrum.process.weights.reshape(-1, self._rates).sum(1)
        shares = np.empty((len(weights), len(self.weights)))
        for k, part in enumerate(self.parts(spectrum)):
            shares[k] = self._plain.run(program.reference, lengths, part).pattern_log_likelihoods
        highest = shares.max(0)
        np.exp(np.maximum(shares - highest, -200.0), out=shares)
        if self._solves:
            weights = best_weights(shares, self.weights)
        shares *= weights[:, None]
        total = shares.sum(0)
        shares /= total
        return highest + np.log(total), shares, weights

    def by_profile(
        self, shares: Floats, spectrum: Spectrum
    ) -> Iterator[tuple[int, Ints, Floats, Engine, Spectrum]]:
        """Each profile that matters, its patterns, their posteriors, and what to run them with."""
        kept = shares.sum(0, where=shares > _LEAST_POSTERIOR)
        for k, part in enumerate(self.parts(spectrum)):
            if len(some := np.flatnonzero(shares[k] > _LEAST_POSTERIOR)):
                share = shares[k, some] / kept[some]
                yield (
                    k,
                    some,
                    share,
                    self._steering.restricted(some, share * self.weights[some]),
                    part,
                )

    def run(self, program: Program, lengths: Floats, spectrum: Spectrum) -> Outcome:
        if not isinstance(program, _ProfileProgram):
            return super().run(program, lengths, spectrum)
        logs, shares, _ = self.posteriors(program, lengths, spectrum)
        sums, size, classes = (
            np.zeros(program.all_sums),
            self.patterns.num_states,
            len(spectrum.process.rates),
        )
        states = np.zeros((np.count_nonzero(program.rows[:, 0] == op.STATES), size, len(logs)))
        if program.sums > self._rates:
            for k, some, share, engine, part in self.by_profile(shares, spectrum):
                found = engine.run(program, lengths, part)
                sums[program.places + k * program.strides] += np.append(
                    found.class_posteriors, found.sums
                )
                states[:, :, some] += found.states * share
        return Outcome(float(logs @ self.weights), logs, sums[:classes], sums[classes:], states)
