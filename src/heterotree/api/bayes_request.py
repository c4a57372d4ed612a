"""Checking a request for `bayes`: when to stop, and what to start from."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from heterotree.api import likelihood
from heterotree.api.bayes_words import WordSource
from heterotree.api.inputs import burnin_count, check_count
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.splits import MAX_TAXA
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import unroot
from heterotree.errors import InputError
from heterotree.methods.bayes.schedule import MAX_CYCLES, Goal, Stop
from heterotree.runs.monitor import Monitor

MAX_CHAINS = 100
_MOST_CYCLES = 100_000_000


def stopping_rule(
    until: Goal | None,
    cycles: int | None,
    max_cycles: int | None,
    chains: int,
    burnin: float | str | None,
) -> Stop:
    check_count("--cycles", cycles, _MOST_CYCLES)
    check_count("--max-cycles", max_cycles, _MOST_CYCLES)
    if until not in (None, "good", "acceptable"):
        raise InputError(f"--until is '{until}', but must be good or acceptable.")
    if cycles is None:
        stop = Stop(int(max_cycles or MAX_CYCLES), until or "good")
    elif until is None and max_cycles is None:
        stop = Stop(int(cycles))
    else:
        raise InputError(
            f"--cycles and {'--until' if until else '--max-cycles'} both say when to stop. Give "
            "--cycles for an exact number, or --until with --max-cycles as its limit."
        )
    if chains == 1 and stop.goal == "good":
        raise InputError(
            "Good convergence means that independent chains agree, so one chain cannot reach it. "
            "Give --chains 2, or else --until acceptable or --cycles N."
        )
    burnin_count(burnin, stop.limit + 1, "samples that a chain will have")
    return stop


def burnin_within(burnin: float | str | None, samples: int) -> int | None:
    """How many of `samples` the burn-in takes, or None while it takes them all."""
    with suppress(InputError):
        return burnin_count(burnin, samples)
    return None


def check_size(alignment: Alignment, name: str) -> None:
    if not 3 <= alignment.num_taxa <= MAX_TAXA:
        remedy = "Add sequences, or filter fewer out" if alignment.num_taxa < 3 else "Drop some"
        raise InputError(
            f"bayes takes from 3 to {MAX_TAXA:,} taxa, but {name} gives "
            f"{alignment.num_taxa:,}. {remedy}."
        )


def one_tree(
    trees: Sequence[Tree],
    path: Path | None,
    source: Source | WordSource,
    alignment: Alignment,
    fixed: bool,
    monitor: Monitor,
) -> Tree:
    """The tree of -t, matched to the taxa and unrooted."""
    if len(trees) > 1:
        raise InputError(
            f"bayes takes one tree, but {path or '--tree'} holds {len(trees):,}. Give one of them."
        )
    named = cast("Source", source)  # Only its name and its taxa are read.
    tree = unroot(likelihood.match_trees(trees, path, named, alignment, monitor)[0])
    if fixed and (lacking := 2 * tree.num_tips - 2 - tree.num_nodes):
        raise InputError(
            f"--fixed-topology needs a fully resolved tree, but {likelihood.tree_title(path, 0, 1)}"
            f" has polytomies: it lacks {lacking:,} of {tree.num_tips - 3:,} inner branches. "
            "Resolve them, for instance with 'heterotree infer -t', or leave the topology free."
        )
    if not fixed:
        monitor.note(
            "Every chain starts from the given tree, so their agreement on it shows less than it "
            "would from dispersed starts."
        )
    return tree
