"""What `--support` adds to a request, a record and an output folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import get_args

from heterotree.api.inputs import check_count
from heterotree.api.outcome import recorded_tree
from heterotree.api.run import Run
from heterotree.data.alignment import Alignment
from heterotree.data.memory import require_memory
from heterotree.data.splits import MAX_TAXA, is_inner, split_taxa, splits
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.tables import format_table, join_taxa
from heterotree.formats.trees import read_trees
from heterotree.methods.likelihood.result import Fit
from heterotree.models.model import Model
from heterotree.runs.folder import Record
from heterotree.statistics.assessment import Assessment
from heterotree.statistics.branch_support import percent, with_labels
from heterotree.statistics.consensus import Method, consensus_tree, count_splits
from heterotree.statistics.node_splits import node_splits
from heterotree.statistics.resampling import Scheme
from heterotree.statistics.support_kinds import KINDS

Methods = str | Sequence[str]

TABLE_FILE = "support.tsv"
MAX_REPLICATES = 100_000
_TREE_BYTES = 50  # for each taxon: two nodes, each with a parent, a length and a label
_SPELLINGS = {"sh-alrt": "alrt", "ufboot2": "ufboot"}


def _trees_file(name: str) -> str:
    return f"{name}_trees.nwk"


def _consensus_file(name: str, rule: str) -> str:
    return f"{name}_consensus_{rule}.nwk"


@dataclass(frozen=True)
class BranchSupport:
    """An inner branch: the taxa on its smaller side, and its percentage by each method."""

    taxa: tuple[str, ...]
    values: dict[str, float]


@dataclass(frozen=True, eq=False)
class Support:
    """The support in a result. Replicate trees come from the folder unless they are `at_hand`."""

    record: Record = field(repr=False)
    folder: Path | None
    at_hand: Mapping[str, Sequence[Tree]] = field(default_factory=dict, repr=False)

    @property
    def methods(self) -> tuple[str, ...]:
        """In the order of the labels."""
        return tuple(self.record["support"]["methods"])

    @cached_property
    def branches(self) -> list[BranchSupport]:
        tree, count = recorded_tree(self.record), len(self.methods)
        labels, names = dict(zip(node_splits(tree), tree.labels, strict=True)), sorted(tree.names)
        return [
            BranchSupport(
                split_taxa(split, names),
                dict(zip(self.methods, map(float, label.split("/")[-count:]), strict=True)),
            )
            for split, label in labels.items()
            if is_inner(split, tree.num_tips)
        ]

    def trees(self, method: str) -> list[Tree]:
        """The replicate trees behind one of the `methods`."""
        name = KINDS[method].trees if method in self.methods else None
        if name is None:
            known = ", ".join(each for each in self.methods if KINDS[each].trees) or "no method"
            raise InputError(f"This run has replicate trees for {known}, and not for '{method}'.")
        if name in self.at_hand or self.folder is None:
            return list(self.at_hand[name])
        return read_trees(self.folder / _trees_file(name))

    def consensus(self, method: str, rule: Method = "majority") -> Tree:
        """The strict, majority or extended majority consensus of those trees."""
        return consensus_tree(count_splits(self.trees(method)), rule)


class SupportRequest:
    """The methods asked for, if any. Without `searching`, only those that need no other trees."""

    def __init__(self, support: Methods | None, replicates: int | None, searching: bool = True):
        self.methods = [] if support is None else _read_methods(support, searching)
        check_count("--replicates", replicates, MAX_REPLICATES)
        if replicates is not None and not self.methods:
            raise InputError("--replicates counts those of --support. Add it, or leave out both.")
        self.counts = {m: int(replicates or KINDS[m].replicates) for m in self.methods}
        self._trees: dict[str, list[Tree]] = {}  # the replicates, once `assess` has made them
        self._sets = {KINDS[m].trees: self.counts[m] for m in self.methods}

    @property
    def options(self) -> Record:
        return {"support": self.methods, "replicates": self.counts} if self.methods else {}

    @property
    def files(self) -> list[str]:
        names = [TABLE_FILE] if self.methods else []
        for name in filter(None, self._sets):
            names += [_trees_file(name), *(_consensus_file(name, r) for r in get_args(Method))]
        return names

    @property
    def schemes(self) -> dict[Scheme, int]:
        """The number of replicates to make by each scheme that resamples the data."""
        return {scheme: self._sets[scheme] for scheme in get_args(Scheme) if scheme in self._sets}

    def only_resampling(self, command: str) -> None:
        """For a command with no likelihoods and no partitions."""
        for method in self.methods:
            if KINDS[method].trees not in ("bootstrap", "jackknife"):
                raise InputError(
                    f"--support {method} is for `heterotree infer`. "
                    f"`{command}` takes bootstrap, tbe and jackknife."
                )

    def check(self, model: Model | None, kept: Alignment) -> None:
        if "gene-jackknife" in self.methods and len(getattr(model, "parts", ())) < 2:
            raise InputError(
                "--support gene-jackknife leaves out half of the genes, so it needs two or more. "
                "List them in a file for --partitions, or use --support jackknife."
            )
        if self.methods and kept.num_taxa > MAX_TAXA:
            raise InputError(
                f"--support takes at most {MAX_TAXA:,} taxa, and there are {kept.num_taxa:,}. "
                "Use --keep-taxa, or leave out --support."
            )
        if trees := sum(count for name, count in self._sets.items() if name):
            what = f"Keeping {trees:,} replicate trees"
            require_memory(
                trees * kept.num_taxa * _TREE_BYTES / 1e6, what, "Use fewer --replicates"
            )

    def add_cost(self, cost: Record) -> Record:
        """A dry run's `cost`, which is that of one search or fit, with the support's added."""
        once, steps = max(cost["seconds"] - 0.5, 0.1), list(cost["steps"])
        searches = 0.0
        for name, count in self._sets.items():
            searches += 0.2 if name is None else 2 if name == "ufboot" else 0.5 * count
        for method, count in self.counts.items():
            unit = "quartets a branch" if method == "scf" else "replicates"
            steps.append(f"Measure support by {KINDS[method].title}, with {count:,} {unit}")
        return cost | {"steps": steps, "seconds": cost["seconds"] + searches * once}

    def assess(
        self,
        run: Run,
        kept: Alignment,
        model: Model,
        fit: Fit,
        record: Record,
        *,
        threads: int | None,
        constraint: Tree | None = None,
        outgroup: list[str] | None = None,
    ) -> Record:
        """Write the files, and return the keys of `record` that change, the labelled tree too."""
        if not self.methods:
            return {}
        from heterotree.methods.likelihood.replicates import Job  # loads Numba
        from heterotree.methods.likelihood.support import assess

        job = Job(kept, model, fit, run.seed, constraint, outgroup)
        found = assess(job, self.counts, threads, run.monitor)
        if found.trees and constraint is not None:
            run.monitor.note("The branches of the constraint are in every replicate.")
        if found.trees and model.lineages is not None and len(outgroup or ()) > 1:
            run.monitor.note("The outgroup was held together, so it is in every replicate.")
        return self.publish(run, recorded_tree(record), found)

    def publish(self, run: Run, tree: Tree, found: Assessment) -> Record:
        """Write the files, and return the record's `support` and its labelled `tree`."""
        if tree.num_tips < 4:
            run.monitor.warn(f"A tree of {tree.num_tips} taxa has no inner branch to support.")
        self._trees = found.trees
        run.write(TABLE_FILE, _format_table(tree, found))
        for name, trees in found.trees.items() if run.path else ():
            run.write(_trees_file(name), (format_newick(tree) + "\n" for tree in trees))
            for rule in get_args(Method):
                consensus = consensus_tree(found.samples[name], rule)
                run.write(_consensus_file(name, rule), format_newick(consensus) + "\n")
        summary: Record = {"methods": self.methods, "replicates": self.counts}
        summary["branches"] = len(found.values[self.methods[0]])
        summary["strong"] = {
            method: sum(percent(value) >= KINDS[method].strong for value in values.values())
            for method, values in found.values.items()
        }
        summary |= {"ultrafast": found.ultrafast} if found.ultrafast else {}
        labelled = with_labels(tree, list(found.values.values()))
        return {"tree": format_newick(labelled), "support": summary}

    def result(self, record: Record, folder: Path | None) -> Support | None:
        return Support(record, folder, self._trees) if self.methods else None


