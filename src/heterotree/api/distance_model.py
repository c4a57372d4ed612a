"""The model behind maximum-likelihood distances: checked, and fitted if it has free values."""

from dataclasses import replace

import numpy as np

from heterotree.api import auto
from heterotree.api.likelihood import prepare_model
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.methods.distance.aligned import PairModel
from heterotree.methods.distance.analysis import distance_tree
from heterotree.methods.distance.builders import name_order
from heterotree.methods.likelihood.cost import plan
from heterotree.models.families import is_automatic
from heterotree.models.grammar import format_values
from heterotree.models.model import Model, make_model
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.resampling import subsample

# A model's few values are known well enough from this much, and more would cost more than
# all the distances.
_SAMPLE_TAXA, _SAMPLE_SITES = 200, 30_000


class DistanceModel:
    """With no `text`, a usual matrix and equal rates. `gamma` adds +G4 with that shape."""

    def __init__(
        self, text: str | None, gamma: float | None, kept: Alignment, source: Source
    ) -> None:
        if text is None:
            morphology = kept.alphabet.kind == "states" and not kept.alphabet.recoded
            text = "LG" if kept.alphabet.kind == "protein" else "MK" if morphology else "GTR+F"
        self._text = text if gamma is None else f"{text}+G4{format_values([gamma])}"
        self._kept, self._source = kept, source
        self._model = self._build(self._text)
        if self._model.lineages is not None:
            raise InputError(
                f"The model {self._model.name} gives each branch a composition, and a pair of taxa "
                "has no tree. Use --method logdet or gg95, or leave out the +NH."
            )
        if getattr(self._model, "pmsf", False):
            raise InputError("Distances use the mixture itself, at no more cost. Leave out +PMSF.")

    def _build(self, text: str) -> Model:
        kept = self._kept
        model = prepare_model(text, _with_three_taxa(kept), self._source)
        if kept.num_taxa > 2:
            return model
        return make_model(text, kept.alphabet, kept.code_counts_by_taxon().astype(float), kept)

    def _is_settled(self) -> bool:
        return not (len(self._model.start) or self._model.ascertainment or is_automatic(self._text))

    def plan(self, threads: int | None) -> Record | None:
        """The dry run's cost of estimating the free values, if there are any."""
        if self._is_settled():
            return None
        sample = self._sample()
        cost = plan(sample, self._model, search=False, fast=False, threads=threads)
        step = f"Estimate the values of {self._model.name} on a BIONJ tree"
        own = {"steps": [step], "seconds": cost.seconds, "megabytes": cost.megabytes}
        own["threads"] = cost.threads
        return auto.add_selection(own, self._text, sample, plain=True)

    def fit(self, seed: int, threads: int | None, monitor: Monitor) -> tuple[PairModel, Record]:
        model, values, unseen = self._model, self._model.start, None
        if not self._is_settled():
            from heterotree.methods.likelihood.analysis import fit_tree

            sample = self._sample()
            tree, _ = distance_tree(sample, "f81", "bionj", seed=0, threads=1, monitor=Monitor())
            tree = replace(tree, lengths=np.maximum(tree.lengths, 0.0))
            if is_automatic(self._text):
                chosen = auto.choose_model(
                    self._text,
                    sample,
                    monitor,
                    tree=tree,
                    seed=seed,
                    threads=threads,
                    plain=True,
                    unfiltered=self._source.whole,
                )
                model = self._build(chosen)
            used = f"{min(sample.num_taxa, self._kept.num_taxa):,} taxa and {sample.num_sites:,}"
            monitor.note(f"Estimating the values of {model.name} from {used} sites.")
            fit = fit_tree(sample, model, tree, threads=threads, monitor=monitor)
            values = fit.values
            if model.ascertainment:
                unseen = _unseen_sites(sample, model.fixed_name(values), fit.tree)
        record: Record = {"model": model.name, "fixed_model": model.fixed_name(values)}
        record["parameters"] = model.parameters(values)
        return PairModel(model.process(values), unseen), record

    def _sample(self) -> Alignment:
        """The same whatever the seed. +ASC speaks of the sites that vary among all the taxa."""
        kept, rng = self._kept, np.random.default_rng(0)
        if kept.num_taxa > _SAMPLE_TAXA and not self._model.ascertainment:
            kept = kept.take_taxa(rng.choice(name_order(kept.names), _SAMPLE_TAXA, replace=False))
        return _with_three_taxa(subsample(kept, _SAMPLE_SITES, rng))


def _with_three_taxa(alignment: Alignment) -> Alignment:
    """A tree needs three, and a copy of one of two leaves their likelihood as it is."""
    if alignment.num_taxa > 2:
        return alignment
    first, second = name_order(alignment.names).tolist()
    three = alignment.take_taxa([first, second, second])
    return replace(three, names=(*three.names[:2], f"{three.names[2]} again"))


def _unseen_sites(sample: Alignment, fixed: str, tree: Tree) -> Floats:
    """The constant sites of each state that are expected for each variable one."""
    from heterotree.methods.likelihood.analysis import fit_tree

    states = np.tile(np.arange(sample.alphabet.size, dtype=np.uint8), (sample.num_taxa, 1))
    model = make_model(fixed.removesuffix("+ASC"), sample.alphabet, None)
    constant = replace(sample, codes=states)
    fit = fit_tree(constant, model, tree, keep_lengths=True, threads=1, monitor=Monitor())
    chances = np.exp(fit.site_log_likelihoods)
    unseen: Floats = chances / (1 - chances.sum())
    return unseen
