"""What `infer` and `fit` report of a fitted tree: its record, its files and its result."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from heterotree.api import lineages, part_table, site_profiles
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.data.arrays import Floats
from heterotree.data.names import list_names
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import root_near_outgroup, root_on_branch
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees
from heterotree.methods.likelihood.result import MAX_LENGTH, Fit
from heterotree.models.model import Model
from heterotree.models.partitioned import PartitionedModel
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics import information

TREE_FILE = "tree.nwk"
RATES_FILE = "site_rates.tsv"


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
    def partitions(self) -> list[dict[str, Any]]:
        """Under a partitioned model, each part's `name`, `rate`, `fixed_model` and more."""
        return list(self.record.get("partitions", []))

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
        if self.partitions:
            fixed = f"see {part_table.TABLE_FILE if self.folder else 'the partitions'}"
        return [
            f"Model            {self.model}",
            *part_table.findings(self.record),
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


def place_root(
    tree: Tree, outgroup: list[str] | None, title: str, monitor: Monitor, assumed: bool = False
) -> Tree:
    """`tree` rooted on the outgroup, or as near as it can be. The work is done, so never refuse.

    Only a root that is `assumed` by a model may take the outgroup out of a polytomy.
    """
    if outgroup is None:
        return tree
    tree, warning = (root_near_outgroup if assumed else root_on_branch)(tree, outgroup, title)
    if warning:
        monitor.warn(warning)
    return tree


def _format_rates(rates: Floats) -> Iterator[str]:
    yield "site\trate\n"
    yield from (f"{site}\t{rate}\n" for site, rate in enumerate(rates.tolist(), 1))


def read_sites(path: Path) -> Floats:
    return np.loadtxt(path, skiprows=1, ndmin=2)[:, 1:].T


def model_files(model: Model, estimates_root: bool) -> list[str]:
    """The files that `write_fit` writes under this model."""
    files = [TREE_FILE, RATES_FILE, *lineages.files(model, estimates_root)]
    if isinstance(model, PartitionedModel):
        return [*files, *part_table.FILES]
    return files + [site_profiles.FILE] * model.is_mixture


def write_fit(
    run: Run, record: Record, rates: Floats, states: str, profiles: Floats | None = None
) -> None:
    """`profiles` are the fit's `site_profiles`."""
    run.monitor.log(f"Log-likelihood {record['log_likelihood']:.4f} under {record['fixed_model']}")
    run.write(TREE_FILE, record["tree"] + "\n")
    run.write(RATES_FILE, _format_rates(rates))
    if run.path:
        lineages.write(run, record, states)
    if "partitions" in record:
        part_table.write(run, record)
    if run.path and profiles is not None:
        site_profiles.write(run, profiles)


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
    if isinstance(model, PartitionedModel):
        more["partitions"] = part_table.describe(fit, model)
    count = fit.free_parameters
    cost = information.assignment_cost(model, fit.values, fit.tree.num_nodes - 1)
    return {
        "model": model.name,
        "log_likelihood": float(fit.log_likelihood),
        "parameters": model.parameters(fit.values),
        "fixed_model": model.fixed_name(fit.values),
        "free_parameters": int(count),
        **information.criteria(fit.log_likelihood, count, num_sites, cost),
        "tree": format_newick(tree).strip(),
        "rooted": tree.rooted,
        "tree_length": math.fsum(tree.lengths[:-1]),
        **more,
    }
