"""Simulating alignments on a tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from heterotree.api.inputs import FilePath, TreeSource, load_trees
from heterotree.api.result import Result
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
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, check_format, format_alignment
from heterotree.formats.newick import format_newick
from heterotree.formats.symbols import check_kind
from heterotree.models.model import make_model, usual_alphabet
from heterotree.runs.identity import Input
from heterotree.runs.run import Run
from heterotree.statistics.simulation import simulate_alignment

MAX_REPLICATES = 10_000
MAX_CELLS = 2 * 10**9
MAX_LENGTH = 1e6


@dataclass(frozen=True, eq=False)
class SimulateResult(Result):
    """Replicates are not kept in memory: each is drawn again from the seed when asked for."""

    _draw: Callable[[int], Alignment] = field(repr=False)

    @property
    def model(self) -> str:
        """The model that was simulated, with every value in braces."""
        return str(self.record["model"])

    @property
    def alignment(self) -> Alignment:
        """The first replicate."""
        return self._draw(0)

    def alignments(self) -> Iterator[Alignment]:
        return map(self._draw, range(self.record["replicates"]))

    @property
    def paths(self) -> list[Path]:
        """The file of each replicate, if files were written."""
        return [self.folder / name for name in self.record["files"]] if self.folder else []

    def describe(self) -> str:
        count, data = self.record["replicates"], self.record["data"]
        return (
            f"Simulated {count:,} alignment{'s' * (count > 1)} of {data['taxa']:,} taxa and "
            f"{data['sites']:,} sites under {self.model}, with seed {self.seed}.\n"
            f"{super().describe()}"
        ).rstrip()


def simulate(
    tree: TreeSource,
    model: str = "JC",
    *,
    sites: int = 1000,
    replicates: int = 1,
    alphabet: Kind | None = None,
    states: int | None = None,
    format: str = "fasta",
    seed: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> SimulateResult:
    """Draw alignments from a model on a tree, whose lengths are expected substitutions per site.

    Values that `model` leaves open take defaults, and the result names them. `alphabet` follows
    from the model unless given; `states` is the number of states of a model such as MK. With
    +ASC every site is variable. Files are written only if `out` names a folder.
    """
    format = check_format(format)
    trees, tree_input = load_trees(tree)
    chosen = _usable_tree(trees, str(tree_input.path or "the tree"))
    _check_count("--sites", sites, MAX_CELLS // chosen.num_tips)
    _check_count("--replicates", replicates, MAX_REPLICATES)
    sites, replicates = int(sites), int(replicates)
    letters = _choose_alphabet(model, alphabet, states)
    made = make_model(model, letters, None)
    process, name = made.process(made.start), made.fixed_name(made.start)
    inputs = {"tree": tree_input} | ({"matrix": Input.of_file(made.file)} if made.file else {})
    sizes = {"sites": sites, "replicates": replicates, "format": format}
    options = {"model": name, "alphabet": letters.kind, "states": letters.size, **sizes}
    run = Run("simulate", inputs, options, out=out, seed=seed, force=force, quiet=quiet)

    def draw(replicate: int) -> Alignment:
        rng = np.random.default_rng([run.seed, replicate])
        return simulate_alignment(
            chosen, process, letters, sites, rng, variable_only=made.ascertainment
        )

    if run.finished:
        return SimulateResult(run.finished, run.path, draw)
    if made.free_parameters:
        run.monitor.warn(f"{made.name} leaves values open, so defaults are used: {name}")
    # A trial refuses names that the format cannot hold, and the like, before a folder is made.
    trial = simulate_alignment(
        chosen, process, letters, 1, np.random.default_rng(0), variable_only=made.ascertainment
    )
    format_alignment(trial, format)
    files = _file_names(replicates, EXTENSIONS[format])
    with run.working(files):
        for replicate, file in enumerate(files if run.path else []):
            run.write(file, format_alignment(draw(replicate), format))
            run.monitor.progress("Simulating", replicate + 1, replicates)
        data = {"alphabet": letters.kind, "states": letters.states, "taxa": chosen.num_tips}
        record = {
            "model": name,
            "parameters": made.parameters(made.start),
            "tree": format_newick(chosen).strip(),
            "rooted": chosen.rooted,
            "replicates": replicates,
            "format": format,
            "data": {**data, "sites": sites},
        }
        return SimulateResult(run.finish(record), run.path, draw)


def _file_names(replicates: int, suffix: str) -> list[str]:
    if replicates == 1:
        return [f"alignment{suffix}"]
    width = len(str(replicates))
    return [f"alignment_{number:0{width}}{suffix}" for number in range(1, replicates + 1)]


def _check_count(option: str, value: int, most: int) -> None:
    if not 1 <= value <= most or value != int(value):
        raise InputError(f"{option} is {value}, but must be a whole number from 1 to {most:,}.")


def _usable_tree(trees: list[Tree], source: str) -> Tree:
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


def _choose_alphabet(model: str, kind: Kind | None, states: int | None) -> Alphabet:
    check_kind(kind)
    usual, listed = usual_alphabet(model)
    kind = kind or (usual if states is None else "states")
    if kind != "states":
        if states is not None:
            raise InputError(f"--states goes with --alphabet states, not {kind}. Leave one out.")
        return DNA if kind == "dna" else PROTEIN
    count = (listed or 2) if states is None else states
    if count not in range(2, MAX_STATES + 1):
        raise InputError(f"The number of states is {count}, but must be from 2 to {MAX_STATES}.")
    return state_alphabet(STATE_SYMBOLS[: int(count)])
