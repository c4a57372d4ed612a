"""Parameters and branch lengths on given trees, and tests among them."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Literal, Unpack, overload

import numpy as np

from heterotree.api import ancestors, likelihood, lineages, outcome, topology_tests
from heterotree.api import clock as clocks
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.fit_result import FitResult, recorded_ancestors
from heterotree.api.inputs import FilePath, Names, TreeSource, check_count, load_trees
from heterotree.api.rivals import Comparison, read_gc_values
from heterotree.api.run import Run
from heterotree.api.site_profiles import FILE as PROFILES_FILE
from heterotree.api.source import AlignmentSource, Source
from heterotree.api.support import MAX_REPLICATES, Methods, SupportRequest
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.methods.likelihood.cost import megabytes, plan
from heterotree.models.families import is_automatic
from heterotree.models.model import Model
from heterotree.runs.cluster import Address
from heterotree.runs.executor import refuse_scheduler
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.site_table import SiteTable
from heterotree.statistics.topology_tests import REPLICATES, compare_trees

_SITES_FILE = "site_likelihoods.tsv"
_TREES_FILE = "trees.nwk"
_LEAST_REPLICATES = 1000  # with fewer, the AU test's p-values are mostly noise


class _Options(likelihood.SharedOptions, total=False):
    keep_lengths: bool
    ancestral: bool
    regraft: Names | None
    clock: bool
    skip_root_interval: bool
    support: Methods | None
    replicates: int | None
    scheduler: Address | None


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
    regraft: Names | None = None,
    clock: bool = False,
    support: Methods | None = None,
    replicates: int | None = None,
    outgroup: Names | None = None,
    root_composition: lineages.RootComposition | None = None,
    all_roots: bool = False,
    skip_root_interval: bool = False,
    recode: str | None = None,
    alphabet: Kind | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Address | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> FitResult | DryRun:
    """Fit the model's parameters, and unless `keep_lengths` the branch lengths, on given trees.

    `alignment` is a path, an `Alignment`, or a mapping from names to sequences. `tree` is a
    path, Newick text, a `Tree` or several; each tree gets parameters of its own. Several are
    compared by the RELL bootstrap, the KH, SH and AU tests and expected likelihood weights, with
    10,000 `replicates` by default. `regraft` names a clade of one tree, and compares the trees
    that have it on each branch.

    On the best tree, `ancestral` names the inner nodes and reconstructs their states, each on its
    own (marginally); `clock` tests a strict clock; and `support` adds "alrt" or "scf" labels.

    Under a homogeneous model a tree's root is dropped unless an `outgroup` is given. A
    non-homogeneous one keeps the root, or searches for it if there is none. `root_composition`
    fixes the root's G+C content or frequencies, and "gc=0.4,0.5,0.6" compares several contents.
    `all_roots` fits and tests the root on every branch. `skip_root_interval` saves the time of
    the interval of the root's G+C content.

    A Dask `scheduler` gets the candidate models, if the model is to be chosen.

    Files are written only if `out` names a folder, and the same call then resumes an
    interrupted run or returns a finished one.
    """
    check_count("--threads", threads)
    labels = SupportRequest(support, None if support is None else replicates, searching=False)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites, recode)
    gc_values = read_gc_values(root_composition)
    root = gc_values[0] if gc_values else root_composition
    gc_values = gc_values if len(gc_values) > 1 else []
    request = likelihood.ModelRequest(model, partitions, site_profiles, root, all_roots)
    given, tree_input = load_trees(tree)
    group, clade = source.taxa(outgroup, "--outgroup"), source.taxa(regraft, "--regraft")
    several = len(given) > 1 or bool(gc_values) or clade is not None
    _check_replicates(replicates, several, support is not None)
    inputs = {"alignment": source.input, "tree": tree_input, **request.inputs}
    request.keep_snps_variable(source, threads)
    options = {**request.options, "keep_lengths": keep_lengths, "ancestral": ancestral}
    options |= {"outgroup": group, **source.options, **labels.options}
    further: Record = {"regraft": clade, "clock": clock, "root_gc_values": gc_values}
    further["skip_root_interval"] = skip_root_interval
    further["test_replicates"] = several and replicates != REPLICATES and replicates
    options |= {key: value for key, value in further.items() if value}
    run = Run(
        "fit", inputs, options, out=out, seed=seed, force=force, quiet=quiet, scheduler=scheduler
    )
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor)
    if run.finished and run.path and not dry_run:
        done, rates = run.finished, outcome.read_sites(run.path / outcome.RATES_FILE)[0]
        entry, profiles = done["trees"][done["best"] - 1], run.path / PROFILES_FILE
        found = recorded_ancestors(entry, kept, source, profiles, threads) if ancestral else None
        sites = partial(outcome.read_sites, run.path / _SITES_FILE)
        return FitResult(done, run.path, sites, rates, found, labels.result(done, run.path))
    likelihood.check_outgroup(group, kept.names, run)
    trees = likelihood.match_trees(given, tree_input.path, source, kept, monitor)
    wanted = keep_lengths, all_roots, not skip_root_interval
    asked = Comparison(trees, tree_input.path, group, gc_values, clade, *wanted)
    fitted = request.check(kept, source)
    asked.check(fitted, kept)
    labels.check(fitted, kept)
    if not request.compares_models(fitted):
        refuse_scheduler(scheduler, "In fit it takes only the candidate models of -m auto.")
    if clock and clade is not None:
        raise InputError(
            "--clock and --regraft do not go together. Test the clock on the best tree."
        )
    if is_automatic(model) and partitions is None and (obstacle := asked.root_obstacle()):
        monitor.warn(f"Only homogeneous models are considered. {obstacle}")
    clock_trees = clocks.check(fitted, trees, group, keep_lengths) if clock else []
    if ancestral:
        ancestors.check(fitted)
    files = [*outcome.model_files(fitted, asked.lists_rootings()), _SITES_FILE]
    files += [_TREES_FILE, topology_tests.FILE] * several + clocks.CLOCK_FILES * clock
    files += [ancestors.SEQUENCES_FILE, ancestors.TABLE_FILE] * ancestral + labels.files
    for_tests = topology_tests.megabytes(asked.count(fitted), replicates) if several else 0.0
    if dry_run:
        name = "to be chosen" if request.compares_models(fitted) else fitted.name
        monitor.note(f"Model {name}.")
        cost = labels.add_cost(_cost(kept, fitted, asked, threads, ancestral, clock))
        cost["megabytes"] += for_tests
        cost = request.add_selection(
            cost, fitted, kept, plain=keep_lengths or clock or not asked.can_root
        )
        return describe_plan(run, files, {"model": fitted.name, **cost, "data": data})

    needed = megabytes(kept, fitted, False, threads) + for_tests
    with run.working(files, plan={"megabytes": needed}):
        from heterotree.api.rival_fits import RivalFits  # loads Numba

        fitted = request.prepare(
            fitted,
            kept,
            source,
            monitor,
            tree=outcome.place_root(trees[0], group, "the tree", Monitor(), assumed=True),
            seed=run.seed,
            threads=threads,
            keep_lengths=keep_lengths,
            plain=clock or not asked.can_root,
        )
        run.declare(outcome.model_files(fitted, asked.lists_rootings()))
        monitor.note(f"Model {fitted.name}.")
        fits = RivalFits(kept, fitted, asked, threads, monitor)
        entries, index = fits.entries, fits.best
        best, fitted, entry = fits.fit_of(index), fits.model_of(index), entries[index]
        if ancestral:
            named = ancestors.name_ancestors(outcome.recorded_tree(entry), "model_tree" in entry)
            entry["tree"] = format_newick(named).strip()
        record = {k: v for k, v in entry.items() if k not in ("number", *topology_tests.LABELS)}
        if several:
            record["topology_tests"] = _test(run, entries, fits.sites, fitted, replicates)
            run.write(_TREES_FILE, (each["tree"] + "\n" for each in entries))
        if clock:
            rooted = clock_trees[index]
            record["clock"] = clocks.fit_and_test(run, kept, fitted, rooted, best, threads)
        found = (
            recorded_ancestors(entry, kept, source, best.site_profiles, threads)
            if ancestral
            else None
        )
        record |= labels.assess(run, kept, fitted, best, record, threads=threads)
        if found and run.path:
            found.write(run)
        outcome.write_fit(run, record, best.site_rates, kept.alphabet.states, best.site_profiles)
        run.write(_SITES_FILE, _format_sites(fits.sites))
        record = run.finish(record | {"best": index + 1, "trees": entries, "data": data})
        labelled = labels.result(record, run.path)
        return FitResult(record, run.path, fits.sites.array, best.site_rates, found, labelled)


def _check_replicates(replicates: int | None, several: bool, support: bool) -> None:
    if several:
        check_count("--replicates", replicates, MAX_REPLICATES, _LEAST_REPLICATES)
    elif replicates is not None and not support:
        raise InputError(
            "--replicates counts those of the tests among several trees, or of --support. "
            "Leave it out, or give more trees."
        )


def _cost(
    kept: Alignment,
    model: Model,
    asked: Comparison,
    threads: int | None,
    ancestral: bool,
    clock: bool,
) -> Record:
    roots = {"all_roots": asked.all_roots, "root_interval": asked.root_interval}
    one = plan(kept, model, search=False, fast=False, threads=threads, **roots)
    cost, count = asdict(one), asked.count(model)
    cost["seconds"] += max(one.seconds - 0.5, 0) * (count - 1 + clock)
    cost["steps"] += [f"Do so for {count:,} trees, and test them against each other"] * (count > 1)
    cost["steps"] += ["Fit and test a strict clock"] * clock
    cost["steps"] += ["Reconstruct the ancestral states"] * ancestral
    return cost


def _test(
    run: Run, entries: list[Record], sites: SiteTable, model: Model, replicates: int | None
) -> Record:
    """Give each entry its tests, write their table, and return the summary."""
    count = int(replicates or REPLICATES)
    run.monitor.note(f"Testing the {len(entries):,} trees with {count:,} replicates.")
    totals = np.array([entry["log_likelihood"] for entry in entries])
    parts = [part.sites for part in getattr(model, "parts", ())] or None
    found = compare_trees(sites, totals, run.seed, replicates=count, parts=parts)
    for entry, tests in zip(entries, found, strict=True):
        entry |= topology_tests.entry(tests, range(1, len(entries) + 1))
    run.write(topology_tests.FILE, topology_tests.format_tests(entries))
    return topology_tests.summary(entries, count)


def _format_sites(sites: SiteTable) -> Iterator[str]:
    yield "\t".join(["site", *(f"tree{row + 1}" for row in range(sites.rows))]) + "\n"
    for some, block in sites.blocks():
        for site, values in enumerate(block.T, some.start + 1):
            yield "\t".join(map(str, [site, *values.tolist()])) + "\n"
