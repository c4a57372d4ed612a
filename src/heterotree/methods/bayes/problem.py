"""An alignment under a model whose parameters move by way of substitution histories."""

from dataclasses import replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats, Ints
from heterotree.data.patterns import distinct_rows, find_patterns
from heterotree.methods.bayes.engine import History, Scorer, SiteEngine, Tallies
from heterotree.methods.bayes.matrix_engine import MatrixEngine
from heterotree.methods.bayes.mixture import Mixture, exchange_matrix
from heterotree.methods.bayes.mixture_moves import random_key
from heterotree.methods.bayes.point import Point, TreeProblem
from heterotree.methods.bayes.state import State
from heterotree.methods.likelihood.engine import Precision
from heterotree.methods.likelihood.site_layout import lay_out
from heterotree.models.bayesian import BayesModel
from heterotree.models.profile_sets import ORIGINS
from heterotree.models.rates import Gamma
from heterotree.statistics.composition import state_counts

# The screen has this share of the variable sites, within these bounds, or there is none.
_SCREEN_SHARE, _LEAST_SCREEN, _MOST_SCREEN = 6, 160, 800


class Problem(TreeProblem):
    """`engine` has every site. So has `scorer`, but with one profile only the distinct ones.

    `origins` and `guide` stand in for histories where those may not be used, and `alike` puts
    sites with the same commonest states together. All are in the engine's order.
    """

    shared_tries = 16

    def __init__(
        self,
        alignment: Alignment,
        model: BayesModel,
        partial_ambiguity: bool,
        threads: int,
        dtype: Precision,
    ) -> None:
        super().__init__(alignment, model)
        alignment = self.alignment
        self._gamma = Gamma(model.classes) if model.classes > 1 else None
        self._dtype, self._threads = dtype, threads
        if not partial_ambiguity:
            masks = np.array(alignment.alphabet.masks)
            known = np.arange(len(masks)) < model.alphabet.size
            unknown = (masks == model.alphabet.unknown_mask).argmax()
            recode = np.where(known, np.arange(len(masks)), unknown).astype(np.uint8)
            alignment = replace(alignment, codes=recode[alignment.codes])
        self._data = alignment
        self.engine = self._site_engine(alignment, np.ones(alignment.num_sites))
        self.scorer = self.engine if model.is_mixture else self._pattern_scorer(alignment)
        self.order = self.engine.sites.order
        self.place = np.argsort(self.order)
        self.origins = state_counts(alignment)[1].astype(np.float32)[self.order] ** ORIGINS
        ranked = np.argsort(-self.origins, axis=1, kind="stable").astype(np.uint8)
        counts = np.take_along_axis(self.origins, ranked, axis=1)
        states = np.column_stack([(counts > 0).sum(axis=1, dtype=np.uint8), ranked])
        self.guide = Tallies(states, counts, counts[:0])
        self.alike = np.lexsort((ranked[:, 1] * (counts[:, 1] > 0), ranked[:, 0]))
        varied = np.flatnonzero(states[:, 0] > 1)
        if (count := min(len(varied) // _SCREEN_SHARE, _MOST_SCREEN)) >= _LEAST_SCREEN:
            self.screen_with(varied[np.arange(count) * len(varied) // count])

    def _site_engine(self, data: Alignment, weights: Floats) -> SiteEngine:
        allows, size = np.array(data.alphabet.masks), data.alphabet.size
        sites = lay_out(data.codes, allows, size, collapse=self.model.is_f81)
        return SiteEngine(sites, weights[sites.order], self.model, self._dtype, self._threads)

    def _pattern_scorer(self, data: Alignment) -> Scorer:
        if self.model.is_f81:  # then a site costs by the states that it shows
            first, kind = distinct_rows(data.codes.T)
            return self._site_engine(data.take_sites(first), np.bincount(kind).astype(float))
        return MatrixEngine(find_patterns(data)[0], self.model.classes, self._dtype, self._threads)

    def screen_with(self, places: Ints) -> None:
        """Let the sites at these places rule out a regraft's hopeless targets."""
        data = self._data.take_sites(self.order[places])
        if not self.model.is_mixture:
            self.screen = self._pattern_scorer(data)
            return
        self.screen = engine = self._site_engine(data, np.ones(len(places)))
        engine.places = places[engine.sites.order]

    def rates(self, alpha: float) -> Floats:
        return np.ones(1) if self._gamma is None else self._gamma.rates_at(alpha)

    def history(self, point: Point, rng: np.random.Generator) -> History:
        return self.engine.draw_history(point.tree, point.rates, point.mixture, random_key(rng))

    def mixture(self, state: State) -> Mixture:
        allocation = state.allocation[self.order].astype(np.int32)
        exchange = state.exchange, exchange_matrix(self.model, state.exchange)
        prior = state.base, state.concentration
        return Mixture(self.model, state.profiles, allocation, *exchange, *prior)
