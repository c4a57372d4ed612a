"""What `infer` and `fit` share: checking a request, and reporting a fitted tree."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from heterotree.api import lineages
from heterotree.api.inputs import FilePath, Names
from heterotree.api.result import Result
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Floats
from heterotree.data.names import list_names
from heterotree.data.summary import invariant_sites
from heterotree.data.taxon_match import match_names
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import match_taxa, prune, root_near_outgroup
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees
from heterotree.methods.likelihood.result import MAX_LENGTH, Fit
from heterotree.models.frequencies import FLOOR
from heterotree.models.grammar import parse_terms
from heterotree.models.model import Model, make_model
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor
from heterotree.runs.run import Run

TREE_FILE = "tree.nwk"
RATES_FILE = "site_rates.tsv"


class SharedOptions(TypedDict, total=False):
    """The keywords of both functions, for the signatures that tell a dry run from a real one."""

    model: str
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


@dataclass(frozen=True, eq=False)
class LikelihoodResult(Result):
    """A tree and a model, with their likelihood."""

    @cached_property
    def tree(self) -> Tree:
        return recorded_tree(self.record)

    @cached_property
    def model_tree(self) -> Tree | None:
        """Under a non-homogeneous model: the tree with each branch's equilibrium composition."""
        return lineages.model_tree(self.record)

    @property
    def node_compositions(self) -> dict[str, list[float]]:
        """The expected composition at each node of `model_tree`, by name."""
        return dict(self.record.get("node_compositions", {}))

    @property
    def root_gc(self) -> float | None:
        return float(self.record["root_gc"]["estimate"]) if "root_gc" in self.record else None

    @property
    def root_gc_interval(self) -> tuple[float, float] | None:
        """The 95% profile-likelihood interval, on this rooted topology."""
        interval = self.record.get("root_gc", {}).get("interval")
        return None if interval is None else (interval[0], interval[1])

    @property
    def rootings(self) -> list[dict[str, Any]]:
        """Those tried, best first: `branch` (a node of `model_tree`), lnL and `support`."""
        return list(self.record.get("rootings", []))

    @property
    def newick(self) -> str:
        return str(self.record["tree"])

    @property
    def rooted(self) -> bool:
        return bool(self.record["rooted"])

    @property
    def model(self) -> str:
        """The model that was really fitted."""
        return str(self.record["model"])

    @property
    def fixed_model(self) -> str:
        """The model with every fitted value in braces, ready for `fit` or `simulate`."""
        return str(self.record["fixed_model"])

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.record["parameters"])

    @property
    def log_likelihood(self) -> float:
        return float(self.record["log_likelihood"])

    @property
    def free_parameters(self) -> int:
        """Those of the model, and the branch lengths unless they were kept."""
        return int(self.record["free_parameters"])

    @property
    def aic(self) -> float:
        return float(self.record["aic"])

    @property
    def aicc(self) -> float | None:
        """None where there are too few sites for it to be defined."""
        return None if self.record["aicc"] is None else float(self.record["aicc"])

    @property
    def bic(self) -> float:
        return float(self.record["bic"])

    def findings(self) -> list[str]:
        aicc = "undefined" if self.aicc is None else f"{self.aicc:.2f}"
        shape = "rooted" if self.rooted else "unrooted"
        fixed = re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.4g}", self.fixed_model)
        if len(fixed) > 400:  # A general protein matrix has 189 rates.
            fixed = "see result.json"
        return [
            f"Model            {self.model}",
            f"Fitted values    {fixed}",
            f"Log-likelihood   {self.log_likelihood:.4f}",
            f"Free parameters  {self.free_parameters} "
            f"(AIC {self.aic:.2f}, AICc {aicc}, BIC {self.bic:.2f})",
            f"Tree             {shape}, of length {self.record['tree_length']:.4f}",
            *lineages.findings(self.record),
            f"Seed             {self.seed}",
        ]


def recorded_tree(record: Record) -> Tree:
    return replace(parse_trees(record["tree"])[0], rooted=record["rooted"])


def check_count(value: int | None, option: str) -> None:
    if value is not None and (value < 1 or value != int(value)):
        raise InputError(f"{option} is {value}, but must be a whole number of at least 1.")


def prepare_model(text: str, alignment: Alignment, source: Source) -> Model:
    """The model for this alignment, or a refusal if the two cannot be analysed together."""
    if alignment.num_taxa < 3:
        raise InputError(
            f"A tree needs at least 3 taxa, but {source.name} gives {alignment.num_taxa}. "
            "Add sequences, or filter fewer out."
        )
    codes = len(alignment.alphabet.symbols)
    counts = np.array([np.bincount(row, minlength=codes) for row in alignment.codes], float)
    model = make_model(text, alignment.alphabet, counts)
    if model.ascertainment and len(sites := np.flatnonzero(invariant_sites(alignment)) + 1):
        listed = ", ".join(map(str, sites[:10])) + (", ..." if len(sites) > 10 else "")
        raise InputError(
            f"+ASC is for data with no invariant sites, but {source.name} has {len(sites)} "
            f"where one state fits every taxon, ambiguity codes included ({listed}). "
            "Drop them with --keep-sites variable, or leave out +ASC."
        )
    _check_frequencies(model, counts.sum(0))
    _check_reachable(model, alignment)
    return model


