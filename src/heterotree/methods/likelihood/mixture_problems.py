"""Alignments made ready for profile mixtures, and for a profile at each site."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.patterns import Patterns, distinct_rows
from heterotree.data.tree import Tree
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.gradient import mixture_rates
from heterotree.methods.likelihood.list_engine import ListEngine, ProfileLists
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.profile_engine import ProfileEngine
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.likelihood.sampled_engine import SampledEngine
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.mixture import MixtureModel, SiteModel

# A stand-in lists each pattern's likeliest profiles until they hold this much of its posterior.
_COVERED, _MOST_ENTRIES = 0.9, 3


class ListProblem(Problem):
    """Its engines hold the profiles, so its models give only the rates."""

    def __init__(self, base: Problem, lists: ProfileLists, classes: int) -> None:
        vars(self).update(vars(base))
        vars(self).pop("exact_engine", None)
        self._lists, self._classes = lists, classes

    def quick_engine(self, patterns: Patterns | None = None) -> Engine:
        return ListEngine(
            patterns or self.patterns, np.float32, self._threads, self._lists, self._classes
        )

    @cached_property
    def exact_engine(self) -> Engine:
        return ListEngine(self.patterns, np.float64, self._threads, self._lists, self._classes)


class SiteProblem(ListProblem):
    def __init__(self, alignment: Alignment, model: SiteModel, threads: int | None) -> None:
        base = Problem(alignment, model, threads)
        # Equal columns are one pattern only if their profiles are equal too.
        both = np.column_stack([base.pattern_of_site, model.profiles])
        first, kind = distinct_rows(np.ascontiguousarray(both).view(np.uint8))
        codes = base.patterns.codes[:, base.pattern_of_site[first]]
        base.patterns = replace(base.patterns, codes=codes, weights=np.bincount(kind).astype(float))
        base.pattern_of_site = kind
        own = np.arange(len(first))[None]
        exchange = model.exchange_matrix(model.start)
        lists = ProfileLists(exchange, model.profiles[first], own, np.ones(own.shape))
        super().__init__(base, lists, model.num_classes)

    def report(self, scored: Scored, tree: Tree, branch_parameters: int) -> Fit:
        fit = super().report(scored, tree, branch_parameters)
        return replace(fit, site_profiles=self._lists.profiles[self.pattern_of_site])


class MixtureProblem(Problem):
    def __init__(self, alignment: Alignment, model: MixtureModel, threads: int | None) -> None:
        super().__init__(alignment, model.plain, threads)
        self._classes, self._solves = model.plain.num_classes, model.free_weights
        self._tilted = model.lineages is not None

    def quick_engine(self, patterns: Patterns | None = None) -> ProfileEngine:
        return ProfileEngine(
            patterns or self.patterns, np.float32, self._threads, self._classes, self._solves
        )

    @cached_property
    def exact_engine(self) -> ProfileEngine:
        return ProfileEngine(self.patterns, np.float64, self._threads, self._classes, self._solves)

    def settle(self, scored: Scored, exact: bool = False) -> tuple[Scored, Floats, Floats]:
        """The state with the weights that engines would use, and each pattern's log-likelihood
        and posterior by (profile, pattern)."""
        model, tree = scored.model, scored.tree
        assert isinstance(model, MixtureModel)
        engine = self.exact_engine if exact else self.quick_engine()
        logs, shares, weights = engine.posteriors_on(tree, scored.spectrum)
        values = model.with_weights(scored.values, weights)
        return Scored(tree, model, values, float(logs @ engine.weights)), logs, shares

    def settled(self, scored: Scored) -> Scored:
        return self.settle(scored, exact=True)[0].with_score(scored.log_likelihood)

    def near_problem(self, scored: Scored) -> tuple[ListProblem, Scored]:
        """A far cheaper stand-in, which at `scored` gives each pattern the mixture's likelihood."""
        model = scored.model
        assert isinstance(model, MixtureModel)
        scored, _, shares = self.settle(scored)
        lists = np.argsort(-shares, axis=0, kind="stable")[:_MOST_ENTRIES]
        shares = np.take_along_axis(shares, lists, axis=0)
        needed = shares.cumsum(0) - shares < _COVERED
        factors = model.weights(scored.values)[lists] * needed / shares.sum(0, where=needed)
        process = model.exchange_matrix(scored.values), model.profiles(scored.values)
        near = ListProblem(self, ProfileLists(*process, lists, factors, True), self._classes)
        return near, Scored(scored.tree, *model.held(scored.values), scored.log_likelihood)

    def near(self, scored: Scored) -> tuple[Engine, Scored]:
        if self._tilted:  # a list's profile is the same on every branch
            full = self.quick_engine()
            return SampledEngine(
                full, *full.posteriors_on(scored.tree, scored.spectrum)[1:]
            ), scored
        problem, state = self.near_problem(scored)
        return problem.quick_engine(), state

    def report(self, scored: Scored, tree: Tree, branch_parameters: int) -> Fit:
        model, sites = scored.model, self.pattern_of_site
        assert isinstance(model, MixtureModel)
        scored, logs, shares = self.settle(scored, exact=True)
        rates = mixture_rates(self.exact_engine, scored.tree, scored.spectrum, shares)
        return Fit(
            tree,
            scored.log_likelihood,
            scored.values,
            model.free_parameters + branch_parameters,
            logs[sites],
            rates[sites],
            site_profiles=(shares.T @ model.profiles(scored.values))[sites],
        )
