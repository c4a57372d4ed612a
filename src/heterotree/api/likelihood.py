"""Checking a request for a likelihood analysis: its model, outgroup and trees."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import numpy as np

from heterotree.api import auto, lineages, partitions, site_profiles
from heterotree.api.inputs import FilePath, Names
from heterotree.api.model_files import model_inputs
from heterotree.api.run import Run
from heterotree.api.site_profiles import GivenProfiles
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Floats, Ints
from heterotree.data.names import list_names
from heterotree.data.partitions import Part
from heterotree.data.summary import invariant_sites
from heterotree.data.taxon_match import match_names
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import match_taxa, prune
from heterotree.errors import InputError
from heterotree.formats.files import naming
from heterotree.models.families import is_automatic
from heterotree.models.frequencies import FLOOR
from heterotree.models.model import Model, make_model
from heterotree.models.partitioned import PartitionedModel, part_counts, with_model
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor


class SharedOptions(TypedDict, total=False):
    """The keywords of both functions, for the signatures that tell a dry run from a real one."""

    model: str
    partitions: FilePath | None
    site_profiles: FilePath | None
    outgroup: Names | None
    root_composition: lineages.RootComposition | None
    all_roots: bool
    recode: str | None
    alphabet: Kind | None
    keep_taxa: Names | None
    drop_taxa: Names | None
    keep_sites: str | None
    seed: int | None
    threads: int | None
    out: FilePath | None
    force: bool
    quiet: bool


@dataclass(frozen=True)
class ModelRequest:
    """The options that together say which model is meant."""

    model: str
    partitions: FilePath | None = None
    site_profiles: FilePath | None = None
    root_composition: lineages.RootComposition | None = None
    all_roots: bool = False

    @cached_property
    def _profiles(self) -> GivenProfiles | None:
        return None if self.site_profiles is None else GivenProfiles(Path(self.site_profiles))

    @property
    def inputs(self) -> dict[str, Input]:
        """The files that the request names, for the run's identity."""
        found = model_inputs(self.model) | (self._profiles.inputs if self._profiles else {})
        found |= partitions.inputs(self.partitions)
        for text in partitions.named_models(self.partitions):
            found |= {f"matrix {file.path}": file for file in model_inputs(text).values()}
        return found

    @property
    def options(self) -> Record:
        root = lineages.read_composition(self.root_composition)
        options = {"model": self.model, "root_composition": root, "all_roots": self.all_roots}
        return options | partitions.options(self.partitions)

    def keep_snps_variable(self, source: Source, threads: int | None) -> None:
        named = partitions.named_models(self.partitions)
        if self.site_profiles is None and all(map(is_automatic, named)):
            source.keep_snps_variable(self.model, threads)

    def check(self, kept: Alignment, source: Source) -> Model:
        """Refuse a bad request at once. Under `auto` the model returned is only a stand-in."""
        if self.partitions is None:
            return self._build(self.model, kept, source)
        _check_taxa(kept, source)
        if self.site_profiles is not None:
            raise InputError("--site-profiles cannot be combined with --partitions. Leave one out.")
        if self.root_composition is not None or self.all_roots:
            raise InputError(
                f"{'--all-roots' if self.all_roots else '--root-composition'} needs a "
                "non-homogeneous model, which cannot be combined with --partitions. Leave one out."
            )
        parts = partitions.load_parts(self.partitions, self.model, kept, source, Monitor())
        return self._build_parts(parts, kept, source)

    def compares_models(self, checked: Model) -> bool:
        """Whether `prepare` has a model to choose. `checked` is from `check`."""
        if isinstance(checked, PartitionedModel):
            return any(is_automatic(part.text or self.model) for part in checked.parts)
        return is_automatic(self.model) and self.site_profiles is None

    def prepare(
        self,
        checked: Model,
        kept: Alignment,
        source: Source,
        monitor: Monitor,
        *,
        tree: Tree | None,
        seed: int,
        threads: int | None,
        keep_lengths: bool = False,
        plain: bool = False,
        outgroup: Sequence[str] | None = None,
    ) -> Model:
        """The model to fit: `checked`, which is from `check`, unless one is to be chosen.

        With `plain`, `auto` gives no +NH and no mixture. A search would hold `outgroup` together.
        """
        if self.partitions is not None:
            parts = partitions.load_parts(self.partitions, self.model, kept, source, monitor)
            texts = [part.text or self.model for part in parts]
            if any(map(is_automatic, texts)):
                each = [(p.name, p.take(kept), t) for p, t in zip(parts, texts, strict=True)]
                texts = auto.choose_for_parts(
                    each,
                    kept,
                    monitor,
                    tree=tree,
                    seed=seed,
                    threads=threads,
                    keep_lengths=keep_lengths,
                    unfiltered=source.whole,
                )
                parts = [replace(p, text=text) for p, text in zip(parts, texts, strict=True)]
            return self._build_parts(parts, kept, source, monitor)
        if source.genes and len(source.genes.files) > 1 and os.path.isdir(source.name):
            monitor.note(f"The files share one model. For one each, add -p {source.name}.")
        model = checked
        if self.compares_models(checked):
            text = auto.choose_model(
                self.model,
                kept,
                monitor,
                tree=tree,
                seed=seed,
                threads=threads,
                keep_lengths=keep_lengths,
                plain=plain,
                outgroup=outgroup,
                unfiltered=source.whole,
            )
            model = self._build(text, kept, source)
        return site_profiles.resolve(model, kept, tree, seed, threads, monitor)

    def add_selection(
        self, cost: Record, checked: Model, kept: Alignment, *, plain: bool = False
    ) -> Record:
        """The plan `cost`, after whatever choosing `prepare` will do. `checked` is from `check`."""
        if isinstance(checked, PartitionedModel):
            count = sum(is_automatic(part.text or self.model) for part in checked.parts)
            return auto.add_selection(cost, "auto", kept, parts=count) if count else cost
        if self.site_profiles is not None:
            return cost
        return auto.add_selection(cost, self.model, kept, plain=plain)

    def _build(self, text: str, kept: Alignment, source: Source) -> Model:
        if self._profiles is None:
            model = prepare_model(text, kept, source)
        else:
            _check_taxa(kept, source)
            model = self._profiles.model(text, kept)
        root = lineages.read_composition(self.root_composition)
        return lineages.apply_options(model, root, self.all_roots)

    def _build_parts(
        self, parts: list[Part], kept: Alignment, source: Source, monitor: Monitor | None = None
    ) -> Model:
        built = []
        for part in parts:
            own, numbers = part.take(kept), source.kept_sites[part.sites]
            counts = part_counts(own)
            with naming(f"{self.partitions}, part '{part.name}'"):
                built.append(with_model(part, own, counts))
                _check_model(built[-1].model, own, counts, "the part", numbers)
        if monitor and (blank := [part.name for part in built if part.blank]):
            monitor.warn(f"Parts that hold only gaps and unknown states: {list_names(blank, 5)}.")
        return PartitionedModel(built, kept.alphabet, source.kept_sites)