def _check_frequencies(model: Model, counts: Floats) -> None:
    """A state of frequency 0 cannot occur, and any likelihood would only reflect the floor."""
    alphabet, frequencies = model.alphabet, model.process(model.start).root[0]
    ruled_out = np.flatnonzero((frequencies < 1.5 * FLOOR) & (counts[: alphabet.size] > 0))
    if len(ruled_out):
        states = ", ".join(alphabet.states[state] for state in ruled_out)
        raise InputError(
            f"The model gives a frequency of 0 to states that the alignment holds: {states}. "
            "Give them frequencies above 0, or use +F."
        )


def _check_reachable(model: Model, alignment: Alignment) -> None:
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
            f"{possible.argmin() + 1} ({(~possible).sum()} such sites). Give those rates values."
        )


def matrix_input(model: str) -> dict[str, Input]:
    """The matrix file that the model string names, if any, since it is an input of the run."""
    with suppress(InputError):  # A bad string gets its full message from make_model.
        if os.path.isfile(first := parse_terms(model)[0].text):
            return {"matrix": Input.of_file(Path(first))}
    return {}


def check_outgroup(outgroup: list[str] | None, alignment: Alignment, run: Run) -> None:
    if outgroup is None:
        # In IQ-TREE and RAxML, -o gives the outgroup.
        if run.path and set(str(run.path).split(",")) <= set(alignment.names):
            run.monitor.warn(f"-o names the output folder. To root on {run.path}, use --outgroup.")
        return
    if lost := set(outgroup) - set(alignment.names):
        raise InputError(
            f"--outgroup names {list_names(lost)}, which --keep-taxa or --drop-taxa removes. "
            "Keep those taxa, or choose another outgroup."
        )
    if len(outgroup) == alignment.num_taxa:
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


def warn_of_saturation(tree: Tree, title: str, monitor: Monitor) -> None:
    """Name the branches whose estimated lengths ran to the limit."""
    if nodes := np.flatnonzero(tree.lengths[:-1] > 0.99 * MAX_LENGTH).tolist():
        tips = [tree.names[node] for node in nodes if node < tree.num_tips]
        monitor.warn(
            f"Branches of {title} at the limit of {MAX_LENGTH:g} substitutions per site: "
            f"{len(nodes)}"
            + (f" (leading to {list_names(tips, 5)})" if tips else "")
            + ". Check that the sequences are homologous, aligned and on the same strand."
        )


def place_root(tree: Tree, outgroup: list[str] | None, title: str, monitor: Monitor) -> Tree:
    """`tree` rooted on the outgroup, or as near as it can be. The work is done, so never refuse."""
    if outgroup is None:
        return tree
    tree, warning = root_near_outgroup(tree, outgroup, title)
    if warning:
        monitor.warn(warning)
    return tree


def format_sites(columns: Sequence[str], values: Floats) -> Iterator[str]:
    """A table with a row for each site. `values` is indexed by column, then site."""
    yield "\t".join(["site", *columns]) + "\n"
    for site, row in enumerate(values.T, 1):
        yield "\t".join(map(str, [site, *row.tolist()])) + "\n"


def read_sites(path: Path) -> Floats:
    return np.loadtxt(path, skiprows=1, ndmin=2)[:, 1:].T


def write_fit(run: Run, record: Record, rates: Floats, states: str) -> None:
    run.monitor.log(f"Log-likelihood {record['log_likelihood']:.4f} under {record['fixed_model']}")
    run.write(TREE_FILE, record["tree"] + "\n")
    run.write(RATES_FILE, format_sites(["rate"], rates[None]))
    if run.path:
        lineages.write(run, record, states)


def fit_record(
    fit: Fit, model: Model, outgroup: list[str] | None, title: str, monitor: Monitor
) -> Record:
    """The keys of result.json for one fit."""
    num_sites = len(fit.site_rates)
    more: Record = {}
    if model.lineages is None:
        tree = place_root(fit.tree, outgroup, title, monitor)
    else:
        tree, more = lineages.describe(fit, model)
    count = fit.free_parameters
    aic = 2 * count - 2 * fit.log_likelihood
    spare = num_sites - count - 1
    return {
        "model": model.name,
        "log_likelihood": float(fit.log_likelihood),
        "parameters": model.parameters(fit.values),
        "fixed_model": model.fixed_name(fit.values),
        "free_parameters": int(count),
        "aic": float(aic),
        "aicc": float(aic + 2 * count * (count + 1) / spare) if spare > 0 else None,
        "bic": float(count * math.log(num_sites) - 2 * fit.log_likelihood),
        "tree": format_newick(tree).strip(),
        "rooted": tree.rooted,
        "tree_length": math.fsum(tree.lengths[:-1]),
        **more,
    }
