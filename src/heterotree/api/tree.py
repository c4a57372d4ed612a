"""Tree utilities: `compare`, `consensus`, `root`, `prune`, `date` and `draw`.

Trees are given as a path, as Newick text, as a `Tree` or as a list of `Tree`s. Files are written
only if `out` names a folder.
"""

from collections.abc import Sequence
from dataclasses import replace

from heterotree.api.inputs import (
    FilePath,
    Names,
    TreeSource,
    burnin_count,
    load_names,
    parse_burnin,
)
from heterotree.api.run import Run
from heterotree.api.tree_compare import CompareResult, Comparison, compare
from heterotree.api.tree_date import DateResult, date
from heterotree.api.tree_draw import DrawResult, draw
from heterotree.api.tree_result import TreeResult
from heterotree.api.tree_sample import (
    Entry,
    load_entries,
    on_shared_taxa,
    require_rooted,
    warn_of_new_branches,
    with_same_taxa,
)
from heterotree.data import tree_edit
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.files import naming
from heterotree.formats.newick import format_newick
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.consensus import Method, consensus_tree, count_splits, least_frequency

__all__ = [
    "CompareResult",
    "Comparison",
    "DateResult",
    "DrawResult",
    "TreeResult",
    "compare",
    "consensus",
    "date",
    "draw",
    "prune",
    "root",
]


