"""One cycle of the Markov chain, and what can be read from its states."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.patterns import distinct_rows
from heterotree.data.planted import PlantedTree, Topology
from heterotree.data.tree import Tree
from heterotree.kernels.tree_draws import draw_lengths
from heterotree.methods.bayes import mixture_moves as moves
from heterotree.methods.bayes.engine import Choices, History, SiteEngine, Tallies
from heterotree.methods.bayes.mixture import LEAST_FREQUENCY, Mixture
from heterotree.methods.bayes.priors import LONGEST, accepts, draw_length_rate, log_length_prior
from heterotree.methods.bayes.sites import lay_out
from heterotree.methods.bayes.start import start_mixture, start_tree
from heterotree.methods.bayes.state import State
from heterotree.methods.bayes.tree_moves import Target, likelihood_program, move_edges, regraft
from heterotree.methods.likelihood.engine import Precision
from heterotree.models.bayesian import HYPERPRIOR_RATE, BayesModel
from heterotree.models.process import Process
from heterotree.models.rates import Gamma
from heterotree.statistics.composition import state_counts

Rng = np.random.Generator
TUNING_CYCLES = 40


@dataclass(frozen=True)
class Schedule:
    """How often each move is made: in a cycle, for each history, or in each round."""

    histories: int = 6
    length_histories: int = 2
    rounds: int = 1
    profiles: int = 1
    base: int = 1
    exchange: int = 1
    splits: int = 20
    allocations: int = 1
    scalings: int = 6
    edges: int = 2
    length_edges: int = 1
    regrafts: int = 3
    summed_edges: int = 1
    entries: int = 4


@dataclass(eq=False)
class Point:
    """A state while a cycle works on it."""

    tree: PlantedTree
    alpha: float
    rates: Floats
    mixture: Mixture
    tuning: Floats


class Sampler:
    def __init__(
        self,
        alignment: Alignment,
        model: BayesModel,
        *,
        fixed_topology: bool = False,
        partial_ambiguity: bool = False,
        threads: int = 1,
        dtype: Precision = np.float32,
        schedule: Schedule | None = None,
    ) -> None:
        self.alignment = alignment = alignment.take_taxa(np.argsort(alignment.names))
        self.model, self.schedule = model, schedule or Schedule()
        self.free = not fixed_topology and alignment.num_taxa > 3
        self.topology_seconds = 0.0
        self._gamma = Gamma(model.classes) if model.classes > 1 else None

        def make_engine(data: Alignment, weights: Floats) -> SiteEngine:
            sites = lay_out(data, collapse=model.is_f81, partial_ambiguity=partial_ambiguity)
            return SiteEngine(sites, weights[sites.order], model, dtype, threads)

        self.engine = self.scorer = make_engine(alignment, np.ones(alignment.num_sites))
        if not model.is_mixture:
            first, kind = distinct_rows(alignment.codes.T)
            self.scorer = make_engine(alignment.take_sites(first), np.bincount(kind).astype(float))
        self._order = self.engine.sites.order
        self._place = np.argsort(self._order)
        self._columns = (state_counts(alignment)[1][self._order] ** 0.4).astype(np.float32)
        ranked = np.argsort(-self._columns, axis=1, kind="stable")
        counts = np.take_along_axis(self._columns, ranked, axis=1)
        states = np.column_stack([(counts > 0).sum(axis=1), ranked]).astype(np.uint8)
        self._guide = Tallies(states, counts, counts[:0])
        self._alike = np.lexsort((ranked[:, 1] * (counts[:, 1] > 0), ranked[:, 0]))
        self.columns = tuple(self._describe(None))

    def start(self, rng: Rng, tree: Tree | None = None) -> State:
        mixture = start_mixture(self.model, self._columns, self._guide, self.engine, rng)
        planted = start_tree(self.alignment, tree, mixture.speed, rng)
        alpha = self.model.alpha or rng.lognormal(-0.3, 0.4)
        step = 3 / math.sqrt(self.alignment.num_sites + 3)
        tuning = np.array([step, 0.0, step * (self.model.alpha is None), 24.0])
        return self._freeze(Point(planted, alpha, self._rates(alpha), mixture, tuning), 0)

    def cycle(self, state: State, rng: Rng) -> State:
        point, plan, model = self._thaw(state), self.schedule, self.model
        gain = (state.cycle + 2) ** -0.5 if state.cycle < TUNING_CYCLES else 0.0
        for _ in range(0 if model.is_f81 else plan.length_histories):
            self._move_lengths(point, self._history(point, rng), rng)
        for _ in range(plan.histories):
            history = self._history(point, rng)
            if model.is_f81:
                self._move_lengths(point, history, rng)
            for _ in range(plan.rounds):
                self._move_mixture(point, history, rng)
        if np.isnan(model.exchange).all():
            self._rescale_exchange(point, rng)

        began = time.perf_counter()
        target = Target(self.scorer, point.rates, self.scorer.given(point.mixture))
        for free in [False] * plan.length_edges + [self.free] * plan.edges:
            point.tree, passed = move_edges(point.tree, target, int(point.tuning[3]), free, rng)
            most = point.tuning[3] * math.exp(gain * (passed - 0.6))
            point.tuning[3] = min(max(most, 2.0), len(point.tree.lengths))
        for _ in range(plan.regrafts * self.free):
            point.tree = regraft(point.tree, target, rng)
        if model.is_mixture and plan.summed_edges and model.branch_mean is None:
            self._move_summed(point, rng)
        self.topology_seconds += time.perf_counter() - began
        return self._freeze(point, state.cycle + 1, self._move_scale(point, gain, rng))

    def _history(self, point: Point, rng: Rng) -> History:
        key = moves.random_key(rng)
        return self.engine.draw_history(point.tree, point.rates, point.mixture, key)

    def _move_lengths(self, point: Point, history: History, rng: Rng) -> None:
        lengths, rates = point.tree.lengths, point.rates
        exposure = history.exposure @ rates + draw_length_rate(lengths, point.mixture, rng)
        new = draw_lengths(
            rng, lengths, history.events, exposure, rates, self.model.is_f81, LONGEST
        )
        point.tree = point.tree.with_lengths(new)

    def _move_mixture(self, point: Point, history: History, rng: Rng) -> None:
        model, plan, tallies = self.model, self.schedule, history.tallies

        def offer(new: Mixture) -> None:
            """A prior on normalised lengths depends on the mixture, and so has a say."""
            if model.branch_mean is not None:
                now, then = (log_length_prior(point.tree.lengths, m) for m in (point.mixture, new))
                new = new if accepts(then - now, rng) else point.mixture
            point.mixture = new

        if model.frequencies is not None and not model.free_exchange:
            return
        if model.is_mixture:
            if model.components is None:
                point.mixture = moves.move_concentration(point.mixture, rng)
            for _ in range(plan.allocations):
                offer(moves.reallocate(point.mixture, tallies, self.engine, rng))
        totals = moves.Totals(tallies, point.mixture)
        for _ in range(plan.profiles * (model.frequencies is None)):
            offer(moves.move_profiles(point.mixture, totals, rng))
        for _ in range(plan.base * model.is_mixture):
            offer(moves.move_base(point.mixture, totals, rng))
        for _ in range(plan.exchange * model.free_exchange):
            offer(moves.move_exchange(point.mixture, totals, history, rng))
        if model.is_mixture and plan.splits and len(self._alike) > 1:
            offer(
                moves.split_and_merge(point.mixture, totals, tallies, self._alike, plan.splits, rng)
            )

    def _rescale_exchange(self, point: Point, rng: Rng) -> None:
        """A Gibbs step along the direction in which the likelihood is flat."""
        lengths, exchange = point.tree.lengths, point.mixture.exchange
        shape, rate = len(exchange), exchange.sum()
        if self.model.branch_mean is None:
            shape += 1
            rate += HYPERPRIOR_RATE * draw_length_rate(lengths, point.mixture, rng)
        factor = rng.standard_gamma(shape) / rate
        if lengths.max() <= LONGEST * factor:
            point.tree = point.tree.with_lengths(lengths / factor)
            point.mixture = replace(point.mixture, exchange=exchange * factor)

    def _move_summed(self, point: Point, rng: Rng) -> None:
        plan = self.schedule
        choices = moves.draw_choices(point.mixture, self._guide, plan.entries, self.engine, rng)
        target = Target(self.engine, point.rates, choices)
        for _ in range(plan.summed_edges * self.free):
            point.tree, _ = move_edges(point.tree, target, int(point.tuning[3]), True, rng)
        program = likelihood_program(point.tree.topology)
        entries = target.score(program, point.tree.lengths, moves.random_key(rng)).sites[1]
        allocation = choices.lists[entries.astype(np.int64), np.arange(len(entries))]
        point.mixture = moves.occupied(point.mixture, choices.mixture.profiles, allocation)

    def _move_scale(self, point: Point, gain: float, rng: Rng) -> float:
        """Metropolis steps on the tree's scale and alpha. Returns the log-likelihood.

        The proposal's shape is learnt as in Vihola (2012).
        """
        program, choices = likelihood_program(point.tree.topology), self.scorer.given(point.mixture)
        branches = len(point.tree.lengths) - 1

        def weigh(lengths: Floats, alpha: float, rates: Floats) -> tuple[float, float]:
            prior = log_length_prior(lengths, point.mixture) + branches * math.log(lengths.sum())
            likelihood = self.scorer.score(program, lengths, rates, choices).log_likelihood
            return likelihood + prior + math.log(alpha) - alpha, likelihood

        now, likelihood = weigh(point.tree.lengths, point.alpha, point.rates)
        for _ in range(self.schedule.scalings):
            shape, u = np.array([[point.tuning[0], 0], point.tuning[1:3]]), rng.standard_normal(2)
            step = shape @ u
            lengths, alpha = point.tree.lengths * math.exp(step[0]), point.alpha * math.exp(step[1])
            rates = self._rates(alpha)
            then, new = weigh(lengths, alpha, rates)
            if gain:
                excess = gain * (math.exp(min(then - now, 0)) - 0.3) / (u @ u)
                (a, b), (_, c) = shape @ shape.T + excess * np.outer(step, step)
                point.tuning[:3] = a**0.5, b / a**0.5, max(c - b * b / a, 0) ** 0.5
            if accepts(then - now, rng):
                point.tree, point.alpha, point.rates = (
                    point.tree.with_lengths(lengths),
                    alpha,
                    rates,
                )
                now, likelihood = then, new
        return likelihood

    def _rates(self, alpha: float) -> Floats:
        return np.ones(1) if self._gamma is None else self._gamma.rates_at(alpha)

    def _thaw(self, state: State) -> Point:
        allocation = state.allocation[self._order].astype(np.int32)
        parts = state.profiles, allocation, state.exchange, state.base, state.concentration
        tree = PlantedTree(Topology(state.parent, state.kids), state.lengths)
        mixture = Mixture(self.model, *parts)
        return Point(tree, state.alpha, self._rates(state.alpha), mixture, state.tuning.copy())

    def _freeze(self, point: Point, cycle: int, likelihood: float | None = None) -> State:
        tree, mixture = point.tree, point.mixture
        if likelihood is None:
            target = Target(self.scorer, point.rates, self.scorer.given(mixture))
            likelihood = target.score(
                likelihood_program(tree.topology), tree.lengths
            ).log_likelihood
        allocation = mixture.allocation[self._place].astype(
            np.min_scalar_type(len(mixture.profiles))
        )
        return State(
            cycle,
            likelihood,
            tree.topology.parent,
            tree.topology.kids,
            tree.lengths,
            float(point.alpha),
            mixture.exchange,
            mixture.profiles,
            allocation,
            mixture.base,
            float(mixture.concentration),
            point.tuning,
        )

    def _mixture(self, state: State) -> Mixture:
        parts = state.profiles, state.allocation, state.exchange, state.base, state.concentration
        return Mixture(self.model, *parts)

    def _describe(self, state: State | None) -> dict[str, float]:
        model = self.model
        names = ["loglik", "length", *["alpha"] * (model.alpha is None)]
        names += ["Nmode"] * model.is_mixture + ["Nocc"] * ((model.components or 1) > 1)
        names += ["statent"] * (model.frequencies is None) + ["statalpha"] * model.is_mixture
        names += ["rrent", "rrmean"] * model.free_exchange
        if state is None:
            return dict.fromkeys(names, 0.0)
        mixture, pairs = self._mixture(state), state.exchange[model.ties]
        shares = pairs[pairs > 0] / pairs.sum()
        entropies = -(state.profiles * np.log(state.profiles)).sum(axis=1)
        values = {
            "loglik": state.log_likelihood,
            "length": mixture.speed * state.lengths.sum(),
            "alpha": state.alpha,
            "Nmode": model.components or len(state.profiles),
            "Nocc": len(state.profiles),
            "statent": entropies @ mixture.sizes / len(state.allocation),
            "statalpha": state.base.sum(),
            "rrent": -shares @ np.log(shares),
            "rrmean": pairs.mean(),
        }
        return {name: float(values[name]) for name in names}

    def values(self, state: State) -> tuple[float, ...]:
        return tuple(self._describe(state).values())

    def tree(self, state: State) -> Tree:
        lengths = state.lengths * self._mixture(state).speed
        return PlantedTree(Topology(state.parent, state.kids), lengths).to_tree(
            self.alignment.names
        )

    def site_log_likelihoods(self, state: State, rng: Rng) -> Floats:
        point = self._thaw(state)
        profiles, weights = point.mixture.profiles, np.ones(1)
        if self.model.is_mixture:
            profiles, weights = moves.draw_components(point.mixture, 0.01, rng)
        everything, program = (
            replace(point.mixture, profiles=profiles),
            likelihood_program(point.tree.topology),
        )
        total = np.full(len(self._order), -np.inf)
        ones = np.ones((1, self.engine.sites.padded), self.engine.dtype)
        for k, weight in enumerate(weights / weights.sum() / self.model.classes):
            choices = Choices(everything, np.full(ones.shape, k, np.int32), ones)
            logs = self.engine.score(program, point.tree.lengths, point.rates, choices).sites[0]
            total = np.logaddexp(total, logs + np.log(weight))
        return total[self._place]

    def replicate_setup(self, state: State, rng: Rng) -> tuple[Tree, Process, Ints]:
        point = self._thaw(state)
        mixture, rates = point.mixture, point.rates
        classes = (
            mixture.allocation.astype(np.int64) * len(rates) + self._history(point, rng).classes
        )
        profiles = np.maximum(mixture.profiles, LEAST_FREQUENCY)
        profiles = np.repeat(profiles / profiles.sum(axis=1, keepdims=True), len(rates), axis=0)
        generators = mixture.matrix * profiles[:, None, :]
        generators -= generators.sum(axis=2)[..., None] * np.eye(profiles.shape[1])
        weights = np.bincount(classes, minlength=len(profiles)) / len(classes)
        rates = np.tile(rates, len(mixture.profiles))
        process = Process(generators[None], profiles[None], profiles, rates, weights)
        return point.tree.to_tree(self.alignment.names), process, classes[self._place]