def findings(record: Record) -> list[str]:
    if "support" not in record:
        return []
    summary = record["support"]
    return [
        f"Support labels   {'/'.join(summary['methods'])}, in percent",
        *(
            f"  {KINDS[method].title}: {count} of {summary['branches']} inner branches "
            f"reach {KINDS[method].strong}"
            for method, count in summary["strong"].items()
        ),
    ]


def _read_methods(given: Methods, searching: bool) -> list[str]:
    text = given if isinstance(given, str) else ",".join(given)
    words = text.lower().replace("_", "-").replace(",", " ").replace("/", " ").split()
    methods = [_SPELLINGS.get(word, word) for word in words]
    for place, method in enumerate(methods or [""]):
        if method not in KINDS:
            raise InputError(
                f"--support has no method '{method[:40]}'. Choose from {', '.join(KINDS)}"
                + (", and give the number to --replicates." if method.isdigit() else ".")
            )
        if method in methods[:place]:
            raise InputError(f"--support names {method} twice. Name each method once.")
        if KINDS[method].trees and not searching:
            raise InputError(
                f"--support {method} searches for other trees, which `fit` never does. "
                "Use alrt or scf here, or run `heterotree infer` with your tree as -t."
            )
    return methods


def _format_table(tree: Tree, found: Assessment) -> Iterator[str]:
    names = sorted(tree.names)
    extra = ["sdf1", "sdf2", "decisive_sites"] if "scf" in found.values else []

    def row(split: int, length: float) -> list[object]:
        cells: list[object] = [join_taxa(split_taxa(split, names)), length]
        cells += [percent(values[split]) for values in found.values.values()]
        if sites := found.concordance.get(split):
            return [*cells, *map(percent, sites.discordant), sites.sites]
        return cells + [None] * len(extra)

    inner = (pair for pair in splits(tree).items() if is_inner(pair[0], len(names)))
    return format_table(["taxa", "length", *found.values, *extra], (row(*pair) for pair in inner))
