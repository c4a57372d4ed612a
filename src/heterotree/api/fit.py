"""Parameters and branch lengths on given trees."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Unpack, overload

import numpy as np

from heterotree.api import ancestors, likelihood, lineages, outcome
from heterotree.api.ancestors import Ancestors
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, Names, TreeSource, check_count, load_trees
from heterotree.api.outcome import RATES_FILE, LikelihoodResult
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.methods.likelihood.cost import plan
from heterotree.models.model import Model, make_model
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.runs.run import Run

_SITES_FILE = "site_likelihoods.tsv"
_TREES_FILE = "trees.nwk"
_TREES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class FitResult(LikelihoodResult):
    """The best of the given trees, with all of them under `trees`.

    `site_log_likelihoods` is indexed by tree, in the order given, and then by site.
    `site_rates` are posterior means on the best tree.
    `ancestors` is None unless `ancestral=True` was passed.
    """

    site_log_likelihoods: Floats = field(repr=False)
    site_rates: Floats = field(repr=False)
    ancestors: Ancestors | None = field(repr=False)

    @property
    def trees(self) -> tuple[LikelihoodResult, ...]:
        """The fit of each tree, in the order given."""
        entries = self.record["trees"]
        return tuple(LikelihoodResult(self.record | entry, self.folder) for entry in entries)

    def findings(self) -> list[str]:
        ranked = sorted(self.record["trees"], key=lambda entry: -entry["log_likelihood"])
        if len(ranked) == 1:
            return super().findings()
        lines = [f"{'Tree':>6}  {'Log-likelihood':>16}  {'Below best':>12}"]
        for entry in ranked[:_TREES_SHOWN]:
            value = entry["log_likelihood"]
            lines.append(f"{entry['number']:6}  {value:16.4f}  {self.log_likelihood - value:12.4f}")
        if len(ranked) > _TREES_SHOWN:
            lines.append(f"and {len(ranked) - _TREES_SHOWN} more in result.json")
        return [*lines, "", f"Best is tree {self.record['best']}:", *super().findings()]


class _Options(likelihood.SharedOptions, total=False):
    keep_lengths: bool
    ancestral: bool


@overload
def fit(
    alignment: AlignmentSource,
    tree: TreeSource,
    *,
    dry_run: Literal[True],
    **options: Unpack[_Options],
) -> DryRun: ...
@overload
def fit(
    alignment: AlignmentSource,
    tree: TreeSource,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[_Options],
) -> FitResult: ...
def fit(
    alignment: AlignmentSource,
    tree: TreeSource,
    *,
    model: str = "auto",
    partitions: FilePath | None = None,
    site_profiles: FilePath | None = None,
    keep_lengths: bool = False,
    ancestral: bool = False,
    outgroup: Names | None = None,
    root_composition: lineages.RootComposition | None = None,
    all_roots: bool = False,
    recode: str | None = None,
    alphabet: Kind | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> FitResult | DryRun:
    """Fit the model's parameters, and unless `keep_lengths` the branch lengths, on given trees.

    `alignment` is a path, an `Alignment`, or a mapping from names to sequences. `tree` is a
    path, Newick text, a `Tree` or several; each tree gets parameters of its own. `ancestral`
    names the best tree's inner nodes and reconstructs their states, each on its own (marginally).

    Under a homogeneous model a tree's root is dropped unless an `outgroup` is given. A
    non-homogeneous one keeps the root, or searches for it if there is none. `root_composition`
    fixes the root's G+C content or frequencies, and `all_roots` fits the root on every branch.

    Files are written only if `out` names a folder, and the same call then resumes an
    interrupted run or returns a finished one.
    """
    check_count("--threads", threads)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites, recode)
    request = likelihood.ModelRequest(model, partitions, site_profiles, root_composition, all_roots)
    given, tree_input = load_trees(tree)
    group = source.taxa(outgroup, "--outgroup")
    inputs = {"alignment": source.input, "tree": tree_input, **request.inputs}
    options = {
        **request.options,
        "keep_lengths": keep_lengths,
        "ancestral": ancestral,
        "outgroup": group,
        **source.options,
    }
    run = Run("fit", inputs, options, out=out, seed=seed, force=force, quiet=quiet)
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor)
    if run.finished and run.path and not dry_run:
        sites, rates = (outcome.read_sites(run.path / f) for f in (_SITES_FILE, RATES_FILE))
        found = _ancestors(run.finished, kept, threads) if ancestral else None
        return FitResult(run.finished, run.path, sites, rates[0], found)
    likelihood.check_outgroup(group, kept, run)
    trees = likelihood.match_trees(given, tree_input.path, source, kept, monitor)
    if keep_lengths:
        _check_lengths(trees, tree_input.path)
    fitted = request.prepare(
        kept,
        source,
        monitor,
        tree=trees[0],
        seed=run.seed,
        threads=threads,
        keep_lengths=keep_lengths,
        dry_run=dry_run,
    )
    if fitted.lineages is not None:
        trees = _rooted(trees, group, keep_lengths, all_roots, tree_input.path, monitor)
    elif any(tree.compositions is not None for tree in trees):
        monitor.warn(f"{fitted.name} is homogeneous, so the tree's compositions are not used.")
    monitor.note(f"Model {fitted.name}.")
    files = outcome.model_files(fitted, all_roots or not all(tree.rooted for tree in trees))
    files += [_SITES_FILE]
    files += [_TREES_FILE] if len(trees) > 1 else []
    files += [ancestors.SEQUENCES_FILE, ancestors.TABLE_FILE] if ancestral else []
    if dry_run:
        cost = asdict(
            plan(kept, fitted, search=False, fast=False, threads=threads, all_roots=all_roots)
        )
        cost["seconds"] *= len(trees)
        cost["steps"] += ["Reconstruct the ancestral states"] if ancestral else []
        return describe_plan(run, files, {"model": fitted.name, **cost, "data": data})

    with run.working(files):
        settings = {"keep_lengths": keep_lengths, "all_roots": all_roots, "threads": threads}
        entries, sites, rates = _fit_all(kept, fitted, trees, group, settings, monitor)
        best = max(entries, key=lambda entry: entry["log_likelihood"])
        rates = rates[best["number"] - 1]
        if ancestral:
            named = ancestors.name_ancestors(outcome.recorded_tree(best), "model_tree" in best)
            best["tree"] = format_newick(named).strip()
        found = _ancestors(best, kept, threads) if ancestral else None
        if found and run.path:
            found.write(run)
        outcome.write_fit(run, best, rates, kept.alphabet.states)
        columns = [f"tree{entry['number']}" for entry in entries]
        run.write(_SITES_FILE, outcome.format_sites(columns, sites))
        if len(trees) > 1:
            run.write(_TREES_FILE, (entry["tree"] + "\n" for entry in entries))
        record = {key: value for key, value in best.items() if key != "number"}
        record |= {"best": best["number"], "trees": entries, "data": data}
        return FitResult(run.finish(record), run.path, sites, rates, found)


def _check_lengths(trees: list[Tree], path: object) -> None:
    for index, tree in enumerate(trees):
        if missing := int(np.isnan(tree.lengths[:-1]).sum()):
            raise InputError(
                "--keep-lengths needs a length on every branch, but "
                f"{likelihood.tree_title(path, index, len(trees))} lacks {missing}. "
                "Add them, or leave out --keep-lengths."
            )


def _rooted(
    trees: list[Tree],
    outgroup: list[str] | None,
    keep_lengths: bool,
    all_roots: bool,
    path: object,
    monitor: Monitor,
) -> list[Tree]:
    """For a non-homogeneous model, the trees with the roots that the user has fixed."""
    titles = [likelihood.tree_title(path, index, len(trees)) for index in range(len(trees))]
    pairs = zip(trees, titles, strict=True)
    trees = [outcome.place_root(tree, outgroup, title, monitor) for tree, title in pairs]
    if keep_lengths and (all_roots or not all(tree.rooted for tree in trees)):
        raise InputError(
            "Moving the root changes branch lengths, which --keep-lengths forbids. "
            "Give a rooted tree or --outgroup, without --all-roots; or leave out --keep-lengths."
        )
    return trees


def _fit_all(
    alignment: Alignment,
    model: Model,
    trees: list[Tree],
    outgroup: list[str] | None,
    settings: dict[str, Any],
    monitor: Monitor,
) -> tuple[list[Record], Floats, Floats]:
    """Each tree's entry in result.json, and the log-likelihoods and rates by tree and site."""
    from heterotree.methods.likelihood.analysis import fit_tree  # loads Numba

    entries, sites, rates = [], [], []
    for index, tree in enumerate(trees):
        key = f"tree{index + 1}"
        state = monitor.restore(f"{key}.done")
        if state is None:
            if len(trees) > 1:
                monitor.note(f"Fitting tree {index + 1} of {len(trees)}.")
            done = fit_tree(alignment, model, tree, monitor=monitor, key=key, **settings)
            title = likelihood.tree_title(None, index, len(trees))
            if not settings["keep_lengths"]:
                outcome.warn_of_saturation(done.tree, title, monitor)
            entry = outcome.fit_record(done, model, outgroup, title, monitor)
            state = {"entry": entry, "sites": done.site_log_likelihoods, "rates": done.site_rates}
            monitor.save(f"{key}.done", state)
        entries.append({"number": index + 1, **state["entry"]})
        sites.append(state["sites"])
        rates.append(state["rates"])
    return entries, np.stack(sites), np.stack(rates)


def _ancestors(entry: Record, alignment: Alignment, threads: int | None) -> Ancestors:
    # Built from the record alone, so that a run that finished earlier gives the same states.
    model = make_model(entry["fixed_model"], alignment.alphabet, None)
    return Ancestors(
        alignment, model, lineages.model_tree(entry) or outcome.recorded_tree(entry), threads
    )
