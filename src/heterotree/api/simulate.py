"""Simulating alignments on a tree."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from heterotree.api.inputs import FilePath, TreeSource, check_count, load_trees
from heterotree.api.model_files import model_inputs
from heterotree.api.random_tree import birth_death, tree_rng
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.api.simulation_model import SimulationModel, refuse_unused, without_continuous_gamma
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import (
    DNA,
    MAX_STATES,
    PROTEIN,
    STATE_SYMBOLS,
    Alphabet,
    Kind,
    state_alphabet,
)
from heterotree.data.memory import require_memory
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, check_format, format_alignment
from heterotree.formats.newick import format_newick
from heterotree.formats.symbols import check_kind
from heterotree.models.families import suits_any_alphabet
from heterotree.models.grammar import parse_terms
from heterotree.models.model import usual_alphabet
from heterotree.runs.identity import Input
from heterotree.statistics.birth_death import BirthDeath
from heterotree.statistics.branch_draws import BranchDraws, Range

MAX_REPLICATES = 10_000
MAX_CELLS = 2 * 10**9
MAX_LENGTH = 1e6
_WRITTEN_BYTES = 4  # for each cell, while it is turned into text


@dataclass(frozen=True, eq=False)
class _Design:
    """All that a replicate follows from. Its tree, compositions and sites have separate streams."""

    source: Tree | BirthDeath
    draws: BranchDraws | None
    model: SimulationModel
    sites: int
    seed: int

    @cached_property
    def _first_tree(self) -> Tree:
        return self._draw_tree(0)

    def tree(self, replicate: int) -> Tree:
        return self._draw_tree(replicate) if replicate else self._first_tree

    def _draw_tree(self, replicate: int) -> Tree:
        source = self.source
        tree = source if isinstance(source, Tree) else source.draw(tree_rng(self.seed, replicate))
        if self.draws is None:
            return tree
        tree, rng = canonical(tree), np.random.default_rng([self.seed, replicate, 2])
        return replace(tree, compositions=self.model.equilibria(self.draws.draw(tree, rng)))

    def alignment(self, replicate: int) -> Alignment:
        rng = np.random.default_rng([self.seed, replicate])
        return self.model.draw(self.tree(replicate), self.sites, rng)

    def files(self, replicates: int, format: str) -> dict[str, Callable[[], str]]:
        """The name of each file, alignments first, and how to make its text."""
        kinds: list[tuple[str, str, int, Callable[[int], str]]] = [
            (
                "alignment",
                EXTENSIONS[format],
                replicates,
                lambda k: format_alignment(self.alignment(k), format),
            )
        ]
        if isinstance(self.source, BirthDeath):
            kinds.append(("tree", ".nwk", replicates, lambda k: _plain(self.tree(k)) + "\n"))
        if self.tree(0).compositions is not None:
            count = replicates if self.draws else 1
            kinds.append(("model", ".nwk", count, lambda k: format_newick(self.tree(k)) + "\n"))
        return {
            name: partial(text, replicate)
            for stem, suffix, count, text in kinds
            for replicate, name in enumerate(_file_names(stem, count, suffix))
        }


@dataclass(frozen=True, eq=False)
class SimulateResult(Result):
    """Replicates are not kept in memory: each is drawn again from the seed when asked for."""

    _design: _Design = field(repr=False)

    @property
    def model(self) -> str:
        """The model that was simulated, with every value in braces."""
        return str(self.record["model"])

    @property
    def alignment(self) -> Alignment:
        """The first replicate."""
        return self._design.alignment(0)

    def alignments(self) -> Iterator[Alignment]:
        return map(self._design.alignment, range(self.record["replicates"]))

    @property
    def tree(self) -> Tree:
        """The true tree of the first replicate, with its `compositions` if the model has any."""
        return self._design.tree(0)

    def trees(self) -> Iterator[Tree]:
        return map(self._design.tree, range(self.record["replicates"]))

    @property
    def paths(self) -> list[Path]:
        """The alignment file of each replicate, if files were written."""
        names = self.record["files"][: self.record["replicates"]]
        return [self.folder / name for name in names] if self.folder else []

    def describe(self) -> str:
        count, data = self.record["replicates"], self.record["data"]
        return (
            f"Simulated {count:,} alignment{'s' * (count > 1)} of {data['taxa']:,} taxa and "
            f"{data['sites']:,} sites under {self.model}, with seed {self.seed}.\n"
            f"{super().describe()}"
        ).rstrip()


def simulate(
    tree: TreeSource | None = None,
    model: str = "JC",
    *,
    sites: int = 1000,
    replicates: int = 1,
    alphabet: Kind | None = None,
    states: int | None = None,
    ts_tv: float | None = None,
    root_gc: Range | None = None,
    branch_gc: Range | None = None,
    spread: float | None = None,
    taxa: int | None = None,
    birth: float | None = None,
    death: float | None = None,
    sampling: float | None = None,
    clock_deviation: float | None = None,
    height: float | None = None,
    mean_length: float | None = None,
    format: str = "fasta",
    seed: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> SimulateResult:
    """Draw alignments from a model on a tree, whose lengths are expected substitutions per site.

    Values that `model` leaves open take defaults, and the result names them. `alphabet` follows
    from the model unless given; `states` is the number of states of a model such as MK. With
    +ASC every site is variable, and +GC gives continuous gamma rates. `ts_tv` holds the expected
    transitions per transversion on every branch. Files are written only if `out` names a folder.

    Compositions in the tree are used under any model. Without them, a non-homogeneous model draws
    new ones for each replicate: G+C content uniform on `root_gc` and `branch_gc`, or normal shifts
    of size `spread` along the model's axes.

    `taxa`, in place of `tree`, draws a tree for each replicate: see `random_tree` for its options.
    """
    format = check_format(format)
    shape = {
        "--birth": birth,
        "--death": death,
        "--sampling": sampling,
        "--clock-deviation": clock_deviation,
        "--height": height,
        "--mean-length": mean_length,
    }
    source, inputs, where = _tree_source(tree, taxa, shape)
    tips = source.num_tips if isinstance(source, Tree) else source.taxa
    check_count("--sites", sites, MAX_CELLS // tips)
    check_count("--replicates", replicates, MAX_REPLICATES)
    sites, replicates = int(sites), int(replicates)
    cells = tips * sites * (1 if out is None else _WRITTEN_BYTES)
    require_memory(cells / 1e6, f"An alignment of {tips:,} by {sites:,}", "Use fewer --sites")
    given = source.compositions if isinstance(source, Tree) else None
    letters = _choose_alphabet(model, alphabet, states, None if given is None else given.shape[1])
    made = SimulationModel(model, letters, ts_tv, given is not None)
    draws = None
    if given is None:
        draws = made.branch_draws(root_gc, branch_gc, spread)
    else:
        made.check_compositions(given, where)
        drawing = {"--root-gc": root_gc, "--branch-gc": branch_gc, "--spread": spread}
        refuse_unused(drawing, f"{where} gives the compositions", "use a tree without them")
    if isinstance(source, Tree) and not source.rooted and (draws or given is not None):
        raise InputError(
            f"Compositions change from the root down, but {where} is unrooted. Root it with "
            "'heterotree tree root', or put [&R] before it to start from its outermost node."
        )

    inputs |= model_inputs(without_continuous_gamma(model))
    sizes = {"sites": sites, "replicates": replicates, "format": format}
    options = {"model": made.name, "alphabet": letters.kind, "states": letters.size, **sizes}
    options |= {} if ts_tv is None else {"ts_tv": ts_tv}
    options |= asdict(source) if isinstance(source, BirthDeath) else {}
    options |= draws.settings() if draws else {}
    run = Run("simulate", inputs, options, out=out, seed=seed, force=force, quiet=quiet)
    design = _Design(source, draws, made, sites, run.seed)
    if run.finished:
        return SimulateResult(run.finished, run.path, design)
    if made.has_defaults:
        run.monitor.warn(f"{model} leaves values open, so defaults are used: {made.name}")
    if given is not None:
        run.monitor.note(f"The root and the branches take their compositions from {where}.")
    if made.model.ascertainment:  # A trial refuses a tree on which nothing varies.
        replace(design, sites=1, seed=0).alignment(0)
    files = design.files(replicates, format)
    with run.working(list(files)):
        for number, (name, text) in enumerate(files.items() if run.path else [], 1):
            if not run.has(name):
                run.write(name, text())
            run.monitor.progress("Simulating", number, len(files))
        first = design.tree(0)
        record = {
            "model": made.name,
            "parameters": made.parameters,
            "tree": _plain(first),
            "rooted": first.rooted,
            "replicates": replicates,
            "format": format,
            "data": {
                "alphabet": letters.kind,
                "states": letters.states,
                "taxa": tips,
                "sites": sites,
            },
        }
        return SimulateResult(run.finish(record), run.path, design)


def _plain(tree: Tree) -> str:
    return format_newick(replace(tree, compositions=None))


def _file_names(stem: str, count: int, suffix: str) -> list[str]:
    if count == 1:
        return [stem + suffix]
    return [f"{stem}_{number:0{len(str(count))}}{suffix}" for number in range(1, count + 1)]


def _tree_source(
    tree: TreeSource | None, taxa: int | None, shape: dict[str, Any]
) -> tuple[Tree | BirthDeath, dict[str, Input], str]:
    """The tree or the process that draws one, the input that it is, and its name in messages."""
    if tree is None:
        if taxa is None:
            raise InputError("There is no tree. Give one with -t, or draw one with --taxa N.")
        return birth_death(taxa, *shape.values()), {}, "the tree"
    refuse_unused({"--taxa": taxa, **shape}, "-t gives the tree", "leave out -t")
    trees, found = load_trees(tree)
    where = str(found.path or "the tree")
    return usable_tree(trees, where), {"tree": found}, where


def usable_tree(trees: list[Tree], source: str) -> Tree:
    if len(trees) > 1:
        raise InputError(f"There are {len(trees)} trees in {source}. Simulate on one at a time.")
    tree = trees[0]
    if tree.num_tips < 2:
        raise InputError(f"There is only one taxon in {source}. Simulation needs two or more.")
    lengths = tree.lengths[:-1]
    faults = {
        "no length": np.isnan(lengths),
        "a negative length": lengths < 0,
        f"a length over {MAX_LENGTH:,.0f}": lengths > MAX_LENGTH,
    }
    for fault, found in faults.items():
        if found.any():
            node = int(found.argmax())
            where = f"the branch to '{tree.names[node]}'" if node < tree.num_tips else "a branch"
            raise InputError(
                f"In {source}, {where} has {fault}. Give every branch a length in expected "
                "substitutions per site; 'heterotree fit' estimates them from an alignment."
            )
    return tree


def _choose_alphabet(
    model: str, kind: Kind | None, states: int | None, in_tree: int | None
) -> Alphabet:
    check_kind(kind)
    text = without_continuous_gamma(model)
    usual, listed = usual_alphabet(text)
    if in_tree not in (None, DNA.size) and suits_any_alphabet(parse_terms(text)[0]):
        usual = "protein" if in_tree == PROTEIN.size else "states"
    listed = listed or in_tree
    kind = kind or (usual if states is None else "states")
    if kind != "states":
        if states is not None:
            raise InputError(f"--states goes with --alphabet states, not {kind}. Leave one out.")
        return DNA if kind == "dna" else PROTEIN
    count = (listed or 2) if states is None else states
    if count not in range(2, MAX_STATES + 1):
        raise InputError(f"The number of states is {count}, but must be from 2 to {MAX_STATES}.")
    return state_alphabet(STATE_SYMBOLS[: int(count)])