def _check_taxa(alignment: Alignment, source: Source) -> None:
    if alignment.num_taxa < 3:
        raise InputError(
            f"A tree needs at least 3 taxa, but {source.name} gives {alignment.num_taxa}. "
            "Add sequences, or filter fewer out."
        )


def check_some_data(alignment: Alignment, source: Source) -> None:
    """With too few taxa that show anything, a search would return an arbitrary tree."""
    known = np.array(alignment.alphabet.masks) != alignment.alphabet.unknown_mask
    if (count := sum(bool(known[row].any()) for row in alignment.codes)) < 3:
        raise InputError(
            f"A tree needs at least 3 taxa with data, but {source.name} gives {count}; the others "
            "hold only gaps and unknown states. Add sequences, or filter fewer sites out."
        )


def prepare_model(text: str, alignment: Alignment, source: Source) -> Model:
    """The model for this alignment, or a refusal if the two cannot be analysed together."""
    _check_taxa(alignment, source)
    counts = alignment.code_counts_by_taxon().astype(np.float64)
    model = make_model(text, alignment.alphabet, counts, alignment)
    _check_model(model, alignment, counts.sum(0), source.name, np.arange(alignment.num_sites))
    return model


def _check_model(
    model: Model, alignment: Alignment, counts: Floats, name: str, numbers: Ints
) -> None:
    """`numbers` are those by which a message knows the sites, from 0."""
    if model.ascertainment and len(sites := numbers[invariant_sites(alignment)] + 1):
        listed = ", ".join(map(str, sites[:10])) + (", ..." if len(sites) > 10 else "")
        raise InputError(
            f"+ASC is for data with no invariant sites, but {name} has {len(sites)} "
            f"where one state fits every taxon, ambiguity codes included ({listed}). "
            "Drop them with --keep-sites variable, or leave out +ASC."
        )
    _check_frequencies(model, counts)
    _check_reachable(model, alignment, numbers)