def consensus(
    *trees: TreeSource,
    method: Method = "majority",
    threshold: float | None = None,
    burnin: float | str = 0,
    rooted: bool = False,
    shared_taxa: bool = False,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> TreeResult:
    """The consensus of all the trees, with split frequencies as labels and mean branch lengths.

    "strict" keeps the splits that are in every tree and "majority" those in more than half;
    "extended" goes on to add the commonest splits that fit. `threshold` is the least frequency
    that a split needs. `burnin` drops trees from the start of each input: a number, a proportion
    below 1, or a percentage such as "25%". Roots are ignored unless `rooted`. `shared_taxa` prunes
    to the taxa in every tree, where differing taxa are otherwise refused. Each tree counts by its
    `weight`, which a file gives as [&W].
    """
    least_frequency(method, threshold)  # Refuse bad settings before reading a long file.
    amount = parse_burnin(burnin, "trees")
    groups, inputs = load_entries(trees)
    entries = [e for group in groups for e in _after_burnin(group, burnin) if e.tree.weight]
    if not entries:
        raise InputError("Every tree has weight 0. Correct or remove the [&W] comments.")
    weights = [entry.tree.weight for entry in entries]
    if rooted:
        require_rooted(entries)
    used = on_shared_taxa([e.tree for e in entries]) if shared_taxa else with_same_taxa(entries)
    if not used:
        raise InputError("No taxon is in every tree. Check the names, or leave some trees out.")
    options = {
        "method": method,
        "threshold": threshold,
        "burnin": float(amount),
        "rooted": rooted,
        "shared_taxa": shared_taxa,
    }
    run = Run("tree consensus", inputs, options, out=out, seed=0, force=force, quiet=quiet)
    tree = consensus_tree(count_splits(used, rooted, weights), method, threshold)
    read = sum(map(len, groups))
    run.monitor.note(
        f"{method.capitalize()} consensus of {len(used):,} of {read:,} trees: "
        f"{tree.num_tips:,} taxa, {sum(map(bool, tree.labels)):,} splits."
    )
    if len(set(weights)) > 1:
        run.monitor.note("Trees count by their [&W] weights.")
    if not rooted and all(entry.tree.rooted for entry in entries):
        run.monitor.note("Roots are ignored. Add --rooted for a consensus of clades.")
    return _finish(run, [tree], {"trees_read": read, "trees_used": len(used)})


def root(
    trees: TreeSource,
    *,
    outgroup: Names | None = None,
    nearest: bool = False,
    midpoint: bool = False,
    unroot: bool = False,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> TreeResult:
    """Root every tree on an `outgroup` or at its `midpoint`, or `unroot` it.

    Each tree is rooted on those outgroup taxa that it has. If no branch separates them from the
    rest, the tree is refused or, with `nearest`, rooted on the most similar group with a warning.
    """
    if (outgroup is not None) + midpoint + unroot != 1:
        raise InputError("Give exactly one of --outgroup, --midpoint and --unroot.")
    if nearest and outgroup is None:
        raise InputError("--nearest applies only to --outgroup. Leave it out.")
    (entries,), inputs = load_entries([trees])
    group = _load_taxa(outgroup, entries, "--outgroup")
    options = {"outgroup": group, "nearest": nearest, "midpoint": midpoint, "unroot": unroot}
    run = Run("tree root", inputs, options, out=out, seed=0, force=force, quiet=quiet)
    if group is not None:
        done = [_root_on(entry, set(group), nearest, run.monitor) for entry in entries]
        if len(group) > 1:
            warn_of_new_branches(entries, done, run.monitor)
    elif midpoint:
        done = [tree_edit.root_at_midpoint(entry.tree, entry.title) for entry in entries]
    else:
        done = [tree_edit.unroot(entry.tree) for entry in entries]
    return _finish(run, _with_weights(done, entries), {})


def prune(
    trees: TreeSource,
    *,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> TreeResult:
    """Reduce every tree to `keep_taxa`, less `drop_taxa`. Distances between the rest are kept.

    Each name must be in at least one of the trees.
    """
    if keep_taxa is None and drop_taxa is None:
        raise InputError("Say what to prune, with --keep-taxa or --drop-taxa.")
    (entries,), inputs = load_entries([trees])
    keep = _load_taxa(keep_taxa, entries, "--keep-taxa")
    drop = _load_taxa(drop_taxa, entries, "--drop-taxa")
    options = {"keep_taxa": keep, "drop_taxa": drop}
    run = Run("tree prune", inputs, options, out=out, seed=0, force=force, quiet=quiet)
    wanted = set(keep or _all_taxa(entries)).difference(drop or ())
    done = []
    for entry in entries:
        if not (left := wanted.intersection(entry.tree.names)):
            raise InputError(f"No taxa would be left in {entry.title}. Keep at least one.")
        done.append(tree_edit.prune(entry.tree, left))
    return _finish(run, _with_weights(done, entries), {})


def _finish(run: Run, trees: Sequence[Tree], details: Record) -> TreeResult:
    if run.finished:
        return TreeResult(run.finished, run.path, tuple(trees))
    lines = [format_newick(tree).rstrip("\n") for tree in trees]
    with run.working(["tree.nwk"]):
        run.write("tree.nwk", (f"{line}\n" for line in lines))
        record = run.finish({"tree": lines[0], "rooted": trees[0].rooted, "trees": lines} | details)
    return TreeResult(record, run.path, tuple(trees))


def _with_weights(trees: Sequence[Tree], entries: Sequence[Entry]) -> list[Tree]:
    pairs = zip(trees, (entry.tree.weight for entry in entries), strict=True)
    return [tree if tree.weight == w else replace(tree, weight=w) for tree, w in pairs]


def _all_taxa(entries: Sequence[Entry]) -> set[str]:
    return set().union(*(entry.tree.names for entry in entries))


def _load_taxa(names: Names | None, entries: Sequence[Entry], option: str) -> list[str] | None:
    return None if names is None else sorted(load_names(names, _all_taxa(entries), option))


def _root_on(entry: Entry, outgroup: set[str], nearest: bool, monitor: Monitor) -> Tree:
    present = [name for name in entry.tree.names if name in outgroup]
    if not nearest:
        return tree_edit.root_on_outgroup(entry.tree, present, entry.title)
    tree, warning = tree_edit.root_near_outgroup(entry.tree, present, entry.title)
    if warning:
        monitor.warn(warning)
    return tree


def _after_burnin(entries: list[Entry], burnin: float | str) -> list[Entry]:
    if parse_burnin(burnin) and len({entry.tree.weight for entry in entries}) > 1:
        raise InputError(
            f"The trees in {entries[0].source} have [&W] weights, so they are a summary and not a "
            "chain. Leave out --burnin, or give the chain itself, such as MrBayes's .t file."
        )
    with naming(entries[0].source):
        return entries[burnin_count(burnin, len(entries), "trees") :]