def _check_frequencies(model: Model, counts: Floats) -> None:
    """A state of frequency 0 cannot occur, and any likelihood would only reflect the floor."""
    alphabet, frequencies = model.alphabet, model.process(model.start).root.max(0)
    ruled_out = np.flatnonzero((frequencies < 1.5 * FLOOR) & (counts[: alphabet.size] > 0))
    if len(ruled_out):
        states = ", ".join(alphabet.states[state] for state in ruled_out)
        raise InputError(
            f"The model gives a frequency of 0 to states that the alignment holds: {states}. "
            "Give them frequencies above 0, or use +F."
        )


def _check_reachable(model: Model, alignment: Alignment, numbers: Ints) -> None:
    """Rates of 0 may split the states into groups, and no site can then span two of them."""
    size = model.alphabet.size
    linked = (model.process(model.start).generators[0, 0] > 0) | np.eye(size, dtype=bool)
    groups = set((np.linalg.matrix_power(linked, size) @ (1 << np.arange(size))).tolist())
    if len(groups) == 1:
        return
    masks = np.array(model.alphabet.masks)
    possible = np.any([(masks & group > 0)[alignment.codes].all(0) for group in groups], 0)
    if not possible.all():
        raise InputError(
            f"The model's rates of 0 allow no path between the states at site "
            f"{numbers[possible.argmin()] + 1} ({(~possible).sum()} such sites). "
            "Give those rates values."
        )


def check_outgroup(outgroup: list[str] | None, names: Sequence[str], run: Run) -> None:
    if outgroup is None:
        # In IQ-TREE and RAxML, -o gives the outgroup.
        if run.path and set(str(run.path).split(",")) <= set(names):
            run.monitor.warn(f"-o names the output folder. To root on {run.path}, use --outgroup.")
        return
    if lost := set(outgroup) - set(names):
        raise InputError(
            f"--outgroup names {list_names(lost)}, which --keep-taxa or --drop-taxa removes. "
            "Keep those taxa, or choose another outgroup."
        )
    if len(outgroup) == len(names):
        raise InputError("--outgroup names every taxon. Leave at least one for the ingroup.")


def tree_title(given: object, index: int, count: int) -> str:
    """How messages refer to one of the trees that the user gave."""
    if given is None:
        return "the tree" if count == 1 else f"tree {index + 1}"
    return f"the tree in {given}" if count == 1 else f"tree {index + 1} in {given}"


def match_trees(
    trees: Sequence[Tree], path: object, source: Source, alignment: Alignment, monitor: Monitor
) -> list[Tree]:
    """`trees` without the taxa that the filters removed, and with tips in the alignment's order."""
    removed = set(source.whole.names) - set(alignment.names)
    matched = []
    for index, tree in enumerate(trees):
        taxa = match_names(tree.names, source.whole.names)
        keep = [name for name in tree.names if taxa.get(name) not in removed]
        if 2 <= len(keep) < tree.num_tips:
            tree = prune(tree, keep)
        tree = match_taxa(tree, alignment.names, tree_title(path, index, len(trees)), source.name)
        if tree.compositions is not None and tree.compositions.shape[1] != alignment.alphabet.size:
            raise InputError(
                f"The compositions in {tree_title(path, index, len(trees))} are for "
                f"{tree.compositions.shape[1]} states, but the data have "
                f"{alignment.alphabet.size}. Give the plain tree.nwk instead."
            )
        matched.append(replace(tree, lengths=np.maximum(tree.lengths, 0.0)))
    if negative := sum(int((tree.lengths < 0).sum()) for tree in trees):
        monitor.warn(f"Negative branch lengths in {path or 'the tree'} ({negative}) are read as 0.")
    return matched
